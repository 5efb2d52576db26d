"""From a config to its list of analyses, each checked against the files' headers and events.

The steps: sweep points, named analyses (both in `variations`), then subjects (`_by_subject`).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from brainrec.eeg.prepare import decimation
from brainrec.eeg.read import (
    Description,
    ReadOptions,
    Recording,
    describe,
    find_recordings,
    input_files,
)
from brainrec.eeg.read.survey import survey
from brainrec.errors import BrainrecError, SettingError, choices
from brainrec.study.config.grid import GridConfig, Layout, default_grids
from brainrec.study.config.schema import MAX_ANALYSES, Settings
from brainrec.study.config.split import SIDES
from brainrec.study.running.estimate import check_fits
from brainrec.study.running.experiment import Experiment
from brainrec.study.running.frozen_recipe import frozen_grid
from brainrec.study.running.inputs import unreadable_is_refused
from brainrec.study.running.store import key_of
from brainrec.study.running.task import Identity, Source, Task, searches

MAX_PARTS = 1000


@dataclass(frozen=True)
class Failure:
    """An analysis that could not be made, while others could."""

    identity: Identity
    error: BrainrecError


@dataclass
class Tasks:
    ready: list[Task] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def plan_tasks(experiment: Experiment) -> Tasks:
    """A fault of some subjects' files fails those subjects. A fault of the config is refused."""
    tasks, headers = Tasks(), _Headers()
    for identity, settings in experiment.variations():
        try:
            planned = _plan(identity, settings, headers, experiment.config.recipes_per_job)
        except SettingError as error:
            within = f"analysis {identity.name!r}: " if identity.analysis or identity.sweep else ""
            raise SettingError(f"{experiment.document.source}: {within}{error}") from None
        tasks.ready += planned.ready
        tasks.failures += planned.failures
        if len(tasks.ready) > MAX_ANALYSES:
            raise SettingError(f"That is more than {MAX_ANALYSES:,} analyses. Split the config.")
    if not tasks.ready:
        raise tasks.failures[0].error
    _refuse_like_names(tasks.ready)
    return tasks


class _Headers:
    """Opens each set of recordings once, however many analyses use it."""

    def __init__(self) -> None:
        self.seen: dict[str, tuple[Description, list[Path]]] = {}
        self.checked: set[str] = set()

    def of(
        self, recordings: Sequence[Recording], settings: Settings, *, partial: bool
    ) -> tuple[Description, list[Path]]:
        options = settings.data.read_options()
        if (key := key_of(recordings, repr(options), partial)) not in self.seen:
            with unreadable_is_refused():
                description = describe(recordings, partial=partial, **options)
                self.seen[key] = description, input_files(recordings, **options)
        return self.seen[key]

    def check_labels(self, recordings: Sequence[Recording], settings: Settings) -> None:
        """One subject may lack a label, but one that all of them lack is misspelt."""
        options = settings.data.read_options()
        if options["labels"] and (key := key_of(recordings, options)) not in self.checked:
            survey(recordings, ReadOptions(**options))
            self.checked.add(key)


def _plan(identity: Identity, settings: Settings, headers: _Headers, per_job: int) -> Tasks:
    found = find_recordings(settings.data.files)
    recordings = _selected(found, settings)
    subjects, tasks = list(_by_subject(recordings, settings)), Tasks()
    for subject, own in subjects:
        who = replace(identity, subject=subject)
        try:
            described = headers.of(own, settings, partial=len(own) < len(found))
            tasks.ready.append(_task(who, settings, own, *described, per_job))
        except BrainrecError as error:
            tasks.failures.append(Failure(who, error))
    if not tasks.ready:
        errors = (failure.error for failure in tasks.failures)
        if wrong := next((error for error in errors if isinstance(error, SettingError)), None):
            raise wrong
        return tasks
    if len(subjects) > 1:
        headers.check_labels([r for task in tasks.ready for r in task.source.recordings], settings)
    labels = [label for task in tasks.ready for label in task.source.description.label_counts]
    _check_known("classes", "class", settings.classes, labels)
    return tasks


def _selected(recordings: Sequence[Recording], settings: Settings) -> list[Recording]:
    chosen = list(recordings)
    for key, what in (("subjects", "subject"), ("conditions", "condition")):
        if wanted := getattr(settings, key):
            _check_known(key, what, wanted, [getattr(r, what) for r in chosen])
            chosen = [r for r in chosen if getattr(r, what) in wanted]
    split = settings.split
    if split.kind.startswith("across"):
        what, sides = SIDES[split.kind], [*(split.prototypes or ()), *(split.tests or ())]
        _check_known("split", what, sides, [getattr(r, what) for r in chosen])
    return chosen


def _check_known(
    key: str, what: str, wanted: Sequence[str] | None, found: Sequence[str | None]
) -> None:
    known = list(dict.fromkeys(filter(None, found)))
    for name in wanted or ():
        if name not in known:
            remedy = choices(name, known) if known else f"Put {{{what}}} in data.files."
            raise SettingError(f"{key}: there is no {what} {name!r}. {remedy}")


def _by_subject(
    recordings: list[Recording], settings: Settings
) -> Iterator[tuple[str | None, list[Recording]]]:
    if settings.split.needs_all_subjects or not settings.per_subject:
        yield None, recordings
        return
    for subject in dict.fromkeys(recording.subject for recording in recordings):
        yield subject, [recording for recording in recordings if recording.subject == subject]


def _task(
    identity: Identity,
    settings: Settings,
    recordings: list[Recording],
    description: Description,
    files: list[Path],
    recipes_per_job: int,
) -> Task:
    data = settings.data
    layout = Layout(
        description.channels,
        description.kinds,
        description.rate_hz,
        data.epoch_s,
        description.positions,
    )
    configs: list[GridConfig] | None = settings.grid
    if settings.confirm:
        configs = [frozen_grid(settings.confirm, identity, recordings, settings.split, data)]
    filled = [config.filled(layout) for config in configs or default_grids(layout)]
    grids = tuple(config.grid(layout) for config in filled)
    if any(grid.lag_s for grid in grids) and not description.has_words:
        raise SettingError("lag_s needs word timings, and there are none. Give data.words.")
    highest_hz = max(grid.highest_hz for grid in grids)
    rate_hz = description.rate_hz / decimation(description.rate_hz, highest_hz, data.rate_hz)
    source = Source(tuple(recordings), data.read_options(), description, tuple(files), rate_hz)
    parts = min(math.ceil(sum(map(len, grids)) * searches(settings) / recipes_per_job), MAX_PARTS)
    task = Task(identity, settings.model_copy(update={"grid": filled}), source, grids, parts)
    check_fits(task)
    return task


def _refuse_like_names(tasks: Sequence[Task]) -> None:
    seen = set()
    for task in tasks:
        if task.name in seen:
            raise SettingError(
                f"Two analyses would be named {task.name!r}. Rename one, or drop a repeated value."
            )
        seen.add(task.name)

"""From a config to its tasks, each checked against the trials' channels, epoch and labels.

The steps: sweep points, named analyses (both in `Experiment.variations`), then subjects.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from brainrec.analyses.result import Result
from brainrec.decoders import as_decoders
from brainrec.decoders.decoder import Decoder
from brainrec.decoders.default_grids import DEFAULT_AXES, GridLimits, filled_axes, grid_within
from brainrec.decoders.grid import Grid
from brainrec.decoders.suppes import Suppes
from brainrec.decoders.whitened import Whitened
from brainrec.errors import BrainrecError, DesignError, SettingError, choices
from brainrec.io import find_recordings
from brainrec.io.source import ReadOptions
from brainrec.pipeline.config.schema import (
    MAX_ANALYSES,
    SIDES,
    Confirm,
    GridConfig,
    Settings,
    SplitConfig,
    WhitenedConfig,
)
from brainrec.pipeline.estimate import check_fits
from brainrec.pipeline.experiment import Experiment
from brainrec.pipeline.jobs import NOTHING_BESIDE
from brainrec.pipeline.results import Results, load_results
from brainrec.pipeline.sources import Recordings, TrialsInMemory, TrialSource, unreadable_is_refused
from brainrec.pipeline.tasks import Identity, Task


@dataclass(frozen=True)
class Failure:
    """An analysis that could not be made, while others could."""

    identity: Identity
    error: BrainrecError


def plan_tasks(experiment: Experiment) -> tuple[list[Task], list[Failure]]:
    """A fault of some subjects' files fails those subjects. A fault of the config is refused."""
    planner, tasks = _Planner(experiment), list[Task]()
    for identity, settings in experiment.variations():
        try:
            tasks += planner.tasks(identity, settings)
        except SettingError as error:
            within = f"analysis {identity.name!r}: " if identity.analysis or identity.sweep else ""
            raise SettingError(f"{experiment.document.source}: {within}{error}") from None
        if len(tasks) > MAX_ANALYSES:
            raise SettingError(f"That is more than {MAX_ANALYSES:,} analyses. Split the config.")
    if not tasks:
        raise planner.failures[0].error
    _refuse_like_names(tasks)
    return tasks, planner.failures


class _Planner:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.in_memory = experiment.trials and TrialsInMemory.of(experiment.trials)
        self.once = None if experiment.decoder is None else uuid.uuid4().hex
        self.headers: dict[str, Any] = {}
        self.decoders: dict[str, Decoder] = {}  # So that stimuli are read once for all subjects.
        self.failures: list[Failure] = []

    def tasks(self, identity: Identity, settings: Settings) -> list[Task]:
        """One for each subject, or one for all."""
        source = _selected(self._source(settings), settings)
        subjects: dict[str | None, TrialSource] = {None: source}
        if settings.per_subject and not (
            settings.split.needs_all_subjects or self.experiment.split
        ):
            subjects = {name: source.only("subject", [name]) for name in source.names("subject")}
        tasks, failures = [], []
        for subject, own in subjects.items():
            who = replace(identity, subject=subject)
            try:
                tasks.append(self._task(who, settings, own))
            except BrainrecError as error:
                failures.append(Failure(who, error))
        self.failures += failures
        if not tasks:
            if wrong := [each.error for each in failures if isinstance(each.error, SettingError)]:
                raise wrong[0]
            return []
        if len(subjects) > 1:
            source.only("subject", [task.identity.subject for task in tasks]).check_labels()
        labels = [label for task in tasks for label in task.source.description.label_counts]
        _check_known("classes", "class", settings.classes, labels)
        if len(tasks) > 1 and all(map(_needs_other_subjects, tasks)):
            sound = source.only("subject", [task.identity.subject for task in tasks])
            return [self._task(identity, settings, sound)]
        return tasks

    def _source(self, settings: Settings) -> TrialSource:
        if self.in_memory:
            return self.in_memory
        return Recordings(tuple(find_recordings(settings.data.files)), settings.data, self.headers)

    def _task(self, identity: Identity, settings: Settings, source: TrialSource) -> Task:
        given = self.experiment
        if given.decoder is None:
            settings = self._decided(settings, for_grid=bool(settings.grid or settings.confirm))
            grids, decoders = _configured(identity, settings, source, self.decoders)
            settings = settings.model_copy(update={"grid": grids})
        else:
            decoders = as_decoders(given.decoder, source.outline(), source.rate_hz)
            settings = settings.model_copy(update={"grid": None, "decoder": None})
            settings = self._decided(settings, for_grid=any(each.table for each in decoders))
        split = settings.split
        if (split.kind, split.by) == ("cross_validated", "auto") and all(
            each.prefers_new_classes for each in decoders
        ):
            settings = settings.model_copy(
                update={"split": split.model_copy(update={"by": "classes"})}
            )
        has_lags = any(each.table and each.table.lag_s for each in decoders)
        if has_lags and not source.description.has_words:
            raise SettingError("lag_s needs word timings, and there are none. Give data.words.")
        encoding = (settings.data or ReadOptions).table_encoding
        task = Task(
            identity=identity,
            settings=settings,
            source=source,
            decoders=decoders,
            recipes_per_job=given.config.recipes_per_job,
            given_split=given.split,
            once=self.once,
            stimulus_model=settings.distances.read_model(encoding) if settings.distances else None,
        )
        _check_refinable(task)
        try:
            task = replace(task, beside=_decoder_beside(settings, source))
        except SettingError as error:
            task = replace(task, notices=(NOTHING_BESIDE.format(error),))
        check_fits(task)
        return task

    def _decided(self, settings: Settings, *, for_grid: bool) -> Settings:
        """With the split, the decoder and the second result named, where they were left open."""
        given, changes = self.experiment, dict[str, Any]()
        if given.split:
            in_folds = given.split.chain is not None
        else:
            changes["split"] = settings.split.decided(for_grid=for_grid)
            in_folds = changes["split"].kind == "cross_validated"
        by_default = in_folds and not (for_grid or settings.decoder) and given.decoder is None
        if by_default:
            changes["decoder"] = WhitenedConfig()
        if settings.beside == "auto":
            changes["beside"] = "search" if by_default and not given.split else "none"
        return settings.model_copy(update=changes)


def _check_refinable(task: Task) -> None:
    has_grid = any(each.table for each in task.decoders)
    possible = not task.cross_validated if has_grid else task.settings.beside == "search"
    if task.settings.refine and not possible:
        raise SettingError(
            "refine needs a grid, on a split that holds trials out, such as within_subject. Give"
            " those, or leave out refine."
        )


def _needs_other_subjects(task: Task) -> bool:
    """With one average of each class, a subject has nothing of its own to train on."""
    split, counts = task.settings.split, task.source.description.label_counts
    if any(each.needs_other_subjects for each in task.decoders):
        return True
    return split.kind == "cross_validated" and split.by == "auto" and set(counts.values()) == {1}


def _configured(
    identity: Identity, settings: Settings, source: TrialSource, made: dict[str, Decoder]
) -> tuple[list[GridConfig] | None, tuple[Decoder, ...]]:
    """The settings' grids, if any, with their defaults filled in; and the decoders."""
    if settings.decoder:
        if (key := repr(settings.decoder)) not in made:
            with unreadable_is_refused():
                made[key] = settings.decoder.decoder()
        return None, (made[key].changed(rate_hz=source.rate_hz),)
    asked, limits = settings.grid, _limits(source)
    if settings.confirm:
        frozen = _frozen_grid(settings.confirm, identity.subject, source, settings.split)
        asked = [GridConfig.of(frozen)]
    filled = [filled_axes(dict(axes), limits) for axes in asked or DEFAULT_AXES]
    decoders = (Suppes(grid=grid_within(axes, limits), rate_hz=source.rate_hz) for axes in filled)
    return [GridConfig.model_construct(**axes) for axes in filled], tuple(decoders)


def _decoder_beside(settings: Settings, source: TrialSource) -> Decoder | None:
    if settings.beside == "search":
        return Suppes(grid=grid_within({}, _limits(source)), rate_hz=source.rate_hz)
    return Whitened(rate_hz=source.rate_hz) if settings.beside == "default" else None


def _limits(source: TrialSource) -> GridLimits:
    about = source.description
    return GridLimits(about.channels, about.kinds, about.rate_hz, source.epoch_s, about.positions)


def _selected(source: TrialSource, settings: Settings) -> TrialSource:
    for key, what in (("subjects", "subject"), ("conditions", "condition")):
        if wanted := getattr(settings, key):
            _check_known(key, what, wanted, source.names(what))
            source = source.only(what, wanted)
    split = settings.split
    if split.kind.startswith("across"):
        what, sides = SIDES[split.kind], [*(split.prototypes or ()), *(split.tests or ())]
        _check_known("split", what, sides, source.names(what))
    return source


def _check_known(
    key: str, what: str, wanted: Sequence[str] | None, found: Sequence[str | None]
) -> None:
    known = list(dict.fromkeys(filter(None, found)))
    for name in wanted or ():
        if name not in known:
            unnamed = f"Put {{{what}}} in data.files, or give the Trials their {what}s."
            remedy = choices(name, known) if known else unnamed
            raise SettingError(f"{key}: there is no {what} {name!r}. {remedy}")


def _refuse_like_names(tasks: Sequence[Task]) -> None:
    seen = set()
    for task in tasks:
        if task.name in seen:
            raise SettingError(
                f"Two analyses would be named {task.name!r}. Rename one, or drop a repeated value."
            )
        seen.add(task.name)


def _frozen_grid(
    confirm: Confirm, subject: str | None, source: TrialSource, split: SplitConfig
) -> Grid:
    """An earlier run's best recipe, if no trial to be tested had a part in choosing it."""
    results = load_results(confirm.results)
    earlier = _chosen(results, confirm, subject)
    if split.prototypes:
        what = SIDES[split.kind]
        source = source.only(what, [n for n in source.names(what) if n not in split.prototypes])
    if not source.names("subject"):
        seen = []  # Nothing is left to test, which the split will say.
    elif (signatures := earlier.searched.signatures) is not None:
        seen = source.known_to(signatures)
    else:  # The first release stored only its files' checksums.
        seen = source.known_by({results.run.inputs[name].sha256 for name in earlier.inputs})
    if seen:
        raise DesignError(
            f"{seen[0]} helped to choose the recipe of {confirm.results}, or holds trials that"
            " did, so it cannot confirm it. Take the test samples from other recordings."
        )
    return earlier.best.recipe.grid()


def _chosen(results: Results, confirm: Confirm, subject: str | None) -> Result:
    if confirm.analysis:
        matching = [name for name in results.names if name == confirm.analysis]
    elif len(results.names) == 1:
        matching = results.names
    else:
        entries = results.content["analyses"]
        matching = [entry["name"] for entry in entries if entry["subject"] == subject]
    if len(matching) != 1:
        raise SettingError(
            f"confirm.analysis must name one analysis of {confirm.results}."
            f" {choices(confirm.analysis or '', results.names)}"
        )
    return results.analysis(matching[0])

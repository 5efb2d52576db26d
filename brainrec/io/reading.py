"""From recordings to trials."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.arrays import Bools
from brainrec.data.trials import Trials
from brainrec.errors import SettingError, listed
from brainrec.io.events import events_table
from brainrec.io.gathering import Preparing, gather_trials, metadata
from brainrec.io.labels import label_table
from brainrec.io.plan import KEPT, Plan, make_plan
from brainrec.io.recordings import Recording, find_recordings
from brainrec.io.source import File, Labels, ReadOptions
from brainrec.io.survey import events_for_each, open_recording, survey

# Prepared trials beyond this are kept on disk.
MOST_BYTES_IN_MEMORY = 200 * 2**20


def read_trials(
    files: Any,
    *,
    epoch_s: Sequence[float],
    labels: Labels | None = None,
    events: File | Sequence[File] | None = None,
    channels: str | Sequence[str] | None = None,
    unit: str | None = None,
    label_column: str | None = None,
    item_column: str | None = None,
    keep: Mapping[str, Any] | None = None,
    words: File | None = None,
    trigger_mask: int | None = None,
    trigger_delay_s: float = ReadOptions.trigger_delay_s,
    onset_marker: str | int | None = None,
    onset_number: int = ReadOptions.onset_number,
    repeats_within_s: float = ReadOptions.repeats_within_s,
    reject_volts: float | None = None,
    reference: str | Sequence[str] | None = None,
    stretches: Mapping[str, float] | None = None,
    table_encoding: str = ReadOptions.table_encoding,
    annotation_encoding: str = ReadOptions.annotation_encoding,
    **unknown: Any,
) -> Trials:
    """Cut labelled trials from recordings, with the samples as stored, in volts (MEG: T, T/m).

    Trials in bad spans, ruined trials and channels, and copies of a trial are left out.
    `Trials.account` and `Trials.notices` say which.

    Parameters
    ----------
    files : path, MNE object, or list of them
        Recordings, folders or patterns, which may hold {subject}, {condition} and {run}.
    epoch_s : (float, float)
        Start and end, in seconds from each onset. The end is excluded.
    labels : list, mapping or path, default: those that behave as stimuli
        The wanted labels or patterns, or a mapping or table from them to class names.
    events : str, path or list of paths, default: the recording's own
        A table, a table for each recording, a trigger channel's name, or "annotations".
    channels : str or sequence of str, default: the good EEG, or else MEG and intracranial channels
        The channels to read, in this order. A kind, such as "meg", "grad", "ecog" or "eeg", stands
        for its good channels.
    unit : {"uV", "mV", "V", "nV"}, optional
        For channels that state no known unit.
    label_column : str, optional
        The column of the events table, the metadata or EEGLAB's events that holds the labels.
    item_column : str, default: the stored labels, where a class has several
        The column that says which item of its class, such as which picture, each trial showed.
    keep : mapping, optional
        The values that a trial's row must have, such as ``{"correct": 1, "block": [2, 3]}``.
    words : path, default: the `word/...` annotations
        A table of word timings.
    trigger_mask : int, optional
        The bits of a trigger channel that hold the code, such as 255.
    trigger_delay_s : float, default: 0
        How long after its trigger the stimulus began, in seconds.
    onset_marker : str or int, optional
        The label or pattern that marks the onset, where the class's own code comes earlier.
    onset_number : int, default: 1
        Which of those markers after the class's code is the onset.
    repeats_within_s : float, default: 0
        Where each word repeats its sentence's code, the longest time between two words.
    reject_volts : float, optional
        Drop a trial whose peak-to-peak amplitude exceeds this on any EEG channel or, without EEG,
        on any intracranial one.
    reference : "average" or sequence of str, default: as recorded
        The new reference of those same channels, applied before rejection.
    stretches : mapping, optional
        The keywords of `Trials.stretches`, to cut each epoch with. It may then last over 90 s.
    table_encoding, annotation_encoding : str, default: UTF-8
        The encodings of all tables, and of EDF+ annotations.
    **unknown
        Any other keyword is refused, with the nearest of those above.

    Returns
    -------
    Trials
        With `volts` of shape (trial, channel, time), in order of presentation.
    """
    given = locals()
    named = {option.name: given[option.name] for option in fields(ReadOptions)}
    options = ReadOptions.of(**named | unknown | {"keep": keep or {}})
    trials = gather_trials(make_plan(survey(find_recordings(files), options), options))
    trials = _in_stretches(trials, options)
    return trials if channels is not None else _with_eog_aside(trials)


def _in_stretches(trials: Trials, options: ReadOptions) -> Trials:
    return trials.stretches(**options.stretches) if options.stretches else trials


def _with_eog_aside(trials: Trials) -> Trials:
    """EOG is for the eye control, and must not reach a classifier that is given `volts`."""
    eog = np.array(trials.kinds) == "eog"
    if not eog.any():
        return trials

    def part(marked: Bools) -> Trials:
        at = np.flatnonzero(marked)
        # Channels that lie side by side need no copy.
        place: Any = slice(at[0], at[-1] + 1) if np.ptp(at) < len(at) else at
        channels, kinds = (tuple(names[k] for k in at) for names in (trials.channels, trials.kinds))
        return trials.replaced(volts=trials.volts[:, place], channels=channels, kinds=kinds)

    return trials if eog.all() else part(~eog).replaced(eog=part(eog))


def read_prepared(
    recordings: Any, *, factors: Sequence[int] = (1,), jobs: int = 1, **read_options: Any
) -> Trials:
    """Like `read_trials`, but baselined and decimated by each of `factors` as it reads.

    So EOG channels come along, for the control, and doubtful labels or copied runs are refused.
    A ruined channel keeps its place, as zeros of the kind "bad", since a grid may name it.
    One subject may lack some of the labels; `describe` checks them against the whole study.
    """
    from brainrec.data.prepare import prepare

    plan = _plan_analysis(recordings, read_options, partial=True)
    preparing = Preparing(lambda chunk: prepare(chunk, factors), MOST_BYTES_IN_MEMORY, jobs)
    return _in_stretches(gather_trials(plan, preparing), plan.options)


def _plan_analysis(recordings: Any, read_options: Mapping[str, Any], *, partial: bool) -> Plan:
    """The plan of `read_trials`, but refused where the labels are a doubtful guess."""
    options = ReadOptions.of(**read_options)
    found = survey(find_recordings(recordings), options, partial=partial)
    if found.classes and found.guess and found.guess.doubt:
        known = f", from {listed(sorted(found.quotable), 30)}" if found.quotable else ""
        raise SettingError(
            f"It is not clear which labels of {found.where} are the classes: {found.guess.doubt}."
            f" List them in `labels`{known}. `brainrec inspect` shows them all."
        )
    return make_plan(found, options)


def read_outline(recordings: Any, **read_options: Any) -> Trials:
    """The trials of `read_prepared` from the events alone: one flat channel, and none rejected."""
    plan = _plan_analysis(recordings, read_options, partial=True)
    rate_hz = plan.montage.rate_hz
    first, stop = plan.sample_range
    flat = np.broadcast_to(0.0, (plan.kept, 1, stop - first))
    # As a trigger channel, it is not taken for a dead electrode.
    axis: dict[str, Any] = {"rate_hz": rate_hz, "start_s": first / rate_hz}
    trials = Trials(flat, channels=["flat"], kinds=["stim"], **axis, **metadata(plan))
    return _in_stretches(trials, plan.options)


def paths_of(trials: Trials, recordings: Sequence[Recording]) -> list[str]:
    """Each trial's file. A run is distinct within its subject."""
    by_run = {(r.subject or "unnamed", r.run or "unnamed"): str(r.path) for r in recordings}
    unnamed = ["unnamed"] * len(trials)
    subjects, runs = (unnamed if c is None else c for c in (trials.subjects, trials.runs))
    # Stretches number the hearings within a run.
    return [
        by_run.get((subject, run)) or by_run[subject, run.rpartition(".")[0] or "unnamed"]
        for subject, run in zip(subjects, runs, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class Description:
    """What `read_prepared` will give, before decimation and rejection by amplitude."""

    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    positions: dict[str, tuple[float, float, float]]
    rate_hz: float
    label_counts: dict[str, int]
    subjects: tuple[str, ...]
    conditions: tuple[str, ...]
    has_words: bool
    averaged: bool
    notices: tuple[str, ...]

    @property
    def trials(self) -> int:
        return sum(self.label_counts.values())


def describe(recordings: Any, *, partial: bool = False, **read_options: Any) -> Description:
    """Takes the options of `read_prepared`, and refuses what it would. `epoch_s` is optional.

    `partial` says that these are some of a study's recordings, which may lack some labels.
    """
    plan = _plan_analysis(recordings, read_options, partial=partial)
    counts: Counter[str] = Counter()
    for row in plan.counts:
        if row.fate == KEPT:
            counts[row.label] += row.trials
    found = [one.recording for one in plan.survey.opened]
    return Description(
        channels=plan.montage.channels,
        kinds=plan.montage.kinds,
        positions=plan.montage.positions,
        rate_hz=plan.montage.rate_hz,
        label_counts=dict(sorted(counts.items())),
        subjects=tuple(dict.fromkeys(r.subject for r in found if r.subject)),
        conditions=tuple(dict.fromkeys(r.condition for r in found if r.condition)),
        has_words=bool(plan.words),
        averaged=any(one.source.averaged for one in plan.survey.opened),
        notices=plan.notices,
    )


def input_files(recordings: Any, **read_options: Any) -> list[Path]:
    """Every file that reading opens: recordings, their companions and tables."""
    options, found = ReadOptions.of(**read_options), find_recordings(recordings)
    files: list[Path | None] = []
    for recording, given in zip(found, events_for_each(found, options), strict=True):
        files += open_recording(recording, options).files
        files += [events_table(recording, given), events_table(recording, None)]
    files += [label_table(options.labels), Path(options.words) if options.words else None]
    return list(dict.fromkeys(file.absolute() for file in files if file))

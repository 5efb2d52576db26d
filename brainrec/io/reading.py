"""From recordings to trials."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.data.channels import electrode_kinds
from brainrec.data.disk import DiskArray
from brainrec.data.identity import COPY, Signatures, find_originals
from brainrec.data.quality import (
    BAD,
    FAULTS,
    NOT_FINITE,
    SOUND,
    find_damage,
    measure,
    signal_channels,
)
from brainrec.data.trials import Copy, Trials
from brainrec.errors import DataError, SettingError, listed
from brainrec.io.cutting import columns, cut_trials, referenced
from brainrec.io.events import events_table
from brainrec.io.labels import label_table
from brainrec.io.plan import KEPT, TOO_LARGE, Plan, make_plan
from brainrec.io.recordings import Recording, find_recordings
from brainrec.io.source import File, Labels, ReadOptions
from brainrec.io.stimuli import items_of, onsets_of, presented_in
from brainrec.io.survey import events_for_each, open_recording, survey

Prepare = Callable[[Trials], Trials]

_ALL_RUINED = "every trial is flat, saturated, absurdly large or not finite"
# Prepared trials beyond this are kept on disk.
MOST_BYTES_IN_MEMORY = 200 * 2**20
# A marker that lasts a sample or a pulse says nothing of how long the stimulus was.
_SHORTEST_STIMULUS_S = 0.05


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
    trials = _read(make_plan(survey(find_recordings(files), options), options), None)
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


def read_prepared(recordings: Any, *, factors: Sequence[int] = (1,), **read_options: Any) -> Trials:
    """Like `read_trials`, but baselined and decimated by each of `factors` as it reads.

    So EOG channels come along, for the control, and doubtful labels or copied runs are refused.
    A ruined channel keeps its place, as zeros of the kind "bad", since a grid may name it.
    One subject may lack some of the labels; `describe` checks them against the whole study.
    """
    from brainrec.data.prepare import prepare

    plan = _plan_analysis(recordings, read_options, partial=True)
    return _in_stretches(_read(plan, lambda chunk: prepare(chunk, factors)), plan.options)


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
    trials = Trials(flat, channels=["flat"], kinds=["stim"], **axis, **_metadata(plan))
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


class _TrialStore:
    """Chunks of trials, gathered in memory or on disk."""

    def __init__(self, trials: int, like: Floats, *, on_disk: bool) -> None:
        self.count = 0
        shape = (trials, *like.shape[1:])
        try:
            self.volts: Any = DiskArray(*shape[1:]) if on_disk else np.empty(shape)
        except MemoryError:
            raise DataError(
                f"The trials need {trials * like[0].nbytes / 1e9:,.0f} GB of memory. Read fewer"
                " channels or a shorter epoch, or use read_prepared, which decimates as it reads."
            ) from None

    def add(self, volts: Floats) -> None:
        if isinstance(self.volts, DiskArray):
            self.volts.append(volts)
        else:
            self.volts[self.count : self.count + len(volts)] = volts
        self.count += len(volts)

    def room(self) -> Floats:
        """Where the next trials will lie. Adding what is written there copies nothing."""
        return self.volts[self.count :]

    def keep(self, rows: Ints) -> None:
        """Drop the other trials, without a second copy of these. `rows` rise."""
        if isinstance(self.volts, DiskArray):
            self.volts = self.volts.select(rows)
        else:
            for place in np.flatnonzero(rows != np.arange(len(rows))):
                self.volts[place] = self.volts[rows[place]]
        self.count = len(rows)

    def whole(self) -> Floats:
        return self.volts if len(self.volts) == self.count else self.volts[: self.count]


class _Reading:
    """One pass over the recordings. It gathers the trials, and measures them as recorded.

    The channels that are measured are the wanted ones, and then any that only a reference needs.
    """

    def __init__(self, plan: Plan, prepare: Prepare | None) -> None:
        self.plan, self.options, self.prepare = plan, plan.options, prepare
        montage = plan.montage
        self.names, self.kinds = list(montage.channels), list(montage.kinds)
        self.places = []
        for one, picks in zip(plan.survey.opened, montage.picks, strict=True):
            others = [one.source.channels[at] for at in columns(picks)[len(picks.channels) :]]
            for channel in others:
                if channel.name not in self.names:
                    self.names.append(channel.name)
                    self.kinds.append(channel.kind)
            places = [*range(len(picks.channels)), *(self.names.index(c.name) for c in others)]
            self.places.append(np.array(places))
        self.stores: dict[Copy | None, _TrialStore] = {}

    def gather(self, ruined: Bools, unreferenced: Bools) -> tuple[Floats, Bools]:
        """Returns the trials' measures, and which of them are over `reject_volts`."""
        plan, montage = self.plan, self.plan.montage
        first, stop = plan.sample_range
        ruined = ruined[: len(montage.channels)]
        kinds = np.where(ruined, BAD, montage.kinds)
        electrodes = np.isin(kinds, electrode_kinds(montage.kinds))
        # A channel that was asked for, or that a grid may name, keeps its place.
        held = ~ruined | bool(self.prepare or self.options.channels)
        channels = np.array(montage.channels)[held].tolist()
        self.stores, measures, large = {}, [], []
        # Trials that will be kept as they are cut go straight to their place, which saves a copy.
        if in_place := not self.prepare and held.all() and len(self.names) == len(channels):
            like = np.empty((1, len(channels), stop - first))
            self.stores[None] = _TrialStore(plan.kept, like, on_disk=False)
        for at, (one, found) in enumerate(zip(plan.survey.opened, plan.candidates, strict=True)):
            picks, places = montage.picks[at], self.places[at]
            onsets_s = found.stored_s[np.array(found.drop_log, dtype=str) == KEPT]
            for volts in cut_trials(
                one.source,
                picks,
                onsets_s,
                first=first,
                length=stop - first,
                rate_hz=montage.rate_hz,
                out=self.stores[None].room() if in_place else None,
            ):
                measures.append(self._spread(own := measure(volts), places))
                volts[own[..., 1] == NOT_FINITE] = 0
                volts = referenced(volts, one.source, picks, unreferenced[places])
                volts[:, ruined] = 0
                large.append(_too_large(volts, electrodes, self.options.reject_volts))
                self.last = Trials(
                    volts if held.all() else volts[:, held],
                    [""] * len(volts),
                    channels=channels,
                    kinds=kinds[held].tolist(),
                    positions={c: xyz for c, xyz in montage.positions.items() if c in channels},
                    rate_hz=montage.rate_hz,
                    start_s=first / montage.rate_hz,
                    check_finite=False,
                )
                self._store()
        return np.concatenate(measures), np.concatenate(large)

    def _spread(self, own: Floats, places: Ints) -> Floats:
        """A channel that only other recordings have counts as sound and of the usual size."""
        if np.array_equal(places, range(len(self.names))):
            return own
        measures = np.zeros((len(own), len(self.names), own.shape[2]))
        measures[..., 0] = np.median(np.nan_to_num(own[..., 0]), axis=1, keepdims=True)
        measures[:, places] = own
        return measures

    def _store(self) -> None:
        self.last = self.prepare(self.last) if self.prepare else self.last
        arrays = self.last.samples()
        if not self.stores:
            count = self.plan.kept
            size = count * sum(volts[0].nbytes for volts in arrays.values())
            on_disk = self.prepare is not None and size > MOST_BYTES_IN_MEMORY
            self.stores = {
                name: _TrialStore(count, a, on_disk=on_disk) for name, a in arrays.items()
            }
        for name, volts in arrays.items():
            self.stores[name].add(volts)

    def drop(self, lost: Bools, reasons: Sequence[str]) -> None:
        self.plan.drop(np.flatnonzero(lost), reasons)
        for store in self.stores.values():
            store.keep(np.flatnonzero(~lost))

    def trials(self, notices: Sequence[str]) -> Trials:
        samples = {name: store.whole() for name, store in self.stores.items()}
        notices = (*self.plan.notices, *notices)
        return self.last.with_samples(samples, **_metadata(self.plan), notices=notices)


def _too_large(volts: Floats, electrodes: Bools, reject_volts: float | None) -> Bools:
    if reject_volts is None:
        return np.zeros(len(volts), dtype=bool)
    return (np.ptp(volts, axis=2)[:, electrodes] > reject_volts).any(axis=1)


def _read(plan: Plan, prepare: Prepare | None) -> Trials:
    reading, notices = _Reading(plan, prepare), []
    nothing = np.zeros(len(reading.names), dtype=bool)
    measures, large = reading.gather(nothing, nothing)
    subjects = np.array([one.recording.subject or "" for one in plan.survey.opened])[plan.files]
    damage = find_damage(measures, reading.kinds, subjects)
    # A channel of zeros is the recording's own reference, and belongs in any other.
    silent = (measures[..., 0] == 0).all(axis=0)
    spoiling = (damage.channels != SOUND) & ~silent
    electrodes = np.isin(reading.kinds, electrode_kinds(plan.montage.kinds))
    revived = electrodes & bool(plan.options.reference) & ~silent.all()
    damage.channels[silent & revived] = SOUND
    ruined, found = damage.channels != SOUND, damage.of_channels(reading.names)
    wanted = np.flatnonzero(signal_channels(plan.montage.kinds))
    if len(wanted) and (ruined[wanted].all() or damage.trials.all()):
        if prepare or (measures[..., 1] == NOT_FINITE).any():
            raise DataError(
                f"{plan.survey.where} holds nothing that can be analysed: {found or _ALL_RUINED}."
                " Check the recording, or leave it out."
            )
        # A calibration signal may be read and looked at. It is `analyze` that refuses it.
        return reading.trials([f"These trials cannot be analysed: {found or _ALL_RUINED}."])
    if ruined.any():
        _check_reference(reading, spoiling, found)
        _, large = reading.gather(ruined, spoiling)
        reading.last = reading.last.replaced(ruined_channels=damage.by_channel(reading.names))
        how = ", which now hold zeros" if BAD in reading.last.kinds else ""
        notices.append(f"Left out the ruined channels {found}{how}.")
    if (lost := large | (damage.trials != SOUND)).any():
        reading.drop(lost, [FAULTS[fault] or TOO_LARGE for fault in damage.trials[lost]])
    return _without_copies(reading, notices)


def _without_copies(reading: _Reading, notices: list[str]) -> Trials:
    plan, trials = reading.plan, reading.trials(notices)
    files = plan.files
    continuous = not any(one.source.stored_epoch_s for one in plan.survey.opened)
    if not reading.prepare and continuous and not np.ptp(files):
        return trials.taken_as_sound(distinct=False)  # None would be dropped: see below.
    originals = find_originals(Signatures.of(trials), files, trials.stimuli)
    copied = originals != np.arange(len(trials))
    if not copied.any():
        return trials.taken_as_sound(distinct=True)
    lost = copied.copy()
    if not reading.prepare:
        # A signal that repeats within a recording is read as it is. So is a recording under two
        # subjects' names, as only a split knows which of them it uses.
        if continuous:
            lost &= files[originals] != files
        if trials.subjects is not None:
            lost &= trials.subjects[originals] == trials.subjects
    notices = [*notices, *_copies(plan, originals, refuse=reading.prepare is not None)]
    reading.drop(lost, [COPY] * int(lost.sum()))
    return reading.trials(notices).taken_as_sound(distinct=not (copied & ~lost).any())


def _check_reference(reading: _Reading, spoiling: Bools, found: str) -> None:
    """An average does without a ruined channel, but a named reference would become another."""
    plan = reading.plan
    for picks, places in zip(plan.montage.picks, reading.places, strict=True):
        in_reference = places[np.isin(columns(picks), picks.reference)]
        if reading.options.reference != "average" and spoiling[in_reference].any():
            raise DataError(
                f"{plan.survey.where}: the reference has a ruined channel, which would spoil all"
                f" the others: {found}. Choose another `reference`."
            )


def _metadata(plan: Plan) -> dict[str, Any]:
    """Everything about the kept trials but their samples."""
    rows = [
        (one, event, label)
        for one, found in zip(plan.survey.opened, plan.candidates, strict=True)
        for event, label, reason in zip(found.events, found.labels, found.drop_log, strict=True)
        if reason == KEPT
    ]
    sources = [one.source for one in plan.survey.opened]
    ends_s = {label: float(words.sum(axis=1).max()) for label, words in plan.words.items()}
    durations_s = [
        event.duration_s if event.duration_s > _SHORTEST_STIMULUS_S else ends_s.get(label)
        for _, event, label in rows
    ]
    averages = any(source.averaged for source in sources)

    def column(name: str) -> list[str] | None:
        values = [getattr(one.recording, name) for one, _, _ in rows]
        return [value or "unnamed" for value in values] if any(values) else None

    return {
        "labels": [label for _, _, label in rows],
        "subjects": column("subject"),
        "conditions": column("condition"),
        "runs": column("run"),
        "onsets_s": onsets_of(plan),
        "items": items_of(plan, [(one.source, event) for one, event, _ in rows]),
        "presented": None if averages else presented_in(plan),
        "durations_s": durations_s if all(durations_s) else None,
        "averaged": [int(event.columns.get("nave", 1)) for _, event, _ in rows]
        if averages
        else None,
        "ordered": not averages,
        "words": {
            name: w for name, w in plan.words.items() if name in plan.survey.classes.values()
        },
        "account": plan.counts,
    }


def _copies(plan: Plan, originals: Ints, *, refuse: bool) -> Iterator[str]:
    """Name the recordings that repeat trials. `refuse` one that is mostly another's version."""
    files, names = plan.files, [one.source.name for one in plan.survey.opened]
    copied = originals != np.arange(len(files))
    pairs = Counter(zip(files[copied].tolist(), files[originals[copied]].tolist(), strict=True))
    sizes = np.bincount(files)
    for (copy, original), count in pairs.items():
        where = "others of its own" if copy == original else f"trials of {names[original]}"
        finding = (
            f"{count:,} of the {sizes[copy]:,} trials of {names[copy]} hold the same samples as"
            f" {where}, or a processed version of them"
        )
        # Which of two versions is the one to analyse is not ours to guess.
        if refuse and copy != original and count > sizes[[copy, original]].min() / 2:
            raise DataError(
                f"{finding}, so trials would be tested against themselves. Leave one file out."
            )
        yield f"{finding}. Each counts only once."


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

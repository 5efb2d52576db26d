"""From recordings to trials."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.eeg.disk import DiskArray
from brainrec.eeg.identity import COPY, Signatures, find_originals
from brainrec.eeg.quality import (
    BAD,
    FAULTS,
    NOT_FINITE,
    SOUND,
    find_damage,
    measure,
    signal_channels,
)
from brainrec.eeg.read.cutting import columns, cut_trials, referenced
from brainrec.eeg.read.fates import KEPT, TOO_LARGE
from brainrec.eeg.read.options import File, Labels, ReadOptions
from brainrec.eeg.read.plan import Plan, make_plan
from brainrec.eeg.read.recordings import Recording, find_recordings
from brainrec.eeg.read.survey import survey
from brainrec.eeg.trials import SAMPLES, Trials
from brainrec.errors import DataError, SettingError, listed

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
    channels: Sequence[str] | None = None,
    unit: str | None = None,
    **more: Any,
) -> Trials:
    """The samples as stored, in volts, from `epoch_s[0]` up to `epoch_s[1]` around each onset.

    `files` is a path, folder, pattern or MNE object, or a list of them. `labels` lists the wanted
    labels or patterns, maps them to class names, or is a table that does; left out, one family is
    chosen. `events` names a trigger channel or a table. `channels` also sets their order; left
    out, it means the good EEG channels. `unit` is for channels that state none. `more` takes the
    other fields of `ReadOptions`. Ruined trials and channels, and copies of a trial, are left
    out. See `.account` and `.notices` for what was.
    """
    options = ReadOptions.of(
        epoch_s=epoch_s, labels=labels, events=events, channels=channels, unit=unit, **more
    )
    plan = make_plan(survey(find_recordings(files), options), options)
    trials = _read(plan, options, None)
    return trials if channels is not None else _with_eog_aside(trials)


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
    recordings: Any,
    *,
    highest_hz: float,
    rate_hz: float | Literal["auto", "native"] = "auto",
    **read_options: Any,
) -> Trials:
    """Like `read_trials`, but baselined and decimated as it reads, and ready to be analysed.

    So EOG channels come along, for the control, and doubtful labels or copied runs are refused.
    A ruined channel keeps its place, as zeros of the kind "bad", since a grid may name it.
    One subject may lack some of the labels; `describe` checks them against the whole study.
    """
    from brainrec.eeg.prepare import decimation, prepare

    options = ReadOptions.of(**read_options)
    plan = plan_analysis(recordings, options, partial=True)
    factor = decimation(plan.montage.rate_hz, highest_hz, rate_hz)
    return _read(plan, options, lambda chunk: prepare(chunk, factor))


def plan_analysis(recordings: Any, options: ReadOptions, *, partial: bool = False) -> Plan:
    found = survey(find_recordings(recordings), options, partial=partial)
    if found.classes and found.family and found.family.doubt:
        known = f", from {listed(sorted(found.quotable), 30)}" if found.quotable else ""
        raise SettingError(
            f"It is not clear which labels of {found.where} are the classes: {found.family.doubt}."
            f" List them in `labels`{known}. `brainrec inspect` shows them all."
        )
    return make_plan(found, options)


def read_outline(recordings: Any, **read_options: Any) -> Trials:
    """The trials of `read_prepared` from the events alone: one flat channel, and none rejected."""
    options = ReadOptions.of(**read_options)
    plan = plan_analysis(recordings, options, partial=True)
    rate_hz = plan.montage.rate_hz
    first, stop = _sample_range(options, rate_hz)
    flat = np.broadcast_to(0.0, (plan.kept, 1, stop - first))
    # As a trigger channel, it is not taken for a dead electrode.
    axis: dict[str, Any] = {"rate_hz": rate_hz, "start_s": first / rate_hz}
    return Trials(flat, channels=["flat"], kinds=["stim"], **axis, **_facts(plan))


def paths_of(trials: Trials, recordings: Sequence[Recording]) -> list[str]:
    """Each trial's file. A run is distinct within its subject."""
    by_run = {(r.subject or "unnamed", r.run or "unnamed"): str(r.path) for r in recordings}
    unnamed = ["unnamed"] * len(trials)
    subjects, runs = (unnamed if c is None else c for c in (trials.subjects, trials.runs))
    return [by_run[key] for key in zip(subjects, runs, strict=True)]


def _sample_range(options: ReadOptions, rate_hz: float) -> tuple[int, int]:
    first, stop = (round(float(s) * rate_hz) for s in options.epoch_s or (0, 0))
    if stop <= first:
        raise SettingError(f"epoch_s {options.epoch_s} holds no sample. Give a longer one.")
    return first, stop


class _Pile:
    """Chunks of trials, gathered in memory or on disk."""

    def __init__(self, trials: int, like: Floats, *, on_disk: bool) -> None:
        self.count = 0
        shape = (trials, *like.shape[1:])
        try:
            self.store: Any = DiskArray(*shape[1:]) if on_disk else np.empty(shape)
        except MemoryError:
            raise DataError(
                f"The trials need {trials * like[0].nbytes / 1e9:,.0f} GB of memory. Read fewer"
                " channels or a shorter epoch, or use read_prepared, which decimates as it reads."
            ) from None

    def add(self, volts: Floats) -> None:
        if isinstance(self.store, DiskArray):
            self.store.append(volts)
        else:
            self.store[self.count : self.count + len(volts)] = volts
        self.count += len(volts)

    def room(self) -> Floats:
        """Where the next trials will lie. Adding what is written there copies nothing."""
        return self.store[self.count :]

    def keep(self, rows: Ints) -> None:
        """Drop the other trials, without a second copy of these. `rows` rise."""
        if isinstance(self.store, DiskArray):
            self.store = self.store.select(rows)
        else:
            for place in np.flatnonzero(rows != np.arange(len(rows))):
                self.store[place] = self.store[rows[place]]
        self.count = len(rows)

    def whole(self) -> Floats:
        return self.store if len(self.store) == self.count else self.store[: self.count]


class _Reading:
    """One pass over the recordings. It gathers the trials, and measures them as recorded.

    The channels that are measured are the wanted ones, and then any that only a reference needs.
    """

    def __init__(self, plan: Plan, options: ReadOptions, prepare: Prepare | None) -> None:
        self.plan, self.options, self.prepare = plan, options, prepare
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
        self.piles: dict[str, _Pile] = {}

    def gather(self, ruined: Bools, unreferenced: Bools) -> tuple[Floats, Bools]:
        """Returns the trials' measures, and which of them are over `reject_volts`."""
        plan, montage = self.plan, self.plan.montage
        first, stop = _sample_range(self.options, montage.rate_hz)
        ruined = ruined[: len(montage.channels)]
        kinds = np.where(ruined, BAD, montage.kinds)
        # A channel that was asked for, or that a grid may name, keeps its place.
        held = ~ruined | bool(self.prepare or self.options.channels)
        channels = np.array(montage.channels)[held].tolist()
        self.piles, measures, large = {}, [], []
        # Trials that will be kept as they are cut go straight to their place, which saves a copy.
        if in_place := not self.prepare and held.all() and len(self.names) == len(channels):
            like = np.empty((1, len(channels), stop - first))
            self.piles["volts"] = _Pile(plan.kept, like, on_disk=False)
        for at, (one, found) in enumerate(zip(plan.survey.opened, plan.candidates, strict=True)):
            picks, places = montage.picks[at], self.places[at]
            onsets_s = found.stored_s[np.array(found.fates, dtype=str) == KEPT]
            for volts in cut_trials(
                one.source,
                picks,
                onsets_s,
                first=first,
                length=stop - first,
                rate_hz=montage.rate_hz,
                out=self.piles["volts"].room() if in_place else None,
            ):
                measures.append(self._spread(own := measure(volts), places))
                volts[own[..., 1] == NOT_FINITE] = 0
                volts = referenced(volts, one.source, picks, unreferenced[places])
                volts[:, ruined] = 0
                large.append(_too_large(volts, kinds == "eeg", self.options.reject_volts))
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
                self._pile_up()
        return np.concatenate(measures), np.concatenate(large)

    def _spread(self, own: Floats, places: Ints) -> Floats:
        """A channel that only other recordings have counts as sound and of the usual size."""
        if np.array_equal(places, range(len(self.names))):
            return own
        measures = np.zeros((len(own), len(self.names), 2))
        measures[..., 0] = np.median(np.nan_to_num(own[..., 0]), axis=1, keepdims=True)
        measures[:, places] = own
        return measures

    def _pile_up(self) -> None:
        self.last = self.prepare(self.last) if self.prepare else self.last
        arrays = {name: a for name in SAMPLES if (a := getattr(self.last, name)) is not None}
        if not self.piles:
            count = self.plan.kept
            size = count * sum(volts[0].nbytes for volts in arrays.values())
            on_disk = self.prepare is not None and size > MOST_BYTES_IN_MEMORY
            self.piles = {name: _Pile(count, a, on_disk=on_disk) for name, a in arrays.items()}
        for name, volts in arrays.items():
            self.piles[name].add(volts)

    def drop(self, lost: Bools, fates: Sequence[str]) -> None:
        self.plan.lose(np.flatnonzero(lost), fates)
        self.plan.refuse_if_empty()
        for pile in self.piles.values():
            pile.keep(np.flatnonzero(~lost))

    def trials(self, notices: Sequence[str]) -> Trials:
        samples: dict[str, Any] = {name: pile.whole() for name, pile in self.piles.items()}
        notices = (*self.plan.notices, *notices)
        return self.last.replaced(**samples, **_facts(self.plan), notices=notices)


def _too_large(volts: Floats, eeg: Bools, reject_volts: float | None) -> Bools:
    if reject_volts is None:
        return np.zeros(len(volts), dtype=bool)
    return (np.ptp(volts, axis=2)[:, eeg] > reject_volts).any(axis=1)


def _read(plan: Plan, options: ReadOptions, prepare: Prepare | None) -> Trials:
    reading, notices = _Reading(plan, options, prepare), []
    nothing = np.zeros(len(reading.names), dtype=bool)
    measures, large = reading.gather(nothing, nothing)
    subjects = np.array([one.recording.subject or "" for one in plan.survey.opened])[plan.files]
    damage = find_damage(measures, reading.kinds, subjects)
    # A channel of zeros is the recording's own reference, and belongs in any other.
    silent = (measures[..., 0] == 0).all(axis=0)
    spoiling = (damage.channels != SOUND) & ~silent
    revived = (np.array(reading.kinds) == "eeg") & bool(options.reference) & ~silent.all()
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
        how = ", which now hold zeros" if BAD in reading.last.kinds else ""
        notices.append(f"Left out the ruined channels {found}{how}.")
    if (lost := large | (damage.trials != SOUND)).any():
        reading.drop(lost, [FAULTS[fault] or TOO_LARGE for fault in damage.trials[lost]])
    return _without_copies(reading, notices)


def _without_copies(reading: _Reading, notices: list[str]) -> Trials:
    plan, trials = reading.plan, reading.trials(notices)
    files = plan.files
    if not reading.prepare and trials.onsets_s is not None and not np.ptp(files):
        return trials.taken_as_sound(distinct=False)  # None would be dropped: see below.
    originals = find_originals(Signatures.of(trials), files)
    copied = originals != np.arange(len(trials))
    if not copied.any():
        return trials.taken_as_sound(distinct=True)
    lost = copied.copy()
    if not reading.prepare:
        # A signal that repeats within a recording is read as it is. So is a recording under two
        # subjects' names, as only a split knows which of them it uses.
        if trials.onsets_s is not None:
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


def _facts(plan: Plan) -> dict[str, Any]:
    """Everything about the kept trials but their samples."""
    rows = [
        (one, event, label)
        for one, found in zip(plan.survey.opened, plan.candidates, strict=True)
        for event, label, fate in zip(found.events, found.labels, found.fates, strict=True)
        if fate == KEPT
    ]
    sources = [one.source for one in plan.survey.opened]
    ends_s = {label: float(words.sum(axis=1).max()) for label, words in plan.words.items()}
    durations_s = [
        event.duration_s if event.duration_s > _SHORTEST_STIMULUS_S else ends_s.get(label)
        for _, event, label in rows
    ]
    averages = any(source.averaged for source in sources)
    continuous = not any(source.stored_epoch_s for source in sources)

    def column(name: str) -> list[str] | None:
        values = [getattr(one.recording, name) for one, _, _ in rows]
        return [value or "unnamed" for value in values] if any(values) else None

    return {
        "labels": [label for _, _, label in rows],
        "subjects": column("subject"),
        "conditions": column("condition"),
        "runs": column("run"),
        "onsets_s": [event.onset_s for _, event, _ in rows] if continuous else None,
        "durations_s": durations_s if all(durations_s) else None,
        "averaged": [int(event.columns.get("nave", 1)) for _, event, _ in rows]
        if averages
        else None,
        "ordered": not averages,
        "words": {
            name: w for name, w in plan.words.items() if name in plan.survey.classes.values()
        },
        "account": plan.account,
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

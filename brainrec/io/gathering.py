"""Gathering the samples of planned trials, without what is ruined or repeated."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.data.channels import electrode_kinds
from brainrec.data.disk import DiskArray
from brainrec.data.identity import COPY, Signatures, find_originals
from brainrec.data.quality import (
    BAD,
    FAULT,
    FAULTS,
    LEVEL,
    NOT_FINITE,
    SIZE,
    SOUND,
    find_damage,
    measure,
    signal_channels,
)
from brainrec.data.trials import Copy, Trials
from brainrec.errors import DataError, listed
from brainrec.io.cutting import columns, cut_trials, referenced
from brainrec.io.plan import KEPT, TOO_LARGE, Plan
from brainrec.io.stimuli import items_of, onsets_of, presented_in
from brainrec.threads import one_ahead

_ALL_RUINED = "every trial is flat, saturated, absurdly large or not finite"
# A marker that lasts a sample or a pulse says nothing of how long the stimulus was.
_SHORTEST_STIMULUS_S = 0.05
# A file of whole numbers may store zero as half of a step.
_ZERO_VOLTS = 1e-6


class Preparing(NamedTuple):
    """For an analysis: what is done to each chunk of trials, and how much may stay in memory."""

    prepare: Callable[[Trials], Trials]
    most_bytes: int
    jobs: int


def gather_trials(plan: Plan, preparing: Preparing | None = None) -> Trials:
    """The plan's trials. Those that prove ruined, too large or copies are dropped from the plan."""
    reading = _Reading(plan, preparing)
    measures, large = reading.gather(ruined=np.zeros(len(reading.names), dtype=bool))
    subjects = np.array([one.recording.subject or "" for one in plan.survey.opened])[plan.files]
    damage = find_damage(measures, reading.kinds, subjects)
    own_reference = reading.own_reference(measures)
    damage.channels[own_reference] = SOUND
    ruined, found = damage.channels != SOUND, damage.of_channels(reading.names)
    wanted = np.flatnonzero(signal_channels(plan.montage.kinds))
    if len(wanted) and (ruined[wanted].all() or damage.trials.all()):
        if preparing or (measures[..., FAULT] == NOT_FINITE).any():
            raise DataError(
                f"{plan.survey.where} holds nothing that can be analysed: {found or _ALL_RUINED}."
                " Check the recording, or leave it out."
            )
        # A calibration signal may be read and looked at. It is `analyze` that refuses it.
        reading.notices.append(f"These trials cannot be analysed: {found or _ALL_RUINED}.")
        return reading.trials()
    if own_reference.any():
        reading.notices.append(
            f"{listed(np.array(reading.names)[own_reference])} is zero throughout, so it was taken"
            " for the recording's own reference. If it is dead, mark it bad in a channels.tsv or"
            " the recording."
        )
    if ruined.any():
        _check_reference(reading, ruined, found)
        _, large = reading.gather(ruined)
        reading.template = reading.template.replaced(
            ruined_channels=damage.by_channel(reading.names)
        )
        how = ", which now hold zeros" if BAD in reading.template.kinds else ""
        reading.notices.append(f"Left out the ruined channels {found}{how}.")
    if (lost := large | (damage.trials != SOUND)).any():
        reading.drop(lost, [FAULTS[fault] or TOO_LARGE for fault in damage.trials[lost]])
    return _without_copies(reading)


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
    """Passes over the recordings, which gather the trials and measure them as recorded.

    `names` and `kinds` are of the measured channels: the wanted ones, and then any that only a
    reference needs. `places` says where among them each recording's channels lie. `template` is
    a chunk of the trials, and has their channels and times.
    """

    template: Trials

    def __init__(self, plan: Plan, preparing: Preparing | None) -> None:
        self.plan, self.preparing = plan, preparing
        self.jobs = preparing.jobs if preparing else 1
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
        self.notices: list[str] = []

    def gather(self, ruined: Bools) -> tuple[Floats, Bools]:
        """Returns the trials' measures, and which of them are over `reject_volts`."""
        plan, montage = self.plan, self.plan.montage
        first, stop = plan.sample_range
        zeroed = ruined[: len(montage.channels)]
        kinds = np.where(zeroed, BAD, montage.kinds)
        electrodes = np.isin(kinds, electrode_kinds(montage.kinds))
        # A channel that was asked for, or that a grid may name, keeps its place.
        held = ~zeroed | bool(self.preparing or plan.options.channels)
        channels = np.array(montage.channels)[held].tolist()
        self.stores, measures, large = {}, [], []
        # Trials that will be kept as they are cut go straight to their place, which saves a copy.
        if in_place := not self.preparing and held.all() and len(self.names) == len(channels):
            like = np.empty((1, len(channels), stop - first))
            self.stores[None] = _TrialStore(plan.kept, like, on_disk=False)
        for at, (one, found) in enumerate(zip(plan.survey.opened, plan.candidates, strict=True)):
            picks, places = montage.picks[at], self.places[at]
            cut = cut_trials(
                one.source,
                picks,
                found.stored_s[np.array(found.drop_log, dtype=str) == KEPT],
                first=first,
                length=stop - first,
                rate_hz=montage.rate_hz,
                out=self.stores[None].room() if in_place else None,
            )
            for volts, own in one_ahead(((volts, measure(volts)) for volts in cut), self.jobs):
                measures.append(self._on_all_channels(own, places))
                volts[own[..., FAULT] == NOT_FINITE] = 0
                volts = referenced(volts, one.source, picks, without=ruined[places])
                volts[:, zeroed] = 0
                large.append(_too_large(volts, electrodes, plan.options.reject_volts))
                chunk = Trials(
                    volts if held.all() else volts[:, held],
                    [""] * len(volts),
                    channels=channels,
                    kinds=kinds[held].tolist(),
                    positions={c: xyz for c, xyz in montage.positions.items() if c in channels},
                    rate_hz=montage.rate_hz,
                    start_s=first / montage.rate_hz,
                    check_finite=False,
                )
                self._store(chunk)
        return np.concatenate(measures), np.concatenate(large)

    def _on_all_channels(self, own: Floats, places: Ints) -> Floats:
        """A channel that only other recordings have counts as sound and of the usual size."""
        if np.array_equal(places, range(len(self.names))):
            return own
        measures = np.zeros((len(own), len(self.names), own.shape[2]))
        measures[..., SIZE] = np.median(np.nan_to_num(own[..., SIZE]), axis=1, keepdims=True)
        measures[:, places] = own
        return measures

    def _store(self, chunk: Trials) -> None:
        self.template = self.preparing.prepare(chunk) if self.preparing else chunk
        arrays = self.template.samples()
        if not self.stores:
            count = self.plan.kept
            size = count * sum(volts[0].nbytes for volts in arrays.values())
            on_disk = self.preparing is not None and size > self.preparing.most_bytes
            self.stores = {
                name: _TrialStore(count, volts, on_disk=on_disk) for name, volts in arrays.items()
            }
        for name, volts in arrays.items():
            self.stores[name].add(volts)

    def own_reference(self, measures: Floats) -> Bools:
        """Marks the electrode that was the reference when recording, if a new one is to revive it.

        There is only one, and it is zero throughout. Other flat channels are dead.
        """
        zero = (measures[..., SIZE] == 0) & (np.abs(measures[..., LEVEL]) < _ZERO_VOLTS)
        electrodes = np.isin(self.kinds, electrode_kinds(self.plan.montage.kinds))
        marked = zero.all(axis=0) & electrodes & bool(self.plan.options.reference)
        if marked.sum() > 1 and self.plan.options.reference != "average":
            marked &= self.in_reference
        return marked & (marked.sum() == 1) & (electrodes.sum() > 1)

    @property
    def in_reference(self) -> Bools:
        marked = np.zeros(len(self.names), dtype=bool)
        for picks, places in zip(self.plan.montage.picks, self.places, strict=True):
            marked[places[np.isin(columns(picks), picks.reference)]] = True
        return marked

    def drop(self, lost: Bools, reasons: Sequence[str]) -> None:
        self.plan.drop(np.flatnonzero(lost), reasons)
        for store in self.stores.values():
            store.keep(np.flatnonzero(~lost))

    def trials(self) -> Trials:
        samples = {name: store.whole() for name, store in self.stores.items()}
        notices = (*self.plan.notices, *self.notices)
        return self.template.with_samples(samples, **metadata(self.plan), notices=notices)


def _too_large(volts: Floats, electrodes: Bools, reject_volts: float | None) -> Bools:
    if reject_volts is None:
        return np.zeros(len(volts), dtype=bool)
    return (np.ptp(volts, axis=2)[:, electrodes] > reject_volts).any(axis=1)


def _check_reference(reading: _Reading, ruined: Bools, found: str) -> None:
    """An average does without a ruined channel, but a named reference would become another."""
    if reading.plan.options.reference != "average" and ruined[reading.in_reference].any():
        raise DataError(
            f"{reading.plan.survey.where}: the reference has a ruined channel, which would spoil"
            f" all the others: {found}. Choose another `reference`."
        )


def _without_copies(reading: _Reading) -> Trials:
    """Unless they are read for an analysis, some copies stay for a split to leave out.

    Those are the repeats within a continuous recording, which may be a test signal, and a recording
    under two subjects' names, as only a split knows which of them it uses.
    """
    plan, trials, for_analysis = reading.plan, reading.trials(), reading.preparing is not None
    files = plan.files
    continuous = not any(one.source.stored_epoch_s for one in plan.survey.opened)
    if not for_analysis and continuous and not np.ptp(files):
        return trials.taken_as_sound(distinct=False)
    originals = find_originals(Signatures.of(trials), files, trials.stimuli, jobs=reading.jobs)
    copied = originals != np.arange(len(trials))
    if not copied.any():
        return trials.taken_as_sound(distinct=True)
    lost = copied.copy()
    if not for_analysis and continuous:
        lost &= files[originals] != files
    if not for_analysis and trials.subjects is not None:
        lost &= trials.subjects[originals] == trials.subjects
    reading.notices += _copies(plan, originals, refuse=for_analysis)
    reading.drop(lost, [COPY] * int(lost.sum()))
    return reading.trials().taken_as_sound(distinct=not (copied & ~lost).any())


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


def metadata(plan: Plan) -> dict[str, Any]:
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

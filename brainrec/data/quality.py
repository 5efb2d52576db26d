"""Finding flat, saturated and absurd trials and channels, in any unit and without the labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, Texts, positions_by
from brainrec.errors import DataError, listed

# The kind of a ruined channel that keeps its place in the array.
BAD = "bad"
FAULTS = ("", "not finite (NaN or infinity)", "flat", "saturated", "absurdly large")
SOUND, NOT_FINITE, FLAT, SATURATED, ABSURD = range(len(FAULTS))

# What is measured of a wave: its size apart from drift, the fault that it shows alone, the share of
# it that its longest dropout takes, and its first value.
SIZE, FAULT, DROPOUT, LEVEL = range(4)

INTRACRANIAL, MEG = ("ecog", "seeg", "dbs"), ("meg", "mag", "grad")
BRAIN_KINDS = ("eeg", "csd", *INTRACRANIAL, *MEG)
# The limits were set on the six public data sets of docs/quality.md, to leave blinks alone.
_PROBES = 32  # Samples of a wave that are looked at one by one.
_MOST_HELD = 0.5  # Share of a wave that may keep one value.
_LONGEST_DROPOUT = 0.1  # Share of a wave that may keep one value in one piece, beyond the usual.
_DROPOUT_BY_CHANCE = 1e-6  # How often a coarsely stored wave may seem to have a dropout.
_FEWEST_WHOLE = 0.1  # Share of trials without a dropout, below which all are taken to share it.
_MOST_CLIPPED = 0.25  # Share of a wave that may lie at its highest or lowest value.
_SIZE_RATIO = 75  # How many times larger or smaller than is typical a wave may be.
_EEG_VOLTS = (2e-6, 2e-3)  # Peak to peak. It settles which part of a half-ruined study is sound.
_FEWEST_IN_VOLTS = 0.1
# A channel goes, and not its trials, once it would cost a larger share of the trials than it is of
# the channels, within these limits.
_CHANNEL_COST = (0.1, 0.5)


@dataclass(frozen=True, eq=False)
class Damage:
    """Each trial's and each channel's fault, as a position in `FAULTS`: 0 where it is sound.

    A trial is not at fault for what it has on a ruined channel.
    """

    trials: Ints
    channels: Ints

    def by_channel(self, names: Sequence[str]) -> dict[str, str]:
        """Each ruined channel's fault."""
        each = zip(names, self.channels.tolist(), strict=True)
        return {name: FAULTS[fault] for name, fault in each if fault != SOUND}

    def of_channels(self, names: Sequence[str]) -> str:
        """The ruined channels in words, such as "'Cz' (flat)"."""
        return ", ".join(
            f"{listed(np.array(names)[self.channels == fault])} ({FAULTS[fault]})"
            for fault in np.unique(self.channels[self.channels != SOUND])
        )


def brain_channels(kinds: Sequence[str]) -> Bools:
    """The EEG, MEG and intracranial channels."""
    return np.isin(kinds, BRAIN_KINDS)


def signal_channels(kinds: Sequence[str]) -> Bools:
    """The channels that record the brain or, if none does, all but the triggers."""
    brain = brain_channels(kinds)
    return brain if brain.any() else ~np.isin(kinds, ("stim", BAD))


def refuse_if_ruined(names: Sequence[str], kinds: Sequence[str], used: Iterable[int]) -> None:
    """Refuse to work on nothing but ruined channels, which would pass for a result at chance."""
    if all(kinds[at] == BAD for at in used):
        ruined = [name for name, kind in zip(names, kinds, strict=True) if kind == BAD]
        raise DataError(
            f"Only ruined channels would be used: {listed(ruined)} cannot be analysed, being flat,"
            " saturated or absurdly large. Use other sensors, or leave this recording out."
        )


def measure(volts: Floats) -> Floats:
    """(trial, channel, 4): of each wave, the `SIZE`, `FAULT`, `DROPOUT` and `LEVEL`."""
    length = volts.shape[2]
    high, low = volts.max(axis=2), volts.min(axis=2)
    probes = np.ascontiguousarray(np.moveaxis(volts[..., :: max(length // _PROBES, 1)], 2, 0))
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(probes[1:] - probes[:-1])
        drift = np.abs(volts[..., -1] - volts[..., 0])
        size = np.maximum(high - low - drift, steps.max(axis=0, initial=0))
    # Every wave is at its highest and at its lowest once.
    clipped = ((probes == high) | (probes == low)).sum(axis=0) - 2 > _MOST_CLIPPED * len(probes)
    still = steps == 0
    held = still.sum(axis=0) > _MOST_HELD * len(probes)
    fault = np.select(
        [~np.isfinite(size), (size == 0) & (length > 1), clipped, held],
        [NOT_FINITE, FLAT, SATURATED, FLAT],
    )
    dropouts = np.zeros(size.shape)
    # A dropout that matters spans three probes.
    if (suspect := (still[1:] & still[:-1]).any(axis=0) & (fault == SOUND)).any():
        dropouts[suspect] = _dropouts(volts[suspect])
    return np.stack([size, fault, dropouts, probes[0]], axis=2)


def _dropouts(waves: Floats) -> Floats:
    """The share of each wave that its longest run of one value takes, unless chance explains it."""
    length = waves.shape[1]
    moves, positions = waves[:, 1:] != waves[:, :-1], np.arange(1, length)
    last_move = np.maximum.accumulate(moves * positions, axis=1)
    repeats = (positions - last_move).max(axis=1)
    # How often the rest of the wave repeats a value, by Laplace's rule of succession.
    chance = 1 - (moves.sum(axis=1) + 1) / (length - repeats + 1)
    return np.where(length * chance**repeats < _DROPOUT_BY_CHANCE, (repeats + 1) / length, 0)


def find_damage(measures: Floats, kinds: Sequence[str], subjects: Texts | None) -> Damage:
    """Judge what `measure` gave for all of a study's trials."""
    sizes, faults = measures[..., SIZE], measures[..., FAULT].astype(np.int8)
    if (dropouts := measures[..., DROPOUT]).any():
        # A stretch that was blanked or padded in every trial tells nothing of the class.
        usual = np.quantile(dropouts, _FEWEST_WHOLE, axis=0)
        faults[dropouts > usual + _LONGEST_DROPOUT] = FLAT
    judged = signal_channels(kinds)
    # An audio track or a trigger may well be flat or clipped.
    faults[(faults != NOT_FINITE) & ~judged] = SOUND
    for kind in set(np.array(kinds)[judged]):
        alike = np.array(kinds) == kind
        faults[:, alike] = _with_odd_sizes(faults[:, alike], sizes[:, alike])
    owners = np.full(len(faults), "") if subjects is None else subjects
    ruined = _ruined_channels(faults != SOUND, judged, owners)
    trials = faults[:, judged & ~ruined].max(axis=1, initial=SOUND)
    # A channel that is only an aid, such as the EOG, never costs a trial.
    ruined |= ~judged & faults[trials == SOUND].any(axis=0)
    channels = np.zeros(len(kinds), np.int8)
    for channel in np.flatnonzero(ruined):
        channels[channel] = np.bincount(faults[:, channel])[1:].argmax() + 1
    return Damage(trials, channels)


def _with_odd_sizes(faults: Ints, sizes: Floats) -> Ints:
    sound = faults == SOUND
    if not sound.any():
        return faults
    like_eeg = sound & (sizes > _EEG_VOLTS[0]) & (sizes < _EEG_VOLTS[1])
    usual = like_eeg if like_eeg.sum() >= _FEWEST_IN_VOLTS * sound.sum() else sound
    typical = np.quantile(sizes[usual], 0.5, method="lower")
    tiny, huge = sizes < typical / _SIZE_RATIO, sizes > typical * _SIZE_RATIO
    return np.select([~sound, tiny, huge], [faults, FLAT, ABSURD])


def _ruined_channels(faulty: Bools, judged: Bools, subjects: Texts) -> Bools:
    ruined = faulty.all(axis=0) & judged
    others = judged & ~ruined
    # A trial that is ruined on most channels says nothing against any one of them.
    telling = faulty[:, others].sum(axis=1) <= others.sum() / 2
    if not others.any() or not telling.any():
        return ruined
    most = np.clip(1 / others.sum(), *_CHANNEL_COST)
    faulty = faulty[telling]
    shares = np.array([faulty[rows].mean(axis=0) for rows in positions_by(subjects[telling])])
    # A channel that is dead in one subject would cost that whole subject. But many subjects,
    # each with another dead channel, must not cost the whole cap.
    for costly in (shares.max(axis=0) > most, faulty.mean(axis=0) > most):
        if (costly & others).sum() <= others.sum() / 2:
            return ruined | (costly & others)
    return ruined

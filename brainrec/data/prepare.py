"""What comes before every decoder: the baseline, and a lower sampling rate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.compiled import kernel, leaf
from brainrec.data.disk import batches
from brainrec.data.quality import brain_channels
from brainrec.data.stretches import levelled
from brainrec.data.trials import BASELINES, Copy, Preparation, Trials
from brainrec.errors import DataError, SettingError

Rate: TypeAlias = float | Literal["auto", "native"]

SAMPLES_PER_CYCLE = 5
TAPS_PER_SIDE = 10  # In output samples; with the Kaiser window, scipy's resample_poly filter.
KAISER_BETA = 5.0
# Few enough to stay in the cache, but enough trials that a group is seldom decimated twice.
CHUNK_SAMPLES, CHUNK_TRIALS = 2**17, 8


def decimation(native_rate_hz: float, highest_hz: float, rate_hz: Rate = "auto") -> int:
    """The whole factor by which trials are decimated for a decoder's highest frequency."""
    if rate_hz == "native":
        return 1
    if rate_hz == "auto":
        return max(1, math.floor(native_rate_hz / (SAMPLES_PER_CYCLE * highest_hz) + 1e-9))
    if isinstance(rate_hz, str) or not 0 < rate_hz < math.inf:
        raise SettingError(f"rate_hz is {rate_hz!r}. Give 'auto', 'native' or a rate in hertz.")
    factor = max(1, round(native_rate_hz / rate_hz))
    if not math.isclose(native_rate_hz / factor, rate_hz, rel_tol=1e-4):
        raise SettingError(
            f"rate_hz is {rate_hz:g}, which does not divide the recording's {native_rate_hz:g} Hz"
            f" a whole number of times. Use {native_rate_hz / factor:g}, 'auto' or 'native'."
        )
    return factor


@dataclass(frozen=True)
class TimeAxis:
    """Where the samples of prepared waves lie, and the epoch that they came from."""

    rate_hz: float
    start_s: float
    length: int
    epoch_s: tuple[float, float]
    native_rate_hz: float

    @property
    def times_s(self) -> Floats:
        return self.start_s + np.arange(self.length) / self.rate_hz

    def position(self, seconds: Floats) -> Ints:
        # Decimation can move the first sample to just after the epoch's start.
        return np.rint((seconds - self.start_s) * self.rate_hz).clip(0, self.length).astype(int)


class Preparer:
    """Gives averages of trials, with the baseline subtracted and decimated by `factor`.

    Both steps are linear, so it decimates the averages and not each trial. Trials that were
    decimated as they were read give their copy at that factor or, without one, stay as they are.
    """

    def __init__(self, trials: Trials, factor: int) -> None:
        self.trials, native_hz = trials, trials.native_rate_hz
        onset = round(-trials.epoch_s[0] * native_hz)
        # Onset stays on a sample.
        rate_hz, start_s = native_hz / factor, trials.epoch_s[0] + onset % factor / native_hz
        self._volts, self._first, self._step, self._baseline = trials.volts, 0, 1, 0
        if trials.preparation is None:
            length = trials.volts.shape[2]
            self._first, self._step = onset % factor, factor
            self._baseline = min(onset, length) if onset > 0 else length
        elif Copy(factor) in trials.preparation.copies:
            self._volts = trials.preparation.copies[Copy(factor)]
        elif trials.rate_hz == native_hz:
            self._first, self._step = onset % factor, factor
        else:
            rate_hz, start_s = trials.rate_hz, trials.start_s
        length = len(range(self._first, self._volts.shape[2], self._step))
        self.axis = TimeAxis(rate_hz, start_s, length, trials.epoch_s, native_hz)
        self.shared: dict[object, Any] = {}  # What one fold computed, and the others can use.
        # A stored average counts as often as the trials behind it.
        averaged = trials.averaged
        self.weights = np.ones(len(trials)) if averaged is None else averaged.astype(float)

    def whole(self) -> Floats:
        """Every trial, as (trial, channel, time)."""
        volts = self._levelled(np.ascontiguousarray(self._volts))
        waves = volts.reshape(-1, 1, volts.shape[2])
        # Each wave is the mean of itself alone.
        each, prepared = np.arange(len(waves)), np.empty((1, len(waves), self.axis.length))
        groups = each, np.ones(len(waves)), each, np.ones(len(waves), bool)
        _add_means(waves, np.array([0]), *groups, *self._steps, prepared)
        return prepared.reshape(*volts.shape[:2], self.axis.length)

    def baselines(self) -> Floats:
        """What `whole` subtracts, as (trial, channel, 1)."""
        return np.asarray(self._volts[..., : self._baseline].mean(axis=2, keepdims=True))

    def singles(self, rows: Ints, channels: Ints) -> Floats:
        """These trials, as (channel, trial, time)."""
        return self.means(list(rows[:, None]), channels)

    def means(self, groups: Sequence[Ints], channels: Ints) -> Floats:
        """The mean of each group of trials, as (channel, group, time)."""
        rows = np.concatenate(groups)
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        shares = self.weights[rows] / np.bincount(owners, self.weights[rows])[owners]
        opens = np.diff(owners, prepend=-1) > 0
        means = np.zeros((len(channels), len(groups), self.axis.length))
        _, recorded, length = self._volts.shape
        most_values = max(CHUNK_SAMPLES, CHUNK_TRIALS * recorded * length)
        for chunk in batches(len(rows), recorded * length, most_values=most_values):
            volts, at = self._read(rows[chunk])
            job = volts, channels, at, shares[chunk], owners[chunk], opens[chunk]
            if not math.isfinite(_add_means(*job, *self._steps, means)):
                raise self._not_finite(volts[at][:, channels], rows[chunk], channels)
        return means

    def as_trials(self, means: Floats, groups: Sequence[Ints], channels: Ints) -> Trials:
        """What `means` gave for these groups and channels, as prepared trials of their own."""
        trials, axis = self.trials, self.axis
        return Trials(
            np.ascontiguousarray(means.swapaxes(0, 1)),
            [trials.labels[rows[0]] for rows in groups],
            channels=[trials.channels[k] for k in channels],
            kinds=[trials.kinds[k] for k in channels],
            rate_hz=axis.rate_hz,
            start_s=axis.start_s,
            averaged=[self.weights[rows].sum() for rows in groups],
            words=trials.words,
            preparation=Preparation(axis.native_rate_hz, axis.epoch_s),
            check_finite=False,
        )

    def _read(self, rows: Ints) -> tuple[Floats, Ints]:
        """An array that holds these trials, and their rows in it. It is a copy only if need be."""
        volts = self._volts
        in_memory = isinstance(volts, np.ndarray) and volts.flags.c_contiguous
        if in_memory and self.trials.offsets_s is None:
            return np.asarray(volts), rows
        return self._levelled(np.ascontiguousarray(volts[rows])), np.arange(len(rows))

    def _levelled(self, volts: Floats) -> Floats:
        """Stretches come in one order, so whatever is slow would tell them apart."""
        if self.trials.offsets_s is None:
            return volts
        brain = brain_channels(self.trials.kinds)
        return levelled(volts, self.axis.rate_hz * self._step, brain if brain.any() else ~brain)

    @property
    def _steps(self) -> tuple[int, Floats, int, int]:
        return self._baseline, _anti_alias(self._step), self._first, self._step

    def _not_finite(self, volts: Floats, rows: Ints, channels: Ints) -> DataError:
        trial, channel, _ = np.unravel_index(np.argmax(np.abs(volts)), volts.shape)
        return DataError(
            f"Trial {rows[trial] + 1} (counting from 1) has non-finite samples in channel"
            f" {self.trials.channels[channels[channel]]!r}. Leave out that trial or that channel."
        )


def prepare(trials: Trials, factors: Iterable[int]) -> Trials:
    """The trials baselined and decimated by the least of `factors`, with a copy for each other.

    A decoder then gets the very samples that it would get from the recording, whatever rate
    another decoder needs.
    """
    least, *others = sorted(set(factors))
    others = others if least > 1 else []  # From the recording's own rate, any other can be had.
    copies = {Copy(factor): Preparer(trials, factor).whole() for factor in others}
    # The anti-alias filter smears backwards, so the stretch before onset is decimated alone.
    if before := before_onset(trials):
        for factor in (least, *others):
            copies[Copy(factor, before_onset=True)] = Preparer(before, factor).whole()
    preparer = Preparer(trials, least)
    copies[BASELINES] = preparer.baselines()
    return trials.replaced(
        volts=preparer.whole(),
        rate_hz=preparer.axis.rate_hz,
        start_s=preparer.axis.start_s,
        preparation=Preparation(trials.rate_hz, trials.epoch_s, copies),
    )


def before_onset(trials: Trials) -> Trials | None:
    """The stretch before onset, untouched by any later sample; None if the epoch has none."""
    onset = round(-trials.start_s * trials.rate_hz)
    if onset <= 0:
        return None
    if trials.preparation is None:
        return trials.replaced(volts=trials.volts[:, :, :onset])
    stored = trials.preparation.copies.items()
    copies = {Copy(copy.factor): volts for copy, volts in stored if copy.before_onset}
    if not copies:
        return None
    volts, (start_s, end_s) = copies.pop(min(copies)), trials.epoch_s
    preparation = Preparation(trials.native_rate_hz, (start_s, min(end_s, 0.0)), copies)
    return trials.replaced(volts=volts, preparation=preparation)


@cache
def _anti_alias(factor: int) -> Floats:
    if factor == 1:
        return np.ones(1)
    lags = np.arange(-TAPS_PER_SIDE * factor, TAPS_PER_SIDE * factor + 1)
    taps: Floats = np.sinc(lags / factor) * np.kaiser(len(lags), KAISER_BETA)
    return taps / taps.sum()


@leaf
def _baseline_of(wave: Floats, length: int) -> float:
    """The mean of the first samples, computed so that it equals a flat wave exactly."""
    if length == 0:
        return 0.0
    total = 0.0
    for t in range(length):
        total += wave[t] - wave[0]
    return wave[0] + total / length


@kernel
def _add_means(
    volts: Floats,
    channels: Ints,
    rows: Ints,
    shares: Floats,
    owners: Ints,
    opens: Bools,
    baseline_length: int,
    taps: Floats,
    first: int,
    factor: int,
    means: Floats,
) -> float:
    """Add each row's share to its owner's mean. Returns the sum of all, which shows any NaN.

    An owner's rows are consecutive. If the first `opens` its group, the mean is overwritten.
    """
    length, count = volts.shape[2], means.shape[2]
    padded, decimated = np.zeros(length + len(taps) + 3 * factor), np.empty(count + 3)
    summed = padded[len(taps) // 2 :]
    kept = summed if factor == 1 else decimated
    total, start = 0.0, 0
    for stop in range(1, len(rows) + 1):
        if stop < len(rows) and owners[stop] == owners[start]:
            continue
        for position in range(len(channels)):
            for k in range(start, stop):
                wave = volts[rows[k], channels[position]]
                baseline, share = _baseline_of(wave, baseline_length), shares[k]
                for t in range(length):
                    value = share * (wave[t] - baseline)
                    summed[t] = value if k == start else summed[t] + value
                    total += value
            if factor > 1:
                _decimate(padded[first:], taps, factor, decimated)
            # Reading fresh memory before writing it would make the system map it twice.
            mean, fresh = means[position, owners[start]], opens[start]
            for t in range(count):
                mean[t] = kept[t] if fresh else mean[t] + kept[t]
        start = stop
    return total


@leaf
def _decimate(padded: Floats, taps: Floats, factor: int, kept: Floats) -> None:
    """Four samples at a time share each load of a tap, so `kept` has room for three more."""
    for k in range(0, len(kept) - 3, 4):
        w, x = padded[k * factor :], padded[(k + 1) * factor :]
        y, z = padded[(k + 2) * factor :], padded[(k + 3) * factor :]
        a = b = c = d = 0.0
        for lag in range(len(taps)):
            a += taps[lag] * w[lag]
            b += taps[lag] * x[lag]
            c += taps[lag] * y[lag]
            d += taps[lag] * z[lag]
        kept[k], kept[k + 1], kept[k + 2], kept[k + 3] = a, b, c, d

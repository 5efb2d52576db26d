"""The baseline and the decimation that come before every recipe."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.compiled import kernel
from brainrec.eeg.trials import Preparation, Trials
from brainrec.errors import SettingError

Rate: TypeAlias = float | Literal["auto", "native"]

SAMPLES_PER_CYCLE = 5
TAPS_PER_SIDE = 10  # In output samples; with the Kaiser window, scipy's resample_poly filter.
KAISER_BETA = 5.0


def decimation(native_rate_hz: float, highest_hz: float, rate_hz: Rate = "auto") -> int:
    """The whole factor by which trials are decimated for a grid's highest band edge."""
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

    def position(self, seconds: Floats) -> Ints:
        # Decimation can move the first sample to just after the epoch's start.
        return np.rint((seconds - self.start_s) * self.rate_hz).clip(0, self.length).astype(int)


@dataclass(frozen=True)
class Preparer:
    """Subtracts the baseline from these trials' waves, and decimates them. Both are linear."""

    trials: Trials
    factor: int

    @property
    def onset(self) -> int:
        return round(-self.trials.start_s * self.trials.rate_hz)

    @property
    def axis(self) -> TimeAxis:
        trials, first = self.trials, self.onset % self.factor
        length = len(range(first, trials.volts.shape[2], self.factor))
        start_s = trials.start_s + first / trials.rate_hz
        native_hz = trials.preparation.native_rate_hz if trials.preparation else trials.rate_hz
        return TimeAxis(trials.rate_hz / self.factor, start_s, length, trials.epoch_s, native_hz)

    @property
    def baseline_length(self) -> int:
        """How many leading samples make the baseline; 0 if it is already subtracted."""
        length = self.trials.volts.shape[2]
        if self.trials.preparation:
            return 0
        return min(self.onset, length) if self.onset > 0 else length

    def decimated(self, volts: Floats) -> Floats:
        if self.factor == 1:
            return volts
        waves = np.ascontiguousarray(volts).reshape(-1, volts.shape[-1])
        kept = _decimate(waves, _anti_alias(self.factor), self.onset % self.factor, self.factor)
        return kept.reshape(*volts.shape[:-1], -1)

    def __call__(self, volts: Floats) -> Floats:
        waves = np.array(volts, order="C")
        for_each = waves.reshape(-1, waves.shape[-1])
        _subtract_baselines(for_each, self.baseline_length)
        return self.decimated(waves)


def prepare(trials: Trials, factor: int) -> Trials:
    """Trials with the baseline subtracted, decimated by `factor` with onset on a sample."""
    preparer = Preparer(trials, factor)
    before = before_onset(trials)
    return replace(
        trials,
        volts=preparer(trials.volts),
        rate_hz=preparer.axis.rate_hz,
        start_s=preparer.axis.start_s,
        preparation=Preparation(trials.rate_hz, trials.epoch_s),
        # The anti-alias filter smears backwards, so the control needs its own copy.
        volts_before_onset=Preparer(before, factor)(before.volts) if before else None,
    )


def before_onset(trials: Trials) -> Trials | None:
    """The stretch before onset, untouched by any later sample; None if the epoch has none."""
    onset = round(-trials.start_s * trials.rate_hz)
    if onset <= 0:
        return None
    if trials.preparation is None:
        return replace(trials, volts=trials.volts[:, :, :onset])
    if trials.volts_before_onset is None:
        return None
    start_s, end_s = trials.epoch_s
    preparation = replace(trials.preparation, epoch_s=(start_s, min(end_s, 0.0)))
    return replace(trials, volts=trials.volts_before_onset, preparation=preparation)


@cache
def _anti_alias(factor: int) -> Floats:
    lags = np.arange(-TAPS_PER_SIDE * factor, TAPS_PER_SIDE * factor + 1)
    taps: Floats = np.sinc(lags / factor) * np.kaiser(len(lags), KAISER_BETA)
    return taps / taps.sum()


@kernel
def baseline_of(wave: Floats, length: int) -> float:
    """The mean of the first samples, computed so that it equals a flat wave exactly."""
    if length == 0:
        return 0.0
    total = 0.0
    for t in range(length):
        total += wave[t] - wave[0]
    return wave[0] + total / length


@kernel
def _subtract_baselines(waves: Floats, length: int) -> None:
    for wave in waves:
        baseline = baseline_of(wave, length)
        for t in range(len(wave)):
            wave[t] -= baseline


@kernel
def _decimate(waves: Floats, taps: Floats, first: int, factor: int) -> Floats:
    length, side = waves.shape[1], len(taps) // 2
    kept = np.empty((len(waves), len(range(first, length, factor))))
    padded = np.zeros(length + 2 * side)
    for row in range(len(waves)):
        for t in range(length):
            padded[side + t] = waves[row, t]
        for k in range(kept.shape[1]):
            around, total = padded[first + k * factor :], 0.0
            for lag in range(len(taps)):
                total += taps[lag] * around[lag]
            kept[row, k] = total
    return kept

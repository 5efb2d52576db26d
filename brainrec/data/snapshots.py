"""Trials as a snapshot of the channels at each time, made so that no effect reaches before onset.

The decoders' zero-phase anti-alias filter would smear an effect backwards, and their baseline,
in an epoch with nothing before onset, over all times.
"""

import math
from collections.abc import Sequence

import numpy as np

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import kernel, leaf
from brainrec.data.disk import batches
from brainrec.data.prepare import before_onset
from brainrec.data.quality import brain_channels
from brainrec.data.trials import BASELINES, Trials
from brainrec.errors import DataError, SettingError

HIGHEST_RATE_HZ = 128
MOST_VALUES = 2**30  # Four gigabytes.
CHUNK_SAMPLES = 2**17  # Few enough to stay in the cache.
# A baseline with less than this share of the trials' variance is rounding: it was subtracted.
LEAST_BASELINE = 1e-8
# As a multiple of the median size. It was set on the real sets of docs/time-course.md.
LARGEST_SNAPSHOT = 1.5


class Snapshots:
    """The brain's channels at `times_s`. Above 128 Hz, each is the mean since the time before."""

    def __init__(self, trials: Trials) -> None:
        self.trials, self.channels = trials, np.flatnonzero(brain_channels(trials.kinds))
        if not len(self.channels):
            raise SettingError("This needs EEG, MEG or intracranial channels. There are none.")
        length, onset = trials.volts.shape[2], round(-trials.start_s * trials.rate_hz)
        self._width = math.ceil(trials.rate_hz / HIGHEST_RATE_HZ - 1e-6)
        # Onset stays on a sample.
        self._first = (onset + 1) % self._width
        self._baseline = min(max(onset, 1), length)
        # Prepared trials were filtered whole, but keep their stretch before onset apart.
        self._before = before_onset(trials) if trials.preparation else None
        ends = np.arange(self._first + self._width - 1, length, self._width)
        if not len(ends):
            raise DataError(f"An epoch of {length} samples is too short. Give a longer one.")
        self.times_s: Floats = (trials.start_s + ends / trials.rate_hz).round(9) + 0.0
        if len(trials) * len(self.channels) * len(ends) > MOST_VALUES:
            raise DataError(
                f"{len(trials):,} trials of these channels and times are past the limit of"
                f" {MOST_VALUES:,} values. Use fewer subjects or channels at once."
            )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.trials.channels[k] for k in self.channels)

    def of(self, rows: Ints) -> Singles:
        """(time, trial, channel) volts, less these trials' mean and what their baseline predicts.

        Subtracting the whole baseline would add its noise to times that share none of it. Without
        samples before onset, the first sample is the baseline.
        """
        volts, shape = self.trials.volts, (len(self.times_s), len(rows), len(self.channels))
        snapshots = np.empty(shape, np.float32)
        baselines = np.empty(snapshots.shape[1:])
        for chunk in batches(len(rows), volts.size // len(volts), most_values=CHUNK_SAMPLES):
            waves = np.ascontiguousarray(volts[rows[chunk]])
            if self._before:
                waves[:, :, : self._before.volts.shape[2]] = self._before.volts[rows[chunk]]
            layout = self._first, self._width, self._baseline
            _take(waves, self.channels, *layout, chunk.start, snapshots, baselines)
        if (lost := self.trials.samples().get(BASELINES)) is not None:
            baselines += lost[rows][:, self.channels, 0]
        baselines -= baselines.mean(axis=0)
        if not np.isfinite(_regress(snapshots, baselines.astype(np.float32))):
            raise DataError("Some trials have non-finite samples. Leave those out.")
        return snapshots


def limit_artefacts(snapshots: Singles) -> None:
    """In place, scales down each snapshot that is far larger than is usual at its time.

    A few blinks would otherwise decide the means and the test. Each keeps its pattern.
    """
    variances = np.einsum("tnk,tnk->k", snapshots, snapshots)
    weights = np.divide(1, variances, where=variances > 0, out=np.zeros_like(variances))
    for snapshot in snapshots:
        sizes = np.sqrt(np.square(snapshot) @ weights)
        if limit := LARGEST_SNAPSHOT * np.median(sizes):
            snapshot *= (limit / np.maximum(sizes, limit))[:, None]


class Averaging:
    """Gives the mean of each group of trials, as (time, group, channel), or zero without any."""

    def __init__(self, groups: Sequence[Ints]) -> None:
        self.sizes = np.array([len(rows) for rows in groups])
        self._rows = np.concatenate(groups).astype(np.int64)

    def __call__(self, snapshots: Singles) -> Singles:
        means = np.zeros((len(snapshots), len(self.sizes), snapshots.shape[2]), np.float32)
        _add_means(snapshots, self._rows, self.sizes, means)
        return means


@leaf
def _take(
    waves: Floats,
    channels: Ints,
    first: int,
    width: int,
    baseline_length: int,
    offset: int,
    snapshots: Singles,
    baselines: Floats,
) -> None:
    """Subtracts the baseline in double precision, as an offset may be far larger than the EEG."""
    for trial in range(len(waves)):
        own, baseline = waves[trial], baselines[offset + trial]
        for k in range(len(channels)):
            start, total = own[channels[k], 0], 0.0
            for t in range(baseline_length):
                total += own[channels[k], t] - start
            baseline[k] = start + total / baseline_length
        for time in range(len(snapshots)):
            snapshot, at = snapshots[time, offset + trial], np.uintp(first + time * width)
            if width == 1:
                for k in range(len(channels)):
                    snapshot[k] = own[np.uintp(channels[k]), at] - baseline[k]
                continue
            for k in range(len(channels)):
                total = 0.0
                for t in range(width):
                    total += own[channels[k], first + time * width + t] - baseline[k]
                snapshot[k] = total / width


@kernel
def _regress(snapshots: Singles, baselines: Singles) -> float:
    """Centres each snapshot, and takes out its slope on the baselines. Returns a sum of squares."""
    trials, channels = baselines.shape
    spread, every = _dot(baselines.ravel(), baselines.ravel()), 0.0
    for time in range(len(snapshots)):
        snapshot, mean = snapshots[time], np.zeros(channels, np.float32)
        for trial in range(trials):
            for k in range(channels):
                mean[k] += snapshot[trial, k]
        mean /= np.float32(trials)
        values = snapshot.ravel()
        product, squares = _dot(values, baselines.ravel()), _dot(values, values)
        slope = np.float32(product / spread if spread > LEAST_BASELINE * squares else 0)
        for trial in range(trials):
            for k in range(channels):
                snapshot[trial, k] -= mean[k] + slope * baselines[trial, k]
        every += squares
    return every


@leaf
def _dot(one: Singles, other: Singles) -> float:
    total = np.float32(0)
    for k in range(len(one)):
        total += one[k] * other[k]
    return float(total)


@leaf
def _add_means(snapshots: Singles, rows: Ints, sizes: Ints, means: Singles) -> None:
    for time in range(len(snapshots)):
        first = 0
        for group in range(len(sizes)):
            mean, share = means[time, group], np.float32(1 / sizes[group])
            for member in range(first, first + sizes[group]):
                snapshot = snapshots[time, rows[member]]
                for k in range(len(mean)):
                    mean[k] += share * snapshot[k]
            first += sizes[group]

"""From groups of trials to prototypes and test samples."""

from collections.abc import Iterator, Sequence

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.compiled import kernel
from brainrec.eeg.prepare import Preparer, baseline_of
from brainrec.eeg.trials import Preparation, Trials
from brainrec.errors import DataError

# Few enough to stay in the cache, but enough trials that a group is seldom decimated twice.
CHUNK_SAMPLES, CHUNK_TRIALS = 2**17, 8
# With two trials each lies exactly one SD from their mean; rounding must not pick between them.
ON_THE_LIMIT = 1 + 1e-12


def weights_of(trials: Trials) -> Floats:
    """An average counts as often as the trials behind it."""
    return np.ones(len(trials)) if trials.averaged is None else trials.averaged.astype(float)


def means(preparer: Preparer, groups: Sequence[Ints], channels: Ints) -> Floats:
    """Each group's prepared mean, as (channel, group, time)."""
    trials = preparer.trials
    rows, weights = np.concatenate(groups), weights_of(trials)
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    shares = weights[rows] / np.bincount(owners, weights[rows])[owners]
    averages = np.zeros((len(channels), len(groups), preparer.axis.length))
    for chunk in _chunks(trials, len(rows)):
        # Whole groups are summed before decimation, which then has fewer waves to filter.
        first, last = owners[chunk][[0, -1]]
        sums = np.zeros((len(channels), last + 1 - first, trials.volts.shape[2]))
        volts = np.ascontiguousarray(trials.volts[rows[chunk]])
        _add(volts, channels, owners[chunk] - first, shares[chunk], preparer.baseline_length, sums)
        if not np.isfinite(sums).all():
            raise _not_finite(trials, volts[:, channels], rows[chunk], channels)
        averages[:, first : last + 1] += preparer.decimated(sums)
    return averages


def as_trials(
    averages: Floats, preparer: Preparer, groups: Sequence[Ints], channels: Ints
) -> Trials:
    """What `means` gave for these groups and channels, as prepared trials to search again."""
    trials, axis = preparer.trials, preparer.axis
    weights = weights_of(trials)
    return Trials(
        averages.swapaxes(0, 1),
        [trials.labels[rows[0]] for rows in groups],
        channels=[trials.channels[k] for k in channels],
        kinds=[trials.kinds[k] for k in channels],
        rate_hz=axis.rate_hz,
        start_s=axis.start_s,
        averaged=[weights[rows].sum() for rows in groups],
        words=trials.words,
        preparation=Preparation(axis.native_rate_hz, axis.epoch_s),
    )


def single_trials(preparer: Preparer, rows: Ints, channels: Ints) -> Floats:
    """Prepared trials, as (channel, trial, time)."""
    return means(preparer, list(rows[:, None]), channels)


@kernel
def censored_means(waves: Floats, weights: Floats, sizes: Ints, max_sd: float) -> Floats:
    """Means of consecutive groups of waves, without points beyond the paper's α SDs."""
    length = waves.shape[1]
    averages = np.empty((len(sizes), length))
    first = 0
    for group, size in enumerate(sizes):
        members = range(first, first + size)
        total = weights[first : first + size].sum()
        mean, variance, kept, count = np.zeros((4, length))
        for k in members:
            for t in range(length):
                mean[t] += weights[k] / total * waves[k, t]
        for k in members:
            for t in range(length):
                variance[t] += weights[k] / total * (waves[k, t] - mean[t]) ** 2
        for k in members:
            for t in range(length):
                inside = (waves[k, t] - mean[t]) ** 2 <= max_sd**2 * variance[t] * ON_THE_LIMIT
                kept[t] += inside * weights[k] * waves[k, t]
                count[t] += inside * weights[k]
        for t in range(length):
            averages[group, t] = kept[t] / count[t] if count[t] else mean[t]
        first += size
    return averages


def _chunks(trials: Trials, count: int) -> Iterator[slice]:
    step = max(CHUNK_TRIALS, CHUNK_SAMPLES // (trials.volts.shape[1] * trials.volts.shape[2]))
    return (slice(first, first + step) for first in range(0, count, step))


@kernel
def _add(
    volts: Floats, channels: Ints, owners: Ints, shares: Floats, baseline_length: int, sums: Floats
) -> None:
    for trial in range(len(volts)):
        for k, channel in enumerate(channels):
            wave, total = volts[trial, channel], sums[k, owners[trial]]
            baseline, share = baseline_of(wave, baseline_length), shares[trial]
            for t in range(len(wave)):
                total[t] += share * (wave[t] - baseline)


def _not_finite(trials: Trials, volts: Floats, rows: Ints, channels: Ints) -> DataError:
    trial, channel, _ = np.unravel_index(np.argmax(np.abs(volts)), volts.shape)
    return DataError(
        f"Trial {rows[trial] + 1} (counting from 1) has non-finite samples in channel"
        f" {trials.channels[channels[channel]]!r}. Leave out that trial or that channel."
    )

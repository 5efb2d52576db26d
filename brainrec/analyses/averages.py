"""The plain average of each class, kept small enough to store with a result."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from brainrec.analyses.result_parts import ClassAverages
from brainrec.arrays import Floats, Ints, positions_by
from brainrec.data.disk import batches
from brainrec.data.quality import SOUND, signal_channels
from brainrec.data.trials import Trials
from brainrec.decoders.decoder import Decoder, Patterns, Search

MOST_SAMPLES = 300  # More than a figure one column wide can show.
MOST_VALUES = 2**17  # Half a megabyte. One channel is kept, however many classes there are.


def channel_weights(search: Search, index: int, patterns: Sequence[Patterns]) -> dict[str, float]:
    """How much one recipe rests on each channel: the size of its patterns there, up to 1.

    Without patterns, each channel that it reads has 1.
    """
    if not patterns:
        trials = search.preparer.trials
        return {trials.channels[k]: 1.0 for k in search.decoder.select(index).channels(trials)}
    each = []
    for one in patterns:
        sizes = np.sqrt(one.shares @ np.square(one.values))
        each.append(dict(zip(one.channels, (sizes / (sizes.max() or 1)).tolist(), strict=True)))
    return mean_weights(each)


def mean_weights(each: Sequence[Mapping[str, float]]) -> dict[str, float]:
    channels = dict.fromkeys(channel for own in each for channel in own)
    return {channel: sum(own.get(channel, 0) for own in each) / len(each) for channel in channels}


def class_averages(
    trials: Trials,
    rows: Ints,
    decoder: Decoder,
    weights: Mapping[str, float],
    most_channels: int | None = None,
) -> ClassAverages:
    """Of the trials at `rows`, at the decoder's rate, on the channels of highest `weights`."""
    preparer, names = decoder.preparer(trials), trials.channels
    sound = signal_channels(trials.kinds) & (trials.damage.channels == SOUND)
    picks = np.flatnonzero(sound | np.isin(names, list(weights))).tolist()
    weights = {names[k]: weights.get(names[k], 0.0) for k in picks}
    groups = [rows[own] for own in positions_by(trials.labels[rows])]
    step = math.ceil(preparer.axis.length / MOST_SAMPLES)
    times_s = _binned(preparer.axis.times_s, step)
    room = most_channels or max(1, MOST_VALUES // (len(groups) * len(times_s)))
    kept = np.array(sorted(picks, key=lambda k: -weights[names[k]])[:room])
    parts = batches(len(groups), len(kept) * preparer.axis.length)
    means = [_binned(preparer.means(groups[part], kept), step) for part in parts]
    return ClassAverages(
        class_names=tuple(str(trials.labels[own[0]]) for own in groups),
        channels=tuple(names[k] for k in kept),
        kinds=tuple(trials.kinds[k] for k in kept),
        times_s=times_s,
        waves=np.concatenate(means, axis=1, dtype=np.float32),
        weights=dict(weights),
    )


def _binned(waves: Floats, step: int) -> Floats:
    """The mean of every `step` samples."""
    whole = waves.shape[-1] // step * step
    # NumPy's mean is slow along an axis so short.
    return sum((waves[..., k:whole:step] for k in range(1, step)), waves[..., :whole:step]) / step

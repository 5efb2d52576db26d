"""What would tell the classes apart without being a response to them, taken out of the trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import fdtrc

from brainrec.arrays import Floats, Ints, Singles, crossed, positions_by
from brainrec.data.disk import batches
from brainrec.data.quality import signal_channels
from brainrec.data.trials import Trials

# Averages are unlike if one class's rest on this many times as many trials as another's.
UNLIKE_COUNTS = 1.25
# Single trials are unlike if the classes' noise differs at this level, by this share of its size.
NOISE_LEVEL, UNLIKE_NOISE = 0.01, 0.03
FEWEST_FOR_NOISE = 4  # Trials of a class: two pairs.
MOST_GAIN_IN_MEAN = 2  # Lest a nearly flat trial make the mean by itself.
SKETCH_CHANNELS, SKETCH_SAMPLES = 8, 64

AVERAGES = (
    "The classes' averages rest on unlike numbers of trials, so their noise alone would tell them"
    " apart. Each was therefore taken relative to its subject's mean over the classes, and scaled"
    " to one size."
)
SCALED = (
    "The classes differ in noise, which alone would tell them apart. Every trial was therefore"
    " scaled to one size."
)

_sketches: WeakKeyDictionary[Trials, Singles] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The trials at `rows` become ``gains * trials + mixing @ averaging @ trials``.

    `method` says so in words, with the reason.
    """

    rows: Ints
    gains: Floats
    mixing: Floats
    averaging: Floats
    method: str


def adjusted(trials: Trials, adjustments: Sequence[Adjustment]) -> Trials:
    """The trials after each adjustment in turn. All then count alike, whatever they averaged."""
    if not adjustments:
        return trials

    def of(original: Floats) -> Floats:
        volts = original.copy()
        for each in adjustments:
            parts = list(batches(len(each.rows), volts.size // len(volts)))
            means = sum(np.tensordot(each.averaging[:, p], volts[each.rows[p]], 1) for p in parts)
            for part in parts:
                scaled = volts[each.rows[part]] * each.gains[part, None, None]
                volts[each.rows[part]] = scaled + np.tensordot(each.mixing[part], means, 1)
        return volts

    samples = {key: of(volts) for key, volts in trials.samples().items()}
    return trials.with_samples(samples, averaged=None)


def equal_noise(trials: Trials, rows: Ints, labels: Ints, sessions: Ints) -> list[Adjustment]:
    """Scales each of these trials to one size about its session's mean, if classes differ in noise.

    Least squares gives a noisy trial to the noisy prototype, whatever either is a response to.
    """
    labels, sessions = labels[rows], sessions[rows]
    cells = crossed(sessions, labels)
    unlike_counts = False
    if trials.averaged is not None:
        totals = np.log(np.bincount(cells, trials.averaged[rows]) / np.bincount(cells))[cells]
        by_class = [np.mean(own) for own in _each(_centred(totals, sessions), labels)]
        unlike_counts = np.ptp(by_class) > np.log(UNLIKE_COUNTS)
    sketch = _sketch(trials)[rows]
    if not (unlike_counts or _noise_differs(sketch, cells, sessions)):
        return []
    sizes = np.linalg.norm(_centred(sketch, sessions), axis=1)
    gains = np.median(sizes) / np.maximum(sizes, 1e-3 * np.median(sizes) + 1e-30)
    if unlike_counts:
        # A subject's few averages share that subject's own response, which would drown their noise.
        weights, mixing = np.ones(len(rows)), -gains
    else:
        # The error of a plain mean would be scaled by class too, alike in training and test trials.
        weights, mixing = gains.clip(max=MOST_GAIN_IN_MEAN) ** 2, 1 - gains
    method, adjustments = AVERAGES if unlike_counts else SCALED, []
    for own in positions_by(sessions):
        averaging = weights[None, own] / weights[own].sum()
        adjustments.append(Adjustment(rows[own], gains[own], mixing[own, None], averaging, method))
    return adjustments


def without_contexts(rows: Ints, labels: Ints, contexts: Sequence[Ints], method: str) -> Adjustment:
    """Takes out of one session's trials what their contexts add, such as the stimulus before.

    The effects are fitted within classes, so renaming the classes would change nothing.
    """
    design = np.hstack([own[rows, None] == np.unique(own[rows]) for own in contexts]).astype(float)
    averaging = np.linalg.pinv(_centred(design, labels[rows]), rtol=1e-6)
    return Adjustment(
        rows, np.ones(len(rows)), design.mean(axis=0) - design, averaging.astype(float), method
    )


def _noise_differs(sketch: Singles, cells: Ints, sessions: Ints) -> bool:
    """An analysis of variance of the log distances between pairs of trials of one class.

    Distances from a class's mean would all grow with one blink in it.
    """
    members = [own for own in positions_by(cells) if len(own) >= FEWEST_FOR_NOISE]
    if not members:
        return False
    one, other = np.concatenate([own[: len(own) // 2 * 2].reshape(-1, 2) for own in members]).T
    cells, sessions = cells[one], sessions[one]
    between = len(np.unique(cells)) - len(np.unique(sessions))
    if between < 1:
        return False
    sizes = np.log(np.linalg.norm(sketch[one] - sketch[other], axis=1).astype(float) + 1e-15)
    within = len(sizes) - len(np.unique(cells))
    error = np.square(_centred(sizes, cells)).sum()
    explained = np.square(_centred(sizes, sessions)).sum() - error
    p_value = fdtrc(between, within, explained / between / (error / within + 1e-30))
    spread = (explained - between * error / within) / len(sizes)
    return bool(p_value < NOISE_LEVEL and spread > UNLIKE_NOISE**2)


def _sketch(trials: Trials) -> Singles:
    """A few samples of each trial, without offsets and with every channel of like size."""
    if trials not in _sketches:
        channels = np.flatnonzero(signal_channels(trials.kinds) & (trials.damage.channels == 0))
        channels = channels[:: -(-len(channels) // SKETCH_CHANNELS) or 1]
        step = -(-trials.volts.shape[2] // SKETCH_SAMPLES)
        rows, parts = np.arange(len(trials))[:, None], []
        for batch in batches(len(trials), trials.volts.size // len(trials)):
            volts = trials.volts[rows[batch], channels, ::step]
            parts.append(volts - volts.mean(axis=2, keepdims=True))
        volts = np.concatenate(parts)
        volts /= np.median(np.abs(volts).mean(axis=2), axis=0)[:, None] + 1e-300
        _sketches[trials] = volts.reshape(len(volts), -1).clip(-1e6, 1e6).astype(np.float32)
    return _sketches[trials]


def _each(values: Floats, groups: Ints) -> list[Floats]:
    return [values[own] for own in positions_by(groups)]


def _centred(values: Floats | Singles, groups: Ints) -> Floats:
    """Less the mean of their group."""
    centred = values.astype(float)
    for own in positions_by(groups):
        centred[own] -= centred[own].mean(axis=0)
    return centred

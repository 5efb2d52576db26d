"""What would tell the classes apart without being a response to them, taken out of the trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import fdtrc

from brainrec.arrays import Floats, Ints, Singles, crossed, positions_by
from brainrec.data.disk import batches
from brainrec.data.quality import signal_channels
from brainrec.data.stretches import STRETCHES_TOGETHER, steady_tones, tone_waves
from brainrec.data.trials import Trials
from brainrec.wording import joined

# Averages are unlike if one class's rest on this many times as many trials as another's.
UNLIKE_COUNTS = 1.25
# Single trials are unlike if the classes' noise differs at this level, by this share of its size.
NOISE_LEVEL, UNLIKE_NOISE = 0.01, 0.03
FEWEST_FOR_NOISE = 4  # Trials of a class: two pairs.
FEWEST_FOR_MEAN = 8  # Trials in the usual fold. A mean of fewer is mostly their noise.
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
TONES = (
    "Steady tones, such as those of the pulse or of equipment, would also tell stretches apart."
    " A narrow band was therefore taken out of each hearing at {} Hz."
)

_sketches: WeakKeyDictionary[Trials, Singles] = WeakKeyDictionary()


class Adjustment(Protocol):
    @property
    def method(self) -> str:
        """What it does and why, in words."""

    def apply(self, volts: Floats, rate_hz: float) -> None:
        """In place, to all the trials."""


@dataclass(frozen=True, eq=False)
class Mixing:
    """The trials at `rows` become ``gains * trials + mixing @ averaging @ trials``."""

    rows: Ints
    gains: Floats
    mixing: Floats
    averaging: Floats
    method: str

    def apply(self, volts: Floats, rate_hz: float) -> None:
        rows, parts = self.rows, list(batches(len(self.rows), volts.size // len(volts)))
        means = sum(np.tensordot(self.averaging[:, part], volts[rows[part]], 1) for part in parts)
        for part in parts:
            scaled = volts[rows[part]] * self.gains[part, None, None]
            volts[rows[part]] = scaled + np.tensordot(self.mixing[part], means, 1)


@dataclass(frozen=True, eq=False)
class Notch:
    """Takes tones out of stretches. `hearings` has the rows of each, in order of `offsets_s`."""

    tones_hz: tuple[float, ...]
    hearings: tuple[Ints, ...]
    offsets_s: Floats

    @property
    def method(self) -> str:
        return TONES.format(joined([f"{hz:.2f}" for hz in sorted(self.tones_hz)], 6))

    def apply(self, volts: Floats, rate_hz: float) -> None:
        basis = lru_cache(maxsize=2)(partial(tone_waves, self.tones_hz))
        for hearing in self.hearings:
            for rows in np.array_split(hearing, max(len(hearing) // STRETCHES_TOGETHER, 1)):
                starts_s = tuple(self.offsets_s[rows] - self.offsets_s[rows[0]])
                waves, own = basis(starts_s, volts.shape[2], rate_hz), volts[rows]
                volts[rows] = own - (own @ waves).sum(axis=0) @ waves.mT


def adjusted(trials: Trials, adjustments: Sequence[Adjustment]) -> Trials:
    """The trials after each adjustment in turn. All then count alike, whatever they averaged."""
    if not adjustments:
        return trials
    samples = {copy: volts.copy() for copy, volts in trials.samples().items()}
    for copy, volts in samples.items():
        for each in adjustments:
            each.apply(volts, trials.rate_of(copy))
    return trials.with_samples(samples, averaged=None)


def without_tones(trials: Trials, rows: Ints) -> list[Adjustment]:
    """Takes out of stretches any steady tone that those at `rows` hold.

    A tone's phase in one stretch tells its phase in every other. So all the stretches of a hearing
    would be recognised or missed together, where the test counts on them to vary apart.
    """
    assert trials.offsets_s is not None
    rows = rows[np.argsort(trials.offsets_s[rows], kind="stable")]
    offsets_s, rate_hz, length = trials.offsets_s, trials.rate_hz, trials.volts.shape[2]
    channels = signal_channels(trials.kinds) & (trials.damage.channels == 0)
    stories = np.unique(np.char.rpartition(trials.labels[rows], "@")[:, 0], return_inverse=True)[1]

    def hearing(own: Ints) -> Floats:
        firsts = np.rint((offsets_s[own] - offsets_s[own[0]]) * rate_hz).astype(int)
        whole = np.full((channels.sum(), firsts.max() + length), np.nan)
        for row, first in zip(own, firsts, strict=True):
            whole[:, first : first + length] = trials.volts[row][channels]
        return whole

    each = [rows[own] for own in positions_by(crossed(trials.recordings[rows], stories))]
    if not (channels.any() and (each := [own for own in each if len(own) > 1])):
        return []
    tones_hz = steady_tones(map(hearing, each), rate_hz, length / rate_hz)
    return [Notch(tones_hz, tuple(each), offsets_s)] if tones_hz else []


def equal_noise(
    trials: Trials, rows: Ints, labels: Ints, sessions: Ints, tested_in: Ints
) -> list[Adjustment]:
    """Scales each of these trials to one size, if the classes differ in noise.

    Least squares gives a noisy trial to the noisy prototype, whatever either is a response to. A
    trial is scaled about the mean of those of its session that are `tested_in` its fold. A mean
    that spanned the folds would set a class's training and test trials against each other.
    """
    labels, sessions = labels[rows], sessions[rows]
    parts = crossed(sessions, _large_enough(tested_in[rows], sessions))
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
    method = AVERAGES if unlike_counts else SCALED
    adjustments: list[Adjustment] = []
    for own in positions_by(parts):
        averaging = weights[None, own] / weights[own].sum()
        adjustments.append(Mixing(rows[own], gains[own], mixing[own, None], averaging, method))
    return adjustments


def _large_enough(folds: Ints, sessions: Ints) -> Ints:
    """Each session's folds, with successive ones joined where they have few trials."""
    parts = np.zeros_like(folds)
    for own in positions_by(sessions):
        numbers = np.unique(folds[own], return_inverse=True)[1]
        count = min(numbers.max() + 1, len(own) // FEWEST_FOR_MEAN)
        parts[own] = numbers * count // (numbers.max() + 1)
    return parts


def without_contexts(rows: Ints, labels: Ints, contexts: Sequence[Ints], method: str) -> Adjustment:
    """Takes out of one session's trials what their contexts add, such as the stimulus before.

    The effects are fitted within classes, so renaming the classes would change nothing.
    """
    design = np.hstack([own[rows, None] == np.unique(own[rows]) for own in contexts]).astype(float)
    averaging = np.linalg.pinv(_centred(design, labels[rows]), rtol=1e-6)
    return Mixing(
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

"""Classes that differ in noise, which least squares would take for a difference in response.

It gives a noisy trial to the noisy prototype. The labels decide whether noise is made equal, but
have no part in how a trial is changed.
"""

from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import scipy.fft
from scipy.special import fdtrc

from brainrec.arrays import Bools, Floats, Ints, Singles, crossed, positions_by
from brainrec.data.disk import batches
from brainrec.data.quality import signal_channels
from brainrec.data.trials import Trials
from brainrec.splits.adjustments import Adjustment, Mixing, adjusted, centred
from brainrec.threads import Latest
from brainrec.wording import joined

# Averages are unlike if one class's rest on this many times as many trials as another's.
UNLIKE_COUNTS = 1.25
# Single trials are unlike if the classes' noise differs at this level, by this share of its size.
NOISE_LEVEL, UNLIKE_NOISE = 0.01, 0.03
FEWEST_FOR_NOISE = 4  # Trials of a class: two pairs.
FEWEST_FOR_MEAN = 3  # Trials in the usual fold. A mean of fewer is mostly their noise.
MOST_GAIN_IN_MEAN = 2  # Lest a nearly flat trial make the mean by itself.
SKETCH_CHANNELS, SKETCH_SAMPLES = 8, 64
BAND_EDGES_HZ = (4, 8, 13, 20, 30, 45)
# Levelling changes the averages more than one gain does, so it needs firmer evidence over all bands
# and channels. Once there is that, each one is judged at the second level.
BANDS_LEVEL, FURTHER_LEVEL = 0.001, 0.05
MOST_COMPARED, MOST_LEVELLED = 2**23, 2**22  # Samples: of all the pairs, and of trials at once.

AVERAGES = (
    "The classes' averages rest on unlike numbers of trials, so their noise alone would tell them"
    " apart. Each was therefore taken relative to its subject's mean over the classes, and scaled"
    " to one size."
)
SCALED = (
    "The classes differ in noise, which alone would tell them apart. Every trial was therefore"
    " scaled to one size."
)
LEVELLED = (
    "A difference in noise alone would tell the classes apart at {channels}, from {low_hz:g}"
    " Hz{to}. Where it does, each band of each trial was therefore scaled to one size."
)

# The same trials are often split many times.
_sketches: WeakKeyDictionary[Trials, Singles] = WeakKeyDictionary()
_found: WeakKeyDictionary[Trials, Latest[dict[str, Bools]]] = WeakKeyDictionary()


def equal_noise(
    trials: Trials, rows: Ints, labels: Ints, sessions: Ints, tested_in: Ints, *, by_band: bool
) -> list[Adjustment]:
    """Scales these trials to one size, and then `by_band` and channel, where the classes differ.

    A trial is scaled about the mean of those of its session that are `tested_in` its fold. A mean
    that spanned the folds would set a class's training and test trials against each other.
    """
    labels, sessions = labels[rows], sessions[rows]
    parts = crossed(sessions, _large_enough(tested_in[rows], sessions))
    adjustments = _equal_sizes(trials, rows, labels, sessions, parts)
    key = rows.tobytes(), parts.tobytes() if adjustments else None
    find = partial(_unlike_bands, trials, adjustments, rows, labels, sessions)
    if by_band and (bands := _found.setdefault(trials, Latest()).get(key, find)):
        adjustments.append(Levelling(bands, tuple(rows[own] for own in positions_by(parts))))
    return adjustments


@dataclass(frozen=True, eq=False)
class Levelling:
    """Scales the marked `bands` of each named channel to one size, among the trials of a part."""

    bands: dict[str, Bools]
    parts: tuple[Ints, ...]

    @property
    def method(self) -> str:
        first, last = np.flatnonzero(np.any(list(self.bands.values()), axis=0))[[0, -1]]
        to = f" to {BAND_EDGES_HZ[last]} Hz" if last < len(BAND_EDGES_HZ) else " up"
        low_hz = (0, *BAND_EDGES_HZ)[first]
        return LEVELLED.format(channels=joined(list(self.bands), 6), low_hz=low_hz, to=to)

    def apply(self, volts: Floats, rate_hz: float, trials: Trials) -> None:
        marked = {k: self.bands[c] for k, c in enumerate(trials.channels) if c in self.bands}
        # The two sides of onset are kept apart, so that no response is carried before it.
        onset = max(round(-trials.start_s * rate_hz), 0)
        for part in self.parts:
            for rows in np.array_split(part, -(-len(part) * volts[0].size // MOST_LEVELLED)):
                own = volts[rows]
                for channel, bands in marked.items():
                    for side in np.split(own[:, channel], [onset], axis=1):
                        _level(side, rate_hz, bands)
                volts[rows] = own


def _level(waves: Floats, rate_hz: float, marked: Bools) -> None:
    """In place, for (trial, time) waves."""
    if not waves.size:
        return
    spectra, bands = scipy.fft.dct(waves), _bands(waves.shape[1], rate_hz)
    for band in np.flatnonzero(marked):
        own = spectra[:, bands == band]
        gains = _gains(np.linalg.norm(own - own.mean(axis=0), axis=1))
        if gains.any():
            mean = np.average(own, axis=0, weights=_precisions(gains))
            spectra[:, bands == band] = mean + gains[:, None] * (own - mean)
    waves[:] = scipy.fft.idct(spectra)


def _bands(length: int, rate_hz: float) -> Ints:
    """The band of each cosine. The first is the amplifier's offset, and of none."""
    hz = np.arange(length) * rate_hz / (2 * length)
    return np.where(hz > 0, np.digitize(hz, BAND_EDGES_HZ), -1)


def _gains(sizes: Floats) -> Floats:
    return np.median(sizes) / np.maximum(sizes, 1e-3 * np.median(sizes) + 1e-30)


def _precisions(gains: Floats) -> Floats:
    """For a mean. The error of a plain one would be scaled by class too."""
    return gains.clip(max=MOST_GAIN_IN_MEAN) ** 2


def _equal_sizes(
    trials: Trials, rows: Ints, labels: Ints, sessions: Ints, parts: Ints
) -> list[Adjustment]:
    cells, sketch = crossed(sessions, labels), _sketch(trials)[rows]
    unlike_counts = False
    if trials.averaged is not None:
        totals = np.log(np.bincount(cells, trials.averaged[rows]) / np.bincount(cells))[cells]
        relative = centred(totals, sessions)
        by_class = [relative[own].mean() for own in positions_by(labels)]
        unlike_counts = np.ptp(by_class) > np.log(UNLIKE_COUNTS)
    one, other = _pairs(cells, len(cells))
    distances = np.linalg.norm(sketch[one] - sketch[other], axis=1)
    if not (unlike_counts or _p_of_like_noise(distances, cells[one], sessions[one]) < NOISE_LEVEL):
        return []
    gains = _gains(np.linalg.norm(centred(sketch, sessions), axis=1))
    weights, mixing, method = _precisions(gains), 1 - gains, SCALED
    if unlike_counts:
        # A subject's few averages share that subject's own response, which would drown their noise.
        weights, mixing, method = np.ones(len(rows)), -gains, AVERAGES
    adjustments: list[Adjustment] = []
    for own in positions_by(parts):
        averaging = weights[None, own] / weights[own].sum()
        adjustments.append(Mixing(rows[own], gains[own], mixing[own, None], averaging, method))
    return adjustments


def _unlike_bands(
    trials: Trials, earlier: list[Adjustment], rows: Ints, labels: Ints, sessions: Ints
) -> dict[str, Bools]:
    """For each channel that has any, the bands whose noise differs after the `earlier` changes."""
    cells = crossed(sessions, labels)
    one, other = _pairs(cells, MOST_COMPARED // (2 * trials.volts[0].size))
    if not len(one):
        return {}
    volts = adjusted(trials, earlier).volts
    members = _bands(volts.shape[2], trials.rate_hz)[:, None] == range(len(BAND_EDGES_HZ) + 1)
    powers = [
        np.square(scipy.fft.dct(volts[rows[one[at]]] - volts[rows[other[at]]])) @ members
        for at in batches(len(one), volts[0].size)
    ]
    p_values = _p_of_like_noise(np.concatenate(powers) ** 0.5, cells[one], sessions[one])
    p_values[~signal_channels(trials.kinds) | (trials.damage.channels != 0)] = 1
    if p_values.min() >= BANDS_LEVEL / (len(p_values) * members.any(axis=0).sum() or 1):
        return {}
    unlike = zip(trials.channels, p_values < FURTHER_LEVEL, strict=True)
    return {name: bands for name, bands in unlike if bands.any()}


def _pairs(cells: Ints, most: int) -> Ints:
    """(2, pair): about so many pairs of trials of one cell, or as many as there are."""
    members = [own for own in positions_by(cells) if len(own) >= FEWEST_FOR_NOISE]
    members = members[:: 1 + len(members) * 2 // max(most, FEWEST_FOR_NOISE + 1)]
    pairs = [own[: len(own) // 2 * 2].reshape(-1, 2) for own in members]
    if sum(map(len, pairs)) > most:
        pairs = [own[:: -(-len(own) // max(most // len(pairs), 2))] for own in pairs]
    return np.concatenate([np.zeros((0, 2), int), *pairs]).T


def _p_of_like_noise(distances: Floats, cells: Ints, sessions: Ints) -> Floats:
    """An analysis of variance of the logs of (pair, ...) distances. Slight differences give 1.

    Distances from a class's mean would all grow with one blink in it.
    """
    between = len(np.unique(cells)) - len(np.unique(sessions))
    if between < 1:
        return np.ones(distances.shape[1:])
    sizes, within = np.log(distances.astype(float) + 1e-30), len(cells) - len(np.unique(cells))
    error = np.square(centred(sizes, cells)).sum(axis=0)
    explained = (np.square(centred(sizes, sessions)).sum(axis=0) - error).clip(0)
    p_values = fdtrc(between, within, explained / between / (error / within + 1e-30))
    spread = (explained - between * error / within) / len(sizes)
    return np.where(spread > UNLIKE_NOISE**2, p_values, 1)


def _large_enough(folds: Ints, sessions: Ints) -> Ints:
    """Each session's folds, with successive ones joined where they have few trials."""
    parts = np.zeros_like(folds)
    for own in positions_by(sessions):
        numbers = np.unique(folds[own], return_inverse=True)[1]
        count = min(numbers.max() + 1, len(own) // FEWEST_FOR_MEAN)
        parts[own] = numbers * count // (numbers.max() + 1)
    return parts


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

"""Arithmetic on cosine spectra, which are (trial, channel, frequency) throughout the whitening.

The cosine transform is real and orthonormal, and does not join a trial's end to its start. It
nearly decorrelates stationary noise over time, which leaves the channels, band by band.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import scipy.fft
import scipy.linalg
from scipy.ndimage import correlate1d

from brainrec.arrays import Floats, Ints
from brainrec.compiled import kernel

TINY = 1e-100  # Keeps flat input from dividing by zero, and its square is still a float.
CHUNK_SAMPLES = 2**20
SMALL_MATRIX = 144  # Up to so many entries, a plain loop mixes channels faster than BLAS.
NOISE_FREEDOM = 200  # Behind a smoothed noise variance, which is then right to about 10%.
MAINS_HZ = (50, 60)
HUM_REACH = 3  # Coefficients on either side of the mains frequency, from which hum is measured.


@dataclass(frozen=True, eq=False, kw_only=True)
class Hum:
    """Mains hum, cut off at a trial's ends, leaks into all frequencies and can drown them.

    The coefficients at `bins`, next to the mains, show how much: `leaks` is (bin, frequency). They
    themselves stay as they are, so a response at the mains frequency is not lost.
    """

    bins: Ints
    leaks: Floats


@lru_cache(maxsize=8)
def mains_hum(length: int, rate_hz: float) -> Hum | None:
    """For trials of so many samples. None if their rate is too low to hold any."""
    mains_hz = np.array([hz for hz in MAINS_HZ if hz < rate_hz / 2])
    if not len(mains_hz):
        return None
    samples = np.arange(length)
    phases = 2 * np.pi * np.outer(mains_hz, samples) / rate_hz
    steady = np.vstack([np.sin(phases), np.cos(phases)])
    # The ramps allow for hum that is slightly off its frequency, or that swells.
    hums = np.vstack([steady, steady * samples / length])
    spectra = scipy.linalg.orth(scipy.fft.dct(hums, norm="ortho").T).T
    near = np.abs(samples - 2 * length * mains_hz[:, None] / rate_hz).min(axis=0) <= HUM_REACH
    # A hum that hardly shows in those coefficients cannot be measured from them.
    leaks = scipy.linalg.pinv(spectra[:, near], atol=0.1) @ (spectra * ~near)
    return Hum(bins=np.flatnonzero(near), leaks=leaks)


def chunks(waves: Floats) -> list[slice]:
    """Runs of trials small enough for their temporary copies to stay in the cache."""
    step = max(1, CHUNK_SAMPLES // (waves.shape[1] * waves.shape[2]))
    return [slice(first, first + step) for first in range(0, len(waves), step)]


def spectra_of(waves: Floats, bins: Ints, hum: Hum | None = None) -> Floats:
    """The coefficients at these positions, less what `hum` leaks into them."""
    spectra, kept = np.empty((*waves.shape[:2], len(bins))), slice(bins[0], bins[-1] + 1)
    for rows in chunks(waves):
        whole = scipy.fft.dct(np.asarray(waves[rows], np.float64), norm="ortho")
        spectra[rows] = whole[..., kept]
        if hum is not None:
            spectra[rows] -= np.tensordot(whole[..., hum.bins], hum.leaks[:, kept], 1)
    return spectra


def waves_of(spectra: Floats, bins: Ints, length: int) -> Floats:
    """The inverse of `spectra_of`, with the other coefficients zero."""
    whole = np.zeros((*spectra.shape[:2], length))
    whole[..., bins[0] : bins[-1] + 1] = spectra
    return scipy.fft.idct(whole, norm="ortho", overwrite_x=True)


def by_band(matrices: Floats, spectra: Floats, edges: Ints) -> Floats:
    """Mix the channels with each band's own (output, channel) matrix."""
    if matrices[0].size <= SMALL_MATRIX:
        by_bin = np.repeat(matrices.transpose(1, 2, 0), edges[1:] - edges[:-1], axis=2)
        return _mixed(by_bin, np.ascontiguousarray(spectra))
    mixed = np.empty((len(spectra), matrices.shape[1], spectra.shape[2]))
    for matrix, (first, stop) in zip(matrices, pairwise(edges), strict=True):
        np.matmul(matrix, spectra[..., first:stop], out=mixed[..., first:stop])
    return mixed


@kernel
def _mixed(by_bin: Floats, spectra: Floats) -> Floats:
    mixed = np.zeros((len(spectra), len(by_bin), spectra.shape[2]))
    for n in range(len(spectra)):
        for output in range(len(by_bin)):
            total = mixed[n, output]
            for channel in range(spectra.shape[1]):
                weights, values = by_bin[output, channel], spectra[n, channel]
                for k in range(len(total)):
                    total[k] += weights[k] * values[k]
    return mixed


def scatter(spectra: Floats, trial_weights: Floats, bin_weights: Floats) -> Floats:
    """The weighted sum of outer products of the channels."""
    total = np.zeros((spectra.shape[1], spectra.shape[1]))
    for rows in chunks(spectra):
        scales = np.sqrt(np.outer(trial_weights[rows], bin_weights))
        scaled = np.multiply(spectra[rows].swapaxes(0, 1), scales, order="C")
        flat = scaled.reshape(len(total), -1)
        total += flat @ flat.T
    return total


def power(spectra: Floats, trial_weights: Floats) -> Floats:
    """The weighted sum of squares over trials, as (channel, frequency)."""
    return np.einsum("n,ncf,ncf->cf", trial_weights, spectra, spectra)


def smoothed(variances: Floats, freedom: float) -> Floats:
    """Average neighbours along the last axis until the estimates are steady."""
    return blurred(variances, max(1, NOISE_FREEDOM / (2 * np.sqrt(np.pi) * freedom)))


def blurred(values: Floats, width: float) -> Floats:
    """Along the last axis, by a Gaussian with this SD."""
    return correlate1d(values, _gaussian(width))


@lru_cache(maxsize=32)
def _gaussian(width: float) -> Floats:
    reach = int(4 * width + 0.5)
    heights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return heights / heights.sum()


def mean_trial(spectra: Floats, weights: Floats) -> Floats:
    """The weighted mean, as (channel, frequency)."""
    return np.einsum("n,ncf->cf", weights / weights.sum(), spectra)


def inverse(values: Floats) -> Floats:
    """Reciprocals, with zero for what is lost in the rounding of the largest value."""
    usable = values > max(1e-24 * values.max(), TINY)
    return np.divide(1, values, out=np.zeros_like(values), where=usable)


class Classes:
    """Means and variances by class, of centred trials whose weights are their precisions."""

    def __init__(self, labels: Ints, weights: Floats) -> None:
        self.labels, self.weights = labels, weights
        self.sizes: Floats = np.bincount(labels, weights).astype(float)
        self._shares = weights / self.sizes[labels]
        self.between_freedom = len(self.sizes) - 1
        self.within_freedom = len(labels) - len(self.sizes)
        # Equal classes of this size would show the same variance between them.
        total = self.sizes.sum()
        self.usual_size = (total - self.sizes @ self.sizes / total) / self.between_freedom

    def means(self, spectra: Floats) -> Floats:
        flat = np.ascontiguousarray(spectra).reshape(len(spectra), -1)
        means = _class_sums(flat, self.labels, self._shares, len(self.sizes))
        return means.reshape(len(self.sizes), *spectra.shape[1:])

    def shrunk(self, means: Floats, reliability: Floats) -> Floats:
        """`reliability` is that of a class of the usual size. Smaller ones shrink further."""
        relative = (self.sizes / self.usual_size)[:, None, None]
        factors = relative / (1 + (relative - 1) * reliability)
        centre = (factors * means).sum(axis=0) / factors.sum(axis=0)
        return centre + factors * reliability * (means - centre)

    def between(self, spectra: Floats) -> Floats:
        """On noise, this and `total` and `within` estimate the same variance."""
        return power(self.means(spectra), self.sizes) / self.between_freedom

    def total(self, spectra: Floats) -> Floats:
        return power(spectra, self.weights) / (len(spectra) - 1)

    def within(self, between: Floats, total: Floats) -> Floats:
        squares = total * (len(self.weights) - 1) - between * self.between_freedom
        # Trials without noise must not divide by zero.
        return np.maximum(squares / self.within_freedom, 1e-6 * total.mean()) + TINY


@kernel
def _class_sums(trials: Floats, labels: Ints, weights: Floats, classes: int) -> Floats:
    sums = np.zeros((classes, trials.shape[1]))
    for n in range(len(trials)):
        trial, total = trials[n], sums[labels[n]]
        for k in range(len(trial)):
            total[k] += weights[n] * trial[k]
    return sums

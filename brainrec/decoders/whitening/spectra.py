"""Arithmetic on cosine spectra, which are (trial, channel, frequency) throughout the whitening.

The cosine transform is real and orthonormal, and does not join a trial's end to its start. It
nearly decorrelates stationary noise over time, which leaves the channels, band by band.
"""

from itertools import pairwise

import numpy as np
import scipy.fft
import scipy.sparse
from scipy.ndimage import gaussian_filter1d

from brainrec.arrays import Floats, Ints

TINY = 1e-100  # Keeps flat input from dividing by zero, and its square is still a float.
CHUNK_SAMPLES = 2**20
NOISE_FREEDOM = 200  # Behind a smoothed noise variance, which is then right to about 10%.


def chunks(waves: Floats) -> list[slice]:
    """Runs of trials small enough for their temporary copies to stay in the cache."""
    step = max(1, CHUNK_SAMPLES // (waves.shape[1] * waves.shape[2]))
    return [slice(first, first + step) for first in range(0, len(waves), step)]


def spectra_of(waves: Floats, bins: Ints) -> Floats:
    """The coefficients at these positions."""
    spectra = np.empty((*waves.shape[:2], len(bins)))
    for rows in chunks(waves):
        whole = scipy.fft.dct(np.asarray(waves[rows], np.float64), norm="ortho")
        spectra[rows] = whole[..., bins[0] : bins[-1] + 1]
    return spectra


def waves_of(spectra: Floats, bins: Ints, length: int) -> Floats:
    """The inverse of `spectra_of`, with the other coefficients zero."""
    whole = np.zeros((*spectra.shape[:2], length))
    whole[..., bins[0] : bins[-1] + 1] = spectra
    return scipy.fft.idct(whole, norm="ortho", overwrite_x=True)


def by_band(matrices: Floats, spectra: Floats, edges: Ints) -> Floats:
    """Mix the channels with each band's own (output, channel) matrix."""
    mixed = np.empty((len(spectra), matrices.shape[1], spectra.shape[2]))
    for matrix, (first, stop) in zip(matrices, pairwise(edges), strict=True):
        np.matmul(matrix, spectra[..., first:stop], out=mixed[..., first:stop])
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
    width = max(1, NOISE_FREEDOM / (2 * np.sqrt(np.pi) * freedom))
    return gaussian_filter1d(variances, width)


def inverse(values: Floats) -> Floats:
    """Reciprocals, with zero for what is lost in the rounding of the largest value."""
    usable = values > max(1e-24 * values.max(), TINY)
    return np.divide(1, values, out=np.zeros_like(values), where=usable)


class Classes:
    """Means and variances by class, of centred trials whose weights are their precisions."""

    def __init__(self, labels: Ints, weights: Floats) -> None:
        self.labels, self.weights = labels, weights
        self.sizes: Floats = np.bincount(labels, weights).astype(float)
        shares = weights / self.sizes[labels]
        self._averaging = scipy.sparse.csr_array((shares, (labels, np.arange(len(labels)))))
        self.between_freedom = len(self.sizes) - 1
        self.within_freedom = len(labels) - len(self.sizes)

    def means(self, spectra: Floats) -> Floats:
        means = self._averaging @ spectra.reshape(len(spectra), -1)
        return means.reshape(len(self.sizes), *spectra.shape[1:])

    def between(self, spectra: Floats) -> Floats:
        """On noise, this and `total` and `within` estimate the same variance."""
        return power(self.means(spectra), self.sizes) / self.between_freedom

    def total(self, spectra: Floats) -> Floats:
        return power(spectra, self.weights) / (len(spectra) - 1)

    def within(self, between: Floats, total: Floats) -> Floats:
        squares = total * (len(self.weights) - 1) - between * self.between_freedom
        # Trials without noise must not divide by zero.
        return np.maximum(squares / self.within_freedom, 1e-6 * total.mean()) + TINY

"""Arithmetic on cosine spectra, which are (trial, channel, frequency) throughout the whitening.

The cosine transform is real and orthonormal, and does not join a trial's end to its start. It
nearly decorrelates stationary noise over time, which leaves the channels, band by band.

Spectra are made in Fortran order. Each frequency is then one (channel, trial) matrix of their
transpose, which BLAS takes as it lies. Any other order gives the same results, more slowly.
They may be in single precision, which every function here keeps.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.fft
import scipy.linalg
from numpy.typing import DTypeLike, NDArray
from scipy.ndimage import correlate1d

from brainrec.arrays import Floats, Ints
from brainrec.compiled import kernel
from brainrec.data.disk import batches
from brainrec.data.stretches import MAINS_HZ

TINY = 1e-100  # Keeps flat input from dividing by zero, and its square is still a float.
CHUNK_SAMPLES = 2**17
SMALL_MATRIX = 144  # Up to so many entries, a copy for each frequency beats a call for each band.
BATCH_SAMPLES = 2**22  # Of the trials that are copied at once.
SHORT_TRIAL = 400  # Up to so many samples, a product with the cosines is faster than an FFT.
NOISE_FREEDOM = 200  # Behind a smoothed noise variance, which is then right to about 10%.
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


def chunks(spectra: Floats, axis: int) -> list[slice]:
    """Runs along an axis, short enough for their temporary copies to stay in the cache."""
    trials, channels, bins = spectra.shape
    # With few trials, the largest copies are those of each frequency's matrix.
    size = max(trials, channels) * channels * bins
    step = max(1, CHUNK_SAMPLES * spectra.shape[axis] // size)
    return [slice(first, first + step) for first in range(0, spectra.shape[axis], step)]


def trial_batches(spectra: Floats) -> list[slice]:
    return list(batches(len(spectra), spectra[0].size, most_values=BATCH_SAMPLES))


@dataclass(frozen=True)
class Cosines:
    """Takes the samples in `window` to the coefficients at `bins`, in that precision."""

    window: range
    bins: range
    hum: Hum | None
    dtype: type[np.floating[Any]] = np.float64

    def __call__(self, volts: Floats) -> Floats:
        waves = volts[..., self.window.start : self.window.stop]
        return spectra_of(waves, np.array(self.bins), self.hum, self.dtype)


def spectra_of(
    waves: Floats, bins: Ints, hum: Hum | None = None, dtype: type[np.floating[Any]] = np.float64
) -> Floats:
    """The coefficients at these positions, less what `hum` leaks into them."""
    spectra = np.empty((*waves.shape[:2], len(bins)), dtype, order="F")
    length, kept = waves.shape[2], slice(bins[0], bins[-1] + 1)
    for channels in chunks(waves, axis=1):
        part = np.asarray(waves[:, channels], dtype)
        if length <= SHORT_TRIAL:
            out = spectra[:, channels].transpose(1, 2, 0)
            np.matmul(_cosines(length, hum, part.dtype)[kept], part.transpose(1, 2, 0), out=out)
        else:
            spectra[:, channels] = _transformed(part, hum)[..., kept]
    return spectra


def waves_of(spectra: Floats, bins: Ints, length: int) -> Floats:
    """The inverse of `spectra_of`, with the other coefficients zero."""
    kept = slice(bins[0], bins[-1] + 1)
    if length <= SHORT_TRIAL:
        waves = _cosines(length, None, spectra.dtype)[kept].T @ spectra.T.reshape(len(bins), -1)
        return waves.reshape(length, *spectra.shape[1::-1]).T
    whole = np.zeros((*spectra.shape[:2], length), spectra.dtype, order="F")
    whole[..., kept] = spectra
    return scipy.fft.idct(whole, norm="ortho", overwrite_x=True)


def power_over_time(spectra: Floats, trial_weights: Floats, bins: Ints, length: int) -> Floats:
    """The `power` of `waves_of` these, summed over channels."""
    if length > SHORT_TRIAL or len(spectra) * spectra.shape[1] < length:
        parts = (waves_of(spectra[:, part], bins, length) for part in chunks(spectra, axis=1))
        return np.sum([power(waves, trial_weights).sum(axis=0) for waves in parts], axis=0)
    # The covariance of the frequencies is less to transform than all the trials.
    covariance = scatter(spectra.swapaxes(1, 2), trial_weights, np.ones(spectra.shape[1]))
    cosines = _cosines(length, None, covariance.dtype)[bins]
    return np.maximum((covariance @ cosines * cosines).sum(axis=0), 0)


def _transformed(waves: Floats, hum: Hum | None) -> Floats:
    spectra: Floats = scipy.fft.dct(waves, norm="ortho")
    if hum is not None:
        spectra -= np.tensordot(spectra[..., hum.bins], hum.leaks, 1)
    return spectra


@lru_cache(maxsize=16)
def _cosines(length: int, hum: Hum | None, dtype: np.dtype[Any]) -> Floats:
    """The transform as a (frequency, time) matrix."""
    return np.ascontiguousarray(_transformed(np.eye(length), hum).T, dtype)


def by_bin(matrices: NDArray[Any], edges: Ints) -> NDArray[Any]:
    """Each band's matrix, once for each of its frequencies."""
    return matrices.repeat(edges[1:] - edges[:-1], axis=0)


def by_band(matrices: Floats, spectra: Floats, edges: Ints) -> Floats:
    """Mix the channels with each band's own (output, channel) matrix."""
    matrices = matrices.astype(spectra.dtype, copy=False)
    if matrices[0].size <= SMALL_MATRIX:
        return (by_bin(matrices, edges) @ spectra.T).T
    mixed = np.empty((spectra.shape[2], matrices.shape[1], len(spectra)), spectra.dtype)
    for matrix, (first, stop) in zip(matrices, pairwise(edges), strict=True):
        np.matmul(matrix, spectra.T[first:stop], out=mixed[first:stop])
    return mixed.T


def filtered(outer: Floats, gains: Floats, inner: Floats, spectra: Floats, edges: Ints) -> Floats:
    """Mix by band with `inner`, scale by (output, frequency) `gains`, and mix with `outer`."""
    outer, gains, inner = (each.astype(spectra.dtype, copy=False) for each in (outer, gains, inner))
    if len(spectra) <= outer.shape[1]:
        along = by_band(inner, spectra, edges)
        along *= gains
        return by_band(outer, along, edges)
    # With more trials than outputs, it is less work to join the matrices first.
    mixed = np.empty((spectra.shape[2], outer.shape[1], len(spectra)), spectra.dtype)
    bands = by_bin(np.arange(len(inner)), edges)
    for bins in chunks(spectra, axis=2):
        joined = (outer[bands[bins]] * gains.T[bins, None]) @ inner[bands[bins]]
        np.matmul(joined, spectra.T[bins], out=mixed[bins])
    return mixed.T


def mix(matrix: Floats, spectra: Floats) -> Floats:
    """Mix the channels with one (output, channel) matrix at all frequencies."""
    return (matrix.astype(spectra.dtype, copy=False) @ spectra.T).T


def mix_in_place(matrices: Floats, spectra: Floats) -> Floats:
    """Mix with each frequency's own matrix, overwriting `spectra` to save memory."""
    trials, _, frequencies = spectra.shape
    old, shape = np.ascontiguousarray(spectra.T), (frequencies, matrices.shape[1], trials)
    # There are no more outputs than channels, so nothing is overwritten before it is read.
    new = old.reshape(-1)[: math.prod(shape)].reshape(shape)
    for bins in chunks(spectra, axis=2):
        new[bins] = matrices[bins].astype(old.dtype, copy=False) @ old[bins]
    return new.T


def rescale(spectra: Floats, centre: Floats, scales: Floats | float = 1.0) -> None:
    """In place: subtract the (channel, frequency) `centre`, and then multiply by `scales`."""
    scales = np.broadcast_to(scales, centre.shape)
    _rescale(spectra.T, *(np.ascontiguousarray(each.T) for each in (centre, scales)))


@kernel
def _rescale(values: Floats, centres: Floats, scales: Floats) -> None:
    for frequency in range(values.shape[0]):
        for channel in range(values.shape[1]):
            row = values[frequency, channel]
            centre, scale = centres[frequency, channel], scales[frequency, channel]
            for n in range(len(row)):
                row[n] = (row[n] - centre) * scale


def scatter(
    spectra: Floats, trial_weights: Floats, bin_weights: Floats, dtype: DTypeLike | None = None
) -> Floats:
    """The weighted sum of outer products of the channels. `dtype` asks for more precision."""
    total = np.zeros((spectra.shape[1], spectra.shape[1]))
    for bins in chunks(spectra, axis=2):
        scales = np.sqrt(bin_weights[bins, None] * trial_weights).astype(dtype or spectra.dtype)
        scaled = np.multiply(spectra[..., bins].transpose(1, 2, 0), scales, order="C")
        flat = scaled.reshape(len(total), -1)
        total += flat @ flat.T
    return total


def scatter_by_bin(spectra: Floats, trial_weights: Floats) -> Floats:
    """(frequency, channel, channel): the weighted sums of outer products at each frequency."""
    _, channels, frequencies = spectra.shape
    sums = np.empty((frequencies, channels, channels), spectra.dtype)
    roots = np.sqrt(trial_weights).astype(spectra.dtype)
    for bins in chunks(spectra, axis=2):
        scaled = np.multiply(spectra.T[bins], roots, order="C")
        np.matmul(scaled, scaled.mT, out=sums[bins])
    return sums


def power(spectra: Floats, trial_weights: Floats) -> Floats:
    """The weighted sum of squares over trials, as (channel, frequency)."""
    return products(spectra, spectra, trial_weights)


def products(spectra: Floats, others: Floats, trial_weights: Floats) -> Floats:
    """The weighted sum of products over trials, as (channel, frequency)."""
    sums = _products(_rows(spectra), _rows(others), trial_weights)
    return sums.reshape(spectra.shape[:0:-1]).T


def moments(spectra: Floats, trial_weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and the `power` about it, each as (channel, frequency)."""
    means, squares = _moments(_rows(spectra), trial_weights)
    return means.reshape(spectra.shape[:0:-1]).T, squares.reshape(spectra.shape[:0:-1]).T


def trial_power(spectra: Floats, weights: Floats, centre: Floats | None = None) -> Floats:
    """Each trial's sum of squares about `centre`. That and `weights` are (channel, frequency)."""
    centre = np.zeros_like(weights) if centre is None else centre
    return _trial_power(_rows(spectra), weights.T.ravel(), centre.T.ravel())


def _rows(spectra: Floats) -> Floats:
    """A row of trials for each frequency and channel."""
    return np.ascontiguousarray(spectra.T).reshape(-1, len(spectra))


@kernel
def _products(rows: Floats, others: Floats, weights: Floats) -> Floats:
    sums = np.empty(len(rows))
    for k in range(len(rows)):
        total = 0.0
        for n in range(len(weights)):
            total += weights[n] * rows[k, n] * others[k, n]
        sums[k] = total
    return sums


@kernel
def _moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    means, squares, shares = np.empty(len(rows)), np.empty(len(rows)), weights / weights.sum()
    for k in range(len(rows)):
        mean = total = 0.0
        for n in range(len(weights)):
            mean += shares[n] * rows[k, n]
        for n in range(len(weights)):
            total += weights[n] * (rows[k, n] - mean) ** 2
        means[k], squares[k] = mean, total
    return means, squares


@kernel
def _trial_power(rows: Floats, weights: Floats, centres: Floats) -> Floats:
    sums = np.zeros(rows.shape[1])
    for k in range(len(rows)):
        weight, centre = weights[k], centres[k]
        for n in range(len(sums)):
            sums[n] += weight * (rows[k, n] - centre) ** 2
    return sums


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
    shares = (weights / weights.sum()).astype(spectra.dtype)
    return (_rows(spectra) @ shares).astype(float).reshape(spectra.shape[:0:-1]).T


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
        means = _class_sums(_rows(spectra), self.labels, self._shares, len(self.sizes))
        return means.reshape(*spectra.shape[:0:-1], len(self.sizes)).T

    def shrunk(self, means: Floats, reliability: Floats) -> Floats:
        """`reliability` is that of a class of the usual size. Smaller ones shrink further."""
        relative = (self.sizes / self.usual_size).astype(means.dtype)
        means, reliability = means.T, np.atleast_2d(reliability).T[..., None].astype(means.dtype)
        factors = relative / (1 + (relative - 1) * reliability)
        centre = (factors * means).sum(axis=2, keepdims=True) / factors.sum(axis=2, keepdims=True)
        return (centre + factors * reliability * (means - centre)).T

    def between(self, means: Floats) -> Floats:
        """On noise, this and the total variance and `within` estimate the same."""
        return power(means, self.sizes) / self.between_freedom

    def within(self, between: Floats, total: Floats) -> Floats:
        squares = total * (len(self.weights) - 1) - between * self.between_freedom
        # Trials without noise must not divide by zero.
        return np.maximum(squares / self.within_freedom, 1e-6 * total.mean()) + TINY


class Sample:
    """Centred trials, with the sums that give their variances along any directions.

    Directions are (band, direction, axis), and variances are (direction, frequency).
    """

    def __init__(self, spectra: Floats, classes: Classes, edges: Ints) -> None:
        self.spectra, self.classes, self.edges = spectra, classes, edges
        self.means = classes.means(spectra)
        self.scatters = scatter_by_bin(spectra, classes.weights)

    def between(self, directions: Floats) -> Floats:
        return self.classes.between(by_band(directions, self.means, self.edges))

    def total(self, directions: Floats) -> Floats:
        each = by_bin(directions.astype(self.scatters.dtype), self.edges)
        sums = np.vecdot(each @ self.scatters, each).T.astype(float)
        return np.maximum(sums, 0) / (len(self.spectra) - 1)


@kernel
def _class_sums(rows: Floats, labels: Ints, weights: Floats, classes: int) -> Floats:
    sums, totals = np.empty((len(rows), classes), rows.dtype), np.empty((classes, 8))
    # Several rows at a time, so that an addition need not wait for the one before.
    for first in range(0, len(rows), 8):
        block = rows[first : first + 8]
        totals[:] = 0
        for n in range(len(labels)):
            total, weight = totals[labels[n]], weights[n]
            for k in range(len(block)):
                total[k] += weight * block[k, n]
        for k in range(len(block)):
            for label in range(classes):
                sums[first + k, label] = totals[label, k]
    return sums

"""Whitening over time and channels, band by band, and then trial by trial.

Where the classes do not plainly differ, it uses the trials' whole covariance, not the residuals'.
That needs no repeats, and overfits means and residuals alike, so noise does not pass for signal.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.ndimage import median_filter

from brainrec.arrays import Floats, Ints
from brainrec.decoders.whitening.damping import damp
from brainrec.decoders.whitening.goodall import Goodall
from brainrec.decoders.whitening.spectra import (
    TINY,
    Classes,
    Sample,
    blurred,
    by_bin,
    inverse,
    mean_trial,
    mix,
    mix_in_place,
    moments,
    power,
    products,
    rescale,
    scatter,
    scatter_by_bin,
    trial_power,
)

BANDS_PER_ROOT_HZ = 2  # Edges at 0.25, 1, 2.25, 4, 6.25, 9, 12.25, 16, ... Hz.
BAND_OVERLAP = 0.7  # The SD, in bands, of the kernel that shares covariance between neighbours.
# A band's covariance shrinks towards that of all bands, and a trial's towards that of all trials,
# as if these were so many further samples per channel.
BAND_PRIOR = 4
TRIAL_PRIOR = 15
# The share that a trial's own spectrum has in its noise, and the SD over which that is smoothed,
# in coefficients of all channels together. Tuned on ERPs and flicker.
OWN_SPECTRUM = 0.4
OWN_SPECTRUM_WIDTH = 15
MEAN_MARGIN = 1.5  # Times its error, which a smoothed mean trial of noise seldom exceeds.
TYPICAL_HZ = 50  # Higher frequencies count less in what is pooled over all of them.
RANK_TOLERANCE = 1e-10
RIDGE = 1e-6
LEAST_VARIANCE = 1e-30  # For flat input. Its reciprocal is still a float in single precision.
ROUNDING_STEPS = {4: 1e-6, 8: 1e-12}  # Relative, by the bytes of a float.
LOWEST_LOW_PASS_HZ = 4
STOPPED = 0.2
# In times the median trial's variance, and tuned on flicker and ERPs with simulated artefacts. Up
# to it a trial is loud as a whole. Past it, the rest is damped where it lies, and a training
# trial's weight falls with the square of its variance.
WILD = 4.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Noise:
    """What turns spectra white. `axes` is (axis, channel), and drops flat and repeated channels.

    Per frequency: `scales` and `levels` equalise before and after the (band, axis, axis)
    `whiteners`; `trust` is the share of a coefficient that is in the band and is news; `emphasis`
    is its weight in a trial's own covariance, of which `adaptation` is the share that is used.
    `spectral_adaptation` is the share that is used of its own spectrum. `spreads` has the SD on
    each axis. A trial's variance, up to `loudest`, is no reason to damp it.
    """

    centre: Floats
    axes: Floats
    spreads: Floats
    scales: Floats
    edges: Ints
    whiteners: Floats
    levels: Floats
    trust: Floats
    emphasis: Floats
    adaptation: float
    loudest: float = sys.float_info.max  # No limit, yet finite, as a saved model must be.
    spectral_adaptation: float = 0.0

    def standardise(self, spectra: Floats) -> Floats:
        """Centred, on the axes, and with frequencies of like size. It overwrites `spectra`."""
        rescale(spectra, self.centre, self.scales)
        return mix(self.axes, spectra)

    def whiten(self, standard: Floats, memory_trials: float | None = None) -> Floats:
        """It overwrites `standard`. Each trial is on its own, unless a memory follows drift."""
        if memory_trials is not None:
            self.undo_drift(standard, memory_trials)
        whiteners = by_bin(self.whiteners.astype(standard.dtype), self.edges)
        whiteners *= self.levels[:, None, None]
        white = mix_in_place(whiteners, standard)
        self.adapt(white)
        self.adapt_spectrum(white)
        return white

    def undo_drift(self, standard: Floats, memory_trials: float) -> None:
        """In place: whiten with Goodall's running network, and colour as the batch was."""
        floor = RIDGE * np.mean(self.spreads**2)
        network = Goodall(np.diag(self.spreads), memory_trials, memory_trials, floor)
        for trial in standard:
            network = network.after(trial * np.sqrt(self.emphasis * len(self.emphasis)))
            trial[:] = self.spreads[:, None] * network.whiten(trial)

    def adapt(self, white: Floats) -> None:
        """In place: damp the directions in which a trial is unusually loud, such as a muscle's."""
        axes, emphasis, share = white.shape[1], self.emphasis, self.adaptation
        loudness = trial_power(white, np.tile(emphasis / axes, (axes, 1)))
        # A quiet trial, such as an average, is topped up, lest its signal be taken for noise.
        ridges = 1 - share * np.minimum(loudness, 1)
        damp(white, emphasis, share / np.clip(loudness, 1, self.loudest), ridges, loudness * axes)

    def adapt_spectrum(self, white: Floats) -> None:
        """In place: likewise damp the frequencies at which it is, such as those of a blink."""
        axes = white.shape[1]
        own = np.einsum("fcn,fcn->fn", white.T, white.T).T / axes
        own = blurred(own, max(OWN_SPECTRUM_WIDTH / axes, 1))
        loudness = (own @ self.emphasis)[:, None]
        own = own / np.maximum(loudness, 1) + np.maximum(1 - loudness, 0)
        gains = 1 / (1 + self.spectral_adaptation * (own - 1))
        white *= np.asfortranarray(gains, white.dtype)[:, None]


def rough_weights(spectra: Floats, hz: Floats, gain: Floats) -> Floats:
    """Each trial's precision before any whitening: enough to keep wild ones out of what follows."""
    centre, channel_scales, scales = _standardisation(spectra, np.ones(len(spectra)))
    typical = _typical(hz, gain)
    weights = np.outer(channel_scales**2, scales**2 * typical / typical.sum())
    return _precisions(trial_power(spectra, weights, centre))


def passband_length(spectra: Floats, weights: Floats, hz: Floats) -> int:
    """How many coefficients lie below the recording's own low-pass, if it had one.

    Past it they hold little but the kinks at the trial's ends, which whitening would amplify. EEG
    falls more slowly than the cube of frequency, so a fall in power times that cube is a filter's.
    """
    variances = moments(spectra, weights)[1]
    variances = (variances / (variances.sum(axis=1, keepdims=True) + TINY)).mean(axis=0)
    edges = _band_edges(hz)
    firsts, cubed = edges[:-1], (variances * hz**3).tolist()
    levels = np.array([median(cubed[a:b]) for a, b in pairwise(edges)])
    # The median keeps a strong alpha rhythm from setting the standard, and a notch lasts no octave.
    usual = median_filter(levels * (hz[firsts] >= LOWEST_LOW_PASS_HZ), 5, mode="nearest")
    stopped = (levels < STOPPED * np.maximum.accumulate(usual)) & (hz[firsts] >= LOWEST_LOW_PASS_HZ)
    for first in firsts[stopped]:
        if stopped[(firsts >= first) & (hz[firsts] < 2 * hz[first])].all():
            return int(first)
    return len(hz)


class FittedNoise(NamedTuple):
    """`standard` has the trials as `noise.standardise` gives them, and `mean` their mean like it.

    `classes` has better weights for the trials. `scalp_means` are theirs, on the channels.
    """

    noise: Noise
    classes: Classes
    standard: Floats
    mean: Floats
    scalp_means: Floats


def fit_noise(
    spectra: Floats, labels: Ints, weights: Floats, hz: Floats, gain: Floats
) -> FittedNoise:
    """It overwrites `spectra`. `gain` is the band-pass's."""
    trials, typical = len(spectra), _typical(hz, gain)
    centre, channel_scales, scales = _standardisation(spectra, weights)
    rescale(spectra, centre, np.outer(channel_scales, scales))
    # Single precision could not tell a weak axis from one that a reference has removed.
    covariance = scatter(spectra, weights / trials, typical / typical.sum(), np.float64)
    variances, axes = _principal_axes(covariance)
    standard = mix_in_place(np.broadcast_to(axes, (len(hz), *axes.shape)), spectra)
    # Roughly white, once squares are multiplied by these.
    rough = 1 / (variances + 0.01 * variances.mean())
    squares = rough @ power(standard, weights)
    fresh = _freshness(standard, weights, rough, squares)
    rescales = np.sqrt(inverse(squares / len(axes)) * trials)
    emphasis = typical * fresh / (typical @ fresh)
    weights = _precisions(trial_power(standard, np.outer(rough, rescales**2 * emphasis)))
    offset = mean_trial(standard, weights)
    rescale(standard, offset, rescales)
    sample = Sample(standard, Classes(labels, weights), _band_edges(hz))
    pooled = np.tensordot(emphasis / trials, sample.scatters, 1)
    explained = _remove_plain_signal(sample, emphasis, pooled)
    whiteners = _whiteners(sample, fresh, emphasis)

    to_channels = axes.T * _reciprocals(channel_scales)[:, None]
    centre += to_channels @ offset * _reciprocals(scales)
    axes, scales = axes * channel_scales, scales * rescales
    mean = axes @ centre * scales
    genuine = _genuine(rough @ mean**2 * trials / len(axes), hz, len(axes))
    rescale(standard, (genuine - 1) * mean)
    # Where the classes explain much of the variance, a trial would damp its own signal.
    unexplained = (1 - explained) ** 2
    noise = Noise(
        centre=centre * genuine,
        axes=axes,
        spreads=np.sqrt(np.diag(pooled) + TINY),
        scales=scales,
        edges=sample.edges,
        whiteners=whiteners,
        levels=np.sqrt(inverse(sample.total(whiteners).mean(axis=0))),
        trust=gain**2 * fresh,
        emphasis=emphasis,
        adaptation=unexplained * _own_share(emphasis, len(axes)),
        loudest=WILD,
        spectral_adaptation=unexplained * OWN_SPECTRUM,
    )
    return FittedNoise(noise, sample.classes, standard, mean, mix(to_channels, sample.means))


def _genuine(ratios: Floats, hz: Floats, axes: int) -> Floats:
    """The share of the mean trial that is not noise, from its power over that of its error.

    Trials are damped about the mean. Its error holds most of the noisiest class's, so that class
    would be favoured in trials that are loud where it was. At 0 Hz is the amplifier's offset.
    """
    ratios = blurred(np.where(hz > 0, ratios, 1), max(OWN_SPECTRUM_WIDTH / axes, 1))
    return np.where(hz > 0, 1 - MEAN_MARGIN / np.maximum(ratios, MEAN_MARGIN), 1)


def _reciprocals(scales: Floats) -> Floats:
    return np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)


def _typical(hz: Floats, gain: Floats) -> Floats:
    return gain**2 / (1 + (hz / TYPICAL_HZ) ** 2) + TINY


def _standardisation(spectra: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, and factors for channels and for frequencies that make all variances alike."""
    centre, squares = moments(spectra, weights)
    variances = squares / len(spectra)
    # What varies only by rounding is flat, whatever the channel's unit.
    rounding = (ROUNDING_STEPS[spectra.itemsize] * np.abs(centre).max(axis=1, keepdims=True)) ** 2
    variances[variances <= rounding] = 0
    sums = variances.sum(axis=1)
    shapes = variances / (sums[:, None] + TINY)
    by_bin = inverse(shapes.mean(axis=0))
    by_channel = np.where(sums > TINY, 1 / ((variances * by_bin).mean(axis=1) + TINY), 0)
    return centre, np.sqrt(by_channel), np.sqrt(by_bin)


def _precisions(powers: Floats) -> Floats:
    loudness = powers / (np.median(powers) + TINY)
    # A trial in which the amplifier dropped out is not a precise one.
    precisions = 1 / (np.maximum(loudness, 0.5) * np.maximum(loudness / WILD, 1))
    return precisions / precisions.mean()


def _principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    variances, axes = np.linalg.eigh(covariance)
    rank = max(1, np.sum(variances > RANK_TOLERANCE * variances[-1]))
    return variances[-rank:] + TINY, axes[:, -rank:].T


def _freshness(centred: Floats, weights: Floats, rough: Floats, squares: Floats) -> Floats:
    """Past a recording's low-pass, every other coefficient repeats the slope at the trial's ends.

    Counted as independent, those would pass for a strong signal. `squares` has each
    frequency's power once each axis is weighted by `rough`.
    """
    if centred.shape[2] < 3:
        return np.ones(centred.shape[2])
    lagged = rough @ products(centred[..., 2:], centred[..., :-2], weights)
    correlation = lagged / (np.sqrt(squares[2:] * squares[:-2]) + TINY)
    repeated = np.abs(blurred(np.r_[correlation[0], correlation, correlation[-1]], 2))
    return np.maximum((1 - repeated) / (1 + repeated), 1e-3)


def _band_edges(hz: Floats) -> Ints:
    firsts = np.unique((BANDS_PER_ROOT_HZ * np.sqrt(hz)).astype(int), return_index=True)[1]
    return np.append(firsts, len(hz))


def _whiteners(sample: Sample, fresh: Floats, emphasis: Floats) -> Floats:
    """Symmetric, so that an output means much the same in every band."""
    trials, firsts = len(sample.spectra), sample.edges[:-1]
    pooled = np.tensordot(emphasis / trials, sample.scatters, 1)
    scatters = np.add.reduceat(sample.scatters * fresh[:, None, None], firsts)
    samples = np.add.reduceat(fresh, firsts) * trials
    prior = BAND_PRIOR * len(pooled)
    bands = np.arange(len(samples))
    overlap = np.exp(-0.5 * ((bands - bands[:, None]) / BAND_OVERLAP) ** 2)
    shared, samples = np.tensordot(overlap, scatters, 1), overlap @ samples
    covariances = (shared + prior * pooled) / (samples + prior)[:, None, None]
    variances, axes = np.linalg.eigh(covariances)
    variances = np.maximum(variances, 0) + RIDGE * variances.mean() + LEAST_VARIANCE
    return (axes / np.sqrt(variances)[:, None]) @ axes.swapaxes(1, 2)


def _own_share(emphasis: Floats, axes: int) -> float:
    """How far one trial's covariance can be believed."""
    samples = 1 / np.sum(emphasis**2)
    return float(samples / (samples + TRIAL_PRIOR * axes))


def _remove_plain_signal(sample: Sample, emphasis: Floats, pooled: Floats) -> float:
    """Take out of its `scatters` the class means along axes where they plainly exceed noise.

    Whitened along with the noise, a strong signal in few trials would sink to the noise's level.
    Returns the share of the variance that the classes explain on the best axis.
    """
    classes, trials = sample.classes, len(sample.spectra)
    if not classes.within_freedom:
        return 1.0
    between = scatter(sample.means, classes.sizes / trials, emphasis)
    identity = np.eye(len(pooled))
    ridged = pooled + (RIDGE * np.trace(pooled) / len(pooled) + TINY) * identity
    shares, filters = scipy.linalg.eigh(between, ridged, check_finite=False)
    chance = classes.between_freedom / (trials - 1)
    load = min(len(pooled) * np.sum(emphasis**2) / (trials - 1), 1 - chance)
    # The upper edge of Wachter's law, for the eigenvalues of one covariance within another.
    edge = (np.sqrt(chance * (1 - load)) + np.sqrt(load * (1 - chance))) ** 2
    if (plain := filters[:, shares > edge]).size:
        along, stretch = ridged @ plain @ plain.T, 1 / np.sqrt(1 - chance)
        on_residuals = (identity + (stretch - 1) * along).astype(sample.scatters.dtype)
        # A trace of the means stays, so that trials without noise still have a covariance.
        on_means = (on_residuals - 0.99 * stretch * along).astype(sample.scatters.dtype)
        of_means = scatter_by_bin(sample.means, classes.sizes)
        sample.scatters = on_residuals @ (sample.scatters - of_means) @ on_residuals.T
        sample.scatters += on_means @ of_means @ on_means.T
    return float(np.clip((shares[-1] - chance) / (1 - chance), 0, 1))

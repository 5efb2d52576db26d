"""Prototypes and least squares on all channels, after decorrelating the noise."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.decoders.kernels.spectral import BandPass
from brainrec.decoders.whitening.noise import Noise, fit_noise, passband_length, rough_weights
from brainrec.decoders.whitening.shrinkage import blind_shrinker, faint_shrinkers, shrink, timed
from brainrec.decoders.whitening.sources import Remainder, Source, find_sources
from brainrec.decoders.whitening.spectra import (
    TINY,
    Cosines,
    Hum,
    Sample,
    by_band,
    filtered,
    mains_hum,
    mean_trial,
    mix,
    moments,
    rescale,
    scatter,
    waves_of,
)
from brainrec.decoders.whitening.tempering import Tempering

LEAST_GAIN = 0.4  # Of the band-pass's highest: frequencies below it are not looked at.
LEAST_SHARE = 1e-4  # Of the prototypes' variance: components below it are dropped.
LEAST_FAINT = 1e-3  # Of the clear sources' variance: faint signal below it is dropped.
SURE = 0.9  # Sources this sure need no second opinion.
MOST_IN_DOUBLE = 2**20  # Coefficients. More are learnt in single precision, in half of the time.
TEMPERING_TRIALS = 1000  # Plenty for a quartile and a mean.


@dataclass(frozen=True, eq=False, kw_only=True)
class Whitening:
    """Takes trials to components in which least squares finds the likeliest class.

    Components are in SDs of one trial's noise, and zero outside the `window` (first sample, and the
    one after the last). They come in order of their `shares` of the prototypes' variance.
    `patterns` is (component, channel): how each shows on the scalp, scaled to a peak of 1. `hz`
    has the frequencies used, and so many more were `stopped` by the recording's low-pass. Models
    saved by 0.1.0 have no `hum` and no `tempering`.
    """

    patterns: Floats
    shares: Floats
    hz: Floats
    window: Ints
    bins: Ints
    noise: Noise
    directions: Floats
    gains: Floats
    rotation: Floats
    stopped: int = 0
    hum: Hum | None = None
    tempering: Tempering | None = None

    @property
    def cosines(self) -> Cosines:
        """What gives its spectra, in the precision that it was learnt in."""
        bins = range(self.bins[0], self.bins[-1] + 1 + self.stopped)
        return Cosines(range(*self.window), bins, self.hum, self.directions.dtype.type)

    def transform(self, spectra: Floats, length: int, memory_trials: float | None = None) -> Floats:
        """From what `cosines` gave, which it overwrites, to (trial, component, time).

        Each trial is transformed on its own. With `memory_trials`, the trials are taken in order
        and Goodall's rule follows their drift.
        """
        white = self.noise.whiten(
            self.noise.standardise(spectra[..., : len(self.bins)]), memory_trials
        )
        components = _components(white, self.directions, self.gains, self.rotation, self.noise)
        if self.tempering:
            components = self.tempering(components)
        return _placed(components, self.bins, self.window, length)


class _Outputs(NamedTuple):
    """Directions (band, output, axis), gains (output, frequency), and the prototypes' spectra."""

    directions: Floats
    gains: Floats
    prototypes: Floats

    def weighted(self, weight: float) -> _Outputs:
        """With its squared distances multiplied by `weight`."""
        root = math.sqrt(weight)
        return _Outputs(self.directions, self.gains * root, self.prototypes * root)


def fit_whitening(
    read_spectra: Callable[[Cosines], tuple[Floats, Ints]],
    shape: tuple[int, int, int],
    *,
    rate_hz: float,
    band: BandPass | None = None,
    window: slice = slice(None),
    memory_trials: float | None = None,
) -> tuple[Whitening, Floats]:
    """The whitening and the (class, component, time) prototypes, from the samples in `window`.

    `read_spectra` gives the transform of trials of this (trial, channel, time) `shape`, which is
    then overwritten, and their labels 0, 1, ... Frequencies count by their reliability, and within
    that by the gain of `band`, if there is one.
    """
    samples = range(shape[2])[window]
    span = np.array([samples.start, samples.stop])
    bins, hz, gain = _frequencies(len(samples), rate_hz, band)
    hum = mains_hum(len(samples), rate_hz)
    dtype = np.float32 if shape[0] * shape[1] * len(bins) > MOST_IN_DOUBLE else np.float64
    spectra, labels = read_spectra(Cosines(samples, range(bins[0], bins[-1] + 1), hum, dtype))
    weights = rough_weights(spectra, hz, gain)
    kept = passband_length(spectra, weights, hz)
    stopped = len(bins) - kept
    spectra, bins, hz, gain = spectra[..., :kept], bins[:kept], hz[:kept], gain[:kept]
    noise, classes, standard, mean, scalp_means = fit_noise(spectra, labels, weights, hz, gain)
    white = noise.whiten(standard, memory_trials)
    offset = mean_trial(white, classes.weights)
    rescale(white, offset)
    directions, gains, shrunk = _shrink(Sample(white, classes, noise.edges), noise, mean, bins, hz)
    rotation, shares = _principal_components(shrunk)
    shrunk = mix(rotation, shrunk)
    patterns = _patterns(scalp_means, shrunk)
    signs = np.where(patterns.max(axis=1) >= -patterns.min(axis=1), 1.0, -1.0)[:, None]
    rotation *= signs
    shrunk *= signs
    centre = _components(offset[None], directions, gains, rotation, noise)
    shrunk += centre
    some = white[:: -(-len(white) // TEMPERING_TRIALS)]
    components = _components(np.asfortranarray(some), directions, gains, rotation, noise)
    components += centre
    whitening = Whitening(
        patterns=patterns * signs / (np.abs(patterns).max(axis=1, keepdims=True) + TINY),
        shares=shares,
        hz=hz,
        window=span,
        bins=bins,
        noise=noise,
        directions=directions.astype(dtype),
        gains=gains,
        rotation=rotation,
        stopped=stopped,
        hum=hum,
        tempering=Tempering.learn(components, shrunk, classes.sizes),
    )
    return whitening, _placed(shrunk, bins, span, shape[2])


def _components(
    white: Floats, directions: Floats, gains: Floats, rotation: Floats, noise: Noise
) -> Floats:
    rotations = np.broadcast_to(rotation, (len(directions), *rotation.shape))
    return filtered(rotations, gains, directions, white, noise.edges)


def _frequencies(length: int, rate_hz: float, band: BandPass | None) -> tuple[Ints, Floats, Floats]:
    hz = np.arange(length) * rate_hz / (2 * length)
    gain = np.ones(length) if band is None else band.gain(hz)
    bins = np.flatnonzero(gain >= LEAST_GAIN * gain.max())
    return bins, hz[bins], gain[bins] + 1e-30


def _shrink(white: Sample, noise: Noise, mean: Floats, bins: Ints, hz: Floats) -> _Outputs:
    edges, classes, (trials, axes, _) = noise.edges, white.classes, white.spectra.shape
    everything = np.broadcast_to(np.eye(axes), noise.whiteners.shape)
    whole = Remainder(everything, noise.whiteners, edges, axes)
    roots = np.sqrt(noise.trust).astype(white.means.dtype)
    plain = np.tile(np.sqrt(noise.trust), (axes, 1))
    if not classes.within_freedom:
        shrunk = shrink([blind_shrinker(whole, hz)], white.means, edges)
        return _Outputs(everything, plain, shrunk * roots)
    # The mean at 0 Hz is the amplifier's offset.
    common = by_band(noise.whiteners, mean[None], edges) * noise.levels * np.sqrt(trials) * (hz > 0)

    def clear(source: Source) -> _Outputs:
        # A prototype's own error adds to a test trial's.
        reliability = source.genuine * source.reliability
        error = source.noise_variance * (1 + reliability / classes.sizes.mean())
        gains = np.sqrt(noise.trust / error)[None]

        def along(spectra: Floats, factors: Floats = gains * reliability) -> Floats:
            return by_band(source.direction, spectra, edges) * factors.astype(spectra.dtype)

        prototypes = source.genuine * classes.shrunk(along(white.means, gains), source.reliability)
        return _Outputs(source.direction, gains, timed(prototypes, along, white, bins))

    def faint(space: Remainder, least_spread: float = 0) -> list[_Outputs]:
        shrinkers = faint_shrinkers(white, common, noise.trust, space, presumed=space is whole)
        prototypes = sum(each.prototypes(white.means, classes, edges) for each in shrinkers) * roots
        if _spread(prototypes) < least_spread:
            return []
        shrunk = partial(shrink, shrinkers, edges=edges, gains=roots)
        return [_Outputs(space.projectors, plain, timed(prototypes, shrunk, white, bins))]

    sources, remainder = find_sources(white, noise.trust, whole)
    parts = [clear(source) for source in sources]
    if remainder.size:
        parts += faint(remainder, LEAST_FAINT * sum(_spread(part.prototypes) for part in parts))
    found = _joined(parts)
    if not sources:
        return found
    # Sources that fill most of the space save little, and few classes say little of their spectra.
    sure = sources[0].genuine * (1 - len(sources) / axes / classes.between_freedom)
    if sure > SURE:
        return found
    # Doubtful sources share the decision with the model that has none.
    return _joined([found.weighted(sure), faint(whole)[0].weighted(1 - sure)])


def _spread(prototypes: Floats) -> float:
    return float(moments(prototypes, np.ones(len(prototypes)))[1].sum())


def _joined(parts: list[_Outputs]) -> _Outputs:
    directions, gains, prototypes = zip(*parts, strict=True)
    return _Outputs(np.hstack(directions), np.vstack(gains), np.hstack(prototypes))


def _principal_components(prototypes: Floats) -> tuple[Floats, Floats]:
    """A rotation changes no distance, and lets the outputs in which no class differs be dropped."""
    ones = np.ones(len(prototypes)), np.ones(prototypes.shape[2])
    variances, axes = np.linalg.eigh(scatter(prototypes, *ones))
    shares = variances[::-1] / (variances.sum() + TINY)
    count = max(1, np.sum(shares >= LEAST_SHARE))
    return axes[:, ::-1][:, :count].T, shares[:count]


def _patterns(means: Floats, prototypes: Floats) -> Floats:
    """The covariance of each component with the channels, which filter weights are not."""
    return (prototypes.T @ means.T.mT).sum(axis=0, dtype=float)


def _placed(spectra: Floats, bins: Ints, window: Ints, length: int) -> Floats:
    waves = np.zeros((*spectra.shape[:2], length), spectra.dtype)
    waves[..., slice(*window)] = waves_of(spectra, bins, window[1] - window[0])
    return waves

"""Prototypes and least squares on all channels, after decorrelating the noise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.decoders.kernels.spectral import BandPass
from brainrec.decoders.whitening.noise import Noise, fit_noise, passband_length, rough_weights
from brainrec.decoders.whitening.shrinkage import blind_shrinker, faint_shrinkers, shrink, timed
from brainrec.decoders.whitening.sources import Remainder, Source, find_sources
from brainrec.decoders.whitening.spectra import (
    TINY,
    Classes,
    Hum,
    by_band,
    filtered,
    mains_hum,
    mean_trial,
    mix,
    scatter,
    spectra_of,
    waves_of,
)
from brainrec.decoders.whitening.tempering import Tempering

LEAST_GAIN = 0.1  # Of the band-pass's highest: frequencies below it are not looked at.
LEAST_SHARE = 1e-4  # Of the prototypes' variance: components below it are dropped.
SURE = 0.9  # Sources this sure need no second opinion.


@dataclass(frozen=True, eq=False, kw_only=True)
class Whitening:
    """Takes trials to components in which least squares finds the likeliest class.

    Components are in SDs of one trial's noise, and zero outside the `window` (first sample, and the
    one after the last). They come in order of their `shares` of the prototypes' variance.
    `patterns` is (component, channel): how each shows on the scalp, scaled to a peak of 1. `hz`
    has the frequencies used. Models saved by 0.1.0 have no `hum` and no `tempering`.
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
    hum: Hum | None = None
    tempering: Tempering | None = None

    def transform(self, volts: Floats, *, memory_trials: float | None = None) -> Floats:
        """(trial, channel, time) to (trial, component, time), each trial on its own.

        With `memory_trials`, the trials are taken in order and Goodall's rule follows their drift.
        """
        spectra = spectra_of(volts[..., slice(*self.window)], self.bins, self.hum)
        white = self.noise.whiten(spectra, memory_trials)
        components = _components(white, self.directions, self.gains, self.rotation, self.noise)
        if self.tempering:
            components = self.tempering(components)
        return _placed(components, self.bins, self.window, volts.shape[2])


class _Outputs(NamedTuple):
    """Directions (band, output, axis), gains (output, frequency), and the prototypes' spectra."""

    directions: Floats
    gains: Floats
    prototypes: Floats

    def weighted(self, weight: float) -> _Outputs:
        """With its squared distances multiplied by `weight`."""
        return _Outputs(self.directions, self.gains * weight**0.5, self.prototypes * weight**0.5)


def fit_whitening(
    read_trials: Callable[[], tuple[Floats, Ints]],
    *,
    rate_hz: float,
    band: BandPass | None = None,
    window: slice = slice(None),
    memory_trials: float | None = None,
) -> tuple[Whitening, Floats]:
    """The whitening and the (class, component, time) prototypes, from the samples in `window`.

    `read_trials` gives (trial, channel, time) and labels 0, 1, ... It is a function so that the
    trials, which are as large as all that follows, can be freed here. Frequencies count by their
    reliability, and within that by the gain of `band`, if there is one.
    """
    volts, labels = read_trials()
    length = volts.shape[2]
    span = np.array(window.indices(length)[:2])
    bins, hz, gain = _frequencies(span[1] - span[0], rate_hz, band)
    hum = mains_hum(span[1] - span[0], rate_hz)
    spectra = spectra_of(volts[..., window], bins, hum)
    del volts
    weights = rough_weights(spectra, hz, gain)
    kept = passband_length(spectra, weights, hz)
    spectra, bins, hz, gain = spectra[..., :kept], bins[:kept], hz[:kept], gain[:kept]
    noise, classes = fit_noise(spectra, labels, weights, hz, gain)
    white = noise.whiten(spectra, memory_trials)
    means = (classes.means(spectra) - noise.centre) * noise.scales
    del spectra
    offset = mean_trial(white, classes.weights)
    white -= offset
    directions, gains, shrunk = _shrink(white, noise, classes, bins, hz)
    rotation, shares = _principal_components(shrunk)
    shrunk = mix(rotation, shrunk)
    patterns = _patterns(means, shrunk)
    signs = np.where(patterns.max(axis=1) >= -patterns.min(axis=1), 1.0, -1.0)[:, None]
    rotation, shrunk = rotation * signs, shrunk * signs
    centre = _components(offset[None], directions, gains, rotation, noise)
    shrunk += centre
    components = _components(white, directions, gains, rotation, noise)
    components += centre
    whitening = Whitening(
        patterns=patterns * signs / (np.abs(patterns).max(axis=1, keepdims=True) + TINY),
        shares=shares,
        hz=hz,
        window=span,
        bins=bins,
        noise=noise,
        directions=directions,
        gains=gains,
        rotation=rotation,
        hum=hum,
        tempering=Tempering.learn(components, shrunk, classes.sizes),
    )
    return whitening, _placed(shrunk, bins, span, length)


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


def _shrink(white: Floats, noise: Noise, classes: Classes, bins: Ints, hz: Floats) -> _Outputs:
    edges, axes = noise.edges, white.shape[1]
    everything = np.broadcast_to(np.eye(axes), noise.whiteners.shape)
    whole = Remainder(everything, noise.whiteners, edges, axes)
    plain = np.tile(np.sqrt(noise.trust), (axes, 1))
    means = classes.means(white)
    if not classes.within_freedom:
        shrunk = shrink([blind_shrinker(whole, hz)], means, edges)
        return _Outputs(everything, plain, shrunk * plain)
    common = by_band(noise.whiteners, noise.axes @ noise.centre[None] * noise.scales, edges)
    # The mean at 0 Hz is the amplifier's offset.
    common *= noise.levels * np.sqrt(len(white)) * (hz > 0)

    def clear(source: Source) -> _Outputs:
        # A prototype's own error adds to a test trial's.
        reliability = source.genuine * source.reliability
        error = source.noise_variance * (1 + reliability / classes.sizes.mean())
        gains = np.sqrt(noise.trust / error)[None]
        along = by_band(source.direction, white, edges) * gains
        prototypes = source.genuine * classes.shrunk(classes.means(along), source.reliability)
        return _Outputs(
            source.direction, gains, timed(prototypes, along * reliability, classes, bins)
        )

    def faint(space: Remainder) -> _Outputs:
        shrinkers = faint_shrinkers(
            white, means, common, classes, noise.trust, space, presumed=space is whole
        )
        shrunk = shrink(shrinkers, white, edges)
        shrunk *= plain[0]
        prototypes = sum(each.prototypes(means, classes, edges) for each in shrinkers) * plain
        return _Outputs(space.projectors, plain, timed(prototypes, shrunk, classes, bins))

    sources, remainder = find_sources(white, means, classes, noise.trust, whole)
    found = _joined([*map(clear, sources), *([faint(remainder)] if remainder.size else [])])
    if not sources:
        return found
    # Sources that fill most of the space save little, and few classes say little of their spectra.
    sure = sources[0].genuine * (1 - len(sources) / axes / classes.between_freedom)
    if sure > SURE:
        return found
    # Doubtful sources share the decision with the model that has none.
    return _joined([found.weighted(sure), faint(whole).weighted(1 - sure)])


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
    return np.tensordot(prototypes.T, means.T, ((0, 2), (0, 2)))


def _placed(spectra: Floats, bins: Ints, window: Ints, length: int) -> Floats:
    waves = np.zeros((*spectra.shape[:2], length))
    waves[..., slice(*window)] = waves_of(spectra, bins, window[1] - window[0])
    return waves

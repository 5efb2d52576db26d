"""Prototypes and least squares on all channels, after decorrelating the noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.method.spectral import BandPass


@dataclass(frozen=True, eq=False)
class Whitened:
    """`prototypes` is (class, component, time); `patterns` is (component, channel)."""

    prototypes: Floats
    patterns: Floats
    filters: Floats
    band: BandPass
    rate_hz: float

    def transform(self, volts: Floats) -> Floats:
        """(n, channel, time) to (n, component, time), comparable with the prototypes."""
        return self.band.apply(self.filters @ volts, self.rate_hz)


def fit_whitened(
    volts: Floats, labels: Ints, *, rate_hz: float, band: BandPass, window: slice = slice(None)
) -> Whitened:
    """Learn from (trial, channel, time) and labels 0, 1, ..., on the samples in `window`."""
    waves = band.apply(volts, rate_hz)
    means = np.stack([waves[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    residuals = (waves - means[labels] if len(waves) > len(means) else waves)[..., window]
    noise = np.tensordot(residuals, residuals, ((0, 2), (0, 2))) / residuals[:, 0].size
    variances, axes = np.linalg.eigh(noise)
    variances = np.maximum(variances, 1e-6 * variances[-1]) + np.finfo(float).tiny
    filters = (axes / np.sqrt(variances)).T
    return Whitened(filters @ means, (axes * np.sqrt(variances)).T, filters, band, rate_hz)

"""Loud trials say less about their class, and a wild one says next to nothing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats
from brainrec.decoders.whitening.spectra import TINY

# Trials further from their nearest prototype than this share of the training trials are tempered.
# Tuned on simulated weak signals.
UNTEMPERED_SHARE = 0.25


@dataclass(frozen=True, eq=False, kw_only=True)
class Tempering:
    """Draws a trial with k times the `usual` sum of squares k times nearer to what was expected.

    `prototypes` is (class, component, frequency), `sizes` has each class's training trials, and
    `mean_kept` is the mean of 1 / k over those.
    """

    prototypes: Floats
    sizes: Floats
    usual: float
    mean_kept: float

    @classmethod
    def learn(cls, components: Floats, prototypes: Floats, sizes: Floats) -> Tempering:
        nearest = _sums_of_squares(components, prototypes).min(axis=1)
        usual = float(np.quantile(nearest, UNTEMPERED_SHARE)) + TINY
        mean_kept = float(np.mean(usual / np.maximum(nearest, usual)))
        return cls(prototypes=prototypes, sizes=sizes, usual=usual, mean_kept=mean_kept)

    def __call__(self, components: Floats) -> Floats:
        """(trial, component, frequency), each trial on its own."""
        squares = _sums_of_squares(components, self.prototypes)
        nearest = squares.min(axis=1, keepdims=True)
        kept = self.usual / np.maximum(nearest, self.usual)
        likelihoods = np.exp((nearest - squares) * kept / 2)
        # What every trial loses is made up under equal priors, which favours no class. What depends
        # on loudness is made up only as far as the trial moves the classes' own shares, which on
        # noise is not at all. The mean prototype would not do: its error is mostly that of the
        # noisy classes, so loud trials would get other scores for those.
        moved = _normalised(likelihoods * self.sizes) - self.sizes / self.sizes.sum()
        shares = (1 - self.mean_kept) * _normalised(likelihoods) + (self.mean_kept - kept) * moved
        kept, shares = kept.astype(components.dtype), shares.astype(components.dtype)
        return kept[..., None] * components + np.tensordot(self.prototypes.T, shares.T, 1).T


def _normalised(odds: Floats) -> Floats:
    return odds / odds.sum(axis=1, keepdims=True)


def _sums_of_squares(components: Floats, prototypes: Floats) -> Floats:
    """Of each trial's difference from each prototype, as (trial, class)."""
    trials, means = (each.reshape(len(each), -1, order="F") for each in (components, prototypes))
    squares = np.einsum("nk,nk->n", trials, trials)[:, None] + np.square(means).sum(axis=1)
    return np.maximum(squares - 2 * (trials @ means.T), 0).astype(float)

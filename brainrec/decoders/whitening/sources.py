"""Sources of class differences that stand clear of the noise, and their reliability.

A source has one scalp pattern at all frequencies, while the filter that best extracts it differs
from band to band. Fitting the pattern to all bands at once needs far fewer trials.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from brainrec.arrays import Floats, Ints
from brainrec.decoders.whitening.reliability import over_frequency
from brainrec.decoders.whitening.spectra import TINY, Sample, by_band, by_bin, scatter, smoothed

MOST_SOURCES = 12
REFINEMENTS = 2
# The weights of the frequencies are fitted too, so noise reaches a little past its proven edge.
EDGE_MARGIN = 0.1
LEAST_ALIGNMENT = 0.5  # The squared cosine between a pattern found and the true one.


@dataclass(frozen=True, eq=False)
class Source:
    """`direction` is (band, 1, axis). `genuine` is the share of it that is not overfit.

    The others are per frequency.
    """

    direction: Floats
    noise_variance: Floats
    reliability: Floats
    genuine: float


@dataclass(frozen=True, eq=False)
class Remainder:
    """The part of the whitened space that no source has taken.

    `projectors` lead into it from the whole space, and `whiteners` from scalp patterns.
    """

    projectors: Floats
    whiteners: Floats
    edges: Ints
    size: int

    def without(self, direction: Floats) -> "Remainder":
        others = np.eye(direction.shape[2]) - direction.swapaxes(1, 2) @ direction
        return Remainder(
            others @ self.projectors, others @ self.whiteners, self.edges, self.size - 1
        )

    def bin_weights(self, ratios: Floats, freedom: int, trust: Floats) -> Floats:
        """How much each frequency says of a pattern, from its variance over all directions."""
        excess = over_frequency(len(trust)).fit(ratios, freedom * self.size * trust).excess
        return trust * (excess / (1 + excess * self.size / 2) + 1e-9)

    def directions(
        self, rows: Floats, sizes: Floats, weights: Floats, count: int, near: Floats | None = None
    ) -> Floats:
        """(band, count, axis): the patterns that explain most of these rows, once whitened.

        Bands count by how well a pattern shows in them: any, or the one `near` the answer.
        """
        squares = self.whiteners.swapaxes(1, 2) @ self.whiteners
        visible = np.einsum("bii->b", squares) if near is None else np.square(near).sum(axis=(1, 2))
        weights = weights / by_bin(visible, self.edges)
        explained = scatter(
            by_band(self.whiteners.swapaxes(1, 2), rows, self.edges), sizes, weights
        )
        expected = np.tensordot(np.add.reduceat(weights, self.edges[:-1]), squares, 1)
        axes = len(expected)
        expected += (1e-9 * np.trace(expected) / axes + TINY) * np.eye(axes)
        strongest = axes - count, axes - 1
        _, patterns = scipy.linalg.eigh(
            explained, expected, subset_by_index=strongest, check_finite=False
        )
        return (self.whiteners @ patterns[:, ::-1]).swapaxes(1, 2)


def find_sources(
    white: Sample, trust: Floats, remainder: Remainder
) -> tuple[list[Source], Remainder]:
    """Take out the strongest source for as long as there is one."""
    sources: list[Source] = []
    classes, means = white.classes, white.means
    total = np.einsum("fii->f", white.scatters).astype(float) / (len(white.spectra) - 1)
    while remainder.size and len(sources) < MOST_SOURCES:
        between = classes.between(means).sum(axis=0)
        ratios = between / (np.maximum(total, 0) + 1e-9)
        weights = remainder.bin_weights(ratios, classes.between_freedom, trust)
        source = _strongest(white, means, trust, weights, remainder)
        if source is None:
            break
        sources.append(source)
        remainder = remainder.without(source.direction)
        means = by_band(remainder.projectors, means, remainder.edges)
        total = total - white.total(source.direction)[0]
    return sources, remainder


def _strongest(
    white: Sample, means: Floats, trust: Floats, weights: Floats, remainder: Remainder
) -> Source | None:
    """Fit the pattern and the spectrum in turn. `means` are what is left of the classes'."""
    classes, whitened_pattern = white.classes, None
    for _ in range(REFINEMENTS):
        used = weights
        whitened_pattern = remainder.directions(means, classes.sizes, used, 1, whitened_pattern)
        direction = whitened_pattern / np.linalg.norm(whitened_pattern, axis=2, keepdims=True)
        between = white.between(direction)[0]
        noise = smoothed(classes.within(between, white.total(direction)[0]), classes.within_freedom)
        freedom = classes.between_freedom * trust
        excess = over_frequency(len(trust)).fit(between / noise, freedom).excess
        weights = trust * (excess / (1 + excess) + 1e-9)
    bins = used.sum() ** 2 / np.sum(used**2 / trust)
    load = remainder.size / bins * (1 / classes.between_freedom + 1 / classes.within_freedom)
    genuine = genuine_share((used @ between) / (used @ noise), load)
    return Source(direction, noise, excess / (1 + excess), genuine) if genuine else None


def genuine_share(eigenvalue: float, load: float) -> float:
    """How much of the top eigenvalue's excess over 1 would recur in new trials; 0 if doubtful.

    `load` is dimensions per sample. In the spiked covariance model, noise alone reaches
    (1 + √load)², and a spike θ appears as (1 + θ)(1 + load / θ), in a slightly wrong direction.
    """
    edge = (1 + np.sqrt(load)) ** 2
    eigenvalue /= 1 + EDGE_MARGIN * (edge - 1)
    if eigenvalue <= edge:
        return 0.0
    half = (eigenvalue - 1 - load) / 2
    spike = half + np.sqrt(half**2 - load)
    alignment = (1 - load / spike**2) / (1 + load / spike)
    return float(spike * alignment / (eigenvalue - 1)) if alignment >= LEAST_ALIGNMENT else 0.0

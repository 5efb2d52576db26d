"""Shrinking class means by their reliability: away from clear sources, and over time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.decoders.whitening.reliability import over_frequency, over_time
from brainrec.decoders.whitening.sources import Remainder
from brainrec.decoders.whitening.spectra import (
    TINY,
    Classes,
    Sample,
    by_band,
    by_bin,
    filtered,
    power,
    power_over_time,
    smoothed,
    spectra_of,
    trial_batches,
    waves_of,
)

# Guesses at where a faint signal lies. One kind: in the noise's larger principal axes, down to
# these shares of its mean variance, which is what a ridge on the covariance assumes.
RIDGES = (0.01, 0.1, 1.0)
# The other: in this many patterns of the response that all classes share.
COMMON_PATTERNS = (1, 2, 4)
LEAST_BELIEF = 1e-4  # A kind of guess that is less likely is not worth its time.
# With one trial a class nothing shows what is reliable, and slow, large axes are the best bet.
BLIND_RIDGE = 0.3
BLIND_HZ = 15.0
BLIND_RELIABILITY = 0.2
LOUD = 2.0  # Moments with more than this times the usual noise variance count for less.


@dataclass(frozen=True, eq=False)
class Shrinker:
    """Scales spectra by (direction, frequency) `reliability` along (band, direction, axis).

    `belief` is its share among the shrinkers whose outputs are added.
    """

    directions: Floats
    reliability: Floats
    belief: float = 1.0

    def prototypes(self, means: Floats, classes: Classes, edges: Ints) -> Floats:
        along = classes.shrunk(by_band(self.directions, means, edges), self.reliability)
        return by_band(self.belief * self.directions.swapaxes(1, 2), along, edges)


def shrink(
    shrinkers: list[Shrinker], spectra: Floats, edges: Ints, gains: Floats | float = 1.0
) -> Floats:
    """The sum of their outputs, times each frequency's `gains`."""
    directions = np.hstack([each.directions for each in shrinkers])
    gains = gains * np.vstack([each.belief * each.reliability for each in shrinkers])
    return filtered(directions.swapaxes(1, 2), gains, directions, spectra, edges)


def faint_shrinkers(
    white: Sample, common: Floats, trust: Floats, remainder: Remainder, *, presumed: bool
) -> list[Shrinker]:
    """For signal too faint or too spread to have a pattern: every guess, weighted by its evidence.

    `common` is the whitened mean of all trials, as (1, axis, frequency), in units of its noise.
    """
    axes, variances = _noise_axes(remainder)
    patterns = _common_directions(common, trust, remainder)
    ranks = np.arange(patterns.shape[1])[:, None]
    leading = [np.where(ranks < count, 1.0, 0.0) for count in COMMON_PATTERNS]
    ridged = [variances / (variances + ridge) for ridge in RIDGES]
    kinds: list[tuple[Floats, list[Floats]]] = [(axes, ridged), (patterns, leading)]
    fitted = [
        _weigh(white.between(along), white.total(along), guesses, white.classes, trust, presumed)
        for along, guesses in kinds
    ]
    total = np.logaddexp.reduce(np.concatenate([evidence for evidence, _ in fitted]))
    shrinkers = []
    for (directions, _), (evidence, reliabilities) in zip(kinds, fitted, strict=True):
        own = np.logaddexp.reduce(evidence)
        reliability = np.tensordot(np.exp(evidence - own), reliabilities, 1)
        shrinkers.append(Shrinker(directions, reliability, np.exp(own - total)))
    return [shrinker for shrinker in shrinkers if shrinker.belief > LEAST_BELIEF]


def blind_shrinker(remainder: Remainder, hz: Floats) -> Shrinker:
    axes, variances = _noise_axes(remainder)
    return Shrinker(
        axes, BLIND_RELIABILITY * variances / (variances + BLIND_RIDGE) / (1 + (hz / BLIND_HZ) ** 2)
    )


def _noise_axes(remainder: Remainder) -> tuple[Floats, Floats]:
    """Each band's principal axes, and their (axis, frequency) variances relative to the mean."""
    precisions, axes = np.linalg.eigh(remainder.whiteners @ remainder.whiteners.swapaxes(1, 2))
    variances = 1 / precisions[:, -remainder.size :]
    variances /= variances.mean(axis=1, keepdims=True)
    return axes[..., -remainder.size :].swapaxes(1, 2), by_bin(variances, remainder.edges).T


def _common_directions(common: Floats, trust: Floats, remainder: Remainder) -> Floats:
    common = by_band(remainder.projectors, common, remainder.edges)
    weights = remainder.bin_weights(np.square(common[0]).sum(axis=0) / remainder.size, 1, trust)
    count = min(max(COMMON_PATTERNS), remainder.size)
    directions = remainder.directions(common, np.ones(1), weights, count)
    return np.linalg.qr(directions.swapaxes(1, 2))[0].swapaxes(1, 2)


def _weigh(
    between: Floats,
    total: Floats,
    guesses: list[Floats],
    classes: Classes,
    trust: Floats,
    presumed: bool,
) -> tuple[Floats, Floats]:
    """Each guess's evidence, and the (direction, frequency) reliability that follows from it."""
    total, trials = total + 1e-12, len(classes.labels)
    ratios, level = between / total, smoothed(total, trials - 1)
    # The total includes the means, so this ratio is steadier than one to an independent variance.
    freedom = classes.between_freedom * (trials + 1) / classes.within_freedom * trust
    evidence, reliabilities = [], []
    for guess in guesses:
        shape = guess * level
        sums, squares = shape.sum(axis=0), np.square(shape).sum(axis=0)
        profile = over_frequency(len(trust)).fit(
            (shape * ratios).sum(axis=0) / sums, freedom * sums**2 / squares, presumed=presumed
        )
        excess = shape * (profile.excess * sums / squares)
        evidence.append(profile.evidence)
        reliabilities.append(excess / (1 + excess))
    return np.array(evidence), np.array(reliabilities)


def timed(
    prototypes: Floats, shrink: Callable[[Floats], Floats], white: Sample, bins: Ints
) -> Floats:
    """The prototypes, raised when the classes differ after `shrink`, and else lowered."""
    classes, length = white.classes, int(bins[-1]) + 1
    variances, total = np.zeros(prototypes.shape[1:]), np.zeros(length)
    for rows in trial_batches(white.spectra):
        shrunk, weights = shrink(white.spectra[rows]), classes.weights[rows]
        variances += power(shrunk, weights)
        total += power_over_time(shrunk, weights, bins, length) / (len(white.spectra) - 1)
    if variances.max() < TINY:
        return prototypes
    variances /= variances.max()
    freedom = variances.sum() ** 2 / np.square(variances).sum() / length
    between = power_over_time(shrink(white.means), classes.sizes, bins, length)
    between /= classes.between_freedom
    within = classes.within(between, total)
    within = smoothed(within, freedom * classes.within_freedom)
    ratios = between / within
    quiet = np.minimum(LOUD * np.median(within) / within, 1)
    excess = (
        over_time(length).fit(ratios, np.full(length, freedom * classes.between_freedom)).excess
    )
    excess += 1e-9
    steady = excess.mean() / (1 + excess.mean())
    waves = waves_of(prototypes, bins, length)
    waves *= quiet * excess / (1 + excess) / steady
    return spectra_of(waves, bins, dtype=waves.dtype.type)

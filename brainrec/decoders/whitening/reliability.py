"""Where, along frequency or time, a variance exceeds that of noise.

The excess is fitted as a sum of bumps of every width. Each is an average over all candidates,
weighted by their evidence, so a sharp peak is found as such and a doubtful one stays small.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.compiled import kernel

MOST_BUMPS = 8
REACH = 3  # In SDs.
# The next three were tuned on simulated weak signals, and on a few real trials of each kind.
NARROWEST = 1.0  # A bump's SD, in points.
# Evoked responses are mostly slow, so a spectral bump's prior falls with its centre over its width.
SLOW_PREFERENCE = 2.0
# Over time, the prior odds of no bump against all the bumps of one width.
STEADY_PREFERENCE = 3.0
FINEST_TIME_STEPS = 64


@dataclass(frozen=True, eq=False)
class Profile:
    """`excess` is in units of the noise variance; `evidence` is its log Bayes factor."""

    excess: Floats
    evidence: float


@dataclass(frozen=True, eq=False)
class Bumps:
    """Bump k begins at point `firsts[k]`, and has `heights[bounds[k] : bounds[k + 1]]`."""

    firsts: Ints
    bounds: Ints
    heights: Floats
    log_prior: Floats

    def fit(self, ratios: Floats, freedom: Floats, *, presumed: bool = True) -> Profile:
        """`ratios` are variances over the noise's, each with these degrees of freedom.

        `presumed` takes it that there is some excess, and only asks where.
        """
        bumps = self.firsts, self.bounds, self.heights, self.log_prior
        return Profile(*_fit(*bumps, ratios, freedom + 1e-9, presumed))


@kernel
def _fit(
    firsts: Ints,
    bounds: Ints,
    heights: Floats,
    log_prior: Floats,
    ratios: Floats,
    freedom: Floats,
    presumed: bool,
) -> tuple[Floats, float]:
    count = len(firsts)
    pooled, sizes, log_odds = np.empty(count), np.empty(count), np.empty(count)
    excess, evidence = np.zeros(len(ratios)), 0.0
    for turn in range(MOST_BUMPS):
        precision = freedom / (2 * (1 + excess) ** 2)
        surplus = precision * (ratios - 1 - excess)
        for k in range(count):
            bump, points = heights[bounds[k] : bounds[k + 1]], slice(firsts[k], None)
            score, information = _sums(bump, surplus[points], precision[points])
            if turn == 0:
                score = max(score, 0.0)
                linear, square = _sums(bump, freedom[points], freedom[points])
                pooled[k] = linear**2 / square
            sizes[k] = score / information
            # A variance is skewed where the freedom is small: this is a gamma's likelihood ratio.
            change = max(score * np.sqrt(2 / (information * pooled[k])), -0.9)
            log_odds[k] = pooled[k] / 2 * (change - np.log1p(change)) + log_prior[k] - 1
        odds = np.exp(log_odds - log_odds.max())
        total = log_odds.max() + np.log(odds.sum())
        if turn == 0:
            evidence = total
        belief = 1.0 if presumed and turn == 0 else 1 / (1 + np.exp(-total))
        steps = odds * sizes * (belief / odds.sum())
        for k in range(count):
            bump, raised = heights[bounds[k] : bounds[k + 1]], excess[firsts[k] :]
            for point in range(len(bump)):
                raised[point] += steps[k] * bump[point]
        excess = np.maximum(excess, 0)
        if total < 0:
            break
    return excess, evidence


@kernel
def _sums(bump: Floats, by_height: Floats, by_square: Floats) -> tuple[float, float]:
    """One array weighted by the bump's heights, and another by their squares."""
    linear = square = 0.0
    for point in range(len(bump)):
        linear += bump[point] * by_height[point]
        square += bump[point] ** 2 * by_square[point]
    return linear, square


@lru_cache(maxsize=8)
def over_frequency(points: int) -> Bumps:
    return _bumps(points, NARROWEST, flat_odds=1, slow_preference=SLOW_PREFERENCE)


@lru_cache(maxsize=8)
def over_time(points: int) -> Bumps:
    narrowest = max(NARROWEST, points / FINEST_TIME_STEPS)
    return _bumps(points, narrowest, flat_odds=STEADY_PREFERENCE, slow_preference=0)


def _bumps(points: int, width: float, *, flat_odds: float, slow_preference: float) -> Bumps:
    firsts, heights, priors = [0], [np.ones(points)], [np.array([flat_odds])]
    while width < points / 2:
        centres, reach = np.arange(0, points, int(width)), int(REACH * width)
        for centre in centres.tolist():
            covered = np.arange(max(centre - reach, 0), min(centre + reach + 1, points))
            firsts.append(covered[0])
            heights.append(np.exp(-0.5 * ((covered - centre) / width) ** 2))
        prior = (width / (centres + width)) ** slow_preference
        priors.append(prior / prior.sum())
        width *= 2
    bounds, prior = np.cumsum([0, *map(len, heights)]), np.concatenate(priors)
    return Bumps(np.array(firsts), bounds, np.concatenate(heights), np.log(prior / prior.sum()))

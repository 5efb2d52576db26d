"""Where, along frequency or time, a variance exceeds that of noise.

The excess is fitted as a sum of bumps of every width. Each is an average over all candidates,
weighted by their evidence, so a sharp peak is found as such and a doubtful one stays small.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse

from brainrec.arrays import Floats

MOST_BUMPS = 8
NARROWEST = 0.5  # A bump's SD, in points.
REACH = 3  # In SDs.
# Evoked responses are mostly slow, so a spectral bump's prior falls with its centre over its width.
SLOW_PREFERENCE = 1.5
# Over time, the prior odds of no bump against all the bumps of one width.
STEADY_PREFERENCE = 8.0
FINEST_TIME_STEPS = 64


@dataclass(frozen=True, eq=False)
class Profile:
    """`excess` is in units of the noise variance; `evidence` is its log Bayes factor."""

    excess: Floats
    evidence: float


@dataclass(frozen=True, eq=False)
class Bumps:
    """Sparse (bump, point) heights, their squares and their transpose."""

    heights: Any
    squares: Any
    transposed: Any
    log_prior: Floats

    def fit(self, ratios: Floats, freedom: Floats, *, presumed: bool = True) -> Profile:
        """`ratios` are variances over the noise's, each with these degrees of freedom.

        `presumed` takes it that there is some excess, and only asks where.
        """
        freedom = freedom + 1e-9
        pooled = (self.heights @ freedom) ** 2 / (self.squares @ freedom)
        excess, evidence = np.zeros(len(ratios)), 0.0
        for bump in range(MOST_BUMPS):
            precision = freedom / (2 * (1 + excess) ** 2)
            error = (self.squares @ precision) ** -0.5
            z = self.heights @ (precision * (ratios - 1 - excess)) * error
            z = z if bump else np.maximum(z, 0)
            # A variance is skewed where the freedom is small: this is a gamma's likelihood ratio.
            change = np.maximum(z * np.sqrt(2 / pooled), -0.9)
            log_odds = pooled / 2 * (change - np.log1p(change)) + self.log_prior - 1
            odds = np.exp(log_odds - log_odds.max())
            total = log_odds.max() + np.log(odds.sum())
            evidence = evidence if bump else total
            belief = 1 if presumed and not bump else np.exp(-np.logaddexp(0, -total))
            step = self.transposed @ (odds * z * error) * (belief / odds.sum())
            excess = np.maximum(excess + step, 0)
            if total < 0:
                break
        return Profile(excess, evidence)


@lru_cache(maxsize=8)
def over_frequency(points: int) -> Bumps:
    return _bumps(points, NARROWEST, flat_odds=1, slow_preference=SLOW_PREFERENCE)


@lru_cache(maxsize=8)
def over_time(points: int) -> Bumps:
    narrowest = max(NARROWEST, points / FINEST_TIME_STEPS)
    return _bumps(points, narrowest, flat_odds=STEADY_PREFERENCE, slow_preference=0)


def _bumps(points: int, width: float, *, flat_odds: float, slow_preference: float) -> Bumps:
    heights, priors = [scipy.sparse.csr_array(np.ones((1, points)))], [np.array([flat_odds])]
    while width < points / 2:
        centres = np.arange(0, points, max(int(width), 1))
        offsets = np.arange(-int(REACH * width), int(REACH * width) + 1)
        row, offset = np.nonzero(np.isin(centres[:, None] + offsets, np.arange(points)))
        values = np.exp(-0.5 * (offsets[offset] / width) ** 2)
        where = row, centres[row] + offsets[offset]
        heights.append(scipy.sparse.csr_array((values, where), shape=(len(centres), points)))
        prior = (width / (centres + width)) ** slow_preference
        priors.append(prior / prior.sum())
        width *= 2
    stacked, prior = scipy.sparse.vstack(heights, format="csr"), np.concatenate(priors)
    return Bumps(stacked, stacked.power(2), stacked.T.tocsr(), np.log(prior / prior.sum()))

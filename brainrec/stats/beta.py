"""Suppes's beta distribution, fitted by moments to the best counts of relabelled searches."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from brainrec.stats.checks import check_count
from brainrec.stats.tails import LN10, log_beta_above, log_beta_density


@dataclass(frozen=True)
class BetaFit:
    """An extrapolation of the null's tail (equations 7 to 11). It can understate p.

    Both figures are None at a perfect score, where any beta's tail is 0 although p is not. The
    rectangle is also None where the density still rises beyond the score, as it is no bound there.
    """

    a: float
    b: float
    log10_p: float | None
    log10_rectangle_bound: float | None


def beta_fit(null: ArrayLike, tests: int, correct: int) -> BetaFit | None:
    """Fit the null's best counts. None if no beta has their mean and SD."""
    counts = np.asarray(null, dtype=np.float64)
    if counts.size < 2:
        return None
    return beta_from_moments(float(counts.mean()), float(counts.std(ddof=1)), tests, correct)


def beta_from_moments(mean: float, sd: float, tests: int, correct: int) -> BetaFit | None:
    """As `beta_fit`, from the null's mean and SD in counts."""
    check_count("correct", correct, 0, tests)
    largest_variance = mean * (tests - mean)
    if not 0 < sd**2 < largest_variance:
        return None
    concentration = largest_variance / sd**2 - 1
    a, b = concentration * mean / tests, concentration * (1 - mean / tests)
    if correct == tests:
        return BetaFit(a, b, None, None)
    rate = correct / tests
    return BetaFit(a, b, log_beta_above(rate, a, b) / LN10, _log10_rectangle(rate, a, b))


def _log10_rectangle(rate: float, a: float, b: float) -> float | None:
    falls_from_here = rate > 0 and b >= 1 and (a - 1) * (1 - rate) <= (b - 1) * rate
    if not falls_from_here:
        return None
    return (float(log_beta_density(rate, a, b)) + math.log1p(-rate)) / LN10

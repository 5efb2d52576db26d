"""Suppes's two statistics of a search's best count.

The extreme statistic takes it for the largest of r independent binomial counts (equations 3 to 6).
The beta distribution is fitted to the best counts of relabelled searches (equations 7 to 11).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from brainrec.arrays import Floats, Ints
from brainrec.stats.binomial import (
    LN10,
    check_count,
    check_design,
    check_score,
    likely_counts,
    log_at_least,
    log_at_most,
    log_beta_above,
    log_beta_density,
    log_binomial,
)

_LOG_UNDERFLOW = -750.0
# Below exp of this, log(1 + x) and 1 - exp(-x) both equal x in float64.
_LOG_NEGLIGIBLE = -40.0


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


@dataclass(frozen=True)
class Extreme:
    """The best count that guessing reaches, and the observed count's distance from it in SDs.

    `z` is None where guessing is certain to score perfectly, so that the SD is 0. `log10_p` is
    None where the test samples are not independent.
    """

    mean: float
    sd: float
    z: float | None
    log10_p: float | None


def extreme_statistic(
    correct: int, tests: int, chance: float, recipes: int, *, independent: bool = True
) -> Extreme:
    """Compare the best count of a search with the best of `recipes` independent guessers.

    Parameters
    ----------
    correct : int
        The best recipe's number of test samples recognised.
    tests : int
        The number of test samples.
    chance : float
        The rate of guessing, from 0 to 1.
    recipes : int
        How many recipes were tried.
    independent : bool, default: True
        Whether the test samples are. If not, no p is given.

    Returns
    -------
    Extreme
        The ``mean`` and ``sd`` of the best count by chance, the distance ``z``, and ``log10_p``.
    """
    check_score(correct, tests, chance, recipes)
    counts, probabilities = _distribution(tests, chance, recipes)
    # Moments about the mode keep their digits when nearly all the mass is on one count.
    mode = int(counts[probabilities.argmax()])
    shift = float(probabilities @ (counts - mode))
    sd = math.sqrt(probabilities @ (counts - mode - shift) ** 2)
    return Extreme(
        mean=mode + shift,
        sd=sd,
        z=float(correct - mode - shift) / sd if sd else None,
        log10_p=_log_best_at_least(correct, tests, chance, recipes) / LN10 if independent else None,
    )


def extreme_distribution(tests: int, chance: float, recipes: int) -> Floats:
    """The probability of each best count from 0 to `tests` (equation 6).

    Parameters
    ----------
    tests, chance, recipes
        As in `extreme_statistic`.

    Returns
    -------
    ndarray, shape (tests + 1,)
    """
    check_design(tests, chance, recipes)
    counts, probabilities = _distribution(tests, chance, recipes)
    everywhere = np.zeros(int(tests) + 1)
    everywhere[counts] = probabilities
    return everywhere


def _log_best_at_least(correct: int, tests: int, chance: float, recipes: int) -> float:
    """log(1 - P(X < correct)^recipes), which is equation 5."""
    log_tail = log_at_least(correct, tests, chance)
    log_union = math.log(recipes) + log_tail
    if log_union < _LOG_NEGLIGIBLE:
        return log_union
    if log_tail < -1:
        log_all_below = recipes * math.log1p(-math.exp(log_tail))
    else:
        log_all_below = recipes * log_at_most(correct - 1, tests, chance)
    if log_all_below < -1:
        return math.log1p(-math.exp(log_all_below)) + 0.0  # never the negative zero
    return math.log(-math.expm1(log_all_below))


def _distribution(tests: int, chance: float, recipes: int) -> tuple[Ints, Floats]:
    counts = likely_counts(tests, chance, log_rest=_LOG_UNDERFLOW - math.log(recipes))
    log_each = log_binomial(counts, tests, chance)
    log_below = np.logaddexp.accumulate(np.r_[-np.inf, log_each[:-1]])
    # steps[i] is r log(P(X <= k) / P(X < k)), so those above k sum to -log P(Y <= k). Nothing
    # near 1 is ever subtracted from 1.
    with np.errstate(over="ignore"):
        steps = float(recipes) * np.logaddexp(0, log_each - log_below)
        above = np.r_[np.cumsum(steps[:0:-1])[::-1], 0]
    return counts, np.exp(-above) * -np.expm1(-steps)


def beta_fit(null: ArrayLike, tests: int, correct: int) -> BetaFit | None:
    """Fit a beta distribution to the null's best counts, by their mean and SD.

    Parameters
    ----------
    null : array_like, shape (relabelling,)
        The best count under each relabelling, such as ``result.permutation.null``.
    tests : int
        The number of test samples.
    correct : int
        The best count under the true labels.

    Returns
    -------
    BetaFit or None
        Its ``a`` and ``b``, and ``log10_p``, which can understate p. None if no beta fits.
    """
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

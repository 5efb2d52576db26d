"""Suppes's extreme statistic: the largest of r independent binomial counts (equations 3 to 6)."""

import math
from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.stats.checks import check_design, check_score
from brainrec.stats.tails import LN10, likely_counts, log_at_least, log_at_most, log_binomial

_LOG_UNDERFLOW = -750.0
# Below exp of this, log(1 + x) and 1 - exp(-x) both equal x in float64.
_LOG_NEGLIGIBLE = -40.0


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
    """Compare the best count of a search with the best of `recipes` independent guessers."""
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
    """The probability of each best count from 0 to `tests` (equation 6)."""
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

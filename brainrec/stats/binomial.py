"""Counts correct: which make sense, and their binomial and beta probabilities.

Probabilities are natural logarithms, and stay right where the probability itself underflows.
"""

import math

import numpy as np
from numpy.polynomial.laguerre import laggauss
from numpy.typing import ArrayLike
from scipy import special

from brainrec.arrays import Floats, Ints
from brainrec.errors import SettingError

MOST_TESTS = 10**9
MOST_RECIPES = 1e300
LN10 = math.log(10)
# Well clear of underflow, where SciPy's incomplete beta function loses digits and then gives 0.
_SMALLEST_TRUSTED = 1e-200
_LAGUERRE = laggauss(16)


def check_count(name: str, value: float, least: int, most: float) -> None:
    if not least <= value <= most or value != int(value):
        raise SettingError(f"{name} is {value}. Give a whole number from {least:,} to {most:,}.")


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise SettingError(
            f"{name} is {value}. Give a share above 0 and below 1, such as 0.25 for 25%."
        )


def check_design(tests: int, chance: float, recipes: int = 1) -> None:
    check_count("tests", tests, 1, MOST_TESTS)
    check_probability("chance", chance)
    check_count("recipes", recipes, 1, MOST_RECIPES)


def check_score(correct: int, tests: int, chance: float, recipes: int = 1) -> None:
    check_design(tests, chance, recipes)
    check_count("correct", correct, 0, tests)


def log_beta_density(x: ArrayLike, a: ArrayLike, b: ArrayLike) -> Floats:
    rising = special.xlogy(np.subtract(a, 1), x)
    falling = special.xlog1py(np.subtract(b, 1), np.negative(x))
    return rising + falling - special.betaln(a, b)


def log_beta_below(x: float, a: float, b: float) -> float:
    """log P(Z <= x) for Z ~ Beta(a, b)."""
    if x <= 0:
        return -math.inf
    direct = special.betainc(a, b, x)
    return math.log(direct) if direct > _SMALLEST_TRUSTED else _log_far_tail(x, a, b)


def log_beta_above(x: float, a: float, b: float) -> float:
    """log P(Z >= x) for Z ~ Beta(a, b)."""
    direct = special.betaincc(a, b, x)
    return math.log(direct) if direct > _SMALLEST_TRUSTED else log_beta_below(1 - x, b, a)


def log_beta_between(low: float, high: float, a: float, b: float) -> float:
    """log P(low <= Z <= high), as a difference of the two smaller tails."""
    if low > a / (a + b):
        whole, beyond = log_beta_above(low, a, b), log_beta_above(high, a, b)
    else:
        whole, beyond = log_beta_below(high, a, b), log_beta_below(low, a, b)
    return whole + math.log(-math.expm1(beyond - whole))


def _log_far_tail(x: float, a: float, b: float) -> float:
    # With t = x exp(-u), a far tail's integrand is exp(-decay u) times a nearly flat factor,
    # which is the case that Gauss-Laguerre quadrature is exact for.
    nodes, weights = _LAGUERRE
    odds = x / (1 - x)
    decay = a - (b - 1) * odds
    u = nodes / decay
    flat = np.exp(nodes - a * u + (b - 1) * np.log1p(-odds * np.expm1(-u)))
    return float(log_beta_density(x, a, b)) + math.log(x) + math.log(weights @ flat / decay)


def log_choose(n: ArrayLike, k: ArrayLike) -> Floats:
    """log C(n, k) for whole numbers; -inf where k exceeds n."""
    rest = np.subtract(n, k)
    ways = special.gammaln(np.add(n, 1)) - special.gammaln(np.add(k, 1))
    return ways - special.gammaln(rest + 1)


def log_binomial(count: ArrayLike, tests: int, rate: float) -> Floats:
    """log P(X = count) for X ~ Binomial(tests, rate)."""
    misses = np.subtract(tests, count)
    return log_choose(tests, count) + special.xlogy(count, rate) + special.xlog1py(misses, -rate)


def log_at_least(count: int, tests: int, rate: float) -> float:
    """log P(X >= count) for X ~ Binomial(tests, rate)."""
    if count <= 0:
        return 0.0
    return -math.inf if count > tests else log_beta_below(rate, count, tests - count + 1)


def log_at_most(count: int, tests: int, rate: float) -> float:
    """log P(X <= count) for X ~ Binomial(tests, rate)."""
    if count >= tests:
        return 0.0
    return -math.inf if count < 0 else log_beta_above(rate, count + 1, tests - count)


def likely_counts(tests: int, rate: float, *, log_rest: float) -> Ints:
    """A run of counts with less than exp(log_rest) of the binomial beyond either end."""
    # Bernstein's inequality.
    reach = math.sqrt(-2 * log_rest * tests * rate * (1 - rate)) - 2 * log_rest / 3
    mean = tests * rate
    return np.arange(max(0, math.floor(mean - reach)), min(tests, math.ceil(mean + reach)) + 1)

"""Bayes factors for a binomial count, under the priors that Dobyns and Jefferys debate.

Every factor is B = P(count | chance) / P(count | alternative), as a base-10 logarithm. A negative
value is evidence against chance. The count must come from one recipe fixed in advance, on
independent test samples: neither a search's best count nor a cross-validated one is binomial.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from brainrec.arrays import Floats
from brainrec.errors import SettingError
from brainrec.stats.binomial import (
    LN10,
    check_probability,
    check_score,
    log_beta_between,
    log_binomial,
    log_choose,
)

_CURVE_POINTS = 60


@dataclass(frozen=True, eq=False)
class FactorCurve:
    """B over the widths of one family of priors, and the width least kind to chance."""

    widths: Floats
    log10_factors: Floats
    posterior_null: Floats
    smallest_at_width: float
    log10_smallest: float


@dataclass(frozen=True, eq=False, kw_only=True)
class BayesFactors:
    """B under each family of priors. Posteriors put `null_mass` of the prior on chance.

    uniform: every rate from 0 to 1 alike. smallest: all the prior on the observed rate, which no
    prior can beat. point: all of it on `point_rate`, if one was given. one_sided: uniform from
    chance to chance + width / 2. symmetric: uniform on chance ± width / 2, cut off at 0 and 1.
    beta: with its mean at chance, and the SD of a rectangle of that width.
    """

    correct: int
    tests: int
    chance: float
    null_mass: float
    log10_uniform: float
    uniform_posterior_null: float
    log10_smallest: float
    point_rate: float | None
    log10_point: float | None
    one_sided: FactorCurve
    symmetric: FactorCurve
    beta: FactorCurve


def bayes_factors(
    correct: int,
    tests: int,
    chance: float,
    *,
    null_mass: float = 0.5,
    point_rate: float | None = None,
) -> BayesFactors:
    """Weigh chance against every family of alternatives, over the widths that matter.

    Parameters
    ----------
    correct, tests : int
        Of so many independent test samples, how many one recipe fixed in advance recognised.
    chance : float
        The rate of guessing, from 0 to 1.
    null_mass : float, default: 0.5
        The prior probability of chance, for the posteriors.
    point_rate : float, optional
        A rate predicted in advance, to weigh against chance.

    Returns
    -------
    BayesFactors
        Base-10 logarithms of B, such as ``log10_uniform``. Below 0 is evidence against chance.
    """
    score = (correct, tests, chance)
    uniform = log10_rectangle_factor(*score, low=0, high=1)
    # A prior much narrower than the standard error cannot be told from chance itself.
    spread = math.sqrt(chance * (1 - chance))
    narrowest = min(spread / math.sqrt(tests), 1 - chance) / 10
    curve = partial(_curve, narrowest=narrowest, null_mass=null_mass)
    if point_rate is not None:
        check_probability("point_rate", point_rate)
    return BayesFactors(
        correct=int(correct),
        tests=int(tests),
        chance=chance,
        null_mass=null_mass,
        log10_uniform=uniform,
        uniform_posterior_null=posterior_null(uniform, null_mass),
        log10_smallest=log10_point_factor(*score, rate=correct / tests),
        point_rate=point_rate,
        log10_point=None if point_rate is None else log10_point_factor(*score, rate=point_rate),
        one_sided=curve(partial(_one_sided, *score), widest=2 * (1 - chance)),
        symmetric=curve(partial(_symmetric, *score), widest=2 * max(chance, 1 - chance)),
        beta=curve(partial(_centred_beta, *score), widest=2 * spread),
    )


def log10_point_factor(correct: int, tests: int, chance: float, *, rate: float) -> float:
    """Chance against one other rate."""
    check_score(correct, tests, chance)
    if not 0 <= rate <= 1:
        raise SettingError(f"rate is {rate}. Give a share from 0 to 1.")
    hits = special.xlogy(correct, chance) - special.xlogy(correct, rate)
    misses = special.xlog1py(tests - correct, -chance) - special.xlog1py(tests - correct, -rate)
    return float(hits + misses) / LN10


def log10_rectangle_factor(
    correct: int, tests: int, chance: float, *, low: float, high: float
) -> float:
    """Chance against a rate that is uniform from `low` to `high`."""
    check_score(correct, tests, chance)
    if not 0 <= low < high <= 1:
        raise SettingError(f"The prior runs from {low} to {high}. Give 0 <= low < high <= 1.")
    log_inside = log_beta_between(low, high, correct + 1, tests - correct + 1)
    log_alternative = log_inside - math.log((tests + 1) * (high - low))
    return (float(log_binomial(correct, tests, chance)) - log_alternative) / LN10


def log10_beta_factor(correct: int, tests: int, chance: float, *, a: float, b: float) -> float:
    """Chance against a Beta(a, b) rate. Dobyns's k-family is a = b = k + 1."""
    check_score(correct, tests, chance)
    if not (0 < a < math.inf and 0 < b < math.inf):
        raise SettingError(f"The prior is Beta({a}, {b}). Give finite a and b above 0.")
    log_ratio = special.betaln(a + correct, b + (tests - correct)) - special.betaln(a, b)
    log_alternative = log_choose(tests, correct) + log_ratio
    return float(log_binomial(correct, tests, chance) - log_alternative) / LN10


def posterior_null(log10_factor: float, null_mass: float) -> float:
    """The probability of chance after the data, given a lump of `null_mass` on it before."""
    check_probability("null_mass", null_mass)
    return float(special.expit(special.logit(null_mass) + log10_factor * LN10))


def _one_sided(correct: int, tests: int, chance: float, width: float) -> float:
    high = min(1, chance + width / 2)
    return log10_rectangle_factor(correct, tests, chance, low=chance, high=high)


def _symmetric(correct: int, tests: int, chance: float, width: float) -> float:
    low, high = max(0, chance - width / 2), min(1, chance + width / 2)
    return log10_rectangle_factor(correct, tests, chance, low=low, high=high)


def _centred_beta(correct: int, tests: int, chance: float, width: float) -> float:
    concentration = 12 * chance * (1 - chance) / width**2 - 1
    a, b = chance * concentration, (1 - chance) * concentration
    return log10_beta_factor(correct, tests, chance, a=a, b=b)


def _curve(
    log10_factor: Callable[[float], float], *, narrowest: float, widest: float, null_mass: float
) -> FactorCurve:
    from scipy.optimize import minimize_scalar

    widths = np.geomspace(narrowest, widest, _CURVE_POINTS)
    factors = np.array([log10_factor(width) for width in widths])
    lowest = int(factors.argmin())
    around = widths[max(lowest - 1, 0) : lowest + 2]
    refined = minimize_scalar(
        log10_factor, bounds=(around[0], around[-1]), options={"xatol": around[0] * 1e-6}
    )
    smallest, width = min((refined.fun, refined.x), (factors[lowest], widths[lowest]))
    posteriors = np.array([posterior_null(factor, null_mass) for factor in factors])
    return FactorCurve(widths, factors, posteriors, float(width), float(smallest))

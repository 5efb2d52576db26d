"""What a study can show, and how often its analyst goes wrong, before anything is recorded.

The formulas take test samples to be independent and recipes to be independent guessers, of which
one recognises at the true rate. The permutation test can need a slightly different count.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import betainc, gammaln

from brainrec.arrays import Bools, Floats, Ints
from brainrec.errors import SettingError
from brainrec.stats.bayes import log10_rectangle_factor
from brainrec.stats.binomial import (
    MOST_TESTS,
    check_count,
    check_design,
    check_probability,
    likely_counts,
    log_at_least,
    log_at_most,
    log_binomial,
)
from brainrec.stats.extreme import extreme_statistic
from brainrec.stats.permutation import largest_log_moments, log10_bound_from_moments

MOST_CLASSES = 10**6
LARGEST_SIZE = 10_000
MOST_LOOKS = 10_000
_LOG_LEFT_OUT = -40.0

# Given a number of test samples, the counts at which chance is kept.
Rule = Callable[[int], range]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a design needs. A count or size is None where none will do, or no rate was given.

    `count_needed` is significant by the extreme statistic, and `count_proven` by the permutation
    test whatever the data. The sizes each reach `target_power` with the other held as it is.
    """

    classes: int
    tests_per_class: int
    tests: int
    recipes: int
    alpha: float
    best_by_luck: float
    count_needed: int | None
    count_proven: int | None
    rate: float | None
    power: float | None
    target_power: float
    tests_per_class_needed: int | None
    classes_needed: int | None


def plan_study(
    *,
    classes: int,
    tests_per_class: int,
    recipes: int,
    rate: float | None = None,
    alpha: float = 0.05,
    target_power: float = 0.8,
) -> Plan:
    """The count that a design needs and, given the true recognition rate, its power and size.

    Parameters
    ----------
    classes, tests_per_class : int
        The number of classes, and of test samples in each.
    recipes : int
        The size of the search; 1 for a recipe fixed in advance.
    rate : float, optional
        The share of test samples that you expect to be recognised.
    alpha : float, default: 0.05
        The significance level.
    target_power : float, default: 0.8
        The power that the sizes are to reach.

    Returns
    -------
    Plan
        Its ``count_needed`` and, with a rate, its ``power`` and ``tests_per_class_needed``.
    """
    check_count("classes", classes, 2, MOST_CLASSES)
    check_count("tests_per_class", tests_per_class, 1, MOST_TESTS)
    check_probability("target_power", target_power)
    classes, tests_per_class = int(classes), int(tests_per_class)
    tests, chance = classes * tests_per_class, 1 / classes
    needed = count_needed(tests, chance, recipes, alpha=alpha)
    if not _can_reach(alpha, classes, tests_per_class):
        needed = None
    power = more_tests = more_classes = None
    if rate is not None:
        _check_rate(rate, classes)
        power = float(_powers(classes, tests_per_class, recipes, rate, alpha))
        more_tests = _size_needed(
            lambda size: _powers(classes, size, recipes, rate, alpha), 1, target_power
        )
        more_classes = _size_needed(
            lambda size: _powers(size, tests_per_class, recipes, rate, alpha), 2, target_power
        )
    return Plan(
        classes=classes,
        tests_per_class=tests_per_class,
        tests=tests,
        recipes=recipes,
        alpha=alpha,
        best_by_luck=extreme_statistic(0, tests, chance, recipes).mean,
        count_needed=needed,
        count_proven=_count_proven(classes, tests_per_class, recipes, alpha),
        rate=rate,
        power=power,
        target_power=target_power,
        tests_per_class_needed=more_tests,
        classes_needed=more_classes,
    )


def count_needed(tests: int, chance: float, recipes: int, *, alpha: float = 0.05) -> int | None:
    """The smallest best count with an extreme-statistic p of at most `alpha`.

    Parameters
    ----------
    tests, chance, recipes
        As in `extreme_statistic`.
    alpha : float, default: 0.05

    Returns
    -------
    int or None
        None if not even a perfect score would do.
    """
    check_design(tests, chance, recipes)
    check_probability("alpha", alpha)
    needed = int(_counts_needed(np.array(int(tests)), chance, recipes, alpha))
    return needed if needed <= tests else None


def _counts_needed(tests: Ints, chance: Floats | float, recipes: int, alpha: float) -> Ints:
    """Bisect for many designs at once. SciPy's binom.isf fails at levels below 1e-16."""
    level_of_each = -math.expm1(math.log1p(-alpha) / recipes)
    too_few, enough = np.zeros_like(tests), tests + 1
    while np.any(enough - too_few > 1):
        middle = (too_few + enough) // 2
        significant = _at_least(middle, tests, chance) <= level_of_each
        too_few, enough = np.where(significant, (too_few, middle), (middle, enough))
    return enough


def _at_least(count: Ints, tests: Ints, rate: Floats | float) -> Floats:
    return np.where(count > tests, 0, betainc(count, tests - count + 1, rate))


def _check_rate(rate: float, classes: int) -> None:
    if not 1 / classes < rate <= 1:
        raise SettingError(
            f"rate is {rate}. Give the share that you expect to be recognised: above chance, "
            f"which is {1 / classes:.4g} with {classes} classes, and at most 1."
        )


def _count_proven(classes: int, tests_per_class: int, recipes: int, alpha: float) -> int | None:
    moments = largest_log_moments([[tests_per_class] * classes])
    counts = range(classes * tests_per_class + 1)
    proven = bisect_left(
        counts,
        True,
        key=lambda k: log10_bound_from_moments(k, recipes, moments) <= math.log10(alpha),
    )
    return proven if proven in counts else None


def _can_reach(alpha: float, classes: Ints | int, tests_per_class: Ints | int) -> Bools:
    """No permutation p is below 1 over the number of distinct relabellings."""
    log_ways = gammaln(classes * tests_per_class + 1) - classes * gammaln(tests_per_class + 1)
    # 3 test samples in each of 2 classes give 0.05 exactly, which rounding must not lose.
    return log_ways + math.log(alpha) > -1e-9


def _powers(
    classes: Ints | int, per_class: Ints | int, recipes: int, rate: float, alpha: float
) -> Floats:
    tests = np.multiply(classes, per_class)
    needed = _counts_needed(tests, 1 / classes, recipes, alpha)
    return _at_least(needed, tests, rate) * _can_reach(alpha, classes, per_class)


def _size_needed(powers: Callable[[Ints], Floats], least: int, target: float) -> int | None:
    """Power rises in a sawtooth, so find the size from which it stays at or above the target."""
    needed, start = least, least
    while start <= LARGEST_SIZE:
        sizes = np.arange(start, 2 * start + 16)
        short = sizes[powers(sizes) < target]
        if not len(short):
            return needed
        needed, start = int(short[-1]) + 1, int(sizes[-1]) + 1
    return None


@dataclass(frozen=True)
class RuleErrors:
    """Type I: rejecting chance when it is true. Type II: failing to find a true rate above it.

    `type_1_stopping` is type I for someone who looks after each batch and stops at a rejection.
    A rejection in the wrong direction counts as type II, which is None if no rate was given.
    """

    type_1: float
    type_2: float | None
    type_1_stopping: float


@dataclass(frozen=True, kw_only=True)
class ErrorRates:
    """The errors of both rules, for one recipe fixed in advance."""

    alpha: float
    threshold: float
    looks: int
    classical: RuleErrors
    bayesian: RuleErrors


def error_rates(
    tests: int,
    chance: float,
    *,
    rate: float | None = None,
    alpha: float = 0.05,
    threshold: float = 0.1,
    looks: int = 1,
) -> ErrorRates:
    """How often a classical and a Bayesian analyst of one count go wrong (Dobyns's Table I).

    Parameters
    ----------
    tests : int
        The number of independent test samples.
    chance : float
        The rate of guessing, from 0 to 1.
    rate : float, optional
        The true rate, for type II errors.
    alpha : float, default: 0.05
        The classical rule rejects chance when either tail is at most half of this.
    threshold : float, default: 0.1
        The Bayesian rule rejects it when the Bayes factor against a uniform prior is below this.
    looks : int, default: 1
        The data come in so many equal batches, and the analyst may stop after each.

    Returns
    -------
    ErrorRates
        For the ``classical`` and ``bayesian`` rules: ``type_1``, ``type_2``, ``type_1_stopping``.
    """
    check_design(tests, chance)
    check_probability("alpha", alpha)
    check_count("looks", looks, 1, min(tests, MOST_LOOKS))
    if rate is not None and not chance < rate <= 1:
        raise SettingError(f"rate is {rate}. Give a share above chance ({chance:.4g}), up to 1.")
    if not 0 < threshold <= 1:
        raise SettingError(f"threshold is {threshold}. Give a Bayes factor above 0, up to 1.")
    errors = partial(_errors, tests=int(tests), chance=chance, rate=rate, looks=int(looks))
    return ErrorRates(
        alpha=alpha,
        threshold=threshold,
        looks=looks,
        classical=errors(partial(_classical_keeps, chance=chance, alpha=alpha)),
        bayesian=errors(partial(_bayesian_keeps, chance=chance, threshold=threshold)),
    )


def _classical_keeps(tests: int, *, chance: float, alpha: float) -> range:
    level, counts = math.log(alpha / 2), range(tests + 1)
    return range(
        bisect_left(counts, True, key=lambda count: log_at_most(count, tests, chance) > level),
        bisect_left(counts, True, key=lambda count: log_at_least(count, tests, chance) <= level),
    )


def _bayesian_keeps(tests: int, *, chance: float, threshold: float) -> range:
    def rejects(count: int) -> bool:
        factor = log10_rectangle_factor(count, tests, chance, low=0, high=1)
        # A factor can equal the threshold exactly (1 test sample, 2 classes), and is then kept.
        return factor < math.log10(threshold) - 1e-12

    # The factor is largest, and at least 1, at the binomial's mode.
    mode, counts = math.floor((tests + 1) * chance), range(tests + 1)
    return range(
        bisect_left(counts, True, hi=mode, key=lambda count: not rejects(count)),
        bisect_left(counts, True, lo=mode, key=rejects),
    )


def _errors(rule: Rule, *, tests: int, chance: float, rate: float | None, looks: int) -> RuleErrors:
    kept = rule(tests)
    below, above = (
        log_at_most(kept.start - 1, tests, chance),
        log_at_least(kept.stop, tests, chance),
    )
    type_1 = math.exp(below) + math.exp(above)
    return RuleErrors(
        type_1=type_1,
        type_2=None if rate is None else math.exp(log_at_most(kept.stop - 1, tests, rate)),
        type_1_stopping=type_1 if looks == 1 else _ever_rejected(rule, tests, chance, looks),
    )


def _ever_rejected(rule: Rule, tests: int, chance: float, looks: int) -> float:
    """Carry the count's distribution from look to look, taking out the studies that stop."""
    from scipy.signal import convolve

    running, lowest, stopped = np.ones(1), 0, 0.0
    for before, now in pairwise(tests * look // looks for look in range(looks + 1)):
        gains = likely_counts(now - before, chance, log_rest=_LOG_LEFT_OUT)
        running = convolve(running, np.exp(log_binomial(gains, now - before, chance))).clip(0)
        lowest += int(gains[0])
        kept = rule(now)
        first, stop = max(kept.start - lowest, 0), max(kept.stop - lowest, 0)
        stopped += float(running[:first].sum() + running[stop:].sum())
        running, lowest = running[first:stop], lowest + first
        if not len(running):
            break
    return min(stopped, 1.0)

"""What a study can show, worked out before anything is recorded.

The formulas take test samples to be independent and recipes to be independent guessers, of which
one recognises at the true rate. The permutation test can need a slightly different count.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaln

from brainrec.arrays import Bools, Floats, Ints
from brainrec.errors import SettingError
from brainrec.stats.bound import largest_log_moments, log10_bound_from_moments
from brainrec.stats.checks import MOST_TESTS, check_count, check_design, check_probability
from brainrec.stats.extreme import extreme_statistic

MOST_CLASSES = 10**6
LARGEST_SIZE = 10_000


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
    """The count that a design needs and, given the true recognition rate, its power and size."""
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
    """The smallest best count with an extreme-statistic p of at most `alpha`, if there is one."""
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

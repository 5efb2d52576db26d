"""How often a classical and a Bayesian analyst of one binomial count go wrong (Dobyns's Table I).

The classical rule rejects chance when either tail is at most alpha / 2. The Bayesian rule rejects
it when the Bayes factor against a uniform alternative is below a threshold.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from brainrec.errors import SettingError
from brainrec.stats.bayes import log10_rectangle_factor
from brainrec.stats.checks import check_count, check_design, check_probability
from brainrec.stats.tails import likely_counts, log_at_least, log_at_most, log_binomial

MOST_LOOKS = 10_000
_LOG_NEGLIGIBLE = -40.0

# Given a number of test samples, the counts at which chance is kept.
Rule = Callable[[int], range]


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
    """Exact binomial error rates, with `looks` equal batches for optional stopping."""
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
        gains = likely_counts(now - before, chance, log_rest=_LOG_NEGLIGIBLE)
        running = convolve(running, np.exp(log_binomial(gains, now - before, chance))).clip(0)
        lowest += int(gains[0])
        kept = rule(now)
        first, stop = max(kept.start - lowest, 0), max(kept.stop - lowest, 0)
        stopped += float(running[:first].sum() + running[stop:].sum())
        running, lowest = running[first:stop], lowest + first
        if not len(running):
            break
    return min(stopped, 1.0)

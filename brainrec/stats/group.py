"""What several subjects' results say together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from brainrec.arrays import Floats
from brainrec.errors import SettingError
from brainrec.stats.binomial import check_count, check_probability
from brainrec.stats.permutation import PermutationTest, permutation_test

# Weir's rule, that 2 is the 5% point, holds from 4 degrees of freedom.
FEWEST_FOR_T = 5
# Joint relabellings, where every subject's own were all listed.
GROUP_PERMUTATIONS, GROUP_STREAM = 9999, 105
GROUP_HYPOTHESIS = (
    "Each subject's statistic was standardised by its own relabellings, and the subjects' mean was"
    " compared with the same mean under those. The null hypothesis is that the responses are"
    " unrelated to the class in every subject."
)


@dataclass(frozen=True)
class MeanTest:
    """Is the mean of rate minus chance 0? Two-sided p, and the 95% interval of that mean."""

    t: float
    standardized_t: float
    degrees_of_freedom: int
    p_value: float
    low: float
    high: float


@dataclass(frozen=True)
class GroupPermutation:
    """Has any subject an effect? `observed` is their mean statistic, in SDs of each one's null."""

    p_value: float
    observed: float
    permutations: int
    smallest_p: float
    hypothesis: str


@dataclass(frozen=True)
class Prevalence:
    """The share of the population in whom the test would find a true effect (Ince et al. 2021).

    `estimate` is the posterior's mode, `low` to `high` its narrowest 95% interval, and the share
    exceeds `at_least` with probability 95%.
    """

    significant: int
    subjects: int
    alpha: float
    estimate: float
    low: float
    high: float
    at_least: float


@dataclass(frozen=True, kw_only=True)
class Group:
    """`mean_test` is None with fewer than 5 subjects, or if all are equally far from chance."""

    subjects: int
    mean_rate: float
    mean_chance: float
    mean_test: MeanTest | None
    prevalence: Prevalence


def summarise_group(
    rates: ArrayLike, chances: ArrayLike, p_values: ArrayLike, *, alpha: float = 0.05
) -> Group:
    """Combine independent subjects' held-out rates and uncorrected p-values.

    Parameters
    ----------
    rates : array_like, shape (subject,)
        From 0 to 1. Best rates will not do, since they exceed chance on noise.
    chances : float or array_like, shape (subject,)
    p_values : array_like, shape (subject,)
    alpha : float, default: 0.05
        The level at which a subject counts as significant.

    Returns
    -------
    Group
        The ``mean_rate``, a ``mean_test`` from five subjects up, and the ``prevalence``.
    """
    rates, chances = _shares("rates", rates), _shares("chances", chances)
    p_values = _shares("p_values", p_values)
    if not len(rates) or len(p_values) != len(rates) or len(chances) not in (1, len(rates)):
        raise SettingError(
            f"There are {len(rates)} rates, {len(chances)} chances and {len(p_values)} p-values. "
            "Give one of each for every subject, and at least one subject."
        )
    return Group(
        subjects=len(rates),
        mean_rate=float(rates.mean()),
        mean_chance=float(chances.mean()),
        mean_test=_mean_test(rates - chances),
        prevalence=prevalence(int((p_values <= alpha).sum()), len(rates), alpha=alpha),
    )


def group_permutation(tests: Sequence[PermutationTest], *, seed: int = 0) -> GroupPermutation:
    """Test the subjects' mean standardised statistic against their own relabellings.

    Subjects who share a list of stimuli share its accidents, and with one seed they also share
    their sampled relabellings. So those are paired by position, and the others drawn at random.
    """
    rng = np.random.default_rng([seed, GROUP_STREAM])
    sampled = [test.permutations for test in tests if not test.exhaustive]
    count = max(sampled, default=GROUP_PERMUTATIONS)
    means = np.zeros(count + 1)
    for test in tests:
        # The true labels count as one labelling, which keeps the test exact.
        every = test.null if test.exhaustive else np.append(test.null, test.observed)
        paired = not test.exhaustive and test.permutations == count
        null = test.null if paired else rng.choice(every, count)
        if np.ptp(every):
            means += (np.append(test.observed, null) - every.mean()) / every.std() / len(tests)
    means = means.round(9)  # Equal means must tie, in whatever order they were summed.
    p_value = permutation_test(means[0], means[1:], exhaustive=False).p_value
    smallest_p = max(1 / (count + 1), math.prod(test.smallest_p for test in tests))
    return GroupPermutation(
        max(p_value, smallest_p), float(means[0]), count, smallest_p, GROUP_HYPOTHESIS
    )


def standardized_t(t: float, degrees_of_freedom: int) -> float:
    """Weir's t in units of its own SD: 2 or more is significant at 5%, whatever the group size."""
    check_count("degrees_of_freedom", degrees_of_freedom, 3, math.inf)
    return t * math.sqrt((degrees_of_freedom - 2) / degrees_of_freedom)


def prevalence(significant: int, subjects: int, *, alpha: float = 0.05) -> Prevalence:
    """Infer the share with an effect from how many subjects were significant at `alpha`.

    Parameters
    ----------
    significant, subjects : int
        How many were significant, and how many were tested.
    alpha : float, default: 0.05
        The level at which each was tested.

    Returns
    -------
    Prevalence
        The ``estimate``, its 95% interval from ``low`` to ``high``, and the 95% bound ``at_least``.
    """
    check_probability("alpha", alpha)
    check_count("subjects", subjects, 1, 10**6)
    check_count("significant", significant, 0, subjects)
    # A subject is significant with probability alpha + share (1 - alpha). Under a uniform prior on
    # the share, that probability's posterior is a beta cut off below alpha.
    a, b = significant + 1, subjects - significant + 1
    kept = special.betaincc(a, b, alpha)
    if not kept:
        raise SettingError(
            f"{significant} significant subjects of {subjects} are far fewer than chance alone "
            f"gives at alpha {alpha}. Give the level at which each subject was tested."
        )

    def share(probability: ArrayLike) -> Floats:
        return np.clip(np.subtract(probability, alpha) / (1 - alpha), 0, 1)

    def exceeded_with(probability: ArrayLike) -> Floats:
        return share(special.betainccinv(a, b, np.multiply(probability, kept)))

    above = np.linspace(0, 0.05, 501)
    lows, highs = exceeded_with(above + 0.95), exceeded_with(above)
    narrowest = np.argmin(highs - lows)
    return Prevalence(
        significant=significant,
        subjects=subjects,
        alpha=alpha,
        estimate=float(share(significant / subjects)),
        # Adding 0.95 and inverting leaves rounding error where the interval starts at 0.
        low=round(float(lows[narrowest]), 12),
        high=float(highs[narrowest]),
        at_least=float(exceeded_with(0.95)),
    )


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values, in the order given. Valid however the tests depend.

    Parameters
    ----------
    p_values : array_like, shape (test,)

    Returns
    -------
    ndarray, shape (test,)
    """
    p_values = _shares("p_values", p_values)
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def hommel(p_values: ArrayLike) -> float:
    """One p-value for "none of these has an effect", however the tests depend (Hommel 1983)."""
    ordered = np.sort(_shares("p_values", p_values))
    ranks = np.arange(1, len(ordered) + 1)
    return min(1.0, float((ordered / ranks).min() * len(ranks) * (1 / ranks).sum()))


def _mean_test(excess: Floats) -> MeanTest | None:
    # Equal rates can differ by rounding, which would give an enormous t.
    if len(excess) < FEWEST_FOR_T or np.ptp(excess) < 1e-12:
        return None
    freedom = len(excess) - 1
    mean, error = float(excess.mean()), float(excess.std(ddof=1)) / math.sqrt(len(excess))
    t = mean / error
    margin = float(special.stdtrit(freedom, 0.975)) * error
    p_value = float(2 * special.stdtr(freedom, -abs(t)))
    return MeanTest(t, standardized_t(t, freedom), freedom, p_value, mean - margin, mean + margin)


def _shares(name: str, values: ArrayLike) -> Floats:
    shares = np.atleast_1d(np.asarray(values, dtype=np.float64))
    if shares.ndim != 1 or not np.all((shares >= 0) & (shares <= 1)):
        raise SettingError(f"{name} must be a flat list of numbers from 0 to 1, with none missing.")
    return shares

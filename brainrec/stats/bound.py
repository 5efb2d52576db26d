"""A proven upper bound on the permutation p of a whole search, from the design alone.

For one recipe's count X and any j, Markov's inequality gives P(X >= k) <= E[C(X, j)] / C(k, j).
Each binomial moment E[C(X, j)] is replaced by the largest that any predictions could give it, and
the recipes' probabilities are added, so nothing is assumed about how recipes depend on each other.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from brainrec.arrays import Floats
from brainrec.errors import SettingError
from brainrec.stats.checks import MOST_RECIPES, check_count
from brainrec.stats.tails import LN10, log_choose

# Every order gives a bound. Higher ones cost quadratic time and matter only in huge studies.
_HIGHEST_ORDER = 1000
# Rounding must not take a bound that is attained exactly to just below the truth.
_LOG_MARGIN = 1e-9


def log10_bound(
    correct: int,
    recipes: int,
    labels: ArrayLike,
    strata: ArrayLike,
    whole_classes: bool,
    *,
    together: ArrayLike | None = None,
) -> float:
    """Bound the share of all relabellings under which some recipe scores `correct` or more.

    The arrays have an entry per test sample, and mean what they do for `relabellings`: labels are
    permuted within strata, between samples, whole classes, or groups that stay `together`.
    """
    labels, strata = (np.unique(names, return_inverse=True)[1] for names in (labels, strata))
    if labels.shape != strata.shape or not labels.size:
        raise SettingError("Give one label and one stratum for each test sample.")
    check_count("correct", correct, 0, len(labels))
    check_count("recipes", recipes, 1, MOST_RECIPES)
    unit = labels if whole_classes else np.arange(len(labels)) if together is None else together
    units, samples = np.unique(np.stack([strata, labels, unit]), axis=1, return_counts=True)
    classes, sizes = np.unique(units[:2], axis=1, return_counts=True)
    moments = largest_log_moments(np.split(sizes, np.flatnonzero(np.diff(classes[0])) + 1))
    # With t samples in the largest unit, X / t is at most the mean count of one sample drawn from
    # each unit. By Jensen's inequality that count's moments serve for X / t.
    return log10_bound_from_moments(correct / samples.max(), recipes, moments)


def largest_log_moments(class_sizes_by_stratum: Iterable[Iterable[int]]) -> Floats:
    """log of an upper limit on E[C(X, j)], for j from 0, whatever a recipe predicts."""
    alike = Counter(tuple(sorted(map(int, sizes))) for sizes in class_sizes_by_stratum)
    # Strata are independent, so the polynomials E[(1 + x)^X] multiply.
    return _product((_stratum_moments(sizes), times) for sizes, times in alike.items())


def log10_bound_from_moments(count: float, recipes: int, log_moments: Floats) -> float:
    """Markov's inequality at the best order, summed over recipes."""
    whole = math.floor(count)
    orders = np.arange(min(math.ceil(count) + 1, len(log_moments)))
    log_ways = log_choose(whole, orders)
    if part := count - whole:
        # Straight lines between whole counts keep C(x, j) convex, as Jensen's inequality needs.
        above = math.log(part) + log_choose(whole + 1, orders)
        log_ways = np.logaddexp(math.log1p(-part) + log_ways, above)
    log_one = float(np.min(log_moments[orders] - log_ways))
    return min(0.0, (math.log(recipes) + log_one + _LOG_MARGIN) / LN10)


def _stratum_moments(sizes: Sequence[int]) -> Floats:
    """E[C(X, j)] is R_j / (n)_j, where R_j counts the ways to match j samples to like labels."""
    total, largest = sum(sizes), max(sizes)
    orders = np.arange(min(total, _HIGHEST_ORDER) + 1)
    # Between classes of one size, moving a prediction from the more often predicted to the less
    # never lowers R_j, so even predictions are the worst. Smaller classes count as the largest.
    share, extra = divmod(total, len(sizes))
    spread = [(share, len(sizes) - extra), (share + 1, extra)]
    log_matches = _product((_class_matches(m, largest), times) for m, times in spread)
    if min(sizes) < largest:
        # Also, the i-th match in a class of t has t - i labels left: take the j largest of those.
        left = np.concatenate([np.arange(size, 0, -1) for size in sizes])
        greedy = np.r_[0, np.cumsum(np.log(np.sort(left)[::-1]))][orders]
        log_matches = np.minimum(log_matches[orders], log_choose(total, orders) + greedy)
    return log_matches - log_choose(total, orders) - gammaln(orders + 1)


def _class_matches(predicted: int, labelled: int) -> Floats:
    matches = np.arange(min(predicted, labelled, _HIGHEST_ORDER) + 1)
    return log_choose(predicted, matches) + log_choose(labelled, matches) + gammaln(matches + 1)


def _product(powers: Iterable[tuple[Floats, int]]) -> Floats:
    """Multiply powers of polynomials, each given by the logarithms of its coefficients."""
    product = np.zeros(1)
    for factor, exponent in powers:
        while exponent:
            exponent, odd = divmod(exponent, 2)
            if odd:
                product = _multiply(product, factor)
            if exponent:
                factor = _multiply(factor, factor)
    return product


def _multiply(first: Floats, second: Floats) -> Floats:
    short, long = sorted((first, second), key=len)
    product = np.full(len(short) + len(long) - 1, -np.inf)
    for power, coefficient in enumerate(short):
        terms = product[power : power + len(long)]
        np.logaddexp(terms, coefficient + long, out=terms)
    return product[: _HIGHEST_ORDER + 1]

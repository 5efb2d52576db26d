"""The permutation test: its relabellings, its p-value, and a proven upper bound on that.

The bound needs the design alone. For one recipe's count X and any j, Markov's inequality gives
P(X >= k) <= E[C(X, j)] / C(k, j). Each binomial moment E[C(X, j)] is replaced by the largest that
any predictions could give it, and the recipes' probabilities are added, so nothing is assumed about
how recipes depend on each other.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from brainrec.arrays import Floats, Ints, positions_by
from brainrec.errors import SettingError
from brainrec.stats.binomial import LN10, MOST_RECIPES, check_count, log_choose

LEVEL = 0.05
KEYS_AT_ONCE = 2**15  # Random keys sorted in one go: 256 kB, which stays in the cache.
# Every order gives a bound. Higher ones cost quadratic time and matter only in huge studies.
_HIGHEST_ORDER = 1000
# Rounding must not take a bound that is attained exactly to just below the truth.
_LOG_MARGIN = 1e-9


@dataclass(frozen=True, eq=False)
class Relabellings:
    """`labels` is (relabelling, test sample). If `exhaustive`, it holds each one once."""

    labels: Ints
    exhaustive: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class PermutationTest:
    """`null` holds the `statistic` under each relabelling: the best "count", or a summed "margin".

    `p_holm` is `p_value` corrected for the other analyses of a run. `remedy` is set where the test
    could not have reached 0.05, whatever the data.
    """

    p_value: float
    p_holm: float
    statistic: str
    observed: float
    null: Ints | Floats
    mean: float
    sd: float
    permutations: int
    exhaustive: bool
    smallest_p: float
    scheme: str
    hypothesis: str
    remedy: str | None


def relabellings(
    labels: Ints,
    strata: Ints,
    *,
    whole_classes: bool,
    count: int,
    rng: np.random.Generator,
    together: Ints | None = None,
) -> Relabellings:
    """Draw `count` relabellings within strata, or list them all if there are no more than that.

    Test samples keep a common label if they share a value of `together` or, with
    `whole_classes`, a class and a stratum.
    """
    if whole_classes:
        together = strata * (int(labels.max()) + 1) + labels
    elif together is None:
        together = np.arange(len(labels))
    _, first, unit = np.unique(together, return_index=True, return_inverse=True)
    unit_labels: Ints = labels[first].astype(np.int16 if labels.max() < 2**15 else np.int32)
    groups = positions_by(strata[first])
    parts = [unit_labels[group] for group in groups]
    # The slack absorbs rounding, and is far less than one relabelling.
    exhaustive = count > 0 and sum(map(_log_arrangements, parts)) <= math.log(count) + 1e-9
    drawn = _every_one(parts) if exhaustive else [_sample(part, count, rng) for part in parts]
    column = np.argsort(np.concatenate(groups))[unit]
    return Relabellings(np.hstack(drawn).take(column, axis=1), exhaustive)


def permutation_test(
    observed: float,
    null: Ints | Floats,
    *,
    exhaustive: bool,
    scheme: str = "samples",
    statistic: str = "count",
    hypothesis: str = "",
    remedy: str = "Record more trials.",
) -> PermutationTest:
    """The share of relabellings that do as well as the true labels, which count as one of them.

    `remedy` says how the design could have more relabellings.
    """
    identity = 0 if exhaustive else 1
    total = len(null) + identity
    advice = None
    if 1 / total > LEVEL:
        advice = (
            f"With {total} labellings to compare, p cannot fall below {1 / total:.3g}, so {LEVEL}"
            f" is out of reach. {remedy if exhaustive else 'Ask for more permutations.'}"
        )
    p_value = (int(np.count_nonzero(null >= observed)) + identity) / total
    return PermutationTest(
        p_value=p_value,
        p_holm=p_value,
        statistic=statistic,
        observed=observed,
        null=null,
        mean=float(null.mean()),
        sd=float(null.std()),
        permutations=len(null),
        exhaustive=exhaustive,
        smallest_p=1 / total,
        scheme=scheme,
        hypothesis=hypothesis,
        remedy=advice,
    )


def _sample(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Sort random keys that carry the labels in their low bits: twice as fast as shuffling."""
    low_bits = np.uint64(2 ** int(labels.max()).bit_length() - 1)
    rows = np.empty((count, len(labels)), labels.dtype)
    step = math.ceil(KEYS_AT_ONCE / len(labels))
    for start in range(0, count, step):
        block = rows[start : start + step]
        keys = rng.integers(2**64, size=block.shape, dtype=np.uint64)
        keys &= ~low_bits
        keys |= labels.astype(np.uint64)
        keys.sort(axis=1)
        block[:] = keys & low_bits
    return rows


def _log_arrangements(labels: Ints) -> float:
    repeats = np.unique(labels, return_counts=True)[1]
    return math.lgamma(len(labels) + 1) - sum(math.lgamma(n + 1) for n in repeats)


def _every_one(strata: list[Ints]) -> list[Ints]:
    """Each stratum's columns in the list of all ways to arrange every stratum."""
    options = [_arrangements(labels) for labels in strata]
    rows = np.arange(np.prod([len(option) for option in options]))
    columns = []
    for option in options:
        rows, choice = np.divmod(rows, len(option))
        columns.append(option[choice])
    return columns


def _arrangements(labels: Ints) -> Ints:
    """Every distinct order of labels that may repeat."""
    is_first = labels == labels[0]
    if is_first.all():
        return labels[None]
    others = _arrangements(labels[~is_first])
    places = list(combinations(range(len(labels)), others.shape[1]))
    orders = np.full((len(places), len(others), len(labels)), labels[0])
    for block, columns in zip(orders, places, strict=True):
        block[:, columns] = others
    return orders.reshape(-1, len(labels))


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

    Parameters
    ----------
    correct : int
        The best recipe's number of test samples recognised.
    recipes : int
        How many recipes were tried.
    labels, strata : array_like, shape (test sample,)
        Each test sample's class and stratum. Labels are permuted within strata.
    whole_classes : bool
        Whether a class's test samples in one stratum keep a common label.
    together : array_like, shape (test sample,), optional
        Test samples with one value keep a common label.

    Returns
    -------
    float
        The base-10 logarithm of the bound, which is 0 or less.
    """
    labels, strata = (np.unique(names, return_inverse=True)[1] for names in (labels, strata))
    if labels.shape != strata.shape or not labels.size:
        raise SettingError("Give one label and one stratum for each test sample.")
    check_count("correct", correct, 0, len(labels))
    check_count("recipes", recipes, 1, MOST_RECIPES)
    if whole_classes:
        together = labels
    elif together is None:
        together = np.arange(len(labels))
    units, samples = np.unique(np.stack([strata, labels, together]), axis=1, return_counts=True)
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

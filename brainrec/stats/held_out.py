"""The rate on test samples that had no part in choosing the recipe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from brainrec.arrays import Bools, Floats, Ints, positions_by

FOLDS = 5
REPEATS = 4
# The held-out rate varies more than a binomial count, through chance in the training trials and in
# the recipe chosen. `make calibrate` measures the coverage that these factors give.
INFLATION_FOR_ONE_RECIPE = 1.5
INFLATION_FOR_A_SEARCH = 2.5
INFLATION_FOR_FOLDS = 2.5  # Two trials that are alike by luck are both recognised by it.
NORMAL_975 = 1.959963984540054


@dataclass(frozen=True)
class HeldOut:
    """The cross-validated rate and its 95% interval."""

    rate: float
    low: float
    high: float


def choosing_sets(labels: Ints, units: Ints, strata: Ints, rng: np.random.Generator) -> Bools:
    """Rows that mark the test samples to choose a recipe on; the others score it.

    They are five folds of whole units, repeated, so every test sample is scored equally often.
    """
    units = _balanced(labels, units, strata)
    folds = min(FOLDS, len(np.unique(units)))
    repeats = [_assign_folds(labels, units, strata, folds, rng) for _ in range(REPEATS)]
    return np.concatenate([fold != np.arange(folds)[:, None] for fold in repeats])


def confirmation_set(labels: Ints, units: Ints, strata: Ints, rng: np.random.Generator) -> Bools:
    """Mark half of the units to choose one recipe on, leaving the others to confirm it."""
    units = _balanced(labels, units, strata)
    return _assign_folds(labels, units, strata, 2, rng) == 1


def held_out_rate(
    sets: Bools, scored: Floats, *, units: Ints | None = None, recipes: int | None = None
) -> HeldOut:
    """Pool `scored`, the count correct outside each of `sets`, averaged over tied recipes.

    `units` widens the interval where a unit's test samples succeed or fail together, and
    `recipes=1` narrows it, since nothing was chosen.
    """
    sizes = np.count_nonzero(~sets, axis=1)
    rate = float(scored.sum() / sizes.sum())
    tests = float(sets.shape[1])
    if units is not None:
        tests = _effective_tests(rate, scored, sizes, tests, len(np.unique(units)))
    tests /= INFLATION_FOR_ONE_RECIPE if recipes == 1 else INFLATION_FOR_A_SEARCH
    return HeldOut(rate, *_wilson_interval(rate, tests))


def rate_of_units(rate: float, units: int) -> HeldOut:
    """With its interval, for a recipe that was chosen without any of so many independent units."""
    return HeldOut(rate, *_wilson_interval(rate, units / INFLATION_FOR_ONE_RECIPE))


def balanced_rate(hits: Bools, labels: Ints, clusters: Ints | None) -> HeldOut:
    """The mean of the classes' cross-validated rates. Trials of a cluster may go together."""
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights, rates = 1 / (len(counts) * counts[labels]), np.bincount(labels, hits) / counts
    rate, tests = float(rates.mean()), 1 / float(np.sum(weights**2))
    if clusters is not None and 1 < (units := len(np.unique(clusters))) < len(hits):
        sums = np.bincount(clusters, weights * (hits - rate))
        # From a few clusters the variance is itself uncertain, which Student's t allows for.
        variance = sums @ sums * units / (units - 1) * (stdtrit(units - 1, 0.975) / NORMAL_975) ** 2
        tests = (
            np.clip(rate * (1 - rate) / variance, min(units, tests), tests) if variance else units
        )
    return HeldOut(rate, *_wilson_interval(rate, float(tests) / INFLATION_FOR_FOLDS))


def binomial_interval(correct: float, tests: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval. The count need not be whole."""
    wrong = tests - correct
    low = betaincinv(correct, wrong + 1, 0.025) if correct > 0 else 0.0
    high = betaincinv(correct + 1, wrong, 0.975) if wrong > 0 else 1.0
    return float(low), float(high)


def _wilson_interval(rate: float, tests: float) -> tuple[float, float]:
    pull = NORMAL_975**2 / tests
    centre, reach = rate + pull / 2, (pull * rate * (1 - rate) + pull**2 / 4) ** 0.5
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return max(min(low, rate), 0.0), min(max(high, rate), 1.0)


def _effective_tests(rate: float, scored: Floats, sizes: Ints, tests: float, units: int) -> float:
    """How many independent test samples would vary as little as the folds do."""
    folds = min(FOLDS, units)
    variance = np.mean((scored / sizes - rate) ** 2) / max(folds - 1, 1)
    if variance == 0:
        return units
    # From a few units the variance is itself uncertain, which Student's t allows for.
    variance *= (stdtrit(units - 1, 0.975) / NORMAL_975) ** 2
    return float(np.clip(rate * (1 - rate) / variance, units, tests))


def _balanced(labels: Ints, units: Ints, strata: Ints) -> Ints:
    """Join units of one class each into sets of one per class, if a class has several.

    A recipe that gives a whole round one answer is right once in it. Were the round divided,
    choosing the recipe for that hit would ensure misses in the rest, and understate the rate.
    """
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    if np.bincount(labels[first]).max() == 1 or (labels[first][unit] != labels).any():
        return units
    ranks = np.zeros(len(first), dtype=int)
    for members in positions_by((strata * (int(labels.max()) + 1) + labels)[first]):
        ranks[members] = np.arange(len(members))
    # Units of like rank were drawn from like rounds, whatever their strata.
    return ranks[unit] if ranks.max() + 1 >= FOLDS else (strata[first] * len(first) + ranks)[unit]


def _assign_folds(
    labels: Ints, units: Ints, strata: Ints, folds: int, rng: np.random.Generator
) -> Ints:
    """Each test sample's fold. Units stay whole, and every stratum and class is spread evenly."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    class_order = rng.permutation(int(labels.max()) + 1)[labels[first]]
    stratum_order = rng.permutation(int(strata.max()) + 1)[strata[first]]
    order = np.lexsort((rng.random(len(first)), class_order, stratum_order))
    return (np.argsort(order) % folds)[unit]

"""The rate on test samples that had no part in choosing the recipe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from brainrec.arrays import Bools, Floats, Ints

FOLDS = 5
REPEATS = 4
# Choosing a recipe makes the rate vary more than a binomial count does. scripts/calibrate.py
# measures the coverage that this factor on the variance gives.
CHOICE_INFLATION = 2.0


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
    folds = min(FOLDS, len(np.unique(units)))
    dealt = [_deal(labels, units, strata, folds, rng) for _ in range(REPEATS)]
    return np.concatenate([fold != np.arange(folds)[:, None] for fold in dealt])


def confirmation_set(labels: Ints, units: Ints, strata: Ints, rng: np.random.Generator) -> Bools:
    """Mark half of the units to choose one recipe on, leaving the others to confirm it."""
    return _deal(labels, units, strata, 2, rng) == 1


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
    if recipes != 1:
        tests /= CHOICE_INFLATION
    return HeldOut(rate, *binomial_interval(rate * tests, tests))


def binomial_interval(correct: float, tests: float) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval, for counts that need not be whole."""
    wrong = tests - correct
    low = betaincinv(correct, wrong + 1, 0.025) if correct > 0 else 0.0
    high = betaincinv(correct + 1, wrong, 0.975) if wrong > 0 else 1.0
    return float(low), float(high)


def _effective_tests(rate: float, scored: Floats, sizes: Ints, tests: float, units: int) -> float:
    """How many independent test samples would vary as little as the folds do."""
    folds = min(FOLDS, units)
    variance = np.mean((scored / sizes - rate) ** 2) / max(folds - 1, 1)
    if variance == 0:
        return units
    return float(np.clip(rate * (1 - rate) / variance, units, tests))


def _deal(labels: Ints, units: Ints, strata: Ints, hands: int, rng: np.random.Generator) -> Ints:
    """Each test sample's hand, when units are dealt so as to spread every stratum and class."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    class_turn = rng.permutation(int(labels.max()) + 1)[labels[first]]
    stratum_turn = rng.permutation(int(strata.max()) + 1)[strata[first]]
    order = np.lexsort((rng.random(len(first)), class_turn, stratum_turn))
    return (np.argsort(order) % hands)[unit]

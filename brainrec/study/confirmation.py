"""Scoring one recipe, once, on test samples that had no part in choosing it."""

import numpy as np

from brainrec.arrays import Bools, Ints
from brainrec.eeg.split import Split
from brainrec.search.grid import Recipe
from brainrec.stats.held_out import binomial_interval
from brainrec.stats.permutation import permutation_test, relabellings
from brainrec.study.result import Confirmation

# This p only has to say whether the recipe held up. The headline's goes further.
MOST_PERMUTATIONS = 999


def confirm(
    split: Split,
    recipe: Recipe,
    predicted: Ints,
    untouched: Bools,
    *,
    permutations: int,
    rng: np.random.Generator,
) -> Confirmation:
    """Count the recipe's hits among the untouched test samples, and relabel only those."""
    labels, predicted = split.test_labels[untouched], predicted[untouched]
    correct, tests = int(np.count_nonzero(predicted == labels)), len(labels)
    p_value = None
    if permutations:
        others = relabellings(
            labels,
            split.strata[untouched],
            whole_classes=split.whole_classes,
            together=None if split.together is None else split.together[untouched],
            count=min(permutations, MOST_PERMUTATIONS),
            rng=rng,
        )
        null = np.count_nonzero(others.labels == predicted, axis=1)
        p_value = permutation_test(correct, null, exhaustive=others.exhaustive).p_value
    # The test samples of one unit may succeed or fail together.
    units = len(np.unique(split.units[untouched]))
    low, high = binomial_interval(correct * units / tests, units)
    return Confirmation(
        recipe=recipe,
        correct=correct,
        tests=tests,
        rate=correct / tests,
        low=low,
        high=high,
        chance=split.chance,
        p_value=p_value,
        binomial=split.independent,
    )

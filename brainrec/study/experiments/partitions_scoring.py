"""The best count, held-out rate and p-value of one split among many that are alike."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from brainrec.arrays import Bools, Ints
from brainrec.eeg.split import Split
from brainrec.search.predict import Search
from brainrec.search.selection import Selection
from brainrec.search.tally import Counter
from brainrec.stats.bound import log10_bound
from brainrec.stats.held_out import choosing_sets
from brainrec.stats.permutation import permutation_test, relabellings
from brainrec.study.analysis import NULL_STREAM, SETS_STREAM

SMALLEST_LOG10_P = -300  # A float holds little less, and raising a p-value keeps it valid.


@dataclass(frozen=True, eq=False)
class Score:
    """`counts` has every recipe's number correct, in grid order."""

    counts: Ints
    held_out_rate: float
    p_value: float


class Scorer:
    """Scores any split that has the labels and strata of `split`, drawing relabellings once."""

    def __init__(self, split: Split, recipes: int, permutations: int, seed: int) -> None:
        self.labels, self.strata, self.recipes = split.test_labels, split.strata, recipes
        self.relabellings = relabellings(
            self.labels,
            self.strata,
            whole_classes=True,
            count=permutations,
            rng=np.random.default_rng([seed, NULL_STREAM]),
        )
        # The first row chooses the best recipe; a lone recipe needs no other.
        self.sets: Bools = np.ones((1, len(self.labels)), bool)
        if recipes > 1:
            rng = np.random.default_rng([seed, SETS_STREAM])
            folds = choosing_sets(self.labels, split.units, self.strata, rng)
            self.sets = np.vstack([self.sets, folds])
        self._bounds: dict[int, float] = {}

    def __call__(self, search: Search) -> Score:
        counter = Counter(search, self.sets, self.relabellings.labels)
        tally = counter.merge(map(counter, search.blocks))
        correct = int(tally.counts.max())
        held_out = correct / len(self.labels)
        if self.recipes > 1:
            chosen = reduce(Selection.merged, map(tally.selection.at, range(len(search.grids))))
            held_out = float((chosen.others / chosen.ties)[1:].sum() / (~self.sets).sum())
        return Score(tally.counts, held_out, self._p_value(correct, tally.null))

    def _p_value(self, correct: int, null: Ints) -> float:
        """The permutation p, continued by the proven bound below what sampling can resolve.

        Above that floor the bound is never used, so this is valid at every level.
        """
        if not len(null):
            return self._bound(correct)
        test = permutation_test(correct, null, exhaustive=self.relabellings.exhaustive)
        if test.exhaustive or test.p_value > test.smallest_p:
            return test.p_value
        return min(test.p_value, self._bound(correct))

    def _bound(self, correct: int) -> float:
        if correct not in self._bounds:
            log10_p = log10_bound(correct, self.recipes, self.labels, self.strata, True)
            self._bounds[correct] = 10 ** max(log10_p, SMALLEST_LOG10_P)
        return self._bounds[correct]

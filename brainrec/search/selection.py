"""Choosing a recipe on some test samples, as the predictions stream past."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from brainrec.arrays import Bools, Ints
from brainrec.compiled import kernel


class Selection(NamedTuple):
    """The leading recipes on each of several sets of test samples, a row per set.

    best: their count within the set. ties: how many they are. others: their counts outside the
    set, summed. first: the earliest of them, and `predicted` its predictions for all test samples.
    """

    best: Ints
    ties: Ints
    others: Ints
    first: Ints
    predicted: Ints

    @classmethod
    def empty(cls, shape: tuple[int, ...], tests: int) -> Selection:
        ties, others, first = np.zeros((3, *shape), np.int64)
        return cls(np.full(shape, -1), ties, others, first, np.zeros((*shape, tests), np.int16))

    def merged(self, other: Selection) -> Selection:
        """The same in whichever order selections are merged."""
        best = np.maximum(self.best, other.best)
        mine, theirs = self.best == best, other.best == best
        earlier = mine & (~theirs | (self.first < other.first))
        return Selection(
            best,
            mine * self.ties + theirs * other.ties,
            mine * self.others + theirs * other.others,
            np.where(earlier, self.first, other.first),
            np.where(earlier[..., None], self.predicted, other.predicted),
        )

    def at(self, row: int) -> Selection:
        return Selection(*(column[row] for column in self))


@kernel
def score(predicted: Ints, labels: Ints, first: int, sets: Bools, selection: Selection) -> Ints:
    """Each recipe's count correct. Enters the recipes, numbered from `first`, in `selection`."""
    recipes, tests = predicted.shape
    counts = np.empty(recipes, np.int32)
    hits = np.empty(tests, np.bool_)
    needed = selection.best.min()
    for recipe in range(recipes):
        correct = np.int32(0)
        for test in range(tests):
            hits[test] = predicted[recipe, test] == labels[test]
            correct = np.int32(correct + hits[test])
        counts[recipe] = correct
        if correct < needed:
            continue
        for row in range(len(sets)):
            within = np.int32(0)
            for test in range(tests):
                within = np.int32(within + (hits[test] & sets[row, test]))
            if within > selection.best[row]:
                selection.best[row], selection.first[row] = within, first + recipe
                selection.ties[row] = selection.others[row] = 0
                for test in range(tests):
                    selection.predicted[row, test] = predicted[recipe, test]
            if within == selection.best[row]:
                selection.ties[row] += 1
                selection.others[row] += correct - within
        needed = selection.best.min()
    return counts

"""What is kept of the predictions: counts, reduced block by block and mergeable in any order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Bools, Ints
from brainrec.search.null import null_maxima
from brainrec.search.predict import Block, Search
from brainrec.search.selection import Selection, score


@dataclass(frozen=True, eq=False)
class Tally:
    """`counts` are the recipes' counts correct, for the blocks that begin at `firsts`, in turn.

    `null` is the best count under each relabelling. The rest is a `Selection` of (grid, set).
    Every field is an array, so that a tally can be saved.
    """

    firsts: Ints
    counts: Ints
    null: Ints
    best: Ints
    ties: Ints
    others: Ints
    first: Ints
    predicted: Ints

    @property
    def selection(self) -> Selection:
        return Selection(self.best, self.ties, self.others, self.first, self.predicted)


@dataclass(frozen=True, eq=False)
class Counter:
    """Counts a search's predictions against the true labels, and against `relabelled`.

    The null begins with `reserved` zeros, for relabellings that need searches of their own.
    """

    search: Search
    sets: Bools
    relabelled: Ints
    reserved: int = 0

    def __call__(self, block: Block, floor: Ints | int = 0) -> Tally:
        """`floor` may be the null of tallies that this one will be merged with."""
        split, predicted = self.search.split, self.search.predictions(block)
        selection, labels = self._no_selection(), split.test_labels.astype(np.int16)
        counts = score(predicted, labels, block.first, self.sets, selection.at(block.grid))
        null = self._no_null()
        null[self.reserved :] = null_maxima(predicted, len(split.classes), self.relabelled, floor)
        return Tally(np.array([block.first]), counts.astype(self.count_type), null, *selection)

    @property
    def count_type(self) -> type[np.signedinteger]:
        # Signed, so that users can subtract counts.
        return np.int16 if self.sets.shape[1] < 2**15 else np.int32

    def merge(self, tallies: Iterable[Tally]) -> Tally:
        firsts, counts = [np.zeros(0, int)], [np.zeros(0, self.count_type)]
        null, selection = self._no_null(), self._no_selection()
        for tally in tallies:
            firsts.append(tally.firsts)
            counts.append(tally.counts)
            null, selection = np.maximum(null, tally.null), selection.merged(tally.selection)
        return Tally(np.concatenate(firsts), np.concatenate(counts), null, *selection)

    def in_grid_order(self, tally: Tally) -> Ints:
        """Every recipe's count, from a tally that covers the whole search."""
        sizes = {block.first: len(block) for block in self.search.blocks}
        if sorted(tally.firsts) != list(sizes):
            raise ValueError("The tallies do not cover each block of this search exactly once.")
        parts = np.split(tally.counts, np.cumsum([sizes[first] for first in tally.firsts])[:-1])
        return np.concatenate([parts[k] for k in np.argsort(tally.firsts)])

    def _no_null(self) -> Ints:
        return np.zeros(self.reserved + len(self.relabelled), np.int32)

    def _no_selection(self) -> Selection:
        return Selection.empty((len(self.search.grids), len(self.sets)), self.sets.shape[1])

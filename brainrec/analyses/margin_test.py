"""What cross-validation and the maps share: the test of a chain's margins, and chance."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from brainrec.analyses.engine import NULL_STREAM
from brainrec.arrays import Floats, Ints, Singles, crossed, first_of_each, renumber
from brainrec.splits.split import Fold, Relabelling, Split
from brainrec.stats.margins import add_rows, margins_of, repeat_tendency, standardised
from brainrec.stats.permutation import Relabellings

LABELS_AT_ONCE = 2**24  # Of relabellings: 32 MB.
LEAST_RAISED = 0.03  # Of the rate. Shuffled trials seldom raise chance so far.
MORE_TRIALS = "Record more trials, blocks, items or subjects."


class MarginTest:
    """The units of a split whose training side is fixed, with their margins and relabellings.

    Only units that could have had another label bear on the test. `labels` has those.
    """

    def __init__(self, split: Split) -> None:
        self.split, relabelling = split, split.relabelling
        units = renumber(relabelling.ties(split.test_labels))
        first = first_of_each(units)
        labels, strata = split.test_labels[first], relabelling.strata[first]
        free = np.bincount(strata[first_of_each(crossed(strata, labels))])[strata] > 1
        self.labels, self._strata = labels[free].astype(np.int16), strata[free]
        around = relabelling.neighbours
        self._neighbours = None if around is None else around[first][free]
        # Each test sample's row among the free units or else -1, and its share in that unit.
        self._rows = np.where(free, free.cumsum() - 1, -1)[units]
        self._shares = 1 / np.bincount(units)[units]
        self._tests = dict(zip(split.folds, split.fold_tests, strict=True))

    def table(self, *points: int) -> Singles:
        """(unit, class, ...) zeros, to which `add` adds each fold."""
        return np.zeros((len(self.labels), len(self.split.classes), *points), np.float32)

    def add(self, table: Singles, fold: Fold, scores: Singles | Floats) -> None:
        """Average a fold's (test sample, candidate, ...) scores into their units."""
        own = self._tests[fold]
        part = np.ascontiguousarray(standardised(scores), np.float32)
        # A fold's evidence grows with the root of its training trials.
        weights = self._shares[own] * fold.training_trials**0.5
        at = self._rows[own], self.split.candidates(fold)
        add_rows(np.atleast_3d(table), *at, weights.astype(np.float32), np.atleast_3d(part))

    def margins(self, table: Singles) -> Singles:
        """In place, once every fold is in the table."""
        if not len(table):
            return table
        return margins_of(table, self.labels, self._strata, self._neighbours)

    def relabellings(self, count: int, seed: int) -> Iterator[Relabellings]:
        """So many in all, a batch at a time, or every one if there are no more than that."""
        if not len(self.labels):
            yield Relabellings(self.labels[None], exhaustive=True)
            return
        rng, within = np.random.default_rng([seed, NULL_STREAM]), Relabelling(strata=self._strata)
        at_once = max(LABELS_AT_ONCE // len(self.labels), 1)
        for done in range(0, count, at_once):
            drawn = within.draw(self.labels, min(at_once, count - done), rng)
            if drawn.exhaustive:
                yield Relabellings(rng.permutation(drawn.labels), exhaustive=True)
                return
            yield drawn


class Rates:
    """A split's rate, and what the order of presentation alone would make of it.

    With folds that test every trial, the rate is the mean of the classes' rates.
    """

    def __init__(self, split: Split) -> None:
        self.split, self.labels = split, split.test_labels
        counts = np.bincount(self.labels, minlength=len(split.classes))
        self._weights: Floats = np.full(len(counts), 1 / counts.sum())
        if split.chain:
            self._weights = 1 / np.count_nonzero(counts) / counts.clip(1)

    def mean(self, values: Any) -> Any:
        """Of (..., test sample) values, such as hits."""
        return values @ self._weights[self.labels]

    def chance(self, predicted: Ints) -> Any:
        """For (..., test sample) predictions, of which a negative one is a tie.

        Strata that cost little are made on slight evidence, and count only if they raise chance.
        """
        rates, nominal = self.mean(predicted == self.labels), self.split.chance
        if self._odds is None:
            return np.full_like(rates, nominal)
        odds = self._odds[range(len(self.labels)), predicted]
        relabelled = odds.sum(axis=-1, dtype=float, where=predicted >= 0)
        chance = self._chance_given(rates, relabelled).clip(0, 1)
        if self.split.relabelling.restriction:
            return chance
        return np.where(chance - nominal < LEAST_RAISED, nominal, chance)

    def expected(self, outcomes: Any) -> float:
        """What relabelling gives a measure, from its (test sample, class) value for that label."""
        assert self._odds is not None
        value = self.mean(outcomes[range(len(self.labels)), self.labels])
        relabelled = np.einsum("nc,nc->", self._odds, outcomes, dtype=float)
        return float(np.clip(self._chance_given(value, relabelled), outcomes.min(), outcomes.max()))

    def _chance_given(self, value: Any, relabelled: Any) -> Any:
        """Strata of slight evidence are uneven mostly by luck, so a response must not move chance.

        Their lead over relabelling is therefore scaled as a faultless decoder's would have to be.
        """
        assert self._odds is not None
        if self.split.relabelling.restriction:
            return self.split.relabelling.chance_given(self.labels, value, relabelled)
        faultless = 1 - self._odds[range(len(self.labels)), self.labels].sum(dtype=float)
        return value - (value - relabelled) / max(faultless / (1 - self.split.chance), 0.5)

    @cached_property
    def _odds(self) -> Singles | None:
        """(test sample, class): the class's weight times its chance there. None if all is alike."""
        split, relabelling, classes = self.split, self.split.relabelling, len(self.split.classes)
        if not (split.chain and (relabelling.restriction or relabelling.uneven)):
            return None
        odds = relabelling.shares(self.labels, classes).astype(np.float32)[relabelling.strata]
        tendency = repeat_tendency(self.labels, relabelling.strata, relabelling.neighbours, classes)
        return np.asarray((odds.toarray() + tendency) * self._weights.astype(np.float32))

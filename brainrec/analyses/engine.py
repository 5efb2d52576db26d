"""The one engine: it counts any decoder's predictions, and tests the best count.

The best rate, the held-out rate and every relabelling are counts over the same predictions. They
are reduced block by block, and merge in any order, so that threads, shards and workers cannot
change a result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from brainrec.analyses.counting import Leaders, count_correct, null_maxima
from brainrec.analyses.result_parts import Best, Confirmation
from brainrec.arrays import Bools, Ints, even_slices, first_of_each
from brainrec.decoders.decoder import Block, Search
from brainrec.decoders.grid import Recipe
from brainrec.errors import SettingError
from brainrec.splits.split import Split
from brainrec.stats.held_out import (
    HeldOut,
    binomial_interval,
    choosing_sets,
    confirmation_set,
    held_out_rate,
    rate_of_units,
)
from brainrec.stats.permutation import PermutationTest, Relabellings, permutation_test
from brainrec.threads import in_threads

Progress = Callable[[float], object]

MOST_RELABELLED = 10**9  # Permutations times test samples: 2 GB of labels.
# A confirmation's p only has to say whether the recipe held up. The headline's goes further.
CONFIRMATION_PERMUTATIONS = 999
# Fewer test subjects are too few to choose a recipe on some, and score it on the others.
FEWEST_SUBJECTS = 4
# With so many classes, holding some out from the choice costs the rate under two points.
MANY_CLASSES = 25
# Rows of the sets of test samples that recipes are chosen on.
ALL, CONFIRMATION, FOLDS = 0, 1, slice(2, None)
# Each use of the seed has its own stream, apart from the split's.
SETS_STREAM, NULL_STREAM, CONFIRMATION_STREAM = 101, 102, 103


@dataclass(frozen=True, eq=False)
class Counts:
    """What is kept of the predictions of consecutive recipes, from the `first` on.

    `correct` has each recipe's count, and `null` the best count under each relabelling. `leaders`
    has a row for each (decoder, set of test samples).
    """

    first: int
    correct: Ints
    null: Ints
    leaders: Leaders

    def arrays(self) -> dict[str, Any]:
        own = {"start": self.first, "correct": self.correct, "null": self.null}
        return own | self.leaders._asdict()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Counts:
        leaders = Leaders(*(arrays[name] for name in Leaders._fields))
        return cls(int(arrays["start"]), arrays["correct"], arrays["null"], leaders)

    @cached_property
    def overall(self) -> Leaders:
        """The leaders among all decoders' recipes."""
        return reduce(Leaders.merged, map(self.leaders.at, range(len(self.leaders.best))))


class Score(NamedTuple):
    best: Best
    held_out: HeldOut
    chance: float
    test: PermutationTest | None


class _Placed(NamedTuple):
    """A block, its decoder's position, and its first recipe's position among all decoders'."""

    block: Block
    decoder: int
    first: int


class Engine:
    """Scores searches of `split`, or of any split with the same test labels and relabelling.

    `recipes` has each decoder's number of recipes. With `confirm`, half of the test samples are
    kept from choosing a recipe, so that they can confirm it.
    """

    def __init__(
        self,
        split: Split,
        recipes: Sequence[int],
        *,
        permutations: int,
        seed: int,
        confirm: bool = True,
    ) -> None:
        check_counts(permutations, seed, len(split.test_labels))
        self.split, self.labels, self.relabelling = split, split.test_labels, split.relabelling
        self.decoders, self.recipes = len(recipes), sum(recipes)
        self.permutations, self.seed, self.confirm = permutations, seed, confirm
        self.refits = permutations if self.relabelling.needs_refit else 0
        self.units = self.relabelling.units(self.labels)
        self._bounds: dict[int, float] = {}

    def count(
        self,
        searches: Sequence[Search],
        *,
        part: int = 0,
        parts: int = 1,
        jobs: int | None = 1,
        progress: Progress | None = None,
    ) -> Counts:
        """Do one of `parts` shares of the work. `progress` hears of each further recipe done."""
        blocks = _blocks(searches)
        blocks = blocks[even_slices(len(blocks), parts)[part]]
        # What other recipes have reached under a relabelling lets the kernel skip the rest.
        floor = np.zeros(len(self._relabellings.labels), np.int32)
        count_block = partial(self._count_block, sets=self._sets, floor=floor)

        def each() -> Iterator[Counts]:
            for counts in in_threads(count_block, blocks, jobs):
                np.maximum(floor, counts.null[self.refits :], out=floor)
                if progress:
                    progress(len(counts.correct))
                yield counts

        counts = self.merge(each())
        for k in range(part, self.refits, parts):
            split = self.split.shuffled(np.random.default_rng([self.seed, NULL_STREAM, k]))
            counts.null[k] = correct_counts([s.on(split) for s in searches], jobs, progress).max()
        return counts

    def merge(self, several: Iterable[Counts]) -> Counts:
        """Counts of recipes that are consecutive once put in order."""
        correct, null, leaders = {}, self._no_null(), self._no_leaders()
        for counts in several:
            if len(counts.correct):
                correct[counts.first] = counts.correct
            null, leaders = np.maximum(null, counts.null), leaders.merged(counts.leaders)
        in_order = [np.zeros(0, self._count_type), *(correct[first] for first in sorted(correct))]
        return Counts(min(correct, default=0), np.concatenate(in_order), null, leaders)

    def score(
        self, searches: Sequence[Search], counts: Counts, jobs: int | None
    ) -> tuple[Score, list[HeldOut]]:
        """The main figures, and each decoder's own held-out rate."""
        ends = np.cumsum([search.decoder.recipes for search in searches]).tolist()
        spans = [slice(0, self.recipes), *map(slice, [0, *ends], ends)]
        leaders = [counts.overall, *map(counts.leaders.at, range(len(searches)))]
        split, inner = searches[0].split, None
        if self._held_out_units is None and self.recipes > 1:
            inner = split.within_training()
        on_training = correct_counts([s.on(inner) for s in searches], jobs) if inner else None
        rates = []
        for span, own in zip(spans, leaders, strict=True):
            if on_training is None or span.stop - span.start == 1:
                rates.append(self._held_out(own, span.stop - span.start))
            else:
                chosen = on_training[span] == on_training[span].max()
                rate = counts.correct[span][chosen].mean() / len(self.labels)
                rates.append(rate_of_units(float(rate), len(np.unique(self.units))))
        best = self.best(searches, counts.overall)
        return Score(best, rates[0], self._chance(counts.overall), self._test(counts)), rates[1:]

    def best(self, searches: Sequence[Search], leaders: Leaders) -> Best:
        correct, index = int(leaders.best[ALL]), int(leaders.first[ALL])
        return Best(
            **vars(recipe_at(searches, index)),
            correct=correct,
            rate=correct / len(self.labels),
            tied=int(leaders.ties[ALL]),
            index=index,
        )

    def _held_out(self, leaders: Leaders, recipes: int) -> HeldOut:
        """The rate on test samples that had no part in choosing among so many recipes."""
        scored = leaders.others[FOLDS] / leaders.ties[FOLDS]
        units = self.units if self._held_out_units is None else self._held_out_units
        return held_out_rate(self._sets[FOLDS], scored, units=units, recipes=recipes)

    def _chance(self, leaders: Leaders) -> float:
        """Where labels are exchanged only in part, the held-out rate that relabelling gives."""
        if not self.relabelling.restriction:
            return self.split.chance
        chances = [self.relabelling.chances(self.labels, own) for own in leaders.predicted[FOLDS]]
        return float(np.mean(chances, where=~self._sets[FOLDS]))

    @cached_property
    def _held_out_units(self) -> Ints | None:
        """What is held out from the choice of a recipe. None if that is made on training trials.

        A recipe chosen on some classes would be one that never predicts the others.
        """
        subjects = self.relabelling.subjects
        if self.relabelling.whole_classes:
            others = 0 if subjects is None else len(np.unique(subjects))
            if self.split.kind == "across_subjects" and others >= FEWEST_SUBJECTS:
                return subjects
        elif np.bincount(self.labels[first_of_each(self.units)]).max() > 1:
            return self.units
        return None if len(self.split.classes) < MANY_CLASSES else self.units

    def _test(self, counts: Counts) -> PermutationTest | None:
        if not len(counts.null):
            return None
        return permutation_test(
            int(counts.overall.best[ALL]),
            counts.null,
            exhaustive=self._relabellings.exhaustive,
            scheme=self.relabelling.scheme,
            hypothesis=self.relabelling.hypothesis,
            remedy=self.relabelling.remedy,
        )

    def log10_bound(self, correct: int) -> float | None:
        """The proven limit on p. The proof needs predictions that no relabelling changes."""
        if self.relabelling.needs_refit:
            return None
        if correct not in self._bounds:
            self._bounds[correct] = self.relabelling.log10_bound(self.labels, correct, self.recipes)
        return self._bounds[correct]

    def confirmation(self, searches: Sequence[Search], leaders: Leaders) -> Confirmation:
        """The hits of one recipe among the test samples that did not choose it."""
        untouched = ~self._sets[CONFIRMATION]
        labels, predicted = self.labels[untouched], leaders.predicted[CONFIRMATION][untouched]
        correct, tests = int(np.count_nonzero(predicted == labels)), len(labels)
        p_value, fixed = None, not self.split.without_refit().relabelling.needs_refit
        if self.permutations and fixed:
            others = self.relabelling.among(untouched).draw(
                labels,
                min(self.permutations, CONFIRMATION_PERMUTATIONS),
                np.random.default_rng([self.seed, CONFIRMATION_STREAM]),
            )
            null = np.count_nonzero(others.labels == predicted, axis=1)
            p_value = permutation_test(correct, null, exhaustive=others.exhaustive).p_value
        # The test samples of one unit may succeed or fail together.
        units = len(np.unique(self.units[untouched]))
        low, high = binomial_interval(correct * units / tests, units)
        return Confirmation(
            recipe=recipe_at(searches, int(leaders.first[CONFIRMATION])),
            correct=correct,
            tests=tests,
            rate=correct / tests,
            low=low,
            high=high,
            chance=self.split.chance,
            p_value=p_value,
            binomial=fixed and self.relabelling.independent(self.labels),
        )

    def _count_block(self, placed: _Placed, sets: Bools, floor: Ints) -> Counts:
        predicted, leaders, null = placed.block.predict(), self._no_leaders(), self._no_null()
        labels, relabelled = self.labels.astype(np.int16), self._relabellings.labels
        correct = count_correct(predicted, labels, placed.first, sets, leaders.at(placed.decoder))
        null[self.refits :] = null_maxima(predicted, len(self.split.classes), relabelled, floor)
        return Counts(placed.first, correct.astype(self._count_type), null, leaders)

    @cached_property
    def _relabellings(self) -> Relabellings:
        rng = np.random.default_rng([self.seed, NULL_STREAM])
        return self.relabelling.draw(self.labels, self.permutations - self.refits, rng)

    @cached_property
    def _sets(self) -> Bools:
        design = self.labels, self.units, self.relabelling.strata
        rng = np.random.default_rng([self.seed, SETS_STREAM])
        everything = np.ones(len(self.labels), bool)
        half = confirmation_set(*design, rng) if self.confirm else everything
        units = self.units if self._held_out_units is None else self._held_out_units
        folds = choosing_sets(self.labels, units, self.relabelling.strata, rng)
        # A lone recipe needs no choosing, which leaves every test sample to confirm it.
        return np.vstack([everything, half & (self.recipes > 1), folds])

    @property
    def _count_type(self) -> type[np.signedinteger[Any]]:
        # Signed, so that users can subtract counts.
        return np.int16 if len(self.labels) < 2**15 else np.int32

    def _no_null(self) -> Ints:
        return np.zeros(self.refits + len(self._relabellings.labels), np.int32)

    def _no_leaders(self) -> Leaders:
        return Leaders.empty((self.decoders, len(self._sets)), len(self.labels))


def predictions(searches: Sequence[Search], jobs: int | None) -> Iterator[Ints]:
    """(recipe, test sample) predictions, block by block."""
    return in_threads(lambda placed: placed.block.predict(), _blocks(searches), jobs)


def correct_counts(
    searches: Sequence[Search], jobs: int | None = 1, progress: Progress | None = None
) -> Ints:
    """Every recipe's number correct, for a search that needs no statistics of its own."""
    counts = []
    for predicted in predictions(searches, jobs):
        counts.append(np.count_nonzero(predicted == searches[0].split.test_labels, axis=1))
        if progress:
            progress(len(predicted))
    return np.concatenate(counts)


def locate(searches: Sequence[Search], index: int) -> tuple[Search, int]:
    """The search that holds the recipe at `index` among all, and its position there."""
    for search in searches:
        if index < search.decoder.recipes:
            break
        index -= search.decoder.recipes
    return search, index


def recipe_at(searches: Sequence[Search], index: int) -> Recipe:
    search, within = locate(searches, index)
    return search.decoder.recipe(within)


def check_counts(permutations: int, seed: int, tests: int) -> None:
    for name, value in (("permutations", permutations), ("seed", seed)):
        if not isinstance(value, Integral) or value < 0:
            raise SettingError(f"{name} is {value!r}. Give a whole number from 0 up.")
    if permutations * tests > MOST_RELABELLED:
        raise SettingError(
            f"{permutations:,} permutations of {tests:,} test samples are past the limit of"
            f" {MOST_RELABELLED:,} labels. Ask for {MOST_RELABELLED // tests:,} at most: the proven"
            " bound covers smaller p-values."
        )


def _blocks(searches: Sequence[Search]) -> list[_Placed]:
    placed, first = [], 0
    for decoder, search in enumerate(searches):
        for block in search.blocks():
            placed.append(_Placed(block, decoder, first))
            first += block.recipes
    return placed

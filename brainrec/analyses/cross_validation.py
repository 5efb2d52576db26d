"""The analysis of a split that tests every trial: one rate, its other measures, and one p.

Each test trial trains the other folds, so relabelling the pooled predictions would give too small
a p. The p-value comes from the split's forward chain instead. There a fold is scored after
training on the folds before it, so its labels can be exchanged without a refit.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from brainrec.analyses.analysis import Analysis
from brainrec.analyses.engine import (
    Counts,
    Progress,
    Score,
    check_counts,
    correct_counts,
    locate,
    recipe_at,
)
from brainrec.analyses.margin_test import MORE_TRIALS, MarginTest, Rates
from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import AveragingCurve, Best, Confirmation, Measure, Measures
from brainrec.arrays import Ints, Singles, first_of_each, positions_by
from brainrec.data.disk import batches
from brainrec.decoders.decoder import Search, highest
from brainrec.splits.split import Fold, Split
from brainrec.stats.held_out import HeldOut, balanced_rate, binomial_interval
from brainrec.stats.margins import (
    area_under_curve,
    summed_margins,
)
from brainrec.stats.permutation import PermutationTest, permutation_test
from brainrec.threads import check_jobs, in_threads, one_ahead, shared_jobs, within_memory

TOP_K = (2, 3, 5, 10)
CURVE_POINTS, CURVE_STREAM, FEWEST_AVERAGES = 6, 104, 10
# A size of average is shown if it leaves this share of the classes with a test sample.
LEAST_CLASSES_AVERAGED = 0.75

MORE_STIMULI = "Present more stimuli, or cut shorter stretches."
UNEVEN = (
    "The classes were spread a little unevenly through the order of presentation, and the decoder's"
    " answers followed that. Chance is the rate that this alone would give."
)
HYPOTHESIS = (
    "Each fold was scored after training on the folds before it, and its {what} relabelled{within}."
    " The statistic is the true class's score, centred and summed over the test trials. The null"
    " hypothesis is that the decoder's scores are unrelated to {whose} class."
)


@dataclass(frozen=True, eq=False)
class _Scored:
    """One fold's (test trial, class) scores, with -inf for a class that it could not learn."""

    scores: Singles
    index: int  # Of the recipe that it chose.
    search: Search | None  # Kept only where its classifier is to be drawn.


class CrossValidation(Analysis):
    """A decoder with several recipes chooses one within each fold's training trials."""

    divisible = False

    def score(self, jobs: int | None) -> Score:
        return self._score(self._scored(self.searches, jobs, None), jobs)

    def conclude(
        self, parts: Iterable[Counts] = (), jobs: int | None = 1, progress: Progress | None = None
    ) -> Result:
        split, searches = self.split, self.searches
        scored = self._scored(searches, jobs, progress, keep=True)
        best, held_out, chance, test = self._score(scored, jobs)
        scores = np.concatenate([scored[fold].scores for fold in split.folds])
        predicted, counts = highest(scores), np.array([best.correct])
        outcomes = [self.outcome(searches[0], best, held_out)]
        if self.recipes > 1:
            counts = self._every_count(jobs)
            best = self._best_of(counts, 0)
            ends = np.cumsum([search.decoder.recipes for search in searches])
            outcomes = [
                self.outcome(
                    search,
                    self._best_of(
                        counts[end - search.decoder.recipes : end], end - search.decoder.recipes
                    ),
                    self._alone(search, jobs) if len(searches) > 1 else held_out,
                )
                for search, end in zip(searches, ends.tolist(), strict=True)
            ]
        restricted = split.relabelling.restriction
        final = [scored[split.folds[k]] for k in split.final_folds]
        drawn = [(one.search, 0, one.index) for one in final if one.search]
        moved = not restricted and chance != split.chance
        result = self.result(
            Score(best, held_out, chance, test),
            by_grid=tuple(outcomes),
            predicted=predicted,
            counts=counts,
            confirmation=self._confirmation(scored, best, test),
            measures=self._measures(scores, by_strata=bool(restricted or moved)),
            averaging_curve=self._averaging_curve(scores),
            fits=self.fits(drawn),
            patterns=self.patterns(drawn),
        )
        return replace(result, notices=(*result.notices, UNEVEN)) if moved else result

    @cached_property
    def _chain(self) -> Split:
        assert self.split.chain is not None
        return self.split.chain

    def _scored(
        self,
        searches: Sequence[Search],
        jobs: int | None,
        progress: Progress | None,
        *,
        chain: bool = True,
        keep: bool = False,
    ) -> dict[Fold, _Scored]:
        """Every fold of the rate and of the chain, each fitted once."""
        split = self.split
        check_counts(self.permutations, self.seed, 1)
        tested = self._chain.folds if chain and self.permutations else ()
        # The largest go first, so that the threads end together.
        folds = sorted(
            dict.fromkeys([*split.folds, *tested]), key=lambda fold: -fold.training_trials
        )
        drawn = [split.folds[k] for k in split.final_folds] if keep else []

        def score(fold: Fold) -> _Scored:
            own = [search.on(_alone(split, fold)) for search in searches]
            index = 0
            if sum(search.decoder.recipes for search in own) > 1:
                inner = own[0].split.within_training()
                index = int(correct_counts([s.on(inner) for s in own]).argmax()) if inner else 0
            search, within = locate(own, index)
            scores = np.full((len(fold.tests), len(split.classes)), -np.inf, np.float32)
            learnt = search.scores(0, within)
            # Far from zero, float32 would lose the differences between the classes.
            below_best = (learnt - learnt.max(axis=1, keepdims=True)).clip(-1e30)
            scores[:, split.candidates(fold)] = below_best
            return _Scored(scores, within, search if fold in drawn else None)

        size = (folds[0].training_trials + len(folds[0].tests)) * searches[0].samples_per_trial
        scored, at_once = {}, within_memory(jobs, size)
        for fold, one in zip(folds, in_threads(score, folds, jobs, at_once=at_once), strict=True):
            scored[fold] = one
            if progress:
                progress(self.recipes / len(folds))
        return scored

    def _score(self, scored: dict[Fold, _Scored], jobs: int | None) -> Score:
        split = self.split
        predicted = np.concatenate([highest(scored[fold].scores) for fold in split.folds])
        held_out, correct = self._rate(predicted), int(np.sum(predicted == split.test_labels))
        recipe = vars(recipe_at(self.searches, 0))
        best = Best(**recipe, correct=correct, rate=held_out.rate, tied=1, index=0)
        chance = float(self._rates.chance(predicted))
        test = self._test(scored, jobs) if self.permutations else None
        return Score(best, held_out, chance, test)

    def _rate(self, predicted: Ints) -> HeldOut:
        labels, relabelling = self.split.test_labels, self.split.relabelling
        # A new subject's trials succeed or fail together, as those of a block or an item do.
        clusters = relabelling.subjects if relabelling.whole_classes else relabelling.ties(labels)
        return balanced_rate(predicted == labels, labels, clusters)

    def _alone(self, search: Search, jobs: int | None) -> HeldOut:
        scored = self._scored([search], jobs, None, chain=False)
        return self._rate(np.concatenate([highest(scored[f].scores) for f in self.split.folds]))

    def _every_count(self, jobs: int | None) -> Ints:
        """Each recipe's number correct, were it used in every fold."""
        split = self.split
        counts = np.zeros(self.recipes, int)
        for fold, own in zip(split.folds, split.fold_tests, strict=True):
            alone = _alone(split, fold, split.test_labels[own])
            counts += correct_counts([search.on(alone) for search in self.searches], jobs)
        return counts

    def _best_of(self, counts: Ints, first: int) -> Best:
        correct, index = int(counts.max()), first + int(counts.argmax())
        return Best(
            **vars(recipe_at(self.searches, index)),
            correct=correct,
            rate=correct / len(self.split.test_labels),
            tied=int(np.sum(counts == correct)),
            index=index,
        )

    @cached_property
    def _rates(self) -> Rates:
        return Rates(self.split)

    def _test(self, scored: dict[Fold, _Scored], jobs: int | None) -> PermutationTest:
        chain, test = self._chain, MarginTest(self._chain)
        table = test.table()
        for fold in chain.folds:
            test.add(table, fold, scored[fold].scores[:, chain.candidates(fold)].astype(float))
        margins, null, exhaustive = test.margins(table), [], False
        for drawn in one_ahead(test.relabellings(self.permutations, self.seed), check_jobs(jobs)):
            null.append(summed_margins(margins, drawn.labels).round(9))
            exhaustive = drawn.exhaustive
        return permutation_test(
            float(summed_margins(margins, test.labels[None]).round(9)[0]),
            np.concatenate(null),
            exhaustive=exhaustive,
            scheme=chain.relabelling.scheme,
            statistic="margin",
            hypothesis=_hypothesis(chain),
            remedy=MORE_STIMULI if chain.new_classes else MORE_TRIALS,
        )

    def _confirmation(
        self, scored: dict[Fold, _Scored], best: Best, test: PermutationTest | None
    ) -> Confirmation:
        """The chain's hits, which are independent where the pooled folds' are not."""
        correct, tests, chance = 0, 0, self.split.chance
        if test:
            chain, relabelling = self._chain, self._chain.relabelling
            labels, strata = chain.test_labels, relabelling.strata
            predicted = np.concatenate([highest(scored[fold].scores) for fold in chain.folds])
            # One trial stands for a unit, and a stratum's last label follows from the others.
            first = np.sort(first_of_each(relabelling.ties(labels)))
            rows = np.delete(first, first_of_each(strata[first]))
            correct, tests = int(np.sum(predicted[rows] == labels[rows])), len(rows)
            if tests:
                chance = float(relabelling.chances(labels, predicted)[rows].mean())
        low, high = binomial_interval(correct, tests)
        return Confirmation(
            recipe=best.recipe,
            correct=correct,
            tests=tests,
            rate=correct / max(tests, 1),
            low=low,
            high=high,
            chance=chance,
            p_value=test.p_value if test else None,
            binomial=bool(tests) and 0 < chance < 1,
        )

    def _measures(self, scores: Singles, *, by_strata: bool) -> Measures:
        """Their chance allows for the strata if that of the rate does."""
        labels, classes = self.split.test_labels, len(self.split.classes)
        ranks = np.empty(scores.shape, np.int16)

        def rank_classes(own: slice) -> None:
            order = np.argsort(-scores[own], axis=1, kind="stable")
            np.put_along_axis(ranks[own], order, np.arange(1, classes + 1, dtype=np.int16), axis=1)

        list(in_threads(rank_classes, list(batches(*scores.shape)), shared_jobs()))

        def measure(outcomes: np.ndarray, nominal: float) -> Measure:
            value = float(self._rates.mean(outcomes[range(len(labels)), labels]))
            return Measure(value, self._rates.expected(outcomes) if by_strata else nominal)

        rank, auc = measure(ranks, (classes + 1) / 2), None
        if classes == 2:
            lead = scores[:, 1].astype(float) - scores[:, 0]
            split = self.split
            folds = np.repeat(range(len(split.folds)), [len(fold.tests) for fold in split.folds])
            within = split.relabelling.strata if by_strata else folds
            auc = Measure(area_under_curve(lead, labels, within), 0.5)
        return Measures(
            mean_rank=rank,
            top_k={k: measure(ranks <= k, k / classes) for k in TOP_K if k <= classes / 2},
            pairwise=Measure(*((classes - r) / (classes - 1) for r in (rank.value, rank.chance))),
            auc=auc,
        )

    def _averaging_curve(self, scores: Singles) -> AveragingCurve | None:
        """The rate when the scores of several trials of one class and fold are averaged."""
        split, rng = self.split, np.random.default_rng([self.seed, CURVE_STREAM])
        if split.relabelling.restriction:
            return None  # Averaging would also strengthen what the contexts add.
        labels = split.test_labels
        cells = [
            rng.permutation(own.start + members)
            for own in split.fold_tests
            for members in positions_by(labels[own])
        ]
        most, points, ties = max(map(len, cells)), [], split.relabelling.ties(labels)
        for size in np.unique(np.geomspace(1, most, CURVE_POINTS + 2).round().astype(int)).tolist():
            rows = np.concatenate([cell[: len(cell) // size * size] for cell in cells])
            rows = rows.reshape(-1, size)
            own = labels[rows[:, 0]]
            enough = len(np.unique(own)) >= max(2, LEAST_CLASSES_AVERAGED * len(split.classes))
            if enough and len(rows) >= FEWEST_AVERAGES:
                summed = scores[rows].sum(axis=1, dtype=float)
                points.append((size, balanced_rate(highest(summed) == own, own, ties[rows[:, 0]])))
        if len(points) < 2:
            return None
        sizes, rates, lows, highs = zip(
            *((n, r.rate, r.low, r.high) for n, r in points), strict=True
        )
        return AveragingCurve(sizes, rates, lows, highs, recipes=self.recipes)


def _alone(split: Split, fold: Fold, labels: Ints | None = None) -> Split:
    """A split of one fold, and of the classes that it can learn."""
    learnt = split.candidates(fold)
    labels = np.zeros(len(fold.tests), int) if labels is None else learnt.searchsorted(labels)
    return replace(
        split,
        classes=tuple(split.classes[k] for k in learnt),
        folds=(Fold(tuple(fold.train[k] for k in learnt), fold.tests, fold.others),),
        test_labels=labels,
        chain=None,
    )


def _hypothesis(chain: Split) -> str:
    what, whose, relabelling = "trials were", "a trial's", chain.relabelling
    if chain.new_classes:
        what, whose = "whole classes, which were held out together, were", "a new stimulus's"
    elif relabelling.whole_classes:
        what, whose = "subjects' whole classes were each", "a new subject's"
    elif relabelling.together is not None:
        what, whose = "whole blocks, items or places in a list were", "a new one's"
    within = f" {relabelling.restriction}" if relabelling.restriction else ""
    return HYPOTHESIS.format(what=what, within=within, whose=whose)

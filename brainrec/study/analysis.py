"""One analysis: a search, and the statistics of its best rate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial, reduce
from numbers import Integral

import numpy as np

from brainrec.arrays import Bools, Ints
from brainrec.eeg.identity import Signatures
from brainrec.eeg.prepare import Rate
from brainrec.eeg.quality import refuse_if_ruined
from brainrec.eeg.split import Split
from brainrec.eeg.splitting.kinds import shuffle_trials
from brainrec.eeg.trials import Trials
from brainrec.errors import SettingError
from brainrec.search.fits import best_and_worst_fit
from brainrec.search.grid import WHITENED, Grids
from brainrec.search.predict import Block, Search
from brainrec.search.selection import Selection
from brainrec.search.tally import Counter, Tally
from brainrec.search.threads import in_threads
from brainrec.stats.beta import beta_fit
from brainrec.stats.bound import log10_bound
from brainrec.stats.extreme import extreme_statistic
from brainrec.stats.held_out import (
    HeldOut,
    choosing_sets,
    confirmation_set,
    held_out_rate,
)
from brainrec.stats.permutation import PermutationTest, Relabellings, permutation_test, relabellings
from brainrec.study.confirmation import confirm
from brainrec.study.result import Best, Bound, Confirmation, GridOutcome, Result, SplitSummary

Progress = Callable[[int], object]

MOST_RELABELLED = 10**9  # Permutations times test samples: 2 GB of labels.
# Rows of the sets that recipes are chosen on. The folds of the held-out rate follow these two.
ALL, CONFIRMATION, FOLDS = 0, 1, slice(2, None)
# Each use of the seed has its own stream, apart from the split's.
SETS_STREAM, NULL_STREAM, CONFIRMATION_STREAM = 101, 102, 103


def analyze(
    trials: Trials,
    split: Split,
    grid: Grids,
    *,
    permutations: int = 9999,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    progress: Progress | None = None,
    also: Sequence[Relabellings] = (),
) -> Result:
    """Search the grid, or a list of grids as one, and test its best rate.

    `permutations=0` only searches. `rate_hz` is "auto" (decimate to at least 5 times the highest
    band edge), "native", or a rate that divides the trials'. `jobs=None` uses every core that the
    process may use. `progress` is told how many more recipes are done. `also` adds other
    relabellings of the test samples, each tested on the same search.
    """
    analysis = Analysis(
        trials, split, grid, permutations=permutations, seed=seed, rate_hz=rate_hz, also=also
    )
    return analysis.conclude([analysis.search(jobs=jobs, progress=progress)])


class Analysis:
    """`analyze` in steps: check, search in any number of parts, conclude from all their tallies."""

    def __init__(
        self,
        trials: Trials,
        split: Split,
        grid: Grids,
        *,
        permutations: int = 9999,
        seed: int = 0,
        rate_hz: Rate = "auto",
        also: Sequence[Relabellings] = (),
    ) -> None:
        trials = split.applied_to(trials) if isinstance(split, Split) else trials
        self.trials, self.split, self.rate_hz = trials, split, rate_hz
        self.permutations, self.seed, self.also = permutations, seed, tuple(also)
        self.engine = Search(trials, split, grid, rate_hz)
        check_counts(permutations, seed, len(split.test_labels))
        _check_prototypes(trials, split)
        if all(WHITENED not in each.sensors for each in self.engine.grids):
            refuse_if_ruined(trials.channels, trials.kinds, self.engine.waves.channels)
        self.recipes = int(self.engine.firsts[-1])
        # Relabelling trials changes the averages, so each relabelling needs a search of its own.
        self.new_searches = permutations if split.scheme == "trials" else 0

    @property
    def work(self) -> int:
        """What the numbers given to `progress` add up to, over all parts."""
        return self.recipes * (1 + self.new_searches)

    def search(
        self,
        part: int = 0,
        parts: int = 1,
        *,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Tally:
        """Do one share of the work, counting parts from 0."""
        blocks, report = _share(self.engine.blocks, part, parts), progress or (lambda _: None)

        def tallies(counter: Counter, blocks: Sequence[Block]) -> Iterator[Tally]:
            reached = np.zeros(len(counter.relabelled), np.int32)
            for tally in in_threads(partial(counter, floor=reached), blocks, jobs):
                np.maximum(reached, tally.null[counter.reserved :], out=reached)
                report(len(tally.counts))
                yield tally

        tally = self._counter.merge(tallies(self._counter, blocks))
        for k in range(part, self.new_searches, parts):
            rng = np.random.default_rng([self.seed, NULL_STREAM, k])
            shuffled = shuffle_trials(self.trials, self.split, rng)
            engine = Search(self.trials, shuffled, self.engine.grids, self.rate_hz)
            everything = np.ones((1, len(shuffled.test_labels)), bool)
            counter = Counter(engine, everything, self._counter.relabelled[:0])
            tally.null[k] = max(each.counts.max() for each in tallies(counter, engine.blocks))
        return tally

    @cached_property
    def _relabellings(self) -> Relabellings:
        split = self.split
        if self.new_searches:
            return Relabellings(np.empty((0, len(split.test_labels)), np.int16), False)
        return relabellings(
            split.test_labels,
            split.strata,
            whole_classes=split.whole_classes,
            together=split.together,
            count=self.permutations,
            rng=np.random.default_rng([self.seed, NULL_STREAM]),
        )

    @cached_property
    def _sets(self) -> Bools:
        design = self.split.test_labels, self.split.units, self.split.strata
        rng = np.random.default_rng([self.seed, SETS_STREAM])
        everything = np.ones(len(self.split.test_labels), bool)
        # A frozen recipe needs no choosing, which leaves every test sample to confirm it.
        half = confirmation_set(*design, rng) & (self.recipes > 1)
        return np.vstack([everything, half, choosing_sets(*design, rng)])

    @cached_property
    def _counter(self) -> Counter:
        labels = [each.labels for each in (self._relabellings, *self.also)]
        relabelled = np.concatenate(labels, dtype=np.int16)
        return Counter(self.engine, self._sets, relabelled, self.new_searches)

    def conclude(self, tallies: Iterable[Tally]) -> Result:
        """The result, from the tally of every part, in any order."""
        split, engine, tests = self.split, self.engine, len(self.split.test_labels)
        tally = self._counter.merge(tallies)
        each = [tally.selection.at(grid) for grid in range(len(engine.grids))]
        overall = reduce(Selection.merged, each)
        best, predicted = self._best(overall), overall.predicted[ALL]
        permutation, *also = self._tests(best.correct, tally.null)
        remedy = [permutation.remedy] if permutation and permutation.remedy else []
        return Result(
            classes=len(split.classes),
            tests=tests,
            recipes=self.recipes,
            class_names=split.classes,
            rate_hz=engine.axis.rate_hz,
            chance=split.chance,
            split=SplitSummary.of(split),
            confounded=split.confounded,
            best=best,
            held_out=self._held_out(overall, self.recipes),
            by_grid=tuple(
                GridOutcome(len(grid), self._best(selection), self._held_out(selection, len(grid)))
                for grid, selection in zip(engine.grids, each, strict=True)
            ),
            confirmation=self._confirmation(overall),
            permutation=permutation,
            also=tuple(test for test in also if test),
            extreme=extreme_statistic(
                best.correct, tests, split.chance, self.recipes, independent=split.independent
            ),
            beta=beta_fit(permutation.null, tests, best.correct) if permutation else None,
            bound=self._bound(best.correct),
            fits=best_and_worst_fit(engine, best.index, predicted),
            predicted=predicted,
            test_labels=split.test_labels,
            grids=engine.grids,
            counts=self._counter.in_grid_order(tally),
            notices=(*self.trials.notices, *split.notices, *remedy),
            signatures=Signatures.of(
                self.trials, split.used_trials, including=engine.waves.sensors.get(best.sensor, ())
            ),
        )

    def _best(self, selection: Selection) -> Best:
        correct, index = int(selection.best[ALL]), int(selection.first[ALL])
        return Best(
            **vars(self.engine.recipe(index)),
            correct=correct,
            rate=correct / len(self.split.test_labels),
            tied=int(selection.ties[ALL]),
            index=index,
        )

    def _held_out(self, selection: Selection, recipes: int) -> HeldOut:
        scored = selection.others[FOLDS] / selection.ties[FOLDS]
        return held_out_rate(self._sets[FOLDS], scored, units=self.split.units, recipes=recipes)

    def _confirmation(self, selection: Selection) -> Confirmation:
        return confirm(
            self.split,
            self.engine.recipe(int(selection.first[CONFIRMATION])),
            selection.predicted[CONFIRMATION],
            ~self._sets[CONFIRMATION],
            permutations=self.permutations,
            rng=np.random.default_rng([self.seed, CONFIRMATION_STREAM]),
        )

    def _tests(self, correct: int, null: Ints) -> Iterator[PermutationTest | None]:
        """The design's own test, then the others that were asked for."""
        split = self.split
        own = self.new_searches + len(self._relabellings.labels)
        cuts = np.cumsum([own, *(len(each.labels) for each in self.also)])
        own_null, *others = np.split(null, cuts[:-1])
        yield (
            permutation_test(
                correct,
                own_null,
                exhaustive=self._relabellings.exhaustive,
                scheme=split.scheme,
                hypothesis=split.hypothesis,
                remedy=split.remedy,
            )
            if own
            else None
        )
        for each, sample in zip(self.also, others, strict=True):
            yield permutation_test(correct, sample, exhaustive=each.exhaustive)

    def _bound(self, correct: int) -> Bound | None:
        split = self.split
        if split.scheme == "trials":
            return None
        design = split.test_labels, split.strata, split.whole_classes
        return Bound(log10_bound(correct, self.recipes, *design, together=split.together))


def _share(blocks: list[Block], part: int, parts: int) -> list[Block]:
    return blocks[part * len(blocks) // parts : (part + 1) * len(blocks) // parts]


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


def _check_prototypes(trials: Trials, split: Split) -> None:
    """A split holds only positions, which would fit any other trials of the same number."""
    for fold in split.folds:
        expected = np.repeat(split.classes, [len(rows) for rows in fold.prototypes])
        if (trials.labels[np.concatenate(fold.prototypes)] != expected).any():
            raise SettingError(
                "This split was made for other trials: their labels differ. Make it again from"
                " these."
            )

"""Recognition across subjects, for many partitions of them at once.

Partitions reuse each other's trials: if A's waves happen to resemble B's, then B's resemble A's.
Adding up their counts and relabelling only the test samples would therefore give too small a p.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from numbers import Integral
from typing import Any, Literal

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.eeg.prepare import Rate
from brainrec.eeg.splitting.sizes import TestsPerClass
from brainrec.eeg.trials import Trials
from brainrec.errors import DesignError, SettingError
from brainrec.search.counts import counts_of
from brainrec.search.grid import Grids
from brainrec.search.threads import in_threads
from brainrec.stats.group import holm, hommel
from brainrec.stats.held_out import FOLDS
from brainrec.stats.permutation import LEVEL, PermutationTest, permutation_test, relabellings
from brainrec.study.analysis import check_counts
from brainrec.study.experiments.partitions_result import OfOneSize, Partition, Partitions
from brainrec.study.experiments.partitions_scoring import Scorer
from brainrec.study.experiments.partitions_splits import Partitioner, Sides, Which, partitions_of

# Fewer classes have too few orders for one partition's p to survive the correction.
FEWEST_TO_COMBINE = 7
NEW_SEARCHES = 199
DRAW_STREAM, SUBJECTS_STREAM = 201, 202

COMBINED = (
    "Each partition was tested by relabelling its test subjects' whole classes. The p-values were"
    " combined by Hommel's rule, which holds however they depend on each other. The null"
    " hypothesis is that in no partition are the test waveforms related to their prototypes."
)
SEARCHED_AGAIN = (
    "Each subject's classes were relabelled on their own, with new prototypes and a new search of"
    " every partition each time. The statistic is the best mean rate that one recipe reaches. The"
    " null hypothesis is that different subjects' waveforms for a class are unrelated."
)
IRREGULAR = "Some subjects share a list, have classes nested in runs, or are short of a class"


def analyze_partitions(
    trials: Trials,
    grid: Grids,
    *,
    which: Which = "all",
    pool: bool = False,
    tests_per_class: TestsPerClass = "auto",
    permutations: int = 9999,
    new_searches: int | Literal["auto"] = "auto",
    seed: int = 0,
    rate_hz: Rate = "auto",
    allow_confounded: bool = False,
    jobs: int | None = None,
) -> Partitions:
    """Search the grid in every two-part partition of the subjects. For one recipe, give its grid.

    `which` is "all", "leave_one_out", or a number of partitions to draw. With `permutations=0`,
    the p-values are the proven bound. `new_searches` repeats all the work so many times with each
    subject relabelled, for a more powerful overall p; "auto" does so for fewer than 7 classes.
    """
    check_counts(permutations, seed, 1)
    if which == "leave_one_out" and pool:
        # There is nobody to pool with, but the test samples are still to be as large as can be.
        pool, tests_per_class = False, 1 if tests_per_class == "auto" else tests_per_class
    options = {"pool": pool, "tests_per_class": tests_per_class, "seed": seed}
    maker = Partitioner(trials, grid, rate_hz, allow_confounded=allow_confounded, **options)
    most = max if pool or which == "leave_one_out" else sum
    check_counts(permutations, seed, most([len(split.test_labels) for split in maker.alone]))
    sides = partitions_of(len(maker.subjects), which, np.random.default_rng([seed, DRAW_STREAM]))
    repeats = _repeats(maker, new_searches, permutations)
    scoring = _Scoring(maker, permutations, seed, nested=which == "leave_one_out")
    each = _corrected(list(in_threads(scoring, sides, jobs)))
    test = _relabel_subjects(maker, sides, repeats, seed, jobs) if repeats else None
    best = max(each, key=lambda partition: partition.rate)
    return Partitions(
        which=which if isinstance(which, str) else "drawn",
        subjects=tuple(maker.subjects),
        recipes=scoring.recipes,
        pooled=pool,
        chance=_mean(each, "chance"),
        confounded=next(iter(scoring.confounds), None),
        mean_rate=_mean(each, "rate"),
        mean_held_out_rate=_mean(each, "held_out_rate"),
        p_value=test.p_value if test else hommel([one.uncorrected_p for one in each]),
        hypothesis=SEARCHED_AGAIN if test else COMBINED,
        permutation=test,
        significant=sum(one.corrected_p <= LEVEL for one in each),
        best=best,
        best_note=f"The best of {len(each):,} partitions is the outcome of a search, not one test."
        " Its rate is optimistic, and only its corrected p allows for the others.",
        each=each,
        by_size=_by_size(each),
        notices=_notices(maker, test),
    )


def leave_one_subject_out(trials: Trials, grid: Grids, **options: Any) -> Partitions:
    """Test each subject against the others' prototypes, with `analyze_partitions`'s options.

    A subject's held-out rate is that of the recipe which does best among the other subjects.
    """
    return analyze_partitions(trials, grid, which="leave_one_out", **options)


def usual_new_searches(classes: int, permutations: int) -> int:
    return min(NEW_SEARCHES, permutations) if classes < FEWEST_TO_COMBINE else 0


class _Scoring:
    """Searches one partition after another, from any thread."""

    def __init__(self, maker: Partitioner, permutations: int, seed: int, *, nested: bool) -> None:
        self.maker, self.permutations, self.seed = maker, permutations, seed
        self.recipes = sum(map(len, maker.example.grids))
        self.nested = nested and self.recipes > 1 and len(maker.subjects) > 2
        self.confounds = {split.confounded: None for split in maker.alone if split.confounded}
        self._last: tuple[bytes, Scorer] | None = None

    def __call__(self, sides: Sides) -> Partition:
        search = self.maker.search(sides)
        split, tests = search.split, len(search.split.test_labels)
        if split.confounded:
            self.confounds[split.confounded] = None
        # Partitions come in order of size, so neighbours mostly have the same design.
        design, last = (
            np.stack([split.test_labels, split.strata, split.units]).tobytes(),
            self._last,
        )
        if last is None or last[0] != design:
            last = self._last = design, Scorer(split, self.recipes, self.permutations, self.seed)
        score = last[1](search)
        best, held_out_rate = int(score.counts.argmax()), score.held_out_rate
        if self.nested:
            held_out_rate = float(score.counts[self._chosen_among(sides.prototypes)].mean() / tests)
        return Partition(
            prototypes=tuple(self.maker.subjects[k] for k in sides.prototypes),
            tests=tuple(self.maker.subjects[k] for k in sides.tests),
            recipe=search.recipe(best),
            correct=int(score.counts[best]),
            test_samples=tests,
            rate=int(score.counts[best]) / tests,
            held_out_rate=held_out_rate,
            chance=split.chance,
            uncorrected_p=score.p_value,
            corrected_p=1.0,
        )

    def _chosen_among(self, subjects: tuple[int, ...]) -> Ints:
        """The recipes that do best in a cross-validation over these subjects alone."""
        folds = [Sides.testing(subjects[k::FOLDS], subjects) for k in range(FOLDS)]
        counts = sum(counts_of(self.maker.search(fold)) for fold in folds if fold.tests)
        return np.flatnonzero(counts == np.max(counts))


def _repeats(maker: Partitioner, new_searches: int | Literal["auto"], permutations: int) -> int:
    if new_searches == "auto":
        return usual_new_searches(len(maker.alone[0].classes), permutations) * maker.regular
    if not isinstance(new_searches, Integral) or new_searches < 0:
        raise SettingError(f"new_searches is {new_searches!r}. Give 'auto' or a number from 0 up.")
    check_counts(new_searches, 0, len(maker.subjects) * len(maker.alone[0].classes))
    if new_searches and not maker.regular:
        raise DesignError(
            f"{IRREGULAR}, so they cannot be relabelled one by one. Leave out new_searches, or"
            " those subjects."
        )
    return new_searches


def _relabel_subjects(
    maker: Partitioner, sides: list[Sides], count: int, seed: int, jobs: int | None
) -> PermutationTest:
    """Renaming the classes for everyone changes nothing, so the first subject's stay put."""
    classes, others = np.arange(len(maker.alone[0].classes)), len(maker.subjects) - 1
    labels, strata = np.tile(classes, others), np.arange(others).repeat(len(classes))
    rng = np.random.default_rng([seed, SUBJECTS_STREAM])
    drawn = relabellings(labels, strata, whole_classes=True, count=count, rng=rng)

    def best_mean_rate(relabelled: Ints) -> float:
        orders = np.r_[classes, relabelled].reshape(-1, len(classes))
        rates: Floats = np.zeros(1)
        for search in (maker.search(each, orders) for each in sides):
            rates = rates + counts_of(search) / len(search.split.test_labels)
        # Equal rates must compare equal, in whichever order their parts were added.
        return round(float(rates.max()) / len(sides), 12)

    observed, *null = in_threads(best_mean_rate, [labels, *drawn.labels], jobs)
    return permutation_test(
        observed,  # type: ignore[arg-type]
        np.array(null),
        exhaustive=drawn.exhaustive,
        scheme="subjects",
        hypothesis=SEARCHED_AGAIN,
        remedy="Use more subjects or more classes.",
    )


def _corrected(each: list[Partition]) -> tuple[Partition, ...]:
    corrected = holm([one.uncorrected_p for one in each]).tolist()
    return tuple(replace(one, corrected_p=p) for one, p in zip(each, corrected, strict=True))


def _by_size(each: Sequence[Partition]) -> tuple[OfOneSize, ...]:
    groups = (list(group) for _, group in groupby(reversed(each), lambda one: len(one.prototypes)))
    return tuple(
        OfOneSize(
            prototype_subjects=len(group[0].prototypes),
            partitions=len(group),
            mean_correct=_mean(group, "correct"),
            mean_rate=_mean(group, "rate"),
            lowest_rate=min(one.rate for one in group),
            highest_rate=max(one.rate for one in group),
        )
        for group in groups
    )


def _mean(each: Sequence[Partition], field: str) -> float:
    return float(np.mean([getattr(one, field) for one in each]))


def _notices(maker: Partitioner, test: PermutationTest | None) -> tuple[str, ...]:
    notices = [notice for split in maker.alone for notice in split.notices]
    if not maker.regular:
        notices.append(
            f"{IRREGULAR}. Each partition was therefore split on its own, and they may differ in"
            " classes and test samples."
        )
    if test and test.remedy:
        notices.append(test.remedy)
    if not test and len(maker.alone[0].classes) < FEWEST_TO_COMBINE:
        notices.append(
            "So few classes have few orders, and the p-values may be large whatever the data."
            " Test one partition that was named in advance, or allow new searches."
        )
    return tuple(dict.fromkeys([*maker.trials.notices, *notices]))

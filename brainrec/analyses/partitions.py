"""Recognition across subjects, for many partitions of them at once.

Partitions reuse each other's trials: if A's waves happen to resemble B's, then B's resemble A's.
Adding up their counts and relabelling only the test samples would therefore give too small a p.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from brainrec.analyses.analysis import searches_of
from brainrec.analyses.averages import channel_weights, class_averages, mean_weights
from brainrec.analyses.engine import ALL, Engine, check_counts, correct_counts, locate
from brainrec.analyses.result_parts import (
    Answers,
    LeftOut,
    OfOneSize,
    Partition,
    Partitions,
    chosen_by_training_subjects,
)
from brainrec.arrays import Floats, Ints
from brainrec.data.prepare import Rate
from brainrec.data.trials import Trials
from brainrec.decoders import DecoderLike, as_decoders
from brainrec.decoders.decoder import Decoder, Search, highest
from brainrec.errors import DesignError, SettingError
from brainrec.splits.partitions import Partitioner, Sides, Which, partitions_of
from brainrec.splits.split import Relabelling
from brainrec.splits.study import TestsPerClass
from brainrec.stats.group import holm, hommel
from brainrec.stats.held_out import FOLDS
from brainrec.stats.permutation import LEVEL, PermutationTest, permutation_test
from brainrec.threads import Latest, in_threads

SMALLEST_LOG10_P = -300  # A float holds little less, and raising a p-value keeps it valid.
# Fewer classes have too few orders for one partition's p to survive the correction.
FEWEST_TO_COMBINE = 7
NEW_SEARCHES = 199
MOST_WEIGHED = 50  # Partitions that say which channels to draw. Each may cost a fit.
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
    decoder: DecoderLike,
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
    """Train on some subjects and test on the others, for many ways to divide them in two.

    Parameters
    ----------
    trials, decoder, seed, rate_hz, jobs
        As in `analyze`. For one recipe, give ``recipe.grid()``.
    which : "all", "leave_one_out" or int, default: "all"
        A number draws so many partitions.
    pool, tests_per_class, allow_confounded
        As in `across_subjects`.
    permutations : int, default: 9999
        For each partition. With 0, its p-value is the proven bound.
    new_searches : int or "auto", default: "auto"
        Repeat all the work so many times with each subject relabelled, for a more powerful overall
        p. "auto" is 199 for fewer than 7 classes, and otherwise 0.

    Returns
    -------
    Partitions
        Report ``mean_held_out_rate`` and ``p_value``.
    """
    decoders = as_decoders(decoder, trials, rate_hz)
    check_counts(permutations, seed, 1)
    if which == "leave_one_out" and pool:
        # There is nobody to pool with, but the test samples are still to be as large as can be.
        pool, tests_per_class = False, 1 if tests_per_class == "auto" else tests_per_class
    options = {"pool": pool, "tests_per_class": tests_per_class, "seed": seed}
    maker = Partitioner(trials, allow_confounded=allow_confounded, **options)
    most = max if pool or which == "leave_one_out" else sum
    check_counts(permutations, seed, most([len(split.test_labels) for split in maker.alone]))
    sides = partitions_of(len(maker.subjects), which, np.random.default_rng([seed, DRAW_STREAM]))
    repeats = _repeats(maker, new_searches, permutations)
    scorer = _Scorer(maker, decoders, permutations, seed)
    nested = chosen_by_training_subjects(which, sum(scorer.recipes), len(maker.subjects))
    weighed = set(sides[:: -(-len(sides) // MOST_WEIGHED)])

    def score(one: Sides) -> _Scored:
        return scorer.partition(one, nested=nested, weigh=one in weighed)

    scored = list(in_threads(score, sides, jobs))
    each = _corrected([one.partition for one in scored])
    answers = Answers.pooled([one.answers for one in scored])
    weights = mean_weights([one.weights for one in scored if one.weights])
    rows = np.flatnonzero(maker.usable & np.isin(trials.labels, answers.class_names))
    left_out = []
    if which == "leave_one_out":
        for subject, one in zip(maker.subjects, scored, strict=True):
            own = rows[np.asarray(trials.subjects)[rows] == subject]
            averages = class_averages(trials, own, decoders[0], weights, most_channels=1)
            left_out.append(LeftOut(one.answers, averages))
    test = scorer.relabel_subjects(sides, repeats, jobs) if repeats else None
    p_value = test.p_value if test else hommel([one.uncorrected_p for one in each])
    return Partitions(
        which=which if isinstance(which, str) else "drawn",
        subjects=tuple(maker.subjects),
        recipes=sum(scorer.recipes),
        pooled=pool,
        chance=_mean(each, "chance"),
        confounded=min(scorer.confounds, default=None),
        mean_rate=_mean(each, "rate"),
        mean_held_out_rate=_mean(each, "held_out_rate"),
        p_value=p_value,
        p_holm=p_value,
        hypothesis=SEARCHED_AGAIN if test else COMBINED,
        permutation=test,
        significant=sum(one.corrected_p <= LEVEL for one in each),
        best=max(each, key=lambda partition: partition.rate),
        best_note=f"The best of {len(each):,} partitions is the outcome of a search, not one test."
        " Its rate is optimistic, and only its corrected p allows for the others.",
        each=each,
        by_size=_by_size(each),
        notices=_notices(maker, test),
        answers=answers,
        averages=class_averages(trials, rows, decoders[0], weights),
        left_out=tuple(left_out),
    )


def leave_one_subject_out(trials: Trials, decoder: DecoderLike, **options: Any) -> Partitions:
    """Test each subject after training on all the others.

    A subject's held-out rate is that of the recipe which does best among the other subjects.

    Parameters
    ----------
    trials, decoder
        As in `analyze`.
    **options
        Those of `analyze_partitions`, but for `which`.

    Returns
    -------
    Partitions
        Report ``mean_held_out_rate`` and ``p_value``.
    """
    return analyze_partitions(trials, decoder, which="leave_one_out", **options)


def usual_new_searches(classes: int, permutations: int) -> int:
    return min(NEW_SEARCHES, permutations) if classes < FEWEST_TO_COMBINE else 0


class _Scored(NamedTuple):
    partition: Partition
    answers: Answers
    weights: dict[str, float]


class _Scorer:
    """Puts one partition after another through the engine, from any thread."""

    def __init__(
        self, maker: Partitioner, decoders: Sequence[Decoder], permutations: int, seed: int
    ) -> None:
        self.maker, self.permutations, self.seed = maker, permutations, seed
        self.recipes = [decoder.recipes for decoder in decoders]
        self.confounds = {split.confounded for split in maker.alone if split.confounded}
        trials = searches_of(maker.trials, maker.alone[0], decoders)[0].preparer.trials
        self._shared = [decoder.shared_search(trials, maker.cells) for decoder in decoders]
        self._engine = Latest[Engine]()

    def searches(self, sides: Sides, orders: Ints | None = None) -> list[Search]:
        split = self.maker.split(sides, orders)
        return [search(split) for search in self._shared]

    def partition(self, sides: Sides, *, nested: bool, weigh: bool) -> _Scored:
        """With `nested`, the training subjects choose the recipe of the rate and the answers."""
        searches = self.searches(sides)
        split, tests = searches[0].split, len(searches[0].split.test_labels)
        if split.confounded:
            self.confounds.add(split.confounded)
        # Partitions come in order of size, so neighbours can mostly share their relabellings.
        labels, relabelling = split.test_labels, split.relabelling
        design = np.stack([labels, relabelling.strata, relabelling.units(labels)]).tobytes()
        options: dict[str, Any] = {"permutations": self.permutations, "seed": self.seed}
        engine = self._engine.get(
            design, partial(Engine, split, self.recipes, confirm=False, **options)
        )
        counts = engine.count(searches)
        (best, held_out, chance, test), _ = engine.score(searches, counts, 1)
        held_out_rate, predicted = held_out.rate, counts.overall.predicted[ALL]
        search, index = locate(searches, best.index)
        if nested:
            chosen = self._chosen_by(sides.prototypes)
            held_out_rate = float(counts.correct[chosen].mean() / tests)
            search, index = locate(searches, int(chosen[0]))
            predicted = highest(search.scores(0, index))
        partition = Partition(
            prototypes=tuple(self.maker.subjects[k] for k in sides.prototypes),
            tests=tuple(self.maker.subjects[k] for k in sides.tests),
            recipe=best.recipe,
            correct=best.correct,
            test_samples=tests,
            rate=best.rate,
            held_out_rate=held_out_rate,
            chance=chance,
            uncorrected_p=_continued(test, engine, best.correct),
            corrected_p=1.0,
        )
        weights = {}
        if weigh:
            patterns = search.classifier(0, index).patterns()
            weights = channel_weights(search, index, [patterns] if patterns else [])
        return _Scored(partition, Answers.of(split.classes, labels, predicted), weights)

    def relabel_subjects(self, sides: list[Sides], count: int, jobs: int | None) -> PermutationTest:
        """Renaming the classes for everyone changes nothing, so the first subject's stay put."""
        classes, others = np.arange(len(self.maker.alone[0].classes)), len(self.maker.subjects) - 1
        labels, subjects = np.tile(classes, others), np.arange(others).repeat(len(classes))
        rng = np.random.default_rng([self.seed, SUBJECTS_STREAM])
        drawn = Relabelling(scheme="classes", strata=subjects).draw(labels, count, rng)

        def best_mean_rate(relabelled: Ints) -> float:
            orders = np.r_[classes, relabelled].reshape(-1, len(classes))
            rates: Floats = np.zeros(1)
            for searches in (self.searches(each, orders) for each in sides):
                rates = rates + correct_counts(searches) / len(searches[0].split.test_labels)
            # Equal rates must compare equal, in whichever order their parts were added.
            return round(float(rates.max()) / len(sides), 12)

        observed, *null = in_threads(best_mean_rate, [labels, *drawn.labels], jobs)
        return permutation_test(
            observed,
            np.array(null),
            exhaustive=drawn.exhaustive,
            scheme="subjects",
            statistic="rate",
            hypothesis=SEARCHED_AGAIN,
            remedy="Use more subjects or more classes.",
        )

    def _chosen_by(self, subjects: tuple[int, ...]) -> Ints:
        """The recipes that do best in a cross-validation over these subjects alone."""
        folds = [Sides.testing(subjects[k::FOLDS], subjects) for k in range(FOLDS)]
        counts = sum(correct_counts(self.searches(fold)) for fold in folds if fold.tests)
        return np.flatnonzero(counts == np.max(counts))


def _continued(test: PermutationTest | None, engine: Engine, correct: int) -> float:
    """The permutation p, continued by the proven bound below what sampling can resolve.

    Above that floor the bound is never used, so this is valid at every level.
    """
    if test and (test.exhaustive or test.p_value > test.smallest_p):
        return test.p_value
    bound = 10 ** max(engine.log10_bound(correct) or 0, SMALLEST_LOG10_P)
    return min(test.p_value, bound) if test else bound


def _repeats(maker: Partitioner, new_searches: int | Literal["auto"], permutations: int) -> int:
    if new_searches == "auto":
        return usual_new_searches(len(maker.alone[0].classes), permutations) if maker.regular else 0
    if not isinstance(new_searches, Integral) or new_searches < 0:
        raise SettingError(f"new_searches is {new_searches!r}. Give 'auto' or a number from 0 up.")
    check_counts(new_searches, 0, len(maker.subjects) * len(maker.alone[0].classes))
    if new_searches and not maker.regular:
        raise DesignError(
            f"{IRREGULAR}, so they cannot be relabelled one by one. Leave out new_searches, or"
            " those subjects."
        )
    return new_searches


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

"""The records that a `Result` is made of. Each is stored under its fields' names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Literal, Self

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.decoders.decoder import Fit, Response
from brainrec.decoders.grid import Recipe
from brainrec.splits.split import Exclusions, Split
from brainrec.splits.study import STRETCHES
from brainrec.stats.held_out import HeldOut
from brainrec.stats.permutation import PermutationTest
from brainrec.wording import p_text, percent


@dataclass(frozen=True, kw_only=True)
class Best(Recipe):
    """The first in grid order of the `tied` recipes that scored highest. Its rate is optimistic."""

    correct: int
    rate: float
    tied: int
    index: int

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{field.name: getattr(self, field.name) for field in fields(Recipe)})


@dataclass(frozen=True, kw_only=True)
class DecoderOutcome:
    """One grid or decoder of a list. Its rates are as if it were alone; the p-value covers all.

    `rate_hz` is the rate that it was searched at, and `methods` describes it in sentences.
    """

    recipes: int
    best: Best
    held_out: HeldOut
    rate_hz: float
    methods: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """A recipe chosen on half of the test samples, and scored once on the untouched others.

    A lone recipe is scored on all. `p_value` comes from relabelling the untouched ones, and
    `binomial` says whether they are independent, as a Bayes factor needs.
    """

    recipe: Recipe
    correct: int
    tests: int
    rate: float
    low: float
    high: float
    chance: float
    p_value: float | None
    binomial: bool


@dataclass(frozen=True)
class Measure:
    value: float
    chance: float


@dataclass(frozen=True, kw_only=True)
class Measures:
    """Beside the rate, from the same scores. Every class counts alike.

    `mean_rank` is the true class's, from 1. `top_k` is the share of trials with it among the k
    highest. `pairwise` is the share of other classes that it outscores. `auc`, for two classes, is
    the area under the ROC curve within folds.
    """

    mean_rank: Measure
    top_k: dict[int, Measure]
    pairwise: Measure
    auc: Measure | None


@dataclass(frozen=True)
class Bound:
    """A proven upper limit on the permutation p, for p below what sampling can resolve."""

    log10_p: float


@dataclass(frozen=True)
class Priors:
    """For Bayes factors: the prior probability of chance, and a rate to weigh against it."""

    null_mass: float = 0.5
    point_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class SplitSummary:
    """How the trials were used. The pairs are the fewest and the most trials in one average.

    `sides` has the runs, subjects or conditions that were named to train, and to be tested.
    `method` says in a sentence how folds were made, where every trial both trains and is tested.
    `adjustments` says what was taken out of the trials first, and why.
    """

    kind: str
    scheme: str
    folds: int
    sides: tuple[tuple[str, ...], tuple[str, ...]]
    pooled: bool
    prototype_trials: int
    test_trials: int
    trials_per_prototype: tuple[int, int]
    trials_per_test: tuple[int, int]
    left_out: tuple[str, ...]
    order_checked: bool
    method: str = ""
    adjustments: tuple[str, ...] = ()
    exclusions: Exclusions = field(default_factory=Exclusions)

    @property
    def cross_validated(self) -> bool:
        return self.kind == "cross_validated"

    @property
    def of_stretches(self) -> bool:
        return STRETCHES in self.adjustments

    @classmethod
    def of(cls, split: Split) -> Self:
        train = [len(rows) for fold in split.folds for rows in fold.train if len(rows)]
        tests = [len(rows) for rows in split.tests]
        return cls(
            kind=split.kind,
            scheme=split.relabelling.scheme,
            folds=len(split.folds),
            sides=split.sides,
            pooled=split.pooled,
            prototype_trials=len(set(split.train_trials.tolist())),
            test_trials=sum(tests),
            trials_per_prototype=(min(train), max(train)),
            trials_per_test=(min(tests), max(tests)),
            left_out=split.left_out,
            order_checked=split.order_checked,
            method=split.method,
            exclusions=split.exclusions,
            adjustments=(
                *dict.fromkeys(each.method for each in split.adjustments),
                *(notice for notice in split.notices if notice == STRETCHES),
            ),
        )


@dataclass(frozen=True, eq=False)
class Fits:
    """The best and worst fit among the test samples recognised, or among all if none was."""

    best: Fit
    worst: Fit


@dataclass(frozen=True, eq=False, kw_only=True)
class ExampleTrial:
    """One test trial at one sensor, baselined and decimated but not filtered.

    `kind` is the channel's. MEG's `volts` are in T or T/m.
    """

    label: str
    sensor: str
    start_s: float
    rate_hz: float
    volts: Floats
    kind: str = "eeg"


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassAverages:
    """`waves` is (channel, class, time), in volts or teslas: baselined, but not filtered.

    `weights` says how much the decoder rests on each channel, from 0 to 1. `channels` are those
    that weigh most, in order, as many as fit.
    """

    class_names: tuple[str, ...]
    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    times_s: Floats
    waves: Floats
    weights: dict[str, float]


@dataclass(frozen=True, eq=False)
class Drawing:
    """What figures need of the trials. `positions` are on the scalp, seen from above."""

    trial: ExampleTrial
    positions: dict[str, tuple[float, float]]
    averages: ClassAverages | None = None


@dataclass(frozen=True, eq=False)
class Answers:
    """Sparse confusions. A row of `cells` is a class, an answer (-1 is a tie) and a count."""

    class_names: tuple[str, ...]
    cells: Ints

    @classmethod
    def of(cls, class_names: Sequence[str], labels: Ints, predicted: Ints) -> Self:
        width = len(class_names) + 1
        cells, counts = np.unique(labels.astype(int) * width + predicted + 1, return_counts=True)
        return cls(tuple(class_names), np.column_stack([cells // width, cells % width - 1, counts]))

    @classmethod
    def pooled(cls, parts: Sequence["Answers"]) -> Self:
        """Classes are matched by name."""
        names = dict.fromkeys(name for part in parts for name in part.class_names)
        numbers, counts = {name: k for k, name in enumerate(names)}, Counter[tuple[int, int]]()
        for part in parts:
            own = [*(numbers[name] for name in part.class_names), -1]
            for label, answer, count in part.cells.tolist():
                counts[own[label], own[answer]] += count
        return cls(tuple(names), np.array([(*cell, counts[cell]) for cell in sorted(counts)]))


@dataclass(frozen=True, eq=False)
class Profile:
    """The rate along one axis of a grid, such as the paper's rate against β.

    `rate` holds the other axes at the grid's best recipe, and `best_rate` lets them vary. Both are
    counted on the test samples that chose the recipe, and so are optimistic.
    """

    axis: str
    values: Floats
    rate: Floats
    best_rate: Floats


@dataclass(frozen=True, kw_only=True)
class Probe:
    """The decoder on a control's input. `p_value` covers all of its recipes.

    With `partitions`, the figures are those of so many partitions together, not of one split.
    """

    sensor: str
    recipes: int
    best_rate: float
    held_out_rate: float
    chance: float
    p_value: float
    smallest_p: float
    partitions: int = 0


@dataclass(frozen=True, kw_only=True)
class Control:
    """`probe` is the search on what should not tell classes apart, and `beyond` on what is left.

    `p_corrected` is the probe's p times the number of controls. None fails unless that is 0.05 or
    less, so on data without class information any fails at most one time in 20.
    """

    name: str
    status: Literal["passed", "failed", "undecided", "not made"]
    finding: str
    p_corrected: float | None = None
    probe: Probe | None = None
    beyond: Probe | None = None
    failed: bool = field(init=False)
    ran: bool = field(init=False)

    def __post_init__(self) -> None:
        vars(self).update(failed=self.status == "failed", ran=self.status != "not made")

    @classmethod
    def not_made(cls, name: str, reason: str) -> Self:
        return cls(name=name, status="not made", finding=f"Could not be made: {reason}")


@dataclass(frozen=True)
class AveragingCurve:
    """Held-out rates, with 95% intervals, for test samples of so many `trials`."""

    trials: tuple[int, ...]
    rate: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    recipes: int


@dataclass(frozen=True)
class Stability:
    """Rates on each seed's split. It has no p-values, since the smallest would be no p-value."""

    seeds: tuple[int, ...]
    held_out_rates: tuple[float, ...]
    best_rates: tuple[float, ...]
    sensors: tuple[str, ...]
    recipes: int


@dataclass(frozen=True)
class Round:
    recipes: int
    correct: int


@dataclass(frozen=True, kw_only=True)
class Refinement:
    """`p_value` is the coarse grid's. `recipes` counts those searched in refining.

    `best` is the coarse best unless a finer recipe beat it; its `index` and `tied` then refer to
    the round that found it.
    """

    best: Best
    coarse: Best
    p_value: float | None
    recipes: int
    rounds: tuple[Round, ...]
    exploratory: bool
    note: str


@dataclass(frozen=True, kw_only=True)
class Partition:
    """Prototypes from some subjects, test samples from the others, and the best recipe for them.

    Quote `corrected_p`, which allows for all the partitions (Holm's method). `uncorrected_p`
    allows only for the grid, and holds only for a partition that was named in advance.
    """

    prototypes: tuple[str, ...]
    tests: tuple[str, ...]
    recipe: Recipe
    correct: int
    test_samples: int
    rate: float
    held_out_rate: float
    chance: float
    uncorrected_p: float
    corrected_p: float


@dataclass(frozen=True, eq=False)
class LeftOut:
    """What the subject who was left out was taken for, and their averages at one channel."""

    answers: Answers
    averages: ClassAverages


@dataclass(frozen=True, kw_only=True)
class OfOneSize:
    """The best rates of the partitions with so many subjects in the prototypes."""

    prototype_subjects: int
    partitions: int
    mean_correct: float
    mean_rate: float
    lowest_rate: float
    highest_rate: float


def chosen_by_training_subjects(which: object, recipes: int, subjects: int) -> bool:
    """Whether the training subjects choose the recipe that gives a partition's held-out rate."""
    return which == "leave_one_out" and recipes > 1 and subjects > 2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Partitions:
    """Report `mean_held_out_rate` for how well, and `p_value` for whether it could be luck.

    `p_value` is one test of all partitions together, and `hypothesis` says how it was made;
    `permutation` holds its null if it came from new searches. `significant` counts the partitions
    whose corrected p is 0.05 or less. `best` has the highest rate: see `best_note`.

    `answers` pools every partition's, and `averages` every subject's trials. Under leave-one-out,
    `left_out` has an entry for each of `each`. Results of format 1 have none of the three.
    """

    which: str
    subjects: tuple[str, ...]
    recipes: int
    pooled: bool
    chance: float
    confounded: str | None
    mean_rate: float
    mean_held_out_rate: float
    p_value: float
    p_holm: float
    hypothesis: str
    permutation: PermutationTest | None
    significant: int
    best: Partition
    best_note: str
    each: tuple[Partition, ...]
    by_size: tuple[OfOneSize, ...]
    notices: tuple[str, ...]
    answers: Answers | None = None
    averages: ClassAverages | None = None
    left_out: tuple[LeftOut, ...] = ()

    @property
    def nested(self) -> bool:
        return chosen_by_training_subjects(self.which, self.recipes, len(self.subjects))

    def __repr__(self) -> str:
        rate = self.mean_held_out_rate
        return (
            f"<Partitions{' (CONFOUNDED)' if self.confounded else ''}: {len(self.each):,} of"
            f" {len(self.subjects)} subjects, mean held-out {percent(rate, self.chance)},"
            f" chance {percent(self.chance, rate)}, p = {p_text(self.p_value)} for all together>"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureReview:
    """What a decoder makes of the stimuli's features.

    `responses` are means over the subjects. `timing_only` is the rate, with its `timing_p`, of a
    model that knows only lengths and word timing. `without` has the rate when one feature is left
    out, and `added` what that one so adds.
    """

    responses: tuple[Response, ...]
    timing_only: HeldOut
    timing_p: float | None
    without: dict[str, HeldOut]
    added: dict[str, float]

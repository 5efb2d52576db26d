"""Which trials train and which are tested, and which labels the test may exchange."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, crossed, first_of_each, positions_by, renumber
from brainrec.data.quality import signal_channels
from brainrec.data.trials import Trials
from brainrec.errors import DataError, SettingError
from brainrec.splits.adjustments import Adjustment, adjusted
from brainrec.stats.permutation import Relabellings, log10_bound, relabellings

Scheme = Literal["samples", "classes", "classes_per_subject", "trials"]

MOST_CLASSES = 30_000  # Predictions are 16-bit.
CHOOSING_TESTS = 30  # Test samples in each half, where a recipe is chosen on training trials.
HYPOTHESES: dict[Scheme, str] = {
    "samples": "Test samples were relabelled{within}. The null hypothesis is that a test sample"
    " is no more like its own class's training trials than the other test samples are.",
    "classes": "Whole classes were relabelled{within}, in one way for all test samples. The null"
    " hypothesis is that the classes' test waveforms, however distinct, are unrelated to their"
    " training trials.",
    "classes_per_subject": "Whole classes were relabelled{within}, separately for each test"
    " subject. The null hypothesis is that each subject's test waveforms match the training"
    " trials only by luck of their own. Rejecting it speaks of these stimuli, not of others like"
    " them.",
    "trials": "Trials were relabelled{within}, with new averages and a new search each time. The"
    " null hypothesis is that the trials do not differ by class at all.",
}


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit of a decoder, and the test samples that it scores.

    Attributes
    ----------
    train : tuple of ndarray of int
        For each class, the positions of its training trials.
    tests : tuple of ndarray of int
        For each test sample, the positions of its trials.
    others : tuple of ndarray of int
        For each other subject that a decoder may borrow from, the positions of those trials.
    """

    train: tuple[Ints, ...]
    tests: tuple[Ints, ...]
    others: tuple[Ints, ...] = ()

    @property
    def training_trials(self) -> int:
        return sum(map(len, self.train))

    def mapped(self, change: Callable[[Ints], Ints]) -> Fold:
        return Fold(*(tuple(map(change, part)) for part in (self.train, self.tests, self.others)))


@dataclass(frozen=True, eq=False)
class Exchange:
    """Which trials could have had each other's labels: whole `clusters`, within their `groups`."""

    rows: Ints
    clusters: Ints
    groups: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Relabelling:
    """What the permutation test may exchange. The arrays have an entry for each test sample.

    Attributes
    ----------
    scheme : {"samples", "classes", "classes_per_subject", "trials"}
        What is relabelled. Only "trials" reaches the training trials, and so needs a refit.
    strata : ndarray of int
        No label leaves its stratum.
    subjects : ndarray of int or None
        Whose each test sample is.
    together : ndarray of int or None
        Test samples with one value keep a common label, as the trials of a block or item do.
    restriction : str or None
        Any limit on relabelling besides the subject, in words.
    uneven : bool
        Whether the strata seem to differ in their classes, even if too little for a restriction.
    exchange : Exchange or None
        For the scheme "trials". None lets any two trials change labels.
    neighbours : ndarray of int, shape (test sample, lag), or None
        The classes shown around each test sample, where those are single trials.
    """

    scheme: Scheme = "samples"
    strata: Ints
    subjects: Ints | None = None
    together: Ints | None = None
    restriction: str | None = None
    uneven: bool = False
    exchange: Exchange | None = None
    neighbours: Ints | None = None

    @property
    def whole_classes(self) -> bool:
        return self.scheme in ("classes", "classes_per_subject")

    @property
    def needs_refit(self) -> bool:
        return self.scheme == "trials"

    def draw(self, labels: Ints, count: int, rng: np.random.Generator) -> Relabellings:
        """So many relabellings of the test samples, or all if there are no more than that."""
        return relabellings(
            labels,
            self.strata,
            whole_classes=self.whole_classes,
            together=self.together,
            count=count,
            rng=rng,
        )

    def log10_bound(self, labels: Ints, correct: int, recipes: int) -> float:
        """Bounds the share of relabellings under which some recipe gets `correct` or more."""
        design = labels, self.strata, self.whole_classes
        return log10_bound(correct, recipes, *design, together=self.together)

    def among(self, marked: Bools) -> Relabelling:
        """For the marked test samples alone."""
        subjects, together = (c if c is None else c[marked] for c in (self.subjects, self.together))
        return replace(self, strata=self.strata[marked], subjects=subjects, together=together)

    def shares(self, labels: Ints, classes: int) -> Any:
        """Sparse (stratum, class): how often a relabelling gives a sample there that class."""
        from scipy.sparse import csr_array

        first = first_of_each(self.ties(labels))
        strata = self.strata[first]
        shares = 1 / np.bincount(strata)[strata]
        return csr_array((shares, (strata, labels[first])), shape=(strata.max() + 1, classes))

    def chances(self, labels: Ints, predicted: Ints) -> Floats:
        """For each test sample, the share of relabellings under which its prediction is right."""
        shares = self.shares(labels, int(max(labels.max(), predicted.max())) + 1)
        return np.where(predicted < 0, 0, shares[self.strata, predicted.clip(0)])

    def chance_given(self, labels: Ints, value: Any, relabelled: Any) -> Any:
        """Chance for a measure, from its `value` and its mean over the relabellings.

        A relabelling may give a unit its own label back, which would count signal as chance.
        """
        if self.whole_classes:
            return relabelled
        units = np.bincount(self.strata[first_of_each(self.ties(labels))])
        return value - (value - relabelled) / max(float(np.mean(1 - 1 / units[self.strata])), 0.5)

    def ties(self, labels: Ints) -> Ints:
        """Numbers alike the test samples that keep a common label."""
        if self.whole_classes:
            return crossed(self.strata, labels)
        return np.arange(len(labels)) if self.together is None else self.together

    def units(self, labels: Ints) -> Ints:
        """For each test sample, the unit that it is relabelled and held out with."""
        if self._subject_by_subject:
            assert self.subjects is not None
            return self.subjects
        if self.whole_classes:
            return labels
        return np.arange(len(labels)) if self.together is None else self.together

    def independent(self, labels: Ints) -> bool:
        """Whether one recipe's count correct can be taken as binomial under the null."""
        if self.restriction or self.together is not None or self._subject_by_subject:
            return False
        return not self.whole_classes or int(np.bincount(labels).max()) == 1

    @property
    def hypothesis(self) -> str:
        """What was relabelled, and what a small p-value therefore rejects."""
        limits = [self.restriction] if self.restriction else []
        if self.together is not None:
            limits.append("with those of one block, item or place in a list kept together")
        elif self._several_subjects and not self.whole_classes:
            limits.insert(0, "within each subject")
        within = " " + " and ".join(limits) if limits else ""
        return HYPOTHESES[self.scheme].format(within=within)

    @property
    def remedy(self) -> str:
        """How to get more relabellings, should there be too few."""
        if not self.whole_classes:
            return "Record more trials, or make more test samples with tests_per_class."
        if self.scheme == "classes" and self._several_subjects:
            return (
                "Use more classes. For the narrower claim about these very stimuli, set relabel to"
                " 'classes_per_subject'."
            )
        return "Use more classes, or more test subjects without pooling them."

    @property
    def _several_subjects(self) -> bool:
        return self.subjects is not None and bool(np.ptp(self.subjects))

    @property
    def _subject_by_subject(self) -> bool:
        return self.scheme == "classes_per_subject" and self._several_subjects


@dataclass(frozen=True)
class Exclusions:
    """Each ruined channel's fault, and how many trials that were read had each fault."""

    channels: dict[str, str] = field(default_factory=dict)
    trials: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Split:
    """Folds of training trials and test samples, and how their labels may be exchanged.

    `within_subject` and the other split functions make one from the design of the trials.

    Attributes
    ----------
    kind : str
        The name of the function that made it.
    classes : tuple of str
        The classes analysed.
    folds : tuple of Fold
        The decoder is fitted once for each, such as once for each subject.
    test_labels : ndarray of int, shape (test sample,)
        Positions in `classes`, fold after fold.
    relabelling : Relabelling
    chain : Split or None
        Set where every trial is tested and so trains the other folds. Its folds learn only from
        those before them, and it gives the p-value.
    new_classes : bool
        Whether whole classes are held out, and are candidates even where they have no trials.
    for_new_classes : mapping or None
        Where the folds were left to follow the design and the decoder: the keywords of
        `cross_validated` for a decoder that prefers to have whole classes held out.
    adjustments : tuple of Adjustment
        What is taken out of the trials first, such as a difference in noise between the classes.
    method : str
        How the trials were divided, in a sentence, where `kind` and `sides` do not say it all.
    sides : (tuple of str, tuple of str)
        The runs, subjects or conditions that were named to train, and to be tested.
    pooled : bool
        Whether the subjects were averaged together.
    confounded : str or None
        The cause, if a confounded design was allowed.
    left_out : tuple of str
        The classes that were not analysed.
    ruined_channels : tuple of str
        The channels that were found flat, saturated or absurd.
    exclusions : Exclusions
        The channels and trials that were left out as faulty.
    order_checked : bool
        Whether the order of presentation was known, and so could be checked for confounds.
    notices : tuple of str
        What a reader of the result should know.
    """

    kind: str
    classes: tuple[str, ...]
    folds: tuple[Fold, ...]
    test_labels: Ints
    relabelling: Relabelling
    chain: Split | None = None
    new_classes: bool = False
    for_new_classes: dict[str, Any] | None = None
    adjustments: tuple[Adjustment, ...] = ()
    method: str = ""
    sides: tuple[tuple[str, ...], tuple[str, ...]] = (), ()
    pooled: bool = False
    confounded: str | None = None
    left_out: tuple[str, ...] = ()
    ruined_channels: tuple[str, ...] = ()
    exclusions: Exclusions = field(default_factory=Exclusions)
    order_checked: bool = True
    notices: tuple[str, ...] = ()

    @property
    def train_trials(self) -> Ints:
        """The positions of all training trials, fold after fold."""
        return np.concatenate([rows for fold in self.folds for rows in fold.train])

    @property
    def tests(self) -> tuple[Ints, ...]:
        """The positions of each test sample's trials."""
        return tuple(rows for fold in self.folds for rows in fold.tests)

    @property
    def used_trials(self) -> Ints:
        return np.concatenate([self.train_trials, *self.tests])

    @property
    def lends(self) -> bool:
        """Whether any fold has other subjects to borrow from."""
        return any(fold.others for fold in self.folds)

    @property
    def fold_tests(self) -> list[slice]:
        """Where each fold's test samples lie among all."""
        ends = np.cumsum([len(fold.tests) for fold in self.folds]).tolist()
        return [slice(first, stop) for first, stop in zip([0, *ends], ends, strict=False)]

    def candidates(self, fold: Fold) -> Ints:
        """The classes that have training trials in it, or all where whole ones are held out."""
        return np.flatnonzero([len(rows) or self.new_classes for rows in fold.train])

    @property
    def final_folds(self) -> list[int]:
        """The folds that stand for the others in figures and models: one for each set of trials."""
        if not self.chain:
            return list(range(len(self.folds)))
        subjects = self.relabelling.subjects
        if subjects is None or self.relabelling.whole_classes:
            return [len(self.folds) - 1]
        return list({subjects[own.start]: k for k, own in enumerate(self.fold_tests)}.values())

    @property
    def chance(self) -> float:
        """The best rate to be had from knowing a test sample's stratum but not its class."""
        if self.chain:  # Its rate is the mean of the classes' rates.
            return 1 / len(self.classes)
        labels, strata = self.test_labels, self.relabelling.strata
        return float(sum(np.bincount(labels[k]).max() for k in positions_by(strata)) / len(labels))

    @property
    def hypothesis(self) -> str:
        """What is relabelled, and what a small p-value therefore rejects."""
        return (self.chain or self).relabelling.hypothesis

    def applied_to(self, trials: Trials) -> Trials:
        """The trials as a decoder gets them: adjusted, and with ruined channels marked bad."""
        self._check(trials)
        ruined = np.isin(trials.channels, self.ruined_channels)
        if self.ruined_channels and ruined[signal_channels(trials.kinds)].all():
            raise DataError(
                f"No sound channel is left: {trials.damage.of_channels(trials.channels)}. Check"
                " the recording, or leave it out."
            )
        return adjusted(trials.marked_bad(ruined), self.adjustments)

    def _check(self, trials: Trials) -> None:
        """Refuse a split that leaks, or that was made for other trials."""
        if len(self.classes) > MOST_CLASSES:
            raise SettingError(
                f"There are {len(self.classes):,} classes, and the limit is {MOST_CLASSES:,}."
                " Check that the labels name stimuli, not trials."
            )
        for fold in self.folds:
            uses = np.bincount(np.concatenate([*fold.train, *fold.tests, *fold.others]))
            if uses.max() > 1:
                raise SettingError(
                    f"This split uses trial {uses.argmax() + 1} twice. Prototypes and test samples"
                    " must come from different trials."
                )
            labels = np.repeat(self.classes, [len(rows) for rows in fold.train])
            if (
                len(uses) > len(trials)
                or (trials.labels[np.concatenate(fold.train)] != labels).any()
            ):
                raise SettingError(
                    "This split was made for other trials. Make it again from these."
                )
        if self._tests_train_others and not (self.chain or self.relabelling.needs_refit):
            raise SettingError(
                "One fold of this split trains on another's test trials, so relabelling only the"
                " test samples would give too small a p. Use cross_validated, or the scheme"
                " 'trials'."
            )

    def check_test_labels(self, trials: Trials) -> None:
        tests, labels = self.tests, np.asarray(self.test_labels)
        sound = len(tests) == len(labels) == len(self.relabelling.strata)
        if sound and 0 <= labels.min() <= labels.max() < len(self.classes):
            names = np.repeat(np.array(self.classes)[labels], [len(rows) for rows in tests])
            if (trials.labels[np.concatenate(tests)] == names).all():
                return
        raise SettingError(
            "This split's test labels are not those of its test samples. Make it again from these"
            " trials."
        )

    def unadjusted(self) -> Split:
        return replace(self, adjustments=())

    def without_refit(self) -> Split:
        """With a test that relabels only the test samples, if that is valid for these folds."""
        if not self.relabelling.needs_refit or self._tests_train_others:
            return self
        scheme: Scheme = "classes" if self.kind.startswith("across") else "samples"
        return replace(self, relabelling=replace(self.relabelling, scheme=scheme))

    def shuffled(self, rng: np.random.Generator) -> Split:
        """The split as it would be had the trials' labels fallen otherwise.

        Whole clusters change places with others as large, so every average keeps its size.
        """
        rows = np.unique(self.used_trials)
        exchange = self.relabelling.exchange or Exchange(rows, rows, np.zeros_like(rows))
        clusters = renumber(exchange.clusters)
        sizes = np.bincount(clusters)
        kinds = exchange.groups[first_of_each(clusters)] * (sizes.max() + 1) + sizes
        places = np.lexsort((clusters, kinds[clusters]))
        shuffled = np.lexsort((rng.permutation(len(sizes))[clusters], kinds[clusters]))
        moved = np.arange(max(exchange.rows.max(), self.used_trials.max()) + 1)
        moved[exchange.rows[places]] = exchange.rows[shuffled]
        return self._mapped(lambda rows: np.sort(moved[rows]))

    def within_training(self) -> Split | None:
        """A split of the training trials alone, on which to choose a recipe.

        Each half of a class's trials trains for the other. None if some class has only one.
        """
        folds = self.folds
        groups = [rows for fold in folds for rows in fold.train]
        fewest, classes = min(map(len, groups)) // 2, len(folds[0].train)
        if not fewest:
            return None
        each = min(fewest, -(-CHOOSING_TESTS // (classes * len(folds))))
        inner = []
        for fold, first in product(folds, (0, 1)):
            halves = [np.array_split(np.sort(rows), 2) for rows in fold.train]
            tests = [part for own in halves for part in np.array_split(own[1 - first], each)]
            inner.append(Fold(tuple(own[first] for own in halves), tuple(tests), fold.others))
        labels = np.tile(np.arange(classes).repeat(each), len(inner))
        relabelling = Relabelling(strata=np.zeros_like(labels))
        return replace(self, folds=tuple(inner), test_labels=labels, relabelling=relabelling)

    def expanded(self, cells: Sequence[Ints]) -> Split:
        """For a split that names cells of trials: the split of those trials."""
        return self._mapped(lambda named: np.concatenate([cells[k] for k in named]))

    def _mapped(self, change: Callable[[Ints], Ints]) -> Split:
        return replace(self, folds=tuple(fold.mapped(change) for fold in self.folds))

    @property
    def _tests_train_others(self) -> bool:
        return bool(np.isin(np.concatenate(self.tests), self.train_trials).any())

"""The two-part partitions of a study's subjects, and the split of each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from brainrec.arrays import Ints, positions_by
from brainrec.data.trials import Trials
from brainrec.errors import SettingError
from brainrec.splits.across import across_subjects
from brainrec.splits.split import Fold, Relabelling, Split
from brainrec.splits.study import FEWEST_JOINT_CLASSES, Study

Which: TypeAlias = Literal["all", "leave_one_out"] | int

MOST_PARTITIONS = 2**16


class Sides(NamedTuple):
    """Subjects, by their position in sorted order."""

    prototypes: tuple[int, ...]
    tests: tuple[int, ...]

    @classmethod
    def testing(cls, tests: Sequence[int], among: Sequence[int]) -> "Sides":
        return cls(tuple(k for k in among if k not in tests), tuple(map(int, tests)))


def subjects_of(trials: Trials) -> list[str]:
    subjects = [] if trials.subjects is None else np.unique(trials.subjects).tolist()
    if len(subjects) < 2:
        raise SettingError(
            "Partitions need two or more subjects. Give subjects= with the array, or {subject} in"
            " the files' pattern."
        )
    return subjects


def halves(trials: Trials) -> dict[str, list[str]]:
    """The partition that stands in where none was named: the first half against the rest."""
    subjects = subjects_of(trials)
    half = (len(subjects) + 1) // 2
    return {"prototypes": subjects[:half], "tests": subjects[half:]}


def count_partitions(subjects: int, which: Which) -> int:
    if which == "leave_one_out":
        return subjects
    possible = 2**subjects - 2
    if which != "all" and not (isinstance(which, Integral) and which >= 1):
        raise SettingError(
            f"which is {which!r}. Give 'all', 'leave_one_out', or how many partitions to draw."
        )
    count = possible if which == "all" else min(int(which), possible)
    if count > MOST_PARTITIONS:
        raise SettingError(
            f"That is {count:,} partitions of {subjects} subjects, and the limit is"
            f" {MOST_PARTITIONS:,}. Give a number of partitions to draw at random, such as 1000."
        )
    return count


def partitions_of(subjects: int, which: Which, rng: np.random.Generator) -> list[Sides]:
    """In order of the number of test subjects. A number draws that many different ones."""
    everyone, count = range(subjects), count_partitions(subjects, which)
    if which == "leave_one_out":
        return [Sides.testing([k], everyone) for k in everyone]
    groups: set[tuple[int, ...]] = set()
    if count == 2**subjects - 2:
        groups = {group for size in range(1, subjects) for group in combinations(everyone, size)}
    while len(groups) < count:
        if 0 < len(group := np.flatnonzero(rng.integers(2, size=subjects))) < subjects:
            groups.add(tuple(group.tolist()))
    return [Sides.testing(group, everyone) for group in sorted(groups, key=lambda g: (len(g), g))]


class Partitioner:
    """Makes the split of any partition. `options` are those of `across_subjects`.

    Each subject is first split against all the others, which checks the design and draws that
    subject's test samples. If the design is `regular`, every partition is put together from those
    pieces. If not (shared lists, nested runs, scarce classes), each is split afresh.

    The splits name `cells` in place of trials: groups of trials that always stay together, and so
    need be averaged only once.
    """

    def __init__(self, trials: Trials, **options: Any) -> None:
        self.trials, self.options, self.subjects = trials, options, subjects_of(trials)
        self.usable, everyone = Study.of(trials).usable(), range(len(self.subjects))
        self.alone = [self._afresh(Sides.testing([k], everyone)) for k in everyone]
        self.regular = all(map(self._uses_everything, self.subjects, self.alone))
        self.cells: list[Ints] = [] if self.regular else list(np.arange(len(trials))[:, None])
        # By subject and class: the cell of each test sample, and the cell of any other trials.
        self._tested: list[list[list[int]]] = []
        self._spare: list[list[list[int]]] = []
        if self.regular:
            for subject, split in zip(self.subjects, self.alone, strict=True):
                self._add_cells(subject, split)

    def split(self, sides: Sides, orders: Ints | None = None) -> Split:
        """`orders` (subject, class) relabels each subject's classes, in a regular design.

        The trials left over from the test samples are then not used, since classes that differ in
        size could not have had each other's labels.
        """
        if not self.regular:
            return self._afresh(sides)
        classes, tested = range(len(self.alone[0].classes)), self._tested
        if orders is not None:
            tested = [[own[k] for k in order] for own, order in zip(tested, orders, strict=True)]
        train: list[list[int]] = [[] for _ in classes]
        for subject, label in product(sides.prototypes, classes):
            train[label] += tested[subject][label]
            if orders is None:
                train[label] += self._spare[subject][label]
        # A row for each test subject, and in it a column for each test sample.
        rows = [np.ravel(tested[subject]) for subject in sides.tests]
        if self.options["pool"] and self.options["tests_per_class"] != "single":
            samples = [np.column_stack(rows)]
        else:
            samples = [row[:, None] for row in rows]
        return self._joined(tuple(map(np.array, train)), samples)

    def _joined(self, train: tuple[Ints, ...], samples: list[Ints]) -> Split:
        classes = len(train)
        labels = np.concatenate([np.arange(classes).repeat(len(own) // classes) for own in samples])
        subjects = np.arange(len(samples)).repeat(list(map(len, samples)))
        if self.options["pool"]:
            subjects[:] = 0
        apart = classes < FEWEST_JOINT_CLASSES and bool(subjects.any())
        return replace(
            self.alone[0],
            folds=(Fold(train, tuple(cells for own in samples for cells in own)),),
            test_labels=labels,
            relabelling=Relabelling(
                scheme="classes_per_subject" if apart else "classes",
                strata=subjects if apart else np.zeros_like(subjects),
                subjects=subjects,
            ),
        )

    def _afresh(self, sides: Sides) -> Split:
        prototypes, tests = ([self.subjects[k] for k in side] for side in sides)
        return across_subjects(self.trials, prototypes=prototypes, tests=tests, **self.options)

    def _uses_everything(self, subject: str, split: Split) -> bool:
        others = np.isin(self.trials.labels, split.classes) & (self.trials.subjects != subject)
        alike = split.classes == self.alone[0].classes and not split.relabelling.restriction
        return alike and len(split.train_trials) == (others & self.usable).sum()

    def _add_cells(self, subject: str, split: Split) -> None:
        def numbered(cells: Sequence[Ints]) -> list[int]:
            first = len(self.cells)
            self.cells += [cell for cell in cells if len(cell)]
            return list(range(first, len(self.cells)))

        tests, untested = split.tests, self.usable & (self.trials.subjects == subject)
        untested[np.concatenate(tests)] = False
        left = np.flatnonzero(untested)
        by_class = positions_by(split.test_labels)
        self._tested.append([numbered([tests[k] for k in own]) for own in by_class])
        self._spare.append([numbered([left[self.trials.labels[left] == c]]) for c in split.classes])

"""The two-part partitions of a study's subjects, and the split and search of each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from brainrec.arrays import Ints
from brainrec.eeg.prepare import Rate
from brainrec.eeg.split import Fold, Split
from brainrec.eeg.splitting.across import FEWEST_JOINT_CLASSES
from brainrec.eeg.splitting.kinds import across_subjects
from brainrec.eeg.splitting.study import Study
from brainrec.eeg.trials import Trials
from brainrec.errors import SettingError
from brainrec.search.grid import Grids
from brainrec.search.predict import Search
from brainrec.search.shared import SharedSearch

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
    """Makes the search of any partition. `options` are those of `across_subjects`.

    Each subject is first split against all the others, which checks the design and draws that
    subject's test samples. If the design is `regular`, every partition is put together from those
    pieces. If not (shared lists, nested runs, scarce classes), each is split afresh.
    """

    def __init__(self, trials: Trials, grid: Grids, rate_hz: Rate, **options: Any) -> None:
        self.trials, self.options, self.subjects = trials, options, subjects_of(trials)
        self.usable = Study.of(trials).usable()
        self.alone = [
            self._afresh(Sides.testing([k], range(len(self.subjects))))
            for k in range(len(self.subjects))
        ]
        self.example = Search(self.alone[0].applied_to(trials), self.alone[0], grid, rate_hz)
        self.regular = all(map(self._uses_everything, self.subjects, self.alone))
        pieces = list(map(self._pieces, self.subjects, self.alone)) if self.regular else []
        cells = [cell for subject in pieces for group in subject for cell in group if len(cell)]
        self._shared = SharedSearch(self.example, cells)
        rows = iter(self._shared.rows)
        self._cells = [
            [[next(rows) if len(cell) else cell for cell in group] for group in subject]
            for subject in pieces
        ]

    def search(self, sides: Sides, orders: Ints | None = None) -> Search:
        """`orders` (subject, class) relabels each subject's classes, in a regular design.

        The trials left over from the test samples are then not used, since classes that differ in
        size could not have had each other's labels.
        """
        if not self.regular:
            return self._shared(self._afresh(sides))
        cells, taught = self._cells, slice(None)
        if orders is not None:
            cells = [[own[k] for k in order] for own, order in zip(cells, orders, strict=True)]
            taught = slice(-1)
        prototypes = tuple(
            np.concatenate([cell for group in groups for cell in group[taught]])
            for groups in zip(*(cells[k] for k in sides.prototypes), strict=True)
        )
        tests = [[cell for group in cells[k] for cell in group[:-1]] for k in sides.tests]
        if self.options["pool"] and self.options["tests_per_class"] != "single":
            tests = [[np.concatenate(alike) for alike in zip(*tests, strict=True)]]
        return self._shared(self._joined(prototypes, tests))

    def _joined(self, prototypes: tuple[Ints, ...], tests: list[list[Ints]]) -> Split:
        classes = len(prototypes)
        labels = np.concatenate([np.arange(classes).repeat(len(own) // classes) for own in tests])
        owners = np.arange(len(tests)).repeat(list(map(len, tests))) * (not self.options["pool"])
        apart = classes < FEWEST_JOINT_CLASSES and bool(owners.any())
        return replace(
            self.alone[0],
            folds=(Fold(prototypes, tuple(rows for own in tests for rows in own)),),
            test_labels=labels,
            strata=owners * apart,
            scheme="classes_per_subject" if apart else "classes",
            test_subjects=owners,
            exchange=None,
        )

    def _afresh(self, sides: Sides) -> Split:
        prototypes, tests = ([self.subjects[k] for k in side] for side in sides)
        return across_subjects(self.trials, prototypes=prototypes, tests=tests, **self.options)

    def _uses_everything(self, subject: str, split: Split) -> bool:
        others = np.isin(self.trials.labels, split.classes) & (self.trials.subjects != subject)
        alike = split.classes == self.alone[0].classes and not split.restriction
        return alike and len(split.prototype_trials) == (others & self.usable).sum()

    def _pieces(self, subject: str, split: Split) -> list[list[Ints]]:
        """For each class, the subject's test samples, and last the trials that are in none."""
        tests, spare = split.tests, self.usable & (self.trials.subjects == subject)
        spare[np.concatenate(tests)] = False
        left = np.flatnonzero(spare)
        return [
            [
                *(tests[k] for k in np.flatnonzero(split.test_labels == label)),
                left[self.trials.labels[left] == name],
            ]
            for label, name in enumerate(split.classes)
        ]

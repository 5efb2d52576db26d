"""What every kind of split starts from and ends with: numbered trials, refusals and notices."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, TypeAlias, get_args

import numpy as np

from brainrec.arrays import Bools, Ints, Texts, renumber
from brainrec.data.identity import COPY
from brainrec.data.quality import FAULTS, SOUND
from brainrec.data.trials import Trials, check_trials
from brainrec.errors import DataError, DesignError, SettingError, choices, listed
from brainrec.splits.sizes import TestsPerClass, check_tests_per_class
from brainrec.splits.split import Scheme, Split
from brainrec.wording import percent

Names: TypeAlias = Iterable[str | int] | str | int
Relabel: TypeAlias = Scheme | Literal["auto"]

LIKE_AVERAGES = 1.5


@dataclass(frozen=True)
class Options:
    """The settings that all splits share."""

    tests_per_class: TestsPerClass
    seed: int
    relabel: Relabel
    allow_confounded: bool

    def __post_init__(self) -> None:
        check_tests_per_class(self.tests_per_class)
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise SettingError(f"seed is {self.seed!r}. Give a whole number from 0 up.")
        schemes = ("auto", *get_args(Scheme))
        if self.relabel not in schemes:
            raise SettingError(
                f"relabel is {self.relabel!r}. {choices(str(self.relabel), schemes)}"
            )

    def admit(self, confound: str | None) -> None:
        """Refuse a confounded design, unless the user has overridden that."""
        if confound and not self.allow_confounded:
            raise DesignError(
                f"The design is confounded: {confound}. No split avoids this, so noise alone could"
                " look significant. Present the classes in a newly shuffled order each round. If"
                " the trials were sorted after recording, give them in order of presentation, with"
                " their runs. If they are averages or their order is unknown, say so: `order_known:"
                " false` in a config, `Trials(..., ordered=False)` in Python. To run anyway, with"
                " every figure marked confounded, set the split's allow_confounded."
            )


@dataclass(frozen=True, eq=False)
class Study:
    """Trials' classes, subjects and runs as numbers. A run lies in one subject and condition."""

    trials: Trials
    classes: Texts
    labels: Ints
    subject_names: Texts
    subjects: Ints
    runs: Ints

    @classmethod
    def of(cls, trials: Trials) -> "Study":
        check_trials(trials)

        def numbered(column: Texts | None) -> tuple[Texts, Ints]:
            if column is None:
                return np.array([""]), np.zeros(len(trials), dtype=int)
            return np.unique(column, return_inverse=True)

        runs = renumber(trials.recordings)
        return cls(trials, *numbered(trials.labels), *numbered(trials.subjects), runs)

    def usable(self, among: Bools | None = None) -> Bools:
        """Mark the trials, of all or of those marked, that are sound and no copy of an earlier."""
        sound = self.trials.damage.trials == SOUND
        rows = np.flatnonzero(sound if among is None else sound & among)
        usable = np.zeros(len(sound), dtype=bool)
        usable[rows[np.unique(self.trials.originals[rows], return_index=True)[1]]] = True
        return usable

    def screened(self, *sides: Bools) -> tuple[list[Bools], list[str]]:
        """Each side without its ruined trials and copies, and notices that count them."""
        used = np.logical_or.reduce(sides)
        usable = self.usable(used)
        lost = np.flatnonzero(used & ~usable)
        if not len(lost):
            return list(sides), []
        faults = Counter(FAULTS[fault] or COPY for fault in self.trials.damage.trials[lost])
        counts = ", ".join(f"{count:,} {fault}" for fault, count in faults.items())
        notices = [f"Left out {len(lost):,} of {used.sum():,} trials: {counts}."]
        if len(gone := np.setdiff1d(self.subjects[used], self.subjects[usable])):
            notices.append(f"No trial is left of the subjects {listed(self.subject_names[gone])}.")
        if any(len(np.unique(self.labels[side & usable])) < 2 for side in sides):
            raise DataError(f"{' '.join(notices)} Too few are left. Give sound, distinct trials.")
        return [side & usable for side in sides], notices

    @property
    def averages(self) -> bool:
        averaged = self.trials.averaged
        return averaged is not None and bool(averaged.max() > 1)

    @property
    def ordered(self) -> bool:
        return self.trials.ordered and not self.averages

    def where(self, row: int) -> str:
        """Words that name a trial's subject in a message, if there are several."""
        several = len(self.subject_names) > 1
        return f" for subject {str(self.subject_names[self.subjects[row]])!r}" if several else ""

    def names(self, marked: Bools) -> tuple[str, ...]:
        return tuple(self.classes[marked].tolist())


def sides(
    column: Texts | None, what: str, prototypes: Names | None, tests: Names | None
) -> tuple[tuple[Bools, Bools], tuple[tuple[str, ...], tuple[str, ...]]]:
    """The trials and names of two sets of subjects, conditions or runs. None is all the others."""
    if column is None:
        raise SettingError(
            f"The trials have no {what}s. Give {what}s= with the array, or {{{what}}} in the"
            " files' pattern."
        )
    known = np.unique(column).tolist()
    ours, theirs = _texts(prototypes), _texts(tests)
    named = (
        sorted(set(known) - set(theirs)) if prototypes is None else ours,
        sorted(set(known) - set(ours)) if tests is None else theirs,
    )
    for role, names in zip(("prototypes", "tests"), named, strict=True):
        if not names:
            raise SettingError(f"{role} names no {what}. Choose from {listed(known, 30)}.")
        if unknown := sorted(set(names) - set(known)):
            raise SettingError(
                f"{role} names the unknown {what} {unknown[0]!r}. {choices(unknown[0], known)}"
            )
    if both := sorted(set(named[0]) & set(named[1])):
        raise SettingError(
            f"The {what} {listed(both)} is among both prototypes and tests, so a test sample would"
            " be compared with itself. Name it on one side only."
        )
    train, test = named
    return (np.isin(column, train), np.isin(column, test)), (tuple(train), tuple(test))


def annotate(split: Split, study: Study, findings: Sequence[str]) -> Split:
    """Add to `findings` all that a reader of the result should know about the split."""
    notices = list(findings)
    if split.confounded:
        notices.insert(0, f"Every figure is confounded: {split.confounded}.")
    if split.left_out:
        notices.append(
            f"Left out {listed(split.left_out, 100)}: too few trials, or too few apart in time,"
            " for test samples as large as the other classes'."
        )
    if split.relabelling.restriction:
        notices.append(
            f"Labels are exchanged {split.relabelling.restriction}. Knowing when a trial came would"
            f" alone give a rate of up to {percent(split.chance)}, which is therefore the chance"
            " level."
        )
    if not split.order_checked:
        notices.append(
            "The order of presentation went unchecked, as it is unknown or the trials are"
            " averages. The p-value holds only if the classes were shuffled."
        )
    notices += _overlap(study) + _unlike_averages(study, split)
    damage, channels = study.trials.damage, study.trials.channels
    ruined = tuple(channels[at] for at in np.flatnonzero(damage.channels))
    if ruined:
        notices.append(f"Left out the ruined channels {damage.of_channels(channels)}.")
    return replace(split, notices=tuple(dict.fromkeys(notices)), ruined_channels=ruined)


def _texts(names: Names | None) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return list(map(str, names))


def _overlap(study: Study) -> list[str]:
    onsets_s, (start_s, end_s) = study.trials.onsets_s, study.trials.epoch_s
    if onsets_s is None or not study.ordered:
        return []
    gaps_s = np.diff(onsets_s)[np.diff(study.runs) == 0]
    overlaps = np.count_nonzero(np.abs(gaps_s) < end_s - start_s - 1 / study.trials.rate_hz)
    if not overlaps:
        return []
    return [
        f"{overlaps} epochs overlap the next one. In a shuffled order the p-value allows for"
        " that, but a prototype holds some of its neighbours' responses."
    ]


def _unlike_averages(study: Study, split: Split) -> list[str]:
    averaged = study.trials.averaged
    if averaged is None:
        return []
    sizes = [averaged[rows].sum() for rows in split.tests]
    typical = np.bincount(split.test_labels, sizes) / np.bincount(split.test_labels)
    if typical.max() <= LIKE_AVERAGES * typical.min():
        return []
    return [
        f"The classes' averages rest on unlike numbers of trials ({typical.min():.0f} to"
        f" {typical.max():.0f}), so their noise alone can tell them apart. Average equal numbers."
    ]

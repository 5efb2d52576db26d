"""What every kind of split starts from and ends with: numbered trials, options and notices."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from numbers import Integral
from typing import Literal, TypeAlias, get_args

import numpy as np

from brainrec.arrays import Bools, Ints, Texts, crossed, positions_by, renumber
from brainrec.data.identity import COPY
from brainrec.data.quality import FAULTS, SOUND
from brainrec.data.stretches import OPENING_S, SLOW_HZ
from brainrec.data.trials import Trials, check_trials
from brainrec.errors import DataError, DesignError, SettingError, choices, listed
from brainrec.splits.adjustments import without_tones
from brainrec.splits.order import Order
from brainrec.splits.split import Exclusions, Scheme, Split
from brainrec.splits.unlike_noise import equal_noise

Names: TypeAlias = Iterable[str | int] | str | int
Relabel: TypeAlias = Scheme | Literal["auto"]
TestsPerClass: TypeAlias = int | Literal["auto", "single"]

WANTED_TESTS = 30
# Fewer classes than this have too few orders for one relabelling of all subjects.
FEWEST_JOINT_CLASSES = 5
MOST_LENDERS = 16  # More would add time and memory, and little else.

OPENING = f"within {OPENING_S:g} s of the stimulus's start"
STRETCHES = (
    "Stretches always come in one order. So that nothing slow could tell them apart, each lost what"
    f" is slower than {SLOW_HZ:g} Hz and mains hum, and was scaled to one size."
)


@dataclass(frozen=True)
class Options:
    """The settings that all splits share."""

    seed: int
    allow_confounded: bool
    tests_per_class: TestsPerClass = "auto"
    relabel: Relabel = "auto"

    def __post_init__(self) -> None:
        asked = self.tests_per_class
        whole = isinstance(asked, Integral) and not isinstance(asked, bool)
        if not (asked in ("auto", "single") or (whole and int(asked) >= 1)):
            raise SettingError(
                f"tests_per_class is {asked!r}. Give a whole number from 1 up, 'auto', or 'single'"
                " for test samples of one trial each."
            )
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

    def count_and_size(self, room: int, classes: int, subjects: int) -> tuple[int, int]:
        """A subject's test samples per class, and how much of a class's `room` goes into one."""
        if self.tests_per_class == "single":
            return room, 1
        if self.tests_per_class != "auto":
            return int(self.tests_per_class), max(room // int(self.tests_per_class), 1)
        size = max(room // ceil(WANTED_TESTS / (classes * subjects)), 1)
        return room // size, size

    def usable_classes(
        self, room: Ints, names: Sequence[str], needs: str, where: str = ""
    ) -> Bools:
        """Mark the classes that have `room` for a test sample. `needs` says what makes room."""
        if len(room) < 2:
            raise DesignError(
                f"There is only the class {listed(names)}. Recognition needs two or more: check the"
                " labels, or cut a long stimulus into stretches."
            )
        asked = 1 if isinstance(self.tests_per_class, str) else self.tests_per_class
        usable = room > 0
        short = room < asked
        # A few classes may make do with fewer test samples than were asked for.
        if usable.sum() < 2 or (short & usable).sum() > usable.sum() // 4:
            fewer = " lower tests_per_class," if (short & usable).any() else ""
            raise DesignError(
                f"Too few trials{where} of {listed(np.asarray(names)[short])}: a class needs"
                f" {needs} for each of its test samples ({asked} here). Record more trials,{fewer}"
                " or leave those classes out with labels."
            )
        return usable


@dataclass(frozen=True, eq=False)
class Study:
    """Trials' classes, subjects, sessions and runs as numbers.

    A session is one subject in one condition, and a run lies in one session.
    """

    trials: Trials
    classes: Texts
    labels: Ints
    subject_names: Texts
    subjects: Ints
    sessions: Ints
    runs: Ints

    @classmethod
    def of(cls, trials: Trials) -> "Study":
        check_trials(trials)

        def numbered(column: Texts | None) -> tuple[Texts, Ints]:
            if column is None:
                return np.array([""]), np.zeros(len(trials), dtype=int)
            return np.unique(column, return_inverse=True)

        (classes, labels), (names, subjects) = numbered(trials.labels), numbered(trials.subjects)
        sessions = renumber(crossed(subjects, numbered(trials.conditions)[1]))
        return cls(trials, classes, labels, names, subjects, sessions, renumber(trials.recordings))

    def usable(self, among: Bools | None = None) -> Bools:
        """Mark the trials, of all or of those marked, that are sound and no copy of an earlier."""
        sound = self.trials.damage.trials == SOUND
        sound &= ~self._opening
        rows = np.flatnonzero(sound if among is None else sound & among)
        usable = np.zeros(len(sound), dtype=bool)
        usable[rows[np.unique(self.trials.originals[rows], return_index=True)[1]]] = True
        return usable

    @property
    def _opening(self) -> Bools:
        offsets_s = self.trials.offsets_s
        return np.zeros(len(self.trials), bool) if offsets_s is None else offsets_s < OPENING_S

    def faults(self, rows: Ints) -> dict[str, int]:
        """How many of these trials, which are not usable, have each fault."""
        each = zip(self.trials.damage.trials[rows], self._opening[rows], strict=True)
        return dict(Counter(FAULTS[fault] or (OPENING if early else COPY) for fault, early in each))

    def screened(self, *sides: Bools) -> tuple[list[Bools], list[str]]:
        """Each side without its ruined trials and copies, and notices that count them."""
        used = np.logical_or.reduce(sides)
        usable = self.usable(used)
        lost = np.flatnonzero(used & ~usable)
        if not len(lost):
            return list(sides), []
        counts = ", ".join(f"{count:,} {fault}" for fault, count in self.faults(lost).items())
        notices = [f"Left out {len(lost):,} of {used.sum():,} trials: {counts}."]
        if len(gone := np.setdiff1d(self.subjects[used], self.subjects[usable])):
            notices.append(f"No trial is left of the subjects {listed(self.subject_names[gone])}.")
        if any(len(np.unique(self.labels[side & usable])) < 2 for side in sides):
            raise DataError(f"{' '.join(notices)} Too few are left. Give sound, distinct trials.")
        return [side & usable for side in sides], notices

    @cached_property
    def one_of_each(self) -> bool:
        """Whether there are several sessions, and none has two trials of a class."""
        return (
            bool(np.ptp(self.sessions))
            and np.bincount(crossed(self.sessions, self.labels)).max() == 1
        )

    @cached_property
    def order(self) -> Order | None:
        """None if the order is unknown, or the trials are averages and so have none.

        That of stretches is no matter, as they lose whatever is slow.
        """
        trials = self.trials
        if trials.offsets_s is not None:
            return None
        averages = trials.averaged is not None and trials.averaged.max() > 1
        # Nobody records a single trial of each of a few classes, so those are averages too.
        few = len(self.classes) < FEWEST_JOINT_CLASSES and trials.onsets_s is None
        if not trials.ordered or averages or (few and self.one_of_each):
            return None
        return Order.of(trials, self.labels, self.subjects, self.sessions)

    def counts(self, marked: Bools) -> Ints:
        """The marked trials of each (subject, class)."""
        shape = len(self.subject_names), len(self.classes)
        cells = self.subjects[marked] * shape[1] + self.labels[marked]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def present(self, marked: Bools) -> Bools:
        """Mark the classes that have a marked trial."""
        return np.bincount(self.labels[marked], minlength=len(self.classes)) > 0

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


def finished(split: Split, study: Study, notices: Sequence[str]) -> Split:
    """With what every split needs: equal noise, the ruined channels, and all its notices."""
    notices = list(notices)
    if split.confounded:
        notices.insert(0, f"Every figure is confounded: {split.confounded}.")
    if split.left_out:
        notices.append(
            f"Left out {listed(split.left_out, 100)}: too few trials, or too few apart in time, to"
            " train on some and test on others."
        )
    stretches = study.trials.offsets_s is not None
    if stretches:
        notices.append(STRETCHES)
    elif study.order is None:
        notices.append(
            "The order of presentation went unchecked, as it is unknown or the trials are"
            " averages. The p-value holds only if the classes were shuffled."
        )
    damage, channels = study.trials.damage, study.trials.channels
    if ruined := damage.by_channel(channels):
        notices.append(f"Left out the ruined channels {damage.of_channels(channels)}.")
    usable = study.usable()
    rows = np.flatnonzero(usable & np.isin(study.trials.labels, split.classes))
    lost = np.setdiff1d(np.flatnonzero(~usable), split.used_trials)
    tested_in = np.full(len(usable), -1)
    for number, fold in enumerate(split.folds):
        tested_in[np.concatenate(fold.tests)] = number
    adjustments = list(split.adjustments)
    if stretches:
        for own in positions_by(study.sessions[rows]):
            adjustments += without_tones(study.trials, rows[own])
    else:
        # A search can pick out one channel and band. Cross-validation's margins withstand unlike
        # noise there, and its decoder needs the channels in their true proportions.
        columns = study.labels, study.sessions, tested_in
        adjustments += equal_noise(study.trials, rows, *columns, by_band=not split.chain)
    if not split.chain and len(split.folds) > 1:
        split = with_lenders(split, study, split.train_trials, np.arange(len(study.trials)))
    return replace(
        split,
        notices=tuple(dict.fromkeys([*notices, *(each.method for each in adjustments)])),
        ruined_channels=tuple(ruined),
        exclusions=Exclusions({**ruined, **study.trials.ruined_channels}, study.faults(lost)),
        order_checked=stretches or study.order is not None,
        adjustments=tuple(adjustments),
    )


def with_lenders(
    split: Split, study: Study, rows: Ints, units: Ints, *, earlier: bool = False
) -> Split:
    """With the other subjects' trials, among `rows`, that each fold's subject may borrow from.

    An item or a place in a list that is kept from a fold's training is not lent to it either.
    """
    rows = np.unique(rows)
    lenders = [rows[own] for own in positions_by(study.subjects[rows])]
    if len(lenders) < 2:
        return split
    places = {study.subjects[own[0]]: at for at, own in enumerate(lenders)}
    folds = []
    for fold in split.folds:
        train = np.concatenate(fold.train)
        at = places[study.subjects[train[0]]]
        kept_out = np.setdiff1d(units[lenders[at]], units[train])
        others = [*(() if earlier else lenders[at + 1 :]), *lenders[:at]][-MOST_LENDERS:]
        lent = (own[~np.isin(units[own], kept_out)] for own in others)
        folds.append(replace(fold, others=tuple(own for own in lent if len(own))))
    return replace(split, folds=tuple(folds))


def _texts(names: Names | None) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return list(map(str, names))

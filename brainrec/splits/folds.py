"""Cross-validation: every trial is tested once, in folds that follow the design."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Literal, get_args

import numpy as np
from scipy.special import gammaln

from brainrec.arrays import Bools, Ints, crossed, first_of_each, positions_by, renumber
from brainrec.data.trials import Trials
from brainrec.errors import DesignError, SettingError, choices
from brainrec.splits.across import NESTED, without_guards
from brainrec.splits.design import SAME_ORDER, Design, comparable, examine, lists_of_classes
from brainrec.splits.new_classes import by_classes
from brainrec.splits.order import rounds_within
from brainrec.splits.single_trials import apart, epochs_overlap, fold_of, lending
from brainrec.splits.split import Fold, Relabelling, Split
from brainrec.splits.study import Options, Study, finished

By = Literal["auto", "trials", "runs", "items", "classes", "subjects", "time"]

MOST_FOLDS = 1000
# With this many units of the usual class, stretches of time hold enough of every class.
ENOUGH_FOR_STRETCHES = 25
# A class is lumped if one fold has over half of its units. Few classes may be.
MOST_LUMPED = 0.05
MOST_TURNS = 16  # How often the folds may take turns through a session.
# With one turn, a fold lies in drift that training has not met, and its rate is too low. With many,
# a fold holds much drift, which costs the test power.
TURNS_OF_ROUNDS = 2
# Few units are put into fewer folds, until the test has this many relabellings.
ENOUGH_RELABELLINGS = 200

SAME_LIST = (
    "the runs repeat one list, so class cannot be told from position (folds by trials keep each"
    " place in the list together)"
)
_METHODS = {
    "random": "Trials were divided at random into {folds} folds with like numbers of each class",
    "stretches": "Trials were divided into {folds} folds of consecutive trials",
    "rounds": "The rounds of presentation were dealt in turn to {folds} folds",
    "items": "Items were divided at random into {folds} folds, so that none was tested after"
    " training on it",
    "runs": "Runs were divided into {folds} folds",
    "subjects": "Subjects were divided at random into {folds} folds",
    "time": "Trials were divided into {folds} consecutive stretches",
}


def cross_validated(
    trials: Trials,
    *,
    by: By = "auto",
    folds: int = 5,
    seed: int = 0,
    allow_confounded: bool = False,
) -> Split:
    """Divide the trials into folds, and test each single trial after training on the other folds.

    The rate is the mean of the classes' rates. The p-value comes from a forward chain, in which
    each fold is scored after training on the folds before it.

    Parameters
    ----------
    trials : Trials
        In order of presentation, from which the design is read.
    by : {"auto", "trials", "runs", "items", "classes", "subjects", "time"}, default: "auto"
        What a fold holds out. "auto" works within each subject, and keeps whole the blocks, the
        places in a repeated list and, if there are enough, the items. Where each subject has one
        average a class, it holds out subjects. "trials" is the same, but lets an item be on both
        sides. With "time", earlier trials train for later ones, and the first fold is not tested.
        "classes" holds out whole stimuli, for a decoder that can predict them; every class is then
        a candidate. "auto" comes to that with `FromStimulus`, or if no class came twice.
        Otherwise, stretches are held out by runs.
    folds : int, default: 5
        There are fewer if there are too few runs, subjects, blocks or items.
    seed : int, default: 0
        Decides the folds, unless they are stretches of time. They are where each class has many
        trials, where epochs overlap, or where the order tells about the class. Shuffled rounds
        are held out whole.
    allow_confounded : bool, default: False
        Split a design that would be refused, and mark every figure as confounded.

    Returns
    -------
    Split
    """
    options, study = Options(seed, allow_confounded), Study.of(trials)
    _check(trials, by, folds)
    (used,), notices = study.screened(np.ones(len(trials), dtype=bool))
    asked = {"folds": folds, "seed": seed, "by": "classes"} if by == "auto" else None
    if by == "auto" and study.counts(used).max() == 1:
        by = "subjects" if len(study.subject_names) > 1 else "classes"
    if by == "classes":
        return by_classes(study, used, folds, notices)
    if by in ("auto", "trials") and trials.offsets_s is not None:
        by = "runs"
    across = by == "subjects"
    design = examine(study, used, items=by in ("auto", "items"), across=across)
    if design.scattered and not design.confound and by in ("runs", "subjects", "time"):
        design = replace(design, confound=SAME_ORDER if across else SAME_LIST)
        design = replace(design, units=np.arange(len(used)), cohorts=study.subjects)
    options.admit(design.confound)
    if by == "items" and not design.items:
        raise DesignError(
            "There are too few items in each class to hold some out and reach p = 0.05, or none was"
            " shown twice. Use folds by trials, whose verdict is about these stimuli."
        )
    present = study.present(used)
    rng = np.random.default_rng(seed)
    if across:
        used = used & (design.strata >= 0)
        used = _divisible(study, used, study.subjects, np.zeros_like(study.subjects), options)
        how, parts = "subjects", _dealt(study.subjects, used, folds, rng)
    else:
        held_out = study.runs if by == "runs" else design.units
        used = _divisible(study, used, held_out, study.subjects, options)
        used &= comparable(study, design, used)[study.labels]
        how, parts = _parts(study, design, used, by, folds, rng)
    kept = study.present(used)
    maker = _Maker(study, design, used, parts, across=across)
    outer, chain = maker.splits(earlier_only=by == "time")
    if design.guarded and not across:
        notices.append(
            f"The class could be guessed in part from {design.guarded}. Labels were therefore"
            " exchanged only between trials alike in that, and chance is the rate that they gave."
        )
    if untested := np.count_nonzero(used & (parts >= (by == "time"))) - len(outer.test_labels):
        notices.append(f"{untested:,} trials went untested: their class was in no other fold.")
    if not across:
        outer, chain = lending(outer, chain, study, used, design.units)
    split = replace(
        outer,
        chain=chain,
        for_new_classes=asked,
        adjustments=without_guards(study, design, used) if across else (),
        method=_method(how, int(parts[used].max()) + 1, design, maker.overlap),
        confounded=design.confound,
        left_out=study.names(present & ~kept),
    )
    return finished(split, study, [*notices, *design.notices])


def _check(trials: Trials, by: str, folds: int) -> None:
    if by not in get_args(By):
        raise SettingError(f"by is {by!r}. {choices(str(by), get_args(By))}")
    if not (isinstance(folds, Integral) and 2 <= folds <= MOST_FOLDS):
        raise SettingError(f"folds is {folds!r}. Give a whole number from 2 to {MOST_FOLDS:,}.")
    if by in ("runs", "items", "subjects"):
        column = getattr(trials, by)
        if column is None or len(np.unique(column)) < 2:
            raise SettingError(f"Folds by {by} need two or more {by}. Give {by}= with the trials.")
    if by == "time" and not trials.ordered:
        raise SettingError("Folds by time need the trials' order of presentation.")


def _divisible(study: Study, used: Bools, held_out: Ints, within: Ints, options: Options) -> Bools:
    """Mark the trials whose class has two units or more, so that one can train for another."""
    rows = np.flatnonzero(used)
    cells = crossed(within[rows], study.labels[rows])
    units = np.bincount(cells[first_of_each(crossed(cells, held_out[rows]))])[cells]
    divisible = np.zeros(len(used), dtype=bool)
    divisible[rows] = units > 1
    needs = "two trials (or blocks, items, runs or subjects), in different folds,"
    for own in positions_by(within[rows]):
        present = np.unique(study.labels[rows[own]])
        room = np.bincount(study.labels[rows[own]], units[own] > 1)[present].astype(int)
        where = study.where(rows[own[0]]) if np.ptp(within) else ""
        options.usable_classes(room, study.classes[present].tolist(), needs, where)
    return divisible


def _dealt(groups: Ints, used: Bools, folds: int, rng: np.random.Generator) -> Ints:
    """Each trial's fold, when whole groups are dealt to the folds at random."""
    present = rng.permutation(np.unique(groups[used]))
    parts = np.zeros(groups.max() + 1, int)
    parts[present] = np.arange(len(present)) % folds
    return parts[groups]


def _parts(
    study: Study, design: Design, used: Bools, by: By, folds: int, rng: np.random.Generator
) -> tuple[str, Ints]:
    """How the folds were made, and each trial's fold."""
    rows: Ints = np.flatnonzero(used)
    parts, how = np.zeros(len(used), int), str(by)
    if design.items and by != "time":
        rows = _by_item(study, rows)
    elif study.order:
        rows = rows[np.argsort(study.order.slots[rows], kind="stable")]
    held_out = study.runs if by == "runs" else design.units
    for own in (rows[members] for members in positions_by(design.cohorts[rows])):
        units = renumber(held_out[own])
        firsts = own[first_of_each(units)]
        count = min(folds, len(firsts))
        if by == "runs":
            # Runs of the same classes lie side by side, and so go to different folds.
            lowest = np.full(len(firsts), len(study.classes))
            np.minimum.at(lowest, units, study.labels[own])
            of_units: Ints = np.argsort(np.argsort(lowest, kind="stable")) % count
        elif by == "time":
            of_units = np.arange(len(firsts)) * count // len(firsts)
        else:
            overlap = epochs_overlap(study) and len(firsts) == len(own)
            how, of_units = _following_the_design(study, design, firsts, count, overlap, rng)
        parts[own] = of_units[units]
    return how, parts


def _following_the_design(
    study: Study, design: Design, firsts: Ints, folds: int, overlap: bool, rng: np.random.Generator
) -> tuple[str, Ints]:
    """How the units with these first trials were divided, and each one's fold."""
    labels, strata = study.labels[firsts], design.strata[firsts]
    if study.order and not (design.scattered or design.confound):
        many = np.median(np.unique(labels, return_counts=True)[1]) >= ENOUGH_FOR_STRETCHES
        rounds = None if many and overlap else rounds_within(labels, strata)
        if rounds is not None and rounds.any():
            # A trial's neighbours in a round are never of its class, and they share its drift.
            turns = rounds * min(TURNS_OF_ROUNDS * folds, rounds.max() + 1) // (rounds.max() + 1)
            return "rounds", _unlumped(labels, turns % folds)
        if design.guards or many or overlap:
            # Neighbours in time share drift, and samples if they overlap, so they belong together.
            return "stretches", _stretches(labels, folds)
    return "items" if design.items else "random", _stratified(labels, strata, folds, rng)


def _by_item(study: Study, rows: Ints) -> Ints:
    """Subjects who share items then get the same folds and relabellings, as their group needs."""
    assert study.trials.items is not None
    return rows[np.argsort(study.trials.items[rows], kind="stable")]


def _stretches(labels: Ints, folds: int) -> Ints:
    """The folds take turns through the session, as seldom as spreads the classes over them."""
    labels, counts = np.unique(labels, return_inverse=True, return_counts=True)[1:]
    tried = []
    for turns in 2 ** np.arange(MOST_TURNS.bit_length()):
        parts = np.arange(len(labels)) * folds * turns // len(labels) % folds
        table = np.bincount(labels * folds + parts, minlength=len(counts) * folds)
        most = table.reshape(-1, folds).max(axis=1)
        tried.append((max(np.mean(most > (counts + 1) // 2), MOST_LUMPED), turns, parts))
    return _unlumped(labels, min(tried, key=lambda each: each[:2])[2])


def _unlumped(labels: Ints, parts: Ints) -> Ints:
    """A class that lies in one fold has nothing to train on, so half of it moves to the next."""
    folds = parts.max() + 1
    for own in positions_by(labels):
        if not np.ptp(parts[own]):
            parts[own[1::2]] = (parts[own[0]] + 1) % folds
    return parts


def _stratified(labels: Ints, strata: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """Deal each class's units to the folds in turn, into fewer folds if the test needs that."""
    classes = rng.permutation(labels.max() + 1)[labels]
    places = np.argsort(np.lexsort((rng.random(len(labels)), strata, classes)))

    def log_relabellings(count: int) -> float:
        tested = places % count > 0
        parts, cells = places[tested] % count, crossed(places[tested] % count, labels[tested])
        orders = gammaln(np.bincount(parts) + 1).sum() - gammaln(np.bincount(cells) + 1).sum()
        return min(float(orders), np.log(ENOUGH_RELABELLINGS))

    return places % max(range(folds, 1, -1), key=log_relabellings)


class _Maker:
    """Turns each trial's fold into the folds of the rate, and those of the chain."""

    def __init__(
        self, study: Study, design: Design, used: Bools, parts: Ints, *, across: bool
    ) -> None:
        self.study, self.design, self.parts, self.across = study, design, parts, across
        self.used, self.classes = used, np.unique(study.labels[used])
        self.labels = np.searchsorted(self.classes, study.labels)
        self.overlap = epochs_overlap(study) and not across

    def splits(self, *, earlier_only: bool) -> tuple[Split, Split]:
        rows: Ints = np.flatnonzero(self.used)
        outer, chain = [], []
        rows = _by_item(self.study, rows) if self.design.items else rows
        learners = np.zeros_like(rows) if self.across else self.study.subjects[rows]
        for own in (rows[members] for members in positions_by(learners)):
            parts = self.parts[own]
            for part in np.unique(parts):
                tests = own[parts == part]
                outer.append(self._fold(own[parts != part], tests))
                # The last fold is the same in both, and is fitted once.
                last = part == parts.max()
                chain.append(outer[-1] if last else self._fold(own[parts < part], tests))
        return self._split(chain if earlier_only else outer), self._split(chain)

    def _fold(self, train: Ints, tests: Ints) -> Fold | None:
        """Tests the trials whose class it can learn. None if it can learn fewer than two."""
        train = apart(self.study, train, tests) if self.overlap else train
        labels = self.labels[train]
        learnt = np.bincount(labels, minlength=len(self.classes))
        tests = tests[learnt[self.labels[tests]] > 0]
        if np.count_nonzero(learnt) < 2 or not len(tests):
            return None
        return fold_of(train, labels, len(self.classes), tests)

    def _split(self, folds: list[Fold | None]) -> Split:
        study, design, made = self.study, self.design, tuple(filter(None, folds))
        if not made:
            raise DesignError(
                "No fold has two classes to train on and a trial of those to test. Record more"
                " trials, or present the classes in a shuffled order."
            )
        rows = np.concatenate([rows for fold in made for rows in fold.tests])
        if self.across:
            lists = lists_of_classes(study, self.used, design)[study.labels[rows]]
            relabelling = Relabelling(
                scheme="classes_per_subject",
                strata=crossed(study.subjects[rows], lists),
                restriction=NESTED if np.ptp(lists) else None,
            )
        else:
            # A trial whose context is not known is a stratum of its own, and keeps its label.
            strata = np.where(design.strata[rows] < 0, -1 - rows, design.strata[rows])
            strata = crossed(self.parts[rows], strata)
            ties = crossed(strata, design.units[rows])
            numbers = np.full(max(design.neighbours.max(initial=0), len(study.classes)) + 3, -1)
            numbers[self.classes] = np.arange(len(self.classes))
            relabelling = Relabelling(
                strata=strata,
                together=ties if ties.max() + 1 < len(ties) else None,
                restriction=design.guarded and f"only between trials alike in {design.guarded}",
                uneven=design.uneven,
                neighbours=None if design.items else numbers[design.neighbours[rows]],
            )
        return Split(
            kind="cross_validated",
            classes=tuple(study.classes[self.classes].tolist()),
            folds=made,
            test_labels=self.labels[rows],
            relabelling=replace(relabelling, subjects=renumber(study.subjects[rows])),
        )


def _method(how: str, folds: int, design: Design, overlap: bool) -> str:
    text = _METHODS[how].format(folds=folds)
    if how in ("random", "rounds", "stretches", "time") and design.units.max() + 1 < len(
        design.units
    ):
        text += ", with each block or place in a list kept whole"
    if how == "time":
        text += ", and each but the first was tested after training on those before it."
    else:
        text += ", and each single trial was tested after training on the other folds."
    if overlap:
        text += " Training trials whose epochs overlapped a test trial's were left out."
    return text

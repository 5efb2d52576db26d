"""Splits whose prototypes and test samples come from different subjects or conditions."""

from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Bools, Ints, positions_by, renumber
from brainrec.errors import DesignError, listed
from brainrec.splits.design.across import (
    SAME_ORDER,
    divide_shared_lists,
    lists_of_classes,
    shared_order,
    shared_trend,
)
from brainrec.splits.design.order import shuffled_rounds
from brainrec.splits.design.within import NESTED
from brainrec.splits.draw import random_turns
from brainrec.splits.sizes import are_few, count_and_size, usable_classes
from brainrec.splits.split import Exchange, Fold, Relabelling, Scheme, Split
from brainrec.splits.study import Options, Study, annotate

# Fewer classes than this have too few orders for one relabelling of all subjects.
FEWEST_JOINT_CLASSES = 5

LIST_DIVIDED = (
    "Sessions shared a list, so each place in it was used only once: for the prototypes or for"
    " test samples. A newly shuffled list for each session would let every trial count."
)
THESE_STIMULI = (
    "With fewer than five classes, p speaks only of these very stimuli. If each evokes its own"
    " waveform in everyone, the conditions can match by accident, and more subjects only confirm"
    " it. To claim that the conditions resemble each other, use five or more classes."
)
SAMPLES_ASKED = (
    "Test samples are relabelled one by one, as asked. A class's test samples share a waveform"
    " whether or not it resembles the prototype, so this p-value may be far too small."
)


@dataclass(frozen=True, eq=False)
class Sample:
    """A test sample's trials, class and subject."""

    rows: Ints
    label: int
    subject: int


def split_across(
    study: Study, kind: str, options: Options, sides: tuple[Bools, Bools], *, pool: bool
) -> Split:
    """Compare the trials marked as tests with prototypes of the others.

    A subject who is on both sides has prototypes of their own, unless subjects are pooled.
    """
    rng = np.random.default_rng(options.seed)
    (taught, tested), findings = study.screened(*sides)
    sides, used = (taught, tested), taught | tested
    in_both = _counts(study, sides[0]).any(axis=0) & _counts(study, sides[1]).any(axis=0)
    scheme = _scheme(study, options, sides[1], int(in_both.sum()), pool)
    ordered = study.ordered and not _taken_for_averages(study, sides)
    confound, keep = _check_order(study, sides, scheme, rng) if ordered else (None, used)
    options.admit(confound)
    teach, test = sides[0] & keep, sides[1] & keep

    own = not pool and set(study.subjects[sides[0]]) == set(study.subjects[sides[1]])
    kept, subjects = _usable(study, teach, test, options, scheme, own=own, pool=pool)
    lists = _lists(study, sides[1], kept, ordered)
    teach &= kept[study.labels]
    test &= kept[study.labels] & subjects[study.subjects]
    if ordered and not confound:
        confound = shared_trend(_sequences(study, teach), _sequences(study, test), lists)
        options.admit(confound)
    samples = _samples(study, test, options, rng, pool=pool)
    labels = np.array([sample.label for sample in samples])
    owners = np.array([sample.subject for sample in samples])
    strata = lists[labels] if scheme == "classes" else lists[labels] * len(subjects) + owners
    rows = np.flatnonzero(teach | test)
    split = Split(
        kind=kind,
        classes=study.names(kept),
        folds=_folds(study, teach, samples, own=own),
        test_labels=(np.cumsum(kept) - 1)[labels],
        relabelling=Relabelling(
            scheme=scheme,
            strata=renumber(strata),
            subjects=renumber(owners),
            restriction=NESTED if np.ptp(lists[kept]) else None,
            exchange=Exchange(
                rows, rows, study.runs[rows] * len(lists) + lists[study.labels[rows]]
            ),
        ),
        pooled=pool,
        confounded=confound,
        left_out=study.names(_counts(study, used).any(axis=0) & ~kept),
        order_checked=ordered,
    )
    findings += [LIST_DIVIDED] * bool((used & ~keep).any())
    findings += [SAMPLES_ASKED] * (scheme == "samples")
    if kind == "across_conditions" and scheme == "classes_per_subject":
        findings.append(THESE_STIMULI)
    if (absent := _counts(study, sides[1]).any(axis=1) & ~subjects).any():
        names = listed(study.subject_names[absent], 100)
        findings.append(f"Left out the test subjects {names}: too few trials of some classes.")
    return annotate(split, study, findings)


def _counts(study: Study, marked: Bools) -> Ints:
    """The marked trials of each (subject, class)."""
    shape = len(study.subject_names), len(study.classes)
    cells = study.subjects[marked] * shape[1] + study.labels[marked]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _scheme(study: Study, options: Options, test: Bools, classes: int, pool: bool) -> Scheme:
    if options.relabel != "auto":
        return options.relabel
    apart = not pool and np.ptp(study.subjects[test]) > 0
    return "classes_per_subject" if apart and classes < FEWEST_JOINT_CLASSES else "classes"


def _taken_for_averages(study: Study, sides: tuple[Bools, Bools]) -> bool:
    """Nobody records a single trial of each of a few classes, so those are subjects' averages."""
    counts = np.maximum(*(_counts(study, side) for side in sides))
    few = counts.any(axis=0).sum() < FEWEST_JOINT_CLASSES
    return bool(few and counts.max() == 1 and study.trials.onsets_s is None)


def _check_order(
    study: Study, sides: tuple[Bools, Bools], scheme: Scheme, rng: np.random.Generator
) -> tuple[str | None, Bools]:
    """The confound, if there is one, and the trials that can be used without one."""
    keep = sides[0] | sides[1]
    ours, theirs = (_by_subject(study, side) for side in sides)
    confound = shared_order(_sequences(study, sides[0]), _sequences(study, sides[1]))
    if confound:
        return confound, keep
    rows = np.concatenate([*ours, *theirs])
    sessions = np.repeat(np.arange(len(ours) + len(theirs)), list(map(len, ours + theirs)))
    hands = np.maximum(sessions - len(ours) + 1, 0)
    if scheme != "classes_per_subject":
        hands = np.minimum(hands, 1)
    divided = divide_shared_lists(study.labels[rows], sessions, hands, rng)
    if divided is None:
        return SAME_ORDER, keep
    keep[rows] = divided
    return None, keep


def _by_subject(study: Study, marked: Bools) -> list[Ints]:
    rows = np.flatnonzero(marked)
    return [rows[members] for members in positions_by(study.subjects[rows])]


def _sequences(study: Study, marked: Bools) -> list[Ints]:
    return [study.labels[rows] for rows in _by_subject(study, marked)]


def _usable(
    study: Study,
    teach: Bools,
    test: Bools,
    options: Options,
    scheme: Scheme,
    *,
    own: bool,
    pool: bool,
) -> tuple[Bools, Bools]:
    """Mark the classes and the test subjects to keep."""
    taught, rooms = _counts(study, teach), _counts(study, test)
    in_prototypes, in_tests = taught.sum(axis=0) > 0, rooms.sum(axis=0) > 0
    among = in_prototypes & in_tests
    if among.sum() < 2:
        raise DesignError(
            f"The prototypes have the classes {listed(study.names(in_prototypes))} and the"
            f" tests {listed(study.names(in_tests))}. Two or more must be on both sides:"
            " give the same class the same name with labels."
        )
    if own:
        rooms = rooms * (taught > 0)
    asked = options.tests_per_class
    lacking = (rooms < (1 if isinstance(asked, str) or pool else asked))[:, among]
    subjects = rooms.sum(axis=1) > 0
    # Either of these must give every subject every class. Otherwise a class may skip subjects.
    complete = own or scheme == "classes_per_subject"
    spoilt = int(lacking[subjects].any(axis=0).sum())
    if complete and not are_few(spoilt, int(among.sum())) and not lacking.any(axis=1).all():
        subjects = lacking.sum(axis=1) == 0
    rooms = rooms[subjects][:, among]
    if pool:
        room = rooms.sum(axis=0)
    else:
        room = rooms.min(axis=0) if complete else np.where(rooms, rooms, rooms.max(axis=0)).min(0)
    kept = among.copy()
    needs = "a prototype, and a trial from each test subject"
    kept[among] = usable_classes(room, study.names(among), asked, needs=needs)
    return kept, subjects


def _lists(study: Study, test: Bools, kept: Bools, ordered: bool) -> Ints:
    rows = np.concatenate(_by_subject(study, test & kept[study.labels]))
    return lists_of_classes(study.labels[rows], study.runs[rows], len(kept), ordered=ordered)


def _samples(
    study: Study, test: Bools, options: Options, rng: np.random.Generator, *, pool: bool
) -> list[Sample]:
    """Equally many test samples of each class; those of one subject are equally large."""
    sessions = _by_subject(study, test)
    turns = np.zeros(len(test))
    for rows in sessions:
        rounds = shuffled_rounds(study.labels[rows]) if study.ordered else None
        turns[rows] = random_turns(np.full(len(rows), -1) if rounds is None else rounds, rng)
    asked, classes = options.tests_per_class, len(np.unique(study.labels[test]))
    if pool:
        sessions, asked = [np.concatenate(sessions)], 1 if asked == "auto" else asked
    samples = []
    for rows in sessions:
        rows = rows[np.argsort(turns[rows])]
        queues = [rows[members] for members in positions_by(study.labels[rows])]
        count, size = count_and_size(min(map(len, queues)), classes, asked, len(sessions))
        subject = 0 if pool else int(study.subjects[rows[0]])
        for queue in queues:
            groups = np.sort(queue[: count * size].reshape(count, size), axis=1)
            samples += [Sample(group, int(study.labels[queue[0]]), subject) for group in groups]
    by_class = positions_by(np.array([sample.label for sample in samples]))
    fewest = min(map(len, by_class))
    chosen = np.concatenate([rng.permutation(members)[:fewest] for members in by_class])
    return [samples[position] for position in np.sort(chosen)]


def _folds(study: Study, teach: Bools, samples: list[Sample], *, own: bool) -> tuple[Fold, ...]:
    def fold(rows: Ints, tests: list[Sample]) -> Fold:
        prototypes = tuple(rows[members] for members in positions_by(study.labels[rows]))
        return Fold(prototypes, tuple(sample.rows for sample in tests))

    if not own:
        return (fold(np.flatnonzero(teach), samples),)
    taught = {int(study.subjects[rows[0]]): rows for rows in _by_subject(study, teach)}
    groups = positions_by(np.array([sample.subject for sample in samples]))
    return tuple(
        fold(taught[samples[group[0]].subject], [samples[position] for position in group])
        for group in groups
    )

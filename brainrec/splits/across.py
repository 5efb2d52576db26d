"""Splits whose prototypes and test samples come from different subjects or conditions."""

from dataclasses import dataclass, replace

import numpy as np

from brainrec.arrays import Bools, Ints, crossed, first_of_each, positions_by, renumber
from brainrec.data.trials import Trials
from brainrec.errors import DesignError, listed
from brainrec.splits.adjustments import Adjustment, without_contexts
from brainrec.splits.design import SAME_ORDER, Design, examine, lists_of_classes
from brainrec.splits.order import rounds_of
from brainrec.splits.split import Exchange, Fold, Relabelling, Scheme, Split
from brainrec.splits.study import (
    FEWEST_JOINT_CLASSES,
    Names,
    Options,
    Relabel,
    Study,
    TestsPerClass,
    finished,
    sides,
)

NESTED = "only among classes that share runs"
LIST_DIVIDED = (
    "Sessions shared a list, so each place in it was used only once: for the prototypes or for"
    " test samples. A newly shuffled list for each session would let every trial count."
)
SAMPLES_ASKED = (
    "Test samples are relabelled one by one, as asked. A class's test samples share a waveform"
    " whether or not it resembles the prototype, so this p-value may be far too small."
)


def across_subjects(
    trials: Trials,
    *,
    prototypes: Names,
    tests: Names,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    pool: bool = False,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Take prototypes from some subjects, and test samples from others.

    Parameters
    ----------
    trials, seed, relabel, allow_confounded
        As in `within_subject`.
    prototypes, tests : str or sequence of str
        The subjects of each side.
    tests_per_class : int, "auto" or "single", default: "auto"
        One subject's test samples of each class.
    pool : bool, default: False
        Average the test subjects together, by default into one test sample for each class.

    Returns
    -------
    Split
    """
    options, study = Options(seed, allow_confounded, tests_per_class, relabel), Study.of(trials)
    marked, names = sides(trials.subjects, "subject", prototypes, tests)
    return replace(_split(study, "across_subjects", options, marked, pool=pool), sides=names)


def across_conditions(
    trials: Trials,
    *,
    prototypes: Names,
    tests: Names,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    pool: bool = False,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Take prototypes from some conditions, and test samples from others.

    Subjects who were all in both have prototypes of their own. Whole classes are relabelled, in one
    way for everyone, so with two or three classes p cannot reach 0.05.

    Parameters
    ----------
    trials, seed, relabel, allow_confounded
        As in `within_subject`.
    prototypes, tests : str or sequence of str
        The conditions of each side.
    tests_per_class : int, "auto" or "single", default: "auto"
        One subject's test samples of each class.
    pool : bool, default: False
        Average the subjects together on both sides, by default into one test sample a class.

    Returns
    -------
    Split
    """
    options, study = Options(seed, allow_confounded, tests_per_class, relabel), Study.of(trials)
    marked, names = sides(trials.conditions, "condition", prototypes, tests)
    return replace(_split(study, "across_conditions", options, marked, pool=pool), sides=names)


def without_guards(study: Study, design: Design, used: Bools) -> tuple[Adjustment, ...]:
    """Takes out of each session what the contexts add that tell about the class in all of them.

    A class's average over a session cannot be matched to the others', as single trials can.
    """
    if not design.guards:
        return ()
    rows, contexts = np.flatnonzero(used), [guard.values for guard in design.guards]
    sessions = [rows[own] for own in positions_by(study.sessions[rows])]
    method = (
        f"In all sessions alike, the class could be guessed in part from {design.guarded}. The"
        " effect of that was estimated within each session, and taken out."
    )
    return tuple(without_contexts(own, study.labels, contexts, method) for own in sessions)


@dataclass(frozen=True, eq=False)
class _Sample:
    """A test sample's trials, class and subject."""

    rows: Ints
    label: int
    subject: int


def _split(
    study: Study, kind: str, options: Options, marked: tuple[Bools, Bools], *, pool: bool
) -> Split:
    """A subject who is on both sides has prototypes of their own, unless subjects are pooled."""
    rng = np.random.default_rng(options.seed)
    (train, test), notices = study.screened(*marked)
    used = train | test
    own = not pool and set(study.subjects[train]) == set(study.subjects[test])
    scheme = _scheme(study, kind, options, train, test, pool)
    design = examine(study, used, across=True)
    confound, keep = design.confound, design.strata >= 0
    if design.scattered and not confound:
        divided = _divided_list(study, design.units, train, test, scheme, rng)
        confound = SAME_ORDER if divided is None else None
        if divided is not None and (used & ~divided).any():
            keep &= divided
            notices.append(LIST_DIVIDED)
    options.admit(confound)
    lists = lists_of_classes(study, used, design)
    train, test = train & keep, test & keep
    kept, subjects = _usable(study, train, test, options, scheme, own=own, pool=pool)
    train &= kept[study.labels]
    if (absent := study.counts(test).any(axis=1) & ~subjects).any():
        names = listed(study.subject_names[absent], 100)
        notices.append(f"Left out the test subjects {names}: too few trials of some classes.")
    test &= kept[study.labels] & subjects[study.subjects]
    samples = _samples(study, test, options, rng, pool=pool)
    labels = np.array([sample.label for sample in samples])
    owners = np.array([sample.subject for sample in samples])
    strata = lists[labels] if scheme == "classes" else crossed(lists[labels], owners)
    rows = np.flatnonzero(train | test)
    split = Split(
        kind=kind,
        classes=study.names(kept),
        folds=_folds(study, train, samples, own=own),
        test_labels=(np.cumsum(kept) - 1)[labels],
        relabelling=Relabelling(
            scheme=scheme,
            strata=renumber(strata),
            subjects=renumber(owners),
            restriction=NESTED if np.ptp(lists[kept]) else None,
            exchange=Exchange(rows, rows, crossed(study.runs[rows], lists[study.labels[rows]])),
        ),
        adjustments=without_guards(study, design, used & keep),
        pooled=pool,
        confounded=confound,
        left_out=study.names(study.present(used) & ~kept),
    )
    if scheme == "samples":
        notices.append(SAMPLES_ASKED)
    return finished(split, study, [*notices, *design.notices])


def _scheme(
    study: Study, kind: str, options: Options, train: Bools, test: Bools, pool: bool
) -> Scheme:
    """Across conditions, waveforms that match by accident do so in every subject.

    Across subjects, that they match in everyone is the very claim, and each subject adds evidence.
    """
    if options.relabel != "auto":
        return options.relabel
    classes = np.count_nonzero(study.present(train) & study.present(test))
    apart = kind == "across_subjects" and not pool and np.ptp(study.subjects[test]) > 0
    return "classes_per_subject" if apart and classes < FEWEST_JOINT_CLASSES else "classes"


def _divided_list(
    study: Study, places: Ints, train: Bools, test: Bools, scheme: Scheme, rng: np.random.Generator
) -> Bools | None:
    """Mark the trials to keep, so that each place in a shared list serves one party only.

    The training trials are party 0. The test trials are party 1 or, if each subject is relabelled
    on their own, a party for each. None means that there are too few places to go round.
    """
    rows = np.flatnonzero(train | test)
    places, labels = renumber(places[rows]), study.labels[rows]
    testers = study.subjects[rows] if scheme == "classes_per_subject" else 0
    parties = np.where(test[rows], 1 + testers, 0)
    holders = np.bincount(places[first_of_each(crossed(places, parties))])
    shared = np.flatnonzero(holders[places] > 1)
    keep = np.ones(len(train), dtype=bool)
    if not len(shared):
        return keep
    lists = study.sessions[rows][first_of_each(places)][places]
    owner, indivisible = np.zeros(len(holders), dtype=int), 0
    turn = rng.permutation(parties.max() + 1)
    for members in positions_by(crossed(lists[shared], labels[shared])):
        own, present = rng.permutation(np.unique(places[shared[members]])), parties[shared[members]]
        tested_by = sorted(np.unique(present[present > 0]), key=turn.__getitem__)
        for_tests = len(own)
        if (present == 0).any():
            for_tests = min(max(len(own) // 2, len(tested_by)), len(own) - 1)
            indivisible += len(members) if len(own) == 1 else 0
        owner[own[:for_tests]] = np.resize(tested_by, for_tests)
    keep[rows[shared]] = owner[places[shared]] == parties[shared]
    return None if indivisible > len(shared) / 2 else keep


def _by_subject(study: Study, marked: Bools) -> list[Ints]:
    rows = np.flatnonzero(marked)
    return [rows[members] for members in positions_by(study.subjects[rows])]


def _usable(
    study: Study,
    train: Bools,
    test: Bools,
    options: Options,
    scheme: Scheme,
    *,
    own: bool,
    pool: bool,
) -> tuple[Bools, Bools]:
    """Mark the classes and the test subjects to keep."""
    trained, rooms = study.counts(train), study.counts(test)
    in_prototypes, in_tests = trained.sum(axis=0) > 0, rooms.sum(axis=0) > 0
    among = in_prototypes & in_tests
    if among.sum() < 2:
        raise DesignError(
            f"The prototypes have the classes {listed(study.names(in_prototypes))} and the"
            f" tests {listed(study.names(in_tests))}. Two or more must be on both sides:"
            " give the same class the same name with labels."
        )
    if own:
        rooms = rooms * (trained > 0)
    asked = options.tests_per_class
    lacking = (rooms < (1 if isinstance(asked, str) or pool else asked))[:, among]
    subjects = rooms.sum(axis=1) > 0
    # Either of these must give every subject every class. Otherwise a class may skip subjects.
    complete = own or scheme == "classes_per_subject"
    spoilt = int(lacking[subjects].any(axis=0).sum())
    if complete and spoilt > among.sum() // 4 and not lacking.any(axis=1).all():
        subjects = lacking.sum(axis=1) == 0
    rooms = rooms[subjects][:, among]
    if pool:
        room = rooms.sum(axis=0)
    else:
        room = rooms.min(axis=0) if complete else np.where(rooms, rooms, rooms.max(axis=0)).min(0)
    kept = among.copy()
    needs = "a prototype, and a trial from each test subject"
    kept[among] = options.usable_classes(room, study.names(among), needs)
    return kept, subjects


def _samples(
    study: Study, test: Bools, options: Options, rng: np.random.Generator, *, pool: bool
) -> list[_Sample]:
    """Equally many test samples of each class; those of one subject are equally large."""
    sessions = _by_subject(study, test)
    priority, classes = rng.random(len(test)), len(np.unique(study.labels[test]))
    for rows in sessions:
        # Whole rounds are averaged, so that the classes' test samples share their drift.
        if study.order and (rounds := rounds_of(study.labels[rows])) is not None:
            priority[rows] = rng.random(rounds.max() + 1)[rounds]
    if pool:
        sessions = [np.concatenate(sessions)]
        if options.tests_per_class == "auto":
            options = replace(options, tests_per_class=1)
    samples = []
    for rows in sessions:
        rows = rows[np.argsort(priority[rows])]
        queues = [rows[members] for members in positions_by(study.labels[rows])]
        room = min(map(len, queues))
        count, size = options.count_and_size(room, classes, len(sessions))
        count = min(count, room)
        subject = 0 if pool else int(study.subjects[rows[0]])
        for queue in queues:
            groups = np.sort(queue[: count * size].reshape(count, size), axis=1)
            samples += [_Sample(group, int(study.labels[queue[0]]), subject) for group in groups]
    by_class = positions_by(np.array([sample.label for sample in samples]))
    fewest = min(map(len, by_class))
    chosen = np.concatenate([rng.permutation(members)[:fewest] for members in by_class])
    return [samples[position] for position in np.sort(chosen)]


def _folds(study: Study, train: Bools, samples: list[_Sample], *, own: bool) -> tuple[Fold, ...]:
    def fold(rows: Ints, tests: list[_Sample]) -> Fold:
        prototypes = tuple(rows[members] for members in positions_by(study.labels[rows]))
        return Fold(prototypes, tuple(sample.rows for sample in tests))

    if not own:
        return (fold(np.flatnonzero(train), samples),)
    trained = {int(study.subjects[rows[0]]): rows for rows in _by_subject(study, train)}
    groups = positions_by(np.array([sample.subject for sample in samples]))
    return tuple(
        fold(trained[samples[group[0]].subject], [samples[position] for position in group])
        for group in groups
    )

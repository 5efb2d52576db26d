"""Suppes's splits within a subject: some trials make the prototypes, and others test samples.

Test trials are drawn in sets of one from each class, alike in their contexts. Any number of sets
can then be averaged, and the classes' test samples still differ in nothing but their class.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from brainrec.arrays import (
    Bools,
    Floats,
    Ints,
    connected,
    crossed,
    first_of_each,
    positions_by,
    renumber,
)
from brainrec.data.trials import Trials
from brainrec.errors import DesignError, SettingError
from brainrec.splits.adjustments import without_contexts
from brainrec.splits.design import Design, comparable, examine
from brainrec.splits.order import rounds_within
from brainrec.splits.split import Exchange, Fold, Relabelling, Split
from brainrec.splits.study import (
    WANTED_TESTS,
    Names,
    Options,
    Relabel,
    Study,
    TestsPerClass,
    finished,
    sides,
)

# Test samples are made smaller until they hold this share of the sets that were drawn.
LEAST_USED = 0.75
FEWEST_WHOLE_CLASSES = 4  # Fewer have too few orders for p to reach 0.05.

RAPID = (
    "Several stimuli reach into each epoch, and they tell about its class. What they add was"
    " therefore taken out of the prototypes, and whole classes were relabelled."
)
ODD_EVEN = (
    "An odd/even split is valid only for shuffled rounds, and these trials did not come in rounds."
    " Its p-value may be too small: use the within_subject split."
)
SAME_LIST = (
    "the training runs and the test runs repeat one list, so class cannot be told from position"
    " (the within_subject split keeps each place in the list on one side)"
)


def within_subject(
    trials: Trials,
    *,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Draw averaged test samples at random, and leave the other trials to the prototypes.

    Several subjects each get prototypes of their own, and their test samples are counted together.

    Parameters
    ----------
    trials : Trials
        In order of presentation, from which the design is read.
    tests_per_class : int, "auto" or "single", default: "auto"
        One subject's test samples of each class. "auto" aims at 30 or more in all, and "single"
        makes each of one trial. They take at most half of a class's trials.
    seed : int, default: 0
        Decides which trials are tested.
    relabel : {"auto", "samples", "classes", "classes_per_subject", "trials"}, default: "auto"
        What the permutation test relabels. "auto" suits the design.
    allow_confounded : bool, default: False
        Split a design that would be refused, and mark every figure as confounded.

    Returns
    -------
    Split
    """
    options = Options(seed, allow_confounded, tests_per_class, relabel)
    return _split(Study.of(trials), "within_subject", options)


def odd_even(
    trials: Trials,
    *,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Test each class's even-numbered trials. This is valid only for shuffled rounds.

    Parameters
    ----------
    trials, tests_per_class, seed, relabel, allow_confounded
        As in `within_subject`.

    Returns
    -------
    Split
    """
    options = Options(seed, allow_confounded, tests_per_class, relabel)
    return _split(Study.of(trials), "odd_even", options)


def by_run(
    trials: Trials,
    *,
    prototypes: Names | None = None,
    tests: Names | None = None,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Take prototypes from some runs, and test samples from others.

    Parameters
    ----------
    trials, tests_per_class, seed, relabel, allow_confounded
        As in `within_subject`.
    prototypes, tests : str or sequence of str, optional
        The runs of each side. If one side is named, the other runs make the other. If neither is,
        half are drawn.

    Returns
    -------
    Split
    """
    options, study = Options(seed, allow_confounded, tests_per_class, relabel), Study.of(trials)
    if trials.runs is None:
        raise SettingError("The trials have no runs. Give runs= with the array, or several files.")
    if prototypes is None and tests is None:
        tested = _half_of_the_runs(study, np.random.default_rng(seed))
        return _split(study, "by_run", options, (~tested, tested))
    marked, names = sides(trials.runs, "run", prototypes, tests)
    return replace(_split(study, "by_run", options, marked), sides=names)


@dataclass(frozen=True, eq=False)
class _Drawn:
    """For each unit drawn for testing: its set, its test sample, and its set's mix of classes."""

    units: Ints
    sets: Ints
    samples: Ints
    mixes: Ints


def _split(
    study: Study, kind: str, options: Options, marked: tuple[Bools, Bools] | None = None
) -> Split:
    """A fold for each subject. `marked` has the trials open to training and to testing."""
    usable, notices = study.screened(*marked or [np.ones(len(study.labels), dtype=bool)])
    trainable, testable = usable[0], usable[-1]
    used = trainable | testable
    design = examine(study, used)
    neighbours, classes = design.neighbours, np.count_nonzero(study.present(used))
    rapid = design.lingering and neighbours.shape[1] > 1 and classes >= FEWEST_WHOLE_CLASSES
    if rapid:
        design = examine(study, used, neighbours=False)
        options = replace(options, relabel="classes") if options.relabel == "auto" else options
    elif design.may_linger:
        # A count of hits cannot have the neighbours' part taken out, as scores can.
        design = design.alike_before()
    design = replace(design, lingering=False)
    if marked and design.scattered and not design.items:
        torn = np.intersect1d(design.units[trainable], design.units[testable])
        if np.isin(design.units[used], torn).mean() > 0.5:
            design = replace(design, units=np.arange(len(used)), confound=SAME_LIST)
    options.admit(design.confound)
    kept = _kept_classes(study, design, trainable, testable, options)
    left_out = study.names(study.present(used) & ~kept)
    trainable, testable = trainable & kept[study.labels], testable & kept[study.labels]
    used = trainable | testable

    rng, rows, draws = np.random.default_rng(options.seed), np.flatnonzero(used), []
    subjects = len(np.unique(study.subjects[rows]))
    for own in positions_by(design.cohorts[rows]):
        cohort = _Cohort(study, design, rows[own], trainable, testable)
        if kind == "odd_even" and cohort.rounds is None:
            notices.append(ODD_EVEN)
        draws.append(cohort.draw(options, subjects, rng, even=kind == "odd_even"))
    split = _assembled(study, design, draws, trainable, testable, options)
    if rapid:
        # Prototypes that are free of their neighbours are unrelated to the test samples, but each
        # class's test samples still share theirs.
        around = list(neighbours.T)
        train = (np.concatenate(fold.train) for fold in split.folds)
        cleaned = tuple(without_contexts(rows, study.labels, around, RAPID) for rows in train)
        split = replace(split, adjustments=cleaned)
    if design.guarded:
        notices.append(
            f"The class could be guessed in part from {design.guarded}. Each class's test samples"
            " were therefore made of trials alike in that."
        )
    split = replace(split, kind=kind, classes=study.names(kept), left_out=left_out)
    return finished(split, study, [*notices, *design.notices])


def _room(study: Study, design: Design, rows: Ints, trainable: Bools, testable: Bools) -> Ints:
    """How many of each class's units can be tested: those that cannot train, and half the rest."""

    def count(marked: Bools) -> Ints:
        own = rows[marked[rows]]
        firsts = own[first_of_each(design.units[own])]
        return np.bincount(study.labels[firsts], minlength=len(study.classes))

    train, test, every = count(trainable), count(testable), count(trainable | testable)
    room = every - train + (train + test - every) // 2
    return np.where(train > 0, room, 0)


def _kept_classes(
    study: Study, design: Design, trainable: Bools, testable: Bools, options: Options
) -> Bools:
    """Mark the classes that every subject can be split for."""
    used = trainable | testable
    present, rows = study.present(used), np.flatnonzero(used)
    subjects = [rows[own] for own in positions_by(study.subjects[rows])]
    rooms = np.array([_room(study, design, own, trainable, testable) for own in subjects])
    rooms *= comparable(study, design, used)
    needs = "two trials (or blocks or items), one for each side,"
    if (trainable != testable).any():
        needs = "a trial in the prototype runs, and one in the test runs"
    where = study.where(subjects[int(rooms[:, present].min(axis=1).argmin())][0])
    kept = present.copy()
    kept[present] = options.usable_classes(
        rooms.min(axis=0)[present], study.names(present), needs, where
    )
    return kept


class _Cohort:
    """The units that one subject can offer for testing, or that all who shared a list can."""

    def __init__(
        self, study: Study, design: Design, rows: Ints, trainable: Bools, testable: Bools
    ) -> None:
        self.rooms = _room(study, design, rows, trainable, testable)
        if study.order:
            rows = rows[np.argsort(study.order.slots[rows], kind="stable")]
        firsts = rows[np.sort(first_of_each(design.units[rows]))]
        rounds = rounds_within(study.labels[firsts], design.strata[firsts]) if study.order else None
        offered = rows[testable[rows] & (design.strata[rows] >= 0)]
        offered = offered[np.sort(first_of_each(design.units[offered]))]
        self.units, self.labels = design.units[offered], study.labels[offered]
        self.strata, self.runs = design.strata[offered], study.runs[offered]
        self.before = design.neighbours[offered, :1].sum(axis=1)
        self.rounds = None
        if rounds is not None:
            by_unit = np.zeros(design.units.max() + 1, int)
            by_unit[design.units[firsts]] = rounds
            self.rounds = by_unit[self.units]

    def draw(
        self, options: Options, subjects: int, rng: np.random.Generator, *, even: bool
    ) -> _Drawn:
        rooms = np.sort(self.rooms[self.rooms > 0])
        classes, room = len(rooms), int(rooms[0])
        wanted = options.tests_per_class
        if room * classes * subjects < WANTED_TESTS if isinstance(wanted, str) else room < wanted:
            # A few scarce classes get fewer test samples, and do not cost the others theirs.
            room = int(rooms[classes // 4])
        count, size = options.count_and_size(room, classes, subjects)
        budgets = np.minimum(self.rooms, count * size)
        draws = []
        for offered, strata, priority in self._ways(rng, even):
            chosen, sets = _sets(self.labels[offered], strata, priority, budgets)
            draws.append((offered[chosen], sets))
        # The first that has as many units, in as few sets, as any.
        chosen, sets = min(draws, key=lambda draw: (-len(draw[0]), draw[1].max(initial=0)))
        if not len(chosen):
            raise DesignError(
                "No two classes came in like contexts, so there is nothing to compare. Present the"
                " classes in a newly shuffled order each round."
            )
        labels = self.labels[chosen]
        # Sets with the same classes have the same sum of these keys.
        keys = np.random.default_rng(0).random(labels.max() + 1)
        mixes = renumber(np.bincount(sets, keys[labels]).round(9))
        size = min(size, options.count_and_size(len(chosen) // classes, classes, subjects)[1])
        size = max(min(size, int(rooms[0])), 1)
        counts, ranks = np.bincount(mixes)[mixes], _ranks(mixes, np.arange(len(mixes)))
        while np.mean(ranks < counts // size * size) < LEAST_USED:
            size -= 1
        whole = (ranks < counts // size * size)[sets]
        samples = crossed(labels, crossed(mixes, ranks // size)[sets])
        return _Drawn(self.units[chosen][whole], sets[whole], samples[whole], mixes[sets][whole])

    def _ways(self, rng: np.random.Generator, even: bool) -> Iterator[tuple[Ints, Ints, Floats]]:
        """The units on offer, what the sets are to be alike in, and which are drawn first.

        Matching on more than the design needs costs nothing if enough sets remain, and it keeps
        noise out of the comparison.
        """
        every = np.arange(len(self.units))
        if even:
            evens = np.flatnonzero(_ranks(self.labels, every) % 2)
            yield evens, self.strata[evens], evens.astype(float)
            return
        priority = rng.random(len(every))
        if self.rounds is not None:
            # One of every two successive rounds goes first, which spreads both sides in time.
            numbers = np.arange(self.rounds.max() + 1) + rng.integers(2)
            late = (numbers + rng.integers(2, size=len(numbers) + 1)[numbers // 2]) % 2
            # A trial's round shares its drift and is never of its class, so rounds stay together.
            priority = (late + rng.random(len(numbers)))[self.rounds]
            yield every, crossed(self.strata, self.rounds), priority
        by_run = crossed(self.strata, self.runs)
        for strata in (crossed(by_run, self.before), by_run, self.strata):
            yield every, strata, priority


def _sets(labels: Ints, strata: Ints, priority: Floats, budgets: Ints) -> tuple[Ints, Ints]:
    """Draw sets of units of one stratum and unlike classes, until the classes' budgets are spent.

    Returns the units' positions, and each one's set, numbered in the order of drawing. If sets
    with every class will not fill the budgets, the fullest of the others follow.
    """
    if not len(labels):
        return np.zeros(0, int), np.zeros(0, int)
    sets = crossed(strata, _ranks(crossed(strata, labels), priority))
    sizes = np.bincount(sets)
    turns = np.argsort(np.lexsort((np.bincount(sets, priority), -sizes)))[sets]
    chosen = np.flatnonzero(_ranks(labels, turns) < budgets[labels])
    chosen = chosen[np.bincount(turns[chosen])[turns[chosen]] > 1]
    return chosen, np.unique(turns[chosen], return_inverse=True)[1]


def _ranks(groups: Ints, priority: Floats | Ints) -> Ints:
    """Each one's place in its group, from 0, by priority."""
    order = np.lexsort((priority, groups))
    in_order = groups[order]
    return (np.arange(len(order)) - np.searchsorted(in_order, in_order))[np.argsort(order)]


def _assembled(
    study: Study,
    design: Design,
    draws: list[_Drawn],
    trainable: Bools,
    testable: Bools,
    options: Options,
) -> Split:
    """From the units that were drawn to each subject's trials."""
    units = np.concatenate([each.units for each in draws])
    cohorts = np.repeat(np.arange(len(draws)), [len(each.units) for each in draws])
    drawn = np.full(design.units.max() + 1, -1)
    drawn[units] = np.arange(len(units))

    def of_rows(column: str) -> Ints:
        numbers = crossed(cohorts, np.concatenate([getattr(each, column) for each in draws]))
        return numbers[drawn[design.units[rows]]]

    rows = np.flatnonzero((drawn[design.units] >= 0) & testable & (design.strata >= 0))
    # The units of a set give equally many trials, lest their noise tell them apart.
    pieces = crossed(study.subjects[rows], design.units[rows])
    sets = crossed(study.subjects[rows], of_rows("sets"))
    smallest = np.full(sets.max() + 1, len(rows))
    np.minimum.at(smallest, sets, np.bincount(pieces)[pieces])
    rows = rows[_ranks(pieces, rows) < smallest[sets]]

    single = options.tests_per_class == "single"
    ties = design.units[rows] if single else of_rows("samples")
    keys = crossed(crossed(study.subjects[rows], study.labels[rows]), rows if single else ties)
    first = first_of_each(keys)
    tests, subjects = [rows[own] for own in positions_by(keys)], study.subjects[rows[first]]
    mixes, ties = of_rows("mixes")[first], renumber(ties[first])
    train = np.flatnonzero(trainable & (drawn[design.units] < 0))
    classes = np.unique(study.labels[trainable])
    folds = []
    for subject in np.unique(subjects):
        own = train[study.subjects[train] == subject]
        prototypes = tuple(own[members] for members in positions_by(study.labels[own]))
        if len(prototypes) < len(classes):
            raise DesignError(
                "The subjects were given one list, and too many of its trials are missing"
                f"{study.where(rows[study.subjects[rows] == subject][0])} to split them alike."
                " Analyse each subject alone."
            )
        folds.append(Fold(prototypes, tuple(tests[k] for k in np.flatnonzero(subjects == subject))))

    labels = np.searchsorted(classes, study.labels[rows[first]])
    scheme = "samples" if options.relabel == "auto" else options.relabel
    complete = all(len(np.unique(labels[own])) == len(classes) for own in positions_by(mixes))
    if scheme == "classes" and complete:
        mixes = np.zeros_like(mixes)
    used = np.flatnonzero(trainable | testable)
    strata = np.where(design.strata < 0, -1 - design.units, design.strata)[used]
    relabelling = Relabelling(
        scheme=scheme,
        strata=mixes,
        subjects=renumber(subjects),
        together=ties if ties.max() + 1 < len(ties) else None,
        restriction=None if complete else "only among classes that came in like contexts",
        exchange=Exchange(
            used, *(crossed(study.subjects[used], each) for each in (design.units[used], strata))
        ),
    )
    return Split(
        kind="",
        classes=(),
        folds=tuple(folds),
        test_labels=labels,
        relabelling=relabelling,
        confounded=design.confound,
    )


def _half_of_the_runs(study: Study, rng: np.random.Generator) -> Bools:
    """Mark the trials of half of each subject's runs, drawn among runs of the same classes."""
    tested, classes = [], len(study.classes)
    (usable,), _ = study.screened(np.ones(len(study.labels), dtype=bool))
    for members in positions_by(study.subjects[usable]):
        rows = np.flatnonzero(usable)[members]
        labels, runs = study.labels[rows], study.runs[rows]
        if not np.ptp(runs):
            raise DesignError(
                f"There is only one run{study.where(rows[0])}. Use the within_subject split."
            )
        lists = connected(labels, classes + runs, classes + runs.max() + 1)[labels]
        for own in positions_by(lists):
            alike = rng.permutation(np.unique(runs[own]))
            tested += alike[: len(alike) // 2].tolist()
    return np.isin(study.runs, tested)

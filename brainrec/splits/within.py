"""Splits whose prototypes and test samples come from the same subject."""

from dataclasses import replace

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, connected, first_of_each, positions_by, renumber
from brainrec.errors import DesignError
from brainrec.splits.design.order import places_in_list, successive_pairs
from brainrec.splits.design.within import common_confound, examine, examine_runs, unstructured
from brainrec.splits.draw import (
    Draw,
    Session,
    draw,
    even_turns,
    matched_turns,
    random_turns,
    room_for_tests,
)
from brainrec.splits.sizes import usable_classes
from brainrec.splits.split import Exchange, Fold, Relabelling, Split
from brainrec.splits.study import Options, Study, annotate

CLUSTERS_KEPT = (
    "Like trials came in clusters. Each cluster was kept within one average, and the trials that"
    " a test sample had no room for were dropped."
)
ODD_EVEN = (
    "An odd/even split is valid only for shuffled rounds, and these trials did not come in rounds."
    " Its p-value may be too small: use the within_subject split."
)
SAME_LIST = (
    "the prototype runs and the test runs repeat one list, so class cannot be told from position"
    " (the within_subject split keeps each place in the list on one side)"
)


def split_within(
    study: Study, kind: str, options: Options, sides: tuple[Bools, Bools] | None = None
) -> Split:
    """A fold per subject. `sides` marks the trials open to prototypes and to tests, if limited."""
    usable, findings = study.screened(*sides or [np.ones(len(study.labels), dtype=bool)])
    used, testable = usable[0] | usable[-1], None if sides is None else usable[1]
    sessions, kept = _sessions(study, used, testable, options)
    rng = np.random.default_rng(options.seed)
    draws = []
    for session in sessions:
        turns = _turns(session, study.runs[session.rows], kind, rng)
        asked, subjects = options.tests_per_class, len(sessions)
        draws.append(draw(session, kept, turns, asked=asked, subjects=subjects, testable=testable))
    split = _assemble(study, kind, options, sessions, draws, kept)

    findings += [notice for session in sessions for notice in session.design.notices]
    if any(session.design.clusters.max() + 1 < len(session.rows) for session in sessions):
        findings.append(CLUSTERS_KEPT)
    if kind == "odd_even" and any(session.design.rounds.min() < 0 for session in sessions):
        findings.append(ODD_EVEN)
    present = np.bincount(study.labels[used], minlength=len(kept)) > 0
    return annotate(replace(split, left_out=study.names(present & ~kept)), study, findings)


def _turns(session: Session, runs: Ints, kind: str, rng: np.random.Generator) -> Floats:
    design, first = session.design, first_of_each(session.design.clusters)
    if kind == "odd_even":
        return even_turns(session.labels[first])
    shuffled = design.rounds.max() < 0 and not design.restriction and len(first) == len(runs)
    if kind == "within_subject" and shuffled and np.ptp(runs):
        turns = matched_turns(session.labels[first], runs[first], rng)
        if turns is not None:
            return turns
    return random_turns(design.rounds[first], rng)


def _sessions(
    study: Study, used: Bools, testable: Bools | None, options: Options
) -> tuple[list[Session], Bools]:
    """Examine each subject's trials, and mark the classes that all of them can be split for."""
    rows = np.flatnonzero(used)
    subjects = [rows[members] for members in positions_by(study.subjects[rows])]
    plain = [Session(rows, study.labels[rows], unstructured(len(rows))) for rows in subjects]
    present = np.bincount(study.labels[used], minlength=len(study.classes)) > 0
    # Stray classes go first, as they would hide the rounds of the others.
    kept = _keep(study, plain, present, None, options) if testable is None else present
    sessions = [
        _examined(study, rows[kept[study.labels[rows]]], testable, len(subjects))
        for rows in subjects
    ]
    several = study.ordered and len(sessions) > 1
    if several and (confound := common_confound([session.labels for session in sessions])):
        sessions = [replace(s, design=unstructured(len(s.rows), confound)) for s in sessions]
    for session in sessions:
        options.admit(session.design.confound)
    return sessions, _keep(study, sessions, kept, testable, options)


def _examined(study: Study, rows: Ints, testable: Bools | None, subjects: int) -> Session:
    labels = study.labels[rows]
    look = examine if study.ordered else examine_runs
    design = look(labels, renumber(study.runs[rows]), sessions=subjects)
    if testable is not None and not design.confound:
        earlier, later = successive_pairs(design.clusters)
        torn = design.clusters[later[testable[rows[earlier]] != testable[rows[later]]]]
        if np.isin(design.clusters, torn).mean() > 0.5:
            design = unstructured(len(rows), SAME_LIST)
        else:
            design = replace(design, clusters=renumber(2 * design.clusters + testable[rows]))
    if design.confound:
        design = replace(design, confound=f"{study.where(rows[0])} {design.confound}".lstrip())
    return Session(rows, labels, design)


def _keep(
    study: Study, sessions: list[Session], among: Bools, testable: Bools | None, options: Options
) -> Bools:
    rooms = np.array([room_for_tests(session, len(among), testable)[among] for session in sessions])
    needs = "two trials (or clusters of like trials), one for each side,"
    if testable is not None:
        needs = "a trial in the prototype runs, and one in the test runs"
    kept = among.copy()
    kept[among] = usable_classes(
        rooms.min(axis=0),
        study.names(among),
        options.tests_per_class,
        needs=needs,
        where=study.where(sessions[int(rooms.min(axis=1).argmin())].rows[0]),
    )
    return kept


def _assemble(
    study: Study,
    kind: str,
    options: Options,
    sessions: list[Session],
    draws: list[Draw],
    kept: Bools,
) -> Split:
    models: Ints = np.arange(len(draws))
    together = None
    if len(draws) > 1 and study.ordered and options.relabel in ("auto", "samples"):
        models, draws, together = _follow_shared_lists(study, sessions, draws)
    scheme = "samples" if options.relabel == "auto" else options.relabel
    subjects = np.repeat(np.arange(len(draws)), [len(one.tests) for one in draws])
    strata = np.concatenate([one.strata for one in draws])
    if scheme != "classes":
        strata = strata * len(draws) + models[subjects]
    designs = [session.design for session in sessions]
    return Split(
        kind=kind,
        classes=study.names(kept),
        folds=tuple(Fold(tuple(one.prototypes), tuple(one.tests)) for one in draws),
        test_labels=(np.cumsum(kept) - 1)[np.concatenate([one.labels for one in draws])],
        relabelling=Relabelling(
            scheme=scheme,
            strata=renumber(strata),
            subjects=subjects,
            together=together,
            restriction=next((d.restriction for d in designs if d.restriction), None),
            exchange=_exchange(sessions, kept),
        ),
        confounded=next((design.confound for design in designs if design.confound), None),
        order_checked=study.ordered,
    )


def _follow_shared_lists(
    study: Study, sessions: list[Session], draws: list[Draw]
) -> tuple[Ints, list[Draw], Ints | None]:
    """Split subjects who were given one list alike, to be relabelled alike.

    By luck a list puts some class earlier than another, and that luck is the same for all of
    them. Returns each subject's model, the new draws, and each test sample's place in the lists.
    """
    rows = np.concatenate([session.rows for session in sessions])
    lengths = np.array([len(session.rows) for session in sessions])
    owners = np.repeat(np.arange(len(sessions)), lengths)
    found = places_in_list(study.labels[rows])
    earlier, later = successive_pairs(found)
    pairs, shared = np.unique(owners[earlier] * len(sessions) + owners[later], return_counts=True)
    one, other = np.divmod(pairs, len(sessions))
    alike = (one != other) & (shared >= lengths[other] / 4)
    models = connected(one[alike], other[alike], len(sessions))
    if not alike.any() or any(session.design.confound for session in sessions):
        return np.arange(len(sessions)), draws, None
    places = np.zeros(len(study.labels), dtype=int)
    places[rows] = found
    followed, together = [], []
    for subject, (session, model) in enumerate(zip(sessions, models, strict=True)):
        copy = draws[model]
        samples: Ints = np.arange(len(copy.tests))
        if subject != model:
            copy, samples = _copy_draw(study, draws[model], session.rows, places)
        followed.append(copy)
        together.append(samples * len(sessions) + model)
    return models, followed, renumber(np.concatenate(together))


def _copy_draw(study: Study, model: Draw, rows: Ints, places: Ints) -> tuple[Draw, Ints]:
    """The trials of `rows` at the model's places, and which of its test samples they have."""
    groups = [*model.prototypes, *model.tests]
    group_at = np.full(len(places), -1)
    for number, group in enumerate(groups):
        group_at[places[group]] = number
    numbers = group_at[places[rows]]
    copies = {int(numbers[members[0]]): rows[members] for members in positions_by(numbers)}
    classes = len(model.prototypes)
    samples = np.array([number - classes for number in copies if number >= classes], dtype=int)
    if not len(samples) or any(number not in copies for number in range(classes)):
        raise DesignError(
            f"The subjects were given one list, and too many of its trials are missing"
            f"{study.where(rows[0])} to split them alike. Analyse each subject alone."
        )
    prototypes = [copies[number] for number in range(classes)]
    tests = [copies[classes + sample] for sample in samples]
    return Draw(prototypes, tests, model.labels[samples], model.strata[samples]), samples


def _exchange(sessions: list[Session], kept: Bools) -> Exchange:
    """Clusters could have swapped labels within their subject, stratum and round."""
    rows, clusters, groups = [], [], []
    for number, session in enumerate(sessions):
        design, mine = session.design, kept[session.labels]
        group = renumber(design.strata * (design.rounds.max() + 2) + design.rounds)
        rows.append(session.rows[mine])
        clusters.append(design.clusters[mine] * len(sessions) + number)
        groups.append(group[mine] * len(sessions) + number)
    return Exchange(*map(np.concatenate, (rows, clusters, groups)))

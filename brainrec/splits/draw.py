"""Deal one subject's trials into prototypes and equal-sized test samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, first_of_each, positions_by
from brainrec.splits.design.within import STRETCHES, Design
from brainrec.splits.sizes import TestsPerClass, count_and_size

# The share of clusters that may be too short to give a test sample its trials. Were it large,
# the choice of test clusters would favour the times at which a class came most densely.
SHORT_CLUSTERS = 0.2


@dataclass(frozen=True, eq=False)
class Session:
    """One subject's trials: their positions in the study, their classes and their design."""

    rows: Ints
    labels: Ints
    design: Design


@dataclass(frozen=True, eq=False)
class Draw:
    """The trials of each prototype and test sample, and the latter's class and stratum."""

    prototypes: list[Ints]
    tests: list[Ints]
    labels: Ints
    strata: Ints


def random_turns(rounds: Ints, rng: np.random.Generator) -> Floats:
    """When each cluster is drawn: at random, but whole rounds at a time where there are rounds.

    One of every two successive rounds goes early, which spreads both sides over the session.
    """
    numbers = np.arange(rounds.max() + 1) + rng.integers(2)
    late = (numbers + rng.integers(2, size=len(numbers) + 1)[numbers // 2]) % 2
    turns = rng.random(len(rounds))
    turns[rounds >= 0] = (late + rng.random(len(numbers)))[rounds[rounds >= 0]]
    return turns


def matched_turns(labels: Ints, runs: Ints, rng: np.random.Generator) -> Floats | None:
    """Turns that draw sets of one trial per class, each set from one run; None if too few.

    A mix of classes that differs between runs, too mildly to detect, then says nothing of a test
    sample's class.
    """
    ranks = np.empty(len(labels), dtype=int)
    for members in positions_by(runs * (labels.max() + 1) + labels):
        ranks[members] = rng.permutation(len(members))
    _, sets, sizes = np.unique(runs * len(labels) + ranks, return_inverse=True, return_counts=True)
    counts = np.unique(labels, return_counts=True)[1]
    incomplete = sizes < len(counts)
    if np.sum(~incomplete) < counts.min() // 2:
        return None
    return (incomplete + rng.random(len(sizes)))[sets]


def even_turns(labels: Ints) -> Floats:
    """Turns that draw each class's second, fourth, sixth ... cluster first."""
    turns = np.empty(len(labels))
    for members in positions_by(labels):
        ranks = np.arange(len(members))
        turns[members] = (ranks % 2 == 0) + ranks / len(members)
    return turns


def room_for_tests(session: Session, classes: int, testable: Bools | None) -> Ints:
    """How many clusters each class can give to test samples: half, or those that are testable."""
    first = first_of_each(session.design.clusters)
    labels = session.labels[first]
    clusters = np.bincount(labels, minlength=classes)
    room = clusters // 2
    if testable is not None:
        room = np.bincount(labels[testable[session.rows[first]]], minlength=classes)
        room[room == clusters] = 0
    room[list(session.design.inseparable)] = 0
    return room


def draw(
    session: Session,
    kept: Bools,
    turns: Floats,
    *,
    asked: TestsPerClass,
    subjects: int,
    testable: Bools | None,
) -> Draw:
    """Make test samples of the `kept` classes' earliest clusters by `turns`.

    The other clusters make the prototypes; with `testable`, only those that are not.
    """
    design, rows = session.design, session.rows
    first = first_of_each(design.clusters)
    labels, sizes = session.labels[first], np.bincount(design.clusters)
    room = int(room_for_tests(session, len(kept), testable)[kept].min())
    count, size = count_and_size(room, int(kept.sum()), asked, subjects)
    if design.restriction == STRETCHES:
        # A test sample must lie in one stretch.
        count, size = room if isinstance(asked, str) else count, 1
    offered = kept[labels] if testable is None else kept[labels] & testable[rows[first]]
    by_turn = np.argsort(turns)
    by_turn = by_turn[offered[by_turn]]
    queues = [by_turn[members] for members in positions_by(labels[by_turn])]
    length = 1 if asked == "single" else _trials_per_cluster(queues, sizes, count * size, testable)
    chosen = np.array([queue[sizes[queue] >= length][: count * size] for queue in queues])
    chosen = chosen.reshape(-1, size)

    by_cluster = rows[np.argsort(design.clusters, kind="stable")]
    starts = np.cumsum(sizes) - sizes
    tests = by_cluster[starts[chosen][..., None] + np.arange(length)].reshape(len(chosen), -1)
    spare = ~np.isin(design.clusters, chosen) if testable is None else ~testable[rows]
    teaching = np.flatnonzero(spare & kept[session.labels])
    return Draw(
        prototypes=[rows[teaching[members]] for members in positions_by(session.labels[teaching])],
        tests=list(np.sort(tests, axis=1)),
        labels=labels[chosen[:, 0]],
        strata=design.strata[first[chosen[:, 0]]],
    )


def _trials_per_cluster(
    queues: Sequence[Ints], sizes: Ints, needed: int, testable: Bools | None
) -> int:
    """How many trials to take from each test cluster, so that every class can supply them."""
    if sizes.max() == 1:
        return 1
    limits = [np.quantile(sizes[np.concatenate(queues)], SHORT_CLUSTERS, method="lower")]
    for queue in queues:
        limits.append(np.sort(sizes[queue])[-needed])
        if testable is None:
            limits.append(sizes[queue].sum() // 2 // needed)
    return int(min(limits))

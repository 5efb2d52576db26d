"""What the order of one subject's trials means for splitting and relabelling them."""

from dataclasses import dataclass, replace

import numpy as np

from brainrec.arrays import Ints, first_of_each, positions_by, renumber
from brainrec.splits.design.clustering import (
    class_lists,
    time_clusters,
    unlike_stretches,
)
from brainrec.splits.design.order import (
    block_length,
    in_fixed_order,
    in_one_block_each,
    places_in_list,
    shuffled_rounds,
    successive_pairs,
)
from brainrec.splits.sizes import are_few

# How often a properly shuffled study may fail one check. A precaution costs a little power, so
# it needs less evidence than a refusal; the refusals together stay under 1 in 1,000.
PRECAUTION_LEVEL = 0.005
REFUSAL_LEVEL = 0.0003
DOUBT_LEVEL = 0.11

BLOCKS = (
    "the classes came in one block each, so class cannot be told from time in the recording"
    " (drift, fatigue, changing electrodes)"
)
FIXED_ORDER = (
    "the classes came in one fixed order, the same in every round, so class cannot be told from"
    " position or from the stimulus before"
)
DOUBT = (
    "The classes came in blocks or in one order, but so few trials could have been shuffled into"
    " it by luck. If they were not shuffled, the result is confounded."
)
NESTED = "only among classes that share runs"
STRETCHES = "only within runs or stretches of the recording, as their mix of classes differs"


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """Per trial: its cluster, which stays whole; its stratum; its round, or -1 if there are none.

    `inseparable` classes came at a time of their own. `confound` says why no split is valid.
    """

    clusters: Ints
    strata: Ints
    rounds: Ints
    restriction: str | None = None
    inseparable: frozenset[int] = frozenset()
    confound: str | None = None
    notices: tuple[str, ...] = ()


def unstructured(trials: int, confound: str | None = None) -> Design:
    """The design of trials that are treated as fully shuffled."""
    return Design(
        clusters=np.arange(trials),
        strata=np.zeros(trials, dtype=int),
        rounds=np.full(trials, -1),
        confound=confound,
    )


def examine(labels: Ints, runs: Ints, *, sessions: int = 1) -> Design:
    """Find the structure in one of `sessions` sequences of class numbers."""
    level = REFUSAL_LEVEL / sessions
    if in_one_block_each(labels, level):
        return unstructured(len(labels), BLOCKS)
    if in_fixed_order(labels, level, blocks=True):
        return unstructured(len(labels), FIXED_ORDER)
    design = _structure(labels, runs, PRECAUTION_LEVEL, level)
    if design.confound or design.inseparable:
        design = _structure(labels, runs, level, level)
    if design.confound:
        return unstructured(len(labels), design.confound)
    if in_one_block_each(labels, DOUBT_LEVEL):
        return replace(design, notices=(*design.notices, DOUBT))
    return design


def examine_runs(labels: Ints, runs: Ints, *, sessions: int = 1) -> Design:
    """Find the structure that the runs show, when the order of the trials is unknown."""
    if not np.ptp(runs):
        return unstructured(len(labels))
    # Scrambling the runs, and the trials in each, leaves no order to be found.
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(runs)), rng.random(runs.max() + 1)[runs]))
    found, back = examine(labels[order], runs[order], sessions=sessions), np.argsort(order)
    return replace(
        found,
        clusters=renumber(found.clusters[back]),
        strata=found.strata[back],
        rounds=np.full(len(labels), -1),
        notices=(),
    )


def common_confound(sessions: list[Ints]) -> str | None:
    """A fault that every session shows, though each is too short to prove it alone."""
    level = REFUSAL_LEVEL ** (1 / len(sessions))
    if all(in_one_block_each(labels, level) for labels in sessions):
        return BLOCKS
    return FIXED_ORDER if all(in_fixed_order(labels, level) for labels in sessions) else None


def unmixed(labels: Ints, runs: Ints) -> bool:
    """Whether no run holds more than one class, as when each trial or block has its own file."""
    earlier, later = successive_pairs(runs)
    return bool(np.all(labels[earlier] == labels[later]))


def _structure(labels: Ints, runs: Ints, level: float, refusal_level: float) -> Design:
    pieces: Ints = np.arange(len(labels))
    if unmixed(labels, runs):
        pieces = renumber(runs)
        labels = labels[first_of_each(pieces)]
        runs = np.zeros_like(labels)
    lists = positions_by(class_lists(labels, runs, level))
    parts = [_list_structure(labels[rows], runs[rows], level, refusal_level) for rows in lists]
    back = np.argsort(np.concatenate(lists))[pieces]

    def joined(columns: list[Ints]) -> Ints:
        apart = [column * len(parts) + number for number, column in enumerate(columns)]
        return renumber(np.concatenate(apart)[back])

    inseparable = frozenset().union(*(part.inseparable for part in parts))
    clusters = joined([part.clusters for part in parts])
    inseparable |= _in_one_cluster(labels[pieces], clusters)
    confounds = [part.confound for part in parts if part.confound]
    if inseparable and not are_few(len(inseparable), len(np.unique(labels))):
        confounds.append(BLOCKS)
    restrictions = [part.restriction for part in parts if part.restriction]
    if sum(not part.inseparable for part in parts) > 1:
        restrictions.append(NESTED)
    return Design(
        clusters=clusters,
        strata=joined([part.strata for part in parts]),
        rounds=np.concatenate([part.rounds for part in parts])[back],
        restriction=next(iter(restrictions), None),
        inseparable=inseparable,
        confound=next(iter(confounds), None),
        notices=tuple(notice for part in parts for notice in part.notices),
    )


def _list_structure(labels: Ints, runs: Ints, level: float, refusal_level: float) -> Design:
    """The structure among classes that were mixed with each other."""
    if not np.ptp(labels):
        return replace(unstructured(len(labels)), inseparable=frozenset({int(labels[0])}))
    clusters: Ints = np.arange(len(labels)) // block_length(labels, level)
    sequence = labels[first_of_each(clusters)]
    if in_fixed_order(sequence, refusal_level):
        return unstructured(len(labels), FIXED_ORDER)
    notices: tuple[str, ...] = (DOUBT,) if in_fixed_order(sequence, DOUBT_LEVEL) else ()
    places = renumber(places_in_list(sequence))
    if np.mean(np.bincount(places)[places] > 1) >= 0.5:
        clusters, sequence = places[clusters], sequence[first_of_each(places)]
        if len(sequence) == len(np.unique(sequence)):
            return unstructured(len(labels), FIXED_ORDER)
        notices = ("One list was presented repeatedly. Each place in it counts as one cluster.",)
    clusters = time_clusters(sequence, runs[first_of_each(clusters)], level)[clusters]
    first = first_of_each(clusters)
    stretches = unlike_stretches(labels[first], runs[first], level)
    rounds = shuffled_rounds(labels[first])
    return Design(
        clusters=clusters,
        strata=np.zeros_like(clusters) if stretches is None else stretches[clusters],
        rounds=np.full(len(labels), -1) if rounds is None else rounds[clusters],
        restriction=None if stretches is None else STRETCHES,
        notices=notices,
    )


def _in_one_cluster(labels: Ints, clusters: Ints) -> frozenset[int]:
    counts = np.bincount(labels[first_of_each(clusters)])
    return frozenset(np.flatnonzero(counts == 1).tolist())

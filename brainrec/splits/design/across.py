"""What the order of presentation means when prototypes and tests come from different sessions."""

import numpy as np
from scipy.special import chdtrc

from brainrec.arrays import Bools, Floats, Ints, first_of_each, positions_by, renumber
from brainrec.splits.design.clustering import class_lists
from brainrec.splits.design.order import block_length, collapse, places_in_list, share_fixed_order
from brainrec.splits.design.within import PRECAUTION_LEVEL, REFUSAL_LEVEL, unmixed

SAME_BLOCKS = (
    "the classes came in one block each, in the same order for prototypes and tests, so class"
    " cannot be told from time in the recording"
)
SAME_ORDER = (
    "the prototype and test trials came in the same fixed order, so class cannot be told from"
    " position or from the stimulus before"
)
SAME_TREND = (
    "the same classes came early, and the same late, in the prototype and the test sessions, so"
    " class cannot be told from time in the recording"
)
SHARED = 0.3
ALIKE_TRENDS = 0.7


def shared_order(prototypes: list[Ints], tests: list[Ints]) -> str | None:
    """The confound, if any, between two sets of sessions, each a sequence of class numbers."""
    sessions = [*prototypes, *tests]
    orders = [collapse(session) for session in sessions]
    blocked = all(
        len(order) == len(np.unique(order)) and 2 * len(order) <= len(session)
        for order, session in zip(orders, sessions, strict=True)
    )
    # Two trials of two classes fall into blocks by luck, so a few repeats prove nothing.
    repeats = sum(map(len, sessions)) - sum(map(len, orders))
    if blocked and 0.5**repeats < REFUSAL_LEVEL and _one_order(orders):
        return SAME_BLOCKS
    ours, theirs = (
        [session[:: block_length(session, PRECAUTION_LEVEL)] for session in side]
        for side in (prototypes, tests)
    )
    return SAME_ORDER if share_fixed_order(ours, theirs, REFUSAL_LEVEL) else None


def shared_trend(prototypes: list[Ints], tests: list[Ints], lists: Ints) -> str | None:
    """The confound, if the classes of each list were early or late alike on both sides."""
    sides = [
        np.array([_lateness(labels, lists) for labels in side]) for side in (prototypes, tests)
    ]
    freedom = max(len(np.unique(np.concatenate(tests))) - 1, 1)
    lengths = [np.linalg.norm(side, axis=1) for side in sides]
    if all(chdtrc(freedom, length**2).max() < REFUSAL_LEVEL for length in lengths):
        # No session was shuffled, so their agreement needs no further proof.
        totals = [side.sum(axis=0) for side in sides]
        if all(
            np.all(side @ other > ALIKE_TRENDS * length * np.linalg.norm(other))
            for side, length, other in zip(sides, lengths, totals[::-1], strict=True)
        ):
            return SAME_TREND
    # A session of blocks in an order of its own must weigh no more than a shuffled one.
    ours, theirs = (
        (side / np.maximum(length / freedom**0.5, 1)[:, None]).sum(axis=0) / len(side) ** 0.5
        for side, length in zip(sides, lengths, strict=True)
    )
    # Chernoff's bound on a sum of products of normal scores.
    tilts = np.linspace(0, 0.95, 20)
    log_p = np.min(-freedom / 2 * np.log1p(-(tilts**2)) - tilts * (ours @ theirs))
    return SAME_TREND if log_p < np.log(REFUSAL_LEVEL) else None


def divide_shared_lists(
    labels: Ints, sessions: Ints, hands: Ints, rng: np.random.Generator
) -> Bools | None:
    """Mark the trials to keep, so that no place in a shared list serves two hands.

    Trials come session after session. Hand 0 makes the prototypes, and each further hand is
    relabelled on its own. None means that the lists have too few places to go round.
    """
    places = renumber(places_in_list(labels))
    holders = np.bincount(places[first_of_each(places * (hands.max() + 1) + hands)])
    shared = holders[places] > 1
    if shared[hands > 0].mean() < SHARED:
        return np.ones(len(labels), dtype=bool)
    rows = np.flatnonzero(shared)
    lists = sessions[first_of_each(places)][places[rows]]
    dealt_to, indivisible = np.zeros(len(holders), dtype=int), 0
    test_turn = rng.permutation(hands.max() + 1)
    for members in positions_by(lists * (labels.max() + 1) + labels[rows]):
        group = rows[members]
        mine, players = rng.permutation(np.unique(places[group])), np.unique(hands[group])
        testers = sorted(players[players > 0], key=test_turn.__getitem__)
        for_tests = len(mine)
        if players[0] == 0:
            for_tests = min(max(len(mine) // 2, len(testers)), len(mine) - 1)
            indivisible += len(group) * (len(mine) == 1)
        dealt_to[mine[:for_tests]] = np.resize(testers, for_tests)
    return None if indivisible > len(rows) / 2 else ~shared | (dealt_to[places] == hands)


def lists_of_classes(labels: Ints, runs: Ints, classes: int, *, ordered: bool) -> Ints:
    """Each class's list, where every session kept the same sets of classes apart."""
    lists = np.zeros(classes, dtype=int)
    if not unmixed(labels, runs):
        lists[labels] = class_lists(labels, runs, PRECAUTION_LEVEL if ordered else None)
    return lists


def _lateness(labels: Ints, lists: Ints) -> Floats:
    """Each class's mean position in its list, as a normal score under shuffling."""
    labels = labels[:: block_length(labels, PRECAUTION_LEVEL)]
    scores = np.zeros(len(labels))
    for members in positions_by(lists[labels]):
        trials = len(members)
        scores[members] = (np.arange(trials) - (trials - 1) / 2) / (
            trials * (trials + 1) / 12
        ) ** 0.5
    counts = np.bincount(labels, minlength=len(lists))
    return np.bincount(labels, scores, len(lists)) / np.sqrt(np.maximum(counts, 1))


def _one_order(orders: list[Ints]) -> bool:
    """Whether the classes that all sessions have came in the same order."""
    common = np.flatnonzero(np.bincount(np.concatenate(orders)) == len(orders))
    return len(common) > 1 and len({tuple(order[np.isin(order, common)]) for order in orders}) == 1

"""Signs that a sequence of class numbers was not shuffled: blocks, one order, repeated lists.

A `level` is the probability with which a properly shuffled sequence may show the sign.
"""

from collections.abc import Sequence
from math import ceil, exp, lgamma, log
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import bdtrc, gammaln

from brainrec.arrays import Bools, Ints, connected


def streaks(labels: Ints) -> Ints:
    """Number each stretch of like trials."""
    return np.cumsum(np.diff(labels, prepend=labels[0]) != 0)


def collapse(labels: Ints) -> Ints:
    """The sequence with each stretch of like trials reduced to one."""
    return labels[np.diff(labels, prepend=-1) != 0]


def class_counts(labels: Ints) -> Ints:
    """The sizes of the classes that occur."""
    counts = np.bincount(labels)
    return counts[counts > 0]


def successive_pairs(labels: NDArray[Any]) -> tuple[Ints, Ints]:
    """The positions of each label that comes again, and of its next coming."""
    order = np.argsort(labels, kind="stable")
    same = labels[order[1:]] == labels[order[:-1]]
    return order[:-1][same], order[1:][same]


def binomial_tail(hits: int, tries: int, chance: float) -> float:
    """The probability of at least so many hits."""
    return float(bdtrc(hits - 1, tries, min(chance, 1.0))) if hits else 1.0


def in_one_block_each(labels: Ints, level: float) -> bool:
    """Whether each class's trials all came together, beyond chance."""
    counts = class_counts(labels)
    if len(collapse(labels)) > len(counts):
        return False
    log_chance = lgamma(len(counts) + 1) + gammaln(counts + 1).sum() - lgamma(len(labels) + 1)
    return bool(log_chance < log(level))


def block_length(labels: Ints, level: float) -> int:
    """How many like trials were presented at a time, where that is one number throughout."""
    length = int(np.gcd.reduce(np.bincount(streaks(labels))))
    forced_repeats = len(labels) - len(labels) // length
    return length if _agreement(labels) ** forced_repeats < level else 1


def in_fixed_order(labels: Ints, level: float, *, blocks: bool = False) -> bool:
    """Whether a class is nearly always followed by the same other class, beyond chance.

    With `blocks`, stretches of like trials count as one.
    """
    before, after, onward = _steps([labels], blocks)
    earlier, later = successive_pairs(before)
    alike = (after[earlier] == after[later]) & onward[later]
    if _predictable(alike, _guessability(labels, blocks), level):
        return True
    return not blocks and _log_chance_of_cycle(labels) < log(level)


def _log_chance_of_cycle(labels: Ints) -> float:
    """How likely a shuffle is to be one cycle of the classes, but for as few lost trials.

    This sees short recordings, in which each lost trial spoils too many steps to count them.
    """
    _, numbers = np.unique(labels, return_inverse=True)
    classes, trials = int(numbers.max()) + 1, len(labels)
    successors, places = _successors(*_steps([numbers], False), classes), np.full(classes, -1)
    label = 0
    for place in range(classes):
        places[label], label = place, successors[label]
    if classes < 2 or places.min() < 0:
        return 0.0
    lost = int(np.sum((np.diff(places[numbers]) - 1) % classes))
    ways = lgamma(classes + 1) + lgamma(trials + lost) - lgamma(trials) - lgamma(lost + 1)
    return ways + trials * log(_guessability(labels, blocks=False))


def share_fixed_order(ours: Sequence[Ints], theirs: Sequence[Ints], level: float) -> bool:
    """Whether two sets of sessions each tell which class comes next in the other."""
    labels = np.concatenate([*ours, *theirs])
    blocks = len(class_counts(labels)) > 2
    chance, classes = _guessability(labels, blocks), int(labels.max()) + 1
    first, second = _steps(ours, blocks), _steps(theirs, blocks)
    return all(
        _predictable((_successors(*teacher, classes)[before] == after) & onward, chance, level)
        for teacher, (before, after, onward) in ((first, second), (second, first))
    )


def places_in_list(labels: Ints) -> Ints:
    """Number trials alike where they hold the same place in a list that came more than once.

    Matching stretches too long for chance, not whole lists, survives the loss of some trials.
    """
    alone = np.arange(len(labels))
    repeats = np.mean(labels[1:] == labels[:-1]) if len(labels) > 1 else 1.0
    others = max(len(class_counts(labels)) - 1, 1)
    chance = max(_guessability(labels, blocks=False), repeats**2 + (1 - repeats) ** 2 / others)
    length = ceil(log(100 * len(labels) ** 2) / -log(chance)) if chance < 1 else len(labels)
    if length >= len(labels):
        return alone
    weights = np.random.default_rng(0).integers(2**64, size=length, dtype=np.uint64)
    hashes = sliding_window_view(labels.astype(np.uint64), length) @ weights
    earlier, later = successive_pairs(hashes)
    if not len(earlier):
        return alone
    offsets = np.arange(length)[:, None]
    return connected((earlier + offsets).ravel(), (later + offsets).ravel(), len(labels))


def shuffled_rounds(labels: Ints) -> Ints | None:
    """Each trial's round, if the classes came once a round but for a few lost trials."""
    starts = np.zeros(len(labels), dtype=int)
    seen: set[int] = set()
    for position, label in enumerate(labels.tolist()):
        if label in seen:
            starts[position] = 1
            seen.clear()
        seen.add(label)
    rounds = np.cumsum(starts)
    classes = len(class_counts(labels))
    # With two or three classes, shuffling all trials fills most rounds by chance.
    fullness = 0.75 if classes > 5 else 0.85 if classes > 3 else 0.95
    return rounds if len(labels) >= fullness * classes * (rounds[-1] + 1) else None


def _agreement(labels: Ints) -> float:
    """The chance that two trials are of one class."""
    return float(np.sum((class_counts(labels) / len(labels)) ** 2))


def _guessability(labels: Ints, blocks: bool) -> float:
    """The chance per trial that two shuffles agree, be they of all trials or of each round."""
    shares = class_counts(labels) / len(labels)
    if len(shares) == 1:
        return 1.0
    agreement = _agreement(labels)
    if blocks:
        each = (agreement - shares**2) / (1 - shares) ** 2
        agreement = float(np.average(each, weights=shares * (1 - shares)))
    return max(agreement, exp(-lgamma(len(shares) + 1) / len(shares)))


def _predictable(foretold: Bools, chance: float, level: float) -> bool:
    hits, tries = int(foretold.sum()), len(foretold)
    return hits >= tries * (1 + chance) / 2 and binomial_tail(hits, tries, chance) < level


def _steps(sessions: Sequence[Ints], blocks: bool) -> tuple[Ints, Ints, Bools]:
    """Each trial's class, the next one's, and whether that step leads on, as in a fixed order.

    Staying does not. Nor, between blocks, does going back, which a list of two classes must do.
    """
    sequences = [collapse(session) if blocks else session for session in sessions]
    before = np.concatenate([sequence[:-1] for sequence in sequences])
    after = np.concatenate([sequence[1:] for sequence in sequences])
    return before, after, after != (np.roll(before, 1) if blocks else before)


def _successors(before: Ints, after: Ints, onward: Bools, classes: int) -> Ints:
    """The class that each most often leads on to, or -1."""
    steps, counts = np.unique((before * classes + after)[onward], return_counts=True)
    before, after = np.divmod(steps[np.argsort(-counts, kind="stable")], classes)
    known, commonest = np.unique(before, return_index=True)
    successors = np.full(classes, -1)
    successors[known] = after[commonest]
    return successors

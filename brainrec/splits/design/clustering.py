"""Signs that classes were not spread evenly over a session: clusters, lists, unlike runs."""

from math import lgamma, log

import numpy as np
from scipy.special import chdtrc, gammaln

from brainrec.arrays import Bools, Floats, Ints, connected, first_of_each, positions_by, renumber
from brainrec.splits.design.order import (
    binomial_tail,
    collapse,
    streaks,
    successive_pairs,
)

SMOOTHING_STEPS = 40
SHORTEST_LIST = 3


def time_clusters(labels: Ints, runs: Ints, level: float) -> Ints:
    """Number the clusters of like trials, on whatever scales they lie closer than chance allows."""
    # A short run has too few trials to show its streaks, so those are judged over the session.
    clusters = _merge_near(labels, level, widest=1)
    first = first_of_each(clusters)
    labels, runs = labels[first], runs[first]
    # Runs with their own mix of classes would pass for clusters, but relabelling allows for them.
    parts = positions_by(runs * (_mix_p(labels, runs) < level / 2))
    wider = np.zeros_like(labels)
    for number, rows in enumerate(parts):
        merged = _merge_near(renumber(labels[rows]), level / len(parts), widest=len(rows))
        wider[rows] = merged * len(parts) + number
    return renumber(wider)[clusters]


def class_lists(labels: Ints, runs: Ints, level: float | None) -> Ints:
    """Number each trial's list: a set of classes that came apart from the others.

    Classes that share no run are apart. Given a `level`, so are those that the order shows to be.
    """
    classes = int(labels.max()) + 1
    lists = connected(labels, classes + runs, classes + int(runs.max()) + 1)[labels]
    pending, found = positions_by(lists), 0
    while pending:
        rows = pending.pop()
        side = _divide(renumber(labels[rows]), level) if level else None
        if side is None:
            lists[rows], found = found, found + 1
        else:
            pending += [rows[side], rows[~side]]
    return renumber(lists)


def unlike_stretches(labels: Ints, runs: Ints, level: float) -> Ints | None:
    """Number stretches within which to relabel, if the mix of classes changes beyond chance."""
    if _mix_p(labels, runs) < level / 2:
        return runs

    def cut(parts: int) -> Ints:
        return np.arange(len(labels)) * parts // len(labels)

    p, parts = min((_mix_p(labels, cut(parts)), parts) for parts in (2, 3, 5))
    # Cut finer than the change was seen, since it goes on within each part.
    return cut(4 * parts) if p < level / 6 else None


def _merge_near(labels: Ints, level: float, *, widest: int) -> Ints:
    clusters: Ints = np.arange(len(labels))
    while (near := _near_pairs(labels, level, widest)) is not None:
        merged = renumber(connected(*near, len(labels)))
        clusters, labels = merged[clusters], labels[first_of_each(merged)]
    return clusters


def _near_pairs(labels: Ints, level: float, widest: int) -> tuple[Ints, Ints] | None:
    """The pairs of like trials within the reach that holds most surprisingly many, if any does."""
    earlier, later = successive_pairs(labels)
    reaches = [2**power for power in range(min(len(labels) // 4, widest).bit_length())]
    best, pairs = 0.0, None
    for reach in reaches:
        chances = _chance_within(reach, np.bincount(labels))[labels[earlier]]
        # Rounds, which are the opposite of clusters, also have fewer long gaps than chance gives.
        telling = (chances <= 0.6) | (reach == 1)
        near = telling & (later - earlier <= reach)
        hits, tries = int(near.sum()), int(telling.sum())
        if not hits:
            continue
        chance = float(chances[telling].mean())
        # Half of the level goes to neighbours, the usual way to cluster.
        if binomial_tail(hits, tries, chance) < level / 2 / (1 if reach == 1 else len(reaches)):
            surprise = (hits - tries * chance) / (tries * chance * (1 - chance)) ** 0.5
            if surprise > best:
                best, pairs = surprise, (earlier[near], later[near])
    return pairs


def _chance_within(reach: int, counts: Ints) -> Floats:
    """For each class of a full shuffle, the chance that its next trial is within reach."""
    trials = int(counts.sum())
    rest = trials - counts + 1
    # The gap is longer in C(trials - reach, count) of the C(trials, count) placings.
    log_ratio = gammaln(rest) - gammaln(np.maximum(rest - reach, 0))
    return 1 - np.exp(log_ratio + lgamma(trials - reach + 1) - lgamma(trials + 1))


def _divide(labels: Ints, level: float) -> Bools | None:
    """Mark one of two sets of classes between which the session seldom switches, if there are."""
    sequence, classes = collapse(labels), int(labels.max()) + 1
    if classes < 4 or len(sequence) < 2 * SHORTEST_LIST:
        return None
    rank = np.argsort(np.argsort(_smooth_over_neighbours(sequence)))
    before, after = rank[sequence[:-1]], rank[sequence[1:]]
    opened = np.bincount(np.minimum(before, after), minlength=classes)
    switches = np.cumsum(opened - np.bincount(np.maximum(before, after), minlength=classes))[1:-2]
    shares = np.cumsum(np.bincount(rank[sequence]))[1:-2] / len(sequence)
    best = int(np.argmin(switches / (shares * (1 - shares))))
    side = rank <= best + 1
    stays = np.bincount(streaks(side[sequence].astype(int)))
    if stays.min() < SHORTEST_LIST:
        return None
    chance = 2 * shares[best] * (1 - shares[best])
    steps, on_side = len(sequence) - 1, int(side.sum())
    tail = binomial_tail(steps - int(switches[best]), steps, 1 - chance)
    log_sets = lgamma(classes + 1) - lgamma(on_side + 1) - lgamma(classes - on_side + 1)
    rare = switches[best] <= chance * steps / 3
    return side[labels] if rare and (tail == 0 or log(tail) + log_sets < log(level)) else None


def _smooth_over_neighbours(sequence: Ints) -> Floats:
    """A value per class, alike for classes that follow each other: the slowest mode of the walk.

    It starts from the classes' mean positions, which already part lists that came only once.
    """
    here = np.concatenate([sequence[:-1], sequence[1:]])
    there = np.concatenate([sequence[1:], sequence[:-1]])
    degree = np.bincount(here)
    values = np.bincount(sequence, np.arange(len(sequence)) ** 2) / np.bincount(sequence)
    for _ in range(SMOOTHING_STEPS):
        values = values + np.bincount(here, values[there]) / degree
        values -= values @ degree / len(here)
    return values


def _mix_p(labels: Ints, parts: Ints) -> float:
    """Pearson's test that every part has the same mix of classes, without the empty cells."""
    class_sizes, part_sizes = np.bincount(labels), np.bincount(parts)
    freedom = (np.count_nonzero(class_sizes) - 1) * (np.count_nonzero(part_sizes) - 1)
    if not freedom:
        return 1.0
    cells, counts = np.unique(labels * len(part_sizes) + parts, return_counts=True)
    label, part = np.divmod(cells, len(part_sizes))
    ratio = np.sum(counts**2 / (class_sizes[label] * part_sizes[part]))
    return float(chdtrc(freedom, (len(labels) - 1) * max(ratio - 1, 0)))

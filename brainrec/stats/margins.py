"""A permutation test of scores: does the true class score higher than it would by relabelling?

Counts of hits tie, and lose all that a near miss says. A summed margin does neither. Tables of
scores may have a last axis of points, such as times, which are each treated alone.
"""

from typing import Any, TypeGuard

import numpy as np

from brainrec.arrays import Floats, Ints, Singles, positions_by
from brainrec.compiled import kernel

# With more classes, a neighbour's class says too little about a trial's to matter.
MOST_CLASSES_FOR_NEIGHBOURS = 50
CACHED_MARGINS = 2**16


def standardised(scores: Any) -> Any:
    """One fit's (sample, class) scores without each sample's and class's mean, at unit size."""
    centred = scores - scores.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    size, rounding = _size(centred), 100 * np.finfo(scores.dtype).eps * _size(scores)
    centred /= np.where(size > rounding, size, np.inf)
    return centred


@kernel
def add_rows(table: Singles, rows: Ints, classes: Ints, weights: Singles, scores: Singles) -> None:
    """Add each sample's weighted (class, point) scores to its row, unless that is negative."""
    points, every = scores.shape[2], len(classes) == table.shape[1]
    for sample in range(len(rows)):
        if rows[sample] < 0:
            continue
        total, own, weight = table[rows[sample]].ravel(), scores[sample].ravel(), weights[sample]
        if every:
            for k in range(len(own)):
                total[k] += weight * own[k]
            continue
        for k in range(len(classes)):
            for point in range(points):
                total[classes[k] * points + point] += weight * own[k * points + point]


def margins_of(scores: Singles, labels: Ints, strata: Ints, neighbours: Ints | None) -> Singles:
    """In place: (unit, class) scores less what their stratum and their neighbours would give.

    An order that avoids or favours repeats, however mildly, lets a neighbour's lingering response
    pass for evidence. So the scores also lose any tendency to follow, or to shun, the class of
    each of the (unit, lag) `neighbours`. That costs one degree of freedom a lag.
    """
    size = _size(scores)
    _centre(scores, labels, strata)
    if _matter(neighbours, scores.shape[1]):
        scores -= _along_repeats(scores, labels, strata, neighbours)
    # If nothing is left but rounding, that must not be scaled up into evidence.
    if not np.all(left := _size(scores) > 1e-4 * size):
        scores *= left
    return scores


def _size(table: Any) -> Any:
    """The root mean square over units and classes."""
    return np.sqrt(np.einsum("uc...,uc...->...", table, table) / (len(table) * table.shape[1]))


def repeat_tendency(labels: Ints, strata: Ints, neighbours: Ints | None, classes: int) -> Singles:
    """(unit, class): how much likelier the neighbours make each class than its stratum does."""
    if not _matter(neighbours, classes):
        return np.zeros((len(labels), 1), np.float32)
    own = _centre(_marks(labels, classes), labels, strata)
    tendency = _along_repeats(own, labels, strata, neighbours)
    return tendency - tendency.mean(axis=1, keepdims=True)


def _matter(neighbours: Ints | None, classes: int) -> TypeGuard[Ints]:
    return neighbours is not None and neighbours.size > 0 and classes <= MOST_CLASSES_FOR_NEIGHBOURS


def _along_repeats(table: Singles, labels: Ints, strata: Ints, neighbours: Ints) -> Singles:
    """The part of a centred table that the neighbours' classes explain, with a weight a lag."""
    classes = table.shape[1]
    marks = [_centre(_marks(column, classes), labels, strata).ravel() for column in neighbours.T]
    design = np.column_stack(marks)
    gram, products = (design.T @ design).astype(float), design.T @ table.reshape(len(design), -1)
    weights = np.linalg.solve(gram + 1e-4 * np.eye(len(gram)), products)
    return design.dot(weights.astype(np.float32)).reshape(table.shape)


def _marks(labels: Ints, classes: int) -> Singles:
    return (labels[:, None] == np.arange(classes)).astype(np.float32)


def _centre(table: Singles, labels: Ints, strata: Ints) -> Singles:
    """In place: less each class's mean in the stratum, and each unit's mean over relabellings."""
    for own in positions_by(strata):
        # A stratum of consecutive units is changed where it lies.
        rows = slice(own[0], own[-1] + 1) if own[-1] - own[0] < len(own) else own
        part, shares = table[rows], np.bincount(labels[own], minlength=table.shape[1]) / len(own)
        part -= part.mean(axis=0)
        part -= np.einsum("uc...,c->u...", part, shares.astype(part.dtype))[:, None]
        table[rows] = part
    return table


@kernel
def summed_margins(margins: Singles, labellings: Ints) -> Floats:
    """For each (labelling, unit) row, the sum of its classes' margins over its standard error.

    Dividing by the error keeps a class whose scores vary more from passing for recognised.
    """
    statistics = np.zeros(len(labellings))
    for row in range(len(labellings)):
        total = squares = 0.0
        for unit in range(len(margins)):
            margin = np.float64(margins[unit, labellings[row, unit]])
            total += margin
            squares += margin * margin
        if squares > 0:
            statistics[row] = total / np.sqrt(squares)
    return statistics


@kernel
def summed_margins_by_point(margins: Singles, labellings: Ints) -> Floats:
    """`summed_margins` at each point of (unit, class, point) margins, as (labelling, point)."""
    units, classes, points = margins.shape
    totals, squares = np.zeros((2, len(labellings), points))
    # These units' margins stay in the cache while every labelling passes over them.
    step = max(CACHED_MARGINS // (classes * points), 8)
    for first in range(0, units, step):
        for row in range(len(labellings)):
            total, square = totals[row], squares[row]
            if points == 1:  # Sums that stay in registers are several times as fast.
                one = two = 0.0
                for unit in range(first, min(first + step, units)):
                    margin = np.float64(margins[unit, labellings[row, unit], 0])
                    one, two = one + margin, two + margin * margin
                total[0] += one
                square[0] += two
                continue
            for unit in range(first, min(first + step, units)):
                own = margins[unit, labellings[row, unit]]
                for point in range(points):
                    margin = np.float64(own[point])
                    total[point] += margin
                    square[point] += margin * margin
    return totals / np.sqrt(np.where(squares > 0, squares, 1.0))


def area_under_curve(scores: Floats, positive: Ints, strata: Ints) -> float:
    """The chance that a positive sample outscores a negative one of its stratum; a tie is half."""
    wins = pairs = 0.0
    for own in positions_by(strata):
        ours, theirs = scores[own][positive[own] == 1], np.sort(scores[own][positive[own] == 0])
        wins += (theirs.searchsorted(ours, "left") + theirs.searchsorted(ours, "right")).sum() / 2
        pairs += len(ours) * len(theirs)
    return float(wins / pairs) if pairs else 0.5

"""One permutation test of many points, such as times or sensors, corrected by their maximum."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrec.arrays import Floats, Ints, Singles, positions_by
from brainrec.compiled import kernel
from brainrec.stats.margins import MOST_CLASSES_FOR_NEIGHBOURS
from brainrec.stats.permutation import PermutationTest, permutation_test

# A group's test draws on so many of each subject's relabellings.
KEPT_RELABELLINGS = 199
VALUES_AT_ONCE = 2**21
CACHED_MARGINS = 2**16
DECIMALS = 4  # Statistics that differ by single precision's rounding are ties.
GROUP_HYPOTHESIS = (
    "The subjects' statistics were summed, and compared with sums of one of each subject's own"
    " relabellings. The null hypothesis is that no subject has an effect at any point."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Tested:
    """Points that were tested together. Without permutations, all of this is None.

    Attributes
    ----------
    p_values : ndarray
        For each point, the share of relabellings whose largest statistic reaches that point's.
    statistics : ndarray
        Each point's statistic.
    permutation : PermutationTest
        The test of the largest statistic, and so of whether there is an effect anywhere.
    null : ndarray, shape (relabelling, ...)
        Each point's statistic under the first 199 relabellings, for a group's test.
    """

    p_values: Floats | None = None
    statistics: Floats | None = None
    permutation: PermutationTest | None = None
    null: Floats | None = None


def tested(
    blocks: Iterable[Any], shape: tuple[int, ...], *, exhaustive: bool, **description: str
) -> Tested:
    """From consecutive (labelling, point) blocks of statistics, with the true labels first.

    The others must be in random order. The `description` is that of `permutation_test`.
    """
    kept, maxima = [], -np.inf
    for block in blocks:
        kept.append(block[: 1 + KEPT_RELABELLINGS].astype(np.float32))
        maxima = np.maximum(maxima, block[1:].max(axis=1))
    rows = np.concatenate(kept, axis=1).reshape(-1, *shape)
    statistics = rows[0].astype(float).round(DECIMALS)
    null = np.asarray(maxima, np.float32).astype(float).round(DECIMALS)
    identity = 0 if exhaustive else 1
    reached = len(null) - np.sort(null).searchsorted(statistics)
    return Tested(
        p_values=(reached + identity) / (len(null) + identity),
        statistics=statistics,
        permutation=permutation_test(
            float(statistics.max()), null, exhaustive=exhaustive, **description
        ),
        null=rows[1:],
    )


def tested_together(members: Sequence[Tested], permutations: int, rng: np.random.Generator) -> Tested:
    """The test of independent subjects' summed statistics, at the same points."""
    pools = []
    for member in members:
        if member.permutation is None or member.null is None or member.statistics is None:
            return Tested()
        # The true labels are one of a subject's labellings, and must be in its pool just once.
        complete = member.permutation.exhaustive and member.permutation.permutations == len(member.null)
        rows = np.concatenate([member.statistics[None], member.null]).astype(np.float32)
        picks = np.r_[0, rng.integers(1 if complete else 0, len(rows), permutations)]
        pools.append((rows.reshape(len(rows), -1), picks))
    step = max(VALUES_AT_ONCE // (permutations + 1), 1)
    blocks = (
        sum(rows[picks, first : first + step] for rows, picks in pools) / len(pools) ** 0.5
        for first in range(0, pools[0][0].shape[1], step)
    )
    return tested(
        blocks, rows.shape[1:], exhaustive=False, statistic="margin", hypothesis=GROUP_HYPOTHESIS
    )


def standardised(scores: Singles) -> Singles:
    """One fit's (sample, class, point) scores without each sample's and class's mean, at unit size."""
    centred = scores - scores.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    size = _sizes(centred) / np.float32(np.sqrt(centred[..., 0].size))
    return centred / np.where(_sizes(centred) > 1e-5 * _sizes(scores), size, np.inf)


def margins_of(scores: Singles, labels: Ints, strata: Ints, neighbours: Ints | None) -> Singles:
    """In place: (unit, class, point) scores less what their stratum and neighbours would give."""
    sizes, classes = _sizes(scores), scores.shape[1]
    _centre(scores, labels, strata)
    if neighbours is not None and neighbours.size and classes <= MOST_CLASSES_FOR_NEIGHBOURS:
        marks = (neighbours[:, None] == np.arange(classes)[:, None]).astype(np.float32)
        design = _centre(marks, labels, strata).reshape(-1, neighbours.shape[1])
        gram, products = design.T @ design, design.T @ scores.reshape(len(design), -1)
        weights = np.linalg.solve(gram + 1e-4 * np.eye(len(gram)), products)
        scores -= np.dot(design, weights.astype(np.float32)).reshape(scores.shape)
    scores[..., _sizes(scores) <= 1e-4 * sizes] = 0
    return scores


def _sizes(table: Singles) -> Singles:
    return np.sqrt(np.einsum("ucp,ucp->p", table, table))


def _centre(table: Singles, labels: Ints, strata: Ints) -> Singles:
    for own in positions_by(strata):
        part = table[own]
        part -= part.mean(axis=0)
        shares = np.bincount(labels[own], minlength=table.shape[1]) / len(own)
        part -= (shares.astype(np.float32) @ part)[:, None]
        table[own] = part
    return table


@kernel
def summed_margins(margins: Singles, labellings: Ints) -> Floats:
    """For each (labelling, unit) row and point, its classes' summed margin over its standard error."""
    units, _, points = margins.shape
    totals = np.zeros((len(labellings), points))
    squares = np.zeros((len(labellings), points))
    # These units' margins stay in the cache while every labelling passes over them.
    step = max(CACHED_MARGINS // margins[0].size, 8)
    for first in range(0, units, step):
        for row in range(len(labellings)):
            total, square = totals[row], squares[row]
            for unit in range(first, min(first + step, units)):
                own = margins[unit, labellings[row, unit]]
                for point in range(points):
                    margin = np.float64(own[point])
                    total[point] += margin
                    square[point] += margin * margin
    return totals / np.sqrt(np.where(squares > 0, squares, 1.0))

"""The float32 kernel that finds each nearest prototype, or says that the call is too close.

A window's sum of squares is a difference of running sums between window edges. Test samples lie
along the vector, so that the search for the minimum needs no shuffles.
"""

from typing import Any

import numpy as np

from brainrec.arrays import Ints, Singles
from brainrec.compiled import as_int32, leaf, load, load_repeated, repeated, store, where_less

UNSURE = -2
LANES = 16  # Test samples in one vector.
GROUP = 4  # Prototypes compared at once: with 16 lanes, the sums fit AVX2's registers.
ROUNDOFF = 2.0**-24
LONGEST_RUN = 32  # Summing in short runs keeps the bound on rounding tight.
FAR = np.float32(1e30)


@leaf
def screen_bands(
    waves: Singles,
    errors: Singles,
    first: int,
    classes: int,
    edges: Ints,
    between: Ints,
    scales: Singles,
    sums: Singles,
    ranks: Ints,
    lowest: Singles,
    predicted: Ints,
) -> None:
    """Fill `predicted`, (band, window, test), with a class or UNSURE.

    Prototypes begin at column `first`. `between` is the windows' stretches, as positions in
    `edges`. `sums` is room for running sums at each edge, then for every class's total. `ranks`
    is room for each window's ranking, and `lowest` is the same memory as floats.
    """
    bands, windows, tests = predicted.shape
    rounding = np.float32((LONGEST_RUN + len(edges) + 2 * between.shape[2] + 4) * ROUNDOFF)
    totals = sums[len(edges) :]
    for band in range(bands):
        worst = np.float32(0)
        for label in range(classes):
            worst = max(worst, errors[band, first + label])
        for tile in range((tests + LANES - 1) // LANES):
            for row in range(3 * windows):
                store(lowest, row * LANES, repeated(FAR))
            for group in range(0, classes, GROUP):
                column = first + group
                prototypes = waves[column // LANES, band]
                _running_sums(waves[tile, band], prototypes, column % LANES, edges, sums)
                for k in range(GROUP):
                    total = load(sums, ((len(edges) - 1) * GROUP + k) * LANES)
                    store(totals, (group + k) * LANES, total)
                if between.shape[1] == 1:
                    _rank_intervals(sums, group, classes, between, rounding, ranks)
                else:
                    _rank_words(sums, group, between, scales, rounding, ranks)
            for window in range(windows):
                for lane in range(min(LANES, tests - tile * LANES)):
                    test, nearest = tile * LANES + lane, np.uint32(ranks[window, 2, lane])
                    summed = totals[nearest // GROUP, nearest % GROUP, lane]
                    second = lowest[window, 1, lane]
                    gap = second - lowest[window, 0, lane] - (rounding + rounding) * summed
                    # The roots of the two distances differ by at least gap / (2 sqrt(second)).
                    margin = np.float32(4) * (errors[band, test] + worst)
                    sure = gap > 0 and gap * gap > second * margin * margin
                    predicted[band, window, test] = nearest if sure else UNSURE


@leaf
def sums_of_tile(
    tests: Singles, lane: int, tile: Singles, edges: Ints, stretches: Ints, squares: Singles
) -> None:
    """The sums of squares of one test sample from each wave of a tile, in one window."""
    total = repeated(np.float32(0))
    for word in range(len(stretches)):
        for t in range(edges[stretches[word, 0]], edges[stretches[word, 1]]):
            test = load_repeated(tests, t * LANES + lane)
            total = _plus_square(total, test - load(tile, t * LANES))
    store(squares, 0, total)


@leaf
def _running_sums(
    tests: Singles, prototypes: Singles, lane: int, edges: Ints, sums: Singles
) -> None:
    """Squared differences of a tile's test samples from a group of prototypes, up to each edge."""
    for k in range(GROUP):
        store(sums, k * LANES, repeated(np.float32(0)))
    for edge in range(len(edges) - 1):
        a = b = c = d = repeated(np.float32(0))
        for t in range(edges[edge], edges[edge + 1]):
            test, at = load(tests, t * LANES), t * LANES + lane
            a = _plus_square(a, test - load_repeated(prototypes, at))
            b = _plus_square(b, test - load_repeated(prototypes, at + 1))
            c = _plus_square(c, test - load_repeated(prototypes, at + 2))
            d = _plus_square(d, test - load_repeated(prototypes, at + 3))
        for k, run in enumerate((a, b, c, d)):
            at = (edge * GROUP + k) * LANES
            store(sums, at + GROUP * LANES, load(sums, at) + run)


@leaf
def _plus_square(total: Any, difference: Any) -> Any:
    return total + difference * difference


@leaf
def _at_least(sums: Singles, k: int, first: int, last: int, rounding: np.float32) -> Any:
    """A lower bound on the sums between two edges."""
    shrunk = load(sums, (last * GROUP + k) * LANES) * repeated(np.float32(1 - rounding))
    return shrunk - load(sums, (first * GROUP + k) * LANES)


@leaf
def _ranked(ranking: Any, distance: Any, label: int) -> Any:
    """Update (lowest, second lowest, the lowest's class)."""
    best, second, labels = ranking
    bits = as_int32(distance)
    loser = where_less(bits, best, best, bits)
    return (
        where_less(bits, best, bits, best),
        where_less(loser, second, loser, second),
        where_less(bits, best, repeated(np.int32(label)), labels),
    )


@leaf
def _load_ranking(ranks: Ints, window: int) -> Any:
    at = 3 * window * LANES
    return load(ranks, at), load(ranks, at + LANES), load(ranks, at + 2 * LANES)


@leaf
def _store_ranking(ranks: Ints, window: int, ranking: Any) -> None:
    for k in range(3):
        store(ranks, (3 * window + k) * LANES, ranking[k])


@leaf
def _rank_intervals(
    sums: Singles, group: int, classes: int, between: Ints, rounding: np.float32, ranks: Ints
) -> None:
    for window in range(len(between)):
        first, last = between[window, 0, 0, 0], between[window, 0, 0, 1]
        ranking = _load_ranking(ranks, window)
        for k in range(GROUP):
            if group + k < classes:
                ranking = _ranked(ranking, _at_least(sums, k, first, last, rounding), group + k)
        _store_ranking(ranks, window, ranking)


@leaf
def _rank_words(
    sums: Singles, group: int, between: Ints, scales: Singles, rounding: np.float32, ranks: Ints
) -> None:
    for window in range(len(between)):
        ranking = _load_ranking(ranks, window)
        for label in range(group, min(group + GROUP, between.shape[1])):
            k, stretches = label - group, between[window, label]
            end = stretches[len(stretches) - 1, 1]
            distance = _at_least(sums, k, end, end, rounding)
            for word in range(len(stretches)):
                first, last = stretches[word, 0], stretches[word, 1]
                distance = distance + _at_least(sums, k, first, last, np.float32(0))
            ranking = _ranked(ranking, distance * repeated(scales[window, label]), label)
        _store_ranking(ranks, window, ranking)

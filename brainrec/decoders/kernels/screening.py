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
LONGEST_RUN = 64  # Summing in short runs keeps the bound on rounding tight.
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
    energies: Singles,
    sums: Singles,
    ranks: Ints,
    lowest: Singles,
    predicted: Ints,
) -> None:
    """Fill `predicted`, (band, window, test), with a class or UNSURE.

    Prototypes begin at column `first`. `between` is the windows' stretches, as positions in
    `edges`. The rest is room: `energies` for each tile's, `sums` for a group's at each edge, and
    `ranks` for each window's ranking, with `lowest` the same memory as floats.
    """
    bands, windows, tests = predicted.shape
    # Twice the most that rounding can move a sum of squares, as a share of the two waves' energy.
    rounding = np.float32(4 * (LONGEST_RUN + len(edges) + 2 * between.shape[2] + 4) * ROUNDOFF)
    whole = len(edges) - 1
    for band in range(bands):
        for tile in range(len(waves)):
            _energies(waves[tile, band], edges, energies[tile])
        worst = loudest = np.float32(0)
        for column in range(first, first + classes):
            worst = max(worst, errors[band, column])
            loudest = max(loudest, energies[column // LANES, whole, column % LANES])
        for tile in range((tests + LANES - 1) // LANES):
            for row in range(3 * windows):
                store(lowest, row * LANES, repeated(FAR))
            for group in range(0, classes, GROUP):
                other, lane = (first + group) // LANES, (first + group) % LANES
                pair = waves[tile, band], waves[other, band], energies[tile], energies[other]
                _running_sums(*pair, lane, classes - group, edges, sums)
                if between.shape[1] == 1:
                    _rank_intervals(sums, group, between, ranks)
                else:
                    _rank_words(sums, group, between, scales, ranks)
            rounded = (load(energies[tile], whole * LANES) + repeated(loudest)) * repeated(rounding)
            error = load(errors[band], tile * LANES) + repeated(worst)
            _mark_unsure(lowest, rounded, error, ranks)
            for window in range(windows):
                labels, answers = ranks[window, 2], predicted[band, window, tile * LANES :]
                for lane in range(min(LANES, len(answers))):
                    answers[lane] = labels[lane]


@leaf
def _mark_unsure(lowest: Singles, rounded: Any, error: Any, ranks: Ints) -> None:
    """Keep a class only where rounding and the waves' error cannot have made it the nearest."""
    unsure, zero = repeated(np.int32(UNSURE)), repeated(np.int32(0))
    margin = error * repeated(np.float32(4))
    for window in range(len(ranks)):
        at = 3 * window * LANES
        second, labels = load(lowest, at + LANES), load(ranks, at + 2 * LANES)
        gap = second - load(lowest, at) - rounded
        labels = where_less(zero, as_int32(gap), labels, unsure)
        # The roots of the two distances differ by at least gap / (2 sqrt(second)).
        labels = where_less(as_int32(second * margin * margin), as_int32(gap * gap), labels, unsure)
        store(ranks, at + 2 * LANES, labels)


@leaf
def sums_of_tile(
    tests: Singles, lane: int, tile: Singles, edges: Ints, stretches: Ints, squares: Singles
) -> None:
    """The sums of squares of one test sample from each wave of a tile, in one window."""
    total = repeated(np.float32(0))
    for word in range(len(stretches)):
        for edge in range(stretches[word, 0], stretches[word, 1]):
            run = repeated(np.float32(0))
            for t in range(edges[edge], edges[edge + 1]):
                test = load_repeated(tests, t * LANES + lane)
                run = _plus_square(run, test - load(tile, t * LANES))
            total = total + run
    store(squares, 0, total)


@leaf
def _energies(tile: Singles, edges: Ints, energies: Singles) -> None:
    """Each wave's sum of squares between successive edges, and in the last row over them all."""
    total = repeated(np.float32(0))
    for edge in range(len(edges) - 1):
        run = repeated(np.float32(0))
        for t in range(edges[edge], edges[edge + 1]):
            run = _plus_square(run, load(tile, t * LANES))
        store(energies, edge * LANES, run)
        total = total + run
    store(energies, (len(edges) - 1) * LANES, total)


@leaf
def _running_sums(
    tests: Singles,
    prototypes: Singles,
    test_energies: Singles,
    prototype_energies: Singles,
    lane: int,
    classes: int,
    edges: Ints,
    sums: Singles,
) -> None:
    """Squared differences of a tile's test samples from a group of prototypes, up to each edge.

    They are x² + y² - 2xy, which takes one instruction a sample.
    """
    for k in range(GROUP):
        store(sums, k * LANES, repeated(np.float32(0)))
    for edge in range(len(edges) - 1):
        a = b = c = d = repeated(np.float32(0))
        for t in range(edges[edge], edges[edge + 1]):
            test, at = load(tests, t * LANES), t * LANES + lane
            a = a + test * load_repeated(prototypes, at)
            b = b + test * load_repeated(prototypes, at + 1)
            c = c + test * load_repeated(prototypes, at + 2)
            d = d + test * load_repeated(prototypes, at + 3)
        for k, products in enumerate((a, b, c, d)):
            at = (edge * GROUP + k) * LANES
            squares = load_repeated(prototype_energies, edge * LANES + lane + k)
            squares = squares + load(test_energies, edge * LANES)
            run = squares - products * repeated(np.float32(2))
            store(sums, at + GROUP * LANES, load(sums, at) + run)
    for k in range(classes, GROUP):  # What the last group has beyond the classes is never nearest.
        for edge in range(len(edges)):
            store(sums, (edge * GROUP + k) * LANES, repeated(np.float32(edge * FAR)))


@leaf
def _plus_square(total: Any, difference: Any) -> Any:
    return total + difference * difference


@leaf
def _between(sums: Singles, k: int, first: Any, last: Any) -> Any:
    return load(sums, (last * GROUP + k) * LANES) - load(sums, (first * GROUP + k) * LANES)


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
def _rank_intervals(sums: Singles, group: int, between: Ints, ranks: Ints) -> None:
    for window in range(len(between)):
        first, last = between.flat[2 * window], between.flat[2 * window + 1]
        ranking = _load_ranking(ranks, window)
        for k in range(GROUP):
            ranking = _ranked(ranking, _between(sums, k, first, last), group + k)
        _store_ranking(ranks, window, ranking)


@leaf
def _rank_words(sums: Singles, group: int, between: Ints, scales: Singles, ranks: Ints) -> None:
    for window in range(len(between)):
        ranking = _load_ranking(ranks, window)
        for label in range(group, min(group + GROUP, between.shape[1])):
            distance, words = repeated(np.float32(0)), between[window, label]
            for word in range(len(words)):
                distance = distance + _between(sums, label - group, words[word, 0], words[word, 1])
            ranking = _ranked(ranking, distance * repeated(scales[window, label]), label)
        _store_ranking(ranks, window, ranking)

"""Least squares: the nearest prototype of each test sample, in every window.

Waves are screened in float32, with a bound on every error. Where the bound leaves more than one
prototype in the running, those few are compared literally, in float64.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import as_int32, kernel, load, load_repeated, repeated, store, where_less
from brainrec.method.windows import Windows

TIE = -1
LANES = 16  # Test samples in one vector.
GROUP = 5  # Prototypes compared at once: with 16 lanes, the sums just fit AVX2's registers.
ROUNDOFF = 2.0**-24
LONGEST_RUN = 32  # Summing in short runs keeps the bound on rounding tight.
FAR = np.float32(1e30)
EXACT_SAMPLES = 2**22  # Of float64 waves held at once.


class Screen(NamedTuple):
    """Approximate waves of several bands, and a way to get any of them exactly.

    waves: (band, time, column), over the windows' span only. Test samples come first, then
        prototypes, then zeros up to `columns(...)`.
    errors: (band, column), each at least the Euclidean norm of that wave's error.
    exact: from bands and columns, their waves as (wave, time), in any one scale per band.
    """

    waves: Singles
    errors: Singles
    exact: Callable[[Ints, Ints], Floats]


def columns(tests: int, classes: int) -> int:
    """Room for the waves, and for whole vectors and groups to be read past them."""
    return -(-(tests + classes + GROUP - 1) // LANES) * LANES


def nearest(screen: Screen, windows: Windows, tests: int, classes: int) -> Ints:
    """The class predicted, or TIE, as (band, window, test)."""
    length = screen.waves.shape[1]
    stretches = windows.stretches - windows.span.start
    edges = np.union1d(stretches, np.arange(0, length, LONGEST_RUN))
    between = np.searchsorted(edges, stretches)
    scales = (windows.scales / windows.scales.max(axis=1, keepdims=True)).astype(np.float32)
    predicted = np.empty((len(screen.waves), len(stretches), tests), np.int16)
    band = 0
    while band < len(predicted):
        band, rivals = _screen_bands(
            screen.waves, screen.errors, band, classes, edges, between, scales, predicted
        )
        if len(rivals):
            sources = rivals[:, [0]] * (tests + classes) + rivals[:, 2:] + [0, tests]
            needed, rows = np.unique(sources, return_inverse=True)
            exact = np.ascontiguousarray(screen.exact(*np.divmod(needed, tests + classes)))
            _settle(rivals, rows, exact, stretches, windows.scales, predicted)
    return predicted


def nearest_exactly(waves: Floats, windows: Windows, tests: int) -> Ints:
    """`nearest` for one band's float64 waves, given as (wave, time) over the windows' span."""
    classes = len(waves) - tests
    centred = waves - waves[tests:].mean(axis=0)
    norms = np.linalg.norm(centred, axis=1)
    scale = norms.max() or 1.0
    singles = np.zeros((1, waves.shape[1], columns(tests, classes)), np.float32)
    singles[0, :, : len(waves)] = centred.T / scale
    errors = (2 * ROUNDOFF * norms[None] / scale).astype(np.float32)
    screen = Screen(singles, errors, lambda _, wanted: waves[wanted])
    return nearest(screen, windows, tests, classes)[0]


@kernel
def _screen_bands(
    waves: Singles,
    errors: Singles,
    band: int,
    classes: int,
    edges: Ints,
    between: Ints,
    scales: Singles,
    predicted: Ints,
) -> tuple[int, Ints]:
    """Predict from `band` on. Return the next band, and rivals as (band, window, test, class)."""
    _, windows, tests = predicted.shape
    length, width = waves.shape[1:]
    rounding = np.float32((LONGEST_RUN + len(edges) + 2 * between.shape[2] + 4) * ROUNDOFF)
    sums = np.zeros((len(edges), GROUP, LANES), np.float32)
    totals = np.empty((classes + GROUP, LANES), np.float32)
    ranks = np.empty((windows, 3, LANES), np.int32)
    lowest = ranks.view(np.float32)
    rivals, found = np.empty((1024, 4), np.int64), 0
    while band < len(waves) and min(2 * found, width * band) * length < EXACT_SAMPLES:
        wave, error = waves[band], errors[band]
        worst = error[tests : tests + classes].max()
        for tile in range(0, tests, LANES):
            lowest[:] = FAR
            for group in range(0, classes, GROUP):
                _running_sums(wave, tile, tests + group, classes - group, edges, sums)
                for k in range(GROUP):
                    store(totals, (group + k) * LANES, load(sums, sums.size - (GROUP - k) * LANES))
                if between.shape[1] == 1:
                    _rank_intervals(sums, group, between, rounding, ranks)
                else:
                    _rank_words(sums, group, between, scales, rounding, ranks)
            for window in range(windows):
                for lane in range(min(LANES, tests - tile)):
                    test, label = tile + lane, ranks[window, 2, lane]
                    predicted[band, window, test] = label
                    second = lowest[window, 1, lane]
                    gap = second - lowest[window, 0, lane] - 2 * rounding * totals[label, lane]
                    # The roots of the two distances differ by at least gap / (2 sqrt(second)).
                    if gap > 0 and gap * gap > 16 * second * (error[test] + worst) ** 2:
                        continue
                    if found + classes > len(rivals):
                        rivals = np.concatenate((rivals, np.empty((found + classes, 4), np.int64)))
                    stretches, scale = between[window], scales[window]
                    for label in _rivals(
                        wave, error, test, tests, classes, edges, stretches, scale
                    ):
                        rivals[found, 0], rivals[found, 1] = band, window
                        rivals[found, 2], rivals[found, 3] = test, label
                        found += 1
        band += 1
    return band, rivals[:found]


@kernel
def _running_sums(
    wave: Singles, tile: int, column: int, remaining: int, edges: Ints, sums: Singles
) -> None:
    """Squared differences of 16 test samples from 5 prototypes, summed up to each edge."""
    width = wave.shape[1]
    for edge in range(len(edges) - 1):
        a = b = c = d = e = repeated(np.float32(0))
        for row in range(edges[edge] * width, edges[edge + 1] * width, width):
            test, at = load(wave, row + tile), row + column
            a = _plus_square(a, test - load_repeated(wave, at))
            b = _plus_square(b, test - load_repeated(wave, at + 1))
            c = _plus_square(c, test - load_repeated(wave, at + 2))
            d = _plus_square(d, test - load_repeated(wave, at + 3))
            e = _plus_square(e, test - load_repeated(wave, at + 4))
        for k, run in enumerate((a, b, c, d, e)):
            at = (edge * GROUP + k) * LANES
            beyond_the_classes = k >= remaining
            step = repeated(FAR) if beyond_the_classes else run
            store(sums, at + GROUP * LANES, load(sums, at) + step)


@kernel
def _plus_square(total: Any, difference: Any) -> Any:
    return total + difference * difference


@kernel
def _at_least(sums: Singles, k: int, first: int, last: int, rounding: float) -> Any:
    """A lower bound on the sums between two edges."""
    shrunk = load(sums, (last * GROUP + k) * LANES) * repeated(np.float32(1 - rounding))
    return shrunk - load(sums, (first * GROUP + k) * LANES)


@kernel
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


@kernel
def _load_ranking(ranks: Ints, window: int) -> Any:
    at = 3 * window * LANES
    return load(ranks, at), load(ranks, at + LANES), load(ranks, at + 2 * LANES)


@kernel
def _store_ranking(ranks: Ints, window: int, ranking: Any) -> None:
    for k in range(3):
        store(ranks, (3 * window + k) * LANES, ranking[k])


@kernel
def _rank_intervals(sums: Singles, group: int, between: Ints, rounding: float, ranks: Ints) -> None:
    for window in range(len(between)):
        first, last = between[window, 0, 0, 0], between[window, 0, 0, 1]
        ranking = _load_ranking(ranks, window)
        for k in range(GROUP):
            ranking = _ranked(ranking, _at_least(sums, k, first, last, rounding), group + k)
        _store_ranking(ranks, window, ranking)


@kernel
def _rank_words(
    sums: Singles, group: int, between: Ints, scales: Singles, rounding: float, ranks: Ints
) -> None:
    for window in range(len(between)):
        ranking = _load_ranking(ranks, window)
        for label in range(group, min(group + GROUP, between.shape[1])):
            k, stretches = label - group, between[window, label]
            end = stretches[-1, 1]
            distance = _at_least(sums, k, end, end, rounding)
            for word in range(len(stretches)):
                distance = distance + _at_least(sums, k, stretches[word, 0], stretches[word, 1], 0)
            ranking = _ranked(ranking, distance * repeated(scales[window, label]), label)
        _store_ranking(ranks, window, ranking)


@kernel
def _rivals(
    wave: Singles,
    error: Singles,
    test: int,
    tests: int,
    classes: int,
    edges: Ints,
    between: Ints,
    scales: Singles,
) -> Ints:
    """The classes that may be nearest, given the waves' errors."""
    squares = np.zeros(classes)
    shared = len(between) == 1
    for label in range(len(between)):
        first, count = (0, classes) if shared else (label, 1)
        totals = squares[first : first + count]
        for word in range(between.shape[1]):
            for t in range(edges[between[label, word, 0]], edges[between[label, word, 1]]):
                sample, prototypes = np.float64(wave[t, test]), wave[t, tests + first :]
                for k in range(count):
                    totals[k] += (sample - prototypes[k]) ** 2 * scales[label]
    roots = np.sqrt(squares)
    margins = error[test] + error[tests : tests + classes] + ROUNDOFF * roots
    return np.flatnonzero(roots - margins <= (roots + margins).min())


@kernel
def _settle(
    rivals: Ints, rows: Ints, exact: Floats, stretches: Ints, scales: Floats, predicted: Ints
) -> None:
    lowest = np.inf
    for k in range(len(rivals)):
        band, window, test, label = rivals[k]
        if k and (rivals[k - 1, 0], rivals[k - 1, 1], rivals[k - 1, 2]) != (band, window, test):
            lowest = np.inf
        own, distance = min(label, stretches.shape[1] - 1), 0.0
        for word in range(stretches.shape[2]):
            first, stop = stretches[window, own, word]
            sample, prototype = exact[rows[k, 0], first:stop], exact[rows[k, 1], first:stop]
            for t in range(len(sample)):
                distance += (sample[t] - prototype[t]) ** 2
        distance *= scales[window, own]
        if distance <= lowest:
            predicted[band, window, test] = label if distance < lowest else TIE
            lowest = distance

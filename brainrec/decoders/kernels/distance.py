"""Least squares: the nearest prototype of each test sample, in every window.

Waves are screened in float32, with a bound on every error. Where the bound leaves more than one
prototype in the running, those few are compared literally, in float64.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import aligned, kernel
from brainrec.decoders.kernels.screening import (
    GROUP,
    LANES,
    LONGEST_RUN,
    ROUNDOFF,
    UNSURE,
    screen_bands,
    sums_of_tile,
)
from brainrec.decoders.kernels.windows import Windows

TIE = -1
MOST_RIVALS = 2**16  # Settled at once, which bounds the float64 waves held.
EXACT_SAMPLES = 2**19


class Screen(NamedTuple):
    """Approximate waves of several bands, and a way to get any of them exactly.

    waves: (tile, band, time, lane) over the windows' span, in the columns of `column_waves`.
    errors: (band, column), each at least the Euclidean norm of that wave's error.
    exact: from bands and wave numbers, those waves as (wave, time), in any one scale per band.
    """

    waves: Singles
    errors: Singles
    exact: Callable[[Ints, Ints], Floats]


def column_waves(count: int, tests: int) -> Ints:
    """The wave in each (tile, lane). Test samples come first, and prototypes from a whole group on.

    Spare columns repeat the first prototype.
    """
    first = _whole(tests, GROUP)
    rows = np.full(_whole(first + count - tests, LANES), tests)
    rows[:tests] = np.arange(tests)
    rows[first : first + count - tests] = np.arange(tests, count)
    return rows.reshape(-1, LANES)


def in_columns(waves: Floats, tests: int) -> Floats:
    """(wave, time), test samples first, as (tile, time, lane).

    Neither the prototypes' mean nor the scale changes a prediction; without them float32 keeps
    more digits.
    """
    rows = column_waves(len(waves), tests)
    columns = np.empty((len(rows), waves.shape[1], LANES))
    _fill_columns(waves, tests, rows, columns)
    return columns


def in_singles(waves: Floats) -> tuple[Singles, Singles]:
    """A screen's waves and errors, from (tile, band, time, lane) waves in float64."""
    singles = aligned(waves.shape, np.float32)
    singles[:] = waves
    norms = np.sqrt(np.einsum("ibtl,ibtl->bil", waves, waves)).reshape(waves.shape[1], -1)
    return singles, (2 * ROUNDOFF * norms).astype(np.float32, "C")


def nearest(screen: Screen, windows: Windows, tests: int, classes: int) -> Ints:
    """The class predicted, or TIE, as (band, window, test)."""
    tiles, bands, length, _ = screen.waves.shape
    edges, between = windows.runs
    scales = (windows.scales / windows.scales.max(axis=1, keepdims=True)).astype(np.float32)
    predicted = np.empty((bands, len(between), tests), np.int16)
    energies = aligned((tiles, len(edges), LANES), np.float32)
    sums = aligned((len(edges), GROUP, LANES), np.float32)
    ranks = aligned((len(between), 3, LANES), np.int32)
    job = screen.waves, screen.errors, _whole(tests, GROUP), classes, edges, between, scales
    screen_bands(*job, energies, sums, ranks, ranks.view(np.float32), predicted)

    calls = np.flatnonzero(predicted == UNSURE)
    # Within one band there are only so many waves, however many calls are close.
    most_waves = max(tests + classes, EXACT_SAMPLES // length)
    rivals = np.empty((min(len(calls) * classes, MOST_RIVALS + classes), 4), np.int64)
    while len(calls):
        done, found = _find_rivals(*job, tests, calls, most_waves, rivals, predicted)
        calls = calls[done:]
        if found:
            band, _, test, label = rivals[:found].T
            pairs = band[:, None] * (tests + classes) + np.column_stack([test, tests + label])
            needed, rows = np.unique(pairs, return_inverse=True)
            exact = np.ascontiguousarray(screen.exact(*np.divmod(needed, tests + classes)))
            _settle(rivals[:found], rows, exact, edges[between], windows.scales, predicted)
    return predicted


def nearest_exactly(waves: Floats, windows: Windows, tests: int) -> Ints:
    """`nearest` for one band's float64 waves, given as (wave, time) over the windows' span."""
    screen = Screen(*in_singles(in_columns(waves, tests)[:, None]), lambda _, wanted: waves[wanted])
    return nearest(screen, windows, tests, len(waves) - tests)[0]


def _whole(count: int, step: int) -> int:
    return math.ceil(count / step) * step


@kernel
def _fill_columns(waves: Floats, tests: int, rows: Ints, columns: Floats) -> None:
    count, length = waves.shape
    centre, largest = np.zeros(length), np.zeros(length)
    for row in range(tests, count):
        for t in range(length):
            centre[t] += waves[row, t] * (1 / (count - tests))
    for row in range(count):
        for t in range(length):
            largest[t] = max(largest[t], abs(waves[row, t] - centre[t]))
    scale = largest.max() or 1.0
    for tile in range(len(rows)):
        for lane in range(LANES):
            wave = waves[rows[tile, lane]]
            for t in range(length):
                columns[tile, t, lane] = (wave[t] - centre[t]) / scale


@kernel
def _find_rivals(
    waves: Singles,
    errors: Singles,
    first: int,
    classes: int,
    edges: Ints,
    between: Ints,
    scales: Singles,
    tests: int,
    calls: Ints,
    most_waves: int,
    rivals: Ints,
    predicted: Ints,
) -> tuple[int, int]:
    """List the classes that may be nearest, as (band, window, test, class), for the first calls.

    A class with no rival is predicted at once. Returns how many calls and rivals were made.
    """
    squares, at_least = np.empty(LANES, np.float32), np.empty(classes)
    found, per_band, own_words = 0, len(between) * tests, between.shape[1] > 1
    rounding = (LONGEST_RUN + len(edges) + 8) * ROUNDOFF / 2  # A root halves a relative error.
    for done, call in enumerate(calls):
        band, window, test = call // per_band, call % per_band // tests, call % tests
        many = min(2 * found, (band - calls[0] // per_band + 1) * (tests + classes)) > most_waves
        if many or found + classes > len(rivals):
            return done, found
        at_most = np.inf
        for label in range(classes):
            column, row = first + label, label * own_words
            if own_words or label == 0 or column % LANES == 0:
                sample, tile = waves[test // LANES, band], waves[column // LANES, band]
                sums_of_tile(sample, test % LANES, tile, edges, between[window, row], squares)
            root = math.sqrt(squares[column % LANES] * scales[window, row])
            margin = errors[band, test] + errors[band, column] + rounding * root
            at_most, at_least[label] = min(at_most, root + margin), root - margin
        before = found
        for label in range(classes):
            if at_least[label] <= at_most:
                rivals[found, 0], rivals[found, 1] = band, window
                rivals[found, 2], rivals[found, 3] = test, label
                found += 1
        if found == before + 1:
            predicted[band, window, test], found = rivals[before, 3], before
    return len(calls), found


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

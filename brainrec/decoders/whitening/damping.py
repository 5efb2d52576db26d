"""Each trial divided by its own covariance: thousands of small systems of equations.

LAPACK is slow on matrices this small. Here each lane of a vector holds another trial, so that one
Cholesky factorisation serves several. The last axis of the work arrays is the lane.
"""

import numpy as np

from brainrec.arrays import Floats
from brainrec.compiled import VECTOR_BYTES, aligned, leaf, load, repeated, store

LEAST_SCALE = 1e-15  # Its square is still a float in single precision.
MOST_CONDITION = {4: 1e4, 8: np.inf}  # By the bytes of a float.
TILE = 8  # Columns that stay in the nearest cache together. Tuned on 64 channels.


def damp(spectra: Floats, emphasis: Floats, gains: Floats, ridges: Floats, sizes: Floats) -> None:
    """In place: each (channel, frequency) trial X becomes (gain X E X' + ridge I)⁻¹ X.

    E has the positive `emphasis` of each frequency. `gains` and `ridges` are per trial, and so
    are `sizes`, the traces of X E X'. Wild trials need double precision. `spectra` must be in
    Fortran order.
    """
    wild = np.flatnonzero(gains * sizes > MOST_CONDITION[spectra.itemsize] * ridges)
    in_double, spectra[wild] = np.asfortranarray(spectra[wild], np.float64), 0
    _damp_all(spectra, emphasis, gains, ridges)
    if len(wild):
        _damp_all(in_double, emphasis, gains[wild], ridges[wild])
        spectra[wild] = in_double


def _damp_all(spectra: Floats, emphasis: Floats, gains: Floats, ridges: Floats) -> None:
    dtype, lanes = spectra.dtype.type, VECTOR_BYTES // spectra.itemsize
    scales = np.tile(np.sqrt(emphasis).clip(LEAST_SCALE), (spectra.shape[1], 1)).astype(dtype)
    trials = spectra.transpose(1, 2, 0)
    assert len(spectra) == 1 or trials.strides[2] == trials.itemsize
    # (YY' + I)⁻¹ Y equals Y (Y'Y + I)⁻¹, so the smaller of the two systems will do.
    if trials.shape[0] > trials.shape[1]:
        trials, scales = trials.swapaxes(0, 1), scales.T.copy()
    block = aligned((*scales.shape, lanes), dtype)
    factor = aligned((len(scales), len(scales), lanes), dtype)
    block[:] = 0
    _damp(trials, scales, 1 / scales, gains, ridges, block, block.swapaxes(0, 1), factor)


@leaf
def _damp(
    trials: Floats,
    scales: Floats,
    unscales: Floats,
    gains: Floats,
    ridges: Floats,
    block: Floats,
    transposed: Floats,
    factor: Floats,
) -> None:
    rows, columns, count = trials.shape
    for first in range(0, count, block.shape[2]):
        lanes = min(block.shape[2], count - first)
        for i in range(rows):
            for j in range(columns):
                _copy_scaled(trials[i, j, first : first + lanes], scales[i, j], block[i, j, :lanes])
        _factorise(transposed, gains[first : first + lanes], ridges[first : first + lanes], factor)
        for j in range(0, columns, TILE):
            _solve(factor, block[:, j : j + TILE])
        for i in range(rows):
            for j in range(columns):
                _copy_scaled(
                    block[i, j, :lanes], unscales[i, j], trials[i, j, first : first + lanes]
                )


@leaf
def _copy_scaled(source: Floats, scale: float, target: Floats) -> None:
    if len(source) * source.itemsize == VECTOR_BYTES:
        store(target, 0, load(source, 0) * repeated(scale))
    else:
        for lane in range(len(source)):
            target[lane] = source[lane] * scale


@leaf
def _factorise(samples: Floats, gains: Floats, ridges: Floats, factor: Floats) -> None:
    """The upper Cholesky factor of gain S'S + ridge I, with reciprocals on its diagonal."""
    factor[:] = 0
    for first in range(0, len(samples), 2 * TILE):
        tile = samples[first : first + 2 * TILE]
        for j in range(0, len(factor), TILE):
            for i in range(min(j + TILE, len(factor))):
                _subtract_products(factor[i, j : j + TILE], tile[:, i], tile[:, j : j + TILE])
    for i in range(len(factor)):
        row = factor[i, i:]
        for j in range(len(row)):
            for lane in range(len(gains)):
                row[j, lane] *= -gains[lane]
        _subtract_products(row, factor[:i, i], factor[:i, i:])
        for lane in range(len(gains)):
            # Only rounding can make the pivot negative.
            row[0, lane] = 1 / np.sqrt(max(row[0, lane], 0) + ridges[lane])
        _scale(row[1:], row[0])


@leaf
def _solve(factor: Floats, rows: Floats) -> None:
    """In place: by forward and then backward substitution."""
    for i in range(len(rows)):
        _subtract_products(rows[i], factor[:i, i], rows[:i])
        _scale(rows[i], factor[i, i])
    for i in range(len(rows) - 1, -1, -1):
        _subtract_products(rows[i], factor[i, i + 1 :], rows[i + 1 :])
        _scale(rows[i], factor[i, i])


@leaf
def _scale(row: Floats, by: Floats) -> None:
    lanes = VECTOR_BYTES // row.itemsize
    for j in range(len(row)):
        store(row, j * lanes, load(row, j * lanes) * load(by, 0))


@leaf
def _subtract_products(row: Floats, weights: Floats, others: Floats) -> None:
    """row[j] -= the sum over k of weights[k] * others[k, j]. Only `row` must be contiguous."""
    size = row.itemsize
    lanes, weight_step = VECTOR_BYTES // size, weights.strides[0] // size
    down, across = others.strides[0] // size, others.strides[1] // size
    whole = len(row) - len(row) % 4
    for j in range(0, whole, 4):
        a, b = load(row, j * lanes), load(row, (j + 1) * lanes)
        c, d = load(row, (j + 2) * lanes), load(row, (j + 3) * lanes)
        for k in range(len(weights)):
            weight, at = load(weights, k * weight_step), k * down + j * across
            a = a - weight * load(others, at)
            b = b - weight * load(others, at + across)
            c = c - weight * load(others, at + 2 * across)
            d = d - weight * load(others, at + 3 * across)
        store(row, j * lanes, a)
        store(row, (j + 1) * lanes, b)
        store(row, (j + 2) * lanes, c)
        store(row, (j + 3) * lanes, d)
    for j in range(whole, len(row)):
        a = load(row, j * lanes)
        for k in range(len(weights)):
            a = a - load(weights, k * weight_step) * load(others, k * down + j * across)
        store(row, j * lanes, a)

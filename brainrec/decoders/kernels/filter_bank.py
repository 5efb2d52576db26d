"""Many band-passes of the same waves, for the price of a few.

A grid's gain curves are nearly combinations of one another. Only a basis of the bands goes through
the inverse FFT, two real waves to one complex transform; the others are mixed from them. A few
bands of short waves are quicker as one matrix product.
"""

import math
import threading

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.linalg import lapack

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import aligned, leaf, load, load_repeated, prefetch, repeated, store
from brainrec.decoders.kernels.distance import Screen, in_columns, in_singles
from brainrec.decoders.kernels.screening import LANES, ROUNDOFF
from brainrec.decoders.kernels.spectral import padded_length

# Relative error allowed in a mixed band. It trades transforms for close calls, never accuracy.
MIXING_ERROR = 6e-6
# In norm, a float32 FFT is off by 2 to 3 roundoffs. A test checks the whole bound.
FFT_ERROR = 6 * ROUNDOFF
LIKE_SPECTRA = 6  # How far the ratio of two sensors' power may vary over frequency.
MOST_WEIGHTS = 2**14  # With twice as many, a matrix took as long as the FFT on an AVX2 processor.
WEIGHT_ERROR = 2.0**-48  # For each sample that a float64 product sums, with a wide margin.
SIZE_STEP = 32  # SciPy transforms multiples of this up to a fifth faster than the sizes it offers.
PRODUCT_VALUES = 2**17  # Transformed in one call: small jobs share it, yet stay in the cache.
MIXED_AT_ONCE = 5  # With 16 lanes, the sums of so many bands fit AVX2's registers.
AHEAD = 2  # A processor does not foresee so many rows at once. Tuned on the paper's search.

Complex = NDArray[np.complex128]


class Scratch(threading.local):
    """Each thread's room for filtered waves. Fresh memory would cost a tenth of a long search."""

    _values: Singles = np.empty(0, np.float32)

    def array(self, *shape: int) -> Singles:
        """It overwrites the last one."""
        if len(self._values) < math.prod(shape):
            self._values = aligned((math.prod(shape),), np.float32)
        return self._values[: math.prod(shape)].reshape(shape)


class FilterBank:
    """Filters waves of `length` samples by each row of `gains`, keeping only the `span`."""

    def __init__(self, gains: Floats, length: int, span: slice) -> None:
        self.gains, self.span, self.padded = gains, span, padded_length(length)
        impulses, times = scipy.fft.irfft(gains, self.padded), np.arange(span.start, span.stop)
        self.weights: Floats | None = None
        if len(gains) * len(times) * length <= MOST_WEIGHTS:
            self.weights = impulses.take(times[:, None] - np.arange(length), axis=1)
        # The span needs only some lags of each impulse response, and so a shorter transform.
        lags = np.arange(span.start - length + 1, span.stop)
        size = SIZE_STEP * scipy.fft.next_fast_len(math.ceil(len(lags) / SIZE_STEP))
        responses = np.zeros((len(gains), size))
        responses[:, lags - span.start] = impulses[:, lags]
        self.transfers: Complex = scipy.fft.fft(responses)
        self._last: Basis | None = None

    def __call__(self, waves: Floats, tests: int, scratch: Scratch) -> tuple[Screen, Ints]:
        """Filter (wave, time), test samples first.

        The screen's bands are in an order of its own, which the second result gives.
        """
        columns = in_columns(waves, tests)
        if self.weights is None:
            kept = self.span.stop - self.span.start
            filtered = scratch.array(len(columns), len(self.gains), kept, LANES)
            errors, order = self._transform(columns, filtered)
        else:
            filtered, errors = in_singles(self.weights @ columns[:, None])
            # No sample of the columns exceeds 1, so no norm exceeds the root of their length.
            errors += WEIGHT_ERROR * waves.shape[1] ** 1.5
            order = np.arange(len(self.gains))

        def exact(bands: Ints, wanted: Ints) -> Floats:
            distinct, rows = np.unique(wanted, return_inverse=True)
            literal = scipy.fft.rfft(waves[distinct], self.padded)[rows]
            literal *= self.gains[order[bands]]
            return scipy.fft.irfft(literal, self.padded)[:, self.span]

        return Screen(filtered, errors, exact), order

    def _transform(self, columns: Floats, filtered: Singles) -> tuple[Singles, Ints]:
        """Fill `filtered`. Returns its errors, and the order of its bands."""
        size = self.transfers.shape[1]
        spectra = scipy.fft.fft(columns.view(np.complex128), size, axis=1).astype(np.complex64)
        power = (np.square(spectra.real) + np.square(spectra.imag)) / size
        pooled, basis = power.mean(axis=0).mean(axis=1, dtype=float), self._last
        if basis is None or not basis.suits(pooled):
            basis = self._last = Basis(self.transfers, pooled)
        basis.filter(spectra, filtered)
        return basis.errors(power), basis.order


class Basis:
    """Bands chosen for waves of this mean `power`, and how to mix the `others` from them.

    Its errors are bounded for any waves, so sensors with like spectra can share it.
    """

    def __init__(self, transfers: Complex, power: Floats) -> None:
        outputs = transfers.view(np.float64) * np.sqrt(power).repeat(2)
        gram = outputs @ outputs.T
        norms = np.sqrt(np.diag(gram))
        norms[norms == 0] = 1
        factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=MIXING_ERROR**2)
        self.power, self.order, self.rank = power, pivots - 1, rank
        mixing = np.eye(len(transfers), rank)
        if 0 < rank < len(transfers):
            mixing[rank:] = lapack.dtrtrs(factor[:rank, :rank], factor[:rank, rank:])[0].T
        # Every band is scaled to unit output.
        curves = transfers.view(np.float64)[self.order] / norms[self.order, None]
        # Dividing here spares every inverse transform its own scaling.
        self.transfers = (curves[:rank] / len(power)).astype(np.float32)
        # Rows of zeros let the kernel mix whole groups of bands.
        spare = -(len(transfers) - rank) % MIXED_AT_ONCE
        self.others = np.pad(mixing[rank:], [(0, spare), (0, 0)]).astype(np.float32, "C")
        curves[rank:] -= mixing[rank:] @ curves[:rank]
        self._squares = np.abs(curves.view(np.complex128).astype(np.complex64)) ** 2
        self._mixing_squares = (mixing**2).astype(np.float32)

    def suits(self, power: Floats) -> bool:
        if not (power.all() and self.power.all()):
            return False
        ratios = power / self.power
        return bool(1e-3 < ratios.min() < 1e3 and ratios.max() < LIKE_SPECTRA * ratios.min())

    def filter(self, spectra: NDArray[np.complex64], filtered: Singles) -> None:
        """Fill (tile, band, time, lane) with each band's start, from (tile, frequency, pair)."""
        tiles, size, _ = spectra.shape
        straight, turned = spectra.view(np.float32), (1j * spectra).view(np.float32)
        at_once = min(tiles, 1 + PRODUCT_VALUES // (1 + self.rank * size * LANES))
        room = aligned((at_once, self.rank, size, LANES), np.float32)
        gathered = aligned((self.rank, LANES), np.float32)
        for first in range(0, tiles, at_once):
            part, products = slice(first, first + at_once), room[: tiles - first]
            _multiply(straight[part], turned[part], self.transfers, products)
            inverse = scipy.fft.ifft(
                products.view(np.complex64), axis=2, norm="forward", overwrite_x=True
            )
            _mix(inverse.view(np.float32), self.others, gathered, filtered[part])

    def errors(self, power: Singles) -> Singles:
        """By Parseval's theorem, the norm of each column's error from mixing and from rounding.

        `power` is (tile, frequency, pair of columns), and the result (band, column).
        """
        energies = self._squares @ power.swapaxes(0, 1).reshape(power.shape[1], -1)
        errors: Singles = FFT_ERROR * np.sqrt(self._mixing_squares @ energies[: self.rank])
        errors[self.rank :] += np.sqrt(energies[self.rank :])
        return errors.repeat(2, axis=1)


@leaf
def _multiply(spectra: Singles, turned: Singles, transfers: Singles, products: Singles) -> None:
    """Complex products, from the spectra as they are and `turned` by i."""
    tiles, bands, size, _ = products.shape
    for tile in range(tiles):
        for band in range(bands):
            for f in range(size):
                at, transfer = (tile * size + f) * LANES, 2 * (band * size + f)
                real = load(spectra, at) * load_repeated(transfers, transfer)
                imaginary = load(turned, at) * load_repeated(transfers, transfer + 1)
                store(products[tile, band], f * LANES, real + imaginary)


@leaf
def _mix(basis: Singles, others: Singles, gathered: Singles, filtered: Singles) -> None:
    """Fill (tile, band, time, lane) with the start of the basis's waves, then with their mixtures.

    Each time's values are `gathered` first, or the basis's rows would compete for cache lines.
    """
    tiles, bands, length, _ = filtered.shape
    rank = len(gathered)
    for tile in range(tiles):
        for t in range(length):
            for band in range(rank):
                values = load(basis[tile, band], t * LANES)
                store(gathered, band * LANES, values)
                store(filtered[tile, band], t * LANES, values)
                prefetch(basis[tile, band], (t + AHEAD) * LANES)
                prefetch(filtered[tile, band], (t + AHEAD) * LANES)
            for first in range(rank, bands, MIXED_AT_ONCE):
                a = b = c = d = e = repeated(np.float32(0))
                for band in range(rank):
                    values, at = load(gathered, band * LANES), (first - rank) * rank + band
                    a = a + values * load_repeated(others, at)
                    b = b + values * load_repeated(others, at + rank)
                    c = c + values * load_repeated(others, at + 2 * rank)
                    d = d + values * load_repeated(others, at + 3 * rank)
                    e = e + values * load_repeated(others, at + 4 * rank)
                for band, mixed in enumerate((a, b, c, d, e), first):
                    if band < bands:
                        store(filtered[tile, band], t * LANES, mixed)
                        prefetch(filtered[tile, band], (t + AHEAD) * LANES)

"""Many band-passes of the same waves, for the price of a few.

A grid's gain curves are nearly combinations of one another. Only a basis of the bands is made from
the spectrum; the others are mixed from them. A few bands of short waves are quicker as one matrix
product.
"""

import math
import threading
from functools import cache, cached_property

import numpy as np
import scipy.fft
from scipy.linalg import lapack

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import aligned, leaf, load, prefetch, store
from brainrec.decoders.kernels.distance import Screen, in_columns, in_singles
from brainrec.decoders.kernels.screening import LANES
from brainrec.decoders.kernels.spectral import padded_length
from brainrec.decoders.kernels.synthesis import ROWS, Spectra, Synthesis, product

# Relative error allowed in a mixed band. It trades products for close calls, never accuracy.
MIXING_ERROR = 6e-6
DROPPED_ERROR = 3e-6  # The same, for leaving a basis band's highest frequencies out.
LIKE_SPECTRA = 6  # How far the ratio of two sensors' power may vary over frequency.
MOST_WEIGHTS = 2**14  # Up to about so many, one matrix was the quicker on an AVX2 processor.
WEIGHT_ERROR = 2.0**-48  # For each sample that a float64 product sums, with a wide margin.
AHEAD = 2  # A processor does not foresee so many rows at once. Tuned on the paper's search.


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
        times = np.arange(span.start, span.stop)
        self.weights: Floats | None = None
        if len(gains) * len(times) * length <= MOST_WEIGHTS:
            impulses = scipy.fft.irfft(gains, self.padded)
            self.weights = impulses.take(times[:, None] - np.arange(length), axis=1)
        self._last: Basis | None = None

    def __call__(self, waves: Floats, tests: int, scratch: Scratch) -> tuple[Screen, Ints]:
        """Filter (wave, time), test samples first.

        The screen's bands are in an order of its own, which the second result gives.
        """
        # One matrix product needs no spectra, unless a call is close.
        spectra = cache(lambda: scipy.fft.rfft(waves, self.padded))
        if self.weights is None:
            scale = np.ptp(waves, axis=0).max() or 1.0
            filtered, errors, order = self._from_spectra(spectra(), tests, scale, scratch)
        else:
            filtered, errors = in_singles(self.weights @ in_columns(waves, tests)[:, None])
            # No sample of the columns exceeds 1, so no norm exceeds the root of their length.
            errors += WEIGHT_ERROR * waves.shape[1] ** 1.5
            order = np.arange(len(self.gains))

        def exact(bands: Ints, wanted: Ints) -> Floats:
            literal = spectra()[wanted]
            literal *= self.gains[order[bands]]
            return scipy.fft.irfft(literal, self.padded)[:, self.span]

        return Screen(filtered, errors, exact), order

    @cached_property
    def synthesis(self) -> Synthesis:
        return Synthesis(self.padded, self.span)

    def _from_spectra(
        self, plain: Spectra, tests: int, scale: float, scratch: Scratch
    ) -> tuple[Singles, Singles, Ints]:
        """A screen's waves and errors, and the order of its bands."""
        spectra, power = self.synthesis.arranged(plain, tests, scale)
        pooled, basis = power.mean(axis=-1).astype(float), self._last
        if basis is None or not basis.suits(pooled):
            basis = self._last = Basis(self.gains[:, self.synthesis.bins], pooled)
        kept = self.span.stop - self.span.start
        filtered = scratch.array(len(spectra), len(self.gains), kept, LANES)
        self.synthesis.fill(spectra, basis.gains, basis.depths, filtered)
        if len(basis.others):
            _mix(basis.others, aligned((basis.rank, LANES), np.float32), filtered)
        return filtered, basis.errors(power, self.synthesis.rounding), basis.order


class Basis:
    """Bands chosen for waves of this mean `power`, and how to mix the `others` from them.

    Its errors are bounded for any waves, so sensors with like spectra can share it.
    """

    def __init__(self, gains: Floats, power: Floats) -> None:
        """`gains` is (band, family, alias), and `power` (family, alias)."""
        outputs = (gains * np.sqrt(power)).reshape(len(gains), -1)
        gram = outputs @ outputs.T
        norms = np.sqrt(np.diag(gram))
        norms[norms == 0] = 1
        factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=MIXING_ERROR**2)
        self.power, self.order, self.rank = power, pivots - 1, rank
        mixing = np.eye(len(gains), rank)
        if 0 < rank < len(gains):
            mixing[rank:] = lapack.dtrtrs(factor[:rank, :rank], factor[:rank, rank:])[0].T
        # Rows of zeros let the kernel mix whole groups of bands.
        others = np.pad(mixing[rank:], [(0, -(len(gains) - rank) % ROWS), (0, 0)])
        groups = others.reshape(len(others) // ROWS, ROWS, rank)
        self.others = groups.swapaxes(1, 2).astype(np.float32, "C")

        # Every band is scaled to unit output.
        curves = gains[self.order] / norms[self.order, None, None]
        from_top = (curves[:rank] ** 2 * power).sum(axis=1)[:, ::-1].cumsum(axis=1)
        summed = from_top[:, ::-1] > DROPPED_ERROR**2  # (band, alias)
        made = curves[:rank] * summed[:, None]
        self.gains, self.depths = made.astype(np.float32, "C"), summed.sum(axis=1)
        missed = curves - np.tensordot(mixing, made, 1)
        self._squares = np.vstack([made, missed]).reshape(-1, power.size).astype(np.float32) ** 2
        self._mixing_squares = (mixing**2).astype(np.float32)

    def suits(self, power: Floats) -> bool:
        if not (power.all() and self.power.all()):
            return False
        ratios = power / self.power
        return bool(1e-3 < ratios.min() < 1e3 and ratios.max() < LIKE_SPECTRA * ratios.min())

    def errors(self, power: Singles, rounding: float) -> Singles:
        """By Parseval's theorem, the norm of each column's error from mixing and from rounding.

        `power` is (family, alias, column), and the result (band, column).
        """
        made, missed = np.split(self._squares @ power.reshape(-1, power.shape[-1]), [self.rank])
        errors: Singles = rounding * np.sqrt(self._mixing_squares @ made) + np.sqrt(missed)
        return errors


@leaf
def _mix(others: Singles, gathered: Singles, filtered: Singles) -> None:
    """Fill the bands of (tile, band, time, lane) that follow the basis with its mixtures.

    Each time's values are `gathered` first, or the basis's rows would compete for cache lines.
    """
    tiles, bands, length, _ = filtered.shape
    rank = len(gathered)
    for tile in range(tiles):
        for t in range(length):
            for band in range(rank):
                store(gathered, band * LANES, load(filtered[tile, band], t * LANES))
            for group in range(len(others)):
                # Each group fetches a share of the rows, so that the waiting overlaps its sums.
                for band in range(group, bands, len(others)):
                    prefetch(filtered[tile, band], (t + AHEAD) * LANES)
                mixtures = product(others[group], gathered, rank)
                for band, mixed in enumerate(mixtures, rank + group * ROWS):
                    if band < bands:
                        store(filtered[tile, band], t * LANES, mixed)

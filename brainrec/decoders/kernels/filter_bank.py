"""Many band-passes of the same waves, for the price of a few.

A grid's gain curves are nearly combinations of one another. Only a basis of the bands goes through
the inverse FFT, two real waves to one complex transform; the others are mixed from them.
"""

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.linalg import lapack

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import aligned, leaf, load, load_repeated, store
from brainrec.decoders.kernels.distance import Screen, in_columns
from brainrec.decoders.kernels.screening import LANES, ROUNDOFF
from brainrec.decoders.kernels.spectral import padded_length

# Relative error allowed in a mixed band. It trades transforms for close calls, never accuracy.
MIXING_ERROR = 6e-6
# In norm, a float32 FFT is off by 2 to 3 roundoffs. A test checks the whole bound.
FFT_ERROR = 6 * ROUNDOFF
LIKE_SPECTRA = 6  # How far the ratio of two sensors' power may vary over frequency.

Complex = NDArray[np.complex128]


class FilterBank:
    """Filters waves of `length` samples by each row of `gains`, keeping only the `span`."""

    def __init__(self, gains: Floats, length: int, span: slice) -> None:
        self.gains, self.span, self.padded = gains, span, padded_length(length)
        # The span needs only some lags of each impulse response, and so a shorter transform.
        lags = np.arange(span.start - length + 1, span.stop)
        responses = np.zeros((len(gains), scipy.fft.next_fast_len(len(lags))))
        responses[:, lags - span.start] = scipy.fft.irfft(gains, self.padded)[:, lags]
        self.transfers: Complex = scipy.fft.fft(responses)
        self._last: Basis | None = None

    def __call__(self, waves: Floats, tests: int) -> tuple[Screen, Ints]:
        """Filter (wave, time), test samples first.

        The screen's bands are in an order of its own, which the second result gives.
        """
        bands, size = self.transfers.shape
        spectra = scipy.fft.fft(in_columns(waves, tests).view(np.complex128), size, axis=1)
        spectra = spectra.astype(np.complex64)
        power = np.abs(spectra).swapaxes(0, 1).reshape(size, -1) ** 2 / size
        pooled, basis = power.mean(axis=1, dtype=float), self._last
        if basis is None or not basis.suits(pooled):
            basis = self._last = Basis(self.transfers, pooled)
        order, rank, kept = basis.order, basis.rank, self.span.stop - self.span.start

        filtered = aligned((len(spectra), bands, kept, LANES), np.float32)
        product = aligned((rank, size, LANES), np.float32)
        for tile, spectrum in zip(filtered, spectra, strict=True):
            turned = (1j * spectrum).view(np.float32)
            _multiply(spectrum.view(np.float32), turned, basis.transfers, product)
            inverse = scipy.fft.ifft(
                product.view(np.complex64), axis=1, norm="forward", overwrite_x=True
            )
            tile[:rank] = inverse[:, :kept].view(np.float32)
            flat = tile.reshape(bands, -1)
            np.matmul(basis.others, flat[:rank], out=flat[rank:])

        def exact(bands: Ints, wanted: Ints) -> Floats:
            distinct, rows = np.unique(wanted, return_inverse=True)
            literal = scipy.fft.rfft(waves[distinct], self.padded)[rows] * self.gains[order[bands]]
            return scipy.fft.irfft(literal, self.padded)[:, self.span]

        return Screen(filtered, basis.errors(power), exact), order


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
        self.others = mixing[rank:].astype(np.float32)
        curves[rank:] -= mixing[rank:] @ curves[:rank]
        self._squares = np.abs(curves.view(np.complex128).astype(np.complex64)) ** 2
        self._mixing_squares = (mixing**2).astype(np.float32)

    def suits(self, power: Floats) -> bool:
        if not (power.all() and self.power.all()):
            return False
        ratios = power / self.power
        return bool(1e-3 < ratios.min() < 1e3 and ratios.max() < LIKE_SPECTRA * ratios.min())

    def errors(self, power: Singles) -> Singles:
        """By Parseval's theorem, the norm of each pair's error from mixing and from rounding."""
        energies = self._squares @ power
        errors: Singles = FFT_ERROR * np.sqrt(self._mixing_squares @ energies[: self.rank])
        errors[self.rank :] += np.sqrt(energies[self.rank :])
        return errors.repeat(2, axis=1)


@leaf
def _multiply(spectra: Singles, turned: Singles, transfers: Singles, product: Singles) -> None:
    """Complex products, from the spectra as they are and `turned` by i."""
    bands, size, _ = product.shape
    for band in range(bands):
        for f in range(size):
            at = band * size + f
            real = load(spectra, f * LANES) * load_repeated(transfers, 2 * at)
            imaginary = load(turned, f * LANES) * load_repeated(transfers, 2 * at + 1)
            store(product, at * LANES, real + imaginary)

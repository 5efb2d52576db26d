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
from brainrec.method.distance import Screen, in_columns
from brainrec.method.screening import LANES, ROUNDOFF
from brainrec.method.spectral import padded_length

# Relative error allowed in a mixed band. It trades transforms for close calls, never accuracy.
MIXING_ERROR = 1e-5
# In norm, a float32 FFT is off by 2 to 3 roundoffs. A test checks the whole bound.
FFT_ERROR = 6 * ROUNDOFF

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

    def __call__(self, waves: Floats, tests: int) -> tuple[Screen, Ints]:
        """Filter (wave, time), test samples first.

        The screen's bands are in an order of its own, which the second result gives.
        """
        bands, size = self.transfers.shape
        spectra = scipy.fft.fft(in_columns(waves, tests).view(np.complex128), size, axis=1)
        spectra = spectra.astype(np.complex64)
        power = np.abs(spectra).swapaxes(0, 1).reshape(size, -1) ** 2 / size
        order, transfers, mixing = _basis(self.transfers, power.mean(axis=1, dtype=float))
        rank, kept = mixing.shape[1], self.span.stop - self.span.start

        # Dividing here spares every inverse transform its own scaling.
        basis = (transfers[:rank] * (1 / size)).astype(np.complex64)
        others = mixing[rank:].astype(np.float32)
        filtered = aligned((len(spectra), bands, kept, LANES), np.float32)
        product = aligned((rank, size, LANES), np.float32)
        for tile, spectrum in zip(filtered, spectra, strict=True):
            turned = (1j * spectrum).view(np.float32)
            _multiply(spectrum.view(np.float32), turned, basis.view(np.float32), product)
            inverse = scipy.fft.ifft(
                product.view(np.complex64), axis=1, norm="forward", overwrite_x=True
            )
            tile[:rank] = inverse[:, :kept].view(np.float32)
            flat = tile.reshape(bands, -1)
            np.matmul(others, flat[:rank], out=flat[rank:])

        def exact(bands: Ints, wanted: Ints) -> Floats:
            distinct, rows = np.unique(wanted, return_inverse=True)
            literal = scipy.fft.rfft(waves[distinct], self.padded)[rows] * self.gains[order[bands]]
            return scipy.fft.irfft(literal, self.padded)[:, self.span]

        return Screen(filtered, _errors(transfers, mixing, power), exact), order


def _basis(transfers: Complex, power: Floats) -> tuple[Ints, Complex, Floats]:
    """The bands with the basis first, scaled to unit output, and how to mix each from the basis."""
    outputs = transfers.view(np.float64) * np.sqrt(power).repeat(2)
    gram = outputs @ outputs.T
    norms = np.sqrt(np.diag(gram))
    norms[norms == 0] = 1
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=MIXING_ERROR**2)
    order = pivots - 1
    mixing = np.eye(len(transfers), rank)
    if 0 < rank < len(transfers):
        mixing[rank:] = lapack.dtrtrs(factor[:rank, :rank], factor[:rank, rank:])[0].T
    scaled = transfers.view(np.float64)[order] * (1 / norms[order, None])
    return order, scaled.view(np.complex128), mixing


def _errors(transfers: Complex, mixing: Floats, power: Singles) -> Singles:
    """By Parseval's theorem, the norm of each pair's error from mixing and from rounding."""
    rank = mixing.shape[1]
    mixed = (mixing[rank:] @ transfers[:rank].view(np.float64)).view(np.complex128)
    curves = np.concatenate([transfers[:rank], transfers[rank:] - mixed], dtype=np.complex64)
    energies = np.abs(curves) ** 2 @ power
    errors = FFT_ERROR * np.sqrt(mixing**2 @ energies[:rank])
    errors[rank:] += np.sqrt(energies[rank:])
    return errors.repeat(2, axis=1).astype(np.float32)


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

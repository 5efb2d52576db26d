"""Many band-passes of the same waves, for the price of a few.

A grid's gain curves are nearly combinations of one another. Only a basis of the bands goes through
the inverse FFT, two real waves to one complex transform; the others are mixed from them.
"""

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.linalg import lapack

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import kernel
from brainrec.method.distance import ROUNDOFF, Screen, columns
from brainrec.method.spectral import padded_length

# Relative error allowed in a mixed band. It trades transforms for close calls, never accuracy.
MIXING_ERROR = 1e-5
# Rounding in a float32 FFT is 2 to 3 roundoffs in norm, for lengths up to 2**20.
FFT_ERROR = 6 * ROUNDOFF


def filter_bank(waves: Floats, tests: int, gains: Floats, span: slice) -> tuple[Screen, Ints]:
    """Filter (wave, time), test samples first, by each row of `gains`.

    The screen's bands are in an order of its own: the second result gives their rows in `gains`.
    """
    padded = padded_length(waves.shape[1])
    spectra = scipy.fft.rfft(waves, padded)
    pairs, power = _paired(spectra, tests, padded, columns(tests, len(waves) - tests))
    order, scaled, mixing = _basis(gains, power.mean(axis=1))
    rank = mixing.shape[1]

    filtered = np.empty((len(gains), span.stop - span.start, 2 * pairs.shape[1]), np.float32)
    buffer = np.empty_like(pairs)
    for band in range(rank):
        _multiply(pairs.view(np.float32), scaled[band], buffer.view(np.float32))
        filtered[band] = scipy.fft.ifft(buffer, axis=0, overwrite_x=True)[span].view(np.float32)
    flat = filtered.reshape(len(gains), -1)
    np.matmul(mixing[rank:].astype(np.float32), flat[:rank], out=flat[rank:])

    def exact(bands: Ints, wanted: Ints) -> Floats:
        return scipy.fft.irfft(spectra[wanted] * gains[order[bands]], padded)[:, span]

    return Screen(filtered, _errors(scaled, mixing, power), exact), order


def _basis(gains: Floats, power: Floats) -> tuple[Ints, Floats, Floats]:
    """The bands with the basis first, their gains scaled to unit output, and how to mix each."""
    gram = (gains * power) @ gains.T
    norms = np.sqrt(np.diag(gram))
    norms[norms == 0] = 1
    gram /= np.outer(norms, norms)
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=MIXING_ERROR**2)
    order = pivots - 1
    mixing = np.eye(len(gains), rank)
    if 0 < rank < len(gains):
        mixing[rank:] = lapack.dtrtrs(factor[:rank, :rank], factor[:rank, rank:])[0].T
    return order, (gains / norms[:, None])[order], mixing


def _errors(gains: Floats, mixing: Floats, power: Floats) -> Singles:
    """By Parseval's theorem, the norm of each wave's error from mixing and from rounding."""
    basis = gains[: mixing.shape[1]]
    from_mixing = np.sqrt((gains - mixing @ basis) ** 2 @ power)
    energies = basis**2 @ power
    # A wave shares its transform, and so its rounding, with its neighbour.
    shared = (energies[:, ::2] + energies[:, 1::2]).repeat(2, axis=1)
    return (from_mixing + FFT_ERROR * np.sqrt(mixing**2 @ shared)).astype(np.float32)


@kernel
def _paired(
    spectra: NDArray[np.complex128], tests: int, padded: int, width: int
) -> tuple[NDArray[np.complex64], Floats]:
    """Full spectra of neighbouring waves as a + ib, (frequency, pair); and (frequency, wave) power.

    The prototypes' mean changes no distance, and taking it away saves float32's digits.
    """
    count, bins = spectra.shape
    mean = np.zeros(bins, np.complex128)
    for wave in range(tests, count):
        for f in range(bins):
            mean[f] += spectra[wave, f]
    mean /= count - tests
    largest = 0.0
    for wave in range(count):
        for f in range(bins):
            largest = max(largest, abs(spectra[wave, f].real), abs(spectra[wave, f].imag))
    scale = 1 / largest if largest else 1.0
    pairs, power = np.empty((padded, width // 2), np.complex64), np.zeros((bins, width))
    row = np.zeros(width, np.complex128)
    for f in range(bins):
        mirrored = 0 < 2 * f < padded
        for wave in range(count):
            row[wave] = (spectra[wave, f] - mean[f]) * scale
            power[f, wave] = (row[wave].real ** 2 + row[wave].imag ** 2) * (1 + mirrored) / padded
        for pair in range(width // 2):
            a, b = row[2 * pair], row[2 * pair + 1]
            pairs[f, pair] = complex(a.real - b.imag, a.imag + b.real)
            if mirrored:
                pairs[padded - f, pair] = complex(a.real + b.imag, b.real - a.imag)
    return pairs, power


@kernel
def _multiply(spectra: Singles, gain: Floats, product: Singles) -> None:
    for f in range(len(spectra)):
        factor = np.float32(gain[min(f, len(spectra) - f)])
        for k in range(spectra.shape[1]):
            product[f, k] = spectra[f, k] * factor

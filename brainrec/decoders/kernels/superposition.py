"""In place of the filter: each prototype as the sum of its strongest sine waves."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from brainrec.arrays import Floats, Ints
from brainrec.compiled import kernel, leaf
from brainrec.decoders.kernels.distance import TIE
from brainrec.decoders.kernels.windows import Windows


def strongest_sines(wave: Floats, sines: int, rate_hz: float) -> tuple[Floats, Floats]:
    """The sum of a window's strongest sine waves, and their frequencies, strongest first."""
    spectrum = scipy.fft.rfft(wave)
    bins = _strongest(spectrum, sines)
    kept = np.zeros_like(spectrum)
    kept[bins] = spectrum[bins]
    return scipy.fft.irfft(kept, len(wave)), bins * rate_hz / len(wave)


def nearest_superposed(waves: Floats, tests: int, sines: Ints, windows: Windows) -> Ints:
    """The class predicted for (wave, time), test samples first, as (sines, window, test)."""
    count, rows = windows.scales.shape
    predicted = np.zeros((count, len(sines), tests), np.int64)
    for window in range(count):
        lowest = np.full((len(sines), tests), np.inf)
        for row in range(rows):
            compared = waves if rows == 1 else waves[[*range(tests), tests + row]]
            cut = np.hstack([compared[:, a:b] for a, b in windows.stretches[window, row]])
            scale = windows.scales[window, row]
            _rank(cut, scipy.fft.rfft(cut), sines, row, scale, lowest, predicted[window])
    return predicted.swapaxes(0, 1).astype(np.int16)


@kernel
def _strongest(spectrum: NDArray[np.complex128], sines: int) -> Ints:
    """Bins other than 0 Hz, strongest first. One pass, since few ever enter the leaders."""
    bins = np.empty(min(sines, len(spectrum) - 1), np.int64)
    powers = np.full(len(bins), -1.0)
    for f in range(1, len(spectrum)):
        power, rank = spectrum[f].real ** 2 + spectrum[f].imag ** 2, len(bins) - 1
        if power > powers[rank]:
            while rank and power > powers[rank - 1]:
                bins[rank], powers[rank] = bins[rank - 1], powers[rank - 1]
                rank -= 1
            bins[rank], powers[rank] = f, power
    return bins


@kernel
def _rank(
    cut: Floats,
    spectra: NDArray[np.complex128],
    sines: Ints,
    first_label: int,
    scale: float,
    lowest: Floats,
    predicted: Ints,
) -> None:
    """By Parseval's theorem, each further sine wave changes a sum of squares by one term."""
    tests, length = lowest.shape[1], cut.shape[1]
    real, imaginary = np.empty((2, spectra.shape[1], tests))
    for test in range(tests):
        for f in range(len(real)):
            real[f, test], imaginary[f, test] = spectra[test, f].real, spectra[test, f].imag
    most = min(sines.max(), len(real) - 1)
    squares = np.empty((most + 1, tests))
    for test in range(tests):
        energy = 0.0
        for sample in cut[test]:
            energy += sample * sample
        squares[0, test] = energy
    for label, spectrum in enumerate(spectra[tests:], first_label):
        for rank, f in enumerate(_strongest(spectrum, most)):
            a, b = spectrum[f].real, spectrum[f].imag
            weight = (1 if 2 * f == length else 2) / length
            x, y, before, after = real[f], imaginary[f], squares[rank], squares[rank + 1]
            for test in range(tests):
                term = a * (a - 2 * x[test]) + b * (b - 2 * y[test])
                after[test] = before[test] + weight * term
        _enter(squares, sines, scale, label, lowest, predicted)


@leaf
def _enter(
    squares: Floats, sines: Ints, scale: float, label: int, lowest: Floats, predicted: Ints
) -> None:
    """Predict this class wherever it is the nearest so far."""
    for k in range(len(sines)):
        distances, least = squares[min(sines[k], len(squares) - 1)], lowest[k]
        answers = predicted[k]
        for test in range(len(least)):
            distance, before = distances[test] * scale, least[test]
            # Arithmetic in place of branches lets this loop be vectorised.
            nearer, equal, further = distance < before, distance == before, distance > before
            answers[test] = nearer * label + equal * TIE + further * answers[test]
            least[test] = distance if nearer else before

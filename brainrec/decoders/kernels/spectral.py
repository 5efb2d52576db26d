"""The FFT band-pass with Butterworth edges."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from brainrec.arrays import Floats


def padded_length(length: int) -> int:
    return int(scipy.fft.next_fast_len(2 * length, real=True))


def gains(hz: Floats, low_hz: Floats, width_hz: Floats, order: int | None) -> Floats:
    """(band, frequency) magnitudes of Butterworth band-passes; sharp edges if `order` is None."""
    low, width = low_hz[:, None], width_hz[:, None]
    if order is None:
        # A frequency on an edge is inside, whichever way it was rounded.
        return ((hz >= low * (1 - 1e-12)) & (hz <= (low + width) * (1 + 1e-12))).astype(float)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        detuning = (hz**2 - low * (low + width)) / (hz * width)
        return np.where(hz == 0, low == 0, 1 / np.sqrt(1 + (detuning**2) ** order))


@dataclass(frozen=True)
class BandPass:
    """From the paper's L to L + W, with no phase shift."""

    low_hz: float
    width_hz: float
    order: int | None = 4

    def gain(self, hz: Floats) -> Floats:
        return gains(hz, np.array([self.low_hz]), np.array([self.width_hz]), self.order)[0]

    def apply(self, waves: Floats, rate_hz: float) -> Floats:
        """Filter along the last axis."""
        length = waves.shape[-1]
        padded = padded_length(length)
        spectra = scipy.fft.rfft(waves, padded) * self.gain(scipy.fft.rfftfreq(padded, 1 / rate_hz))
        return scipy.fft.irfft(spectra, padded)[..., :length]

"""What a recording holds whatever is presented, as multiples of the noise."""

import numpy as np
import scipy.fft

from brainrec.arrays import Floats, Ints, Singles
from brainrec.eeg.simulate.settings import Simulation

KNEE_HZ = 0.1  # below which 1/f levels off
DRIFT_HZ = 0.01
ALPHA_HZ, ALPHA_SD_HZ = 10.0, 0.6
BLINK_S = 0.3


def noise(simulation: Simulation, channels: int, length: int, rng: np.random.Generator) -> Singles:
    """Independent (channel, time) 1/f noise with drift. Its density does not depend on the rate."""
    hz = _frequencies(simulation, length)
    pink = 1 / (np.log(10) * (hz + KNEE_HZ))
    drift = 2 / np.pi * DRIFT_HZ / (hz**2 + DRIFT_HZ**2)
    amplitudes = _amplitudes(pink + simulation.drift**2 * drift, hz)
    waves = np.empty((channels, length), np.float32)
    for wave in waves:
        wave[:] = _coloured(amplitudes, length, rng)
    return waves


def alpha(simulation: Simulation, length: int, rng: np.random.Generator) -> Singles:
    hz = _frequencies(simulation, length)
    peak = np.exp(-0.5 * ((hz - ALPHA_HZ) / ALPHA_SD_HZ) ** 2) / (ALPHA_SD_HZ * np.sqrt(2 * np.pi))
    return _coloured(_amplitudes(simulation.alpha**2 * peak, hz), length, rng)


def hum(simulation: Simulation, length: int, rng: np.random.Generator) -> Floats:
    phase = rng.uniform(0, 2 * np.pi)
    if simulation.line_hz >= simulation.rate_hz / 2:  # an amplifier would filter it out
        return np.zeros(length)
    step = 2 * np.pi * simulation.line_hz / simulation.rate_hz
    return simulation.line * np.sqrt(2) * np.sin(step * np.arange(length) + phase)


def blinks(simulation: Simulation, length: int, rng: np.random.Generator) -> Floats:
    count = rng.poisson(simulation.blinks_per_minute * length / simulation.rate_hz / 60)
    shape = np.hanning(round(BLINK_S * simulation.rate_hz) + 2)
    peaks = simulation.blink * rng.uniform(0.7, 1.3, (count, 1))
    return superpose(peaks * shape, rng.integers(length, size=count), length)


def superpose(waves: Floats, starts: Ints, length: int) -> Floats:
    """The sum of waves that begin at these samples, and may overlap."""
    samples = starts[:, None] + np.arange(waves.shape[1])
    return np.bincount(samples.ravel(), waves.ravel(), length)[:length].astype(float, copy=False)


def _frequencies(simulation: Simulation, length: int) -> Floats:
    even_length = 2 * scipy.fft.next_fast_len((length + 1) // 2, real=True)
    return scipy.fft.rfftfreq(even_length, 1 / simulation.rate_hz)


def _amplitudes(density: Floats, hz: Floats) -> Singles:
    amplitudes = np.sqrt(density * hz[1]) / 2
    amplitudes[0] = 0
    return amplitudes.astype(np.float32)


def _coloured(amplitudes: Singles, length: int, rng: np.random.Generator) -> Singles:
    spectrum = rng.standard_normal(2 * len(amplitudes), np.float32).view(np.complex64)
    spectrum *= amplitudes
    return scipy.fft.irfft(spectrum, norm="forward", overwrite_x=True)[:length]

"""The waves that stimuli evoke, on one time axis from onset, as multiples of the noise."""

import numpy as np
import scipy.fft

from brainrec.arrays import Floats
from brainrec.eeg.simulate.settings import Simulation
from brainrec.eeg.simulate.stimuli import Stimuli

RESPONSE_S = 0.6  # how long the responses to a word's onset and to a sentence's end last
RAMP_S = 0.04


def response_times(simulation: Simulation) -> Floats:
    """Sample times that hold every response, even one that outlasts the epoch."""
    start_s, end_s = simulation.signal_window_s
    longest_s = simulation.sentence_range_s[1]
    end_s = max(end_s, longest_s + RESPONSE_S, simulation.epoch_s[1])
    if simulation.content == "words":
        end_s = max(end_s, simulation.lag_s + longest_s * max(simulation.word_fraction, 1))
    rate_hz = simulation.rate_hz
    return np.arange(np.floor(min(start_s, 0) * rate_hz), np.ceil(end_s * rate_hz)) / rate_hz


def class_waves(
    simulation: Simulation, stimuli: Stimuli, times: Floats, rng: np.random.Generator
) -> Floats:
    """One independent draw of (class, time) waves, whose expected RMS is 1 while they last."""
    if simulation.content == "sines":
        phases = rng.uniform(0, 2 * np.pi, (simulation.classes, len(simulation.sines_hz), 1))
        sines = np.sin(2 * np.pi * np.outer(simulation.sines_hz, times) + phases)
        waves = sines.sum(axis=1) * np.sqrt(2 / len(simulation.sines_hz))
    else:
        waves = _band_noise(simulation, len(times), rng)
    if simulation.content != "words":
        return waves * _gate(times, *simulation.signal_window_s)
    return waves * [_word_gate(simulation, times, rows) for rows in stimuli.words.values()]


def _band_noise(simulation: Simulation, length: int, rng: np.random.Generator) -> Floats:
    low_hz, high_hz = simulation.band_hz
    # Long enough that even a narrow band holds some frequencies.
    needed = max(length, round(2 * simulation.rate_hz / max(high_hz - low_hz, 0.05)))
    padded = scipy.fft.next_fast_len(needed, real=True)
    hz = scipy.fft.rfftfreq(padded, 1 / simulation.rate_hz)
    nearest = np.abs(hz[1:] - (low_hz + high_hz) / 2).argmin() + 1
    inside = np.union1d(np.flatnonzero((hz > 0) & (hz >= low_hz) & (hz <= high_hz)), nearest)
    spectra = np.zeros((simulation.classes, len(hz)), complex)
    spectra[:, inside] = rng.normal(size=(simulation.classes, 2 * len(inside))).view(complex)
    return scipy.fft.irfft(spectra, padded)[:, :length] * padded / (2 * np.sqrt(len(inside)))


def _word_gate(simulation: Simulation, times: Floats, words: Floats) -> Floats:
    starts_s = words[:, :1] + simulation.lag_s
    return _gate(times, starts_s, starts_s + simulation.word_fraction * words[:, 1:]).max(axis=0)


def _gate(times: Floats, start_s: Floats | float, end_s: Floats | float) -> Floats:
    """1 between the edges and 0 outside, with ramps that keep the band from spreading."""
    inside_s = np.minimum(times - start_s, end_s - times)
    return np.sin(np.pi / 2 * np.clip(inside_s / RAMP_S, 0, 1))


def timing_waves(simulation: Simulation, stimuli: Stimuli, times: Floats) -> Floats:
    """(class, time) responses to words and to the end. They know a sentence only by its timing."""
    word_peak, end_peak = simulation.timing_peaks
    waves = np.zeros((simulation.classes, len(times)))
    if end_peak:
        waves += end_peak * _biphasic(times - stimuli.durations_s[:, None], RESPONSE_S)
    if word_peak:
        for wave, words in zip(waves, stimuli.words.values(), strict=False):
            wave += word_peak * _biphasic(times - words[:, :1], RESPONSE_S / 2).sum(axis=0)
    return waves


def common_wave(simulation: Simulation, times: Floats) -> Floats:
    """A quick response to the onset and a slow one through the trial, with a peak of 1."""
    wave = _biphasic(times, 0.3) + 0.7 * _biphasic(times, simulation.epoch_s[1])
    return wave / np.abs(wave).max()


def _biphasic(times: Floats, length_s: float) -> Floats:
    """A peak of 1 and then a trough, between 0 and `length_s`."""
    phase = np.pi * np.clip(times / length_s, 0, 1)
    return np.sin(2 * phase) * np.sin(phase) / (4 / 27**0.5)

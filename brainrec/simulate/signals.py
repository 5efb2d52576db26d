"""The head, the evoked responses and the background EEG, as multiples of the noise."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from brainrec.arrays import Floats, Ints, Singles
from brainrec.data.channels import standard_name
from brainrec.errors import choices
from brainrec.simulate.settings import Simulation, SimulationError
from brainrec.simulate.stimuli import Stimuli

# Degrees from the vertex, and clockwise from the nose, on a spherical head.
# fmt: off
ANGLES = {
    "Fp1": (72, -18), "Fpz": (72, 0), "Fp2": (72, 18),
    "F7": (72, -54), "F3": (49, -40), "Fz": (36, 0), "F4": (49, 40), "F8": (72, 54),
    "T3": (72, -90), "C3": (36, -90), "Cz": (0, 0), "C4": (36, 90), "T4": (72, 90),
    "T5": (72, -126), "P3": (49, -140), "Pz": (36, 180), "P4": (49, 140), "T6": (72, 126),
    "O1": (72, -162), "Oz": (72, 180), "O2": (72, 162), "A1": (105, -90), "A2": (105, 90),
}
# fmt: on
EOG = {"HEOG": (95, 45), "VEOG": (95, 10)}
NOISE_REACH = 1.0  # distance, in head radii, at which noise correlates by 1/e

RESPONSE_S = 0.6  # how long the responses to a word's onset and to a sentence's end last
RAMP_S = 0.04

KNEE_HZ = 0.1  # below which 1/f levels off
DRIFT_HZ = 0.01
ALPHA_HZ, ALPHA_SD_HZ = 10.0, 0.6
BLINK_S = 0.3


@dataclass(frozen=True, eq=False)
class Head:
    """`noise` (channel, channel) mixes independent noises; the others are a gain per channel."""

    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    noise: Floats
    signal: Floats
    common: Floats
    alpha: Floats
    blink: Floats
    gaze: Floats


@lru_cache(maxsize=16)
def make_head(channels: tuple[str, ...], eog: bool, place: str) -> Head:
    eyes = tuple(EOG) if eog else ()
    points = np.array([*map(_electrode, channels), *(_point(*EOG[name]) for name in eyes)])
    if len(np.unique(points, axis=0)) < len(points):
        raise SimulationError("channels has one electrode under two names. Give each once.")
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    blink = _around(points, _point(90, 0), 0.45, decay=1)
    return Head(
        channels=channels + eyes,
        kinds=("eeg",) * len(channels) + ("eog",) * len(eyes),
        noise=np.linalg.cholesky(np.exp(-apart / NOISE_REACH)),
        signal=_focus(points, place),
        common=_around(points, _electrode("Cz"), 1.1),
        alpha=_around(points, _electrode("Oz"), 1.0),
        blink=blink / _around(_electrode("Fp1"), _point(90, 0), 0.45, decay=1),
        gaze=_gaze(points) / (_gaze(_electrode("F7")) - _gaze(_electrode("F8"))),
    )


def _focus(points: Floats, place: str) -> Floats:
    """A source under one electrode, or a dipole under a pair, with a gain of 1 at `place`."""
    poles = np.array([_electrode(name) for name in place.split("-")])
    if len(poles) > 2 or len(np.unique(poles, axis=0)) < len(poles):
        raise SimulationError(f"place is {place!r}. Give one electrode, or two as in 'C4-T6'.")
    signs = np.array([1.0, -1.0])[: len(poles)]
    at_place = signs @ _around(poles[:, None], poles, 0.5) @ signs
    return _around(points[:, None], poles, 0.5) @ signs / at_place


def _gaze(points: Floats) -> Floats:
    left, right = (_around(points, _point(95, side), 0.45, decay=1) for side in (-45, 45))
    return left - right


def _around(points: Floats, centre: Floats, reach: float, decay: int = 2) -> Floats:
    return np.exp(-((np.linalg.norm(points - centre, axis=-1) / reach) ** decay))


def _electrode(name: str) -> Floats:
    angles = {standard_name(known): each for known, each in ANGLES.items()}.get(standard_name(name))
    if angles is None:
        raise SimulationError(f"The simulator has no electrode {name!r}. {choices(name, ANGLES)}")
    return _point(*angles)


def _point(polar_degrees: float, azimuth_degrees: float) -> Floats:
    polar, azimuth = np.radians([polar_degrees, azimuth_degrees])
    return np.array([*np.sin(polar) * np.array([np.sin(azimuth), np.cos(azimuth)]), np.cos(polar)])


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

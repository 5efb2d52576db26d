"""Small simulated studies, full of things that a careless split mistakes for class signal.

This shares nothing with brainrec's own simulator, so that neither is tuned to the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

import brainrec as br
from brainrec.arrays import Floats, Ints

CHANNELS = ("C3", "C4", "Cz", "Pz")
RATE_HZ, START_S, SAMPLES = 50, -0.2, 50
TIMES_S = START_S + np.arange(SAMPLES) / RATE_HZ
AFTER_ONSET = np.sin(np.pi * np.clip(TIMES_S / 0.8, 0, 1))
SIGNAL_TOPOGRAPHY = np.array([0.7, 0.0, 1.0, 0.85])[:, None]

# Sizes, relative to the noise that is new in every trial.
DRIFT, DRIFT_MEMORY = 0.7, 0.95
COMMON_RESPONSE = 2.0
RUN_WAVE = 0.4
UNRELATED_WAVES = 0.7


@dataclass(frozen=True)
class Session:
    """One subject's trials in one condition. Breaks come between `runs`, given or not."""

    labels: Ints
    runs: Ints
    subject: int = 0
    condition: int = 0


def waves(rng: np.random.Generator, *shape: int) -> Floats:
    """Smooth noise of unit variance, with most of its power below 5 Hz."""
    return _remembering(rng.standard_normal((*shape, SAMPLES)), 0.7, axis=-1)


def class_signal(rng: np.random.Generator, classes: int, size: float) -> Floats:
    return size * waves(rng, classes, 1) * AFTER_ONSET * SIGNAL_TOPOGRAPHY


def record(
    sessions: Sequence[Session],
    signal: Floats,
    common: Floats,
    rng: np.random.Generator,
    *,
    sitting: int,
    overlap: bool = False,
    unrelated: bool = False,
    with_runs: bool = True,
) -> br.Trials:
    """Trials with the class `signal`, drift, and the `common` response that fades and recovers.

    `sitting` seeds all that changes slowly, and `rng` the noise of each trial. With `unrelated`,
    the classes also have strong waveforms that are new in every session.
    """
    volts = []
    for session in sessions:
        own = UNRELATED_WAVES * waves(rng, len(signal), len(CHANNELS)) * AFTER_ONSET
        slow = np.random.default_rng([sitting, 1 + session.subject, session.condition]).spawn(3)
        nuisance = _nuisance(session.runs, common, slow, rng)
        epochs = (signal + unrelated * own)[session.labels] + nuisance
        volts.append(_overlapped(epochs) if overlap else epochs)
    sizes = [len(session.labels) for session in sessions]
    return br.Trials(
        1e-5 * np.concatenate(volts),
        np.concatenate([session.labels for session in sessions]),
        channels=CHANNELS,
        rate_hz=RATE_HZ,
        start_s=START_S,
        subjects=np.repeat([session.subject for session in sessions], sizes),
        conditions=np.repeat([session.condition for session in sessions], sizes),
        runs=np.concatenate([session.runs for session in sessions]) if with_runs else None,
        words={c: [(0.1 * word, 0.08) for word in range(2 + c % 4)] for c in range(len(signal))},
    )


def _nuisance(
    runs: Ints, common: Floats, slow: list[np.random.Generator], rng: np.random.Generator
) -> Floats:
    trials, channels = len(runs), len(CHANNELS)
    through_run = (np.arange(trials) - np.searchsorted(runs, runs)) / np.bincount(runs)[runs]
    fading = COMMON_RESPONSE * np.exp(-1.5 * through_run)[:, None, None] * common * AFTER_ONSET
    drift = DRIFT * _remembering(waves(slow[0], trials, channels), DRIFT_MEMORY, axis=0)
    of_run = RUN_WAVE * waves(slow[1], runs.max() + 1, channels)[runs]
    loudness = np.exp(0.2 * _remembering(slow[2].standard_normal(trials), DRIFT_MEMORY, axis=0))
    return fading + drift + of_run + loudness[:, None, None] * waves(rng, trials, channels)


def _remembering(white: Floats, memory: float, *, axis: int) -> Floats:
    """A stationary first-order autoregression of unit variance."""
    fresh = (1 - memory**2) ** 0.5
    settle = (1 - fresh) * white.take([0], axis=axis)
    return lfilter([fresh], [1, -memory], white, axis=axis, zi=settle)[0]


def _overlapped(epochs: Floats) -> Floats:
    """Epochs cut from one recording in which a trial starts every half epoch."""
    half = SAMPLES // 2
    first, second = epochs[..., :half], epochs[..., half:]
    shared = (second[:-1] + first[1:]) / 2**0.5
    halves = np.concatenate([first[:1], shared]), np.concatenate([shared, second[-1:]])
    return np.concatenate(halves, axis=-1)

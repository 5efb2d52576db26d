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
UNRELATED_WAVES = LINGERING = 0.7
ITEM_WAVES = 0.3


@dataclass(frozen=True)
class Session:
    """One subject's trials in one condition. Breaks come between `runs`, given or not."""

    labels: Ints
    runs: Ints
    subject: int = 0
    condition: int = 0


@dataclass(frozen=True)
class Hazards:
    """What else could pass for class signal.

    `unrelated`: the classes have strong waveforms that are new in every session. `lingering`: the
    stimuli so many places earlier (or later) leave a waveform of their class. `fading`: the common
    response shrinks while one class repeats. `noisier`: the last class is. `items`: each class has
    so many, with waveforms of their own. Onsets are given if `period_s` is.
    """

    overlap: bool = False
    unrelated: bool = False
    with_runs: bool = True
    lingering: tuple[int, ...] = ()
    fading: bool = False
    noisier: bool = False
    items: int = 0
    lost: float = 0
    period_s: float | None = None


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
    sitting: int,
    hazards: Hazards,
) -> br.Trials:
    """Trials with the class `signal`, drift, and the `common` response that fades and recovers.

    `sitting` seeds all that changes slowly, and `rng` the noise of each trial.
    """
    classes, channels, sizes = len(signal), len(CHANNELS), [len(s.labels) for s in sessions]
    lasting = np.random.default_rng([sitting, 0])
    tails = LINGERING * waves(lasting, len(hazards.lingering), classes, channels)
    volts = []
    for session in sessions:
        labels = session.labels
        own = UNRELATED_WAVES * waves(rng, classes, channels) * AFTER_ONSET
        slow = np.random.default_rng([sitting, 1 + session.subject, session.condition]).spawn(3)
        epochs = (signal + hazards.unrelated * own)[labels]
        epochs = epochs + _nuisance(session.runs, common, slow, rng)
        for lag, tail in zip(hazards.lingering, tails, strict=True):
            epochs += tail[np.roll(labels, lag)]
        if hazards.fading:
            epochs += _freshness(labels)[:, None, None] * common * AFTER_ONSET
        if hazards.noisier:
            epochs[labels == classes - 1] += 1.2 * waves(rng, sum(labels == classes - 1), channels)
        volts.append(_overlapped(epochs) if hazards.overlap else epochs)
    labels = np.concatenate([session.labels for session in sessions])
    items = labels * hazards.items + rng.integers(max(hazards.items, 1), size=len(labels))
    of_items = ITEM_WAVES * waves(rng, items.max() + 1, channels)[items] if hazards.items else 0
    trials = br.Trials(
        1e-5 * (np.concatenate(volts) + of_items),
        labels,
        channels=CHANNELS,
        rate_hz=RATE_HZ,
        start_s=START_S,
        subjects=np.repeat([session.subject for session in sessions], sizes),
        conditions=np.repeat([session.condition for session in sessions], sizes),
        runs=np.concatenate([session.runs for session in sessions]) if hazards.with_runs else None,
        items=items if hazards.items else None,
        onsets_s=hazards.period_s * np.arange(len(labels)) if hazards.period_s else None,
        words={c: [(0.1 * word, 0.08) for word in range(2 + c % 4)] for c in range(classes)},
    )
    return trials.select(rng.random(len(labels)) >= hazards.lost) if hazards.lost else trials


def _freshness(labels: Ints) -> Floats:
    """It falls with every repetition of the stimulus before, whatever the trial's own class."""
    sizes = np.ones(len(labels))
    for k in range(2, len(labels)):
        sizes[k] = 0.7 * sizes[k - 1] if labels[k - 1] == labels[k - 2] else 1
    return 2 * sizes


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

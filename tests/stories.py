"""Simulated hearings of a story, and stimuli whose responses follow their features."""

import numpy as np
from scipy.signal import lfilter

import brainrec as br

RATE_HZ = 50
CHANNELS = ["Fz", "Cz", "Pz", "Oz"]
KERNEL = np.array([0, 0, 0.3, 1, 0.3, -0.6, -1, -0.4, 0.2, 0.4, 0.2])


def envelope(rng, *shape):
    return np.abs(lfilter([0.5], [1, -0.85], rng.normal(size=shape)))


def heard(feature):
    wave = lfilter(KERNEL, [1], feature)
    return wave / wave.std()


def story(rng, response=0.0, *, hearings=6, subjects=1, seconds=50):
    """Slow waves and fading noise are locked to the start. Each head has a pattern of its own."""
    times = np.arange(seconds * RATE_HZ) / RATE_HZ
    slow = np.array([np.exp(-times / 0.5), np.exp(-times / 10), times / 50, np.sin(times / 4)])
    volts = []
    for _ in range(subjects):
        locked = 2 * rng.normal(size=(4, 4)) @ slow + rng.uniform(0.5, 1, (4, 1)) * response
        noise = lfilter([0.7], [1, -0.7], rng.normal(size=(hearings, 4, len(times))))
        volts += list(locked + (1 + np.exp(-times / 15)) * noise)
    return as_trials(volts, ["story"] * len(volts), subjects=np.arange(len(volts)) // hearings)


def stretches(*arguments, **options):
    return story(*arguments, **options).stretches(seconds=4, skip_s=2)


def sentences(rng, count=24, signal=1.0, length=100):
    """Each is presented once. Also gives their features."""
    features = envelope(rng, count, 1, length)
    volts = rng.normal(size=(count, 4, length)) + signal * heard(features) * [[1], [0.5], [0], [-1]]
    return as_trials(volts, range(count)), dict(enumerate(features))


def as_trials(volts, labels, **columns):
    volts = 1e-5 * np.asarray(volts)
    return br.Trials(volts, labels, channels=CHANNELS, rate_hz=RATE_HZ, start_s=0, **columns)

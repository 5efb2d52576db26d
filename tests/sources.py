"""Trials in which known sources tell the classes apart, under spatially correlated noise."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

RATE_HZ = 100


def source_trials(seed=0, *, classes=4, each=12, channels=8, length=100, signal=0.4, waves=None):
    """Volts and labels in rounds, and the source's pattern. `waves` is (class, time)."""
    rng = np.random.default_rng(seed)
    labels = np.tile(np.arange(classes), each)
    pattern = rng.normal(size=channels)
    if waves is None:
        waves = 3 * gaussian_filter1d(rng.normal(size=(classes, length)), 2)
    slow = rng.normal(size=(len(labels), 3, length)).cumsum(axis=2)
    noise = rng.normal(size=(channels, 3)) @ slow + rng.normal(size=(len(labels), channels, length))
    return 1e-6 * (noise + signal * pattern[:, None] * waves[labels, None]), labels, pattern

"""What the report draws beyond the result itself. It is saved, since the report never computes."""

from typing import Any

import numpy as np

from brainrec.eeg.channels import find_sensor, scalp_positions
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.search.grid import WHITENED
from brainrec.stats.extreme import extreme_distribution, extreme_statistic
from brainrec.study.result import Result

LARGEST_POWER = 7


def drawing(trials: Trials, split: Split, result: Result) -> dict[str, Any]:
    eeg = [name for name, kind in zip(trials.channels, trials.kinds, strict=True) if kind == "eeg"]
    return {
        "trial": _one_trial(trials, split, result),
        "positions": scalp_positions(eeg, trials.positions),
        **luck_curves(result),
    }


def luck_curves(result: Result) -> dict[str, Any]:
    return {
        "extreme_distribution": extreme_distribution(result.tests, result.chance, result.recipes),
        "null_by_recipes": _null_by_recipes(result),
    }


def _one_trial(trials: Trials, split: Split, result: Result) -> dict[str, Any]:
    """A test trial at the best sensor, baselined and decimated but not filtered."""
    sensor = result.best.sensor
    if sensor == WHITENED:
        sensor = trials.channels[trials.kinds.index("eeg")]
    plus, minus = find_sensor(sensor, trials.channels, trials.kinds)
    row = split.tests[0][:1]
    volts = trials.volts[row][0]
    return {
        "label": trials.labels[row[0]],
        "sensor": sensor,
        "start_s": trials.start_s,
        "rate_hz": trials.rate_hz,
        "volts": volts[plus] if minus is None else volts[plus] - volts[minus],
    }


def _null_by_recipes(result: Result) -> dict[str, Any]:
    """The best count that luck gives, were there this many independent recipes."""
    recipes = np.unique([*np.logspace(0, LARGEST_POWER, 22).round().astype(int), result.recipes])
    each = [extreme_statistic(0, result.tests, result.chance, int(r)) for r in recipes]
    return {
        "recipes": recipes,
        "mean": np.array([extreme.mean for extreme in each]),
        "sd": np.array([extreme.sd for extreme in each]),
    }

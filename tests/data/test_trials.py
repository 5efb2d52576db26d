import numpy as np
import pytest

from brainrec import Trials
from brainrec.errors import DataError


def make(volts=None, **changes):
    settings = {"labels": [1, 2, 1], "channels": ["C3", "Status"], "rate_hz": 10, "start_s": 0}
    return Trials(np.zeros((3, 2, 5)) if volts is None else volts, **settings | changes)


def test_arrays_are_read_only_but_the_caller_s_are_not():
    volts = np.zeros((3, 2, 5))
    trials = make(volts, runs=[1, 1, 2])
    assert not any(a.flags.writeable for a in (trials.volts, trials.labels, trials.runs))
    assert volts.flags.writeable
    assert np.shares_memory(volts, trials.volts)


def test_a_trigger_channel_is_known_by_its_name():
    assert make().kinds == ("eeg", "stim")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_non_finite_samples_name_channel_and_trial(value):
    volts = np.zeros((3, 2, 5))
    volts[2, 0, 1] = value
    with pytest.raises(DataError, match=r"C3 has non-finite .* trial 3"):
        make(volts)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"volts": np.zeros((3, 5))}, "shape"),
        ({"volts": [[[1]], [[1, 2]]]}, "no array of real numbers"),
        ({"volts": np.zeros((3, 2, 5), complex)}, "no array of real numbers"),
        ({"labels": [1, 2]}, "one per trial"),
        ({"labels": [1, np.nan, 2]}, "missing"),
        ({"channels": ["T6", "P8"]}, "repeated"),
        ({"kinds": ["eeg"]}, "one for each channel"),
        ({"start_s": np.nan}, "start_s"),
        ({"start_s": -200}, "milliseconds"),
        ({"rate_hz": 0}, "rate_hz"),
    ],
)
def test_inconsistent_trials_are_refused(changes, message):
    with pytest.raises(DataError, match=message):
        make(**changes)

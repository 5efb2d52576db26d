import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brainrec.data.stimuli import Features, rebinned
from brainrec.data.stretches import stretch_name


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from([10, 12, 30, 60]), st.sampled_from([10, 12, 20, 60]), st.integers(-90, 90))
def test_rebinning_is_the_mean_over_each_new_sample(rate_hz, to_hz, start):
    series = np.random.default_rng(0).normal(size=(2, rate_hz))
    fine = np.pad(series.repeat(60 // rate_hz, axis=1), ((0, 0), (100, 200)))
    step = 60 // to_hz
    expected = fine[:, 100 + start :][:, : 15 * step].reshape(2, 15, step).mean(axis=2)
    assert rebinned(series, rate_hz, start / 60, 15, to_hz) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("start_s", [0, 10, 60, 61.25, 3600.5])
def test_a_stretch_finds_its_features_by_its_label(start_s):
    features = Features.of({"a@b": np.ones(5)}, 10)
    assert features.place(stretch_name("a@b", start_s)) == ("a@b", start_s)


def test_timing_keeps_only_the_length_and_the_impulses():
    series = np.zeros((2, 30))
    series[0, :20], series[1, [2, 11]] = np.arange(1, 21), [3.5, 7]
    duration, onsets = Features.of({"a": series}, 10).timing({}).series["a"]
    assert duration.tolist() == [1] * 20
    assert (np.flatnonzero(onsets).tolist(), onsets.max()) == ([2, 11], 1)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brainrec as br
from brainrec.data.prepare import Preparer, prepare
from brainrec.data.stimuli import Features, rebinned, stretch_name
from tests.stories import as_trials, story


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from([10, 12, 30, 60]), st.sampled_from([10, 12, 20, 60]), st.integers(-90, 90))
def test_rebinning_is_the_mean_over_each_new_sample(rate_hz, to_hz, start):
    series = np.random.default_rng(0).normal(size=(2, rate_hz))
    fine = np.pad(series.repeat(60 // rate_hz, axis=1), ((0, 0), (100, 200)))
    step = 60 // to_hz
    expected = fine[:, 100 + start :][:, : 15 * step].reshape(2, 15, step).mean(axis=2)
    assert rebinned(series, rate_hz, start / 60, 15, to_hz) == pytest.approx(expected, abs=1e-5)


def test_stretches_are_slices_that_know_their_place():
    whole = story(np.random.default_rng(0), hearings=2)
    cut = whole.stretches(seconds=4, skip_s=2)
    assert (len(cut), cut.epoch_s) == (24, (0, 4))
    assert np.array_equal(cut.volts[13], whole.volts[1, :, 300:500])
    assert (cut.labels[13], cut.offsets_s[13], cut.runs[13]) == ("story@0:06", 6, "2")


@pytest.mark.parametrize("start_s", [0, 10, 60, 61.25, 3600.5])
def test_a_stretch_finds_its_features_by_its_label(start_s):
    features = Features.of({"a@b": np.ones(5)}, 10)
    assert features.place(stretch_name("a@b", start_s)) == ("a@b", start_s)


def test_no_stretch_lies_after_the_end_of_a_shorter_story():
    volts = np.random.default_rng(0).normal(size=(2, 4, 1000))
    cut = as_trials(volts, ["long", "short"], durations_s=[20, 13]).stretches(seconds=4)
    assert cut.offsets_s.tolist() == [0, 4, 8, 12, 16, 0, 4, 8]


def test_a_decoder_gets_stretches_without_trend_or_gain():
    volts = np.random.default_rng(0).normal(size=(1, 4, 1000))
    times = np.arange(1000) / 50
    changed = volts * np.repeat([1, 2, 3, 4, 5], 200) + 5 * times + 9 * np.sin(times / 4)
    plain, slow = (as_trials(each, ["s"]).stretches(seconds=4) for each in (volts, changed))
    assert Preparer(slow, 1).whole() == pytest.approx(Preparer(plain, 1).whole(), abs=1e-8)


@pytest.mark.parametrize("hz", [49.97, 60.05])
def test_a_decoder_gets_stretches_without_mains_hum(hz):
    volts = np.random.default_rng(0).normal(0, 1e-5, (1, 1, 3000))
    hum = 2e-4 * np.sin(2 * np.pi * hz * np.arange(3000) / 250 + 1)
    plain, humming = (
        br.Trials(each, ["s"], channels=["Cz"], rate_hz=250, start_s=0).stretches(seconds=4)
        for each in (volts, volts + hum)
    )
    assert Preparer(humming, 1).whole() == pytest.approx(Preparer(plain, 1).whole(), abs=1e-8)


def test_prepared_trials_are_cut_at_each_of_their_rates():
    cut = prepare(story(np.random.default_rng(0), hearings=2), [1, 2]).stretches(seconds=4)
    assert [Preparer(cut, factor).whole().shape[2] for factor in (1, 2)] == [200, 100]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seconds": 4000}, "not milliseconds"),
        ({"seconds": 0}, "seconds is 0"),
        ({"seconds": 4, "skip_s": -1}, "skip_s is -1"),
    ],
)
def test_stretches_that_cannot_be_cut_are_refused(options, message):
    with pytest.raises(br.BrainrecError, match=message):
        story(np.random.default_rng(0), hearings=1).stretches(**options)


def test_timing_keeps_only_the_length_and_the_impulses():
    series = np.zeros((2, 30))
    series[0, :20], series[1, [2, 11]] = np.arange(1, 21), [3.5, 7]
    duration, onsets = Features.of({"a": series}, 10).timing({}).series["a"]
    assert duration.tolist() == [1] * 20
    assert (np.flatnonzero(onsets).tolist(), onsets.max()) == ([2, 11], 1)

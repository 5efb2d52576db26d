from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec import BrainrecError
from brainrec.data.prepare import Preparer, before_onset, decimation, prepare
from tests import naive
from tests.studies import random_study


@pytest.mark.parametrize(
    ("native_hz", "highest_hz", "rate_hz", "factor"),
    [(1000, 23.25, "auto", 8), (1000, 25, "auto", 8), (160, 40, "auto", 1), (1000, 5, 250, 4)],
)
def test_decimation_factor(native_hz, highest_hz, rate_hz, factor):
    assert decimation(native_hz, highest_hz, rate_hz) == factor


@pytest.mark.parametrize("rate_hz", [300, 2000, 0, "fast"])
def test_a_rate_that_does_not_divide_is_refused(rate_hz):
    with pytest.raises(BrainrecError, match="rate_hz"):
        decimation(1000, 20, rate_hz)


@given(factor=st.integers(1, 12), first=st.integers(-120, 30))
def test_equals_resample_poly_with_onset_on_a_sample(factor, first):
    trials, _ = random_study(classes=2, rate_hz=500, epoch_s=(first / 500, 0.7))
    found = prepare(trials, [factor])
    volts, rate_hz, start_s = naive.prepared(trials, factor)
    np.testing.assert_allclose(found.volts, volts, rtol=0, atol=1e-18)
    assert (found.rate_hz, found.start_s) == (rate_hz, start_s)
    assert found.start_s * found.rate_hz == pytest.approx(round(found.start_s * found.rate_hz))


@given(
    factor=st.integers(1, 5),
    order=st.sampled_from("CF"),
    groups=st.lists(st.lists(st.integers(0, 11), max_size=20), min_size=1, max_size=4),
)
def test_means_equal_the_means_of_prepared_trials(factor, order, groups):
    trials, _ = random_study(rate_hz=100)
    trials = replace(trials, volts=np.asarray(trials.volts, order=order))
    volts, channels = naive.prepared(trials, factor)[0], np.array([2, 0])
    with patch("brainrec.data.prepare.CHUNK_SAMPLES", 1):  # So that groups straddle chunks.
        found = Preparer(trials, factor).means([np.array(rows, int) for rows in groups], channels)
    for group, rows in enumerate(groups):
        expected = volts[rows].sum(axis=0)[channels] / max(len(rows), 1)
        np.testing.assert_allclose(found[:, group], expected, rtol=0, atol=1e-18)


@pytest.mark.parametrize("step", [lambda trials: trials, lambda trials: prepare(trials, [8])])
def test_nothing_after_onset_reaches_the_stretch_before_it(step):
    trials, _ = random_study(rate_hz=1000, epoch_s=(-0.203, 0.5))
    spoiled = replace(trials, volts=trials.volts + (np.arange(703) >= 203))
    np.testing.assert_array_equal(
        before_onset(step(spoiled)).volts, before_onset(step(trials)).volts
    )
    assert before_onset(step(trials)).epoch_s == pytest.approx((-0.203, 0))


def test_an_epoch_from_onset_has_no_stretch_before_it():
    assert before_onset(random_study(epoch_s=(0, 1))[0]) is None

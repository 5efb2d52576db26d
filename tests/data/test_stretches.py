from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brainrec as br
from brainrec.data.prepare import Preparer, prepare
from tests.stories import as_trials, envelope, heard, story


def test_stretches_are_slices_that_know_their_place():
    whole = story(np.random.default_rng(0), hearings=2)
    cut = whole.stretches(seconds=4, skip_s=2)
    assert (len(cut), cut.epoch_s) == (24, (0, 4))
    assert np.array_equal(cut.volts[13], whole.volts[1, :, 300:500])
    assert (cut.labels[13], cut.offsets_s[13], cut.runs[13]) == ("story@0:06", 6, "2")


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


def with_tone(rng, whole, hz, size):
    phases = hz * np.arange(whole.volts.shape[2]) / whole.rate_hz + rng.random((len(whole), 1, 1))
    tone = 1e-5 * size * np.array([[1], [-1], [1], [-1]]) * np.sin(2 * np.pi * phases)
    return replace(whole, volts=whole.volts + tone)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.floats(2, 23), st.sampled_from([0.5, 3, 20]), st.sampled_from([1, 3]))
def test_a_steady_tone_is_found_and_taken_out_with_little_else(hz, size, hearings):
    rng = np.random.default_rng(0)
    whole = story(rng, hearings=hearings)
    plain, toned = (
        each.stretches(seconds=4, skip_s=2) for each in (whole, with_tone(rng, whole, hz, size))
    )
    split = br.cross_validated(toned)
    assert split.adjustments[0].tones_hz[0] == pytest.approx(hz, abs=0.02)
    assert "Steady tones" in split.notices[-1]
    left, wanted = (Preparer(each, 1).whole() for each in (split.applied_to(toned), plain))
    assert np.linalg.norm(left - wanted) < 0.25 * np.linalg.norm(wanted)


@pytest.mark.parametrize("hearings", [1, 6])
def test_neither_noise_nor_a_response_is_taken_for_a_tone(hearings):
    rng = np.random.default_rng(0)
    for size in (0, 0, 0.3, 0.7):
        whole = story(rng, size * heard(envelope(rng, 2500)), hearings=hearings)
        assert not br.cross_validated(whole.stretches(seconds=4, skip_s=2)).adjustments


def test_a_tone_leaves_every_copy_of_prepared_stretches_that_holds_it():
    rng = np.random.default_rng(0)
    whole = replace(story(rng, hearings=2, seconds=200), rate_hz=200)
    for hz in (7.3, 31.1):
        plain, toned = (
            prepare(each, [2, 4]).stretches(seconds=4, skip_s=2)
            for each in (whole, with_tone(rng, whole, hz, 3))
        )
        cleaned = br.cross_validated(toned).applied_to(toned)
        for factor in (2, 4):
            left, wanted = (Preparer(each, factor).whole() for each in (cleaned, plain))
            assert np.linalg.norm(left - wanted) < 0.25 * np.linalg.norm(wanted)


def test_people_do_not_recognise_stretches_by_a_tone_that_they_share():
    rng = np.random.default_rng(0)
    whole = with_tone(rng, story(rng, hearings=1, subjects=4), 16.7, 2)
    trials, decoder = whole.stretches(seconds=4, skip_s=2), br.Whitened(borrow=True)
    split = br.cross_validated(trials, by="classes")
    careful, careless = (
        br.analyze(trials, each, decoder, permutations=99) for each in (split, split.unadjusted())
    )
    assert careless.permutation.p_value <= 0.05 < careful.permutation.p_value


@pytest.mark.parametrize("seconds", [0.33, 1.51])
def test_a_tone_goes_from_stretches_that_are_no_whole_number_of_samples(seconds):
    rng = np.random.default_rng(0)
    whole = story(rng, hearings=2, seconds=20)
    plain, toned = (
        each.stretches(seconds=seconds, skip_s=2)
        for each in (whole, with_tone(rng, whole, 16.7, 3))
    )
    tone = Preparer(replace(toned, volts=toned.volts - plain.volts), 1).whole()
    left = Preparer(br.cross_validated(toned).applied_to(toned), 1).whole()
    assert abs(np.vdot(left, tone)) < 0.04 * np.vdot(tone, tone)


def test_a_response_of_another_pattern_stays_at_the_frequency_of_a_tone():
    rng = np.random.default_rng(0)
    whole = with_tone(rng, story(rng), 7.3, 3)
    response = 2e-7 * np.sin(2 * np.pi * 7.3 * np.arange(2500) / 50) * [[1], [1], [-1], [-1]]
    without, both, alone = (
        replace(whole, volts=volts + 0 * whole.volts).stretches(seconds=4, skip_s=2)
        for volts in (whole.volts, whole.volts + response, response)
    )
    split = br.cross_validated(without)
    kept = split.applied_to(both).volts - split.applied_to(without).volts
    assert np.vdot(kept, alone.volts) > 0.8 * np.vdot(alone.volts, alone.volts)

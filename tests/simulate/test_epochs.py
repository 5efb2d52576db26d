from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from brainrec import BrainrecError, Simulation, simulate_trials

SMALL = Simulation(classes=12, trials=6, channels=("C4", "T6", "F3"), rate_hz=50, epoch_s=(-0.2, 2))
ORDERS = ["rounds", "shuffled", "streaks", "nested", "blocks", "fixed"]


def study(**changes):
    return simulate_trials(replace(SMALL, **changes))


def planted(**changes):
    """Trials without their noise, which does not depend on the signal."""
    settings = {"signal": 1, "end_response": 0, "word_response": 0} | changes
    trials = study(**settings)
    silent = study(**settings | {"signal": 0, "end_response": 0, "word_response": 0})
    times = trials.start_s + np.arange(trials.volts.shape[2]) / trials.rate_hz
    return trials, (trials.volts - silent.volts) / SMALL.noise_v, times


@given(
    st.sampled_from(ORDERS), st.lists(st.integers(2, 7), min_size=3, max_size=6), st.integers(1, 3)
)
def test_every_order_gives_each_class_its_trials(order, counts, runs):
    trials = study(order=order, classes=len(counts), trials=counts, runs=runs)
    assert np.unique(trials.labels, return_counts=True)[1].tolist() == counts


def test_orders_are_what_they_are_called():
    def streaks(order):
        return [len(list(same)) for _, same in groupby(study(order=order, streak=3).labels)]

    rounds, fixed = (study(order=order).labels.reshape(6, 12) for order in ("rounds", "fixed"))
    assert all(len(set(each)) == 12 for each in rounds)
    assert (rounds != rounds[0]).any()
    assert (fixed == fixed[0]).all()
    assert streaks("blocks") == [6] * 12
    assert min(streaks("streaks")) == 3
    nested = study(order="nested")
    assert len(set(zip(nested.labels, nested.runs, strict=True))) == 12


def test_signal_has_its_size_place_window_and_band():
    _, waves, times = planted(classes=60, window_s=(0.3, 1.7), band_hz=(4, 9))
    pair = waves[:, 0] - waves[:, 1]
    assert pair[:, (times > 0.35) & (times < 1.65)].std() == pytest.approx(1, rel=0.08)
    assert np.abs(pair[:, (times < 0.3) | (times > 1.7)]).max() < 1e-4
    assert waves[:, 2].std() < 0.05 * pair.std()
    power, hz = (np.abs(np.fft.rfft(pair)) ** 2).sum(axis=0), np.fft.rfftfreq(len(times), 1 / 50)
    assert power[(hz > 3.5) & (hz < 9.5)].sum() > 0.95 * power.sum()


def test_sines_have_their_frequencies():
    _, waves, times = planted(content="sines", sines_hz=(3, 7), window_s=(0, 2))
    power = (np.abs(np.fft.rfft(waves[:, 0, times >= 0])) ** 2).sum(axis=0)
    assert sorted(np.argsort(power)[-2:] / 2) == [3, 7]


def test_word_locked_content_follows_each_word_by_the_lag():
    trials, waves, times = planted(content="words", lag_s=0.3, word_fraction=0.5)
    for label, wave in zip(trials.labels, waves[:, 0], strict=True):
        inside = np.zeros(len(times), bool)
        for onset, duration in trials.words[label]:
            inside |= (times >= onset + 0.3) & (times <= onset + 0.3 + duration / 2)
        assert np.abs(wave[~inside]).max() < 1e-4 < wave[inside].std()


def test_without_signal_nothing_depends_on_the_sentences():
    short, long = (study(signal=0, sentence_s=each) for each in [(0.3, 0.5), (0.6, 1.2)])
    assert np.array_equal(short.volts, long.volts)


def test_end_response_begins_when_the_sentence_ends():
    trials, waves, times = planted(signal=0, end_response=2)
    begins = times[(np.abs(waves[:, 0]) > 0.01).argmax(axis=1)]
    assert begins == pytest.approx(trials.durations_s + 0.02, abs=0.021)


@pytest.mark.parametrize("shared", [0, 0.5, 1])
@pytest.mark.parametrize(("setting", "two"), [("subjects", 2), ("conditions", ("read", "heard"))])
def test_waveforms_are_shared_as_far_as_asked(setting, two, shared):
    timing = {} if shared else {"end_response": None, "word_response": None}
    changes = {setting: two, f"shared_{setting}": shared, **timing}
    _, waves, _ = planted(classes=100, trials=1, order="fixed", **changes)
    assert np.corrcoef(waves[:, 0].reshape(2, -1))[0, 1] == pytest.approx(shared, abs=0.06)


@pytest.mark.parametrize("rate_hz", [50, 200])
def test_noise_is_one_over_f_and_nearer_electrodes_share_more(rate_hz):
    quiet = dict.fromkeys(("signal", "drift", "alpha", "line", "blink", "common"), 0)
    volts = study(rate_hz=rate_hz, epoch_s=(0, 10), **quiet).volts / SMALL.noise_v
    power = 2 * (np.abs(np.fft.rfft(volts, norm="forward")) ** 2).mean(axis=(0, 1))
    assert power[20:200].sum() == pytest.approx(1, rel=0.1)
    assert power[20:40].sum() == pytest.approx(power[100:200].sum(), rel=0.15)
    _, near, far = np.corrcoef(np.diff(volts).swapaxes(0, 1).reshape(3, -1))[0]
    assert near > far > 0.1


def test_common_response_fades_and_recovers_in_breaks():
    sizes = np.ptp((study(breaks=1).volts - study(breaks=1, common=0).volts)[:, 0], axis=1)
    assert np.flatnonzero(np.diff(sizes) > 0).tolist() == [35]


def test_overlapping_epochs_share_samples():
    trials = study(interval_s=1)
    shift = round(np.diff(trials.onsets_s)[0] * trials.rate_hz)
    assert np.array_equal(trials.volts[0][:, shift:], trials.volts[1][:, :-shift])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"classes": 1}, "between 2 and"),
        ({"signal": float("nan")}, "signal is nan"),
        ({"order": "round"}, "Did you mean 'rounds'"),
        ({"trials": (2, 3)}, "2 counts for 12"),
        ({"band_hz": (5, 30)}, "cannot be sampled"),
        ({"window_s": (1, 0.5)}, "smaller first"),
        ({"place": "C4-C4"}, "one electrode, or two"),
        ({"channels": ("C9",)}, "no electrode 'C9'"),
        ({"channels": ("T6", "P8")}, "two names"),
        ({"conditions": ("../x",)}, "file names"),
        ({"trials": 10**5, "classes": 2000}, "limit"),
    ],
)
def test_bad_settings_are_refused(changes, cause):
    with pytest.raises(BrainrecError, match=cause):
        study(**changes)


def test_settings_are_a_config_section():
    section = TypeAdapter(Simulation)
    assert section.validate_python({"epoch_s": ["-0.1", "1"]}) == Simulation(epoch_s=(-0.1, 1))
    with pytest.raises(ValidationError, match="clases"):
        section.validate_python({"clases": 3})

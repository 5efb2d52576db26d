from dataclasses import replace

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brainrec as br
from brainrec.data.quality import DROPOUT, FAULTS, measure
from brainrec.errors import DataError
from brainrec.io import read_prepared, reading
from tests.io import known

NAMES = ["Fz", "C3", "Cz", "C4", "Pz", "Oz"]
SECONDS = np.arange(-20, 80) / 100
RUINS = {
    "zeros": ("flat", lambda volts: 0 * volts),
    "stuck halfway": ("saturated", lambda volts: np.where(SECONDS < 0.2, volts, 1e-4)),
    "dropout": ("flat", lambda volts: volts * (np.abs(SECONDS - 0.3) > 0.06)),
    "unplugged": ("flat", lambda volts: 1e-3 * volts + 0.01),
    "clipped": ("saturated", lambda volts: (20 * volts).clip(-1e-4, 1e-4)),
    "loud": ("absurdly large", lambda volts: 1000 * volts),
    "one spike": ("absurdly large", lambda volts: volts + (SECONDS == 0.32)),
    "a jump": ("absurdly large", lambda volts: volts + 0.1 * (SECONDS > 0.5)),
}


def study(seed=0, **facts):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(120) % 2
    volts = rng.normal(0, 1e-5, (120, 6, 100))
    volts[:, 4, 50:70] += 2e-5 * labels[:, None] * np.hanning(20)
    return br.Trials(volts, labels, channels=NAMES, rate_hz=100, start_s=-0.2, **facts)


def ruined(trials, how, place):
    volts = trials.volts.copy()
    volts[place] = RUINS[how][1](volts[place])
    return replace(trials, volts=volts)


def whitened(trials):
    grid = br.whitened_grid(trials.rate_hz, trials.epoch_s)
    return br.analyze(trials, br.within_subject(trials), grid, permutations=0, jobs=1)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    how=st.sampled_from(list(RUINS)),
    rows=st.sets(st.integers(0, 119), min_size=1, max_size=15),
    channel=st.sampled_from([slice(None), 0, 4]),
    unit=st.sampled_from([1e-7, 1, 1e6]),
    kind=st.sampled_from(["eeg", "ecog", "mag", "misc"]),
)
def test_just_the_ruined_trials_are_found_in_any_unit_and_kind(how, rows, channel, unit, kind):
    trials = ruined(study(kinds=[kind] * 6), how, (sorted(rows), channel))
    damage = replace(trials, volts=trials.volts * unit).damage
    assert set(np.flatnonzero(damage.trials)) == rows and not damage.channels.any()
    assert {FAULTS[fault] for fault in damage.trials} == {"", RUINS[how][0]}


@pytest.mark.parametrize("how", RUINS)
def test_a_ruined_channel_goes_and_its_trials_stay(how):
    result = whitened(ruined(study(), how, np.s_[30:, 1]))
    assert f"Left out the ruined channels 'C3' ({RUINS[how][0]})." in result.notices
    others = replace(
        study(), volts=np.delete(study().volts, 1, 1), channels=np.delete(NAMES, 1), kinds=()
    )
    assert result.held_out == whitened(others).held_out and result.held_out.rate > 0.9


@pytest.mark.parametrize("how", ["unplugged", "loud"])
def test_the_sound_trials_are_kept_even_if_they_are_the_fewer(how):
    trials = ruined(study(), how, np.s_[40:])
    split = br.within_subject(trials)
    assert split.used_trials.max() < 40
    assert f"Left out 80 of 120 trials: 80 {RUINS[how][0]}." in split.notices


def test_offsets_drift_blinks_and_a_silent_trigger_are_ordinary():
    rng = np.random.default_rng(1)
    volts = study().volts + rng.normal(0, 0.05, (6, 1))
    volts[:, 2] += 5e-3 * SECONDS
    volts[::7, 0] += 1e-3 * np.exp(-(((SECONDS - 0.3) / 0.08) ** 2))
    volts[:, 5] = 0
    damage = replace(study(), volts=volts, kinds=["eeg"] * 5 + ["stim"]).damage
    assert not damage.trials.any() and not damage.channels.any()


@pytest.mark.parametrize("step", [3e-6, 1e-5])
@pytest.mark.parametrize("length", [20, 100])
def test_coarse_steps_are_no_dropouts(step, length):
    volts = np.round(study().volts[..., :length] / step)
    assert not measure(volts)[..., DROPOUT].any()


def test_a_stretch_that_is_blank_in_every_trial_is_no_dropout():
    volts = study().volts * (SECONDS < 0.6)
    volts[:9, :, 60:] = 0
    assert np.flatnonzero(replace(study(), volts=volts).damage.trials).tolist() == [*range(9)]


def test_a_channel_dead_in_one_subject_does_not_cost_that_subject():
    damage = ruined(study(subjects=np.arange(120) // 10), "zeros", np.s_[:10, 3]).damage
    assert not damage.trials.any() and np.flatnonzero(damage.channels).tolist() == [3]


def test_nothing_but_dead_channels_gets_no_rate():
    with pytest.raises(DataError, match="No sound channel"):
        whitened(ruined(study(), "zeros", np.s_[:]))
    trials = ruined(study(), "zeros", np.s_[:, 2])
    grid = br.Grid(sensors=["Cz"], low_hz=[1], width_hz=[9], start_s=[0], end_s=[0.8])
    with pytest.raises(DataError, match="Only ruined channels would be used: 'Cz'"):
        br.analyze(trials, br.within_subject(trials), grid)
    both = replace(grid, sensors=["Cz", "Pz-Cz"])
    assert br.analyze(trials, br.within_subject(trials), both, permutations=0).best.rate > 0.9


def test_epochs_of_mne_are_screened():
    trials = ruined(study(), "loud", np.s_[:5])
    events = np.c_[np.arange(120) * 100, np.zeros(120, int), trials.labels.astype(int)]
    epochs = mne.EpochsArray(
        trials.volts, mne.create_info(NAMES, 100, "eeg"), events, -0.2, verbose="error"
    )
    read = br.Trials.from_mne(epochs)
    np.testing.assert_array_equal(read.volts, trials.volts[5:])
    assert known.count(read, "absurdly large") == 5


def recording(change):
    values = known.MICROVOLTS.copy()
    change(values)
    return known.raw(values=values)


@pytest.mark.parametrize(
    ("value", "fate"), [(np.nan, "not finite (NaN or infinity)"), (1e8, "absurdly large")]
)
@pytest.mark.parametrize("most_bytes", [0, 2**30])
def test_a_ruined_stretch_of_a_file_costs_its_trial(value, fate, most_bytes, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BYTES_IN_MEMORY", most_bytes)
    raw = recording(lambda values: values[1].put(known.ONSETS[6] + 5, value))
    known.assert_same(br.read_trials(raw, epoch_s=known.EPOCH_S), lost=[6], fate=fate)
    prepared, clean = (
        read_prepared(each, epoch_s=known.EPOCH_S, factors=[2]) for each in (raw, known.raw())
    )
    np.testing.assert_array_equal(prepared.volts[:], np.delete(clean.volts[:], 6, axis=0))


@pytest.mark.parametrize("gain", [np.nan, 1e5])
@pytest.mark.parametrize("channels", [None, ["C3", "T5", "T6"]])
def test_a_ruined_channel_stays_out_of_the_average_reference(gain, channels):
    raw = known.raw(values=known.MICROVOLTS * [[1], [gain], [1], [1]])
    trials = br.read_trials(raw, epoch_s=known.EPOCH_S, reference="average", channels=channels)
    sound = known.VOLTS[:, [0, 2, 3]]
    np.testing.assert_allclose(trials.volts, sound - sound.mean(1, keepdims=True), atol=1e-12)
    with pytest.raises(DataError, match=r"reference has a ruined channel.*'C4'"):
        br.read_trials(raw, epoch_s=known.EPOCH_S, reference=["C4", "T6"], channels=channels)


def test_the_recording_s_own_flat_reference_is_part_of_a_new_one():
    raw = known.raw(values=known.MICROVOLTS * [[1], [0], [1], [1]])
    trials = br.read_trials(raw, epoch_s=known.EPOCH_S, reference="average")
    volts = known.VOLTS * [[1], [0], [1], [1]]
    np.testing.assert_allclose(trials.volts, volts - volts.mean(1, keepdims=True), atol=1e-12)
    assert any("'C4' is zero throughout" in notice for notice in trials.notices)


@pytest.mark.parametrize("levels", [{1: 300}, {1: 0, 2: 0}])
def test_a_railed_channel_or_several_flat_ones_are_no_reference(levels):
    values = known.MICROVOLTS.copy()
    values[list(levels)] = np.c_[list(levels.values())]
    trials = br.read_trials(known.raw(values=values), epoch_s=known.EPOCH_S, reference="average")
    sound = np.delete(known.VOLTS, list(levels), axis=1)
    np.testing.assert_allclose(trials.volts, sound - sound.mean(1, keepdims=True), atol=1e-12)
    assert trials.ruined_channels == {known.CHANNELS[at]: "flat" for at in levels}


def test_a_run_goes_on_without_a_dead_subject_and_a_named_dead_channel(tmp_path):
    for subject, gains in {"ann": [1, 1e5, 1, 1], "bob": [0, 0, 0, 0]}.items():
        raw = known.raw(values=known.MICROVOLTS * np.c_[gains])
        raw.save(tmp_path / f"{subject}_raw.fif", verbose="error")
    config = {
        "data": {"files": str(tmp_path / "{subject}_raw.fif"), "epoch_s": list(known.EPOCH_S)},
        "grid": {"sensors": ["C4", "C3"], "low_hz": 1, "width_hz": 9, "start_s": 0, "end_s": 0.8},
        "permutations": 0,
    }
    results = br.run(config, out=tmp_path / "out", jobs=1, report=False)
    assert results.names == ["ann"] and "flat" in results.failures[0]["error"]
    found = results.analysis()
    assert found["trials"] == 24 and found["best"]["sensor"] == "C3"
    assert any("ruined channels 'C4' (absurdly large)" in notice for notice in found["notices"])

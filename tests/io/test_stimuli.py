"""Items, and the order as presented, from simulated recordings."""

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brainrec as br
from brainrec.data.trials import Presented
from brainrec.errors import BrainrecError, DataError, SettingError
from brainrec.io import read_outline, read_prepared
from brainrec.pipeline.config.data import DataConfig
from tests.io.known import table

RATE, EPOCH_S = 100, (-0.1, 0.6)
NAMES = ["C3", "C4", "Pz", "Oz"]


def recording(labels, *, waves=None, lost=(), extra=(), seed=0):
    """A stimulus a second, in noise of 5 µV. Lost trials have an artefact."""
    volts = np.random.default_rng(seed).normal(0, 5e-6, (len(NAMES), (len(labels) + 4) * RATE))
    onsets = (2 + np.arange(len(labels))) * RATE + 7
    for onset, wave in zip(onsets, [] if waves is None else waves, strict=False):
        volts[:, onset : onset + wave.shape[1]] += wave
    volts[:, onsets[list(lost)] + 20] += 300e-6
    raw = mne.io.RawArray(volts, mne.create_info(NAMES, RATE, "eeg"), verbose="error")
    notes = [*zip(onsets / RATE, labels, strict=True), *extra]
    return raw.set_annotations(mne.Annotations([s for s, _ in notes], 0, [t for _, t in notes]))


def epochs_of(raw, **options):
    events, codes = mne.events_from_annotations(raw, verbose="error")
    return mne.Epochs(raw, events, codes, -0.1, 0.6, preload=True, verbose="error", **options)


def read(raw, folder, name, **options):
    path = folder / name
    if name.endswith("-epo.fif"):
        epochs_of(raw, reject={"eeg": 150e-6}).save(path, verbose="error")
    elif name.endswith(".fif"):
        raw.save(path, verbose="error")
    else:
        raw.export(path, verbose="error")
    return br.read_trials(path, epoch_s=EPOCH_S, reject_volts=150e-6, **options)


def shuffled(names, times, seed=0):
    return np.random.default_rng(seed).permutation(list(names) * times).tolist()


def smooth_waves(count, seed, length=50):
    weights = np.random.default_rng(seed).normal(0, 3e-6, (count, len(NAMES), 4))
    return weights @ np.sin(np.pi * np.outer([1, 2, 3, 4], np.linspace(0, 1, length)))


FILES = pytest.mark.parametrize("name", ["a.edf", "a_raw.fif", "a-epo.fif"])


@pytest.mark.parametrize("real", [False, True])
def test_only_a_true_category_is_recognised(tmp_path, real):
    found = []
    for seed in range(3):
        items = shuffled(range(24), 8, seed)
        waves = smooth_waves(24, seed) + 1.5 * real * smooth_waves(2, 99)[np.arange(24) % 2]
        raw = recording([f"{'ab'[k % 2]}/{k}" for k in items], waves=waves[items], seed=seed)
        trials = read(raw, tmp_path, f"{seed}.edf", labels={"a/*": "a", "b/*": "b"})
        assert len(set(trials.items)) == 24
        found.append(br.analyze(trials).permutation.p_value <= 0.05)
    assert found == [real] * 3
    assert br.analyze(trials.replaced(items=None)).permutation.p_value <= 0.05


def test_items_are_stored_labels_only_where_a_class_has_several():
    labels = shuffled(["11", "12", "21"], 8)
    raw = recording(labels, extra=[(0.5, "1 tablet given to Ann")])
    one_each = br.read_trials(raw, epoch_s=EPOCH_S, labels={11: "a", 21: "b"})
    assert one_each.items is None
    trials = br.read_trials(raw, epoch_s=EPOCH_S, labels={"1*": "a", "2*": "b"})
    assert trials.items[1:].tolist() == labels
    assert "Ann" not in trials.items[0]


def test_items_come_from_a_column():
    labels, pictures = shuffled("ab", 6), [f"{k % 4}.png" for k in range(12)]
    metadata = pd.DataFrame({"picture": pictures, "patchy": [None, *pictures[1:]]})
    epochs = epochs_of(recording(labels), metadata=metadata)
    assert br.Trials.from_mne(epochs, item_column="picture").items.tolist() == pictures
    with pytest.raises(SettingError, match="no column 'pictur'"):
        br.Trials.from_mne(epochs, item_column="pictur")
    with pytest.raises(DataError, match="1 of 12 trials have no patchy"):
        br.Trials.from_mne(epochs, item_column="patchy")


@settings(max_examples=10, deadline=None, derandomize=True)
@given(lost=st.sets(st.integers(0, 59), max_size=20), seed=st.integers(0, 99))
def test_every_stimulus_is_presented_and_nothing_else(lost, seed):
    labels = shuffled("abc", 20, seed)
    extra = [(2.47 + k, "response") for k in range(60)] + [(2.08, labels[0]), (0.5, "cap moved")]
    raw = recording(labels, lost=sorted(lost), extra=extra)
    options = {"epoch_s": EPOCH_S, "labels": ["a", "b"], "reject_volts": 150e-6}
    kept = [k for k, label in enumerate(labels) if label != "c" and k not in lost]
    for trials in (br.read_trials(raw, **options), read_prepared(raw, factors=[2], **options)):
        assert trials.presented.labels.tolist() == labels
        assert trials.presented.positions.tolist() == kept
    assert trials.select([1, 3]).presented.positions.tolist() == [kept[1], kept[3]]
    assert read_outline(raw, **options).presented.labels.tolist() == labels


@pytest.mark.parametrize("trace", ["drop log", "gap"])
def test_stored_epochs_know_what_was_lost(tmp_path, trace):
    labels, lost = shuffled("ab", 10), [3, 4, 11]
    epochs = epochs_of(recording(labels))
    epochs = epochs.drop(lost) if trace == "drop log" else epochs[np.delete(range(20), lost)]
    epochs.decimate(2, verbose="error").save(tmp_path / "a-epo.fif", verbose="error")
    trials = br.read_trials(tmp_path / "a-epo.fif", epoch_s=EPOCH_S)
    assert trials.presented.labels.tolist() == ["" if k in lost else labels[k] for k in range(20)]
    np.testing.assert_allclose(trials.onsets_s, 2.07 + np.delete(range(20), lost))


@pytest.mark.parametrize("step", [1, 10, 71])
def test_events_that_only_count_the_epochs_are_no_onsets(step):
    real = epochs_of(recording(shuffled("ab", 10)))
    events = np.c_[np.arange(20) * step, real.events[:, 1:]]
    made = mne.EpochsArray(real.get_data(), real.info, events, verbose="error").drop([0, 5])
    trials = br.Trials.from_mne(made)
    assert trials.onsets_s is None
    assert np.flatnonzero(trials.presented.labels == "").tolist() == [4]


@FILES
def test_alternation_is_refused_in_spite_of_rejections(tmp_path, name):
    lost = np.random.default_rng(1).choice(120, 36, replace=False)
    trials = read(recording(["a", "b"] * 60, lost=lost), tmp_path, name)
    assert len(trials) == 84
    with pytest.raises(BrainrecError, match="order"):
        br.analyze(trials)


@FILES
def test_carry_over_in_shuffled_pairs_is_not_recognition(tmp_path, name):
    found = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        classes = np.concatenate([rng.permutation(2) for _ in range(100)])
        # Each trial holds a response to the stimulus before it, and none to its own.
        waves = 2 * smooth_waves(2, seed)[np.roll(classes, 1)]
        lost = rng.choice(200, 40, replace=False)
        raw = recording(np.array(["a", "b"])[classes], waves=waves, lost=lost, seed=seed)
        result = br.analyze(read(raw, tmp_path, f"{seed}{name}"))
        assert any("could be guessed in part from" in notice for notice in result.notices)
        found += result.permutation.p_value <= 0.05
    assert found <= 1


@pytest.mark.parametrize("positions", [[0], [0, 3], [-1, 0]])
def test_presented_must_fit_the_trials(positions):
    axis = {"channels": ["Cz"], "rate_hz": RATE, "start_s": 0}
    with pytest.raises(DataError, match="presented does not fit"):
        br.Trials(np.ones((2, 1, 9)), ["a", "b"], **axis, presented=Presented([*"aba"], positions))


def test_a_config_takes_items_from_an_events_table(tmp_path):
    items = shuffled(range(6), 3)
    path = tmp_path / "a.edf"
    recording(["x"] * 18).export(path, verbose="error")
    rows = [(2.07 + at, "ab"[item % 2], f"{item}.png") for at, item in enumerate(items)]
    events = table(tmp_path / "log.tsv", [("onset", "trial_type", "picture"), *rows])
    data = DataConfig(files=str(path), epoch_s=EPOCH_S, events=str(events), item_column="picture")
    trials = read_prepared(data.files, **data.read_options())
    assert trials.items.tolist() == [f"{item}.png" for item in items]

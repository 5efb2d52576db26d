"""An argument of the wrong type gets a refusal with its remedy."""

import mne
import numpy as np
import pytest

import brainrec as br

GRID = br.Grid(sensors=["Cz"], low_hz=[1], width_hz=[8], start_s=[0], end_s=[0.5])
RNG = np.random.default_rng(0)
INFO = mne.create_info(["C3", "Cz"], 100, "eeg")
RAW = mne.io.RawArray(RNG.normal(0, 1e-5, (2, 2600)), INFO, verbose=False)
EVENTS = np.c_[np.arange(1, 25) * 100, np.zeros(24, int), RNG.permutation(24) % 3 + 1]


def test_each_refusal_names_its_remedy(tmp_path):
    epochs = mne.Epochs(RAW, EVENTS, tmin=-0.2, tmax=0.6, verbose=False)
    trials = br.Trials.from_mne(epochs)
    assert trials.labels.tolist() == list(map(str, EVENTS[:, 2]))
    split = br.within_subject(trials)
    result = br.analyze(trials, split, GRID, permutations=0, jobs=1)
    for remedy, call, *arguments in [
        ("from_mne", br.within_subject, epochs),
        ("from_mne", br.analyze, epochs, split, GRID),
        ("from_mne", br.fit_model(trials, split, result).distances, epochs),
        ("from_mne", lambda: br.read_trials(RAW, epoch_s=(0, 0.5), events=EVENTS)),
        ("trials, split, decoder", br.analyze, trials, GRID, split),
        ("dict. Give Grid", br.analyze, trials, split, {"sensors": ["Cz"]}),
        ("what analyze returned", br.fit_model, trials, split, GRID),
        ("fit_model", br.save_model, result, tmp_path / "model.npz"),
        ("plot_ functions", br.write_report, result),
    ]:
        with pytest.raises(br.BrainrecError, match=remedy):
            call(*arguments)

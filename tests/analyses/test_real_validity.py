"""The default split and test on real recordings: two signals, a language effect and a null."""

import numpy as np
import pandas as pd
import pytest

import brainrec as br
from brainrec.io import find_recordings
from scripts.bench.erp import muse

BANDS_AND_WINDOWS = {"low_hz": [0.3, 1], "width_hz": [3, 8], "start_s": [0, 0.2], "end_s": [0.6, 1]}


def test_left_against_right_is_recognised_in_eegmmidb(shared):
    files = sorted((shared / "real/eegmmidb").glob("*.edf"))
    trials = br.read_trials(files, epoch_s=(-0.2, 1), labels=["T1", "T2"])
    sensors = ["T9", "T10", "F7-F8", "T9-T10", "C3", "Cz", "Oz"]
    grid = br.Grid(sensors=sensors, **BANDS_AND_WINDOWS)
    results = [
        br.analyze(trials, br.within_subject(trials, seed=seed), grid, seed=seed, jobs=1)
        for seed in range(10)
    ]
    assert max(result.permutation.p_value for result in results) <= 0.01
    assert np.mean([result.held_out.rate for result in results]) >= 0.8


@pytest.mark.parametrize("subject", range(1, 6))
def test_flicker_codes_are_recognised_in_each_cvep_subject(shared, subject):
    with np.load(shared / f"real/cvep/thielen2021_sub-0{subject}.npz") as stored:
        volts, labels, rate_hz = stored["X"], stored["y"], stored["fs"]
    channels = [f"E{number}" for number in range(volts.shape[1])]
    trials = br.Trials(volts, labels, channels=channels, rate_hz=rate_hz, start_s=0)
    grid = br.Grid(sensors=channels, low_hz=[2, 6], width_hz=[15, 30], start_s=[0], end_s=[4, 10])
    result = br.analyze(trials, br.within_subject(trials), grid, jobs=1)
    assert result.permutation.p_value <= 0.001


@pytest.mark.parametrize(("name", "least_auc"), [("n170", 0.72), ("p300", 0.78)])
def test_the_default_finds_an_erp_in_raw_muse_recordings_whatever_the_seed(shared, name, least_auc):
    volts, labels, runs = muse(shared / "real/muse" / name, None, 0.8)
    axis = {"channels": ["TP9", "AF7", "AF8", "TP10"], "rate_hz": 256, "start_s": -51 / 256}
    trials = br.Trials(volts[:, :4], labels, runs=runs, **axis)
    result = br.analyze(trials, jobs=1)
    assert result.permutation.p_value <= 0.001
    assert result.measures.auc.value >= least_auc
    first, other = (br.cross_validated(trials, seed=seed).folds[0].tests for seed in (0, 9))
    assert np.array_equal(first, other)


def test_the_default_finds_the_n400_with_no_sensors_or_times_given(shared):
    files = find_recordings("sentence_n400_p{subject}-ave.fif", shared / "real/n400")
    trials = br.read_trials(files, epoch_s=(-0.1, 0.9), labels=["Control", "Violation"])
    assert br.analyze(trials, jobs=1).permutation.p_value <= 0.01


def test_n400_is_found_across_subjects(shared):
    trials = br.read_trials(
        find_recordings("sentence_n400_p{subject}-ave.fif", shared / "real/n400"),
        epoch_s=(-0.1, 0.8),
        labels=["Control", "Violation"],
        channels=["CPz", "Cz", "Pz"],
    )
    subjects = sorted(set(trials.subjects))
    split = br.across_subjects(trials, prototypes=subjects[::2], tests=subjects[1::2])
    grid = br.Grid(
        sensors=trials.channels,
        low_hz=[0.1, 0.5],
        width_hz=[5, 10],
        start_s=[0.35, 0.4],
        end_s=[0.6, 0.65],
    )
    result = br.analyze(trials, split, grid, jobs=1)
    assert (result.permutation.scheme, result.permutation.permutations) == (
        "classes_per_subject",
        2**13,
    )
    assert result.permutation.p_value <= 0.05


def test_nothing_is_found_in_the_fixation_phase_of_feis(shared):
    p_values = []
    for path in sorted((shared / "real/feis").glob("*.zip")):
        table = pd.read_csv(path)
        channels = list(table.columns[2:16])
        microvolts = table[channels].to_numpy().reshape(-1, 256, len(channels)).swapaxes(1, 2)
        labels = table["Label"][::256]
        trials = br.Trials(1e-6 * microvolts, labels, channels=channels, rate_hz=256, start_s=0)
        grid = br.Grid(sensors=channels, **BANDS_AND_WINDOWS)
        search = br.analyze(trials, br.within_subject(trials), grid, jobs=1)
        default = br.analyze(trials, permutations=999, jobs=1)
        p_values.append([search.permutation.p_value, default.permutation.p_value])
    assert len(p_values) == 21
    assert np.sum(np.array(p_values) <= 0.05, axis=0).max() <= 3

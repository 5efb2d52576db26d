"""Simulated MEG and intracranial recordings."""

import mne
import numpy as np
import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app
from brainrec.errors import SettingError
from tests.io import known

RATE, EPOCH_S = 100, (-0.1, 0.6)
NOISE = {"mag": 2e-13, "grad": 5e-12, "ref_meg": 1e-11, "eeg": 1e-5, "eog": 2e-5}
NOISE |= {"ecog": 5e-5, "seeg": 3e-5, "dbs": 1e-5}
MEG = ["grad", "grad", "mag"] * 4 + ["ref_meg", "eog"]
DEPTH = ["seeg"] * 8 + ["ecog"] * 3 + ["dbs"]


def saved(folder, kinds, planted=(), seed=0):
    """Three classes, with a response on the planted kinds. T3 and T7 are contacts of one shaft."""
    rng = np.random.default_rng(seed)
    classes, onsets = rng.permutation(np.arange(90) % 3), np.arange(2, 92)
    samples = rng.normal(size=(len(kinds), 94 * RATE))
    waves = rng.normal(size=(3, len(kinds), 1)) * np.hanning(30) * np.isin(kinds, planted)[:, None]
    for onset, number in zip(onsets * RATE, classes, strict=True):
        samples[:, onset + 10 : onset + 40] += waves[number]
    names = [f"T{k + 1}" if kind == "seeg" else f"{kind}{k}" for k, kind in enumerate(kinds)]
    samples *= np.array([NOISE[kind] for kind in kinds])[:, None]
    raw = mne.io.RawArray(samples, mne.create_info(names, RATE, kinds), verbose="error")
    raw.info["bads"] = names[:1]
    raw.set_annotations(mne.Annotations(onsets, 0, np.array(["cat", "dog", "owl"])[classes]))
    raw.save(folder / "study_raw.fif", verbose="error")
    return folder / "study_raw.fif"


STUDIES = pytest.mark.parametrize(
    ("kinds", "planted"),
    [(MEG, ["mag"]), (MEG, ["grad"]), (MEG, []), (DEPTH, ["seeg"]), (DEPTH, [])],
)


@STUDIES
def test_a_signal_is_found_where_it_was_planted(tmp_path, kinds, planted):
    trials = br.read_trials(saved(tmp_path, kinds, planted), epoch_s=EPOCH_S)
    assert list(trials.kinds) == kinds[1:12] and len(trials) == 90
    assert (br.analyze(trials).permutation.p_value <= 0.05) == bool(planted)


def test_meg_keeps_its_units_whatever_is_asked_of_voltages(tmp_path):
    path = saved(tmp_path, MEG)
    trials = br.read_trials(
        path, epoch_s=EPOCH_S, unit="uV", reference="average", reject_volts=1e-6
    )
    stored = mne.io.read_raw(path, verbose="error").get_data()[1:12, 190:260]
    np.testing.assert_array_equal(trials.volts[0], stored)
    assert sum("no EEG or intracranial channel" in notice for notice in trials.notices) == 2
    assert trials.eog.presented.positions.tolist() == list(range(90))


def test_intracranial_channels_are_referenced_and_rejected(tmp_path):
    path = saved(tmp_path, DEPTH)
    plain = br.read_trials(path, epoch_s=EPOCH_S).volts
    expected = plain - plain.mean(axis=1, keepdims=True)
    trials = br.read_trials(path, epoch_s=EPOCH_S, reference="average", reject_volts=250e-6)
    small = np.ptp(expected, axis=2).max(axis=1) <= 250e-6
    assert 0 < small.sum() < 90
    np.testing.assert_allclose(trials.volts, expected[small], atol=1e-15)


def test_beside_eeg_other_kinds_are_read_when_named(tmp_path):
    path = saved(tmp_path, MEG + ["eeg"] * 3, ["mag"])
    trials = br.read_trials(path, epoch_s=EPOCH_S)
    assert trials.kinds == ("eeg",) * 3
    assert any("`channels: [eeg, meg]`" in notice for notice in trials.notices)
    both = br.read_trials(path, epoch_s=EPOCH_S, channels=["eeg", "meg"])
    assert list(both.kinds) == ["eeg"] * 3 + MEG[1:12]
    assert br.analyze(both).permutation.p_value <= 0.05
    assert br.read_trials(path, epoch_s=EPOCH_S, channels="mag").kinds == ("mag",) * 4
    with pytest.raises(SettingError, match="no good channel of that kind"):
        br.read_trials(path, epoch_s=EPOCH_S, channels="ecog")


@pytest.mark.parametrize(("kinds", "planted"), [(MEG, ["mag"]), (MEG, []), (DEPTH, ["seeg"])])
def test_a_run_needs_no_config(tmp_path, kinds, planted):
    out = tmp_path / "results"
    done = CliRunner().invoke(app, ["run", str(saved(tmp_path, kinds, planted)), "--out", str(out)])
    assert done.exit_code == 0
    assert (br.load_results(out).analysis().permutation.p_value <= 0.05) == bool(planted)


def test_bids_tells_the_contacts_t3_and_t7_apart(tmp_path):
    names = ["T3", "T4", "T7", "T8"]
    path = known.save(tmp_path, known.edf(channels=known.signals(names)), "sub-1_task-a_ieeg.edf")
    rows = [(name, "SEEG", "bad" if name == "T3" else "good") for name in names]
    known.table(tmp_path / "sub-1_task-a_channels.tsv", [("name", "type", "status"), *rows])
    trials = br.read_trials(path, epoch_s=known.EPOCH_S)
    assert trials.channels == ("T4", "T7", "T8")
    np.testing.assert_allclose(trials.volts, known.VOLTS[:, 1:], atol=1e-10)

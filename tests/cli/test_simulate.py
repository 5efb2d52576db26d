import json
from dataclasses import fields

import numpy as np
import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app

SMALL = "--classes 8 --trials 6 --rate-hz 100 --epoch-s -0.2,1.5 --channels C4,T6,Fp1"


def simulate(folder, more=""):
    return CliRunner().invoke(app, ["simulate", str(folder), *f"{SMALL} {more}".split()])


def test_files_hold_the_trials_that_are_simulated_in_memory(tmp_path):
    assert simulate(tmp_path, "--runs 2 --eog").exit_code == 0
    settings = json.loads((tmp_path / "truth.json").read_text())["settings"]
    made = br.simulate_trials(br.Simulation(**settings))
    files = sorted(tmp_path.glob("*.edf"))
    read = br.read_trials(files, epoch_s=(-0.2, 1.5), channels=made.channels)
    assert (len(files), read.kinds[-2:]) == (2, ("eog", "eog"))
    assert read.labels.tolist() == made.labels.tolist()
    np.testing.assert_allclose(read.volts, made.volts, atol=1e-8)
    np.testing.assert_allclose(read.durations_s, made.durations_s)
    for sentence, words in made.words.items():
        np.testing.assert_allclose(read.words[sentence], words, atol=1e-3)


@pytest.mark.parametrize("more", ["", "--stimuli pictures --subjects 2 --runs 2"])
def test_its_one_config_runs_and_finds_the_signal(tmp_path, more):
    assert simulate(tmp_path / "study", f"--signal 2 {more}").exit_code == 0
    (config,) = (tmp_path / "study").glob("*.yaml")
    options = ["--out", str(tmp_path / "out"), "--jobs", "1", "--set", "permutations=199"]
    ran = CliRunner().invoke(app, ["run", str(config), *options])
    assert ran.exit_code == 0, ran.output
    for analysis in json.loads((tmp_path / "out/results.json").read_text())["analyses"]:
        assert analysis["permutation"]["p_value"] <= 0.01
        assert len(analysis["controls"]) == 4


@pytest.mark.parametrize("name", ["s01.edf", "mine.yaml", "truth.json"])
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    refused = simulate(tmp_path)
    assert refused.exit_code == 1
    assert name in refused.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("bad", ["--signal much", "--band-hz 3", "--rate-hz 62.5", "--order any"])
def test_a_bad_option_is_named_and_nothing_is_written(tmp_path, bad):
    refused = simulate(tmp_path / "study", bad)
    assert refused.exit_code == 1
    assert bad.split()[0][2:].split("-")[0] in refused.output
    assert not (tmp_path / "study").exists()


def test_every_setting_is_an_option():
    shown = CliRunner().invoke(app, ["simulate", "--help"]).output
    assert all(f"--{each.name.replace('_', '-')} " in shown for each in fields(br.Simulation))

import csv

import edfio
import numpy as np
import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app
from brainrec.decoders.grid import whitened_grid

LABELS = {"1": "cat", "2": "=dog", "3": "owl"}
CHANNELS = ["C3", "Cz", "C4"]


def record(path, seed, *, codes="123" * 8, rate_hz=100, channels=CHANNELS, text=None):
    """A sine wave of the code's own frequency follows each event."""
    rng = np.random.default_rng(seed)
    codes, seconds = rng.permutation(list(codes)), np.arange(2 * rate_hz) / rate_hz
    waves = np.hstack([np.sin(2 * np.pi * 3 * int(code) * seconds) for code in ["0", *codes]])
    signals = [
        edfio.EdfSignal(
            size * waves + rng.normal(size=len(waves)), rate_hz, label=name, physical_dimension="uV"
        )
        for name, size in zip(channels, (1, 2, -1), strict=False)
    ]
    events = [edfio.EdfAnnotation(2 * (k + 1), None, text or code) for k, code in enumerate(codes)]
    edfio.Edf(signals, annotations=events).write(path)
    return [LABELS[code] for code in codes]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    record(folder / "old.edf", 0)
    reading = {"epoch_s": (-0.2, 1), "labels": LABELS}
    trials = br.read_trials(folder / "old.edf", **reading)
    split = br.within_subject(trials)
    result = br.analyze(trials, split, whitened_grid(100, (-0.2, 1)), permutations=0, jobs=1)
    (folder / "models").mkdir()
    br.save_model(br.fit_model(trials, split, result, reading=reading), folder / "models/one.npz")
    return folder


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)])


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_each_trial_of_each_file_is_ranked(study, tmp_path):
    shown = record(tmp_path / "a.edf", 1) + record(tmp_path / "b.edf", 2, codes="13")
    done = predict(study / "models/one.npz", tmp_path, "--out", tmp_path / "ranks.csv")
    assert "26 of 26 (100%)" in done.output
    rows = table(tmp_path / "ranks.csv")
    assert [row["predicted"] for row in rows] == [name.replace("=", "'=") for name in shown]
    assert [row["file"][-5:] for row in rows] == ["a.edf"] * 24 + ["b.edf"] * 2
    assert float(rows[0]["onset_s"]) == 2
    assert all(
        float(r["distance_1"]) < float(r["distance_2"]) < float(r["distance_3"]) for r in rows
    )


def test_trials_in_the_prototypes_are_not_scored(study):
    output = predict(study, study / "old.edf").output
    assert "12 trials are in the model's prototypes" in output
    assert "12 of 12" in output
    assert "3 of 3" in predict(study, study / "old.edf", "--average").output


def test_another_rate_and_some_of_the_classes(study, tmp_path):
    record(tmp_path / "new.edf", 1, codes="1313", rate_hz=256)
    output = predict(study, tmp_path / "new.edf", "--memory", 10).output
    assert "resampled from 256 Hz to the model's 100 Hz" in output
    assert "4 of 4" in output


def test_trials_of_unknown_class(study, tmp_path):
    shown = record(tmp_path / "new.edf", 1, text="trial")
    refused = predict(study, tmp_path / "new.edf")
    assert refused.exit_code == 1
    assert "'trial'" in refused.output and "--labels" in refused.output
    output = predict(study, tmp_path / "new.edf", "--labels", "trial", "--top", 1).output
    assert [line.split("-> ")[1] for line in output.splitlines()[2:26]] == list(map(repr, shown))
    assert "recognised" not in output


@pytest.mark.parametrize(
    ("recording", "options", "cause"),
    [
        ({"channels": ["C3", "Cz"]}, [], "new.edf has no channel 'C4'"),
        ({"rate_hz": 50}, [], "new.edf: The trials' rate of 50 Hz is too low"),
        ({}, ["--set", "data.epoch_s=[0,2]"], "are the model's"),
        ({}, ["--set", "data.unit=furlongs"], "furlongs"),
        ({}, ["--memory", "0"], "--memory"),
        ({}, ["--out", __file__], "not overwritten"),
    ],
)
def test_refusals_name_their_cause(study, tmp_path, recording, options, cause):
    record(tmp_path / "new.edf", 1, **recording)
    refused = predict(study, tmp_path / "new.edf", *options)
    assert (refused.exit_code, refused.output.count("Error:")) == (1, 1)
    assert cause in refused.output


def test_unequal_classes_get_the_balanced_rate(study, tmp_path):
    # The 18 cats are recognised, and the two so-called owls, which are cats too, are not.
    record(tmp_path / "a.edf", 1, codes="1" * 18)
    record(tmp_path / "b.edf", 2, codes="11", text="3")
    output = predict(study, tmp_path).output
    assert "The balanced rate is 50%" in output and "18 of 20" in output


def test_a_one_channel_model_knows_its_recording_under_another_reference(study, tmp_path):
    reading = {"epoch_s": (-0.2, 1), "labels": LABELS}
    trials = br.read_trials(study / "old.edf", **reading)
    split = br.within_subject(trials)
    grid = br.Grid(sensors=["Cz"], low_hz=[1], width_hz=[10], start_s=[0], end_s=[1])
    result = br.analyze(trials, split, grid, permutations=0, jobs=1)
    br.save_model(br.fit_model(trials, split, result, reading=reading), tmp_path / "model.npz")
    output = predict(tmp_path / "model.npz", study / "old.edf", "--set", "data.reference=C3").output
    assert "12 trials are in the model's prototypes" in output

"""Other people's files, and the awkward ones, where they are at hand."""

import csv

import mne
import numpy as np
import pyedflib
import pytest

from brainrec.data.channels import tidy_name
from brainrec.errors import BrainrecError
from brainrec.io import read_trials
from brainrec.io.guess_config import starter_config
from brainrec.pipeline.inspection import inspect_data
from tests.io.known import table

REFUSED = {"unit_blank": "missing", "names_repeated": "'C4' is repeated", "truncated": "shorter"}


def test_every_awkward_case_has_its_stated_outcome(shared):
    folder = shared / "awkward"
    with np.load(folder / "expected.npz") as stored:
        expected = dict(stored)
    cases = list(csv.DictReader((folder / "cases.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(cases) >= 26
    for case in cases:
        files, names = (
            [folder / name for name in case["file"].split()],
            folder / case["case"] / "labels.tsv",
        )
        options = {
            "epoch_s": (0, 1.5),
            "labels": names if names.exists() else expected["classes"],
            "events": "events.tsv" if case["labels_from"].startswith("events.tsv") else None,
        }
        if case["outcome"].startswith("refuse"):
            with pytest.raises(BrainrecError, match=REFUSED[case["case"]]):
                read_trials(files, **options)
            if case["case"] != "unit_blank":
                continue
            options["unit"] = "uV"
        trials = read_trials(files, **options)
        kept = np.delete(np.arange(48), [int(at) for at in case["lost_trials"].split()])
        assert trials.labels.tolist() == expected["labels"][kept].tolist(), case["case"]
        assert np.abs(trials.volts - expected["epochs"][kept]).max() < 1e-8, case["case"]
        assert sum(row.trials for row in trials.account) == 48


def test_every_public_file_is_described_but_the_one_without_signals(shared):
    paths = [
        p for p in (shared / "public-files").glob("*/*") if p.suffix in (".edf", ".bdf", ".vhdr")
    ]
    refusals = {p.name: str(error) for p in paths for error in inspect_data(p).refusals}
    assert len(paths) == 16
    assert list(refusals) == ["SC4001EC-Hypnogram.edf"]
    assert "only annotations" in refusals["SC4001EC-Hypnogram.edf"]


def independently(path):
    """The name, rate and volts of a few channels; from MNE where pyEDFlib rejects the file."""
    if path.suffix != ".vhdr":
        try:
            with pyedflib.EdfReader(str(path)) as file:
                scales = [
                    {"uV": 1e-6, "V": 1}.get(file.getPhysicalDimension(n))
                    for n in range(file.signals_in_file)
                ]
                return [
                    (file.getLabel(n), file.getSampleFrequency(n), file.readSignal(n) * scale)
                    for n, scale in enumerate(scales[:5])
                    if scale
                ]
        except OSError:
            pass
    raw = mne.io.read_raw(path, preload=True, verbose="error")
    return [(name, raw.info["sfreq"], raw.get_data([name])[0]) for name in raw.ch_names[:3]]


def test_public_files_agree_with_another_reader(shared, tmp_path):
    events = table(tmp_path / "events.tsv", [("onset", "label"), (0.25, "a"), (0.5, "b")])
    compared = set()
    for path in (shared / "public-files").glob("*/*"):
        if path.suffix not in (".edf", ".bdf", ".vhdr") or "Hypnogram" in path.name:
            continue
        for name, rate, volts in independently(path):
            if rate < 10 or (tidy_name(name).startswith("F1") and "duplicate" in path.name):
                continue
            trials = read_trials(path, epoch_s=(0, 0.4), events=events, channels=[name])
            expected = [volts[round(s * rate) :][: round(0.4 * rate)] for s in (0.25, 0.5)]
            np.testing.assert_allclose(trials.volts[:, 0], expected, atol=1e-10, err_msg=path.name)
            compared.add(path.name)
    assert len(compared) == 15


def test_motor_runs_are_one_subject_s_left_against_right(shared):
    starter = starter_config(shared / "real" / "eegmmidb")
    data = starter.config["data"]
    assert (data["labels"], starter.doubt) == (["T1", "T2"], None)
    assert any("left out" in choice and "'T0'" in choice for choice in starter.choices)
    trials = read_trials(**data)
    assert (len(trials), set(trials.subjects), len(set(trials.runs))) == (90, {"S001"}, 6)

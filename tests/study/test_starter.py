import edfio
import pytest

from brainrec.eeg.read import find_recordings, read_trials
from brainrec.study.config.data import DataConfig
from brainrec.study.starter import starter_config
from tests.eeg.read import known
from tests.eeg.read.known import CLASSES, TRIALS, edf, notes, save


def read(starter):
    data = DataConfig(**starter.config["data"])
    return read_trials(data.files, **data.read_options())


@pytest.mark.parametrize(
    ("names", "owners"),
    [
        (["run-1", "run-2"], [(None, None)] * 2),
        (["S001R03", "S001R04", "S002R03"], [("S001", None), ("S001", None), ("S002", None)]),
        (["alice", "bob"], [("alice", None), ("bob", None)]),
        (["01", "02"], [("01", None), ("02", None)]),
        (["al_run1", "al_run2", "bo_run1"], [("al", None), ("al", None), ("bo", None)]),
        (["p1/eeg", "p2/eeg"], [("p1", None), ("p2", None)]),
        (["s1_pictures", "s1_words"], [("s1", "pictures"), ("s1", "words")]),
    ],
)
def test_files_are_one_subject_s_only_on_evidence(tmp_path, names, owners):
    for name in names:
        save(tmp_path / "study [1]", edf(), f"{name}.edf")
    files = starter_config(tmp_path / "study [1]").config["data"]["files"]
    assert [(r.subject, r.condition) for r in find_recordings(files)] == owners


@pytest.mark.parametrize(
    ("codes", "subjects"), [(["A7", "A7"], 1), (["A7", "B2"], 2), (["anon", "anon"], 2)]
)
def test_headers_are_evidence_unless_anonymised(tmp_path, codes, subjects):
    for name, code in zip(["monday", "tuesday"], codes, strict=True):
        save(tmp_path, edf(patient=edfio.Patient(code=code)), f"{name}.edf")
    assert len(set(read(starter_config(tmp_path)).subjects)) == subjects


def test_labels_and_epoch_come_from_the_events(tmp_path):
    fixation = notes([(onset - 0.3, "fixation") for onset, _ in TRIALS])
    starter = starter_config(save(tmp_path, edf(annotations=notes(duration=0.9), extra=fixation)))
    assert starter.config["data"]["labels"] == CLASSES
    assert starter.config["data"]["epoch_s"] == [-0.2, 1.2]
    assert any("left out" in choice and "'fixation'" in choice for choice in starter.choices)
    assert (starter.doubt, len(read(starter))) == (None, 24)


def test_the_epoch_ends_before_the_next_trial_s_baseline(tmp_path):
    end_s = starter_config(save(tmp_path, edf())).config["data"]["epoch_s"][1]
    assert 1.2 <= end_s <= 1.4


def test_tables_beside_the_recording_are_used(tmp_path):
    save(tmp_path, edf(annotations=[]))
    known.events_table(tmp_path / "study_events.tsv")
    known.table(
        tmp_path / "labels.tsv",
        [("label", "class"), *zip(CLASSES, ["a", "b", "rest"], strict=True)],
    )
    assert set(read(starter_config(tmp_path)).labels) == {"a", "b", "rest"}


@pytest.mark.parametrize(
    ("channels", "doubt"),
    [(known.signals(unit=""), "is a guess"), (known.signals(["C4", "C4", "T5", "T6"]), "repeated")],
)
def test_a_guess_is_a_doubt_but_the_config_runs(tmp_path, channels, doubt):
    starter = starter_config(save(tmp_path, edf(channels=channels)))
    assert doubt in starter.doubt
    assert len(read(starter)) == 24


def test_single_trials_are_compared_across_subjects(tmp_path):
    for name in ("s1", "s2", "s3"):
        save(tmp_path, edf(annotations=notes([(1, "a"), (5, "b")])), f"{name}.edf")
    split = starter_config(tmp_path).config["split"]
    assert split == {"kind": "across_subjects", "prototypes": ["s1", "s3"], "tests": ["s2"]}

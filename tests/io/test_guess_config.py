import edfio
import numpy as np
import pytest

import brainrec as br
from brainrec.io import find_recordings, read_trials
from brainrec.io.guess_config import starter_config
from brainrec.pipeline.config.data import DataConfig
from tests.io import known
from tests.io.known import CLASSES, TRIALS, edf, notes, save
from tests.runs import command, write_recording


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
        (["ann-epo", "bob-epo"], [("ann", None), ("bob", None)]),
        (["ann_raw", "bob_raw_sss"], [("ann", None), ("bob", None)]),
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
    assert split == {"by": "subjects"}


def test_patient_codes_and_notes_are_not_in_the_starter(tmp_path):
    remark = notes([(0.1, "Ann slept badly")])
    for name, code in {"a": "Doe-1961", "b": "Roe-1975", "c": "Doe-1961"}.items():
        save(tmp_path, edf(patient=edfio.Patient(code=code), extra=remark), f"{name}.edf")
    starter = starter_config(tmp_path)
    subjects = [r.subject for r in find_recordings(starter.config["data"]["files"])]
    assert subjects == ["subject-01", "subject-02", "subject-01"]
    assert "Notes left out (too rare): 1." in starter.comments
    assert not any(word in starter.comments + str(starter.config) for word in ("oe-19", "slept"))


@pytest.mark.parametrize(
    ("step_s", "duration_s", "labels", "end_s"),
    [(0.1, None, "ab", 1), (0.5, 0.1, "ab", 1), (0.4, None, CLASSES, 1), (1.2, 1.2, "ab", 1.5)],
)
def test_the_epoch_reaches_past_the_next_stimulus(tmp_path, step_s, duration_s, labels, end_s):
    order = np.random.default_rng(0).permutation(list(labels) * 10).tolist()
    trials = notes([(1 + step_s * at, text) for at, text in enumerate(order)], duration_s)
    starter = starter_config(save(tmp_path, edf(annotations=trials)))
    assert starter.config["data"]["epoch_s"] == [-0.2, end_s]
    assert "overlaps the next trial" in starter.comments.replace("\n# ", " ")


def test_an_overlap_does_not_cost_the_last_trial(tmp_path):
    trials = notes([(1.6 + 1.6 * at, text) for at, (_, text) in enumerate(TRIALS)], 1.5)
    starter = starter_config(save(tmp_path, edf(annotations=trials)))
    assert (starter.config["data"]["epoch_s"], len(read(starter))) == ([-0.2, 1.6], 24)


def test_a_table_of_names_tells_responses_from_stimuli(tmp_path):
    presses = notes([(s + 0.3, "89"[at % 5 < 2]) for at, (s, _) in enumerate(TRIALS)])
    save(tmp_path, edf(extra=presses))
    assert "take turns" in starter_config(tmp_path).doubt
    names = [("8", "button left"), ("9", "button right"), *zip(CLASSES, "abc", strict=True)]
    known.table(tmp_path / "labels.tsv", [("label", "class"), *names])
    starter = starter_config(tmp_path)
    assert (set(read(starter).labels), starter.doubt) == (set("abc"), None)


def test_an_oddball_with_three_classes_runs_unasked(tmp_path):
    rng = np.random.default_rng(0)
    order = rng.permutation(np.repeat([0, 1, 2], [240, 30, 30]))
    values = rng.normal(0, 10, (1, 125 * known.RATE))
    for at, label in enumerate(order):
        values[0, 160 + 40 * at :][:20] += (0, 20, -20)[label] * np.hanning(20)
    trials = notes([(1 + 0.4 * at, f"S{label}") for at, label in enumerate(order)])
    path = save(tmp_path, edf(channels=known.signals(["Pz"], values=values), annotations=trials))
    quick = {"review.controls": [], "review.other_splits": 0, "permutations": 199}
    found = br.run(path, out=tmp_path / "out", overrides=quick, jobs=1, report=False).analysis()
    assert (found["classes"], found["permutation"]["p_value"]) == (3, 0.005)
    assert found["held_out"]["rate"] > 0.7


def test_several_files_are_run_as_their_folder_would_be(tmp_path):
    for seed, name in enumerate(["one/ann.edf", "one/bob.edf", "one/cy.edf", "two/di.edf"]):
        write_recording(tmp_path / name, seed=seed)
    log = save(tmp_path, "nothing", "one/log.txt")
    files = [tmp_path / "one/ann.edf", tmp_path / "one/bob.edf", log]
    quick = {"grid.sensors": "Cz", "permutations": 0}
    results = br.run(files, out=tmp_path / "out", overrides=quick, jobs=1, report=False)
    assert [analysis["subject"] for analysis in results.analyses] == ["ann", "bob"]
    assert "Passed over, as no recordings: 'log.txt'." in results.content["choices"]
    shown = command(files[0], tmp_path / "two", "--dry-run")
    assert (shown.exit_code, "2 subjects" in shown.output) == (0, True)
    assert "missing.edf" in command(files[0], tmp_path / "missing.edf").stderr
    assert "Give one config" in command(files[0], tmp_path / "study.yaml").stderr


@pytest.mark.parametrize(
    "channels", [known.signals(unit=""), known.signals(["C4", "C4", "T5", "T6"])]
)
def test_a_dry_run_that_refuses_writes_nothing(tmp_path, monkeypatch, channels):
    monkeypatch.chdir(tmp_path)
    path = save(tmp_path, edf(channels=channels))
    refused = command(path, "--dry-run")
    assert (refused.exit_code, "brainrec inspect" in refused.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == [path]

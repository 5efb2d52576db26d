import pytest

from brainrec.errors import BrainrecError
from brainrec.io import find_recordings, input_files, read_trials
from tests.io import known
from tests.io.known import EPOCH_S, TRIALS, assert_same, edf, save


def found(folder, names, files):
    for name in names:
        save(folder, b"", name)
    return [(r.subject, r.condition, r.run) for r in find_recordings(files, folder)]


def test_a_folder_s_runs_come_in_numerical_order_without_companions(tmp_path):
    names = [
        "run10.EDF",
        "run2.vhdr",
        "run2.eeg",
        "._run2.vhdr",
        "x_raw.fif",
        "run2.dat",
        "a.txt",
    ]
    for files in (".", "*"):
        assert [run for *_, run in found(tmp_path, names, files)] == ["run2", "run10", "x_raw"]


def test_placeholders_name_subject_condition_and_run(tmp_path):
    names = [
        "ann/ann_words_1.edf",
        "ann/ann_pictures_1.edf",
        "bo/bo_words_2.edf",
        "bo/x_words_2.edf",
    ]
    assert found(tmp_path / "data [new]", names, "{subject}/{subject}_{condition}_{run}.edf") == [
        ("ann", "pictures", "pictures/1"),
        ("ann", "words", "words/1"),
        ("bo", "words", "2"),
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("stdy.edf", "Did you mean 'study.edf'"),
        ("{subjcet}.edf", "Did you mean 'subject'"),
        (["study.edf", "*.edf"], "listed 2 times"),
        ([], "empty"),
    ],
)
def test_wrong_files_are_refused(tmp_path, files, message):
    with pytest.raises(BrainrecError, match=message):
        found(tmp_path, ["study.edf"], files)


def test_bids_gives_subjects_tasks_runs_events_and_bad_channels(tmp_path):
    for subject in ("01", "02"):
        stem = f"sub-{subject}/ses-a/eeg/sub-{subject}_ses-a_task-listen"
        save(
            tmp_path, edf(channels=known.signals(unit=""), annotations=[]), f"{stem}_run-1_eeg.edf"
        )
        rows = [(name, "EEG", "µV", "good") for name in ("C3", "T5", "T6")]
        rows.append(("C4", "EEG", "µV", "bad" if subject == "02" else "good"))
        known.table(tmp_path / f"{stem}_channels.tsv", [("name", "type", "units", "status"), *rows])
    save(tmp_path, b"", "derivatives/sub-01/eeg/sub-01_task-listen_eeg.edf")
    inherited = known.events_table(tmp_path / "task-listen_events.tsv")
    assert_same(read_trials(tmp_path / "sub-01", epoch_s=EPOCH_S))
    trials = read_trials(tmp_path, epoch_s=EPOCH_S)
    assert trials.channels == ("C3", "T5", "T6")
    assert trials.subjects.tolist() == ["01"] * 24 + ["02"] * 24
    assert (set(trials.conditions), set(trials.runs)) == ({"listen"}, {"ses-a_run-1"})
    assert inherited in input_files(tmp_path)


def test_each_run_gets_its_own_events(tmp_path):
    halves = {"run1": TRIALS[:12], "run2": TRIALS[12:]}
    for name, rows in halves.items():
        save(tmp_path, edf(annotations=[]), f"{name}.edf")
        known.table(tmp_path / f"{name}_log.tsv", [("onset", "label"), *rows])
    rows = [(*row, f"{name}.edf") for name, rows in halves.items() for row in rows]
    known.table(tmp_path / "all.tsv", [("onset", "label", "file"), *rows])
    for events in (
        "{stem}_log.tsv",
        "run{run}_log.tsv",
        "all.tsv",
        ["run1_log.tsv", "run2_log.tsv"],
    ):
        assert_same(read_trials(tmp_path / "run{run}.edf", epoch_s=EPOCH_S, events=events))
    with pytest.raises(BrainrecError, match="the same events"):
        read_trials(tmp_path, epoch_s=EPOCH_S, events="run1_log.tsv")
    save(tmp_path, edf(annotations=[]), "run3.edf")
    with pytest.raises(BrainrecError, match=r"no row for .*run3"):
        read_trials(tmp_path, epoch_s=EPOCH_S, events="all.tsv")

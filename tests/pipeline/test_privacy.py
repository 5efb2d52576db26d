"""What a clinic's files say of a person reaches no file of a results folder."""

import datetime

import edfio
import mne
import pytest

import brainrec as br
from tests.runs import LABELS, holders, write_recording

SECRETS = ("4471923", "Quillfeather", "Ottoline", "Brackenridge", "lamotrigine", "1961-")
NOTE = "Ottoline took her lamotrigine"


def clinical(path, seed, code, *, events=True):
    write_recording(path, seed=seed)
    edf = edfio.read_edf(path, lazy_load_data=False)
    born = datetime.date(1961, 3, 9)
    edf.patient = edfio.Patient(code=code, name="Ottoline_Quillfeather", birthdate=born)
    edf.recording = edfio.Recording(investigator_technician_code="Brackenridge")
    notes = [edfio.EdfAnnotation(0.1, None, NOTE), edfio.EdfAnnotation(9.3, 0.2, f"BAD {NOTE}")]
    edf.set_annotations([*(edf.annotations if events else ()), *notes])
    edf.write(path)


def assert_private(results):
    assert {secret: holders(results.folder, secret) for secret in SECRETS} == {
        secret: [] for secret in SECRETS
    }


@pytest.mark.parametrize("suffix", ["edf", "fif"])
def test_subjects_told_apart_by_their_headers(tmp_path, suffix):
    for seed, day in enumerate(("monday", "friday")):
        clinical(path := tmp_path / f"data/{day}.edf", seed, f"MRN-4471923{seed}")
        if suffix == "fif":
            raw = mne.io.read_raw_edf(path, preload=True, verbose="error")
            raw.save(path.with_name(f"{day}_raw.fif"), verbose="error")
            path.unlink()
    results = br.run(tmp_path / "data", out=tmp_path / "out", jobs=1)
    assert len(results.names) == 2
    assert_private(results)


@pytest.mark.parametrize("labels", [None, LABELS])
def test_failed_subjects(tmp_path, labels):
    for seed in range(3):
        clinical(tmp_path / f"s{seed}.edf", seed, f"MRN-4471923{seed}", events=seed != 1)
    (tmp_path / "s2.edf").write_bytes((tmp_path / "s2.edf").read_bytes()[:300])
    data = {"files": tmp_path / "{subject}.edf", "epoch_s": [-0.2, 0.8], "labels": labels}
    results = br.run({"data": data, "permutations": 99}, out=tmp_path / "out", jobs=1)
    assert [failure["name"] for failure in results.failures] == ["s1", "s2"]
    assert_private(results)

"""Downloads are mocked, and serve made-up files: no test touches the network."""

import subprocess
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from unittest.mock import create_autospec

import mne
import numpy as np
import pytest

import brainrec as br
from brainrec.records import checksum
from scripts import get_data

VOLTS = np.random.default_rng(0).normal(0, 1e-5, (6, 2, 48)).astype(np.float32)
CODES = np.array([2, 0, 1, 1, 2, 0], np.uint8)


@pytest.fixture
def originals(tmp_path, monkeypatch):
    """A made-up file of each data set, which the script is told to expect."""
    folder = tmp_path / "originals"
    folder.mkdir()
    (folder / "S001R03.edf").write_bytes(b"made up")
    np.savez(folder / "one.npz", X=VOLTS, y=CODES, fs=240)
    for name, file in {"eegmmidb": "S001R03.edf", "cvep": "one.npz"}.items():
        expected = replace(get_data.DATA_SETS[name], checksums={file: checksum(folder / file)})
        monkeypatch.setitem(get_data.DATA_SETS, name, expected)
    return folder


@pytest.fixture(autouse=True)
def makers(monkeypatch):
    physionet, pip = map(create_autospec, (mne.datasets.eegbci.load_data, subprocess.run))
    monkeypatch.setattr(mne.datasets.eegbci, "load_data", physionet)
    monkeypatch.setattr(get_data.subprocess, "run", pip)
    return physionet, pip


def serve(original, folder):
    (folder / "deep").mkdir(parents=True)
    (folder / "deep" / original.name).write_bytes(original.read_bytes())


def test_eegmmidb_comes_through_mne_without_changing_its_settings(originals, makers, tmp_path):
    makers[0].side_effect = lambda *_, path, update_path: serve(originals / "S001R03.edf", path)
    get_data.main(["eegmmidb", "--into", str(tmp_path / "data")])
    assert makers[0].call_args.args == (1, [int(name[5:7]) for name in get_data.EEGMMIDB])
    assert makers[0].call_args.kwargs["update_path"] is False
    assert [path.name for path in (tmp_path / "data").rglob("*")] == ["eegmmidb", "S001R03.edf"]


def test_cvep_comes_through_pip_and_is_read_back_unchanged(originals, makers, tmp_path):
    makers[1].side_effect = lambda command, check: serve(originals / "one.npz", Path(command[-2]))
    get_data.main(["cvep", "--into", str(tmp_path)])
    assert makers[1].call_args.args[0][-1] == "pyntbci==1.8.3"
    trials = br.read_trials(tmp_path / "cvep/one-epo.fif", epoch_s=(0, 0.2), labels="code *")
    np.testing.assert_array_equal(trials.volts, VOLTS)
    assert trials.labels.tolist() == [f"code 0{code}" for code in CODES]


def test_a_local_copy_needs_no_download_and_is_never_overwritten(originals, makers, tmp_path):
    arguments = ["eegmmidb", "--from", str(originals), "--into", str(tmp_path)]
    get_data.main(arguments)
    saved = tmp_path / "eegmmidb/S001R03.edf"
    assert saved.read_bytes() == b"made up"
    saved.write_bytes(b"edited")
    get_data.main(arguments)
    assert saved.read_bytes() == b"edited"
    assert not makers[0].called


@pytest.mark.parametrize(
    ("fault", "message"), [("offline", "--from"), ("absent", "There is no"), ("cut", "differs")]
)
def test_a_failure_gives_one_message_and_leaves_nothing(originals, makers, fault, message):
    makers[0].side_effect = ConnectionError("no route")
    (originals / "S001R03.edf").write_bytes(b"made")
    copy = {
        "offline": [],
        "absent": ["--from", "no-such-folder"],
        "cut": ["--from", str(originals)],
    }
    with pytest.raises(SystemExit, match=message):
        get_data.main(["eegmmidb", "--into", str(originals / "data"), *copy[fault]])
    assert not list((originals / "data").iterdir())


@pytest.fixture
def github(tmp_path, monkeypatch):
    """A local server that redirects to one made-up hearing, as GitHub does to a raw file."""
    rng, original = np.random.default_rng(0), tmp_path / "DTU_S1_000.npz"
    np.savez(original, eeg=rng.normal(size=(3200, 64)), envelope=rng.random((3200, 1)))

    class Handler(BaseHTTPRequestHandler):
        sent = original.read_bytes()

        def do_GET(self):
            found = self.path == f"/evaluation_datasets/DTU/{original.name}"
            self.send_response(200 if found else 302 if self.path.startswith("/raw/") else 404)
            self.send_header("Location", self.path.removeprefix("/raw"))
            self.send_header("Content-Length", original.stat().st_size if found else 0)
            self.end_headers()
            self.wfile.write(self.sent if found else b"")

    checksums = {original.name: checksum(original)}
    expected = replace(get_data.DATA_SETS["speech"], checksums=checksums)
    monkeypatch.setitem(get_data.DATA_SETS, "speech", expected)
    monkeypatch.setattr(get_data, "SPEECH", checksums)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(get_data, "VLAAI", f"http://127.0.0.1:{server.server_port}/raw")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield Handler
        server.shutdown()


def test_speech_is_fetched_and_read_back_in_volts(github, tmp_path):
    get_data.main(["speech", "--into", str(tmp_path)])
    trials = br.read_trials(tmp_path / "speech/*.fif", epoch_s=(0, 50), labels="story")
    with np.load(tmp_path / "DTU_S1_000.npz") as original:
        np.testing.assert_allclose(trials.volts[0], 1e-6 * original["eeg"].T, rtol=1e-6)
        np.testing.assert_array_equal(
            np.load(tmp_path / "speech/story.npy"), original["envelope"].T
        )


def test_a_download_that_breaks_off_leaves_nothing(github, tmp_path):
    github.sent = github.sent[:1000]
    with pytest.raises(SystemExit, match="The download failed"):
        get_data.main(["speech", "--into", str(tmp_path / "data")])
    assert not list((tmp_path / "data").iterdir())


def test_the_checksums_are_those_that_mne_lists():
    listed = (Path(mne.__file__).parent / "data/eegbci_checksums.txt").read_text().split()
    digests = dict(zip(listed[::2], listed[1::2], strict=True))
    assert {name: digests[f"S001/{name}"][:32] for name in get_data.EEGMMIDB} == get_data.EEGMMIDB

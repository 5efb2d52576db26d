"""Stopped runs, reused workers and numba's cache."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import brainrec as br
from brainrec.pipeline import dispatch
from tests.runs import write_study

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")

# Each worker says that it is at work, and then never finishes.
BUSY = """
import os, pathlib, sys, time, brainrec as br
from brainrec.pipeline import dispatch
def forever(*_):
    pathlib.Path(f"{os.getpid()}.busy").touch()
    time.sleep(600)
dispatch.WORTH_PROCESSES_S, dispatch._do_batch = 0, forever
br.run("study.yaml", out="out", jobs=2)
"""
STOPPED_WHILE_DRAWING = """
import signal, sys, brainrec as br
from brainrec import workflow
workflow.draw_report = lambda folder: signal.raise_signal(int(sys.argv[1]))
br.run("study.yaml", out="out", jobs=1)
"""
KERNEL = """
from brainrec.compiled import kernel
@kernel
def double(x):
    return 2 * x
print(double(21), sum(double.stats.cache_hits.values()))
"""


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_no_worker_outlives_its_run(tmp_path, stop):
    write_study(tmp_path, subjects=2)
    with subprocess.Popen([sys.executable, "-c", BUSY], cwd=tmp_path) as process:
        try:
            eventually(lambda: len(list(tmp_path.glob("*.busy"))) == 2)
        finally:
            process.send_signal(getattr(signal, stop))
    eventually(lambda: not any(alive(path.stem) for path in tmp_path.glob("*.busy")))


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP"])
def test_a_stopped_run_keeps_its_jobs_and_nothing_half_written(tmp_path, stop):
    config, number = write_study(tmp_path), getattr(signal, stop)
    default = f"import signal; signal.signal({number}, signal.SIG_DFL)"  # also under nohup
    arguments = [sys.executable, "-c", default + STOPPED_WHILE_DRAWING, str(number)]
    assert subprocess.run(arguments, cwd=tmp_path, check=False).returncode == -number
    assert len(list(tmp_path.glob("out/.brainrec/jobs/*"))) == 2
    assert not (tmp_path / "out/.brainrec/staged").exists()
    assert br.run(config, out=tmp_path / "out", jobs=1, report=False).names == ["s1"]


def test_workers_follow_the_working_folder_and_the_environment(tmp_path, monkeypatch):
    def look(number, *_):
        Path("seen").write_text(os.environ["STUDY"])
        return number, {}

    config = write_study(tmp_path, subjects=2)
    monkeypatch.setattr(dispatch, "WORTH_PROCESSES_S", 0)
    monkeypatch.setattr(dispatch, "_do_batch", look)
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setenv("STUDY", name)
        with pytest.raises(br.BrainrecError, match="finished job"):
            br.run(config, out="out", jobs=2)
        assert Path("seen").read_text() == name


def test_a_damaged_numba_cache_is_rebuilt_or_done_without(tmp_path):
    def printed():
        how = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True}
        return subprocess.check_output([sys.executable, tmp_path / "kernel.py"], **how).strip()

    (tmp_path / "kernel.py").write_text(KERNEL)
    assert printed() == "42 0"
    for pattern in ("*.nbi", "*.nbc"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(path.read_bytes()[:40])
        assert printed() == "42 0"
    assert printed() == "42 1"
    (index,) = tmp_path.rglob("*.nbi")
    index.unlink()
    index.mkdir()  # which nobody can read or replace, not even root
    assert printed() == "42 0"

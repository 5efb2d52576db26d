"""Mistreat `brainrec run`, and check that its results stay the same to the byte.

    python -m scripts.bench.stress [TRIAL ...] [--kills 20]

Every process that is killed was started here, and Dask listens on loopback only.
"""

import argparse
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from os import kill, killpg
from pathlib import Path
from typing import Any

from tests.runs import fingerprint, write_recording

CONFIG = """\
data: {files: "{subject}.edf", epoch_s: [-0.2, 0.8]}
grid:
  sensors: [single, all_pairs]
  low_hz: {from: 0.5, to: 4, step: 0.25}
  width_hz: {from: 2, to: 15, step: 1}
  start_s: {from: 0, to: 0.2, step: 0.02}
  end_s: {from: 0.4, to: 0.8, step: 0.04}
permutations: 9999
recipes_per_job: 40000
"""
SUBJECTS = 3


class Trials:
    """Each trial leaves finished results in `out`, and says what it did."""

    def __init__(self, folder: Path, kills: int) -> None:
        self.config, self.kills = folder / "study.yaml", kills
        self.config.write_text(CONFIG)
        for number in range(1, SUBJECTS + 1):
            write_recording(folder / f"s{number}.edf", seed=number, rounds=20, signal=0.3)
        self.reference = folder / "reference"
        started = time.perf_counter()
        self.finish(self.reference)
        self.seconds = time.perf_counter() - started

    def start(self, out: Path, *options: str, **popen: Any) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "brainrec", "run", self.config, "--out", out]
        pipes: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        arguments = [*map(str, command), "--no-report", "--jobs", "1", *options]
        return subprocess.Popen(arguments, text=True, start_new_session=True, **pipes, **popen)

    def finish(self, out: Path, *options: str) -> str:
        return ended_well(self.start(out, *options))

    def workers(self, out: Path) -> str:
        self.finish(out, "--jobs", "2")
        return "2 workers"

    def shards(self, out: Path) -> str:
        for process in [self.start(out, "--shard", f"{n}/3") for n in (1, 2, 3)]:
            ended_well(process)
        assert " 0 recipes to search" in self.finish(out)
        return "3 shards at once, then gathered without a search"

    def together(self, out: Path) -> str:
        for process in [self.start(out), self.start(out)]:
            ended_well(process)
        return "2 runs at once on one folder"

    def kill(self, out: Path) -> str:
        """A run that ends before its kill is checked, and loses half its jobs for the next."""
        rng, killed, finished, longest = random.Random(0), 0, 0, self.seconds
        while killed < self.kills:
            process, started = self.start(out), time.perf_counter()
            try:
                process.wait(rng.uniform(0.05, longest))
            except subprocess.TimeoutExpired:
                killpg(process.pid, signal.SIGKILL)
                process.communicate()
                killed += 1
            else:
                ended_well(process)
                finished, longest = finished + 1, time.perf_counter() - started
                for path in jobs(out):
                    if rng.random() < 0.5:
                        path.unlink()
            if (out / "results.json").exists():
                assert fingerprint(out) == fingerprint(self.reference)
        self.finish(out)
        return f"{killed} kill -9s at random moments; {finished} runs ended between them"

    def damage(self, out: Path) -> str:
        shutil.copytree(self.reference, out)
        rng = random.Random(0)
        for number, path in enumerate(jobs(out)):
            content = bytearray(path.read_bytes())
            content[rng.randrange(len(content))] ^= 1
            path.write_bytes([content, content[: len(content) // 2], b""][number % 3])
        self.finish(out)
        return "every cached job damaged: a bit flipped, cut short or emptied"

    def full(self, out: Path) -> str:
        """A limit on file size fails a write part-way, as a full disk does, and needs no root."""
        for size in (1_000, 200_000):
            limit = (resource.RLIMIT_FSIZE, (size, size))
            process = self.start(out, preexec_fn=lambda limit=limit: resource.setrlimit(*limit))
            log = process.communicate()[1]
            assert process.returncode == 1 and "Traceback" not in log, log
            assert not (out / "results.json").exists()
        self.finish(out)
        return "writes failing part-way, twice"

    def dask(self, out: Path) -> str:
        with cluster() as running:
            self.finish(out, "--scheduler", running.scheduler_address)
        return "Dask, with 2 worker processes"

    def dask_kill(self, out: Path) -> str:
        with cluster() as running:
            process = self.start(out, "--scheduler", running.scheduler_address)
            while len(jobs(out)) < 3 and process.poll() is None:
                time.sleep(0.02)
            assert process.poll() is None
            kill(running.workers[0].pid, signal.SIGKILL)
            ended_well(process)
        return "Dask, with a worker killed at work"


def jobs(out: Path) -> list[Path]:
    return sorted(path for path in out.glob(".brainrec/jobs/*") if not path.suffix)


def ended_well(process: subprocess.Popen[str]) -> str:
    log = process.communicate(timeout=900)[1]
    assert process.returncode == 0, log
    return log


@contextmanager
def cluster(workers: int = 2) -> Iterator[Any]:
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    ) as running:
        yield running


def main() -> None:
    known = ["workers", "shards", "together", "damage", "full", "dask", "dask_kill", "kill"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"any of {', '.join(known)}")
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    if unknown := set(arguments.trials) - set(known):
        parser.error(f"no trial {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(Path(folder), arguments.kills)
        for name in arguments.trials or known:
            done = getattr(trials, name)(out := Path(folder, name))
            if fingerprint(out) != fingerprint(trials.reference):
                sys.exit(f"DIFFERENT  {done}")
            print(f"identical  {done}", flush=True)


if __name__ == "__main__":
    main()

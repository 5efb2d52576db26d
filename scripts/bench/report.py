"""The whole demo run, report included, beside loading its file with MNE and searching with NumPy.

Each is a fresh process on one thread, with nothing saved from before. They take turns after a
warm-up, and each one's best time counts. The yardstick has no controls and draws nothing.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "configs" / "demo.yaml"
BRAINREC = [sys.executable, "-m", "brainrec"]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
TURNS = 3
MOST_BYTES = 3_000_000


def yardstick(recording: str, grid: dict) -> None:
    import mne
    import numpy as np

    from scripts.bench import numpy_script as script

    raw = mne.io.read_raw_edf(recording, preload=True, verbose="error")
    rate = raw.info["sfreq"]
    events, codes = mne.events_from_annotations(raw, regexp="(?!word/)", verbose="error")
    plus, minus = zip(*(sensor.split("-") for sensor in grid["sensors"]), strict=True)
    pairs = np.array(
        [(raw.get_data(a) - raw.get_data(b))[0] for a, b in zip(plus, minus, strict=True)]
    )
    onset, length = script.samples([0, script.EPOCH_S[1]], rate)
    averages = np.empty((2, len(pairs), len(codes), length))
    for k, code in enumerate(codes.values()):
        firsts = events[events[:, 2] == code, 0] - onset
        trials = np.array([pairs[:, first : first + length] for first in firsts])
        averages[:, :, k] = trials[::2].mean(axis=0), trials[1::2].mean(axis=0)
    averages -= averages[..., :onset].mean(axis=-1, keepdims=True)
    bands = list(product(grid["low_hz"], grid["width_hz"]))
    starts, ends = (script.samples(grid[axis], rate) for axis in ("start_s", "end_s"))
    table = script.search(*averages, rate, bands, starts, ends)
    labels = np.arange(len(codes), dtype=np.uint8)
    script.null_maxima(table, labels, 9999)
    print(f"{(table == labels).sum(axis=1).max()} correct, {len(table):,} recipes, {rate:g} Hz")


def timed(command: list[object]) -> tuple[float, float, str]:
    """Seconds on the clock and on the processor, and what was printed."""
    began, before = time.perf_counter(), os.times()
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | ONE_THREAD,
        check=True,
        capture_output=True,
        text=True,
    )
    after = os.times()
    used = after.children_user + after.children_system
    used -= before.children_user + before.children_system
    return time.perf_counter() - began, used, done.stdout.strip()


def main(folder: Path) -> bool:
    data = "--set", f"simulate.folder={folder}/data", "--set", f"data.files={folder}/data/*.edf"
    run = [*BRAINREC, "run", DEMO, *data, "--jobs", 1, "--out"]
    timed([*run, folder / "warm"])  # This also simulates the recording, and compiles.
    (recording,) = folder.glob("data/*.edf")
    (entry,) = json.loads((folder / "warm" / "results.json").read_bytes())["analyses"]
    (grid,) = entry["grids"]
    names = "brainrec run", "MNE and NumPy", "brainrec report alone"
    turns = [
        (
            timed([*run, folder / str(turn)]),
            timed([sys.executable, "-m", __spec__.name, recording, json.dumps(grid)]),
            timed([*BRAINREC, "report", folder / str(turn)]),
        )
        for turn in range(TURNS)
    ]
    best = [[min(turn[k][clock] for turn in turns) for clock in (0, 1)] for k in range(len(names))]
    for name, (wall, used) in zip(names, best, strict=True):
        print(f"{name:<22}{wall:6.2f} s ({used:.2f} s of processor time)")
    wall, used = (theirs / ours for ours, theirs in zip(*best[:2], strict=True))
    size = (folder / "warm" / "report.html").stat().st_size
    print(f"The run is {wall:.2f} times as fast ({used:.2f} by processor time). Target: above 1.")
    print(f"report.html has {size / 1e6:.2f} MB. Target: under {MOST_BYTES / 1e6:g}.")
    print(f"brainrec got {entry['best']['correct']} correct. The yardstick: {turns[0][1][2]}.")
    return wall > 1 and size < MOST_BYTES


if __name__ == "__main__":
    if len(sys.argv) == 3:
        yardstick(sys.argv[1], json.loads(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(not main(Path(scratch)))

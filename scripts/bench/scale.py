"""Processor time and peak memory of whole `brainrec run`s on one thread, as the job grows tenfold.

    python -m scripts.bench.scale [recipes] [permutations] [trials]

The recordings are simulated noise. `trials` writes 5 GB of them into the temporary folder.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import edfio
import numpy as np

RATE_HZ, TRIAL_S, CLASSES = 1000, 3.2, 100
CHANNELS = "Fp1 Fp2 F7 F3 Fz F4 F8 T3 C3 Cz C4 T4 T5 P3 Pz P4 T6 O1 Oz O2"
CONFIG = """\
data: {files: "{subject}.edf", epoch_s: [-0.2, 3]}
grid:
  sensors: single
  low_hz: {from: 0.25, to: 2.5, step: 0.25}
  width_hz: {from: 2.25, to: 22.5, step: 2.25}
  start_s: {from: 0.008, to: 0.4, step: 0.008}
  end_s: {from: 1.016, to: 2.6, step: 0.016}
"""
FEW_WINDOWS = ["grid.start_s=[0.1,0.2]", "grid.end_s=[1,1.4,1.8,2.2,2.6]"]
ACROSS = "split={kind: across_subjects, prototypes: [0,1,2,3,4], tests: [5,6,7,8,9]}"
# Subjects, trials of each, and overrides: the smaller job, then the one ten times its size.
CASES = {
    "recipes": [(1, 1000, ["grid.sensors=[Cz,Pz]"]), (1, 1000, [])],
    "permutations": [(1, 1000, FEW_WINDOWS), (1, 1000, [*FEW_WINDOWS, "permutations=99990"])],
    "trials": [(10, 400, [*FEW_WINDOWS, ACROSS]), (10, 4000, [*FEW_WINDOWS, ACROSS])],
}


def write_recording(path: Path, trials: int, rng: np.random.Generator) -> None:
    samples = (round(trials * TRIAL_S) + 2) * RATE_HZ
    signals = [
        edfio.EdfSignal.from_digital(
            rng.integers(-1000, 1000, samples, dtype=np.int16),
            RATE_HZ,
            label=name,
            physical_dimension="uV",
            physical_range=(-3276.8, 3276.7),
        )
        for name in CHANNELS.split()
    ]
    order = np.concatenate([rng.permutation(CLASSES) for _ in range(trials // CLASSES)])
    notes = [
        edfio.EdfAnnotation(round(1 + n * TRIAL_S, 3), None, f"sentence {label}")
        for n, label in enumerate(order)
    ]
    edfio.Edf(signals, annotations=notes).write(path)


def measure(subjects: int, trials: int, overrides: list[str]) -> tuple[float, float, float]:
    """Processor seconds, peak megabytes of memory, and megabytes of saved arrays."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In another process, as a child's peak memory starts from its parent's.
        write = [sys.executable, "-m", __spec__.name, "--write", name, f"{subjects}", f"{trials}"]
        subprocess.run(write, check=True)
        (folder / "study.yaml").write_text(CONFIG)
        command = [sys.executable, "-m", "brainrec", "run", "study.yaml", "--jobs", "1"]
        command += [word for override in overrides for word in ("--set", override)]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("The run failed.")
        saved = sum(path.stat().st_size for path in folder.glob("results/*/arrays/*"))
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, saved / 1e6


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--write"]:
        folder, subjects, trials = arguments[1:]
        for n in range(int(subjects)):
            write_recording(Path(folder, f"{n}.edf"), int(trials), np.random.default_rng(n))
        return
    for case in arguments or CASES:
        (small_s, small_mb, _), (large_s, large_mb, saved_mb) = (measure(*c) for c in CASES[case])
        print(
            f"10 times the {case}: {small_s:.1f} s to {large_s:.1f} s ({large_s / small_s:.1f}x),"
            f" {small_mb:.0f} MB to {large_mb:.0f} MB, with {saved_mb:.1f} MB of arrays saved",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])

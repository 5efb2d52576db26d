"""Whole `brainrec run`s of the paper's search on one thread, as the job grows tenfold.

The recordings are simulated noise. The largest job has 5 GB of them.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from scripts.bench.measuring import Row, Usage, python
from scripts.bench.reading import write_recording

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


def measure(subjects: int, trials: int, overrides: list[str]) -> Usage:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for n in range(subjects):
            write_recording(folder / f"{n}.edf", trials=trials, channels=20, every_s=3.2, seed=n)
        (folder / "study.yaml").write_text(CONFIG)
        options = [word for override in overrides for word in ("--set", override)]
        return python(["-m", "brainrec", "run", "study.yaml", "--jobs", 1, *options], folder)


def rows() -> Iterator[Row]:
    for name, jobs in CASES.items():
        small, large = (measure(*job) for job in jobs)
        what = f"Ten times the {name}, the smaller job"
        yield Row(what, large.processor_s, small.processor_s, most=10)
        yield Row(what, large.peak_mb, small.peak_mb, "MB")

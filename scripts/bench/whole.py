"""Whole default runs of simulated recordings, with imports, reading, controls and the report."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from scripts.bench import whole_study_script
from scripts.bench.measuring import Row, Usage, apart, faster, python

# Classes, trials of each, and how many times as fast as the script a run must be.
STUDIES = ((100, 20, 2), (2, 1000, 1.5))
LARGE_STUDIES = ((200, 80), (1854, 12))
MOST_MB = 2000
DRY_RUN_FACTOR, SECOND_CORE = 1.5, 1.6
UNITS = {"s": 1, "min": 60, "h": 3600, "MB": 1, "GB": 1000}


@contextmanager
def study(classes: int, repeats: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.edf")
        apart(whole_study_script.write_study, path, classes, repeats)
        yield path


def run(path: Path, *options: str, jobs: int = 1) -> Usage:
    """In a new folder, so that it finds nothing done."""
    with tempfile.TemporaryDirectory() as folder:
        return python(["-m", "brainrec", "run", path, "--jobs", jobs, *options], Path(folder))


def compile_kernels() -> None:
    with study(4, 20) as path:
        run(path)


def promised(printed: str) -> list[float]:
    """The seconds and megabytes that a dry run printed."""
    found = [re.search(rf"{row} +about ([\d.,]+) (\w+)", printed) for row in ("time", "memory")]
    return [float(each[1].replace(",", "")) * UNITS[each[2]] for each in found]


def dry_run(name: str, path: Path, true: Usage, jobs: int = 1) -> Iterator[Row]:
    seconds, megabytes = promised(run(path, "--dry-run", jobs=jobs).printed)
    target = {"least": 1 / DRY_RUN_FACTOR, "most": DRY_RUN_FACTOR}
    true_s = true.processor_s if jobs == 1 else true.clock_s
    yield Row(f"{name}: the dry run's time, the true one", seconds, true_s, **target)
    yield Row(
        f"{name}: the dry run's memory, the true one", megabytes, true.peak_mb, "MB", **target
    )


def second_core(name: str, path: Path, one: Usage, most_mb: float) -> Iterator[Row]:
    two, name = run(path, jobs=2), f"{name} on two cores"
    yield faster(f"{name}: a run, one on one core", two.clock_s, one.clock_s, SECOND_CORE)
    yield Row(f"{name}: peak memory, the limit", two.peak_mb, most_mb, "MB", most=1)
    yield from dry_run(name, path, two, jobs=2)


def beside_the_script(studies: Sequence[tuple[int, int, float]] = STUDIES) -> Iterator[Row]:
    compile_kernels()
    for classes, repeats, least in studies:
        name = f"{classes:,} × {repeats:,}"
        with study(classes, repeats) as path:
            ours, theirs = run(path), python([whole_study_script.__file__, path], path.parent)
            what = f"{name}: a run, whole_study_script.py"
            yield faster(what, ours.processor_s, theirs.processor_s, least)
            yield Row(what, ours.peak_mb, theirs.peak_mb, "MB", most=0.5)
            yield from dry_run(name, path, ours)
            yield from second_core(name, path, ours, theirs.peak_mb / 2)


def large_studies(studies: Sequence[tuple[int, int]] = LARGE_STUDIES) -> Iterator[Row]:
    """The first is also set beside a tenth of its trials."""
    compile_kernels()
    for classes, repeats in studies:
        name = f"{classes:,} × {repeats:,}"
        with study(classes, repeats) as path:
            ours = run(path)
            yield Row(f"{name}: peak memory, the limit", ours.peak_mb, MOST_MB, "MB", most=1)
            yield from dry_run(name, path, ours)
            yield from second_core(name, path, ours, MOST_MB)
        if (classes, repeats) == studies[0]:
            with study(classes, repeats // 10) as path:
                what = f"{name}: a run, one of a tenth of the trials"
                yield Row(what, ours.processor_s, run(path).processor_s, most=10)

"""How time and memory are measured, and a row of the table that they go into."""

import math
import multiprocessing
import os
import pkgutil
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
COLUMNS = "{:11}{:76}{:>11}{:>11}  {:17}{}"
HEADER = COLUMNS.format("Part", "What, beside what", "Measured", "Beside", "Ratio", "Target")
MB_PER_RSS = 1e-6 if sys.platform == "darwin" else 1024e-6

Work = Callable[[], object]


class Row(NamedTuple):
    """The ratio is `measured` over `beside` or, with `as_speed`, the inverse."""

    what: str
    measured: float
    beside: float
    unit: str = "s"
    as_speed: bool = False
    least: float = 0
    most: float = math.inf

    @property
    def ratio(self) -> float:
        return self.beside / self.measured if self.as_speed else self.measured / self.beside

    @property
    def missed(self) -> bool:
        return not self.least <= self.ratio <= self.most

    def line(self, part: str) -> str:
        figures = [f"{_figure(value)} {self.unit}" for value in (self.measured, self.beside)]
        ratio = f"{_figure(self.ratio)}× as {'fast' if self.as_speed else 'much'}"
        target = [f"≥ {self.least:.2g}"] if self.least else []
        target += [f"≤ {self.most:.2g}"] if self.most < math.inf else []
        target += ["MISSED"] if self.missed else []
        return COLUMNS.format(part, self.what, *figures, ratio, ", ".join(target)).rstrip()


def faster(what: str, seconds: float, beside_s: float, least: float = 0) -> Row:
    return Row(what, seconds, beside_s, as_speed=True, least=least)


def print_part(part: str, function: str) -> int:
    """Print the rows of a "module:function" of this folder as they come. Counts targets missed."""
    missed = 0
    for row in pkgutil.resolve_name(f"scripts.bench.{function}")():
        print(row.line(part), flush=True)
        missed += row.missed
    return missed


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def seconds(work: Work, clock: Callable[[], float] = time.process_time) -> float:
    began = clock()
    work()
    return clock() - began


def best_seconds(
    *works: Work, turns: int = 3, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each one's least time. They take turns, so a first turn that compiles does not count."""
    times = [[seconds(work, clock) for work in works] for _ in range(turns)]
    return [min(own) for own in zip(*times, strict=True)]


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MB_PER_RSS


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """Call it in a fresh process, which has a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class Usage(NamedTuple):
    processor_s: float
    clock_s: float
    peak_mb: float
    printed: str


def python(arguments: Sequence[object], folder: Path) -> Usage:
    """What a Python command uses, when it is run in this folder."""
    command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        printed = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed:\n{printed}")
    clock_s = time.perf_counter() - began
    return Usage(used.ru_utime + used.ru_stime, clock_s, used.ru_maxrss * MB_PER_RSS, printed)

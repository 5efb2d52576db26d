"""`analyze` on simulated studies of very different shapes, beside numpy_script.py, on one thread.

The yardstick gets ready-made averages at brainrec's rate, and is timed on a slice and scaled.
Each shape runs in a process of its own, so that its peak memory is known.
Usage: python -m scripts.bench.shapes [NAME ...]
"""

from __future__ import annotations

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

import brainrec as br
from brainrec.data.channels import sensor_set
from scripts.bench import numpy_script as yardstick
from scripts.bench.speed import GRID


@dataclass(frozen=True)
class Shape:
    classes: int = 100
    repeats: int = 4
    channels: int = 15
    rate_hz: int = 125
    end_s: float = 3
    sensors: str = "single"
    tests_per_class: int | str = "auto"
    permutations: int = 9999
    grid: br.Grid = GRID


def fine(lows: int, widths: int, starts: int, ends: int) -> br.Grid:
    return replace(
        GRID,
        low_hz=np.linspace(0.5, 2, lows),
        width_hz=np.linspace(3.25, 21.25, widths),
        start_s=0.008 * np.arange(starts) + 0.056,
        end_s=2.2 - 0.016 * np.arange(ends),
    )


SHAPES = {
    "paper": Shape(),
    "tiny": Shape(classes=4, repeats=8, channels=2, grid=fine(2, 2, 2, 2)),
    "2 classes x 2,000 trials": Shape(classes=2, repeats=2000),
    "2,000 single-trial tests": Shape(classes=2, repeats=2000, tests_per_class=1000),
    "500 classes": Shape(classes=500),
    "256 channels": Shape(classes=24, channels=256),
    "2,016 pairs": Shape(classes=24, channels=64, sensors="all_pairs"),
    "10 s epochs": Shape(end_s=10, grid=replace(GRID, end_s=[4, 6, 8, 10])),
    "2048 Hz": Shape(rate_hz=2048),
    "one band": Shape(channels=64, grid=fine(1, 1, 5, 4)),
    "one window": Shape(grid=fine(7, 10, 1, 1)),
    "10 x trials": Shape(repeats=40),
    "10 x permutations": Shape(permutations=99_999),
    "10^6 recipes": Shape(grid=fine(7, 10, 28, 34)),
    "10^7 recipes": Shape(grid=fine(20, 35, 28, 34)),
}


def simulated(shape: Shape) -> br.Trials:
    """Noise with a falling spectrum, and a weak wave per class, in shuffled rounds."""
    rng = np.random.default_rng(0)
    length = round((shape.end_s + 0.2) * shape.rate_hz)
    pink = (1 + np.fft.rfftfreq(length, 1 / shape.rate_hz)) ** -0.5

    def wave() -> np.ndarray:
        return np.fft.irfft(np.fft.rfft(rng.normal(size=(shape.channels, length))) * pink, length)

    labels = np.concatenate([rng.permutation(shape.classes) for _ in range(shape.repeats)])
    signals = [0.3 * wave() for _ in range(shape.classes)]
    volts = np.empty((len(labels), shape.channels, length))
    for trial, label in enumerate(labels):
        volts[trial] = 1e-5 * (signals[label] + wave())
    names = [f"E{k + 1}" for k in range(shape.channels)]
    return br.Trials(volts, labels, channels=names, rate_hz=shape.rate_hz, start_s=-0.2)


def yardstick_seconds(shape: Shape, grid: br.Grid, result: br.Result) -> float:
    rng = np.random.default_rng(0)
    length = round((shape.end_s + 0.2) * result.rate_hz)
    prototypes, tests = (rng.normal(size=(1, n, length)) for n in (result.classes, result.tests))
    bands = list(zip(*grid.spectral.values(), strict=True))[:70]
    edges = [yardstick.samples(seconds, result.rate_hz) for seconds in (grid.start_s, grid.end_s)]
    began = time.perf_counter()
    table = yardstick.search(prototypes, tests, result.rate_hz, bands, *edges)
    searching = (time.perf_counter() - began) * len(grid) / len(table)
    table = np.resize(table, (min(len(grid), 21_000), result.tests))
    began = time.perf_counter()
    yardstick.null_maxima(table, result.test_labels.astype(np.uint8), 500)
    permuting = (time.perf_counter() - began) * len(grid) / len(table)
    return searching + permuting * len(result.permutation.null) / 500


def measure(name: str) -> str:
    shape = SHAPES[name]
    trials = simulated(shape)
    grid = replace(shape.grid, sensors=sensor_set(shape.sensors, trials.channels, trials.kinds))

    def analyze(grid: br.Grid) -> tuple[float, br.Result]:
        began = time.perf_counter()
        split = br.within_subject(trials, tests_per_class=shape.tests_per_class)
        result = br.analyze(trials, split, grid, permutations=shape.permutations, jobs=1)
        return time.perf_counter() - began, result

    with threadpool_limits(1):
        analyze(replace(GRID, sensors=["E1"]))
        seconds, result = analyze(grid)
        if seconds < 2:
            seconds = min(analyze(grid)[0] for _ in range(3))
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        ratio = yardstick_seconds(shape, grid, result) / seconds
    return f"{name:28}{len(grid):12,}{seconds:10.3f}{peak_mb:10.0f}{ratio:10.1f}"


if __name__ == "__main__":
    print(f"{'':28}{'recipes':>12}{'seconds':>10}{'peak MB':>10}{'x NumPy':>10}")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for line in pool.map(measure, sys.argv[1:] or SHAPES):
            print(line, flush=True)

"""`analyze` on simulated studies of very different shapes, beside numpy_script.py, on one thread.

The yardstick gets ready-made averages at brainrec's rate, and is timed on a slice and scaled.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import brainrec as br
from brainrec.data.channels import sensor_set
from scripts.bench import numpy_script as yardstick
from scripts.bench.measuring import Row, Work, apart, best_seconds, faster, peak_mb, seconds
from scripts.bench.search import GRID

SLICE_RECIPES, SLICE_BANDS, SLICE_PERMUTATIONS = 21_000, 70, 500
SHORT_S = 2  # Work as short as this is timed again.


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


def least_seconds(work: Work) -> float:
    first = seconds(work)
    return first if first > SHORT_S else min(first, *best_seconds(work))


def yardstick_seconds(shape: Shape, grid: br.Grid, result: br.Result) -> float:
    rng = np.random.default_rng(0)
    length = round((shape.end_s + 0.2) * result.rate_hz)
    prototypes, tests = (rng.normal(size=(1, n, length)) for n in (result.classes, result.tests))
    bands = list(zip(*grid.spectral.values(), strict=True))[:SLICE_BANDS]
    edges = [yardstick.samples(times_s, result.rate_hz) for times_s in (grid.start_s, grid.end_s)]
    search = partial(yardstick.search, prototypes, tests, result.rate_hz, bands, *edges)
    table = search()
    searching = least_seconds(search) * len(grid) / len(table)
    table = np.resize(table, (min(len(grid), SLICE_RECIPES), result.tests))
    labels = result.test_labels.astype(np.uint8)
    permuting = least_seconds(partial(yardstick.null_maxima, table, labels, SLICE_PERMUTATIONS))
    slices = len(grid) / len(table) * len(result.permutation.null) / SLICE_PERMUTATIONS
    return searching + permuting * slices


def measure(name: str) -> Row:
    shape = SHAPES[name]
    trials = simulated(shape)
    grid = replace(shape.grid, sensors=sensor_set(shape.sensors, trials.channels, trials.kinds))

    def analyze(grid: br.Grid) -> br.Result:
        split = br.within_subject(trials, tests_per_class=shape.tests_per_class)
        return br.analyze(trials, split, grid, permutations=shape.permutations, jobs=1)

    # This loads the kernels, and gives the yardstick its rate and test samples.
    result = analyze(replace(grid, sensors=grid.sensors[:1]))
    ours = least_seconds(partial(analyze, grid))
    what = f"{name} ({len(grid):,} recipes, {peak_mb():,.0f} MB), numpy_script.py"
    return faster(what, ours, yardstick_seconds(shape, grid, result), least=3)


def rows() -> Iterator[Row]:
    return (apart(measure, name) for name in SHAPES)

"""brainrec beside the two yardsticks, on the paper's 21,000 recipes and 9,999 permutations.

Contenders take turns, after a warm-up, and each one's best time counts.
"""

from __future__ import annotations

import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.fft
from threadpoolctl import threadpool_limits

import brainrec as br
from brainrec.splits.split import Fold, Relabelling, Split
from scripts.bench import mne_sklearn_script
from scripts.bench import numpy_script as yardstick

SENSORS = [f"E{k + 1}" for k in range(15)]
GRID = br.Grid(
    sensors=SENSORS,
    low_hz=yardstick.LOW_HZ,
    width_hz=yardstick.WIDTH_HZ,
    start_s=yardstick.START_S,
    end_s=yardstick.END_S,
)
LABELS = np.arange(100, dtype=np.uint8)

Work = Callable[[], object]


def best_seconds(contenders: Mapping[str, Work], turns: int = 5) -> dict[str, float]:
    best = dict.fromkeys(contenders, np.inf)
    for turn in range(turns + 1):
        for name, work in contenders.items():
            began = time.perf_counter()
            work()
            if turn:
                best[name] = min(best[name], time.perf_counter() - began)
    return best


def study(rate_hz: int, copies: int = 1) -> tuple[br.Trials, Split]:
    """The yardstick's averages as trials, `copies` noisy ones to an average."""
    volts = np.concatenate(yardstick.workload(rate_hz), axis=1).swapaxes(0, 1).repeat(copies, 0)
    if copies > 1:
        volts += np.random.default_rng(0).normal(0, volts.std(), volts.shape)
    onsets_s = np.random.default_rng(0).uniform(0.2, 0.26, (100, 6)).cumsum(axis=1) - 0.2
    trials = br.Trials(
        np.ascontiguousarray(volts),
        np.tile(LABELS, 2).repeat(copies),
        channels=SENSORS,
        rate_hz=rate_hz,
        start_s=yardstick.EPOCH_S[0],
        words={k: np.column_stack([row, np.full(6, 0.25)]) for k, row in enumerate(onsets_s)},
    )
    prototypes, tests = np.arange(200 * copies).reshape(2, 100, copies)
    split = Split(
        kind="within_subject",
        classes=tuple(map(str, LABELS)),
        folds=(Fold(tuple(prototypes), tuple(tests)),),
        test_labels=LABELS.astype(int),
        relabelling=Relabelling(strata=np.zeros(100, int)),
    )
    return trials, split


def numpy_work(rate_hz: int, grid: br.Grid = GRID, permutations: int = 9999) -> Work:
    averages = yardstick.workload(rate_hz, len(grid.sensors))
    bands = list(zip(*grid.spectral.values(), strict=True))
    edges = [yardstick.samples(seconds, rate_hz) for seconds in (grid.start_s, grid.end_s)]
    return lambda: yardstick.null_maxima(
        yardstick.search(*averages, rate_hz, bands, *edges), LABELS, permutations
    )


def against_yardsticks(rate_hz: int, turns: int) -> None:
    trials, split = study(rate_hz)
    contenders = {
        "numpy_script.py": numpy_work(rate_hz),
        "brainrec, 1 thread": lambda: br.analyze(trials, split, GRID, jobs=1),
        "brainrec, 2 threads": lambda: br.analyze(trials, split, GRID, jobs=2),
    }
    if rate_hz > 125:
        contenders["brainrec, 1 thread, rate_hz=native"] = lambda: br.analyze(
            trials, split, GRID, jobs=1, rate_hz="native"
        )
    seconds = best_seconds(contenders, turns)
    with warnings.catch_warnings(action="ignore"):
        one_search = mne_sklearn_script.seconds_per_search(rate_hz)
    seconds["mne_sklearn_script.py, no permutations"] = one_search
    print(f"\nFrom {rate_hz} Hz{'':34}seconds   times numpy_script.py's speed")
    for name, taken in seconds.items():
        print(f"  {name:42}{taken:8.3f}{seconds['numpy_script.py'] / taken:8.2f}")
    gain = seconds["brainrec, 1 thread"] / seconds["brainrec, 2 threads"]
    print(f"  The second core gives {gain:.2f}x.")


def variations() -> None:
    """Each variation on the plain grid's other axes, in the sizes that the paper used."""
    trials, split = study(125, copies=5)
    words = {"lag_s": [0.1, 0.2], "word_fraction": np.arange(1, 11) / 5}
    grids = {
        "plain": GRID,
        "censoring": replace(GRID, max_sd=[1, 1.5]),
        "word timing": replace(GRID, start_s=(), end_s=(), **words),
        "superposition": replace(GRID, low_hz=(), width_hz=(), sines=range(1, 10)),
    }
    seconds = best_seconds(
        {name: lambda g=g: br.analyze(trials, split, g, jobs=1) for name, g in grids.items()}, 3
    )
    each = {name: seconds[name] / len(grid) for name, grid in grids.items()}
    print(f"\nVariations{'':26}µs a recipe   times the plain search's cost")
    for name, taken in each.items():
        print(f"  {name:38}{taken * 1e6:8.1f}{taken / each['plain']:8.2f}")


def against_the_machine() -> None:
    """How the whole search compares with its two parts at the libraries' own rates."""
    trials, split = study(125)
    square, spectra = np.ones((800, 800), np.float32), np.ones((100, 800), np.complex64)
    seconds = best_seconds(
        {
            "search": lambda: br.analyze(trials, split, GRID, jobs=1, permutations=0),
            "product": lambda: square @ square,
            "fft": lambda: scipy.fft.ifft(spectra),
        }
    )
    filterings = len(SENSORS) * len(yardstick.BANDS)
    first, last = yardstick.samples([min(GRID.start_s), max(GRID.end_s)], 125)
    products = filterings * 100 * 100 * (last - first) / 800**3 * seconds["product"]
    transforms = filterings * seconds["fft"]
    print(f"\nfloat32 matrix products run at {2 * 800**3 / seconds['product'] / 1e9:.0f} GFLOP/s.")
    print(f"  The search's multiply-adds at that rate  {products:8.3f} s")
    print(f"  One float32 inverse FFT per band         {transforms:8.3f} s")
    print(f"  The whole search                         {seconds['search']:8.3f} s")


def start_up() -> None:
    command = [Path(sys.executable).with_name("brainrec"), "--help"]
    seconds = best_seconds({"": lambda: subprocess.run(command, check=True, capture_output=True)})
    print(f"\nbrainrec --help answers in {seconds['']:.2f} s.")


if __name__ == "__main__":
    with threadpool_limits(1):
        against_yardsticks(125, turns=5)
        against_yardsticks(1000, turns=2)
        variations()
        against_the_machine()
    start_up()

"""The paper's search of 21,000 recipes, through `analyze`, on simulated trials in memory."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.fft

import brainrec as br
from brainrec.simulate.study import PAIRS
from brainrec.splits.split import Fold, Relabelling, Split
from scripts.bench import mne_sklearn_script
from scripts.bench import numpy_script as yardstick
from scripts.bench.measuring import Row, Work, best_seconds, faster, python, seconds

SENSORS = [f"E{k + 1}" for k in range(15)]
GRID = br.Grid(
    sensors=SENSORS,
    low_hz=yardstick.LOW_HZ,
    width_hz=yardstick.WIDTH_HZ,
    start_s=yardstick.START_S,
    end_s=yardstick.END_S,
)
LABELS = np.arange(100, dtype=np.uint8)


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


def numpy_work(rate_hz: int, permutations: int = 9999) -> Work:
    averages = yardstick.workload(rate_hz)
    edges = [yardstick.samples(times_s, rate_hz) for times_s in (GRID.start_s, GRID.end_s)]
    return lambda: yardstick.null_maxima(
        yardstick.search(*averages, rate_hz, yardstick.BANDS, *edges), LABELS, permutations
    )


def paper() -> Iterator[Row]:
    analyze = partial(br.analyze, *study(125), GRID, jobs=1)
    ours, theirs = best_seconds(analyze, numpy_work(125), turns=5)
    yield faster("At 125 Hz, numpy_script.py", ours, theirs, least=7)
    with warnings.catch_warnings(action="ignore"):
        usual = mne_sklearn_script.seconds_per_search(125)
    yield faster("At 125 Hz, mne_sklearn_script.py without permutations", ours, usual)
    two, one = best_seconds(partial(analyze, jobs=2), analyze, turns=5, clock=time.perf_counter)
    yield faster("Two cores, one", two, one)
    yield from _beside_the_libraries(partial(analyze, permutations=0))

    analyze = partial(br.analyze, *study(1000), GRID, jobs=1)
    works = analyze, partial(analyze, rate_hz="native"), numpy_work(1000)
    ours, native, theirs = best_seconds(*works, turns=2)
    yield faster("From 1000 Hz, numpy_script.py", ours, theirs)
    yield faster('From 1000 Hz with rate_hz="native", numpy_script.py', native, theirs)
    yield from _variations()
    asked = python(["-m", "brainrec", "--help"], Path())
    imported = python(["-c", "import mne.io.edf"], Path())
    yield faster("brainrec --help, importing MNE's reader", asked.clock_s, imported.clock_s)


def _beside_the_libraries(search: Work) -> Iterator[Row]:
    square, spectra = np.ones((800, 800), np.float32), np.ones((100, 800), np.complex64)
    works = search, lambda: square @ square, lambda: scipy.fft.ifft(spectra)
    ours, product, transform = best_seconds(*works, turns=5)
    filterings = len(SENSORS) * len(yardstick.BANDS)
    first, last = yardstick.samples([min(GRID.start_s), max(GRID.end_s)], 125)
    products = filterings * len(LABELS) ** 2 * (last - first) / len(square) ** 3 * product
    yield Row("The search alone, its distances as float32 matrix products", ours, products)
    yield Row(
        "The search alone, a float32 inverse FFT for every band", ours, filterings * transform
    )


def _variations() -> Iterator[Row]:
    """Each variation on the plain grid's other axes, in the sizes that the paper used."""
    words = {"lag_s": [0.1, 0.2], "word_fraction": np.arange(1, 11) / 5}
    grids = {
        "censoring": replace(GRID, max_sd=[1, 1.5]),
        "word timing": replace(GRID, start_s=(), end_s=(), **words),
        "superposition": replace(GRID, low_hz=(), width_hz=(), sines=range(1, 10)),
    }
    analyze = partial(br.analyze, *study(125, copies=5), jobs=1)
    plain, *others = best_seconds(*(partial(analyze, grid) for grid in (GRID, *grids.values())))
    for (name, grid), taken in zip(grids.items(), others, strict=True):
        each_us = 1e6 * taken / len(grid), 1e6 * plain / len(GRID)
        yield Row(f"A recipe with {name}, a plain one", *each_us, "µs")


def checks() -> Iterator[Row]:
    """The review that follows a search, as the grid grows."""
    trials, small = br.simulate_trials(br.Simulation(rate_hz=125)), replace(GRID, sensors=PAIRS)
    large = replace(small, start_s=np.linspace(0, 0.4, 40), end_s=np.linspace(1.4, 2.4, 50))
    split = br.within_subject(trials)
    search = partial(br.analyze, trials, split, small, jobs=1)
    result, search_s = search(), seconds(search)

    def resplit(seed: int) -> Split:
        return br.within_subject(trials, seed=seed)

    for grid in (small, large):
        review_s = seconds(partial(br.review, trials, split, grid, result, resplit=resplit, jobs=1))
        yield Row(f"Reviewing {len(grid):,} recipes, searching {len(small):,}", review_s, search_s)


def partitions() -> Iterator[Row]:
    """Of 9 subjects × 48 sentences, with the checks of the design."""
    settings = br.Simulation(classes=48, subjects=9, trials=5, rate_hz=125, signal=0.3)
    trials, subjects = br.simulate_trials(settings), settings.subject_names
    recipe = br.Grid(sensors=["C4-T6"], low_hz=[1], width_hz=[21.25], start_s=[0.18], end_s=[2.2])
    analyze = partial(br.analyze_partitions, trials, jobs=1)
    works = [partial(analyze, recipe, pool=pool, permutations=0) for pool in (True, False)]
    pooled, separate, theirs = best_seconds(*works, numpy_work(125, permutations=0))
    what = "All 510 with one recipe, subjects {}, one search by numpy_script.py"
    yield Row(what.format("pooled"), pooled, theirs)
    yield Row(what.format("apart"), separate, theirs)

    grid, drawn = replace(GRID, sensors=PAIRS), 10
    split = br.across_subjects(trials, prototypes=subjects[:5], tests=subjects[5:], pool=True)
    many, one = best_seconds(
        partial(analyze, grid, which=drawn, pool=True),
        partial(br.analyze, trials, split, grid, jobs=1),
        turns=2,
    )
    yield Row(f"A partition with {len(grid):,} recipes, an analysis", many / drawn, one)

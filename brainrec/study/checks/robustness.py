"""How the rate holds up: with fewer trials averaged, and on other splits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from brainrec.arrays import Ints
from brainrec.eeg.prepare import Rate
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.errors import SettingError
from brainrec.search.grid import Grids
from brainrec.study.analysis import analyze
from brainrec.study.checks.thinning import thinned

CURVE_POINTS = 6
# These rates stand beside the headline's, so a grid of the paper's size is searched whole.
MOST_RECIPES = 25_000
CURVE_STREAM = 104


@dataclass(frozen=True)
class AveragingCurve:
    """Held-out rates, with 95% intervals, for test samples of so many `trials`."""

    trials: tuple[int, ...]
    rate: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    recipes: int


@dataclass(frozen=True)
class Stability:
    """Rates on each seed's split. It has no p-values, since the smallest would be no p-value."""

    seeds: tuple[int, ...]
    held_out_rates: tuple[float, ...]
    best_rates: tuple[float, ...]
    sensors: tuple[str, ...]
    recipes: int


def averaging_curve(
    trials: Trials,
    split: Split,
    grid: Grids,
    *,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> AveragingCurve:
    """Shrink every test sample, keep the prototypes, and choose the recipe afresh at each size."""
    grids, rng = thinned(grid, MOST_RECIPES), np.random.default_rng([seed, CURVE_STREAM])
    shuffled = [[rng.permutation(rows) for rows in fold.tests] for fold in split.folds]
    most = min(map(len, split.tests))
    sizes = np.unique(np.geomspace(1, most, CURVE_POINTS).round().astype(int)).tolist()
    smaller = (_shrunk(split, shuffled, size) for size in sizes)
    rates = [
        analyze(trials, each, grids, permutations=0, seed=seed, rate_hz=rate_hz, jobs=jobs).held_out
        for each in smaller
    ]
    rate, low, high = zip(*((each.rate, each.low, each.high) for each in rates), strict=True)
    return AveragingCurve(tuple(sizes), rate, low, high, sum(map(len, grids)))


def _shrunk(split: Split, tests: list[list[Ints]], size: int) -> Split:
    folds = [
        replace(fold, tests=tuple(np.sort(rows[:size]) for rows in samples))
        for fold, samples in zip(split.folds, tests, strict=True)
    ]
    return replace(split, folds=tuple(folds))


def stability(
    trials: Trials,
    resplit: Callable[[int], Split],
    grid: Grids,
    *,
    seeds: Iterable[int] = range(5),
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Stability:
    """Repeat the search on the split that `resplit` makes from each seed."""
    grids, seeds = thinned(grid, MOST_RECIPES), tuple(seeds)
    if not seeds:
        raise SettingError("seeds is empty. Give at least one.")
    results = [
        analyze(trials, resplit(seed), grids, permutations=0, seed=seed, rate_hz=rate_hz, jobs=jobs)
        for seed in seeds
    ]
    return Stability(
        seeds,
        tuple(result.held_out.rate for result in results),
        tuple(result.best.rate for result in results),
        tuple(result.best.sensor for result in results),
        results[0].recipes,
    )

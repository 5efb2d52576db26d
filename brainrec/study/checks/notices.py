"""What a reviewer would point out about the best recipe."""

import math
from collections.abc import Iterator

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.trials import Trials
from brainrec.search.grid import LEAST
from brainrec.study.result import Result

FEWEST_WITH_INSIDE = 3  # With fewer values on an axis, every one is an edge.


def edge_notices(result: Result) -> Iterator[str]:
    """Of the axes on which no recipe off the edge ties with the best."""
    firsts = np.cumsum([0, *map(len, result.grids)])
    at = int(np.searchsorted(firsts, result.best.index, side="right")) - 1
    grid, counts = result.grids[at], result.counts[firsts[at] : firsts[at + 1]]
    rows = np.unravel_index(np.flatnonzero(counts == result.best.correct), grid.shape)
    tied = {
        name: column[own]
        for slot, own in zip(grid.slots, rows, strict=True)
        for name, column in slot.items()
    }
    edges = []
    for name, (least, _) in LEAST.items():
        values, best = getattr(grid, name), getattr(result.best, name)
        if len(values) < FEWEST_WITH_INSIDE or best == least or (tied[name] != best).any():
            continue
        if name == "max_sd" and best >= _furthest_sd(result):
            continue
        if best in (min(values), max(values)):
            side = "highest" if best == max(values) else "lowest"
            edges.append(f"{name} = {best:g} is the {side} searched")
    if edges:
        yield (
            f"The best recipe lies on the grid's edge: {'; '.join(edges)}. A better one may lie"
            " beyond. The p-value stands; widening the grid now would need new data to test it."
        )


def censoring_notices(trials: Trials, result: Result) -> Iterator[str]:
    furthest = _furthest_sd(result)
    idle = sorted({sd for grid in result.grids for sd in grid.max_sd if sd >= furthest})
    # Stored averages have unequal weights, under which a light one can lie further out.
    if idle and trials.averaged is None:
        yield (
            f"max_sd = {', '.join(f'{sd:g}' for sd in idle)} censors nothing: the averages have too"
            f" few trials for any point to lie more than {furthest:.3g} SDs from their mean."
        )


def _furthest_sd(result: Result) -> float:
    """Samuelson's inequality, for the largest average."""
    return math.sqrt(max(*result.split.trials_per_prototype, *result.split.trials_per_test) - 1)


def window_notices(trials: Trials, result: Result, response_s: float | None) -> Iterator[str]:
    end_s = _window_end_s(trials, result)
    if response_s is not None and end_s > response_s:
        yield (
            f"The best window ends at {end_s:g} s, after the first responses at {response_s:g} s."
            " Movements that differ between classes may contribute."
        )
    if reached := int(np.count_nonzero(_gaps_s(trials) < end_s - 0.5 / trials.rate_hz)):
        yield (
            f"The best window ends at {end_s:g} s, after the next trial has begun in {reached:,} of"
            f" {len(trials):,} trials. What is recognised may include the next stimulus."
        )


def _window_end_s(trials: Trials, result: Result) -> float:
    best = result.best
    if best.end_s is not None:
        return best.end_s
    words = np.concatenate([trials.words[name] for name in result.class_names])
    return float((words @ [1, best.word_fraction]).max() + best.lag_s)


def _gaps_s(trials: Trials) -> Floats:
    """From each onset to the next in the same recording."""
    if trials.onsets_s is None:
        return np.empty(0)
    gaps_s = np.diff(trials.onsets_s)
    follows = gaps_s > 0
    for column in (trials.subjects, trials.conditions, trials.runs):
        if column is not None:
            follows &= column[1:] == column[:-1]
    return gaps_s[follows]

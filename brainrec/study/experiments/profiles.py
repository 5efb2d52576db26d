"""The rate along each axis that a variation adds, such as the paper's rate against β."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.search.grid import LEAST, Grid
from brainrec.study.result import Result

AXES = ("word_fraction", "lag_s", "max_sd", "sines")


@dataclass(frozen=True, eq=False)
class Profile:
    """`rate` holds the other axes at the grid's best recipe, and `best_rate` lets them vary.

    Both are counted on the test samples that chose the recipe, and so are optimistic.
    """

    axis: str
    values: Floats
    rate: Floats
    best_rate: Floats


def profiles(result: Result) -> tuple[Profile, ...]:
    """One for each such axis that has several values, grid after grid."""
    by_grid = np.split(result.counts, np.cumsum([len(grid) for grid in result.grids])[:-1])
    return tuple(
        profile
        for grid, counts in zip(result.grids, by_grid, strict=True)
        for profile in _of_grid(grid, counts.reshape(_sizes(grid)), result.tests)
    )


def _axes(grid: Grid) -> list[str]:
    """Those that are a dimension each, in grid order. Pairs of s and e follow as one."""
    return ["sensors", *(n for n in LEAST if getattr(grid, n) and n not in ("start_s", "end_s"))]


def _sizes(grid: Grid) -> list[int]:
    return [*(len(getattr(grid, name)) for name in _axes(grid)), -1]


def _of_grid(grid: Grid, counts: Ints, tests: int) -> Iterator[Profile]:
    best = np.unravel_index(counts.argmax(), counts.shape)
    for name in (name for name in AXES if len(getattr(grid, name)) > 1):
        values, axis = np.array(getattr(grid, name)), _axes(grid).index(name)
        held = np.moveaxis(counts, axis, -1)[best[:axis] + best[axis + 1 :]]
        free = counts.max(axis=tuple(k for k in range(counts.ndim) if k != axis))
        order = values.argsort()
        yield Profile(name, values[order], held[order] / tests, free[order] / tests)

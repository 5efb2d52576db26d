"""Grids for the searches that follow the main one. None of them depends on a label or a result."""

from dataclasses import replace
from typing import Any

import numpy as np

from brainrec.search.grid import LEAST, WHITENED, Grid, Grids, as_grids

MOST_RECIPES = 5000


def thinned(grids: Grids, most: int = MOST_RECIPES) -> list[Grid]:
    """At most about `most` recipes, evenly spread over each axis. Every sensor stays."""
    each = as_grids(grids)
    return [_thinned(grid, max(1, most // len(each))) for grid in each]


def _thinned(grid: Grid, most: int) -> Grid:
    while len(grid) > most:
        name = max(LEAST, key=lambda axis: len(getattr(grid, axis)))
        values = sorted(getattr(grid, name))
        if len(values) <= 2:
            break
        # Both ends stay, so some window always starts before it ends.
        kept = np.linspace(0, len(values) - 1, (len(values) + 1) // 2).round().astype(int)
        fewer: dict[str, Any] = {name: [values[at] for at in kept]}
        grid = replace(grid, **fewer)
    return grid


def with_window(grid: Grid, start_s: float, end_s: float) -> Grid:
    return replace(grid, start_s=[start_s], end_s=[end_s], lag_s=(), word_fraction=())


def of_averages(grids: list[Grid]) -> list[Grid]:
    """What can be searched without single trials: no censoring and no whitening."""
    sensors = [[name for name in grid.sensors if name != WHITENED] for grid in grids]
    return [
        replace(grid, sensors=names, max_sd=())
        for grid, names in zip(grids, sensors, strict=True)
        if names
    ]

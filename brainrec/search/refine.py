"""Finer grids around given recipes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.prepare import TimeAxis
from brainrec.errors import SettingError
from brainrec.search.grid import LEAST, Grid
from brainrec.search.predict import Search

DIGITS = 6


def finer_grid(search: Search, index: int, factor: int) -> Grid:
    """Around the recipe at `index`: as far as its neighbours, in steps `factor` times as fine.

    At an edge of the grid it reaches one step beyond, on each axis where the trials allow that.
    An axis with one value was fixed on purpose, and stays so.
    """
    coarse, recipe = search.grids[search.locate(index)[0]], search.recipe(index)
    grid = recipe.grid()
    for name in (name for name in LEAST if len(getattr(coarse, name)) > 1):
        for values in _candidates(getattr(coarse, name), getattr(recipe, name), factor):
            if finer := _if_it_fits(search, grid, name, values):
                grid = finer
                break
    return grid


def _candidates(coarse: Sequence[float], centre: float, factor: int) -> Iterator[Floats]:
    """The values to try: with the step beyond an edge, and then without."""
    ordered = np.sort(coarse)
    padded, at = np.pad(ordered, 1, "reflect", reflect_type="odd"), ordered.searchsorted(centre)
    values = np.interp(np.linspace(0, 2, 2 * factor + 1), [0, 1, 2], padded[at : at + 3])
    values = np.where(values == centre, centre, values.round(DIGITS))
    yield values
    yield values[(values >= ordered[0]) & (values <= ordered[-1])]


def _if_it_fits(search: Search, grid: Grid, name: str, values: Floats) -> Grid | None:
    least, allowed = LEAST[name]
    values = values[values >= least if allowed else values > least]
    if name == "sines":
        values = np.rint(values)
    if name in ("start_s", "end_s"):
        values = _on_samples(search.axis, values)
    try:
        finer = replace(grid, **{name: values.tolist()})
        Search(search.waves.trials, search.split, finer, search.axis.rate_hz)
    except SettingError:
        return None
    return finer


def _on_samples(axis: TimeAxis, seconds: Floats) -> Floats:
    """Times that fall on one sample are one recipe."""
    return (axis.start_s + axis.position(seconds) / axis.rate_hz).round(DIGITS).clip(*axis.epoch_s)

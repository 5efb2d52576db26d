"""Many splits of the same trials, which share their averaging and, with one band, their filter."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.eeg.channels import find_sensor
from brainrec.eeg.prepare import prepare
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.method.averaging import as_trials, means, weights_of
from brainrec.method.distance import nearest_exactly
from brainrec.method.spectral import BandPass
from brainrec.search.grid import WHITENED, Grid, Grids
from brainrec.search.predict import Block, Search

SENSORS_KEPT = 32


class SharedSearch:
    """Searches the grids of `example` on other splits, whose averages are made of whole `cells`.

    Those splits must name each cell by its entry in `rows`. Without cells, they name trials.
    """

    def __init__(self, example: Search, cells: Sequence[Ints] = ()) -> None:
        self.grids, self.rows = example.grids, list(cells)
        self._filtered: Callable[[str], Floats] | None = None
        trials, factor = example.waves.trials, example.waves.preparer.factor
        # Censoring and whitening look at single trials.
        if not cells or any(grid.max_sd or WHITENED in grid.sensors for grid in self.grids):
            self._trials = trials if trials.preparation else prepare(trials, factor)
            return
        self._trials, self.rows = _averaged(example, cells), list(np.arange(len(cells))[:, None])
        if band := _only_band(self.grids):
            self._filtered = _filter(self._trials, band)

    def __call__(self, split: Split) -> Search:
        if self._filtered:
            return _FilteredSearch(self._trials, split, self.grids, self._filtered)
        return Search(self._trials, split, self.grids)


class _FilteredSearch(Search):
    """For one fold and one band. The filter is linear, so it may come before the averaging."""

    def __init__(
        self, trials: Trials, split: Split, grids: Grids, filtered: Callable[[str], Floats]
    ) -> None:
        from scipy.sparse import csr_array

        super().__init__(trials, split, grids)
        (fold,) = split.folds
        groups = fold.tests + fold.prototypes
        rows, edges = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        weights = weights_of(trials)[rows]
        shares = weights / np.add.reduceat(weights, edges[:-1]).repeat(np.diff(edges))
        self._averaging = csr_array((shares, rows, edges), shape=(len(groups), len(trials)))
        self._filtered = filtered

    def predictions(self, block: Block) -> Ints:
        windows = self.windows[block.grid].part(block.windows)
        waves = self._averaging @ self._filtered(block.sensor)
        return nearest_exactly(waves[:, windows.span], windows, len(self.split.test_labels))


def _filter(trials: Trials, band: BandPass) -> Callable[[str], Floats]:
    """Gives any sensor's filtered (trial, time)."""
    volts = band.apply(trials.volts, trials.rate_hz)

    @lru_cache(maxsize=SENSORS_KEPT)
    def of_sensor(sensor: str) -> Floats:
        plus, minus = find_sensor(sensor, trials.channels, trials.kinds)
        return volts[:, plus].copy() if minus is None else volts[:, plus] - volts[:, minus]

    return of_sensor


def _averaged(search: Search, cells: Sequence[Ints]) -> Trials:
    """Each cell's prepared mean, on the channels that the search uses."""
    source = search.waves.preparer, cells, search.waves.channels
    averaged = as_trials(means(*source), *source)
    # Every split reads these rows again.
    return replace(averaged, volts=np.ascontiguousarray(averaged.volts))


def _only_band(grids: Sequence[Grid]) -> BandPass | None:
    if any(len(grid.low_hz) * len(grid.width_hz) != 1 for grid in grids):
        return None
    bands = {BandPass(grid.low_hz[0], grid.width_hz[0], grid.order) for grid in grids}
    return bands.pop() if len(bands) == 1 else None

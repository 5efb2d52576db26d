"""The search: block by block, the class that each recipe predicts for each test sample.

Nothing here reads a test label. Every rate and every permutation is a count over these predictions.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np
import scipy.fft

from brainrec.arrays import Ints
from brainrec.eeg.prepare import Preparer, Rate, TimeAxis, decimation
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials, check_trials
from brainrec.errors import SettingError, check_type
from brainrec.method.distance import TIE, nearest, nearest_exactly
from brainrec.method.filter_bank import FilterBank
from brainrec.method.spectral import BandPass, gains, padded_length
from brainrec.method.superposition import nearest_superposed
from brainrec.method.windows import Windows, intervals, word_windows
from brainrec.search.grid import WHITENED, Grid, Grids, Recipe, as_grids
from brainrec.search.threads import in_threads
from brainrec.search.waves import Waves

MOST_CLASSES = 30_000  # Predictions are 16-bit.
# A block holds no more than these, which bounds each thread's memory.
BLOCK_PREDICTIONS = 2**23
BLOCK_SAMPLES = 40 * 2**20
BLOCK_BANDS = 128


@dataclass(frozen=True)
class Block:
    """Consecutive recipes, from `first` on, of one grid, sensor and way of averaging."""

    first: int
    grid: int
    sensor: str
    max_sd: float | None
    spectral: slice
    windows: slice

    def __len__(self) -> int:
        return math.prod(part.stop - part.start for part in (self.spectral, self.windows))


class Search:
    """Checks that the grids fit the trials. The work waits for `predictions`."""

    def __init__(self, trials: Trials, split: Split, grids: Grids, rate_hz: Rate = "auto") -> None:
        check_trials(trials)
        check_type("split", split, Split, "The order is trials, split, grid; see within_subject.")
        self.split, self.grids = split, as_grids(grids)
        _check_split(split, len(trials))
        highest_hz = max(grid.highest_hz for grid in self.grids)
        factor = 1 if trials.preparation else decimation(trials.rate_hz, highest_hz, rate_hz)
        preparer = Preparer(trials, factor)
        self.axis = preparer.axis
        self.waves = Waves(preparer, split, self.grids)
        for grid in self.grids:
            self._check_bands(grid)
        self.windows = [self._windows(grid) for grid in self.grids]
        self.firsts = np.cumsum([0, *map(len, self.grids)])
        # A cached method would be a reference cycle, and keep a finished search's waves in memory.
        self._bank = lru_cache(maxsize=8)(partial(_filter_bank, self.grids, self.axis))

    def _check_bands(self, grid: Grid) -> None:
        if not grid.sines and grid.highest_hz > self.axis.rate_hz / 2:
            decimated = self.axis.rate_hz < self.axis.native_rate_hz
            raise SettingError(
                f"The widest band reaches {grid.highest_hz:g} Hz, past the Nyquist frequency of"
                f" {self.axis.rate_hz / 2:g} Hz (half of {self.axis.rate_hz:g} Hz). Lower low_hz or"
                f" width_hz{', or raise rate_hz' if decimated else ''}."
            )

    def _windows(self, grid: Grid) -> Windows:
        first, second = grid.windows.values()
        if grid.lag_s:
            words = self.waves.trials.words
            return word_windows(first, second, words, self.split.classes, self.axis)
        return intervals(first, second, self.axis)

    def locate(self, index: int) -> tuple[int, int]:
        """The grid that holds the search's recipe at `index`, and its position there."""
        grid = int(np.searchsorted(self.firsts, index, side="right")) - 1
        return grid, index - int(self.firsts[grid])

    def recipe(self, index: int) -> Recipe:
        grid, within = self.locate(index)
        return self.grids[grid].recipe(within)

    @cached_property
    def blocks(self) -> list[Block]:
        """Their cuts depend on the sizes alone, never on the number of workers."""
        return [block for index in range(len(self.grids)) for block in self._blocks(index)]

    def _blocks(self, index: int) -> Iterator[Block]:
        grid, span = self.grids[index], self.windows[index].span
        _, _, bands, windows = grid.shape
        tests, classes = len(self.split.test_labels), len(self.split.classes)
        most_recipes = max(1, BLOCK_PREDICTIONS // tests)
        band_samples = (span.stop - span.start) * (tests // len(self.split.folds) + classes + 16)
        most_bands = min(BLOCK_BANDS, BLOCK_SAMPLES // band_samples, most_recipes // windows)
        first = int(self.firsts[index])
        censorings: list[float | None] = [*grid.max_sd] or [None]
        for sensor, max_sd in product(grid.sensors, censorings):
            cuts = _cuts(bands, 1 if sensor == WHITENED else max(1, most_bands))
            for spectral, part in product(cuts, _cuts(windows, most_recipes)):
                block = Block(first, index, sensor, max_sd, spectral, part)
                first += len(block)
                yield block

    def predictions(self, block: Block) -> Ints:
        """(recipe, test sample): a position in the split's classes, or TIE."""
        folds = [self._in_fold(block, fold) for fold in range(len(self.split.folds))]
        return np.concatenate(folds, axis=-1).reshape(len(block), -1)

    def _in_fold(self, block: Block, fold: int) -> Ints:
        grid, windows = self.grids[block.grid], self.windows[block.grid].part(block.windows)
        tests, classes = len(self.split.folds[fold].tests), len(self.split.classes)
        if block.sensor == WHITENED:
            low_hz, width_hz = (column[block.spectral.start] for column in grid.spectral.values())
            waves = self.waves.whitened(fold, BandPass(low_hz, width_hz, grid.order))
            in_turn = waves[..., windows.span].transpose(0, 2, 1).reshape(len(waves), -1)
            spread = Windows(windows.stretches * waves.shape[1], windows.scales)
            return nearest_exactly(in_turn, spread, tests)[None]
        waves = self.waves.of_sensor(fold, block.sensor, block.max_sd)
        shape = (block.spectral.stop - block.spectral.start, len(windows.scales), tests)
        if grid.sines:
            return nearest_superposed(waves, tests, grid.spectral["sines"][block.spectral], windows)
        predicted = np.full(shape, TIE, np.int16)
        # On a flat sensor every call would be close, and every one a tie.
        if grid.lag_s or (waves[tests:] != waves[tests]).any():
            edges = block.spectral.start, block.spectral.stop, windows.span.start, windows.span.stop
            screen, order = self._bank(block.grid, *edges)(waves, tests)
            predicted[order] = nearest(screen, windows, tests, classes)
        return predicted


def _filter_bank(
    grids: Sequence[Grid], axis: TimeAxis, index: int, first: int, stop: int, start: int, end: int
) -> FilterBank:
    grid = grids[index]
    hz = scipy.fft.rfftfreq(padded_length(axis.length), 1 / axis.rate_hz)
    low_hz, width_hz = (column[first:stop] for column in grid.spectral.values())
    return FilterBank(gains(hz, low_hz, width_hz, grid.order), axis.length, slice(start, end))


def predict(
    trials: Trials, split: Split, grid: Grids, *, rate_hz: Rate = "auto", jobs: int | None = None
) -> Ints:
    """Every prediction at once, as (recipe, test sample); -1 is a tie. For small grids."""
    search = Search(trials, split, grid, rate_hz)
    return np.concatenate(list(in_threads(search.predictions, search.blocks, jobs)))


def _cuts(count: int, most: int) -> list[slice]:
    parts = -(-count // most)
    return [slice(k * count // parts, (k + 1) * count // parts) for k in range(parts)]


def _check_split(split: Split, trials: int) -> None:
    if len(split.classes) > MOST_CLASSES:
        raise SettingError(
            f"There are {len(split.classes):,} classes, and the limit is {MOST_CLASSES:,}."
            " Check that the labels name stimuli, not trials."
        )
    for fold in split.folds:
        uses = np.bincount(np.concatenate([*fold.prototypes, *fold.tests]))
        if len(uses) > trials:
            raise SettingError("This split was made for other trials. Make it again from these.")
        if uses.max() > 1:
            raise SettingError(
                f"This split uses trial {uses.argmax() + 1} twice. Prototypes and test samples"
                " must come from different trials."
            )

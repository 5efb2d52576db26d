"""Suppes's method: averages at one sensor, band-passed, and compared by least squares."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby, product
from typing import Any, Self

import numpy as np
import scipy.fft

from brainrec.arrays import Bools, Floats, Ints, even_slices
from brainrec.data.groups import Groups
from brainrec.data.prepare import Preparer, TimeAxis
from brainrec.data.trials import Trials
from brainrec.decoders.decoder import Block, Classifier, Decoder, Prototypes, Search
from brainrec.decoders.grid import WHITENED, Grid, Recipe
from brainrec.decoders.kernels.distance import TIE, nearest, nearest_exactly
from brainrec.decoders.kernels.filter_bank import FilterBank, Scratch
from brainrec.decoders.kernels.screening import LANES
from brainrec.decoders.kernels.spectral import BandPass, gains, padded_length
from brainrec.decoders.kernels.superposition import nearest_superposed, strongest_sines
from brainrec.decoders.kernels.windows import Windows, intervals, word_windows
from brainrec.decoders.whitened import LEAST_SQUARES, WHITENING, WhitenedPrototypes
from brainrec.errors import SettingError
from brainrec.splits.split import Split
from brainrec.threads import Latest

# A block holds no more than these, which bounds each thread's memory.
BLOCK_PREDICTIONS = 2**23
BLOCK_SAMPLES = 40 * 2**20
BLOCK_BANDS = 128
# Sensors share a block up to so many bands in all, as each block passes over every relabelling.
SHARED_BANDS = 32

Averaging = tuple[str, float | None]  # A sensor, and its censoring limit.


@dataclass(frozen=True, kw_only=True)
class Suppes(Decoder):
    """The decoder of a `Grid`. Its sensor "whitened" hands the band to the whitened classifier.

    `filtered` says that the trials have been through the grid's only band already.
    """

    grid: Grid
    filtered: bool = False

    @property
    def name(self) -> str:
        return "Suppes's method"

    @property
    def highest_hz(self) -> float:
        return self.grid.highest_hz

    @property
    def recipes(self) -> int:
        return len(self.grid)

    @property
    def table(self) -> Grid:
        return self.grid

    def recipe(self, index: int) -> Recipe:
        return self.grid.recipe(index)

    def select(self, index: int) -> Self:
        return replace(self, grid=self.recipe(index).grid())

    def describe(self) -> tuple[str, ...]:
        whitening = [WHITENING.format("all channels")] if WHITENED in self.grid.sensors else []
        return LEAST_SQUARES, *self.grid.steps(), *whitening, f"The grid had {self.grid.summary()}."

    def groups(
        self, preparer: Preparer, rows: Sequence[Ints], others: Sequence[Ints] = ()
    ) -> Groups:
        return Groups(preparer, rows, self._single_sensors)

    def channels(self, trials: Trials) -> Ints:
        groups = self.groups(self.preparer(trials), [])
        whitened = WHITENED in self.grid.sensors
        return np.union1d(groups.channels, groups.on(()).channels) if whitened else groups.channels

    @property
    def _single_sensors(self) -> list[str]:
        return [name for name in self.grid.sensors if name != WHITENED]

    def fit(
        self, train: Groups, classes: Sequence[str], whitened: WhitenedPrototypes | None = None
    ) -> Prototypes:
        """Fit the first recipe. `whitened` may be what was learnt for its band already."""
        recipe, axis = self.recipe(0), train.axis
        band = _band(recipe)
        compared = _windows(self.grid, train, classes).mask(0, len(classes), axis.length)
        if recipe.sensor == WHITENED:
            # It learns from all that follows onset, so that no recipe depends on another's window.
            whitened = whitened or WhitenedPrototypes.learn(train.on(()), classes, band)
            return replace(whitened, compared=compared)
        waves, sines_hz = train.mean(recipe.sensor, recipe.max_sd), []
        if band:
            waves = band.apply(waves, axis.rate_hz)
        elif recipe.sines:
            for wave, window in zip(waves, compared, strict=True):
                wave[window], hz = strongest_sines(wave[window], recipe.sines, axis.rate_hz)
                sines_hz.append(hz)
        return SensorPrototypes(classes, recipe, waves[:, None], compared, sines_hz)

    def search(self, trials: Trials, split: Split) -> Search:
        return _GridSearch(self, self.preparer(trials), split)

    def shared_search(self, trials: Trials, cells: Sequence[Ints]) -> Callable[[Split], Search]:
        """Each cell is averaged once. The filter is linear, so a lone band is applied once too."""
        if any(self.needs_single_trials):
            return super().shared_search(trials, cells)
        preparer, channels = self.preparer(trials), self.channels(trials)
        means, decoder = preparer.means(cells, channels), self
        if self.grid.shape[2] == 1 and (band := _band(self.recipe(0))):
            means, decoder = band.apply(means, preparer.axis.rate_hz), replace(self, filtered=True)
        averages = Preparer(preparer.as_trials(means, cells, channels), 1)
        return partial(_GridSearch, decoder, averages)

    @property
    def needs_single_trials(self) -> tuple[bool, bool]:
        censored = bool(self.grid.max_sd)
        return censored or WHITENED in self.grid.sensors, censored

    def for_averages(self) -> Self | None:
        sensors = self._single_sensors
        return self._with(sensors=sensors, max_sd=()) if sensors else None

    def thinned(self, most: int) -> Self:
        return replace(self, grid=self.grid.thinned(most))

    def on_sensors(self, sensors: Sequence[str]) -> Self:
        return self._with(sensors=sensors)

    def on_whole_epoch(self, start_s: float, end_s: float) -> Self:
        return self._with(start_s=[start_s], end_s=[end_s], lag_s=(), word_fraction=())

    def without_word_timing(self, longest_s: float, epoch_s: tuple[float, float]) -> Self:
        if not (lags_s := self.grid.lag_s):
            return self
        start_s, end_s = max(min(lags_s), epoch_s[0]), min(longest_s + max(lags_s), epoch_s[1])
        return self.on_whole_epoch(start_s, end_s)

    def _with(self, **axes: Any) -> Self:
        return replace(self, grid=replace(self.grid, **axes))


@dataclass(frozen=True, eq=False)
class SensorPrototypes(Prototypes):
    """One recipe's prototypes at one sensor, in volts. `sines` has each class's frequencies."""

    classes: Sequence[str]
    recipe: Recipe
    prototypes: Floats
    compared: Bools
    sines: Sequence[Floats] = ()

    def waves(self, tests: Groups) -> Floats:
        sensor, band = self.recipe.sensor, _band(self.recipe)
        tests = tests if sensor in tests.sensors else tests.on([sensor])
        waves = tests.mean(sensor, self.recipe.max_sd)
        return (band.apply(waves, tests.axis.rate_hz) if band else waves)[:, None]

    def sines_hz(self, label: int) -> Floats | None:
        return self.sines[label] if self.sines else None


class _GridSearch(Search):
    """Recipes of one sensor share their averaging and filtering, and windows their sums."""

    decoder: Suppes

    def __init__(self, decoder: Suppes, preparer: Preparer, split: Split) -> None:
        super().__init__(decoder, preparer, split)
        self.grid, axis = decoder.grid, preparer.axis
        _check_band(self.grid, axis)
        if WHITENED in self.grid.sensors:
            _check_whitened(self.grid, axis)
            self.train[0].on(())  # Refuses trials without EEG channels.
        self.windows = _windows(self.grid, self.train[0], split.classes)
        self._whitened = [Latest[WhitenedPrototypes]() for _ in split.folds]
        # A cached method would be a reference cycle, and keep a finished search's waves in memory.
        self._bank = lru_cache(maxsize=8)(partial(_filter_bank, self.grid, axis))

    def blocks(self) -> list[Block]:
        return list(self._blocks())

    def classifier(self, fold: int, index: int) -> Classifier:
        recipe = self.grid.recipe(index)
        whitened = self._whitening(fold, _band(recipe)) if recipe.sensor == WHITENED else None
        return self.decoder.select(index).fit(self.train[fold], self.split.classes, whitened)

    def _blocks(self) -> Iterator[Block]:
        _, _, bands, windows = self.grid.shape
        tests, classes = len(self.split.test_labels), len(self.split.classes)
        most_recipes, span = max(1, BLOCK_PREDICTIONS // tests), self.windows.span
        band_samples = (span.stop - span.start) * (tests // len(self.split.folds) + classes + LANES)
        room = min(BLOCK_BANDS, BLOCK_SAMPLES // band_samples, most_recipes // windows)
        scratch = Scratch()  # It is freed with the blocks.
        censorings: list[float | None] = [*self.grid.max_sd] or [None]
        averagings = product(self.grid.sensors, censorings)
        for whitened, alike in groupby(averagings, lambda averaging: averaging[0] == WHITENED):
            # A whitening takes long enough to be a block of its own.
            own, most_bands = list(alike), 1 if whitened else max(1, room)
            sharing = max(1, min(most_bands, SHARED_BANDS) // bands)
            for cuts in product(
                _cuts(len(own), sharing), _cuts(bands, most_bands), _cuts(windows, most_recipes)
            ):
                recipes = math.prod(cut.stop - cut.start for cut in cuts)
                yield Block(recipes, partial(self._block, scratch, own[cuts[0]], *cuts[1:]))

    def _block(
        self, scratch: Scratch, averagings: Sequence[Averaging], bands: slice, part: slice
    ) -> Ints:
        windows, folds = self.windows.part(part), range(len(self.split.folds))
        predicted = []
        for sensor, max_sd in averagings:
            if sensor == WHITENED:
                each = [self._all_channels(fold, bands.start, windows) for fold in folds]
            else:
                job = sensor, max_sd, bands, windows, scratch
                each = [self._one_sensor(fold, *job) for fold in folds]
            predicted.append(np.concatenate(each, axis=-1))
        return np.concatenate(predicted).reshape(-1, len(self.split.test_labels))

    def _one_sensor(
        self,
        fold: int,
        sensor: str,
        max_sd: float | None,
        bands: slice,
        windows: Windows,
        scratch: Scratch,
    ) -> Ints:
        """(band, window, test sample). The kernels take test samples first, then prototypes."""
        tests, span = len(self.tests[fold]), windows.span
        waves = np.concatenate([g[fold].mean(sensor, max_sd) for g in (self.tests, self.train)])
        if self.grid.sines:
            return nearest_superposed(waves, tests, self.grid.spectral["sines"][bands], windows)
        if self.decoder.filtered:
            return nearest_exactly(waves[:, span], windows, tests)
        predicted = np.full((bands.stop - bands.start, len(windows.scales), tests), TIE, np.int16)
        # On a flat sensor every call would be close, and every one a tie.
        if self.grid.lag_s or (waves[tests:] != waves[tests]).any():
            bank = self._bank(bands.start, bands.stop, span.start, span.stop)
            screen, order = bank(waves, tests, scratch)
            predicted[order] = nearest(screen, windows, tests, len(waves) - tests)
        return predicted

    def _all_channels(self, fold: int, band: int, windows: Windows) -> Ints:
        low_hz, width_hz = (column[band] for column in self.grid.spectral.values())
        whitened = self._whitening(fold, BandPass(low_hz, width_hz, self.grid.order))
        waves = np.concatenate([whitened.waves(self.tests[fold]), whitened.prototypes])
        # With each time's components side by side, a window is still one stretch of samples.
        interleaved = waves[..., windows.span].transpose(0, 2, 1).reshape(len(waves), -1)
        stretched = Windows(windows.stretches * waves.shape[1], windows.scales)
        return nearest_exactly(interleaved, stretched, len(self.tests[fold]))

    def _whitening(self, fold: int, band: BandPass | None) -> WhitenedPrototypes:
        learn = partial(WhitenedPrototypes.learn, self.train[fold].on(()), self.split.classes, band)
        return self._whitened[fold].get(band, learn)


def _band(recipe: Recipe) -> BandPass | None:
    if recipe.low_hz is None or recipe.width_hz is None:
        return None
    return BandPass(recipe.low_hz, recipe.width_hz, recipe.order)


def _windows(grid: Grid, train: Groups, classes: Sequence[str]) -> Windows:
    if grid.lag_s:
        lags_s, fractions = grid.windows.values()
        return word_windows(lags_s, fractions, train.words, classes, train.axis)
    starts_s, ends_s = grid.windows.values()
    return intervals(starts_s, ends_s, train.axis)


def _filter_bank(
    grid: Grid, axis: TimeAxis, first_band: int, stop_band: int, first: int, stop: int
) -> FilterBank:
    hz = scipy.fft.rfftfreq(padded_length(axis.length), 1 / axis.rate_hz)
    low_hz, width_hz = (column[first_band:stop_band] for column in grid.spectral.values())
    return FilterBank(gains(hz, low_hz, width_hz, grid.order), axis.length, slice(first, stop))


def _cuts(count: int, most: int) -> list[slice]:
    return even_slices(count, -(-count // most))


def _check_band(grid: Grid, axis: TimeAxis) -> None:
    if not grid.sines and grid.highest_hz > axis.rate_hz / 2:
        decimated = axis.rate_hz < axis.native_rate_hz
        raise SettingError(
            f"The widest band reaches {grid.highest_hz:g} Hz, past the Nyquist frequency of"
            f" {axis.rate_hz / 2:g} Hz (half of {axis.rate_hz:g} Hz). Lower low_hz or"
            f" width_hz{', or raise rate_hz' if decimated else ''}."
        )


def _check_whitened(grid: Grid, axis: TimeAxis) -> None:
    if grid.max_sd or grid.sines:
        raise SettingError(
            f"The sensor {WHITENED!r} takes neither max_sd nor sines, since it weighs trials"
            " and frequencies itself. Give it a grid of its own, with low_hz and width_hz."
        )
    if min(grid.end_s, default=1) <= 0 < axis.epoch_s[1]:
        raise SettingError(
            f"The sensor {WHITENED!r} looks only at what follows onset, and a window ends at"
            f" {min(grid.end_s):g} s. End it later, or use the before-onset control."
        )

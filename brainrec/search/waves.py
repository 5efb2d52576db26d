"""A split's test samples and prototypes, on any sensor of a search."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.eeg.channels import find_sensor
from brainrec.eeg.prepare import Preparer
from brainrec.eeg.split import Split
from brainrec.errors import SettingError
from brainrec.method.averaging import censored_means, means, single_trials, weights_of
from brainrec.method.spectral import BandPass
from brainrec.method.whitening.fit import Whitened, fit_whitened
from brainrec.search.grid import WHITENED, Grid

MEAN_PARTS = 4


class Waves:
    """Test samples come first, then prototypes. What sensors share is computed once, on demand."""

    def __init__(self, preparer: Preparer, split: Split, grids: Sequence[Grid]) -> None:
        self.preparer, self.trials, self.split = preparer, preparer.trials, split
        names = dict.fromkeys(name for grid in grids for name in grid.sensors if name != WHITENED)
        channels, kinds = self.trials.channels, self.trials.kinds
        self.sensors = {
            name: [k for k in find_sensor(name, channels, kinds) if k is not None] for name in names
        }
        self.channels = np.unique(
            np.array([k for pair in self.sensors.values() for k in pair], int)
        )
        self.eeg = np.flatnonzero(np.array(kinds) == "eeg")
        for grid in grids:
            self._check_whitened(grid)
        self._locks: dict[str, Lock] = {}
        self._kept: dict[str, tuple[Hashable, Any]] = {}

    def _check_whitened(self, grid: Grid) -> None:
        if WHITENED in grid.sensors and (grid.max_sd or grid.sines):
            raise SettingError(
                f"The sensor {WHITENED!r} takes neither max_sd nor sines, since it weighs trials"
                " and frequencies itself. Give it a grid of its own, with low_hz and width_hz."
            )
        if WHITENED in grid.sensors and min(grid.end_s, default=1) <= 0 < self.trials.epoch_s[1]:
            raise SettingError(
                f"The sensor {WHITENED!r} looks only at what follows onset, and a window ends at"
                f" {min(grid.end_s):g} s. End it later, or use the before-onset control."
            )
        if WHITENED in grid.sensors and not len(self.eeg):
            raise SettingError(f"The sensor {WHITENED!r} needs EEG channels, and there are none.")

    def of_sensor(self, fold: int, sensor: str, max_sd: float | None) -> Floats:
        """(wave, time), from the plain or the censored mean."""
        pair = self.sensors[sensor]
        if max_sd is None:
            rows = np.searchsorted(self.channels, pair)
            return np.concatenate([_difference([p[k] for k in rows]) for p in self._means(fold)])
        groups = self._groups(fold)
        rows = np.concatenate(groups)
        waves = self._once(
            f"trials of {fold}",
            sensor,
            lambda: _difference(list(single_trials(self.preparer, rows, np.array(pair)))),
        )
        sizes = np.array([len(group) for group in groups])
        return censored_means(waves, weights_of(self.trials)[rows], sizes, max_sd)

    def whitened(self, fold: int, band: BandPass) -> Floats:
        """(wave, component, time), through a whitening learnt from prototype trials alone."""
        return self._once(f"whitened of {fold}", band, lambda: self._whitened(fold, band))

    def learn_whitening(self, fold: int, band: BandPass) -> Whitened:
        """It learns from all that follows onset, so that no recipe depends on another's window."""
        prototypes, axis = self.split.folds[fold].prototypes, self.preparer.axis
        rows = np.concatenate(prototypes)
        labels = np.repeat(np.arange(len(prototypes)), [len(group) for group in prototypes])
        onset = int(axis.position(np.zeros(())))
        window = slice(onset if onset < axis.length else 0, axis.length)
        return fit_whitened(
            single_trials(self.preparer, rows, self.eeg).swapaxes(0, 1),
            labels,
            rate_hz=axis.rate_hz,
            band=band,
            window=window,
        )

    def _whitened(self, fold: int, band: BandPass) -> Floats:
        whitened = self.learn_whitening(fold, band)
        tests = means(self.preparer, self.split.folds[fold].tests, self.eeg).swapaxes(0, 1)
        return np.concatenate([whitened.transform(tests), whitened.prototypes])

    def _groups(self, fold: int) -> list[Ints]:
        return [*self.split.folds[fold].tests, *self.split.folds[fold].prototypes]

    def _means(self, fold: int) -> list[Floats]:
        """The groups' means in a few parts, so that threads which all need them share the work."""
        groups = self._groups(fold)
        firsts = range(0, len(groups), size := -(-len(groups) // MEAN_PARTS))

        def part(first: int) -> Floats:
            work = partial(means, self.preparer, groups[first : first + size], self.channels)
            return self._once(f"means of {fold} from {first}", None, work)

        for first in firsts:
            if f"means of {fold} from {first}" not in self._locks:
                part(first)
        return [part(first) for first in firsts]

    def _once(self, slot: str, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        """Keep one value in each slot, for as long as its key is the one asked for."""
        with self._locks.setdefault(slot, Lock()):
            if slot not in self._kept or self._kept[slot][0] != key:
                self._kept[slot] = key, compute()
            return self._kept[slot][1]


def _difference(pair: list[Floats]) -> Floats:
    return pair[0] - pair[1] if len(pair) == 2 else pair[0]

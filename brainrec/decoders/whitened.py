"""Least squares on all channels at once, after decorrelating the noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from brainrec.arrays import Bools, Floats
from brainrec.data.groups import Groups
from brainrec.data.prepare import TimeAxis
from brainrec.data.trials import Trials
from brainrec.decoders.borrowing import SENTENCES, Borrow, check_borrow, with_borrowed
from brainrec.decoders.decoder import Decoder, Patterns, Prototypes, Search
from brainrec.decoders.grid import WHITENED, WHITENED_HIGHEST_HZ, Recipe
from brainrec.decoders.kernels.spectral import BandPass
from brainrec.decoders.whitening.fit import Whitening, fit_whitening
from brainrec.decoders.whitening.noise import Noise
from brainrec.decoders.whitening.spectra import Hum
from brainrec.decoders.whitening.tempering import Tempering
from brainrec.errors import SettingError
from brainrec.splits.split import Split
from brainrec.wording import joined, span

SHOWN_PATTERNS = 3
LEAST_SQUARES = (
    "A test sample counted as recognised if its own class's prototype alone had the smallest sum of"
    " squared differences from it."
)
WHITENING = (
    "For the whitened classifier, {} were combined after decorrelating their noise, and"
    " prototypes were shrunk by their reliability; both were learnt from training trials only."
    " Unusually loud trials counted for less."
)


@dataclass(frozen=True, kw_only=True)
class Whitened(Decoder):
    """Least squares against a prototype for each class, on all channels, whitened and shrunk.

    It learns from the training trials which frequencies, times and directions are reliable, so it
    needs no grid and no filtering.

    Parameters
    ----------
    band_hz : (float, float) or None, default: (0, 40)
        The band to keep to, as far as the Nyquist frequency. None is every frequency.
    window_s : (float, float) or None, default: None
        The stretch to keep to, in seconds from onset. None is all that follows onset.
    borrow : bool or "auto", default: "auto"
        Have each subject's prototypes also draw on the other subjects' responses. "auto" does so
        where that helps to recognise one half of the training trials from the other.
    sensors : sequence of str, default: every EEG channel
    rate_hz : "auto", "native" or float, default: "auto"
        The rate that trials are decimated to. "auto" keeps at least 5 times the band's top.
    """

    band_hz: tuple[float, float] | None = (0.0, WHITENED_HIGHEST_HZ)
    window_s: tuple[float, float] | None = None
    borrow: Borrow = "auto"

    def __post_init__(self) -> None:
        check_borrow(self.borrow)
        for name in ("band_hz", "window_s"):
            if (given := getattr(self, name)) is not None:
                vars(self)[name] = _interval(name, given)
        if self.band_hz and self.band_hz[0] < 0:
            raise SettingError(f"band_hz is {self.band_hz}. Give edges from 0 up.")

    @property
    def highest_hz(self) -> float:
        return self.band_hz[1] if self.band_hz else super().highest_hz

    @property
    def needs_single_trials(self) -> tuple[bool, bool]:
        return True, False

    def describe(self) -> tuple[str, ...]:
        sensors = "all channels"
        if self.sensors:
            sensors = f"the signals at {joined(self.sensors, len(self.sensors))}"
        band, window = "all frequencies", "the epoch from onset on"
        if self.band_hz:
            band = f"frequencies from {span(*self.band_hz)} Hz (at most the Nyquist frequency)"
        if self.window_s:
            start_ms, end_ms = (round(1000 * s, 1) for s in self.window_s)
            window = f"the window from {span(start_ms, end_ms)} ms"
        used = f"It used {band}, and {window}."
        return LEAST_SQUARES, WHITENING.format(sensors), used, *SENTENCES[self.borrow]

    @property
    def predicts_new_classes(self) -> bool:
        return self.borrow is True

    @property
    def prefers_new_classes(self) -> bool:
        return False

    @property
    def needs_other_subjects(self) -> bool:
        return self.borrow is True

    def search(self, trials: Trials, split: Split) -> Search:
        if split.new_classes and not split.lends:
            raise SettingError(
                "With whole classes held out, Whitened has only other subjects to borrow from, and"
                " there are none who had another order. Give the trials of all, with their"
                " subjects, or predict from the stimuli with FromStimulus."
            )
        return Search(
            self if split.lends else self.changed(borrow=False), self.preparer(trials), split
        )

    def recipe(self, index: int) -> Recipe:
        recipe = Recipe(sensor=WHITENED)
        if self.sensors:
            recipe = Recipe(decoder=self.name, sensor=", ".join(self.sensors))
        if self.band_hz:
            low_hz, high_hz = self.band_hz
            recipe = replace(recipe, low_hz=low_hz, width_hz=high_hz - low_hz)
        if self.window_s:
            recipe = replace(recipe, start_s=self.window_s[0], end_s=self.window_s[1])
        return recipe

    def on_whole_epoch(self, start_s: float, end_s: float) -> Self:
        return replace(self, window_s=None)

    def fit(self, train: Groups, classes: Sequence[str]) -> Prototypes:
        return with_borrowed(train, classes, partial(self.fit_own, classes=classes), self.borrow)

    def fit_own(
        self, train: Groups, classes: Sequence[str], memory_trials: float | None = None
    ) -> WhitenedPrototypes:
        """From these trials alone, without borrowing."""
        band, window = self._band(train.axis), self._window(train.axis)
        return WhitenedPrototypes.learn(train, classes, band, window, memory_trials)

    def _band(self, axis: TimeAxis) -> BandPass | None:
        if self.band_hz is None:
            return None
        low_hz, high_hz = self.band_hz[0], min(self.band_hz[1], axis.rate_hz / 2)
        if low_hz >= high_hz:
            raise SettingError(
                f"band_hz is {self.band_hz}, past the Nyquist frequency of {high_hz:g} Hz."
                " Lower it."
            )
        return BandPass(low_hz, high_hz - low_hz)

    def _window(self, axis: TimeAxis) -> slice | None:
        if self.window_s is None:
            return None
        first, stop = (round((s - axis.start_s) * axis.rate_hz) for s in self.window_s)
        if not 0 <= first < stop <= axis.length:
            start_s, end_s = axis.epoch_s
            raise SettingError(
                f"window_s is {self.window_s}, and the trials run from {start_s:g} to {end_s:g} s."
                " Give a start and an end within."
            )
        return slice(first, stop)


@dataclass(frozen=True, eq=False, kw_only=True)
class WhitenedPrototypes(Prototypes):
    """Prototypes in SDs of one trial's noise, and the whitening that takes a test sample there."""

    classes: Sequence[str]
    sensors: tuple[str, ...]
    whitening: Whitening
    prototypes: Floats
    compared: Bools
    memory_trials: float | None = None
    unit = "SD"

    @classmethod
    def learn(
        cls,
        train: Groups,
        classes: Sequence[str],
        band: BandPass | None,
        window: slice | None = None,
        memory_trials: float | None = None,
    ) -> Self:
        """On the samples in `window`: by default those after onset, or all if there are none."""
        axis = train.axis
        if window is None:
            onset = int(axis.position(np.zeros(())))
            window = slice(onset if onset < axis.length else 0, axis.length)
        whitening, prototypes = fit_whitening(
            train.transformed,
            (int(train.sizes.sum()), len(train.sensors), axis.length),
            rate_hz=axis.rate_hz,
            band=band,
            window=window,
            memory_trials=memory_trials,
        )
        compared = np.zeros((len(classes), axis.length), bool)
        compared[:, window] = True
        return cls(
            classes=classes,
            sensors=train.sensors,
            whitening=whitening,
            prototypes=prototypes,
            compared=compared,
            memory_trials=memory_trials,
        )

    @classmethod
    def restore(
        cls, arrays: Mapping[str, Any], classes: Sequence[str], sensors: tuple[str, ...]
    ) -> Self:
        """From what `arrays` gave. What an older model lacks keeps its neutral default."""
        parts = {
            name: kind(**stored)
            for name, kind in _PARTS.items()
            if (stored := _stored_under(name, arrays))
        }
        return cls(
            classes=classes,
            sensors=sensors,
            whitening=Whitening(**parts, **_stored_under("whitened", arrays)),
            prototypes=arrays["prototypes"],
            compared=arrays["compared"],
        )

    def arrays(self) -> dict[str, Any]:
        arrays = super().arrays()
        for name, value in vars(self.whitening).items():
            if name not in _PARTS:
                arrays[f"whitened.{name}"] = value
            elif value is not None:
                arrays |= {f"{name}.{field}": array for field, array in vars(value).items()}
        return arrays

    def waves(self, tests: Groups) -> Floats:
        def whiten() -> Floats:
            own, cosines = tests.on(self.sensors), self.whitening.cosines
            if own.sizes.max() > 1:
                spectra = cosines(own.means())
            else:
                spectra, places = own.transformed(cosines)
                if (np.diff(places) < 0).any():
                    spectra = np.asfortranarray(spectra[np.argsort(places)])
            return self.whitening.transform(spectra, own.axis.length, self.memory_trials)

        return tests.keep((self.whitening, self.memory_trials), whiten)

    def batches(self, tests: Groups) -> list[Groups]:
        return super().batches(tests) if self.memory_trials is None else [tests]

    def patterns(self) -> Patterns:
        values, shares = self.whitening.patterns, self.whitening.shares
        return Patterns(
            channels=self.sensors, values=values[:SHOWN_PATTERNS], shares=shares[:SHOWN_PATTERNS]
        )

    def following_drift(self, memory_trials: float) -> Self:
        return replace(self, memory_trials=memory_trials)


_PARTS: dict[str, Any] = {"noise": Noise, "hum": Hum, "tempering": Tempering}


def _stored_under(part: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{part}."
    return {
        name.removeprefix(prefix): np.asarray(arrays[name])[()]
        for name in arrays
        if name.startswith(prefix)
    }


def _interval(name: str, given: Any) -> tuple[float, float]:
    try:
        first, second = np.asarray_chkfinite(given, float).tolist()
        if first < second:
            return first, second
    except (TypeError, ValueError):
        pass
    raise SettingError(f"{name} is {given!r}. Give two numbers, the lower first, or None.")

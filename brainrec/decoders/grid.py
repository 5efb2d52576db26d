"""The recipes to search, and their order."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from brainrec.arrays import Floats
from brainrec.errors import SettingError
from brainrec.wording import counted, joined, span

WHITENED, ALL_CHANNELS = "whitened", "all channels"
# The whitening finds the useful frequencies itself. This edge lets trials be decimated.
WHITENED_HIGHEST_HZ = 40.0
SUPERPOSITION_HIGHEST_HZ = 25.0  # It has no band edge, so it is given the EEG's usual one.
MOST_RECIPES = 10**9
MOST_COMBINATIONS = 10**6  # Of bands, or of windows.
MOST_SENSORS_NAMED = 6

Columns: TypeAlias = dict[str, np.ndarray[Any, Any]]


class Axis(NamedTuple):
    """A numeric axis of a grid. It is shown in `unit`, which is `scale` times the stored one."""

    label: str
    noun: str
    unit: str
    scale: float = 1
    least: float = -math.inf
    least_allowed: bool = False

    def allows(self, values: Floats) -> np.ndarray[Any, Any]:
        return values >= self.least if self.least_allowed else values > self.least


AXES = {
    "max_sd": Axis("Censoring limit α", "censoring limit", "SD", least=0),
    "low_hz": Axis("Low frequency L", "low edge", "Hz", least=0, least_allowed=True),
    "width_hz": Axis("Width W", "band width", "Hz", least=0),
    "sines": Axis("Sine waves kept", "sine count", "waves", least=1, least_allowed=True),
    "start_s": Axis("Window start s", "window start", "ms", 1000),
    "end_s": Axis("Window end e", "window end", "ms", 1000),
    "lag_s": Axis("Lag after word onset α", "lag", "ms", 1000),
    "word_fraction": Axis("Stretch compared β", "stretch length", "word durations", least=0),
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One candidate of a decoder: one point of a grid. ``str(recipe)`` says it in words.

    Attributes
    ----------
    sensor : str
        A channel, a bipolar pair, or "whitened".
    max_sd, low_hz, width_hz, sines, start_s, end_s, lag_s, word_fraction, order
        As in `Grid`. Those that do not apply are None.
    decoder : str or None
        The decoder's name, if it is no point of a grid. `sensor` then says what it looks at.
    """

    sensor: str
    max_sd: float | None = None
    low_hz: float | None = None
    width_hz: float | None = None
    sines: int | None = None
    start_s: float | None = None
    end_s: float | None = None
    lag_s: float | None = None
    word_fraction: float | None = None
    order: int | None = 4
    decoder: str | None = None

    def grid(self) -> Grid:
        """The grid of this recipe alone."""
        if self.decoder or not self.window_text:
            raise SettingError(f"{self} is no point of a grid. Give that decoder itself.")
        axes = {name: [v] for name, v in asdict(self).items() if name in AXES and v is not None}
        return Grid(sensors=[self.sensor], order=self.order, **axes)

    def sensors_among(self, channels: Sequence[str]) -> tuple[str, ...]:
        """The sensors that it reads, where these are the EEG channels."""
        return tuple(channels) if self.sensor == WHITENED else (self.sensor,)

    @property
    def highest_hz(self) -> float:
        """The highest frequency that it looks at."""
        if self.low_hz is not None and self.width_hz is not None:
            return self.low_hz + self.width_hz
        return SUPERPOSITION_HIGHEST_HZ if self.sines else math.inf

    @property
    def sensor_text(self) -> str:
        return f"{ALL_CHANNELS}, {WHITENED}" if self.sensor == WHITENED else self.sensor

    @property
    def spectral_text(self) -> str:
        if self.low_hz is not None and self.width_hz is not None:
            return f"{span(self.low_hz, self.low_hz + self.width_hz)} Hz"
        return counted(self.sines, "sine wave") if self.sines else ""

    @property
    def window_text(self) -> str:
        if self.start_s is not None and self.end_s is not None:
            return f"{span(1000 * self.start_s, 1000 * self.end_s)} ms"
        if self.lag_s is None:
            return ""
        lag = f"{1000 * self.lag_s:g} ms"
        return f"{self.word_fraction:g} of each word's duration from {lag} after its onset"

    def __str__(self) -> str:
        censored = f"censored at {self.max_sd:g} SD" if self.max_sd else ""
        parts = self.decoder, self.sensor_text, censored, self.spectral_text, self.window_text
        return ", ".join(filter(None, parts))


@dataclass(frozen=True, kw_only=True)
class Grid:
    """The recipes of Suppes's search: every combination of the axes. Give it as a decoder.

    The first axis varies slowest, and ``len(grid)`` is the paper's r. A grid needs a band or
    `sines`, and a window or word timing.

    Parameters
    ----------
    sensors : sequence of str
        Channels, bipolar pairs such as "C4-T6", or "whitened" for all EEG channels at once.
    max_sd : sequence of float, default: no censoring
        Leave out of an average the points further than so many SDs from it (the paper's α).
    low_hz, width_hz : sequence of float
        The band's lower edge L and width W, in hertz.
    sines : sequence of int
        In place of a band, keep this many of each prototype's strongest sine waves.
    start_s, end_s : sequence of float
        The window's start s and end e, in seconds from onset. Pairs with e <= s are left out.
    lag_s, word_fraction : sequence of float
        In place of a window, compare from `lag_s` seconds after each word's onset, for that share
        of its duration (the paper's α and β).
    order : int or None, default: 4
        The order of the band's Butterworth edges. None makes them sharp.
    """

    sensors: Sequence[str]
    max_sd: Sequence[float] = ()
    low_hz: Sequence[float] = ()
    width_hz: Sequence[float] = ()
    sines: Sequence[int] = ()
    start_s: Sequence[float] = ()
    end_s: Sequence[float] = ()
    lag_s: Sequence[float] = ()
    word_fraction: Sequence[float] = ()
    order: int | None = 4

    def __post_init__(self) -> None:
        sensors = [self.sensors] if isinstance(self.sensors, str) else self.sensors
        vars(self).update(
            sensors=tuple(dict.fromkeys(map(str, sensors))),
            **{name: _axis(name, getattr(self, name)) for name in AXES},
        )
        self._check()

    def _check(self) -> None:
        if not self.sensors:
            raise SettingError("The grid has no sensors. Name at least one channel or pair.")
        self._require_one_of(("low_hz", "width_hz"), ("sines",))
        self._require_one_of(("start_s", "end_s"), ("lag_s", "word_fraction"))
        if self.order is not None and self.order not in range(1, 101):
            raise SettingError(f"order is {self.order}. Give 1 to 100, or none for sharp edges.")
        if self.start_s and max(self.end_s) <= min(self.start_s):
            raise SettingError("No end_s lies after a start_s, so the grid is empty. Swap them?")
        if len(self) > MOST_RECIPES:
            raise SettingError(
                f"The grid has {len(self):,} recipes, and the limit is {MOST_RECIPES:,}."
                " Use coarser steps, then refine."
            )

    def _require_one_of(self, *options: tuple[str, ...]) -> None:
        given = tuple(name for names in options for name in names if getattr(self, name))
        if given not in options:
            wanted = ", or else ".join(" and ".join(names) for names in options)
            cause = f"A grid needs {wanted}; this has {' and '.join(given) or 'none'}."
            if self.sensors == (WHITENED,):
                cause += " whitened_grid(trials.rate_hz, trials.epoch_s) sets them for you."
            raise SettingError(cause)
        if math.prod(len(getattr(self, name)) for name in given) > MOST_COMBINATIONS:
            raise SettingError(
                f"{' and '.join(given)} make more than {MOST_COMBINATIONS:,} combinations."
                " Use coarser steps, then refine."
            )

    @cached_property
    def spectral(self) -> Columns:
        """The bands, or the numbers of sine waves, as a table."""
        return self._product("sines") if self.sines else self._product("low_hz", "width_hz")

    @cached_property
    def windows(self) -> Columns:
        """The windows as a table."""
        if self.lag_s:
            return self._product("lag_s", "word_fraction")
        pairs = self._product("start_s", "end_s")
        return {name: column[pairs["end_s"] > pairs["start_s"]] for name, column in pairs.items()}

    def _product(self, *names: str) -> Columns:
        columns = np.meshgrid(*(getattr(self, name) for name in names), indexing="ij")
        return {name: column.ravel() for name, column in zip(names, columns, strict=True)}

    @cached_property
    def slots(self) -> tuple[Columns, ...]:
        """The tables whose product is the grid: spatial, average, spectral and window."""
        average = self._product("max_sd") if self.max_sd else {}
        # As objects, the rows of a table share each sensor's one string.
        return {"sensor": np.array(self.sensors, object)}, average, self.spectral, self.windows

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(max(map(len, slot.values()), default=1) for slot in self.slots)

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def highest_hz(self) -> float:
        """The highest band edge."""
        return SUPERPOSITION_HIGHEST_HZ if self.sines else max(self.low_hz) + max(self.width_hz)

    def recipe(self, index: int) -> Recipe:
        """The recipe at this position."""
        values = {name: column.item() for name, column in self.columns(np.array(index)).items()}
        return Recipe(order=self.order, **values)

    def columns(self, positions: np.ndarray[Any, Any]) -> Columns:
        """The axes of the recipes at these positions, as a table."""
        rows = np.unravel_index(positions, self.shape)
        return {
            name: np.asarray(column[own], column.dtype)
            for slot, own in zip(self.slots, rows, strict=True)
            for name, column in slot.items()
        }

    def thinned(self, most: int) -> Grid:
        """With about `most` recipes at most, evenly spread over each axis. Every sensor stays."""
        grid = self
        while len(grid) > most:
            name = max(AXES, key=lambda axis: len(getattr(grid, axis)))
            values = sorted(getattr(grid, name))
            if len(values) <= 2:
                break
            # Both ends stay, so some window always starts before it ends.
            kept = np.linspace(0, len(values) - 1, (len(values) + 1) // 2).round().astype(int)
            fewer: dict[str, Any] = {name: [values[at] for at in kept]}
            grid = replace(grid, **fewer)
        return grid

    def summary(self) -> str:
        """Its sensors and axes, in words."""
        names = ["the whitened sensor" if name == WHITENED else name for name in self.sensors]
        parts = [joined(names) if len(names) <= MOST_SENSORS_NAMED else f"{len(names):,} sensors"]
        for name, axis in AXES.items():
            if values := getattr(self, name):
                extent = f"{span(axis.scale * min(values), axis.scale * max(values))} {axis.unit}"
                several = f"{counted(len(values), axis.noun)} ({extent})"
                parts.append(several if len(values) > 1 else f"a {axis.noun} of {extent}")
        return joined(parts)

    def steps(self) -> Iterator[str]:
        """What its recipes do to the trials, in sentences."""
        if self.max_sd:
            yield "At each time, trials beyond a censoring limit were left out of their average."
        if self.sines:
            yield "Prototypes were reduced to their strongest sines, with test samples unfiltered."
        else:
            edges = f"the gain of a Butterworth filter of order {self.order}"
            yield (
                "Averages were band-pass filtered without phase shift, with"
                f" {edges if self.order else 'sharp edges'}."
            )
        if self.lag_s:
            yield (
                "With word timing, the mean square was taken over a stretch that began a lag after"
                " each word of the prototype's sentence."
            )


def whitened_grid(rate_hz: float, epoch_s: Sequence[float]) -> Grid:
    """The whitened classifier as a grid of one recipe, to search beside other grids.

    One recipe is enough, since the whitening weighs frequencies and times by their reliability.

    Parameters
    ----------
    rate_hz : float
        The trials' sampling rate. The band runs from 0 to 40 Hz, or to half of this.
    epoch_s : (float, float)
        The trials' start and end, in seconds from onset. The window is all that follows onset.

    Returns
    -------
    Grid
    """
    start_s, end_s = epoch_s
    return Grid(
        sensors=[WHITENED],
        low_hz=[0],
        width_hz=[min(WHITENED_HIGHEST_HZ, rate_hz // 2 or rate_hz / 2)],
        start_s=[max(start_s, 0) if end_s > 0 else start_s],
        end_s=[end_s],
    )


def _axis(name: str, given: Iterable[float] | float) -> tuple[float, ...]:
    try:
        values: Floats = np.array(list(given) if isinstance(given, Iterable) else [given], float)
    except (TypeError, ValueError):
        raise SettingError(f"{name} is {given!r}. Give a list of numbers.") from None
    axis, whole = AXES[name], name == "sines"
    valid = np.isfinite(values) & axis.allows(values)
    if whole:
        valid &= values == np.rint(values)
    if values.ndim != 1 or not valid.all():
        limit = f" {'from' if axis.least_allowed else 'above'} {axis.least}"
        raise SettingError(
            f"{name} is {values.tolist()}. Give a list of {'whole' if whole else 'finite'}"
            f" numbers{limit if math.isfinite(axis.least) else ''}."
        )
    # A repeated value would count twice in r.
    return tuple(dict.fromkeys(values.astype(int if whole else float).tolist()))

"""The recipes to search, and their order."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from brainrec.arrays import Floats
from brainrec.errors import SettingError, check_type

WHITENED = "whitened"
# The whitening finds the useful frequencies itself. A higher edge would cost every other grid of
# the same search its decimation.
WHITENED_HIGHEST_HZ = 40.0
MOST_RECIPES = 10**9
MOST_COMBINATIONS = 10**6  # Of one slot's axes: bands, or windows.
# Axis: its least value, and whether that value itself is allowed.
LEAST = {
    "max_sd": (0, False),
    "low_hz": (0, True),
    "width_hz": (0, False),
    "sines": (1, True),
    "start_s": (-math.inf, False),
    "end_s": (-math.inf, False),
    "lag_s": (-math.inf, False),
    "word_fraction": (0, False),
}

Columns: TypeAlias = dict[str, np.ndarray[Any, Any]]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One point of a grid. Axes that the grid does not use are None."""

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

    def grid(self) -> Grid:
        """The grid of this recipe alone."""
        axes = {name: [v] for name, v in asdict(self).items() if name in LEAST and v is not None}
        return Grid(sensors=[self.sensor], order=self.order, **axes)


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Every combination of the axes, the first varying slowest. `len(grid)` is the paper's r.

    sensors: channels, bipolar pairs such as "C4-T6", or "whitened" for all EEG channels at once.
    max_sd: censor points further than this many SDs from their group's mean (the paper's α).
    low_hz, width_hz: the band, L and W. `order` is the Butterworth edges'; None makes them sharp.
    sines: in place of a band, keep this many of each prototype's strongest sine waves.
    start_s, end_s: the window, s and e. Pairs with e <= s are left out.
    lag_s, word_fraction: in place of s and e, the word-timing model's α and β.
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
            **{name: _axis(name, getattr(self, name)) for name in LEAST},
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
            ready = " whitened_grid(trials.rate_hz, trials.epoch_s) sets them for you."
            raise SettingError(cause + ready * (self.sensors == (WHITENED,)))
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
        return {"sensor": np.array(self.sensors)}, average, self.spectral, self.windows

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(max(map(len, slot.values()), default=1) for slot in self.slots)

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def highest_hz(self) -> float:
        """The highest band edge. Superposition has none, and is given the EEG's usual 25 Hz."""
        return 25.0 if self.sines else max(self.low_hz) + max(self.width_hz)

    def recipe(self, index: int) -> Recipe:
        rows = np.unravel_index(index, self.shape)
        values = {
            name: column[row].item()
            for slot, row in zip(self.slots, rows, strict=True)
            for name, column in slot.items()
        }
        return Recipe(order=self.order, **values)


def whitened_grid(rate_hz: float, epoch_s: Sequence[float]) -> Grid:
    """One recipe is enough, since the whitening weighs frequencies and times by reliability."""
    start_s, end_s = epoch_s
    return Grid(
        sensors=[WHITENED],
        low_hz=[0],
        width_hz=[min(WHITENED_HIGHEST_HZ, rate_hz // 2 or rate_hz / 2)],
        start_s=[max(start_s, 0) if end_s > 0 else start_s],
        end_s=[end_s],
    )


Grids: TypeAlias = Grid | Sequence[Grid]


def as_grids(grids: Grids) -> tuple[Grid, ...]:
    """Several grids are searched as one, in order, with one p-value."""
    each = tuple(grids) if isinstance(grids, Sequence) else (grids,)
    if not each:
        raise SettingError("The list of grids is empty. Give at least one.")
    for grid in each:
        check_type("grid", grid, Grid, "Give Grid(sensors=..., ...), or a list of them.")
    return each


def _axis(name: str, given: Iterable[float] | float) -> tuple[float, ...]:
    try:
        values: Floats = np.array(list(given) if isinstance(given, Iterable) else [given], float)
    except (TypeError, ValueError):
        raise SettingError(f"{name} is {given!r}. Give a list of numbers.") from None
    least, allowed = LEAST[name]
    valid = np.isfinite(values) & (values >= least if allowed else values > least)
    if name == "sines":
        valid &= values == np.rint(values)
    if values.ndim != 1 or not valid.all():
        kind = "whole" if name == "sines" else "finite"
        limit = "" if least == -math.inf else f" {'from' if allowed else 'above'} {least}"
        raise SettingError(f"{name} is {values.tolist()}. Give a list of {kind} numbers{limit}.")
    # A repeated value would count twice in r.
    return tuple(dict.fromkeys(values.astype(int if name == "sines" else float).tolist()))

"""The config's `grid:` section, and the grids searched where it says nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from brainrec.eeg.caps import Positions
from brainrec.eeg.channels import SENSOR_SETS, find_sensor, sensor_set
from brainrec.errors import SettingError
from brainrec.search.grid import LEAST, WHITENED, Grid, whitened_grid
from brainrec.study.config.values import Axis, FilterOrder, Names, Section

LOW_HZ = (0.5, 1.0, 2.0)
WIDTH_HZ = (4.0, 10.0, 20.0)
START_S = (0.0, 0.1, 0.2)
END_SHARES = (0.25, 0.5, 0.75, 1.0)
TIMES = ("start_s", "end_s", "lag_s")


@dataclass(frozen=True)
class Layout:
    """What a grid must fit: the channels, lowest rate and epoch of some recordings."""

    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    rate_hz: float
    epoch_s: tuple[float, float]
    positions: Positions = field(default_factory=dict)


class GridConfig(Section):
    """`Grid`'s keywords. Axes left out are the paper's method's, or `whitened_grid`'s."""

    sensors: Names | None = None
    max_sd: Axis | None = None
    low_hz: Axis | None = None
    width_hz: Axis | None = None
    sines: Axis | None = None
    start_s: Axis | None = None
    end_s: Axis | None = None
    lag_s: Axis | None = None
    word_fraction: Axis | None = None
    order: FilterOrder = 4

    @classmethod
    def of(cls, grid: Grid) -> "GridConfig":
        axes = {name: getattr(grid, name) for name in LEAST if getattr(grid, name)}
        return cls(sensors=list(grid.sensors), order=grid.order, **axes)

    def filled(self, layout: Layout) -> "GridConfig":
        """With every axis that the grid needs."""
        defaults: dict[str, Any] = {"sensors": self.sensors or _default_sensors(layout)}
        windows = _default_windows(*layout.epoch_s)
        if self.sensors == [WHITENED] and not self.sines:
            whitened = whitened_grid(layout.rate_hz, layout.epoch_s)
            lowest_hz = max(self.low_hz or whitened.low_hz)
            defaults["low_hz"] = list(whitened.low_hz)
            defaults["width_hz"] = [max(whitened.highest_hz - lowest_hz, WIDTH_HZ[0])]
            windows = {"start_s": list(whitened.start_s), "end_s": list(whitened.end_s)}
        elif not self.sines:
            highest_hz = 0.45 * layout.rate_hz - max(self.low_hz or LOW_HZ)
            defaults["low_hz"] = list(LOW_HZ)
            defaults["width_hz"] = [hz for hz in WIDTH_HZ if hz <= highest_hz] or [WIDTH_HZ[0]]
        if not (self.lag_s or self.word_fraction):
            defaults |= windows
        missing = {name: v for name, v in defaults.items() if getattr(self, name) is None}
        return self.model_copy(update=missing)

    def grid(self, layout: Layout) -> Grid:
        """The grid for these recordings, or why it does not fit them."""
        axes = {name: values for name, values in self.filled(layout) if values is not None}
        axes.update(sensors=_sensors(axes["sensors"], layout), order=self.order)
        grid = Grid(**axes)
        _check_times(grid, layout.epoch_s)
        if grid.low_hz and grid.highest_hz > layout.rate_hz / 2:
            raise SettingError(
                f"low_hz + width_hz reaches {grid.highest_hz:g} Hz, past the Nyquist frequency of"
                f" {layout.rate_hz / 2:g} Hz. width_hz is the band's width, not its upper edge:"
                " lower it."
            )
        return grid


def default_grids(layout: Layout) -> list[GridConfig]:
    """The paper's method and the whitened one. As one list they have one p-value."""
    return [GridConfig().filled(layout), GridConfig(sensors=[WHITENED]).filled(layout)]


def _default_sensors(layout: Layout) -> list[str]:
    try:
        sensor_set("neighbours", layout.channels, layout.kinds, layout.positions)
    except SettingError:
        return ["single"]  # nothing says where the channels lie
    return ["single", "neighbours"]


def _default_windows(start_s: float, end_s: float) -> dict[str, list[float]]:
    first = max(start_s, 0.0) if end_s > 0 else start_s
    length = end_s - first
    return {
        "start_s": [first, *(round(first + s, 6) for s in START_S[1:] if s <= length / 4)],
        "end_s": [*(round(first + share * length, 3) for share in END_SHARES[:-1]), end_s],
    }


def _sensors(names: Sequence[str], layout: Layout) -> list[str]:
    sensors = []
    for name in names:
        if name in SENSOR_SETS:
            sensors += sensor_set(name, layout.channels, layout.kinds, layout.positions)
        else:
            if name != WHITENED:
                find_sensor(name, layout.channels, layout.kinds)
            sensors.append(name)
    return sensors


def _check_times(grid: Grid, epoch_s: tuple[float, float]) -> None:
    first, last = epoch_s
    for name in TIMES:
        for seconds in getattr(grid, name):
            if first - 1e-9 <= seconds <= last + 1e-9:
                continue
            remedy = "Change it, or widen data.epoch_s."
            if abs(seconds) >= 20 and first <= seconds / 1000 <= 2 * last:
                remedy = f"That looks like milliseconds: give seconds, here {seconds / 1000:g}."
            raise SettingError(
                f"{name} {seconds:g} lies outside the epoch, {first:g} to {last:g} s. {remedy}"
            )

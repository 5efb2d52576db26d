"""The grids that are searched where a user names none, or only some of their axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from brainrec.data.channels import SENSOR_SETS, Positions, find_sensor, sensor_set
from brainrec.data.quality import brain_channels
from brainrec.decoders.grid import WHITENED, Grid, whitened_grid
from brainrec.errors import SettingError

LOW_HZ = (0.5, 1.0, 2.0)
WIDTH_HZ = (4.0, 10.0, 20.0)
START_S = (0.0, 0.1, 0.2)
END_SHARES = (0.25, 0.5, 0.75, 1.0)
DECIMATED_HZ = 100  # The default bands are never searched at a lower rate, if recorded above it.
TIMES = ("start_s", "end_s", "lag_s")
# The paper's method and the whitened one. As one list they have one p-value.
DEFAULT_AXES: tuple[dict[str, Any], ...] = {}, {"sensors": [WHITENED]}


@dataclass(frozen=True)
class GridLimits:
    """What a grid must fit: the channels, lowest rate and epoch of some recordings."""

    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    rate_hz: float
    epoch_s: tuple[float, float]
    positions: Positions = field(default_factory=dict)


def filled_axes(given: Mapping[str, Any], limits: GridLimits) -> dict[str, Any]:
    """`Grid`'s keywords, with the paper's method's or `whitened_grid`'s for those left out."""
    # An order of None means sharp edges.
    axes = {name: value for name, value in given.items() if value is not None or name == "order"}
    defaults: dict[str, Any] = {"sensors": axes.get("sensors") or _default_sensors(limits)}
    windows = _default_windows(limits)
    if axes.get("sensors") == [WHITENED] and "sines" not in axes:
        whitened = whitened_grid(limits.rate_hz, limits.epoch_s)
        lowest_hz = max(axes.get("low_hz", whitened.low_hz))
        defaults["low_hz"] = list(whitened.low_hz)
        defaults["width_hz"] = [max(whitened.highest_hz - lowest_hz, WIDTH_HZ[0])]
        windows = {"start_s": list(whitened.start_s), "end_s": list(whitened.end_s)}
    elif "sines" not in axes:
        highest_hz = 0.45 * limits.rate_hz - max(axes.get("low_hz", LOW_HZ))
        defaults["low_hz"] = list(LOW_HZ)
        defaults["width_hz"] = [hz for hz in WIDTH_HZ if hz <= highest_hz] or [WIDTH_HZ[0]]
    if "lag_s" not in axes and "word_fraction" not in axes:
        defaults |= windows
    return defaults | axes


def grid_within(given: Mapping[str, Any], limits: GridLimits) -> Grid:
    """The grid of these axes, with sets of sensors spelt out. Refuses one that does not fit."""
    axes = filled_axes(given, limits)
    axes["sensors"] = _sensors(axes["sensors"], limits)
    grid = Grid(**axes)
    _check_times(grid, limits.epoch_s)
    if grid.low_hz and grid.highest_hz > limits.rate_hz / 2:
        raise SettingError(
            f"low_hz + width_hz reaches {grid.highest_hz:g} Hz, past the Nyquist frequency of"
            f" {limits.rate_hz / 2:g} Hz. width_hz is the band's width, not its upper edge:"
            " lower it."
        )
    return grid


def whitenings(grid: Grid) -> int:
    """How often a search of it whitens the trials, which is most of what that search costs."""
    return grid.shape[2] if WHITENED in grid.sensors else 0


def _default_sensors(limits: GridLimits) -> list[str]:
    brain = list(compress(limits.channels, brain_channels(limits.kinds)))
    if brain and "eeg" not in limits.kinds:
        return brain  # the named sets hold only EEG channels
    try:
        sensor_set("neighbours", limits.channels, limits.kinds, limits.positions)
    except SettingError:
        return ["single"]  # nothing says where the channels lie
    return ["single", "neighbours"]


def _default_windows(limits: GridLimits) -> dict[str, list[float]]:
    start_s, end_s = limits.epoch_s
    first = max(start_s, 0.0) if end_s > 0 else start_s
    length = end_s - first
    starts = [first, *(round(first + s, 6) for s in START_S[1:] if s <= length / 4)]
    ends = [*(round(first + share * length, 3) for share in END_SHARES[:-1]), end_s]
    # A window may hold no sample if it is no longer than one. A grid leaves out one of no length.
    if len(starts) > 1 and ends[0] - starts[-1] <= 1 / min(limits.rate_hz, DECIMATED_HZ):
        ends[0] = starts[-1]
    return {"start_s": starts, "end_s": ends}


def _sensors(names: Sequence[str], limits: GridLimits) -> list[str]:
    sensors = []
    for name in names:
        if name in SENSOR_SETS:
            sensors += sensor_set(name, limits.channels, limits.kinds, limits.positions)
        else:
            if name != WHITENED:
                find_sensor(name, limits.channels, limits.kinds)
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

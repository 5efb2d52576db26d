"""Figures of where on the head the classes differ."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke

from brainrec.analyses.result import Result, check_result
from brainrec.data.channels import find_sensor, scalp_positions, tidy_name
from brainrec.decoders.decoder import Patterns
from brainrec.errors import SettingError, check_type
from brainrec.report.plot_classes import Classes, Pooled
from brainrec.report.plot_decoding import mark_null_limit, null_limit
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREY,
    INK,
    LITERAL,
    PALE,
    RATES,
    SIGNED,
    SKY,
    VERMILION,
    axes_or_new,
    colour_bar,
    few_ticks,
    finish,
    name_rows,
    required,
    shortened,
)
from brainrec.wording import percent

Places: TypeAlias = Mapping[str, Sequence[float]]

MOST_PAIRS, MOST_ROWS, MOST_NAMED = 60, 16, 32
_BEST_RATE = "Best rate (% correct)"


def sensor_rates(result: Result) -> dict[str, float]:
    """The best rate of each channel and pair, highest first."""
    rates: dict[str, float] = {}
    for one in result.surfaces:
        for sensor, count in zip(one.grid.sensors, one.counts.max(axis=(1, 2, 3)), strict=True):
            if _is_recorded(sensor, result.channels):
                rates[sensor] = max(rates.get(sensor, 0), int(count) / result.tests)
    return dict(sorted(rates.items(), key=lambda item: -item[1]))


def _is_recorded(sensor: str, channels: Sequence[str]) -> bool:
    """Whether it is a channel or a pair, and no combination that a decoder has learnt."""
    if all(end in channels for end in sensor.split("-")):
        return True
    try:
        find_sensor(sensor, channels)
    except SettingError:
        return False
    return True


def sensor_places(result: Result, sensors: Sequence[str]) -> tuple[Places, dict[str, list[str]]]:
    """The electrodes' places, and the electrodes of each sensor that can be drawn on a head.

    There are none if the best sensor has no place, as a map without it would mislead.
    """
    places = result.drawing.positions
    names, ends = list(places), {}
    for rank, sensor in enumerate(sensors):
        if rank >= MOST_PAIRS + len(names) and sensor not in places:
            continue
        try:
            ends[sensor] = [names[at] for at in find_sensor(sensor, names) if at is not None]
        except SettingError:
            continue
    return places, (ends if sensors[0] in ends else {})


def plot_sensors(result: Result, ax: Axes | None = None) -> Axes:
    """Each sensor's best rate on the scalp (Suppes's Figure 1), or ranked if places are unknown.

    Parameters
    ----------
    result : Result
        Of a grid with channels or pairs as its sensors.
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_result(result)
    result = result.searched
    rates = sensor_rates(result)
    if not rates:
        raise SettingError("No single sensor or pair was searched. Draw plot_pattern instead.")
    places, ends = sensor_places(result, list(rates))
    ax = axes_or_new(ax)
    if not ends:
        return _rank_sensors(ax, result, rates)
    shown = [100 * rates[sensor] for sensor in ends]
    low = min(*shown, 100 * result.chance)
    high = min(100, max(*shown, low + 1, 103 * (null_limit(result) or 0)))
    colours = ScalarMappable(Normalize(low, high), RATES)
    draw_head(ax, places)
    pairs = [sensor for sensor in ends if len(ends[sensor]) == 2][:MOST_PAIRS][::-1]
    width = 3 if len(places) <= MOST_NAMED else 2
    lines = LineCollection(
        [[places[end] for end in ends[pair]] for pair in pairs],
        colors=colours.to_rgba(np.array([100 * rates[pair] for pair in pairs])),
        linewidths=width,
        # The highest rates are yellow, which would fade into the page.
        path_effects=[withStroke(linewidth=width + 0.8, foreground=GREY)],
    )
    ax.add_collection(lines, autolim=False)
    singles = {ends[sensor][0]: 100 * rates[sensor] for sensor in ends if len(ends[sensor]) == 1}
    best = next(iter(rates))
    draw_electrodes(ax, places, singles, colours, ringed=ends[best])
    label = f"Best: {shortened(tidy_name(best), 12)}, {percent(rates[best])}"
    ax.plot([], [], "o", color=VERMILION, mfc="none", markersize=6, label=label)
    mark_null_limit(ax, colour_bar(ax, colours, _BEST_RATE).ax, result)
    return finish(ax, result, "")


def _rank_sensors(ax: Axes, result: Result, rates: dict[str, float]) -> Axes:
    names = list(rates)[:MOST_ROWS]
    ax.barh(range(len(names)), [100 * rates[name] for name in names], 0.65, color=SKY)
    ax.axvline(100 * result.chance, **CHANCE)
    if (limit := null_limit(result)) is not None:
        ax.axvline(100 * limit, color=VERMILION, linestyle="-.", linewidth=1, label="Luck reaches")
    name_rows(ax, names)
    ax.xaxis.set_major_locator(few_ticks())
    return finish(ax, result, _BEST_RATE)


def plot_pattern(result: Result | Patterns, ax: Axes | None = None, *, component: int = 0) -> Axes:
    """How one of the decoder's components shows on the scalp.

    Parameters
    ----------
    result : Result, or one of its `patterns`
        Of a result with several folds, the first is drawn.
    ax : matplotlib.axes.Axes, default: those of a new figure
    component : int, default: 0
        Counted from the strongest.

    Returns
    -------
    matplotlib.axes.Axes
    """
    remedy = "Give a result of the whitened decoder, or one of its scalp_patterns."
    check_type("result", result, Result | Patterns, remedy)
    if isinstance(result, Result):
        pattern, places = required(result.patterns, "patterns", remedy)[0], result.drawing.positions
    else:
        pattern, places = result, result.positions or scalp_positions(result.channels)
    if component not in range(len(pattern.shares)):
        raise SettingError(f"component is {component}. Give 0 to {len(pattern.shares) - 1}.")
    weights = dict(zip(pattern.channels, pattern.values[component], strict=True))
    title = f"Component {component + 1}: {percent(pattern.shares[component])} of class variance"
    ax, colours = axes_or_new(ax), ScalarMappable(Normalize(-1, 1), SIGNED)
    return plot_map(ax, result, weights, places, colours, title, "Amplitude (peak = 1)")


def plot_channels(result: Pooled, ax: Axes | None = None) -> Axes:
    """How much the decoder rests on each channel, as the mean over subjects or partitions.

    A weight is the size of its patterns there, up to 1. Without patterns, it is 1 at the channels
    that the best recipe reads.

    Parameters
    ----------
    result : Result, or a list of them
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    classes = Classes.of(result)
    weights, colours = classes.required_averages.weights, ScalarMappable(Normalize(0, 1), "Blues")
    ax = axes_or_new(ax)
    return plot_map(ax, classes, weights, classes.positions, colours, "", "Mean weight (0 to 1)")


def plot_map(
    ax: Axes,
    drawn: object,
    values: Mapping[str, float],
    places: Places,
    colours: ScalarMappable,
    title: str,
    unit: str,
) -> Axes:
    """On the scalp or, if places are unknown, as bars for the largest."""
    if not (known := placed(list(values), places)):
        names = sorted(values, key=lambda name: -abs(values[name]))[:MOST_ROWS]
        names = [name for name in values if name in names]
        ax.barh(range(len(names)), [values[name] for name in names], 0.65, color=BLUE, label=title)
        ax.axvline(0, color=GREY, linewidth=0.6)
        name_rows(ax, names)
        ax.xaxis.set_major_locator(few_ticks())
        return finish(ax, drawn, unit)
    draw_head(ax, known)
    draw_electrodes(ax, known, {name: values[name] for name in known}, colours)
    colour_bar(ax, colours, unit)
    return finish(ax, drawn, title)


def placed(channels: Sequence[str], places: Places) -> Places:
    """Empty unless most of the channels have a place."""
    known = {name: places[name] for name in channels if name in places}
    return known if 2 * len(known) > len(channels) else {}


def draw_head(ax: Axes, places: Places) -> None:
    ax.add_patch(Circle((0, 0), 1, fill=False, color=GREY, linewidth=0.8))
    ax.plot([-0.1, 0, 0.1], [0.995, 1.12, 0.995], color=GREY, linewidth=0.8)
    reach = max(1.14, np.abs(list(places.values())).max() + 0.12)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    for side, x in (("L", -0.85), ("R", 0.85)):
        ax.text(x, 0.92, side, color=GREY, ha="center", va="center")


def draw_electrodes(
    ax: Axes,
    places: Places,
    values: Mapping[str, float],
    colours: ScalarMappable,
    ringed: Sequence[str] = (),
) -> None:
    """Discs as large as their spacing allows: coloured if they have a value, else white."""
    points = np.array(list(places.values()))
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    nearest = np.median(np.where(apart > 0, apart, 1).min(axis=1))
    # Many empty discs would hide the pairs' lines.
    empty = 0.3 if len(places) <= MOST_NAMED else 0.14
    radius = min(0.115, nearest * (0.47 if values else empty))
    fills = colours.to_rgba(np.array([values.get(name, 0) for name in places]))
    fills[[name not in values for name in places]] = 1
    discs = EllipseCollection(
        2 * radius,
        2 * radius,
        0,
        units="xy",
        offsets=points,
        offset_transform=ax.transData,
        facecolors=fills,
        edgecolors=[
            VERMILION if name in ringed else (PALE if radius > 0.04 else GREY) for name in places
        ],
        linewidths=[1.5 if name in ringed else 0.5 for name in places],
        zorder=3,
    )
    ax.add_collection(discs, autolim=False)
    if len(places) > MOST_NAMED or radius < 0.085:
        return
    for name, (x, y), fill in zip(places, points, fills, strict=True):
        ink = INK if fill[:3] @ (0.3, 0.59, 0.11) > 0.5 else "white"
        text = tidy_name(name).split("-")[0]
        ax.text(x, y, text, size=5.5, color=ink, ha="center", va="center_baseline", **LITERAL)

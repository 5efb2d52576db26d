"""Figures of the rate over the grid's axes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator

from brainrec.arrays import Floats
from brainrec.errors import SettingError, choices
from brainrec.report.saved import Saved, Searched, as_analysis, luck_limit, searched
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREY,
    INK,
    MOST_VECTORS,
    ORANGE,
    RATES,
    VERMILION,
    axes_or_new,
    colour_bar,
    few_ticks,
    finish,
)
from brainrec.report.wording import AXES, axis_label
from brainrec.wording import percent

BAND, WINDOW = ("low_hz", "width_hz"), ("start_s", "end_s")
RATE = "Rate (% correct)"
_MOST_MARKERS = 40


@dataclass(frozen=True, eq=False)
class Section:
    """Percent correct by the sorted `values` of `axes`, NaN where there is no such recipe."""

    axes: tuple[str, ...]
    values: tuple[Floats, ...]
    rates: Floats
    best: Saved

    @property
    def best_point(self) -> Floats:
        return np.array([self.best[axis] * AXES[axis][2] for axis in self.axes])


def varying(analysis: Saved, axes: Sequence[str]) -> tuple[Searched, tuple[str, ...]] | None:
    """The best of the grids that vary most of these axes, and those that it varies."""
    found = [
        (one, tuple(axis for axis in axes if _varies(one, axis))) for one in searched(analysis)
    ]
    one, varied = max(found, key=lambda pair: len(pair[1]))
    return (one, varied) if varied else None


def _varies(one: Searched, axis: str) -> bool:
    return any(np.ptp(slot[axis]) > 0 for slot in one.grid.slots if axis in slot)


def section(analysis: Saved, axes: Sequence[str], *, free: bool = False) -> Section:
    """Along axes of one slot. The others stay at the grid's best recipe, or are `free` to vary."""
    found = varying(analysis, axes)
    if found is None:
        raise SettingError(f"The grid has no range of {' or '.join(axes)} to draw. Search several.")
    one, axes = found
    place, slot = next((k, slot) for k, slot in enumerate(one.grid.slots) if axes[0] in slot)
    if free:
        counts = one.counts.max(axis=tuple(k for k in range(one.counts.ndim) if k != place))
        rows = np.ones(len(counts), bool)
    else:
        best = np.unravel_index(one.counts.argmax(), one.counts.shape)
        counts = np.moveaxis(one.counts, place, -1)[best[:place] + best[place + 1 :]]
        held = [(slot[name] == one.best[name]) | (name in axes) for name in slot]
        rows = np.logical_and.reduce(held)
    values = [np.unique(slot[axis][rows]) for axis in axes]
    cells = tuple(v.searchsorted(slot[axis][rows]) for v, axis in zip(values, axes, strict=True))
    rates = np.full([len(each) for each in values], np.nan)
    np.fmax.at(rates, cells, counts[rows] * (100 / analysis["tests"]))
    shown = tuple(each * AXES[axis][2] for each, axis in zip(values, axes, strict=True))
    return Section(axes, shown, rates, one.best)


def plot_bands(result: object, ax: Axes | None = None) -> Axes:
    """The contour map over L and W at the best sensor and window (Suppes's Figure 3)."""
    return _plot_map(as_analysis(result), BAND, ax)


def plot_windows(result: object, ax: Axes | None = None) -> Axes:
    """The contour map over s and e at the best sensor and band."""
    return _plot_map(as_analysis(result), WINDOW, ax)


def _plot_map(analysis: Saved, axes: Sequence[str], ax: Axes | None) -> Axes:
    cut = section(analysis, axes)
    if len(cut.axes) == 1:
        return plot_profile(analysis, ax, axis=cut.axes[0])
    ax = axes_or_new(ax)
    step, limit = 100 / analysis["tests"], 100 * (luck_limit(analysis) or 0)
    low = max(np.nanmin(cut.rates) - step / 2, 0)
    high = min(max(np.nanmax(cut.rates), limit) + step / 2, 100)
    smooth = min(cut.rates.shape) >= 3 and cut.rates.size <= MOST_VECTORS
    colours, best = (_contours if smooth else _cells)(ax, cut, low, high)
    label = "Best recipe" if cut.best["index"] == analysis["best"]["index"] else "Best in its grid"
    (star,) = ax.plot(*best, marker="*", linestyle="", markersize=10, color=VERMILION, label=label)
    star.set(markeredgecolor="white", markeredgewidth=0.6, clip_on=False, zorder=5)
    mark_luck(ax, colour_bar(ax, colours, RATE).ax, analysis)
    return finish(ax, analysis, *map(axis_label, cut.axes))


def _contours(ax: Axes, cut: Section, low: float, high: float) -> tuple[ScalarMappable, Floats]:
    rates = np.ma.masked_invalid(cut.rates.T)
    levels = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(low, high)
    colours = ax.contourf(*cut.values, rates, levels=levels, cmap=RATES)
    x, y = (each[~rates.mask] for each in np.meshgrid(*cut.values))
    ax.plot(x, y, ".", color="white", markersize=2.5, markeredgewidth=0)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(few_ticks())
    return colours, cut.best_point


def _cells(ax: Axes, cut: Section, low: float, high: float) -> tuple[ScalarMappable, Floats]:
    """A cell for each recipe, where there are too few for contours, or too many."""
    colours = ax.imshow(cut.rates.T, RATES, vmin=low, vmax=high, origin="lower", aspect="auto")
    colours.set_interpolation("nearest")
    for axis, values in zip((ax.xaxis, ax.yaxis), cut.values, strict=True):
        ticks = range(0, len(values), -(-len(values) // 5))
        axis.set_ticks(ticks, [f"{values[tick]:.4g}" for tick in ticks])
    return colours, np.array(list(map(np.searchsorted, cut.values, cut.best_point)))


def mark_luck(ax: Axes, bar: Axes, analysis: Saved) -> None:
    """Colours make noise look like structure, so say how far up the bar luck reaches."""
    limit = luck_limit(analysis)
    if limit is None or 100 * limit < bar.get_ylim()[0]:
        return
    bar.plot(-0.3, 100 * limit, ">", color=INK, scalex=False, scaley=False, clip_on=False)
    ax.plot([], [], ">", color=INK, label=f"Luck reaches {percent(limit)}")


def plot_profile(result: object, ax: Axes | None = None, *, axis: str = "word_fraction") -> Axes:
    """The rate along one axis of the grid; by default against β (Suppes's Figure 11)."""
    if axis not in AXES:
        raise SettingError(f"A grid has no axis {axis!r}. {choices(axis, AXES)}")
    analysis = as_analysis(result)
    held, free = section(analysis, [axis]), section(analysis, [axis], free=True)
    ax = axes_or_new(ax)
    few = len(free.rates) <= _MOST_MARKERS
    ax.plot(*held.values, held.rates, "o-" if few else "-", color=BLUE, label="At the best recipe")
    if not np.array_equal(free.rates, held.rates):
        ax.plot(*free.values, free.rates, "--", color=ORANGE, label="Other axes free")
    ax.axhline(100 * analysis["chance"], **CHANCE)
    if (limit := luck_limit(analysis)) is not None:
        ax.axhline(100 * limit, color=GREY, linestyle="-.", linewidth=0.8, label="Luck reaches")
    ax.set_ylim(0, 1.04 * min(ax.get_ylim()[1], 100))
    ax.xaxis.set_major_locator(few_ticks(whole=axis == "sines"))
    return finish(ax, analysis, axis_label(axis), RATE)

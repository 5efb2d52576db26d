"""Figures of what the decoder did: the rate over a grid, and the waves compared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator

from brainrec.analyses.result import Result, Surface, check_result
from brainrec.analyses.result_parts import Best
from brainrec.arrays import Floats
from brainrec.data.channels import tidy_name
from brainrec.decoders.decoder import Fit
from brainrec.decoders.grid import AXES
from brainrec.errors import SettingError, choices
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREY,
    INK,
    MOST_VECTORS,
    ORANGE,
    RATE,
    RATES,
    SKY,
    TIME,
    VERMILION,
    axes_or_new,
    colour_bar,
    drawn_unit,
    few_ticks,
    finish,
    frame_waves,
    required,
    shortened,
)
from brainrec.stats.permutation import LEVEL
from brainrec.wording import percent

BAND, WINDOW = ("low_hz", "width_hz"), ("start_s", "end_s")
_MOST_MARKERS = 40


@dataclass(frozen=True, eq=False)
class Slice:
    """Percent correct by the sorted `values` of `axes`, NaN where there is no such recipe."""

    axes: tuple[str, ...]
    values: tuple[Floats, ...]
    rates: Floats
    best: Best

    @property
    def best_point(self) -> Floats:
        return np.array([getattr(self.best, axis) * AXES[axis].scale for axis in self.axes])


def varying(result: Result, axes: Sequence[str]) -> tuple[Surface, tuple[str, ...]] | None:
    """The best of the grids that vary most of these axes, and those that it varies."""
    found = []
    for surface in result.surfaces:
        if varied := tuple(axis for axis in axes if _varies(surface, axis)):
            found.append((surface, varied))
    return max(found, key=lambda pair: (len(pair[1]), pair[0].best.correct), default=None)


def _varies(one: Surface, axis: str) -> bool:
    return any(np.ptp(slot[axis]) > 0 for slot in one.grid.slots if axis in slot)


def slice_of(result: Result, axes: Sequence[str], *, free: bool = False) -> Slice:
    """Along axes of one slot. The others stay at the grid's best recipe, or are `free` to vary."""
    found = varying(result, axes)
    if found is None:
        raise SettingError(
            f"The search has no range of {' or '.join(axes)} to draw. Give a Grid with several."
        )
    one, axes = found
    place, slot = next((k, slot) for k, slot in enumerate(one.grid.slots) if axes[0] in slot)
    if free:
        counts = one.counts.max(axis=tuple(k for k in range(one.counts.ndim) if k != place))
        rows = np.ones(len(counts), bool)
    else:
        best = np.unravel_index(one.counts.argmax(), one.counts.shape)
        counts = np.moveaxis(one.counts, place, -1)[best[:place] + best[place + 1 :]]
        held = [(slot[name] == getattr(one.best, name)) | (name in axes) for name in slot]
        rows = np.logical_and.reduce(held)
    values = [np.unique(slot[axis][rows]) for axis in axes]
    cells = tuple(v.searchsorted(slot[axis][rows]) for v, axis in zip(values, axes, strict=True))
    rates = np.full([len(each) for each in values], np.nan)
    np.fmax.at(rates, cells, counts[rows] * (100 / result.tests))
    shown = tuple(each * AXES[axis].scale for each, axis in zip(values, axes, strict=True))
    return Slice(axes, shown, rates, one.best)


def plot_bands(result: Result, ax: Axes | None = None) -> Axes:
    """The contour map over L and W at the best sensor and window (Suppes's Figure 3).

    Parameters
    ----------
    result : Result
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    return _plot_map(result, BAND, ax)


def plot_windows(result: Result, ax: Axes | None = None) -> Axes:
    """The contour map over s and e at the best sensor and band.

    Parameters
    ----------
    result : Result
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    return _plot_map(result, WINDOW, ax)


def _plot_map(result: Result, axes: Sequence[str], ax: Axes | None) -> Axes:
    check_result(result)
    result = result.searched
    cut = slice_of(result, axes)
    if len(cut.axes) == 1:
        return plot_profile(result, ax, axis=cut.axes[0])
    ax = axes_or_new(ax)
    step, limit = 100 / result.tests, 100 * (null_limit(result) or 0)
    low = max(np.nanmin(cut.rates) - step / 2, 0)
    high = min(max(np.nanmax(cut.rates), limit) + step / 2, 100)
    smooth = min(cut.rates.shape) >= 3 and cut.rates.size <= MOST_VECTORS
    colours, best = (_contours if smooth else _cells)(ax, cut, low, high)
    label = "Best recipe" if cut.best.index == result.best.index else "Best in its grid"
    (star,) = ax.plot(*best, marker="*", linestyle="", markersize=10, color=VERMILION, label=label)
    star.set(markeredgecolor="white", markeredgewidth=0.6, clip_on=False, zorder=5)
    mark_null_limit(ax, colour_bar(ax, colours, RATE).ax, result)
    return finish(ax, result, *map(_axis_label, cut.axes))


def _contours(ax: Axes, cut: Slice, low: float, high: float) -> tuple[ScalarMappable, Floats]:
    rates = np.ma.masked_invalid(cut.rates.T)
    levels = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(low, high)
    colours = ax.contourf(*cut.values, rates, levels=levels, cmap=RATES)
    x, y = (each[~rates.mask] for each in np.meshgrid(*cut.values))
    ax.plot(x, y, ".", color="white", markersize=2.5, markeredgewidth=0)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(few_ticks())
    return colours, cut.best_point


def _cells(ax: Axes, cut: Slice, low: float, high: float) -> tuple[ScalarMappable, Floats]:
    """A cell for each recipe, where there are too few for contours, or too many."""
    colours = ax.imshow(cut.rates.T, RATES, vmin=low, vmax=high, origin="lower", aspect="auto")
    colours.set_interpolation("nearest")
    for axis, values in zip((ax.xaxis, ax.yaxis), cut.values, strict=True):
        ticks = range(0, len(values), math.ceil(len(values) / 5))
        axis.set_ticks(ticks, [f"{values[tick]:.4g}" for tick in ticks])
    return colours, np.array(list(map(np.searchsorted, cut.values, cut.best_point)))


def _axis_label(axis: str) -> str:
    return f"{AXES[axis].label} ({AXES[axis].unit})"


def null_limit(result: Result) -> float | None:
    """The highest rate that would not be significant. None if p does not follow from the rate."""
    test = result.permutation
    if not test or test.statistic != "count" or test.smallest_p > LEVEL:
        return None
    highest_first = np.sort(test.null)[::-1]
    observed = 0 if test.exhaustive else 1  # A sampled test adds the true labels to its null.
    # A count just above the k-th of these is matched by k of them, at most.
    p_values = (np.arange(len(highest_first)) + observed) / (len(highest_first) + observed)
    return int(highest_first[p_values <= LEVEL][-1]) / result.tests


def mark_null_limit(ax: Axes, bar: Axes, result: Result) -> None:
    """Colours make noise look like structure, so say how far up the bar luck reaches."""
    limit = null_limit(result)
    if limit is None or 100 * limit < bar.get_ylim()[0]:
        return
    bar.plot(-0.3, 100 * limit, ">", color=INK, scalex=False, scaley=False, clip_on=False)
    ax.plot([], [], ">", color=INK, label=f"Luck reaches {percent(limit)}")


def plot_profile(result: Result, ax: Axes | None = None, *, axis: str = "word_fraction") -> Axes:
    """The rate along one axis of the grid; by default against β (Suppes's Figure 11).

    Parameters
    ----------
    result : Result
    ax : matplotlib.axes.Axes, default: those of a new figure
    axis : str, default: "word_fraction"
        A numeric axis of `Grid` that has several values.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if axis not in AXES:
        raise SettingError(f"A grid has no axis {axis!r}. {choices(axis, AXES)}")
    check_result(result)
    result = result.searched
    held, free = slice_of(result, [axis]), slice_of(result, [axis], free=True)
    ax = axes_or_new(ax)
    few = len(free.rates) <= _MOST_MARKERS
    ax.plot(*held.values, held.rates, "o-" if few else "-", color=BLUE, label="At the best recipe")
    if not np.array_equal(free.rates, held.rates):
        ax.plot(*free.values, free.rates, "--", color=ORANGE, label="Other axes free")
    ax.axhline(100 * result.chance, **CHANCE)
    if (limit := null_limit(result)) is not None:
        ax.axhline(100 * limit, color=GREY, linestyle="-.", linewidth=0.8, label="Luck reaches")
    ax.set_ylim(0, 1.04 * min(ax.get_ylim()[1], 100))
    ax.xaxis.set_major_locator(few_ticks(whole=axis == "sines"))
    return finish(ax, result, _axis_label(axis), RATE)


def plot_trial(result: Result, ax: Axes | None = None) -> Axes:
    """One unfiltered test trial at the best sensor, in µV or fT (Suppes's Figure 2).

    Parameters
    ----------
    result : Result
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_result(result)
    trial = result.drawing.trial
    ax = axes_or_new(ax)
    ms = 1000 * (trial.start_s + np.arange(len(trial.volts)) / trial.rate_hz)
    label, (scale, unit) = shortened(trial.label, 28), drawn_unit(trial.kind)
    ax.plot(ms, scale * trial.volts, color=INK, linewidth=0.5, label=f"“{label}”")
    best = result.own_best
    if best.start_s is not None and best.end_s is not None:
        window = 1000 * best.start_s, 1000 * best.end_s
        ax.axvspan(*window, color=SKY, alpha=0.2, linewidth=0, label="Best window")
    frame_waves(ax, ms)
    return finish(ax, result, TIME, f"{shortened(tidy_name(trial.sensor), 20)} ({unit})")


def plot_fit(
    result: Result, ax: Axes | None = None, *, which: Literal["best", "worst"] = "best"
) -> Axes:
    """A prototype and its test sample as they were compared (Suppes's Figures 4 and 5).

    Parameters
    ----------
    result : Result
        Of a decoder that has prototypes.
    ax : matplotlib.axes.Axes, default: those of a new figure
    which : "best" or "worst", default: "best"
        The nearest or the furthest of the test samples that were recognised.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if which not in ("best", "worst"):
        raise SettingError(f"which is {which!r}. Give 'best' or 'worst'.")
    check_result(result)
    fit, ax = fit_of(result, which), axes_or_new(ax)
    scale, unit = drawn_unit(result.drawing.trial.kind)
    unit = f"Amplitude ({unit})"
    if fit.unit != "V":
        scale, unit = 1, "Component 1 (noise SD)"
    ms = 1000 * fit.seconds
    # Word windows leave gaps, which a line must not bridge.
    gaps = np.flatnonzero(np.diff(ms) > 1500 / result.rate_hz) + 1
    prototypes, tests = _sides(result)
    marker = "o" if len(ms) < 2 * len(gaps) + 4 else ""
    for wave, label, colour, width, layer in (
        (fit.prototype, f"Prototype{prototypes}", BLUE, 1.2, 3),
        (fit.test, f"Test sample{tests}", ORANGE, 0.9, 2),
    ):
        x, y = (np.insert(each, gaps, np.nan) for each in (ms, scale * wave))
        ax.plot(x, y, marker=marker, color=colour, linewidth=width, zorder=layer, label=label)
    frame_waves(ax, ms)
    return finish(ax, result, TIME, unit, columns=1 if prototypes else 2)


def fit_of(result: Result, which: str) -> Fit:
    fits = required(result.fits, "fits", "Only a decoder with prototypes has them.")
    return fits.best if which == "best" else fits.worst


def _sides(result: Result) -> tuple[str, str]:
    """Across conditions, the legend names them."""
    if result.split.kind != "across_conditions":
        return "", ""
    trained, tested = (shortened(", ".join(side), 30) for side in result.split.sides)
    return f": {trained}", f": {tested}"

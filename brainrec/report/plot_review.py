"""Figures of the controls, and of how the rate holds up."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from brainrec.errors import SettingError
from brainrec.report.saved import Saved, as_saved, part
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREY,
    INK,
    ORANGE,
    SKY,
    SMALL_POINTS,
    VERMILION,
    axes_or_new,
    few_ticks,
    finish,
    name_rows,
)
from brainrec.report.wording import control_name
from brainrec.wording import percent

_REMEDY = "Give what review returned, or a loaded analysis."
_WHY_NONE = {
    "controls": "The review's settings asked for none.",
    "averaging_curve": "Some test sample is a single trial, or the review's settings turned the"
    " curve off. A lower tests_per_class puts more trials into each.",
    "stability": "It needs resplit, other_splits above 0, and a split that changes with the seed.",
}
_HELD_OUT = "Held-out rate (% correct)"
_COLOURS = {"passed": SKY, "failed": VERMILION, "undecided": GREY}
_MOST_SEEDS_NAMED = 8


def _reviewed(saved: Saved, name: str) -> Any:
    return part(saved, name, _WHY_NONE[name] if name in saved else _REMEDY)


def plot_controls(result: object, ax: Axes | None = None) -> Axes:
    """The held-out rate from each control's input alone, beside the analysis's own."""
    saved = as_saved(result)
    made = [control for control in _reviewed(saved, "controls") if control["probe"]]
    if not made:
        raise SettingError("No control could be made. Each one's `finding` says why.")
    rows = [
        (control_name(c["name"]), c["probe"]["held_out_rate"], c["probe"]["chance"], c["status"])
        for c in made
    ]
    if "held_out" in saved:
        rows.insert(0, ("the analysis", saved["held_out"]["rate"], saved["chance"], ""))
    ax = axes_or_new(ax)
    names, rates, chances, statuses = zip(*rows, strict=True)
    colours = [_COLOURS.get(status, BLUE) for status in statuses]
    ax.barh(range(len(rows)), [100 * rate for rate in rates], 0.55, color=colours)
    for row, (_, rate, chance, status) in enumerate(rows):
        text = percent(rate) + f", {status}" * bool(status)
        label = ax.annotate(text, (100 * max(rate, chance), row), (4, 0), "data", "offset points")
        label.set(va="center", size=SMALL_POINTS, color=INK)
    steps = [row + side for row in range(len(rows)) for side in (-0.5, 0.5)]
    ax.plot(100 * np.repeat(chances, 2), steps, **CHANCE)
    name_rows(ax, [name.capitalize() for name in names])
    highest = 100 * max(*rates, *chances)
    ticks = [tick for tick in few_ticks().tick_values(0, highest) if tick <= 100]
    ax.set_xticks(ticks)
    ax.spines["bottom"].set_bounds(0, ticks[-1])
    ax.set_xlim(0, highest * 1.6)  # Room for the verdicts.
    return finish(ax, saved, _HELD_OUT)


def plot_averaging(result: object, ax: Axes | None = None) -> Axes:
    """The held-out rate against the trials in a test sample. Also takes an `averaging_curve`."""
    saved = as_saved(result)
    curve = saved if {"trials", "low"} <= saved.keys() else _reviewed(saved, "averaging_curve")
    ax, sizes = axes_or_new(ax), curve["trials"]
    rate, low, high = ([100 * value for value in curve[key]] for key in ("rate", "low", "high"))
    ax.fill_between(sizes, low, high, color=SKY, alpha=0.35, linewidth=0, label="95% interval")
    ax.plot(sizes, rate, "o-", color=BLUE, clip_on=False)
    if "chance" in saved:
        ax.axhline(100 * saved["chance"], **CHANCE)
    if sizes[-1] > 10:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xticks(sizes, map(str, sizes))
    ax.set_ylim(0, min(ax.get_ylim()[1], 102))
    return finish(ax, saved, "Trials averaged in a test sample (number)", _HELD_OUT)


def plot_stability(result: object, ax: Axes | None = None) -> Axes:
    """The rates on other seeds' splits. Also takes what `stability` returns."""
    saved = as_saved(result)
    splits = saved if "seeds" in saved else _reviewed(saved, "stability")
    ax, seeds = axes_or_new(ax), splits["seeds"]
    places = range(1, len(seeds) + 1)
    best, held_out = ([100 * r for r in splits[key]] for key in ("best_rates", "held_out_rates"))
    ax.plot(places, held_out, "o", color=BLUE, label="Held-out", clip_on=False)
    ax.plot(places, best, "_", color=ORANGE, markersize=9, mew=1.5, label="Best", clip_on=False)
    if "chance" in saved:
        ax.axhline(100 * saved["chance"], **CHANCE)
    named = len(seeds) <= _MOST_SEEDS_NAMED and max(seeds) < 10**4
    if named:
        ax.set_xticks(places, map(str, seeds))
    else:
        ax.xaxis.set_major_locator(few_ticks(whole=True))
    ax.set(xlim=(0.5, len(seeds) + 0.5), ylim=(0, min(1.1 * ax.get_ylim()[1], 102)))
    label = "Seed of the split" if named else "Split (number)"
    return finish(ax, saved, label, "Rate (% correct)", columns=3)

"""Figures of several subjects or analyses."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from brainrec.errors import SettingError
from brainrec.report.answer import significant
from brainrec.report.saved import as_saved
from brainrec.report.style import (
    BLUE,
    GREY,
    INK,
    MOST_VECTORS,
    ORANGE,
    SKY,
    VERMILION,
    axes_or_new,
    few_ticks,
    finish,
    name_rows,
)

MOST_NAMED, NAME_ROOM = 60, 22


def plot_subjects(results: Iterable[object], ax: Axes | None = None) -> Axes:
    """Each analysis's held-out rate and interval, beside its best rate and chance.

    Live results are numbered from 1, and their p is not corrected for their number.
    """
    several = isinstance(results, Iterable) and not isinstance(results, Mapping)
    analyses = [as_saved(result) for result in results] if several else []
    if not analyses:
        raise SettingError("plot_subjects compares results. Give a list of at least one.")
    ax, rows = axes_or_new(ax), np.arange(len(analyses))
    rate, low, high = (
        100 * np.array([analysis["held_out"][key] for analysis in analyses], float)
        for key in ("rate", "low", "high")
    )
    found = np.array([significant(analysis) for analysis in analyses])
    style: dict[str, Any] = {"rasterized": len(rows) > MOST_VECTORS, "clip_on": False}
    ax.hlines(rows, low, high, color=SKY, linewidth=1.2, **style)
    for chosen, fill, label in ((found, BLUE, "Significant"), (~found, "white", "Not significant")):
        if chosen.any():
            name = label if any(a["permutation"] for a in analyses) else "Held-out"
            ax.plot(
                rate[chosen], rows[chosen], "o", c=BLUE, mfc=fill, zorder=3, label=name, **style
            )
    best = [100 * analysis["best"]["rate"] for analysis in analyses]
    ax.plot(best, rows, "|", color=ORANGE, markersize=7, mew=1.5, label="Best", **style)
    chances = np.repeat([100 * analysis["chance"] for analysis in analyses], 2)
    ax.plot(chances, np.add.outer(rows, [-0.5, 0.5]).ravel(), ":", color=GREY, label="Chance")
    names = [analysis.get("name", str(k)) for k, analysis in enumerate(analyses, 1)]
    if len(rows) <= MOST_NAMED:
        name_rows(ax, names, room=NAME_ROOM)
    else:
        ax.set(yticks=[], ylim=(len(rows), -1))
    ax.xaxis.set_major_locator(few_ticks())
    marks = {"confounded": any(analysis["confounded"] for analysis in analyses)}
    finish(ax, marks, "Rate (% correct)", "" if len(rows) <= MOST_NAMED else "Analyses, in order")
    return ax


def plot_prevalence(group: object, ax: Axes | None = None) -> Axes:
    """The posterior of the share with an effect, from `summarise_group` or a loaded group."""
    saved, ax = as_saved(group), axes_or_new(ax)
    share = saved.get("prevalence", saved)
    alpha, a, b = share["alpha"], share["significant"], share["subjects"] - share["significant"]
    shares = np.union1d(np.linspace(0, 1, 201), [share["low"], share["high"]])
    chances = (alpha + shares * (1 - alpha)).clip(max=1)
    log_height = special.xlogy(a, chances) + special.xlog1py(b, -chances)
    height = np.exp(log_height - log_height.max())
    density = height / np.trapezoid(height, 100 * shares)
    inside = (shares >= share["low"]) & (shares <= share["high"])
    ax.fill_between(100 * shares[inside], density[inside], color=SKY, lw=0, label="95% interval")
    ax.plot(100 * shares, density, color=INK)
    ax.axvline(100 * share["estimate"], color=VERMILION, linestyle="--", label="Most probable")
    ax.set(xlim=(-2, 102), ylim=(0, None))
    ax.yaxis.set_major_locator(few_ticks())
    return finish(ax, saved, "Population with an effect (%)", "Posterior density (per %)")

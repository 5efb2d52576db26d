"""Figures of several subjects or analyses, and of partitions of the subjects."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import Partitions
from brainrec.errors import SettingError, check_type
from brainrec.pipeline.results import typed
from brainrec.report.headline import Headline
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREY,
    INK,
    MOST_VECTORS,
    ORANGE,
    RATE,
    SKY,
    VERMILION,
    axes_or_new,
    few_ticks,
    finish,
    name_rows,
    required,
)
from brainrec.stats.group import Group, Prevalence

MOST_NAMED = 60
_MOST_BARS = 30
_BEST: dict[str, Any] = {"color": ORANGE, "markersize": 7, "mew": 1.5, "label": "Best"}


def plot_subjects(results: Iterable[Result], ax: Axes | None = None) -> Axes:
    """Each analysis's held-out rate and 95% interval, beside its best rate and chance.

    Parameters
    ----------
    results : list of Result
        Those of `analyze` are numbered from 1, and their p is not corrected for their number.
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    several = isinstance(results, Iterable) and not isinstance(results, Mapping)
    results = list(results) if several else []
    if not results:
        raise SettingError("plot_subjects compares results. Give a list of at least one.")
    for result in results:
        check_result(result)
    analyses = [Headline.of(result) for result in results]
    ax, rows = axes_or_new(ax), np.arange(len(analyses))
    rate, low, high = 100 * np.array([(a.rate, a.low, a.high) for a in analyses], float).T
    failed = np.array([bool(analysis.failed_controls) for analysis in analyses])
    found = np.array([analysis.significant for analysis in analyses])
    style: dict[str, Any] = {"rasterized": len(rows) > MOST_VECTORS, "clip_on": False}
    ax.hlines(rows, low, high, color=SKY, linewidth=1.2, **style)
    if failed.any():
        ax.plot(rate[failed], rows[failed], "X", c=VERMILION, label="Failed control", **style)
    for chosen, fill, label in (
        (found & ~failed, BLUE, "Significant"),
        (~found & ~failed, "white", "Not significant"),
    ):
        if chosen.any():
            name = label if any(a.p_value for a in analyses) else "Held-out"
            ax.plot(
                rate[chosen], rows[chosen], "o", c=BLUE, mfc=fill, zorder=3, label=name, **style
            )
    best = 100 * np.array([analysis.best_rate for analysis in analyses], float)
    if np.isfinite(best).any():
        ax.plot(best, rows, "|", **_BEST, **style)
    chances = np.repeat([100 * analysis.chance for analysis in analyses], 2)
    ax.plot(chances, np.add.outer(rows, [-0.5, 0.5]).ravel(), ":", color=GREY, label="Chance")
    names = [analysis.name for analysis in analyses]
    if len(set(names)) < len(names):
        names = [str(row + 1) for row in rows]
    if len(rows) <= MOST_NAMED:
        name_rows(ax, names)
    else:
        ax.set(yticks=[], ylim=(len(rows), -1))
    ax.xaxis.set_major_locator(few_ticks())
    marked = next((analysis for analysis in analyses if analysis.confounded), None)
    label = "" if len(rows) <= MOST_NAMED else "Analyses, in order"
    columns = 3 if len(ax.get_legend_handles_labels()[0]) > 4 else 2
    return finish(ax, marked, RATE, label, columns=columns)


def plot_prevalence(group: Group | Prevalence | Mapping[str, Any], ax: Axes | None = None) -> Axes:
    """The posterior of the share of the population that has an effect.

    Parameters
    ----------
    group : Group or dict
        What `summarise_group` returns, or one of a run's ``groups`` or ``content["groups"]``.
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    if isinstance(group, Mapping) and "prevalence" in group:
        group = typed(Prevalence, group["prevalence"])
    if not isinstance(group, Group | Prevalence):
        raise SettingError(
            f"A {type(group).__name__} is no group. Give what summarise_group returned, or one of"
            " load_results(folder).groups."
        )
    share, ax = group.prevalence if isinstance(group, Group) else group, axes_or_new(ax)
    alpha, a, b = share.alpha, share.significant, share.subjects - share.significant
    shares = np.union1d(np.linspace(0, 1, 201), [share.low, share.high])
    chances = (alpha + shares * (1 - alpha)).clip(max=1)
    log_height = special.xlogy(a, chances) + special.xlog1py(b, -chances)
    height = np.exp(log_height - log_height.max())
    density = height / np.trapezoid(height, 100 * shares)
    inside = (shares >= share.low) & (shares <= share.high)
    ax.fill_between(100 * shares[inside], density[inside], color=SKY, lw=0, label="95% interval")
    ax.plot(100 * shares, density, color=INK)
    ax.axvline(100 * share.estimate, color=VERMILION, linestyle="--", label="Most probable")
    ax.set(xlim=(-2, 102), ylim=(0, None))
    ax.yaxis.set_major_locator(few_ticks())
    return finish(ax, group, "Population with an effect (%)", "Posterior density (per %)")


def _partitions(result: Result | Partitions) -> Partitions:
    remedy = "Give what analyze_partitions or leave_one_subject_out returned."
    check_type("result", result, Result | Partitions, remedy)
    if isinstance(result, Partitions):
        return result
    return required(result.partitions, "partitions", remedy)


def plot_partitions(result: Result | Partitions, ax: Axes | None = None) -> Axes:
    """The rates of all partitions (Suppes's Figure 9), or of each subject left out.

    Parameters
    ----------
    result : Result of a run with partitions, or what `analyze_partitions` returns
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    partitions, ax = _partitions(result), axes_or_new(ax)
    each = partitions.each
    held_out, best = 100 * np.array([(one.held_out_rate, one.rate) for one in each]).T
    ax.axvline(100 * partitions.chance, **CHANCE)
    ax.xaxis.set_major_locator(few_ticks())
    if partitions.which == "leave_one_out":
        rows = range(len(each))
        ax.barh(rows, held_out, 0.65, color=SKY, label="Held-out")
        if partitions.recipes > 1:
            ax.plot(best, rows, "|", clip_on=False, **_BEST)
        name_rows(ax, [one.tests[0] for one in each])
        return finish(ax, partitions, "Rate on the subject left out (% correct)", columns=3)
    # Bars span whole counts, as others would be tall or short by how many counts they hold.
    count = 100 / min(one.test_samples for one in each)
    low, high = np.min([held_out, best]), np.max([held_out, best])
    width = count * max(1, np.ceil((high - low) / count / _MOST_BARS))
    edges = np.arange(low - count / 2, high + width, width)
    ax.stairs(*np.histogram(held_out, edges), fill=True, color=SKY, label="Held-out")
    if partitions.recipes > 1:
        ax.stairs(*np.histogram(best, edges), color=ORANGE, label="Best")
    ax.yaxis.set_major_locator(few_ticks(whole=True))
    return finish(ax, partitions, RATE, "Partitions (number)", columns=3)


def plot_partition_sizes(result: Result | Partitions, ax: Axes | None = None) -> Axes:
    """The mean rate by the number of subjects in the prototypes (Suppes's Figure 10).

    Parameters
    ----------
    result : Result of a run with partitions, or what `analyze_partitions` returns
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    partitions, ax = _partitions(result), axes_or_new(ax)
    sizes = [row.prototype_subjects for row in partitions.by_size]
    rates = [
        [100 * one.held_out_rate for one in partitions.each if len(one.prototypes) == size]
        for size in sizes
    ]
    ax.bar(sizes, list(map(np.mean, rates)), 0.7, color=SKY, label="Held-out: mean")
    low, high = list(map(min, rates)), list(map(max, rates))
    ax.vlines(sizes, low, high, color=INK, linewidth=0.8, label="Held-out: range")
    if partitions.recipes > 1:
        ax.plot(sizes, [100 * row.mean_rate for row in partitions.by_size], "_", **_BEST)
    ax.axhline(100 * partitions.chance, **CHANCE)
    ax.xaxis.set_major_locator(few_ticks(whole=True))
    return finish(ax, partitions, "Subjects in the prototypes (number)", RATE)

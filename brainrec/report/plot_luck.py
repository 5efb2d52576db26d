"""Figures of what luck alone achieves."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from brainrec.report.saved import Saved, as_analysis, as_saved, part
from brainrec.report.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SKY,
    SMALL_POINTS,
    VERMILION,
    axes_or_new,
    few_ticks,
    finish,
)
from brainrec.report.wording import power_of_ten
from brainrec.stats.tails import log_beta_density
from brainrec.study.result import Result
from brainrec.study.saving.drawing import luck_curves

_PERMUTE = "Analyse with permutations above 0."
_VISIBLE = 1e-3  # Of a distribution's peak.
_POWERS = FuncFormatter(lambda exponent, _: power_of_ten(exponent))


def _with_curves(result: object) -> Saved:
    """A run saves the extreme statistic's curves, and a live result has yet to get them."""
    live = {"drawing": luck_curves(result)} if isinstance(result, Result) else {}
    return {**as_analysis(result), **live}


def plot_null(result: object, ax: Axes | None = None) -> Axes:
    """The observed best count against the search's best under luck (Suppes's Figure 7)."""
    analysis, ax = _with_curves(result), axes_or_new(ax)
    correct = analysis["best"]["correct"]
    low, high = _draw_nulls(ax, analysis)
    ax.axvline(correct, color=VERMILION, linestyle="--", label=f"Observed: {correct:,}")
    first, last = min(low, correct - 0.5), max(high, correct + 0.5)
    margin = (last - first) / 20
    ax.set_xlim(first - margin, last + margin)
    if correct - high > 2 * (high - low):
        left = (high - first + 2.5 * margin) / (last - first + 2 * margin)
        _magnify(ax.inset_axes((left, 0.22, 0.9 - left, 0.72)), analysis)
    ax.xaxis.set_major_locator(few_ticks(whole=True))
    ax.yaxis.set_major_locator(few_ticks())
    count = "Best count of the search" if analysis["recipes"] > 1 else "Count"
    label = f"{count} (correct of {analysis['tests']:,})"
    return finish(ax, analysis, label, "Probability")


def _magnify(inset: Axes, analysis: Saved) -> None:
    inset.set_xlim(_draw_nulls(inset, analysis))
    inset.xaxis.set_major_locator(few_ticks(whole=True))
    inset.set_yticks([])
    inset.spines[["left", "top", "right"]].set_visible(False)
    inset.text(
        1, 1, "Luck,\nmagnified", transform=inset.transAxes, ha="right", va="top", color=GREY
    ).set_fontsize(SMALL_POINTS)


def _draw_nulls(ax: Axes, analysis: Saved) -> tuple[float, float]:
    """Returns the range of counts that luck reaches."""
    tests, permutation = analysis["tests"], analysis.get("permutation")
    extreme = analysis["drawing"]["extreme_distribution"]
    relabelled = np.zeros(tests + 1)
    if permutation:
        null = np.asarray(permutation["null"])
        relabelled = np.bincount(null, minlength=tests + 1) / len(null)
    reached = np.flatnonzero((extreme > _VISIBLE * extreme.max()) | (relabelled > 0))
    first, stop = reached[0], reached[-1] + 1
    edges = np.arange(first, stop + 1) - 0.5
    if permutation:
        ax.stairs(relabelled[first:stop], edges, fill=True, color=SKY, label="Permutations")
    ax.stairs(extreme[first:stop], edges, color=INK, linewidth=0.8, label="Extreme statistic")
    # A beta with a or b under 1 is infinite at an end, and would flatten all else.
    if (beta := analysis.get("beta")) and min(beta["a"], beta["b"]) >= 1:
        counts = np.linspace(max(edges[0], 0), min(edges[-1], tests), 82)[1:-1]
        density = [math.exp(log_beta_density(k / tests, beta["a"], beta["b"])) for k in counts]
        ax.plot(counts, np.divide(density, tests), ":", color=BLUE, label="Beta fit")
    return edges[0], edges[-1]


def plot_running_null(result: object, ax: Axes | None = None) -> Axes:
    """The mean and SD of the best count as permutations accumulate (Suppes's Figure 6)."""
    analysis = as_analysis(result)
    null = np.asarray(part(analysis, "permutation", _PERMUTE)["null"], float)
    ax = axes_or_new(ax)
    seen = np.unique(np.geomspace(min(2, len(null)), len(null), 150).round().astype(int))
    mean = null.cumsum()[seen - 1] / seen
    squares = np.square(null).cumsum()[seen - 1] - seen * mean**2
    ax.plot(seen, mean, color=BLUE, label="Mean")
    ax.plot(seen, np.sqrt(squares.clip(0) / (seen - 1).clip(1)), "--", color=ORANGE, label="SD")
    ax.set_xscale("log")
    ticks = [10**k for k in range(1, len(str(len(null) + 1)))]
    ticks = ticks if len(ticks) > 1 else sorted({seen[0], seen[-1]})
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_ylim(0, 1.1 * max(mean.max(), 1))
    ax.yaxis.set_major_locator(few_ticks())
    label = f"Best count (correct of {analysis['tests']:,})"
    return finish(ax, analysis, "Permutations so far (number)", label)


def plot_null_growth(result: object, ax: Axes | None = None) -> Axes:
    """The mean of the extreme statistic against the number of recipes (Suppes's Figure 8)."""
    analysis, ax = _with_curves(result), axes_or_new(ax)
    tests, here = analysis["tests"], math.log10(analysis["recipes"])
    curve = analysis["drawing"]["null_by_recipes"]
    sizes, mean, sd = curve["recipes"], curve["mean"], curve["sd"]
    ax.fill_between(np.log10(sizes), mean - sd, mean + sd, color=INK, alpha=0.12, linewidth=0)
    ax.plot(np.log10(sizes), mean, color=INK, label="Extreme statistic ± SD")
    ax.plot(here, analysis["extreme"]["mean"], "o", color=VERMILION, label="This search")
    if permutation := analysis.get("permutation"):
        ax.plot(here, permutation["mean"], "s", color=BLUE, mfc="none", label="Permutations")
    ax.set_ylim(bottom=0)
    ax.xaxis.set(major_locator=few_ticks(whole=True), major_formatter=_POWERS)
    ax.yaxis.set_major_locator(few_ticks())
    label = f"Best by luck (correct of {tests:,})"
    return finish(ax, analysis, "Recipes searched r (number)", label)


def plot_bayes(result: object, ax: Axes | None = None) -> Axes:
    """The Bayes factor against the prior's width. Also takes what `bayes_factors` returns."""
    saved = as_saved(result)
    factors = saved if "one_sided" in saved else _factors(saved)
    ax = axes_or_new(ax)
    for family, label, colour, dashes in (
        ("one_sided", "One-sided", BLUE, "-"),
        ("symmetric", "Symmetric", ORANGE, "--"),
        ("beta", "Beta", INK, "-."),
    ):
        curve = factors[family]
        ax.plot(np.log10(curve["widths"]), curve["log10_factors"], dashes, c=colour, label=label)
    ax.axhline(factors["log10_smallest"], color=VERMILION, linestyle=":", label="Smallest possible")
    ax.axhline(0, color=GREY, linewidth=0.6)
    low, high = ax.get_ylim()
    ax.set_ylim(min(low, -1.05), max(high, 1.05))
    ax.xaxis.set(major_locator=few_ticks(whole=True), major_formatter=_POWERS)
    ax.yaxis.set(major_locator=few_ticks(whole=True), major_formatter=_POWERS)
    return finish(ax, saved, "Width of the prior on the rate (share)", "Bayes factor for chance")


def _factors(analysis: Saved) -> Saved:
    remedy = "Give bayes_factors(correct, tests, chance) of an independent confirmation count."
    return part(analysis, "bayes", remedy)

"""Figures of how far a result can be trusted: its null distribution, controls and stability."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from brainrec.analyses.result import RECIPE_NUMBERS, Result, check_result
from brainrec.analyses.result_parts import AveragingCurve, Stability
from brainrec.analyses.review import Review
from brainrec.errors import SettingError, check_type
from brainrec.report.headline import Headline
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREY,
    INK,
    ORANGE,
    RATE,
    SKY,
    SMALL_POINTS,
    VERMILION,
    axes_or_new,
    few_ticks,
    finish,
    name_rows,
    required,
)
from brainrec.stats.bayes import BayesFactors
from brainrec.stats.binomial import log_beta_density
from brainrec.stats.extreme import extreme_distribution, extreme_statistic
from brainrec.wording import percent, power_of_ten, spaced

_VISIBLE = 1e-3  # Of a distribution's peak.
_POWERS = FuncFormatter(lambda exponent, _: power_of_ten(exponent))
_HELD_OUT = "Held-out rate (% correct)"
_COLOURS = {"passed": SKY, "failed": VERMILION, "undecided": GREY}
_MOST_SEEDS_NAMED, _MOST_BARS = 8, 30
_UNTESTED = "Analyse with permutations above 0."
_NO_SEARCH = "Cross-validation has none. Draw plot_null, or analyse a Grid under within_subject."
_REVIEWED = "Give what review returned, or a loaded analysis."
_UNREVIEWED = "A result of analyze has none until you call review."


def plot_null(result: Result, ax: Axes | None = None) -> Axes:
    """The observed best count against the search's best under luck (Suppes's Figure 7).

    Under cross-validation, it is the summed margin against those of the relabellings.

    Parameters
    ----------
    result : Result
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_result(result)
    if result.split.cross_validated:
        return _plot_margins(result, ax)
    ax = axes_or_new(ax)
    correct = result.own_best.correct
    low, high = _draw_nulls(ax, result)
    ax.axvline(correct, color=VERMILION, linestyle="--", label=f"Observed: {correct:,}")
    first, last = min(low, correct - 0.5), max(high, correct + 0.5)
    margin = (last - first) / 20
    ax.set_xlim(first - margin, last + margin)
    if correct - high > 2 * (high - low):
        left = (high - first + 2.5 * margin) / (last - first + 2 * margin)
        _magnify(ax.inset_axes((left, 0.22, 0.9 - left, 0.72)), result)
    ax.xaxis.set_major_locator(few_ticks(whole=True))
    ax.yaxis.set_major_locator(few_ticks())
    count = "Best count of the search" if result.recipes > 1 else "Count"
    label = f"{count} (correct of {result.tests:,})"
    return finish(ax, result, label, "Probability")


def _plot_margins(result: Result, ax: Axes | None) -> Axes:
    test = required(result.permutation, "permutation", _UNTESTED)
    ax, spread = axes_or_new(ax), test.sd or 1
    null, observed = (test.null - test.mean) / spread, (test.observed - test.mean) / spread
    counts, edges = np.histogram(null, min(_MOST_BARS, math.isqrt(len(null)) + 1))
    ax.stairs(counts / len(null), edges, fill=True, color=SKY, label="Relabellings")
    ax.axvline(observed, color=VERMILION, linestyle="--", label=f"True labels: {observed:z.1f}")
    ax.xaxis.set_major_locator(few_ticks())
    ax.yaxis.set_major_locator(few_ticks())
    return finish(ax, result, "Summed margin (SDs from the relabellings' mean)", "Probability")


def _magnify(inset: Axes, result: Result) -> None:
    inset.set_xlim(_draw_nulls(inset, result))
    inset.xaxis.set_major_locator(few_ticks(whole=True))
    inset.set_yticks([])
    inset.spines[["left", "top", "right"]].set_visible(False)
    inset.text(
        1, 1, "Luck,\nmagnified", transform=inset.transAxes, ha="right", va="top", color=GREY
    ).set_fontsize(SMALL_POINTS)


def _draw_nulls(ax: Axes, result: Result) -> tuple[float, float]:
    """Returns the range of counts that luck reaches."""
    tests, permutation = result.tests, result.permutation
    extreme = extreme_distribution(tests, result.chance, result.recipes)
    relabelled = np.zeros(tests + 1)
    if permutation:
        null = permutation.null
        relabelled = np.bincount(null, minlength=tests + 1) / len(null)
    reached = np.flatnonzero((extreme > _VISIBLE * extreme.max()) | (relabelled > 0))
    first, stop = reached[0], reached[-1] + 1
    edges = np.arange(first, stop + 1) - 0.5
    if permutation:
        ax.stairs(relabelled[first:stop], edges, fill=True, color=SKY, label="Permutations")
    ax.stairs(extreme[first:stop], edges, color=INK, linewidth=0.8, label="Extreme statistic")
    # A beta with a or b under 1 is infinite at an end, and would flatten all else.
    if (beta := result.beta) and min(beta.a, beta.b) >= 1:
        counts = np.linspace(max(edges[0], 0), min(edges[-1], tests), 82)[1:-1]
        density = [math.exp(log_beta_density(k / tests, beta.a, beta.b)) for k in counts]
        ax.plot(counts, np.divide(density, tests), ":", color=BLUE, label="Beta fit")
    return edges[0], edges[-1]


def plot_running_null(result: Result, ax: Axes | None = None) -> Axes:
    """The mean and SD of the best count as permutations accumulate (Suppes's Figure 6).

    Parameters
    ----------
    result : Result
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_result(result)
    result = result.searched
    test = required(result.permutation, "permutation", _UNTESTED)
    required(result.extreme, "best count", _NO_SEARCH)
    null = np.asarray(test.null, float)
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
    label = f"Best count (correct of {result.tests:,})"
    return finish(ax, result, "Permutations so far (number)", label)


def plot_null_growth(result: Result, ax: Axes | None = None) -> Axes:
    """The mean of the extreme statistic against the number of recipes (Suppes's Figure 8).

    Parameters
    ----------
    result : Result
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_result(result)
    result = result.searched
    extreme = required(result.extreme, "extreme statistic", _NO_SEARCH)
    ax = axes_or_new(ax)
    tests, here = result.tests, math.log10(result.recipes)
    sizes = np.union1d(RECIPE_NUMBERS, [result.recipes])
    curve = [extreme_statistic(0, tests, result.chance, int(size)) for size in sizes]
    mean, sd = np.array([(point.mean, point.sd) for point in curve]).T
    ax.fill_between(np.log10(sizes), mean - sd, mean + sd, color=INK, alpha=0.12, linewidth=0)
    ax.plot(np.log10(sizes), mean, color=INK, label="Extreme statistic ± SD")
    ax.plot(here, extreme.mean, "o", color=VERMILION, label="This search")
    if permutation := result.permutation:
        ax.plot(here, permutation.mean, "s", color=BLUE, mfc="none", label="Permutations")
    ax.set_ylim(bottom=0)
    ax.xaxis.set(major_locator=few_ticks(whole=True), major_formatter=_POWERS)
    ax.yaxis.set_major_locator(few_ticks())
    label = f"Best by luck (correct of {tests:,})"
    return finish(ax, result, "Recipes searched r (number)", label)


def plot_bayes(result: Result | BayesFactors, ax: Axes | None = None) -> Axes:
    """The Bayes factor for chance against the prior's width.

    Parameters
    ----------
    result : Result, or what `bayes_factors` returns
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    remedy = "Give bayes_factors(correct, tests, chance) of an independent confirmation count."
    check_type("result", result, Result | BayesFactors, remedy)
    factors = required(result.bayes if isinstance(result, Result) else result, "bayes", remedy)
    ax = axes_or_new(ax)
    for curve, label, colour, dashes in (
        (factors.one_sided, "One-sided", BLUE, "-"),
        (factors.symmetric, "Symmetric", ORANGE, "--"),
        (factors.beta, "Beta", INK, "-."),
    ):
        ax.plot(np.log10(curve.widths), curve.log10_factors, dashes, c=colour, label=label)
    ax.axhline(factors.log10_smallest, color=VERMILION, linestyle=":", label="Smallest possible")
    ax.axhline(0, color=GREY, linewidth=0.6)
    low, high = ax.get_ylim()
    ax.set_ylim(min(low, -1.05), max(high, 1.05))
    ax.xaxis.set(major_locator=few_ticks(whole=True), major_formatter=_POWERS)
    ax.yaxis.set(major_locator=few_ticks(whole=True), major_formatter=_POWERS)
    return finish(ax, result, "Width of the prior on the rate (share)", "Bayes factor for chance")


def plot_controls(result: Result | Review, ax: Axes | None = None) -> Axes:
    """The held-out rate from each control's input alone, beside the analysis's own.

    Parameters
    ----------
    result : Result of a run, or what `review` returns
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_type("result", result, Result | Review, _REVIEWED)
    remedy = f"{_UNREVIEWED} Or the review's settings asked for none."
    controls = required(result.controls, "controls", remedy)
    rows: list[tuple[str, float, float, str]] = [
        (spaced(c.name), c.probe.held_out_rate, c.probe.chance, c.status)
        for c in controls
        if c.probe
    ]
    if not rows:
        raise SettingError("No control could be made. Each one's `finding` says why.")
    if isinstance(result, Result):
        own = Headline.of(result)
        rows.insert(0, ("the analysis", own.rate, own.chance, ""))
    ax = axes_or_new(ax)
    names, rates, chances, statuses = zip(*rows, strict=True)
    colours = [_COLOURS.get(status, BLUE) for status in statuses]
    ax.barh(range(len(rows)), [100 * rate for rate in rates], 0.55, color=colours)
    for row, (_, rate, chance, status) in enumerate(rows):
        text = f"{percent(rate)}, {status}" if status else percent(rate)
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
    return finish(ax, result, _HELD_OUT)


def plot_averaging(result: Result | Review | AveragingCurve, ax: Axes | None = None) -> Axes:
    """The held-out rate against the number of trials in a test sample.

    Parameters
    ----------
    result : Result of a run, or what `review` or `averaging_curve` returns
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_type("result", result, Result | Review | AveragingCurve, _REVIEWED)
    remedy = (
        f"{_UNREVIEWED} Or some test sample is a single trial, or the review's settings turned the"
        " curve off. A lower tests_per_class puts more trials into each."
    )
    if isinstance(result, Result) and result.split.cross_validated:
        remedy = (
            "It needs several trials of a class in each fold, and an order that hides the class."
        )
    curve = required(
        result if isinstance(result, AveragingCurve) else result.averaging_curve,
        "averaging_curve",
        remedy,
    )
    ax, sizes = axes_or_new(ax), curve.trials
    rate, low, high = 100 * np.array([curve.rate, curve.low, curve.high])
    ax.fill_between(sizes, low, high, color=SKY, alpha=0.35, linewidth=0, label="95% interval")
    ax.plot(sizes, rate, "o-", color=BLUE, clip_on=False)
    if isinstance(result, Result):
        ax.axhline(100 * result.chance, **CHANCE)
    if sizes[-1] > 10:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xticks(sizes, map(str, sizes))
    ax.set_ylim(0, min(ax.get_ylim()[1], 102))
    return finish(ax, result, "Trials averaged in a test sample (number)", _HELD_OUT)


def plot_stability(result: Result | Review | Stability, ax: Axes | None = None) -> Axes:
    """The held-out and best rates on other seeds' splits.

    Parameters
    ----------
    result : Result of a run, or what `review` or `stability` returns
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_type("result", result, Result | Review | Stability, _REVIEWED)
    splits = required(
        result if isinstance(result, Stability) else result.stability,
        "stability",
        f"{_UNREVIEWED} It needs resplit, other_splits above 0, and a split that changes with the"
        " seed.",
    )
    ax, seeds = axes_or_new(ax), splits.seeds
    places = range(1, len(seeds) + 1)
    best, held_out = 100 * np.array([splits.best_rates, splits.held_out_rates])
    ax.plot(places, held_out, "o", color=BLUE, label="Held-out", clip_on=False)
    if not (isinstance(result, Result) and result.split.cross_validated):
        ax.plot(places, best, "_", color=ORANGE, markersize=9, mew=1.5, label="Best", clip_on=False)
    if isinstance(result, Result):
        ax.axhline(100 * result.chance, **CHANCE)
    named = len(seeds) <= _MOST_SEEDS_NAMED and max(seeds) < 10**4
    if named:
        ax.set_xticks(places, map(str, seeds))
    else:
        ax.xaxis.set_major_locator(few_ticks(whole=True))
    ax.set(xlim=(0.5, len(seeds) + 0.5), ylim=(0, min(1.1 * ax.get_ylim()[1], 102)))
    label = "Seed of the split" if named else "Split (number)"
    return finish(ax, result, label, RATE, columns=3)

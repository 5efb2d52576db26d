"""Figures of many partitions of the subjects into prototypes and test samples."""

import numpy as np
from matplotlib.axes import Axes

from brainrec.report.saved import Saved, as_saved, part
from brainrec.report.style import BLUE, CHANCE, INK, SKY, axes_or_new, few_ticks, finish, name_rows

_MOST_BARS = 30


def _partitions(result: object) -> Saved:
    saved = as_saved(result)
    remedy = "Give what analyze_partitions or leave_one_subject_out returned."
    return saved if "by_size" in saved else part(saved, "partitions", remedy)


def _rate_label(partitions: Saved) -> str:
    return f"{'Best rate' if partitions['recipes'] > 1 else 'Rate'} (% correct)"


def plot_partitions(result: object, ax: Axes | None = None) -> Axes:
    """The rates of all partitions (Suppes's Figure 9), or of each subject left out."""
    partitions, ax = _partitions(result), axes_or_new(ax)
    each = partitions["each"]
    rates = np.array([100 * one["rate"] for one in each])
    ax.axvline(100 * partitions["chance"], **CHANCE)
    ax.xaxis.set_major_locator(few_ticks())
    if partitions["which"] == "leave_one_out":
        rows = range(len(each))
        ax.barh(rows, rates, 0.65, color=SKY, label="Best")
        held_out = [100 * one["held_out_rate"] for one in each]
        ax.plot(held_out, rows, "o", color=BLUE, label="Held-out", clip_on=False)
        name_rows(ax, [one["tests"][0] for one in each], room=14)
        return finish(ax, partitions, "Rate on the subject left out (% correct)", columns=3)
    # Bars span whole counts, as others would be tall or short by how many counts they hold.
    count = 100 / min(one["test_samples"] for one in each)
    width = count * max(1, np.ceil(np.ptp(rates) / count / _MOST_BARS))
    edges = np.arange(rates.min() - count / 2, rates.max() + width, width)
    ax.stairs(*np.histogram(rates, edges), fill=True, color=SKY)
    ax.yaxis.set_major_locator(few_ticks(whole=True))
    return finish(ax, partitions, _rate_label(partitions), "Partitions (number)")


def plot_partition_sizes(result: object, ax: Axes | None = None) -> Axes:
    """The mean rate by the number of subjects in the prototypes (Suppes's Figure 10)."""
    partitions, ax = _partitions(result), axes_or_new(ax)
    sizes = [row["prototype_subjects"] for row in partitions["by_size"]]
    mean, low, high = (
        [100 * row[key] for row in partitions["by_size"]]
        for key in ("mean_rate", "lowest_rate", "highest_rate")
    )
    ax.bar(sizes, mean, 0.7, color=SKY, label="Mean")
    ax.vlines(sizes, low, high, color=INK, linewidth=0.8, label="Range")
    ax.axhline(100 * partitions["chance"], **CHANCE)
    ax.set_xticks(sizes)
    label = "Subjects in the prototypes (number)"
    return finish(ax, partitions, label, _rate_label(partitions), columns=3)

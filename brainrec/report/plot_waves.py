"""Figures of EEG over time."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from brainrec.eeg.channels import tidy_name
from brainrec.errors import SettingError
from brainrec.report.saved import Saved, as_analysis, part
from brainrec.report.style import BLUE, GREY, INK, ORANGE, SKY, axes_or_new, few_ticks, finish
from brainrec.report.wording import shortened

_TIME = "Time from stimulus onset (ms)"


def plot_trial(result: object, ax: Axes | None = None) -> Axes:
    """One unfiltered trial at the best sensor (Suppes's Figure 2). Needs a loaded analysis."""
    analysis = as_analysis(result)
    trial = part(analysis, "drawing", "A Result keeps no trials: give a loaded analysis.")["trial"]
    ax = axes_or_new(ax)
    ms = 1000 * (trial["start_s"] + np.arange(len(trial["volts"])) / trial["rate_hz"])
    label = shortened(trial["label"], 28)
    ax.plot(ms, 1e6 * np.asarray(trial["volts"]), color=INK, linewidth=0.5, label=f"“{label}”")
    best = analysis["best"]
    if best.get("end_s") is not None:
        window = 1000 * best["start_s"], 1000 * best["end_s"]
        ax.axvspan(*window, color=SKY, alpha=0.2, linewidth=0, label="Best window")
    if ms[0] < 0:
        ax.axvline(0, color=GREY, linewidth=0.6)
    _frame(ax)
    return finish(ax, analysis, _TIME, f"{shortened(tidy_name(trial['sensor']), 20)} (µV)")


def plot_fit(
    result: object, ax: Axes | None = None, *, which: Literal["best", "worst"] = "best"
) -> Axes:
    """A prototype and its test sample as they were compared (Suppes's Figures 4 and 5)."""
    if which not in ("best", "worst"):
        raise SettingError(f"which is {which!r}. Give 'best' or 'worst'.")
    analysis = as_analysis(result)
    fit, ax = analysis["fits"][which], axes_or_new(ax)
    scale, unit = (1e6, "Amplitude (µV)") if fit["unit"] == "V" else (1, "Component 1 (noise SD)")
    ms = 1000 * np.asarray(fit["seconds"])
    # Word windows leave gaps, which a line must not bridge.
    gaps = np.flatnonzero(np.diff(ms) > 1500 / analysis["rate_hz"]) + 1
    prototypes, tests = _sides(analysis)
    marker = "o" if len(ms) < 2 * len(gaps) + 4 else ""
    for wave, label, colour, width, layer in (
        ("prototype", f"Prototype{prototypes}", BLUE, 1.2, 3),
        ("test", f"Test sample{tests}", ORANGE, 0.9, 2),
    ):
        x, y = (np.insert(each, gaps, np.nan) for each in (ms, scale * np.asarray(fit[wave])))
        ax.plot(x, y, marker=marker, color=colour, linewidth=width, zorder=layer, label=label)
    _frame(ax)
    return finish(ax, analysis, _TIME, unit, columns=1 if prototypes else 2)


def _sides(analysis: Saved) -> tuple[str, str]:
    """Across conditions, the legend names them."""
    split = (analysis.get("settings") or {}).get("split") or {}
    if split.get("kind") != "across_conditions":
        return "", ""
    ours, theirs = (shortened(", ".join(split[side]), 30) for side in ("prototypes", "tests"))
    return f": {ours}", f": {theirs}"


def _frame(ax: Axes) -> None:
    ax.margins(x=0.01)
    ax.xaxis.set_major_locator(few_ticks())
    ax.yaxis.set_major_locator(few_ticks())

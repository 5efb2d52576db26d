"""Which figures an analysis gets, and their captions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from brainrec.report import (
    plot_classes,
    plot_group,
    plot_luck,
    plot_partitions,
    plot_review,
    plot_scalp,
)
from brainrec.report.answer import significant
from brainrec.report.plot_surface import (
    BAND,
    WINDOW,
    plot_bands,
    plot_profile,
    plot_windows,
    varying,
)
from brainrec.report.plot_waves import plot_fit, plot_trial
from brainrec.report.render import Frame, Panel
from brainrec.report.saved import Saved, luck_limit
from brainrec.report.wording import (
    AXES,
    counted,
    from_log,
    joined,
    letter_widths,
    sensor_text,
    shortened,
    spectral_text,
    window_text,
)
from brainrec.search.grid import WHITENED

PLAIN, WITH_BAR = Frame(), Frame(right=0.68)
HEAD = Frame(left=0.25, right=0.7, top=0.22, bottom=0.08)
_LUCK = "Luck exceeds the marked level in at most 1 search in 20."
_MOST_PATTERNS = 3


def panel(
    name: str, title: str, caption: str, plot: Callable[..., object], saved: Any, **options: Any
) -> Panel:
    frame = options.pop("frame", PLAIN)
    return Panel(name, title, caption, partial(plot, saved, **options), frame)


def rows_frame(names: Sequence[str], *, room: int = 18, least: float = PLAIN.height) -> Frame:
    """Tall enough for a row each, and with a margin that holds the names."""
    letters = max(sum(letter_widths(shortened(name, room))) for name in names)
    height = max(least, PLAIN.top + PLAIN.bottom + 0.115 * len(names))
    return Frame(left=max(0.45, 0.15 + 0.064 * letters), height=height)


def main_panels(analysis: Saved) -> Iterator[Panel]:
    caption = "The observed best count, and the best that the same search reaches by luck"
    caption += " when labels are permuted or" if analysis["permutation"] else " when"
    caption += " its recipes guess independently (the extreme statistic)."
    yield panel("null", "Could it be luck?", caption, plot_luck.plot_null, analysis)
    if rates := plot_scalp.sensor_rates(analysis):
        yield _sensors(analysis, list(rates))
    yield _fit(analysis, "best")


def _sensors(analysis: Saved, sensors: list[str]) -> Panel:
    _, ends = plot_scalp.sensor_places(analysis, sensors)
    caption = "Each sensor's best rate over all bands and windows"
    if ends:
        pairs = sum(len(each) == 2 for each in ends.values())
        shown, frame = len(ends) - max(0, pairs - plot_scalp.MOST_PAIRS), HEAD
        caption += ", seen from above." + " A line is a bipolar pair." * bool(pairs)
    else:
        shown = min(len(sensors), plot_scalp.MOST_ROWS)
        frame = rows_frame(sensors[:shown], room=14)
        caption += ". There is no map, as the names give no places on the scalp."
    if shown < len(sensors):
        caption += f" It shows {shown} of {len(sensors):,}; the table has all."
    if analysis["best"]["sensor"] == WHITENED:
        caption += " All channels together, whitened, scored at least as well."
    caption += f" {_LUCK}" * (luck_limit(analysis) is not None)
    return panel("sensors", "Where.", caption, plot_scalp.plot_sensors, analysis, frame=frame)


def _fit(analysis: Saved, which: str) -> Panel:
    fit, split = analysis["fits"][which], analysis["settings"]["split"]
    among = "those recognised" if fit["recognised"] else "all, as none was recognised"
    caption = (
        f"“{shortened(fit['label'], 80)}” under the best recipe: the"
        f" {'nearest' if which == 'best' else 'furthest'} test sample among {among}."
    )
    if split["kind"] == "across_conditions":
        caption += (
            f" Prototype from {joined(split['prototypes'])}, test from {joined(split['tests'])}."
        )
    if fit["unit"] != "V":
        caption += " Only the strongest whitened component is drawn."
    if fit["sines_hz"] is not None:
        caption += f" The prototype's sines: {joined([f'{hz:.3g}' for hz in fit['sines_hz']])} Hz."
    title = f"{which.capitalize()} fit."
    return panel(f"fit-{which}", title, caption, plot_fit, analysis, which=which)


def search_panels(analysis: Saved) -> Iterator[Panel]:
    for name, axes, plot, held in (
        ("band", BAND, plot_bands, window_text),
        ("window", WINDOW, plot_windows, spectral_text),
    ):
        if found := varying(analysis, axes):
            best, frame = found[0].best, WITH_BAR if len(found[1]) > 1 else PLAIN
            caption = f"At {sensor_text(best)}, {held(best)}."
            caption += " The band runs from L to L + W." * (axes == BAND)
            yield panel(f"{name}s", f"Rate by {name}.", caption, plot, analysis, frame=frame)
    for axis in ("word_fraction", "lag_s", "max_sd", "sines"):
        if varying(analysis, [axis]):
            caption = "Counted on the test samples that chose the recipe, and so optimistic."
            name, title = f"profile-{axis}".replace("_", "-"), f"{AXES[axis][0]}."
            yield panel(name, title, caption, plot_profile, analysis, axis=axis)
    yield from _patterns(analysis)
    trial = analysis["drawing"]["trial"]
    caption = f"After the baseline, at {trial['rate_hz']:g} Hz, before averaging and filtering."
    yield panel("trial", "One trial.", caption, plot_trial, analysis)
    yield _fit(analysis, "worst")
    yield _confusion(analysis)


def _patterns(analysis: Saved) -> Iterator[Panel]:
    for pattern in analysis["patterns"][:1]:
        frame = replace(HEAD, top=0.1, bottom=0.26)
        caption = "How this component shows at each channel. Its sign is arbitrary."
        if not plot_scalp.pattern_places(analysis, pattern):
            frame = rows_frame(pattern["channels"][: plot_scalp.MOST_ROWS], room=14)
        if len(analysis["patterns"]) > 1:
            caption += (
                f" For subject {pattern['subject']}, the first of {len(analysis['patterns'])}."
            )
        # Components with under a twentieth of the variance are mostly noise.
        strong = sum(share >= 0.05 for share in pattern["shares"][:_MOST_PATTERNS])
        if not significant(analysis):
            strong, caption = 1, f"{caption} Noise has patterns too, and this may be one."
        for k in range(min(max(strong, 1), len(pattern["shares"]))):
            title, plot = f"Whitened pattern {k + 1}.", plot_scalp.plot_pattern
            yield panel(
                f"pattern-{k + 1}", title, caption, plot, analysis, component=k, frame=frame
            )


def _confusion(analysis: Saved) -> Panel:
    caption, frame = "The best recipe's answers. ", Frame(top=0.24)
    if analysis["classes"] <= plot_classes.MOST_NAMED:
        caption += "Cells count test samples."
        frame = replace(rows_frame([f"{name} (00)" for name in analysis["class_names"]]), top=0.24)
    else:
        caption += "The table of classes gives their numbers, and names the mistakes."
    if ties := analysis["predicted"].count(-1):
        caption += f" {counted(ties, 'tie')} counted as wrong, and cannot be drawn."
    plot = plot_classes.plot_confusion
    return panel("confusion", "Confusions.", caption, plot, analysis, frame=frame)


def luck_panels(analysis: Saved) -> Iterator[Panel]:
    if analysis["permutation"] and analysis["permutation"]["permutations"] > 2:
        caption = "The mean and SD of the best count under wrong labels, as permutations are added."
        yield panel(
            "null-running", "The null settles.", caption, plot_luck.plot_running_null, analysis
        )
    caption = "The more recipes are searched, the better luck does. Similar recipes help it less."
    yield panel(
        "null-growth", "The price of searching.", caption, plot_luck.plot_null_growth, analysis
    )
    if bayes := analysis["bayes"]:
        caption = (
            f"From the confirmation count, {bayes['correct']:,} of {bayes['tests']:,}. Values below"
            " 1 are evidence against chance. With all rates equally likely beforehand it is"
            f" {from_log(bayes['log10_uniform'])}."
        )
        frame = Frame(left=0.65)
        yield panel("bayes", "Bayes factor.", caption, plot_luck.plot_bayes, analysis, frame=frame)


def review_panels(analysis: Saved) -> Iterator[Panel]:
    def among(part: Saved) -> str:
        thinned = f" The grid was thinned to {part['recipes']:,} recipes for this."
        return thinned * (part["recipes"] < analysis["recipes"])

    if any(control["probe"] for control in analysis["controls"]):
        caption = "What the same method gets from each rival explanation alone. See the table."
        plot, frame = plot_review.plot_controls, Frame(left=1.0)
        yield panel("controls", "Controls.", caption, plot, analysis, frame=frame)
    if curve := analysis["averaging_curve"]:
        caption = (
            f"The prototypes stay, and the recipe is chosen afresh at each size.{among(curve)}"
        )
        yield panel("averaging", "Trials averaged.", caption, plot_review.plot_averaging, analysis)
    if splits := analysis["stability"]:
        caption = f"The first is the split reported. Do not pick among them.{among(splits)}"
        yield panel("stability", "Other splits.", caption, plot_review.plot_stability, analysis)


def partition_panels(found: Saved) -> Iterator[Panel]:
    each, plot = found["each"], plot_partitions.plot_partitions
    if found["which"] == "leave_one_out":
        frame = rows_frame([one["tests"][0] for one in each], room=14)
        caption = "Each subject is recognised with prototypes from all the others."
        yield panel("partitions", "One subject left out.", caption, plot, found, frame=frame)
        return
    caption = f"{len(each):,} ways to divide {len(found['subjects'])} subjects in two."
    yield panel("partitions", "Partitions.", caption, plot, found)
    if len(found["by_size"]) == 1:
        return
    caption = "The same partitions, by how many subjects gave the prototypes."
    plot = plot_partitions.plot_partition_sizes
    yield panel("partition-sizes", "Subjects in the prototypes.", caption, plot, found)


def comparison_panel(analyses: Sequence[Saved], title: str) -> Panel:
    names = [analysis["name"] for analysis in analyses]
    frame = rows_frame(names, room=plot_group.NAME_ROOM, least=min(1.1 + 0.25 * len(names), 2.6))
    if len(names) > plot_group.MOST_NAMED:
        frame = Frame(height=4)
    caption = "Dots are held-out rates, with 95% intervals. Significant means Holm's p ≤ 0.05."
    return panel("rates", title, caption, plot_group.plot_subjects, analyses, frame=frame)


def prevalence_panel(group: Saved) -> Panel:
    share = group["prevalence"]
    caption = (
        f"From {share['significant']:,} of {share['subjects']:,} subjects significant at"
        f" {share['alpha']:g}, under a uniform prior."
    )
    plot, frame = plot_group.plot_prevalence, Frame(left=0.62)
    return panel("prevalence", "Prevalence.", caption, plot, group, frame=frame)

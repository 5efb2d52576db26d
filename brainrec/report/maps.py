"""What the page says and shows of a time course, a searchlight and distances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from brainrec.analyses.group import GroupResult
from brainrec.analyses.maps import MAPS, Agreement, Distances, Searchlight, maps_of
from brainrec.analyses.result import Result
from brainrec.report import plot_time
from brainrec.report.panels import HEAD, PLAIN, WITH_BAR, matrix_frame, panel
from brainrec.report.style import Frame, Panel
from brainrec.report.tables import TEXT, TWO_PLACES, Format, Table
from brainrec.wording import joined, p_text, percent, span

# By a map's field: its title, caption, plot and frame.
_SHOWN: dict[str, tuple[str, str, Any, Frame]] = {
    "time_course": (
        "Time course.",
        "The rate from all channels at each single time. An effect may begin before its first"
        " significant time.",
        plot_time.plot_time_course,
        PLAIN,
    ),
    "generalization": (
        "Generalisation across time.",
        "The rate after training at one time and testing at another.",
        plot_time.plot_generalization,
        WITH_BAR,
    ),
    "searchlight": (
        "Searchlight.",
        "The rate from each channel with its neighbours, seen from above.",
        plot_time.plot_searchlight,
        HEAD,
    ),
    "distances": (
        "Distances over time.",
        "The mean over all pairs of classes.",
        plot_time.plot_distances,
        Frame(left=0.62),
    ),
    "agreement": (
        "Agreement with the model.",
        "The rank correlation of the classes' distances with the model's.",
        plot_time.plot_agreement,
        PLAIN,
    ),
}
_METHODS = {
    "time_course": "At each single time, the nearest class mean under the training trials' shrunk"
    " covariance was scored on held-out trials, after scaling down trials over 1.5 times the median"
    " size, and tested by the true class's summed score.",
    "generalization": "That classifier was also trained at each time and tested at every other.",
    "searchlight": "Class means were compared at each channel together with its neighbours, from"
    " {window_ms} ms.",
    "distances": "Cross-validated Mahalanobis distances between the classes were computed under"
    " the covariance of all trials and times.",
    "agreement": "Their Spearman correlation with a model's was tested by relabelling its classes.",
}
_THREE_PLACES: Format = "{:z,.3f}".format
_THREE_FIGURES: Format = "{:z.3g}".format
_COLUMNS: dict[str, tuple[str, Format]] = {
    "time_s": ("Time (s)", _THREE_PLACES),
    "train_time_s": ("Training time (s)", _THREE_PLACES),
    "test_time_s": ("Test time (s)", _THREE_PLACES),
    "channel": ("Channel", TEXT),
    "neighbours": ("Neighbours", TEXT),
    "rate": ("Rate", percent),
    "chance": ("Chance", percent),
    "mean_distance": ("Mean distance", _THREE_FIGURES),
    "correlation": ("Correlation", TWO_PLACES),
    "p_value": ("Corrected p", p_text),
}
_MOST_SPANS, _MOST_POINTS = 6, 200


def map_panels(result: Result | GroupResult) -> Iterator[Panel]:
    for name, found in maps_of(result).items():
        title, caption, plot, frame = _SHOWN[name]
        if isinstance(result, GroupResult):
            caption = f"For the {result.subjects:,} subjects together. {caption}"
        elif result.partitions_are_headline:
            caption = f"With the subjects held out in folds. {caption}"
        caption += _finding(found)
        yield panel(name.replace("_", "-"), title, caption, plot, found, frame=frame)
        if isinstance(found, Distances):
            start_s, end_s = found.window_s
            caption = f"From {start_s:g} to {end_s:g} s. Classes that are alike lie about 0 apart."
            frame = replace(matrix_frame(found.classes), right=0.8)
            yield panel(
                "distances-overall", "Distances.", caption, plot, found, overall=True, frame=frame
            )


def missing_maps(group: GroupResult, members: Sequence[Result]) -> Iterator[str]:
    """Why the group lacks a map that some of its subjects have."""
    for name in MAPS:
        without = [each.name for each in members if getattr(each, name) is None]
        if getattr(group, name) is None and len(without) < len(members):
            cause = "its subjects' maps differ in their times, channels or classes"
            if without:
                cause = f"none could be made for {joined(without)}"
            yield (
                f"{_SHOWN[name][0]} The group has none, as {cause}. The results folder has each"
                f" subject's {name}.csv."
            )


def map_tables(result: Result | GroupResult) -> list[Table]:
    """The significant points of each map. The results folder has every point."""
    tables = []
    for name, found in maps_of(result).items():
        columns = {key: own for key, own in found.columns().items() if key in _COLUMNS}
        every = list(zip(*columns.values(), strict=True))
        marked = np.flatnonzero(found.significant)
        step = -(-len(marked) // _MOST_POINTS) or 1
        rows = [every[k] for k in marked[::step]]
        title = f"{_SHOWN[name][0].rstrip('.')}: the significant points"
        note = f"The results folder's {name}.csv has every point."
        if step > 1:
            note = f"One in {step} is listed. {note}"
        if rows:
            headings = dict(_COLUMNS[key] for key in columns)
            tables.append(Table(name.replace("_", "-"), title, note, headings, rows, open_rows=5))
    return tables


def map_methods(result: Result) -> Iterator[str]:
    """Their sentences in the methods paragraph."""
    maps = maps_of(result)
    for name, found in maps.items():
        if isinstance(found, Searchlight):
            start_ms, end_ms = (round(1000 * s, 1) for s in found.window_s)
            yield _METHODS[name].format(window_ms=span(start_ms, end_ms))
        else:
            yield _METHODS[name]
    if any(found.permutation for found in maps.values()):
        yield (
            "Each point's statistic was compared with the largest over all times, or channels,"
            " under each relabelling."
        )


def _finding(found: Any) -> str:
    if not found.permutation:
        return " It was not tested."
    if found.permutation.remedy:
        return f" {found.permutation.remedy}"
    text = " No point is significant after correction."
    if found.significant.any():
        text = f" Significant at {_significant_points(found)}."
    if (p_value := getattr(found, "overall_p", None)) is not None:
        value = f"it is {found.overall:.2f}, and " if isinstance(found, Agreement) else ""
        text += f" Over the window as a whole, {value}p = {p_text(p_value)}."
    return text


def _significant_points(found: Any) -> str:
    """The channels, or each unbroken stretch of times."""
    significant = found.significant
    if isinstance(found, Searchlight):
        return joined(list(compress(found.channels, significant)))
    ms, marked = np.rint(1000 * found.times_s).astype(int), np.atleast_2d(significant).any(axis=0)
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    ends = [dict.fromkeys([ms[first], ms[stop - 1]]) for first, stop in edges]
    spans = joined([f"{' to '.join(map(str, each))} ms" for each in ends], _MOST_SPANS)
    return f"test times of {spans}" if significant.ndim == 2 else spans

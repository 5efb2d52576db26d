"""Figures of when and where the classes differ, and of how alike their responses are."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from brainrec.analyses.group import GroupResult
from brainrec.analyses.maps import Agreement, Distances, Map, Searchlight, TimeCourse
from brainrec.analyses.result import Result
from brainrec.arrays import Floats
from brainrec.errors import SettingError, check_type
from brainrec.report.plot_classes import MOST_NAMED, frame_classes
from brainrec.report.plot_scalp import draw_electrodes, draw_head
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREY,
    RATE,
    RATES,
    SIGNED,
    TIME,
    VERMILION,
    axes_or_new,
    colour_bar,
    few_ticks,
    finish,
    frame_waves,
    required,
)

_DISTANCE = "Cross-validated distance"
_ZERO: dict[str, Any] = CHANCE | {"label": None}
_SIGNIFICANT = "Corrected p ≤ 0.05"


def plot_time_course(course: TimeCourse | Result | GroupResult, ax: Axes | None = None) -> Axes:
    """The rate at each time, with the significant times marked.

    Parameters
    ----------
    course : TimeCourse, or a run's result or group that has one
        Of a generalisation, the diagonal is drawn.
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = _map_of(course, "time_course", TimeCourse)
    arrays = found.rates, found.chance, found.significant
    rates, chance, significant = map(np.diag, arrays) if found.rates.ndim == 2 else arrays
    ax = axes_or_new(ax)
    ax.plot(1000 * found.times_s, 100 * chance, **CHANCE)
    return _over_time(ax, found, 100 * rates, significant, RATE)


def plot_generalization(course: TimeCourse | Result | GroupResult, ax: Axes | None = None) -> Axes:
    """The rate by training time and test time, with the significant pairs outlined.

    Parameters
    ----------
    course : TimeCourse, or a run's result or group that has a generalisation
        Made with ``generalize=True``.
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = _map_of(course, "generalization", TimeCourse)
    if found.rates.ndim == 1:
        raise SettingError("This time course tests each time alone. Make it with generalize=True.")
    ax, ms, lead = axes_or_new(ax), 1000 * found.times_s, 100 * (found.rates - found.chance)
    step, most = np.ptp(ms) / max(len(ms) - 1, 1) or 1, np.abs(lead).max() or 1
    edges = np.append(ms, ms[-1] + step) - step / 2
    extent = edges[0], edges[-1], edges[0], edges[-1]
    image = ax.imshow(lead, SIGNED, Normalize(-most, most), origin="lower", extent=extent)
    if found.significant.any():
        # A border of points that are not significant closes the outlines at the edges.
        around = np.r_[ms[0] - step, ms, ms[-1] + step]
        outline = ax.contour(around, around, np.pad(found.significant, 1), [0.5], colors="black")
        outline.set(linewidth=0.5, rasterized=True)
        ax.plot([], [], color="black", linewidth=0.5, label=_SIGNIFICANT)
    ax.axvline(0, color=GREY, linewidth=0.6)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set(xlim=extent[:2], ylim=extent[2:])
    ax.xaxis.set_major_locator(few_ticks())
    ax.yaxis.set_major_locator(few_ticks())
    colour_bar(ax, image, "Rate less chance (points)")
    return finish(ax, found, "Test time (ms)", "Training time (ms)")


def plot_searchlight(light: Searchlight | Result | GroupResult, ax: Axes | None = None) -> Axes:
    """Each searchlight's rate at its centre, with the significant ones ringed.

    Parameters
    ----------
    light : Searchlight, or a run's result or group that has one
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = _map_of(light, "searchlight", Searchlight)
    ax, rates = axes_or_new(ax), 100 * found.rates
    low = min(rates.min(), 100 * found.chance.min())
    colours = ScalarMappable(Normalize(low, max(rates.max(), low + 1)), RATES)
    ringed = np.array(found.channels)[found.significant].tolist()
    draw_head(ax, found.positions)
    draw_electrodes(
        ax, found.positions, dict(zip(found.channels, rates, strict=True)), colours, ringed
    )
    if ringed:
        ax.plot([], [], "o", color=VERMILION, mfc="none", markersize=6, label=_SIGNIFICANT)
    colour_bar(ax, colours, RATE)
    return finish(ax, found, "")


def plot_distances(
    distances: Distances | Result | GroupResult, ax: Axes | None = None, *, overall: bool = False
) -> Axes:
    """The mean distance between the classes at each time, or the matrix of overall distances.

    Parameters
    ----------
    distances : Distances, or a run's result or group that has them
    ax : matplotlib.axes.Axes, default: those of a new figure
    overall : bool, default: False
        Draw the matrix.

    Returns
    -------
    matplotlib.axes.Axes
    """
    found, ax = _map_of(distances, "distances", Distances), axes_or_new(ax)
    if not overall:
        ax.axhline(0, **_ZERO)
        return _over_time(ax, found, found.means, found.significant, f"Mean {_DISTANCE.lower()}")
    end = len(found.classes) + 0.5
    image = ax.imshow(found.overall, RATES, interpolation="nearest", extent=(0.5, end, end, 0.5))
    colour_bar(ax, image, _DISTANCE)
    frame_classes(ax, found.classes)
    ax.xaxis.set_major_locator(few_ticks(whole=True))  # The bar leaves no room for every number.
    label = "Class (number)"
    return finish(ax, found, label, label if len(found.classes) > MOST_NAMED else "")


def plot_agreement(agreement: Agreement | Result | GroupResult, ax: Axes | None = None) -> Axes:
    """The correlation of the distances with a model's at each time, with significant times marked.

    Parameters
    ----------
    agreement : Agreement, or a run's result or group that has one
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    found, ax = _map_of(agreement, "agreement", Agreement), axes_or_new(ax)
    ax.axhline(0, **_ZERO)
    return _over_time(ax, found, found.correlations, found.significant, "Spearman's correlation")


def _map_of(given: Any, name: str, kind: type[Map]) -> Any:
    check_type(name, given, kind | Result | GroupResult, f"Give a {kind.__name__}, or a result.")
    if isinstance(given, kind):
        return given
    remedy = "A run makes what its config asks for: see docs/time-course.md."
    return required(getattr(given, name), name.replace("_", " "), remedy)


def _over_time(ax: Axes, found: Any, values: Floats, significant: Any, label: str) -> Axes:
    ms = 1000 * found.times_s
    ax.plot(ms, values, color=BLUE, linewidth=0.9)
    frame_waves(ax, ms)
    if significant.any():
        # Along the bottom, where the marks cannot hide the curve.
        ax.margins(y=0.1)
        marks = ms[significant], np.full(significant.sum(), 0.035)
        style: dict[str, Any] = {"markersize": 2.5, "transform": ax.get_xaxis_transform()}
        ax.plot(*marks, "s", color=VERMILION, markeredgewidth=0, label=_SIGNIFICANT, **style)
    return finish(ax, found, TIME, label)

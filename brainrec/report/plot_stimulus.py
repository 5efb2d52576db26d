"""Figures of what a decoder made of the stimuli's features."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import FeatureReview
from brainrec.arrays import Floats
from brainrec.decoders.decoder import Response
from brainrec.errors import SettingError, choices
from brainrec.report.plot_scalp import plot_map
from brainrec.report.style import (
    BLUE,
    CHANCE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    SIGNED,
    SKY,
    VERMILION,
    axes_or_new,
    few_ticks,
    finish,
    name_rows,
    required,
    shortened,
)
from brainrec.stats.held_out import HeldOut

LINES = ((BLUE, "-"), (VERMILION, "--"), (GREEN, "-."), (ORANGE, ":"))


def _review_of(result: Result) -> FeatureReview:
    check_result(result)
    return required(result.features, "features", "Give the result of a run with FromStimulus.")


def strongest_responses(result: Result) -> list[Response]:
    return sorted(_review_of(result).responses, key=lambda each: -np.linalg.norm(each.volts))


def _chosen(result: Result, feature: str | None) -> list[Response]:
    responses = strongest_responses(result)
    if not (chosen := [each for each in responses if feature in (None, each.feature)]):
        known = [each.feature for each in responses]
        raise SettingError(f"There is no feature {feature!r}. {choices(str(feature), known)}")
    return chosen


def _pattern_and_wave(response: Response) -> tuple[Floats, Floats]:
    """Its main part: a pattern with a peak of 1, and the wave at that peak's channel."""
    patterns, sizes, waves = np.linalg.svd(response.volts, full_matrices=False)
    peak = patterns[np.abs(patterns[:, 0]).argmax(), 0]
    return patterns[:, 0] / peak, waves[0] * sizes[0] * peak


def plot_responses(result: Result, ax: Axes | None = None, *, feature: str | None = None) -> Axes:
    """The features' response functions, each at the channel where it is largest.

    Parameters
    ----------
    result : Result
        Of a run with `FromStimulus`.
    ax : matplotlib.axes.Axes, default: those of a new figure
    feature : str, default: the four with the largest responses

    Returns
    -------
    matplotlib.axes.Axes
    """
    responses, ax = _chosen(result, feature)[: len(LINES)], axes_or_new(ax)
    waves = np.array([_pattern_and_wave(each)[1] for each in responses])
    waves /= np.abs(waves).max() or 1
    for each, wave, (colour, dashes) in zip(responses, waves, LINES, strict=False):
        name = shortened(each.feature, 22)
        ax.plot(1000 * each.seconds, wave, dashes, color=colour, linewidth=1.1, label=name)
    ax.axhline(0, color=GREY, linewidth=0.6)
    return finish(ax, result, "Lag (ms)", "Response to 1 SD (peak = 1)")


def plot_response_map(
    result: Result, ax: Axes | None = None, *, feature: str | None = None
) -> Axes:
    """How the response to one feature shows on the scalp.

    Parameters
    ----------
    result : Result
        Of a run with `FromStimulus`.
    ax : matplotlib.axes.Axes, default: those of a new figure
    feature : str, default: the one with the largest response

    Returns
    -------
    matplotlib.axes.Axes
    """
    response = _chosen(result, feature)[0]
    values = dict(zip(response.channels, _pattern_and_wave(response)[0], strict=True))
    colours, name = ScalarMappable(Normalize(-1, 1), SIGNED), shortened(response.feature, 30)
    places = result.drawing.positions
    return plot_map(axes_or_new(ax), result, values, places, colours, name, "Amplitude (peak = 1)")


def feature_rates(result: Result) -> dict[str, HeldOut]:
    review = _review_of(result)
    without = {f"Without {name}": rate for name, rate in review.without.items()}
    return {"All features": result.held_out, "Timing alone": review.timing_only} | without


def plot_features(result: Result, ax: Axes | None = None) -> Axes:
    """The rate with all features, with timing alone, and without each feature in turn.

    Parameters
    ----------
    result : Result
        Of a run with `FromStimulus`.
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    rates, ax = feature_rates(result), axes_or_new(ax)
    rate, low, high = 100 * np.array([(r.rate, r.low, r.high) for r in rates.values()]).T
    rows, colours = range(len(rates)), [BLUE, ORANGE, *[SKY] * (len(rates) - 2)]
    ax.barh(rows, rate, 0.55, color=colours)
    ax.hlines(rows, low, high, color=INK, linewidth=0.8)
    ax.axvline(100 * result.chance, **CHANCE)
    name_rows(ax, list(rates))
    ax.xaxis.set_major_locator(few_ticks())
    return finish(ax, result, "Held-out rate (% correct)")

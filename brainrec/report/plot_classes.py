"""Figures of the classes: their averages and confusions, of one analysis or of several pooled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from brainrec.analyses.averages import mean_weights
from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import Answers, ClassAverages
from brainrec.arrays import Floats
from brainrec.data.channels import tidy_name
from brainrec.errors import SettingError, choices
from brainrec.report.headline import Headline, headline_partitions
from brainrec.report.style import (
    BLUE,
    GREEN,
    INK,
    MOST_VECTORS,
    ORANGE,
    SIGNED,
    SMALL_POINTS,
    TIME,
    VERMILION,
    axes_or_new,
    colour_bar,
    drawn_unit,
    few_ticks,
    finish,
    frame_waves,
    name_rows,
    required,
    shortened,
)

MOST_NAMED = 12
OVERLAID = BLUE, ORANGE, GREEN, INK  # The colours of averages that share one baseline.
_MOST_DIGITS_ACROSS = 30  # Of the counts in a row of confusions.
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
_NOT_STORED = "Results of format 1 do not hold them. Run their config.yaml again."


class Outcome(NamedTuple):
    """Of one class. Its commonest wrong answer, `rival` (-1 is a tie), came so many `times`."""

    label: int
    correct: int
    tests: int
    rival: int | None
    times: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Classes:
    """What a result holds about its classes, or what several hold together."""

    names: tuple[str, ...]
    answers: Answers | None
    averages: ClassAverages | None
    positions: Mapping[str, tuple[float, float]]
    confounded: str | None

    @classmethod
    def of(cls, given: Pooled) -> Classes:
        if isinstance(given, Classes):
            return given
        if isinstance(given, list | tuple) and given:
            return cls._pooled([cls.of(each) for each in given])
        check_result(given)
        assert isinstance(given, Result)
        if partitions := headline_partitions(given):
            answers, averages = partitions.answers, partitions.averages
        else:
            answers = Answers.of(given.class_names, given.test_labels, given.predicted)
            averages = given.drawing.averages
        return cls(
            names=(answers or given).class_names,
            answers=answers,
            averages=averages,
            positions=given.drawing.positions,
            confounded=Headline.of(given).confounded,
        )

    @classmethod
    def _pooled(cls, parts: Sequence[Classes]) -> Classes:
        answers = [part.answers for part in parts if part.answers]
        averages = [part.averages for part in parts if part.averages]
        return cls(
            names=tuple(dict.fromkeys(name for part in parts for name in part.names)),
            answers=Answers.pooled(answers) if len(answers) == len(parts) else None,
            averages=_grand_averages(averages) if len(averages) == len(parts) else None,
            positions={name: at for part in parts for name, at in part.positions.items()},
            confounded=next((part.confounded for part in parts if part.confounded), None),
        )

    @property
    def required_averages(self) -> ClassAverages:
        return required(self.averages, "class averages", _NOT_STORED)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        answers = [Counter[int]() for _ in self.names]
        for label, answer, count in self.answers.cells.tolist() if self.answers else ():
            answers[label][answer] = count
        outcomes = []
        for label, own in enumerate(answers):
            tests, correct = own.total(), own.pop(label, 0)
            rival, times = own.most_common(1)[0] if own else (None, 0)
            outcomes.append(Outcome(label, correct, tests, rival, times))
        return outcomes

    def waves(self, channel: str | None = None) -> tuple[dict[str, Floats], str, str]:
        """Each class's average at one channel, that channel's name, and the unit."""
        averages = self.required_averages
        if channel is not None and channel not in averages.channels:
            raise SettingError(
                f"No averages were kept at {channel!r}. {choices(channel, averages.channels)}"
            )
        at = averages.channels.index(channel) if channel else 0
        scale, unit = drawn_unit(averages.kinds[at])
        waves = dict(zip(averages.class_names, scale * averages.waves[at], strict=True))
        shown = shortened(tidy_name(averages.channels[at]), 14)
        return {name: waves[name] for name in self.names if name in waves}, shown, unit


Pooled: TypeAlias = Result | Sequence[Result] | Classes


def _grand_averages(parts: Sequence[ClassAverages]) -> ClassAverages:
    """Subjects count alike. It has the channels that most kept, at the first one's times."""
    times_s = parts[0].times_s
    weights = mean_weights([part.weights for part in parts])
    kinds = {c: kind for part in parts for c, kind in zip(part.channels, part.kinds, strict=True)}
    holders = Counter(channel for part in parts for channel in part.channels)
    channels = [channel for channel in holders if holders[channel] == max(holders.values())]
    channels.sort(key=lambda channel: -weights[channel])
    # With these alone, every class below has a wave at every channel.
    parts = [part for part in parts if channels[0] in part.channels]
    channels = [channel for channel in channels if all(channel in p.channels for p in parts)]
    by_class: dict[str, list[Floats]] = {}
    for part in parts:
        waves = part.waves[[part.channels.index(channel) for channel in channels]]
        if not np.array_equal(part.times_s, times_s):
            waves = np.apply_along_axis(partial(np.interp, times_s, part.times_s), -1, waves)
        for name, own in zip(part.class_names, waves.swapaxes(0, 1), strict=True):
            by_class.setdefault(name, []).append(own)
    return replace(
        parts[0],
        class_names=tuple(by_class),
        channels=tuple(channels),
        kinds=tuple(kinds[channel] for channel in channels),
        times_s=times_s,
        waves=np.stack([np.mean(own, axis=0) for own in by_class.values()], axis=1),
        weights=weights,
    )


def plot_averages(
    result: Pooled,
    ax: Axes | None = None,
    *,
    classes: Sequence[str] | None = None,
    channel: str | None = None,
) -> Axes:
    """The plain average of each class: up to 4 overlaid, up to 12 in rows, and more as an image.

    Parameters
    ----------
    result : Result, or a list of them
        Of a list, the grand averages are drawn.
    ax : matplotlib.axes.Axes, default: those of a new figure
    classes : sequence of str, default: all
    channel : str, default: the one that the decoder rests on most
        Any of ``result.drawing.averages.channels``.

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = Classes.of(result)
    waves, shown, unit = found.waves(channel)
    if classes is not None:
        wanted = [classes] if isinstance(classes, str) else list(map(str, classes))
        for name in wanted or [""]:
            if name not in waves:
                raise SettingError(f"There is no class {name!r}. {choices(name, list(waves))}")
        waves = {name: waves[name] for name in wanted}
    ax, ms = axes_or_new(ax), 1000 * found.required_averages.times_s
    values, label = np.array(list(waves.values())), f"{shown} ({unit})"
    frame_waves(ax, ms)
    if len(waves) <= len(OVERLAID):
        for name, wave, colour in zip(waves, values, OVERLAID, strict=False):
            ax.plot(ms, wave, color=colour, linewidth=1, label=f"“{shortened(name, 42)}”")
    elif len(waves) <= MOST_NAMED:
        step = float(f"{np.ptp(values, axis=1).max():.2g}") or 1
        # Rows count downwards, and positive is up.
        lines = ax.plot(ms, (np.arange(len(waves))[:, None] - values / step).T, c=BLUE, lw=0.8)
        lines[0].set_label(f"{shown}; rows are {step:g} {unit} apart")
        name_rows(ax, list(waves))
        ax.set_ylim(len(waves), -1)
        label = ""
    else:
        limit = np.quantile(np.abs(values), 0.995) or 1
        extent = ms[0], ms[-1], len(waves) + 0.5, 0.5
        image = ax.imshow(values, SIGNED, vmin=-limit, vmax=limit, aspect="auto", extent=extent)
        image.set_interpolation("none")  # SVG then holds one pixel for each value.
        ax.yaxis.set_major_locator(few_ticks(whole=True))
        colour_bar(ax, image, label)
        label = "Class (number)"
    return finish(ax, found, TIME, label, columns=1)


def plot_confusion(result: Pooled, ax: Axes | None = None) -> Axes:
    """What each class was taken for. Classes are numbered from 1 in the order of `class_names`.

    Parameters
    ----------
    result : Result, or a list of them
        A list's answers are pooled, as are those of partitions that are the headline.
    ax : matplotlib.axes.Axes, default: those of a new figure

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = Classes.of(result)
    cells = required(found.answers, "pooled answers", _NOT_STORED).cells
    ax, classes = axes_or_new(ax), len(found.names)
    sizes, named = np.bincount(cells[:, 0], cells[:, 2]), classes <= MOST_NAMED
    numbered = named and classes * len(str(cells[:, 2].max())) <= _MOST_DIGITS_ACROSS
    right = cells[:, 0] == cells[:, 1]
    wrong = ~right & (cells[:, 1] >= 0)
    for own, colour, label in ((cells[right], BLUE, "Correct"), (cells[wrong], VERMILION, "Wrong")):
        shares = own[:, 2] / sizes[own[:, 0]]
        shades = LinearSegmentedColormap.from_list(label, ["white", colour])
        # The scale starts below 0, so that one rare answer is still seen, also in a small cell.
        fills = ScalarMappable(Normalize(-0.15 if named else -0.6, 1), shades).to_rgba(shares)
        squares = own[:, None, [1, 0]] + 1 + _SQUARE
        layer = PolyCollection(list(squares), facecolors=fills, rasterized=len(own) > MOST_VECTORS)
        layer.set(edgecolor="white" if named else "face", linewidth=0.6, snap=False)
        ax.add_collection(layer, autolim=False)
        ax.plot([], [], "s", color=colour, label=label)
        if not numbered:
            continue
        for (true, answer, count), share in zip(own, shares, strict=True):
            text = ax.text(answer + 1, true + 1, str(count), size=SMALL_POINTS)
            text.set(ha="center", va="center_baseline", color="white" if share > 0.65 else INK)
    frame_classes(ax, found.names)
    finish(ax, found, "Taken for (class number)", "" if named else "Given (class number)")
    ax.spines[:].set_visible(True)
    return ax


def with_numbers(names: Sequence[str]) -> list[str]:
    return [f"{number}. {name}" for number, name in enumerate(names, start=1)]


def frame_classes(ax: Axes, names: Sequence[str]) -> None:
    """For a matrix of classes, numbered from 1. A few are also named."""
    end = len(names) + 0.5
    ax.set(xlim=(0.5, end), ylim=(end, 0.5))
    if len(names) <= MOST_NAMED:
        ax.set_xticks(range(1, len(names) + 1))
        name_rows(ax, with_numbers(names), first=1)
        ax.set_aspect("auto")
    else:
        ax.xaxis.set_major_locator(few_ticks(whole=True))
        ax.yaxis.set_major_locator(few_ticks(whole=True))
        ax.set_aspect("equal")

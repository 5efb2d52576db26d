"""What all figures share: colours, type, labels, the frame around a plot, and saving it."""

import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from brainrec.arrays import Floats
from brainrec.errors import SettingError

# Okabe and Ito's colours, which stay apart in every kind of colour blindness.
BLUE, SKY, ORANGE, VERMILION = "#0072B2", "#56B4E9", "#E69F00", "#D55E00"
GREEN = "#009E73"
INK, GREY, PALE = "#1A1A1A", "#6E6E6E", "#C8C8C8"
RATES, SIGNED = "viridis", "RdBu_r"

# By kind of channel: the factor from SI units to those drawn, and their name.
_UNITS = {"mag": (1e15, "fT"), "meg": (1e15, "fT"), "grad": (1e13, "fT/cm"), "csd": (1e3, "mV/m²")}

COLUMN_INCHES = 3.5
SMALL_POINTS = 7
# With more points than this a layer is stored as pixels, which bounds a file's size.
MOST_VECTORS = 900
RC: dict[Any, Any] = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.linewidth": 0.6,
    "xtick.labelsize": SMALL_POINTS,
    "ytick.labelsize": SMALL_POINTS,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_EAST_ASIAN = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS")
# Users' text is neither mathematics nor TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
CHANCE: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1, "label": "Chance"}
TIME, RATE = "Time from stimulus onset (ms)", "Rate (% correct)"
_ROW_LETTERS, _MOST_WRAPPED = 24, 12  # The width of a row's name, and the rows that may have two.
_DPI = 220
_MARK_INCHES = 0.16  # The height of the line that marks a confounded design.
_MISSING_LETTER = r"Glyph \d+ .* missing from font"
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Part = TypeVar("Part")


def required(part: Part | None, name: str, remedy: str) -> Part:
    """The part of a result that a figure draws, which not every result has."""
    if not part:
        raise SettingError(f"This result has no {name} to draw. {remedy}")
    return part


def drawn_unit(kind: str) -> tuple[float, str]:
    return _UNITS.get(kind, (1e6, "µV"))


def font_families() -> list[str]:
    """The usual type, then those installed that have Chinese, Japanese and Korean letters."""
    installed = fontManager.get_font_names()
    return ["sans-serif", *(name for name in _EAST_ASIAN if name in installed)]


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(4.8, 3.6), layout="constrained")[1]


def finish(ax: Axes, drawn: object, x: str, y: str = "", *, columns: int = 2) -> Axes:
    """Label the axes, mark `drawn` if confounded, and put the legend where it covers nothing."""
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    if getattr(drawn, "confounded", None):
        mark = ax.annotate(
            "CONFOUNDED DESIGN", (0.5, 0), (0, -3), ax.xaxis.label, "offset points", va="top"
        )
        mark.set(ha="center", color=VERMILION, weight="bold", annotation_clip=False)
    handles, labels = ax.get_legend_handles_labels()
    if handles:
        legend = ax.legend(
            handles,
            [""] * len(labels),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            bbox_transform=ax.transAxes + ScaledTranslation(0, 0.055, ax.figure.dpi_scale_trans),
            ncols=columns,
            frameon=False,
            fontsize=SMALL_POINTS,
            borderpad=0,
            borderaxespad=0,
            columnspacing=1.2,
            handlelength=1.6,
            handletextpad=0.5,
            labelspacing=0.3,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **LITERAL)
    return ax


def few_ticks(*, whole: bool = False) -> MaxNLocator:
    return MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2)


def frame_waves(ax: Axes, ms: Floats) -> None:
    """For values over these times, with a line at onset."""
    if ms[0] < 0 < ms[-1]:
        ax.axvline(0, color=GREY, linewidth=0.6)
    ax.margins(x=0.01)
    ax.xaxis.set_major_locator(few_ticks())
    ax.yaxis.set_major_locator(few_ticks())


def row_labels(names: Sequence[str]) -> list[str]:
    """Where there are few rows, a long name such as a sentence gets two lines."""
    fitted = wrapped if len(names) <= _MOST_WRAPPED else shortened
    return [fitted(name, _ROW_LETTERS) for name in names]


def name_rows(ax: Axes, names: Sequence[str], *, first: int = 0) -> None:
    """Label the rows `first`, `first` + 1, ... from the top down."""
    labels = row_labels(names)
    ax.set_yticks(range(first, first + len(names)), labels, linespacing=0.95, **LITERAL)
    if any("\n" in label for label in labels):
        ax.tick_params(axis="y", labelsize=SMALL_POINTS)
    ax.set_ylim(first + len(names) - 0.5, first - 0.5)
    ax.tick_params(axis="y", length=0)


def colour_bar(ax: Axes, colours: ScalarMappable, label: str) -> Colorbar:
    bar = Colorbar(ax.inset_axes((1.04, 0, 0.04, 1)), colours, label=label, ticks=few_ticks())
    bar.outline.set_linewidth(0.4)
    return bar


def printable(text: str) -> str:
    """With the characters that SVG and HTML cannot hold spelt out."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def letter_widths(text: str) -> list[float]:
    """Roughly, in ordinary letters. The viewer picks the font, so no measure would be exact."""

    def width(letter: str) -> float:
        if letter in "MWmw%@…" or unicodedata.east_asian_width(letter) in "WF":
            return 1.7
        return 1.2 if letter.isupper() else 1

    return list(map(width, text))


def shortened(text: str, room: int) -> str:
    """One line no wider than `room` letters. The middle goes, as like labels differ at the end."""
    line = " ".join(printable(text).split())
    widths = letter_widths(line)
    if sum(widths) <= room:
        return line
    head = sum(width <= room * 2 // 3 for width in accumulate(widths))
    tail = sum(width < room - room * 2 // 3 for width in accumulate(reversed(widths)))
    return f"{line[:head]}…{line[len(line) - tail :]}"


def wrapped(text: str, room: int) -> str:
    """Like `shortened`, but with a second line for what the first cannot hold."""
    line = " ".join(printable(text).split())
    fitting = sum(width <= room for width in accumulate(letter_widths(line)))
    if fitting == len(line):
        return line
    space = line.rfind(" ", fitting // 2, fitting + 1)
    end = space if space > 0 else fitting
    return f"{line[:end]}\n{shortened(line[end:], room)}"


@dataclass(frozen=True)
class Frame:
    """In inches. Fixed margins spare the layout pass, which costs as much as the drawing."""

    left: float = 0.55
    right: float = 0.16
    top: float = 0.36
    bottom: float = 0.4
    height: float = 2.6


@dataclass(frozen=True)
class Panel:
    """A figure yet to be drawn. `name` is safe in a file name."""

    name: str
    title: str
    caption: str
    draw: Callable[[Axes], object]
    frame: Frame = Frame()
    confounded: bool = False


def figure_of(panel: Panel) -> Figure:
    frame, mark = panel.frame, _MARK_INCHES if panel.confounded else 0
    width, height = COLUMN_INCHES, frame.height + mark
    figure = Figure((width, height), dpi=72)
    across, up = width - frame.left - frame.right, frame.height - frame.top - frame.bottom
    box = frame.left / width, (frame.bottom + mark) / height, across / width, up / height
    panel.draw(figure.add_axes(box))
    return figure


def render(panel: Panel, *, salt: str, pdf: bool = False) -> dict[str, bytes]:
    """The figure's files, by suffix. `salt` keeps its ids apart from the other figures'.

    There is no PDF if no installed font has all its letters, which would come out as boxes.
    """
    with mpl.rc_context(), warnings.catch_warnings():
        # The user's matplotlibrc could ask for TeX, or for type that the margins cannot hold.
        mpl.rcdefaults()
        mpl.rcParams.update(RC)
        mpl.rcParams.update({"svg.hashsalt": salt, "font.family": font_families()})
        # SVG keeps text as text, and the viewer finds a font for it.
        warnings.filterwarnings("ignore", _MISSING_LETTER)
        figure = figure_of(panel)
        files = {"svg": _saved(figure, "svg", _NO_METADATA)}
        if pdf:
            warnings.filterwarnings("error", _MISSING_LETTER)
            with suppress(UserWarning):
                files["pdf"] = _saved(figure, "pdf", {"CreationDate": None})
    return files


def _saved(figure: Figure, suffix: str, metadata: dict[str, None]) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=_DPI, metadata=metadata)
    return buffer.getvalue()


def inline(svg: bytes) -> str:
    """Without the prologue, the indentation, and the group ids that every figure repeats.

    Paths keep two decimals of a point, which is finer than any print.
    """
    text = re.sub(r'(?<=<path d=")[^"]*', _rounded, svg.decode())
    return re.sub(r'(?<=<g) id="[^"]*"|(?<=\n) +', "", text[text.index("<svg") :])


def _rounded(path: re.Match[str]) -> str:
    return re.sub(r"(?<=\.\d\d)\d+|\n", "", path[0])

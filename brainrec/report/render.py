"""A figure as SVG, drawn once for both the page and its file."""

import io
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brainrec.report.style import COLUMN_INCHES, RC, font_families

_DPI = 220
_MISSING_LETTER = r"Glyph \d+ .* missing from font"
_MARK_INCHES = 0.16
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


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
    frame, mark = panel.frame, _MARK_INCHES * panel.confounded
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
    """Without the prologue, the indentation, and the group ids that every figure repeats."""
    text = svg.decode()
    return re.sub(r'(?<=<g) id="[^"]*"|(?<=\n) +', "", text[text.index("<svg") :])

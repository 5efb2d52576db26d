"""What all figures share: colours, type, and the frame around a plot."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from brainrec.report.saved import Saved
from brainrec.report.wording import shortened

# Okabe and Ito's colours, which stay apart in every kind of colour blindness.
BLUE, SKY, ORANGE, VERMILION, GREEN = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#009E73"
INK, GREY, PALE = "#1A1A1A", "#6E6E6E", "#C8C8C8"
RATES, SIGNED = "viridis", "RdBu_r"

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


def font_families() -> list[str]:
    """The usual type, then those installed that have Chinese, Japanese and Korean letters."""
    installed = fontManager.get_font_names()
    return ["sans-serif", *(name for name in _EAST_ASIAN if name in installed)]


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(4.8, 3.6), layout="constrained")[1]


def finish(ax: Axes, saved: Saved, x: str, y: str = "", *, columns: int = 2) -> Axes:
    """Label the axes, mark a confounded design, and put the legend where it covers nothing."""
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    if saved.get("confounded"):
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


def name_rows(ax: Axes, names: Sequence[str], *, room: int = 18) -> None:
    """Label rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), [shortened(name, room) for name in names], **LITERAL)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def colour_bar(ax: Axes, colours: ScalarMappable, label: str) -> Colorbar:
    bar = Colorbar(ax.inset_axes((1.04, 0, 0.04, 1)), colours, label=label, ticks=few_ticks())
    bar.outline.set_linewidth(0.4)
    return bar

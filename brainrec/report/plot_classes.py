"""The figure of which classes are taken for which."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from brainrec.report.saved import Saved, as_analysis
from brainrec.report.style import (
    BLUE,
    INK,
    LITERAL,
    MOST_VECTORS,
    SMALL_POINTS,
    VERMILION,
    axes_or_new,
    few_ticks,
    finish,
)
from brainrec.report.wording import shortened

MOST_NAMED = 12
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def confusions(analysis: Saved) -> Counter[tuple[int, int]]:
    """Test samples by (true class, predicted class), where -1 is a tie."""
    return Counter(zip(analysis["test_labels"], analysis["predicted"], strict=True))


def plot_confusion(result: object, ax: Axes | None = None) -> Axes:
    """The best recipe's answers. Classes are numbered from 1 in the order of `class_names`."""
    analysis, ax = as_analysis(result), axes_or_new(ax)
    classes, cells = analysis["classes"], confusions(analysis)
    sizes = np.bincount(analysis["test_labels"], minlength=classes)
    named = classes <= MOST_NAMED
    for correct, colour, label in ((True, BLUE, "Recognised"), (False, VERMILION, "Mistaken")):
        own = [cell for cell in cells if cell[1] >= 0 and (cell[0] == cell[1]) == correct]
        shares = np.array([cells[cell] / sizes[cell[0]] for cell in own])
        shades = LinearSegmentedColormap.from_list(label, ["white", colour])
        # The scale starts below 0, so that one rare answer is still seen.
        fills = ScalarMappable(Normalize(-0.15, 1), shades).to_rgba(shares)
        squares = np.reshape(own, (-1, 1, 2))[..., ::-1] + 1 + _SQUARE
        layer = PolyCollection(list(squares), facecolors=fills, rasterized=len(own) > MOST_VECTORS)
        layer.set(edgecolor="white" if named else "face", linewidth=0.6, snap=False)
        ax.add_collection(layer, autolim=False)
        ax.plot([], [], "s", color=colour, label=label)
        for (true, answer), share in zip(own, shares, strict=True) if named else ():
            text = ax.text(answer + 1, true + 1, str(cells[true, answer]), size=SMALL_POINTS)
            text.set(ha="center", va="center_baseline", color="white" if share > 0.65 else INK)
    ax.set(xlim=(0.5, classes + 0.5), ylim=(classes + 0.5, 0.5), aspect="equal")
    if named:
        numbers, names = range(1, classes + 1), analysis["class_names"]
        ax.set_xticks(numbers)
        labels = [f"{shortened(name, 13)} ({k})" for k, name in enumerate(names, 1)]
        ax.set_yticks(numbers, labels, **LITERAL)
    else:
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(few_ticks(whole=True))
    finish(ax, analysis, "Recognised as (class number)", "" if named else "Given (class number)")
    ax.spines[:].set_visible(True)
    return ax

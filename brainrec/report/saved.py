"""One view of a result, whether it is live or was loaded from a results folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from brainrec.arrays import Ints
from brainrec.errors import SettingError
from brainrec.search.grid import Grid
from brainrec.stats.permutation import LEVEL
from brainrec.study.saving.serialise import to_json, with_arrays

# An object of results.json, with its arrays in place.
Saved: TypeAlias = Mapping[str, Any]


def as_saved(result: object) -> Saved:
    if isinstance(result, Mapping):
        return result
    arrays: dict[str, Any] = {}
    saved = with_arrays(to_json(result, arrays), arrays)
    if not isinstance(saved, Mapping):
        raise _refusal(result)
    return saved


def as_analysis(result: object) -> Saved:
    analysis = as_saved(result)
    if "by_grid" not in analysis:
        raise _refusal(result)
    if isinstance(analysis["counts"], Mapping):
        raise SettingError("This entry lacks its arrays. Take it from load_results(...).analyses.")
    return analysis


def _refusal(result: object) -> SettingError:
    return SettingError(
        f"A {type(result).__name__} cannot be drawn. Give what analyze returned, or one of"
        " load_results(folder).analyses."
    )


def part(saved: Saved, name: str, remedy: str) -> Any:
    if not saved.get(name):
        raise SettingError(f"This result has no {name} to draw. {remedy}")
    return saved[name]


@dataclass(frozen=True, eq=False)
class Searched:
    """A grid, its best recipe, and `counts` by (sensor, average, spectral, window)."""

    grid: Grid
    best: Saved
    counts: Ints


def searched(analysis: Saved) -> list[Searched]:
    """Each grid of the search, the highest-scoring first."""
    grids = [Grid(**axes) for axes in analysis["grids"]]
    counts = np.split(analysis["counts"], np.cumsum([len(grid) for grid in grids])[:-1])
    each = [
        Searched(grid, outcome["best"], own.reshape(grid.shape))
        for grid, outcome, own in zip(grids, analysis["by_grid"], counts, strict=True)
    ]
    return sorted(each, key=lambda one: -one.best["correct"])


def luck_limit(analysis: Saved) -> float | None:
    """The highest rate that would not be significant. None if no rate could be."""
    test = analysis["permutation"]
    if not test or test["smallest_p"] > LEVEL:
        return None
    highest_first, identity = np.sort(test["null"])[::-1], int(not test["exhaustive"])
    # A count just above the k-th of these is matched by k of them, at most.
    p_values = (np.arange(len(highest_first)) + identity) / (len(highest_first) + identity)
    return int(highest_first[p_values <= LEVEL][-1]) / analysis["tests"]

"""Results as tables for a spreadsheet."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.arrays import Ints
from brainrec.search.grid import Grid
from brainrec.study.saving.exports import write_records, write_table

MOST_SURFACE_ROWS = 250_000
BEST_ROWS = 10_000

Entry = Mapping[str, Any]


def write_run_tables(folder: Path, content: Entry) -> None:
    rows = [headline(entry) for entry in content["analyses"]]
    rows += [{"name": each["name"], "error": each["error"]} for each in content["failures"]]
    write_records(folder / "analyses.csv", rows)
    if any(entry["sweep"] for entry in content["analyses"]):
        swept = [entry["sweep"] | headline(entry) for entry in content["analyses"]]
        write_records(folder / "comparison.csv", swept)
    if content["groups"]:
        write_records(folder / "groups.csv", [flattened(group) for group in content["groups"]])


def write_analysis_tables(
    folder: Path, entry: Entry, arrays: Mapping[str, Any], grids: Sequence[Grid]
) -> None:
    _write_surface(folder, grids, arrays["counts"])
    names = entry["class_names"]
    outcomes = zip(entry["test_labels"], entry["predicted"], strict=True)
    write_table(
        folder / "predictions.csv",
        ["class", "predicted", "correct"],
        ([names[t], names[p] if p >= 0 else None, int(t == p)] for t, p in outcomes),
    )
    confusion = zip(names, arrays["confusion"].tolist(), strict=True)
    write_table(folder / "confusion.csv", ["class", *names], ([n, *row] for n, row in confusion))
    if entry["permutation"]:
        null = enumerate(np.bincount(arrays["permutation.null"]).tolist())
        write_table(folder / "null.csv", ["best_correct", "relabellings"], null)
    write_records(folder / "trials.csv", entry["account"])
    if entry.get("partitions"):
        write_records(folder / "partitions.csv", list(map(flattened, entry["partitions"]["each"])))
    if entry.get("controls"):
        write_records(folder / "controls.csv", [flattened(each) for each in entry["controls"]])


def headline(entry: Entry) -> dict[str, Any]:
    """One analysis in one row."""
    best, test = dict(entry["best"]), entry["permutation"] or {}
    return {
        **{key: entry[key] for key in ("name", "subject", "classes", "tests", "recipes", "chance")},
        "best_correct": best.pop("correct"),
        "best_rate": best.pop("rate"),
        **{f"held_out_{key}": entry["held_out"][key] for key in ("rate", "low", "high")},
        **{key: test.get(key) for key in ("p_value", "p_holm", "scheme")},
        **{key: value for key, value in best.items() if key != "index"},
        **{
            f"partitions_{key}": (entry["partitions"] or {}).get(key)
            for key in ("mean_held_out_rate", "p_value")
        },
        "confounded": entry["confounded"],
        "failed_controls": ", ".join(each["name"] for each in failed_controls(entry)) or None,
    }


def by_halves(entry: Entry) -> bool:
    """Whether the partitions are the result, and the entry's own split only illustrates them."""
    return bool(entry.get("partitions")) and not entry["settings"]["split"]["prototypes"]


def failed_controls(entry: Entry) -> list[Entry]:
    return [control for control in entry.get("controls", ()) if control["failed"]]


def flattened(record: Entry, prefix: str = "") -> dict[str, Any]:
    """Nested sections as columns. Arrays that were set aside are left out."""
    columns: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            columns |= flattened(value, f"{prefix}{key}_")
        elif isinstance(value, list):
            columns[prefix + key] = "; ".join(map(str, value)) or None
        elif key != "array":
            columns[prefix + key] = value
    return columns


def _write_surface(folder: Path, grids: Sequence[Grid], counts: Ints) -> None:
    """Every recipe or, past what a spreadsheet can take, the best. The arrays hold them all."""
    axes = list(dict.fromkeys(name for grid in grids for slot in grid.slots for name in slot))
    recipes: Iterator[dict[str, Any]]
    if len(counts) <= MOST_SURFACE_ROWS:
        name, recipes = "surface.csv", (recipe for grid in grids for recipe in _recipes(grid))
    else:
        chosen = _best_positions(counts)
        name, recipes, counts = "best_recipes.csv", _recipes_at(grids, chosen), counts[chosen]
    rows = ([*map(r.get, axes), count] for r, count in zip(recipes, counts.tolist(), strict=True))
    write_table(folder / name, [*axes, "correct"], rows)


def _recipes(grid: Grid) -> Iterator[dict[str, Any]]:
    slots = [
        [dict(zip(slot, row, strict=True)) for row in _rows(slot)] or [{}] for slot in grid.slots
    ]
    return (a | b | c | d for a, b, c, d in product(*slots))


def _rows(columns: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns.values()), strict=True)


def _best_positions(counts: Ints) -> Ints:
    """Highest first, and in grid order among equals."""
    least = np.partition(counts, -BEST_ROWS)[-BEST_ROWS]
    above = np.flatnonzero(counts > least)
    chosen = np.concatenate([above, np.flatnonzero(counts == least)[: BEST_ROWS - len(above)]])
    return chosen[np.argsort(-counts[chosen], kind="stable")]


def _recipes_at(grids: Sequence[Grid], positions: Ints) -> Iterator[dict[str, Any]]:
    firsts = np.cumsum([0, *map(len, grids)])
    for position, k in zip(positions, np.searchsorted(firsts, positions, "right") - 1, strict=True):
        yield vars(grids[k].recipe(position - firsts[k]))

"""Results as tables, and users' text in spreadsheets and file names, where it must stay text."""

import csv
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.analyses.group import GroupResult
from brainrec.analyses.maps import MAPS, maps_of
from brainrec.analyses.result import Result
from brainrec.arrays import Ints
from brainrec.pipeline.results import FailureRecord
from brainrec.records import to_json
from brainrec.stats.permutation import PermutationTest

MOST_SURFACE_ROWS = 250_000
BEST_ROWS = 10_000

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_LONGEST_STEM = 60


def file_stem(text: str) -> str:
    """A name that is safe on any system, and that no other text gets, even where case is lost."""
    stem = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:_LONGEST_STEM].strip("-")
    if stem and stem == text and not _WINDOWS_DEVICE.fullmatch(stem):
        return stem
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{stem or 'x'}--{digest}"


def cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """CSV in UTF-8, with the mark without which Excel garbles all but ASCII."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, header))
        # A call for each number would take longer than the writing.
        writer.writerows([cell(v) if isinstance(v, str) else v for v in row] for row in rows)


def write_records(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    """A table with a column for each key that has a value in any record."""
    keys = dict.fromkeys(key for record in records for key in record)
    header = [key for key in keys if any(record.get(key) is not None for record in records)]
    write_table(path, header, ([record.get(key) for key in header] for record in records))


def write_run_tables(
    folder: Path,
    results: Sequence[Result],
    groups: Sequence[GroupResult],
    failures: Sequence[FailureRecord],
) -> None:
    write_records(folder / "analyses.csv", [*map(_headline, results), *map(vars, failures)])
    if any(result.sweep for result in results):
        write_records(folder / "comparison.csv", [each.sweep | _headline(each) for each in results])
    if groups:
        names = ("name", "analyses", "missing", "confounded")
        no_maps: dict[str, Any] = dict.fromkeys(MAPS)
        rows = [dict.fromkeys(names) | _row(replace(g, **no_maps)) for g in groups]
        write_records(folder / "groups.csv", rows)
    for group in groups:
        _write_maps(folder / f"{file_stem(group.name)}.group", group)


def write_analysis_tables(folder: Path, result: Result) -> None:
    _write_surface(folder, result.searched)
    names = result.class_names
    outcomes = zip(result.test_labels, result.predicted, strict=True)
    write_table(
        folder / "predictions.csv",
        ["class", "predicted", "correct"],
        ([names[t], names[p] if p >= 0 else None, int(t == p)] for t, p in outcomes),
    )
    confusion = zip(names, result.confusion.tolist(), strict=True)
    write_table(folder / "confusion.csv", ["class", *names], ([n, *row] for n, row in confusion))
    if result.permutation:
        _write_null(folder / "null.csv", result.permutation)
    if result.measures:
        write_table(folder / "measures.csv", ["measure", "value", "chance"], _measures(result))
    listed: dict[str, Sequence[object]] = {
        "trials.csv": result.account,
        "partitions.csv": result.partitions.each if result.partitions else (),
        "controls.csv": result.controls,
    }
    for name, records in listed.items():
        if records:
            write_records(folder / name, list(map(_row, records)))
    _write_maps(folder, result)


def _write_maps(folder: Path, result: Result | GroupResult) -> None:
    tables = {name: found.columns() for name, found in maps_of(result).items()}
    if result.distances:
        pairs = result.distances.pairs().dropna()
        tables["distances_by_pair"] = {name: pairs[name].tolist() for name in pairs}
    for name, columns in tables.items():
        write_table(folder / f"{name}.csv", list(columns), zip(*columns.values(), strict=True))


def _write_null(path: Path, test: PermutationTest) -> None:
    """How many relabellings gave each value of the statistic."""
    if test.statistic == "count":
        rows = enumerate(np.bincount(test.null).tolist())
        write_table(path, ["best_correct", "relabellings"], rows)
    else:
        values, counts = np.unique(test.null, return_counts=True)
        pairs = zip(values.tolist(), counts.tolist(), strict=True)
        write_table(path, [test.statistic, "relabellings"], pairs)


def _measures(result: Result) -> list[tuple[str, float, float]]:
    assert result.measures is not None
    named = dict(vars(result.measures))
    named |= {f"top_{k}": measure for k, measure in named.pop("top_k").items()}
    others = [(name, each.value, each.chance) for name, each in named.items() if each]
    return [("rate", result.held_out.rate, result.chance), *others]


def _headline(result: Result) -> dict[str, Any]:
    """One analysis in one row."""
    sizes = "name", "subject", "classes", "tests", "recipes", "chance"
    test, partitions, beside = result.permutation, result.partitions, result.beside
    return {
        **{key: getattr(result, key) for key in sizes},
        "best_correct": result.best.correct,
        "best_rate": result.best.rate,
        **_flattened(vars(result.held_out), "held_out_"),
        **{key: test and getattr(test, key) for key in ("p_value", "p_holm", "scheme")},
        **vars(result.best.recipe),
        "tied": result.best.tied,
        **{f"beside_{key}": beside and getattr(beside, key) for key in ("tests", "chance")},
        "beside_held_out_rate": beside and beside.held_out.rate,
        "beside_p_value": beside and beside.permutation and beside.permutation.p_value,
        "partitions_mean_held_out_rate": partitions and partitions.mean_held_out_rate,
        "partitions_p_value": partitions and partitions.p_value,
        "confounded": result.confounded,
        "failed_controls": ", ".join(control.name for control in result.failed_controls) or None,
    }


def _row(record: object) -> dict[str, Any]:
    return _flattened(to_json(record, {}))


def _flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as columns."""
    columns: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            columns |= _flattened(value, f"{prefix}{key}_")
        elif isinstance(value, list):
            columns[prefix + key] = "; ".join(map(str, value)) or None
        else:
            columns[prefix + key] = value
    return columns


def _write_surface(folder: Path, result: Result) -> None:
    """Every recipe or, past what a spreadsheet can take, the best. The arrays hold them all."""
    whole = result.recipes <= MOST_SURFACE_ROWS
    positions = np.arange(result.recipes) if whole else _best_positions(result.counts)
    parts = result.recipe_columns(positions)
    columns: dict[str, list[Any]] = {name: [] for part in parts for name in part}
    for part in parts:
        absent = [None] * len(part["sensor"])
        for name, column in columns.items():
            column += np.asarray(part.get(name, absent)).tolist()
    columns["correct"] = result.counts[positions].tolist()
    rows = list(zip(*columns.values(), strict=True))
    if not whole:
        rows.sort(key=lambda row: -row[-1])
    write_table(folder / ("surface.csv" if whole else "best_recipes.csv"), list(columns), rows)


def _best_positions(counts: Ints) -> Ints:
    """In grid order, which also decides among equals."""
    least = np.partition(counts, -BEST_ROWS)[-BEST_ROWS]
    above = np.flatnonzero(counts > least)
    return np.union1d(above, np.flatnonzero(counts == least)[: BEST_ROWS - len(above)])

"""EEG-BIDS: what a file's name says, and the tables that apply to it."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.arrays import Floats
from brainrec.data.channels import channel_key, kind_of, standard_name
from brainrec.errors import DataError, listed
from brainrec.io.source import Channel, Source, settle_kind
from brainrec.io.tables import heading_key, read_table

DATATYPES = ("eeg", "ieeg", "meg")
# MNE's names for the types that BIDS calls otherwise.
_KINDS = {
    **dict.fromkeys(("heog", "veog"), "eog"),
    **dict.fromkeys(("megmag", "meggradaxial"), "mag"),
    **dict.fromkeys(("megrefmag", "megrefgradaxial", "megrefgradplanar", "refmeg"), "ref_meg"),
    **dict.fromkeys(("other", "ref"), "misc"),
    "meggradplanar": "grad",
    "trig": "stim",
}
_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_HEAD_RADIUS_M = 0.095
# In these systems x points to the nose and y to the left ear.
_NOSE_FIRST = ("ctf", "eeglab", "eeglab-hj", "4dbti", "kityokogawa")

Rows = dict[str, dict[str, str]]


def entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=_)", path.name))


def identity(path: Path) -> dict[str, str]:
    """The subject, the task as condition, and the session and run as run."""
    named = entities(path)
    if not path.name.startswith("sub-") or "sub" not in named:
        return {}
    run = "_".join(f"{key}-{named[key]}" for key in ("ses", "acq", "run") if key in named)
    found = {"subject": named["sub"], "condition": named.get("task", ""), "run": run}
    return {key: value for key, value in found.items() if value}


def sidecar(path: Path, suffix: str, extension: str = ".tsv") -> Path | None:
    """The nearest file, up to the dataset's root, whose entities the recording shares."""
    if not identity(path):
        return None
    own, folders = entities(path), path.absolute().parents[:4]
    in_dataset = any(folder.name.startswith("sub-") for folder in folders)
    for folder in folders:
        fitting = [
            file
            for file in sorted(folder.glob(f"[!.]*_{suffix}{extension}"))
            # Electrodes are listed once for each space, which no recording's name has.
            if (named := entities(file))
            and all(own.get(key) == value for key, value in named.items() if key != "space")
        ]
        if fitting:
            return max(fitting, key=lambda file: len(entities(file)))
        is_root = (folder / "dataset_description.json").is_file()
        if (in_dataset or is_root) and (bare := folder / (suffix + extension)).is_file():
            return bare
        if is_root or not (folder.name in DATATYPES or folder.name.startswith(("sub-", "ses-"))):
            break
    return None


def _rows_by_name(table: Path, encoding: str) -> Rows:
    read = read_table(
        table,
        encoding=encoding,
        is_heading=lambda cells: "name" in map(heading_key, cells),
        needs="a 'name' column",
        may_be_empty=True,
    )
    keys = [heading_key(heading) for heading in read.heading]
    rows = [dict(zip(keys, cells, strict=True)) for _, cells in read.rows]
    return {channel_key(row["name"], _keyword(row, "type")): row for row in rows}


def _keyword(row: dict[str, str], column: str) -> str:
    """A cell that holds one of BIDS's words, however it was typed. "" stands for n/a."""
    word = heading_key(row.get(column, ""))
    return "" if word == "na" else word


def channel_rows(path: Path, *, encoding: str) -> Rows:
    """The rows of the recording's channels.tsv, if it has one, by `channel_key`."""
    table = sidecar(path, "channels")
    return _rows_by_name(table, encoding) if table else {}


def bad_channels(rows: Rows) -> set[str]:
    return {name for name, row in rows.items() if _keyword(row, "status") == "bad"}


def with_channel_rows(source: Source, path: Path, rows: Rows) -> Source:
    """Types and bad channels from channels.tsv, and units where the recording has none."""
    if not (table := sidecar(path, "channels")):
        return source
    types = {name: _keyword(row, "type") for name, row in rows.items()}
    kinds = {name: _KINDS.get(kind, kind) for name, kind in types.items() if kind}
    all_kinds, bad = set(kinds.values()), bad_channels(rows)

    def described(channel: Channel) -> Channel:
        contact = channel_key(channel.name, "seeg")
        name = contact if contact in rows else standard_name(channel.name)
        unit = channel.unit or rows.get(name, {}).get("units", "").replace("n/a", "")
        channel = replace(channel, unit=unit, bad=channel.bad or name in bad)
        if name not in kinds:
            return channel
        own = (
            channel.kind if channel.kind_stated and kinds[name] == "eeg" else kind_of(channel.name)
        )
        kind = settle_kind(kinds[name], own, all_kinds)
        return replace(channel, kind=kind, kind_stated=channel.kind_stated or kind == kinds[name])

    channels = tuple(map(described, source.channels))
    notices = source.notices
    if odd := [
        r["name"] for r in rows.values() if _keyword(r, "status") not in ("", "good", "bad")
    ]:
        notices += (f"{table}: {listed(odd)} were kept, as their status is neither good nor bad.",)
    return replace(source, channels=channels, files=(*source.files, table), notices=notices)


def with_electrodes(source: Source, path: Path, *, encoding: str) -> Source:
    """Positions from electrodes.tsv, which its coordsystem.json gives a unit and axes."""
    if not (table := sidecar(path, "electrodes")):
        return source
    beside = table.with_name(table.name.replace("electrodes.tsv", "coordsystem.json"))
    system = beside if beside.is_file() else sidecar(path, "coordsystem", ".json")
    source = replace(source, files=(*source.files, table, *filter(None, [system])))
    try:
        stated = json.loads(system.read_bytes()) if system else {}
        positions = _positions(_rows_by_name(table, encoding), dict(stated))
    except (DataError, KeyError, TypeError, ValueError):
        notice = f"{table} or its coordsystem.json cannot be read, so it gave no positions."
        return replace(source, notices=(*source.notices, notice))
    channels = (
        replace(channel, position=positions.get(standard_name(channel.name), channel.position))
        for channel in source.channels
    )
    return replace(source, channels=tuple(channels))


def _positions(rows: Rows, system: dict[str, Any]) -> dict[str, tuple[float, float, float]]:
    def stated(key: str) -> str:
        return str(system.get(f"EEG{key}", system.get(f"iEEG{key}", ""))).casefold()

    cells = [[row[axis].replace("n/a", "") or "nan" for axis in "xyz"] for row in rows.values()]
    points = np.array(cells, dtype=float).reshape(-1, 3)
    known = np.isfinite(points).all(axis=1) & points.any(axis=1)
    if not known.any():
        return {}
    points = points[known]
    radius = np.median(np.linalg.norm(points, axis=1))
    metres = _METRES.get(stated("CoordinateUnits"), _HEAD_RADIUS_M / radius)
    landmarks = {k.upper(): v for k, v in system.get("AnatomicalLandmarkCoordinates", {}).items()}
    alike = all(
        str(system.get(f"AnatomicalLandmark{key}", stated(key))).casefold() == stated(key)
        for key in ("CoordinateSystem", "CoordinateUnits")
    )
    fiducials = np.array([landmarks.get(k, [0, 0, 0]) for k in ("NAS", "LPA", "RPA")], dtype=float)
    if alike and np.cross(fiducials[1] - fiducials[0], fiducials[2] - fiducials[0]).any():
        points = _in_head_frame(points, *fiducials)
    elif stated("CoordinateSystem") in _NOSE_FIRST:
        points = points[:, [1, 0, 2]] * [-1, 1, 1]
    names = [name for name, has_place in zip(rows, known, strict=True) if has_place]
    return {
        name: (x, y, z) for name, (x, y, z) in zip(names, (points * metres).tolist(), strict=True)
    }


def _in_head_frame(points: Floats, nasion: Floats, left: Floats, right: Floats) -> Floats:
    """MNE's frame: x runs from ear to ear, and y through the nasion."""
    x = (right - left) / np.linalg.norm(right - left)
    origin = left + (nasion - left) @ x * x
    y = (nasion - origin) / np.linalg.norm(nasion - origin)
    return (points - origin) @ np.array([x, y, np.cross(x, y)]).T

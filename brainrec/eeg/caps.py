"""MNE's built-in montages, and which of them a set of channel names fits.

They are read from MNE's data files, as importing its readers takes longer than reading an EDF.
"""

from collections.abc import Collection, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

import numpy as np

Position: TypeAlias = tuple[float, float, float]
Positions: TypeAlias = Mapping[str, Position]

TEN_FIVE = "spherical_1005.tsv"
# Caps whose electrodes are numbered, so that a name means another place on each. Smaller first.
NUMBERED_CAPS = (
    "biosemi128.txt",
    "biosemi160.txt",
    "biosemi256.txt",
    "GSN-HydroCel-32.sfp",
    "GSN-HydroCel-65_1.0.sfp",
    "GSN-HydroCel-129.sfp",
    "GSN-HydroCel-257.sfp",
)
HEAD_RADIUS_M = 0.095  # MNE's default.
# A net of 257 without its face and neck has 173. BioSemi's 64, as A1 to B32, are not half a 128.
_LEAST_OF_CAP = 2 / 3
# Two EOG channels called E1 and E2 do not make a BioSemi cap of C3, C4, F3 and F4.
_LEAST_OF_RIVAL = 0.6
# Nor do they make a 160 of a 128.
_NEARLY_ALL = 0.95
_LANDMARKS = {
    ".tsv": ("NAS", "LPA", "RPA"),
    ".txt": ("Nz", "LPA", "RPA"),
    ".sfp": ("FidNz", "FidT9", "FidT10"),
}


def fitting_cap(names: Collection[str]) -> str | None:
    """The montage that holds most of these standard names, if they leave no doubt of it."""
    held = {cap: len(_rows(cap).keys() & names) for cap in (TEN_FIVE, *NUMBERED_CAPS)}
    most = max(held.values())
    for cap in NUMBERED_CAPS:
        size = len(_rows(cap)) - len(_LANDMARKS[Path(cap).suffix])
        if held[cap] >= max(_LEAST_OF_CAP * size, _NEARLY_ALL * most):
            return cap
    ears = len({"A1", "A2"}.intersection(names))
    return TEN_FIVE if held[TEN_FIVE] and held[TEN_FIVE] + ears > _LEAST_OF_RIVAL * most else None


@cache
def cap_positions(cap: str) -> Positions:
    """Each electrode's (x, y, z) in MNE's head frame, in metres."""
    rows, landmarks = _rows(cap), _LANDMARKS[Path(cap).suffix]
    names = [name for name in rows if name not in landmarks]
    points = np.array([rows[name] for name in (*landmarks, *names)], dtype=float)
    if points.shape[1] == 2:
        polar, azimuth = np.radians(points).T
        points = np.c_[
            np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)
        ]
    points *= HEAD_RADIUS_M / np.median(np.linalg.norm(points[len(landmarks) :], axis=1))
    # The landmarks are level from left to right, so the head frame is a shift and a nod away.
    nasion, left, right, *_ = points
    origin = np.array([nasion[0], *(left + right)[1:] / 2])
    _, ahead, up = (nasion - origin) / np.linalg.norm(nasion - origin)
    axes = np.array([(1, 0, 0), (0, ahead, up), (0, -up, ahead)])
    in_head = (points[len(landmarks) :] - origin) @ axes.T
    return {name: (x, y, z) for name, (x, y, z) in zip(names, in_head.tolist(), strict=True)}


@cache
def _rows(cap: str) -> dict[str, list[str]]:
    mne = find_spec("mne")
    assert mne and mne.origin
    path = Path(mne.origin).parent / "channels" / "data" / "montages" / cap
    lines = path.read_text(encoding="utf-8").splitlines()
    is_net = path.suffix == ".sfp"
    rows = {row[0]: row[1:] for row in map(str.split, lines if is_net else lines[1:]) if row}
    if is_net:  # EGI's files number the vertex too, as the last electrode.
        rows[f"E{len(rows) - len(_LANDMARKS['.sfp'])}"] = rows["Cz"]
    return rows

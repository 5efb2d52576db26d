"""Channel names however they are spelt, what they measure, where they lie, and their sensors."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import TypeAlias

import numpy as np

from brainrec.data.quality import BAD, BRAIN_KINDS, INTRACRANIAL
from brainrec.errors import SettingError, choices, listed

SENSOR_SETS = ("single", "neighbours", "all_pairs")

_NEWER_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_EARS = {"A1", "A2", "M1", "M2", "A1A2", "M1M2"}
_DECORATION = re.compile(r"^EEG[\s:_.-]*(?=[A-Z]+[\dZ])|\s*[-_:]\s*(REF|LE|AR|AVG?|CAR)$", re.I)
# Scalp electrodes in common use that MNE's 10-05 montage gives no place.
_UNPLACED = ("A1", "A2", "M1", "M2", "T1", "T2", "O9", "O10", "CB1", "CB2")
# Half the 10-20 system's step is 18 degrees: AF7 may stand in for F7, and F3 or FC5 may not.
_NEAR_DEGREES = 20
_KINDS = {
    "syst": r"(?<![a-z])[ce]q(?![a-z])|quality|imped|interpolated|battery",
    "stim": r"status|trig|^sti\b|^sti\d|stim|mark|mkr|mrk|event|annot|\bttl|\btrg|^dig|^din?\s*\d"
    r"|sync|photo|diode|label|\bcodes?\b|\bclass|\bcond|target",
    "eog": r"eog|^[lr]oc\b|^[vh]eo[lru]?$|^(so|io|lo)[12]$|\beye",
    "ecg": r"ecg|ekg",
    "emg": r"emg|\bchin",
    "misc": r"^exg|^aux|^misc|^dc\s*\d|^gsr|^erg|resp|temp(?!oral)|plet|s[ap]o2|pulse|audio|sound"
    r"|\bmic\b|envelope|^acc|gyro|counter|^time|^ref(_eeg.*)?$|^gnd$|^cms$|^drl$",
}

Position: TypeAlias = tuple[float, float, float]
Positions: TypeAlias = Mapping[str, Position]

# MNE's montages are read from its data files: importing it takes longer than reading an EDF.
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


@lru_cache(maxsize=4096)
def tidy_name(name: str) -> str:
    """The name without its recorder's decoration: `EEG C4-REF` is C4, and `Fc5.` is FC5."""
    bare = _DECORATION.sub("", name.strip(" .\t\0")) or name
    parts = [part.strip(" .") for part in bare.split("-")]
    spellings = _spellings()
    if not all(part.upper() in spellings for part in parts):
        return bare
    return "-".join(spellings[part.upper()] for part in parts)


@cache
def _spellings() -> dict[str, str]:
    return {name.upper(): name for name in (*cap_positions(TEN_FIVE), *_NEWER_NAMES, *_UNPLACED)}


@lru_cache(maxsize=4096)
def standard_name(name: str) -> str:
    """The key under which spellings of one channel, such as T6 and `EEG P8-REF`, are equal."""
    parts = tidy_name(name).upper().split("-")
    return "-".join(_NEWER_NAMES.get(part) or _spellings().get(part, part) for part in parts)


def channel_key(name: str, kind: str) -> str:
    """Equal for two spellings of one channel. On a depth electrode, T3 and T7 are two contacts."""
    return tidy_name(name).upper() if kind in (*INTRACRANIAL, BAD) else standard_name(name)


def electrode_kinds(kinds: Collection[str]) -> tuple[str, ...]:
    """The kinds that share a reference and a limit in volts: EEG, or else the intracranial ones."""
    return ("eeg",) if "eeg" in kinds else INTRACRANIAL


def cap_of(channels: Sequence[str]) -> str | None:
    """The montage of MNE's that these names fit, as a set: C3 is also a place on BioSemi's caps."""
    return fitting_cap({_electrode(name) for name in channels})


def electrodes(channels: Sequence[str]) -> set[str]:
    """The channels that are named after an electrode, or a bipolar pair that starts with one."""
    cap = cap_positions(cap_of(channels) or TEN_FIVE)
    first = {name: _electrode(name) for name in channels}
    return {name for name, key in first.items() if key in cap or key.upper() in _spellings()}


def _electrode(name: str) -> str:
    return standard_name(name).partition("-")[0]


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str:
    """What the name says that a channel holds: a key of `_KINDS`, or else "eeg"."""
    bare = tidy_name(name)
    return next((kind for kind, sign in _KINDS.items() if re.search(sign, bare, re.I)), "eeg")


def find_channel(name: str, channels: Sequence[str]) -> int | None:
    """The position of a channel. `C3` also finds a lone `C3-A2`, and `VEOG` finds `EOG VEOG`."""
    if name in channels:
        return channels.index(name)
    key, keys = standard_name(name), [standard_name(channel) for channel in channels]
    if key in keys:
        return keys.index(key)
    near = [at for at, other in enumerate(keys) if key == _without_ear_or_type(other)]
    return near[0] if len(near) == 1 else None


@lru_cache(maxsize=4096)
def _without_ear_or_type(key: str) -> str:
    place, _, reference = key.partition("-")
    return place if reference in _EARS else re.sub(r"^(E[EOCM]G|POL|DIG) ", "", key)


def find_sensor(
    name: str, channels: Sequence[str], kinds: Sequence[str] = ()
) -> tuple[int, int | None]:
    """The position of a channel, or else those of a bipolar pair's plus and minus.

    A trigger channel, known by `kinds` or else by its name, is refused.
    """
    sensor = _locate(name, channels)
    for at in sensor:
        if at is not None and (kinds[at] if kinds else kind_of(channels[at])) == "stim":
            raise SettingError(
                f"{channels[at]!r} is a trigger or marker channel. It holds the answer, so it"
                f" cannot be searched: leave {name!r} out of the sensors."
            )
    return sensor


def _locate(name: str, channels: Sequence[str]) -> tuple[int, int | None]:
    # `C3-Ref` is a decorated C3, unless a channel is called Ref.
    named_reference = name not in channels and name.partition("-")[2] in channels
    if (channel := find_channel(name, channels)) is not None and not (
        named_reference and "-" not in tidy_name(name)
    ):
        return channel, None
    unknown = name
    for dash in re.finditer("[-–−]", name):
        sides = name[: dash.start()].strip(), name[dash.end() :].strip()
        plus, minus = (find_channel(side, channels) for side in sides)
        if plus is not None and plus == minus:
            raise SettingError(f"Sensor {name!r} is a channel minus itself. Name two channels.")
        if plus is not None and minus is not None:
            return plus, minus
        if plus is not None or minus is not None:
            unknown = sides[0] if plus is None else sides[1]
    within = "" if unknown == name else f" for sensor {name!r}"
    raise SettingError(f"There is no channel {unknown!r}{within}. {choices(unknown, channels)}")


def sensor_set(
    name: str, channels: Sequence[str], kinds: Sequence[str], positions: Positions | None = None
) -> list[str]:
    """The sensors of a named set, made of the EEG or, without any, of other brain channels."""
    if name not in SENSOR_SETS:
        raise SettingError(f"There is no sensor set {name!r}. {choices(name, SENSOR_SETS)}")
    searched = ("eeg",) if "eeg" in kinds else BRAIN_KINDS
    own = {c: kind for c, kind in zip(channels, kinds, strict=True) if kind in searched}
    if name == "single":
        sensors = list(own)
    elif name == "neighbours":
        eeg = [channel for channel, kind in own.items() if kind == "eeg"]
        sensors = [f"{plus}-{minus}" for plus, minus in neighbour_pairs(eeg, positions)]
    else:
        sensors = [f"{a}-{b}" for a, b in combinations(own, 2) if own[a] == own[b]]
    if not sensors:
        raise SettingError(
            f"The sensor set {name!r} is empty for the channels {listed(channels)}. Pairs need two"
            " channels of one kind, and neighbours need EEG with positions or a known cap's names."
            " List the sensors by name."
        )
    return sensors


def channel_positions(
    channels: Sequence[str], recorded: Positions | None = None
) -> dict[str, Position]:
    """The recorded positions, if most of these EEG channels have one; else those of their cap."""
    own = {name: place for name in channels if (place := (recorded or {}).get(name))}
    # Exporters fill unknown positions with zeros, NaN, or one point for all.
    own = {name: place for name, place in own.items() if 0 < math.hypot(*place) < math.inf}
    uses = Counter(map(tuple, own.values()))
    own = {name: place for name, place in own.items() if uses[tuple(place)] <= 2}
    if 2 * len(own) > len(channels) or not (cap := cap_of(channels)):
        return own
    places = cap_positions(cap)
    keys = {name: _without_ear_or_type(standard_name(name)) for name in channels}
    return {name: places[key] for name, key in keys.items() if key in places}


def neighbour_pairs(channels: Sequence[str], positions: Positions | None) -> list[tuple[str, str]]:
    """The pairs with no third electrode clearly nearer to both."""
    places = channel_positions(channels, positions)
    # C3-A2 less C4-A1 is no difference between neighbours.
    names = [name for name in places if standard_name(name).partition("-")[2] not in _EARS]
    points = np.array([places[name] for name in names]).reshape(-1, 3)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    return [
        (names[one], names[other])
        for one, row in enumerate(apart)
        for other in np.flatnonzero(np.maximum(row, apart).min(axis=1) > 0.8 * row)
        if other > one
    ]


def channel_near(site: str, positions: Positions) -> str | None:
    """The channel at a 10-05 site, or else the nearest, if any is near."""
    target = np.array(cap_positions(TEN_FIVE)[site])
    degrees = {
        name: np.degrees(np.arctan2(np.linalg.norm(np.cross(place, target)), target @ place))
        for name, place in positions.items()
    }
    # Recorded positions differ in the height of their origin, which tilts every direction.
    names = list(positions)
    at = find_channel(site, names) if cap_of(names) == TEN_FIVE else None
    if at is not None and degrees[names[at]] < 2 * _NEAR_DEGREES:
        return names[at]
    near = [name for name in degrees if degrees[name] < _NEAR_DEGREES]
    return min(near, key=degrees.__getitem__, default=None)


def scalp_positions(
    channels: Sequence[str], recorded: Positions | None = None
) -> dict[str, tuple[float, float]]:
    """Where EEG channels lie, seen from above: nose up, nasion and ears at radius 1."""
    flat = {}
    for name, (x, y, z) in channel_positions(channels, recorded).items():
        radius, angle = math.atan2(math.hypot(x, y), z) / (math.pi / 2), math.atan2(y, x)
        flat[name] = radius * math.cos(angle), radius * math.sin(angle)
    return flat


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

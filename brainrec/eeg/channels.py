"""Channel names however they are spelt, what they measure, and the sensors made of them."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import combinations

import numpy as np

from brainrec.errors import SettingError, choices, listed

SENSOR_SETS = ("single", "neighbours", "all_pairs")

_NEWER_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_EARS = {"A1", "A2", "M1", "M2", "A1A2", "M1M2"}
_DECORATION = re.compile(r"^EEG[\s:_.-]*(?=[A-Z]+[\dZ])|\s*[-_:]\s*(REF|LE|AR|AVG?|CAR)$", re.I)
_ELECTRODE = re.compile(
    r"(N|NF|FP|AFP?|F|FF[CT]|FC|FT|FCC|FTT|C|T|CCP|TTP|CP|TP|CPP|TPP|P|PPO|PO|POO|O|OI|I)"
    r"(Z|10H?|[1-9]H?)|[AM][12]",
    re.I,
)
_KINDS = {
    "stim": r"status|trig|^sti\b|^sti\d|stim|mark|mkr|mrk|event|annot|\bttl|\btrg|^dig|^din?\s*\d"
    r"|sync|photo|diode|label|\bcodes?\b|\bclass|\bcond|target",
    "eog": r"eog|^[lr]oc\b|^[vh]eo[lru]?$|^(so|io|lo)[12]$|\beye",
    "ecg": r"ecg|ekg",
    "emg": r"emg|\bchin",
    "misc": r"^exg|^aux|^misc|^dc\s*\d|^gsr|^erg|resp|temp(?!oral)|plet|s[ap]o2|pulse|audio|sound"
    r"|\bmic\b|envelope|^acc|gyro|counter|battery|^time|^ref(_eeg.*)?$|^gnd$|^cms$|^drl$",
}


def tidy_name(name: str) -> str:
    """The name without its recorder's decoration: `EEG C4-REF` is C4, and `Fc5.` is FC5."""
    bare = _DECORATION.sub("", name.strip(" .\t\0")) or name
    parts = [part.strip(" .") for part in bare.split("-")]
    if not all(_ELECTRODE.fullmatch(part) for part in parts):
        return bare
    return "-".join(parts).upper().replace("FP", "Fp").replace("Z", "z").replace("H", "h")


@lru_cache(maxsize=4096)
def standard_name(name: str) -> str:
    """The key under which spellings of one channel, such as T6 and `EEG P8-REF`, are equal."""
    parts = tidy_name(name).split("-")
    return "-".join(
        _NEWER_NAMES.get(part, part if _ELECTRODE.fullmatch(part) else part.upper())
        for part in parts
    )


def is_electrode(name: str) -> bool:
    """Whether the name is a place in the 10-05 system, or starts a bipolar pair with one."""
    return bool(_ELECTRODE.fullmatch(tidy_name(name).split("-")[0]))


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str:
    """What the name says that a channel holds: "stim", "eog", "ecg", "emg", "misc" or "eeg"."""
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


def sensor_set(name: str, channels: Sequence[str], kinds: Sequence[str]) -> list[str]:
    """The sensors of a named set, made of EEG channels only."""
    if name not in SENSOR_SETS:
        raise SettingError(f"There is no sensor set {name!r}. {choices(name, SENSOR_SETS)}")
    eeg = [channel for channel, kind in zip(channels, kinds, strict=True) if kind == "eeg"]
    pairs = _neighbours(eeg) if name == "neighbours" else combinations(eeg, 2)
    sensors = eeg if name == "single" else [f"{plus}-{minus}" for plus, minus in pairs]
    if not sensors:
        raise SettingError(
            f"The sensor set {name!r} is empty for the channels {listed(channels)}. Pairs need two"
            " EEG channels, and neighbours need 10-20 names. List the sensors by name."
        )
    return sensors


def _neighbours(channels: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs with no third electrode clearly nearer to both."""
    places = _places()
    names = [name for name in channels if standard_name(name) in places]
    points = np.array([places[standard_name(name)] for name in names]).reshape(-1, 3)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    return [
        (names[one], names[other])
        for one, other in combinations(range(len(names)), 2)
        if np.maximum(apart[one], apart[other]).min() > 0.8 * apart[one, other]
    ]


def scalp_positions(channels: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Where the 10-05 channels lie, seen from above: nose up, nasion and ears at radius 1."""
    places, positions = _places(), {}
    for name in channels:
        if place := places.get(_without_ear_or_type(standard_name(name))):
            x, y, z = place
            radius = np.arctan2(np.hypot(x, y), z) / (np.pi / 2)
            angle = np.arctan2(y, x)
            positions[name] = float(radius * np.cos(angle)), float(radius * np.sin(angle))
    return positions


@cache
def _places() -> dict[str, tuple[float, ...]]:
    from mne.channels import make_standard_montage

    places = make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    return {standard_name(name): tuple(place) for name, place in places.items()}

"""How strongly each source, and each other electrode's noise, reaches an electrode."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.channels import standard_name
from brainrec.eeg.simulate.settings import SimulationError
from brainrec.errors import choices

# Degrees from the vertex, and clockwise from the nose, on a spherical head.
# fmt: off
ANGLES = {
    "Fp1": (72, -18), "Fpz": (72, 0), "Fp2": (72, 18),
    "F7": (72, -54), "F3": (49, -40), "Fz": (36, 0), "F4": (49, 40), "F8": (72, 54),
    "T3": (72, -90), "C3": (36, -90), "Cz": (0, 0), "C4": (36, 90), "T4": (72, 90),
    "T5": (72, -126), "P3": (49, -140), "Pz": (36, 180), "P4": (49, 140), "T6": (72, 126),
    "O1": (72, -162), "Oz": (72, 180), "O2": (72, 162), "A1": (105, -90), "A2": (105, 90),
}
# fmt: on
EOG = {"HEOG": (95, 45), "VEOG": (95, 10)}
NOISE_REACH = 1.0  # distance, in head radii, at which noise correlates by 1/e


@dataclass(frozen=True, eq=False)
class Head:
    """`noise` (channel, channel) mixes independent noises; the others are a gain per channel."""

    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    noise: Floats
    signal: Floats
    common: Floats
    alpha: Floats
    blink: Floats
    gaze: Floats


@lru_cache(maxsize=16)
def make_head(channels: tuple[str, ...], eog: bool, place: str) -> Head:
    eyes = tuple(EOG) if eog else ()
    points = np.array([*map(_electrode, channels), *(_point(*EOG[name]) for name in eyes)])
    if len(np.unique(points, axis=0)) < len(points):
        raise SimulationError("channels has one electrode under two names. Give each once.")
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    blink = _around(points, _point(90, 0), 0.45, decay=1)
    return Head(
        channels=channels + eyes,
        kinds=("eeg",) * len(channels) + ("eog",) * len(eyes),
        noise=np.linalg.cholesky(np.exp(-apart / NOISE_REACH)),
        signal=_focus(points, place),
        common=_around(points, _electrode("Cz"), 1.1),
        alpha=_around(points, _electrode("Oz"), 1.0),
        blink=blink / _around(_electrode("Fp1"), _point(90, 0), 0.45, decay=1),
        gaze=_gaze(points) / (_gaze(_electrode("F7")) - _gaze(_electrode("F8"))),
    )


def _focus(points: Floats, place: str) -> Floats:
    """A source under one electrode, or a dipole under a pair, with a gain of 1 at `place`."""
    poles = np.array([_electrode(name) for name in place.split("-")])
    if len(poles) > 2 or len(np.unique(poles, axis=0)) < len(poles):
        raise SimulationError(f"place is {place!r}. Give one electrode, or two as in 'C4-T6'.")
    signs = np.array([1.0, -1.0])[: len(poles)]
    at_place = signs @ _around(poles[:, None], poles, 0.5) @ signs
    return _around(points[:, None], poles, 0.5) @ signs / at_place


def _gaze(points: Floats) -> Floats:
    left, right = (_around(points, _point(95, side), 0.45, decay=1) for side in (-45, 45))
    return left - right


def _around(points: Floats, centre: Floats, reach: float, decay: int = 2) -> Floats:
    return np.exp(-((np.linalg.norm(points - centre, axis=-1) / reach) ** decay))


def _electrode(name: str) -> Floats:
    angles = {standard_name(known): each for known, each in ANGLES.items()}.get(standard_name(name))
    if angles is None:
        raise SimulationError(f"The simulator has no electrode {name!r}. {choices(name, ANGLES)}")
    return _point(*angles)


def _point(polar_degrees: float, azimuth_degrees: float) -> Floats:
    polar, azimuth = np.radians([polar_degrees, azimuth_degrees])
    return np.array([*np.sin(polar) * np.array([np.sin(azimuth), np.cos(azimuth)]), np.cos(polar)])

"""What would tell the classes apart without being a response to them, taken out of the trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from brainrec.arrays import Floats, Ints, Singles, crossed, positions_by
from brainrec.data.disk import batches
from brainrec.data.quality import signal_channels
from brainrec.data.stretches import first_samples, remove_tones, steady_tones, stories_of
from brainrec.data.trials import Trials

TONES = (
    "Steady tones, such as those of the pulse or of equipment, would also tell stretches apart."
    " Some were found in the hearings' spectra, and their sources were taken out in narrow bands."
)


class Adjustment(Protocol):
    @property
    def method(self) -> str:
        """What it does and why, in words."""

    def apply(self, volts: Floats, rate_hz: float, trials: Trials) -> None:
        """In place, to `volts`: the samples of these trials, or a copy at another rate."""


@dataclass(frozen=True, eq=False)
class Mixing:
    """The trials at `rows` become ``gains * trials + mixing @ averaging @ trials``."""

    rows: Ints
    gains: Floats
    mixing: Floats
    averaging: Floats
    method: str

    def apply(self, volts: Floats, rate_hz: float, trials: Trials) -> None:
        rows, parts = self.rows, list(batches(len(self.rows), volts.size // len(volts)))
        means = sum(np.tensordot(self.averaging[:, part], volts[rows[part]], 1) for part in parts)
        for part in parts:
            scaled = volts[rows[part]] * self.gains[part, None, None]
            volts[rows[part]] = scaled + np.tensordot(self.mixing[part], means, 1)


@dataclass(frozen=True, eq=False)
class Notch:
    """Takes tones out of stretches. `hearings` has the rows of each, in order of `offsets_s`."""

    tones_hz: tuple[float, ...]
    hearings: tuple[Ints, ...]
    offsets_s: Floats

    @property
    def method(self) -> str:
        return TONES

    def apply(self, volts: Floats, rate_hz: float, trials: Trials) -> None:
        place = (
            np.concatenate(self.hearings)[:, None],
            np.flatnonzero(signal_channels(trials.kinds)),
        )
        if (own := volts[place]).size:
            offsets_s = [self.offsets_s[hearing] for hearing in self.hearings]
            remove_tones(own, rate_hz, self.tones_hz, offsets_s)
            volts[place] = own


def adjusted(trials: Trials, adjustments: Sequence[Adjustment]) -> Trials:
    """The trials after each adjustment in turn. All then count alike, whatever they averaged."""
    if not adjustments:
        return trials
    samples = {copy: volts.copy() for copy, volts in trials.samples().items()}
    for copy, volts in samples.items():
        for each in adjustments:
            each.apply(volts, trials.rate_of(copy), trials)
    return trials.with_samples(samples, averaged=None)


def without_tones(trials: Trials, rows: Ints) -> list[Adjustment]:
    """Takes out of one session's stretches, at `rows`, any steady tone that they hold.

    A tone's phase in one stretch tells its phase in every other. So all the stretches of a hearing
    would be recognised or missed together, where the test counts on them to vary apart.
    """
    assert trials.offsets_s is not None
    rows = rows[np.argsort(trials.offsets_s[rows], kind="stable")]
    offsets_s, rate_hz, length = trials.offsets_s, trials.rate_hz, trials.volts.shape[2]
    channels = signal_channels(trials.kinds) & (trials.damage.channels == 0)
    stories = stories_of(trials.labels[rows])

    def hearing(own: Ints) -> Floats:
        firsts = first_samples(offsets_s[own], rate_hz)
        firsts -= firsts[0]
        whole = np.full((channels.sum(), firsts.max() + length), np.nan)
        for row, first in zip(own, firsts, strict=True):
            whole[:, first : first + length] = trials.volts[row][channels]
        return whole

    each = [rows[own] for own in positions_by(crossed(trials.recordings[rows], stories))]
    if not (channels.any() and (each := [own for own in each if len(own) > 1])):
        return []
    tones_hz = steady_tones(map(hearing, each), rate_hz, length / rate_hz)
    return [Notch(tones_hz, tuple(each), offsets_s)] if tones_hz else []


def without_contexts(rows: Ints, labels: Ints, contexts: Sequence[Ints], method: str) -> Adjustment:
    """Takes out of one session's trials what their contexts add, such as the stimulus before.

    The effects are fitted within classes, so renaming the classes would change nothing.
    """
    design = np.hstack([own[rows, None] == np.unique(own[rows]) for own in contexts]).astype(float)
    averaging = np.linalg.pinv(centred(design, labels[rows]), rtol=1e-6)
    return Mixing(
        rows, np.ones(len(rows)), design.mean(axis=0) - design, averaging.astype(float), method
    )


def centred(values: Floats | Singles, groups: Ints) -> Floats:
    """Less the mean of their group."""
    centred = values.astype(float)
    for own in positions_by(groups):
        centred[own] -= centred[own].mean(axis=0)
    return centred

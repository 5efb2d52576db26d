"""What every kind of recording looks like once it is open."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from brainrec.arrays import Floats

# Samples held at once while reading: enough to hide the cost of a call, and few enough to cache.
CHUNK_SAMPLES = 2**20

FROM_ARRAYS = """Bare numbers state no rate, unit or onsets, so make trials of them in Python:

    import numpy as np, brainrec as br
    volts = np.load("eeg.npy") * 1e-6  # (trial, channel, time), here from microvolts
    trials = br.Trials(volts, labels, channels=["Fz", "Cz"], rate_hz=250, start_s=-0.2)

From a table with a row for each sample and a column for each channel:

    samples = np.loadtxt("eeg.csv", delimiter=",", skiprows=1).T * 1e-6
    volts = np.array([samples[:, onset - 50 : onset + 250] for onset in onset_samples])"""

_VOLTS_PER_UNIT = {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "nv": 1e-9}
_SPELLINGS = {"volts": "v", "volt": "v", "milli": "m", "micro": "u", "nano": "n", "μ": "u"}


def volts_per(unit: str) -> float | None:
    """The volts in one of this unit, or None if it is no voltage."""
    short = unit.casefold().replace(" ", "")
    for spelling, letter in _SPELLINGS.items():
        short = short.replace(spelling, letter)
    return _VOLTS_PER_UNIT.get(short)


@dataclass(frozen=True, kw_only=True)
class Channel:
    """One signal. A value is `zero + step * n` where the file stores the whole number n.

    `position` is in MNE's head frame, in metres, where the recording or a sidecar gives one.
    `kind_stated` says that the kind comes from there too, and not from the channel's name.
    """

    name: str
    kind: str
    rate_hz: float
    unit: str
    bad: bool = False
    kind_stated: bool = False
    position: tuple[float, float, float] | None = None
    fault: str | None = None
    step: float = 0.0
    zero: float = 0.0


def settle_kind(given: str, by_name: str, all_given: Collection[str]) -> str:
    """A channel's kind, from the type that a file gives it and the kind that its name suggests.

    Converters call EEG whatever they do not know. So that type overrules a telling name only in a
    file that knows better elsewhere, and never a trigger's name.
    """
    if given not in ("eeg", "misc") or by_name == "eeg":
        return given
    knows_better = tells_kinds(all_given) if by_name == "misc" else by_name in all_given
    return given if knows_better and by_name != "stim" else by_name


def tells_kinds(all_given: Collection[str]) -> bool:
    """Whether somebody set these types, as no reader does by default."""
    return not set(all_given) <= {"eeg", "misc", "stim"}


class Event(NamedTuple):
    """An annotation, trigger or table row. The onset counts from the first sample, with pauses.

    `stimulus` is set where a text that reads like a mark, such as "bad", behaves as a stimulus.
    """

    onset_s: float
    duration_s: float
    text: str
    columns: Mapping[str, str] = MappingProxyType({})
    stimulus: bool = False


@dataclass(frozen=True, eq=False)
class Clock:
    """Stretches of equal length, stored back to back, and when each was recorded."""

    starts_s: Floats
    stretch_s: float
    tolerance_s: float = 0.0

    @property
    def stored_duration_s(self) -> float:
        return len(self.starts_s) * self.stretch_s

    @property
    def pauses_s(self) -> Floats:
        """Where the stored samples jump ahead in time."""
        late = np.diff(self.starts_s) - self.stretch_s > self.tolerance_s
        return (np.flatnonzero(late) + 1.0) * self.stretch_s

    def stored_s(self, times_s: Floats) -> Floats:
        """Times among the stored samples. One within a pause becomes the point of the jump."""
        last = len(self.starts_s) - 1
        at = np.clip(np.searchsorted(self.starts_s, times_s, side="right") - 1, 0, last)
        within = times_s - self.starts_s[at]
        return at * self.stretch_s + np.where(at < last, np.minimum(within, self.stretch_s), within)

    def recorded_s(self, stored_s: Floats) -> Floats:
        at = np.clip((stored_s + 1e-9) // self.stretch_s, 0, len(self.starts_s) - 1).astype(int)
        return self.starts_s[at] + stored_s - at * self.stretch_s


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    """An open recording. `read(channels, start, stop)` gives samples of one rate, in their units.

    Epochs and averages are laid end to end, with `stored_epoch_s` the stretch that each covers.
    An average's event has its number of trials in the column "nave". `files` are all that were
    opened. `person` comes from the header, so it must reach no result.
    """

    name: str
    format: str
    channels: tuple[Channel, ...]
    clock: Clock
    annotations: Sequence[Event]
    read: Callable[[Sequence[int], int, int], Floats]
    files: tuple[Path, ...] = ()
    person: str | None = None
    stored_epoch_s: tuple[float, float] | None = None
    averaged: bool = False
    notices: tuple[str, ...] = ()

    @property
    def chunk_s(self) -> float:
        """How much of the recording to read at once."""
        return CHUNK_SAMPLES / sum(channel.rate_hz for channel in self.channels)

    def samples(self, rate_hz: float) -> int:
        return round(self.clock.stored_duration_s * rate_hz)

    def by_rate(self, picks: Sequence[int]) -> dict[float, list[int]]:
        groups: dict[float, list[int]] = {}
        for pick in picks:
            groups.setdefault(self.channels[pick].rate_hz, []).append(pick)
        return groups

    def chunks(self, picks: Sequence[int]) -> Iterator[tuple[int, Floats]]:
        """All of some channels of one rate, as first samples and values."""
        rate_hz = self.channels[picks[0]].rate_hz
        total, step = self.samples(rate_hz), int(2 * self.chunk_s * rate_hz) + 1
        for start in range(0, total, step):
            yield start, self.read(picks, start, min(start + step, total))

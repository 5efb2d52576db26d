"""What every kind of recording looks like once it is open, and the options for reading it."""

import codecs
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.data.disk import batches
from brainrec.data.trials import LONGEST_EPOCH_S
from brainrec.errors import SettingError, choices

# Samples held at once while reading: enough to hide the cost of a call, and few enough to cache.
LONGEST_STORY_S = 7200  # Of an epoch that is cut into stretches.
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

File: TypeAlias = str | PathLike[str]
Labels: TypeAlias = File | Sequence[Any] | Mapping[Any, Any]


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

    Stored epochs may know when each was recorded (`epoch_onsets_s`), and how many others had been
    dropped by then (`dropped_before`).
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
    epoch_onsets_s: Floats | None = None
    dropped_before: Ints | None = None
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
        total = self.samples(rate_hz)
        for part in batches(total, 1, most_values=int(2 * self.chunk_s * rate_hz) + 1):
            yield part.start, self.read(picks, part.start, min(part.stop, total))


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `read_trials`, which describes them, and the keys of a config's `data`."""

    epoch_s: Sequence[float] | None = None
    labels: Labels | None = None
    events: File | Sequence[File] | None = None
    channels: str | Sequence[str] | None = None
    unit: str | None = None
    label_column: str | None = None
    item_column: str | None = None
    keep: Mapping[str, Any] = field(default_factory=dict)
    words: File | None = None
    trigger_mask: int | None = None
    trigger_delay_s: float = 0.0
    onset_marker: str | None = None
    onset_number: int = 1
    repeats_within_s: float = 0.0
    reject_volts: float | None = None
    reference: str | Sequence[str] | None = None
    stretches: Mapping[str, float] | None = None
    table_encoding: str = "utf-8-sig"
    annotation_encoding: str = "utf-8"

    @classmethod
    def of(cls, **options: Any) -> Self:
        known = [option.name for option in fields(cls)]
        for name in options.keys() - known:
            raise SettingError(f"There is no reading option {name!r}. {choices(name, known)}")
        return cls(**options)

    def __post_init__(self) -> None:
        if self.epoch_s is not None:
            _check_epoch(self.epoch_s, LONGEST_STORY_S if self.stretches else LONGEST_EPOCH_S)
        if self.stretches is not None and set(self.stretches) - {"skip_s"} != {"seconds"}:
            raise SettingError(
                "stretches takes seconds, and perhaps skip_s: {seconds: 4, skip_s: 2}."
            )
        if not (
            self.events is None or all(isinstance(e, str | PathLike) for e in as_list(self.events))
        ):
            raise SettingError(
                "events takes the name of a table or of a trigger channel. For MNE's array of"
                " events, use Trials.from_mne(mne.Epochs(raw, events, tmin=..., tmax=...))."
            )
        if self.unit is not None and volts_per(self.unit) is None:
            raise SettingError(f"unit is {self.unit!r}. Give V, mV, uV or nV.")
        if self.reject_volts is not None and not 0 < self.reject_volts < 0.1:
            raise SettingError(
                f"reject_volts is {self.reject_volts:g}. Give volts: 150 µV is 150e-6."
            )
        if not abs(self.trigger_delay_s) < 2:
            raise SettingError(
                f"trigger_delay_s is {self.trigger_delay_s:g}, which looks like milliseconds."
                f" Give seconds: {self.trigger_delay_s / 1000:g}."
            )
        if not 0 <= self.repeats_within_s < LONGEST_EPOCH_S:
            raise SettingError(
                f"repeats_within_s is {self.repeats_within_s:g}. Give seconds, not milliseconds."
            )
        if self.onset_number < 1:
            raise SettingError(f"onset_number is {self.onset_number}. The first marker is 1.")
        if self.trigger_mask is not None and not 0 < self.trigger_mask < 2**32:
            raise SettingError(f"trigger_mask is {self.trigger_mask}. Give bits to keep, as 255.")
        for encoding in (self.table_encoding, self.annotation_encoding):
            _check_encoding(encoding)


def _check_encoding(encoding: str) -> None:
    try:
        "".encode(codecs.lookup(encoding).name)
    except (LookupError, ValueError):
        raise SettingError(
            f"There is no encoding {encoding!r}. Try utf-8, utf-16, cp1252 or latin-1."
        ) from None


def _check_epoch(epoch_s: Sequence[float], longest_s: float) -> None:
    try:
        start_s, end_s = map(float, epoch_s)
    except (TypeError, ValueError):
        start_s = end_s = np.nan
    if not -np.inf < start_s < end_s < np.inf:
        raise SettingError(
            f"epoch_s is {epoch_s}. Give its start and a later end, in seconds from onset,"
            " as in [-0.2, 2.5]."
        )
    if max(-start_s, end_s) > longest_s:
        raise SettingError(
            f"epoch_s is [{start_s:g}, {end_s:g}], which looks like milliseconds (the limit is"
            f" {longest_s} s). Give seconds: [{start_s / 1000:g}, {end_s / 1000:g}]."
        )


def as_list(value: Any) -> list[Any]:
    """One name or number, or several, as a list."""
    return [value] if isinstance(value, PathLike) or np.isscalar(value) else list(value)

"""How recordings are read."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, Self, TypeAlias

import numpy as np

from brainrec.eeg.read.source import volts_per
from brainrec.eeg.trials import LONGEST_EPOCH_S
from brainrec.errors import SettingError, choices

File: TypeAlias = str | PathLike[str]
Labels: TypeAlias = File | Sequence[Any] | Mapping[Any, Any]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `read_trials`, each described in docs/data.md."""

    epoch_s: Sequence[float] | None = None
    labels: Labels | None = None
    events: File | Sequence[File] | None = None
    channels: Sequence[str] | None = None
    unit: str | None = None
    label_column: str | None = None
    keep: Mapping[str, Any] = field(default_factory=dict)
    words: File | None = None
    trigger_mask: int | None = None
    trigger_delay_s: float = 0.0
    onset_marker: str | int | None = None
    onset_number: int = 1
    repeats_within_s: float = 0.0
    reject_volts: float | None = None
    reference: str | Sequence[str] | None = None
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
            _check_epoch(self.epoch_s)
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


def _check_epoch(epoch_s: Sequence[float]) -> None:
    try:
        start_s, end_s = map(float, epoch_s)
    except (TypeError, ValueError):
        start_s = end_s = np.nan
    if not -np.inf < start_s < end_s < np.inf:
        raise SettingError(
            f"epoch_s is {epoch_s}. Give its start and a later end, in seconds from onset,"
            " as in [-0.2, 2.5]."
        )
    if max(-start_s, end_s) > LONGEST_EPOCH_S:
        raise SettingError(
            f"epoch_s is [{start_s:g}, {end_s:g}], which looks like milliseconds (the limit is"
            f" {LONGEST_EPOCH_S} s). Give seconds: [{start_s / 1000:g}, {end_s / 1000:g}]."
        )


def as_list(value: Any) -> list[Any]:
    """One name or number, or several, as a list."""
    return [value] if isinstance(value, PathLike) or np.isscalar(value) else list(value)

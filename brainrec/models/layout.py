"""How new recordings are read and cut, so that they match those that a model was learnt on."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.data.channels import find_channel
from brainrec.data.disk import batches
from brainrec.data.prepare import Preparer, TimeAxis
from brainrec.data.trials import Preparation, Trials, check_trials
from brainrec.errors import DataError, listed
from brainrec.io import tables
from brainrec.io.cutting import resample
from brainrec.io.labels import wanted_labels
from brainrec.io.source import ReadOptions

# A model keeps its own epoch, channels and word timing, and new trials need no items.
_NOT_CARRIED = ("epoch_s", "channels", "words", "item_column")


@dataclass(frozen=True)
class TrialFormat:
    """The channels, epoch and rate of the recordings, and the factor they were decimated by."""

    channels: tuple[str, ...]
    epoch_s: tuple[float, float]
    native_rate_hz: float
    factor: int

    @classmethod
    def of(cls, axis: TimeAxis, channels: Sequence[str]) -> TrialFormat:
        factor = round(axis.native_rate_hz / axis.rate_hz)
        return cls(tuple(channels), axis.epoch_s, axis.native_rate_hz, factor)

    def conform(self, trials: Trials, highest_hz: float) -> Trials:
        """The trials with just these channels, in this order, prepared as the model's were."""
        check_trials(trials)
        positions = self._positions(trials.channels)
        preparation = Preparation(self.native_rate_hz, self.epoch_s)
        rate_hz = self.native_rate_hz / self.factor
        ready = trials.preparation == preparation and math.isclose(trials.rate_hz, rate_hz)
        if not ready:
            self._check(trials, highest_hz)
        parts, start_s = [], trials.start_s
        for rows in batches(len(trials), trials.volts.size // len(trials)):
            volts = trials.volts[np.arange(len(trials))[rows]][:, positions]
            if not ready:
                native = self.native_trials(self._recut(volts, trials.rate_hz, trials.start_s))
                preparer = Preparer(native, self.factor)
                volts, start_s = preparer.whole(), preparer.axis.start_s
            parts.append(volts)
        return Trials(
            np.concatenate(parts),
            trials.labels,
            channels=self.channels,
            kinds=self.kinds,
            rate_hz=rate_hz,
            start_s=start_s,
            averaged=trials.averaged,
            offsets_s=trials.offsets_s,
            preparation=preparation,
        )

    @property
    def kinds(self) -> list[str]:
        """Intracranial, since names of that kind are not merged as EEG's T3 and T7 are."""
        return ["seeg"] * len(self.channels)

    @property
    def native_length(self) -> int:
        return round((self.epoch_s[1] - self.epoch_s[0]) * self.native_rate_hz)

    def native_trials(self, volts: Floats) -> Trials:
        """Unlabelled trials, from (trial, channel, time) at the recordings' rate."""
        return Trials(
            volts,
            [""] * len(volts),
            channels=self.channels,
            kinds=self.kinds,
            rate_hz=self.native_rate_hz,
            start_s=self.epoch_s[0],
        )

    def _positions(self, channels: Sequence[str]) -> list[int]:
        found = {name: find_channel(name, channels) for name in self.channels}
        if missing := [name for name, position in found.items() if position is None]:
            raise DataError(
                f"The model uses {listed(missing)}, and the trials have only {listed(channels)}."
                " Read those channels too, or make a model without them."
            )
        return [position for position in found.values() if position is not None]

    def _check(self, trials: Trials, highest_hz: float) -> None:
        if trials.rate_hz < min(2 * highest_hz, self.native_rate_hz):
            raise DataError(
                f"The trials' rate of {trials.rate_hz:g} Hz is too low for the model, which was"
                f" made at {self.native_rate_hz:g} Hz and looks up to {highest_hz:g} Hz. Record at"
                f" {2 * highest_hz:g} Hz or more, or make a model with a lower band."
            )
        (start_s, end_s), (first_s, last_s) = self.epoch_s, trials.epoch_s
        slack_s = 0.501 / trials.rate_hz
        if first_s > start_s + slack_s or last_s < end_s - slack_s:
            raise DataError(
                f"The trials run from {first_s:g} to {last_s:g} s, and the model needs"
                f" {start_s:g} to {end_s:g} s. Cut them with that epoch_s."
            )

    def _recut(self, volts: Floats, rate_hz: float, start_s: float) -> Floats:
        first = round(self.epoch_s[0] * self.native_rate_hz)
        length = self.native_length
        onset = -round(start_s * rate_hz)

        def samples_at(offsets: Ints) -> Floats:
            return volts.take(onset + offsets, axis=2, mode="clip")

        return resample(samples_at, rate_hz, self.native_rate_hz, first=first, length=length)


def portable_reading(options: Mapping[str, Any], eeg: Sequence[str]) -> dict[str, Any]:
    """The reading options that apply to other recordings too, with no path left in them."""
    default = ReadOptions()
    kept = {
        name: value
        for name, value in options.items()
        if name not in _NOT_CARRIED and value != getattr(default, name)
    }
    if "stretches" in kept:
        kept["epoch_s"] = options["epoch_s"]
    events = kept.get("events", "")
    is_table = not isinstance(events, str) or events.lower().endswith(tables.SUFFIXES)
    if is_table and not str(events).startswith("{stem}"):
        del kept["events"]
    if "labels" in kept:
        encoding = kept.get("table_encoding", default.table_encoding)
        classes = wanted_labels(kept["labels"], encoding=encoding).classes
        kept["labels"] = list(classes) if None in classes.values() else dict(classes)
    # The average of a larger or smaller cap would be another reference.
    if kept.get("reference") == "average" and options.get("channels") is None:
        kept["reference"] = list(eeg)
    return kept

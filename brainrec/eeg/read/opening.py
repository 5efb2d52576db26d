"""Opening a recording of any format, and settling which of its channels are EEG."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.channels import is_electrode
from brainrec.eeg.read.formats import open_source
from brainrec.eeg.read.options import ReadOptions
from brainrec.eeg.read.recordings import Recording
from brainrec.eeg.read.source import Channel, Source, volts_per
from brainrec.errors import DataError


def open_recording(recording: Recording, options: ReadOptions) -> Source:
    try:
        source = open_source(recording.path, recording.held, options)
        return _with_markers_found(_with_other_signals_found(source))
    except OSError as error:
        raise DataError(
            f"{recording.path} cannot be read: {error.strerror}. Check the path and permissions."
        ) from None


def _with_other_signals_found(source: Source) -> Source:
    """Among 10-20 electrodes, or among voltages, a channel that is neither is not EEG."""
    eeg = [channel for channel in source.channels if channel.kind == "eeg"]
    placed = sum(is_electrode(channel.name) for channel in eeg) > 0.6 * len(eeg)
    voltages = any(volts_per(channel.unit) for channel in eeg)

    def settled(channel: Channel) -> Channel:
        stranger = placed or (voltages and not volts_per(channel.unit))
        other = channel.kind == "eeg" and stranger and not is_electrode(channel.name)
        return replace(channel, kind="misc") if other else channel

    return replace(source, channels=tuple(map(settled, source.channels)))


def _with_markers_found(source: Source) -> Source:
    """A channel that moves in rare steps, where others do not, is a marker whatever its name."""
    unplaced = [
        at
        for at, channel in enumerate(source.channels)
        if channel.kind in ("eeg", "misc") and not (is_electrode(channel.name) or channel.fault)
    ]
    if not unplaced:
        return source
    moving = {at: np.count_nonzero(np.diff(row)) / len(row) for at, row in glimpse(source).items()}
    if max(moving.values()) < 0.5:
        return source
    flat = [at for at in unplaced if not moving[at]]
    markers = {at for at in unplaced if 0 < moving[at] < 0.2} | _ever_moving(source, flat)
    channels = (
        replace(c, kind="stim") if at in markers else c for at, c in enumerate(source.channels)
    )
    return replace(source, channels=tuple(channels))


def _ever_moving(source: Source, picks: Sequence[int]) -> set[int]:
    """Tells a sparse marker from a dead electrode."""
    moving = set()
    for group in source.by_rate(picks).values():
        for _, values in source.chunks(group):
            moving |= {
                at for at, spread in zip(group, np.ptp(values, axis=1), strict=True) if spread
            }
    return moving


def glimpse(source: Source) -> dict[int, Floats]:
    """A stretch from the middle of each readable channel, by the channel's position."""
    samples: dict[int, Floats] = {}
    readable = [at for at, channel in enumerate(source.channels) if not channel.fault]
    for rate_hz, picks in source.by_rate(readable).items():
        total = source.samples(rate_hz)
        length = min(math.ceil(source.chunk_s * rate_hz), total)
        start = (total - length) // 2
        samples |= zip(picks, source.read(picks, start, start + length), strict=True)
    return dict(sorted(samples.items()))


def main_rate_hz(source: Source) -> float:
    """The rate of most EEG channels; of rates equally common, the highest."""
    eeg = [channel for channel in source.channels if channel.kind == "eeg"]
    rates = Counter(channel.rate_hz for channel in eeg or source.channels)
    return max(rates, key=lambda rate_hz: (rates[rate_hz], rate_hz))

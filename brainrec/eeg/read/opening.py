"""Opening a recording of any format, and settling which of its channels are EEG."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.channels import channel_positions, electrodes, standard_name
from brainrec.eeg.read.formats import open_source
from brainrec.eeg.read.options import ReadOptions
from brainrec.eeg.read.recordings import Recording
from brainrec.eeg.read.source import Source, volts_per
from brainrec.errors import DataError

# Where this share of the channels are known electrodes, the rest are something else.
_MOSTLY = 0.6


def open_recording(recording: Recording, options: ReadOptions) -> Source:
    try:
        source = open_source(recording.path, recording.held, options)
        return _with_positions(_with_kinds_settled(source))
    except OSError as error:
        raise DataError(
            f"{recording.path} cannot be read: {error.strerror}. Check the path and permissions."
        ) from None


def _with_kinds_settled(source: Source) -> Source:
    """Most formats call every channel EEG, so one that is no known electrode must look the part."""
    channels = source.channels
    eeg = [channel for channel in channels if channel.kind == "eeg"]
    placed = electrodes([c.name for c in eeg])
    unplaced = [
        at for at, c in enumerate(channels) if c.kind in ("eeg", "misc") and c.name not in placed
    ]
    vouched = {c.name for c in eeg if c.kind_stated or c.position}
    unstated = [
        at for at in unplaced if channels[at].kind == "eeg" and channels[at].name not in vouched
    ]
    keys = {standard_name(name) for name in placed}
    kinds = {at: "syst" for at in unstated if _describes_another(channels[at].name, keys)}
    markers, constant = _markers_and_constants(source, [at for at in unplaced if at not in kinds])
    kinds |= dict.fromkeys(markers, "stim")
    strangers = [at for at in unstated if at not in kinds]
    lively = len(eeg) - sum(channels[at].kind == "eeg" for at in {*kinds, *constant})
    mostly_placed = len(placed | {c.name for c in eeg if c.position}) > _MOSTLY * lively
    voltages = any(volts_per(channel.unit) for channel in eeg)
    for at in strangers:
        if mostly_placed or (voltages and not volts_per(channels[at].unit)):
            kinds[at] = "misc"
    settled = (replace(c, kind=kinds[at]) if at in kinds else c for at, c in enumerate(channels))
    return replace(source, channels=tuple(settled))


def _describes_another(name: str, electrode_keys: set[str]) -> bool:
    """As `HSI_TP9` and `Fp1 imp` do, beside TP9 and Fp1. `C3_A2` is a bipolar pair."""
    words = re.findall(r"[^\W_]+", name)
    about = any(standard_name(word) in electrode_keys for word in words)
    return about and electrodes(words) != set(words)


def _markers_and_constants(source: Source, picks: Sequence[int]) -> tuple[set[int], set[int]]:
    """A channel that moves in rare steps, where others do not, is a marker whatever its name."""
    picks = [at for at in picks if not source.channels[at].fault]
    if not picks:
        return set(), set()
    moving = {at: np.count_nonzero(np.diff(row)) / len(row) for at, row in glimpse(source).items()}
    if max(moving.values()) < 0.5:
        return set(), set()
    flat = [at for at in picks if not moving[at]]
    markers = {at for at in picks if 0 < moving[at] < 0.2} | _ever_moving(source, flat)
    return markers, set(flat) - markers


def _with_positions(source: Source) -> Source:
    """Settled on the whole cap, as a few of its names may fit another."""
    eeg = [channel for channel in source.channels if channel.kind == "eeg"]
    recorded = {channel.name: channel.position for channel in eeg if channel.position}
    places = channel_positions([channel.name for channel in eeg], recorded)
    channels = (replace(c, position=places.get(c.name)) for c in source.channels)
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

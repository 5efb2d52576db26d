"""Events from a trigger channel, as parallel ports and BioSemi's Status channel store them."""

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.errors import DataError
from brainrec.io.labels import by_onset
from brainrec.io.source import Channel, Event, Source

# BioSemi keeps the amplifier's state in bits 16 to 23 of Status.
_BIOSEMI_CODE_BITS = 0xFFFF
_RESUMED_BIT, _CMS_IN_RANGE_BIT = 1 << 16, 1 << 20


def trigger_events(source: Source, pick: int, *, mask: int | None) -> list[Event]:
    """An event wherever the channel changes to a code other than 0, and its status bits' marks."""
    channel = source.channels[pick]
    if channel.fault:
        raise DataError(f"{source.name}: {channel.name} {channel.fault}. Export the file again.")
    starts, codes = _stored_codes(source, pick)
    marks = []
    if is_status(channel):
        mask = mask or _BIOSEMI_CODE_BITS
        # A channel of 16 bits, as in EDF, sets the upper ones only by its scale or its sign.
        kind = source.format[:3]
        if kind == "BDF" or (kind != "EDF" and codes.min() >= 0):
            marks = _status_marks(source, channel.rate_hz, starts, codes & ~mask)
    starts, codes = _changes(starts, codes if mask is None else codes & mask)
    total = source.samples(channel.rate_hz)
    if len(codes) > max(total / 2, 100):
        raise DataError(
            f"{source.name}: {channel.name} varies like a signal, so it holds no trigger codes."
            " Name the trigger channel, or a table, in `events`."
        )
    codes = _without_idle_lines(codes)
    starts, codes = _changes(starts, _settled(codes, np.diff(starts, append=total)))
    pulses = codes != 0
    # A level from before the recording began is no event, unless it ends as a pulse does.
    pulses[0] &= len(codes) > 1 and codes[1] == 0
    onsets_s = source.clock.recorded_s(starts[pulses] / channel.rate_hz)
    pairs = zip(onsets_s.tolist(), codes[pulses], strict=True)
    return sorted([*(Event(s, 0.0, str(code)) for s, code in pairs), *marks], key=by_onset)


def is_status(channel: Channel) -> bool:
    return channel.name.casefold() == "status"


def _stored_codes(source: Source, pick: int) -> tuple[Ints, Ints]:
    channel = source.channels[pick]
    starts, levels = _stretches(source, pick)
    # BioSemi's files may give Status the EEG's scale, which means nothing there.
    unscaled = is_status(channel) and source.format.startswith("BDF") and abs(channel.step) > 0.01
    return starts, _codes(levels, channel, unscaled=unscaled)


def _status_marks(source: Source, rate_hz: float, starts: Ints, bits: Ints) -> list[Event]:
    """A cut where saving was resumed, and a bad span while the common mode was out of range."""
    edges_s = source.clock.recorded_s(np.append(starts, source.samples(rate_hz)) / rate_hz)
    resumed = np.flatnonzero(np.diff(bits & _RESUMED_BIT) > 0) + 1
    marks = [Event(onset_s, 0.0, "boundary") for onset_s in edges_s[resumed].tolist()]
    lost = bits & _CMS_IN_RANGE_BIT == 0
    # Other amplifiers never set the bit.
    if not lost.all():
        spans_s = edges_s[np.flatnonzero(np.diff(np.pad(lost, 1)))].reshape(-1, 2).tolist()
        marks += [Event(start_s, end_s - start_s, "BAD_CMS") for start_s, end_s in spans_s]
    return marks


def _stretches(source: Source, pick: int) -> tuple[Ints, Floats]:
    starts, levels = [], []
    for start, [stored] in source.chunks([pick]):
        values = np.nan_to_num(stored)
        changed = np.flatnonzero(np.diff(values, prepend=np.nan))
        starts.append(start + changed)
        levels.append(values[changed])
    return np.concatenate(starts), np.concatenate(levels)


def _codes(levels: Floats, channel: Channel, *, unscaled: bool) -> Ints:
    """Codes are the physical values where those are whole, else the stored numbers."""
    whole = np.round(levels)
    near = np.abs(levels - whole).max() <= max(abs(channel.step), 0.01)
    distinct = len(np.unique(whole)) == len(np.unique(levels))
    if unscaled or (channel.step and not (near and (distinct or np.ptp(whole)))):
        whole = np.round((levels - channel.zero) / channel.step)
    return np.clip(whole, -(2**40), 2**40).astype(np.int64)


def _changes(starts: Ints, codes: Ints) -> tuple[Ints, Ints]:
    changed = np.diff(codes, prepend=codes[0] - 1) != 0
    return starts[changed], codes[changed]


def _without_idle_lines(codes: Ints) -> Ints:
    """Unconnected lines above an 8-bit port stay high throughout."""
    idle = np.bitwise_and.reduce(codes) & ~0xFF
    return codes & ~idle if idle > 0 and idle in codes else codes


def _settled(codes: Ints, lengths: Ints) -> Ints:
    """A port's lines switch a moment apart, so a pulse may start or end with part of its code."""
    padded, long = np.pad(codes, 1), np.pad(lengths, 1) > 2
    before, after = padded[:-2], padded[2:]
    brief = (lengths == 1) & (codes != 0)
    rising = brief & long[2:] & (before == 0) & (codes & after == codes)
    falling = brief & long[:-2] & (after == 0) & (codes & before == codes)
    return np.where(rising, after, np.where(falling, before, codes))

"""Bringing the channels of several recordings into line, by name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brainrec.eeg.channels import cap_of, find_channel, standard_name
from brainrec.eeg.read.family import left_out
from brainrec.eeg.read.opening import main_rate_hz
from brainrec.eeg.read.options import ReadOptions, as_list
from brainrec.eeg.read.source import Channel, Source, volts_per
from brainrec.errors import DataError, SettingError, choices, listed


@dataclass(frozen=True)
class Picks:
    """Where one recording keeps the wanted channels and the reference, and their volts per unit."""

    channels: tuple[int, ...]
    reference: tuple[int, ...]
    volts_per_unit: dict[int, float]


@dataclass(frozen=True)
class Montage:
    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    positions: dict[str, tuple[float, float, float]]
    rate_hz: float
    picks: tuple[Picks, ...]
    notices: tuple[str, ...]


def align(sources: Sequence[Source], options: ReadOptions) -> Montage:
    """The named channels, or else the good EEG and EOG that all sources share."""
    notices: list[str] = []
    if options.channels is None:
        names, notices = _shared(sources, options.unit)
    else:
        names = [str(name) for name in as_list(options.channels)]
    if not names:
        raise SettingError("channels is empty. List the wanted channels, or leave it out.")
    picks = tuple(_picks(source, names, options) for source in sources)
    chosen = [[s.channels[at] for at in p.channels] for s, p in zip(sources, picks, strict=True)]
    kinds = [
        next((c.kind for c in same if c.kind != "eeg"), "eeg") for same in zip(*chosen, strict=True)
    ]
    every = [channel for channels in chosen for channel in channels]
    rates = sorted({c.rate_hz for c in every if c.kind == "eeg"} or {c.rate_hz for c in every})
    if others := sorted({channel.rate_hz for channel in every} - {rates[0]}):
        notices.append(
            f"Channels at {', '.join(f'{hz:g}' for hz in others)} Hz were resampled to"
            f" {rates[0]:g} Hz, the lowest rate of the EEG."
        )
    if bad := sorted({channel.name for channel in every if channel.bad}):
        notices.append(f"{listed(bad)} were read as asked, although marked bad.")
    if options.unit and all(volts_per(channel.unit) for channel in every):
        notices.append("`unit` was not used: every channel states its own.")
    # Recordings differ in their frames, so all positions come from one of them.
    placed = max(chosen, key=lambda channels: sum(bool(c.position) for c in channels))
    positions = {name: c.position for name, c in zip(names, placed, strict=True) if c.position}
    return Montage(tuple(names), tuple(kinds), positions, rates[0], picks, tuple(notices))


def _objection(channel: Channel, source: Source, kinds: Sequence[str], unit: str | None) -> str:
    if channel.kind not in kinds:
        return "a trigger or marker" if channel.kind == "stim" else "not EEG"
    if channel.bad:
        return "marked bad"
    if channel.kind != "eeg" and (channel.fault or not (unit or volts_per(channel.unit))):
        return "not in volts"
    if channel.kind != "eeg" and sum(c.name == channel.name for c in source.channels) > 1:
        return "not EEG, and of a repeated name"
    if channel.kind == "eeg" and channel.rate_hz < main_rate_hz(source):
        return "sampled more slowly than the other EEG"
    return ""


def _shared(sources: Sequence[Source], unit: str | None) -> tuple[list[str], list[str]]:
    """The names, with EOG last, and the notices of those left out."""
    _refuse_unlike_caps(sources)
    names: dict[str, str] = {}
    reasons: dict[str, str] = {}
    keys = [{standard_name(channel.name) for channel in source.channels} for source in sources]
    for source in sources:
        for channel in source.channels:
            names.setdefault(key := standard_name(channel.name), channel.name)
            if reason := _objection(channel, source, ("eeg", "eog"), unit):
                reasons.setdefault(key, reason)
    for source, own in zip(sources, keys, strict=True):
        reasons = dict.fromkeys(names.keys() - own, f"not in {source.name}") | reasons
    notices = left_out("Channels", {n: reasons[key] for key, n in names.items() if key in reasons})
    eog = {standard_name(c.name) for source in sources for c in source.channels if c.kind == "eog"}
    shared = [key for key in names if key not in reasons]
    if eog.issuperset(shared):
        where = sources[0].name + (" and the other recordings share" if sources[1:] else " has")
        raise DataError(
            f"{where} no good EEG channel. {' '.join(notices)} Name some in `channels`."
        )
    return [names[key] for key in sorted(shared, key=eog.__contains__)], notices


def _refuse_unlike_caps(sources: Sequence[Source]) -> None:
    caps = {cap_of([c.name for c in s.channels if c.kind == "eeg"]): s.name for s in sources}
    if len(known := [(name, Path(cap).stem) for cap, name in caps.items() if cap]) > 1:
        worn = " and ".join(f"{name} ({cap})" for name, cap in known)
        raise DataError(
            f"{worn} were recorded with different caps, on which one name means different places."
            " Analyse them apart, or name the channels that do match in `channels`."
        )


def _picks(source: Source, names: Sequence[str], options: ReadOptions) -> Picks:
    channels = tuple(_find(source, name) for name in names)
    if len(set(channels)) < len(channels):
        twice = [name for name, at in zip(names, channels, strict=True) if channels.count(at) > 1]
        raise SettingError(f"channels lists one channel as {listed(twice)}. List it once.")
    if options.reference == "average":
        good = [c.name for c in source.channels if not _objection(c, source, ["eeg"], None)]
        reference = tuple(_find(source, name) for name in good)
    else:
        reference = tuple(_find(source, str(name)) for name in as_list(options.reference or []))
    scales = {at: _scale(source, source.channels[at], options.unit) for at in channels + reference}
    return Picks(channels, reference, scales)


def _find(source: Source, name: str) -> int:
    names = [channel.name for channel in source.channels]
    if (at := find_channel(name, names)) is None:
        twice = [other for other, count in Counter(names).items() if count > 1]
        hint = f", but the name {listed(twice)} is repeated" if twice else ""
        raise SettingError(f"{source.name} has no channel {name!r}{hint}. {choices(name, names)}")
    same = [
        n + 1 for n, other in enumerate(names) if standard_name(other) == standard_name(names[at])
    ]
    if len(same) > 1:
        raise DataError(
            f"{source.name}: the channel name {names[at]!r} is repeated (signals"
            f" {' and '.join(map(str, same))}). Correct the names, or list other `channels`."
        )
    return at


def _scale(source: Source, channel: Channel, stated: str | None) -> float:
    if channel.fault:
        raise DataError(
            f"{source.name}: channel {channel.name} {channel.fault}, so the header is damaged."
            " Export the file again, or list other `channels`."
        )
    scale = volts_per(channel.unit) or (volts_per(stated or "") if channel.kind != "stim" else 1.0)
    if scale is None and channel.kind in ("eeg", "eog"):
        fault = f"the unknown unit {channel.unit!r}" if channel.unit else "a missing (blank) unit"
        raise DataError(
            f"{source.name}: channel {channel.name} has {fault}. State what its numbers are with"
            " `unit`: uV, mV or V."
        )
    return scale or 1.0

"""Cutting trials out of recordings, with their channels in one order and at one rate."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.data.channels import cap_of, channel_key, electrode_kinds, find_channel
from brainrec.data.quality import BRAIN_KINDS, INTRACRANIAL, MEG
from brainrec.errors import DataError, SettingError, choices, listed
from brainrec.io.guess_labels import left_out
from brainrec.io.source import Channel, ReadOptions, Source, as_list, volts_per

# resample_poly's filter reaches 10 samples of the slower rate to each side.
_FILTER_REACH = 12
# What `channels` may name besides single channels, as MNE's picks do.
_PICKS: dict[str, tuple[str, ...]] = {kind: (kind,) for kind in (*BRAIN_KINDS, "eog")}
_PICKS["meg"] = MEG
_OTHER_KIND = "of another kind"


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
    """The named channels, or else the good brain channels and EOG that all sources share."""
    if options.channels is None:
        names, notices = _unasked(sources, options.unit)
    else:
        names, notices = _asked(sources, list(map(str, as_list(options.channels))), options.unit)
    if not names:
        raise SettingError("channels is empty. List the wanted channels, or leave it out.")
    picks = tuple(_picks(source, names, options) for source in sources)
    chosen = [[s.channels[at] for at in p.channels] for s, p in zip(sources, picks, strict=True)]
    kinds = [
        next((c.kind for c in same if c.kind != "eeg"), "eeg") for same in zip(*chosen, strict=True)
    ]
    every = [channel for channels in chosen for channel in channels]
    rates = sorted({channel.rate_hz for channel in _main_channels(every)})
    if others := sorted({channel.rate_hz for channel in every} - {rates[0]}):
        notices.append(
            f"Channels at {', '.join(f'{hz:g}' for hz in others)} Hz were resampled to"
            f" {rates[0]:g} Hz, the lowest rate of the EEG."
        )
    if bad := sorted({channel.name for channel in every if channel.bad}):
        notices.append(f"{listed(bad)} were read as asked, although marked bad.")
    if options.unit and all(volts_per(channel.unit) for channel in every):
        notices.append("`unit` was not used: every channel states its own.")
    if not set(kinds).intersection(electrode_kinds(kinds)):
        notices += [
            f"`{option}` was not used: no EEG or intracranial channel was read."
            for option in ("reject_volts", "reference")
            if getattr(options, option)
        ]
    # Recordings differ in their frames, so all positions come from one of them.
    placed = max(chosen, key=lambda channels: sum(bool(c.position) for c in channels))
    positions = {name: c.position for name, c in zip(names, placed, strict=True) if c.position}
    return Montage(tuple(names), tuple(kinds), positions, rates[0], picks, tuple(notices))


def _objections(source: Source, kinds: Sequence[str], unit: str | None) -> list[str]:
    """For each channel, why it is not read unasked, or "" if it is."""
    main_hz = _main_rate_hz(source)
    return [_objection(channel, source, kinds, unit, main_hz) for channel in source.channels]


def _objection(
    channel: Channel, source: Source, kinds: Sequence[str], unit: str | None, main_hz: float
) -> str:
    brain = channel.kind in BRAIN_KINDS
    if channel.kind not in kinds:
        if brain:
            return _OTHER_KIND
        return "a trigger or marker" if channel.kind == "stim" else "not EEG"
    if channel.bad:
        return "marked bad"
    if not brain and (channel.fault or not (unit or volts_per(channel.unit))):
        return "not in volts"
    if not brain and sum(c.name == channel.name for c in source.channels) > 1:
        return "not EEG, and of a repeated name"
    if channel.kind == "eeg" and channel.rate_hz < main_hz:
        return "sampled more slowly than the other EEG"
    return ""


def _unasked(sources: Sequence[Source], unit: str | None) -> tuple[list[str], list[str]]:
    """The EEG or else all brain channels, then the EOG, and the notices of those left out."""
    has_eeg = all(any(c.kind == "eeg" and not c.bad for c in s.channels) for s in sources)
    kinds = ("eeg",) if has_eeg else BRAIN_KINDS
    names, reasons = _shared(sources, (*kinds, "eog"), unit)
    every = [channel for source in sources for channel in source.channels]
    notices = left_out("Channels", {n: why for n, why in reasons.items() if why != _OTHER_KIND})
    others = {c.kind for c in every if c.kind in BRAIN_KINDS and c.kind not in kinds}
    if picks := ", ".join(sorted({"meg" if kind in MEG else kind for kind in others})):
        notices.append(
            f"Of the brain channels, only the EEG was read. For the others too, give"
            f" `channels: [eeg, {picks}]`."
        )
    eog = {channel.name for channel in every if channel.kind == "eog"}
    if eog.issuperset(names):
        where = sources[0].name + (" and the other recordings share" if sources[1:] else " has")
        raise DataError(
            f"{where} no good EEG channel, nor a MEG or intracranial one. {' '.join(notices)} Name"
            " some in `channels`."
        )
    return sorted(names, key=eog.__contains__), notices


def _asked(
    sources: Sequence[Source], wanted: Sequence[str], unit: str | None
) -> tuple[list[str], list[str]]:
    """The names, with each kind replaced by its good channels, and notices of its other ones."""
    every = [channel for source in sources for channel in source.channels]
    names, notices = [], []
    for name in wanted:
        kinds = _PICKS.get(name.casefold())
        if kinds is None or find_channel(name, [channel.name for channel in every]) is not None:
            names.append(name)
            continue
        good, reasons = _shared(sources, kinds, unit)
        if not good:
            present = sorted({channel.kind for channel in every if not channel.bad})
            raise SettingError(
                f"channels asks for {name!r}, but no good channel of that kind is in every"
                f" recording. The kinds in {sources[0].name} and any others are {listed(present)}."
            )
        names += [channel for channel in good if channel not in (*names, *wanted)]
        own = {channel.name for channel in every if channel.kind in kinds}
        notices += left_out("Channels", {n: why for n, why in reasons.items() if n in own})
    return names, notices


def _shared(
    sources: Sequence[Source], kinds: Sequence[str], unit: str | None
) -> tuple[list[str], dict[str, str]]:
    """The good channels of these kinds that all sources have, and why each other is left out."""
    if "eeg" in kinds:
        _refuse_unlike_caps(sources)
    names: dict[str, str] = {}
    reasons: dict[str, str] = {}
    keys = [{channel_key(c.name, c.kind) for c in source.channels} for source in sources]
    for source in sources:
        objections = _objections(source, kinds, unit)
        for channel, reason in zip(source.channels, objections, strict=True):
            names.setdefault(key := channel_key(channel.name, channel.kind), channel.name)
            if reason:
                reasons.setdefault(key, reason)
    for source, own in zip(sources, keys, strict=True):
        reasons = dict.fromkeys(names.keys() - own, f"not in {source.name}") | reasons
    shared = [name for key, name in names.items() if key not in reasons]
    return shared, {name: reasons[key] for key, name in names.items() if key in reasons}


def _refuse_unlike_caps(sources: Sequence[Source]) -> None:
    caps = {cap_of([c.name for c in s.channels if c.kind == "eeg"]): s.name for s in sources}
    if len(known := [(name, Path(cap).stem) for cap, name in caps.items() if cap]) > 1:
        worn = " and ".join(f"{name} ({cap})" for name, cap in known)
        raise DataError(
            f"{worn} were recorded with different caps, on which one name means different places."
            " Analyse them apart, or name the channels that do match in `channels`."
        )


def _picks(source: Source, names: Sequence[str], options: ReadOptions) -> Picks:
    channels = _find(source, names)
    if len(set(channels)) < len(channels):
        twice = [name for name, at in zip(names, channels, strict=True) if channels.count(at) > 1]
        raise SettingError(f"channels lists one channel as {listed(twice)}. List it once.")
    if options.reference == "average":
        objections = _objections(source, _electrode_kinds(source, channels), None)
        good = [c.name for c, why in zip(source.channels, objections, strict=True) if not why]
        reference = _find(source, good)
    else:
        reference = _find(source, [str(name) for name in as_list(options.reference or [])])
    scales = {at: _scale(source, source.channels[at], options.unit) for at in channels + reference}
    return Picks(channels, reference, scales)


def _electrode_kinds(source: Source, picks: Sequence[int]) -> tuple[str, ...]:
    return electrode_kinds({source.channels[pick].kind for pick in picks})


def _find(source: Source, wanted: Sequence[str]) -> tuple[int, ...]:
    """The positions of these channels, each of which must be there just once."""
    names = [channel.name for channel in source.channels]
    keys = [channel_key(channel.name, channel.kind) for channel in source.channels]
    uses, found = Counter(keys), []
    for name in wanted:
        if (at := find_channel(name, names)) is None:
            twice = [other for other, count in Counter(names).items() if count > 1]
            hint = f", but the name {listed(twice)} is repeated" if twice else ""
            raise SettingError(
                f"{source.name} has no channel {name!r}{hint}. {choices(name, names)}"
            )
        if uses[keys[at]] > 1:
            same = [str(number) for number, key in enumerate(keys, start=1) if key == keys[at]]
            raise DataError(
                f"{source.name}: the channel name {names[at]!r} is repeated (signals"
                f" {' and '.join(same)}). Correct the names, or list other `channels`."
            )
        found.append(at)
    return tuple(found)


def _scale(source: Source, channel: Channel, stated: str | None) -> float:
    if channel.fault:
        raise DataError(
            f"{source.name}: channel {channel.name} {channel.fault}, so the header is damaged."
            " Export the file again, or list other `channels`."
        )
    if channel.kind in MEG:
        return 1.0  # MNE gives T and T/m, and `unit` is for voltages.
    scale = volts_per(channel.unit) or (volts_per(stated or "") if channel.kind != "stim" else 1.0)
    if scale is None and channel.kind in ("eeg", "eog", *INTRACRANIAL):
        fault = f"the unknown unit {channel.unit!r}" if channel.unit else "a missing (blank) unit"
        raise DataError(
            f"{source.name}: channel {channel.name} has {fault}. State what its numbers are with"
            " `unit`: uV, mV or V."
        )
    return scale or 1.0


def _main_channels(channels: Sequence[Channel]) -> Sequence[Channel]:
    """Those that set the rate: the EEG, or else the other brain channels, or else all."""
    eeg = [channel for channel in channels if channel.kind == "eeg"]
    return eeg or [channel for channel in channels if channel.kind in BRAIN_KINDS] or channels


def _main_rate_hz(source: Source) -> float:
    """The rate of most EEG channels; of rates equally common, the highest."""
    rates = Counter(channel.rate_hz for channel in _main_channels(source.channels))
    return max(rates, key=lambda rate_hz: (rates[rate_hz], rate_hz))


def cut_trials(
    source: Source,
    picks: Picks,
    onsets_s: Floats,
    *,
    first: int,
    length: int,
    rate_hz: float,
    out: Floats | None = None,
) -> Iterator[Floats]:
    """Volts of consecutive trials: `length` samples at `rate_hz`, from `first` after each onset.

    They have the channels of `columns(picks)`, as recorded: see `referenced`. They are written to
    the first rows of `out`, if that is given.
    """
    wanted = columns(picks)
    for rows in _read_together(source, onsets_s, length / rate_hz):
        shape = len(onsets_s[rows]), len(wanted), length
        volts = np.empty(shape) if out is None else out[rows]
        for group in source.by_rate(wanted).values():
            scales = np.array([picks.volts_per_unit[pick] for pick in group])[:, None]
            places = [wanted.index(pick) for pick in group]
            cut = _cut(source, group, onsets_s[rows], first, length, rate_hz)
            for trial, values in zip(volts, cut, strict=True):
                if group == wanted:
                    np.multiply(values, scales, out=trial)
                else:
                    trial[places] = values * scales
            del cut, values  # The next read is quicker in the memory that this one frees.
        yield volts


def columns(picks: Picks) -> list[int]:
    """The wanted channels, and then any that only the reference needs."""
    return list(dict.fromkeys(picks.channels + picks.reference))


def referenced(volts: Floats, source: Source, picks: Picks, without: Bools) -> Floats:
    """The wanted channels of what `cut_trials` gave. The reference leaves out those `without`."""
    parts = np.isin(columns(picks), picks.reference) & ~without
    wanted = volts[:, : len(picks.channels)]
    if parts.any():
        kinds = _electrode_kinds(source, picks.channels)
        electrodes = [source.channels[pick].kind in kinds for pick in picks.channels]
        wanted[:, electrodes] -= volts[:, parts].mean(axis=1, keepdims=True)
    return wanted


def _read_together(source: Source, onsets_s: Floats, length_s: float) -> Iterator[slice]:
    """Trials that are read at once: not too many, nor spread over too much of the file."""
    most_s = source.chunk_s
    most_trials = max(int(most_s / length_s), 1)
    start = 0
    while start < len(onsets_s):
        near = int(np.searchsorted(onsets_s, onsets_s[start] + most_s))
        stop = max(min(near, start + most_trials), start + 1)
        yield slice(start, stop)
        start = stop


def _cut(
    source: Source, picks: list[int], onsets_s: Floats, first: int, length: int, rate_hz: float
) -> Iterable[Floats]:
    own_hz = source.channels[picks[0]].rate_hz
    onsets = np.round(onsets_s * own_hz).astype(np.int64)
    if own_hz == rate_hz:
        starts = (onsets + first).tolist()
        values = source.read(picks, starts[0], starts[-1] + length)
        return [values[:, at - starts[0] : at - starts[0] + length] for at in starts]

    def samples_at(offsets: Ints) -> Floats:
        wanted = np.clip(onsets[:, None] + offsets, *_limits(source, onsets, own_hz))
        values = source.read(picks, int(wanted.min()), int(wanted.max()) + 1)
        return values[:, wanted - wanted.min()].swapaxes(0, 1)

    return resample(samples_at, own_hz, rate_hz, first=first, length=length)


def resample(
    samples_at: Callable[[Ints], Floats], own_hz: float, rate_hz: float, *, first: int, length: int
) -> Floats:
    """`length` samples at `rate_hz`, from `first` after onset, as (trial, channel, time).

    `samples_at` gives the trials' samples at `own_hz`, by their distance from onset.
    """
    up, down = Fraction(rate_hz / own_hz).limit_denominator(10_000).as_integer_ratio()
    if up == down:
        return samples_at(np.arange(first, first + length))
    from scipy.signal import resample_poly

    # Whole blocks of `down` samples, counted from onset, keep onset on a sample.
    margin = _FILTER_REACH * math.ceil(up / down)
    begin, end = (first - margin) // up, math.ceil((first + length + margin) / up)
    padded = samples_at(np.arange(begin * down, end * down))
    # Without its mean, an electrode's offset would come through the filter as ripple.
    resampled = resample_poly(padded, up, down, axis=2, padtype="mean")
    return resampled[:, :, first - begin * up :][:, :, :length]


def _limits(source: Source, onsets: Ints, rate_hz: float) -> tuple[Ints, Ints]:
    """The first and last sample that the filter may see: never those of another stored epoch."""
    if source.stored_epoch_s:
        first, stop = (round(s * rate_hz) for s in source.stored_epoch_s)
        starts = (onsets + first + (stop - first) // 2) // (stop - first) * (stop - first)
        return starts[:, None], starts[:, None] + stop - first - 1
    edges = np.round([0, *source.clock.pauses_s * rate_hz, source.samples(rate_hz)]).astype(int)
    at = np.clip(np.searchsorted(edges, onsets, side="right"), 1, len(edges) - 1)[:, None]
    return edges[at - 1], edges[at] - 1

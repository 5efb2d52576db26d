"""Cutting trials out of a recording, a few at a time."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.eeg.read.montage import Picks
from brainrec.eeg.read.source import Source

# resample_poly's filter reaches 10 samples of the slower rate to each side.
_FILTER_REACH = 12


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
    for rows in _batches(source, onsets_s, length / rate_hz):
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
        electrodes = [source.channels[pick].kind == "eeg" for pick in picks.channels]
        wanted[:, electrodes] -= volts[:, parts].mean(axis=1, keepdims=True)
    return wanted


def _batches(source: Source, onsets_s: Floats, length_s: float) -> Iterator[slice]:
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
    from scipy.signal import resample_poly

    up, down = Fraction(rate_hz / own_hz).limit_denominator(10_000).as_integer_ratio()
    # Whole blocks of `down` samples, counted from onset, keep onset on a sample.
    margin = _FILTER_REACH * max(1, -(-up // down))
    begin, end = (first - margin) // up, -(-(first + length + margin) // up)
    wanted = onsets[:, None] + np.arange(begin * down, end * down)
    wanted = np.clip(wanted, *_limits(source, onsets, own_hz))
    values = source.read(picks, int(wanted.min()), int(wanted.max()) + 1)
    padded = values[:, wanted - wanted.min()].swapaxes(0, 1)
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

"""Knowing a trial again, whatever its gain, reference, filter, rate, epoch, label or subject.

A trial's signature is its slow course on a few channels. `copies` compares the signatures.
"""

from __future__ import annotations

import hashlib
import math
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, connected
from brainrec.data.channels import standard_name
from brainrec.data.copies import FEWEST_VALUES, copied_pairs, unreferenced
from brainrec.data.disk import batches
from brainrec.data.quality import BAD, Damage, signal_channels
from brainrec.threads import in_threads

COPY = "repeating an earlier trial's samples"

# All of these were set on the real and simulated data of docs/quality.md.
_CHANNELS = 8
_VALUES = 448  # In a signature, at most: fewer channels get a longer stretch.
HIGHEST_HZ = 25.0  # Signatures are compared up to here, and again up to half of it.
_STEP_S = 0.5 / HIGHEST_HZ
_FEWEST_STEPS = 8  # A shorter epoch gets finer steps.
_STEPS_BEFORE_ONSET = 10


class Epoched(Protocol):
    """What a signature needs of `Trials`, which itself uses signatures to find its copies."""

    @property
    def volts(self) -> Floats: ...
    @property
    def channels(self) -> Sequence[str]: ...
    @property
    def kinds(self) -> Sequence[str]: ...
    @property
    def rate_hz(self) -> float: ...
    @property
    def start_s(self) -> float: ...
    @property
    def recordings(self) -> Ints: ...
    @property
    def damage(self) -> Damage: ...
    def __len__(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Signatures:
    """`waves` is (trial, channel, step), as int16. Step k lies `(first + k) * step_s` from onset.

    `channels` are standard names. A trial's waves have neither offset nor scale.
    """

    channels: tuple[str, ...]
    step_s: float
    first: int
    waves: Any

    @classmethod
    def of(
        cls, trials: Epoched, rows: Ints | None = None, *, including: Sequence[int] = ()
    ) -> Signatures:
        """Of these rows, in order, on a few channels chosen by name and those at `including`."""
        names = [standard_name(name) for name in trials.channels]
        signals = np.flatnonzero(signal_channels(trials.kinds)).tolist()
        # Kinds differ in unit. Within one, a channel that is dropped displaces no other.
        kinds = Counter(trials.kinds[at] for at in signals)
        alike = [at for at in signals if trials.kinds[at] == max(kinds, key=kinds.__getitem__)]
        alike.sort(key=lambda at: zlib.crc32(names[at].encode(errors="replace")))
        wanted = dict.fromkeys([*alike[:_CHANNELS], *including])
        picks = [at for at in wanted if trials.kinds[at] != BAD]
        step_s = _STEP_S
        while len(_steps(trials, step_s)) < _FEWEST_STEPS and step_s * trials.rate_hz > 1:
            step_s /= 2
        steps, count = _steps(trials, step_s), _VALUES // np.clip(len(alike), 2, _CHANNELS)
        first = max(steps.start, min(-_STEPS_BEFORE_ONSET, steps.stop - count))
        return _sign(trials, rows, picks, step_s, range(first, min(steps.stop, first + count)))

    @classmethod
    def stored(cls, saved: Mapping[str, Any]) -> Signatures:
        """From its fields as a file held them. Raises ValueError if they do not fit together."""
        waves, channels = np.asarray(saved["waves"]), tuple(map(str, saved["channels"]))
        step_s = float(saved["step_s"])
        shaped = waves.dtype == np.int16 and waves.ndim == 3 and waves.shape[1] == len(channels)
        if not shaped or not 0 < step_s <= _STEP_S:
            raise ValueError("the trials' signatures are misshapen")
        return cls(channels, step_s, int(saved["first"]), waves)

    def __len__(self) -> int:
        return len(self.waves)

    @property
    def steps(self) -> range:
        return range(self.first, self.first + self.waves.shape[2])

    def knows(self, trials: Epoched) -> Bools:
        """Which of the trials are among these, judged by the channels and times that both have."""
        names = [standard_name(name) for name in trials.channels]
        picks = [names.index(name) for name in self.channels if name in names]
        picks = [at for at in picks if trials.kinds[at] != BAD and not trials.damage.channels[at]]
        steps = _shared([self.steps, _steps(trials, self.step_s)])
        both = join([self, _sign(trials, None, picks, self.step_s, steps)])
        recordings = np.concatenate([np.full(len(self), -1), trials.recordings])
        return find_originals(both, recordings)[len(self) :] < len(self)


def _steps(trials: Epoched, step_s: float) -> range:
    """The steps that have samples on both sides, as far as the next steps."""
    end_s = trials.start_s + trials.volts.shape[2] / trials.rate_hz
    return range(math.ceil(trials.start_s / step_s + 0.75), math.floor(end_s / step_s + 0.25))


def _shared(steps: Sequence[range]) -> range:
    return range(max(each.start for each in steps), min(each.stop for each in steps))


def _sign(
    trials: Epoched, rows: Ints | None, picks: list[int], step_s: float, steps: range
) -> Signatures:
    rows = np.arange(len(trials)) if rows is None else np.sort(rows)
    waves = np.zeros((len(rows), len(picks), len(steps)), np.int16)
    if waves.size:
        times_s = trials.start_s + np.arange(trials.volts.shape[2]) / trials.rate_hz
        apart_s = np.abs(times_s[:, None] - np.array(steps) * step_s)
        weights = np.maximum(1 - apart_s / max(step_s, 1 / trials.rate_hz), 0)
        first, last = np.flatnonzero(weights.any(axis=1))[[0, -1]]
        weights = weights[first : last + 1] / weights.sum(axis=0)
        for batch in batches(len(rows), len(picks) * len(weights)):
            volts = trials.volts[rows[batch, None], picks, first : last + 1]
            volts -= volts[..., :1].copy()  # A flat wave stays exactly flat.
            slow = volts.reshape(-1, len(weights)) @ weights
            waves[batch] = _scaled(slow.reshape(len(volts), len(picks), -1))
    names = tuple(standard_name(trials.channels[at]) for at in picks)
    return Signatures(names, step_s, steps.start, waves)


def _scaled(waves: Any) -> Any:
    """Without offsets, and as whole numbers that fill an int16."""
    waves = waves - waves.mean(axis=2, keepdims=True)
    peaks = np.abs(waves).max(axis=(1, 2), keepdims=True)
    return np.rint(waves / np.where(peaks > 0, peaks, 1) * np.iinfo(np.int16).max)


def format_1_hashes(prepared: Epoched) -> Ints:
    """All that the first release's models hold of their trials: where each rises and falls."""
    rises = (np.diff(prepared.volts[row]) > 0 for row in range(len(prepared)))
    digests = [hashlib.blake2b(rise.tobytes(), digest_size=8).digest() for rise in rises]
    return np.frombuffer(b"".join(digests), "<i8")


def join(sets: Sequence[Signatures]) -> Signatures:
    """One after the other, on the times that all have and the channels that most have."""
    counts = Counter(name for each in sets for name in each.channels)
    channels = tuple(name for name, count in counts.items() if count > len(sets) / 2)
    steps, parts = _shared([each.steps for each in sets]), []
    for each in sets:
        waves = np.zeros((len(each), len(channels), len(steps)), np.int16)
        held = [name for name in channels if name in each.channels]
        if held and steps and each.step_s == sets[0].step_s:
            own = each.waves[:, [each.channels.index(name) for name in held]]
            own = own[..., steps.start - each.first : steps.stop - each.first]
            waves[:, [channels.index(name) for name in held]] = _scaled(unreferenced(own))
        parts.append(waves)
    return Signatures(channels, sets[0].step_s, steps.start, np.concatenate(parts))


def find_originals(
    signatures: Signatures, recordings: Ints, stimuli: Ints | None = None, *, jobs: int = 1
) -> Ints:
    """For each trial, the position of the first that is the same trial: its own, if it is new.

    `recordings` numbers the recording of each, so that their evidence can be pooled. `stimuli`
    numbers the trials that may share a response, which tells a noisy copy from a true repeat.
    """
    waves = signatures.waves
    originals: Ints = np.arange(len(waves))
    live = np.flatnonzero(waves.any(axis=(1, 2)))
    if len(live) < 2 or max(waves.shape[1] - 1, 1) * (waves.shape[2] - 1) < FEWEST_VALUES:
        return originals
    # Equal signatures go first, since any number of them would crowd out a trial's neighbours.
    seen: dict[bytes, int] = {}
    originals[live] = [seen.setdefault(waves[row].tobytes(), row) for row in live.tolist()]
    distinct = np.array(list(seen.values()))
    stimuli = distinct if stimuli is None else stimuli[distinct]
    search = partial(copied_pairs, recordings=recordings[distinct], stimuli=stimuli)
    pairs = list(in_threads(lambda view: search(*view), list(_views(signatures, distinct)), jobs))
    one, other = np.concatenate(pairs, axis=1)
    firsts = np.arange(len(waves))
    firsts[distinct] = distinct[connected(one, other, len(distinct))]
    return firsts[originals]


def _views(signatures: Signatures, rows: Ints) -> Iterator[tuple[Any, int]]:
    """The waves, and how many steps lie before onset: in full, and then at half the rate.

    A high-pass leaves two versions alike only in the first, and a low-pass only in the second.
    """
    waves, steps = signatures.waves[rows], np.array(signatures.steps)
    yield waves, int((steps < 0).sum())
    even = np.flatnonzero(steps[1:-1] % 2 == 0) + 1
    if len(even) >= _FEWEST_STEPS:
        slow = waves[..., even] * np.float32(2) + waves[..., even - 1] + waves[..., even + 1]
        yield slow, int((steps[even] < 0).sum())

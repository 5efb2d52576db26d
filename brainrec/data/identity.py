"""Knowing a trial again, whatever its gain, reference, filter, rate, epoch, label or subject.

A trial's signature is its slow course on a few channels. Two trials are one if their whitened
signatures are far more alike than either is to any other trial, before the stimulus too.
"""

from __future__ import annotations

import hashlib
import math
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, Singles, connected, positions_by
from brainrec.data.channels import standard_name
from brainrec.data.disk import batches
from brainrec.data.quality import BAD, Damage, signal_channels

COPY = "repeating an earlier trial's samples"

# All of these were set on the real and simulated data of docs/quality.md.
_CHANNELS = 8
_VALUES = 448  # In a signature, at most: fewer channels get a longer stretch.
HIGHEST_HZ = 25.0  # Signatures are compared up to here, and again up to half of it.
_STEP_S = 0.5 / HIGHEST_HZ
_FEWEST_STEPS = 8  # A shorter epoch gets finer steps.
_STEPS_BEFORE_ONSET = 10
_FEWEST_VALUES = 8  # With fewer, distinct trials can be equal by chance.
_LEAST_VARIANCE = 1e-8  # Of the largest: whitening does not blow up what is only rounding.
_OWN_RIDGE = 1e-3  # Likewise, where a trial is whitened by itself.
_CLIP_SD = 2.0  # So that no blink or other large event decides a match.
_SAME = 0.9999  # A correlation that needs no other evidence.
# The least correlation that is usual between two versions of a recording: where they are in one
# order and alike before onset, where they are only in one order, and where they are not.
_LEAST_ALIKE, _ALIKE_IN_ORDER, _ALIKE = 0.35, 0.6, 0.95
_IN_ORDER = 0.8  # The share of successive matches that come in the same order on both sides.
_ALIKE_BEFORE_ONSET = 0.5  # Of the correlation over the whole epoch.
# How far a match leads the next most similar trial, in SDs of chance, to be clear or likely.
_CLEAR_SD, _LIKELY_SD = 4.0, 2.0
_LIKELY_SHARE = 0.25  # Of the matches that two recordings could have, for likely ones to be proof.
_PLACES = 3  # By which trials that one version lost may shift a match.
_NEIGHBOURS = 5
# Above this many trials, only those that point the same way in some random draw are compared.
_ALL_PAIRS_UP_TO = 3000
_BUCKET_TRIALS = 400
_DRAWS = 8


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


def _unreferenced(waves: Any) -> Singles:
    """Without the channels' common mean, unless that is all they have, as one channel alone has."""
    differ = (waves != waves[:, :1]).any(axis=(1, 2), keepdims=True)
    singles = waves.astype(np.float32)
    singles -= singles.mean(axis=1, keepdims=True) * differ
    return singles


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
            waves[:, [channels.index(name) for name in held]] = _scaled(_unreferenced(own))
        parts.append(waves)
    return Signatures(channels, sets[0].step_s, steps.start, np.concatenate(parts))


def find_originals(signatures: Signatures, recordings: Ints) -> Ints:
    """For each trial, the position of the first that is the same trial: its own, if it is new.

    `recordings` numbers the recording of each, so that their evidence can be pooled.
    """
    waves = signatures.waves
    originals: Ints = np.arange(len(waves))
    live = np.flatnonzero(waves.any(axis=(1, 2)))
    if len(live) < 2 or max(waves.shape[1] - 1, 1) * (waves.shape[2] - 1) < _FEWEST_VALUES:
        return originals
    # Equal signatures go first, since any number of them would crowd out a trial's neighbours.
    seen: dict[bytes, int] = {}
    originals[live] = [seen.setdefault(waves[row].tobytes(), row) for row in live.tolist()]
    distinct = np.array(list(seen.values()))
    pairs = [_copies(*view, recordings[distinct]) for view in _views(signatures, distinct)]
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


def _copies(waves: Any, before_onset: int, recordings: Ints) -> tuple[Ints, Ints]:
    """The pairs of positions that hold one trial."""
    if not 3 <= before_onset <= waves.shape[2] - 3:
        before_onset = 0
    white = _whitened(waves, before_onset)
    points = _unit(white.reshape(len(white), -1))
    variances = np.einsum("ij,ij->j", points, points)
    chance_sd = float(np.linalg.norm(variances) / max(variances.sum(), 1e-30))
    near, likeness = _neighbours(points)
    rows, rank = np.nonzero(likeness > _LEAST_ALIKE / 2)
    ends = np.sort([rows, near[rows, rank]], axis=0)
    _, first = np.unique(ends[0] * len(points) + ends[1], return_index=True)
    (one, other), alike = ends[:, first], likeness[rows, rank][first]

    def rival(of: Ints, match: Ints) -> Singles:
        """The likeness of the next trial. A third recording may hold a third version."""
        theirs = recordings[near[of]]
        counts = (theirs == recordings[of, None]) | (theirs == recordings[match, None])
        counts[:, -1] = True
        return (likeness[of] * (counts & (near[of] != match[:, None]))).max(axis=1)

    rivals = np.maximum(rival(one, other), rival(other, one))
    lead = (np.arctanh(alike.clip(max=_SAME)) - np.arctanh(rivals.clip(max=_SAME))) / chance_sd
    copied = (alike > _SAME) & (chance_sd**-2 >= _FEWEST_VALUES)
    leading = np.flatnonzero(lead > 0)
    numbers = np.unique(recordings, return_inverse=True)[1]
    sizes, sides = np.bincount(numbers), np.sort(numbers[[one[leading], other[leading]]], axis=0)
    for members in positions_by(sides[0] * len(sizes) + sides[1]):
        pairs = leading[members]
        likely, clear = (pairs[lead[pairs] > least] for least in (_LIKELY_SD, _CLEAR_SD))
        if not len(likely):
            continue
        # Two artifacts can match by chance, but not many, and not by far.
        ours, theirs = sides[:, members[0]]
        possible = sizes[ours] / 2 if ours == theirs else min(sizes[ours], sizes[theirs])
        many = len(likely) >= max(_LIKELY_SHARE * possible, _NEIGHBOURS)
        proof = likely if many else clear
        if not many and (lead[clear] - _CLEAR_SD).sum() <= _CLEAR_SD:
            continue
        if _are_versions(white[one[proof]], white[other[proof]], other[proof], before_onset):
            copied[proof] = True
            # A best match in its due place is a copy too, which cleaning changed more.
            due = one[pairs] + np.interp(one[pairs], one[proof], other[proof] - one[proof])
            beyond = one[pairs] - one[pairs].clip(one[proof].min(), one[proof].max())
            copied[pairs] |= many & (np.abs([other[pairs] - due, beyond]).max(axis=0) <= _PLACES)
    return one[copied], other[copied]


def _are_versions(ours: Singles, theirs: Singles, places: Ints, before_onset: int) -> bool:
    """Whether matched trials are alike as versions are, and not as responses to one stimulus are.

    A response, however strong, begins at onset. `places` are where `theirs` lie among the trials.
    """

    def correlations(steps: slice) -> Singles:
        one, other = (_unit(side[..., steps].reshape(len(side), -1)) for side in (ours, theirs))
        return np.einsum("ij,ij->i", one, other)

    whole = correlations(slice(None))
    usual = np.median(np.abs(whole))
    if before_onset:
        early = correlations(slice(before_onset)) * np.sign(whole)
        if np.median(early) < _ALIKE_BEFORE_ONSET * usual:
            return False
    if (np.diff(places) > 0).sum() < _IN_ORDER * (len(places) - 1):
        return bool(usual > _ALIKE)
    return bool(usual > (_LEAST_ALIKE if before_onset else _ALIKE_IN_ORDER))


def _whitened(waves: Any, before_onset: int) -> Singles:
    """The waves, such that every pattern across channels and in time counts about alike."""
    white = _unreferenced(waves)
    white /= np.abs(white).mean(axis=(1, 2), keepdims=True)
    parts = [part for part in np.split(white, [before_onset], axis=2) if part.size]
    for part in parts:
        part -= part.mean(axis=2, keepdims=True)
    _whiten(white.swapaxes(1, 2))
    for part in parts:
        _whiten(part)
    for batch in batches(len(white), white[0].size):
        # A large artifact has one pattern across channels, which now counts as one among many.
        variances, axes = np.linalg.eigh(white[batch] @ white[batch].swapaxes(1, 2))
        scales = (np.abs(variances) + _OWN_RIDGE * variances[:, -1:] + 1e-20) ** -0.5
        own = (axes * scales[:, None]) @ axes.swapaxes(1, 2) @ white[batch]
        limit = _CLIP_SD * white.shape[2] ** -0.5
        white[batch] = own.clip(-limit, limit)
    return white


def _whiten(waves: Singles) -> None:
    """Turn the last axis, in place, into its principal components at unit variance."""
    each, size = list(batches(len(waves), waves[0].size)), waves.shape[2]
    rows = (waves[batch].reshape(-1, size).astype(float) for batch in each)
    variances, axes = np.linalg.eigh(sum(part.T @ part for part in rows) * size / waves.size)
    real = variances > max(_LEAST_VARIANCE * variances[-1], 1e-20)
    whitener = (axes * real / np.sqrt(np.where(real, variances, 1))).astype(np.float32)
    for batch in each:
        waves[batch] = (waves[batch].reshape(-1, size) @ whitener).reshape(waves[batch].shape)


def _unit(points: Singles) -> Singles:
    return points / np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-15)[:, None]


def _neighbours(points: Singles) -> tuple[Ints, Singles]:
    """Each point's most alike others, and their absolute correlations, in falling order."""
    near = np.zeros((len(points), _NEIGHBOURS), int)
    likeness = np.zeros(near.shape, np.float32)
    for bucket in _buckets(points):
        theirs = points[bucket]
        for batch in batches(len(bucket), len(bucket)):
            rows, each = bucket[batch], np.arange(len(bucket[batch]))
            alike = np.abs(theirs[batch] @ theirs.T)
            alike[each, each + batch.start] = 0
            found, values = [near[rows]], [likeness[rows]]
            for _ in range(_NEIGHBOURS):
                best = alike.argmax(axis=1)
                known = (found[0] == bucket[best, None]) & (values[0] > 0)
                found.append(bucket[best, None])
                values.append((alike[each, best] * ~known.any(axis=1))[:, None])
                alike[each, best] = 0
            order = np.argsort(-np.hstack(values), axis=1, kind="stable")[:, :_NEIGHBOURS]
            near[rows] = np.take_along_axis(np.hstack(found), order, axis=1)
            likeness[rows] = np.take_along_axis(np.hstack(values), order, axis=1)
    return near, likeness


def _buckets(points: Singles) -> Iterator[Ints]:
    if len(points) <= _ALL_PAIRS_UP_TO:
        yield np.arange(len(points))
        return
    rng = np.random.default_rng(0)
    for _ in range(_DRAWS):
        ways = rng.standard_normal((len(points) // _BUCKET_TRIALS, points.shape[1]), np.float32)
        yield from positions_by(np.abs(points @ _unit(ways).T).argmax(axis=1))

"""Which waves are copies of each other, and not just responses to one stimulus.

Once waves are whitened, the correlation of an independent pair has a known spread: the chance SD.
A copy lies far outside it, is far more alike than any other trial, and is so before onset too.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrec.arrays import (
    Bools,
    Floats,
    Ints,
    Singles,
    connected,
    first_of_each,
    positions_by,
    renumber,
)
from brainrec.data.disk import batches

# All of these were set on the real and simulated data of docs/quality.md.
FEWEST_VALUES = 8  # With fewer, distinct trials can be equal by chance.
_FEWEST_STEPS = 3  # On each side of onset, for the two sides to be judged apart.
_LEAST_VARIANCE = 1e-8  # Of the largest: whitening does not blow up what is only rounding.
_OWN_RIDGE = 1e-3  # Likewise, where a trial is whitened by itself.
_CLIP_SD = 2.0  # So that no blink or other large event decides a match.
_SAME = 0.9999  # A correlation that needs no other evidence.
# The least correlation that is usual among copies: where their order or their labels speak for them
# and they are alike before onset, where the epoch has no such stretch, and where neither speaks.
_LEAST_ALIKE, _ALIKE_AFTER_ONSET, _ALIKE = 0.35, 0.6, 0.95
_IN_ORDER = 0.8  # The share of successive matches that come in the same order on both sides.
_FEWEST_IN_ORDER = 10  # Matches within one recording, for their order to be more than chance.
_ALIKE_BEFORE_ONSET = 0.5  # Of the correlation over the whole epoch.
# How far a match leads the next most similar trial, in chance SDs, to be clear or likely.
_CLEAR_SD, _LIKELY_SD = 4.0, 2.0
_MARGIN_SD = 0.5  # From the most alike pair that chance should give, to `chance_limit`.
_LEEWAY_SD = 1.5  # By which that limit moves, once there are known to be copies.
_LIKELY_SHARE = 0.25  # Of the matches that two recordings could have, for likely ones to be proof.
_MOST_STRANGERS = 0.25  # Pairs of unlike stimuli that may be nearly as alike, per copy.
_PLACES = 3  # By which trials that one version lost may shift a match.
_NEIGHBOURS = 5
# Above this many trials, only those that point the same way in some random draw are compared.
_ALL_PAIRS_UP_TO = 3000
_BUCKET_TRIALS = 400
_DRAWS = 8

_NO_PAIRS: Ints = np.zeros((2, 0), int)


def copied_pairs(waves: Any, before_onset: int, recordings: Ints, stimuli: Ints) -> Ints:
    """(2, pair): the positions that hold one trial. `waves` is (trial, channel, step)."""
    likeness = _Likeness.of(waves, before_onset)
    if likeness.sds.max() <= likeness.chance_limit:
        return _NO_PAIRS
    return np.hstack([_versions(likeness, recordings), _augmented(likeness, stimuli)])


@dataclass(frozen=True, eq=False)
class _Likeness:
    """`white` are the whitened waves, at unit length.

    `near` is (trial, neighbour): each trial's most alike others. `correlations` are theirs,
    without sign.
    """

    white: Singles
    before_onset: int
    chance_sd: float
    near: Ints
    correlations: Singles

    @classmethod
    def of(cls, waves: Any, before_onset: int) -> _Likeness:
        if not _FEWEST_STEPS <= before_onset <= waves.shape[2] - _FEWEST_STEPS:
            before_onset = 0
        points = _unit(_whitened(waves, before_onset))
        variances = np.einsum("ij,ij->j", points, points)
        chance_sd = float(np.linalg.norm(variances) / variances.sum()) if variances.any() else 1.0
        return cls(points.reshape(waves.shape), before_onset, chance_sd, *_neighbours(points))

    def in_sds(self, correlations: Any) -> Floats:
        return np.arctanh(correlations.clip(0, _SAME)) / self.chance_sd

    @property
    def sds(self) -> Floats:
        """The `correlations` in chance SDs."""
        return self.in_sds(self.correlations)

    @property
    def chance_limit(self) -> float:
        """In chance SDs, what no pair of so many independent trials should reach."""
        return math.sqrt(2 * math.log(len(self.near) ** 2 / 2 + 1)) + _MARGIN_SD

    def pairs(self, marked: Bools) -> tuple[Ints, tuple[Ints, Ints]]:
        """The marked neighbours as (2, pair), each once and in order, and their index in `near`."""
        rows, ranks = np.nonzero(marked)
        ends = np.sort([rows, self.near[rows, ranks]], axis=0)
        first = np.unique(ends[0] * len(marked) + ends[1], return_index=True)[1]
        return ends[:, first], (rows[first], ranks[first])

    def as_copies_are(self, pairs: Ints, *, expected: bool) -> bool:
        """Whether pairs are alike as copies are, and not as responses are, which begin at onset.

        Less will do if their order or their labels make them `expected` of copies.
        """

        def correlations(steps: slice) -> Singles:
            one, other = (_unit(self.white[side, :, steps]) for side in pairs)
            return np.einsum("ij,ij->i", one, other)

        whole = correlations(slice(None))
        usual = np.median(np.abs(whole))
        if not self.before_onset:
            return bool(usual > (_ALIKE_AFTER_ONSET if expected else _ALIKE))
        early = np.median(correlations(slice(self.before_onset)) * np.sign(whole))
        if early < _ALIKE_BEFORE_ONSET * usual:
            return False
        # The stretch is short, so in a few pairs it can be alike by chance.
        shorter = self.white.shape[2] / self.before_onset
        sure = self.in_sds(early) * math.sqrt(len(whole) / shorter) > _CLEAR_SD
        return bool(usual > (_LEAST_ALIKE if expected and sure else _ALIKE))


def _versions(likeness: _Likeness, recordings: Ints) -> Ints:
    """The pairs that are all but equal, or lie in two versions of one recording."""
    near, sds = likeness.near, likeness.sds
    pairs, index = likeness.pairs(likeness.correlations > _LEAST_ALIKE / 2)
    one, other = pairs

    def rival(of: Ints, match: Ints) -> Floats:
        """The likeness of the next trial. A third recording may hold a third version."""
        theirs = recordings[near[of]]
        counts = (theirs == recordings[of, None]) | (theirs == recordings[match, None])
        counts[:, -1] = True
        return (sds[of] * (counts & (near[of] != match[:, None]))).max(axis=1)

    rivals = np.maximum(rival(one, other), rival(other, one))
    lead = sds[index] - rivals
    copied = (likeness.correlations[index] > _SAME) & (likeness.chance_sd**-2 >= FEWEST_VALUES)
    leading = np.flatnonzero(lead > 0)
    numbers = renumber(recordings)
    sizes, sides = np.bincount(numbers), np.sort(numbers[pairs[:, leading]], axis=0)
    for members in positions_by(sides[0] * len(sizes) + sides[1]):
        own = leading[members]
        likely, clear = own[lead[own] > _LIKELY_SD], own[lead[own] > _CLEAR_SD]
        if not len(likely):
            continue
        # Two artifacts can match by chance, but not many, and not by far.
        ours, theirs = sides[:, members[0]]
        possible = sizes[ours] / 2 if ours == theirs else min(sizes[ours], sizes[theirs])
        many = len(likely) >= max(_LIKELY_SHARE * possible, _NEIGHBOURS)
        if not many and (lead[clear] - _CLEAR_SD).sum() <= _CLEAR_SD:
            continue
        proof = likely if many else clear
        in_order = (np.diff(other[proof]) > 0).sum() >= _IN_ORDER * (len(proof) - 1)
        in_order &= ours != theirs or len(proof) >= _FEWEST_IN_ORDER
        # Where a third trial is far beyond chance too, two may just have the strongest responses.
        if ours == theirs and not in_order and np.median(rivals[proof]) > likeness.chance_limit:
            continue
        if not likeness.as_copies_are(pairs[:, proof], expected=in_order):
            continue
        copied[proof if in_order else clear] = True
        if many and in_order:
            # A best match in its due place is a copy too, which cleaning changed more.
            due = one[own] + np.interp(one[own], one[proof], other[proof] - one[proof])
            beyond = one[own] - one[own].clip(one[proof].min(), one[proof].max())
            copied[own] |= np.abs([other[own] - due, beyond]).max(axis=0) <= _PLACES
    return pairs[:, copied]


def _augmented(likeness: _Likeness, stimuli: Ints) -> Ints:
    """The pairs within families of filtered or noisy copies, wherever those lie.

    A response makes all the trials of its stimulus alike. A family is a few of them, which are far
    more alike than the rest.
    """
    near, sds, limit = likeness.near, likeness.sds, likeness.chance_limit
    stimuli = renumber(stimuli)
    same = stimuli[near] == stimuli[:, None]
    if not (sds[same] > limit).any():
        return _NO_PAIRS
    sizes, sums = _sums(likeness.white, stimuli)
    usual = likeness.in_sds(_mean_correlations(sizes, sums))[stimuli]
    (one, other), _ = likeness.pairs(same & (sds > usual[:, None] + limit))
    families = renumber(connected(one, other, len(near)))
    explained = likeness.in_sds(_by_response(likeness, families, stimuli))[families]
    excess = np.where(same, sds - np.maximum(usual, explained)[:, None], 0)
    rivals = np.zeros(len(near))
    np.maximum.at(rivals, families, (sds * (families[near] != families[:, None])).max(axis=1))
    clear = (excess > limit) & (sds - rivals[families, None] > _LIKELY_SD)
    proof, index = likeness.pairs(clear)
    if (excess[index] - limit).sum() <= _CLEAR_SD:
        return _NO_PAIRS
    # Artifacts, and responses that the labels do not name, pair unlike stimuli just as well.
    strangers = np.sort(sds[likeness.pairs(~same)[1]])
    halfway = (limit + np.median(sds[index])) / 2
    if (strangers > halfway).sum() > _MOST_STRANGERS * proof.shape[1]:
        return _NO_PAIRS
    if not likeness.as_copies_are(proof, expected=True):
        return _NO_PAIRS
    # The noisier the copies, the more it is worth losing a sound trial to find them all.
    least = np.clip(np.median(excess[index]) / 2, limit - _LEEWAY_SD, limit + _LEEWAY_SD)
    # Where trials differ in their spectra, chance reaches further, as the strangers show.
    reach = strangers[strangers <= halfway].max(initial=0)
    return likeness.pairs((excess > least) & (sds > reach))[0]


def _by_response(likeness: _Likeness, families: Ints, stimuli: Ints) -> Floats:
    """For each family, the correlation that its stimulus's response explains, however strong in it.

    With one common factor, that is r(family, others)² / r(others, others), as Spearman showed.
    """
    own, own_sums = _sums(likeness.white, families)
    sizes, sums = _sums(likeness.white, stimuli)
    whose = stimuli[first_of_each(families)]
    others, other_sums = sizes[whose] - own, sums[whose] - own_sums
    few = own <= others  # Where they are most of their stimulus's trials, nothing can be told.
    others = np.maximum(others, 1)
    between = np.einsum("ij,ij->i", own_sums, other_sums) / (own * others)
    error = likeness.chance_sd * np.sqrt(2) / others
    among = np.maximum(_mean_correlations(others, other_sums) - error, error)
    return np.where(few, between**2 / among, 1)


def _sums(white: Singles, groups: Ints) -> tuple[Ints, Singles]:
    """Each group's size, and the sum of its waves as one row."""
    sizes = np.bincount(groups)
    points = white.reshape(len(white), -1)[np.argsort(groups)]
    return sizes, np.add.reduceat(points, np.cumsum(sizes) - sizes)


def _mean_correlations(sizes: Ints, sums: Singles) -> Floats:
    """Over all pairs in each group: the square of a sum holds every product of two terms."""
    return (np.einsum("ij,ij->i", sums, sums) - sizes) / np.maximum(sizes * (sizes - 1), 1)


def unreferenced(waves: Any) -> Singles:
    """Without the channels' common mean, unless that is all they have, as one channel alone has."""
    differ = (waves != waves[:, :1]).any(axis=(1, 2), keepdims=True)
    singles = waves.astype(np.float32)
    singles -= singles.mean(axis=1, keepdims=True) * differ
    return singles


def _whitened(waves: Any, before_onset: int) -> Singles:
    """The waves, such that every pattern across channels and in time counts about alike."""
    white, steps = unreferenced(waves), waves.shape[2]
    white /= np.abs(white).mean(axis=(1, 2), keepdims=True)
    # The two sides of onset are kept apart, so that no response leaks into the time before it.
    sides = [slice(before_onset), slice(before_onset, None)] if before_onset else [slice(None)]
    for side in sides:
        white[..., side] -= white[..., side].mean(axis=2, keepdims=True)
    each = list(batches(len(white), white[0].size))
    blocks = (white[batch].astype(float) for batch in each)
    across = _whitener(sum((block @ block.swapaxes(1, 2)).sum(axis=0) for block in blocks))
    covariance, in_time = np.zeros((steps, steps)), np.zeros((steps, steps), np.float32)
    for batch in each:
        white[batch] = across.T @ white[batch]
        rows = white[batch].reshape(-1, steps).astype(float)
        covariance += rows.T @ rows
    for side in sides:
        in_time[side, side] = _whitener(covariance[side, side])
    for batch in each:
        block = (white[batch].reshape(-1, steps) @ in_time).reshape(white[batch].shape)
        # A large artifact has one pattern across channels, which now counts as one among many.
        variances, axes = np.linalg.eigh(block @ block.swapaxes(1, 2))
        scales = (np.abs(variances) + _OWN_RIDGE * variances[:, -1:] + 1e-20) ** -0.5
        block = (axes * scales[:, None]) @ axes.swapaxes(1, 2) @ block
        white[batch] = block.clip(-_CLIP_SD * steps**-0.5, _CLIP_SD * steps**-0.5)
    return white


def _whitener(covariance: Any) -> Singles:
    """Its columns give the principal components, all at one variance."""
    variances, axes = np.linalg.eigh(covariance)
    real = variances > max(_LEAST_VARIANCE * variances[-1], 1e-20)
    return (axes * real / np.sqrt(np.where(real, variances, 1))).astype(np.float32)


def _unit(waves: Singles) -> Singles:
    """Each trial as one row of unit length."""
    points = waves.reshape(len(waves), -1)
    return points / np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-15)[:, None]


def _neighbours(points: Singles) -> tuple[Ints, Singles]:
    """Each point's most alike others, and their absolute correlations, in falling order."""
    if len(points) <= _ALL_PAIRS_UP_TO:
        return _neighbours_among(points)
    near = np.zeros((len(points), _DRAWS * _NEIGHBOURS), int)
    alike = np.zeros(near.shape, np.float32)
    for draw, bucket in _buckets(points):
        columns = slice(draw * _NEIGHBOURS, (draw + 1) * _NEIGHBOURS)
        found, alike[bucket, columns] = _neighbours_among(points[bucket])
        near[bucket, columns] = bucket[found]
    # Several draws may find one neighbour.
    order = np.lexsort([-alike, near])
    near, alike = np.take_along_axis(near, order, 1), np.take_along_axis(alike, order, 1)
    alike[:, 1:][near[:, 1:] == near[:, :-1]] = 0
    best = np.argsort(-alike, axis=1)[:, :_NEIGHBOURS]
    return np.take_along_axis(near, best, 1), np.take_along_axis(alike, best, 1)


def _neighbours_among(points: Singles) -> tuple[Ints, Singles]:
    near = np.zeros((len(points), _NEIGHBOURS), int)
    alike = np.zeros(near.shape, np.float32)
    for batch in batches(len(points), len(points)):
        correlations = points[batch] @ points.T
        np.abs(correlations, out=correlations)
        rows = np.arange(len(correlations))
        correlations[rows, rows + batch.start] = 0
        for rank in range(_NEIGHBOURS):
            near[batch, rank] = best = correlations.argmax(axis=1)
            alike[batch, rank] = correlations[rows, best]
            correlations[rows, best] = 0
    return near, alike


def _buckets(points: Singles) -> Iterator[tuple[int, Ints]]:
    """For each draw of random directions, the points that lie nearest to each."""
    rng = np.random.default_rng(0)
    for draw in range(_DRAWS):
        ways = rng.standard_normal((len(points) // _BUCKET_TRIALS, points.shape[1]), np.float32)
        for bucket in positions_by(np.abs(points @ _unit(ways).T).argmax(axis=1)):
            yield draw, bucket

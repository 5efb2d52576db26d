"""The order in which the stimuli were presented, and the patterns that it may have."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import bdtrc

from brainrec.arrays import (
    Bools,
    Floats,
    Ints,
    connected,
    first_of_each,
    positions_by,
    renumber,
    usual,
)
from brainrec.data.presented import stimuli_apart
from brainrec.data.trials import Trials

# In place of a neighbour's class: it was lost, or the recording begins or ends there.
UNKNOWN, NOTHING = -1, -2
# How often a shuffled order may be taken for blocks of like trials.
BLOCK_LEVEL = 0.001
LEAST_LONE_BLOCKS = 0.1  # Of the streaks. With two classes, most may be of several blocks.
# Recordings are compared with the first so many, over their first stimuli, and shifted by up to so
# many in case those at the start were lost.
MOST_LISTS, ALIGNED_STIMULI, MOST_SHIFT = 40, 150, 5
PAUSE_PERIODS = 2.5  # A wait of so many usual periods is a pause.


@dataclass(frozen=True, eq=False)
class Order:
    """Every stimulus that was shown, lost ones too, recording after recording.

    The arrays before `slots` have an entry for each stimulus. `shown` is a class's number, a higher
    number for a stimulus of no class, or UNKNOWN. A session is one subject in one condition.
    `waits_s` is the time since the onset before, or NaN. `slots` says which of the stimuli each
    trial is. `period_s` is the usual time from one onset to the next, if that is known.
    """

    shown: Ints
    recordings: Ints
    sessions: Ints
    subjects: Ints
    waits_s: Floats
    slots: Ints
    period_s: float | None

    @classmethod
    def of(cls, trials: Trials, labels: Ints, subjects: Ints, sessions: Ints) -> Order:
        """`labels`, `subjects` and `sessions` number those of each trial."""
        recordings = renumber(trials.recordings)
        # A copy was not shown again.
        distinct = np.flatnonzero(trials.originals == np.arange(len(trials)))
        times: NDArray[Any] = np.arange(len(trials)) if trials.onsets_s is None else trials.onsets_s
        if trials.presented is not None:
            times = trials.presented.positions
        rows = distinct[
            np.lexsort([key[distinct] for key in (times, recordings, sessions, subjects)])
        ]
        follows = np.diff(recordings[rows]) == 0
        steps, period_s, gaps_s = np.ones(len(rows) - 1, int), None, np.full(len(rows) - 1, np.nan)
        if trials.presented is not None:
            steps = np.diff(times[rows])
        if trials.onsets_s is not None:
            gaps_s = np.diff(trials.onsets_s[rows])
            measured = follows & (gaps_s > 0) & (steps == 1)
            gaps_s = np.where(measured, gaps_s, np.nan)
            if measured.any():
                period_s = usual(gaps_s[measured])
                if trials.presented is None:
                    steps = stimuli_apart(gaps_s, steps)
        places = np.cumsum([0, *np.where(follows, steps, 1).clip(1).astype(int)])
        # Each stimulus belongs with the last trial up to it.
        latest = np.searchsorted(places, np.arange(places[-1] + 1), side="right") - 1
        shown = np.full(len(latest), UNKNOWN)
        if trials.presented is not None:
            at = times[rows][latest] + np.arange(len(latest)) - places[latest]
            shown = _numbered(trials.presented.labels[at], trials.labels, labels)
        shown[places] = labels[rows]
        slots = np.zeros(len(trials), int)
        slots[rows] = places
        waits_s = np.full(len(latest), np.nan)
        waits_s[places[1:]] = gaps_s
        of, slots = rows[latest], slots[trials.originals]
        return cls(shown, recordings[of], sessions[of], subjects[of], waits_s, slots, period_s)

    def neighbours(self, lag: int) -> Ints:
        """For each trial, what was shown so many stimuli earlier, or later if `lag` is negative."""
        at = self.slots - lag
        inside = at.clip(0, len(self.shown) - 1)
        same_run = (at == inside) & (self.recordings[inside] == self.recordings[self.slots])
        return np.where(same_run, self.shown[inside], NOTHING)

    def streaks(self) -> Ints:
        """For each trial, how often in a row the stimulus before had come. Lost ones count too."""
        at = np.arange(len(self.shown))
        shown = self.shown[np.maximum.accumulate(np.where(self.shown == UNKNOWN, 0, at))]
        return np.r_[0, self._since(np.diff(shown, prepend=shown[0]) != 0) + 1][self.slots]

    def since_pause(self) -> Ints:
        """For each trial, the stimuli since the last pause or the start of its recording."""
        return self._since(self.waits_s > PAUSE_PERIODS * (self.period_s or np.inf))[self.slots]

    def _since(self, marked: Bools) -> Ints:
        at, starts = np.arange(len(marked)), np.diff(self.recordings, prepend=-1) != 0
        return at - np.maximum.accumulate(np.where(marked | starts, at, 0))

    def progress(self, spans: Ints) -> Floats:
        """How far each trial lies through its span, from 0 to 1. Give each stimulus's span."""
        spans = renumber(spans)
        firsts, lengths = first_of_each(spans), np.bincount(spans)
        own = spans[self.slots]
        return (self.slots - firsts[own] + 0.5) / lengths[own]

    def in_blocks(self) -> Order:
        """The order of the blocks, where like trials were presented several at a time."""
        blocks, recordings = np.arange(len(self.shown)), self.recordings.copy()
        for own in positions_by(self.sessions):
            known = own[self.shown[own] != UNKNOWN]
            if one_class_a_run(self.shown[known], recordings[known]):
                numbers, recordings[own] = renumber(recordings[known]), recordings[own[0]]
            else:
                numbers = _blocks(self.shown[known])
            if numbers.max() + 1 < len(known):
                # A lost trial belongs with the one before it.
                blocks[own] = own[0] + numbers[np.searchsorted(known, own, side="right") - 1]
        first = first_of_each(renumber(blocks))
        return Order(
            shown=self.shown[first],
            recordings=recordings[first],
            sessions=self.sessions[first],
            subjects=self.subjects[first],
            waits_s=self.waits_s[first],
            slots=renumber(blocks)[self.slots],
            period_s=self.period_s and self.period_s * len(blocks) / len(first),
        )

    def places(self) -> Ints:
        """Number the trials alike where they hold the same place in a list that came again."""
        known = np.flatnonzero(self.shown != UNKNOWN)
        places = known[places_in_list(self.shown[known])]
        ours, theirs = _aligned(self.shown, self.recordings)
        return connected(np.r_[known, ours], np.r_[places, theirs], len(self.shown))[self.slots]


def one_class_a_run(labels: Ints, runs: Ints) -> bool:
    """Whether no run holds two classes, as when each trial or block has its own file."""
    earlier, later = _successive(runs)
    return bool(np.ptp(runs) and np.all(labels[earlier] == labels[later]))


def places_in_list(labels: Ints) -> Ints:
    """Number trials alike where they hold the same place in a list that came more than once.

    It matches stretches too long for chance, and not whole lists, so some trials may be lost.
    """
    length = math.ceil(min(_too_long_for_chance(labels, len(labels)), len(labels)))
    if length >= len(labels):
        return np.arange(len(labels))
    weights = np.random.default_rng(0).integers(2**64, size=length, dtype=np.uint64)
    earlier, later = _successive(sliding_window_view(labels.astype(np.uint64), length) @ weights)
    offsets = np.arange(length)[:, None]
    return connected((earlier + offsets).ravel(), (later + offsets).ravel(), len(labels))


def _aligned(shown: Ints, recordings: Ints) -> tuple[Ints, Ints]:
    """Pairs of stimuli at one place, in recordings that agree wherever both are known.

    This finds a shared list in which no long stretch is free of lost trials.
    """
    firsts, lengths = first_of_each(renumber(recordings)), np.bincount(renumber(recordings))
    pairs = [np.zeros((2, 0), int)]
    if len(firsts) < 2 or not (shown == UNKNOWN).any():
        return pairs[0][0], pairs[0][1]
    along = np.arange(ALIGNED_STIMULI + MOST_SHIFT)
    heads = shown[(firsts[:, None] + along).clip(max=len(shown) - 1)]
    heads[along >= lengths[:, None]] = UNKNOWN
    fewest = _too_long_for_chance(shown[shown != UNKNOWN], len(firsts) * MOST_SHIFT)
    for shift in range(-MOST_SHIFT, MOST_SHIFT + 1):
        ours = heads[:, None, max(shift, 0) :][..., :ALIGNED_STIMULI]
        theirs = heads[None, :MOST_LISTS, max(-shift, 0) :][..., :ALIGNED_STIMULI]
        both = (ours != UNKNOWN) & (theirs != UNKNOWN)
        alike = (both.sum(axis=2) >= fewest) & ~(both & (ours != theirs)).any(axis=2)
        for one, other in zip(*np.nonzero(np.tril(alike, -1)), strict=True):
            at = np.arange(max(shift, 0), min(lengths[one], lengths[other] + shift))
            pair = np.array([firsts[one] + at, firsts[other] + at - shift])
            pairs.append(pair[:, (shown[pair[0]] == shown[pair[1]]) & (shown[pair[0]] != UNKNOWN)])
    ours, theirs = np.hstack(pairs)
    return ours, theirs


def _too_long_for_chance(labels: Ints, starts: int) -> float:
    """A length over which no two of so many stretches would agree, but one time in 100."""
    repeats = np.mean(labels[1:] == labels[:-1]) if len(labels) > 1 else 1.0
    others = max(len(np.unique(labels)) - 1, 1)
    chance = max(_shuffles_agree(labels), repeats**2 + (1 - repeats) ** 2 / others)
    return math.log(100 * starts**2) / -math.log(chance) if chance < 1 else math.inf


def in_fixed_order(labels: Ints, level: float) -> bool:
    """Whether a class is nearly always followed by the same other class, beyond chance.

    Trials that were lost without a trace make such an order look as if it varied.
    """
    before, after = labels[:-1], labels[1:]
    earlier, later = _successive(before)
    alike = (after[earlier] == after[later]) & (after[later] != before[later])
    chance = _shuffles_agree(labels)
    return alike.sum() >= len(alike) * (1 + chance) / 2 and _tail(alike, chance) < level


def rounds_of(labels: Ints) -> Ints | None:
    """Each trial's round, if the classes came once a round but for a few lost trials."""
    starts = np.zeros(len(labels), dtype=int)
    seen: set[int] = set()
    for position, label in enumerate(labels.tolist()):
        if label in seen:
            starts[position] = 1
            seen.clear()
        seen.add(label)
    rounds, classes = np.cumsum(starts), len(np.unique(labels))
    # With two or three classes, shuffling all trials fills most rounds by chance.
    fullness = 0.75 if classes > 5 else 0.85 if classes > 3 else 0.95
    return rounds if len(labels) >= fullness * classes * (rounds[-1] + 1) else None


def rounds_within(labels: Ints, strata: Ints) -> Ints | None:
    """Each unit's round: of all the classes or, as where lists came apart, of its stratum's."""
    if (rounds := rounds_of(labels)) is not None:
        return rounds
    rounds = np.zeros(len(labels), int)
    for own in positions_by(strata):
        if (within := rounds_of(labels[own])) is None:
            return None
        rounds[own] = rounds.max() + 1 + within
    return rounds


def favours_repeats(labels: Ints, neighbours: Ints, level: float) -> bool:
    """Whether trials have their own class as a neighbour more often than in a shuffle."""
    known = neighbours >= 0
    return _tail(labels[known] == neighbours[known], _agreement(labels)) < level


def _blocks(labels: Ints) -> Ints:
    """Number the blocks. Two of one class may follow each other, so streaks are cut to length.

    Where streaks have every length, the order only favours repeats, and each trial stays alone.
    """
    alone = np.arange(len(labels))
    if not favours_repeats(labels[1:], labels[:-1], BLOCK_LEVEL):
        return alone
    streaks = np.cumsum(np.diff(labels, prepend=labels[0]) != 0)
    lengths, firsts = np.bincount(streaks), first_of_each(streaks)
    pieces = np.rint(lengths / usual(lengths, LEAST_LONE_BLOCKS)).clip(1).astype(int)
    pieces[np.bincount(labels[firsts])[labels[firsts]] == 1] = 1  # A class's only streak.
    piece = (alone - firsts[streaks]) * pieces[streaks] // lengths[streaks]
    return (np.cumsum(pieces) - pieces)[streaks] + piece


def _numbered(names: NDArray[np.str_], class_names: NDArray[np.str_], labels: Ints) -> Ints:
    """Stimuli by the numbers of the trials' classes. Others follow those, and "" is UNKNOWN."""
    numbers = dict(zip(class_names.tolist(), labels.tolist(), strict=True))
    others = sorted(set(names.tolist()) - numbers.keys())
    numbers |= {name: int(labels.max()) + 1 + k for k, name in enumerate(others)} | {"": UNKNOWN}
    return np.array([numbers[name] for name in names.tolist()])


def _successive(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """The positions of each key that comes again, and of its next coming."""
    order = np.argsort(keys, kind="stable")
    same = keys[order[1:]] == keys[order[:-1]]
    return order[:-1][same], order[1:][same]


def _tail(hits: NDArray[np.bool_], chance: float) -> float:
    """The binomial probability of at least so many hits."""
    return float(bdtrc(hits.sum() - 1, len(hits), min(chance, 1.0))) if hits.any() else 1.0


def _agreement(labels: Ints) -> float:
    """The chance that two trials are of one class."""
    return float(np.sum((np.bincount(labels) / max(len(labels), 1)) ** 2))


def _shuffles_agree(labels: Ints) -> float:
    """The chance per trial that two shuffles agree, be they of all trials or of each round."""
    classes = len(np.unique(labels))
    return max(_agreement(labels), math.exp(-math.lgamma(classes + 1) / classes))

"""Kernels that count a block's predictions against the true labels, and against every relabelling.

For the relabellings, each (test sample, class) has a bit set of the recipes that predict it. A
relabelling picks one set per test sample. Carry-save adders sum the sets into bit planes, and the
maximum is read off those.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from brainrec.arrays import Bools, Ints
from brainrec.compiled import aligned, any_bit, kernel, leaf, load, repeated, store

WORDS = 8
BITS = 64 * WORDS  # Recipes on one page of the sets.
PAGES = 4
AT_ONCE = 8  # Sets summed in registers before the higher planes are touched.

Words = NDArray[np.uint64]


class Leaders(NamedTuple):
    """The leading recipes on each of several sets of test samples, a row per set.

    best: their count within the set. ties: how many they are. others: their counts outside the
    set, summed. first: the earliest of them, and `predicted` its predictions for all test samples.
    """

    best: Ints
    ties: Ints
    others: Ints
    first: Ints
    predicted: Ints

    @classmethod
    def empty(cls, shape: tuple[int, ...], tests: int) -> Leaders:
        ties, others, first = np.zeros((3, *shape), np.int64)
        return cls(np.full(shape, -1), ties, others, first, np.zeros((*shape, tests), np.int16))

    def merged(self, other: Leaders) -> Leaders:
        """The same in whichever order leaders are merged."""
        best = np.maximum(self.best, other.best)
        mine, theirs = self.best == best, other.best == best
        earlier = mine & (~theirs | (self.first < other.first))
        return Leaders(
            best,
            mine * self.ties + theirs * other.ties,
            mine * self.others + theirs * other.others,
            np.where(earlier, self.first, other.first),
            np.where(earlier[..., None], self.predicted, other.predicted),
        )

    def at(self, row: int) -> Leaders:
        return Leaders(*(column[row] for column in self))


@kernel
def count_correct(predicted: Ints, labels: Ints, first: int, sets: Bools, leaders: Leaders) -> Ints:
    """Each recipe's count correct. Enters the recipes, numbered from `first`, in `leaders`."""
    recipes, tests = predicted.shape
    counts = np.empty(recipes, np.int32)
    hits = np.empty(tests, np.bool_)
    for recipe in range(recipes):
        correct = np.int32(0)
        for test in range(tests):
            hits[test] = predicted[recipe, test] == labels[test]
            correct = np.int32(correct + hits[test])
        counts[recipe] = correct
        for row in range(len(sets)):
            if correct < leaders.best[row]:
                continue
            within = np.int32(0)
            for test in range(tests):
                within = np.int32(within + (hits[test] & sets[row, test]))
            if within > leaders.best[row]:
                leaders.best[row], leaders.first[row] = within, first + recipe
                leaders.ties[row] = leaders.others[row] = 0
                for test in range(tests):
                    leaders.predicted[row, test] = predicted[recipe, test]
            if within == leaders.best[row]:
                leaders.ties[row] += 1
                leaders.others[row] += correct - within
    return counts


def null_maxima(predicted: Ints, classes: int, relabelled: Ints, floor: Ints | int = 0) -> Ints:
    """From (recipe, test) predictions and (relabelling, test) labels, a count per relabelling.

    None is below `floor`. Giving it what other recipes have reached saves time.
    """
    recipes, tests = predicted.shape
    maxima = np.full(len(relabelled), floor, np.int32)
    if not len(relabelled):
        return maxima
    room = 1 + tests * min(classes, recipes, PAGES * BITS)
    sets = aligned((min(PAGES, math.ceil(recipes / BITS)), room, WORDS), np.uint64)
    picked, planes = np.empty(tests + AT_ONCE, np.uint32), aligned((32, WORDS), np.uint64)
    for first in range(0, recipes, PAGES * BITS):
        part = predicted[first : first + PAGES * BITS]
        # Short numbers keep the table in the nearest cache.
        places = np.zeros((tests, classes), np.uint16 if room < 2**16 else np.uint32)
        pages = sets[: math.ceil(len(part) / BITS)]
        _fill_sets(part, places, pages)
        _raise_maxima(places, pages, relabelled.view(np.uint16), picked, planes, maxima)
    return maxima


@leaf
def _fill_sets(predicted: Ints, places: Ints, pages: Words) -> None:
    """Number the (test, class) sets that are not empty from 1, and set their bits on each page."""
    used = 0
    for page in range(len(pages)):
        store(pages[page], 0, repeated(np.uint64(0)))
    for recipe in range(len(predicted)):
        sets, word = pages[recipe // BITS], np.uint64(recipe % BITS // 64)
        bit = np.uint64(1) << np.uint64(recipe % 64)
        for test in range(len(places)):
            answer = predicted[recipe, test]
            if answer < 0:
                continue
            place = np.uint64(places[test, np.uint16(answer)])
            if place == 0:
                used += 1
                places[test, answer], place = used, np.uint64(used)
                for page in range(len(pages)):
                    store(pages[page], used * WORDS, repeated(np.uint64(0)))
            sets.flat[place * np.uint64(WORDS) + word] |= bit


@leaf
def _raise_maxima(
    places: Ints, pages: Words, relabelled: Ints, picked: Ints, planes: Words, maxima: Ints
) -> None:
    for k in range(len(relabelled)):
        # Like recipes predict few classes, so most picks are empty and can be skipped.
        count = np.uint64(0)
        for test in range(len(places)):
            place = places[test, relabelled[k, test]]
            picked[count] = place * WORDS
            count += np.uint64(place != 0)
        sets = np.int64(count)
        for extra in range(AT_ONCE):
            picked[sets + extra] = 0
        for page in range(len(pages)):
            if sets > maxima[k]:
                maxima[k] = _largest_sum(pages[page], picked, int(sets), planes, maxima[k])


@leaf
def _add(low: Any, a: Any, b: Any) -> Any:
    """The sum of three bits, as (low, carry)."""
    either = a ^ b
    return low ^ either, (a & b) | (low & either)


@leaf
def _largest_sum(sets: Words, picked: Ints, count: int, planes: Words, floor: int) -> int:
    """The largest sum over the picked sets' recipes, or `floor` if that is larger."""
    ones = twos = fours = zero = repeated(np.uint64(0))
    depth = 3
    while count >> depth:
        store(planes, depth * WORDS, zero)
        depth += 1
    for k in range(0, count, AT_ONCE):
        ones, two_a = _add(ones, load(sets, picked[k]), load(sets, picked[k + 1]))
        ones, two_b = _add(ones, load(sets, picked[k + 2]), load(sets, picked[k + 3]))
        twos, four_a = _add(twos, two_a, two_b)
        ones, two_a = _add(ones, load(sets, picked[k + 4]), load(sets, picked[k + 5]))
        ones, two_b = _add(ones, load(sets, picked[k + 6]), load(sets, picked[k + 7]))
        twos, four_b = _add(twos, two_a, two_b)
        fours, carry = _add(fours, four_a, four_b)
        for plane in range(3, depth):
            bits = load(planes, plane * WORDS)
            store(planes, plane * WORDS, bits ^ carry)
            carry = bits & carry
    store(planes, 0, ones)
    store(planes, WORDS, twos)
    store(planes, 2 * WORDS, fours)
    # The floor is seldom passed, and comparing with it has no step that waits for another.
    above = zero
    for plane in range(depth):
        bits, clear = load(planes, plane * WORDS), repeated(np.uint64((floor >> plane & 1) - 1))
        above = (bits & clear) | (above & (bits | clear))
    if not any_bit(above):
        return floor
    leaders, largest = repeated(~np.uint64(0)), 0
    for plane in range(depth - 1, -1, -1):
        ahead = leaders & load(planes, plane * WORDS)
        found = any_bit(ahead)
        leaders = ahead if found else leaders
        largest = 2 * largest + found
    return largest

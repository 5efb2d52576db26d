"""The best count over a block of recipes, under every relabelling of the test samples.

Each (test sample, class) has a bit set of the recipes that predict it. A relabelling picks one set
per test sample. Carry-save adders sum the sets into bit planes, and the maximum is read off those.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from brainrec.arrays import Ints
from brainrec.compiled import any_bit, kernel, load, repeated, store

WORDS = 8
BITS = 64 * WORDS
AT_ONCE = 8  # Sets summed in registers before the higher planes are touched.


@kernel
def null_maxima(predicted: Ints, classes: int, relabelled: Ints) -> Ints:
    """From (recipe, test) predictions and (relabelling, test) labels, a count per relabelling."""
    recipes, tests = predicted.shape
    maxima = np.zeros(len(relabelled), np.int32)
    if not len(relabelled):
        return maxima
    picked = np.empty(tests + AT_ONCE, np.uint32)
    planes = np.empty((32, WORDS), np.uint64)
    for first in range(0, recipes, BITS):
        places, sets = _bit_sets(predicted[first : first + BITS], classes)
        for k in range(len(relabelled)):
            # Like recipes predict few classes, so most picks are empty and can be skipped.
            count = np.uint32(0)
            for test in range(tests):
                place = places[test, np.uint16(relabelled[k, test])]
                picked[count] = place
                count = np.uint32(count + (place != 0))
            if count > maxima[k]:
                for extra in range(AT_ONCE):
                    picked[count + extra] = 0
                maxima[k] = max(maxima[k], _largest_sum(sets, picked, np.int64(count), planes))
    return maxima


@kernel
def _bit_sets(predicted: Ints, classes: int) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]:
    """Where each (test, class) set starts among the words, and the words. At 0 is the empty set."""
    recipes, tests = predicted.shape
    places = np.zeros((tests, classes), np.uint32)
    sets = np.empty((1 + tests * min(classes, recipes)) * WORDS, np.uint64)
    sets[:WORDS] = 0
    used = WORDS
    for recipe in range(recipes):
        word, bit = recipe >> 6, np.uint64(1) << np.uint64(recipe & 63)
        for test in range(tests):
            label = predicted[recipe, test]
            if label < 0:
                continue
            if places[test, label] == 0:
                places[test, label] = used
                store(sets, used, repeated(np.uint64(0)))
                used += WORDS
            sets[np.uint64(places[test, label] + word)] |= bit
    return places, sets


@kernel
def _add(low: Any, a: Any, b: Any) -> Any:
    """The sum of three bits, as (low, carry)."""
    either = a ^ b
    return low ^ either, (a & b) | (low & either)


@kernel
def _largest_sum(
    sets: NDArray[np.uint64], picked: NDArray[np.uint32], count: int, planes: NDArray[np.uint64]
) -> int:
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
    leaders, largest = repeated(~np.uint64(0)), 0
    for plane in range(depth - 1, -1, -1):
        ahead = leaders & load(planes, plane * WORDS)
        found = any_bit(ahead)
        leaders = ahead if found else leaders
        largest = 2 * largest + found
    return largest

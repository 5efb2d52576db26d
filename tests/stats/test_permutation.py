from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from brainrec.stats.permutation import permutation_test, relabellings


def draw(labels, strata, count, whole_classes=False, **options):
    rng = np.random.default_rng(0)
    labels, strata = np.array(labels), np.array(strata)
    return relabellings(
        labels, strata, whole_classes=whole_classes, count=count, rng=rng, **options
    )


def naive(labels, strata, whole_classes):
    units = list(zip(strata, labels, labels if whole_classes else range(len(labels)), strict=True))
    distinct = sorted(set(units))
    found = set()
    for order in permutations(distinct):
        takes = dict(zip(distinct, order, strict=True))
        if all(unit[0] == other[0] for unit, other in takes.items()):
            found.add(tuple(takes[unit][1] for unit in units))
    return found


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1)), min_size=1, max_size=6), st.booleans()
)
def test_few_relabellings_are_each_listed_once(samples, whole_classes):
    labels, strata = zip(*samples, strict=True)
    expected = naive(labels, strata, whole_classes)
    listed = draw(labels, strata, len(expected), whole_classes)
    assert listed.exhaustive
    assert sorted(map(tuple, listed.labels.tolist())) == sorted(expected)
    sampled = draw(labels, strata, len(expected) - 1, whole_classes)
    assert not sampled.exhaustive
    assert len(sampled.labels) == len(expected) - 1
    assert set(map(tuple, sampled.labels.tolist())) <= expected


def test_sampled_relabellings_are_uniform():
    labels, strata = [*range(4), *range(300, 320)], [0] * 4 + [1] * 20
    counts = Counter(map(tuple, draw(labels, strata, 24000).labels[:, :4].tolist()))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_samples_that_stay_together_keep_one_label():
    found = draw([0, 0, 1, 1] * 2, [0] * 8, 99, together=np.tile(np.arange(4), 2)).labels
    assert len(found) == 6
    assert np.array_equal(found[:, :4], found[:, 4:])


@pytest.mark.parametrize(
    ("exhaustive", "p", "smallest"), [(False, 4 / 41, 1 / 41), (True, 3 / 40, 1 / 40)]
)
def test_the_true_labels_count_once_and_ties_count_against(exhaustive, p, smallest):
    test = permutation_test(37, np.arange(40), exhaustive=exhaustive)
    assert (test.p_value, test.smallest_p, test.mean, test.remedy) == (p, smallest, 19.5, None)


def test_a_level_out_of_reach_comes_with_the_smallest_p_and_a_remedy():
    listed = permutation_test(5, np.arange(6), exhaustive=True, remedy="Use more classes.")
    assert "below 0.167" in listed.remedy
    assert listed.remedy.endswith("Use more classes.")
    assert "more permutations" in permutation_test(5, np.arange(9), exhaustive=False).remedy
    assert permutation_test(5, np.arange(19), exhaustive=False).remedy is None

"""A group is tested against its subjects' own relabellings."""

from itertools import product

import numpy as np
import pytest

import brainrec as br
from brainrec.stats.group import group_permutation
from brainrec.stats.permutation import permutation_test
from tests.orders import rounds

SUBJECTS = 20


def sampled(values):
    return permutation_test(values[0], values[1:], exhaustive=False)


@pytest.mark.parametrize("shared", [0, 0.9])
def test_the_level_holds_even_where_subjects_share_their_accidents(shared):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(400):
        values = rng.exponential(size=(8, 100)) + shared * rng.normal(size=100)
        p_values.append(group_permutation(list(map(sampled, values))).p_value)
    assert 0.025 <= np.mean(np.array(p_values) <= 0.05) <= 0.075


def test_listed_relabellings_give_the_p_of_all_their_combinations():
    nulls = [np.array([0, 1, 1, 4]), np.array([10, 30, 20]), np.array([2, 2])]
    observed = [4, 20, 2]
    tests = [permutation_test(o, n, exhaustive=True) for o, n in zip(observed, nulls, strict=True)]
    sums = [a / nulls[0].std() + b / nulls[1].std() for a, b in product(*nulls[:2])]
    exact = np.mean(np.array(sums) >= 4 / nulls[0].std() + 20 / nulls[1].std() - 1e-9)
    assert group_permutation(tests).p_value == pytest.approx(exact, abs=0.015)


def subject_with_a_list_for_each_run(rng, signal):
    """Simulated. Each run has its own six classes, and its own offset and drift."""
    labels = np.r_[rounds(rng, 6, 6), 6 + rounds(rng, 6, 6)]
    runs, shape = np.repeat([0, 1], 36), (3, 25)
    volts = rng.normal(size=(72, *shape)) + 0.05 * rng.normal(size=(72, *shape)).cumsum(axis=0)
    volts += rng.normal(size=(2, *shape))[runs] + signal * rng.normal(size=(12, *shape))[labels]
    axes = {"channels": ["C3", "Cz", "C4"], "rate_hz": 50, "start_s": -0.1}
    return br.Trials(volts * 1e-5, labels.astype(str), runs=runs, **axes)


def group_of(seed, signal):
    rng = np.random.default_rng(seed)
    subjects = (subject_with_a_list_for_each_run(rng, signal) for _ in range(SUBJECTS))
    return [br.analyze(each, permutations=199, jobs=1).permutation for each in subjects]


def test_twenty_subjects_without_an_effect_are_neither_above_nor_below_their_nulls():
    p_values = [group_permutation(group_of(seed, 0)).p_value for seed in range(2)]
    assert 0.01 < min(p_values) <= max(p_values) < 0.99


def test_an_effect_too_weak_for_most_subjects_shows_in_the_group():
    tests = group_of(0, 0.12)
    assert sum(test.p_value <= 0.05 for test in tests) < SUBJECTS / 2
    assert group_permutation(tests).p_value <= 0.01

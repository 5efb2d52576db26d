import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from brainrec.stats.held_out import (
    binomial_interval,
    choosing_sets,
    confirmation_set,
    held_out_rate,
)


def design(classes, each, whole_classes):
    labels = np.repeat(np.arange(classes), each)
    units = labels if whole_classes else np.arange(len(labels))
    return labels, units, np.zeros_like(labels), np.random.default_rng(0)


@given(st.integers(2, 30), st.integers(1, 12), st.booleans())
def test_every_test_sample_is_scored_equally_often_and_units_stay_whole(classes, each, whole):
    sets = choosing_sets(*design(classes, each, whole))
    assert set((~sets).sum(axis=0)) == {4}
    for row in [*sets, confirmation_set(*design(classes, each, whole))]:
        assert 0 < row.sum() < len(row)
        assert not whole or not np.ptp(row.reshape(classes, each).astype(int), axis=1).any()


def test_folds_and_halves_hold_out_one_test_sample_of_each_class_at_a_time():
    sets = np.vstack(
        [choosing_sets(*design(4, 10, False)), confirmation_set(*design(4, 10, False))]
    )
    by_class = sets.reshape(-1, 4, 10)
    assert (by_class == by_class[:, :1]).all()
    assert by_class[:, 0].sum(axis=1).tolist() == [8] * 20 + [5]


@pytest.mark.parametrize(("recipes", "tests"), [(1, 100), (500, 60)])
@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_the_interval_is_wilsons_for_fewer_test_samples(rate, recipes, tests):
    sets = choosing_sets(*design(150, 1, False))
    found = held_out_rate(sets, np.full(20, 30.0 * rate), recipes=recipes)
    expected = binomtest(round(rate * tests), tests).proportion_ci(method="wilson")
    assert (found.rate, found.low, found.high) == pytest.approx((rate, *expected))


def test_units_that_succeed_or_fail_whole_widen_the_interval():
    labels, units, strata, rng = design(10, 20, True)
    sets = choosing_sets(labels, units, strata, rng)
    whole, mixed = (
        held_out_rate(sets, ~sets @ hits.astype(float), units=units)
        for hits in (labels < 5, rng.permutation(200) < 100)
    )
    assert whole.rate == mixed.rate == 0.5
    assert whole.high - whole.low > 2 * (mixed.high - mixed.low)


@pytest.mark.parametrize("correct", [0, 7, 20])
def test_the_binomial_interval_equals_scipys(correct):
    assert binomial_interval(correct, 20) == pytest.approx(binomtest(correct, 20).proportion_ci())


@pytest.mark.parametrize(("strata", "each"), [(4, 1), (2, 2), (3, 6)])
def test_every_fold_has_all_classes_alike(strata, each):
    """A recipe that always gives one answer is then never chosen for hits that it must lose."""
    labels, units, _, rng = design(8, strata * each, whole_classes=False)
    for row in choosing_sets(labels, units, units % strata, rng):
        assert not np.ptp(np.bincount(labels[row], minlength=8))

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from brainrec.errors import SettingError
from brainrec.stats.group import holm, prevalence, standardized_t, summarise_group


def test_weirs_figures():
    points = {df: standardized_t(stats.t.isf(0.025, df), df) for df in range(4, 200)}
    assert [points[4], points[7], points[30]] == pytest.approx([1.9632, 1.9985, 1.9730], abs=5e-5)
    assert all(1.96 < point < 2 for point in points.values())
    p_at_196 = {df: 2 * stats.t.sf(1.96 / standardized_t(1, df), df) for df in points}
    assert max(p_at_196, key=p_at_196.get) in (7, 8)
    assert [p_at_196[7], p_at_196[8]] == pytest.approx([0.0535, 0.0535], abs=5e-5)


def test_the_mean_is_tested_against_each_subjects_own_chance():
    rates = np.array([0.5, 0.62, 0.31, 0.55, 0.8, 0.4])
    chances = np.array([0.5, 0.5, 0.25, 0.25, 0.5, 0.25])
    group = summarise_group(rates, chances, [0.9, 0.05, 0.051, 0.001, 0.001, 0.2])
    expected, found = stats.ttest_1samp(rates - chances, 0), group.mean_test
    assert (found.t, found.p_value) == pytest.approx((expected.statistic, expected.pvalue))
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert found.standardized_t == pytest.approx(expected.statistic / stats.t(5).std())
    assert (group.mean_rate, group.mean_chance) == pytest.approx((0.53, 0.375))
    assert (group.prevalence.significant, group.prevalence.subjects) == (3, 6)


@pytest.mark.parametrize("rates", [[0.6], [0.6, 0.7, 0.8, 0.9], [0.3, 0.1 + 0.2, 0.3, 0.3, 0.3]])
def test_no_t_from_few_subjects_or_equal_rates(rates):
    assert summarise_group(rates, 0.1, [0.01] * len(rates)).mean_test is None


@pytest.mark.parametrize("alpha", [0.05, 0.01])
@pytest.mark.parametrize("counts", [(0, 21), (1, 21), (3, 21), (14, 50), (9, 10), (8, 8), (1, 1)])
def test_prevalence_equals_the_posterior_on_a_grid(counts, alpha):
    shares = np.linspace(0, 1, 50_001)
    mass = stats.binom.pmf(*counts, alpha * (1 - shares) + shares)
    mass /= mass.sum()
    order = np.argsort(-mass)
    densest = shares[order[mass[order].cumsum() <= 0.95]]
    found = prevalence(*counts, alpha=alpha)
    assert found.estimate == pytest.approx(shares[mass.argmax()], abs=1e-4)
    assert (found.low, found.high) == pytest.approx((densest.min(), densest.max()), abs=5e-4)
    assert found.at_least == pytest.approx(shares[np.searchsorted(mass.cumsum(), 0.05)], abs=1e-4)


@given(st.lists(st.sampled_from([0.001, 0.01, 0.02, 0.3, 1]) | st.floats(0, 1), max_size=8))
def test_holm_rejects_what_the_step_down_procedure_rejects(p_values):
    for alpha in (0.011, 0.051, 0.51):
        waiting, rejected = sorted(p_values), []
        while waiting and waiting[0] * len(waiting) <= alpha:
            rejected.append(waiting.pop(0))
        assert list(holm(p_values) <= alpha) == [p in rejected for p in p_values]


def test_holm_keeps_the_order_and_stops_at_one():
    assert holm([0.04, 0.01, 0.9, 0.011, 0.6]) == pytest.approx([0.12, 0.05, 1, 0.05, 1])


@pytest.mark.parametrize(
    "arguments",
    [([], 0.5, []), ([60, 70], 0.5, [1, 1]), ([0.6, math.nan], 0.5, [1, 1]), ([0.6], 0.5, [1, 1])],
)
def test_missing_or_mismatched_results_are_refused(arguments):
    with pytest.raises(SettingError):
        summarise_group(*arguments)

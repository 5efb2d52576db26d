import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from brainrec.errors import SettingError
from brainrec.stats.extreme import beta_fit, beta_from_moments


def test_the_fit_to_suppess_fifty_permutations():
    fit = beta_from_moments(6.04, 0.77, 100, 93)
    assert (fit.a, fit.b) == pytest.approx((57.7539, 898.437), rel=1e-6)
    assert (fit.log10_p, fit.log10_rectangle_bound) == pytest.approx((-947.170, -944.219), abs=5e-4)


def test_equations_8_to_11():
    null = np.random.default_rng(0).binomial(40, 0.2, size=50)
    fit = beta_fit(null, 40, 20)
    fitted = stats.beta(fit.a, fit.b)
    assert (40 * fitted.mean(), 40 * fitted.std()) == pytest.approx((null.mean(), null.std(ddof=1)))
    assert fit.log10_p == pytest.approx(math.log10(fitted.sf(0.5)))
    assert fit.log10_rectangle_bound == pytest.approx(math.log10(fitted.pdf(0.5) / 2))


@given(st.floats(1, 29), st.floats(0.1, 5))
def test_the_rectangle_is_given_only_where_it_is_a_bound(mean, sd):
    for correct in range(30):
        fit = beta_from_moments(mean, sd, 30, correct)
        assert fit.log10_rectangle_bound is None or fit.log10_rectangle_bound >= fit.log10_p - 1e-9


def test_a_perfect_score_is_not_given_a_p_of_zero():
    fit = beta_fit([4, 5, 5, 6], 8, 8)
    assert (fit.log10_p, fit.log10_rectangle_bound) == (None, None)


@pytest.mark.parametrize("null", [[], [3], [3, 3, 3], [0, 8, 0, 8]])
def test_no_fit_where_no_beta_has_the_moments(null):
    assert beta_fit(null, 8, 5) is None


def test_more_correct_than_tests_is_refused():
    with pytest.raises(SettingError, match="correct is 7"):
        beta_fit([1, 2, 3], 5, 7)

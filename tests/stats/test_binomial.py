import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from brainrec.stats.binomial import (
    likely_counts,
    log_at_least,
    log_at_most,
    log_beta_above,
    log_beta_between,
)


def exact_log_sum(counts, tests, classes):
    ways = sum(math.comb(tests, k) * (classes - 1) ** (tests - k) for k in counts)
    return math.log(ways) - tests * math.log(classes)


@pytest.mark.parametrize(("tests", "classes"), [(1, 2), (100, 100), (300, 1000), (1500, 2)])
def test_binomial_tails_equal_integer_arithmetic_far_past_underflow(tests, classes):
    for count in {*range(0, tests, tests // 25 + 1), tests - 1, tests}:
        above = exact_log_sum(range(count, tests + 1), tests, classes)
        below = exact_log_sum(range(count + 1), tests, classes)
        chance = float(Fraction(1, classes))
        assert log_at_least(count, tests, chance) == pytest.approx(above, rel=1e-10, abs=1e-10)
        assert log_at_most(count, tests, chance) == pytest.approx(below, rel=1e-10, abs=1e-10)


def test_impossible_counts_have_no_probability():
    assert log_at_least(11, 10, 0.5) == log_at_most(-1, 10, 0.5) == -math.inf
    assert log_at_most(9, 10, 1.0) == -math.inf


@given(st.floats(0.2, 300), st.floats(2000, 10**6), st.floats(0.5, 0.99))
def test_far_beta_tail_equals_the_integral_of_the_rescaled_density(a, b, x):
    peak = stats.beta.logpdf(x, a, b)
    reach = 60 * (1 - x) / b
    area, _ = integrate.quad(lambda t: math.exp(stats.beta.logpdf(t, a, b) - peak), x, x + reach)
    assert log_beta_above(x, a, b) == pytest.approx(peak + math.log(area), rel=1e-9)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 0.1), (0.2, 0.5), (0.6, 0.7), (0.9, 1)])
def test_beta_mass_of_an_interval(low, high):
    area, _ = integrate.quad(stats.beta(12, 30).pdf, low, high, epsabs=0)
    assert log_beta_between(low, high, 12, 30) == pytest.approx(math.log(area), abs=1e-9)


@given(st.integers(1, 10**6), st.floats(1e-4, 0.9999))
def test_likely_counts_leave_out_less_than_asked(tests, rate):
    counts = likely_counts(tests, rate, log_rest=-20)
    assert stats.binom.cdf(counts[0] - 1, tests, rate) < math.exp(-20)
    assert stats.binom.sf(counts[-1], tests, rate) < math.exp(-20)

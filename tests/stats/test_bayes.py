import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import integrate, stats

from brainrec.errors import SettingError
from brainrec.stats.bayes import (
    bayes_factors,
    log10_beta_factor,
    log10_point_factor,
    log10_rectangle_factor,
    posterior_null,
)

DOBYNS = (52_263_471, 104_490_000, 0.5)


def by_integration(correct, tests, chance, prior):
    def weighted(share):
        rate = prior.ppf(share)
        return rate**correct * (1 - rate) ** (tests - correct)

    alternative, _ = integrate.fixed_quad(weighted, 0, 1, n=1000)
    return math.log10(chance**correct * (1 - chance) ** (tests - correct) / alternative)


def test_dobynss_figures():
    found = bayes_factors(*DOBYNS)
    assert 10**found.log10_uniform == pytest.approx(11.8956, abs=5e-5)
    assert 10**found.log10_smallest == pytest.approx(0.00145850, abs=5e-9)
    assert 10**found.one_sided.log10_smallest == pytest.approx(0.00316498, abs=1e-8)
    assert found.one_sided.smallest_at_width == pytest.approx(4.753e-4, abs=5e-8)
    assert 10**found.symmetric.log10_smallest == pytest.approx(0.00632890, abs=1e-8)
    assert 10 ** bayes_factors(56, 87, 0.5).log10_uniform == pytest.approx(0.205023, abs=5e-7)


def test_dobynss_posterior_with_a_lump_on_chance():
    factor = log10_rectangle_factor(*DOBYNS, low=0.5 - 2.5e-4, high=0.5 + 2.5e-4)
    assert posterior_null(factor, 0.85) == pytest.approx(0.0348718, abs=1e-7)


@pytest.mark.parametrize("score", [(14, 20, 0.5), (9, 24, 1 / 8), (2, 30, 0.25), (11, 12, 0.8)])
def test_each_curve_equals_direct_integration(score):
    chance, found = score[2], bayes_factors(*score, null_mass=0.9)

    def rectangle(low, high):
        return stats.uniform(max(low, 0), min(high, 1) - max(low, 0))

    def beta(width):
        size = chance * (1 - chance) / stats.uniform(0, width).var() - 1
        return stats.beta(chance * size, (1 - chance) * size)

    for curve, prior in [
        (found.one_sided, lambda width: rectangle(chance, chance + width / 2)),
        (found.symmetric, lambda width: rectangle(chance - width / 2, chance + width / 2)),
        (found.beta, beta),
    ]:
        for point in (0, 30, 45, -1):
            expected = by_integration(*score, prior(curve.widths[point]))
            assert curve.log10_factors[point] == pytest.approx(expected, abs=1e-5)
            posterior = 0.9 * 10**expected / (0.9 * 10**expected + 0.1)
            assert curve.posterior_null[point] == pytest.approx(posterior, rel=1e-4)


@given(st.floats(0, 1), st.integers(1, 10**5), st.floats(0.001, 0.99))
@example(1, 5000, 0.001)
@example(0, 5000, 0.99)
@example(1, 1, 0.5)
@example(1, 10**9, 1 - 1e-9)
def test_no_prior_beats_the_smallest_factor(share, tests, chance):
    found = bayes_factors(round(share * tests), tests, chance)
    for curve in (found.one_sided, found.symmetric, found.beta):
        assert np.isfinite(curve.log10_factors).all()
        assert found.log10_smallest - 1e-5 <= curve.log10_smallest <= curve.log10_factors.min()
    assert found.symmetric.log10_factors[-1] == pytest.approx(found.log10_uniform)


def test_the_k_family_starts_from_the_uniform_prior():
    assert 10 ** log10_beta_factor(56, 87, 0.5, a=1, b=1) == pytest.approx(0.205023, abs=5e-7)


def test_a_point_alternative_is_a_likelihood_ratio():
    ratio = stats.binom.pmf(9, 24, 1 / 8) / stats.binom.pmf(9, 24, 0.5)
    assert 10 ** bayes_factors(9, 24, 1 / 8, point_rate=0.5).log10_point == pytest.approx(ratio)


def test_a_score_below_chance_supports_chance_against_recognition():
    assert bayes_factors(20, 100, 0.5).one_sided.log10_smallest > 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: bayes_factors(5, 10, 0.5, null_mass=1),
        lambda: bayes_factors(5, 10, 0.5, point_rate=60),
        lambda: bayes_factors(11, 10, 0.5),
        lambda: log10_point_factor(5, 10, 0.5, rate=-1),
        lambda: log10_rectangle_factor(5, 10, 0.5, low=0.6, high=0.6),
        lambda: log10_beta_factor(5, 10, 0.5, a=0, b=1),
    ],
)
def test_impossible_priors_and_counts_are_refused(call):
    with pytest.raises(SettingError, match="Give"):
        call()

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from brainrec.errors import SettingError
from brainrec.stats.planning import error_rates

TABLE_I = {
    100: ("0.0352", "0.9966", "0.9822"),
    10**4: ("0.00318", "0.9946", "0.9982"),
    10**6: ("2.57e-4", "0.9853", "0.9994"),
    10**7: ("7.55e-5", "0.9051", "0.9965"),
    10**8: ("2.25e-5", "0.0772", "0.5944"),
    150_000_000: ("1.81e-5", "0.0101", "0.2701"),
    10**9: ("6.72e-6", "3.63e-24", "1.87e-16"),
}


def classical_rejects(counts, tests, chance):
    return (
        np.minimum(binom.cdf(counts, tests, chance), binom.sf(counts - 1, tests, chance)) <= 0.025
    )


def bayesian_rejects(counts, tests, chance):
    return binom.pmf(counts, tests, chance) * (tests + 1) < 0.31


RULES = {"classical": classical_rejects, "bayesian": bayesian_rejects}


@pytest.mark.parametrize("tests", TABLE_I)
def test_dobynss_table_1(tests):
    errors = error_rates(tests, 0.5, rate=0.5002, alpha=0.01, threshold=1)
    found = (errors.bayesian.type_1, errors.classical.type_2, errors.bayesian.type_2)
    for value, exact in zip(found, map(Decimal, TABLE_I[tests]), strict=True):
        assert Decimal(value).quantize(exact) == exact


@given(st.integers(1, 300), st.integers(2, 50), st.sampled_from([0.51, 0.7, 1]))
def test_errors_equal_sums_over_every_count(tests, classes, rate):
    counts, chance = np.arange(tests + 1), 1 / classes
    errors = error_rates(tests, chance, rate=rate, threshold=0.31)
    for name, rule in RULES.items():
        rejected, found = rule(counts, tests, chance), getattr(errors, name)
        missed = ~rejected | (counts < tests * chance)
        assert found.type_1 == pytest.approx(binom.pmf(counts[rejected], tests, chance).sum())
        assert found.type_2 == pytest.approx(binom.pmf(counts[missed], tests, rate).sum())


@pytest.mark.parametrize(("chance", "looks"), [(0.5, 14), (0.3, 4), (0.05, 3)])
def test_optional_stopping_equals_following_every_sequence(chance, looks):
    hits = (np.arange(2**14)[:, None] >> np.arange(14) & 1).cumsum(axis=1)
    weights = chance ** hits[:, -1] * (1 - chance) ** (14 - hits[:, -1])
    sizes = 14 * np.arange(1, looks + 1) // looks
    errors = error_rates(14, chance, threshold=0.31, looks=looks)
    for name, rule in RULES.items():
        stopped = rule(hits[:, sizes - 1], sizes, chance).any(axis=1)
        assert getattr(errors, name).type_1_stopping == pytest.approx(weights[stopped].sum())


def test_five_looks_at_a_large_study_give_the_normal_theorys_14_percent():
    errors = error_rates(10**6, 0.5, looks=5)
    assert errors.classical.type_1_stopping == pytest.approx(0.142, abs=0.001)


def test_looking_inflates_the_classical_error_but_the_bayesian_stays_below_its_threshold():
    errors = error_rates(1000, 0.25, threshold=0.05, looks=200)
    assert errors.classical.type_1_stopping > 0.25
    assert errors.bayesian.type_1 < errors.bayesian.type_1_stopping < 0.05


def test_a_factor_of_exactly_one_is_no_rejection():
    assert error_rates(1, 0.5, threshold=1).bayesian.type_1 == 0


@pytest.mark.parametrize("wrong", [{"looks": 11}, {"threshold": 10}, {"rate": 0.4}], ids=str)
def test_nonsense_is_refused_by_name(wrong):
    with pytest.raises(SettingError, match=f"^{next(iter(wrong))} is"):
        error_rates(10, 0.5, **wrong)

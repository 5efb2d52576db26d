import csv
import math
from decimal import Decimal, localcontext
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from brainrec.errors import SettingError
from brainrec.stats.extreme import extreme_distribution, extreme_statistic

TABLE = Path(__file__).with_name("extreme_statistic.tsv")
ROWS = list(csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t"))


def as_printed(correct, tests, classes, recipes):
    """Equations 3 to 6 typed as they stand, in 400 digits."""
    with localcontext(prec=400):
        ways = [math.comb(tests, k) * (classes - 1) ** (tests - k) for k in range(tests + 1)]
        below = [(Decimal(w) / classes**tests) ** recipes for w in accumulate(ways, initial=0)]
        pmf = [high - low for low, high in pairwise(below)]
        mean = sum(k * p for k, p in enumerate(pmf))
        sd = sum((k - mean) ** 2 * p for k, p in enumerate(pmf)).sqrt()
        log10_p = (1 - below[correct]).log10()
    return float(mean), float(sd), float(log10_p), [float(p) for p in pmf]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["experiment"])
def test_tables_1_and_2(row):
    correct, tests, classes, recipes = (
        int(row[key]) for key in ("correct", "tests", "classes", "recipes")
    )
    found = extreme_statistic(correct, tests, 1 / classes, recipes)
    for name, value in vars(found).items():
        assert value == pytest.approx(float(row[f"exact_{name}"]), rel=1e-8)


def test_our_copy_of_the_tables_is_the_shared_one(shared):
    assert TABLE.read_text() == (shared / "published" / TABLE.name).read_text()


@given(st.floats(0, 1), st.integers(1, 100), st.integers(2, 200), st.integers(0, 15))
@example(1, 8, 2, 5)
@example(0.02, 100, 2, 0)
def test_equations_3_to_6_in_high_precision(share, tests, classes, digits):
    correct, recipes = round(share * tests), 10**digits
    mean, sd, log10_p, pmf = as_printed(correct, tests, classes, recipes)
    found = extreme_statistic(correct, tests, 1 / classes, recipes)
    assert (found.mean, found.sd) == pytest.approx((mean, sd), rel=1e-9, abs=1e-150)
    assert found.log10_p == pytest.approx(log10_p, rel=1e-9, abs=1e-300)
    assert extreme_distribution(tests, 1 / classes, recipes) == pytest.approx(pmf, abs=1e-11)


def test_p_far_below_the_smallest_float():
    assert extreme_statistic(5000, 5000, 0.001, 10**7).log10_p == pytest.approx(7 - 15000)


def test_one_recipe_on_a_hundred_million_trials_gives_dobynss_z():
    found = extreme_statistic(52_263_471, 104_490_000, 0.5, 1)
    assert found.mean == pytest.approx(52_245_000, abs=0.01)
    assert found.z == pytest.approx(3.614, abs=5e-4)


def test_a_search_certain_to_score_perfectly_has_no_z():
    found = extreme_statistic(2, 2, 0.5, 21_000)
    assert (found.mean, found.sd, found.z, found.log10_p) == (2, 0, None, 0)


def test_dependent_test_samples_get_a_mean_but_no_p():
    found = extreme_statistic(15, 24, 1 / 8, 1_470_000, independent=False)
    assert found.log10_p is None
    assert found.mean == pytest.approx(13.0146011)


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ((11, 10, 0.5, 1), "correct"),
        ((-1, 10, 0.5, 1), "correct"),
        ((0.88, 100, 0.5, 1), "correct"),
        ((0, 0, 0.5, 1), "tests"),
        ((0, 10**12, 0.5, 1), "tests"),
        ((5, 10, 1, 1), "chance"),
        ((5, 10, math.nan, 1), "chance"),
        ((5, 10, 0.5, 0), "recipes"),
    ],
)
def test_nonsense_is_refused_by_name(arguments, culprit):
    with pytest.raises(SettingError, match=f"^{culprit} is"):
        extreme_statistic(*arguments)

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from brainrec.errors import SettingError
from brainrec.stats.extreme import extreme_statistic
from brainrec.stats.permutation import log10_bound
from brainrec.stats.planning import count_needed, plan_study


@given(st.integers(1, 120), st.integers(2, 100), st.integers(0, 20), st.sampled_from([0.05, 1e-3]))
@example(100, 100, 20, 0.05)
@example(4, 2, 3, 0.05)
def test_the_count_needed_is_the_first_significant_one(tests, classes, digits, alpha):
    design = (tests, 1 / classes, 3 * 10**digits)
    significant = (
        count
        for count in range(tests + 1)
        if extreme_statistic(count, *design).log10_p <= math.log10(alpha)
    )
    assert count_needed(*design, alpha=alpha) == next(significant, None)


def test_the_proven_count_is_the_first_that_the_bound_covers():
    plan = plan_study(classes=8, tests_per_class=3, recipes=21_000)
    design = (21_000, np.arange(24) % 8, np.zeros(24, int), False)
    before, at = (10 ** log10_bound(plan.count_proven + step, *design) for step in (-1, 0))
    assert at <= 0.05 < before
    assert (plan.power, plan.classes_needed) == (None, None)


def test_suppess_eight_images_needed_a_perfect_score():
    plan = plan_study(classes=8, tests_per_class=1, recipes=95_550, rate=0.9)
    assert plan.count_needed == 8
    assert plan.power == pytest.approx(0.9**8)
    assert plan.best_by_luck == pytest.approx(6.2825911)


def test_level_and_power_hold_for_simulated_guessers():
    plan = plan_study(classes=4, tests_per_class=10, recipes=50, rate=0.5)
    rng = np.random.default_rng(0)
    by_luck = rng.binomial(40, 0.25, (20_000, 50)).max(axis=1)
    assert (by_luck >= plan.count_needed).mean() <= 0.05 < (by_luck >= plan.count_needed - 1).mean()
    found = rng.binomial(40, 0.5, 20_000) >= plan.count_needed
    assert found.mean() == pytest.approx(plan.power, abs=0.01)


@pytest.mark.parametrize("size", ["tests_per_class", "classes"])
@pytest.mark.parametrize(
    "design",
    [
        {"classes": 2, "tests_per_class": 4, "recipes": 1, "rate": 0.65},
        {"classes": 8, "tests_per_class": 1, "recipes": 21_000, "rate": 0.4},
    ],
)
def test_power_stays_at_the_target_from_the_size_needed(design, size):
    needed = getattr(plan_study(**design), f"{size}_needed")
    powers = [plan_study(**design | {size: needed + step}).power for step in range(-1, 12)]
    assert powers[0] < 0.8 <= min(powers[1:])


def test_too_few_relabellings_can_never_be_significant():
    # The binomial gives 3 of 3 a p of 1/27, but there are only 6 relabellings.
    plan = plan_study(classes=3, tests_per_class=1, recipes=1, rate=1)
    assert (plan.count_needed, plan.power, plan.tests_per_class_needed) == (None, 0, 2)
    assert plan_study(classes=2, tests_per_class=3, recipes=1).count_needed == 6


def test_a_hopeless_effect_has_no_size():
    plan = plan_study(classes=2, tests_per_class=9, recipes=1, rate=0.5001)
    assert plan.tests_per_class_needed is None


@pytest.mark.parametrize(
    "wrong",
    [{"rate": 0.25}, {"rate": 60}, {"classes": 1}, {"alpha": 5}, {"target_power": 80}],
    ids=str,
)
def test_nonsense_is_refused_by_name(wrong):
    with pytest.raises(SettingError, match=f"^{next(iter(wrong))} is"):
        plan_study(**{"classes": 4, "tests_per_class": 5, "recipes": 10} | wrong)


def test_whole_numbers_may_be_floats():
    plan = plan_study(classes=8.0, tests_per_class=3.0, recipes=1e7, rate=0.5)
    assert plan == plan_study(classes=8, tests_per_class=3, recipes=10**7, rate=0.5)

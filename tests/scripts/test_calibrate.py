"""A small, seeded run of the calibration. It catches gross faults only."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import binom

from scripts.calibrate.__main__ import (
    HEADER,
    on_noise,
    power_beside_odd_even,
    table_line,
    with_line,
    with_signal,
)
from scripts.calibrate.designs import TABLES

ROWS = TABLES["search"]
BY_NAME = {row.name: row for row in ROWS}
REFUSED = ("blocks", "fixed-order")
VALID = [name for name in BY_NAME if name not in REFUSED]
STUDIES = 16


@cache
def null(name):
    return on_noise(BY_NAME[name], STUDIES)


@pytest.mark.parametrize("name", VALID)
def test_false_positives_are_within_sampling_error_of_5_percent(name):
    assert null(name).refused == 0
    assert null(name).false_positives <= binom.isf(0.001, STUDIES, 0.05) / STUDIES


def test_over_all_designs_noise_gives_at_most_5_percent_and_a_held_out_rate_at_chance():
    assert np.mean([null(name).false_positives for name in VALID]) <= 0.05
    assert np.mean([null(name).held_out - null(name).chance for name in VALID]) <= 0.01


def test_so_does_the_default_over_all_designs():
    nulls = [on_noise(row, 4) for row in TABLES["default"] if row.name not in REFUSED]
    assert not any(each.refused for each in nulls)
    assert sum(4 * each.false_positives for each in nulls) <= binom.isf(0.01, 4 * len(nulls), 0.05)
    assert abs(np.mean([each.held_out - each.chance for each in nulls])) <= 0.02


@pytest.mark.parametrize("name", ["fives", "mix"])
def test_the_same_noise_fools_a_careless_split(name):
    row = BY_NAME[name]
    assert on_noise(replace(row, split=row.careless), STUDIES).false_positives > 0.4


@pytest.mark.parametrize("name", REFUSED)
def test_confounded_designs_are_refused(name):
    assert table_line(BY_NAME[name], 5).startswith(f"| {BY_NAME[name].title} | 5 | 100.0% |")


def test_a_weak_signal_is_found_and_its_rate_is_covered():
    found = with_signal(BY_NAME["rounds"], 40)
    assert found.power > 0.25
    assert abs(found.error) <= 0.03
    assert found.coverage >= 0.93
    assert min(power_beside_odd_even(replace(BY_NAME["rounds"], signal=1), 10)) >= 0.9


def test_on_shuffled_trials_the_defaults_rate_is_that_on_fresh_ones():
    found = with_signal(TABLES["default"][2], 10)
    assert abs(found.error) <= 0.04
    assert found.coverage >= 0.9


def test_one_designs_line_is_replaced_and_the_rest_of_the_page_stays():
    first, second = (f"| {row.title} | old |" for row in ROWS[:2])
    page = f"Before\n{HEADER.format('search')}\n{first}\n{second}\n\nAfter\n"
    assert with_line(page, "search", first.replace("old", "new")) == page.replace(
        "| old", "| new", 1
    )

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brainrec as br
from brainrec.analyses.analyze import searches_of
from brainrec.analyses.refinement import _finer
from brainrec.errors import SettingError
from tests import naive
from tests.studies import random_study

GRID = br.Grid(
    sensors=["C3", "C4-T6"], low_hz=[0, 2, 6], width_hz=[4, 12], start_s=[0.1], end_s=[0.4, 1.0]
)
TRIALS, SPLIT = random_study(classes=8, tests_per_class=4, signal=0.25)


def finer_grid(grid, index, factor, rate_hz="auto"):
    (search,) = searches_of(TRIALS, SPLIT, grid, rate_hz)
    return _finer(search, index, factor).table


def around(grid, factor=2, **values):
    index = next(k for k in range(len(grid)) if values.items() <= vars(grid.recipe(k)).items())
    return finer_grid(grid, index, factor, "native")


def test_a_finer_grid_reaches_the_neighbours_and_one_step_past_an_edge():
    finer = around(GRID, sensor="C4-T6", low_hz=2, width_hz=12, end_s=0.4)
    assert finer.sensors == ("C4-T6",)
    assert finer.low_hz == (0, 1, 2, 4, 6)
    assert finer.width_hz == (4, 8, 12, 16, 20)
    assert finer.start_s == (0.1,)
    assert set(finer.windows["end_s"]) == {0.4, 0.7, 1.0}


def test_a_finer_grid_stops_at_zero_the_nyquist_frequency_and_the_epoch():
    finer = around(replace(GRID, width_hz=[20, 44]), low_hz=0, width_hz=44, end_s=1.0)
    assert (finer.low_hz, finer.width_hz, finer.end_s) == ((0, 1, 2), (20, 32, 44), (0.4, 0.7, 1))


def test_the_variations_axes_are_refined_too():
    grid = br.Grid(
        sensors=["C3"], max_sd=[1, 2], sines=[1, 4], lag_s=[0.1, 0.2], word_fraction=[0.5, 1]
    )
    finer = around(grid, 3, max_sd=2, sines=1, lag_s=0.1, word_fraction=1)
    assert finer.sines == (1, 2, 3, 4)
    assert (max(finer.max_sd), min(finer.lag_s), max(finer.word_fraction)) == (3, 0, 1.5)


@given(st.integers(0, len(GRID) - 1), st.integers(2, 5))
def test_a_finer_grid_can_be_searched_and_holds_its_centre(index, factor):
    finer = finer_grid(GRID, index, factor)
    assert GRID.recipe(index) in map(finer.recipe, range(len(finer)))
    assert searches_of(TRIALS, SPLIT, finer)[0].blocks()


def test_refining_raises_the_rate_and_leaves_the_p_value():
    result = br.analyze(TRIALS, SPLIT, GRID, permutations=199, jobs=1)
    refined = br.refine(TRIALS, SPLIT, result, jobs=1)
    assert refined.exploratory and refined.p_value == result.permutation.p_value
    assert refined.best.correct > refined.coarse.correct == result.best.correct
    predicted = naive.predictions(TRIALS, SPLIT, refined.best.recipe.grid())
    assert np.sum(predicted == SPLIT.test_labels) == refined.best.correct
    first, second = refined.rounds
    assert first.correct <= second.correct == refined.best.correct
    assert refined.recipes == first.recipes + second.recipes


def test_refining_keeps_the_coarse_searchs_rate():
    trials, split = random_study(rate_hz=400)
    result = br.analyze(trials, split, GRID, permutations=0, jobs=1)
    refined = br.refine(trials, split, result, rounds=1, jobs=1)
    predicted = naive.predictions(trials, split, refined.best.recipe.grid(), factor=4)
    assert np.sum(predicted == split.test_labels) == refined.best.correct
    assert refined.p_value is None


def test_refusals():
    result = br.analyze(TRIALS, SPLIT, GRID, permutations=0, jobs=1)
    with pytest.raises(SettingError, match="factor is 1"):
        br.refine(TRIALS, SPLIT, result, factor=1)
    with pytest.raises(SettingError, match="another split"):
        br.refine(*random_study(), result)

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from brainrec import BrainrecError, Grid, analyze
from tests.studies import random_study

AXES = {
    "sensors": ["C3", "C4-T6"],
    "low_hz": [0.5, 1],
    "width_hz": [10, 20, 5],
    "start_s": [0.1, 0.6],
    "end_s": [0.6, 1],
}


def test_recipes_come_in_order_without_backward_windows():
    grid = Grid(**AXES)
    expected = [row for row in product(*AXES.values()) if row[-1] > row[-2]]
    result = analyze(*random_study(), grid, permutations=0)
    table = replace(result, counts=np.arange(len(grid))).surface
    assert list(table) == ["sensor", "low_hz", "width_hz", "start_s", "end_s", "correct"]
    assert [tuple(row) for row in table.to_numpy()] == [(*r, k) for k, r in enumerate(expected)]
    recipes = map(grid.recipe, range(len(grid)))
    assert [(r.sensor, r.low_hz, r.width_hz, r.start_s, r.end_s) for r in recipes] == expected


def test_every_axis_multiplies_r_and_a_repeated_value_does_not():
    assert len(Grid(**AXES, max_sd=[1, 2, 2.0])) == 2 * len(Grid(**AXES)) == 72


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sensors": []}, "no sensors"),
        ({"low_hz": [-1]}, "low_hz"),
        ({"width_hz": [0]}, "width_hz"),
        ({"end_s": [np.nan]}, "end_s"),
        ({"end_s": ["late"]}, "list of numbers"),
        ({"end_s": [0.05]}, "empty"),
        ({"sines": [3]}, "or else sines"),
        ({"width_hz": []}, "low_hz and width_hz"),
        ({"low_hz": [], "width_hz": [], "sines": [1.5]}, "whole"),
        ({"order": 0}, "order"),
        ({"low_hz": range(2000), "width_hz": range(1, 2000)}, "combinations"),
        ({"max_sd": range(1, 999), "low_hz": range(999), "width_hz": range(1, 999)}, "limit"),
    ],
)
def test_bad_axes_are_refused(change, message):
    with pytest.raises(BrainrecError, match=message):
        Grid(**AXES | change)

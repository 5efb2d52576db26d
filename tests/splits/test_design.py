from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import chi2, chi2_contingency

from brainrec.arrays import connected
from brainrec.splits.design.across import shared_order
from brainrec.splits.design.clustering import _chance_within, _mix_p, renumber
from brainrec.splits.design.order import places_in_list
from brainrec.splits.design.within import examine
from tests.orders import lose, rounds, shuffled


@pytest.mark.parametrize("order", [rounds, shuffled])
@pytest.mark.parametrize(("classes", "repeats"), [(2, 20), (3, 6), (8, 36), (24, 6), (40, 2)])
def test_a_shuffled_study_is_not_refused_and_seldom_needs_a_precaution(order, classes, repeats):
    rng = np.random.default_rng(0)
    runs = np.arange(classes * repeats) * 2 // (classes * repeats)
    designs = [examine(order(rng, classes, repeats), runs) for _ in range(100)]
    assert not any(design.confound for design in designs)
    assert sum(d.clusters.max() + 1 < len(runs) or d.strata.any() for d in designs) <= 3


@pytest.mark.parametrize(("classes", "repeats"), [(2, 10), (3, 2), (5, 1), (24, 1), (12, 4)])
def test_sessions_shuffled_apart_share_no_order(classes, repeats):
    rng = np.random.default_rng(0)
    for _ in range(100):
        sessions = [rounds(rng, classes, repeats) for _ in range(6)]
        assert shared_order(sessions[:3], sessions[3:]) is None


def test_places_in_a_list_are_found_across_lost_trials():
    rng = np.random.default_rng(0)
    rows = lose(rng, np.arange(600), 0.03)
    places = places_in_list(np.tile(rounds(rng, 20, 5), 6)[rows])
    assert len(set(zip(places, rows % 100, strict=True))) == len(set(places)) < 140


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), min_size=1, max_size=30))
def test_connected_parts_equal_scipys(edges):
    ends = tuple(np.array(edges).T)
    expected = connected_components(coo_array((np.ones(len(edges)), ends), (20, 20)))[1]
    assert np.array_equal(renumber(connected(*ends, 20)), renumber(expected))


@pytest.mark.parametrize("reach", [1, 2, 4, 8])
def test_the_chance_of_a_short_gap_equals_enumeration(reach):
    expected = [
        np.mean([b - a <= reach for rows in combinations(range(11), n) for a, b in pairwise(rows)])
        for n in (3, 8)
    ]
    assert _chance_within(reach, np.array([3, 8])) == pytest.approx(expected)


def test_the_test_of_the_mix_equals_pearsons():
    labels, parts = np.random.default_rng(0).integers([[4], [3]], size=(2, 60))
    table = chi2_contingency(np.histogram2d(labels, parts, bins=(4, 3))[0])
    assert _mix_p(labels, parts) == pytest.approx(chi2.sf(table.statistic * 59 / 60, table.dof))

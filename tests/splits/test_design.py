import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from brainrec.arrays import connected, renumber
from brainrec.splits.design import AFTER, BEFORE, RUN, TIME, examine
from brainrec.splits.order import NOTHING, UNKNOWN, places_in_list
from brainrec.splits.study import Study
from tests.orders import labelled, lose, rounds, shuffled


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def design_of(labels, across=False, **facts):
    return examine(Study.of(labelled(labels, **facts)), np.ones(len(labels), bool), across=across)


def guards(design):
    return {guard.name for guard in design.guards}


@pytest.mark.parametrize(("classes", "repeats"), [(2, 20), (3, 6), (8, 36), (24, 6), (40, 2)])
def test_a_shuffled_study_is_not_refused_and_seldom_needs_a_guard(rng, classes, repeats):
    runs = np.arange(classes * repeats) * 2 // (classes * repeats)
    designs = [design_of(shuffled(rng, classes, repeats), runs=runs) for _ in range(100)]
    assert not any(design.confound for design in designs)
    assert sum(d.units.max() + 1 < len(runs) or bool(d.guarded) for d in designs) <= 3


@pytest.mark.parametrize(("classes", "repeats"), [(2, 20), (3, 6), (8, 36), (24, 6), (40, 2)])
def test_shuffled_rounds_are_refused_only_by_rare_bad_luck(rng, classes, repeats):
    assert sum(bool(design_of(rounds(rng, classes, repeats)).confound) for _ in range(100)) <= 1


@pytest.mark.parametrize(("classes", "repeats"), [(2, 10), (3, 4), (5, 1), (24, 1), (12, 4)])
def test_sessions_shuffled_apart_share_no_order(rng, classes, repeats):
    subjects = np.repeat(np.arange(6), classes * repeats)
    for _ in range(40):
        design = design_of(rounds(rng, classes, 6 * repeats), across=True, subjects=subjects)
        assert not (design.confound or design.scattered)


def test_labels_are_exchanged_only_after_the_same_stimulus_where_that_tells(rng):
    labels = np.cumsum(rng.integers(1, 4, 240)) % 4
    design = design_of(labels)
    assert guards(design) == {BEFORE}
    assert len(set(zip(design.strata[1:], labels[:-1], strict=True))) == len(set(design.strata[1:]))


def test_a_trial_after_a_lost_one_is_exchanged_with_none_where_that_one_tells(rng):
    shown = lose(rng, np.arange(300), 0.2)
    design = design_of(rounds(rng, 2, 150)[shown], onsets_s=2.0 * shown)
    assert np.array_equal(design.strata[1:] < 0, np.diff(shown) > 1)


def test_the_stimulus_after_counts_only_if_it_reaches_into_the_epoch(rng):
    labels = rounds(rng, 2, 200)
    assert AFTER not in guards(design_of(labels, onsets_s=2.0 * np.arange(400)))
    assert AFTER in guards(design_of(labels, onsets_s=0.6 * np.arange(400)))


def test_where_repeats_are_favoured_the_stimulus_before_is_guarded_first(rng):
    firsts = []
    for _ in range(20):
        steps = (rng.random(300) > 0.4) * rng.integers(1, 6, 300)
        firsts += [guard.name for guard in design_of(np.cumsum(steps) % 6).guards[:1]]
    assert firsts.count(BEFORE) >= 15
    assert AFTER not in firsts


def test_a_mix_that_changes_is_guarded_by_run_or_else_by_time(rng):
    labels = np.concatenate([shuffled(rng, 2, mix) for mix in ([50, 10], [10, 50], [50, 10])])
    assert RUN in guards(design_of(labels, runs=np.arange(180) // 60))
    assert TIME in guards(design_of(labels))


def test_a_block_is_one_unit_even_beside_another_of_its_class(rng):
    design = design_of(np.repeat(shuffled(rng, 2, 10), 10))
    assert np.array_equal(design.units, np.arange(200) // 10)


def test_neighbours_are_unknown_after_a_gap_and_absent_at_a_runs_start():
    facts = {"onsets_s": [0, 2, 4, 8, 10, 0, 2], "runs": [0] * 5 + [1] * 2}
    order = Study.of(labelled([0, 1, 2, 1, 0, 2, 0], **facts)).order
    assert order.neighbours(1).tolist() == [NOTHING, 0, 1, UNKNOWN, 1, NOTHING, 2]
    assert order.neighbours(-2).tolist() == [2, UNKNOWN, 1, NOTHING, NOTHING, NOTHING, NOTHING]


def test_places_in_a_list_are_found_across_lost_trials(rng):
    rows = lose(rng, np.arange(600), 0.03)
    places = places_in_list(np.tile(rounds(rng, 20, 5), 6)[rows])
    assert len(set(zip(places, rows % 100, strict=True))) == len(set(places)) < 140


def test_a_shared_list_is_found_by_its_onsets_though_a_quarter_is_lost(rng):
    rows = lose(rng, np.arange(240), 0.25)
    facts = {"subjects": rows // 120, "onsets_s": 2.0 * (rows % 120)}
    design = design_of(np.tile(shuffled(rng, 6, 20), 2)[rows], **facts)
    assert np.array_equal(renumber(design.units), renumber(rows % 120))
    assert not design_of(shuffled(rng, 6, 40)[rows], **facts).scattered


def test_regular_pauses_are_not_taken_for_lost_trials(rng):
    design = design_of(rounds(rng, 2, 100), onsets_s=np.cumsum(np.tile([6.0, 3.0], 100)))
    assert not design.confound
    assert (design.strata >= 0).all()


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), min_size=1, max_size=30))
def test_connected_parts_equal_scipys(edges):
    ends = tuple(np.array(edges).T)
    expected = connected_components(coo_array((np.ones(len(edges)), ends), (20, 20)))[1]
    assert np.array_equal(renumber(connected(*ends, 20)), renumber(expected))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brainrec as br
from brainrec.errors import DesignError, SettingError
from tests.orders import labelled, lose, rounds, shuffled


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sides(fold):
    return np.concatenate(fold.train), np.concatenate(fold.tests)


def assert_held_out(split, groups):
    for fold in (*split.folds, *split.chain.folds):
        train, tests = sides(fold)
        assert not set(groups[train]) & set(groups[tests])


def test_every_trial_is_tested_once_after_training_on_all_the_others(rng):
    split = br.cross_validated(labelled(shuffled(rng, 12, 10)))
    assert sorted(np.concatenate(split.tests)) == list(range(120))
    assert [len(sides(fold)[0]) for fold in split.folds] == [96] * 5


def test_the_chain_learns_only_from_the_folds_before(rng):
    split = br.cross_validated(labelled(shuffled(rng, 12, 10)))
    seen = set(sides(split.folds[0])[1])
    for fold in split.chain.folds:
        train, tests = sides(fold)
        assert set(train) == seen
        seen |= set(tests)
    assert len(seen) == 120


def test_rounds_are_held_out_whole(rng):
    assert_held_out(br.cross_validated(labelled(rounds(rng, 24, 6))), np.arange(144) // 24)


def test_blocks_and_places_in_a_list_are_held_out_whole(rng):
    blocks = br.cross_validated(labelled(np.repeat(shuffled(rng, 2, 10), 10)))
    assert_held_out(blocks, np.arange(200) // 10)
    assert_held_out(
        br.cross_validated(labelled(np.tile(shuffled(rng, 4, 10), 5))), np.arange(200) % 40
    )


def test_a_category_is_tested_on_items_that_it_did_not_learn_from(rng):
    items = shuffled(rng, 20, 6)
    trials = labelled(items % 2, items=items)
    assert_held_out(br.cross_validated(trials), items)
    assert "about these stimuli" in br.cross_validated(trials, by="trials").notices[-1]


def test_subjects_who_share_items_get_the_same_folds_whatever_their_order(rng):
    tested = []
    for items in (shuffled(rng, 24, 5), shuffled(rng, 24, 5)):
        chain = br.cross_validated(labelled(items % 2, items=items)).chain
        tested.append(items[np.concatenate(chain.tests)])
    assert np.array_equal(*tested)


def test_blocks_that_share_their_items_speak_of_these_stimuli(rng):
    labels = np.repeat(shuffled(rng, 2, 20), 5)
    split = br.cross_validated(labelled(labels, items=labels + 2 * rng.integers(15, size=200)))
    assert_held_out(split, np.arange(200) // 5)
    assert "about these stimuli" in split.notices[-1]


@pytest.mark.parametrize("by", ["runs", "subjects"])
def test_runs_or_subjects_are_held_out_on_request(rng, by):
    groups = np.arange(144) // 24
    labels = np.concatenate([shuffled(rng, 3, 8) for _ in range(6)])
    split = br.cross_validated(labelled(labels, **{by: groups}), by=by)
    assert_held_out(split, groups)
    assert len(split.tests) == 144


def test_by_time_the_earlier_trials_train_for_the_later(rng):
    split = br.cross_validated(labelled(shuffled(rng, 2, 50)), by="time")
    assert all(train.max() < tests.min() for train, tests in map(sides, split.folds))
    assert len(split.tests) == 80


def test_each_subject_learns_from_their_own_trials(rng):
    subjects = np.arange(120) // 40
    labels = np.concatenate([shuffled(rng, 4, 10) for _ in range(3)])
    split = br.cross_validated(labelled(labels, subjects=subjects))
    assert all(len(set(subjects[np.concatenate(sides(fold))])) == 1 for fold in split.folds)


def test_no_training_epoch_shares_a_sample_with_a_test_epoch(rng):
    onsets_s = 0.3 * np.arange(200)
    split = br.cross_validated(labelled(shuffled(rng, 2, 100), onsets_s=onsets_s))
    for train, tests in map(sides, (*split.folds, *split.chain.folds)):
        assert np.abs(onsets_s[train][:, None] - onsets_s[tests]).min() > 0.9 + 1e-6


def test_every_class_with_two_trials_is_kept(rng):
    labels = lose(rng, rounds(rng, 100, 2), 0.15)
    split = br.cross_validated(labelled(labels))
    assert {int(name) for name in split.classes} == set(np.flatnonzero(np.bincount(labels) == 2))


def test_a_class_with_a_run_of_its_own_is_left_out(rng):
    labels = np.concatenate([np.full(10, 9), rounds(rng, 5, 10)])
    assert br.cross_validated(labelled(labels, runs=labels == 9)).left_out == ("9",)


def test_many_rounds_go_to_the_folds_whole_and_in_two_turns(rng):
    split = br.cross_validated(labelled(rounds(rng, 4, 30)))
    assert sorted(sides(split.folds[1])[1]) == [*range(12, 24), *range(72, 84)]


@pytest.mark.parametrize(
    ("labels", "options", "error", "message"),
    [
        (np.repeat([0, 1], 20), {}, DesignError, "one block each"),
        (np.tile([0, 1], 20), {}, DesignError, "one fixed order"),
        ([0, 0, 0], {}, DesignError, "only the class '0'"),
        ([0, 1, 1, 0], {"by": "run"}, SettingError, "Did you mean 'runs'"),
        ([0, 1, 1, 0], {"by": "items"}, SettingError, "need two or more items"),
        ([0, 1, 1, 0], {"folds": 1}, SettingError, "folds is 1"),
    ],
)
def test_bad_input_gets_one_clear_error(labels, options, error, message):
    with pytest.raises(error, match=message):
        br.cross_validated(labelled(labels), **options)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    classes=st.integers(1, 9),
    length=st.integers(1, 60),
    streak=st.sampled_from([1, 1, 2, 5]),
    times=st.integers(1, 6),
    one_list=st.booleans(),
    lost=st.sampled_from([0, 0.03, 0.3]),
    column=st.sampled_from(["runs", "subjects", "conditions", "items"]),
    by=st.sampled_from(["auto", "auto", "trials", "runs", "items", "subjects", "time"]),
    period_s=st.sampled_from([None, 0.25, 2]),
    override=st.booleans(),
)
def test_any_study_is_folded_soundly_or_refused(
    seed, classes, length, streak, times, one_list, lost, column, by, period_s, override
):
    rng = np.random.default_rng(seed)
    lists = rng.integers(classes, size=(1 if one_list else times, length))
    labels = np.repeat(np.broadcast_to(lists, (times, length)).ravel(), streak)
    rows = np.union1d(0, lose(rng, np.arange(len(labels)), lost))
    facts = {column: rows // (length * streak), "onsets_s": period_s and period_s * rows}
    if column == "items":
        facts["items"] = labels[rows] * 8 + rng.integers(8, size=len(rows))
    trials = labelled(labels[rows], **facts)
    try:
        split = br.cross_validated(trials, by=by, allow_confounded=override)
    except br.BrainrecError:
        return
    assert_held_out(split, rows)
    for each in (split, split.chain):
        tested = np.concatenate(each.tests)
        assert len(set(tested)) == len(tested) == len(each.relabelling.strata)
        assert np.array_equal(trials.labels[tested], np.array(split.classes)[each.test_labels])


def test_subjects_who_had_one_order_lend_nothing_about_classes_held_out(rng):
    def lends(orders):
        trials = labelled(np.concatenate(orders), subjects=np.arange(120) // 40)
        return br.cross_validated(trials, by="classes").lends

    assert lends([rng.permutation(40) for _ in range(3)])
    assert not lends([rng.permutation(40)] * 3)


def test_an_alternation_is_refused_however_its_trials_were_lost(rng):
    for _ in range(60):
        kept = np.flatnonzero(rng.random(120) > 0.3)
        with pytest.raises(DesignError, match="fixed order"):
            br.cross_validated(labelled(kept % 2, onsets_s=kept + 1.0))

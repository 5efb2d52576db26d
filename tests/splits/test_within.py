from collections import Counter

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


def assert_sound(trials, split):
    """Every average has one class and one subject's trials, and no trial is used twice."""
    used = np.concatenate([split.train_trials, *split.tests])
    assert len(set(used)) == len(used)
    for fold in split.folds:
        assert [set(trials.labels[rows]) for rows in fold.train] == [{c} for c in split.classes]
    found = [set(trials.labels[rows]) for rows in split.tests]
    assert found == [{split.classes[label]} for label in split.test_labels]
    assert (
        len(split.relabelling.strata)
        == len(split.relabelling.units(split.test_labels))
        == len(split.tests)
    )
    assert 0 < split.chance <= 1


def assert_sizes_say_nothing(split):
    """Within a stratum, every class has test samples of the same sizes."""
    strata, lengths = split.relabelling.strata, np.array([len(rows) for rows in split.tests])
    for stratum in set(strata):
        labels, own = split.test_labels[strata == stratum], lengths[strata == stratum]
        assert len({tuple(sorted(own[labels == label])) for label in set(labels)}) == 1


def sizes(split):
    return set(Counter(split.test_labels.tolist()).values()), {len(rows) for rows in split.tests}


@pytest.mark.parametrize(
    ("classes", "repeats", "tests_per_class", "trials_per_test"),
    [(100, 10, 1, 5), (8, 24, 4, 3), (2, 45, 22, 1), (2, 90, 15, 3), (20, 5, 2, 1), (3, 2, 1, 1)],
)
def test_there_are_30_or_more_equal_test_samples_where_the_trials_allow(
    rng, classes, repeats, tests_per_class, trials_per_test
):
    trials = labelled(shuffled(rng, classes, repeats))
    split = br.within_subject(trials)
    assert_sound(trials, split)
    assert sizes(split) == ({tests_per_class}, {trials_per_test})
    assert len(split.train_trials) == len(trials) - sum(map(len, split.tests))


def test_tests_take_at_most_half_of_the_smallest_class(rng):
    split = br.within_subject(labelled(shuffled(rng, 2, [100, 21])))
    assert sizes(split) == ({10}, {1})
    assert [len(rows) for rows in split.folds[0].train] == [90, 11]


@pytest.mark.parametrize(("asked", "expected"), [(2, ({2}, {3})), ("single", ({6}, {1}))])
def test_the_number_of_test_samples_can_be_set(rng, asked, expected):
    trials = labelled(rounds(rng, 40, 12))
    assert sizes(br.within_subject(trials, tests_per_class=asked)) == expected


def test_the_seed_decides_the_split(rng):
    trials = labelled(shuffled(rng, 8, 12))
    first, again, other = (br.within_subject(trials, seed=s).train_trials for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_class_with_two_trials_stays_and_one_with_a_single_trial_is_named(rng):
    split = br.within_subject(labelled(shuffled(rng, 40, [2, 1, *[12] * 38])))
    assert split.left_out == ("1",)
    assert len(set(split.test_labels)) == 39
    assert "Left out '1'" in split.notices[0]


def test_a_class_that_lost_a_trial_or_is_one_of_few_stays(rng):
    assert not br.within_subject(labelled(shuffled(rng, 24, [5, *[6] * 23]))).left_out
    assert not br.within_subject(labelled(shuffled(rng, 3, [4, 40, 40]))).left_out


@pytest.mark.parametrize("lost", [0, 0.04])
def test_rounds_are_drawn_whole(rng, lost):
    labels, kept = rounds(rng, 40, 8), rng.random(320) >= lost
    split = br.within_subject(labelled(labels[kept]))
    drawn = np.bincount(np.flatnonzero(kept)[np.concatenate(split.tests)] // 40, minlength=8)
    assert np.minimum(drawn, 40 - drawn).max() <= (8 if lost else 0)


@pytest.mark.parametrize("lost", [0, 0.05])
def test_a_run_of_like_trials_stays_within_one_average(rng, lost):
    labels, kept = np.repeat(rounds(rng, 6, 8), 5), rng.random(240) >= lost
    trials, blocks = labelled(labels[kept]), np.flatnonzero(kept) // 5
    split = br.within_subject(trials)
    assert_sound(trials, split)
    averages = [set(blocks[rows]) for rows in (*split.folds[0].train, *split.tests)]
    assert sum(map(len, averages)) == len(set().union(*averages))
    assert_sizes_say_nothing(split)


def test_each_place_in_a_repeated_list_stays_within_one_average(rng):
    split = br.within_subject(labelled(np.tile(shuffled(rng, 4, 8), 5)))
    assert all(len(set(rows % 32)) * 5 == len(rows) for rows in split.tests)


@pytest.mark.parametrize("runs_given", [True, False])
@pytest.mark.parametrize("turns", [1, 2])
@pytest.mark.parametrize("classes", [2, 12])
def test_classes_nested_in_runs_are_relabelled_among_themselves(rng, runs_given, turns, classes):
    runs = np.repeat(np.arange(2 * turns), 48)
    labels = np.concatenate([shuffled(rng, classes, 48 // classes) for _ in range(2 * turns)])
    trials = labelled(labels + classes * (runs % 2), runs=runs if runs_given else None)
    split = br.within_subject(trials)
    lists = [runs[rows[0]] % 2 for rows in split.tests]
    strata = split.relabelling.strata
    assert len(set(zip(strata, lists, strict=True))) == len(set(strata))
    assert 1 / classes - 1e-9 < split.chance < 2 / classes
    assert not split.relabelling.independent(split.test_labels)
    assert "only among classes that came in like contexts" in split.hypothesis


def test_rounds_are_drawn_whole_within_each_list(rng):
    runs = np.arange(144) // 72
    split = br.within_subject(labelled(rounds(rng, 12, 12) + 12 * runs, runs=runs))
    assert set(np.bincount(np.concatenate(split.tests) // 12, minlength=12)) == {0, 12}


def test_runs_with_unlike_mixes_of_classes_give_each_class_the_same_runs(rng):
    mix = [5] * 6 + [1] * 6
    labels = np.concatenate([shuffled(rng, 12, counts) for counts in (mix, mix[::-1]) * 2])
    runs = np.repeat(np.arange(4), 36)
    split = br.within_subject(labelled(labels, runs=runs))
    for stratum in set(split.relabelling.strata):
        of_class = {}
        for k in np.flatnonzero(split.relabelling.strata == stratum):
            of_class.setdefault(split.test_labels[k], []).extend(runs[split.tests[k]])
        assert len({tuple(sorted(own)) for own in of_class.values()}) == 1


def test_runs_whose_classes_overlap_like_a_chain_are_not_refused(rng):
    labels = np.concatenate([(shuffled(rng, 8, 3) + 4 * run) % 24 for run in range(6)])
    split = br.within_subject(labelled(labels, runs=np.arange(144) // 24))
    assert len(split.classes) == 24
    assert len(set(split.test_labels)) == 24


def test_a_class_with_a_run_of_its_own_is_left_out(rng):
    labels = np.concatenate([np.full(10, 9), rounds(rng, 5, 10)])
    split = br.within_subject(labelled(labels, runs=labels == 9))
    assert (split.left_out, split.chance) == (("9",), 0.2)


def test_test_samples_are_alike_in_the_stimulus_before_where_that_tells_only_a_little(rng):
    guarded = 0
    for _ in range(10):
        labels = rounds(rng, 7, 20)
        split, before = br.within_subject(labelled(labels)), np.r_[-1, labels[:-1]]
        followed = {}
        samples = split.relabelling.strata, split.test_labels, split.tests
        for stratum, label, rows in zip(*samples, strict=True):
            followed.setdefault(stratum, {}).setdefault(label, []).extend(before[rows])
        guarded += all(len({(*sorted(b),) for b in own.values()}) == 1 for own in followed.values())
    assert guarded >= 7


def test_a_file_for_each_trial_is_no_nesting(rng):
    split = br.within_subject(labelled(shuffled(rng, 4, 16), runs=np.arange(64)))
    assert (split.chance, len(split.tests), split.notices) == (0.25, 32, ())


CONFOUNDED = {
    "one block each": [
        np.repeat(np.arange(24), 6),
        np.repeat([0, 1], 10),
        np.repeat([0, 1, 2], [20, 30, 10]),
    ],
    "one fixed order": [
        np.tile(np.arange(24), 2),
        np.tile([0, 1], 15),
        np.tile(np.repeat([2, 0, 1], 5), 8),
        np.tile(np.repeat([0, 1], 5), 14),
    ],
}


@pytest.mark.parametrize(
    ("cause", "labels"), [(c, each) for c in CONFOUNDED for each in CONFOUNDED[c]]
)
@pytest.mark.parametrize("make", [br.within_subject, br.odd_even])
def test_a_confounded_design_is_refused_with_its_cause_unless_overridden(make, cause, labels):
    with pytest.raises(DesignError, match=f"{cause}.*allow_confounded"):
        make(labelled(labels))
    split = make(labelled(labels), allow_confounded=True)
    assert cause in split.confounded
    assert split.notices[0].startswith("Every figure is confounded")


def test_a_confound_survives_lost_trials(rng):
    with pytest.raises(DesignError, match="one fixed order"):
        br.within_subject(labelled(lose(rng, np.tile(np.arange(24), 6), 0.1)))


def test_blurred_blocks_are_compared_only_with_their_neighbours_in_time(rng):
    blurred = np.argsort(np.arange(144) + 20 * rng.random(144)) // 6
    split = br.within_subject(labelled(blurred))
    times = np.array([rows.mean() for rows in split.tests])
    assert all(np.ptp(times[split.relabelling.strata == k]) < 30 for k in split.relabelling.strata)
    assert split.chance > 3 / 24


@pytest.mark.parametrize("subjects", [1, 5])
def test_a_short_alternation_is_refused(subjects):
    labels = np.tile([0, 1], 8 * subjects)
    with pytest.raises(DesignError, match="one fixed order"):
        br.within_subject(labelled(labels, subjects=np.arange(len(labels)) // 16))


@pytest.mark.parametrize("facts", [{"ordered": False}, {"averaged": np.full(40, 30)}])
def test_an_unknown_order_goes_unchecked_and_says_so(facts):
    split = br.within_subject(labelled(np.repeat([0, 1], 20), **facts))
    assert not split.order_checked
    assert "went unchecked" in split.notices[0]


def test_runs_count_even_if_the_order_is_unknown():
    labels = np.repeat(np.arange(8), 10)
    assert br.within_subject(labelled(labels, runs=labels // 4, ordered=False)).chance == 0.25
    with pytest.raises(DesignError, match="one block each"):
        br.within_subject(labelled(labels, runs=labels, ordered=False))


def test_several_subjects_have_their_own_prototypes_and_relabelling(rng):
    subjects = np.arange(144) // 48
    trials = labelled(np.concatenate([shuffled(rng, 8, 6) for _ in range(3)]), subjects=subjects)
    split = br.within_subject(trials)
    assert_sound(trials, split)
    for subject, fold in enumerate(split.folds):
        assert set(subjects[np.concatenate([*fold.train, *fold.tests])]) == {subject}
    assert split.relabelling.strata.tolist() == [subjects[rows[0]] for rows in split.tests]
    assert split.relabelling.together is None


@pytest.mark.parametrize("lost", [0, 0.02])
def test_subjects_given_one_list_are_split_and_relabelled_alike(rng, lost):
    rows = lose(rng, np.arange(480), lost)
    trials = labelled(np.tile(shuffled(rng, 12, 10), 4)[rows], subjects=rows // 120)
    split = br.within_subject(trials)
    assert_sound(trials, split)
    unit_at = {
        (place, unit)
        for test, unit in zip(split.tests, split.relabelling.together, strict=True)
        for place in rows[test] % 120
    }
    assert len(unit_at) == len(dict(unit_at))
    assert not set(dict(unit_at)) & set(rows[split.train_trials] % 120)


def test_odd_even_tests_the_even_rounds_and_warns_without_rounds(rng):
    split = br.odd_even(labelled(rounds(rng, 10, 6)))
    assert set(np.concatenate(split.tests) // 10) == {1, 3, 5}
    assert not split.notices
    assert "only for shuffled rounds" in br.odd_even(labelled(shuffled(rng, 10, 6))).notices[0]


@pytest.mark.parametrize(
    ("named", "taught"), [({"prototypes": [0, 1], "tests": [3]}, {0, 1}), ({"tests": 3}, {0, 1, 2})]
)
def test_by_run_uses_the_named_runs(rng, named, taught):
    runs = np.arange(128) // 32
    split = br.by_run(labelled(rounds(rng, 8, 16), runs=runs), **named)
    assert set(runs[split.train_trials]) == taught
    assert sorted(np.concatenate(split.tests)) == list(range(96, 128))


def test_by_run_draws_half_of_each_lists_runs(rng):
    runs = np.arange(128) // 32
    trials = labelled(rounds(rng, 8, 16) + 8 * (runs % 2), runs=runs)
    for seed in range(4):
        split = br.by_run(trials, seed=seed)
        tested = set(runs[np.concatenate(split.tests)])
        assert sorted(run % 2 for run in tested) == [0, 1]
        assert not tested & set(runs[split.train_trials])


def test_by_run_refuses_runs_of_one_list(rng):
    trials = labelled(np.tile(shuffled(rng, 8, 4), 4), runs=np.arange(128) // 32)
    with pytest.raises(DesignError, match="repeat one list"):
        br.by_run(trials)


@pytest.mark.parametrize(
    ("labels", "options", "error", "message"),
    [
        ([0, 0, 0], {}, DesignError, "only the class '0'"),
        ([0, 1, 1, 1], {}, DesignError, "Too few trials of '0'"),
        ([0, 1, 1, 0], {"tests_per_class": 2}, DesignError, "lower tests_per_class"),
        ([0, 1, 1, 0], {"tests_per_class": 0}, SettingError, "tests_per_class is 0"),
        ([0, 1, 1, 0], {"tests_per_class": 1.5}, SettingError, "tests_per_class is 1.5"),
        ([0, 1, 1, 0], {"seed": -1}, SettingError, "seed is -1"),
        ([0, 1, 1, 0], {"relabel": "sample"}, SettingError, "Did you mean 'samples'"),
    ],
)
def test_bad_input_gets_one_clear_error(labels, options, error, message):
    with pytest.raises(error, match=message):
        br.within_subject(labelled(labels), **options)


def test_shuffled_trials_keep_clusters_subjects_and_sizes(rng):
    trials = labelled(np.repeat(shuffled(rng, 4, 12), 5), subjects=np.arange(240) // 120)
    split = br.within_subject(trials, relabel="trials")
    moved = split.shuffled(rng)
    assert list(map(len, moved.tests)) == list(map(len, split.tests))
    assert any(len(set(trials.labels[rows])) > 1 for rows in moved.folds[0].train)
    for subject, fold in enumerate(moved.folds):
        averages = [*fold.train, *fold.tests]
        assert sorted(np.concatenate(averages)) == list(range(120 * subject, 120 * subject + 120))
        assert all(len(set(rows // 5)) * 5 == len(rows) for rows in averages)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    classes=st.integers(1, 9),
    length=st.integers(1, 60),
    streak=st.sampled_from([1, 1, 2, 5]),
    times=st.integers(1, 6),
    one_list=st.booleans(),
    lost=st.sampled_from([0, 0.03, 0.3]),
    kind=st.sampled_from(["within", "subjects within", "odd", "run", "subjects", "conditions"]),
    pool=st.booleans(),
    asked=st.sampled_from(["auto", "auto", "single", 1, 2]),
    relabel=st.sampled_from(
        ["auto", "auto", "samples", "classes", "classes_per_subject", "trials"]
    ),
    override=st.booleans(),
)
def test_any_study_is_split_soundly_or_refused(
    seed, classes, length, streak, times, one_list, lost, kind, pool, asked, relabel, override
):
    rng = np.random.default_rng(seed)
    lists = rng.integers(classes, size=(1 if one_list else times, length))
    labels = np.repeat(np.broadcast_to(lists, (times, length)).ravel(), streak)
    rows = np.union1d(0, lose(rng, np.arange(len(labels)), lost))
    part = rows // (length * streak)
    make, facts, named = {
        "within": (br.within_subject, {"runs": part}, {}),
        "subjects within": (br.within_subject, {"subjects": part}, {}),
        "odd": (br.odd_even, {}, {}),
        "run": (br.by_run, {"runs": part}, {}),
        "subjects": (br.across_subjects, {"subjects": part}, {"tests": range(1, times)}),
        "conditions": (
            br.across_conditions,
            {"subjects": part // 2, "conditions": part % 2},
            {"tests": 1},
        ),
    }[kind]
    if named:
        named |= {"prototypes": 0, "pool": pool}
    trials = labelled(labels[rows], **facts)
    try:
        split = make(
            trials, tests_per_class=asked, relabel=relabel, allow_confounded=override, **named
        )
    except br.BrainrecError:
        return
    assert_sound(trials, split)
    if split.relabelling.together is None and not split.relabelling.restriction:
        assert len(sizes(split)[0]) == 1
    moved = split.shuffled(rng)
    assert not set(moved.train_trials) & set(np.concatenate(moved.tests))


@pytest.mark.parametrize("seed", range(5))
def test_every_class_is_tested_on_the_same_share_of_each_run(seed):
    rng, runs = np.random.default_rng(seed), np.repeat([0, 1], 50)
    order = np.concatenate([rng.permutation(np.repeat([0, 1], n)) for n in ([29, 21], [21, 29])])
    trials = labelled(order, runs=runs)
    split = br.within_subject(trials, seed=seed)
    assert_sound(trials, split)
    in_second_run = np.array([runs[rows].sum() for rows in split.tests])
    first, second = (sorted(in_second_run[split.test_labels == label]) for label in (0, 1))
    assert first == second


@pytest.mark.parametrize("lost", [(5, 14), (0, 10), (9, 11)])
def test_a_short_fixed_order_is_refused_despite_lost_trials(lost):
    with pytest.raises(DesignError, match="fixed order"):
        br.within_subject(labelled(np.delete(np.tile([2, 0, 3, 1], 6), lost)))

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import brainrec as br
from brainrec.errors import DesignError, SettingError
from tests.orders import labelled, lose, rounds, shuffled

SUBJECTS = np.arange(288) // 48
GROUPS = {"prototypes": [0, 1, 2], "tests": [3, 4, 5]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def subjects_of(averages, subjects=SUBJECTS):
    return [set(subjects[rows]) for rows in averages]


@pytest.mark.parametrize(
    ("classes", "scheme", "strata", "units"),
    [(4, "classes_per_subject", 3, 3), (6, "classes", 1, 6)],
)
def test_whole_classes_are_relabelled_and_per_subject_if_fewer_than_5(
    rng, classes, scheme, strata, units
):
    split = br.across_subjects(
        labelled(rounds(rng, classes, 288 // classes), subjects=SUBJECTS), **GROUPS
    )
    assert (
        split.relabelling.scheme,
        len(set(split.relabelling.strata)),
        len(set(split.relabelling.units(split.test_labels))),
    ) == (scheme, strata, units)
    assert split.chance == pytest.approx(1 / classes)
    assert not split.relabelling.independent(split.test_labels)
    assert sorted(split.train_trials) == list(range(144))
    assert all(len(each) == 1 and each < {3, 4, 5} for each in subjects_of(split.tests))
    assert len(split.tests) >= 30


def test_pooling_makes_one_test_sample_per_class(rng):
    split = br.across_subjects(labelled(rounds(rng, 8, 36), subjects=SUBJECTS), pool=True, **GROUPS)
    assert subjects_of(split.tests) == [{3, 4, 5}] * 8
    assert split.relabelling.independent(split.test_labels)


@pytest.mark.parametrize("pool", [False, True])
def test_across_conditions_each_subject_has_their_own_prototypes_unless_pooled(rng, pool):
    conditions = np.array(["picture", "word"])[SUBJECTS % 2]
    trials = labelled(rounds(rng, 8, 36), subjects=SUBJECTS // 2, conditions=conditions)
    split = br.across_conditions(trials, prototypes="picture", tests=["word"], pool=pool)
    assert set(conditions[split.train_trials]) == {"picture"}
    assert set(conditions[np.concatenate(split.tests)]) == {"word"}
    own = [set.union(*subjects_of(f.train + f.tests, SUBJECTS // 2)) for f in split.folds]
    assert own == ([{0, 1, 2}] if pool else [{0}, {1}, {2}])


@pytest.mark.parametrize(
    "session",
    [
        np.arange(48),
        np.tile(np.arange(4), 12),
        np.tile([0, 1], 24),
        np.repeat([0, 1], 24),
        np.repeat(np.arange(12), 4),
    ],
)
def test_one_order_for_all_subjects_is_refused_unless_overridden(session):
    trials = labelled(np.tile(session, 6), subjects=SUBJECTS)
    with pytest.raises(DesignError, match="same order in every session"):
        br.across_subjects(trials, **GROUPS)
    assert "same order" in br.across_subjects(trials, allow_confounded=True, **GROUPS).confounded


def test_one_round_of_one_list_is_refused_despite_lost_trials_or_a_second_list(rng):
    rows = lose(rng, np.arange(288), 0.1)
    with pytest.raises(DesignError, match="same order in every session"):
        br.across_subjects(labelled(rows % 48, subjects=SUBJECTS[rows]), **GROUPS)
    with pytest.raises(DesignError, match="same order in every session"):
        br.across_subjects(labelled(np.tile(rounds(rng, 48, 2), 3), subjects=SUBJECTS), **GROUPS)


def early_and_late(rng, classes, blur):
    sessions = [np.argsort(np.arange(48) + blur * rng.random(48)) for _ in range(6)]
    return labelled(np.concatenate(sessions) * classes // 48, subjects=SUBJECTS)


def test_classes_that_come_early_or_late_for_every_subject_are_refused(rng):
    with pytest.raises(DesignError, match="same order in every session"):
        br.across_subjects(early_and_late(rng, 2, 25), **GROUPS)


def test_a_milder_trend_in_every_subject_is_taken_out(rng):
    trials = early_and_late(rng, 4, 80)
    trend = np.arange(288) % 48 / 48
    trials = replace(trials, volts=1e-3 * trials.volts + trend[:, None, None])
    split = br.across_subjects(trials, **GROUPS)

    def spread(volts):
        return np.ptp([volts[trials.labels == name].mean() for name in split.classes])

    assert spread(split.applied_to(trials).volts) < spread(trials.volts) / 4


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_shuffled_rounds_of_few_classes_are_not_refused(rng, classes):
    for _ in range(10):
        trials = labelled(rounds(rng, classes, 288 // classes), subjects=SUBJECTS)
        assert len(br.across_subjects(trials, **GROUPS).classes) == classes


def test_across_conditions_few_classes_are_relabelled_jointly_and_are_too_few_to_tell(rng):
    labels = np.concatenate([shuffled(rng, 3, 16) for _ in range(6)])
    trials = labelled(labels, subjects=SUBJECTS // 2, conditions=SUBJECTS % 2)
    trials = replace(trials, volts=trials.volts + 3 * np.eye(10)[labels][:, None])
    split = br.across_conditions(trials, prototypes=0, tests=1)
    grid = br.Grid(sensors=["Cz"], low_hz=[0.5], width_hz=[4], start_s=[0], end_s=[0.9])
    result = br.analyze(trials, split, grid, permutations=999)
    assert result.best.rate == 1
    assert result.permutation.p_value == pytest.approx(1 / 6, abs=1e-3)


def test_blocks_or_one_round_in_an_order_of_each_subjects_own_are_valid(rng):
    for labels in (np.repeat(rounds(rng, 12, 6), 4), rounds(rng, 48, 6)):
        assert not br.across_subjects(labelled(labels, subjects=SUBJECTS), **GROUPS).notices


@pytest.mark.parametrize("classes", [2, 8])
def test_a_place_in_a_shared_list_serves_one_side_only(rng, classes):
    trials = labelled(np.tile(shuffled(rng, classes, 48 // classes), 6), subjects=SUBJECTS)
    split = br.across_subjects(trials, **GROUPS)
    tested = np.concatenate(split.tests)
    assert not set(tested % 48) & set(split.train_trials % 48)
    # Subjects who are relabelled separately must not share a place either.
    assert max(Counter(tested % 48).values()) == (1 if classes == 2 else 3)


@pytest.mark.parametrize("classes", [2, 6])
def test_lists_that_every_subject_had_apart_are_relabelled_apart(rng, classes):
    second = np.arange(288) % 48 >= 24
    labels = rounds(rng, classes, 288 // classes) + classes * second
    split = br.across_subjects(labelled(labels, subjects=SUBJECTS), **GROUPS)
    assert split.chance == pytest.approx(1 / classes)


@pytest.mark.parametrize("facts", [{}, {"averaged": np.full(12, 30)}])
def test_subjects_averages_have_no_order(facts):
    trials = labelled(np.tile([0, 1], 6), subjects=np.arange(12) // 2, **facts)
    split = br.across_subjects(trials, **GROUPS)
    assert (len(split.tests), split.order_checked) == (6, False)


def test_averages_of_unlike_numbers_of_trials_get_equal_noise():
    counts = np.array([100, 20] * 6)
    trials = labelled(np.tile([0, 1], 6), subjects=np.arange(12) // 2, averaged=counts)
    trials = replace(trials, volts=trials.volts / np.sqrt(counts)[:, None, None])
    split = br.across_subjects(trials, **GROUPS)
    sizes = split.applied_to(trials).volts.std(axis=2).ravel()
    assert sizes == pytest.approx(sizes[0], rel=1e-4)
    assert "unlike numbers of trials" in split.notices[1]


def test_a_test_subject_without_one_of_few_classes_is_left_out_and_named(rng):
    labels = rounds(rng, 3, 96)
    kept = (SUBJECTS != 4) | (labels != 1)
    split = br.across_subjects(labelled(labels[kept], subjects=SUBJECTS[kept]), **GROUPS)
    assert set.union(*subjects_of(split.tests, SUBJECTS[kept])) == {3, 5}
    assert "test subjects '4'" in split.notices[0]


def test_relabelling_samples_must_be_asked_for_and_is_warned_of(rng):
    trials = labelled(rounds(rng, 2, 144), subjects=SUBJECTS)
    assert br.across_subjects(trials, prototypes=[0], tests=[1]).relabelling.scheme == "classes"
    asked = br.across_subjects(trials, relabel="samples", **GROUPS)
    assert asked.relabelling.scheme == "samples"
    assert "far too small" in asked.notices[0]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"prototypes": [0], "tests": [7]}, "unknown subject '7'"),
        ({"prototypes": [0, 1], "tests": [1]}, "'1' is among both"),
        ({"prototypes": [], "tests": [1]}, "prototypes names no subject"),
    ],
)
def test_wrongly_named_groups_get_one_clear_error(rng, groups, message):
    with pytest.raises(SettingError, match=message):
        br.across_subjects(labelled(rounds(rng, 8, 36), subjects=SUBJECTS), **groups)


def test_missing_conditions_or_common_classes_get_one_clear_error(rng):
    labels = rounds(rng, 8, 36)
    with pytest.raises(SettingError, match="no conditions"):
        br.across_conditions(labelled(labels), prototypes=[0], tests=[1])
    with pytest.raises(DesignError, match="must be on both sides"):
        br.across_subjects(labelled(labels + 8 * (SUBJECTS > 2), subjects=SUBJECTS), **GROUPS)

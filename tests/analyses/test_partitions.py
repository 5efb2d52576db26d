from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import brainrec as br
from brainrec.analyses.engine import FOLDS, Engine, predictions
from brainrec.decoders import as_decoders
from brainrec.errors import DesignError, SettingError
from brainrec.splits.partitions import Partitioner, Sides, partitions_of
from brainrec.splits.split import Fold
from brainrec.stats.group import hommel
from tests import naive

RECIPE = br.Grid(sensors=["C4-T6"], low_hz=[1], width_hz=[8], start_s=[0.1], end_s=[0.7])
GRID = replace(RECIPE, sensors=["C4-T6", "C4"], width_hz=[4, 8], end_s=[0.4, 0.7])
GRIDS = {
    "one recipe": RECIPE,
    "one band": replace(GRID, width_hz=[8]),
    "bands": GRID,
    "censored": replace(GRID, max_sd=[1.2]),
    "sines": replace(GRID, low_hz=(), width_hz=(), sines=[2, 3]),
    "words": replace(RECIPE, start_s=(), end_s=(), lag_s=[0, 0.1], word_fraction=[0.5]),
    "censored words": replace(
        RECIPE, max_sd=[1.2], start_s=(), end_s=(), lag_s=[0.1], word_fraction=[0.5, 1]
    ),
}


def study(**settings):
    small = {"classes": 8, "subjects": 4, "trials": 3, "signal": 0.6, "rate_hz": 50}
    return br.simulate_trials(
        br.Simulation(channels=("C4", "T6"), epoch_s=(-0.2, 1), **small | settings)
    )


def partitions(trials, grid=RECIPE, **options):
    return br.analyze_partitions(trials, grid, **{"jobs": 1, "permutations": 0} | options)


def one_by_one(trials, grid, partition, permutations=0, **options):
    sides = {"prototypes": partition.prototypes, "tests": partition.tests}
    split = br.across_subjects(trials, **sides, **options)
    return split, br.analyze(trials, split, grid, permutations=permutations, jobs=1)


@pytest.mark.parametrize("pool", [True, False])
@pytest.mark.parametrize("name", GRIDS)
def test_every_partition_agrees_with_the_naive_method(name, pool):
    trials, grid = study(subjects=3), GRIDS[name]
    found = partitions(trials, grid, pool=pool, tests_per_class=1)
    assert len(found.each) == 6
    for one in found.each:
        sides = {"prototypes": one.prototypes, "tests": one.tests}
        split = br.across_subjects(trials, **sides, pool=pool, tests_per_class=1)
        counts = (naive.predictions(trials, split, grid) == split.test_labels).sum(axis=1)
        assert (one.correct, one.test_samples) == (counts.max(), len(split.test_labels))
        assert one.recipe == grid.recipe(counts.argmax())


@pytest.mark.parametrize("grid", [RECIPE, GRID, replace(RECIPE, sensors=["whitened"])])
def test_a_partition_has_the_statistics_of_its_own_analysis_when_decimated(grid):
    trials = study(rate_hz=100, subjects=3)
    for one in partitions(trials, grid, pool=True, permutations=99).each:
        _, result = one_by_one(trials, grid, one, 99, pool=True)
        assert one.correct == result.best.correct
        p, bound = result.permutation.p_value, 10**result.bound.log10_p
        assert one.uncorrected_p == pytest.approx(p if p > 0.01 else min(p, bound))


@pytest.mark.parametrize("grid", [RECIPE, GRID])
def test_prototypes_weigh_every_trial_alike_when_counts_differ(grid):
    whole = study(trials=10)
    trials = whole.select(np.random.default_rng(0).random(len(whole)) < 0.9)
    options = {"pool": True, "tests_per_class": 1, "seed": 0, "allow_confounded": False}
    shared = Partitioner(trials, **options)
    assert shared.regular
    tests = zip(shared.alone[1].tests, shared.alone[3].tests, strict=True)
    split = br.across_subjects(trials, prototypes=["01", "03"], tests=["02", "04"], pool=True)
    split = replace(split, folds=(Fold(split.folds[0].train, tuple(map(np.concatenate, tests))),))
    (decoder,) = as_decoders(grid, trials)
    search = decoder.shared_search(trials, shared.cells)(shared.split(Sides((0, 2), (1, 3))))
    found = np.concatenate(list(predictions([search], jobs=1)))
    np.testing.assert_array_equal(found, naive.predictions(trials, split, grid))


def test_the_held_out_rate_is_scored_on_classes_that_did_not_choose_the_recipe():
    trials = study(subjects=2)
    one = partitions(trials, GRID, pool=True).each[0]
    split, _ = one_by_one(trials, GRID, one, pool=True)
    hits = naive.predictions(trials, split, GRID) == split.test_labels
    sets, scored = Engine(split, [len(GRID)], permutations=0, seed=0, confirm=False)._sets[FOLDS], 0
    for choosing in sets:
        within = hits[:, choosing].sum(axis=1)
        scored += hits[within == within.max()][:, ~choosing].sum(axis=1).mean()
    assert one.held_out_rate == pytest.approx(scored / np.sum(~sets))
    assert one.held_out_rate < one.rate


def test_nine_subjects_have_510_partitions_summarised_by_size():
    found = partitions(study(subjects=9, trials=1), pool=True)
    assert len({one.tests for one in found.each}) == len(found.each) == 510
    assert [size.prototype_subjects for size in found.by_size] == list(range(1, 9))
    assert [size.partitions for size in found.by_size] == [9, 36, 84, 126, 126, 84, 36, 9]
    fives = [one.correct for one in found.each if len(one.prototypes) == 5]
    assert found.by_size[4].mean_correct == pytest.approx(np.mean(fives))
    assert found.best.rate == max(one.rate for one in found.each)
    assert found.best.corrected_p == pytest.approx(min(1, 510 * found.best.uncorrected_p))


@given(st.integers(2, 70), st.integers(1, 40), st.integers(0, 9))
def test_drawn_partitions_are_different_and_complete(subjects, count, seed):
    drawn = partitions_of(subjects, count, np.random.default_rng(seed))
    assert len(set(drawn)) == len(drawn) == min(count, 2**subjects - 2)
    for prototypes, tests in drawn:
        assert prototypes and tests and sorted(prototypes + tests) == list(range(subjects))


def test_a_shared_signal_is_found_below_the_resolution_of_the_permutations():
    found = partitions(study(classes=24, signal=1.5), pool=True, permutations=99)
    assert found.significant == 14
    assert found.p_value < 1e-10
    assert found.mean_held_out_rate > 0.7


def test_a_subject_left_out_has_no_part_in_choosing_their_recipe():
    trials, grid = study(subjects=5, signal=0.4), GRID
    found = br.leave_one_subject_out(trials, grid, tests_per_class=1, permutations=0, jobs=1)
    assert [one.tests for one in found.each] == [(f"0{k}",) for k in range(1, 6)]

    def counts(prototypes, test):
        split = br.across_subjects(trials, prototypes=prototypes, tests=test, tests_per_class=1)
        return (naive.predictions(trials, split, grid) == split.test_labels).sum(axis=1)

    for one in found.each:
        inner = sum(counts(set(one.prototypes) - {other}, other) for other in one.prototypes)
        outer = counts(one.prototypes, one.tests)
        assert one.held_out_rate == pytest.approx(outer[inner == inner.max()].mean() / 8)
    assert found.mean_held_out_rate < found.mean_rate


def test_relabelling_subjects_agrees_with_relabelling_the_trials_themselves():
    trials = study(classes=3, subjects=3, trials=4, signal=0.4)
    found = br.leave_one_subject_out(trials, GRID, tests_per_class=1, jobs=1)
    names, classes = np.unique(trials.labels, return_inverse=True)
    subjects = np.unique(trials.subjects, return_inverse=True)[1]
    null = []
    for orders in product([(0, 1, 2)], *[list(permutations(range(3)))] * 2):
        relabelled = replace(trials, labels=names[np.array(orders)[subjects, classes]])
        total = 0
        for test in ("01", "02", "03"):
            others = {"01", "02", "03"} - {test}
            split = br.across_subjects(relabelled, prototypes=others, tests=test, tests_per_class=1)
            total += (naive.predictions(relabelled, split, GRID) == split.test_labels).sum(axis=1)
        null.append(total.max() / 9)
    assert found.permutation.exhaustive
    np.testing.assert_allclose(np.sort(found.permutation.null), np.sort(null))
    assert found.p_value == pytest.approx(np.mean(np.array(null) >= null[0]))


def test_two_classes_can_be_significant_with_enough_subjects():
    trials = study(classes=2, subjects=7, trials=6, signal=2, order="shuffled")
    assert br.leave_one_subject_out(trials, RECIPE, pool=True, jobs=1).p_value == 1 / 64


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"classes": 12}, {"pool": True, "permutations": 999}),
        ({"classes": 12}, {"which": "leave_one_out", "permutations": 999}),
        ({"classes": 3}, {"which": "leave_one_out", "new_searches": 19, "pool": True}),
    ],
)
def test_subjects_with_waves_of_their_own_are_significant_no_more_than_chance(settings, options):
    found = [
        partitions(study(signal=2, shared_subjects=0, seed=seed, **settings), **options)
        for seed in range(40)
    ]
    most = binom.ppf(0.99, len(found), 0.05)
    assert sum(each.p_value <= 0.05 for each in found) <= most
    assert sum(each.significant > 0 for each in found) <= most


def test_hommels_rule():
    assert hommel([0.01]) == 0.01
    assert hommel([0.5, 0.02, 0.03]) == pytest.approx(0.03 * 3 / 2 * (1 + 1 / 2 + 1 / 3))
    assert hommel([0.9, 0.9]) == 1


def test_a_subject_who_lacks_a_class_gives_each_partition_its_own_split():
    whole = study(subjects=3)
    trials = whole.select((whole.subjects != "02") | (whole.labels != whole.labels[0]))
    found = partitions(trials, GRID)
    assert any("split on its own" in notice for notice in found.notices)
    for one in found.each:
        assert one.correct == one_by_one(trials, GRID, one)[1].best.correct
    with pytest.raises(DesignError, match="one by one"):
        partitions(trials, new_searches=9)


def test_a_list_that_two_subjects_shared_is_divided_between_them():
    whole = study(subjects=3, trials=6)
    labels = whole.labels.copy()
    labels[whole.subjects == "02"] = labels[whole.subjects == "01"]
    assert any("shared a list" in n for n in partitions(replace(whole, labels=labels)).notices)


def test_a_confounded_design_is_refused_or_marked():
    trials = study(order="fixed")
    with pytest.raises(DesignError, match="confounded"):
        partitions(trials)
    assert "CONFOUNDED" in repr(partitions(trials, allow_confounded=True))


def test_threads_change_nothing():
    trials = study()
    one, two = (partitions(trials, GRID, permutations=99, jobs=jobs) for jobs in (1, 2))
    assert one.each == two.each


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"subjects": 1}, {}, "two or more subjects"),
        ({"subjects": 17, "trials": 1}, {}, "131,070 partitions"),
        ({}, {"which": "some"}, "leave_one_out"),
        ({}, {"which": 0}, "how many"),
        ({}, {"new_searches": -1}, "new_searches"),
        ({}, {"permutations": -1}, "permutations"),
    ],
)
def test_refusals(settings, options, message):
    with pytest.raises(SettingError, match=message):
        partitions(study(**settings), **options)

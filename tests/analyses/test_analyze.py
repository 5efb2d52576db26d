from dataclasses import replace

import numpy as np
import pytest

from brainrec import BrainrecError, Grid, analyze, within_subject
from brainrec.analyses.analyze import analysis_of
from brainrec.analyses.engine import FOLDS, NULL_STREAM
from brainrec.stats.permutation import relabellings
from tests import naive
from tests.studies import random_study

GRID = Grid(
    sensors=["C3", "C4", "C4-T6"],
    low_hz=[1, 3],
    width_hz=[8, 20],
    start_s=[0, 0.3],
    end_s=[0.6, 1],
)


def test_best_surface_and_confusion_are_counts_of_the_naive_predictions():
    trials, split = random_study(signal=0.7)
    result, predicted = analyze(trials, split, GRID), naive.predictions(trials, split, GRID)
    counts = (predicted == split.test_labels).sum(axis=1)
    assert result.surface.correct.tolist() == counts.tolist()
    assert result.best.recipe == GRID.recipe(counts.argmax())
    assert (result.best.correct, result.best.tied) == (counts.max(), sum(counts == counts.max()))
    assert result.predicted.tolist() == predicted[counts.argmax()].tolist()
    assert (np.trace(result.confusion), result.confusion.sum()) == (counts.max(), 10)


def test_the_null_equals_that_from_really_repeating_the_search():
    trials, split = random_study(classes=4, tests_per_class=1)
    result = analyze(trials, split, GRID)
    every = relabellings(
        split.test_labels,
        split.relabelling.strata,
        whole_classes=False,
        count=24,
        rng=np.random.default_rng(0),
    )
    null = [(naive.predictions(trials, split, GRID) == row).sum(1).max() for row in every.labels]
    assert result.permutation.null.tolist() == null
    assert result.permutation.p_value == np.mean(np.array(null) >= result.best.correct)


def test_relabelled_trials_get_a_new_search_each():
    trials, _ = random_study(classes=4)
    trials = replace(trials, ordered=False)
    split = within_subject(trials, relabel="trials")
    null = []
    for k in range(5):
        shuffled = split.shuffled(np.random.default_rng([3, NULL_STREAM, k]))
        null.append(
            (naive.predictions(trials, shuffled, GRID) == shuffled.test_labels).sum(1).max()
        )
    analysis = analysis_of(trials, split, GRID, permutations=5, seed=3)
    result = analysis.conclude(analysis.count(part, 2, jobs=1) for part in range(2))
    assert result.permutation.null.tolist() == null


def test_held_out_rate_scores_the_tied_leaders_of_each_fold():
    trials, split = random_study(classes=6, tests_per_class=3)
    analysis = analysis_of(trials, split, GRID, permutations=0, seed=0)
    hits = naive.predictions(trials, split, GRID) == split.test_labels
    scored = total = 0
    for chosen_on in analysis.engine._sets[FOLDS]:
        counts = hits[:, chosen_on].sum(axis=1)
        scored += hits[counts == counts.max()][:, ~chosen_on].sum(axis=1).mean()
        total += np.sum(~chosen_on)
    assert analysis.conclude([analysis.count(jobs=1)]).held_out.rate == pytest.approx(
        scored / total
    )


@pytest.mark.parametrize("parts", [2, 3, 7])
def test_parts_in_any_order_give_the_same_result(parts):
    trials, split = random_study()
    whole, done = analyze(trials, split, GRID, jobs=1), []
    analysis = analysis_of(trials, split, GRID, permutations=9999, seed=0)
    counts = [analysis.count(part, parts, jobs=1, progress=done.append) for part in range(parts)]
    result = analysis.conclude(counts[::-1])
    assert sum(done) == len(GRID)
    assert (result.best, result.held_out) == (whole.best, whole.held_out)
    assert result.confirmation == whole.confirmation
    np.testing.assert_array_equal(result.counts, whole.counts)
    np.testing.assert_array_equal(result.permutation.null, whole.permutation.null)


def test_a_list_of_grids_has_one_p_value():
    trials, split = random_study()
    other = Grid(sensors=["T6"], sines=[2, 4], start_s=[0], end_s=[1])
    first, second, both = (analyze(trials, split, grid) for grid in (GRID, other, [GRID, other]))
    assert both.recipes == len(both.surface) == len(GRID) + 2
    assert [each.best.recipe for each in both.by_grid] == [first.best.recipe, second.best.recipe]
    expected = np.maximum(first.permutation.null, second.permutation.null)
    np.testing.assert_array_equal(both.permutation.null, expected)


def test_fits_are_the_waves_that_were_compared():
    trials, split = random_study(tests_per_class=1, signal=3)
    result = analyze(trials, split, GRID.recipe(0).grid(), rate_hz="native", permutations=0)
    signal = naive.band_pass(naive.prepared(trials, 1)[0][:, 0], 100, 1, 8)[:, 20:80]
    prototypes, tests = signal.reshape(2, 5, 3, -1).mean(axis=2)
    squares = ((prototypes - tests) ** 2).mean(axis=1)
    assert result.best.correct == 5
    assert result.permutation is None
    np.testing.assert_allclose(result.fits.best.test, tests[squares.argmin()])
    np.testing.assert_allclose(result.fits.worst.prototype, prototypes[squares.argmax()])
    assert result.fits.worst.mean_square / squares.max() == pytest.approx(1)


@pytest.mark.parametrize(
    "option", [{"permutations": -1}, {"permutations": 10**9}, {"seed": 0.5}, {"jobs": 0}]
)
def test_bad_options_are_refused(option):
    with pytest.raises(BrainrecError, match=next(iter(option))):
        analyze(*random_study(), GRID, **option)


def test_a_split_of_other_trials_of_the_same_number_is_refused():
    trials, split = random_study()
    with pytest.raises(BrainrecError, match="other trials"):
        analyze(replace(trials, labels=trials.labels[::-1]), split, GRID)

"""The default analysis, beside slow versions made from scikit-learn and plain loops."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, top_k_accuracy_score

import brainrec as br
from brainrec.analyses.cross_validation import UNEVEN
from tests.orders import labelled, rounds, shuffled

ONE_RECIPE = br.Grid(sensors=["Cz"], low_hz=[0.5], width_hz=[4], start_s=[0], end_s=[0.9])


class NearestMean(ClassifierMixin, BaseEstimator):
    def fit(self, volts, labels):
        self.means_ = np.array([volts[labels == k].mean(axis=0) for k in np.unique(labels)])
        return self

    def decision_function(self, volts):
        return -np.square(volts[:, None] - self.means_).sum(axis=(2, 3))

    def predict(self, volts):
        return self.decision_function(volts).argmax(axis=1)


def study(rng, labels, signal, carry_over=0, **facts):
    waves, tails = rng.normal(size=(2, labels.max() + 1, 1, 10))
    volts = rng.normal(size=(len(labels), 1, 10)) + signal * waves[labels]
    volts += carry_over * tails[np.roll(labels, 1)]
    return replace(labelled(labels, **facts), volts=volts - volts.mean(axis=2, keepdims=True))


def slow_scores(trials, fold):
    means = [trials.volts[rows].mean(axis=0) for rows in fold.train]
    tests = trials.volts[np.concatenate(fold.tests)]
    return np.array([[-np.sum((trial - mean) ** 2) for mean in means] for trial in tests])


@pytest.mark.parametrize("counts", [[40, 15], [12] * 6])
def test_the_rate_and_measures_equal_scikit_learns(counts):
    rng = np.random.default_rng(1)
    trials = study(rng, shuffled(rng, len(counts), counts), 0.4)
    split = br.cross_validated(trials, by="trials")
    result = br.analyze(trials, split, NearestMean(), permutations=0)
    scores = np.concatenate([slow_scores(trials, fold) for fold in split.folds])
    labels, measures = split.test_labels, result.measures
    assert result.held_out.rate == pytest.approx(balanced_accuracy_score(labels, scores.argmax(1)))
    if len(counts) == 2:
        lead = scores[:, 1] - scores[:, 0]
        mixed = [own for own in split.fold_tests if np.ptp(labels[own])]
        areas = [roc_auc_score(labels[own], lead[own]) for own in mixed]
        pairs = [np.prod(np.bincount(labels[own])) for own in mixed]
        assert measures.auc.value == pytest.approx(np.average(areas, weights=pairs))
    else:
        beaten = scores > scores[np.arange(len(labels)), labels, None]
        assert measures.mean_rank.value == pytest.approx(1 + beaten.sum(axis=1).mean())
        assert measures.pairwise.value == pytest.approx(1 - beaten.sum(axis=1).mean() / 5)
        assert measures.top_k[3].value == pytest.approx(top_k_accuracy_score(labels, scores, k=3))


def test_p_equals_that_of_listing_every_relabelling_of_the_chain():
    rng = np.random.default_rng(3)
    trials = study(rng, shuffled(rng, 3, 5), 0.5, ordered=False)
    split = br.cross_validated(trials)
    margins = []
    for fold in split.chain.folds:
        scores, train = slow_scores(split.applied_to(trials), fold), np.concatenate(fold.train)
        scores = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
        margins.append(scores / scores.std() * np.sqrt(len(train)))

    def statistic(orders):
        own = np.concatenate([m[range(3), order] for m, order in zip(margins, orders, strict=True)])
        return own.sum() / np.linalg.norm(own)

    observed = statistic(split.chain.test_labels.reshape(-1, 3))
    null = [statistic(orders) for orders in product(permutations(range(3)), repeat=len(margins))]
    test = br.analyze(trials, split, NearestMean()).permutation
    assert test.observed == pytest.approx(observed, abs=1e-4)
    assert test.p_value == pytest.approx(np.mean(np.array(null) >= observed - 1e-6), abs=1e-3)


def null_results(order, count=60, **facts):
    rng = np.random.default_rng(0)
    studies = (study(rng, order(rng), 0, carry_over=1, **facts) for _ in range(count))
    return [br.analyze(t, br.cross_validated(t), NearestMean(), permutations=99) for t in studies]


@pytest.mark.parametrize(
    "order", [lambda rng: rounds(rng, 2, 80), lambda rng: np.cumsum(rng.integers(1, 3, 150)) % 3]
)
def test_a_lingering_response_is_not_taken_for_recognition(order):
    results = null_results(order)
    assert sum(result.permutation.p_value <= 0.05 for result in results) <= 7
    assert np.mean([r.held_out.rate - r.chance for r in results]) == pytest.approx(0, abs=0.02)
    # Unguarded, the same trials are "recognised", so the design is a hard one.
    careless = null_results(order, 10, ordered=False)
    assert sum(result.permutation.p_value <= 0.05 for result in careless) >= 7


def oddballs(rng):
    """A response that fades over the standards since the last deviant."""
    waits = rng.integers(3, 8, 40)
    labels = np.concatenate([[0] * wait + [1] for wait in waits])
    return labels, np.concatenate([0.7 ** np.arange(wait + 1) for wait in waits]), {}


def trains(rng):
    """A response that recovers in the pauses, after which two standards come."""
    places = np.arange(200) % 10
    labels = (places > 1) & (rng.random(200) < 0.4)
    return labels * 1, 0.5**places, {"onsets_s": 1.2 * np.arange(200) + np.arange(200) // 10 * 5}


def foreperiods(rng):
    """A response that grows with the wait, as the chance of a target does."""
    waits = rng.random(200)
    return 1 * (rng.random(200) < 0.2 + 0.6 * waits), waits, {"onsets_s": np.cumsum(2 + waits)}


@pytest.mark.parametrize("design", [oddballs, trains, foreperiods])
def test_a_common_response_that_follows_the_order_is_not_taken_for_recognition(design):
    rng, found, careless = np.random.default_rng(0), 0, 0
    for _ in range(20):
        labels, sizes, facts = design(rng)
        trials = study(rng, labels, 0, **facts)
        trials = replace(trials, volts=trials.volts + 3 * sizes[:, None, None] * np.sin(range(10)))
        p, unguarded = (
            br.analyze(t, br.cross_validated(t), NearestMean(), permutations=99).permutation.p_value
            for t in (trials, replace(trials, ordered=False))
        )
        found, careless = found + (p <= 0.05), careless + (unguarded <= 0.05)
    assert found <= 4 < 15 <= careless


def test_a_mildly_changing_mix_raises_chance_with_the_rate():
    rng, runs, leads = np.random.default_rng(0), np.arange(100) // 50, []
    for _ in range(20):
        labels = np.concatenate([shuffled(rng, 2, mix) for mix in ([32, 18], [18, 32])])
        trials = study(rng, labels, 0, runs=runs)
        trials = replace(trials, volts=trials.volts + 3 * runs[:, None, None] * np.sin(range(10)))
        result = br.analyze(trials, br.cross_validated(trials), NearestMean(), permutations=0)
        measures = result.measures.auc, result.measures.pairwise
        leads.append(
            [result.held_out.rate - result.chance, *(m.value - m.chance for m in measures)]
        )
    assert np.mean(leads, axis=0) == pytest.approx([0, 0, 0], abs=0.03)


def test_a_true_signal_does_not_raise_chance():
    rng = np.random.default_rng(0)
    trials = study(rng, np.cumsum(rng.integers(1, 4, 80)) % 4, 3)
    result = br.analyze(trials, br.cross_validated(trials), NearestMean(), permutations=99)
    assert result.held_out.rate == 1
    assert result.chance == pytest.approx(1 / 3, abs=0.08)


def test_classes_that_fell_unevenly_move_chance_only_on_noise_and_with_a_notice():
    rng, runs, moved = np.random.default_rng(0), np.arange(100) // 50, {0: 0, 30: 0}
    for _ in range(5):
        labels = np.concatenate([shuffled(rng, 2, mix) for mix in ([30, 20], [20, 30])])
        for signal in moved:
            trials = study(rng, labels, signal, runs=runs)
            of_runs = 3 * runs[:, None, None] * np.sin(range(10))
            trials = replace(trials, volts=trials.volts + of_runs)
            result = br.analyze(trials, br.cross_validated(trials), NearestMean(), permutations=0)
            assert (result.chance != 0.5) == (UNEVEN in result.notices)
            moved[signal] += result.chance != 0.5
    assert moved[0] >= 3
    assert not moved[30]


def test_the_rate_rises_as_trials_are_averaged():
    rng = np.random.default_rng(0)
    result = br.analyze(study(rng, shuffled(rng, 4, 100), 0.3, ordered=False), permutations=0)
    curve = result.averaging_curve
    assert curve.rate[0] == pytest.approx(result.held_out.rate)
    assert curve.rate[-1] > curve.rate[0] + 0.2


def test_threads_do_not_change_the_result():
    rng = np.random.default_rng(0)
    trials = study(rng, shuffled(rng, 4, 15), 0.3)
    one, two = (br.analyze(trials, permutations=199, jobs=jobs) for jobs in (1, 2))
    assert (one.held_out, one.permutation.p_value) == (two.held_out, two.permutation.p_value)


@pytest.mark.parametrize("shared", [0, 2**30])
def test_sharing_spectra_and_scoring_in_batches_change_nothing(monkeypatch, shared):
    rng = np.random.default_rng(0)
    trials = study(rng, shuffled(rng, 4, 15), 0.3)
    expected = br.analyze(trials, permutations=199)
    for name, samples in (("BLOCK", 70), ("BATCH", 50), ("MOST_SHARED", shared)):
        monkeypatch.setattr(f"brainrec.data.groups.{name}_SAMPLES", samples)
    found = br.analyze(trials, permutations=199)
    np.testing.assert_array_equal(found.predicted, expected.predicted)
    np.testing.assert_allclose(found.permutation.null, expected.permutation.null, atol=1e-5)
    np.testing.assert_allclose(found.fits.best.test, expected.fits.best.test)


def test_patterns_come_in_the_order_of_the_subjects():
    rng = np.random.default_rng(0)
    labels = np.concatenate([shuffled(rng, 2, each) for each in (10, 20)])
    trials = study(rng, labels, 1, subjects=np.repeat(["a", "b"], [20, 40]))
    assert [each.subject for each in br.analyze(trials, permutations=0).patterns] == ["a", "b"]


def test_a_grid_is_chosen_from_within_each_folds_training_trials():
    rng = np.random.default_rng(0)
    grid = replace(ONE_RECIPE, low_hz=[0.5, 1, 2], width_hz=[1, 2], start_s=[0, 0.2, 0.4])
    studies = [study(rng, shuffled(rng, 2, 20), 0) for _ in range(30)]
    results = [br.analyze(t, br.cross_validated(t), grid, permutations=0) for t in studies]
    assert np.mean([result.best.rate for result in results]) > 0.58
    assert np.mean([result.held_out.rate for result in results]) == pytest.approx(0.5, abs=0.04)

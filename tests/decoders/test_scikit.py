"""scikit-learn classifiers get our splits, test, controls and models, and equal a plain refit."""

from dataclasses import replace

import numpy as np
import pytest
from mne.decoding import Scaler, Vectorizer
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import brainrec as br
from tests import naive


class OnlyPredicts(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.means_ = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
        return self

    def predict(self, X):
        return np.square(X[:, None] - self.means_).sum(axis=(2, 3)).argmin(axis=1)


RIDGE = make_pipeline(Scaler(scalings="mean"), Vectorizer(), RidgeClassifier(alpha=100))
# Each with whether it takes flat trials.
CLASSIFIERS = {
    "3-D pipeline": (RIDGE, False),
    "2-D": (GaussianNB(), True),
    "only predict": (OnlyPredicts(), False),
    "unseeded": (
        make_pipeline(StandardScaler(), SGDClassifier(max_iter=20, tol=None)),
        True,
    ),
}
classifiers = pytest.mark.parametrize(("estimator", "flat"), CLASSIFIERS.values(), ids=CLASSIFIERS)
STUDY = br.Simulation(
    classes=6, trials=16, channels=("C4", "T6", "F7"), rate_hz=40, epoch_s=(-0.2, 2), signal=1.5
)


def study(**changes):
    return br.simulate_trials(replace(STUDY, **changes))


def refitted(estimator, flat, trials, fold):
    """Fitted as a user of scikit-learn would, and all trials in the shape that it takes."""
    volts = naive.prepared(trials, 1)[0]
    volts = volts.reshape(len(volts), -1) if flat else volts
    seeds = {name: 0 for name in estimator.get_params() if name.endswith("random_state")}
    fitted = clone(estimator).set_params(**seeds).fit(*naive.training_trials(volts, fold))
    return fitted, volts


@classifiers
@pytest.mark.parametrize("classes", [2, 6])
def test_single_test_trials_get_the_classifiers_own_answers(estimator, flat, classes):
    trials = study(classes=classes, signal=0.7, subjects=2)
    split = br.within_subject(trials, tests_per_class="single")
    expected = []
    for fold in split.folds:
        fitted, volts = refitted(estimator, flat, trials, fold)
        expected += list(fitted.predict(volts[np.concatenate(fold.tests)]))
    result = br.analyze(trials, split, estimator, permutations=0)
    np.testing.assert_array_equal(result.predicted, np.array(expected))
    assert (result.recipes, result.fits, result.patterns) == (1, None, ())


def test_a_test_sample_of_several_trials_gets_their_mean_score():
    trials = study(signal=0.4)
    split = br.within_subject(trials, tests_per_class=2)
    fitted, volts = refitted(RIDGE, False, trials, split.folds[0])
    expected = [fitted.decision_function(volts[rows]).mean(axis=0).argmax() for rows in split.tests]
    assert br.predict(trials, split, RIDGE)[0].tolist() == expected


def test_a_ridge_pipeline_finds_a_planted_signal_and_none_in_noise():
    planted, null = (
        br.analyze(trials, br.within_subject(trials), RIDGE, permutations=999)
        for trials in (study(), study(signal=0))
    )
    assert planted.permutation.p_value == 0.001
    assert planted.held_out.low > planted.chance
    assert null.permutation.p_value > 0.05
    assert planted.best.decoder == "Scaler + Vectorizer + RidgeClassifier"


@classifiers
def test_the_review_makes_every_control_and_finds_an_early_signal(estimator, flat):
    trials = study(classes=8, signal=4, window_s=(-0.2, 1.5))
    split = br.within_subject(trials, tests_per_class=4)
    result = br.analyze(trials, split, estimator, permutations=199)
    found = br.review(
        trials,
        split,
        estimator,
        result,
        resplit=lambda seed: br.within_subject(trials, tests_per_class=4, seed=seed),
        settings=br.ReviewSettings(other_splits=1),
        permutations=199,
    )
    assert [control.ran for control in found.controls] == [True] * 4
    assert (found.controls[0].name, found.controls[0].status) == ("before_onset", "failed")
    assert found.stability.best_rates[0] == result.best.rate
    assert found.averaging_curve.rate[-1] == result.held_out.rate


@classifiers
def test_each_partition_equals_its_own_analysis(estimator, flat):
    trials = study(subjects=3, trials=4)
    found = br.analyze_partitions(trials, estimator, tests_per_class="single", permutations=0)
    assert len(found.each) == 6
    for one in found.each:
        sides = {"prototypes": one.prototypes, "tests": one.tests}
        split = br.across_subjects(trials, tests_per_class="single", **sides)
        predicted = br.predict(trials, split, estimator)[0]
        assert one.correct == np.sum(predicted == split.test_labels)
        fitted, volts = refitted(estimator, flat, split.applied_to(trials), split.folds[0])
        np.testing.assert_array_equal(predicted, fitted.predict(volts[np.concatenate(split.tests)]))


@classifiers
def test_a_model_recognises_new_trials_as_a_plain_refit_does(estimator, flat):
    trials, later = study(), study(session=1)
    split = br.within_subject(trials)
    model = br.fit_model(trials, split, br.analyze(trials, split, estimator, permutations=0))
    fitted, _ = refitted(estimator, flat, trials, split.folds[0])
    volts = naive.prepared(later, 1)[0]
    expected = fitted.predict(volts.reshape(len(volts), -1) if flat else volts)
    distances = model.distances(later)
    np.testing.assert_allclose(distances[np.arange(len(later)), expected], distances.min(axis=1))


def test_an_unseeded_classifier_gives_one_answer_and_is_left_as_it_was():
    trials, forest = study(signal=0), ExtraTreesClassifier(3)
    split = br.within_subject(trials)
    first, again = (br.predict(trials, split, forest) for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert forest.random_state is None and not hasattr(forest, "classes_")
    assert (br.predict(trials, split, ExtraTreesClassifier(3, random_state=1)) != first).any()


@pytest.mark.parametrize("classes", [3, 4])
def test_scores_of_pairs_of_classes_are_not_taken_for_scores_of_classes(classes):
    trials = study(classes=classes)
    split = br.within_subject(trials)
    by_pair, by_class = (
        br.predict(trials, split, SVC(decision_function_shape=shape)) for shape in ("ovo", "ovr")
    )
    np.testing.assert_array_equal(by_pair, by_class)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Ridge(), "no scikit-learn classifier"),
        (make_pipeline(Vectorizer(), Ridge()), "no scikit-learn classifier"),
        (KMeans(6), "no scikit-learn classifier"),
        (RidgeClassifier, "cannot be of type"),
        (RidgeClassifier(alpha=-1), "cannot be fitted.*alpha"),
    ],
)
def test_what_is_no_working_classifier_is_refused(estimator, message):
    trials = study()
    with pytest.raises(br.BrainrecError, match=message):
        br.analyze(trials, br.within_subject(trials), estimator)

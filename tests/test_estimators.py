import pickle

import mne
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import brainrec as br
from brainrec.decoders.grid import whitened_grid
from brainrec.estimators import PrototypeClassifier
from tests.sources import RATE_HZ, source_trials

NAMES = ["Fz", "Cz", "Pz", "Oz", "C3", "C4", "T7", "T8"]
VOLTS, LABELS, _ = source_trials()


def as_epochs(volts, names=NAMES, kinds="eeg", rate_hz=RATE_HZ, start_s=-0.2):
    return mne.EpochsArray(
        volts, mne.create_info(names, rate_hz, kinds), tmin=start_s, verbose=False
    )


@parametrize_with_checks([PrototypeClassifier(RATE_HZ)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(FunctionTransformer(np.negative), PrototypeClassifier(RATE_HZ))
    bands = {"prototypeclassifier__band_hz": [(40, 45), None]}
    search = GridSearchCV(pipeline, bands, cv=3).fit(VOLTS, np.array(list("abcd"))[LABELS])
    assert search.best_index_ == 1
    assert search.best_score_ > 0.9


def test_epochs_give_what_their_array_gives():
    epochs, on_array = as_epochs(VOLTS), PrototypeClassifier(RATE_HZ, start_s=-0.2)
    scores = cross_val_score(PrototypeClassifier(), epochs, LABELS, cv=3, scoring="accuracy")
    np.testing.assert_array_equal(scores, cross_val_score(on_array, VOLTS, LABELS, cv=3))
    assert scores.mean() > 0.85


def test_epochs_are_matched_by_name_without_triggers_and_bad_channels():
    volts = VOLTS.copy()
    volts[:, 0] = LABELS[:, None] * np.arange(100)
    epochs = as_epochs(volts, kinds=["stim"] + ["eeg"] * 7)
    epochs.info["bads"] = ["Cz"]
    model = PrototypeClassifier().fit(epochs, LABELS)
    assert model.channels_ == NAMES[2:]
    reversed_ = as_epochs(VOLTS[:, ::-1], NAMES[::-1])
    np.testing.assert_allclose(model.decision_function(reversed_), model.decision_function(epochs))
    with pytest.raises(br.BrainrecError, match="lack 'T8'"):
        model.predict(as_epochs(VOLTS[:, :7], NAMES[:7]))
    with pytest.raises(br.BrainrecError, match=r"200 Hz.*100 Hz"):
        model.predict(as_epochs(VOLTS, rate_hz=200))
    with pytest.raises(br.BrainrecError, match="start at 0 s"):
        model.predict(as_epochs(VOLTS, start_s=0))


def test_it_is_the_engines_whitened_recipe():
    volts, labels, _ = source_trials(signal=0.15, each=16)
    trials = br.Trials(volts, labels, channels=NAMES, rate_hz=RATE_HZ, start_s=-0.2, ordered=False)
    split = br.within_subject(trials, tests_per_class=8)
    engine = br.predict(trials, split, whitened_grid(RATE_HZ, trials.epoch_s), jobs=1)[0]
    model = PrototypeClassifier(RATE_HZ, start_s=-0.2, band_hz=(0, 40))
    model.fit(volts[split.train_trials], labels[split.train_trials])
    np.testing.assert_array_equal(model.predict(volts[np.concatenate(split.tests)]), engine)
    assert 0.3 < np.mean(engine == split.test_labels) < 1


def test_priors_follow_real_imbalance_only():
    def priors(*counts):
        labels = np.repeat([0, 1], counts)
        return PrototypeClassifier(RATE_HZ).fit(VOLTS[: len(labels)], labels).priors_

    np.testing.assert_allclose(priors(20, 19), 0.5)
    np.testing.assert_allclose(priors(40, 8), [5 / 6, 1 / 6], atol=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rate_hz": None}, "rate_hz is None"),
        ({"rate_hz": -1}, "rate_hz is -1"),
        ({"start_s": "early"}, "start_s"),
        ({"band_hz": (1, 60)}, "Nyquist frequency, 50 Hz"),
        ({"band_hz": 30}, "two numbers"),
        ({"window_s": (100, 500)}, "from 0 to 1 s"),
        ({"memory_trials": 0}, "memory_trials"),
    ],
)
def test_bad_settings_are_refused_by_name(options, cause):
    with pytest.raises(br.BrainrecError, match=cause):
        PrototypeClassifier(**{"rate_hz": RATE_HZ, **options}).fit(VOLTS, LABELS)


def test_bad_trials_are_refused():
    model = PrototypeClassifier(RATE_HZ).fit(VOLTS, LABELS)
    with pytest.raises(br.BrainrecError, match=r"\(8, 90\).*\(8, 100\)"):
        model.predict(VOLTS[..., :90])
    with pytest.raises(br.BrainrecError, match="NaN"):
        model.predict(VOLTS * np.nan)
    with pytest.raises(br.BrainrecError, match="shape"):
        model.fit(VOLTS[..., None], LABELS)


@pytest.mark.parametrize(("length", "best_peer"), [(252, 0.69), (504, 0.874)])
def test_its_error_on_real_flicker_codes_is_well_below_the_best_peers(shared, length, best_peer):
    rounds, scores = PredefinedSplit(np.arange(100) // 20), []
    for path in sorted((shared / "real" / "cvep").glob("*.npz")):
        with np.load(path) as stored:
            volts, labels = stored["X"][..., :length], stored["y"]
        scores += list(cross_val_score(PrototypeClassifier(240), volts, labels, cv=rounds))
    assert 1 - np.mean(scores) <= 0.6 * (1 - best_peer)


def test_a_channel_that_went_bad_after_fit_is_refused_by_name():
    later = as_epochs(VOLTS)
    later.info["bads"] = ["Pz"]
    for fitted_on in (as_epochs(VOLTS), VOLTS):
        model = PrototypeClassifier(RATE_HZ, start_s=-0.2).fit(fitted_on, LABELS)
        with pytest.raises(br.BrainrecError, match="'Pz' as bad"):
            model.predict([as_epochs(VOLTS), later])


def test_fit_leaves_out_what_any_part_marks_bad_and_a_trigger_typed_as_eeg():
    names = ["Status", *NAMES[1:]]
    parts = [as_epochs(volts, names) for volts in np.array_split(VOLTS, 2)]
    parts[1].info["bads"] = ["Cz"]
    assert PrototypeClassifier().fit(parts, LABELS).channels_ == NAMES[2:]


@pytest.mark.parametrize("signal", [0, 0.06, 0.12])
@pytest.mark.parametrize("counts", [(20, 20, 20), (80, 15)])
def test_probabilities_are_calibrated_and_agree_with_predict(signal, counts):
    confidences, hits, classes = [], [], len(counts)
    for seed in range(8):
        volts, labels, _ = source_trials(seed, classes=classes, each=240, signal=signal, length=40)
        rounds, sizes = np.arange(len(labels)) // classes, np.array(counts)[labels]
        train, tests = rounds < sizes, rounds >= 240 - 2 * sizes
        model = PrototypeClassifier(RATE_HZ).fit(volts[train], labels[train])
        probabilities = model.predict_proba(volts[tests])
        np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(volts[tests]))
        confidences += list(probabilities.max(axis=1))
        hits += list(probabilities.argmax(axis=1) == labels[tests])
    errors = np.subtract(confidences, hits)[np.argsort(confidences)]
    # On noise, 60 trials held out can look good by luck, and leave a study overconfident.
    limit = 0.12 if signal == 0 and sum(counts) == 60 else 0.07
    assert max(abs(half.mean()) for half in np.array_split(errors, 2)) < limit


def test_calibration_tames_scores_that_drift_has_made_overconfident():
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    # Each stretch of ten trials has class means of its own, which say nothing of the next.
    volts = (
        rng.normal(size=(100, 4, 40))
        + rng.normal(size=(10, 2, 4, 40))[np.arange(100) // 10, labels]
    )
    model = PrototypeClassifier(RATE_HZ).fit(volts[:50], labels[:50])
    assert np.abs(model.decision_function(volts[50:])).mean() > 1
    assert model.predict_proba(volts[50:]).max(axis=1).mean() < 0.65


def test_probabilities_outlast_changes_to_the_trials_and_a_pickle_holds_none():
    volts, labels, _ = source_trials(each=100, signal=0.1)
    tests, (early, late) = volts[:9].copy(), (PrototypeClassifier(RATE_HZ) for _ in range(2))
    expected = early.fit(volts, labels).predict_proba(tests)
    late.fit(volts, labels)
    volts[:] = 0
    pickled = pickle.dumps(late)
    assert len(pickled) < volts.nbytes / 10
    np.testing.assert_allclose(pickle.loads(pickled).predict_proba(tests), expected)

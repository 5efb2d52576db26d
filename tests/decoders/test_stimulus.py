import numpy as np
import pytest
import scipy.fft
from sklearn.base import clone

import brainrec as br
from brainrec.analyses.analysis import searches_of
from brainrec.data.groups import Groups
from brainrec.data.prepare import Preparer
from brainrec.decoders.responses import Lags, ResponseModel, Training, _products
from brainrec.estimators import StimulusClassifier
from tests.stories import KERNEL, RATE_HZ, as_trials, envelope, heard, sentences, story, stretches

QUICK = {"permutations": 199, "jobs": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def from_stimulus(features, **options):
    return br.FromStimulus(features, rate_hz=RATE_HZ, **options)


def test_the_products_and_the_prediction_are_those_of_plain_loops(rng):
    trials = as_trials(rng.normal(size=(6, 4, 40)), [0, 1, 2] * 2)
    training = Training.of(Groups(Preparer(trials, 1), np.arange(6).reshape(2, 3).T, ()))
    features = rng.normal(size=(3, 2, 45)).astype(np.float32)
    lags, bands = Lags(np.arange(-1.0, 5), np.ones(6)), training.bands
    # The features begin 4 samples before the window.
    shifted = [[row[4 - lag :][:40] for row in own for lag in range(-1, 5)] for own in features]
    design = scipy.fft.dct(np.array(shifted, float), norm="ortho")[..., bands.bins]
    for band, gram, cross in zip(bands, *_products(training, features, lags), strict=True):
        cells = [(c, f) for c in range(3) for f in range(band.start, band.stop)]
        rows = np.array([design[c, :, f] for c, f in cells])
        weighted = rows.T * [training.sizes[c] for c, _ in cells]
        assert gram == pytest.approx(weighted @ rows, abs=1e-3)
        assert cross == pytest.approx(weighted @ [training.means[f, c] for c, f in cells], abs=1e-3)
    model = ResponseModel.fit(training, features, lags, RATE_HZ, 2)
    sources = model.kernels.reshape(2, -1) @ np.array(shifted)
    volts = model.patterns.T @ sources
    assert model.predict(features) - model.common == pytest.approx(model.transform(volts), abs=1e-4)


def test_sentences_that_came_once_are_recognised_among_all(rng):
    trials, features = sentences(rng)
    result = br.analyze(trials, decoder=from_stimulus(features), **QUICK)
    assert (result.chance, result.permutation.p_value) == (1 / 24, 0.005)
    assert result.held_out.rate > 0.9 and "all 24 candidates" in result.split.method


def test_the_review_finds_the_feature_that_matters_and_its_response(rng):
    trials, features = sentences(rng, signal=0.6)
    both = {k: np.vstack([own, envelope(rng, 1, 100)]) for k, own in features.items()}
    decoder, split = from_stimulus(both, names=["true", "idle"]), br.cross_validated(trials)
    result = br.analyze(trials, split, decoder, **QUICK)
    settings = br.ReviewSettings(controls=[])
    found = br.review(trials, split, decoder, result, settings=settings, **QUICK).features
    assert found.added["true"] > 0.6 and abs(found.added["idle"]) < 0.15
    assert found.timing_only.rate < 0.1
    (response,) = (each for each in found.responses if each.feature == "true")
    assert np.corrcoef(response.volts[0, : len(KERNEL)], KERNEL)[0, 1] > 0.9


def test_features_at_another_rate_and_one_among_many_are_found(rng):
    trials, features = sentences(rng)
    noisy = {k: np.vstack([rng.normal(size=(40, 100)), own]) for k, own in features.items()}
    decoder = br.FromStimulus({k: own.repeat(3, 1) for k, own in noisy.items()}, rate_hz=150)
    assert br.analyze(trials, decoder=decoder, permutations=0).held_out.rate > 0.8


def test_an_embedding_is_an_impulse_at_onset(rng):
    embeddings, waves = rng.normal(size=(40, 5, 1)), heard(rng.normal(size=(5, 20)))
    volts = rng.normal(size=(40, 4, 20)) + (embeddings[..., 0] @ waves)[:, None]
    decoder = from_stimulus(dict(enumerate(embeddings)))
    assert br.analyze(as_trials(volts, range(40)), decoder=decoder, **QUICK).held_out.rate > 0.5


@pytest.mark.parametrize("signal", [0, 0.1])
def test_having_been_in_training_neither_helps_nor_hurts_a_candidate(rng, signal):
    """Test trials are of stimuli that are no candidates. Half of the candidates were trained on."""
    shares = []
    for _ in range(25):
        trials, features = sentences(rng, 60, signal)
        volts = trials.volts + 1e-5 * rng.normal(size=(4, 100))
        model = StimulusClassifier({k: features[k] for k in range(20)}, rate_hz=RATE_HZ)
        shares.append(np.mean(model.fit(volts[:10], range(10)).predict(volts[20:]) < 10))
    assert abs(np.mean(shares) - 0.5) < 0.1


def test_the_estimator_predicts_labels_that_fit_never_saw(rng):
    trials, features = sentences(rng)
    model = clone(StimulusClassifier(features, rate_hz=RATE_HZ)).fit(trials.volts[:16], range(16))
    assert model.predict(trials.volts[16:]).tolist() == list(range(16, 24))
    with pytest.raises(ValueError, match="no features for '99'"):
        model.fit(trials.volts[:2], [0, 99])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: {k: v for k, v in f.items() if k != 3}, "no features for the stimulus '3'"),
        (lambda f: f | {3: np.full((1, 9), np.nan)}, "'3' hold NaN"),
        (lambda f: f | {3: np.ones((2, 9))}, "'3' has 2 features"),
        (lambda f: f | {3: "loud"}, "'3' are no array"),
    ],
)
def test_a_bad_stimulus_is_named(rng, change, message):
    trials, features = sentences(rng)
    with pytest.raises(br.BrainrecError, match=message):
        br.analyze(trials, decoder=from_stimulus(change(features)))


def test_words_that_are_timed_from_the_start_of_the_recording_are_refused(rng):
    trials, _ = sentences(rng)
    words = {k: np.arange(3000) == 110 * k + 5 for k in range(24)}
    with pytest.raises(br.BrainrecError, match=r"first word of '1' is at 2\.3 s"):
        br.analyze(trials, decoder=from_stimulus(words, names=["word onsets"]))


def test_a_model_of_named_features_takes_plain_arrays_as_candidates(rng):
    (trials, features), (new, candidates) = sentences(rng), sentences(rng, 6)
    split, decoder = br.cross_validated(trials), from_stimulus(features, names=["envelope"])
    model = br.fit_model(trials, split, br.analyze(trials, split, decoder, permutations=0))
    distances = model.with_candidates(candidates).distances(new)
    assert distances.argmin(axis=1).tolist() == list(range(6))
    with pytest.raises(br.BrainrecError, match="the candidates have 2 features"):
        model.with_candidates({k: own.repeat(2, axis=0) for k, own in candidates.items()})


def test_other_decoders_are_refused_for_classes_that_came_once(rng):
    with pytest.raises(br.BrainrecError, match="FromStimulus"):
        br.analyze(sentences(rng)[0])


def test_no_time_course_is_made_of_stretches(rng):
    with pytest.raises(br.BrainrecError, match="not stretches"):
        br.time_course(stretches(rng))


def test_folds_follow_the_decoder_and_leave_a_gap(rng):
    sound = envelope(rng, 2500)
    trials, decoder = stretches(rng, 0.4 * heard(sound)), from_stimulus({"story": sound})
    left_open = br.analyze(trials, br.cross_validated(trials), decoder, **QUICK)
    assert "none was tested after training on it" in left_open.split.method
    assert left_open.permutation.p_value == 0.005
    split = br.cross_validated(trials, by="classes")
    for fold in (*split.folds, *split.chain.folds):
        train, tests = (trials.offsets_s[np.concatenate(own)] for own in (fold.train, fold.tests))
        assert np.abs(np.subtract.outer(train, tests)).min() == 8
    by_runs = br.analyze(trials, br.cross_validated(trials, by="runs"), decoder, **QUICK)
    assert any("also trained the decoder" in notice for notice in by_runs.notices)


@pytest.mark.parametrize("features", [False, True])
def test_slow_things_locked_to_the_start_are_not_recognised(rng, features):
    p_values = []
    for _ in range(12):
        trend = envelope(rng, 2500) + np.linspace(0, 3, 2500)
        decoder = from_stimulus({"story": trend}) if features else None
        result = br.analyze(story(rng, hearings=4).stretches(seconds=4), decoder=decoder, **QUICK)
        p_values.append(result.permutation.p_value)
    assert result.classes == 11 and "within 2 s" in result.notices[0]
    assert np.sum(np.array(p_values) <= 0.05) <= 2 and np.median(p_values) > 0.2


def listeners(rng, signal=0.25, subjects=6):
    sound = envelope(rng, 1700)
    return stretches(rng, signal * heard(sound), hearings=3, subjects=subjects, seconds=34), sound


def test_borrowing_helps_and_is_used_only_where_it_does(rng):
    trials, sound = listeners(rng)
    split = br.cross_validated(trials, by="runs")

    def rate(decoder):
        return br.analyze(trials, split, decoder, permutations=0).held_out.rate

    alone, borrowing, auto = (rate(br.Whitened(borrow=each)) for each in (False, True, "auto"))
    assert borrowing > alone + 0.1 and auto > alone + 0.05
    assert rate(from_stimulus({"story": sound}, borrow=True, own_trials=True)) > borrowing
    unrelated = 0.4 * heard(envelope(rng, 6, 1, 1, 1700)) * np.ones((3, 4, 1))
    whole = story(rng, hearings=3, subjects=6, seconds=34)
    whole = whole.replaced(volts=whole.volts + 1e-5 * unrelated.reshape(18, 4, -1))
    trials = whole.stretches(seconds=4, skip_s=2)
    assert abs(rate(br.Whitened()) - rate(br.Whitened(borrow=False))) < 0.02


@pytest.mark.parametrize(
    ("by", "make"),
    [
        ("runs", lambda sound: br.Whitened()),
        ("runs", lambda sound: br.Whitened(borrow=True)),
        ("runs", lambda sound: from_stimulus(sound, borrow=True, own_trials=True)),
        ("classes", lambda sound: br.Whitened(borrow=True)),
        ("classes", lambda sound: from_stimulus(sound, borrow=True)),
    ],
)
def test_nothing_that_a_person_holds_out_reaches_the_fit_that_scores_it(rng, by, make):
    trials, sound = listeners(rng, 0.5, subjects=4)
    split, decoder = br.cross_validated(trials, by=by), make({"story": sound})
    at = len(split.folds) // 2
    tests = np.concatenate(split.folds[at].tests)
    own = trials.subjects == trials.subjects[tests[0]]
    held_out = own & np.isin(trials.labels, trials.labels[tests]) if by == "classes" else tests

    def learnt(replaced):
        volts = trials.volts.copy()
        volts[replaced] = rng.normal(0, 1e-5, volts[replaced].shape)
        (search,) = searches_of(trials.replaced(volts=volts), split, decoder)
        # The other folds go first, so that whatever they remember is there to leak.
        search.classifier(0, 0), search.classifier(len(split.folds) - 1, 0)
        return search.classifier(at, 0).arrays()

    before, after = learnt([]), learnt(held_out)
    assert all(np.array_equal(before[name], after[name]) for name in before)
    assert not np.array_equal(before["prototypes"], learnt(~own)["prototypes"])


def test_in_the_chain_no_two_subjects_borrow_from_each_other(rng):
    trials, _ = listeners(rng)
    for fold in br.cross_validated(trials).chain.folds:
        lenders = {trials.subjects[rows[0]] for rows in fold.others}
        assert lenders == {str(k) for k in range(int(trials.subjects[fold.tests[0][0]]))}


def test_a_model_that_borrowed_is_the_same_once_saved(rng, tmp_path):
    trials, sound = listeners(rng, subjects=2)
    split = br.cross_validated(trials, by="runs")
    decoder = from_stimulus({"story": sound}, borrow=True, own_trials=True)
    model = br.fit_model(trials, split, br.analyze(trials, split, decoder, permutations=0))
    br.save_model(model, tmp_path / "model.npz")
    loaded = br.load_model(tmp_path / "model.npz")
    assert np.array_equal(loaded.distances(trials), model.distances(trials))
    with pytest.raises(br.BrainrecError, match="knows only the classes"):
        loaded.with_candidates({"story": sound})

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brainrec as br
from brainrec.analyses.review import _edge_notices
from brainrec.analyses.timing import Events, TimingModel, _Copy, length_control, word_onset_control
from brainrec.data.prepare import Preparer, TimeAxis, prepare

STUDY = br.Simulation(
    classes=24, trials=8, channels=("C4", "T6", "F7", "F8"), rate_hz=50, epoch_s=(-0.2, 2), seed=1
)
GRID = br.Grid(sensors=["C4-T6"], low_hz=[0.5, 2], width_hz=[7], start_s=[0.1], end_s=[1.4, 1.9])
WORDS = replace(GRID, start_s=(), end_s=(), lag_s=[0, 0.2], word_fraction=[0.5, 1])
WHITENED = replace(GRID, sensors=["whitened"], low_hz=[1])
CONTROLS_ONLY = br.ReviewSettings(averaging_curve=False, other_splits=0)


def study(**changes):
    return br.simulate_trials(replace(STUDY, **changes))


def reviewed(trials, grid=GRID, settings=CONTROLS_ONLY, seed=0):
    split = br.within_subject(trials, seed=seed)
    result = br.analyze(trials, split, grid, permutations=199, jobs=1)
    return br.review(
        trials,
        split,
        grid,
        result,
        resplit=lambda seed: br.within_subject(trials, seed=seed),
        settings=settings,
        permutations=399,
        jobs=1,
    )


def statuses(*arguments, **options):
    return {each.name: each.status for each in reviewed(*arguments, **options).controls}


@pytest.mark.parametrize(
    ("changes", "grid", "failing"),
    [
        ({"signal": 1}, GRID, set()),
        ({"signal": 1, "end_response": 2, "word_response": 2}, GRID, set()),
        ({"signal": 1.5, "content": "words"}, WORDS, set()),
        ({"signal": 1, "subjects": 2}, WHITENED, set()),
        ({"signal": 2, "window_s": (-0.2, 1.5)}, GRID, {"before_onset"}),
        ({"signal": 0.7, "gaze": 2}, GRID, {"eyes"}),
        ({"signal": 0.7, "gaze": 2, "eog": True, "channels": ("C4", "T6")}, GRID, {"eyes"}),
        ({"signal": 0, "end_response": 4}, GRID, {"sentence_length", "word_onsets"}),
        ({"signal": 0, "end_response": 4, "seed": 2}, WHITENED, {"sentence_length", "word_onsets"}),
        ({"signal": 0, "word_response": 3}, GRID, {"word_onsets"}),
        ({"signal": 0, "word_response": 3}, WORDS, {"word_onsets"}),
    ],
)
def test_each_control_fails_for_its_own_cause_alone(changes, grid, failing):
    found = statuses(study(**changes), grid)
    assert {name for name, status in found.items() if status != "passed"} == failing
    assert all(found[name] == "failed" for name in failing)


def test_null_studies_seldom_fail_a_control():
    failed = ["failed" in statuses(study(signal=0, classes=12, seed=n)).values() for n in range(60)]
    assert sum(failed) <= 5


def test_decimation_does_not_smear_the_signal_into_the_time_before_onset():
    trials = prepare(study(signal=100, window_s=(0, 1), rate_hz=250), [5])
    assert statuses(trials)["before_onset"] == "passed"


def test_controls_that_the_data_do_not_allow_say_why():
    trials = study(channels=("C4", "T6"), epoch_s=(0, 2))
    controls = reviewed(replace(trials, durations_s=None, words={})).controls
    reasons = ["before onset", "no EOG", "length may explain", "word timings"]
    for control, reason in zip(controls, reasons, strict=True):
        assert (control.status, control.ran) == ("not made", False)
        assert reason in control.finding


def test_two_sentences_cannot_be_told_from_their_lengths():
    assert statuses(study(classes=2, trials=40, signal=1))["sentence_length"] == "not made"


def test_p_is_corrected_for_the_controls_that_were_made():
    controls = reviewed(replace(study(gaze=3), words={})).controls
    assert controls[1].p_corrected == pytest.approx(3 / 400)


def test_eye_control_fires_on_real_eye_movements(shared):
    files = sorted((shared / "real/eegmmidb").glob("*.edf"))
    trials = br.read_trials(files, epoch_s=(-0.2, 1), labels=["T1", "T2"])
    grid = br.Grid(
        sensors=["T9", "T10"], low_hz=[0.3, 1], width_hz=[3, 8], start_s=[0, 0.2], end_s=[0.6, 1]
    )
    assert statuses(trials, grid)["eyes"] == "failed"


@given(st.integers(0, 1000))
def test_timing_model_is_plain_least_squares(seed):
    rng, classes, length, lags = np.random.default_rng(seed), 5, 20, 4
    events = [rng.choice(length, rng.integers(1, 4), replace=False) for _ in range(classes)]
    design = np.zeros((classes, length, length + lags))
    for label, samples in enumerate(events):
        for time in range(length):
            design[label, time, time] = 1
            for lag in range(lags):
                design[label, time, length + lag] = time - lag in samples
    waves, design = rng.normal(size=(classes, length)), design.reshape(classes * length, -1)
    fitted = (design @ np.linalg.lstsq(design, waves.ravel())[0]).reshape(waves.shape)
    axis = TimeAxis(16, 0, length, (0, length / 16), 16)
    model = TimingModel([Events([samples / 16 for samples in events], lags / 16)], axis)
    np.testing.assert_allclose(model.explained(waves[None])[0], fitted - fitted.mean(0), atol=1e-8)


def test_timing_is_learnt_from_prototypes_alone():
    def parts(trials):
        preparer = Preparer(trials, 1)
        ends = Events(list(np.linspace(0.5, 1, 24)[:, None]), 1)
        model = TimingModel([ends], preparer.axis)
        made = _Copy(preparer, split, np.arange(2), model, train_singly=False, tests_singly=False)
        return made.trials(timing_alone=False).volts[made.split.train_trials]

    trials = study()
    split, volts = br.within_subject(trials), trials.volts.copy()
    volts[np.concatenate(split.tests)] *= -3
    assert np.array_equal(parts(trials), parts(replace(trials, volts=volts)))


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 40), st.integers(50, 5000))
def test_thinning_keeps_sensors_and_ranges_within_the_limit(lows, widths, edges, most):
    axes = {"low_hz": lows, "width_hz": widths, "start_s": edges, "end_s": edges + 1}
    grid = br.Grid(sensors=["C3", "C4"], **{name: range(1, n + 1) for name, n in axes.items()})
    thin = grid.thinned(most)
    assert len(thin) <= most
    assert thin.sensors == grid.sensors
    assert all({1, n} <= set(getattr(thin, name)) for name, n in axes.items())


def test_rate_grows_with_averaging_and_other_splits_are_reported():
    found = reviewed(study(signal=0.7, trials=20), settings=br.ReviewSettings(controls=[]))
    curve = found.averaging_curve
    assert (curve.trials[0], curve.trials[-1]) == (1, 5)
    assert curve.rate[-1] > curve.high[0]
    assert found.stability.seeds == (0, 1, 2, 3, 4)
    assert len(set(found.stability.held_out_rates)) > 1


def test_a_frozen_recipe_is_confirmed_only_where_the_signal_is():
    first = study(signal=1)
    result = br.analyze(first, br.within_subject(first), GRID, permutations=0, jobs=1)
    again, null = (
        br.confirm_recipe(each, br.within_subject(each), result, jobs=1)
        for each in (study(signal=1, session=1), study(signal=0, session=1))
    )
    assert (again.tests, again.p_value, again.recipe) == (48, 1e-4, result.best.recipe)
    assert null.p_value > 0.05


def test_notices_name_the_edge_the_response_and_the_next_trial():
    settings = br.ReviewSettings(controls=[], other_splits=0, response_s=0.5)
    grid = replace(GRID, end_s=[0.2, 0.3, 1.2])
    notices = " ".join(reviewed(study(signal=1, interval_s=1), grid, settings).notices)
    for expected in ("end_s = 1.2 is the highest", "first responses at 0.5", "next trial"):
        assert expected in notices
    assert reviewed(study(signal=1)).notices == ()


def test_an_edge_that_ties_with_the_inside_gets_no_notice():
    trials, grid = study(signal=1), replace(GRID, low_hz=[1], end_s=[0.2, 0.3, 1.2])
    result = br.analyze(trials, br.within_subject(trials), grid, permutations=0, jobs=1)
    assert len(list(_edge_notices(result))) == 1
    assert list(_edge_notices(replace(result, counts=result.counts[[0, 2, 2]]))) == []


def test_censoring_that_cannot_censor_is_named():
    trials, grid = study(signal=1, trials=6), replace(GRID, max_sd=[1.5, 2, 3])
    settings = br.ReviewSettings(controls=[], other_splits=0, averaging_curve=False)
    (notice,) = reviewed(trials, grid, settings).notices
    assert "max_sd = 1.5, 2, 3 censors nothing" in notice and "1.41 SDs" in notice
    assert reviewed(trials, replace(GRID, max_sd=[1.4]), settings).notices == ()


def test_eyes_that_rival_the_headline_short_of_significance_do_not_pass():
    trials = study(signal=0.3, gaze=0.3)
    result = br.analyze(trials, split := br.within_subject(trials), GRID, permutations=199, jobs=1)
    eyes = br.eye_control(trials, split, GRID, result, among=20, permutations=399)
    assert eyes.p_corrected > 0.05
    assert (eyes.status, eyes.failed) == ("undecided", False)
    assert "not ruled out" in eyes.finding


def test_a_figure_that_the_review_lacks_says_why():
    found = reviewed(study(trials=2), settings=br.ReviewSettings(controls=[], other_splits=0))
    with pytest.raises(br.BrainrecError, match="single trial"):
        br.plot_averaging(found)
    with pytest.raises(br.BrainrecError, match="other_splits"):
        br.plot_stability(found)


def test_under_leave_one_out_the_timing_controls_are_of_every_subject(tmp_path):
    trials = study(classes=8, subjects=3, trials=4, signal=3)
    settings = {
        "split": {"kind": "across_subjects", "partitions": "leave_one_out"},
        "review": {"controls": ["sentence_length", "word_onsets"], "other_splits": 0},
        "permutations": 199,
    }
    run = br.run(trials, decoder=GRID, out=tmp_path, overrides=settings, jobs=1, report=False)
    result = run.analysis()
    splits = [
        br.across_subjects(trials, prototypes=one.prototypes, tests=one.tests)
        for one in result.partitions.each
    ]
    for made, control in zip(result.controls, (length_control, word_onset_control), strict=True):
        each = [control(trials, split, GRID, permutations=199).beyond for split in splits]
        first, second, third = sorted(probe.p_value for probe in each)
        assert made.probe.partitions == 3
        assert made.beyond.held_out_rate == pytest.approx(np.mean([p.held_out_rate for p in each]))
        assert made.beyond.p_value == pytest.approx(5.5 * min(first, second / 2, third / 3))

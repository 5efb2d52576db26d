"""The methods paragraph says what ran, and nothing that did not."""

from dataclasses import replace

import mne
import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import brainrec as br
from brainrec.report.methods import methods, references
from tests.report.conftest import ONE_RECIPE

TWO_RECIPES = ONE_RECIPE | {"sensors": ["F7", "Cz"]}
ACROSS = {"kind": "across_subjects", "new_searches": 0}
FOLDS = {"kind": "cross_validated"}
# Each split, and phrases that are true of it. None but its own may appear in its paragraph.
SPLITS = {
    "within": ({"kind": "within_subject"}, ["divided at random (seed 0)"]),
    "odd": ({"kind": "odd_even"}, ["odd- and even-numbered"]),
    "runs": ({"kind": "by_run", "prototypes": "1", "tests": "2"}, ["divided by run", "from 2)"]),
    "conditions": (
        {"kind": "across_conditions", "prototypes": "heard", "tests": "seen"},
        ["divided by condition", "from heard)", "from seen)"],
    ),
    "subjects": (
        {"kind": "across_subjects", "prototypes": ["a", "b"], "tests": "c"},
        ["divided by subject", "from a and b)", "from c)"],
    ),
    "left out": (
        ACROSS | {"partitions": "leave_one_out"},
        ["One of the 3 subjects was left out", "over the other subjects", "Hommel"],
    ),
    "partitions": (ACROSS | {"partitions": "all"}, ["in all 6 ways", "Hommel"]),
    "drawn": (ACROSS | {"partitions": 3}, ["3 ways drawn at random", "Hommel"]),
    "folds": (
        FOLDS | {"folds": 3},
        ["were dealt in turn to 3", "forward chain"],
    ),
    "run folds": (FOLDS | {"by": "runs"}, ["Runs were divided into 4 folds", "forward chain"]),
    "subject folds": (FOLDS | {"by": "subjects"}, ["Subjects were divided at", "forward chain"]),
    "time": (FOLDS | {"by": "time"}, ["5 consecutive stretches", "forward chain"]),
}
DECODERS = {
    "grid": (br.Grid(**ONE_RECIPE), ["Butterworth", "prototype method"]),
    "sines": (br.Grid(sensors="Cz", sines=2, start_s=0, end_s=0.9), ["sines", "prototype method"]),
    "whitened": (br.Whitened(band_hz=None), ["decorrelating", "prototype method"]),
    "ridge": (RidgeClassifier(), ["RidgeClassifier"]),
}


def noise(labels, **columns):
    volts = 1e-6 * np.random.default_rng(0).normal(size=(len(labels), 2, 100))
    return br.Trials(volts, labels, channels=["F7", "Cz"], rate_hz=100, start_s=0, **columns)


@pytest.fixture(scope="module")
def trials():
    """Three subjects in two conditions, each with two runs of three rounds of seven classes."""
    rng = np.random.default_rng(1)
    return noise(
        np.concatenate([rng.permutation(7) for _ in range(36)]),
        subjects=np.repeat(list("abc"), 84),
        conditions=np.tile(np.repeat(["heard", "seen"], 42), 3),
        runs=np.tile(np.repeat(["1", "2"], 21), 6),
    )


def paragraph(trials, folder, decoder=None, **settings):
    review = {"controls": [], "other_splits": 0, "averaging_curve": False}
    settings |= {"permutations": 39, "per_subject": False, "review": review, "model": "none"}
    results = br.run(trials, decoder=decoder, out=folder, overrides=settings, jobs=1, report=False)
    return methods(results.outlines, results), results.analysis()


def said(text, table):
    return {phrase for _, phrases in table.values() for phrase in phrases if phrase in text}


@pytest.mark.parametrize("name", SPLITS)
def test_each_split_is_described_as_itself(name, trials, tmp_path):
    split, phrases = SPLITS[name]
    text, result = paragraph(trials, tmp_path, split=split, grid=TWO_RECIPES)
    assert said(text, SPLITS) == set(phrases)
    tested = result.partitions or result.permutation
    assert tested.hypothesis in text and "7 classes" in text and "2 recipes" in text
    assert (f"{result.tests} test" in text) or result.partitions
    assert ("Each fold chose its recipe" in text) == (split["kind"] == "cross_validated")


@pytest.mark.parametrize("kind", ["within_subject", "cross_validated"])
@pytest.mark.parametrize("name", DECODERS)
def test_each_decoder_is_described_as_itself(name, kind, trials, tmp_path):
    decoder, phrases = DECODERS[name]
    text, _ = paragraph(
        trials.select(trials.subjects == "a"), tmp_path, decoder, split={"kind": kind}
    )
    assert said(text, DECODERS) == set(phrases)


def test_a_decoder_from_the_stimulus_is_described_as_itself(speech, default):
    text = methods(speech.outlines, speech)
    phrases = [
        *("predicted from its stimulus's features", "'envelope'", "all 12 candidates"),
        *("whole classes", "lengths and word onsets alone, and without each feature"),
    ]
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert speech.analysis().permutation.hypothesis in text
    assert said(text, SPLITS) == {"forward chain"}
    assert not any(other in text for other in ("Butterworth", "whitened", "own averages"))
    assert not any(phrase in methods(default.outlines, default) for phrase in phrases)


def test_guards_and_adjustments_are_said_where_they_were_used(tmp_path):
    rng = np.random.default_rng(2)
    labels = np.cumsum(rng.random(300) < 0.8) % 2  # The class mostly alternates.
    guarded = noise(labels, onsets_s=1.5 * np.arange(300))
    guarded = replace(guarded, volts=guarded.volts * (1 + labels)[:, None, None])
    phrases = "only between trials alike in", "Chance was taken as", "scaled to one size"
    for own, expected in ((guarded, True), (noise(rng.integers(2, size=300)), False)):
        text, _ = paragraph(own, tmp_path / str(expected), br.Whitened(), split=FOLDS)
        assert [phrase in text for phrase in phrases] == [expected] * 3


def test_the_search_beside_the_default_follows_it(default):
    headline, beside = methods(default.outlines, default).split("For comparison only")
    assert "forward chain" in headline and "Butterworth" not in headline
    assert f"{default.analysis().beside.recipes:,} recipes" in beside


def test_the_methods_say_what_ran_and_cite_only_that(single, group):
    alone, together = (methods(r.outlines, r) for r in (single, group))
    for said in (
        "109 recipes",
        "3 low edges (1 to 3 Hz)",
        "199 relabellings",
        "seed 0",
        "whitened",
    ):
        assert said in alone
    assert "each of 5 subjects" in together and "108 recipes" in together
    assert "whitened" not in together
    extra = set(references([together])) - set(references([alone]))
    assert sorted(reference.split(",")[0] for reference in extra) == ["Holm", "Ince"]


def test_the_whitened_decoder_states_its_sensors_band_and_window(trials, tmp_path):
    own = br.Whitened(sensors=["Cz", "F7"], band_hz=(1, 12), window_s=(0.2, 0.6))
    text, _ = paragraph(trials.select(trials.subjects == "a"), tmp_path, own, time_course=False)
    assert "Cz and F7" in text and "1 to 12 Hz" in text and "200 to 600 ms" in text
    assert "all channels" not in text
    default = " ".join(br.Whitened().describe())
    assert "all channels" in default and "0 to 40 Hz" in default and "from onset on" in default


@pytest.mark.parametrize("from_file", [True, False])
def test_automatic_exclusions_and_the_searchlights_window_are_stated(from_file, tmp_path):
    rng = np.random.default_rng(3)
    volts, labels = 1e-5 * rng.normal(size=(60, 4, 100)), rng.integers(2, size=60)
    volts[:, 0], volts[[5, 9]] = 0, 0
    channels = ["Fz", "C3", "Cz", "C4"]
    given = br.Trials(volts, labels, channels=channels, rate_hz=100, start_s=0)
    if from_file:
        info = mne.create_info(channels, 100, "eeg")
        raw = mne.io.RawArray(np.hstack([*volts, volts[0]]), info, verbose="error")
        raw.set_annotations(mne.Annotations(np.arange(60), 0, [f"c{k}" for k in labels]))
        raw.annotations.append(20.2, 0.3, "BAD_move")
        raw.save(tmp_path / "s_raw.fif", verbose="error")
        given = {"data": {"files": str(tmp_path / "s_raw.fif"), "epoch_s": [0, 0.9]}}
    light = {"window_s": [0.3, 0.5]}
    text, _ = paragraph(given, tmp_path / "out", br.Whitened(), searchlight=light)
    assert "Ruined channels were left out: Fz (flat)." in text
    assert (
        "3 of 60 trials were left out (flat: 2; " if from_file else "2 of 60 trials (2 flat)"
    ) in text
    assert "neighbours, from 300 to 500 ms." in text

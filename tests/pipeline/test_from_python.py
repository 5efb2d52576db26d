"""`run` with trials, a split or a decoder that are given as objects."""

import mne
import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import brainrec as br
from tests.pipeline.test_moving import holders
from tests.runs import write_study

GRID = {"sensors": ["Cz", "C3"], "low_hz": 1, "width_hz": [6, 10], "start_s": 0, "end_s": 0.8}


def ridge(alpha=1.0):
    return make_pipeline(StandardScaler(), RidgeClassifier(alpha=alpha))


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("of ann"), subjects=2, signal=0.6)


@pytest.fixture(scope="module")
def both(config):
    return br.read_trials(config.with_name("{subject}.edf"), epoch_s=(-0.2, 0.8))


@pytest.fixture(scope="module")
def trials(config):
    return br.read_trials(config.with_name("s1.edf"), epoch_s=(-0.2, 0.8))


@pytest.fixture
def run(tmp_path):
    def running(given, overrides=None, **options):
        options = {"out": tmp_path / "out", "jobs": 1, "report": False} | options
        return br.run(given, overrides={"permutations": 199} | (overrides or {}), **options)

    return running


def test_trials_give_the_analyses_and_the_group_that_their_files_give(run, config, both, tmp_path):
    from_files = run(config, {"grid": GRID}, out=tmp_path / "files")
    results = run(both, {"grid": GRID, "name": "study", "grid.width_hz": np.array([6, 10])})
    assert results.names == ["s1", "s2"] and results.groups == from_files.groups
    for mine, theirs in zip(results.analyses, from_files.analyses, strict=True):
        np.testing.assert_array_equal(mine.permutation.null, theirs.permutation.null)
        assert (mine.best, mine.controls) == (theirs.best, theirs.controls)
        assert br.load_model(results.folder / mine.files["models"][0]).subject == mine.name
    assert run(both, {"grid": GRID, "subjects": "s2"}).analysis().best == mine.best
    across = {"kind": "across_subjects", "prototypes": "s1", "tests": "s2"}
    assert run(both, {"grid": GRID, "split": across}).analysis().split.sides == (("s1",), ("s2",))


def test_a_pipeline_gets_controls_tables_and_a_report_but_no_model(run, trials):
    split = br.odd_even(trials)
    results = run(trials, split=split, decoder=ridge(), report=True)
    result, alone = results.analysis(), br.analyze(trials, split, ridge(), permutations=199)
    assert (result.best, result.held_out) == (alone.best, alone.held_out)
    assert result.permutation.p_value == 0.005 and result.split.kind == "odd_even"
    assert result.controls[0].name == "before_onset" and result.controls[0].status == "passed"
    assert result.files["models"] == [] and "No model was saved" in result.notices[-1]
    assert "tables/analyses.csv" in holders(results.folder, "RidgeClassifier")
    assert "report.html" in holders(results.folder, "RidgeClassifier")
    assert holders(results.folder, "of ann") == []


def test_epochs_are_trials(run, trials):
    names, codes = np.unique(trials.labels, return_inverse=True)
    events = np.column_stack([100 * np.arange(1, len(codes) + 1), 0 * codes, codes + 1])
    info = mne.create_info(list(trials.channels), trials.rate_hz, "eeg")
    ids = {str(name): code for code, name in enumerate(names, start=1)}
    epochs = mne.EpochsArray(trials.volts.copy(), info, events, -0.2, ids, verbose=False)
    result = run(epochs, decoder=br.Whitened()).analysis()
    assert result.permutation.p_value == 0.005 and len(result.files["models"]) == 1


def test_jobs_are_reused_only_for_the_same_samples_split_and_grid(run, trials, tmp_path):
    def new_jobs(given, *overrides, **options):
        before = set(tmp_path.glob("out/.brainrec/jobs/*"))
        run(given, {"review.controls": [], **dict(*overrides)}, **options)
        return set(tmp_path.glob("out/.brainrec/jobs/*")) - before

    volts = trials.volts.copy()
    assert new_jobs(trials, {"grid": GRID})
    assert not new_jobs(trials.replaced(volts=volts), {"grid": GRID})
    volts[-1, -1, -1] += 1e-9
    assert new_jobs(trials.replaced(volts=volts), {"grid": GRID})
    assert new_jobs(trials.replaced(labels=np.roll(trials.labels, 1)), {"grid": GRID})
    for seed, is_new in ((1, True), (2, True), (1, False)):
        split = br.within_subject(trials, seed=seed)
        assert bool(new_jobs(trials, {"grid": GRID}, split=split)) == is_new
    assert new_jobs(trials, decoder=ridge()) and new_jobs(trials, decoder=ridge(1e3))


def test_the_saved_config_never_reruns_as_something_else(run, config, trials):
    saved = run(trials, {"grid": GRID}).folder / "config.yaml"
    assert saved.read_text("utf-8").startswith("# This config cannot rerun by itself")
    with pytest.raises(br.BrainrecError, match="cannot rerun by itself: its trials came from"):
        run(saved)
    first = run(config, {"subjects": "s1"}, decoder=ridge())
    assert first.analysis().grids == (None,) and first.run.from_python == ("decoder",)
    with pytest.raises(br.BrainrecError, match="its decoder came from"):
        run(saved)
    assert run(saved, decoder=ridge()).content["analyses"] == first.content["analyses"]


def test_a_recipe_is_confirmed_only_on_other_trials(run, both, tmp_path):
    pilot = run(both, {"grid": GRID, "subjects": "s1"}, out=tmp_path / "pilot")
    confirmed = run(both, {"confirm": pilot.folder})
    assert confirmed.names == ["s2"] and "helped to choose" in confirmed.failures[0]["error"]
    assert confirmed.analysis().best.recipe == pilot.analysis().best.recipe


def test_what_cannot_apply_is_refused_before_anything_is_written(run, config, trials, tmp_path):
    split = br.within_subject(trials)
    for given, overrides, options, message in [
        (trials, {"data.epoch_s": [0, 1]}, {}, "data.epoch_s does not apply with the trials"),
        (trials, {"grid.low_hz": 1}, {"decoder": ridge()}, "does not apply with the decoder"),
        (trials, {"sweep": {"split.kind": ["by_run"]}}, {"split": split}, "with the split"),
        (trials, {"classes": ["cat", "dog"]}, {"split": split}, "with the split"),
        (trials, {}, {"split": "odd_even"}, "split.kind"),
        (trials, {}, {"decoder": "ridge"}, "decoder cannot be of type str"),
        (trials, {"permutatons": 9}, {}, "Did you mean 'permutations'"),
        (trials, {}, {"scheduler": "none"}, "these trials are in memory"),
        (config, {}, {"split": split}, "belongs to its trials"),
        (trials.volts, {}, {}, "Trials or Epochs"),
    ]:
        with pytest.raises(br.BrainrecError, match=message):
            run(given, overrides, **options)
    assert not list(tmp_path.iterdir())

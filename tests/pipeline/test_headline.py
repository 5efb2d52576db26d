"""Which analysis a config makes the headline, and what lies beside it."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app
from brainrec.errors import DesignError, SettingError
from brainrec.pipeline.config.schema import SPLITS
from brainrec.pipeline.experiment import load_experiment
from brainrec.pipeline.planning import plan_tasks
from tests.runs import CHANNELS, LABELS, command, fingerprint, write_recording

GRID = {"sensors": "Cz", "low_hz": 1, "width_hz": [6, 10], "start_s": 0, "end_s": 0.8}
QUICK = {"permutations": 199, "review": {"controls": [], "other_splits": 0}}


def config_for(path, **keys):
    data = {"files": str(path), "epoch_s": [-0.2, 0.8], "labels": list(LABELS)}
    return {"data": data, **QUICK, **keys}


def run(given, out, **options):
    return br.run(given, out=out, jobs=1, report=False, **options)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    write_recording(path := tmp_path_factory.mktemp("study") / "s1.edf", signal=1)
    return path


@pytest.fixture(scope="module")
def trials(recording):
    return br.read_trials(recording, epoch_s=(-0.2, 0.8))


@pytest.fixture(scope="module")
def results(recording):
    return run(config_for(recording, refine=True), recording.with_name("results"))


@pytest.mark.parametrize(
    ("keys", "kind", "grids", "beside"),
    [
        ({}, "cross_validated", 0, "search"),
        ({"split": {"folds": 3}}, "cross_validated", 0, "search"),
        ({"beside": "none"}, "cross_validated", 0, "none"),
        ({"decoder": "whitened"}, "cross_validated", 0, "none"),
        ({"decoder": {"window_s": [0, 0.5]}, "split": {"kind": "odd_even"}}, "odd_even", 0, "none"),
        ({"grid": GRID}, "within_subject", 1, "none"),
        ({"grid": GRID, "beside": "default"}, "within_subject", 1, "default"),
        ({"grid": GRID, "split": {"by": "trials"}}, "cross_validated", 1, "none"),
        ({"split": {"kind": "within_subject"}}, "within_subject", 2, "none"),
        ({"split": {"tests_per_class": 2}}, "within_subject", 2, "none"),
        ({"grid": GRID, "analyses": [{"name": "a", "decoder": {}}]}, "cross_validated", 0, "none"),
    ],
)
def test_the_keys_decide_the_headline(recording, keys, kind, grids, beside):
    (task,), _ = plan_tasks(load_experiment(config_for(recording, **keys)))
    assert (task.settings.split.kind, task.settings.beside) == (kind, beside)
    assert sum(each.table is not None for each in task.decoders) == grids
    assert (task.beside is None) == (beside == "none")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"decoder": "whitend"}, "'whitend' is unknown.*whitened"),
        ({"decoder": {"window": 1}}, "no key 'window' in decoder"),
        ({"decoder": {"window_s": [1, 0]}}, "window_s is"),
        ({"decoder": "whitened", "grid": GRID}, "Keep one"),
        ({"decoder": "whitened", "refine": True}, "refine needs a grid"),
        ({"grid": GRID, "split": {"by": "runs"}, "refine": True}, "refine needs a grid"),
        ({"split": {"kind": "odd_even", "folds": 3}}, "need the kind cross_validated"),
        ({"split": {"kind": "cross_validated", "tests_per_class": 2}}, "need another"),
    ],
)
def test_keys_that_do_not_go_together_are_refused_before_any_work(recording, keys, message):
    with pytest.raises(SettingError, match=message):
        plan_tasks(load_experiment(config_for(recording, **keys)))


def test_the_default_is_what_analyze_gives_and_best_is_the_searchs(results, trials):
    result, alone = results.analysis(), br.analyze(trials, permutations=199)
    assert (result.held_out, result.measures) == (alone.held_out, alone.measures)
    assert result.permutation.p_holm == alone.permutation.p_value <= 0.05
    assert result.own_best == alone.best
    search = br.analyze(trials, br.within_subject(trials), result.beside.grids, permutations=199)
    np.testing.assert_array_equal(result.beside.permutation.null, search.permutation.null)
    assert result.best == result.refinement.coarse == search.best
    assert result["best"] == result["beside"]["best"]
    pd.testing.assert_frame_equal(results.surface(), search.surface)
    assert "whitened" not in set(search.surface.sensor)


def test_both_results_have_their_tables(results):
    result = results.analysis()
    tables = results.folder / result.files["tables"]
    measures = pd.read_csv(tables / "measures.csv", index_col="measure")
    assert measures.value["mean_rank"] == pytest.approx(result.measures.mean_rank.value)
    assert measures.chance["top_3"] == 0.5
    null = pd.read_csv(tables / "null.csv")
    assert np.average(null.margin, weights=null.relabellings) == pytest.approx(
        result.permutation.mean
    )
    assert len(pd.read_csv(tables / "predictions.csv")) == result.trials
    assert len(pd.read_csv(tables / "beside" / "predictions.csv")) == result.beside.tests


def test_the_saved_config_reruns_to_the_same(results, tmp_path):
    again = run(results.folder / "config.yaml", tmp_path)
    assert again.content["analyses"] == results.content["analyses"]


def test_new_recordings_get_the_headlines_model_and_confirm_the_searchs_recipe(results, tmp_path):
    write_recording(new := tmp_path / "new.edf", seed=7, signal=1)
    assert br.load_model(results.folder).recipe == results.analysis().own_best.recipe
    arguments = ["predict", results.folder, new, "--out", tmp_path / "ranks.csv"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert (pd.read_csv(tmp_path / "ranks.csv").own_rank == 1).mean() > 0.8
    confirmed = run(config_for(new, confirm=results.folder), tmp_path / "out").analysis()
    assert confirmed.best.recipe == results.analysis().beside.best.recipe
    assert confirmed.beside is None


def test_a_grid_keeps_its_own_best_with_the_default_beside_it(trials, results, tmp_path):
    result = run(trials, tmp_path, overrides=QUICK | {"grid": GRID, "beside": "default"}).analysis()
    assert result.best.sensor == "Cz" and len(result.surface) == 2
    assert result.beside.held_out == results.analysis().held_out


def test_the_headline_stands_if_only_the_search_is_refused(trials, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise DesignError("No halves.")

    monkeypatch.setitem(SPLITS, "within_subject", refuse)
    result = run(trials, tmp_path, overrides=QUICK | {"refine": True}).analysis()
    assert result.beside is None and result.permutation.p_value <= 0.05
    assert any("second analysis" in notice and "No halves." in notice for notice in result.notices)


def test_subjects_with_one_trial_of_a_class_are_held_out(tmp_path):
    for number in range(6):
        write_recording(tmp_path / f"s{number}.edf", seed=number, rounds=1)
    result = run(config_for(tmp_path / "{subject}.edf"), tmp_path / "out").analysis()
    assert result.tests == 6 * len(LABELS) and result.permutation.p_value <= 0.05
    assert result.beside.split.kind == "across_subjects"


@pytest.mark.parametrize("kind", ["mag", "seeg"])
def test_without_eeg_the_search_takes_single_channels(trials, kind, tmp_path):
    other = trials.replaced(kinds=[kind] * len(CHANNELS))
    result = run(other, tmp_path, overrides=QUICK).analysis()
    assert result.beside.grids[0].sensors == CHANNELS and result.best.sensor == "Cz"
    assert result.permutation.p_value <= 0.05


def test_a_dry_run_checks_the_folds(recording, tmp_path):
    arguments = recording, "--dry-run", "--out", tmp_path / "out"
    assert command(*arguments).exit_code == 0
    refused = command(*arguments, "--set", "split.by=runs")
    assert refused.exit_code != 0 and "two or more runs" in refused.output


def test_a_default_run_is_the_same_on_any_cores_and_with_little_memory(
    recording, tmp_path, monkeypatch
):
    monkeypatch.setattr("brainrec.data.groups.BLOCK_SAMPLES", 2000)
    monkeypatch.setattr("brainrec.io.reading.MOST_BYTES_IN_MEMORY", 0)

    def written(name, jobs):
        config = config_for(recording, review={})
        return fingerprint(br.run(config, out=tmp_path / name, jobs=jobs, report=False).folder)

    expected = written("one", 1)
    assert written("three", 3) == expected
    monkeypatch.setattr("brainrec.threads.SAMPLES_AT_ONCE", 1)
    assert written("one fit at a time", 3) == expected


@pytest.mark.parametrize("step", ["_headline", "_second", "_models", "_reviewed"])
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_what_stops_one_step_stops_the_run(trials, tmp_path, monkeypatch, step, error):
    def stop(*_):
        raise error

    monkeypatch.setattr(f"brainrec.pipeline.jobs.{step}", stop)
    with pytest.raises(error):
        br.run(trials, out=tmp_path, overrides=QUICK | {"grid": GRID, "beside": "default"}, jobs=2)
    assert not (tmp_path / "results.json").exists()

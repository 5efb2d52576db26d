import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import brainrec as br
from brainrec.analyses.analysis import HoldOut
from brainrec.pipeline import dispatch
from brainrec.pipeline import tables as results_tables
from brainrec.pipeline.sources import Recordings
from tests.runs import command, fingerprint, write_recording, write_study

IN_PARTS = "recipes_per_job: 16\n"


def run(config, out, **overrides):
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    return br.run(config, out=out, overrides=overrides, jobs=1, report=False)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """Two subjects in three parts each, and their results from one worker."""
    folder = tmp_path_factory.mktemp("a [batch]")
    config = write_study(folder, subjects=2, signal=0.4, more=IN_PARTS)
    return config, run(config, folder / "reference")


@pytest.fixture
def calls(monkeypatch):
    """How often recordings were read, and parts of a configured grid searched."""
    counted = {"read": 0, "search": 0}
    read, search = Recordings.read, HoldOut.count

    def reading(self, *options):
        counted["read"] += 1
        return read(self, *options)

    def searching(self, *part, **options):
        counted["search"] += bool(part)
        return search(self, *part, **options)

    monkeypatch.setattr(Recordings, "read", reading)
    monkeypatch.setattr(HoldOut, "count", searching)
    return counted


def test_a_run_equals_the_python_calls(batch):
    config, results = batch
    trials = br.read_trials(config.with_name("s2.edf"), epoch_s=(-0.2, 0.8))
    axes = {"low_hz": [1, 2], "width_hz": [6, 10], "start_s": [0, 0.1], "end_s": [0.6, 0.8]}
    grid = br.Grid(sensors=["C3", "Cz", "C4-Pz"], **axes)
    result = br.analyze(trials, br.within_subject(trials), grid, permutations=199, jobs=1)
    entry = results.analysis("s2")
    assert entry["best"] == vars(result.best) and entry["best"]["sensor"] == "Cz"
    assert entry["held_out"] == vars(result.held_out)
    assert entry["extreme"] == vars(result.extreme)
    np.testing.assert_array_equal(entry["permutation"]["null"], result.permutation.null)
    assert results.surface("s2").equals(result.surface)
    table = rows(results.folder / entry["files"]["tables"] / "surface.csv")
    assert table == result.surface.astype(str).to_dict("records")
    assert br.load_model(results.folder / entry["files"]["models"][0]).recipe == result.best.recipe


def test_subjects_form_a_group_with_corrected_p(batch):
    entries, (group,) = batch[1].analyses, batch[1].content["groups"]
    least = min((entry["permutation"] for entry in entries), key=lambda test: test["p_value"])
    assert least["p_holm"] == 2 * least["p_value"]
    assert group["analyses"] == ["s1", "s2"]
    assert group["mean_rate"] == pytest.approx(np.mean([e["held_out"]["rate"] for e in entries]))


def test_two_processes_give_the_same(batch, tmp_path, monkeypatch, calls):
    monkeypatch.setattr(dispatch, "WORTH_PROCESSES_S", 0)
    br.run(batch[0], out=tmp_path, jobs=2, report=False)
    assert fingerprint(tmp_path) == fingerprint(batch[1].folder) and calls["read"] == 0


def test_three_shards_give_the_same(batch, tmp_path, calls):
    for shard in (3, 1, 2):
        assert command(batch[0], "--out", tmp_path, "--shard", f"{shard}/3").exit_code == 0
    assert calls["search"] == 6 and not (tmp_path / "results.json").exists()
    run(batch[0], tmp_path)
    assert fingerprint(tmp_path) == fingerprint(batch[1].folder) and calls["search"] == 6


@pytest.mark.parametrize("workers", [1, 2])
def test_dask_gives_the_same_and_computes_nothing_here(batch, tmp_path, calls, workers):
    pytest.importorskip("distributed")
    from scripts.bench.stress import cluster

    with cluster(workers) as running:
        br.run(batch[0], out=tmp_path, scheduler=running.scheduler_address, report=False)
    assert fingerprint(tmp_path) == fingerprint(batch[1].folder) and calls["read"] == 0


@pytest.mark.parametrize("event", ["a worker joins", "the scheduler stops"])
def test_dask_waits_for_its_first_worker(batch, tmp_path, event):
    pytest.importorskip("distributed")
    from scripts.bench.stress import cluster

    with cluster(0) as running, ThreadPoolExecutor(1) as pool:
        options = {"out": tmp_path, "scheduler": running.scheduler_address, "report": False}
        waiting = pool.submit(br.run, batch[0], **options)
        while not (running.scheduler.tasks or waiting.done()):
            time.sleep(0.01)
        if event == "a worker joins":
            running.scale(1)
            assert fingerprint(waiting.result().folder) == fingerprint(batch[1].folder)
        else:
            running.close()
            with pytest.raises(br.BrainrecError, match="stopped answering"):
                waiting.result()


def test_a_killed_run_resumes(batch, tmp_path, calls):
    arguments = ["run", batch[0], "--out", tmp_path, "--jobs", "1", "--no-report"]
    with subprocess.Popen([sys.executable, "-m", "brainrec", *arguments]) as process:
        while process.poll() is None and not list(tmp_path.glob(f".brainrec/jobs/{'?' * 32}")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    run(batch[0], tmp_path)
    assert fingerprint(tmp_path) == fingerprint(batch[1].folder) and calls["search"] < 6


def test_damaged_jobs_are_done_again(batch, tmp_path, calls):
    shutil.copytree(batch[1].folder, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob(".brainrec/jobs/*"):
        path.write_bytes(path.read_bytes()[:-9])
    run(batch[0], tmp_path)
    assert fingerprint(tmp_path) == fingerprint(batch[1].folder) and calls["search"] == 6


def test_priors_and_models_search_nothing_again(batch, tmp_path, calls):
    shutil.copytree(batch[1].folder, tmp_path, dirs_exist_ok=True)
    entry = run(batch[0], tmp_path, priors__null_mass=0.9).analysis("s1")
    assert calls == {"read": 0, "search": 0} and entry["bayes"]["null_mass"] == 0.9
    assert entry["bayes"]["correct"] == entry["confirmation"]["correct"]
    assert run(batch[0], tmp_path, model="none").analysis("s1")["files"]["models"] == []
    assert calls["search"] == 0


def test_an_edited_recording_is_never_stale_and_the_saved_config_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path / "study")
    first = run("study/study.yaml", tmp_path / "out")
    monkeypatch.chdir(tmp_path / "out")
    run("config.yaml", "../again")
    assert fingerprint(tmp_path / "again") == fingerprint(tmp_path / "out")

    status = (recording := tmp_path / "study/s1.edf").stat()
    write_recording(recording, seed=1, signal=0)
    os.utime(recording, ns=(status.st_atime_ns, status.st_mtime_ns))
    edited = run("config.yaml", ".")
    assert edited.content["analyses"][0]["best"]["rate"] < 0.7
    assert "edited" in edited.content["notices"][0] and "s1.edf" in edited.content["notices"][0]
    (earlier,) = (tmp_path / "out/earlier").iterdir()
    assert br.load_results(earlier).content == first.content


def test_a_recording_edited_during_the_run_is_refused(tmp_path, monkeypatch):
    config, read = write_study(tmp_path), Recordings.read
    monkeypatch.setattr(
        Recordings,
        "read",
        lambda *given: write_recording(tmp_path / "s1.edf", rounds=9) or read(*given),
    )
    with pytest.raises(br.BrainrecError, match="changed during the run"):
        run(config, tmp_path / "out")
    assert not list(tmp_path.glob("out/.brainrec/jobs/*"))


def test_a_sweep_reads_once_and_the_folder_lists_all_that_was_tried(tmp_path, calls):
    config, out = write_study(tmp_path, signal=0.3), tmp_path / "out"
    swept = run(config, out, seed=[0, 1])
    assert swept.names == ["s1, seed=0", "s1, seed=1"] and calls == {"read": 1, "search": 2}
    assert [row["seed"] for row in rows(out / "tables/comparison.csv")] == ["0", "1"]
    assert run(out / "config.yaml", out).names == swept.names
    alone = run(config, out, seed=1)
    assert alone.analysis()["best"] == swept.content["analyses"][1]["best"]
    assert calls["search"] == 2
    assert run(config, out, grid__sensors=["C3"]).analysis()["best"]["sensor"] == "C3"
    assert [row["recipes"] for row in rows(out / "tables/tried.csv")] == ["48", "48", "16"]


def test_named_analyses_reach_each_split_and_share_their_reading(tmp_path, calls):
    config = write_study(
        tmp_path,
        subjects=2,
        more="""analyses:
- {name: across, split: {kind: across_subjects, prototypes: s1, tests: s2}}
- {name: together, per_subject: no, split: {kind: odd_even}}
- {name: few, per_subject: no, classes: [cat, dog], grid: {sensors: Cz, max_sd: [2, 3]}}
""",
    )
    across, together, few = run(config, tmp_path / "out").analyses
    assert (across["split"]["kind"], across["held_out"]["rate"]) == ("across_subjects", 1)
    assert across["permutation"]["scheme"] == "classes"
    assert together["split"]["kind"] == "odd_even" and len(together["files"]["models"]) == 2
    assert few["class_names"] == ["cat", "dog"] and few["best"]["max_sd"] in (2, 3)
    assert calls["read"] == 1


def test_a_frozen_recipe_is_confirmed_only_on_other_recordings(batch, tmp_path):
    write_recording(tmp_path / "s1.edf", seed=9)
    config = {"data": {"files": tmp_path / "{subject}.edf", "epoch_s": (-0.2, 0.8)}}
    entry = run(config, tmp_path / "out", confirm=batch[1].folder).analysis()
    chosen = batch[1].analysis("s1")["best"]
    assert all(entry["best"][key] == chosen[key] for key in ("sensor", "low_hz", "end_s"))
    assert entry["recipes"] == 1 and entry["confirmation"]["tests"] == entry["tests"]
    shutil.copy(batch[0].with_name("s1.edf"), tmp_path)
    with pytest.raises(br.BrainrecError, match="helped to choose the recipe"):
        run(config, tmp_path / "out", confirm=batch[1].folder)


def test_with_only_a_split_both_methods_are_one_search(tmp_path):
    results = run(write_study(tmp_path), tmp_path / "out", grid=None, split__kind="within_subject")
    entry = results.analysis()
    assert [grid["best"]["sensor"] == "whitened" for grid in entry["by_grid"]] == [False, True]
    assert entry["recipes"] == sum(grid["recipes"] for grid in entry["by_grid"])
    assert np.abs(entry["patterns"][0]["values"][0]).argmax() == entry["channels"].index("Cz")
    again = run(tmp_path / "out/config.yaml", tmp_path / "again")
    assert fingerprint(again.folder) == fingerprint(results.folder)


def test_a_huge_surface_is_tabled_by_its_best_recipes(batch, tmp_path, monkeypatch):
    monkeypatch.setattr(results_tables, "MOST_SURFACE_ROWS", 20)
    monkeypatch.setattr(results_tables, "BEST_ROWS", 10)
    shutil.copytree(batch[1].folder, tmp_path, dirs_exist_ok=True)
    surface = run(batch[0], tmp_path).surface("s1")
    best = surface.sort_values("correct", ascending=False, kind="stable").head(10)
    assert rows(tmp_path / "tables/s1/best_recipes.csv") == best.astype(str).to_dict("records")


def test_damaged_results_are_refused_by_name(batch, tmp_path):
    shutil.copytree(batch[1].folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "arrays/s1.npz").write_bytes(b"PK\3\4")
    with pytest.raises(br.BrainrecError, match=r"s1\.npz is missing or damaged"):
        br.load_results(tmp_path).analysis("s1")
    (tmp_path / "results.json").write_text('{"format": 1')
    with pytest.raises(br.BrainrecError, match=r"results\.json is damaged"):
        br.load_results(tmp_path)


def test_each_grid_of_a_list_is_searched_as_it_would_be_alone(tmp_path):
    study = {"classes": 4, "trials": 12, "signal": 0.4, "channels": ["C3", "Cz", "C4"]}
    study |= {"folder": tmp_path / "made", "rate_hz": 1000, "epoch_s": [-0.2, 0.8]}
    data = {"files": tmp_path / "made/s01.edf", "epoch_s": [-0.2, 0.8]}
    config = {"simulate": study, "data": data, "permutations": 0}
    config["split"] = {"kind": "within_subject"}
    together = run(config, tmp_path / "out").analysis()
    alone = [
        run(config, tmp_path / "out", grid=g).analysis() for g in ({}, {"sensors": "whitened"})
    ]
    assert [own.rate_hz for own in together.by_grid] == [1000 / 9, 200]
    np.testing.assert_array_equal(together.counts, np.concatenate([each.counts for each in alone]))
    for own, each in zip(together.by_grid, alone, strict=True):
        assert (own.best.recipe, own.held_out) == (each.best.recipe, each.held_out)
        assert own.rate_hz == each.rate_hz
    native = run(config, tmp_path / "out", data__rate_hz=250).analysis()
    assert [own.rate_hz for own in native.by_grid] == [250, 250]

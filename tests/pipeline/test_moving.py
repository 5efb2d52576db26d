"""Results hold no absolute path, and a study reruns after it has moved."""

import json
import shutil
import tempfile
from pathlib import Path

import edfio
import pytest

import brainrec as br
from brainrec.pipeline.config.paths import ShortPaths, short_names
from brainrec.pipeline.sources import Recordings
from tests.runs import CONFIG, LABELS, command, holders, write_recording, write_study

HOME = "home of ann [lab]"
QUICK = "review: {controls: [], other_splits: 0, averaging_curve: false}\n"
SIMULATED = "simulate: {folder: made, classes: 4, trials: 8, channels: [C3, Cz, C4, Pz]}\n"


def run(config, out, report=False, **overrides):
    return br.run(config, out=out, overrides=overrides, jobs=1, report=report)


def write_events(recording, table):
    rows = "".join(f"{a.onset},{a.text}\n" for a in edfio.read_edf(recording).annotations)
    table.parent.mkdir(exist_ok=True)
    table.write_text("onset,label\n" + rows)
    return table


def plain(study):
    write_study(study, subjects=2, more=QUICK)
    return {}


def absolute_tables_in_a_sweep(study):
    write_study(study, more=QUICK)
    logs = [write_events(study / "s1.edf", study / day / "log.csv") for day in ("mon", "tue")]
    labels = study / "labels.csv"
    labels.write_text("code,label\n" + "".join(f"{label},{label}s\n" for label in LABELS))
    return {"data.files": study / "s1.edf", "data.events": logs, "data.labels": labels}


def files_of_one_name(study):
    write_study(study, more=QUICK)
    for seed, day in enumerate(("mon", "tue")):
        write_recording(study / day / "eeg.edf", seed=seed)
    return {"data.files": [study / "mon/eeg.edf", study / "tue/eeg.edf"]}


def confirmation(study):
    run(write_study(study, more=QUICK), study / "results/pilot")
    write_recording(study / "later/s1.edf", seed=7)
    data = {"files": "later/s1.edf", "epoch_s": [-0.2, 0.8], "labels": LABELS}
    return {"data": data, "grid": None, "confirm": study / "results/pilot"}


def simulation(study):
    study.mkdir()
    write_study(study, subjects=0, more=QUICK + SIMULATED)
    return {"data.files": "made/s01.edf", "simulate.folder": study / "made"}


@pytest.mark.parametrize(
    "lay_out", [plain, absolute_tables_in_a_sweep, files_of_one_name, confirmation, simulation]
)
def test_a_moved_study_reruns_from_its_finished_jobs(tmp_path, monkeypatch, lay_out):
    study = tmp_path / HOME
    overrides = lay_out(study)
    first = run(study / "study.yaml", study / "results/a", **overrides)
    assert holders(first.folder, "of ann") == ["config.yaml"]
    tried = first.tried

    moved = shutil.move(study, tmp_path / "archive/2027")
    monkeypatch.chdir(tmp_path.parent)
    monkeypatch.setattr(Recordings, "read", lambda *_: pytest.fail("a finished job was done again"))
    again = run(moved / "results/a/config.yaml", moved / "results/a")
    assert again.content["notices"] == [] and again.tried == tried
    assert again.content["analyses"] == first.content["analyses"]
    assert not study.exists() and not (again.folder / "earlier").exists()


def test_displaced_results_rerun_after_a_move(tmp_path):
    config = write_study(tmp_path / "old", more=QUICK)
    first = run(config, tmp_path / "old/out")
    run(config, tmp_path / "old/out", seed=1)
    (displaced,) = (tmp_path / "old").rename(tmp_path / "new").glob("out/earlier/*/config.yaml")
    assert run(displaced, tmp_path / "again").content["analyses"] == first.content["analyses"]


def test_results_that_moved_alone_still_find_their_study(tmp_path):
    run(write_study(tmp_path / "study", more=QUICK), tmp_path / "study/out")
    saved = (tmp_path / "study/out").rename(tmp_path / "kept") / "config.yaml"
    assert run(saved, tmp_path / "again").names == ["s1"]
    (tmp_path / "study").rename(tmp_path / "elsewhere")
    assert run(saved, tmp_path / "again", paths_from="../elsewhere").names == ["s1"]


def test_a_copied_study_reads_its_own_recordings(tmp_path):
    run(write_study(tmp_path / "study", more=QUICK), tmp_path / "study/out")
    copy = shutil.copytree(tmp_path / "study", tmp_path / "copy")
    write_recording(copy / "s1.edf", seed=5)
    assert "edited: 's1.edf'" in run(copy / "out/config.yaml", copy / "out").content["notices"][0]


def test_a_failed_subject_is_reported_without_its_folders(tmp_path):
    study = tmp_path / HOME
    write_study(study, more=QUICK)
    (study / "s2.edf").write_bytes(b"not a recording")
    results = run(study / "study.yaml", tmp_path / "out", report=True)
    assert "s2.edf" in results.failures[0]["error"]
    assert holders(results.folder, "of ann") == ["config.yaml"]
    assert holders(results.folder, tmp_path.name) == ["config.yaml"]


@pytest.mark.parametrize("folder", ["/home/ann lee/eeg/", "C:\\Users\\ann lee\\eeg\\"])
def test_older_results_are_redrawn_without_their_paths(tmp_path, folder):
    results = shutil.copytree(Path(__file__).parents[1] / "stored/format-1/results", tmp_path / "r")
    content = json.loads((results / "results.json").read_text(encoding="utf-8"))
    content["failures"] = [{"name": "s2", "error": "/study/s2.edf is cut short. See /var/ann/x."}]
    content["analyses"][0]["notices"] = ["/study/simulated.edf has no '/ba/da'."]
    text = json.dumps(content).replace("/study/", json.dumps(folder)[1:-1])
    (results / "results.json").write_text(text)
    config = (results / "config.yaml").read_text().replace("/study/", folder)
    (results / "config.yaml").write_text(config)
    page = br.write_report(results).read_text(encoding="utf-8")
    assert "ann lee" not in page and "/var" not in page
    assert "s2.edf is cut short" in page and "/ba/da" in page and "files: simulated.edf" in page


def test_files_get_the_shortest_names_that_tell_them_apart():
    names = short_names(["/d/a/eeg.edf", "/d/b/eeg.edf", "/home/ann/log.csv"])
    assert list(names.values()) == ["a/eeg.edf", "b/eeg.edf", "log.csv"]
    assert ShortPaths(names)("'/d/a/eeg.edf', /d/c.edf, x/d/e") == "'a/eeg.edf', c.edf, x/d/e"


def test_a_dry_run_leaves_no_simulated_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Path("study.yaml").write_text(CONFIG.replace("{subject}", "made/{subject}") + SIMULATED)
    done = command("study.yaml", "--dry-run")
    assert done.exit_code == 0 and "s01" in done.output
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]

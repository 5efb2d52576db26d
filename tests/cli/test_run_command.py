import errno
import subprocess
import sys
from pathlib import Path

import pytest

import brainrec as br
from brainrec.pipeline.sources import Recordings
from brainrec.wording import percent
from tests.runs import LABELS, command, write_recording, write_study


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_help_imports_nothing_heavy():
    code = "import sys, brainrec.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pydantic", "scipy", "mne", "numba", "pandas"}.isdisjoint(loaded)


def test_the_summary_gives_both_rates_and_the_hypothesis(tmp_path):
    done = command(write_study(tmp_path, signal=0.4))
    entry = br.load_results("results/study").analysis()
    words = " ".join(done.stdout.split())
    assert done.exit_code == 0 and "were recognised better than luck allows" in words
    assert "Permutation p 0.005" in words
    assert f"Held-out rate {percent(entry.held_out.rate)}" in words
    assert f"best rate, {percent(entry.best.rate)}, is optimistic" in words
    assert entry["permutation"]["hypothesis"] in words
    assert "\x1b" not in done.output and "\r" not in done.output


def test_a_confounded_design_is_refused_or_else_marked_in_the_headline(tmp_path):
    config = write_study(tmp_path, blocks=True)
    refused = command(config)
    assert refused.exit_code == 1 and "allow_confounded" in refused.stderr
    allowed = command(config, "--set", "split.allow_confounded=yes")
    assert "CONFOUNDED" in allowed.stdout.strip().splitlines()[0]


def test_users_text_stays_text(tmp_path):
    name = "../[bold]x[/] :smile: \\e[31m"
    more = f'analyses: [{{name: "{name}"}}, {{name: "=1+1"}}]'
    done = command(write_study(tmp_path, labels=("=SUM(A1)", *LABELS), more=more), "--out", "a/b")
    assert "../[bold]x[/] :smile: \\x1b[31m" in done.stdout and "\x1b" not in done.output
    assert [path.name for path in Path("a").iterdir()] == ["b"]
    tables = "".join(path.read_text("utf-8") for path in Path("a/b").rglob("*.csv"))
    assert tables.count("=SUM") == tables.count("'=SUM") > 0 and "'=1+1" in tables


@pytest.mark.parametrize("fault", ["unreadable", "confounded"])
def test_one_bad_subject_costs_the_others_nothing(tmp_path, fault):
    config = write_study(tmp_path, subjects=3)
    if fault == "unreadable":
        (tmp_path / "s2.edf").write_bytes(b"not a recording")
    else:
        write_recording(tmp_path / "s2.edf", blocks=True)
    done, results = command(config), br.load_results("results/study")
    assert done.exit_code == 1 and "FAILED s2: " in done.stdout
    assert results.names == ["s1", "s3"] and results.content["groups"][0]["missing"] == ["s2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "data.files=none/*.edf"], "none"),
        (["--set", "data.labels=[cat,dgo]"], "'dgo'"),
        (["--set", "grid.sensors=Czz"], "Did you mean 'Cz'"),
        (["--set", "grid.end_s=600"], "milliseconds"),
        (["--set", "grid.width_hz=80"], "Nyquist"),
        (["--set", "grid={lag_s: 0.2, word_fraction: 1}"], "word timings"),
        (["--set", "subjects=s3"], "no subject 's3'"),
        (["--set", "conditions=a"], "{condition}"),
        (["--set", "classes=[cat,dgo]"], "Did you mean 'dog'"),
        (["--set", "seed=[1,1]"], "Two analyses would be named"),
        (["--set", "confirm=nowhere", "--set", "grid=null"], "results.json"),
        (["--shard", "0/3"], "from 1 to N"),
        (["--shard", "1/3", "--scheduler", "x"], "Give one"),
        (["--jobs", "0"], "number of cores"),
        (["--out", "s1.edf"], "is a file"),
    ],
)
def test_bad_input_is_one_message_before_any_reading(tmp_path, monkeypatch, arguments, message):
    monkeypatch.delattr(Recordings, "read")
    done = command(write_study(tmp_path, subjects=2), *arguments)
    assert done.exit_code == 1 and done.stderr.startswith("Error: ") and message in done.stderr
    assert done.stderr.count("\n") == 1 and not Path("results").exists()


def test_a_search_too_large_for_the_machine_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("brainrec.pipeline.estimate.memory_bytes", lambda: 1e9)
    axis = "{from: 0.001, to: 0.8, step: 0.001}"
    grid = f"grid={{start_s: {axis}, end_s: {axis}, low_hz: {{from: 1, to: 20, step: 1}}}}"
    assert "GB of memory" in command(write_study(tmp_path), "--set", grid).stderr


def test_a_dry_run_reads_no_sample_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.delattr(Recordings, "read")
    done = command(write_study(tmp_path, subjects=2, more="recipes_per_job: 20"), "--dry-run")
    words = " ".join(done.stdout.split())
    assert done.exit_code == 0 and "recipes 96 jobs 6" in words and not Path("results").exists()
    assert all(f"{what} about" in words for what in ("time", "memory", "disk"))


def test_a_dry_run_refuses_the_designs_that_a_run_refuses(tmp_path):
    config = write_study(tmp_path, subjects=2, blocks=True)
    dry = command(config, "--dry-run")
    assert dry.exit_code == 1 and "confounded" in dry.stderr and "Dry run" not in dry.stdout
    assert command(config, "--dry-run", "--set", "split.allow_confounded=true").exit_code == 0
    write_study(tmp_path, subjects=1)
    dry = command(config, "--dry-run")
    assert dry.exit_code == 1 and "FAILED s2" in dry.stderr and "s1" in dry.stdout


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    command(config := write_study(tmp_path))
    before = Path("results/study/results.json").read_bytes()

    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numpy.savez", fail)
    done = command(config, "--set", "seed=1")
    assert done.exit_code == 1 and "No space left on device" in done.stderr
    assert Path("results/study/results.json").read_bytes() == before


def test_recordings_run_without_a_config(tmp_path):
    write_recording(tmp_path / "my data/s1.edf")
    done = command("my data", "--out", "out")
    assert done.exit_code == 0 and "Labels: 'bee', 'cat'" in done.stdout
    assert br.load_results("out").analysis()["held_out"]["rate"] > 0.9


def test_a_failed_control_stands_beside_the_headline(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.runs.CHANNELS", ("C3", "Fp1", "C4", "Pz"))
    config = write_study(tmp_path, subjects=2)
    one = command(config, "--set", "grid.sensors=[Fp1,C3]", "--set", "subjects=s1")
    assert "FAILED CONTROL: eyes" in one.stdout.strip().splitlines()[0]
    both = command(config, "--set", "grid.sensors=[Fp1,C3]")
    assert "s2  FAILED CONTROL: eyes" in both.stdout
    assert ",eyes" in Path("results/study/tables/analyses.csv").read_text("utf-8")

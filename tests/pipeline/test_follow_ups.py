"""Partitions, refinement and simulated studies, as a config asks for them."""

import csv
import json

import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app
from brainrec.errors import SettingError
from brainrec.pipeline.estimate import cost
from brainrec.pipeline.experiment import load_experiment
from brainrec.pipeline.run import Run

CONFIG = """
simulate: {folder: data, classes: 8, subjects: 4, trials: 4, signal: 1, channels: [C4, T6],
           rate_hz: 50, epoch_s: [-0.2, 1]}
data: {files: "data/s{subject}.edf", epoch_s: [-0.2, 1]}
split: {kind: across_subjects, partitions: all, pool: true}
grid: {sensors: C4-T6, max_sd: [1.5, 3], low_hz: 1, width_hz: [4, 8], start_s: 0.1, end_s: 0.7}
refine: true
permutations: 999
seed: 3
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "study.yaml").write_text(CONFIG)
    return tmp_path / "study.yaml"


def run(config, **overrides):
    return br.run(config, out=config.parent / "out", overrides=overrides, jobs=1, report=False)


def test_the_results_are_those_of_the_python_calls(config):
    results = run(config)
    (entry,) = results.content["analyses"]
    trials = br.read_trials(config.parent / "data/s{subject}.edf", epoch_s=(-0.2, 1))
    grid, options = br.Grid(**entry["grids"][0]), {"permutations": 999, "seed": 3, "jobs": 1}
    found = br.analyze_partitions(trials, grid, pool=True, **options)
    assert entry["partitions"]["p_value"] == found.p_value < 0.05
    assert [one["correct"] for one in entry["partitions"]["each"]] == [
        one.correct for one in found.each
    ]
    table = results.folder / entry["files"]["tables"] / "partitions.csv"
    rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert [float(row["corrected_p"]) for row in rows] == [one.corrected_p for one in found.each]

    split = br.across_subjects(
        trials, prototypes=["01", "02"], tests=["03", "04"], pool=True, seed=3
    )
    result = br.analyze(trials, split, grid, **options)
    refined = br.refine(trials, split, result, jobs=1)
    assert entry["refinement"]["best"] == vars(refined.best)
    assert entry["refinement"]["p_value"] == entry["permutation"]["p_value"]
    assert entry["profiles"][0]["rate"] == br.profiles(result)[0].rate.tolist()
    assert any("first half" in notice for notice in entry["notices"])


def test_the_summary_and_the_report_never_pass_a_search_off_as_one_test(config):
    out = config.parent / "out"
    done = CliRunner().invoke(app, ["run", str(config), "--out", str(out), "--jobs", "1"])
    assert done.exit_code == 0, done.output
    for text in (done.output, (out / "report.html").read_text("utf-8")):
        assert "outcome of a search, not one test" in " ".join(text.split())
        assert "Exploratory" in text
    assert "14 partitions together" in done.output


def test_several_analyses_partitions_are_corrected_for_their_number(config):
    entries = run(config, seed=[1, 2], refine=False).content["analyses"]
    found = min((entry["partitions"] for entry in entries), key=lambda each: each["p_value"])
    assert found["p_holm"] == pytest.approx(2 * found["p_value"])


def test_the_estimate_counts_the_partitions_and_refuses_too_many(config):
    def seconds(overrides):
        planned = Run(load_experiment(config, overrides), out=config.parent / "out")
        return cost(planned.tasks[0]).core_seconds

    assert seconds({"split.new_searches": 199}) > 10 * seconds({})
    with pytest.raises(SettingError, match="131,070 partitions"):
        seconds({"simulate.subjects": 17})


def test_the_saved_config_simulates_and_finds_the_same_again(config):
    first = run(config, **{"split.partitions": "leave_one_out", "split.new_searches": 4})
    assert first.analysis()["partitions"]["permutation"]["null"].shape == (4,)
    (config.parent / "data/s02.edf").unlink()
    again = br.run(first.folder / "config.yaml", out=config.parent / "again", jobs=1, report=False)
    assert again.content["analyses"] == first.content["analyses"]


def test_a_study_is_written_once_and_again_when_its_settings_change(config):
    def planned(**overrides):
        Run(load_experiment(config, overrides), out=config.parent / "out")
        return {path.name: path.stat().st_mtime_ns for path in config.parent.glob("data/*.edf")}

    assert planned() == planned() != {}
    assert sorted(planned(**{"simulate.subjects": 2})) == ["s01.edf", "s02.edf"]
    assert json.loads((config.parent / "data/truth.json").read_text())


@pytest.mark.parametrize("name", ["s01.edf", "notes/mine.txt"])
def test_a_file_that_the_simulation_did_not_write_is_never_replaced(config, name):
    Run(load_experiment(config), out=config.parent / "out")
    mine = config.parent / "data" / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    with pytest.raises(SettingError, match=f"holds '{name}'"):
        run(config, **{"simulate.signal": 0})
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"split.partitions": "every"}, "'all', 'leave_one_out' or a whole number"),
        ({"split.kind": "within_subject"}, "partitions needs the kind across_subjects"),
        ({"split.tests": ["01"]}, "needs prototypes and tests"),
        ({"split.partitions": None, "split.new_searches": 9}, "new_searches needs partitions"),
        ({"refine": {"factor": 1}}, "refine.factor"),
        ({"refine": "perhaps"}, "refine"),
        ({"simulate.signl": 1}, "Did you mean 'signal'"),
        ({"simulate.classes": 1}, "between 2 and 2000"),
        ({"simulate.seed": [1, 2]}, "cannot be swept"),
    ],
)
def test_refusals_come_before_anything_is_written(config, overrides, message):
    with pytest.raises(SettingError, match=message):
        run(config, **overrides)
    assert list(config.parent.iterdir()) == [config]

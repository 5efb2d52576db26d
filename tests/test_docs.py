"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from typer.testing import CliRunner

import brainrec
from brainrec import estimators
from brainrec.cli import app
from brainrec.pipeline.config.check import checked
from brainrec.pipeline.config.syntax import parse_yaml
from scripts import walkthrough

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page, language="python"):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text_of(ROOT / page), re.M | re.S)
    return [text for named, text in blocks if named == language]


def run_examples(page, **names):
    for example in examples(page):
        exec(example, names)
    return names


def test_the_readme_example_recognises(tmp_path, monkeypatch):
    brainrec.write_study(brainrec.Simulation(classes=12, rate_hz=100), tmp_path)
    monkeypatch.chdir(tmp_path)
    assert run_examples("README.md")["result"].permutation.p_value < 0.01


def test_the_api_page_runs_and_recognises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("docs/python.md")
    assert names["result"].permutation.p_value < 0.01
    assert names["from_epochs"].labels.tolist() == names["trials"].labels.tolist()
    grid, whitened, ridge = names["compared"].by_grid
    assert min(grid.held_out.low, whitened.held_out.low) > 1 / 12
    assert ridge.best.decoder.endswith("RidgeClassifier")
    assert names["stored"].permutation.p_value < 0.01


def test_the_walkthrough_runs_and_ends_as_its_prose_says(shared, tmp_path):
    stale = re.sub(r"\d+%", "STALE", text_of(walkthrough.PAGE))
    page = walkthrough.rerun(stale, shared / "real/muse/p300", tmp_path)
    assert walkthrough.VERDICT in page and "The control before onset passed" in page
    assert re.search(r"Held-out rate +[67]\d\S*%", page) and str(tmp_path) not in page
    drawn = {figure.name for figure in tmp_path.glob("*.png")}
    assert drawn == set(re.findall(r"\(images/(.*)\)", page))


def test_epochs_reach_a_report_as_the_page_for_mne_users_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("docs/from-mne.md")
    reports = {report.parent.name for report in tmp_path.glob("results/*/report.html")}
    assert reports == {"epochs", "group", "ridge"}
    assert names["results"].analysis().permutation.p_value < 0.01
    assert list(names["group"].names) == ["ann", "bob"]
    assert names["own"].best.decoder.endswith("RidgeClassifier")
    assert names["scores"].mean() > 0.4


def test_the_time_course_page_runs_and_finds_the_window():
    names = run_examples("docs/time-course.md")
    times_s = names["course"].times_s[names["course"].p_values <= 0.01]
    assert 0.2 <= times_s.min() < times_s.max() <= 0.6
    assert names["found"].overall_p < 0.01
    assert names["group"].permutation.p_value < 0.01


def test_the_speech_page_runs_and_recognises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("docs/speech.md")["result"].permutation.p_value < 0.01


@pytest.fixture(scope="module")
def correlation():
    return run_examples("docs/architecture.md", __name__=__name__)["Correlation"]()


def planted(**changes):
    settings = {"classes": 12, "rate_hz": 50, "channels": ("C4", "T6", "F7"), "signal": 1.5}
    return brainrec.simulate_trials(brainrec.Simulation(**settings | changes))


@pytest.mark.parametrize(("first_s", "status"), [(0.1, "passed"), (-0.2, "failed")])
def test_the_new_decoder_recognises_and_gets_the_controls(correlation, first_s, status):
    trials = planted(signal=4, window_s=(first_s, 1.5))
    split = brainrec.within_subject(trials)
    result = brainrec.analyze(trials, split, correlation, permutations=999)
    assert (result.recipes, result.permutation.p_value) == (3, 0.001)
    controls = brainrec.review(trials, split, correlation, result, permutations=199).controls
    assert [control.ran for control in controls] == [True] * 4
    assert controls[0].status == status


def test_the_new_decoder_gets_a_results_folder_and_a_report(correlation, tmp_path):
    result = brainrec.run(planted(), decoder=correlation, out=tmp_path).analysis()
    stored = brainrec.load_results(tmp_path).analysis()
    assert (stored.best, stored.held_out) == (result.best, result.held_out)
    assert stored.permutation.p_value < 0.01
    assert [control.ran for control in stored.controls] == [True] * 4
    assert stored.best.decoder.startswith("Correlation after")
    assert stored.best.decoder in text_of(tmp_path / "report.html")


@pytest.fixture(scope="module")
def study_folder(tmp_path_factory):
    """The files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("study")
    study = brainrec.Simulation(classes=4, rate_hz=100, channels=("C4", "T6", "F7"), signal=1.5)
    config = brainrec.write_study(study, folder)
    config.write_text("data: {files: '{subject}.edf', epoch_s: [-0.2, 1.5]}\npermutations: 99\n")
    brainrec.run(config, out=folder / "results/demo", jobs=1, report=False)
    raw = mne.io.read_raw(folder / "s01.edf")
    classes = sorted(text for text in set(raw.annotations.description) if "word/" not in text)
    raw.annotations.rename({classes[0]: "T1", classes[1]: "T2"})
    (folder / "recordings").mkdir()
    raw.export(folder / "recordings/s01_run1.edf")
    return folder


def taken_for_granted(page):
    """The names that a page's examples use without making them."""
    several = {
        "config.md": {"runs": 2},
        "splits.md": {"subjects": 4},
        "experiments.md": {"subjects": 4, "conditions": ("picture", "name")},
    }
    trials = planted(classes=6, trials=12, **several.get(page.name, {}))
    grid = brainrec.Grid(sensors=["C4", "T6"], low_hz=1, width_hz=[4, 8], start_s=0.1, end_s=1.5)
    split = brainrec.within_subject(trials)
    info = mne.create_info(list(trials.channels), trials.rate_hz, "eeg")
    codes = np.unique(trials.labels, return_inverse=True)[1]
    events = np.column_stack([np.arange(len(codes)), np.zeros_like(codes), codes])
    return {
        "br": brainrec,
        "trials": trials,
        "new_trials": planted(classes=6, trials=12, seed=1),
        "grid": grid,
        "split": split,
        "result": brainrec.analyze(trials, split, grid, permutations=99),
        "volts": trials.volts,
        "labels": trials.labels,
        "epochs": mne.EpochsArray(trials.volts, info, events, tmin=trials.start_s),
    }


TESTED_ABOVE = ["README.md", "python.md", "walkthrough.md", "from-mne.md", "architecture.md"]
TESTED_ABOVE += ["speech.md"]
NEEDS_TORCH = ["pretrained-features.md"]
OTHER_PAGES = [p for p in PAGES if examples(p) and p.name not in TESTED_ABOVE + NEEDS_TORCH]


@pytest.mark.parametrize("page", OTHER_PAGES, ids=lambda page: page.name)
def test_every_other_python_example_runs(page, study_folder, monkeypatch):
    monkeypatch.chdir(study_folder)
    # There is no Slurm here. Without a scheduler's address, the jobs are done on this machine.
    cluster = nullcontext(SimpleNamespace(scale=lambda jobs: None, scheduler_address=None))
    jobqueue = SimpleNamespace(SLURMCluster=lambda **resources: cluster)
    monkeypatch.setitem(sys.modules, "dask_jobqueue", jobqueue)
    run_examples(page, **taken_for_granted(page))
    plt.close("all")


def test_the_configs_for_common_reading_tasks_are_valid():
    configs = [text for text in examples("docs/data.md", "yaml") if text.startswith("data:")]
    assert configs
    for text in configs:
        checked(parse_yaml(text, "example"))


def test_the_plan_prints_what_its_page_shows():
    command, shown = examples("docs/planning.md", "")[0].split("\n", 1)
    assert CliRunner().invoke(app, shlex.split(command)[2:]).output == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    blocks = [text for language in ("", "sh", "console") for text in examples(page, language)]
    for line in re.findall(r"^(?:\$ )?brainrec ([a-z].*)", "".join(blocks), re.M):
        command, *arguments = shlex.split(line, comments=True)
        usage = CliRunner().invoke(app, [command, "--help"])
        assert usage.exit_code == 0, line
        options = {argument for argument in arguments if argument.startswith("--")}
        assert options <= set(re.findall(r"--[\w-]+", usage.output)), line


def documented(thing):
    """The names under the headings Parameters and Attributes of a numpydoc docstring."""
    heading = r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^[A-Z][\w ]+\n-+$|\Z)"
    sections = "".join(re.findall(heading, inspect.getdoc(thing) or "", re.M | re.S))
    entries = re.findall(r"^(\S.*?)(?: : .*)?$", sections, re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", [*brainrec.__all__, "PrototypeClassifier"])
def test_every_public_name_documents_all_its_parameters(name):
    thing = getattr(brainrec if name in brainrec.__all__ else estimators, name)
    assert thing.__doc__
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return
    signature = inspect.signature(thing)
    parameters = {name for name in signature.parameters if not name.startswith("_")}
    assert parameters - documented(thing) == set()
    if inspect.isfunction(thing):
        assert documented(thing) - parameters == set()
        if signature.return_annotation not in (None, "None"):
            assert "\nReturns\n-------\n" in inspect.getdoc(thing)


def test_the_api_page_names_all_that_is_public():
    page = text_of(ROOT / "docs/python.md")
    public = [name for name in brainrec.__all__ if not name.startswith("plot_")]
    assert [name for name in public if not re.search(rf"`{name}[`.]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(linked).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]

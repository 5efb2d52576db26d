"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
from pathlib import Path

import pytest

import brainrec
from brainrec import estimators

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def run_examples(page, **names):
    for example in re.findall(r"```python\n(.*?)```", text_of(ROOT / page), re.S):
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

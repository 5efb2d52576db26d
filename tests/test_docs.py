"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import brainrec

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

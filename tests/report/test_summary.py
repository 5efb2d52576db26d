"""The terminal, the notebook and the page say the same, and never claim too much."""

import html
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import brainrec as br
from brainrec.analyses.result_parts import Control
from brainrec.cli.summary import print_summary
from brainrec.report.methods import methods
from brainrec.report.summary import finding, left_out_summary
from brainrec.report.summary_run import group_summary

SUCCESS = re.compile(r"were recognised|is above chance|found recognition|with a true effect")


def words(text):
    return " ".join(text.split())


def text_of(markup):
    return words(html.unescape(re.sub("<[^>]*>", " ", markup)))


@pytest.mark.parametrize(
    ("study", "verdict", "recognised"),
    [
        ("single", "6 classes were recognised", True),
        ("ridge", "6 classes were recognised", True),
        ("default", "6 classes were recognised", True),
        ("sentences", "30 classes were recognised", True),
        ("speech", "12 classes were recognised", True),
        ("left_out", "6 classes were recognised", True),
        ("group", "mean rate is above chance", True),
        ("crossed", "of 2 analyses found recognition", True),
        ("null", "were not recognised", False),
        ("confounded", "do not show recognition", False),
        ("failed", "Recognition is not established", False),
        ("failed_group", "A control failed in 5 of 5 subjects", False),
    ],
)
def test_all_three_give_one_verdict_and_the_same_figures(
    study, verdict, recognised, request, capsys
):
    results = request.getfixturevalue(study)
    summary = br.summarize(results)
    assert verdict in summary.verdict
    assert summary.recognised == recognised == bool(SUCCESS.search(summary.verdict))
    capsys.readouterr()
    print_summary(results)
    terminal = capsys.readouterr().out
    assert summary.verdict in terminal.strip().splitlines()[0]
    first_screen = (results.folder / "report.html").read_text("utf-8").split("<figure")[0]
    if not recognised:
        whole = text_of((results.folder / "report.html").read_text("utf-8"))
        assert not SUCCESS.search(" ".join([terminal, results._repr_html_(), whole]))
    printed = words(re.sub(r"(?m)^(  [^:\n]*):", r"\1", str(summary)))  # Less its labels' colons.
    for shown in (words(terminal), printed, text_of(results._repr_html_()), text_of(first_screen)):
        for said in (summary.verdict, *summary.sentences, *summary.warnings):
            assert words(said) in shown
        for fact in summary.facts:
            assert f"{fact.label} {fact.value} " in shown and fact.detail in shown


@pytest.mark.parametrize("study", ["single", "group", "crossed", "speech"])
def test_an_analysis_alone_shows_the_verdict_and_figures_of_its_section(study, request):
    results = request.getfixturevalue(study)
    page = (results.folder / "report.html").read_text("utf-8")
    sections = page.split("<section")[-1 - len(results.names) : -1]
    for result, section in zip(results.analyses, sections, strict=True):
        opening = section.split("<figure")[0]
        (verdict,) = re.findall('class="verdict">(.*)</p>', opening)
        facts = re.findall("<dt>(.*?)</dt><dd[^>]*>(.*?)</dd>", opening)
        shown = text_of(result._repr_html_())
        assert len(facts) >= 3 and text_of(verdict) in shown
        assert all(text_of(f"{label} {value}") in shown for label, value in facts)


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        ({"p_value": 0.05, "p_holm": 0.05}, "were recognised better"),
        ({"p_value": 0.051, "p_holm": 0.051}, "were not recognised"),
        ({"p_value": 0.01, "p_holm": 0.07}, "not after allowing for the run's other analyses"),
        ({"p_value": 0.5, "p_holm": 1, "smallest_p": 0.5}, "too small"),
    ],
)
def test_the_verdict_follows_the_corrected_p(single, test, verdict):
    result = single.analysis()
    result = replace(result, permutation=replace(result.permutation, **test), controls=())
    assert verdict in br.summarize(result).verdict


@given(st.floats(0.005, 0.2), st.booleans(), st.booleans())
def test_success_needs_a_small_p_a_sound_design_and_no_failed_control(
    group, p_value, confounded, failed
):
    first, *others = group.outlines
    result = replace(
        first,
        permutation=replace(first.permutation, p_value=p_value, p_holm=p_value),
        confounded="In blocks." if confounded else None,
        controls=(Control(name="eyes", status="failed" if failed else "passed", finding=""),),
    )
    marked = replace(group.groups[0], confounded=(first.name,) if confounded else ())
    sound = not confounded and not failed
    for summary, success in (
        (br.summarize(result), sound and p_value <= 0.05),
        (group_summary(marked, [result, *others]), sound),
    ):
        assert summary.recognised == success == bool(SUCCESS.search(summary.verdict))
        assert bool(summary.warnings) == bool(summary.flags) != sound


def test_the_summary_says_when_no_p_could_survive_the_correction(group):
    five = group.outlines  # With 199 permutations, 10 analyses can reach 0.05.
    warnings = [group_summary(group.groups[0], five * n).warnings for n in (2, 3)]
    assert ["could survive" in " ".join(each) for each in warnings] == [False, True]


def test_no_subject_left_out_succeeds_where_the_whole_does_not(left_out):
    result = left_out.analysis()
    one = replace(result.partitions.each[0], corrected_p=0.01)
    for p_holm, success in ((0.05, True), (0.06, False)):
        whole = replace(result, partitions=replace(result.partitions, p_holm=p_holm))
        summary = left_out_summary(whole, one)
        assert summary.recognised == success == bool(SUCCESS.search(summary.verdict))


@pytest.mark.parametrize(("partitions", "said"), [(4, ""), (2, "2 of 4 part"), (0, "one part")])
def test_a_control_says_if_it_was_not_made_on_every_partition(left_out, partitions, said):
    result = left_out.analysis()
    (eyes,) = result.controls
    eyes = replace(eyes, probe=replace(eyes.probe, partitions=partitions))
    added = finding(result, eyes).removeprefix(eyes.finding)
    assert said in added and bool(added) == bool(said)
    assert ("was made on" in methods([replace(result, controls=(eyes,))], left_out)) == bool(said)


def test_summarizing_imports_nothing_that_draws():
    code = "import sys, brainrec.cli.summary; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "brainrec.report.summary" in loaded and {"matplotlib", "jinja2"}.isdisjoint(loaded)

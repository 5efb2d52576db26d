"""A cross-validated result, alone and with the paper's search beside it."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import brainrec as br
from brainrec.report import panels
from brainrec.report.sections import main_panels
from brainrec.report.style import render
from brainrec.wording import p_text, percent
from tests.report.conftest import GRID, write_recording

OF_THE_SEARCH = [
    *(br.plot_sensors, br.plot_bands, br.plot_windows),
    *(br.plot_running_null, br.plot_null_growth),
]
OF_ITS_OWN = [
    *(br.plot_null, br.plot_confusion, br.plot_trial, br.plot_fit),
    *(br.plot_pattern, br.plot_averaging, br.plot_bayes),
]


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    path = tmp_path_factory.mktemp("default") / "s.edf"
    write_recording(path, 0, signal=1)
    return br.read_trials(path, epoch_s=(-0.5, 1))


@pytest.fixture(scope="module")
def alone(trials):
    return br.analyze(trials, permutations=199, jobs=1)


@pytest.fixture(scope="module")
def search(trials):
    return br.analyze(trials, br.within_subject(trials), br.Grid(**GRID), permutations=99, jobs=1)


@pytest.fixture(scope="module")
def both(alone, search):
    return alone.with_beside(search)


def drawn(plot, result):
    ax = plot(result, Figure().add_subplot())
    return ax.get_xlabel(), [line.get_xydata().tolist() for line in ax.lines]


def test_it_has_one_rate_and_one_p(alone):
    summary = br.summarize(alone)
    assert [fact.key for fact in summary.facts] == [
        "held_out.rate",
        "chance",
        "permutation.p_value",
    ]
    assert percent(alone.held_out.rate) in summary.verdict and "p = 0.005." in summary.verdict
    shown = alone._repr_html_()
    assert "best" not in shown.lower() and "right on average" not in shown
    assert f"Mean rank {alone.measures.mean_rank.value:.2f} (chance 3.50)" in shown


def test_too_small_to_tell_is_a_verdict_with_its_p(alone):
    test = replace(alone.permutation, p_value=0.25, p_holm=0.25, smallest_p=0.125)
    summary = br.summarize(replace(alone, permutation=test))
    assert "too small to tell" in summary.verdict and "p = 0.25" in summary.verdict
    assert not summary.recognised


def test_what_lies_beside_says_which_figures_to_report(alone, search):
    for first, second, name in ((alone, search, "paper's search"), (search, alone, "default")):
        summary = br.summarize(first.with_beside(second))
        beside = summary.beside["beside"]
        assert summary.verdict == br.summarize(first).verdict
        assert name in beside.title and not beside.recognised
        assert beside.facts[0].value == percent(second.held_out.rate)
        reported = f"{percent(first.held_out.rate)} and p = {p_text(first.permutation.p_value)}"
        assert reported in beside.verdict


@pytest.mark.parametrize("plot", OF_THE_SEARCH)
def test_the_papers_figures_draw_the_search_beside_or_say_what_to_do(plot, alone, search, both):
    assert drawn(plot, both) == drawn(plot, search)
    with pytest.raises(br.BrainrecError, match=r"Draw plot_|Give a Grid"):
        plot(alone, Figure().add_subplot())


@pytest.mark.parametrize("plot", OF_ITS_OWN)
def test_the_other_figures_draw_the_headline(plot, alone, both):
    assert drawn(plot, both) == drawn(plot, alone)


def test_the_null_is_that_of_the_margin(alone):
    ax, null = br.plot_null(alone, Figure().add_subplot()), alone.permutation.null
    assert ax.patches[0].get_data().values.sum() == pytest.approx(1)
    expected = (alone.permutation.observed - np.mean(null)) / np.std(null)
    assert ax.lines[0].get_xdata()[0] == pytest.approx(expected)


def test_a_cross_validated_grid_gets_its_figures(trials):
    result = br.analyze(trials, decoder=br.Grid(**GRID), permutations=0, jobs=1)
    every = [*main_panels(result), *panels.paper_panels(result)]
    assert {"sensors", "bands"} <= {panel.name for panel in every if render(panel, salt="")}

"""What the figures draw, against the same numbers got the slow way."""

import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import brainrec as br
from brainrec.analyses.review import Review
from brainrec.report.plot_decoding import null_limit, slice_of
from brainrec.report.plot_scalp import sensor_rates
from brainrec.stats.permutation import permutation_test
from brainrec.wording import percent
from tests.studies import random_study

GRID = br.Grid(
    sensors=["C3", "C4-T6"],
    max_sd=[3, 1],
    low_hz=[2, 1, 4],
    width_hz=[4, 12, 8],
    start_s=[0, 0.2, 0.5],
    end_s=[0.4, 0.6, 0.9],
)
WORDS = br.Grid(sensors="C4", low_hz=1, width_hz=9, lag_s=[0, 0.1], word_fraction=[1, 0.25, 0.5])
ON_A_RESULT = [
    *(br.plot_null, br.plot_running_null, br.plot_null_growth, br.plot_sensors),
    *(br.plot_bands, br.plot_windows, br.plot_fit, br.plot_confusion, br.plot_trial),
]


@pytest.fixture(scope="module")
def result():
    return br.analyze(*random_study(tests_per_class=4), GRID, permutations=99, jobs=1)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("plot", ON_A_RESULT)
def test_a_plot_takes_a_live_or_loaded_result_and_returns_the_axes(plot, result, single):
    for drawn in (result, single.analysis()):
        ax = Figure().add_subplot()
        assert plot(drawn, ax) is ax
        assert ax.has_data() and (ax.get_xlabel() or plot is br.plot_sensors)


def test_without_axes_a_new_figure_is_made(result):
    from matplotlib import pyplot

    ax = br.plot_null(result)
    assert pyplot.gca() is ax
    pyplot.close(ax.figure)


@pytest.mark.parametrize("axes", [("low_hz", "width_hz"), ("start_s", "end_s"), ("max_sd",)])
def test_a_slice_is_the_surface_at_the_best_recipe(result, axes):
    rows = result.surface
    for name in set(rows) - {*axes, "correct"}:
        rows = rows[rows[name] == getattr(result.best, name)]
    table = rows.groupby(list(axes))["correct"].max()
    expected = (table.unstack() if len(axes) == 2 else table).to_numpy() * 100 / result.tests
    np.testing.assert_allclose(slice_of(result, axes).rates, expected)


def test_a_sensors_rate_is_its_best_over_every_grid():
    result = br.analyze(*random_study(), [WORDS, GRID], permutations=0, jobs=1)
    expected = result.surface.groupby("sensor")["correct"].max() / result.tests
    assert sensor_rates(result) == expected.to_dict()


def test_the_rate_against_beta_is_the_saved_profile_and_word_gaps_stay_open(ax):
    result = br.analyze(*random_study(), WORDS, permutations=0, jobs=1)
    profile = next(each for each in br.profiles(result) if each.axis == "word_fraction")
    x, y = br.plot_profile(result, ax).lines[0].get_data()
    np.testing.assert_allclose([x, y], [profile.values, 100 * profile.rate])
    fit = replace(result.fits.best, seconds=np.array([0, 1, 5, 6]) / result.rate_hz)
    fit = replace(fit, prototype=np.full(4, 2e-6), test=np.zeros(4))
    gapped = replace(result, fits=replace(result.fits, best=fit))
    drawn = br.plot_fit(gapped, Figure().add_subplot()).lines[0].get_ydata()
    np.testing.assert_allclose(drawn, [2, 2, np.nan, 2, 2])


def test_the_histogram_and_running_moments_are_the_permutations(result, ax):
    null = result.permutation.null
    shares, edges, _ = br.plot_null(result, ax).patches[0].get_data()
    np.testing.assert_allclose(shares, [np.mean(null == edge + 0.5) for edge in edges[:-1]])
    assert shares.sum() == pytest.approx(1)
    assert ax.lines[-1].get_xdata()[0] == result.best.correct
    mean, sd = br.plot_running_null(result, Figure().add_subplot()).lines
    np.testing.assert_allclose(mean.get_ydata(), [null[:n].mean() for n in mean.get_xdata()])
    np.testing.assert_allclose(sd.get_ydata(), [null[:n].std(ddof=1) for n in sd.get_xdata()])


def test_confusions_have_the_given_class_in_rows(result, ax):
    drawn = np.zeros_like(result.confusion)
    for text in br.plot_confusion(result, ax).texts:
        column, row = text.get_position()
        drawn[row - 1, column - 1] = int(text.get_text())
    assert (drawn != drawn.T).any()
    np.testing.assert_array_equal(drawn, result.confusion)


def test_the_prevalence_curve_holds_95_percent_in_the_saved_interval(ax):
    group = br.summarise_group([0.6] * 12, 0.5, [0.01] * 7 + [0.5] * 5)
    x, y = br.plot_prevalence(group, ax).lines[0].get_data()
    inside = (x >= 100 * group.prevalence.low) & (x <= 100 * group.prevalence.high)
    assert np.trapezoid(y[inside], x[inside]) == pytest.approx(0.95, abs=0.002)


def test_labels_that_would_break_mathtext_stay_text_on_the_users_own_axes(result, ax):
    named = replace(result, class_names=(r"$\no{$", "$x_1$", "a\0b", "_c", "d\ne"))
    br.plot_confusion(named, ax).figure.savefig(io.BytesIO(), format="png")
    assert ax.get_yticklabels()[0].get_text().startswith(r"1. $\no{$")


def test_ten_million_recipes_make_small_figures(result, ax):
    grid = replace(GRID, max_sd=(), low_hz=np.arange(800) / 99, width_hz=np.arange(1, 801) / 99)
    counts = np.random.default_rng(0).integers(0, 10, len(grid), dtype=np.uint8)
    best = replace(result.best, **vars(grid.recipe(int(counts.argmax()))), correct=9, index=0)
    outcome = replace(result.by_grid[0], best=best, recipes=len(grid))
    huge = replace(result, grids=(grid,), counts=counts, by_grid=(outcome,))
    file = io.BytesIO()
    br.plot_bands(huge, ax).figure.savefig(file, format="svg")
    assert len(grid) > 10**7 and file.tell() < 500_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (br.plot_controls, "until you call review"),
        (br.plot_prevalence, "summarise_group"),
        (lambda result: br.plot_fit(replace(result, fits=None)), "decoder with prototypes"),
        (lambda result: br.plot_bayes(result.best), "bayes_factors"),
        (br.plot_pattern, "scalp_patterns"),
        (br.plot_partitions, "analyze_partitions"),
        (br.plot_profile, "no range of word_fraction"),
        (lambda result: br.plot_profile(result, axis="lowhz"), "Did you mean 'low_hz'"),
        (lambda result: br.plot_fit(result, which="first"), "'best' or 'worst'"),
        (lambda result: br.plot_null([result]), "cannot be of type list"),
        (lambda result: br.plot_null(result.best), "Give what analyze returned"),
        (br.plot_subjects, "Give a list"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_a_remedy(result, call, message):
    with pytest.raises(br.BrainrecError, match=message):
        call(result)


def test_a_notebook_shows_the_headline_with_text_escaped(result):
    shown = replace(result, notices=("<script>",))._repr_html_()
    assert (
        percent(result.held_out.rate, result.chance) in shown
        and f"{result.best.correct} of 20" in shown
    )
    assert "&lt;script&gt;" in shown and "<script>" not in shown


def test_the_review_figures_draw_the_saved_rates(single):
    entry = single.analysis()
    bars = br.plot_controls(entry, Figure().add_subplot()).patches
    probes = [control.probe.held_out_rate for control in entry.controls if control.ran]
    assert [bar.get_width() / 100 for bar in bars] == pytest.approx(
        [entry["held_out"]["rate"], *probes]
    )
    review = Review(entry.controls, entry.averaging_curve, entry.stability, ())
    assert len(br.plot_controls(review, Figure().add_subplot()).patches) == len(probes)
    for plot, part, key in (
        (br.plot_averaging, "averaging_curve", "rate"),
        (br.plot_stability, "stability", "held_out_rates"),
    ):
        for drawn in (entry, review, getattr(entry, part)):
            rates = plot(drawn, Figure().add_subplot()).lines[0].get_ydata()
            assert np.divide(rates, 100) == pytest.approx(entry[part][key])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=120), st.booleans())
def test_luck_reaches_the_highest_count_that_is_not_significant(result, null, exhaustive):
    tests = [permutation_test(k, np.array(null), exhaustive=exhaustive) for k in range(11)]
    highest = max(k for k, test in enumerate(tests) if test.p_value > 0.05)
    limit = null_limit(replace(result, permutation=tests[0], tests=10))
    assert limit == (highest / 10 if tests[0].smallest_p <= 0.05 else None)


def lines_of(plot, drawn):
    return [line.get_xydata().tolist() for line in plot(drawn, Figure().add_subplot()).lines]


def test_a_part_of_a_result_is_drawn_as_the_result_is(single, group, crossed):
    result, divided = single.analysis(), crossed.analysis("all")
    for plot, whole, part in (
        (br.plot_bayes, result, result.bayes),
        (br.plot_partitions, divided, divided.partitions),
        (br.plot_partition_sizes, divided, divided.partitions),
        (br.plot_prevalence, group.groups[0], group.content["groups"][0]),
    ):
        assert lines_of(plot, whole) == lines_of(plot, part) != []


def test_a_pattern_without_positions_takes_those_of_its_result(single):
    result = single.analysis()
    (pattern,) = result.patterns
    stored = replace(result, patterns=(replace(pattern, positions={}),))
    for drawn in (stored, pattern):
        (discs,) = br.plot_pattern(drawn, Figure().add_subplot()).collections
        expected = [result.drawing.positions[name] for name in pattern.channels]
        np.testing.assert_allclose(discs.get_offsets(), expected)


def test_results_without_names_are_numbered(result, group, ax):
    assert [t.get_text() for t in br.plot_subjects([result] * 2, ax).get_yticklabels()] == [
        "1",
        "2",
    ]
    named = br.plot_subjects(group.analyses, Figure().add_subplot())
    assert [tick.get_text() for tick in named.get_yticklabels()] == group.names


def test_a_sentence_is_named_whole_in_the_confusions(result, ax):
    names = tuple(f"Athens is not the capital of land {k}" for k in range(result.classes))
    labels = br.plot_confusion(replace(result, class_names=names), ax).get_yticklabels()
    assert [label.get_text().replace("\n", " ") for label in labels] == [
        f"{k}. {name}" for k, name in enumerate(names, start=1)
    ]


def test_the_partitions_figures_show_the_held_out_rates_that_make_the_result(crossed, ax):
    found = crossed.analysis("all").partitions
    rates = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6
    each = [replace(one, held_out_rate=r) for one, r in zip(found.each, rates, strict=True)]
    found = replace(found, each=tuple(each))
    counts, edges, _ = br.plot_partitions(found, ax).patches[0].get_data()
    assert counts.tolist() == np.histogram(100 * np.array(rates), edges)[0].tolist()
    assert counts.sum() == 6
    for bar in br.plot_partition_sizes(found, Figure().add_subplot()).patches:
        own = [
            one.held_out_rate for one in each if len(one.prototypes) == round(bar.get_center()[0])
        ]
        assert bar.get_height() == pytest.approx(100 * np.mean(own))

"""A run's time course, and the maps that a config asks for."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import brainrec as br
from brainrec.analyses.maps import MAPS
from brainrec.errors import DataError
from tests.runs import LABELS, write_study

QUICK = "review: {controls: [], other_splits: 0, averaging_curve: false}\nmodel: none\n"
EVERY = """\
time_course: {generalize: true}
searchlight: {window_s: [0, 0.7]}
distances: {model: model.csv}
"""
FEATURES = "word,hz\n" + "".join(f"{label},{k * k}\n" for k, label in enumerate(LABELS))


def run(folder, more="", *, default=True, report=False, **options):
    config = write_study(folder, more=QUICK + more, **options)
    overrides = {"grid": None, "beside": "none"} if default else None
    return br.run(config, out=folder / "out", overrides=overrides, jobs=1, report=report)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    (folder / "model.csv").write_text(FEATURES)
    return run(folder, EVERY, subjects=2, report=True)


@pytest.mark.parametrize("default", [True, False])
def test_a_run_makes_the_time_course_alone(tmp_path, default):
    results = run(tmp_path, default=default)
    result, course = results.analysis(), results.analysis().time_course
    assert course.permutation.permutations == 199
    assert course.significant[(course.times_s > 0) & (course.times_s < 0.7)].mean() > 0.5
    assert course.p_values[course.times_s < 0].min() > 0.01
    assert [getattr(result, name) for name in MAPS[1:]] == [None] * 4
    stored = json.loads((results.folder / "results.json").read_text())["analyses"][0]
    assert stored["time_course"]["p_values"] == course.p_values.tolist()


@pytest.mark.parametrize("most_bytes", [0, 2**30], ids=["on disk", "in memory"])
def test_a_runs_time_course_is_that_of_python(tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr("brainrec.io.reading.MOST_BYTES_IN_MEMORY", most_bytes)
    found = run(tmp_path, signal=1).analysis().time_course
    trials = br.read_trials(tmp_path / "s1.edf", epoch_s=(-0.2, 0.8))
    expected = br.time_course(trials, permutations=199)
    np.testing.assert_allclose(found.statistics, expected.statistics, atol=1e-3)


def test_every_map_is_stored_for_subjects_and_their_group(everything):
    (group,) = everything.groups
    for name in MAPS:
        table = pd.read_csv(next(everything.folder.glob(f"tables/*.group/{name}.csv")))
        np.testing.assert_allclose(table.p_value, getattr(group, name).p_values.ravel())
        table = pd.read_csv(everything.folder / f"tables/s1/{name}.csv")
        assert len(table) == getattr(everything.analysis("s1"), name).p_values.size
    again = br.group_map([each.generalization for each in everything.analyses])
    np.testing.assert_array_equal(again.p_values, group.generalization.p_values)
    assert group.searchlight.significant[group.searchlight.channels.index("Cz")]
    model = {label: k * k for k, label in enumerate(LABELS)}
    assert group.agreement.overall == br.model_agreement(group.distances, model).overall
    assert everything.analysis("s1").settings["distances"]["model"] == "model.csv"


def test_the_page_shows_every_map(everything):
    page = (everything.folder / "report.html").read_text(encoding="utf-8")
    for title in ("Time course.", "Generalisation across", "Searchlight.", "Agreement with"):
        assert page.count(title) >= 3
    assert "Significant at " in page
    assert "largest over all times" in page


def test_every_plot_takes_a_map_a_result_or_a_group(everything):
    from matplotlib.figure import Figure

    result = everything.analysis("s1")
    for name in MAPS:
        for given in (result, everything.groups[0], getattr(result, name)):
            assert getattr(br, f"plot_{name}")(given, Figure().subplots()).has_data()
    course = result.time_course
    marks = br.plot_time_course(course, Figure().subplots()).lines[-1]
    np.testing.assert_allclose(marks.get_xdata(), 1000 * course.times_s[course.significant])
    with pytest.raises(br.BrainrecError, match="generalize=True"):
        br.plot_generalization(course)


def test_a_model_may_be_a_matrix_and_a_change_to_it_counts(tmp_path):
    squares = np.arange(6) ** 2
    matrix = pd.DataFrame(abs(squares[:, None] - squares), LABELS, LABELS)
    found = []
    for text in (FEATURES, matrix.iloc[::-1].to_csv(), FEATURES.replace("25", "-25")):
        (tmp_path / "model.csv").write_text(text)
        found.append(run(tmp_path, "distances: {model: model.csv}").analysis().agreement.overall)
    assert found[0] == found[1] != found[2]
    (tmp_path / "model.csv").write_text(FEATURES.replace("25", ""))
    with pytest.raises(DataError, match=r"model\.csv: The model has missing"):
        run(tmp_path, "distances: {model: model.csv}")


def test_a_run_goes_on_without_a_map_and_says_so(tmp_path):
    result = run(tmp_path, "time_course: false\nsearchlight: {window_s: [5, 6]}").analysis()
    assert result.time_course is result.searchlight is None
    assert [n for n in result.notices if "searchlight could not be made" in n and "5 to 6" in n]
    assert yaml.safe_load((tmp_path / "out/config.yaml").read_text())["time_course"] is False


def test_results_of_format_1_have_no_time_course():
    stored = Path(__file__).parents[1] / "stored/format-1/results/results.json"
    results = br.load_results(stored)
    assert [each.time_course for each in results.analyses] == [None] * len(results.names)


def test_the_model_table_is_an_input_and_its_misspelt_rows_are_named(tmp_path):
    table = tmp_path / "model.csv"
    table.write_text(FEATURES.replace(f"\n{LABELS[0]},", "\nStray,"))
    results = run(tmp_path, "time_course: false\ndistances: {model: model.csv}")
    saved = yaml.safe_load((results.folder / "config.yaml").read_text())["input_checksums"]
    assert saved["model.csv"] == hashlib.sha256(table.read_bytes()).hexdigest()
    assert results.run.inputs["model.csv"].bytes == table.stat().st_size
    said = f"model.csv: The model has no row for {LABELS[0]!r}. These rows match no class: 'Stray'."
    assert any(said in notice for notice in results.analysis().notices)

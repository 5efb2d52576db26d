import csv
import html
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app
from brainrec.report.maps import missing_maps
from brainrec.report.style import font_families


def page_of(folder):
    return html.unescape((folder / "report.html").read_text(encoding="utf-8"))


def figures(folder):
    return {path.stem for path in folder.glob("*.svg")}


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".brainrec" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture
def copied(single, tmp_path):
    return shutil.copytree(single.folder, tmp_path / "moved")


def test_every_figure_and_table_is_a_file_inside_the_folder(single):
    page = (single.folder / "report.html").read_text(encoding="utf-8")
    files = [*single.folder.glob("figures/*/*"), *single.folder.glob("tables/*/report-*")]
    assert len(files) == page.count("<figure") + page.count('class="table"')
    for path in files:
        name = path.relative_to(single.folder).as_posix()
        assert re.fullmatch(r"(figures|tables)/[a-z0-9][a-z0-9._-]*/[a-z0-9-]+\.(svg|csv)", name)
    (folder,) = (single.folder / "figures").iterdir()
    assert figures(folder) >= {
        *("sensors", "trial", "bands", "windows", "fit-best", "fit-worst", "confusion"),
        *("null", "null-running", "null-growth", "bayes", "pattern-1"),
        *("controls", "averaging", "stability", "averages"),
    }
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in folder.iterdir())
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids))


def test_tables_keep_labels_as_text_and_account_for_every_trial(single, labels):
    (entry,) = single.analyses
    tables = single.folder / entry["files"]["tables"]
    rows = read_csv(tables / "report-classes.csv")
    assert {row["Class"] for row in rows} == {*labels, "'=SUM(A1)"} - {"=SUM(A1)"}
    assert sum(int(row["Correct"]) for row in rows) == entry["best"]["correct"]
    *fates, total = (int(row["Trials"]) for row in read_csv(tables / "report-account.csv"))
    assert sum(fates) == total == 72


def test_the_record_has_the_checksums_versions_and_config(single):
    page = page_of(single.folder)
    assert all(file["sha256"] in page for file in single.content["inputs"].values())
    assert f"numpy {single.content['versions']['numpy']}" in page
    assert (single.folder / "config.yaml").read_text(encoding="utf-8").split("\nname:")[1] in page


def test_redrawing_needs_no_search_and_ignores_the_users_style(copied, monkeypatch):
    monkeypatch.setattr("brainrec.decoders.decoder.Search.__init__", None)
    before = contents(copied)
    (copied / "report.html").unlink()
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        outcome = CliRunner().invoke(app, ["report", str(copied)])
        assert mpl.rcParams["font.size"] == 30
    assert outcome.exit_code == 0 and "report.html" in outcome.output
    assert contents(copied) == before


def test_redrawing_keeps_an_edited_figure_and_a_later_run_clears_the_pdfs(copied):
    (edited,) = copied.glob("figures/*/null.svg")
    edited.write_text("my own")
    br.write_report(copied, pdf=True)
    assert [path.read_text() for path in copied.glob("earlier/*/*/*/*")] == ["my own"]
    assert edited.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    boxes = len(font_families()) == 1  # No installed font has the Chinese label's letters.
    assert edited.with_name("confusion.pdf").exists() != boxes
    assert ("No PDF, as no installed font" in page_of(copied)) == boxes
    br.run(copied / "config.yaml", out=copied, overrides={"seed": 1}, jobs=1)
    assert not edited.with_suffix(".pdf").exists()
    assert "Earlier runs into this folder made 1 other search" in page_of(copied)


def test_incomplete_results_get_one_message_and_the_old_report_stays(copied):
    path = copied / "results.json"
    path.write_bytes(path.read_bytes().replace(b'"held_out"', b'"renamed"'))
    before = contents(copied)
    with pytest.raises(br.BrainrecError, match="held_out: Field required"):
        br.write_report(copied)
    assert contents(copied) == before


def test_one_of_many_subjects_can_be_drawn_in_full(group, tmp_path):
    folder = shutil.copytree(group.folder, tmp_path / "copy")
    assert figures(folder / "figures/3") == {"averages", "time-course", "null", "sensors"}
    assert CliRunner().invoke(app, ["report", str(folder), "--analysis", "3"]).exit_code == 0
    assert "confusion" in figures(folder / "figures/3") - figures(folder / "figures/2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nowhere"], "Give the folder"), (["", "--analysis", "33"], "Did you mean '3'")],
)
def test_a_wrong_argument_gets_one_message(group, arguments, message):
    outcome = CliRunner().invoke(app, ["report", str(group.folder / arguments[0]), *arguments[1:]])
    assert outcome.exit_code == 1 and message in outcome.output


def test_partitions_conditions_and_censoring_get_their_figures_and_table(crossed):
    folder, found = crossed.folder, crossed.analysis("all")["partitions"]
    assert figures(folder / "figures/all") >= {"partitions", "partition-sizes"}
    assert "profile-max-sd" in figures(folder / "figures/modal")
    assert "Prototype: heard" in (folder / "figures/modal/fit-best.svg").read_text(encoding="utf-8")
    row = read_csv(folder / "tables/all.analyses/report-table-2.csv")[0]
    assert (row["Prototypes"], row["Test samples"]) == ("heard", "seen")
    assert int(row["R"]) == crossed.analysis("modal")["best"]["correct"]
    overview = read_csv(folder / "tables/all.analyses/report-overview.csv")[0]
    assert float(overview["Held-out (%)"]) == pytest.approx(100 * found["mean_held_out_rate"])
    assert float(overview["Holm's p"]) == found["p_holm"]
    assert found["best_note"] in page_of(folder)
    assert 'data-key="partitions.p_value"' in page_of(folder)


def test_every_figure_of_a_confounded_design_is_marked(run_study):
    results = run_study(recording={"blocked": True}, split={"allow_confounded": True})
    drawn = list(results.folder.glob("figures/*/*.svg"))
    assert len(drawn) > 8
    assert [p.name for p in drawn if "CONFOUNDED" not in p.read_text(encoding="utf-8")] == []
    assert "do not show recognition" in page_of(results.folder)


def test_one_recipe_without_permutations_or_positions_has_no_empty_figure(run_study):
    grid = {"sensors": "y", "sines": 3, "start_s": 0, "end_s": 0.8}
    results = run_study(recording={"channels": ("x", "y")}, grid=grid, permutations=0)
    (folder,) = (results.folder / "figures").iterdir()
    assert figures(folder).isdisjoint({"bands", "windows", "null-running"})
    page = page_of(results.folder)
    assert "luck has not been ruled out" in page and "There is no map" in page
    assert "strongest sines" in page and "Butterworth" not in page
    assert "Phipson" not in page and "cross-validation" not in page


def test_a_failed_control_is_in_the_verdict_and_on_the_first_screen(failed):
    (control,) = failed.analysis().failed_controls
    first_screen = page_of(failed.folder).split("<figure")[0]
    assert "but 1 control failed" in first_screen and control.finding in first_screen


def test_simulated_data_and_no_other_are_called_simulated(single, tmp_path):
    br.write_study(br.Simulation(classes=4, rate_hz=125, epoch_s=(-0.2, 1)), tmp_path / "s")
    data = {"files": str(tmp_path / "s" / "*.edf"), "epoch_s": [-0.2, 1]}
    grid = {"sensors": "Cz", "low_hz": 1, "width_hz": 9, "start_s": 0, "end_s": 0.8}
    config = {"data": data, "grid": grid, "permutations": 0}
    assert "Simulated EEG was" in page_of(br.run(config, out=tmp_path / "out", jobs=1).folder)
    assert "imulated EEG" not in page_of(single.folder)


@pytest.mark.parametrize("study", ["ridge", "whitened"])
def test_a_decoder_without_a_grid_gets_only_the_figures_and_methods_that_fit_it(study, request):
    results, prototypes = request.getfixturevalue(study), study == "whitened"
    (folder,) = (results.folder / "figures").iterdir()
    assert figures(folder) >= {"null", "trial", "confusion"}
    assert figures(folder).isdisjoint({"sensors", "bands", "windows", "null-growth"})
    assert ("fit-best" in figures(folder)) == ("pattern-1" in figures(folder)) == prototypes
    (paragraph,) = re.findall(r'<p class="methods">(.*)</p>', page_of(results.folder))
    assert all(sentence in paragraph for sentence in results.analysis().by_grid[0].methods)
    assert ("prototype method" in paragraph) == prototypes
    assert "None" not in paragraph


def test_the_page_asks_five_questions_in_order(default, group, left_out):
    for results in (default, group, left_out):
        asked = re.findall(r'<h2 id="page.part-\d">(.*?)</h2>', page_of(results.folder))
        assert [question.split()[-1] for question in asked] == [
            *("recognised?", "it?", "where?", "what?", "paper?")
        ]


def test_a_group_gets_pooled_figures_and_tables(group):
    assert figures(group.folder / "figures/all.analyses") >= {"channels", "averages", "confusion"}
    rows = read_csv(group.folder / "tables/all.analyses/report-classes.csv")
    assert sum(int(row["Correct"]) for row in rows) == sum(r.best.correct for r in group.outlines)
    assert sum(int(row["Of"]) for row in rows) == sum(r.tests for r in group.outlines)


def test_a_group_says_why_it_lacks_a_map(group):
    whole, (first, *others) = group.groups[0], group.outlines
    assert list(missing_maps(whole, group.outlines)) == []
    lacking = replace(whole, time_course=None)
    (unlike,) = missing_maps(lacking, group.outlines)
    (absent,) = missing_maps(lacking, [replace(first, time_course=None), *others])
    assert "differ in their times" in unlike and f"made for {first.name}." in absent


def test_under_leave_one_out_nothing_comes_from_the_split_of_halves(left_out, tmp_path):
    """The page stays the same whatever that split found."""
    folder = shutil.copytree(left_out.folder, tmp_path / "copy")
    content = json.loads((folder / "results.json").read_bytes())
    (entry,) = content["analyses"]
    entry["held_out"] = {"rate": 0.123, "low": 0.012, "high": 0.234}
    entry["permutation"] |= {"p_value": 0.77, "p_holm": 0.77, "hypothesis": "Other."}
    entry["best"] |= {"rate": 0.345, "sensor": "C3"}
    entry["by_grid"][0] |= {"held_out": entry["held_out"], "best": entry["best"]}
    entry["predicted"] = [0] * entry["tests"]
    entry["confirmation"] |= {"correct": 0, "p_value": 0.9}
    (folder / "results.json").write_text(json.dumps(content), encoding="utf-8")
    assert page_of(br.write_report(folder).parent) == page_of(left_out.folder)
    assert br.load_results(folder)._repr_html_() == left_out._repr_html_()
    result = left_out.analysis()
    assert figures(folder / result.files["tables"].replace("tables", "figures")) == {
        *("partitions", "controls", "time-course", "channels", "averages", "confusion")
    }
    rows = read_csv(folder / result.files["tables"] / "report-classes.csv")
    correct, tests = (sum(int(row[key]) for row in rows) for key in ("Correct", "Of"))
    cells = np.concatenate([one.answers.cells for one in result.partitions.left_out])
    assert correct == cells[cells[:, 0] == cells[:, 1], 2].sum()
    assert tests == sum(one.test_samples for one in result.partitions.each)
    (eyes,) = result.controls
    assert eyes.probe.partitions == 4


def test_format_1_redraws_with_what_it_holds(tmp_path):
    stored = Path(__file__).parents[1] / "stored/format-1/results"
    folder = shutil.copytree(stored, tmp_path / "results")
    br.write_report(folder)
    drawn = figures(folder / "figures/sensors")
    assert drawn >= {"null", "sensors", "confusion", "fit-best"} and "averages" not in drawn
    with pytest.raises(br.BrainrecError, match="format 1 do not hold"):
        br.plot_averages(br.load_results(folder).analysis("sensors"))


def test_partitions_without_pooled_answers_still_name_their_classes(left_out, labels, tmp_path):
    folder = shutil.copytree(left_out.folder, tmp_path / "copy")
    content = json.loads((folder / "results.json").read_bytes())
    for key in ("answers", "averages", "left_out"):  # As in format 1.
        del content["analyses"][0]["partitions"][key]
    (folder / "results.json").write_text(json.dumps(content), encoding="utf-8")
    page = page_of(br.write_report(folder).parent)
    assert all(label in page for label in labels) and 'data-name="confusion"' not in page


@pytest.mark.parametrize(("classes", "subjects"), [(1000, 1), (12, 50)])
def test_the_page_stays_under_5_mb(classes, subjects, tmp_path):
    """Of white noise, whose waves and images are the least compressible."""
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(classes) for _ in range(2 * subjects)])
    trials = br.Trials(
        1e-6 * rng.normal(size=(len(order), 2, 300)),
        [f"Sentence number {k} is about as long as they usually are." for k in order],
        channels=["Cz", "Pz"],
        rate_hz=100,
        start_s=0,
        subjects=np.arange(subjects).repeat(2 * classes),
        ordered=False,
    )
    grid = {"sensors": "Cz", "low_hz": 1, "width_hz": 19, "start_s": 0, "end_s": 3}
    review = {"controls": [], "other_splits": 0}
    settings = {"grid": grid, "permutations": 19, "review": review, "model": "none"}
    settings["time_course"] = subjects > 1  # Its figure is no larger for more classes.
    page = (
        br.run(trials, out=tmp_path, overrides=settings, jobs=1).folder / "report.html"
    ).read_bytes()
    assert len(page) < 5_000_000
    assert page.count(b'class="card"') == classes and page.count(b"<figure") > subjects

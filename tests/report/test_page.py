import csv
import html
import re
import shutil
from xml.etree import ElementTree

import matplotlib as mpl
import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app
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
    links = re.findall(r'<a href="([^#"][^"]*)"', page)
    assert len(links) == page.count("<figure") + page.count('class="table"')
    for link in links:
        assert re.fullmatch(r"(figures|tables)/[a-z0-9][a-z0-9._-]*/[a-z0-9-]+\.(svg|csv)", link)
        assert (single.folder / link).stat().st_size
    (folder,) = (single.folder / "figures").iterdir()
    assert figures(folder) >= {
        *("sensors", "trial", "bands", "windows", "fit-best", "fit-worst", "confusion"),
        *("null", "null-running", "null-growth", "bayes", "pattern-1"),
        *("controls", "averaging", "stability"),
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
    assert figures(folder / "figures/3") == {"null", "sensors", "fit-best"}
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
    row = read_csv(folder / "tables/all.analyses/report-table-2.csv")[1]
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


def test_a_failed_control_is_in_the_verdict_and_on_the_first_screen(run_study):
    grid = {"sensors": "F7", "low_hz": 1, "width_hz": 15, "start_s": 0, "end_s": 0.9}
    results = run_study(recording={"channels": ("Cz", "F7"), "signal": 1}, grid=grid)
    (failed,) = (control for control in results.analysis()["controls"] if control["failed"])
    first_screen = page_of(results.folder).split("<figure")[0]
    assert "but 1 control failed" in first_screen and failed["finding"] in first_screen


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
    assert ("prototype method" in paragraph) == ("into a prototype" in paragraph) == prototypes
    assert "None" not in paragraph

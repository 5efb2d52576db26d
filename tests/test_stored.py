"""What a release stored opens in every later one. The files in stored/ are never rewritten."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app

RELEASED = sorted((Path(__file__).parent / "stored").glob("format-*"))


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_results_open_whole_and_redraw(stored):
    results = br.load_results(stored / "results")
    assert list(results.names) == ["sensors", "whitened"]
    entry = results.analysis("sensors")
    assert len(entry["permutation"]["null"]) == 199
    assert results.surface("sensors").correct.max() == entry["best"]["correct"]
    br.write_report(results.folder)
    assert entry["best"]["sensor"] in (results.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("config", ["study.yaml", "results/config.yaml"])
def test_configs_run_and_find_the_planted_place(stored, config, tmp_path):
    # The saved config holds the recording's path as it was, for each analysis that has its own.
    text = (stored / config).read_text(encoding="utf-8").replace("/study/", f"{stored}/")
    (stored / config).write_text(text, encoding="utf-8")
    again = br.run(stored / config, out=tmp_path / "again", jobs=1, report=False)
    assert again.content["notices"] == []
    assert again.analysis("sensors")["best"]["sensor"] == "C4-T6"
    assert again.analysis("whitened")["permutation"]["p_value"] <= 0.05


@pytest.mark.parametrize("name", ["sensors", "whitened"])
def test_models_rank_as_they_did(stored, name, tmp_path):
    model, ranks = stored / "results" / "models" / f"{name}.npz", tmp_path / "ranks.csv"
    arguments = ["predict", model, stored / "simulated.edf", "--out", ranks]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    now, then = (
        pd.read_csv(path).drop(columns="file") for path in (ranks, stored / f"ranks-{name}.csv")
    )
    pd.testing.assert_frame_equal(now, then, rtol=1e-5, atol=0)


def leaves(value, place=()):
    if not isinstance(value, dict | list):
        return {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: leaf for key, item in items for k, leaf in leaves(item, (*place, key)).items()}


def test_format_1_is_migrated_with_every_stored_value():
    path = RELEASED[0] / "results" / "results.json"
    stored, results = json.loads(path.read_bytes()), br.load_results(path)
    assert leaves(stored | {"format": 2}).items() <= leaves(results.content).items()
    for result in results.analyses:
        test = result.permutation
        assert (test.statistic, result.measures, result.beside) == ("count", None, None)
        assert test.p_value == (1 + sum(test.null >= test.observed)) / (1 + test.permutations)

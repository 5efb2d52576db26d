"""A result is the same live and loaded, and what a release stored comes back whole."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest

import brainrec as br
from brainrec.pipeline import jobs
from tests.runs import write_study

FORMAT_1 = Path(__file__).parents[1] / "stored/format-1/results"
EVERYTHING = {
    "split": {"kind": "across_subjects", "partitions": "all", "new_searches": 3},
    "grid": [
        {"sensors": ["Cz", "C3"], "max_sd": [2, 3], "low_hz": 1, "width_hz": 8, "end_s": 0.8},
        {"sensors": "Cz", "sines": 2, "start_s": 0, "end_s": 0.8},
        {"sensors": "whitened"},
    ],
    "refine": {"around": 1, "rounds": 1},
    "priors.point_rate": 0.5,
}


def assert_same(live, loaded, place):
    assert type(live) is type(loaded) or (isinstance(live, np.number | int) and live == loaded), (
        place
    )
    if is_dataclass(live):
        for name in (field.name for field in fields(live) if not field.name.startswith("_")):
            assert_same(getattr(live, name), getattr(loaded, name), f"{place}.{name}")
    elif isinstance(live, tuple):
        for at, pair in enumerate(zip(live, loaded, strict=True)):
            assert_same(*pair, f"{place}.{at}")
    else:
        np.testing.assert_equal(loaded, live, place)


@pytest.mark.parametrize("overrides", [{"subjects": "s1", "split.tests_per_class": 2}, EVERYTHING])
def test_a_result_is_equal_live_and_loaded(tmp_path, monkeypatch, overrides):
    live, store = [], jobs._store_result

    def noting(task, folder, result, *rest):
        live.append(task.labelled(result))
        store(task, folder, result, *rest)

    monkeypatch.setattr(jobs, "_store_result", noting)
    config = write_study(tmp_path, subjects=3, signal=0.5)
    br.run(config, out=tmp_path / "out", overrides=overrides, jobs=1, report=False)
    results = br.load_results(tmp_path / "out")
    loaded, (outline,) = results.analysis(), results.outlines
    for name in (field.name for field in fields(br.Result)):
        if name not in ("_decoders", "files", "account"):
            assert_same(getattr(live[0], name), getattr(loaded, name), name)
    shortened = [vars(row) | {"file": Path(row.file).name} for row in live[0].account]
    assert loaded["account"] == shortened
    assert loaded.partitions_are_headline == (overrides is EVERYTHING)
    assert len(outline.counts) == 0 and outline.held_out == loaded.held_out


def assert_holds(stored, now, arrays, place):
    if isinstance(stored, dict) and list(stored) == ["array"]:
        np.testing.assert_allclose(now, arrays[stored["array"]], rtol=1e-9, err_msg=place)
    elif isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(value, now[key], arrays, f"{place}.{key}")
    elif isinstance(stored, list):
        for at, pair in enumerate(zip(stored, now, strict=True)):
            assert_holds(*pair, arrays, f"{place}.{at}")
    else:
        assert now == (pytest.approx(stored, rel=1e-9) if type(stored) is float else stored), place


def test_every_key_and_value_of_format_1_comes_back():
    results = br.load_results(FORMAT_1)
    for entry in json.loads((FORMAT_1 / "results.json").read_bytes())["analyses"]:
        assert entry.pop("also") == []  # No run could fill it.
        with np.load(FORMAT_1 / entry["files"]["arrays"]) as arrays:
            assert_holds(entry, result := results.analysis(entry["name"]), arrays, entry["name"])
        assert result.by_grid[0].methods == result.decoders[0].describe()
        assert (result.split.folds, result.split.pooled, result.signatures) == (1, False, None)
    assert results.run.simulated and results.run.inputs["/study/simulated.edf"].bytes == 72516

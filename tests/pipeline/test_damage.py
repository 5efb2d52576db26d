"""Stored results are checked when they are opened."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import brainrec as br
from tests.runs import write_study


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored/format-1/results", tmp_path / "r")


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("results.json", ("analyses", 0, "held_out", "rate"), float("nan")),
        ("results.json", ("analyses", 0, "extreme", "mean"), float("inf")),
        ("results.json", ("analyses", 0, "permutation", "p_value"), None),
        ("results.json", ("analyses", 0, "best", "rate"), 88),
        ("results.json", ("analyses", 1, "predicted"), [0]),
        ("results.json", ("analyses",), {}),
        ("results.json", ("inputs",), {}),
        ("tried.json", (0,), "sensors"),
        ("tried.json", (1, "p_value"), float("nan")),
    ],
)
def test_misshapen_json_is_refused_by_name(results, name, place, value):
    section = content = json.loads((results / name).read_bytes())
    for step in place[:-1]:
        section = section[step]
    section[place[-1]] = value
    (results / name).write_text(json.dumps(content))
    with pytest.raises(br.BrainrecError, match=f"{name} is damaged"):
        br.write_report(results)


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays: arrays | {"counts": arrays["counts"][:-1]},
        lambda arrays: arrays | {"counts": arrays["counts"] // 2},
        lambda arrays: arrays | {"permutation.null": arrays["permutation.null"].astype(str)},
        lambda arrays: arrays | {"drawing.trial.volts": arrays["drawing.trial.volts"] * np.nan},
        lambda arrays: {name: arrays[name] for name in ("counts", "confusion")},
    ],
)
def test_misshapen_arrays_are_refused_by_name(results, damage):
    with np.load(path := results / "arrays/sensors.npz") as stored:
        arrays = dict(stored)
    np.savez(path, **damage(arrays))
    with pytest.raises(br.BrainrecError, match=r"sensors\.npz is damaged"):
        br.load_results(results).analysis("sensors")


def test_a_misshapen_record_does_not_stop_the_next_run(tmp_path):
    config, out = write_study(tmp_path), tmp_path / "out"
    first = br.run(config, out=out, jobs=1, report=False).tried
    (out / ".brainrec/manifest.json").write_text('{"experiment": 1, "files": []}')
    with (out / ".brainrec/tried.jsonl").open("a") as file:
        file.write('{"search": []}\n' + json.dumps(first[0] | {"p_value": np.nan}))
    assert br.run(config, out=out, jobs=1, report=False).tried == first

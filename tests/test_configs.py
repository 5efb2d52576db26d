"""A small version of every shipped config, from a copy in a folder that has no data yet."""

from pathlib import Path

import pytest

import brainrec as br
from brainrec.decoders.default_grids import GridLimits, grid_within
from brainrec.decoders.grid import AXES
from brainrec.pipeline.config.schema import GridConfig
from brainrec.pipeline.config.syntax import dump_yaml, load_yaml
from brainrec.pipeline.experiment import load_experiment
from scripts import get_data, reproduce
from scripts.published_figures import TABLE_1, TABLE_2

CONFIGS = Path(__file__).parents[1] / "configs"
SMALL = {
    "permutations": 199,
    "model": "none",
    "review": {"controls": "eyes", "averaging_curve": False, "other_splits": 0},
}
SMALLER = {
    "cvep": {"subjects": "01"},
    "speech": {"subjects": ["2", "8"]},
    "subjects_partitions": {"subjects": ["01", "02", "03", "04", "05"]},
}


def small_copy(name, folder):
    """Two values on each axis, 199 permutations, fewer classes, and little of the review."""
    content = load_yaml(CONFIGS / f"{name}.yaml").content | SMALL | SMALLER.get(name, {})
    for section in (content, *content.get("analyses", ())):
        if grids := section.get("grid"):
            section["grid"] = list(map(thinned, grids if isinstance(grids, list) else [grids]))
    if study := content.get("simulate"):
        most = 30 if name == "sentences_once" else 12
        study |= {"classes": min(int(study.get("classes", 12)), most), "rate_hz": 125}
    path = folder / "configs" / f"{name}.yaml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(dump_yaml(content), encoding="utf-8")
    return path


def thinned(grid):
    axes = {name: values for name, values in GridConfig(**grid) if name in AXES and values}
    return grid | {name: [v[len(v) // 2], v[-1]] for name, v in axes.items()}


@pytest.mark.parametrize("name", [path.stem for path in sorted(CONFIGS.glob("*.yaml"))])
def test_a_small_version_runs_and_finds_the_signal(name, tmp_path, request):
    config = small_copy(name, tmp_path)
    if name in get_data.DATA_SETS:
        originals = request.getfixturevalue("shared") / "real"
        get_data.get(get_data.DATA_SETS[name], tmp_path / "data" / name, originals)
    results = br.run(config, out=tmp_path / "results", jobs=1, report=False)
    assert not results.failures
    for entry in results.content["analyses"]:
        assert (entry["partitions"] or entry["permutation"])["p_value"] <= 0.05
        assert entry["held_out"]["rate"] > entry["chance"]


def test_the_grids_are_as_large_as_the_papers():
    sizes = set()
    for path in reproduce.simulated_configs(CONFIGS):
        config = load_experiment(path).config
        channels = config.simulate.channels
        limits = GridLimits(channels, ("eeg",) * len(channels), 125, config.data.epoch_s)
        sizes |= {
            len(grid_within(dict(each.grid[0]), limits))
            for each in config.named_settings().values()
        }
    assert sizes >= {row.recipes for row in (*TABLE_1[:5], TABLE_1[6], *TABLE_2[:3])}


def test_reproduce_keeps_the_exact_apart_from_the_simulated(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(CONFIGS.parent / "scripts")
    for name in ("sentences_100", "cvep"):
        small_copy(name, tmp_path)
    reproduce.main(tmp_path / "configs", tmp_path / "results", jobs=1)
    exact, simulated = capsys.readouterr().out.split("ONLY SIMULATED")
    assert "REPRODUCED EXACTLY" in exact and "88/100" in exact and "Dobyns" in exact
    (entry,) = br.load_results(tmp_path / "results/sentences_100").content["analyses"]
    assert f" {entry['best']['correct']}/{entry['tests']} " in simulated
    assert "refined (exploratory)" in simulated
    assert [path.parent.name for path in tmp_path.rglob("report.html")] == ["sentences_100"]

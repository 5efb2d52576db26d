import re
from pathlib import Path

import pytest

from brainrec.decoders.default_grids import DEFAULT_AXES, GridLimits, grid_within
from brainrec.decoders.grid import Grid, whitened_grid
from brainrec.errors import SettingError
from brainrec.pipeline.config.check import (
    checked,
    overridden,
    parse_overrides,
    sections,
    sweep_points,
)
from brainrec.pipeline.config.schema import GridConfig
from brainrec.pipeline.config.syntax import dump_yaml, parse_yaml

ROOT = Path(__file__).parents[2]
DATA = "data:\n  files: a.edf\n  epoch_s: [-0.2, 1]\n"
LIMITS = GridLimits(("C3", "Cz", "C4", "Status"), ("eeg", "eeg", "eeg", "stim"), 100, (-0.2, 1))


def config(text="", *assignments):
    return checked(overridden(parse_yaml(DATA + text, "x.yaml"), parse_overrides(assignments)))


def test_values_mean_what_their_key_needs():
    read = config(
        "  labels: [010, no, 1e-3]\nsubjects: 007\nseed: 010\npermutations: 1e4\n"
        "split: {allow_confounded: no}\ngrid: {start_s: 1e-3, order: sharp}\nreview:\n"
    )
    assert read.data.labels == ["010", "no", "1e-3"]
    assert (read.subjects, read.seed, read.permutations) == (["007"], 10, 10_000)
    assert read.split.allow_confounded is False
    assert (read.grid[0].start_s, read.grid[0].order) == ([0.001], None)


def test_ranges_are_exact_and_include_their_end():
    read = config("grid: {end_s: [{from: 0.1, to: 0.3, step: 0.1}, 1], low_hz: 2}")
    assert read.grid[0].end_s == [0.1, 0.2, 0.3, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("permutatons: 9", "line 4: there is no key 'permutatons'. Did you mean 'permutations'"),
        ("grid:\n  sensor: Cz", "line 5: there is no key 'sensor' in grid. Did you mean 'sensors'"),
        ("grid:\n- {}\n- lowhz: 1", "line 6: .*in grid.1. Did you mean 'low_hz'"),
        ("labels: [a]", "line 4.*belongs under 'data:'"),
        ("grid: {start_ms: 200}", "seconds, not milliseconds"),
        ("grid: {start_s: 200 ms}", "line 4: grid.start_s: .*without the unit"),
        ("grid: {low_hz: {from: 0, to: 1, step: 1e-9}}", "limit of 10,000 values"),
        ("grid: {low_hz: {from: 0, to: 1, step: 0}}", "step above 0"),
        ("grid: {low_hz: {from: 0, to: 1, by: 1}}", "from, to and step"),
        ("grid: {low_hz: nan}", "ordinary number"),
        ("split: {kind: across_subject}", "Did you mean 'across_subjects'"),
        ("split: {kind: across_subjects, prototypes: [a, b], tests: a}", "'a' is in both"),
        ("split: {tests: [a]}", "need a kind"),
        ("split: odd_even", "must be a section"),
        ("seed: 1.5", "not a whole number"),
        ("seed:", "line 4: seed: the value is empty"),
        ("seed: 1e999999999", "ordinary number"),
        ("permutations: 1e7", "less than or equal to 1000000"),
        ("analyses: [{name: a}, {name: a}]", "two analyses are named 'a'"),
        ("analyses: [{seed: 1}]", "'name' is missing"),
        ("confirm: x\ngrid: {low_hz: 1}", "Remove the grid"),
    ],
)
def test_refusals_name_the_line_and_the_remedy(text, message):
    with pytest.raises(SettingError, match=message) as refusal:
        config(text)
    assert str(refusal.value).startswith("x.yaml") and "\n" not in str(refusal.value)


def test_an_epoch_in_milliseconds_is_named_with_its_line():
    with pytest.raises(SettingError, match=r"x.yaml, line \d.*milliseconds"):
        checked(parse_yaml("data: {files: a, epoch_s: [-200, 1000]}", "x.yaml"))


def test_named_analyses_replace_whole_keys_and_inherit_the_rest():
    text = "seed: 3\ngrid: {low_hz: 1}\nanalyses: [{name: a}, {name: b, seed: 0, grid: {sines: 2}}]"
    first = config(text)
    again = checked(parse_yaml(dump_yaml(first.content()), "saved"))
    for a, b in (read.named_settings().values() for read in (first, again)):
        assert (a.seed, a.grid[0].low_hz, a.data.files) == (3, [1], "a.edf")
        assert (b.seed, b.grid[0].low_hz, b.grid[0].sines) == (0, None, [2])


def test_a_list_is_a_sweep_only_where_the_key_takes_none():
    assert config("", "grid.low_hz=[1,2]", "data.epoch_s=[0,1]").sweep == {}
    swept = config("", "seed=[1,2]", "grid.low_hz=[[1],[2,3]]", "data.labels=[a,b]").sweep
    assert swept == {"seed": ["1", "2"], "grid.low_hz": [["1"], ["2", "3"]]}
    assert config("sweep: {seed: [1, 2]}", "seed=5").sweep == {}


def test_a_sweep_is_every_combination():
    document = parse_yaml(DATA + "sweep: {seed: [1, 2], split.kind: [odd_even, by_run]}", "x")
    points = [(c.seed, c.split.kind) for _, c in sweep_points(checked(document), document)]
    assert points == [(1, "odd_even"), (1, "by_run"), (2, "odd_even"), (2, "by_run")]


def test_set_reaches_one_analysis_without_changing_what_it_shares():
    text = "analyses: [{name: a, grid: &g {low_hz: 1}}, {name: b, grid: *g}]"
    a, b = config(text, "analyses.b.grid.low_hz=2").analyses
    assert (a.grid[0].low_hz, b.grid[0].low_hz) == ([1], [2])


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("sed=1", "--set sed: .*Did you mean 'seed'"),
        ("gird.low_hz=1", "--set gird.low_hz: .*Did you mean 'grid'"),
        ("seed=x", "--set seed: .*not a number"),
        ("seed", "KEY=VALUE"),
        ("data.files.x=1", "is one value"),
    ],
)
def test_bad_overrides(assignment, message):
    with pytest.raises(SettingError, match=message):
        config("", assignment)


@pytest.mark.parametrize("rate_hz", [32, 100, 1000])
@pytest.mark.parametrize("epoch_s", [(-0.2, 3), (0, 0.3), (0.5, 1.2345), (-1, 0)])
def test_default_grids_fit_any_epoch_and_rate(rate_hz, epoch_s):
    limits = GridLimits(LIMITS.channels, LIMITS.kinds, rate_hz, epoch_s)
    paper, whitened = (grid_within(axes, limits) for axes in DEFAULT_AXES)
    assert paper.sensors[:3] == ("C3", "Cz", "C4") and "C3-Cz" in paper.sensors
    assert not any("Status" in sensor for sensor in paper.sensors)
    assert whitened.sensors == ("whitened",)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"end_s": 800}, "milliseconds: give seconds, here 0.8"),
        ({"end_s": 1.5}, "outside the epoch, -0.2 to 1 s"),
        ({"width_hz": 60}, "Nyquist"),
        ({"sensors": "Czz"}, "Did you mean 'Cz'"),
    ],
)
def test_a_grid_must_fit_the_recordings(axes, message):
    with pytest.raises(SettingError, match=message):
        grid_within(dict(GridConfig(**axes)), LIMITS)


def test_every_key_is_documented():
    pages = ("config", "data", "controls", "experiments", "simulator")
    text = "".join(p.read_text("utf-8") for p in ROOT.glob("docs/*.md") if p.stem in pages)
    named = {word for code in re.findall(r"`([^`\n]+)`", text) for word in re.findall(r"\w+", code)}
    assert {key for _, model in sections() for key in model.model_fields} - named == set()


def test_every_documented_key_exists_and_the_examples_are_valid():
    text = (ROOT / "docs/config.md").read_text("utf-8")
    schema = {".".join((*place, key)) for place, model in sections() for key in model.model_fields}
    documented = set(re.findall(r"^\| `([a-z_.]+)` \|", text, re.MULTILINE))
    assert len(documented) > 30 and documented - schema == set()
    for example in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        checked(parse_yaml(example if "files:" in example else DATA + example, "example"))


def test_whitened_alone_defaults_to_its_one_recipe():
    one = whitened_grid(LIMITS.rate_hz, LIMITS.epoch_s)
    assert grid_within(dict(config("", "grid.sensors=whitened").grid[0]), LIMITS) == one
    higher = grid_within(dict(GridConfig(sensors=["whitened"], low_hz=[1, 15])), LIMITS)
    assert (len(higher), higher.highest_hz) == (2, 40)
    assert len(grid_within(dict(GridConfig(sensors=["whitened", "Cz"])), LIMITS)) == 216
    with pytest.raises(SettingError, match="whitened_grid"):
        Grid(sensors="whitened")

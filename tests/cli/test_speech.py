"""From files alone to a report, and a model that ranks stimuli which it has never met."""

import re

import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app

SPEECH = {"content": "speech", "rate_hz": 100, "signal": 1.2, "channels": ("C4", "T6", "Cz", "Pz")}
KINDS = ("*.wav", "*.TextGrid")


def run(folder, out, *, report=False, **changes):
    overrides = {"decoder.files": [f"stimuli/{kind}" for kind in KINDS], "permutations": 199}
    overrides |= {"review.controls": [], "review.other_splits": 0} | changes
    return br.run(folder / "study.yaml", overrides=overrides, out=out, jobs=1, report=report)


def predicted(model, folder):
    arguments = ["predict", str(model), str(folder / "s01.edf")]
    # The sounds come as a shell expands them, and the TextGrids as a quoted pattern.
    arguments += ["--candidates", *map(str, folder.glob("stimuli/*.wav"))]
    arguments += ["--candidates", str(folder / "stimuli/*.TextGrid")]
    outcome = CliRunner().invoke(app, arguments)
    assert outcome.exit_code == 0, outcome.output
    return tuple(map(int, re.search(r"(\d+) of (\d+) .* among (\d+)", outcome.output).groups()))


def test_sentences_that_came_once(tmp_path):
    old, new, out = tmp_path / "old", tmp_path / "new", tmp_path / "results"
    br.write_study(br.Simulation(classes=40, trials=1, **SPEECH), old)
    br.write_study(br.Simulation(classes=20, trials=1, seed=1, **SPEECH), new)
    result = run(old, out, report=True).analysis()
    assert result.permutation.p_value == 0.005 and result.held_out.low > 0.3
    assert result.features.timing_only.rate < result.held_out.rate
    assert max(result.features.added, key=result.features.added.get) == "envelope"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Timing alone" in page and "Response functions" in page and "40 candidates" in page
    correct, tests, candidates = predicted(out, new)
    assert (tests, candidates) == (20, 20) and correct >= 10

    (old / "stimuli" / f"{result.class_names[0]}.wav").unlink()
    with pytest.raises(br.BrainrecError, match=f"{result.class_names[0]}' has no sound"):
        run(old, out)
    (old / "stimuli" / f"{result.class_names[0]}.TextGrid").unlink()
    dry = CliRunner().invoke(app, ["run", str(old / "study.yaml"), "--dry-run"])
    assert dry.exit_code == 1 and result.class_names[0] in dry.output


def test_stories_in_stretches(tmp_path):
    old, new, out = tmp_path / "old", tmp_path / "new", tmp_path / "results"
    stories = {"stimuli": "stories", "classes": 2, "trials": 2, "epoch_s": (0, 34)} | SPEECH
    br.write_study(br.Simulation(**stories), old)
    br.write_study(br.Simulation(**stories | {"seed": 1}), new)
    controls = {"review.controls": ["before_onset"]}
    result = run(old, out, report=True, **controls).analysis()
    assert (result.classes, result.tests, result.permutation.p_value) == (16, 32, 0.005)
    assert "a stretch has no onset" in result.controls[0].finding
    assert "consecutive stretches of 4 s" in (out / "report.html").read_text(encoding="utf-8")
    (account,) = out.glob("tables/*/report-account.csv")
    assert account.read_text(encoding="utf-8").splitlines()[-1] == "All,32"
    # Stretches next to a fold's test stretches do not train that fold, but they train the model.
    assert br.load_model(out).classes == result.class_names
    correct, tests, candidates = predicted(out, new)
    assert (tests, candidates) == (32, 16) and correct >= 20

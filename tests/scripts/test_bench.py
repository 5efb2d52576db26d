import pytest
from typer.testing import CliRunner

import brainrec as br
from brainrec.cli import app
from scripts.bench.measuring import Row, faster, python
from scripts.bench.whole import promised


def test_a_row_misses_a_target_on_either_side():
    assert faster("", 1, 6.9, least=7).line("").endswith("6.90× as fast    ≥ 7, MISSED")
    assert not faster("", 1, 7, least=7).missed
    missed = [Row("", measured, 10, least=0.5, most=1.5).missed for measured in (4, 10, 16)]
    assert missed == [True, False, True]


def test_a_command_that_fails_gives_no_figure(tmp_path):
    with pytest.raises(RuntimeError, match="out of luck"):
        python(["-c", "raise SystemExit('out of luck')"], tmp_path)


def test_the_figures_of_a_dry_run_are_found(tmp_path, monkeypatch):
    assert promised("  time  about 3 min with --jobs 1\n  memory  about 1.2 GB") == [180, 1200]
    br.write_study(br.Simulation(classes=4, rate_hz=100), tmp_path / "study")
    monkeypatch.chdir(tmp_path)
    seconds, megabytes = promised(CliRunner().invoke(app, ["run", "study", "--dry-run"]).output)
    assert 1 <= seconds < 600
    assert 100 < megabytes < 2000

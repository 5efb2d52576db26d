import time

import pytest
from rich.progress import Progress

from brainrec.cli.progress import Forecast, _Bar, watching
from brainrec.pipeline.experiment import load_experiment
from brainrec.pipeline.run import Run
from tests.runs import write_study


def test_the_time_left_follows_the_pace_so_far_and_falls_within_a_step():
    now = [0.0]
    forecast = Forecast(lambda: now[0])
    forecast.start(1000, jobs=1, kept=0)
    assert forecast.now() == (0, 1000)
    now[0] = 1000
    forecast.advance(500)
    assert forecast.now() == pytest.approx((0.5, 1000), rel=0.01)
    now[0] = 1600
    assert forecast.now() == pytest.approx((0.8, 400), rel=0.02)
    now[0] = 9000
    assert 0 < forecast.now()[1] <= 100


def test_a_log_gets_the_time_left_while_nothing_reports(monkeypatch, capsys):
    monkeypatch.setattr("brainrec.cli.progress.LOG_EVERY_S", 0.01)
    with watching() as watcher:
        watcher.start(600, jobs=1, kept=0)
        for _ in range(1000):
            if "about 10 min left" in capsys.readouterr().err:
                return
            time.sleep(0.01)
    pytest.fail("No line came.")


@pytest.mark.parametrize("overrides", [{}, {"grid": None}], ids=["search", "default"])
def test_the_steps_of_a_run_add_up_to_what_it_announced(tmp_path, monkeypatch, overrides):
    monkeypatch.setattr("brainrec.pipeline.run.publishing_s", lambda tasks: 0)
    experiment, forecast = load_experiment(write_study(tmp_path), overrides), Forecast()
    Run(experiment, out=tmp_path / "out", jobs=2, watcher=forecast).complete()
    assert forecast.done_s == pytest.approx(forecast.total_s) and forecast.total_s > 0


def test_the_bar_names_the_steps_that_are_under_way():
    bar = _Bar(Progress())
    with bar.during("s1", "cross-validating"):
        with bar.during("s1", "the second analysis"):
            assert bar.what == "s1: cross-validating; the second analysis"
        assert bar.what == "s1: cross-validating"

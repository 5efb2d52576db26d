import runpy
from pathlib import Path

from brainrec.stats.extreme import extreme_statistic
from scripts.published_figures import TABLE_1, TABLE_2

SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_printed_figures_stand_beside_recomputed_ones(monkeypatch, capsys):
    monkeypatch.syspath_prepend(SCRIPTS)
    runpy.run_path(str(SCRIPTS / "published.py"), run_name="__main__")
    text = " ".join(capsys.readouterr().out.split())
    for expected in [
        "88/100 21,000 6.95 | 6.953 0.67 | 0.665 121.0 | 121.84 <1e-10 | 1.96e-157",
        "0.8 | -0.82 ~0.5 | 0.988",
        "<1e-100 6.04e-945",
        "12 11.8956",
        "20 to 1 against 0.0348718",
        "0.906 (misprint) | 0.9965",
        "0.0535 0.0535",
    ]:
        assert expected in text


def test_every_row_comes_near_its_printed_mean():
    for row in TABLE_1 + TABLE_2:
        mean = extreme_statistic(row.correct, row.tests, 1 / row.classes, row.recipes).mean
        assert abs(mean - float(row.mean)) < (0.02 if "Chinese" in row.experiment else 0.005)

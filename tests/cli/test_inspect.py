import glob
from pathlib import Path

import pytest
import yaml
from scipy.ndimage import gaussian_filter1d
from typer.testing import CliRunner

from brainrec.cli import app
from brainrec.io import read_trials
from tests.io import known
from tests.io.known import CLASSES, TRIALS, edf, notes, save
from tests.runs import command


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


def test_it_shows_channels_labels_order_and_suspects(tmp_path):
    values = known.MICROVOLTS * [[1], [0], [1], [1]]
    blocks = notes([(onset, CLASSES[at // 8]) for at, (onset, _) in enumerate(TRIALS)])
    path = save(tmp_path, edf(channels=known.signals(values=values), annotations=blocks))
    shown = inspect(path).output
    assert "4 EEG, uV, 100 Hz): C3, C4, T5, T6" in shown
    assert f"8  '{CLASSES[0]}'" in shown
    assert "Flat in the middle of the recording: 'C4'" in shown
    assert "confounded" in shown


def test_the_starter_config_is_saved_but_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, out = save(tmp_path, edf()), tmp_path / "config.yaml"
    assert inspect(path, "--out", out).exit_code == 0
    assert len(read_trials(**yaml.safe_load(out.read_text())["data"])) == 24
    out.write_text("mine")
    assert (inspect(path, "--out", out).exit_code, out.read_text()) == (1, "mine")


@pytest.mark.parametrize("data", [".", "raw", "raw/s1.edf", "raw/s{subject}.edf"])
@pytest.mark.parametrize("out", ["study.yaml", "raw/study.yaml"])
def test_the_starter_config_moves_with_its_study(tmp_path, data, out):
    study = tmp_path / "old [1]"
    save(study, edf(), "raw/s1.edf")
    pattern = Path(glob.escape(str(study))) if "{" in data else study
    assert inspect(pattern / data, "--out", study / out).exit_code == 0
    moved = study.rename(tmp_path / "new")
    assert command(moved / out, "--dry-run").exit_code == 0


def test_a_second_export_is_named(tmp_path):
    save(tmp_path, edf(), "a.edf")
    save(tmp_path, edf(channels=known.signals(values=known.MICROVOLTS[:, ::-1])), "b.edf")
    assert "Suspect" not in inspect(tmp_path).output
    smooth = gaussian_filter1d(known.MICROVOLTS - known.MICROVOLTS[0] / 2, 0.7)
    save(
        tmp_path, edf(channels=known.signals(values=smooth), annotations=notes(TRIALS[3:])), "c.edf"
    )
    [finding] = [line for line in inspect(tmp_path).output.splitlines() if "Suspect" in line]
    assert "21 of its first 21 trials" in finding and "a.edf" in finding


def test_one_damaged_file_does_not_hide_the_others(tmp_path):
    save(tmp_path, edf(), "s1.edf")
    save(tmp_path, edf()[:9000], "s2.edf")
    result = inspect(tmp_path)
    assert result.exit_code == 1
    assert "s1.edf: EDF+C, 40 s" in result.stdout
    assert "s2.edf is shorter than its header says" in result.stderr


def test_labels_cannot_steer_the_terminal(tmp_path):
    content = edf(annotations=notes([(onset, f"\x1b[2J{text}") for onset, text in TRIALS]))
    result = CliRunner().invoke(app, ["inspect", str(save(tmp_path, content))], color=True)
    assert result.exit_code == 0
    assert "\x1b" not in result.output


def test_a_saved_starter_names_the_labels_that_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    presses = notes([(s + 0.3, "89"[at % 5 < 2]) for at, (s, _) in enumerate(TRIALS)])
    path = save(tmp_path, edf(extra=presses), "s1.edf")
    assert "take turns" in command(path).stderr
    inspect(path, "--out", "mine.yaml")
    text = (tmp_path / "mine.yaml").read_text(encoding="utf-8")
    assert text == (tmp_path / "s1.yaml").read_text(encoding="utf-8")
    assert "# Labels left out (takes turns with the stimuli): '8', '9'." in text
    assert yaml.safe_load(text)["data"]["labels"] == CLASSES
    assert command("mine.yaml", "--dry-run").exit_code == 0

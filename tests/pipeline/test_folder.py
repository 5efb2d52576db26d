from itertools import count
from pathlib import Path

import pytest

from brainrec.errors import SettingError
from brainrec.pipeline.folder import ResultsFolder

NAMES = ("results.json", "config.yaml", "tables/a.csv")


def publish(path, experiment):
    folder = ResultsFolder(path)
    folder.claim()
    with folder.staging() as staged:
        (staged / "tables").mkdir()
        for name in NAMES:
            (staged / name).write_text(f"{experiment} {name}")
        return folder.publish(staged, experiment)


def texts(path):
    files = (file for file in path.rglob("*") if file.is_file())
    return {file.read_text() for file in files if ".brainrec" not in file.parts}


def test_a_rerun_replaces_itself_and_another_experiment_moves_it_aside(tmp_path):
    assert publish(tmp_path, "one") is None and publish(tmp_path, "one") is None
    earlier = publish(tmp_path, "two")
    for name in NAMES:
        assert (earlier / name).read_text() == f"one {name}"
        assert (tmp_path / name).read_text() == f"two {name}"


def test_users_files_and_edits_survive(tmp_path):
    publish(tmp_path, "one")
    (tmp_path / "config.yaml").write_text("edited")
    (tmp_path / "tables/mine.csv").write_text("mine")
    assert texts(publish(tmp_path, "one")) == {"edited"}
    publish(tmp_path, "two")
    assert (tmp_path / "tables/mine.csv").read_text() == "mine"


def test_a_damaged_manifest_deletes_nothing(tmp_path):
    publish(tmp_path, "one")
    (tmp_path / ".brainrec/manifest.json").write_text("{")
    assert texts(publish(tmp_path, "two")) == {f"one {name}" for name in NAMES}


def test_a_folder_whose_files_have_our_names_is_refused_untouched(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(SettingError, match=r"already holds 'config\.yaml'"):
        publish(tmp_path, "one")
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]


@pytest.mark.parametrize("step", range(7))
def test_stopping_at_any_move_loses_nothing_and_mixes_nothing(tmp_path, monkeypatch, step):
    publish(tmp_path, "one")
    moves, replace = count(), Path.replace

    def stop(source, target):
        if next(moves) == step:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop)
        publish(tmp_path, "two")
    if (tmp_path / "results.json").exists():
        assert len({(tmp_path / name).read_text()[:3] for name in NAMES}) == 1
    publish(tmp_path, "two")
    assert texts(tmp_path) == {f"{which} {name}" for which in ("one", "two") for name in NAMES}

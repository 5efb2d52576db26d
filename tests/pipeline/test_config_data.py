from dataclasses import fields
from pathlib import Path

from brainrec.io import ReadOptions, read_trials
from brainrec.pipeline.config.data import DataConfig
from tests.io import known


def test_every_reading_option_is_a_documented_key():
    names = {field.name for field in fields(ReadOptions)}
    manual = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
    assert set(DataConfig.model_fields) == names | {"files", "rate_hz"}
    assert [name for name in DataConfig.model_fields if f"| `{name}` |" not in manual] == []


def test_paths_count_from_the_config_s_folder(tmp_path):
    base = tmp_path / "a [b]"
    known.save(base, known.edf(annotations=[]), "eeg/s1.edf")
    known.events_table(base / "logs" / "s1.tsv")
    data = DataConfig(
        files=["eeg/{subject}.edf"], events="logs/{subject}.tsv", epoch_s=known.EPOCH_S
    )
    data = data.absolute(base).absolute(tmp_path / "elsewhere")
    known.assert_same(read_trials(data.files, **data.read_options()))

import csv
import errno
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec.pipeline.dispatch import share
from brainrec.pipeline.folder import Store
from brainrec.pipeline.tables import file_stem, write_table
from brainrec.records import to_json, with_arrays


def test_any_damage_reads_as_absent(tmp_path):
    store = Store(tmp_path)
    store.save("k", {"a": np.arange(5)})
    assert store.load("k")["a"].tolist() == [0, 1, 2, 3, 4]
    sound = (tmp_path / "k").read_bytes()
    for at in range(0, len(sound), 7):
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]):
            (tmp_path / "k").write_bytes(damaged)
            assert store.load("k") is None and "k" not in store
    (tmp_path / "other").write_bytes(sound)
    assert "other" not in store


def test_a_full_disk_keeps_the_old_file_and_leaves_no_other(tmp_path, monkeypatch):
    store = Store(tmp_path)
    store.save("k", {"a": np.array(1)})

    def fail(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(OSError, match="No space"):
        store.save("k", {"a": np.array(2)})
    assert store.load("k")["a"] == 1 and [path.name for path in tmp_path.iterdir()] == ["k"]


@given(st.integers(0, 40), st.integers(1, 12))
def test_shards_cover_every_job_once_and_evenly(jobs, shards):
    shares = [share(range(jobs), shard, shards) for shard in range(1, shards + 1)]
    assert [job for each in shares for job in each] == list(range(jobs))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_file_names_are_safe_and_distinct_even_without_case():
    texts = ["s1", "S1", "../x", "x", "/", ".", "con", "-rf", "你好", "再见", "a" * 200, "a" * 201]
    stems = [file_stem(text) for text in texts]
    assert stems[0] == "s1" and len(set(stems)) == len(texts) and "con" not in stems
    for stem in stems:
        assert stem.replace("-", "").isalnum() and stem.isascii() and stem == stem.lower()
        assert len(stem) <= 70 and stem[0] != "-"


def test_no_cell_is_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", ["=a"], [["+1", " @x", "-y", "\tz", "é, \n", -1.5, None]])
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'=a"], ["'+1", "' @x", "'-y", "'\tz", "é, \n", "-1.5", ""]]


def test_bulky_arrays_are_set_aside_and_put_back():
    value, arrays = {"null": np.arange(3), "short": np.array([1.0, np.inf]), "a": [np.eye(2)]}, {}
    plain = to_json(value, arrays)
    assert plain == {"null": {"array": "null"}, "short": [1.0, None], "a": [{"array": "a.0"}]}
    assert with_arrays(plain, arrays)["a"][0] is value["a"][0]

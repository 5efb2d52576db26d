import numpy as np
import pytest
import soundfile

import brainrec as br

GRID = """File type = "ooTextFile"
Object class = "TextGrid"

0
1
<exists>
1
"IntervalTier"
"words"
0
1
3
0
0.2
"sil"
0.2
0.5
"café"
0.5
1
"noir"
"""


@pytest.mark.parametrize(("rate_hz", "suffix"), [(8000, "wav"), (44100, "flac")])
def test_a_sound_gives_its_loudness_over_time(tmp_path, rate_hz, suffix):
    times = np.arange(rate_hz) / rate_hz
    tone = np.where(times < 0.5, 0.2, 0.6) * np.sin(2 * np.pi * 1000 * times)
    soundfile.write(tmp_path / f"a.{suffix}", np.column_stack([tone, -tone]), rate_hz)
    features = br.read_features(tmp_path)
    expected = np.repeat([0.2, 0.6], 50) / np.sqrt(2)
    assert features.names == ("envelope",)
    assert features.series["a"][0, :100] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_grid_gives_words_without_pauses(tmp_path, encoding):
    (tmp_path / "a.TextGrid").write_text(GRID, encoding=encoding)
    onsets, durations = br.read_features(tmp_path / "*.TextGrid").series["a"]
    assert np.flatnonzero(onsets).tolist() == [20, 50]
    assert durations[[20, 50]] == pytest.approx([0.3, 0.5])


def test_a_table_gives_its_numeric_columns_for_each_of_its_stimuli(tmp_path):
    rows = ["sentence;word;onset_ms;Surprisal;e_0;e_1;pos", "a;1;0;n/a;1;2;N", "a;2;300;2,5;3;4;V"]
    (tmp_path / "words.csv").write_text("\n".join([*rows, "b;3;100;4,5;5;6;N"]))
    features = br.read_features(tmp_path, rate_hz=10)
    assert features.names == ("word onsets", "Surprisal", "e", "e")
    assert features.series["a"][:, [0, 3]].T.tolist() == [[1, 3.5, 1, 2], [1, 2.5, 3, 4]]
    assert features.series["b"][:, 1].tolist() == [1, 4.5, 5, 6]
    assert br.read_features(tmp_path, columns=["e"]).names == ("word onsets", "e", "e")


def test_a_column_that_only_ends_in_a_digit_keeps_its_name(tmp_path):
    (tmp_path / "a.csv").write_text("onset,duration,gpt2,e.10,e.9\n0,n/a,1,2,3\n1,0.5,4,5,6")
    features = br.read_features(tmp_path, rate_hz=10)
    assert features.names == ("word onsets", "word duration", "e", "e", "gpt2")
    assert features.series["a"][:, 0].tolist() == [1, 0.5, 2, 3, 1]


def test_a_second_file_of_a_kind_adds_features_however_its_name_is_encoded(tmp_path):
    for value in (1, 2):
        (tmp_path / str(value)).mkdir()
        np.save(tmp_path / str(value) / "cafe\u0301.npy", np.full((1, 3), value))
    features = br.read_features(tmp_path / "*", rate_hz=10)
    assert features.series["caf\u00e9"][:, 0].tolist() == [1, 2]


def test_kinds_are_stacked_and_padded(tmp_path):
    (tmp_path / "a.TextGrid").write_text(GRID, encoding="utf-8")
    np.save(tmp_path / "a.npy", np.ones((1, 5)))
    features = br.read_features([tmp_path / "a.npy", tmp_path / "a.TextGrid"], rate_hz=10)
    assert features.names == ("word onsets", "word duration", "feature 1")
    assert features.series["a"][2].tolist() == [1] * 5 + [0] * 7


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "There is no sound"),
        ({"a.wav": "noise"}, "a.wav cannot be read as sound"),
        ({"a.TextGrid": "noise"}, "a.TextGrid cannot be read as a TextGrid"),
        ({"a.TextGrid": GRID.replace("words", "ORT")}, "no interval tier 'words'.*'ORT'"),
        ({"a.TextGrid": GRID, "b.tsv": "onset\tx\n0\t1"}, "stimulus 'b' has no TextGrid"),
        ({"a.tsv": "onset\tx\n0\t1\n300\t1\n700\t1"}, "look like milliseconds"),
        ({"a.tsv": "onset\tx\n0\t1\n1\t2\n2\tO.5"}, "line 4: x is 'O.5'"),
        ({"a.tsv": "onset\tx\n0\t1", "b.tsv": "onset\ty\n0\t1"}, "b.tsv has 2 features"),
        ({"a.tsv": "onset\tx\n0\t1\nn/a\t1"}, "line 3: the word's stimulus or onset is missing"),
        ({"a.npy": "noise"}, "a.npy is no array"),
    ],
)
def test_a_bad_file_is_named(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(br.BrainrecError, match=message):
        br.read_features(tmp_path, rate_hz=100)

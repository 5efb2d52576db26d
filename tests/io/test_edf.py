import datetime
import re
from decimal import Decimal

import edfio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brainrec.errors import BrainrecError, DataError
from brainrec.io import read_trials, source
from tests.io import known
from tests.io.known import CLASSES, EPOCH_S, TRIALS, assert_same, edf, notes, save, signals

HEADER = 256 * 6
SAMPLE_BYTES = 2 * known.RATE * 4


def read(folder, content, name="study.edf", **options):
    return read_trials(save(folder, content, name), **{"epoch_s": EPOCH_S, **options})


def with_unit(unit):
    return edf().replace(b"uV      ", unit.ljust(8), 4)


def with_count(content, count):
    return content[:236] + b"%-8d" % count + content[244:]


def paused(at, seconds):
    """EDF+D. A long note leaves each record room for its longer time stamps."""
    content = edf(extra=notes([(0.0, "x" * 40)]))
    size = (len(content) - HEADER) // known.SECONDS
    records = [content[start : start + size] for start in range(HEADER, len(content), size)]
    for number in range(at, len(records)):
        samples, stamps = records[number][:SAMPLE_BYTES], records[number][SAMPLE_BYTES:]
        later = re.sub(
            rb"\+([\d.]+)", lambda m: f"+{Decimal(m[1].decode()) + seconds}".encode(), stamps
        )
        records[number] = (samples + later)[:size]
    return content[:HEADER].replace(b"EDF+C", b"EDF+D") + b"".join(records)


def fast_ecg():
    return edfio.EdfSignal(np.sin(np.arange(known.SECONDS * 250)), 250, label="ECG")


SAME = {
    "clean": edf,
    "pause between trials": lambda: paused(20, Decimal("3.337")),
    "subsecond start": lambda: edf(starttime=datetime.time(9, 0, 0, 250_000)),
    "half-second records": lambda: edf(data_record_duration=0.5),
    "one record": lambda: edf(data_record_duration=40),
    "faster channel": lambda: edf(channels=[fast_ecg(), *signals()]),
    "micro sign in UTF-8": lambda: with_unit("µV".encode()),
    "Greek mu": lambda: with_unit("μV".encode()),
    "micro sign in Latin-1": lambda: with_unit("µV".encode("latin-1")),
    "unit in capitals": lambda: with_unit(b"UV"),
    "millivolts": lambda: (
        edf(channels=signals(unit="mV"))
        .replace(b"-327.68 ", b"-0.32768")
        .replace(b"327.67  ", b"0.32767 ")
    ),
    "nanovolts": lambda: edf(channels=signals(unit="nV", scale=1000)),
    "clinical names": lambda: edf(channels=signals([f"EEG {n}-REF" for n in known.CHANNELS])),
    "newer names": lambda: edf(channels=signals(["c3.", "C4", "P7", "P8"])),
    "Latin-1 note": lambda: edf(extra=notes([(0.2, "#lectrode")])).replace(b"#lec", b"\xc9lec"),
    "shared onset": lambda: edf(extra=notes([(onset, "Tone") for onset, _ in TRIALS])),
    "line breaks": lambda: edf(annotations=notes([(s, f" {text}\r\n") for s, text in TRIALS])),
    "a wrong stamp in a continuous file": lambda: edf().replace(b"+17\x14\x14", b"+11\x14\x14"),
    "a record with no stamp": lambda: edf().replace(b"+39\x14\x14", bytes(5)),
    "an annotation with no onset": lambda: edf(extra=notes([(0.25, "x")])).replace(
        b"+0.25", b"?????"
    ),
    "annotations straight after the stamp": lambda: re.sub(
        rb"(\+\d+\x14\x14)\0(\+[^\0]+)", lambda m: m[1] + m[2] + b"\0", edf()
    ),
    "annotations of two channels": lambda: edf(
        annotations=notes([(s, f"{text}@@{name}") for s, text in TRIALS for name in ("C3", "T5")])
    ),
    "decimal commas": lambda: edf().replace(b"327.68", b"327,68").replace(b"327.67", b"327,67"),
    "fractional digital range": lambda: edf().replace(b"32767   ", b"32767.0 "),
    "leftovers after a NUL": lambda: edf().replace(b"32767   ", b"32767\0x1"),
    "no version": lambda: b" " + edf()[1:],
    "no date": lambda: edf()[:168] + b"?" * 16 + edf()[184:],
    "padded to a block": lambda: edf() + bytes(4096),
    "end-of-file mark": lambda: edf() + b"\x1a",
    "count unknown": lambda: with_count(edf(), -1),
    "count not updated": lambda: with_count(edf(), 7),
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("asked", [{}, {"labels": CLASSES, "channels": known.CHANNELS}])
def test_awkward_forms_read_as_the_clean_one(tmp_path, form, asked):
    assert_same(read(tmp_path, SAME[form](), **asked))


def test_the_older_suffix_is_read(tmp_path):
    assert_same(read(tmp_path, edf(), "STUDY.REC"))


@pytest.mark.parametrize("samples", [50, 700, 5000])
def test_the_size_of_a_chunk_changes_nothing(tmp_path, monkeypatch, samples):
    monkeypatch.setattr(source, "CHUNK_SAMPLES", samples)
    assert_same(read(tmp_path, edf()))
    assert_same(read(tmp_path, known.with_trigger(known.pulses()), labels=known.CODES))


def test_a_trial_across_a_pause_is_lost_and_onsets_include_the_pause(tmp_path):
    trials = read(tmp_path, paused(4, 2))
    assert_same(trials, lost=[2], fate="across a gap or cut")
    assert trials.onsets_s[2] == pytest.approx(TRIALS[3][0] + 2)


def test_a_table_counts_time_with_the_pauses(tmp_path):
    rows = [(onset + 3 * (onset > 20), text) for onset, text in TRIALS]
    events = known.table(tmp_path / "e.tsv", [("onset", "label"), *rows, (21.5, CLASSES[0])])
    trials = read(tmp_path, paused(20, 3), events=events)
    np.testing.assert_allclose(trials.volts, known.VOLTS, atol=1e-10)
    assert known.count(trials, "across a gap or cut") == 1


def test_a_blank_unit_must_be_stated(tmp_path):
    with pytest.raises(DataError, match=r"study.edf: channel C3 has a missing .*unit"):
        read(tmp_path, with_unit(b""))
    assert_same(read(tmp_path, with_unit(b""), unit="µV"))


def test_latin_1_labels_stay_distinct_and_can_be_decoded(tmp_path):
    names = dict(zip(CLASSES, ["caf#", "caf%", "tea"], strict=True))
    content = edf(annotations=notes([(s, names[text]) for s, text in TRIALS]))
    content = content.replace(b"caf#", b"caf\xe9").replace(b"caf%", b"caf\xe8")
    assert len(set(read(tmp_path, content).labels)) == 3
    with pytest.raises(BrainrecError, match="annotation_encoding"):
        read(tmp_path, content, labels=["café", "tea"])
    assert set(read(tmp_path, content, annotation_encoding="latin-1").labels) == {
        "café",
        "cafè",
        "tea",
    }


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda c: c[: len(c) * 3 // 4], "shorter than its header says"),
        (lambda c: c[:300], "ends within its header"),
        (lambda c: b"", "is empty"),
        (lambda c: b"<html>Not found</html>", "does not begin as EDF"),
        (lambda c: c.replace(b"\n", b"\r\n"), "line endings"),
        (lambda c: with_count(c, -1).replace(b"\n", b"\r\n"), "damaged"),
        (lambda c: with_count(c, 99_999_999), "shorter than its header says"),
        (lambda c: c[:252] + b"9999" + c[256:], "header is damaged"),
        (
            lambda c: paused(30, 2).replace(b"+17\x14\x14", b"+11\x14\x14"),
            "record 18 is stamped before",
        ),
        (lambda c: c.replace(b"-327.68 ", b"327.67  ", 1), "C3 has no valid physical"),
        (lambda c: edfio.Edf([], annotations=notes()).to_bytes(), "only annotations"),
    ],
)
def test_damage_is_refused_with_its_cause(tmp_path, damage, cause):
    with pytest.raises(DataError, match=rf"study\.edf.*{cause}"):
        read(tmp_path, damage(edf()))


CLEAN = edf()
TRIGGERED = known.with_trigger(known.pulses())
PLACES = st.integers(0, HEADER) | st.integers(HEADER + SAMPLE_BYTES, HEADER + SAMPLE_BYTES + 40)
JUNK = st.binary(min_size=1, max_size=8) | st.sampled_from(
    [
        b"0       ",
        b"-1      ",
        b"99999999",
        b"1e308   ",
        b"1e-300  ",
        b"nan     ",
        b"        ",
        b"\r\n",
    ]
)


@settings(max_examples=400)
@given(st.sampled_from([CLEAN, TRIGGERED]), PLACES, JUNK, st.sampled_from([0, 1, 2]))
def test_damaged_bytes_give_trials_or_a_refusal(tmp_path_factory, content, at, junk, how):
    aligned = at // 8 * 8 + 4 * (236 <= at < 256)
    damaged = [
        content[:at] + junk + content[at + len(junk) :],
        content[:aligned] + junk + content[aligned + len(junk) :],
        content[:at] + junk + content[at:],
    ][how]
    try:
        trials = read(tmp_path_factory.getbasetemp(), damaged)
    except BrainrecError as error:
        assert "study.edf" in str(error) or "holds no sample" in str(error)
    else:
        assert how != 2
        assert trials.volts.nbytes < 100 * len(content)


@given(st.integers(0, len(CLEAN) - 1))
def test_every_truncation_is_refused(tmp_path_factory, length):
    with pytest.raises(DataError, match=r"truncated|empty"):
        read(tmp_path_factory.getbasetemp(), CLEAN[:length])

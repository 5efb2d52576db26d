"""Bad spans and cuts, wherever they are stored, and stimuli that only read like them."""

import edfio
import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec import Trials
from brainrec.errors import BrainrecError
from brainrec.io import read_trials
from tests.io import known
from tests.io.known import (
    CLASSES,
    CODES,
    EPOCH_S,
    ONSETS,
    RATE,
    TRIALS,
    assert_same,
    edf,
    notes,
    save,
)

BAD, CUT = "in a bad span", "across a gap or cut"
WITHIN_S = TRIALS[4][0] + 0.3
BIDS = "sub-01/eeg/sub-01_task-a_"


def read(folder, content, name="study.edf", **options):
    return read_trials(save(folder, content, name), epoch_s=EPOCH_S, **options)


@pytest.mark.parametrize("duration", [None, 0.2])
@pytest.mark.parametrize(
    ("text", "fate"),
    [
        ("bad electrode pop on the left", BAD),
        ("BadChunk", BAD),
        ("Comment/BAD_muscle", BAD),
        ("Comment/bad movement", BAD),
        ("BAD_ACQ_SKIP", BAD),
        ("BAD_blink@@C3", BAD),
        ("Boundary", CUT),
        ("EDGE", CUT),
        ("Comment/EDGE boundary", CUT),
        ("Comment/New Segment/", CUT),
    ],
)
def test_marks_in_any_spelling(tmp_path, text, fate, duration):
    assert_same(read(tmp_path, edf(extra=notes([(WITHIN_S, text)], duration))), lost=[4], fate=fate)


@given(st.lists(st.tuples(st.integers(0, 3900), st.integers(1, 60)), min_size=1, max_size=12))
def test_lasting_marks_drop_what_mne_drops(spans):
    raw = known.raw()
    for start, length in spans:
        raw.annotations.append(start / RATE, (length + 6) / RATE, "bad eye movement")
    events, ids = mne.events_from_annotations(raw, verbose="error")
    kept = mne.Epochs(raw, events, ids, -0.1, 0.79, preload=True, verbose="error").events[:, 0]
    trials = read_trials(raw, epoch_s=EPOCH_S, labels=CLASSES)
    # A span that only touches an epoch is left to rounding in MNE.
    edges = [edge for start, length in spans for edge in (start, start + length + 6)]
    touched = {s for s in ONSETS for e in edges if min(abs(e - s + 10), abs(e - s - 80)) <= 1}
    assert set(np.round(trials.onsets_s * RATE)) - touched == set(kept) - touched


@pytest.mark.parametrize("duration", [None, 0.5])
@pytest.mark.parametrize("name", ["Bad news travels fast", "bad", "BAD", "badger", "edge"])
def test_what_behaves_as_a_stimulus_is_a_label(tmp_path, name, duration):
    rows = [(onset, name if text == CLASSES[0] else text) for onset, text in TRIALS]
    content = edf(annotations=notes(rows, duration), extra=notes([(WITHIN_S, "bad blink")], 0.3))
    trials = read(tmp_path, content, labels="*")
    assert trials.labels.tolist() == [text for at, (_, text) in enumerate(rows) if at != 4]


@pytest.mark.parametrize("events", [None, "annotations"])
@pytest.mark.parametrize(
    ("column", "text", "fate"),
    [("value", "BAD_jaw", BAD), ("comment", "bad contact", BAD), ("type", "boundary", CUT)],
)
def test_marks_in_any_column_of_the_sidecar(tmp_path, column, text, fate, events):
    rows = [(onset, 0, label, "n/a") for onset, label in TRIALS] + [(WITHIN_S, 0.1, "n/a", text)]
    known.table(
        tmp_path / f"{BIDS}events.tsv", [("onset", "duration", "trial_type", column), *rows]
    )
    assert_same(read(tmp_path, edf(), f"{BIDS}eeg.edf", events=events), lost=[4], fate=fate)


def test_a_verdict_drops_its_trial_and_a_stimulus_s_name_does_not(tmp_path):
    rows = [
        (*row, "bad" if at % 2 else "good", f"{['bad', 'good'][at % 2]}_dog.png", -99, status)
        for at, row in enumerate(TRIALS)
        for status in ["bad" if at in (2, 7) else "good"]
    ]
    heading = "onset", "label", "valence", "picture", "rt", "status"
    events = known.table(tmp_path / "log.tsv", [heading, *rows])
    assert_same(read(tmp_path, edf(annotations=[]), events=events), lost=[2, 7], fate=BAD)


def test_a_table_of_marks_alone_leaves_the_labels_to_the_recording(tmp_path):
    rows = [("onset", "duration", "trial_type", "value"), (WITHIN_S, 0.1, "BAD_jaw", 1)]
    known.table(tmp_path / f"{BIDS}events.tsv", rows)
    assert_same(read(tmp_path, edf(), f"{BIDS}eeg.edf"), lost=[4], fate=BAD)


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize(("bit", "fate"), [(16, CUT), (20, BAD)])
def test_biosemi_status_bits_count_whatever_gives_the_labels(tmp_path, bit, fate, table):
    status = known.pulses().astype(np.int32) | 1 << 20
    status[ONSETS[4] + 30 :][:20] ^= 1 << bit
    status = edfio.BdfSignal.from_digital(status, RATE, label="Status")
    content = edfio.Bdf([*known.signals(kind=edfio.BdfSignal), status]).to_bytes()
    options = {"events": known.events_table(tmp_path / "e.tsv")} if table else {"labels": CODES}
    assert_same(read(tmp_path, content, "study.bdf", **options), lost=[4], fate=fate)


def test_a_mark_among_a_few_notes_is_no_stimulus(tmp_path):
    content = edf(annotations=notes([(0.1, "awake"), (0.2, "calm"), (WITHIN_S, "bad contact")]))
    events = known.events_table(tmp_path / "log.tsv")
    assert_same(read(tmp_path, content, events=events), lost=[4], fate=BAD)


def test_stored_epochs_keep_their_marks(tmp_path):
    with mne.use_log_level("error"):
        raw = known.raw(first_samp=300)
        raw.annotations.append(raw.first_time + WITHIN_S, 0.6, "bad jaw")
        events, ids = mne.events_from_annotations(raw)
        epochs = mne.Epochs(raw, events, ids, -0.1, 0.79, None, reject_by_annotation=False)
        epochs.save(path := tmp_path / "s-epo.fif")
    assert_same(Trials.from_mne(epochs), lost=[4], fate=BAD)
    assert_same(read_trials(path, epoch_s=EPOCH_S), lost=[4], fate=BAD)
    assert len(read_trials(path, epoch_s=(0, 0.25))) == 24


@pytest.mark.parametrize("options", [{"labels": ["cat"]}, {"onset_marker": "go"}, {}])
def test_notes_are_counted_and_never_quoted(tmp_path, options):
    content = edf(extra=notes([(0.1, "Ann had a fit"), (39, "Ann had a fit"), (0.2, "5550123")]))
    try:
        said = " ".join(read(tmp_path, content, **options).notices)
    except BrainrecError as error:
        said = str(error)
        assert CLASSES[0] in said
    assert "brainrec inspect" in said
    assert "Ann" not in said
    assert "5550123" not in said

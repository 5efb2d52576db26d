import edfio
import numpy as np
import pytest

from brainrec.data.disk import DiskArray
from brainrec.data.prepare import before_onset, prepare
from brainrec.errors import BrainrecError
from brainrec.io import describe, read_prepared, read_trials, reading, source
from tests.io import known
from tests.io.known import (
    CLASSES,
    EPOCH_S,
    LABELS,
    TRIALS,
    VOLTS,
    assert_same,
    edf,
    notes,
    save,
    signals,
)


def read(folder, content, **options):
    return read_trials(save(folder, content), **{"epoch_s": EPOCH_S, **options})


@pytest.mark.parametrize("text", ["BAD_movement", "bad blink", "BAD", "Bad Interval/UserDefined"])
def test_trials_in_a_bad_span_are_counted(tmp_path, text):
    span = notes([(TRIALS[4][0] + 0.7, text)], duration=1.0)
    assert_same(read(tmp_path, edf(extra=span)), lost=[4, 5], fate="in a bad span")


@pytest.mark.parametrize(
    "names", [("Badgers dig", "Edge of town", "Bad news travels fast"), ("bad", "edge", "good")]
)
def test_labels_may_begin_with_bad_or_edge(tmp_path, names):
    stored = dict(zip(CLASSES, names, strict=True))
    content = edf(annotations=notes([(s, stored[text]) for s, text in TRIALS], duration=0.5))
    assert_same(read(tmp_path, content, labels=dict(zip(names, CLASSES, strict=True))))


def test_trials_at_the_ends_are_counted(tmp_path):
    trials = read(tmp_path, edf(extra=notes([(0.05, CLASSES[0]), (39.5, CLASSES[1])])))
    assert_same(trials)
    lost = {(row.label, row.fate, row.trials) for row in trials.account if row.fate != "kept"}
    assert lost == {(CLASSES[0], "before the start", 1), (CLASSES[1], "past the end", 1)}


def test_a_trial_logged_twice_is_kept_once(tmp_path):
    trials = read(tmp_path, edf(extra=notes([TRIALS[3], (TRIALS[7][0] + 0.01, LABELS[7])])))
    assert_same(trials)
    assert known.count(trials, "logged twice") == 2


def test_one_onset_is_not_two_classes(tmp_path):
    other = next(name for name in CLASSES if name != LABELS[3])
    trials = read(tmp_path, edf(extra=notes([(TRIALS[3][0], other)])))
    assert (len(trials), known.count(trials, "two labels at one onset")) == (23, 2)


def test_trigger_delay_moves_the_onset_later(tmp_path):
    early = notes([(onset - 0.04, text) for onset, text in TRIALS])
    assert_same(read(tmp_path, edf(annotations=early), trigger_delay_s=0.04))


def test_the_onset_can_be_a_later_word_s_marker(tmp_path):
    labels = notes([(onset - 0.4, text) for onset, text in TRIALS])
    words = notes([(s + lag, "w") for s, _ in TRIALS[:6] + TRIALS[7:] for lag in (-0.2, 0, 0.3)])
    trials = read(tmp_path, edf(annotations=labels + words), onset_marker="w", onset_number=2)
    assert_same(trials, lost=[6], fate="without its onset marker")


def test_the_first_of_a_sentence_s_repeated_codes_is_its_onset(tmp_path):
    words = notes([(s + lag, text) for s, text in TRIALS for lag in (0, 0.3, 0.6, 0.9)])
    assert_same(read(tmp_path, edf(annotations=words), repeats_within_s=0.4))


def test_word_annotations_are_timings_and_not_trials(tmp_path):
    words = notes([(s + lag, "word/x") for s, _ in TRIALS for lag in (0, 0.3)], duration=0.25)
    trials = read(tmp_path, edf(annotations=notes(duration=0.55), extra=words), labels="*")
    assert_same(trials)
    assert trials.words[CLASSES[1]].ravel() == pytest.approx([0, 0.25, 0.3, 0.25])
    assert trials.durations_s == pytest.approx(0.55)
    assert read(tmp_path, edf()).durations_s is None


def test_trials_are_kept_by_a_column(tmp_path):
    rows = [(s, text, "FALSE" if at in (1, 8) else "TRUE") for at, (s, text) in enumerate(TRIALS)]
    events = known.table(tmp_path / "e.csv", [("onset", "label", "Correct"), *rows], ",")
    trials = read(tmp_path, edf(), events=events, keep={"correct": 1})
    assert_same(trials, lost=[1, 8], fate="not matching keep")
    with pytest.raises(BrainrecError, match="has correct = 'right'"):
        read(tmp_path, edf(), events=events, keep={"correct": "right"})


def test_patterns_choose_and_group_labels(tmp_path):
    assert set(read(tmp_path, edf(), labels=["Cats*", "[O]ld*"]).labels) == set(CLASSES[:2])
    grouped = read(tmp_path, edf(), labels={"*": "others", CLASSES[0]: "cats"})
    assert grouped.labels.tolist() == ["cats" if t == CLASSES[0] else "others" for t in LABELS]


def test_rejection_by_amplitude(tmp_path):
    values = known.MICROVOLTS.copy()
    values[2, known.ONSETS[[0, 23]] + 9] = 200
    trials = read(tmp_path, edf(channels=signals(values=values)), reject_volts=100e-6)
    assert_same(trials, lost=[0, 23], fate="over reject_volts")


@pytest.mark.parametrize(("reference", "rows"), [("average", [0, 1, 2, 3]), (["P7", "T6"], [2, 3])])
def test_the_reference_need_not_be_among_the_channels(tmp_path, reference, rows):
    trials = read(tmp_path, edf(), channels=["C4", "C3"], reference=reference)
    expected = VOLTS[:, [1, 0]] - VOLTS[:, rows].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(trials.volts, expected, atol=1e-12)


def test_runs_are_brought_into_line_by_name(tmp_path):
    values = known.MICROVOLTS[::-1, 2000:]
    later = signals(["P8", "EEG T5-REF", "c4", "C3."], "nV", values, 1000) + signals(
        ["Oz"], values=values[:1]
    )
    files = [
        save(
            tmp_path,
            edf(
                channels=signals(values=known.MICROVOLTS[:, :2000]), annotations=notes(TRIALS[:12])
            ),
            "a.edf",
        ),
        save(
            tmp_path,
            edf(
                channels=later,
                annotations=notes([(0, "Awake"), *((s - 20, t) for s, t in TRIALS[12:])]),
            ),
            "b.edf",
        ),
    ]
    trials = read_trials(files, epoch_s=EPOCH_S)
    assert_same(trials)
    assert trials.runs.tolist() == ["a"] * 12 + ["b"] * 12
    assert any("a.edf): 'Oz'" in notice for notice in trials.notices)


@pytest.mark.parametrize("faster", [200, 256])
def test_runs_of_another_rate_are_resampled_around_onset(tmp_path, faster):
    def wave(seconds):
        return 200 + 20 * np.sin(2 * np.pi * 3.1 * seconds)

    def run(rate, late_s):
        signal = edfio.EdfSignal(
            wave(np.arange(10 * rate) / rate), rate, label="Cz", physical_dimension="uV"
        )
        return save(
            tmp_path,
            edf(channels=[signal], annotations=notes([(2.25 + late_s, "a"), (5.5 + late_s, "b")])),
            f"{rate}.edf",
        )

    trials = read_trials([run(faster, 0), run(100, 1)], epoch_s=(-0.13, 1))
    seconds = np.array([2.25, 5.5, 3.25, 6.5])[:, None] + np.arange(-13, 100) / 100
    assert trials.rate_hz == 100
    np.testing.assert_allclose(trials.volts[:, 0], wave(seconds) * 1e-6, atol=1e-7)


def test_only_eeg_is_read_unless_named(tmp_path):
    others = signals(["VEOG", "Audio", "X1", "Marker"])
    content = edf(channels=signals() + others)
    assert_same(read(tmp_path, content))
    assert read(tmp_path, content, channels=["X1", "veog"]).kinds == ("misc", "eog")
    prepared = read_prepared(tmp_path / "study.edf", epoch_s=EPOCH_S, factors=[2])
    assert prepared.kinds == ("eeg",) * 4 + ("eog",)


def test_a_repeated_name_matters_only_if_it_is_read(tmp_path):
    content = edf(channels=signals(["C4", "C4", "T5", "T6"]))
    for channels in (None, known.CHANNELS):
        with pytest.raises(BrainrecError, match="'C4' is repeated"):
            read(tmp_path, content, channels=channels)
    assert read(tmp_path, content, channels=["T5"]).channels == ("T5",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch_s": (-200, 800)}, r"milliseconds.*\[-0.2, 0.8\]"),
        ({"epoch_s": (1, 0)}, "a later end"),
        ({"epoch_s": (0, 0.001)}, "holds no sample"),
        ({"epoch_s": (0, 60)}, "24 past the end"),
        ({"labels": ["Cats sleep al day"]}, "Did you mean 'Cats sleep all day'"),
        ({"channels": ["Fz"]}, "no channel 'Fz'"),
        ({"channels": ["T6", "P8"]}, "List it once"),
        ({"events": "Status"}, "neither a .tsv"),
        ({"events": "absent.tsv"}, "no table"),
        ({"unit": "ohm"}, "Give V, mV"),
        ({"reject_volts": 150}, "150e-6"),
        ({"reject_volts": 1e-6}, "24 over reject_volts"),
        ({"trigger_delay_s": 35}, "0.035"),
        ({"keep": {"correct": 1}}, "no column 'correct'"),
        ({"refrence": "average"}, "Did you mean 'reference'"),
    ],
)
def test_wrong_options_are_refused(tmp_path, options, message):
    with pytest.raises(BrainrecError, match=message):
        read(tmp_path, edf(), **options)


@pytest.mark.parametrize("on_disk", [False, True])
def test_preparing_as_it_reads_equals_preparing_afterwards(tmp_path, monkeypatch, on_disk):
    monkeypatch.setattr(source, "CHUNK_SAMPLES", 2000)
    monkeypatch.setattr(reading, "MOST_BYTES_IN_MEMORY", 0 if on_disk else 2**20)
    options = {"epoch_s": EPOCH_S, "reject_volts": 59.8e-6}
    whole = prepare(read(tmp_path, edf(), **options), [4])
    chunked = read_prepared(tmp_path / "study.edf", factors=[4], **options)
    assert 5 < len(whole) < 24
    assert isinstance(chunked.volts, DiskArray if on_disk else np.ndarray)
    np.testing.assert_array_equal(chunked.volts[:], whole.volts)
    np.testing.assert_array_equal(before_onset(chunked).volts[:], before_onset(whole).volts)
    for name in ("rate_hz", "start_s", "preparation", "account"):
        assert getattr(chunked, name) == getattr(whole, name)


def test_a_copied_run_is_not_analysed(tmp_path):
    files = [save(tmp_path, edf(), name) for name in ("a.edf", "a copy.edf")]
    with pytest.raises(BrainrecError, match="same samples"):
        read_prepared(files, epoch_s=EPOCH_S, factors=[2])


def test_doubtful_labels_are_not_analysed(tmp_path):
    presses = notes([(s + 0.3, "xy"[at % 5 < 2]) for at, (s, _) in enumerate(TRIALS)])
    path = save(tmp_path, edf(extra=presses))
    with pytest.raises(BrainrecError, match="take turns"):
        describe(path)
    assert describe(path, labels=CLASSES).label_counts == dict.fromkeys(CLASSES, 8)


def test_one_subject_may_lack_a_label_of_the_study(tmp_path):
    path, labels = save(tmp_path, edf()), [*CLASSES, "Of list B"]
    assert len(read_prepared(path, epoch_s=EPOCH_S, factors=[2], labels=labels)) == 24
    with pytest.raises(BrainrecError, match="no label 'Of list B'"):
        describe(path, labels=labels)


def test_an_unwanted_sentence_s_words_are_not_the_previous_one_s(tmp_path):
    words = notes([(s + lag, "word/x") for s, _ in TRIALS for lag in (0, 0.3)], duration=0.25)
    others = notes([(s, "wanted" if at % 2 else f"item {at}") for at, (s, _) in enumerate(TRIALS)])
    trials = read(tmp_path, edf(annotations=others + words), labels=["wanted"])
    assert trials.words["wanted"].ravel() == pytest.approx([0, 0.25, 0.3, 0.25])


def test_a_dead_channel_is_eeg_but_a_sparse_marker_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_SAMPLES", 2000)
    values = known.MICROVOLTS * [[1], [1], [0], [0]]
    values[3, 100:103] = 7
    content = edf(channels=signals(["E1", "E2", "E3", "E4"], values=values))
    trials = read(tmp_path, content)
    assert trials.channels == ("E1", "E2")
    assert "Left out the ruined channels 'E3' (flat)." in trials.notices


def test_a_column_of_stimulus_files_is_not_one_of_recordings(tmp_path):
    rows = [(onset, text, f"{text}.wav") for onset, text in TRIALS]
    events = known.table(tmp_path / "e.tsv", [("onset", "label", "file"), *rows])
    assert_same(read(tmp_path, edf(), events=events))


def test_a_bids_task_without_events_adds_no_trials(tmp_path):
    for task in ("listen", "rest"):
        save(tmp_path, edf(annotations=[]), f"sub-1_task-{task}_eeg.edf")
    known.events_table(tmp_path / "sub-1_task-listen_events.tsv")
    known.table(tmp_path / "sub-1_task-rest_events.tsv", [("onset", "duration")])
    assert_same(read_trials(tmp_path, epoch_s=EPOCH_S))

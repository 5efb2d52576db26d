from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec.io.guess_labels import guess_labels
from brainrec.io.source import Event

SEEDS = range(3)


def session(classes, repeats, extra=lambda rng: [], seed=0):
    """Shuffled trials 4 s apart; `extra` gives each trial's other (lag, label) events."""
    rng = np.random.default_rng(seed)
    events = [
        Event(4.0 * at + lag, 0.0, text)
        for at, label in enumerate(rng.permutation(np.repeat(classes, repeats)).tolist())
        for lag, text in [(0.0, label), *extra(rng)]
    ]
    return sorted(events, key=lambda event: (event.onset_s, event.text))


MARKERS = {
    "named": lambda rng: [(-0.5, "Fixation"), (1.5, str(rng.choice(["resp/left", "resp/right"])))],
    "fixation code": lambda rng: [(-0.5, "99")],
    "same onset": lambda rng: [(0.0, "25")],
    "fixation and end codes": lambda rng: [(-0.5, "98"), (2.0, "99")],
    "a code per word": lambda rng: [(0.3 * n, "64") for n in range(1, 6)],
    "one response, sometimes missed": lambda rng: [(1.0, "99")] * (rng.random() < 0.9),
    "a code just before some trials": lambda rng: [(-0.05, "64")] * (rng.random() < 0.25),
    "notes": lambda rng: [(1.0, f"note {rng.integers(1e6)}")] * (rng.random() < 0.3),
}


@pytest.mark.parametrize("markers", MARKERS)
@pytest.mark.parametrize("classes", [2, 4, 30])
def test_markers_are_left_out_and_named_or_else_doubted(markers, classes):
    labels = [str(100 + n) for n in range(classes)]
    for seed in range(5):
        events = session(labels, max(8, 80 // classes), MARKERS[markers], seed)
        guess = guess_labels([events])
        assert list(guess.labels) == labels
        others = {event.text for event in events} - set(labels)
        assert {*guess.left_out, *guess.notes} == others
        assert guess.doubt is None


@pytest.mark.parametrize("classes", [2, 3, 4, 12])
@pytest.mark.parametrize("answered", [1, 0.9, 0.5])
@pytest.mark.parametrize("fixation", [[], [(-0.5, "99")]])
def test_response_codes_with_like_counts_never_pass_unnoticed(classes, answered, fixation):
    def respond(rng):
        return fixation + [(rng.uniform(0.5, 1), str(rng.integers(8, 10)))] * (
            rng.random() < answered
        )

    for seed in range(5):
        guess = guess_labels([session([str(100 + n) for n in range(classes)], 30, respond, seed)])
        assert guess.doubt or not {"8", "9", "99"} & set(guess.labels)


@given(st.integers(2, 60), st.integers(2, 30), st.integers(0, 1000))
def test_a_plain_shuffled_study_keeps_every_label(classes, repeats, seed):
    labels = [f"Rest assured, it is item {n}" for n in range(classes)]
    guess = guess_labels([session(labels, repeats, seed=seed)])
    assert (guess.labels, guess.doubt) == (tuple(sorted(labels)), None)


@pytest.mark.parametrize(("classes", "rounds"), [(3, 8), (4, 6), (6, 8)])
def test_shuffled_rounds_do_not_seem_to_take_turns(classes, rounds):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(classes) for _ in range(rounds)])
        guess = guess_labels([[Event(float(at), 0.0, str(code)) for at, code in enumerate(order)]])
        assert (len(guess.labels), guess.doubt) == (classes, None), seed


@pytest.mark.parametrize("classes", [3, 4])
def test_the_commonest_of_labels_drawn_without_repeats_is_a_class(classes):
    for seed in range(20):
        order = np.cumsum(np.random.default_rng(seed).integers(1, classes, 36)) % classes
        guess = guess_labels([[Event(float(at), 0.0, str(code)) for at, code in enumerate(order)]])
        assert len(guess.labels) == classes, seed


def stream(counts, *, step_s=(1.0, 1.0), follows=lambda label, rng: [], seed=0, repeats=True):
    """Shuffled trials; without `repeats`, only the commonest label follows itself."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.repeat(list(counts), list(counts.values()))).tolist()
    if not repeats:
        usual = max(counts, key=counts.get)
        order = [b for a, b in pairwise([usual, *order]) if usual in (a, b)]
    onsets_s = np.cumsum(rng.uniform(*step_s, len(order))).tolist()
    events = [
        Event(onset_s + lag, 0.0, text)
        for onset_s, label in zip(onsets_s, order, strict=True)
        for lag, text in [(0.0, label), *follows(label, rng)]
    ]
    return sorted(events, key=lambda event: event.onset_s)


STEPS = {"steady": (1.0, 1.0), "jittered": (1.0, 1.5), "loose": (1.0, 4.0)}
CLASSES = {
    "commands": dict.fromkeys(["yes", "no", "start", "stop", "pause", "end"], 12),
    "rest as a task": {"left": 30, "right": 30, "rest": 30},
    "stop signal": {"go": 150, "stop": 50},
    "only marker words": {"start": 20, "stop": 20},
    "sides": dict.fromkeys(["L1", "L2", "R1", "R2"], 15),
    "a word among digits": dict.fromkeys(["1", "2", "3", "4", "5", "blank"], 15),
    "a slash": dict.fromkeys(["and", "or", "if", "but", "so", "and/or"], 15),
    "oddball": {"standard": 450, "deviant": 50},
    "three-stimulus oddball": {"S  1": 320, "S  2": 40, "S  3": 40},
    "two standards": {"a": 300, "b": 300, "c": 30, "d": 30},
    "concealed information": {"irrelevant": 200, "probe": 40, "target": 40},
    "uneven": {"a": 40, "b": 20, "c": 20},
}


@pytest.mark.parametrize("design", CLASSES)
@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("fixation", [[], [(-0.4, "Kreuz")], [(-0.4, "fixation")]])
def test_shuffled_labels_are_classes_whatever_their_names_and_counts(design, steps, fixation):
    for seed in SEEDS:
        counts = CLASSES[design]
        events = stream(counts, step_s=STEPS[steps], follows=lambda *_: fixation, seed=seed)
        guess = guess_labels([events])
        assert (set(guess.labels), guess.doubt) == (set(counts), None), seed


@pytest.mark.parametrize("design", ["oddball", "three-stimulus oddball", "concealed information"])
@pytest.mark.parametrize("steps", ["steady", "jittered"])
@pytest.mark.parametrize("name", ["Taste", "response", "S128"])
def test_presses_after_an_oddball_s_targets_are_no_class(design, steps, name):
    counts = CLASSES[design]

    def press(label, rng):
        hit = label == list(counts)[-1] and rng.random() < 0.9
        return [(rng.uniform(0.3, 0.6), name)] * hit

    for seed in SEEDS:
        events = stream(counts, step_s=STEPS[steps], follows=press, seed=seed, repeats=False)
        guess = guess_labels([events])
        assert (set(guess.labels), guess.doubt) == (set(counts), None), seed


@pytest.mark.parametrize("answered", [1, 0.8, 0.4])
@pytest.mark.parametrize("counts", [{"1": 200}, {"1": 200, "2": 40}])
def test_responses_to_unequal_classes_never_pass_unnoticed(counts, answered):
    def press(label, rng):
        return [(rng.uniform(0.3, 0.6), f"{label}0")] * (rng.random() < answered)

    for seed in SEEDS:
        guess = guess_labels([stream(counts, step_s=(2, 2.5), follows=press, seed=seed)])
        assert guess.doubt or set(guess.labels) == set(counts), seed


@pytest.mark.parametrize("rest", ["T0", "Ruhe", "rest"])
def test_rest_between_all_trials_is_left_out_under_any_name(rest):
    events = stream({"T1": 8, "T2": 7}, step_s=(8.2, 8.2), follows=lambda *_: [(-4.1, rest)])
    guess = guess_labels([events])
    assert (guess.labels, list(guess.left_out), guess.doubt) == (("T1", "T2"), [rest], None)


def test_one_word_is_a_class_or_a_marker_by_its_place():
    words = ["up", "down", "left", "right"]
    runs = [stream(dict.fromkeys([*words, "stop"], 1), seed=seed) for seed in range(10)]
    assert "stop" in guess_labels(runs).labels
    runs = [[*stream(dict.fromkeys(words, 1), seed=s), Event(5, 0, "stop")] for s in range(10)]
    assert "stop" in guess_labels(runs).left_out


@pytest.mark.parametrize("lengths_s", [(1, 6), (0.3, 3), (1, 1, 6, 6), (1, 2, 3, 4, 5, 6, 7, 8)])
@pytest.mark.parametrize("repeats", [8, 30])
def test_a_short_stimulus_among_long_ones_is_a_class(lengths_s, repeats):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        order = rng.permutation(np.repeat(np.arange(len(lengths_s)), repeats))
        steps_s = np.take(lengths_s, order) + rng.uniform(0.5, 1, len(order))
        onsets_s = np.cumsum(steps_s) - steps_s
        events = [Event(s, 0.0, str(code)) for s, code in zip(onsets_s, order, strict=True)]
        assert len(guess_labels([events]).labels) == len(lengths_s), seed


def test_a_scanner_s_pulse_is_no_class():
    events = stream({"a": 40, "b": 40}, step_s=(3, 6))
    pulses = [Event(0.3 + n, 0.0, "V  1") for n in range(int(events[-1].onset_s))]
    guess = guess_labels([events + pulses])
    assert (guess.labels, guess.doubt) == (("a", "b"), None)


def test_averages_are_classes_unless_their_type_says_otherwise():
    texts = ["start", "go", "wait", "stop", "Noise/go"]
    run = [Event(float(at), 0.0, text, {"nave": "30"}) for at, text in enumerate(texts)]
    assert set(guess_labels([run] * 6).labels) == set(texts[:4])


@pytest.mark.parametrize("times", [1, 3, 12])
@pytest.mark.parametrize("counts", [{"a": 30, "b": 30}, {"standard": 400, "target": 60}])
def test_notes_are_counted_and_never_quoted(counts, times):
    for seed in SEEDS:
        onsets_s = np.random.default_rng(seed).uniform(1, sum(counts.values()), times)
        notes = [Event(onset_s, 0.0, "Ann felt sick again") for onset_s in onsets_s]
        guess = guess_labels([stream(counts, seed=seed) + notes])
        assert (set(guess.labels), list(guess.notes)) == (set(counts), [notes[0].text]), seed
        assert "Ann" not in f"{guess.notices} {guess.doubt}"
        assert ": 1." in guess.notices[0]


def test_a_fixed_order_is_not_taken_for_two_families():
    guess = guess_labels([[Event(2.0 * at, 0.0, str(at % 8)) for at in range(80)]])
    assert (len(guess.labels), guess.doubt) == (8, None)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec.eeg.read.family import choose_family
from brainrec.eeg.read.source import Event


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
        family = choose_family([events])
        assert list(family.labels) == labels
        assert set(family.left_out) == {event.text for event in events} - set(labels)
        assert family.doubt is None


@pytest.mark.parametrize("classes", [2, 3, 4, 12])
@pytest.mark.parametrize("answered", [1, 0.9, 0.5])
@pytest.mark.parametrize("fixation", [[], [(-0.5, "99")]])
def test_response_codes_with_like_counts_never_pass_unnoticed(classes, answered, fixation):
    def respond(rng):
        return fixation + [(rng.uniform(0.5, 1), str(rng.integers(8, 10)))] * (
            rng.random() < answered
        )

    for seed in range(5):
        family = choose_family([session([str(100 + n) for n in range(classes)], 30, respond, seed)])
        assert family.doubt or not {"8", "9", "99"} & set(family.labels)


@given(st.integers(2, 60), st.integers(2, 30), st.integers(0, 1000))
def test_a_plain_shuffled_study_keeps_every_label(classes, repeats, seed):
    labels = [f"Rest assured, it is item {n}" for n in range(classes)]
    family = choose_family([session(labels, repeats, seed=seed)])
    assert (family.labels, family.doubt) == (tuple(sorted(labels)), None)


def test_unlike_counts_are_doubted():
    assert "unlike" in choose_family([session(["a", "b", "c"], [40, 20, 20])]).doubt


def test_a_fixed_order_is_not_taken_for_two_families():
    family = choose_family([[Event(2.0 * at, 0.0, str(at % 8)) for at in range(80)]])
    assert (len(family.labels), family.doubt) == (8, None)

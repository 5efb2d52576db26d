from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import brainrec as br
from brainrec.data.identity import COPY, Signatures
from brainrec.errors import DataError
from brainrec.io import read_prepared
from tests.io import known

RATE_HZ = 200
NAMES = [f"E{number}" for number in range(12)]
SECONDS = np.arange(-40, 200) / RATE_HZ
QUICK = settings(max_examples=20, deadline=None, derandomize=True)


def noise(rng, *shape):
    return signal.lfilter([1e-5], [1, -0.9], rng.normal(size=(*shape, len(SECONDS))))


def study(volts, labels=None, **facts):
    if labels is None:
        labels = np.random.default_rng(0).permutation(len(volts)) % 4
    facts = {"channels": NAMES[: volts.shape[1]], "rate_hz": RATE_HZ, "start_s": -0.2} | facts
    return br.Trials(volts, labels, **facts)


def blinking(rng, count):
    latencies = rng.uniform(0.3, 0.4, (count, 1, 1))
    blinks = np.exp(-(((SECONDS - latencies) / 0.08) ** 2)) * (rng.random((count, 1, 1)) < 0.3)
    return noise(rng, count, 12) + 6e-4 * np.linspace(1, 0, 12)[:, None] * blinks


def without_blinks(volts):
    pattern = np.linspace(1, 0, 12)
    return volts - np.outer(pattern, pattern) / (pattern @ pattern) @ volts


def interpolated(volts):
    volts = volts.copy()
    volts[:, [3, 7]] = (volts[:, [2, 6]] + volts[:, [4, 8]]) / 2
    return volts


BAND = signal.butter(4, [1, 20], "band", fs=RATE_HZ, output="sos")
HIGH_BAND = signal.butter(4, [8, 30], "band", fs=RATE_HZ, output="sos")
CHANGES = {
    "gain and offset": lambda volts: 3e-3 - 2.5 * volts,
    "reference": lambda volts: volts - volts[:, [5, 11]].mean(axis=1, keepdims=True),
    "filter": lambda volts: signal.sosfiltfilt(BAND, volts),
    "high band": lambda volts: signal.sosfiltfilt(HIGH_BAND, volts),
    "quantised": lambda volts: np.round(volts / 1e-5) * 1e-5,
    "component removed": without_blinks,
    "interpolated": interpolated,
    "all": lambda volts: interpolated(without_blinks(signal.sosfiltfilt(BAND, volts))),
}


def copies(trials):
    return np.flatnonzero(trials.originals != np.arange(len(trials))).tolist()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("runs", [None, [0] * 80 + [1] * 80])
def test_a_processed_version_is_known_among_new_trials(change, runs):
    rng = np.random.default_rng(1)
    volts, new = blinking(rng, 80), blinking(rng, 20)
    kept = np.sort(rng.choice(80, 60, replace=False))
    both = study(np.concatenate([volts, CHANGES[change](np.r_[volts[kept], new])]), runs=runs)
    assert both.originals.tolist() == [*range(80), *kept, *range(140, 160)]


AUGMENTATIONS = {
    "causal filter": lambda volts, _: signal.lfilter([0.1], [1, -0.6], volts),
    "white noise": lambda volts, rng: volts + rng.normal(0, 1e-5, volts.shape),
    "noise like its own": lambda volts, rng: volts + 0.5 * noise(rng, *volts.shape[:2]),
}


@pytest.mark.parametrize("how", AUGMENTATIONS)
@pytest.mark.parametrize(
    "copied", [[7], range(0, 60, 4), [3, 8] * 12], ids=["one", "some", "many of each"]
)
@pytest.mark.parametrize("start_s", [-0.2, 0])
def test_augmented_trials_are_known_wherever_they_lie(how, copied, start_s):
    rng = np.random.default_rng(7)
    volts = noise(rng, 60, 6) + 2 * noise(rng, 6) * (SECONDS > 0)
    volts = np.concatenate([volts, AUGMENTATIONS[how](volts[copied], rng)])
    order = rng.permutation(len(volts))
    rows = np.r_[:60, copied][order].tolist()
    trials = study(volts[order], np.array(rows) % 2, start_s=start_s)
    assert trials.originals.tolist() == [rows.index(row) for row in rows]


@pytest.mark.parametrize("classes", [2, 10, 30])
@pytest.mark.parametrize("labelled", ["truly", "at random", "by category"])
def test_repeats_of_a_stimulus_are_no_copies_at_any_strength(classes, labelled):
    rng = np.random.default_rng(8)
    for strength in (0.5, 1, 2, 8):
        shown = rng.permutation(120) % classes
        responses = strength * noise(rng, classes, 6)[shown] * (SECONDS > 0)
        volts = noise(rng, 120, 6) + rng.uniform(0.3, 1.5, (120, 1, 1)) * responses
        if labelled == "by category":
            assert copies(study(volts, shown % 2)) == []
            assert copies(study(volts, shown % 2, items=shown, start_s=0)) == []
        else:
            labels = shown if labelled == "truly" else rng.permutation(shown) % 2
            assert copies(study(volts, labels, start_s=0)) == []


def test_three_stages_of_a_recording_are_one():
    volts = blinking(np.random.default_rng(2), 50)
    stages = np.concatenate([volts, CHANGES["filter"](volts), CHANGES["all"](volts)])
    assert study(stages, runs=np.arange(150) // 50).originals.tolist() == [*range(50)] * 3


@pytest.mark.parametrize("kind", ["eeg", "seeg", "mag", "emg"])
def test_stored_signatures_know_another_epoch_rate_and_cap(kind):
    volts = blinking(np.random.default_rng(3), 60)
    stored = Signatures.of(study(volts[:40], kinds=[kind] * 12))
    slower = signal.resample_poly(volts[:, :2:-1], 16, 25, axis=2)[..., 13:100]
    later = study(slower, channels=NAMES[:2:-1], rate_hz=128, start_s=13 / 128 - 0.2)
    assert stored.knows(later).tolist() == [True] * 40 + [False] * 20


def distinct(design, rng):
    labels = np.tile(rng.permutation(20), 2)
    if design == "one list twice, almost without noise":
        responses = rng.normal(size=(12, 2)) @ noise(rng, 20, 2) * (SECONDS > 0)
        return study(noise(rng, 40, 12) + 30 * responses[labels], labels, runs=np.arange(40) // 20)
    if design == "strong responses everywhere":
        return study(noise(rng, 40, 3) + 10 * noise(rng, 5, 3)[labels % 5], labels % 5)
    if design == "hum":
        hum = np.sin(2 * np.pi * 60 * SECONDS + rng.uniform(0, 7, (200, 1, 1)))
        return study(noise(rng, 200, 4) + 1e-2 * rng.normal(size=(4, 1)) * hum)
    if design == "overlapping":
        stream = signal.lfilter([1e-5], [1, -0.9], rng.normal(size=(4, 4400)))
        return study(np.stack([stream[:, at : at + 240] for at in range(0, 4000, 20)]))
    if design == "averages":
        volts = 0.1 * noise(rng, 30, 12) + noise(rng, 2, 12)[np.arange(30) % 2] * (SECONDS > 0)
        return study(volts, subjects=np.arange(30) // 2)
    return study(blinking(rng, 300))


@pytest.mark.parametrize(
    "design",
    [
        "one list twice, almost without noise",
        "strong responses everywhere",
        "hum",
        "overlapping",
        "averages",
        "blinks",
    ],
)
def test_distinct_trials_are_no_copies(design):
    for seed in range(5):
        assert copies(distinct(design, np.random.default_rng(seed))) == []


@QUICK
@given(
    rows=st.lists(st.integers(0, 29), min_size=2, max_size=90),
    channels=st.integers(1, 12),
    seed=st.integers(0, 999),
)
def test_any_rows_in_any_gain_lead_back_to_their_first(rows, channels, seed):
    rng = np.random.default_rng(seed)
    gains, offsets = rng.uniform(0.5, 2, (2, len(rows), 1, 1))
    trials = study(noise(rng, 30, channels)[rows] * gains + 1e-3 * offsets)
    assert trials.originals.tolist() == [rows.index(row) for row in rows]


def test_comparing_in_buckets_finds_what_all_pairs_do(monkeypatch):
    volts = noise(np.random.default_rng(4), 400, 8)
    volts = np.concatenate([volts, CHANGES["filter"](volts[100:200])])
    monkeypatch.setattr("brainrec.data.copies._ALL_PAIRS_UP_TO", 0)
    monkeypatch.setattr("brainrec.data.copies._BUCKET_TRIALS", 20)
    assert study(volts).originals.tolist() == [*range(400), *range(100, 200)]


@pytest.mark.parametrize("split", [br.within_subject, br.odd_even, br.by_run])
def test_no_split_uses_an_oversampled_row(split):
    rng = np.random.default_rng(5)
    rows = rng.permutation(np.r_[:80, rng.integers(0, 20, 60)])
    made = split(study(noise(rng, 80, 3)[rows], rows % 2, runs=np.arange(140) // 70, ordered=False))
    assert len(set(rows[made.used_trials])) == len(made.used_trials)
    assert f"Left out 60 of 140 trials: 60 {COPY}." in made.notices


def test_a_subject_under_a_second_name_is_not_tested_against_itself():
    rng = np.random.default_rng(6)
    ann, bob = noise(rng, 2, 40, 6)
    volts = np.concatenate([ann, bob, ann - ann[:, :1]])
    trials = study(volts, subjects=np.repeat(["ann", "bob", "cat"], 40), ordered=False)
    with pytest.raises(DataError, match="No trial is left of the subjects 'cat'"):
        br.across_subjects(trials, prototypes="ann", tests="cat")
    assert br.across_subjects(trials, prototypes="bob", tests="cat").tests


def test_a_second_export_under_other_labels_is_counted_or_refused(tmp_path):
    again = known.edf(
        channels=known.signals(values=np.round(known.MICROVOLTS - known.MICROVOLTS[0] / 2)),
        annotations=known.notes(zip(known.ONSETS / known.RATE, known.LABELS[::-1], strict=True)),
    )
    files = [known.save(tmp_path, known.edf(), "a.edf"), known.save(tmp_path, again, "b.edf")]
    trials = br.read_trials(files, epoch_s=known.EPOCH_S)
    assert trials.labels.tolist() == known.LABELS and known.count(trials, COPY) == 24
    with pytest.raises(DataError, match=r"b\.edf hold the same samples as trials of .*a\.edf"):
        read_prepared(files, epoch_s=known.EPOCH_S, factors=[2])


def test_a_narrow_band_of_real_trials_costs_hardly_a_distinct_one(shared):
    files = sorted((shared / "real" / "eegmmidb").glob("*.edf"))
    trials = br.read_trials(files, epoch_s=(-0.2, 1), labels=["T0", "T1", "T2"])
    band = signal.butter(4, [1, 8], "band", fs=trials.rate_hz, output="sos")
    both = trials.select(np.tile(np.arange(len(trials)), 2)).replaced(presented=None, runs=None)
    both = both.replaced(volts=np.r_[trials.volts, signal.sosfiltfilt(band, trials.volts)])
    assert len(set(both.originals)) == pytest.approx(len(trials), abs=2)


def test_real_trials_are_sound_and_distinct_and_known_after_filtering(shared):
    files = sorted((shared / "real" / "eegmmidb").glob("*.edf"))
    trials = br.read_trials(files, epoch_s=(-0.2, 1), labels=["T1", "T2"])
    assert (len(trials), len(trials.channels)) == (90, 64)
    band = signal.butter(4, [1, 30], "band", fs=trials.rate_hz, output="sos")
    known_again = Signatures.of(trials, np.arange(45)).knows(
        replace(trials, volts=signal.sosfiltfilt(band, trials.volts))
    )
    assert known_again.tolist() == [True] * 45 + [False] * 45

"""A small simulated study with a known answer, and ways to save it."""

import csv

import edfio
import numpy as np

RATE = 100
SECONDS = 40
CHANNELS = ["C3", "C4", "T5", "T6"]
CLASSES = ["Cats sleep all day", "Old clocks run slow", "She sang at dawn"]
CODES = dict(enumerate(CLASSES, start=3))
EPOCH_S = (-0.1, 0.8)

_rng = np.random.default_rng(4)
# Whole hundredths of a microvolt, which every format stores exactly.
MICROVOLTS = _rng.integers(-3000, 3000, (len(CHANNELS), SECONDS * RATE)) / 100
LABELS = _rng.permutation(CLASSES * 8).tolist()
ONSETS = np.r_[50:1900:160, 2050:3900:160] + _rng.integers(0, 9, 24)
TRIALS = list(zip((ONSETS / RATE).tolist(), LABELS, strict=True))
VOLTS = np.array([MICROVOLTS[:, onset - 10 : onset + 80] for onset in ONSETS]) * 1e-6


def assert_same(trials, *, lost=(), fate=None):
    kept = np.delete(np.arange(len(LABELS)), list(lost))
    assert trials.labels.tolist() == [LABELS[at] for at in kept]
    np.testing.assert_allclose(trials.volts, VOLTS[kept], rtol=0, atol=1e-10)
    assert count(trials, "kept") == len(kept)
    assert count(trials, fate) == len(lost)


def count(trials, fate):
    return sum(row.trials for row in trials.account if row.fate == fate)


def signals(names=CHANNELS, unit="uV", values=MICROVOLTS, scale=1, kind=edfio.EdfSignal):
    limits = (-327.68 * scale, 327.67 * scale)
    return [
        kind(row * scale, RATE, label=name, physical_dimension=unit, physical_range=limits)
        for name, row in zip(names, values, strict=True)
    ]


def notes(trials=TRIALS, duration=None):
    return [edfio.EdfAnnotation(onset, duration, text) for onset, text in trials]


def edf(*, channels=None, annotations=None, extra=(), **options):
    annotations = [*(notes() if annotations is None else annotations), *extra]
    return edfio.Edf(channels or signals(), annotations=annotations or None, **options).to_bytes()


def save(folder, content, name="study.edf"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def pulses(times=1, length=3):
    codes = {name: code for code, name in CODES.items()}
    channel = np.zeros(SECONDS * RATE * times)
    for onset, label in zip(ONSETS * times, LABELS, strict=True):
        channel[onset : onset + length] = codes[label]
    return channel


def with_trigger(values, name="Trigger", times=1, **options):
    options = options or {"physical_range": (-32768, 32767)}
    trigger = edfio.EdfSignal(values, RATE * times, label=name, **options)
    return edf(channels=[*signals(), trigger], annotations=[])


def raw(*, first_samp=0, annotated=True, values=MICROVOLTS):
    import mne

    info = mne.create_info(CHANNELS, RATE, "eeg")
    made = mne.io.RawArray(values * 1e-6, info, first_samp=first_samp, verbose="error")
    return made.set_annotations(mne.Annotations(ONSETS / RATE, 0, LABELS) if annotated else None)


def table(path, rows, delimiter="\t"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def events_table(path):
    return table(path, [("onset", "duration", "trial_type"), *((s, "n/a", t) for s, t in TRIALS)])

"""The figures of docs/speech.md. First: scripts/get_data.py speech."""

import argparse
import resource
import time
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import numpy as np

import brainrec as br
from brainrec.arrays import Floats, Ints
from brainrec.estimators import StimulusClassifier
from scripts.get_data import DATA

HELD_OUT = 4  # Stimuli at a time. All are candidates.
FLICKER_SAMPLES = 252


def show(name: str, rates: Floats, tuned_on: int) -> None:
    tuned, others = np.mean(rates[:tuned_on]), np.mean(rates[tuned_on:])
    print(f"{name:42} all {np.mean(rates):.3f}  tuned on {tuned:.3f}  others {others:.3f}")


def unseen(volts: Floats, labels: Ints, features: Mapping[int, Floats], rate_hz: float) -> float:
    hits = np.zeros(len(labels), bool)
    for fold in np.unique(labels // HELD_OUT):
        test = labels // HELD_OUT == fold
        model = StimulusClassifier(features, rate_hz=rate_hz).fit(volts[~test], labels[~test])
        hits[test] = model.predict(volts[test]) == labels[test]
    return float(hits.mean())


def flicker(home: Path) -> None:
    rates = []
    for path in sorted(home.glob("thielen2021_sub-*.npz")):
        with np.load(path) as stored:
            volts, labels, codes = stored["X"], stored["y"].astype(int), stored["V"]
        rates.append(unseen(volts[..., :FLICKER_SAMPLES], labels, dict(enumerate(codes)), 240))
    show("flicker, from the code", np.array(rates), 3)


def speech(folder: Path) -> None:
    pattern, cut = folder / "DTU_S{subject}_{run}-epo.fif", {"seconds": 4, "skip_s": 2}
    story = br.read_trials(pattern, epoch_s=(0, 50), labels=["story"], stretches=cut)
    envelope, rates = np.load(folder / "story.npy"), []
    pieces = dict(enumerate(envelope[0, 128:].reshape(12, -1)))
    began = time.process_time()
    for subject in np.unique(story.subjects):
        own = story.select(story.subjects == subject)
        rates.append(unseen(own.volts, np.unique(own.labels, return_inverse=True)[1], pieces, 64))
    show("speech, from the envelope", np.array(rates), 5)
    print(f"  {(time.process_time() - began) / (3 * len(rates)):.2f} s to fit and predict once")
    every = br.FromStimulus({"story": envelope}, rate_hz=64, borrow=True, own_trials=True)
    for name, by, decoder in (
        ("own hearings", "runs", br.Whitened(borrow=False)),
        ("other listeners", "classes", br.Whitened(borrow=True)),
        ("both", "runs", br.Whitened(borrow=True)),
        ("both, where that helps", "runs", br.Whitened()),
        ("both and the envelope", "runs", every),
    ):
        split = br.cross_validated(story, by=by)
        result = br.analyze(story, split, decoder, permutations=0, jobs=1)
        hits, whose = result.predicted == result.test_labels, split.relabelling.subjects
        show(f"speech, from {name}", np.bincount(whose, hits) / np.bincount(whose), 5)


def hour() -> None:
    """Simulated: 64 channels at 64 Hz, which follow one of 300 features."""
    rng, length = np.random.default_rng(0), 3600 * 64
    features, volts = rng.normal(size=(300, length)), rng.normal(0, 1e-5, (1, 64, length))
    volts[0] += np.outer(rng.normal(0, 3e-7, 64), np.roll(features[77], 6))
    channels = [f"E{k}" for k in range(64)]
    story = br.Trials(volts, ["story"], channels=channels, rate_hz=64, start_s=0)
    story, began = story.stretches(seconds=4, skip_s=2), time.process_time()
    decoder = br.FromStimulus({"story": features}, rate_hz=64)
    result = br.analyze(story, decoder=decoder, permutations=999, jobs=2)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{result}: {time.process_time() - began:.0f} s, {peak_gb:.2f} GB with the inputs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speech", "flicker", "hour"])
    parser.add_argument("--folder", type=Path, help="in place of data/speech, or pyntbci's data")
    options = parser.parse_args()
    if options.what == "speech":
        speech(options.folder or DATA / "speech")
    elif options.what == "flicker":
        flicker(options.folder or Path(str(files("pyntbci") / "data")))
    else:
        hour()

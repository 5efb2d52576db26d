"""The whitened classifier beside its peers: recognition, speed, drift and false positives."""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import brainrec as br
from brainrec.decoders.grid import whitened_grid
from brainrec.estimators import PrototypeClassifier
from scripts.bench.recognition_data import Subject, cvep, data_sets, drifting, eegmmidb
from scripts.bench.recognition_peers import RIEMANN, band_passed, peers

NULL_STUDIES = 1000
MEMORY_TRIALS = 10


def filtered(subject: Subject) -> Subject:
    return replace(subject, volts=band_passed(subject.volts, subject.rate_hz))


def recognised(model: Any, subject: Subject, fold: int) -> int:
    held = subject.folds == fold
    model.fit(subject.volts[~held], subject.labels[~held])
    return int(np.sum(model.predict(subject.volts[held]) == subject.labels[held]))


def rates(model: Any, subjects: list[Subject]) -> list[float]:
    """Each subject's share of trials recognised while their fold is held out."""
    return [
        sum(recognised(model, one, fold) for fold in np.unique(one.folds)) / len(one.labels)
        for one in subjects
    ]


def peer_rates(subjects: list[Subject]) -> dict[str, list[float] | None]:
    found: dict[str, list[float] | None] = {}
    for name, model in peers(subjects[0].rate_hz).items():
        try:
            with warnings.catch_warnings(action="ignore"):
                found[name] = rates(model, [filtered(one) for one in subjects])
        except ValueError:  # LinAlgError among them, on channels of deficient rank
            found[name] = None
    return found


def accuracy(options: argparse.Namespace) -> None:
    cache = options.peer_cache
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for name, subjects in data_sets(options.data):
        # Where there is nothing to find, the yardstick is chance.
        if name not in known and name != "feis":
            known[name] = peer_rates(subjects)
            if cache:
                cache.write_text(json.dumps(known))
        ours = PrototypeClassifier(subjects[0].rate_hz)
        rows = {
            "brainrec": rates(ours, subjects),
            "brainrec, given the peers' band": rates(ours, [filtered(one) for one in subjects]),
            **known.get(name, {}),
        }
        print(f"\n{name} (chance {1 / (subjects[0].labels.max() + 1):.3f})")
        for method, each in rows.items():
            detail = np.round(each, 2) if each and 1 < len(each) <= 5 else ""
            print(f"  {method:32} {f'{np.mean(each):.3f}' if each else 'fails'}  {detail}")
        if name in known:
            least = 1 - max(np.mean(each) for each in known[name].values() if each)
            print(f"  error over the best peer's: {(1 - np.mean(rows['brainrec'])) / least:.2f}")


def seconds(model: Any, subject: Subject) -> float:
    """The least CPU time of a few fits and predictions."""
    times = []
    for _ in range(5):
        started = time.process_time()
        recognised(model, subject, 0)
        times.append(time.process_time() - started)
    return min(times)


def speed(options: argparse.Namespace) -> None:
    print("\nTime to fit and predict one fold, over pyRiemann's (whose filtering is not counted)")
    subjects = {f"cvep, {length} s": cvep(options.data, length)[0] for length in (1.05, 2.1)}
    if options.data and (options.data / "eegmmidb").is_dir():
        subjects["eegmmidb"] = eegmmidb(options.data / "eegmmidb")[0]
    for name, subject in subjects.items():
        ours = seconds(PrototypeClassifier(subject.rate_hz), subject)
        theirs = seconds(peers(subject.rate_hz)[RIEMANN], filtered(subject))
        print(f"  {name:14} {ours / theirs:.2f}  ({ours * 1e3:.0f} ms)")
    print("Time a trial, on simulated trials of 32 channels")
    for count in (200, 800, 3200):
        rng, rows = np.random.default_rng(0), np.arange(count)
        volts = rng.normal(size=(count, 32, 128)) + rng.normal(size=(10, 1, 128))[rows % 10] / 8
        subject = Subject(volts, rows % 10, rows // 10 % 5, 128)
        print(
            f"  {count:5} trials  {seconds(PrototypeClassifier(128), subject) / count * 1e3:.2f} ms"
        )


def drift(options: argparse.Namespace) -> None:
    print(f"\nWithout and with Goodall's rule (a memory of {MEMORY_TRIALS} trials)")
    for what in ("nothing", "noise", "gains"):
        found = []
        for memory in (None, MEMORY_TRIALS):
            model, hits = PrototypeClassifier(128, memory_trials=memory), []
            for one in (drifting(what, seed) for seed in range(20)):
                model.fit(one.volts[:100], one.labels[:100])
                hits += list((model.predict(one.volts[100:]) == one.labels[100:])[100:])
            found.append(np.mean(hits))
        print(f"  simulated drift of {what:8} {found[0]:.3f}  {found[1]:.3f}")
    for length in (1.05, 2.1):
        models = (PrototypeClassifier(240, memory_trials=m) for m in (None, MEMORY_TRIALS))
        found = [np.mean(rates(model, cvep(options.data, length))) for model in models]
        print(f"  {f'cvep, {length} s':27} {found[0]:.3f}  {found[1]:.3f}")


def null(_: argparse.Namespace) -> None:
    settings = br.Simulation(classes=12, trials=8, rate_hz=100, epoch_s=(-0.2, 0.8), signal=0)
    whitened = whitened_grid(settings.rate_hz, settings.epoch_s)
    paper = replace(whitened, sensors=["Cz", "C4-T6"], low_hz=[1], width_hz=[4, 10])
    significant = np.zeros(2, int)
    for seed in range(NULL_STUDIES):
        trials = br.simulate_trials(replace(settings, seed=seed))
        split = br.within_subject(trials, seed=seed)
        for column, grids in enumerate(([whitened], [paper, whitened])):
            test = br.analyze(trials, split, grids, permutations=199, seed=seed, jobs=1).permutation
            significant[column] += test is not None and test.p_value <= 0.05
    print(f"\nOf {NULL_STUDIES} simulated studies without a class signal, p <= 0.05 in")
    print(f"  {significant[0]} with whitening alone, {significant[1]} with single sensors as well")


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    part.__name__: part for part in (accuracy, speed, drift, null)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with cvep, eegmmidb, n400 and feis")
    parser.add_argument("--only", choices=PARTS, action="append", help="a part to run")
    parser.add_argument("--peer-cache", type=Path, help="a JSON file that keeps the peers' rates")
    arguments = parser.parse_args()
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    with threadpool_limits(1):
        for chosen in arguments.only or PARTS:
            PARTS[chosen](arguments)

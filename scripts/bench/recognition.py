"""The whitened classifier beside its peers: the rates of docs/recognition.md, and its speed."""

import argparse
import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from brainrec.estimators import PrototypeClassifier
from scripts.bench.measuring import Row, best_seconds, faster
from scripts.bench.recognition_data import Subject, cvep, data_sets, drifting
from scripts.bench.recognition_peers import RIEMANN, band_passed, peers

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


def speed() -> Iterator[Row]:
    """To fit and predict one fold. pyRiemann's filtering is not counted."""
    for length in (1.05, 2.1):
        one = cvep(None, length)[0]
        ours = partial(recognised, PrototypeClassifier(one.rate_hz), one, 0)
        theirs = partial(recognised, peers(one.rate_hz)[RIEMANN], filtered(one), 0)
        yield faster(f"cvep, {length} s, {RIEMANN}", *best_seconds(ours, theirs, turns=5))
    works = []
    for count in (3200, 320):
        rng, rows = np.random.default_rng(0), np.arange(count)
        volts = rng.normal(size=(count, 32, 128)) + rng.normal(size=(10, 1, 128))[rows % 10] / 8
        subject = Subject(volts, rows % 10, rows // 10 % 5, 128)
        works.append(partial(recognised, PrototypeClassifier(128), subject, 0))
    yield Row("3,200 simulated trials of 32 channels, 320", *best_seconds(*works))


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


PARTS = {"accuracy": accuracy, "drift": drift}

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

"""Time the time course, generalisation and distances against one untested pass in plain NumPy.

The data are 960 simulated trials of 64 channels and 100 times, of 24 classes and of 2. Times are
processor seconds on one thread, the least of several taken in turn.
"""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.signal import lfilter

import brainrec as br
from brainrec.arrays import Floats, Ints
from scripts.bench.measuring import Row, best_seconds

TRIALS, CHANNELS, TIMES, ONSET, FOLDS, SHRINKAGE, PERMUTATIONS = 960, 64, 100, 20, 5, 0.01, 999


def simulated(classes: int) -> br.Trials:
    """Three sources tell the classes apart, under noise that is correlated in space and time."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(TRIALS) % classes
    shape, times = (TRIALS, CHANNELS, TIMES), np.arange(TIMES)
    mixing = rng.normal(size=(CHANNELS, CHANNELS)) / np.sqrt(1 + np.arange(CHANNELS))
    volts = mixing @ lfilter([0.6], [1, -0.8], rng.normal(size=shape)) + rng.normal(0, 0.5, shape)
    for peak, width in ((35, 4), (50, 6), (70, 12)):
        wave = np.exp(-(((times - peak) / width) ** 2) / 2) * (times >= ONSET)
        volts += rng.normal(0, 0.15, (classes, 1, 1))[labels] * np.outer(
            rng.normal(size=CHANNELS), wave
        )
    names = [f"E{k}" for k in range(CHANNELS)]
    return br.Trials(1e-6 * volts, labels, channels=names, rate_hz=100, start_s=-ONSET / 100)


def shrunk(scatter: Floats) -> Floats:
    level = np.einsum("...kk", scatter)[..., None, None] / CHANNELS
    return (1 - SHRINKAGE) * scatter + SHRINKAGE * level * np.eye(CHANNELS)


def lda(volts: Floats, labels: Ints, folds: Ints, generalize: bool = False) -> float:
    """The peak rate of LDA at all times at once. Each fold's moments are computed once."""
    own = [np.ascontiguousarray(volts[folds == k].transpose(2, 0, 1)) for k in range(FOLDS)]
    marks = [np.eye(labels.max() + 1)[labels[folds == k]] for k in range(FOLDS)]
    moments = [
        (x.mT @ x, x.mT @ mark, mark.sum(axis=0)) for x, mark in zip(own, marks, strict=True)
    ]
    totals, hits = [sum(each) for each in zip(*moments, strict=True)], 0
    for k, x in enumerate(own):
        squares, sums, counts = (
            total - part for total, part in zip(totals, moments[k], strict=True)
        )
        weights = np.linalg.solve(shrunk(squares - sums / counts @ sums.mT), sums / counts)
        biases, truth = -(weights * sums / counts).sum(axis=1)[:, None] / 2, labels[folds == k]
        if generalize:
            wide = np.hstack(weights).astype(np.float32)
            offsets = biases.ravel().astype(np.float32)
            scores = (
                (at @ wide + offsets).reshape(len(at), TIMES, -1) for at in x.astype(np.float32)
            )
            hits += np.array([(truth == each.argmax(axis=2).T).sum(axis=1) for each in scores])
        else:
            hits += ((x @ weights + biases).argmax(axis=2) == truth).sum(axis=1)
    return float(np.max(hits)) / TRIALS


def crossnobis(volts: Floats, labels: Ints, folds: Ints) -> float:
    """The peak of the mean distance, under the residual covariance of all times."""
    x, classes = np.ascontiguousarray(volts.transpose(2, 0, 1)), labels.max() + 1
    cells = np.eye(FOLDS * classes)[folds * classes + labels]
    means = (cells.T / cells.sum(axis=0)[:, None] @ x).reshape(TIMES, FOLDS, classes, CHANNELS)
    every, centres = x.reshape(-1, CHANNELS), means.mean(axis=1).reshape(-1, CHANNELS)
    residual = (every.T @ every - TRIALS / classes * centres.T @ centres) / len(every)
    rest = (means.sum(axis=1, keepdims=True) - means) / (FOLDS - 1)
    products = (means @ np.linalg.inv(shrunk(residual)) @ rest.mT).mean(axis=1) / CHANNELS
    apart = np.einsum("tcc->t", products) - products.sum(axis=(1, 2)) / classes
    return float(2 * apart.max() / (classes - 1))


def compare(classes: int) -> Iterator[Row]:
    trials = simulated(classes)
    split, folds = br.cross_validated(trials), np.zeros(TRIALS, int)
    for number, fold in enumerate(split.folds):
        folds[np.concatenate(fold.tests)] = number
    arrays = trials.volts, trials.labels.astype(int), folds
    course = partial(br.time_course, trials, split, permutations=PERMUTATIONS, jobs=1)
    distances = partial(br.distances, trials, split, permutations=0, jobs=1)
    for name, ours, theirs, turns in (
        ("Time course", course, partial(lda, *arrays), 5),
        ("Generalisation", partial(course, generalize=True), partial(lda, *arrays, True), 1),
        ("Distances", distances, partial(crossnobis, *arrays), 9),
    ):
        tracemalloc.start()
        found, peak_bytes = ours(), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        what = f"{name} of {classes} classes"
        times = best_seconds(ours, theirs, turns=turns)
        yield Row(f"{what} ({peak_bytes / 1e6:.0f} MB), one NumPy pass", *times)
        if ours is not distances:
            yield Row(f"{what}: peak rate, LDA's", 100 * found.rates.max(), 100 * theirs(), "%")


def rows() -> Iterator[Row]:
    for classes in (24, 2):
        yield from compare(classes)

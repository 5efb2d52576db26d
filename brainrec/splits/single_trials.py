"""Folds that test single trials, and what is kept out of their training."""

from __future__ import annotations

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.splits.split import Fold, Split
from brainrec.splits.study import Study, with_lenders


def epochs_overlap(study: Study) -> bool:
    period_s = study.order and study.order.period_s
    return bool(period_s and period_s < (study.trials.volts.shape[2] - 1.5) / study.trials.rate_hz)


def fold_of(train: Ints, labels: Ints, classes: int, tests: Ints) -> Fold:
    ends = np.cumsum(np.bincount(labels, minlength=classes))[:-1]
    by_class = np.split(train[np.argsort(labels, kind="stable")], ends)
    return Fold(tuple(by_class), tuple(tests[:, None]))


def apart(study: Study, train: Ints, tests: Ints) -> Ints:
    """The training trials that share no sample with a test trial."""
    trials = study.trials
    assert trials.onsets_s is not None
    length_s = (trials.volts.shape[2] - 0.5) / trials.rate_hz
    times_s = trials.onsets_s + study.runs * (np.ptp(trials.onsets_s) + 2 * length_s)
    return clear_of(times_s, train, tests, length_s)


def lending(
    outer: Split, chain: Split, study: Study, used: Bools, units: Ints
) -> tuple[Split, Split]:
    """In the chain, a subject borrows only from those before it, so no two train each other."""
    rows = np.flatnonzero(used)
    chain = with_lenders(chain, study, rows, units, earlier=True)
    return with_lenders(outer, study, rows, units), chain


def clear_of(times_s: Floats, train: Ints, tests: Ints, reach_s: float) -> Ints:
    tested_s = np.sort(times_s[tests])
    first, last = (np.searchsorted(tested_s, times_s[train] + s) for s in (-reach_s, reach_s))
    return train[first == last]

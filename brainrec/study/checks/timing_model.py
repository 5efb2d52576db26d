"""Prototypes taken apart into what the timing of events explains, and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from brainrec.arrays import Floats, Ints
from brainrec.eeg.prepare import TimeAxis
from brainrec.eeg.split import Fold, Split
from brainrec.eeg.trials import Trials
from brainrec.method.averaging import as_trials, means
from brainrec.search.waves import Waves

KNOT_S = 0.01
MOST_KNOTS = 400


@dataclass(frozen=True, eq=False)
class Events:
    """One kind of event: its times in each class, and how long the response to it lasts."""

    times_s: Sequence[Floats]
    response_s: float


class TimingModel:
    """Least squares for one response to each kind of event, beside a wave common to all."""

    def __init__(self, kinds: Sequence[Events], axis: TimeAxis) -> None:
        self.classes = len(kinds[0].times_s)
        self.design = scipy.sparse.hstack([_design(kind, axis) for kind in kinds], format="csr")
        summing = scipy.sparse.hstack([scipy.sparse.eye_array(axis.length)] * self.classes)
        total = summing @ self.design
        centred = self.design.T @ self.design - total.T @ total / self.classes
        self.inverse = np.linalg.pinv(centred.toarray(), rtol=1e-9, hermitian=True)

    def explained(self, prototypes: Floats) -> Floats:
        """The part of (channel, class, time) prototypes' differences that timing accounts for."""
        centred = prototypes - prototypes.mean(axis=1, keepdims=True)
        responses = self.inverse @ (self.design.T @ centred.reshape(len(centred), -1).T)
        fitted = (self.design @ responses).T.reshape(prototypes.shape)
        return fitted - fitted.mean(axis=1, keepdims=True)


def _design(events: Events, axis: TimeAxis) -> scipy.sparse.coo_array:
    """(class and time, knot). Responses are linear between knots: events fall between samples."""
    step_s = max(1 / axis.rate_hz, KNOT_S, events.response_s / MOST_KNOTS)
    knots = int(np.ceil(events.response_s / step_s)) + 1
    labels = np.repeat(np.arange(len(events.times_s)), [len(each) for each in events.times_s])
    times_s = axis.start_s + np.arange(axis.length) / axis.rate_hz
    steps = (times_s - np.concatenate(events.times_s)[:, None]) / step_s
    event, sample = np.nonzero((steps >= 0) & (steps < knots - 1))
    knot, share = np.divmod(steps[event, sample], 1)
    rows = np.tile(labels[event] * axis.length + sample, 2)
    columns = np.concatenate([knot, knot + 1]).astype(int)
    return scipy.sparse.coo_array(
        (np.concatenate([1 - share, share]), (rows, columns)),
        shape=(len(events.times_s) * axis.length, knots),
    )


class Parts:
    """A copy of a split's waves, whose prototypes can keep their timing alone or lose it.

    The model is learnt from prototypes, and test samples are never changed, so no test label has
    any part in a prediction. Each average stands in for its trials, unless `singly` says that the
    prototypes' or the test samples' own trials are needed.
    """

    def __init__(
        self, waves: Waves, channels: Ints, model: TimingModel, *, singly: tuple[bool, bool]
    ) -> None:
        self.waves, self.channels, self.model = waves, channels, model
        self.groups: list[Ints] = []
        folds = [
            Fold(self._add(fold.prototypes, singly[0]), self._add(fold.tests, singly[1]))
            for fold in waves.split.folds
        ]
        self.split: Split = replace(waves.split, folds=tuple(folds), exchange=None)

    def _add(self, averages: Sequence[Ints], singly: bool) -> tuple[Ints, ...]:
        positions = []
        for rows in averages:
            first = len(self.groups)
            self.groups += list(rows[:, None]) if singly else [rows]
            positions.append(np.arange(first, len(self.groups)))
        return tuple(positions)

    def trials(self, *, timing_alone: bool) -> Trials:
        preparer = self.waves.preparer
        volts = means(preparer, self.groups, self.channels)
        for original, fold in zip(self.waves.split.folds, self.split.folds, strict=True):
            prototypes = means(preparer, original.prototypes, self.channels)
            unwanted = self.model.explained(prototypes)
            if timing_alone:
                unwanted = prototypes - prototypes.mean(axis=1, keepdims=True) - unwanted
            for label, rows in enumerate(fold.prototypes):
                volts[:, rows] -= unwanted[:, label, None]
        return as_trials(volts, preparer, self.groups, self.channels)

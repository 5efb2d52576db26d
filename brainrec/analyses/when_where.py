"""When and where the classes differ: over time, across times, and around each sensor.

All are views of one classifier: the nearest class mean, after whitening by the training trials'
noise over all times. They are tested as `analyze` tests, by the margins of test samples whose
training side is fixed, so that a relabelling costs one sum for each point.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from brainrec.analyses.engine import check_counts
from brainrec.analyses.maps import Searchlight, TimeCourse
from brainrec.analyses.margin_test import MORE_TRIALS, MarginTest, Rates
from brainrec.arrays import (
    Floats,
    Ints,
    Singles,
    connected,
    positions_by,
)
from brainrec.data.channels import neighbour_pairs, scalp_positions
from brainrec.data.disk import batches
from brainrec.data.snapshots import Averaging, Snapshots, limit_artefacts
from brainrec.data.trials import Trials, check_trials
from brainrec.errors import SettingError, check_type, listed
from brainrec.splits.folds import cross_validated
from brainrec.splits.split import Fold, Split
from brainrec.stats.margins import (
    summed_margins_by_point,
)
from brainrec.stats.points import Tested, tested
from brainrec.threads import in_threads, one_blas_thread

# Correlations are shrunk by half with so many trials a channel, and hardly at all with many. This
# was set on the benchmark's two workloads and on the N400 averages of docs/time-course.md.
HALF_SHRUNK_AT = 0.7
LEAST_SHRINKAGE = 1e-3  # A reference among the channels leaves a direction with rounding alone.
VALUES_AT_ONCE, VIEWS_AT_ONCE = 2**21, 16  # These bound the scores and statistics in memory.

CORRECTION = (
    "The statistic is the true class's score, centred and summed over the test samples, and each"
    " point's was compared with the largest over all points."
)


@dataclass(frozen=True, eq=False)
class View:
    """Points that are scored at once: one for each `test` time or, if `summed`, one for them all.

    `train` holds the same times or, on all channels, a single one. `channels` are positions among
    the snapshots'.
    """

    train: slice
    test: slice
    channels: Ints | None = None
    summed: bool = False

    def points(self, times: int) -> int:
        return 1 if self.summed else len(range(times)[self.test])


class Scan:
    """A split's trials as snapshots, and the rate and test of any views of them."""

    def __init__(self, trials: Trials, split: Split | None, permutations: int, seed: int) -> None:
        check_trials(trials)
        check_counts(permutations, seed, len(trials))
        split = cross_validated(trials, seed=seed) if split is None else split
        check_type("split", split, Split, "The order is trials, split; see cross_validated.")
        if split.new_classes or trials.offsets_s is not None:
            raise SettingError(
                "Maps need repeats of classes that begin at an onset, and not stretches or held-out"
                " classes. For those, see the response functions of FromStimulus."
            )
        self.source = Snapshots(split.applied_to(trials))
        split.check_test_labels(trials)
        self.split, self.permutations, self.seed = split, permutations, seed
        # Its test samples train nothing that scores an earlier one.
        self.chain = split.chain or split.without_refit()
        if permutations and self.chain.relabelling.needs_refit:
            raise SettingError(
                "This split's test trials train its other folds, and it has no forward chain. Use"
                " cross_validated, or a split that holds trials out."
            )
        for fold, own in zip(split.folds, split.fold_tests, strict=True):
            if not np.isin(split.test_labels[own], split.candidates(fold)).all():
                raise SettingError(
                    "This split tests classes that it does not train on, so they have no mean to"
                    " compare with. Use folds by trials."
                )
        self.times_s, self._rates = self.source.times_s, Rates(split)
        self._test = MarginTest(self.chain) if permutations else None

    def sets(self) -> Iterator[tuple[Singles, dict[Fold, Fold]]]:
        """Each subject's snapshots and folds, with each fold's trials as positions among them.

        Subjects that share a fold are one set.
        """
        trials, folds = self.source.trials, dict.fromkeys([*self.split.folds, *self.chain.folds])
        names = np.zeros(len(trials)) if trials.subjects is None else trials.subjects
        people = np.unique(names, return_inverse=True)[1]
        rows = [np.concatenate([*fold.train, *fold.tests]) for fold in folds]
        firsts = np.array([own[0] for own in rows])
        links = people[firsts.repeat(list(map(len, rows)))], people[np.concatenate(rows)]
        each = list(folds)
        for members in positions_by(connected(*links, len(trials))[people[firsts]]):
            used = np.unique(np.concatenate([rows[k] for k in members]))
            places = np.zeros(len(trials), int)
            places[used] = np.arange(len(used))
            own = {each[k]: each[k].mapped(places.__getitem__) for k in members}
            yield self.source.of(used), own

    def window(self, window_s: Sequence[float] | None) -> tuple[tuple[float, float], slice]:
        """The seconds asked for, by default all from onset, and their times."""
        first_s, last_s = self.source.trials.epoch_s
        try:
            wanted = (max(first_s, 0), last_s) if window_s is None else window_s
            start_s, end_s = (round(float(seconds), 9) for seconds in wanted)
        except (TypeError, ValueError):
            raise SettingError(f"window_s is {window_s!r}. Give (start, end) in seconds.") from None
        first, stop = self.times_s.searchsorted([start_s, end_s]).tolist()
        if not (first < stop and start_s < end_s):
            raise SettingError(
                f"The window from {start_s:g} to {end_s:g} s holds no sample. Give a window_s"
                f" within the epoch, {first_s:g} to {last_s:g} s."
            )
        return (start_s, end_s), slice(first, stop)

    def stretches(self) -> list[slice]:
        """All the times, in as few parts as memory allows."""
        each = max(len(self.split.test_labels) * len(self.split.classes), self.permutations)
        step = max(VALUES_AT_ONCE // each, 1)
        return [slice(first, first + step) for first in range(0, len(self.times_s), step)]

    def found(self, views: list[View], shape: tuple[int, ...], jobs: int | None) -> dict[str, Any]:
        """The fields of a map of rates, whose points are those of the views in turn."""
        test, rates = self._test, []
        measure = partial(self._measure, self._fits, self._labellings[0] if test else None)

        def statistics() -> Iterator[Floats | None]:
            for first in range(0, len(views), VIEWS_AT_ONCE):
                for own, block in in_threads(measure, views[first : first + VIEWS_AT_ONCE], jobs):
                    rates.append(own)
                    yield block

        blocks = statistics() if test else list(statistics())
        result = self._corrected(blocks, shape) if test else Tested()
        rate, chance = np.concatenate(rates, axis=1).reshape(2, *shape)
        return vars(result) | {"rates": rate, "chance": chance, "confounded": self.split.confounded}

    def tested(self, views: list[View], shape: tuple[int, ...], jobs: int | None) -> Tested:
        """The test alone."""
        if not self.permutations:
            return Tested()
        found = self.found(views, shape, jobs)
        return Tested(**{name: found[name] for name in vars(Tested())})

    def _measure(
        self, fits: dict[Fold, "_Fit"], labellings: Ints | None, view: View
    ) -> tuple[Floats, Floats | None]:
        """Its points' rates and chance, and their (labelling, point) statistics."""
        split, test = self.split, self._test
        predicted = dict.fromkeys(split.folds, np.zeros(0, int))
        table = test.table(view.points(len(self.times_s))) if test else np.zeros(0, np.float32)
        for fold, fit in fits.items():
            scores = fit.scores(view)
            if fold in predicted:
                predicted[fold] = split.candidates(fold)[scores.argmax(axis=2)]
            if test and fold in self.chain.folds:
                test.add(table, fold, np.ascontiguousarray(scores.transpose(1, 2, 0)))
        every = np.hstack(list(predicted.values()))
        rates = np.array([self._rates.mean(every == split.test_labels), self._rates.chance(every)])
        if not test or labellings is None:
            return rates, None
        return rates, summed_margins_by_point(test.margins(table), labellings)

    @cached_property
    def _fits(self) -> dict[Fold, "_Fit"]:
        needed = {*self.split.folds, *(self.chain.folds if self.permutations else ())}
        fits: dict[Fold, _Fit] = {}
        with one_blas_thread():
            for snapshots, folds in self.sets():
                limit_artefacts(snapshots)
                wanted = {fold: own for fold, own in folds.items() if fold in needed}
                totals = _covariances(snapshots, list(wanted.values()))
                for (fold, own), total in zip(wanted.items(), totals, strict=True):
                    fits[fold] = _Fit(snapshots, own, total)
        return fits

    @cached_property
    def _labellings(self) -> tuple[Ints, bool]:
        """The true labels and then the others, the same for every point, and if they are all."""
        assert self._test is not None
        drawn = list(self._test.relabellings(self.permutations, self.seed))
        return np.vstack([self._test.labels, *(each.labels for each in drawn)]), drawn[0].exhaustive

    def _corrected(self, blocks: Any, shape: tuple[int, ...]) -> Tested:
        return tested(
            blocks,
            shape,
            exhaustive=self._labellings[1],
            scheme=self.chain.relabelling.scheme,
            statistic="margin",
            hypothesis=f"{self.chain.hypothesis} {CORRECTION}",
            remedy=MORE_TRIALS,
        )


class _Fit:
    """One fold's classifier, given the `total` covariance of its training trials.

    Its means are made for each view, which keeps memory small.
    """

    def __init__(self, snapshots: Singles, fold: Fold, total: Floats) -> None:
        self.snapshots, self.tests = snapshots, Averaging(fold.tests)
        self.train = Averaging([rows for rows in fold.train if len(rows)])
        self.counts = self.train.sizes.astype(np.float32)
        classes, trials = len(self.counts), self.counts.sum()
        prototypes = self.train(snapshots)
        prototypes -= (self.counts / trials @ prototypes)[:, None]
        scatter = covariance_of(prototypes * np.sqrt(self.counts)[:, None]) * classes
        # The covariance within classes or, with one trial a class, all of it.
        self.noise = total - (1 - classes / trials) * scatter / trials
        self.precision = precision_of(self.noise, int(trials))

    def scores(self, view: View) -> Singles:
        """(point, test sample, class that it learnt): less half the squared distance."""
        train, test = self.snapshots[view.train], self.snapshots[view.test]
        noise, precision = self.noise, self.precision
        if view.channels is not None:
            train = test = test.take(view.channels, axis=2)
            noise = noise[np.ix_(view.channels, view.channels)]
            precision = precision_of(noise, int(self.counts.sum()))
        prototypes, samples = self.train(train), self.tests(test)
        weights = prototypes @ precision.astype(np.float32)
        # Noise lengthens the mean of few trials, which would count against a rare class.
        lengthening = np.float32(np.vdot(precision, noise)) / self.counts
        biases = (lengthening - np.einsum("tck,tck->tc", weights, prototypes)) / 2
        if view.summed:
            return (np.tensordot(samples, weights, ((0, 2), (0, 2))) + biases.sum(axis=0))[None]
        return samples @ weights.swapaxes(1, 2) + biases[:, None]


def _covariances(snapshots: Singles, folds: list[Fold]) -> Floats:
    """Of each fold's training trials. Trials that train the same folds are summed once for all."""
    trains = np.zeros((snapshots.shape[1], len(folds)), bool)
    for k, fold in enumerate(folds):
        trains[np.concatenate(fold.train), k] = True
    sums = np.zeros((len(folds), snapshots.shape[2], snapshots.shape[2]))
    for rows in positions_by(np.unique(trains, axis=0, return_inverse=True)[1]):
        sums[trains[rows[0]]] += len(rows) * covariance_of(snapshots, rows)
    return sums / trains.sum(axis=0)[:, None, None]


def covariance_of(snapshots: Singles, rows: Ints | slice = slice(None)) -> Floats:
    """Between the channels, over all times of these trials. It reads no label."""
    channels, trials = snapshots.shape[2], len(snapshots[0, rows])
    total = np.zeros((channels, channels))
    for times in batches(len(snapshots), trials * channels):
        own = snapshots[times, rows].reshape(-1, channels)
        total += own.T @ own
    return total / (len(snapshots) * trials)


def precision_of(covariance: Floats, trials: int) -> Floats:
    """The inverse, after shrinking the correlations. A flat channel gets no weight."""
    channels, sds = len(covariance), np.sqrt(covariance.diagonal())
    scales = np.divide(1, np.outer(sds, sds), where=np.outer(sds, sds) > 0, out=0 * covariance)
    shrinkage = max(1 / (1 + (trials / channels / HALF_SHRUNK_AT) ** 2), LEAST_SHRINKAGE)
    return scales * np.linalg.inv(
        (1 - shrinkage) * covariance * scales + shrinkage * np.eye(channels)
    )


def time_course(
    trials: Trials,
    split: Split | None = None,
    *,
    generalize: bool = False,
    permutations: int = 999,
    seed: int = 0,
    jobs: int | None = None,
) -> TimeCourse:
    """Recognise the classes from all channels at each single time, and test every time.

    Parameters
    ----------
    trials : Trials
        Above 128 Hz, consecutive samples are averaged, and dated by the last of them.
    split : Split, default: ``cross_validated(trials, seed=seed)``
        Of these trials.
    generalize : bool, default: False
        Train at each time and test at every other too.
    permutations : int, default: 999
        Relabellings for the p-values. 0 only scores.
    seed : int, default: 0
        Decides the relabellings, and the default split.
    jobs : int, default: every core that the process may use
        Threads. Results do not depend on it.

    Returns
    -------
    TimeCourse
        Its ``times_s``, ``rates``, and ``p_values`` corrected by the maximum over time. With
        `generalize`, the last two are (training time, test time).
    """
    scan = Scan(trials, split, permutations, seed)
    times, stretches = len(scan.times_s), scan.stretches()
    if generalize:
        views = [View(slice(t, t + 1), test) for t in range(times) for test in stretches]
        return TimeCourse(times_s=scan.times_s, **scan.found(views, (times, times), jobs))
    views = [View(own, own) for own in stretches]
    return TimeCourse(times_s=scan.times_s, **scan.found(views, (times,), jobs))


def searchlight(
    trials: Trials,
    split: Split | None = None,
    *,
    window_s: Sequence[float] | None = None,
    permutations: int = 999,
    seed: int = 0,
    jobs: int | None = None,
) -> Searchlight:
    """Recognise the classes from each channel with its neighbours, and test every channel.

    Parameters
    ----------
    trials : Trials
        The channels need positions, or the names of a known cap. Those without are left out.
    split, permutations, seed, jobs
        As in `time_course`.
    window_s : (float, float), default: from onset to the epoch's end
        The times to use, in seconds from onset. The end is excluded.

    Returns
    -------
    Searchlight
        Its ``channels``, ``rates``, and ``p_values`` corrected by the maximum over channels.
    """
    scan = Scan(trials, split, permutations, seed)
    names, (window_s, times) = scan.source.names, scan.window(window_s)
    positions = scalp_positions(names, trials.positions)
    if not positions:
        raise SettingError(
            f"A searchlight needs to know where the channels lie, and {listed(names)} are of no"
            " known cap. Give positions= with the trials."
        )
    around: dict[str, list[str]] = {name: [] for name in positions}
    for one, other in neighbour_pairs(names, trials.positions):
        around[one].append(other)
        around[other].append(one)
    views = [
        View(times, times, np.array([names.index(name) for name in (centre, *others)]), summed=True)
        for centre, others in around.items()
    ]
    return Searchlight(
        channels=tuple(around),
        neighbours=tuple(map(tuple, around.values())),
        positions=positions,
        window_s=window_s,
        **scan.found(views, (len(views),), jobs),
    )

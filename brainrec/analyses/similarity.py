"""How far apart the classes' responses are, and whether a model of the stimuli agrees."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brainrec.analyses.engine import NULL_STREAM, check_counts
from brainrec.analyses.maps import Agreement, Distances, condensed
from brainrec.analyses.when_where import VALUES_AT_ONCE, Scan, View, covariance_of, precision_of
from brainrec.arrays import Floats, Ints, Singles, connected, renumber
from brainrec.data.disk import batches
from brainrec.data.snapshots import Averaging
from brainrec.data.trials import Trials
from brainrec.errors import SettingError, check_type, listed
from brainrec.splits.split import Fold, Relabelling, Split
from brainrec.stats.points import Tested, tested
from brainrec.threads import one_blas_thread

FEWEST_CLASSES = 4  # Three have 6 orders, which cannot reach p = 0.05.
HYPOTHESIS = (
    "The model's classes were relabelled, rows and columns together. The null hypothesis is that"
    " the classes' responses, however distinct, are unrelated to their places in the model."
)


def distances(
    trials: Trials,
    split: Split | None = None,
    *,
    window_s: Sequence[float] | None = None,
    permutations: int = 999,
    seed: int = 0,
    jobs: int | None = None,
) -> Distances:
    """The cross-validated Mahalanobis (crossnobis) distance between each two classes.

    In each fold, two classes' difference in the training trials is multiplied by theirs in the
    test trials, under a covariance that reads no label.

    Parameters
    ----------
    trials, split, permutations, seed, jobs
        As in `time_course`.
    window_s : (float, float), default: from onset to the epoch's end
        The times of the overall distances, in seconds from onset. The end is excluded.

    Returns
    -------
    Distances
        ``by_time`` with its ``p_values``, and ``overall`` with its ``overall_p``.
    """
    scan = Scan(trials, split, permutations, seed)
    split, (window_s, times) = scan.split, scan.window(window_s)
    classes = len(split.classes)
    labels = {
        f: split.test_labels[own] for f, own in zip(split.folds, split.fold_tests, strict=True)
    }
    totals = np.zeros((len(scan.times_s), classes, classes), np.float32)
    counts, precisions = np.zeros((classes, classes), np.float32), []
    with one_blas_thread():
        for snapshots, folds in scan.sets():
            precisions.append(precision_of(covariance_of(snapshots), snapshots.shape[1]))
            sides = [_sides(own, labels[fold]) for fold, own in folds.items() if fold in labels]
            # Folds that are averaged together find the snapshots in the cache.
            size = 2 * classes * snapshots[:, 0].size
            for batch in batches(len(sides), size, most_values=VALUES_AT_ONCE):
                summed, counted = _crossnobis(snapshots, sides[batch], precisions[-1])
                totals += summed
                counts += counted
    by_time = totals / np.where(counts > 0, counts, np.nan)
    by_time[:, np.eye(classes, dtype=bool)] = 0
    if np.isnan(condensed(by_time[0])).all():
        raise SettingError("No fold tests two classes together. Use fewer folds, or more trials.")
    return Distances(
        classes=split.classes,
        times_s=scan.times_s,
        by_time=by_time,
        window_s=window_s,
        overall=by_time[times].mean(axis=0, dtype=float),
        overall_test=scan.tested([View(times, times, summed=True)], (1,), jobs),
        precisions=np.array(precisions),
        lists=_lists(split),
        confounded=split.confounded,
        **vars(scan.tested([View(own, own) for own in scan.stretches()], (len(by_time),), jobs)),
    )


def _sides(fold: Fold, labels: Ints) -> tuple[Ints, ...]:
    """Each class's training trials, and then each class's test trials."""
    rows, labels = np.concatenate(fold.tests), labels.repeat([len(own) for own in fold.tests])
    return *fold.train, *(rows[labels == label] for label in range(len(fold.train)))


def _crossnobis(
    snapshots: Singles, sides: list[tuple[Ints, ...]], precision: Floats
) -> tuple[Singles, Ints]:
    """(time, class, class) distances summed over these folds, and how many folds had each pair."""
    groups, shape = tuple(rows for fold in sides for rows in fold), (len(sides), 2, -1)
    present = np.reshape([len(rows) for rows in groups], shape).min(axis=1) > 0
    means = Averaging(groups)(snapshots).reshape(len(snapshots), *shape, len(precision))
    weights = (precision / len(precision)).astype(np.float32)
    products = means[:, :, 0] @ weights @ means[:, :, 1].swapaxes(2, 3)
    both = present[:, None] & present[..., None]
    halves = ((products.diagonal(axis1=2, axis2=3)[..., None] - products) * both).sum(axis=1)
    return halves + halves.swapaxes(1, 2), both.sum(axis=0)


def _lists(split: Split) -> Ints:
    """Classes are in one list if the design lets their trials be exchanged."""
    classes, strata = len(split.classes), renumber(split.relabelling.strata)
    return renumber(connected(split.test_labels, classes + strata, classes + len(strata))[:classes])


def model_agreement(
    distances: Distances,
    model: Mapping[Any, ArrayLike] | ArrayLike,
    *,
    classes: Sequence[Any] | None = None,
    permutations: int = 999,
    seed: int = 0,
) -> Agreement:
    """Correlate a model's distances with the EEG's, and test that by relabelling whole classes.

    Parameters
    ----------
    distances : Distances
        A subject's or a group's, of four classes or more.
    model : mapping, or array_like of shape (class, class)
        From each class to its features, between which distances are Euclidean. Or a symmetric
        matrix of dissimilarities. It may hold other classes too.
    classes : sequence, optional
        The class of each row of a matrix, which needs them unless it is a pandas table.
    permutations : int, default: 999
        Relabellings for the p-values. 0 only correlates.
    seed : int, default: 0

    Returns
    -------
    Agreement
        Spearman's ``correlations`` with their ``p_values``, and ``overall`` with ``overall_p``.
    """
    check_type("distances", distances, Distances, "Give what brainrec.distances returned.")
    count = len(distances.classes)
    check_counts(permutations, seed, count)
    if count < FEWEST_CLASSES:
        raise SettingError(f"A model needs {FEWEST_CLASSES} classes or more. There are {count}.")
    ranks, upper = np.zeros((count, count)), np.triu_indices(count, 1)
    matrix = model_matrix(model, classes, distances.classes)
    ranks[upper] = _unit_ranks(condensed(matrix))
    ranks += ranks.T
    observed = _unit_ranks(condensed(np.concatenate([distances.by_time, distances.overall[None]])))
    rng = np.random.default_rng([seed, NULL_STREAM])
    drawn = Relabelling(strata=distances.lists).draw(np.arange(count), permutations, rng)
    orders = np.vstack([np.arange(count), rng.permutation(drawn.labels)])

    def each() -> Iterator[Floats]:
        for rows in batches(len(orders), len(upper[0])):
            yield ranks[orders[rows][:, upper[0]], orders[rows][:, upper[1]]] @ observed.T

    def test(block: Floats) -> Tested:
        if not permutations:
            return Tested()
        words = {"scheme": "classes", "hypothesis": HYPOTHESIS, "remedy": "Use more classes."}
        return tested(
            [block], block.shape[1:], exhaustive=drawn.exhaustive, statistic="correlation", **words
        )

    with one_blas_thread():
        correlations = np.concatenate(list(each()))
    overall = test(correlations[:, -1:]).permutation
    return Agreement(
        times_s=distances.times_s,
        correlations=correlations[0, :-1],
        overall=float(correlations[0, -1]),
        overall_p=overall.p_value if overall else None,
        model=matrix,
        confounded=distances.confounded,
        **vars(test(correlations[:, :-1])),
    )


def model_matrix(model: Any, classes: Sequence[Any] | None, wanted: Sequence[str]) -> Floats:
    """The model's (class, class) dissimilarities, in the order of the `wanted` classes."""
    from scipy.spatial.distance import pdist, squareform

    is_features = isinstance(model, Mapping)
    if is_features:
        classes = list(model)
    elif classes is None and hasattr(model, "columns"):
        classes, model = model.index, model.reindex(columns=_in_order(model))
    if classes is None:
        raise SettingError("Give classes= with a matrix: the class of each row, in its order.")
    names = [str(name) for name in classes]
    if missing := [name for name in wanted if name not in names]:
        stray = [name for name in names if name not in wanted]
        others = f" These rows match no class: {listed(stray)}." if stray else ""
        raise SettingError(
            f"The model has no row for {listed(missing)}.{others} Give each class a row, with its"
            " name spelt exactly as in the trials."
        )
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise SettingError(f"The model has several rows for {listed(repeated)}. Keep one of each.")
    try:
        rows = [np.ravel(row) for row in model.values()] if is_features else model
        values = np.array(rows, dtype=float)
    except (TypeError, ValueError):
        raise SettingError("The model must hold numbers, and as many for each class.") from None
    at = [names.index(name) for name in wanted]
    if not is_features and values.shape != (len(names),) * 2:
        raise SettingError(
            f"The model's matrix has shape {values.shape} for {len(names)} classes. Give a square"
            " one, or features as a mapping from each class."
        )
    matrix = squareform(pdist(values[at])) if is_features else values[np.ix_(at, at)]
    if not np.isfinite(matrix).all():
        raise SettingError("The model has missing or infinite values. Fill them in.")
    if not np.allclose(matrix, matrix.T, atol=1e-6 * np.abs(matrix).max()):
        raise SettingError("The model's matrix is not symmetric. Give both of its triangles.")
    if matrix.diagonal().max() > condensed(matrix).mean():
        raise SettingError("The model's matrix holds similarities. Give 1 minus them.")
    # Distances that are equal but for rounding must tie.
    matrix = (matrix / (np.abs(matrix).max() or 1)).round(12)
    if not np.ptp(condensed(matrix)):
        raise SettingError("The model puts all classes equally far apart, so it predicts nothing.")
    return matrix


def _in_order(table: Any) -> list[Any]:
    """A pandas table's columns, in the order of its rows. A file gives them as text."""
    columns = {str(name): name for name in table.columns}
    if set(columns) != set(map(str, table.index)):
        raise SettingError(
            "The model's table must name the same classes in its rows and its columns. Give"
            " features as a mapping from each class."
        )
    return [columns[str(name)] for name in table.index]


def _unit_ranks(values: Floats) -> Floats:
    """Ranks along the last axis, with mean 0 and length 1. A missing value counts for nothing."""
    from scipy.stats import rankdata

    ranks = rankdata(values, axis=-1, nan_policy="omit")
    ranks = np.nan_to_num(ranks - np.nanmean(ranks, axis=-1, keepdims=True))
    return ranks / np.linalg.norm(ranks, axis=-1, keepdims=True).clip(1e-30)

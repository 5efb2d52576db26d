"""The time course and its kin, one point and one trial at a time. It uses nothing of brainrec."""

import numpy as np
from scipy.stats import spearmanr


def snapshots(volts, rate_hz, start_s):
    """(trial, channel, time), and the times."""
    onset, width = round(-start_s * rate_hz), int(np.ceil(rate_hz / 128))
    ends = [t for t in range(width - 1, volts.shape[2]) if (t - onset) % width == 0]
    baseline = volts[:, :, : max(onset, 1)].mean(axis=2)
    baseline = baseline - baseline.mean(axis=0)
    each = []
    for end in ends:
        now = volts[:, :, end + 1 - width : end + 1].mean(axis=2)
        now = now - now.mean(axis=0)
        each.append(now - baseline * np.sum(now * baseline) / np.sum(baseline**2))
    return np.stack(each, axis=2), start_s + np.array(ends) / rate_hz


def limited(waves):
    sizes = np.linalg.norm(waves / np.sqrt((waves**2).mean(axis=(0, 2)))[:, None], axis=1)
    return waves * np.minimum(1, 1.5 * np.median(sizes, axis=0) / sizes)[:, None]


def scatter(waves):
    return sum(trial @ trial.T for trial in waves) / waves.shape[2]


def inverse(covariance, trials):
    shrinkage = max(1 / (1 + (trials / (0.7 * len(covariance))) ** 2), 1e-3)
    return np.linalg.inv((1 - shrinkage) * covariance + shrinkage * np.diag(np.diag(covariance)))


def scores(waves, fold, channels, pairs):
    """(test sample, class), refitted, and summed over pairs of (training time, test time)."""
    waves, rows = waves[:, channels], np.concatenate(fold.train)
    groups = [own for own in fold.train if len(own)]
    means = [waves[own].mean(axis=0) for own in groups]
    spread = [np.sqrt(len(own)) * (waves[own].mean(0) - waves[rows].mean(0)) for own in groups]
    share = 1 - len(groups) / len(rows)
    noise = (scatter(waves[rows]) - share * scatter(np.array(spread))) / len(rows)
    precision = inverse(noise, len(rows))
    table = np.zeros((len(fold.tests), len(groups)))
    for k, (own, mean) in enumerate(zip(groups, means, strict=True)):
        for sample, tests in enumerate(fold.tests):
            wave = waves[tests].mean(axis=0)
            for train_at, test_at in pairs:
                apart = wave[:, test_at] - mean[:, train_at]
                squared = apart @ precision @ apart - np.trace(precision @ noise) / len(own)
                table[sample, k] -= squared / 2
    return table, [k for k, own in enumerate(fold.train) if len(own)]


def rate(waves, split, channels, pairs):
    predicted = []
    for fold in split.folds:
        table, learnt = scores(waves, fold, channels, pairs)
        predicted += [learnt[row.argmax()] for row in table]
    hits, labels = np.array(predicted) == split.test_labels, split.test_labels
    return np.mean([hits[labels == k].mean() for k in set(labels)]) if split.chain else hits.mean()


def statistics(waves, split, channels, pairs, relabel):
    """For the true labels, and for each row of `relabel(labels, strata)` of the units."""
    split, rows = split.chain or split, []
    for fold in split.folds:
        table, learnt = scores(waves, fold, channels, pairs)
        table = table - table.mean(0) - table.mean(1)[:, None] + table.mean()
        wide = np.zeros((len(table), len(split.classes)))
        wide[:, learnt] = table / table.std() * np.sqrt(len(np.concatenate(fold.train)))
        rows += list(wide)
    rules, members = split.relabelling, {}
    for sample, tie in enumerate(rules.ties(split.test_labels)):
        members.setdefault(tie, []).append(sample)
    labels, strata = split.test_labels, rules.strata
    units = [own for own in members.values() if len(set(labels[strata == strata[own[0]]])) > 1]
    firsts = [own[0] for own in units]
    labels, strata = labels[firsts], strata[firsts]

    def centred(table):
        table = np.array(
            [row - table[strata == s].mean(0) for row, s in zip(table, strata, strict=True)]
        )
        return np.array(
            [row - row[labels[strata == s]].mean() for row, s in zip(table, strata, strict=True)]
        )

    margins = centred(np.array([np.mean([rows[k] for k in own], axis=0) for own in units]))
    if rules.neighbours is not None and rules.neighbours.size:
        marks = [
            1.0 * (lag[:, None] == np.arange(len(split.classes)))
            for lag in rules.neighbours[firsts].T
        ]
        design = np.column_stack([centred(each).ravel() for each in marks])
        margins -= (design @ np.linalg.lstsq(design, margins.ravel(), 1e-6)[0]).reshape(
            margins.shape
        )
    picked = [margins[range(len(labels)), own] for own in (labels, *relabel(labels, strata))]
    return np.array([own.sum() / np.linalg.norm(own) for own in picked])


def distances(waves, split):
    """(time, class, class)."""
    precision = inverse(scatter(waves) / len(waves), len(waves))
    classes, labels = len(split.classes), iter(split.test_labels)
    each = np.full((len(split.folds), waves.shape[2], classes, classes), np.nan)
    for own, fold in zip(each, split.folds, strict=True):
        tests = {}
        for rows in fold.tests:
            tests.setdefault(next(labels), []).extend(rows)
        for a in tests:
            for b in tests:
                here = waves[fold.train[a]].mean(0) - waves[fold.train[b]].mean(0)
                there = waves[tests[a]].mean(0) - waves[tests[b]].mean(0)
                own[:, a, b] = np.diag(here.T @ precision @ there) / waves.shape[1]
    return np.nanmean(each, axis=0)


def agreement(matrix, model, order):
    pairs = [(a, b) for a in range(len(model)) for b in range(a)]
    return spearmanr([matrix[p] for p in pairs], [model[order[a], order[b]] for a, b in pairs])[0]

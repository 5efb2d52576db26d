"""Measure false positives, power and the held-out rate on simulated studies of many designs.

python -m scripts.calibrate [--table T] [--studies N] [--jobs N] [--write PAGE] [DESIGN ...]
"""

import argparse
import math
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import brainrec as br
from brainrec.arrays import Floats, positions_by
from brainrec.errors import DesignError
from brainrec.splits.split import Fold, Split
from scripts.calibrate.designs import TABLES, Row, Splitter
from scripts.calibrate.world import CHANNELS, class_signal, record, waves

LEVEL, PERMUTATIONS = 0.05, 199
# The columns with a signal or a careless split use this share of the number of null studies.
WITH_SIGNAL, CARELESS = 0.3, 0.1
WITH_RATE = 0.3  # The share of the null studies whose cross-validated rate is measured.
FRESH = 3  # New studies over which a chosen recipe's true rate is measured.
HEADER = (
    "| Design ({}) | Studies | Refused | False positives | If careless | Held-out on noise (chance)"
    " | Power (odd/even) | Held-out minus fresh (new sitting) | Coverage | Width |\n"
    + "|---" * 10
    + "|"
)


@dataclass(frozen=True)
class Null:
    """Shares of studies without signal, and their mean rates."""

    refused: float
    false_positives: float
    held_out: float
    chance: float


@dataclass(frozen=True)
class Signal:
    """With a weak signal. `error` is the held-out rate less the chosen recipe's on fresh data."""

    power: float
    error: float
    error_in_new_sitting: float
    coverage: float
    width: float


def experiment(row: Row, seed: int, size: float) -> Callable[[int], br.Trials]:
    """Fix the true waveforms. Each call gives new trials, with the drift of a numbered sitting."""
    rng = np.random.default_rng([zlib.crc32(row.name.encode()), seed])
    classes = 1 + max(session.labels.max() for session in row.plan(rng))
    signal, common = class_signal(rng, classes, size), waves(rng, len(CHANNELS))
    first = int(rng.integers(2**32))
    return lambda k: record(row.plan(rng), signal, common, rng, first + k, row.hazards)


def analyse(
    row: Row, trials: br.Trials, seed: int, split: Splitter | None = None
) -> br.Result | None:
    """The result by the public interface, or None if the design is refused."""
    try:
        drawn = (split or row.split)(trials, seed=seed)
    except DesignError:
        return None
    return br.analyze(trials, drawn, row.decoder, permutations=PERMUTATIONS, seed=seed, jobs=1)


def significant(result: br.Result | None) -> bool:
    return bool(result and result.permutation and result.permutation.p_value <= LEVEL)


def chain_alone(split: Splitter) -> Splitter:
    """Under cross-validation: only the folds that give the p-value, which is half of the work."""

    def make(trials: br.Trials, seed: int) -> Split:
        whole = split(trials, seed=seed)
        if not (chain := whole.chain):
            return whole
        parts = {name: getattr(chain, name) for name in ("folds", "test_labels", "relabelling")}
        return replace(whole, **parts)

    return make


def on_noise(row: Row, studies: int) -> Null:
    results, rates = [], []
    for seed in range(studies):
        whole = seed < WITH_RATE * studies
        split = row.split if whole else chain_alone(row.split)
        if result := analyse(row, experiment(row, seed, 0)(0), seed, split):
            results.append(significant(result))
            if whole or result.split.kind != "cross_validated":
                rates.append((result.held_out.rate, result.chance))
    means = np.mean(rates, axis=0) if rates else [np.nan] * 2
    return Null(1 - len(results) / studies, np.mean(results or [np.nan]), *means)


def with_signal(row: Row, studies: int) -> Signal:
    outcomes = [outcome(row, seed) for seed in range(studies)]
    return Signal(*np.nanmean([each for each in outcomes if each is not None], axis=0))


def power_beside_odd_even(row: Row, studies: int) -> Floats:
    """The power of the default split and of the odd/even one, on the same studies."""
    found = []
    for seed in range(studies):
        trials = experiment(row, seed, row.signal)(0)
        found.append([significant(analyse(row, trials, seed, s)) for s in (row.split, br.odd_even)])
    return np.mean(found, axis=0)


def outcome(row: Row, seed: int) -> Floats | None:
    """One study's contribution to each field of Signal."""
    new_study = experiment(row, seed, row.signal)
    trials = new_study(0)
    if not (result := analyse(row, trials, seed)):
        return None
    split, chosen = row.split(trials, seed=seed), result.decoder_of(result.best)
    if split.chain:
        learnt = (trials.select(np.sort(np.concatenate(fold.train))) for fold in split.folds)
        pairs = zip(learnt, cycle([new_study(0) for _ in range(FRESH)]))
        weights = [len(fold.tests) for fold in split.folds]
        fresh = np.average([rate_of_all(*pair) for pair in pairs], weights=weights)
        anew = rate_of_all(new_study(1), new_study(1))
    else:
        old = trials, split
        fresh = np.nanmean([rate_on(row, new_study(0), chosen, old) for _ in range(FRESH)])
        anew = rate_on(row, new_study(1), chosen)
    errors = result.held_out.rate - np.array([fresh, anew])
    low, high = result.held_out.low, result.held_out.high
    return np.array([significant(result), *errors, low <= fresh <= high, high - low])


def rate_of_all(old: br.Trials, new: br.Trials) -> float:
    """The mean of the classes' rates on new trials, after training on a subject's old ones."""
    assert old.subjects is not None
    decoder, rates = br.Whitened(), []
    for subject in np.unique(old.subjects):
        train, tests = (each.select(each.subjects == subject) for each in (old, new))
        names, labels = np.unique(train.labels, return_inverse=True)
        groups = decoder.groups(decoder.preparer(train), positions_by(labels))
        singles = decoder.groups(decoder.preparer(tests), list(np.arange(len(tests))[:, None]))
        hits = names[decoder.fit(groups, names).scores(singles).argmax(axis=1)] == tests.labels
        rates += [hits[tests.labels == name].mean() for name in np.unique(tests.labels)]
    return float(np.mean(rates))


def rate_on(
    row: Row, new: br.Trials, recipe: br.Decoder, trained_on: tuple[br.Trials, Split] | None = None
) -> float:
    """One recipe's rate on new test samples, trained on `trained_on` or else on new trials."""
    try:
        split = row.split(new)
    except DesignError:
        return np.nan
    truth = np.array(split.classes)[split.test_labels]
    if trained_on:
        old_split = trained_on[1]
        old = old_split.applied_to(trained_on[0])
        folds = tuple(
            Fold(tuple(rows + len(new) for rows in old_fold.train), fold.tests)
            for old_fold, fold in zip(old_split.folds, split.folds, strict=True)
        )
        split = replace(split, classes=old_split.classes, folds=folds)
        volts, labels = np.concatenate([new.volts, old.volts]), [*new.labels, *old.labels]
        new = br.Trials(volts, labels, channels=CHANNELS, rate_hz=old.rate_hz, start_s=old.start_s)
    predicted = np.array([*split.classes, "tie"])[br.predict(new, split, recipe, jobs=1)[0]]
    return float(np.mean((predicted == truth)[np.isin(truth, split.classes)]))


def table_line(row: Row, studies: int) -> str:
    null = on_noise(row, studies)
    cells = [row.title, f"{null.refused:.1%}", *[""] * 7]
    if null.refused < 1:
        cells[2] = f"{null.false_positives:.1%}"
        cells[4] = f"{null.held_out:.1%} ({null.chance:.1%})"
    if row.careless:
        careless = on_noise(replace(row, split=row.careless), math.ceil(CARELESS * studies))
        cells[3] = f"{careless.false_positives:.0%}"
    if row.signal:
        found = with_signal(row, round(WITH_SIGNAL * studies))
        cells[5] = f"{found.power:.0%}"
        cells[6] = f"{100 * found.error:+.1f} ({100 * found.error_in_new_sitting:+.1f})"
        cells[7:] = f"{found.coverage:.1%}", f"{100 * found.width:.0f}"
    if row.odd_even:
        cells[5] = "{:.0%} ({:.0%})".format(*power_beside_odd_even(row, studies))
    return f"| {' | '.join([cells[0], f'{studies:,}', *cells[1:]])} |"


def with_line(page: str, name: str, line: str) -> str:
    """The page with this line in the table of that name, in order. Other designs' lines stay."""
    header = HEADER.format(name)
    table = re.search(rf"{re.escape(header)}\n((?:\|.*\n)*)", page)
    if not table:
        raise SystemExit(f"The page has no table to fill in. Give it this header:\n{header}")
    by_title = {each.split("|")[1].strip(): each for each in [*table[1].splitlines(), line]}
    body = "".join(f"{by_title[row.title]}\n" for row in TABLES[name] if row.title in by_title)
    return page[: table.start(1)] + body + page[table.end(1) :]


def main() -> None:
    names = [row.name for row in TABLES["search"]]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--table", choices=list(TABLES), help="by default both")
    parser.add_argument("--studies", type=int, default=1000, help="null studies per design")
    parser.add_argument("--jobs", type=int, default=-1, help="designs to run at once")
    parser.add_argument("--write", type=Path, help="a page whose table to update")
    options = parser.parse_args()
    if unknown := set(options.designs) - set(names):
        parser.error(f"unknown design {min(unknown)}. Choose from {', '.join(names)}")
    if options.studies < 5:
        parser.error("--studies must be 5 or more")
    for name in [options.table] if options.table else TABLES:
        rows = [row for row in TABLES[name] if row.name in (options.designs or names)]
        print(HEADER.format(name))
        work = (delayed(table_line)(row, options.studies) for row in rows)
        for line in Parallel(options.jobs, return_as="generator")(work):
            print(line, flush=True)
            if options.write:
                page = options.write.read_text(encoding="utf-8")
                options.write.write_text(with_line(page, name, line), encoding="utf-8")


if __name__ == "__main__":
    main()

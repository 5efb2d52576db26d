"""The ways to split trials into prototypes and test samples.

They share these options. `tests_per_class` counts one subject's test samples of each class:
"auto" aims at 30 or more in all, and "single" makes each of one trial. `relabel` overrides the
permutation scheme that suits the design. `allow_confounded` runs a design that would be refused,
and marks the result.
"""

from dataclasses import replace

import numpy as np

from brainrec.arrays import Bools, Ints, positions_by
from brainrec.eeg.design.across import lists_of_classes
from brainrec.eeg.design.clustering import first_of_each, renumber
from brainrec.eeg.design.within import unmixed
from brainrec.eeg.split import Fold, Split
from brainrec.eeg.splitting.across import split_across
from brainrec.eeg.splitting.sizes import TestsPerClass
from brainrec.eeg.splitting.study import Names, Options, Relabel, Study, sides
from brainrec.eeg.splitting.within import split_within
from brainrec.eeg.trials import Trials
from brainrec.errors import DesignError, SettingError


def within_subject(
    trials: Trials,
    *,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Draw equal-sized test samples at random, and leave the other trials to the prototypes.

    Several subjects each get prototypes of their own, and their test samples are counted together.
    """
    options = Options(tests_per_class, seed, relabel, allow_confounded)
    return split_within(Study.of(trials), "within_subject", options)


def odd_even(
    trials: Trials,
    *,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Test each class's even-numbered trials. This is valid only for shuffled rounds."""
    options = Options(tests_per_class, seed, relabel, allow_confounded)
    return split_within(Study.of(trials), "odd_even", options)


def by_run(
    trials: Trials,
    *,
    prototypes: Names | None = None,
    tests: Names | None = None,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Take prototypes from some runs and test samples from others.

    If only one side is named, the other runs make the other. If neither is, half are drawn.
    """
    options, study = Options(tests_per_class, seed, relabel, allow_confounded), Study.of(trials)
    if trials.runs is None:
        raise SettingError("The trials have no runs. Give runs= with the array, or several files.")
    if prototypes is None and tests is None:
        tested = _half_of_the_runs(study, np.random.default_rng(seed))
        return split_within(study, "by_run", options, (~tested, tested))
    return split_within(study, "by_run", options, sides(trials.runs, "run", prototypes, tests))


def across_subjects(
    trials: Trials,
    *,
    prototypes: Names,
    tests: Names,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    pool: bool = False,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Take prototypes from some subjects and test samples from others.

    `pool` averages the test subjects together, by default into one test sample per class.
    """
    options, study = Options(tests_per_class, seed, relabel, allow_confounded), Study.of(trials)
    marked = sides(trials.subjects, "subject", prototypes, tests)
    return split_across(study, "across_subjects", options, marked, pool=pool)


def across_conditions(
    trials: Trials,
    *,
    prototypes: Names,
    tests: Names,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    pool: bool = False,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Take prototypes from some conditions and test samples from others.

    Subjects who were all in both have prototypes of their own. `pool` averages the subjects
    together on both sides, by default into one test sample per class.
    """
    options, study = Options(tests_per_class, seed, relabel, allow_confounded), Study.of(trials)
    marked = sides(trials.conditions, "condition", prototypes, tests)
    return split_across(study, "across_conditions", options, marked, pool=pool)


def shuffle_trials(trials: Trials, split: Split, rng: np.random.Generator) -> Split:
    """The split as it would be had the trials' labels fallen otherwise, for the scheme "trials".

    Whole clusters change places with others as large, so every average keeps its size.
    """
    assert split.exchange is not None
    rows, clusters = split.exchange.rows, renumber(split.exchange.clusters)
    sizes = np.bincount(clusters)
    kinds = split.exchange.groups[first_of_each(clusters)] * (sizes.max() + 1) + sizes
    places = np.lexsort((clusters, kinds[clusters]))
    shuffled = np.lexsort((rng.permutation(len(sizes))[clusters], kinds[clusters]))
    moved = np.arange(len(trials))
    moved[rows[places]] = rows[shuffled]

    def move(groups: tuple[Ints, ...]) -> tuple[Ints, ...]:
        return tuple(np.sort(moved[group]) for group in groups)

    folds = tuple(Fold(move(fold.prototypes), move(fold.tests)) for fold in split.folds)
    return replace(split, folds=folds)


def _half_of_the_runs(study: Study, rng: np.random.Generator) -> Bools:
    """Mark the trials of half of each subject's runs, drawn among runs of the same classes."""
    tested = []
    (usable,), _ = study.screened(np.ones(len(study.labels), dtype=bool))
    for members in positions_by(study.subjects[usable]):
        rows = np.flatnonzero(usable)[members]
        labels, runs = study.labels[rows], study.runs[rows]
        if not np.ptp(runs):
            raise DesignError(
                f"There is only one run{study.where(rows[0])}. Use the within_subject split."
            )
        lists = lists_of_classes(labels, runs, len(study.classes), ordered=False)
        for listed in positions_by(labels if unmixed(labels, runs) else lists[labels]):
            alike = rng.permutation(np.unique(runs[listed]))
            tested += alike[: len(alike) // 2].tolist()
    return np.isin(study.runs, tested)

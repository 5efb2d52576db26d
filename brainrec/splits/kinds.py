"""The ways to split trials into prototypes and test samples."""

from dataclasses import replace

import numpy as np

from brainrec.arrays import Bools, positions_by
from brainrec.data.trials import Trials
from brainrec.errors import DesignError, SettingError
from brainrec.splits.across import split_across
from brainrec.splits.design.across import lists_of_classes
from brainrec.splits.design.within import unmixed
from brainrec.splits.sizes import TestsPerClass
from brainrec.splits.split import Split
from brainrec.splits.study import Names, Options, Relabel, Study, sides
from brainrec.splits.within import split_within


def within_subject(
    trials: Trials,
    *,
    tests_per_class: TestsPerClass = "auto",
    seed: int = 0,
    relabel: Relabel = "auto",
    allow_confounded: bool = False,
) -> Split:
    """Draw averaged test samples at random, and leave the other trials to the prototypes.

    Several subjects each get prototypes of their own, and their test samples are counted together.

    Parameters
    ----------
    trials : Trials
        In order of presentation, from which the design is read.
    tests_per_class : int, "auto" or "single", default: "auto"
        One subject's test samples of each class. "auto" aims at 30 or more in all, and "single"
        makes each of one trial. They take at most half of a class's trials.
    seed : int, default: 0
        Decides which trials are tested.
    relabel : {"auto", "samples", "classes", "classes_per_subject", "trials"}, default: "auto"
        What the permutation test relabels. "auto" suits the design.
    allow_confounded : bool, default: False
        Split a design that would be refused, and mark every figure as confounded.

    Returns
    -------
    Split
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
    """Test each class's even-numbered trials. This is valid only for shuffled rounds.

    Parameters
    ----------
    trials, tests_per_class, seed, relabel, allow_confounded
        As in `within_subject`.

    Returns
    -------
    Split
    """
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
    """Take prototypes from some runs, and test samples from others.

    Parameters
    ----------
    trials, tests_per_class, seed, relabel, allow_confounded
        As in `within_subject`.
    prototypes, tests : str or sequence of str, optional
        The runs of each side. If one side is named, the other runs make the other. If neither is,
        half are drawn.

    Returns
    -------
    Split
    """
    options, study = Options(tests_per_class, seed, relabel, allow_confounded), Study.of(trials)
    if trials.runs is None:
        raise SettingError("The trials have no runs. Give runs= with the array, or several files.")
    if prototypes is None and tests is None:
        tested = _half_of_the_runs(study, np.random.default_rng(seed))
        return split_within(study, "by_run", options, (~tested, tested))
    marked, names = sides(trials.runs, "run", prototypes, tests)
    return replace(split_within(study, "by_run", options, marked), sides=names)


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
    """Take prototypes from some subjects, and test samples from others.

    Parameters
    ----------
    trials, seed, relabel, allow_confounded
        As in `within_subject`.
    prototypes, tests : str or sequence of str
        The subjects of each side.
    tests_per_class : int, "auto" or "single", default: "auto"
        One subject's test samples of each class.
    pool : bool, default: False
        Average the test subjects together, by default into one test sample for each class.

    Returns
    -------
    Split
    """
    options, study = Options(tests_per_class, seed, relabel, allow_confounded), Study.of(trials)
    marked, names = sides(trials.subjects, "subject", prototypes, tests)
    return replace(split_across(study, "across_subjects", options, marked, pool=pool), sides=names)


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
    """Take prototypes from some conditions, and test samples from others.

    Subjects who were all in both have prototypes of their own.

    Parameters
    ----------
    trials, seed, relabel, allow_confounded
        As in `within_subject`.
    prototypes, tests : str or sequence of str
        The conditions of each side.
    tests_per_class : int, "auto" or "single", default: "auto"
        One subject's test samples of each class.
    pool : bool, default: False
        Average the subjects together on both sides, by default into one test sample a class.

    Returns
    -------
    Split
    """
    options, study = Options(tests_per_class, seed, relabel, allow_confounded), Study.of(trials)
    marked, names = sides(trials.conditions, "condition", prototypes, tests)
    return replace(
        split_across(study, "across_conditions", options, marked, pool=pool), sides=names
    )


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

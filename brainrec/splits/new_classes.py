"""Cross-validation that holds out whole classes, for a decoder that can predict them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from brainrec.arrays import Bools, Ints, positions_by, renumber
from brainrec.data.stretches import stories_of
from brainrec.data.trials import Trials
from brainrec.errors import DesignError
from brainrec.splits.design import examine
from brainrec.splits.single_trials import apart, clear_of, epochs_overlap, fold_of, lending
from brainrec.splits.split import Relabelling, Split
from brainrec.splits.study import Study, finished

# Held-out classes are relabelled among this many neighbours in time, or up to twice as many.
RELABELLED_TOGETHER = 8
FIRST_LEARNT = 4  # Classes that the chain starts from, if there are three times as many.
GAP_S = 1.0  # Between a stretch that trains and one that is held out.

METHOD = (
    "The classes were divided into {folds} folds in order of presentation, so that none was tested"
    " after training on it"
)
NO_LENDING = (
    "The subjects had much the same order, so none may borrow from another: a stimulus could be"
    " recognised by its place in the list."
)


def by_classes(study: Study, used: Bools, folds: int, notices: list[str]) -> Split:
    """Whole classes are held out, and relabelled alike for all who were given them."""
    rows, trials = np.flatnonzero(used), study.trials
    if study.order:
        rows = rows[np.argsort(study.order.slots[rows], kind="stable")]
    classes, firsts = np.unique(study.labels[rows], return_index=True)
    labels = np.searchsorted(classes, study.labels).clip(max=len(classes) - 1)
    parts, stages, strata = (np.zeros(len(classes), int) for _ in range(3))
    # A class takes its place in the order of the first subject who was given it.
    for own in positions_by(study.subjects[rows[firsts]]):
        own = own[np.argsort(firsts[own])]
        parts[own] = np.arange(len(own)) * min(folds, len(own)) // len(own)
        later = own[max(-(-len(own) // folds), min(FIRST_LEARNT, len(own) // 3)) :]
        count = max(1, len(later) // RELABELLED_TOGETHER)
        sets = np.arange(len(later)) * count // max(len(later), 1)
        strata[later] = strata.max() + 1 + sets
        stages[later] = 1 + sets * min(folds - 1, count) // count
    overlap = epochs_overlap(study)

    def split(of_classes: Ints, *, earlier_only: bool) -> Split:
        made = []
        for own in (rows[members] for members in positions_by(study.subjects[rows])):
            places = of_classes[labels[own]]
            for place in np.unique(places):
                train = own[places < place if earlier_only else places != place]
                tests = own[places == place]
                train = apart(study, train, tests) if overlap else train
                if len(train := _beyond_gap(trials, train, tests)):
                    made.append(fold_of(train, labels[train], len(classes), tests))
        if not made:
            raise DesignError(
                f"There are only {len(classes)} classes, too few to hold some out and train on the"
                " others. Present more stimuli, or cut shorter stretches."
            )
        tested = np.concatenate([rows for fold in made for rows in fold.tests])
        return Split(
            kind="cross_validated",
            classes=tuple(study.classes[classes].tolist()),
            folds=tuple(made),
            test_labels=labels[tested],
            relabelling=Relabelling(
                strata=renumber(strata[labels[tested]]),
                together=renumber(labels[tested]),
                subjects=renumber(study.subjects[tested]),
            ),
            new_classes=True,
        )

    outer, chain = split(parts, earlier_only=False), split(stages, earlier_only=True)
    if _order_is_shared(study, used):
        notices.append(NO_LENDING)
    else:
        outer, chain = lending(outer, chain, study, used, np.arange(len(used)))
    method = METHOD.format(folds=parts.max() + 1)
    method += f", and each single trial was assigned to one of all {len(classes):,} candidates."
    if overlap or trials.offsets_s is not None:
        method += " Training trials next to a test trial were left out."
    return finished(replace(outer, chain=chain, method=method), study, notices)


def _order_is_shared(study: Study, used: Bools) -> bool:
    """Other subjects would then lend the mark of a class's place in the list, as after a break."""
    if not np.ptp(study.subjects[used]):
        return False
    design = examine(study, used, items=False, across=True)
    return bool(design.confound or design.scattered or design.guards)


def _beyond_gap(trials: Trials, train: Ints, tests: Ints) -> Ints:
    """The training trials that are not stretches next to a test stretch, in any hearing."""
    if trials.offsets_s is None:
        return train
    reach_s = trials.epoch_s[1] + GAP_S
    stimuli = stories_of(trials.labels)
    times_s = trials.offsets_s + stimuli * (np.ptp(trials.offsets_s) + 2 * reach_s)
    return clear_of(times_s, train, tests, reach_s - 1e-6)

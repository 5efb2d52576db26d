"""Which trials go into each prototype and each test sample."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from brainrec.arrays import Ints

Scheme = Literal["samples", "classes", "classes_per_subject", "trials"]


@dataclass(frozen=True, eq=False)
class Fold:
    """Trial positions of one prototype per class, and of the test samples compared with them."""

    prototypes: tuple[Ints, ...]
    tests: tuple[Ints, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Split:
    """Disjoint sets of trials. There is one fold, or one per subject analysed on their own.

    `test_labels` (positions in `classes`) and `strata` have an entry per test sample, fold after
    fold. `scheme` says what the permutation test relabels, and no label leaves its stratum.
    """

    kind: str
    classes: tuple[str, ...]
    folds: tuple[Fold, ...]
    test_labels: Ints
    strata: Ints
    scheme: Scheme = "samples"
    confounded: str | None = None
    notices: tuple[str, ...] = ()

    @property
    def prototype_trials(self) -> Ints:
        return np.concatenate([rows for fold in self.folds for rows in fold.prototypes])

    @property
    def tests(self) -> tuple[Ints, ...]:
        return tuple(rows for fold in self.folds for rows in fold.tests)

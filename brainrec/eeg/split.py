"""Which trials go into each prototype and each test sample."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from brainrec.arrays import Ints, positions_by
from brainrec.eeg.quality import signal_channels
from brainrec.eeg.trials import Trials, check_trials
from brainrec.errors import DataError

Scheme = Literal["samples", "classes", "classes_per_subject", "trials"]

HYPOTHESES: dict[Scheme, str] = {
    "samples": "Test samples were relabelled{within}. The null hypothesis is that a test sample"
    " is no more like its own class's prototype than the other test samples are.",
    "classes": "Whole classes were relabelled{within}, in one way for all test samples. The null"
    " hypothesis is that the classes' test waveforms, however distinct, are unrelated to their"
    " prototypes.",
    "classes_per_subject": "Whole classes were relabelled{within}, separately for each test"
    " subject. The null hypothesis is that each subject's test waveforms match the prototypes"
    " only by luck of their own. Rejecting it speaks of these stimuli, not of others like them.",
    "trials": "Trials were relabelled{within}, with new averages and a new search each time. The"
    " null hypothesis is that the trials do not differ by class at all.",
}


@dataclass(frozen=True, eq=False)
class Fold:
    """Trial positions of one prototype per class, and of the test samples compared with them."""

    prototypes: tuple[Ints, ...]
    tests: tuple[Ints, ...]


@dataclass(frozen=True, eq=False)
class Exchange:
    """Which trials could have had each other's labels: whole `clusters`, within their `groups`."""

    rows: Ints
    clusters: Ints
    groups: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Split:
    """Disjoint sets of trials. There is one fold, or one per subject analysed on their own.

    `test_labels` (positions in `classes`) and `strata` have an entry per test sample, fold after
    fold. `scheme` says what the permutation test relabels, and no label leaves its stratum.
    So have `test_subjects`, which numbers the subjects, and `together`, which is set where
    subjects shared a list and numbers the places in it. `restriction` names any limit on
    relabelling besides the subject. `left_out` names the classes that were not analysed,
    and `ruined_channels` the channels that were found flat, saturated or absurd.
    """

    kind: str
    classes: tuple[str, ...]
    folds: tuple[Fold, ...]
    test_labels: Ints
    strata: Ints
    scheme: Scheme = "samples"
    confounded: str | None = None
    notices: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    restriction: str | None = None
    order_checked: bool = True
    test_subjects: Ints | None = None
    together: Ints | None = None
    exchange: Exchange | None = None
    ruined_channels: tuple[str, ...] = ()

    def applied_to(self, trials: Trials) -> Trials:
        """The trials with their ruined channels marked bad, so that no decoder takes them."""
        check_trials(trials)
        ruined = np.isin(trials.channels, self.ruined_channels)
        if self.ruined_channels and ruined[signal_channels(trials.kinds)].all():
            raise DataError(
                f"No sound channel is left: {trials.damage.of_channels(trials.channels)}. Check"
                " the recording, or leave it out."
            )
        return trials.marked_bad(ruined)

    @property
    def prototype_trials(self) -> Ints:
        return np.concatenate([rows for fold in self.folds for rows in fold.prototypes])

    @property
    def used_trials(self) -> Ints:
        return np.concatenate([self.prototype_trials, *self.tests])

    @property
    def tests(self) -> tuple[Ints, ...]:
        return tuple(rows for fold in self.folds for rows in fold.tests)

    @property
    def whole_classes(self) -> bool:
        return self.scheme in ("classes", "classes_per_subject")

    @property
    def units(self) -> Ints:
        """For each test sample, the unit that it is relabelled and held out with."""
        if self.scheme == "classes_per_subject" and self._several_subjects:
            assert self.test_subjects is not None
            return self.test_subjects
        if self.whole_classes:
            return self.test_labels
        return np.arange(len(self.test_labels)) if self.together is None else self.together

    @property
    def independent(self) -> bool:
        """Whether one recipe's count correct can be taken as binomial under the null."""
        if self.restriction or self.together is not None:
            return False
        if self.scheme == "classes_per_subject" and self._several_subjects:
            return False
        return not self.whole_classes or int(np.bincount(self.test_labels).max()) == 1

    @property
    def chance(self) -> float:
        """The best rate to be had from knowing a test sample's stratum but not its class."""
        labels = self.test_labels
        commonest = [np.bincount(labels[rows]).max() for rows in positions_by(self.strata)]
        return float(sum(commonest) / len(labels))

    @property
    def hypothesis(self) -> str:
        """What was relabelled, and what a small p-value therefore rejects."""
        limits = [self.restriction] if self.restriction else []
        if self.together is not None:
            limits.append("in one way for all subjects, who shared a list")
        elif self._several_subjects and not self.whole_classes:
            limits.insert(0, "within each subject")
        within = " " + " and ".join(limits) if limits else ""
        return HYPOTHESES[self.scheme].format(within=within)

    @property
    def remedy(self) -> str:
        """How to get more relabellings, should there be too few."""
        if not self.whole_classes:
            return "Record more trials, or make more test samples with tests_per_class."
        if self.scheme == "classes" and self._several_subjects:
            return "Use more classes, or set relabel to 'classes_per_subject'."
        return "Use more classes, or more test subjects without pooling them."

    @property
    def _several_subjects(self) -> bool:
        return self.test_subjects is not None and bool(np.ptp(self.test_subjects))

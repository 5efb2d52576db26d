"""One analysis in steps, from its searches to its `Result`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from brainrec.analyses.averages import channel_weights, class_averages
from brainrec.analyses.engine import ALL, Counts, Engine, Progress, Score, locate
from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import (
    Best,
    Bound,
    DecoderOutcome,
    Drawing,
    ExampleTrial,
    Fits,
    SplitSummary,
)
from brainrec.arrays import Ints
from brainrec.data.channels import scalp_positions
from brainrec.data.groups import Groups
from brainrec.data.identity import Signatures
from brainrec.data.prepare import Rate
from brainrec.data.quality import refuse_if_ruined
from brainrec.data.trials import Trials, check_trials
from brainrec.decoders import DecoderLike, as_decoders
from brainrec.decoders.decoder import Decoder, Fit, Patterns, Search
from brainrec.errors import DesignError, check_type
from brainrec.splits.folds import cross_validated
from brainrec.splits.split import Split
from brainrec.stats.extreme import beta_fit, extreme_statistic
from brainrec.stats.held_out import HeldOut
from brainrec.threads import one_blas_thread

# A classifier to draw: its search, its fold there, and its recipe's position.
Fitted = tuple[Search, int, int]

SAME_STIMULI = (
    "The stimuli that were tested also trained the decoder. So the verdict is about these stimuli,"
    " and not about their features: for that, make the folds by classes."
)


def searches_of(
    trials: Trials, split: Split, decoder: DecoderLike, rate_hz: Rate = "auto"
) -> list[Search]:
    """A search for each decoder, once it is known to suit the trials and the split."""
    check_trials(trials)
    check_type("split", split, Split, "The order is trials, split, decoder; see within_subject.")
    decoders = as_decoders(decoder, trials, rate_hz)
    if split.new_classes and (unable := [d.name for d in decoders if not d.predicts_new_classes]):
        raise DesignError(
            f"{unable[0]} needs trials of every class to learn from, and here whole classes are"
            " held out, as they must be if each came only once. Record more trials of each, or"
            " predict them from the stimuli with FromStimulus (decoder: from_stimulus)."
        )
    trials = split.applied_to(trials)
    used = np.concatenate([each.channels(trials) for each in decoders])
    refuse_if_ruined(trials.channels, trials.kinds, used)
    return [each.search(trials, split) for each in decoders]


def suited(trials: Trials, split: Split | None, decoder: DecoderLike, seed: int = 0) -> Split:
    """The split, or the default one. If that was left open, it holds out what the decoder needs."""
    if split is not None and not (isinstance(split, Split) and split.for_new_classes):
        return split
    prefers = all(each.prefers_new_classes for each in as_decoders(decoder, trials))
    if split is None:
        return cross_validated(trials, by="classes" if prefers else "auto", seed=seed)
    return cross_validated(trials, **split.for_new_classes or {}) if prefers else split


def signatures_of(trials: Trials, rows: Ints, decoder: Decoder) -> Signatures:
    """What knows these trials again, even in a reading of just the one sensor that was used."""
    channels = decoder.channels(trials).tolist()
    return Signatures.of(trials, rows, including=channels if len(channels) <= 2 else ())


class Analysis(ABC):
    """`divisible` says whether the work can be counted in parts, which `conclude` then joins."""

    divisible: bool

    def __init__(
        self, trials: Trials, searches: Sequence[Search], *, permutations: int, seed: int
    ) -> None:
        self.searches, self.permutations, self.seed = searches, permutations, seed
        self.split = searches[0].split
        self.trials = self.split.unadjusted().applied_to(trials)
        self.recipes = sum(search.decoder.recipes for search in searches)

    @abstractmethod
    def score(self, jobs: int | None) -> Score:
        """All the work, for the main figures alone."""

    @abstractmethod
    def conclude(
        self, parts: Iterable[Counts] = (), jobs: int | None = 1, progress: Progress | None = None
    ) -> Result:
        """The result, from the counts of every part in any order or, without any, from scratch."""

    def result(self, score: Score, **own: Any) -> Result:
        """With all that does not depend on the kind of split."""
        trials, split, test = self.trials, self.split, score.test
        search, index = locate(self.searches, score.best.index)
        kinds = zip(trials.channels, trials.kinds, strict=True)
        eeg = [name for name, kind in kinds if kind == "eeg"]
        weights = channel_weights(search, index, own["patterns"])
        remedy = [test.remedy] if test and test.remedy else []
        seen = search.decoder.prefers_new_classes and not split.new_classes
        remedy += [SAME_STIMULI] if seen else []
        return Result(
            classes=len(split.classes),
            tests=len(split.test_labels),
            recipes=self.recipes,
            trials=len(trials),
            class_names=split.classes,
            chance=score.chance,
            split=SplitSummary.of(split),
            confounded=split.confounded,
            held_out=score.held_out,
            best=score.best,
            permutation=test,
            test_labels=split.test_labels,
            grids=tuple(each.decoder.table for each in self.searches),
            drawing=Drawing(
                self._example(search, score.best),
                scalp_positions(eeg, trials.positions),
                class_averages(trials, np.unique(split.used_trials), search.decoder, weights),
            ),
            signatures=signatures_of(
                trials, np.unique(split.used_trials), search.decoder.select(index)
            ),
            channels=trials.channels,
            native_rate_hz=trials.native_rate_hz,
            rate_hz=max(each.preparer.axis.rate_hz for each in self.searches),
            epoch_s=trials.epoch_s,
            account=trials.account,
            notices=(*trials.notices, *split.notices, *remedy),
            seed=self.seed,
            _decoders=[each.decoder for each in self.searches],
            **own,
        )

    @staticmethod
    def outcome(search: Search, best: Best, held_out: HeldOut) -> DecoderOutcome:
        return DecoderOutcome(
            recipes=search.decoder.recipes,
            best=best,
            held_out=held_out,
            rate_hz=search.preparer.axis.rate_hz,
            methods=tuple(search.decoder.describe()),
        )

    def fits(self, fitted: Sequence[Fitted]) -> Fits | None:
        """The best and worst among the test samples recognised, or among all if none was."""
        fits: list[Fit] = []
        with one_blas_thread():
            for search, fold, index in fitted:
                numbers = {name: k for k, name in enumerate(search.split.classes)}
                names = self.trials.labels[[rows[0] for rows in search.split.folds[fold].tests]]
                labels = np.array([numbers[name] for name in names.tolist()])
                fits += search.classifier(fold, index).fits(search.tests[fold], labels)
        fits = [fit for fit in fits if fit.recognised] or fits
        fits.sort(key=lambda fit: fit.mean_square)
        return Fits(fits[0], fits[-1]) if fits else None

    def patterns(self, fitted: Sequence[Fitted]) -> tuple[Patterns, ...]:
        """One for each classifier, or none if they have none."""
        found = []
        with one_blas_thread():
            for search, fold, index in fitted:
                if not (patterns := search.classifier(fold, index).patterns()):
                    return ()
                subject = self.trials.only_subject(np.concatenate(search.split.folds[fold].train))
                positions = scalp_positions(patterns.channels, self.trials.positions)
                found.append(replace(patterns, subject=subject, positions=positions))
        return tuple(found)

    def _example(self, search: Search, best: Best) -> ExampleTrial:
        sensors, row = search.tests[0].sensors, self.split.tests[0][:1]
        sensor = best.sensor if best.sensor in sensors else sensors[0]
        trial = Groups(search.preparer, [row], [sensor])
        return ExampleTrial(
            label=str(self.trials.labels[row[0]]),
            sensor=sensor,
            start_s=trial.axis.start_s,
            rate_hz=trial.axis.rate_hz,
            volts=trial.means()[0, 0],
            kind=self.trials.kinds[trial.channels[0]],
        )


class HoldOut(Analysis):
    """Of a split whose test trials train nothing, as in Suppes's search. It counts hits."""

    divisible = True

    @cached_property
    def engine(self) -> Engine:
        recipes = [search.decoder.recipes for search in self.searches]
        return Engine(self.split, recipes, permutations=self.permutations, seed=self.seed)

    def count(
        self, part: int = 0, parts: int = 1, *, jobs: int | None, progress: Progress | None = None
    ) -> Counts:
        """Do one share of the work, counting parts from 0."""
        return self.engine.count(
            self.searches, part=part, parts=parts, jobs=jobs, progress=progress
        )

    def score(self, jobs: int | None) -> Score:
        return self.engine.score(self.searches, self.count(jobs=jobs), jobs)[0]

    def conclude(
        self, parts: Iterable[Counts] = (), jobs: int | None = 1, progress: Progress | None = None
    ) -> Result:
        split, engine, searches = self.split, self.engine, self.searches
        counts = engine.merge(list(parts) or [self.count(jobs=jobs, progress=progress)])
        if len(counts.correct) != self.recipes:
            raise ValueError("The parts do not cover each recipe of this search exactly once.")
        score, rates = engine.score(searches, counts, jobs)
        outcomes = [
            self.outcome(search, engine.best(searches, counts.leaders.at(k)), rates[k])
            for k, search in enumerate(searches)
        ]
        correct, tests = score.best.correct, len(split.test_labels)
        confirmation, bound = (
            engine.confirmation(searches, counts.overall),
            engine.log10_bound(correct),
        )
        by_count = sorted(outcomes, key=lambda outcome: -outcome.best.correct)
        patterns = (self.patterns(self._fitted(outcome.best)) for outcome in by_count)
        return self.result(
            score,
            by_grid=tuple(outcomes),
            predicted=counts.overall.predicted[ALL],
            counts=counts.correct,
            confirmation=confirmation,
            extreme=extreme_statistic(
                correct, tests, split.chance, self.recipes, independent=confirmation.binomial
            ),
            beta=beta_fit(score.test.null, tests, correct) if score.test else None,
            bound=None if bound is None else Bound(bound),
            fits=self.fits(self._fitted(score.best)),
            patterns=next(filter(None, patterns), ()),
        )

    def _fitted(self, best: Best) -> list[Fitted]:
        search, index = locate(self.searches, best.index)
        return [(search, fold, index) for fold in range(len(self.split.folds))]

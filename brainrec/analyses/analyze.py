"""One analysis: any decoder on any split, and the statistics of its best rate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brainrec.analyses.engine import ALL, Counts, Engine, Progress, Score, locate, predictions
from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import (
    Best,
    Bound,
    Confirmation,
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
from brainrec.errors import DesignError, SettingError, check_type
from brainrec.splits.kinds import across_conditions
from brainrec.splits.split import Split
from brainrec.splits.study import Names
from brainrec.stats.extreme import beta_fit, extreme_statistic
from brainrec.stats.group import holm
from brainrec.threads import one_blas_thread


def analyze(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    *,
    permutations: int = 9999,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Fit a decoder on the split's training trials, score its test samples, and test the rate.

    Parameters
    ----------
    trials : Trials
    split : Split
        Of these trials, from `within_subject` or another split function.
    decoder : Grid, Decoder, scikit-learn classifier, or a list of them
        A grid is Suppes's search. A classifier gets single trials as (trial, channel, time), in
        volts, with the baseline subtracted. A list is searched as one, with one p-value.
    permutations : int, default: 9999
        Relabellings for the p-value. 0 only scores.
    seed : int, default: 0
        Decides the relabellings and the folds of the held-out rate. The split has its own.
    rate_hz : "auto", "native" or float, default: "auto"
        The rate to decimate to. "auto" keeps at least 5 times each decoder's highest frequency.
    jobs : int, default: every core that the process may use
        Threads. Results do not depend on it.
    progress : callable, optional
        Called with the number of further recipes done.

    Returns
    -------
    Result
        Report ``held_out`` and ``permutation.p_value``.

    See Also
    --------
    run : The same with controls, a results folder and a report.
    """
    analysis = Analysis(
        trials, split, decoder, permutations=permutations, seed=seed, rate_hz=rate_hz
    )
    return analysis.conclude([analysis.count(jobs=jobs, progress=progress)])


def predict(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    *,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Ints:
    """Every recipe's answer for every test sample, all in memory at once.

    Parameters
    ----------
    trials, split, decoder, rate_hz, jobs
        As in `analyze`.

    Returns
    -------
    ndarray of int, shape (recipe, test sample)
        Positions in ``split.classes``; -1 is a tie.
    """
    return np.concatenate(list(predictions(searches_of(trials, split, decoder, rate_hz), jobs)))


def searches_of(
    trials: Trials, split: Split, decoder: DecoderLike, rate_hz: Rate = "auto"
) -> list[Search]:
    """A search for each decoder, once it is known to suit the trials and the split."""
    check_trials(trials)
    check_type("split", split, Split, "The order is trials, split, decoder; see within_subject.")
    decoders = as_decoders(decoder, trials, rate_hz)
    trials = split.applied_to(trials)
    used = np.concatenate([each.channels(trials) for each in decoders])
    refuse_if_ruined(trials.channels, trials.kinds, used)
    return [each.search(trials, split) for each in decoders]


class Analysis:
    """`analyze` in steps: check, count in any number of parts, and conclude from all of them."""

    def __init__(
        self,
        trials: Trials,
        split: Split,
        decoder: DecoderLike,
        *,
        permutations: int,
        seed: int,
        rate_hz: Rate = "auto",
    ) -> None:
        self.searches = searches_of(trials, split, decoder, rate_hz)
        self.trials, self.split = self.searches[0].preparer.trials, split
        recipes = [search.decoder.recipes for search in self.searches]
        self.engine = Engine(split, recipes, permutations=permutations, seed=seed)

    def count(
        self, part: int = 0, parts: int = 1, *, jobs: int | None, progress: Progress | None = None
    ) -> Counts:
        """Do one share of the work, counting parts from 0."""
        return self.engine.count(
            self.searches, part=part, parts=parts, jobs=jobs, progress=progress
        )

    def score(self, jobs: int | None) -> Score:
        """All the work, for the main figures alone."""
        return self.engine.score(self.searches, self.count(jobs=jobs))

    def conclude(self, parts: Iterable[Counts]) -> Result:
        """The result, from the counts of every part, in any order."""
        trials, split, engine, searches = self.trials, self.split, self.engine, self.searches
        counts, tests = engine.merge(parts), len(split.test_labels)
        if len(counts.correct) != engine.recipes:
            raise ValueError("The parts do not cover each recipe of this search exactly once.")
        best, held_out, test = engine.score(searches, counts)
        outcomes = tuple(self._outcome(counts, k) for k in range(len(searches)))
        predicted, log10_bound = counts.overall.predicted[ALL], engine.log10_bound(best.correct)
        confirmation = engine.confirmation(searches, counts.overall)
        with one_blas_thread():
            fits, patterns = self._fits(best, predicted), self._patterns(outcomes)
        search, index = locate(searches, best.index)
        eeg = [
            name for name, kind in zip(trials.channels, trials.kinds, strict=True) if kind == "eeg"
        ]
        return Result(
            classes=len(split.classes),
            tests=tests,
            recipes=engine.recipes,
            trials=len(trials),
            class_names=split.classes,
            chance=split.chance,
            split=SplitSummary.of(split),
            confounded=split.confounded,
            held_out=held_out,
            best=best,
            by_grid=outcomes,
            permutation=test,
            confirmation=confirmation,
            extreme=extreme_statistic(
                best.correct, tests, split.chance, engine.recipes, independent=confirmation.binomial
            ),
            beta=beta_fit(test.null, tests, best.correct) if test else None,
            bound=None if log10_bound is None else Bound(log10_bound),
            test_labels=split.test_labels,
            predicted=predicted,
            grids=tuple(search.decoder.table for search in searches),
            counts=counts.correct,
            fits=fits,
            patterns=patterns,
            drawing=Drawing(self._example_trial(best), scalp_positions(eeg, trials.positions)),
            signatures=signatures_of(trials, split.used_trials, search.decoder.select(index)),
            channels=trials.channels,
            native_rate_hz=trials.native_rate_hz,
            rate_hz=max(outcome.rate_hz for outcome in outcomes),
            epoch_s=trials.epoch_s,
            account=trials.account,
            notices=(
                *trials.notices,
                *split.notices,
                *([test.remedy] if test and test.remedy else []),
            ),
            seed=engine.seed,
            _decoders=[search.decoder for search in searches],
        )

    def _outcome(self, counts: Counts, decoder: int) -> DecoderOutcome:
        search, leaders = self.searches[decoder], counts.leaders.at(decoder)
        return DecoderOutcome(
            recipes=search.decoder.recipes,
            best=self.engine.best(self.searches, leaders),
            held_out=self.engine.held_out(leaders, search.decoder.recipes),
            rate_hz=search.preparer.axis.rate_hz,
            methods=tuple(search.decoder.describe()),
        )

    def _fits(self, best: Best, predicted: Ints) -> Fits | None:
        search, index = locate(self.searches, best.index)
        labels = self.split.test_labels
        recognised = predicted == labels
        shown = recognised if recognised.any() else ~recognised
        fits: list[Fit] = []
        for fold, own in enumerate(self.split.fold_tests):
            classifier = search.classifier(fold, index)
            fits += classifier.fits(search.tests[fold], labels[own], recognised[own], shown[own])
        fits.sort(key=lambda fit: fit.mean_square)
        return Fits(fits[0], fits[-1]) if fits else None

    def _patterns(self, outcomes: Sequence[DecoderOutcome]) -> tuple[Patterns, ...]:
        """For each fold, those of the best recipe among the decoders whose best has any."""
        for outcome in sorted(outcomes, key=lambda outcome: -outcome.best.correct):
            search, index = locate(self.searches, outcome.best.index)
            found = []
            for number, fold in enumerate(self.split.folds):
                if not (patterns := search.classifier(number, index).patterns()):
                    break
                positions = scalp_positions(patterns.channels, self.trials.positions)
                subject = self.trials.only_subject(np.concatenate(fold.train))
                found.append(replace(patterns, subject=subject, positions=positions))
            if found:
                return tuple(found)
        return ()

    def _example_trial(self, best: Best) -> ExampleTrial:
        search, _ = locate(self.searches, best.index)
        sensors, row = search.tests[0].sensors, self.split.tests[0][:1]
        sensor = best.sensor if best.sensor in sensors else sensors[0]
        trial = Groups(search.preparer, [row], [sensor])
        return ExampleTrial(
            label=str(self.trials.labels[row[0]]),
            sensor=sensor,
            start_s=trial.axis.start_s,
            rate_hz=trial.axis.rate_hz,
            volts=trial.means()[0, 0],
        )


def signatures_of(trials: Trials, rows: Ints, decoder: Decoder) -> Signatures:
    """What knows these trials again, even in a reading of just the one sensor that was used."""
    channels = decoder.channels(trials).tolist()
    return Signatures.of(trials, rows, including=channels if len(channels) <= 2 else ())


def scalp_patterns(trials: Trials, split: Split, result: Result) -> list[Patterns]:
    """Where on the scalp the whitened classifier found the classes to differ.

    Parameters
    ----------
    trials : Trials
    split : Split
    result : Result
        What `analyze` found for them. It holds the patterns, as ``result.patterns``.

    Returns
    -------
    list of Patterns
        One for each fold, with ``values`` of shape (component, channel), scaled to a peak of 1.
        Empty if no decoder's best recipe has patterns.
    """
    check_same_split(split, result)
    return list(result.patterns)


def check_same_split(split: Split, result: Result) -> None:
    check_result(result)
    check_type("split", split, Split, "Give the one that was analysed.")
    if not np.array_equal(split.test_labels, result.test_labels):
        raise SettingError("The result is of another split. Give the one that was analysed.")


def confirm_recipe(
    trials: Trials,
    split: Split,
    result: Result,
    *,
    permutations: int = 9999,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Confirmation:
    """Score the best recipe of an earlier result once, on test trials that it did not use.

    Parameters
    ----------
    trials : Trials
        New trials. Test trials that the result used are refused.
    split : Split
        Of the new trials.
    result : Result
        What `analyze` found for the earlier trials.
    permutations, seed, rate_hz, jobs
        As in `analyze`.

    Returns
    -------
    Confirmation
        The ``rate``, its 95% interval from ``low`` to ``high``, and its ``p_value``.
    """
    check_result(result)
    frozen = replace(result.decoder_of(result.best), rate_hz="auto")
    scored = analyze(
        trials, split, frozen, permutations=permutations, seed=seed, rate_hz=rate_hz, jobs=jobs
    )
    if result.signatures is None:
        raise SettingError(
            "Results of brainrec 0.1.0 know their files, not their trials. Confirm them with"
            " `confirm:` in a config, or run their config.yaml again."
        )
    # Earlier training trials count too: a chance likeness between the sides survives a swap.
    used = result.signatures.knows(trials)[np.concatenate(split.tests)]
    if used.any():
        raise DesignError(
            f"{used.sum():,} of the {len(used):,} test trials helped to choose this recipe, so"
            " noise alone could confirm it. Give new trials, or report result.confirmation, which"
            " chooses on half of the test samples and scores on the others."
        )
    test = scored.permutation
    return replace(scored.confirmation, p_value=test.p_value if test else None)


@dataclass(frozen=True, eq=False)
class Direction:
    """`corrected_p` allows for the other direction (Holm's method); None without permutations."""

    prototypes: Names
    tests: Names
    result: Result
    corrected_p: float | None


def both_directions(
    trials: Trials,
    decoder: DecoderLike,
    first: Names,
    second: Names,
    *,
    permutations: int = 9999,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    **options: Any,
) -> tuple[Direction, Direction]:
    """Train on one condition and test on another, and then the reverse.

    The two use the same trials, so they are no replication of each other, and their counts must
    not be added up.

    Parameters
    ----------
    trials, decoder, permutations, seed, rate_hz, jobs
        As in `analyze`. The seed also decides the splits.
    first, second : str or sequence of str
        The conditions.
    **options
        Those of `across_conditions`, such as `pool`.

    Returns
    -------
    (Direction, Direction)
        Each has its ``result``, and a ``corrected_p`` that allows for the other.
    """
    sides = (first, second), (second, first)
    splits = [
        across_conditions(trials, prototypes=train, tests=test, seed=seed, **options)
        for train, test in sides
    ]
    there, back = (
        analyze(
            trials, s, decoder, permutations=permutations, seed=seed, rate_hz=rate_hz, jobs=jobs
        )
        for s in splits
    )
    p_values = [result.permutation.p_value for result in (there, back) if result.permutation]
    corrected = holm(p_values).tolist() or [None, None]
    return Direction(*sides[0], there, corrected[0]), Direction(*sides[1], back, corrected[1])

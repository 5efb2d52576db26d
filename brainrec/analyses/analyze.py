"""One analysis: any decoder on any split, and the statistics of its best rate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brainrec.analyses.analysis import Analysis, HoldOut, searches_of, suited
from brainrec.analyses.cross_validation import CrossValidation
from brainrec.analyses.engine import Progress, predictions
from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import (
    Confirmation,
)
from brainrec.arrays import Ints
from brainrec.data.prepare import Rate
from brainrec.data.trials import Trials
from brainrec.decoders import DecoderLike
from brainrec.decoders.decoder import Patterns
from brainrec.decoders.whitened import Whitened
from brainrec.errors import DesignError, SettingError, check_type
from brainrec.splits.across import across_conditions
from brainrec.splits.split import Split
from brainrec.splits.study import Names
from brainrec.stats.group import holm


def analyze(
    trials: Trials,
    split: Split | None = None,
    decoder: DecoderLike = None,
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
    split : Split, default: ``cross_validated(trials, seed=seed)``
        Of these trials. The default tests every single trial, and holds out whole stimuli for
        `FromStimulus`. `within_subject` and the other
        split functions make Suppes's averaged test samples.
    decoder : Grid, Decoder, scikit-learn classifier, or a list of them, default: ``Whitened()``
        A grid is Suppes's search. A classifier gets single trials as (trial, channel, time), in
        volts, with the baseline subtracted. A list is searched as one, with one p-value.
    permutations : int, default: 9999
        Relabellings for the p-value. 0 only scores.
    seed : int, default: 0
        Decides the relabellings and the folds of the held-out rate. A split that is given has
        its own.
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
    decoder = Whitened() if decoder is None else decoder
    split = suited(trials, split, decoder, seed)
    analysis = analysis_of(
        trials, split, decoder, permutations=permutations, seed=seed, rate_hz=rate_hz
    )
    return analysis.conclude(jobs=jobs, progress=progress)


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
    searches = searches_of(trials, split, decoder, rate_hz)
    if split.chain:
        raise SettingError(
            "predict needs a split that holds trials out. Use analyze(...).predicted."
        )
    return np.concatenate(list(predictions(searches, jobs)))


def analysis_of(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    *,
    permutations: int,
    seed: int,
    rate_hz: Rate = "auto",
) -> Analysis:
    """`analyze` before any work is done."""
    searches = searches_of(trials, split, decoder, rate_hz)
    split.check_test_labels(trials)
    kind = CrossValidation if split.chain else HoldOut
    return kind(trials, searches, permutations=permutations, seed=seed)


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
    frozen = result.decoder_of(result.best).changed(rate_hz="auto")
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

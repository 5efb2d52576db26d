"""Confirming a result on trials that had no part in it."""

from dataclasses import replace

import numpy as np

from brainrec.arrays import Bools, Ints
from brainrec.eeg.prepare import Rate
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials, check_trials
from brainrec.errors import DesignError, check_type
from brainrec.study.analysis import analyze
from brainrec.study.result import Confirmation, Result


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
    """Score the best recipe of an earlier `result` once, on test trials that it did not use."""
    check_trials(trials)
    check_type("result", result, Result, "Give what analyze returned for the earlier trials.")
    frozen = result.best.recipe.grid()
    scored = analyze(
        trials, split, frozen, permutations=permutations, seed=seed, rate_hz=rate_hz, jobs=jobs
    )
    # Earlier prototypes count too: a chance likeness between the sides survives swapping them.
    used = _among(trials.fingerprints(np.concatenate(split.tests)), result._fingerprints)
    if used.any():
        raise DesignError(
            f"{used.sum():,} of the {len(used):,} test trials helped to choose this recipe, so"
            " noise alone could confirm it. Give new trials, or report result.confirmation, which"
            " chooses on half of the test samples and scores on the others."
        )
    test = scored.permutation
    return replace(scored.confirmation, p_value=test.p_value if test else None)


def _among(new: Ints, earlier: Ints) -> Bools:
    """Trials that match in most channels, of the fewer that either reading has."""
    matches = np.count_nonzero(np.isin(new, earlier) & (new != 0), axis=1)
    channels = np.minimum(np.count_nonzero(new, axis=1), np.count_nonzero(earlier, axis=1).max())
    return matches > channels / 2

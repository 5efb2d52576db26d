"""Confirming a result on trials that had no part in it, and a group on distinct people."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from brainrec.eeg.identity import Signatures, find_originals, join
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
    used = result.signatures.knows(trials)[np.concatenate(split.tests)]
    if used.any():
        raise DesignError(
            f"{used.sum():,} of the {len(used):,} test trials helped to choose this recipe, so"
            " noise alone could confirm it. Give new trials, or report result.confirmation, which"
            " chooses on half of the test samples and scores on the others."
        )
    test = scored.permutation
    return replace(scored.confirmation, p_value=test.p_value if test else None)


def copied_subjects(signatures: Mapping[str, Signatures]) -> dict[str, DesignError]:
    """Why an analysis of a group must go, for each that repeats the trials of an earlier one.

    `signatures` has those of each analysis, by its name.
    """
    names, sets = list(signatures), list(signatures.values())
    owners = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
    firsts = owners[find_originals(join(sets), owners)]
    shared = Counter(zip(owners[firsts < owners], firsts[firsts < owners], strict=True))
    return {
        names[later]: DesignError(
            f"{count:,} trials of {names[later]!r} hold the same samples as trials of"
            f" {names[earlier]!r}, or a processed version of them, so the two are not independent"
            " subjects. Check whose recordings they are, and leave out the copy."
        )
        for (later, earlier), count in shared.items()
    }

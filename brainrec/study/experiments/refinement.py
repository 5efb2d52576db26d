"""A finer search around the best recipes. It follows the labels, so it tests nothing."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from brainrec.arrays import Ints
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.errors import SettingError
from brainrec.search.counts import counts_of
from brainrec.search.predict import Search
from brainrec.search.refine import finer_grid
from brainrec.study.result import Best, Result


class Setting(NamedTuple):
    name: str
    default: int
    least: int
    most: int

    def check(self, value: int) -> None:
        if not (isinstance(value, Integral) and self.least <= value <= self.most):
            raise SettingError(
                f"{self.name} is {value!r}. Give a whole number from {self.least} to {self.most}."
            )


AROUND = Setting("around", 5, 1, 1000)
FACTOR = Setting("factor", 2, 2, 10)
ROUNDS = Setting("rounds", 2, 1, 20)
NOTE = (
    "Exploratory: the finer grids were placed by looking at the labels, so the refined rate is more"
    " optimistic still. The p-value and the held-out rate remain those of the coarse grid."
)


@dataclass(frozen=True)
class Round:
    recipes: int
    correct: int


@dataclass(frozen=True, kw_only=True)
class Refinement:
    """`p_value` is the coarse grid's. `recipes` counts those searched in refining.

    `best` is the coarse best unless a finer recipe beat it; its `index` and `tied` then refer to
    the round that found it.
    """

    best: Best
    coarse: Best
    p_value: float | None
    recipes: int
    rounds: tuple[Round, ...]
    exploratory: bool = True
    note: str = NOTE


def refine(
    trials: Trials,
    split: Split,
    result: Result,
    *,
    around: int = AROUND.default,
    factor: int = FACTOR.default,
    rounds: int = ROUNDS.default,
    jobs: int | None = None,
) -> Refinement:
    """Search around the `around` best recipes of `result`, in steps `factor` times as fine.

    Each further round does the same to the round before.
    """
    AROUND.check(around)
    FACTOR.check(factor)
    ROUNDS.check(rounds)
    if not np.array_equal(split.test_labels, result.test_labels):
        raise SettingError("The result is of another split. Give the one that was analysed.")
    search, counts = Search(trials, split, result.grids, result.rate_hz), result.counts
    best, done = result.best, []
    for _ in range(rounds):
        grids = dict.fromkeys(finer_grid(search, k, factor) for k in _leaders(counts, around))
        search = Search(trials, split, list(grids), result.rate_hz)
        counts = counts_of(search, jobs)
        index, correct = int(counts.argmax()), int(counts.max())
        done.append(Round(len(counts), correct))
        if correct > best.correct:
            best = Best(
                **vars(search.recipe(index)),
                correct=correct,
                rate=correct / result.tests,
                tied=len({search.recipe(k) for k in np.flatnonzero(counts == correct).tolist()}),
                index=index,
            )
    return Refinement(
        best=best,
        coarse=result.best,
        p_value=result.permutation.p_value if result.permutation else None,
        recipes=sum(each.recipes for each in done),
        rounds=tuple(done),
    )


def _leaders(counts: Ints, most: int) -> list[int]:
    """The best recipes' positions; of equals, the first in grid order."""
    return np.argsort(-counts, kind="stable")[:most].tolist()

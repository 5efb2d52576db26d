"""What one analysis found."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from brainrec.arrays import Ints
from brainrec.eeg.identity import Signatures
from brainrec.eeg.split import Split
from brainrec.search.fits import Fits
from brainrec.search.grid import Grid, Recipe
from brainrec.search.surface import surface
from brainrec.stats.beta import BetaFit
from brainrec.stats.extreme import Extreme
from brainrec.stats.held_out import HeldOut
from brainrec.stats.permutation import PermutationTest
from brainrec.wording import fixed_percent, interval, p_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Best(Recipe):
    """The first in grid order of the `tied` recipes that scored highest. Its rate is optimistic."""

    correct: int
    rate: float
    tied: int
    index: int

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{field.name: getattr(self, field.name) for field in fields(Recipe)})


@dataclass(frozen=True)
class GridOutcome:
    """One grid of a list. Its rates are as if it were searched alone; the p-value covers all."""

    recipes: int
    best: Best
    held_out: HeldOut


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """A recipe chosen on half of the test samples, and scored once on the untouched others.

    A grid of one recipe is scored on all. `p_value` comes from relabelling the untouched ones, and
    `binomial` says whether they are independent, as a Bayes factor needs.
    """

    recipe: Recipe
    correct: int
    tests: int
    rate: float
    low: float
    high: float
    chance: float
    p_value: float | None
    binomial: bool


@dataclass(frozen=True)
class Bound:
    """A proven upper limit on the permutation p, for p below what sampling can resolve."""

    log10_p: float


@dataclass(frozen=True, kw_only=True)
class SplitSummary:
    """How the trials were used. The pairs are the fewest and the most trials in one average."""

    kind: str
    scheme: str
    prototype_trials: int
    test_trials: int
    trials_per_prototype: tuple[int, int]
    trials_per_test: tuple[int, int]
    left_out: tuple[str, ...]
    order_checked: bool

    @classmethod
    def of(cls, split: Split) -> SplitSummary:
        prototypes = [len(rows) for fold in split.folds for rows in fold.prototypes]
        tests = [len(rows) for rows in split.tests]
        return cls(
            kind=split.kind,
            scheme=split.scheme,
            prototype_trials=sum(prototypes),
            test_trials=sum(tests),
            trials_per_prototype=(min(prototypes), max(prototypes)),
            trials_per_test=(min(tests), max(tests)),
            left_out=split.left_out,
            order_checked=split.order_checked,
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Report `held_out` for how well, and `permutation.p_value` for whether it could be luck.

    `counts` has each recipe's number correct, in grid order. `predicted` is the best recipe's
    class for each test sample, or -1 for a tie; it and `test_labels` index `class_names`.
    `also` has a test for each further set of relabellings that was asked for.
    """

    classes: int
    tests: int
    recipes: int
    class_names: tuple[str, ...]
    rate_hz: float
    chance: float
    split: SplitSummary
    confounded: str | None
    best: Best
    held_out: HeldOut
    by_grid: tuple[GridOutcome, ...]
    confirmation: Confirmation
    permutation: PermutationTest | None
    also: tuple[PermutationTest, ...]
    extreme: Extreme
    beta: BetaFit | None
    bound: Bound | None
    fits: Fits
    predicted: Ints
    test_labels: Ints
    grids: tuple[Grid, ...]
    counts: Ints
    notices: tuple[str, ...]
    signatures: Signatures  # Of the trials used, which therefore cannot confirm it.

    @cached_property
    def surface(self) -> pd.DataFrame:
        """One row per recipe: its axes, and `correct`."""
        return surface(self.grids, self.counts)

    @cached_property
    def confusion(self) -> Ints:
        """Test samples by (true class, predicted class) under the best recipe, without ties."""
        table = np.zeros((self.classes, self.classes), int)
        decided = self.predicted >= 0
        np.add.at(table, (self.test_labels[decided], self.predicted[decided]), 1)
        return table

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        best, held_out = self.best, self.held_out
        recipe = {name: value for name, value in vars(best.recipe).items() if value is not None}
        p = p_text(self.permutation.p_value) if self.permutation else "not computed"
        rows = [
            *([("CONFOUNDED", self.confounded)] if self.confounded else []),
            (
                "Held-out rate",
                f"{fixed_percent(held_out.rate, self.chance)}"
                f" (95%: {interval(held_out.low, held_out.high)})",
            ),
            ("Chance", f"{fixed_percent(self.chance, held_out.rate)} ({self.classes:,} classes)"),
            (
                "Best rate",
                f"{best.rate:.1%} ({best.correct} of {self.tests}; recipes: {self.recipes:,})",
            ),
            ("Permutation p", p),
            ("Best recipe", ", ".join(f"{name} = {value}" for name, value in recipe.items())),
            *(("Notice", notice) for notice in self.notices),
        ]
        # Notebooks set text between dollar signs as mathematics, except within these classes.
        table = '<table class="tex2jax_ignore mathjax_ignore">{}</table>'
        row = '<tr><th>{}</th><td style="text-align: left">{}</td></tr>'
        return table.format("".join(row.format(name, escape(text)) for name, text in rows))

    def __repr__(self) -> str:
        p = f", p = {p_text(self.permutation.p_value)}" if self.permutation else ""
        return (
            f"<Result{' (CONFOUNDED)' if self.confounded else ''}: best of {self.recipes:,} recipes"
            f" {self.best.correct} of {self.tests} at {self.best.sensor}, held-out"
            f" {self.held_out.rate:.0%}, chance {self.chance:.0%}{p}>"
        )

"""What one analysis found: the same whether it is live or was loaded from a results folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from brainrec.analyses.maps import Agreement, Distances, Searchlight, TimeCourse
from brainrec.analyses.result_parts import (
    AveragingCurve,
    Best,
    Bound,
    Confirmation,
    Control,
    DecoderOutcome,
    Drawing,
    FeatureReview,
    Fits,
    Measures,
    Partitions,
    Priors,
    Profile,
    Refinement,
    SplitSummary,
    Stability,
)
from brainrec.arrays import Ints
from brainrec.data.identity import Signatures
from brainrec.data.trials import AccountRow
from brainrec.decoders.decoder import Decoder, Patterns
from brainrec.decoders.grid import AXES, Grid
from brainrec.decoders.suppes import Suppes
from brainrec.errors import SettingError, check_type
from brainrec.records import to_json, with_arrays
from brainrec.stats.bayes import BayesFactors, bayes_factors
from brainrec.stats.extreme import BetaFit, Extreme, extreme_distribution, extreme_statistic
from brainrec.stats.held_out import HeldOut
from brainrec.stats.permutation import PermutationTest
from brainrec.wording import p_text, percent

if TYPE_CHECKING:
    import pandas as pd

PROFILED_AXES = ("word_fraction", "lag_s", "max_sd", "sines")
# Keys of results.json that follow from the fields.
DERIVED = ("confusion", "profiles", "bayes")
RECIPE_NUMBERS = np.logspace(0, 7, 22).round().astype(int)


@dataclass(frozen=True, eq=False)
class Surface:
    """One grid of a search, its best recipe, and `counts` by (sensor, max_sd, band, window)."""

    grid: Grid
    best: Best
    counts: Ints

    def profile(self, axis: str, tests: int) -> Profile:
        """The rate along one of `PROFILED_AXES`."""
        grid = self.grid
        # Every axis is a dimension, but for the pairs of s and e, which follow as one.
        names = [name for name in AXES if getattr(grid, name) and name not in ("start_s", "end_s")]
        sizes = [len(getattr(grid, name)) for name in ("sensors", *names)]
        counts = np.moveaxis(self.counts.reshape(*sizes, -1), 1 + names.index(axis), 0)
        counts = counts.reshape(len(counts), -1)
        first_best = grid.recipe(int(self.counts.argmax()))
        values = np.array(getattr(grid, axis))
        others = counts[values == getattr(first_best, axis)].argmax()
        order = values.argsort()
        held, free = counts[order, others] / tests, counts.max(axis=1)[order] / tests
        return Profile(axis, values[order], held, free)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Mapping[str, Any]):
    """What `analyze` or `run` found. Every ``plot_*`` function takes it.

    Report `held_out` for how well, and ``permutation.p_value`` for whether it could be luck. It
    also answers to the keys of results.json, as in ``result["held_out"]["rate"]``. Rates are
    shares from 0 to 1.

    Attributes
    ----------
    held_out : HeldOut
        The ``rate`` on test samples that had no part in choosing the recipe, and its 95% interval
        from ``low`` to ``high``.
    chance : float
        The rate of guessing.
    permutation : PermutationTest or None
        ``p_value``, ``p_holm`` over a run's analyses, the ``hypothesis`` tested, and the ``null``.
    best : Best
        The best recipe, with its ``correct``, ``rate`` and ``tied``. The rate is optimistic.
        Where the only grid is that of `beside`, it is that search's: see `searched`.
    by_grid : tuple of DecoderOutcome
        Each grid's or decoder's own rates.
    measures : Measures or None
        Under cross-validation: ``mean_rank``, ``top_k``, ``pairwise`` and ``auc``.
    confirmation, extreme, beta, bound, bayes
        The other statistics: see docs/statistics.md.
    priors : Priors
        Those of `bayes`.
    classes, tests, recipes, trials : int
        How many there are of each.
    class_names : tuple of str
    test_labels, predicted : ndarray of int, shape (test sample,)
        The true classes and the best recipe's answers, as positions in `class_names`; -1 is a tie.
    grids : tuple of Grid or None
        Each decoder's grid, if it has one.
    counts : ndarray of int, shape (recipe,)
        Each recipe's number correct. `surface` has them as a table.
    fits : Fits or None
        The ``best`` and ``worst`` fitting prototype and test sample, if the decoder has prototypes.
    patterns : tuple of Patterns
        Scalp patterns for each fold, if a decoder gives them.
    drawing : Drawing
        One test trial, and where the sensors lie.
    channels : tuple of str
    native_rate_hz, rate_hz : float
        The trials' sampling rate, and the highest that a decoder searched them at.
    epoch_s : (float, float)
        The trials' start and end, in seconds from onset.
    seed : int
    split : SplitSummary
    account : tuple of AccountRow
        How many trials of each class and file were kept, or why not.
    signatures : Signatures or None
        They know the trials used again, which therefore cannot confirm it.
    confounded : str or None
        The cause, if a confounded design was allowed.
    notices : tuple of str
        What to know before reporting it.
    controls, averaging_curve, stability, features, partitions, refinement
        What `run` adds: see `review`, `analyze_partitions` and `refine`.
    beside : Result or None
        A second analysis of the same trials, which `run` shows beside this one. It has a p of its
        own, and is not among those that ``p_holm`` corrects for.
    time_course, generalization, searchlight, distances, agreement
        When and where the classes differ. `run` adds the first, and the others if asked to.
    partitions_are_headline : bool
        Whether `partitions` is the result to report, and the split only illustrates it.
    name, analysis, subject, group, sweep, settings, inputs, files
        Which analysis of a run it is, what ran, and where its files are.
    """

    name: str = "analysis"
    analysis: str | None = None
    subject: str | None = None
    group: str = "analysis"
    sweep: dict[str, str] = field(default_factory=dict)

    classes: int
    tests: int
    recipes: int
    trials: int
    class_names: tuple[str, ...]
    chance: float
    split: SplitSummary
    confounded: str | None
    held_out: HeldOut
    best: Best
    by_grid: tuple[DecoderOutcome, ...]
    permutation: PermutationTest | None
    confirmation: Confirmation
    measures: Measures | None = None
    extreme: Extreme | None = None
    beta: BetaFit | None = None
    bound: Bound | None = None
    priors: Priors = field(default_factory=Priors)
    test_labels: Ints
    predicted: Ints
    grids: tuple[Grid | None, ...]
    counts: Ints
    fits: Fits | None
    patterns: tuple[Patterns, ...]
    drawing: Drawing
    channels: tuple[str, ...]
    native_rate_hz: float
    rate_hz: float
    epoch_s: tuple[float, float]
    account: tuple[AccountRow, ...]
    notices: tuple[str, ...]
    seed: int
    signatures: Signatures | None = None

    controls: tuple[Control, ...] = ()
    averaging_curve: AveragingCurve | None = None
    stability: Stability | None = None
    features: FeatureReview | None = None
    beside: Result | None = None
    partitions: Partitions | None = None
    partitions_are_headline: bool = False
    refinement: Refinement | None = None
    time_course: TimeCourse | None = None
    generalization: TimeCourse | None = None
    searchlight: Searchlight | None = None
    distances: Distances | None = None
    agreement: Agreement | None = None
    settings: dict[str, Any] | None = None
    inputs: tuple[str, ...] = ()
    files: dict[str, Any] = field(default_factory=dict)

    _decoders: Any = None  # The objects that were searched. A stored result has only their grids.

    def with_beside(self, second: Result) -> Result:
        joined = replace(self, beside=second)
        return replace(joined, best=joined.searched.best)

    @property
    def searched(self) -> Result:
        """The result that `best` and `surface` are of: `beside`, if only that searched a grid."""
        if self.beside and any(self.beside.grids) and not any(self.grids):
            return self.beside
        return self

    @property
    def own_best(self) -> Best:
        """The best of this analysis's own recipes, whatever lies beside it."""
        if self.searched is self:
            return self.best
        return max((each.best for each in self.by_grid), key=lambda best: best.correct)

    @property
    def decoders(self) -> tuple[Decoder, ...]:
        """What was searched, each at the rate that it was searched at."""
        if self._decoders:
            return tuple(self._decoders)
        if None in self.grids:
            raise SettingError(
                "A stored result keeps no decoder but a grid. Give what analyze returned."
            )
        pairs = zip(self.grids, self.by_grid, strict=True)
        return tuple(Suppes(grid=grid, rate_hz=own.rate_hz) for grid, own in pairs if grid)

    def decoder_of(self, best: Best) -> Decoder:
        """The decoder of one recipe alone: that of `best`, or of an entry of `by_grid`."""
        if self.searched is not self and best == self.best:
            return self.searched.decoder_of(best)
        index = best.index
        for decoder in self.decoders:
            if index < decoder.recipes:
                break
            index -= decoder.recipes
        return decoder.select(index)

    @cached_property
    def surfaces(self) -> tuple[Surface, ...]:
        """The counts of each decoder of `searched` that has a grid."""
        searched = self.searched
        each = zip(searched.grids, searched.by_grid, searched._counts_by_decoder, strict=True)
        return tuple(
            Surface(grid, outcome.best, counts.reshape(grid.shape))
            for grid, outcome, counts in each
            if grid
        )

    @cached_property
    def surface(self) -> pd.DataFrame:
        """One row for each recipe of `searched`: its axes, and ``correct``."""
        return self.searched.recipe_table(np.arange(self.searched.recipes))

    def recipe_table(self, positions: Ints) -> pd.DataFrame:
        """Its own recipes at these positions, which must ascend."""
        import pandas as pd

        table = pd.concat(map(pd.DataFrame, self.recipe_columns(positions)), ignore_index=True)
        return table.assign(correct=self.counts[positions].astype(int))

    def recipe_columns(self, positions: Ints) -> list[dict[str, Any]]:
        """Each decoder's part of `recipe_table`, but for ``correct``."""
        tables, first = [], 0
        for grid, outcome in zip(self.grids, self.by_grid, strict=True):
            own = (
                positions[slice(*positions.searchsorted([first, first + outcome.recipes]))] - first
            )
            best = outcome.best
            # Without a grid, a stored result knows only the best recipe.
            is_best = own == best.index - first
            named = {
                "sensor": [best.sensor if known else None for known in is_best],
                "decoder": [best.decoder if known else None for known in is_best],
            }
            tables.append(grid.columns(own) if grid else named)
            first += outcome.recipes
        return tables

    @cached_property
    def confusion(self) -> Ints:
        """Test samples by (true class, predicted class) under the best recipe, without ties."""
        table = np.zeros((self.classes, self.classes), int)
        decided = self.predicted >= 0
        np.add.at(table, (self.test_labels[decided], self.predicted[decided]), 1)
        return table

    @cached_property
    def profiles(self) -> tuple[Profile, ...]:
        """The rate along each axis that one of the paper's variations adds, grid after grid."""
        return tuple(
            surface.profile(axis, self.searched.tests)
            for surface in self.surfaces
            for axis in PROFILED_AXES
            if len(getattr(surface.grid, axis)) > 1
        )

    @cached_property
    def bayes(self) -> BayesFactors | None:
        """Bayes factors from the confirmation's count, if its test samples are independent."""
        once = self.confirmation
        if not (once.binomial and once.tests):
            return None
        return bayes_factors(once.correct, once.tests, once.chance, **asdict(self.priors))

    @property
    def failed_controls(self) -> tuple[Control, ...]:
        return tuple(control for control in self.controls if control.failed)

    @cached_property
    def _null_curves(self) -> dict[str, Any]:
        """The best count that guessing reaches: among these recipes, and among other numbers."""
        recipes = np.unique([*RECIPE_NUMBERS, self.recipes])
        each = [extreme_statistic(0, self.tests, self.chance, int(number)) for number in recipes]
        return {
            "extreme_distribution": extreme_distribution(self.tests, self.chance, self.recipes),
            "null_by_recipes": {
                "recipes": recipes,
                "mean": np.array([extreme.mean for extreme in each]),
                "sd": np.array([extreme.sd for extreme in each]),
            },
        }

    def without_counts(self) -> Result:
        """An outline, small enough that those of a whole run fit in memory."""
        beside = self.beside and self.beside.without_counts()
        return replace(self, counts=np.zeros(0, self.counts.dtype), beside=beside)

    @property
    def _counts_by_decoder(self) -> list[Ints]:
        return np.split(self.counts, np.cumsum([each.recipes for each in self.by_grid])[:-1])

    def __iter__(self) -> Iterator[str]:
        yield from (each.name for each in fields(self) if not each.name.startswith("_"))
        yield from DERIVED

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __getitem__(self, key: str) -> Any:
        """The value as results.json has it, with NumPy arrays in place of ``{"array": ...}``."""
        if key not in iter(self):
            raise KeyError(key)
        arrays: dict[str, Any] = {}
        value = vars(self.drawing) | self._null_curves if key == "drawing" else getattr(self, key)
        return with_arrays(to_json(value, arrays, (key,)), arrays)

    # A mapping compares its values, which arrays do not allow.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        p = f", p = {p_text(self.permutation.p_value)}" if self.permutation else ""
        best = self.own_best
        found = f"{best.correct} of {self.tests} at {best.sensor}"
        if self.recipes > 1:
            found = f"best of {self.recipes:,} recipes {found}"
        return (
            f"<Result{' (CONFOUNDED)' if self.confounded else ''}: {found}, held-out"
            f" {percent(self.held_out.rate, self.chance)}, chance {percent(self.chance)}{p}>"
        )

    def _repr_html_(self) -> str:
        """What a notebook shows. The wording is the report's, which lies above this module."""
        import brainrec

        return brainrec.summarize(self).html()


def check_result(given: object) -> None:
    remedy = "Give what analyze returned, or load_results(folder).analysis()."
    check_type("result", given, Result, remedy)


def profiles(result: Result) -> tuple[Profile, ...]:
    """The rate along each axis that one of the paper's variations adds to a grid.

    Parameters
    ----------
    result : Result

    Returns
    -------
    tuple of Profile
        One for each of `word_fraction`, `lag_s`, `max_sd` and `sines` that has several values,
        grid after grid. Each has the ``axis``, its ``values``, the ``rate`` at the best recipe's
        other axes, and the ``best_rate`` over those.
    """
    check_result(result)
    return result.profiles

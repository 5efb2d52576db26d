"""Which figures stand for an analysis, and what may be concluded from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import (
    Best,
    Control,
    Partitions,
)
from brainrec.stats.permutation import LEVEL
from brainrec.wording import (
    MISSING,
    counted,
    fixed_percent,
    p_text,
    percent,
)

CONFOUNDED = "The design is confounded, so these figures do not show recognition."
NOT_TESTED = "No permutation test was run, so luck has not been ruled out."
COLUMNS = "Analysis", "Held-out", "Best", "Chance", "p", "Holm's p", "Best sensor"


def headline_partitions(result: Result) -> Partitions | None:
    """Its partitions, if they are the result. Its own figures are then of just one of them."""
    return result.partitions if result.partitions_are_headline else None


@dataclass(frozen=True, kw_only=True)
class Headline:
    """The figures that stand for one analysis.

    A mean over partitions has no interval or recipe, and cross-validation has no best rate.
    """

    name: str
    rate: float
    low: float | None = None
    high: float | None = None
    best_rate: float | None = None
    best: Best | None = None
    chance: float
    p_value: float | None
    p_holm: float | None
    smallest_p: float = 0
    confounded: str | None
    failed_controls: tuple[Control, ...]

    @classmethod
    def of(cls, result: Result) -> Headline:
        if partitions := headline_partitions(result):
            return cls.of_partitions(result, partitions)
        return cls.of_split(result)

    @classmethod
    def of_split(cls, result: Result) -> Headline:
        test = result.permutation
        best = None if result.split.cross_validated else result.own_best
        return cls(
            name=result.name,
            rate=result.held_out.rate,
            low=result.held_out.low,
            high=result.held_out.high,
            best_rate=best.rate if best else None,
            best=best,
            chance=result.chance,
            p_value=test.p_value if test else None,
            p_holm=test.p_holm if test else None,
            smallest_p=test.smallest_p if test else 0,
            confounded=result.confounded,
            failed_controls=result.failed_controls,
        )

    @classmethod
    def of_partitions(cls, result: Result, partitions: Partitions) -> Headline:
        return cls(
            name=result.name,
            rate=partitions.mean_held_out_rate,
            best_rate=partitions.mean_rate,
            chance=partitions.chance,
            p_value=partitions.p_value,
            p_holm=partitions.p_holm,
            smallest_p=partitions.permutation.smallest_p if partitions.permutation else 0,
            confounded=partitions.confounded or result.confounded,
            failed_controls=result.failed_controls,
        )

    @property
    def significant(self) -> bool:
        """After correction for the search, and for the run's other analyses."""
        return self.p_holm is not None and self.p_holm <= LEVEL

    @property
    def recognised(self) -> bool:
        return self.significant and not (self.confounded or self.failed_controls)

    def row(self) -> tuple[str, ...]:
        """Its cells under `COLUMNS`."""
        sensor = self.best.sensor if self.best else MISSING
        return (
            f"{self.name}  {flags_of([self])}".rstrip(),
            fixed_percent(self.rate, self.chance),
            MISSING if self.best_rate is None else fixed_percent(self.best_rate, self.chance),
            fixed_percent(self.chance, self.rate),
            *(MISSING if p is None else p_text(p) for p in (self.p_value, self.p_holm)),
            "(mean over partitions)" if self.low is None else sensor,
        )

    def verdict(self, classes: int) -> str:
        if self.confounded:
            return CONFOUNDED
        if self.p_value is None:
            return NOT_TESTED
        p = f"p = {p_text(self.p_value)}"
        if self.smallest_p > LEVEL:
            return (
                f"This design is too small to tell recognition from luck: {p}, and no outcome could"
                f" have given less than {p_text(self.smallest_p)}."
            )
        better = f"recognised better than luck allows: {against_chance(self.rate, self.chance)}"
        if self.p_value > LEVEL:
            return f"The {classes:,} classes were not {better}, {p}."
        if self.p_holm and self.p_holm > self.p_value:
            p = f"Holm's p = {p_text(self.p_holm)}"
        if not self.significant:
            return f"Significant alone, but not after allowing for the run's other analyses: {p}."
        if self.failed_controls:
            failed = counted(len(self.failed_controls), "control")
            return f"Recognition is not established: the classes differ, but {failed} failed."
        return f"The {classes:,} classes were {better}, {p}."


def against_chance(rate: float, chance: float) -> str:
    return f"{percent(rate, chance)} correct where chance is {percent(chance, rate)}"


def flags_of(headlines: Sequence[Headline]) -> str:
    flags = ["CONFOUNDED"] if any(each.confounded for each in headlines) else []
    if failed := dict.fromkeys(c.name for each in headlines for c in each.failed_controls):
        flags.append(f"FAILED CONTROL: {', '.join(failed)}")
    return "; ".join(flags)

"""What every control shares: the search on other input, and the form of its answer."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from brainrec.eeg.prepare import Rate
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.search.grid import Grids
from brainrec.stats.permutation import LEVEL
from brainrec.study.analysis import analyze
from brainrec.study.result import Result
from brainrec.wording import p_text, percent

PERMUTATIONS = 1999


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One search on a control's input. `p_value` covers all of its recipes."""

    sensor: str
    recipes: int
    best_rate: float
    held_out_rate: float
    chance: float
    p_value: float
    smallest_p: float


@dataclass(frozen=True, kw_only=True)
class Control:
    """`probe` is the search on what should not tell classes apart, and `beyond` on what is left.

    `p_corrected` is the probe's p times the number of controls. None fails unless that is 0.05 or
    less, so on data without class information any fails at most one time in 20.
    """

    name: str
    status: Literal["passed", "failed", "undecided", "not made"]
    finding: str
    p_corrected: float | None = None
    probe: Probe | None = None
    beyond: Probe | None = None
    failed: bool = field(init=False)
    ran: bool = field(init=False)

    def __post_init__(self) -> None:
        vars(self).update(failed=self.status == "failed", ran=self.status != "not made")

    @classmethod
    def not_made(cls, name: str, reason: str) -> Self:
        return cls(name=name, status="not made", finding=f"Could not be made: {reason}")


@dataclass(frozen=True)
class Engine:
    """The options of a control's searches."""

    permutations: int
    seed: int
    rate_hz: Rate
    jobs: int | None

    def analyze(self, trials: Trials, split: Split, grids: Grids) -> Result:
        if split.scheme == "trials":  # A search for each relabelling would dwarf the main one.
            across = split.kind.startswith("across")
            split = replace(split, scheme="classes" if across else "samples")
        return analyze(trials, split, grids, **vars(self))

    def probe(self, trials: Trials, split: Split, grids: Grids) -> Probe:
        result = self.analyze(trials, split, grids)
        test = result.permutation
        return Probe(
            sensor=result.best.sensor,
            recipes=result.recipes,
            best_rate=result.best.rate,
            held_out_rate=result.held_out.rate,
            chance=result.chance,
            p_value=test.p_value if test else 1.0,
            smallest_p=test.smallest_p if test else 1.0,
        )


def corrected(probe: Probe, among: int) -> float:
    return min(1.0, among * probe.p_value)


def out_of_reach(probe: Probe, among: int) -> bool:
    return among * probe.smallest_p > LEVEL


def figures(probe: Probe, among: int) -> str:
    return (
        f"held-out {percent(probe.held_out_rate, probe.chance)},"
        f" chance {percent(probe.chance, probe.held_out_rate)},"
        f" corrected p = {p_text(corrected(probe, among))}"
    )

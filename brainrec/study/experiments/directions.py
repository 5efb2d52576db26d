"""Recognition across two conditions, in both directions."""

from dataclasses import dataclass
from typing import Any

from brainrec.eeg.prepare import Rate
from brainrec.eeg.splitting.kinds import across_conditions
from brainrec.eeg.splitting.study import Names
from brainrec.eeg.trials import Trials
from brainrec.search.grid import Grids
from brainrec.stats.group import holm
from brainrec.study.analysis import analyze
from brainrec.study.result import Result


@dataclass(frozen=True, eq=False)
class Direction:
    """`corrected_p` allows for the other direction (Holm's method); None without permutations."""

    prototypes: Names
    tests: Names
    result: Result
    corrected_p: float | None


def both_directions(
    trials: Trials,
    grid: Grids,
    first: Names,
    second: Names,
    *,
    permutations: int = 9999,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    **options: Any,
) -> tuple[Direction, Direction]:
    """Prototypes from the `first` condition and tests from the `second`, and then the reverse.

    The two use the same trials, so they are no replication of each other, and their counts must
    not be added up. `options` are those of `across_conditions`, such as `pool`.
    """
    sides = (first, second), (second, first)
    splits = [
        across_conditions(trials, prototypes=ours, tests=theirs, seed=seed, **options)
        for ours, theirs in sides
    ]
    there, back = (
        analyze(trials, s, grid, permutations=permutations, seed=seed, rate_hz=rate_hz, jobs=jobs)
        for s in splits
    )
    p_values = [result.permutation.p_value for result in (there, back) if result.permutation]
    corrected = holm(p_values).tolist() or [None, None]
    return Direction(*sides[0], there, corrected[0]), Direction(*sides[1], back, corrected[1])

"""Power measured by analysing simulated studies, where the formulas' assumptions are too crude."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from brainrec.analyses.analyze import analyze
from brainrec.analyses.result import Result
from brainrec.decoders import DecoderLike
from brainrec.decoders.default_grids import GridLimits, grid_within
from brainrec.decoders.grid import Grid
from brainrec.errors import DesignError, SettingError
from brainrec.simulate import Simulation, simulate_trials
from brainrec.splits.within import within_subject
from brainrec.stats.binomial import check_count, check_probability

PerClass = int | Literal["auto"]


@dataclass(frozen=True, kw_only=True)
class SimulatedPower:
    """The share of simulated studies that were significant, with its exact 95% interval.

    A study whose design was `refused` counts as not significant. The rates are means.
    """

    trials: int | tuple[int, ...]
    tests: int
    recipes: int
    studies: int
    refused: int
    power: float
    low: float
    high: float
    best_rate: float
    held_out_rate: float


def simulated_power(
    simulation: Simulation,
    grid: DecoderLike | None = None,
    *,
    studies: int = 100,
    tests_per_class: PerClass = "auto",
    alpha: float = 0.05,
    jobs: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> SimulatedPower:
    """Simulate, split within subject and analyse `studies` times, each from a seed of its own.

    Parameters
    ----------
    simulation : Simulation
        Of one subject in one condition.
    grid : Grid, or any decoder that `analyze` takes, default: the paper's method's default grid
    studies : int, default: 100
    tests_per_class : int or "auto", default: "auto"
        As in `within_subject`.
    alpha : float, default: 0.05
        The level at which a study counts as significant.
    jobs : int, default: every core that the process may use
    progress : callable, optional
        Called with 1 after each study.

    Returns
    -------
    SimulatedPower
        The ``power`` as a share of the studies, with its 95% interval from ``low`` to ``high``.
    """
    from scipy.stats import binomtest

    check_count("studies", studies, 1, 10**5)
    check_probability("alpha", alpha)
    if simulation.subjects > 1 or len(simulation.condition_names) > 1:
        raise SettingError("Power is simulated for one subject in one condition. Set no more.")
    if alpha < 1e-4:
        raise SettingError(f"alpha is {alpha}. Simulation needs 0.0001 or more; use the formulas.")
    grid = planning_grid(simulation) if grid is None else grid
    outcomes = []
    for seed in np.random.SeedSequence(simulation.seed).generate_state(studies).tolist():
        try:
            result = _analyse(replace(simulation, seed=seed), grid, tests_per_class, alpha, jobs)
        except DesignError as error:
            refusal = error
        else:
            assert result.permutation is not None
            significant = result.permutation.p_value <= alpha
            outcomes.append((significant, result.best.rate, result.held_out.rate))
        if progress:
            progress(1)
    if not outcomes:
        raise refusal
    found, best_rates, held_out_rates = np.array(outcomes, float).T
    interval = binomtest(int(found.sum()), studies).proportion_ci()
    return SimulatedPower(
        trials=simulation.trials,
        tests=result.tests,
        recipes=result.recipes,
        studies=studies,
        refused=studies - len(outcomes),
        power=float(found.sum()) / studies,
        low=float(interval.low),
        high=float(interval.high),
        best_rate=float(best_rates.mean()),
        held_out_rate=float(held_out_rates.mean()),
    )


def planning_grid(simulation: Simulation, axes: Mapping[str, Any] | None = None) -> Grid:
    """A config's grid for the simulated recordings, with its defaults for the axes not given."""
    kinds = ("eeg",) * len(simulation.channels)
    limits = GridLimits(simulation.channels, kinds, simulation.rate_hz, simulation.epoch_s)
    return grid_within(axes or {}, limits)


def _analyse(
    simulation: Simulation,
    grid: DecoderLike,
    tests_per_class: PerClass,
    alpha: float,
    jobs: int | None,
) -> Result:
    trials, seed = simulate_trials(simulation), simulation.seed
    split = within_subject(trials, tests_per_class=tests_per_class, seed=seed)
    # Enough that sampling the relabellings costs almost no power.
    permutations = round(50 / alpha) - 1
    return analyze(trials, split, grid, permutations=permutations, seed=seed, jobs=jobs)

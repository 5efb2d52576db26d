"""Power measured by analysing simulated studies, where the formulas' assumptions are too crude."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from brainrec.eeg.simulate import Simulation, simulate_trials
from brainrec.eeg.splitting.kinds import within_subject
from brainrec.errors import DesignError, SettingError
from brainrec.search.grid import Grid, Grids
from brainrec.stats.checks import check_count, check_probability
from brainrec.study.analysis import analyze
from brainrec.study.config.grid import GridConfig, Layout
from brainrec.study.result import Result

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
    grid: Grids | None = None,
    *,
    studies: int = 100,
    tests_per_class: PerClass = "auto",
    alpha: float = 0.05,
    jobs: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> SimulatedPower:
    """Simulate, split within subject and analyse `studies` times, each from a seed of its own.

    Without a grid, `planning_grid` is searched. `progress(1)` is called after each study.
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


def planning_grid(simulation: Simulation, axes: GridConfig | None = None) -> Grid:
    """A config's grid for the simulated recordings, with its defaults for the axes not given."""
    kinds = ("eeg",) * len(simulation.channels)
    layout = Layout(simulation.channels, kinds, simulation.rate_hz, simulation.epoch_s)
    return (axes or GridConfig()).grid(layout)


def _analyse(
    simulation: Simulation, grid: Grids, tests_per_class: PerClass, alpha: float, jobs: int | None
) -> Result:
    trials, seed = simulate_trials(simulation), simulation.seed
    split = within_subject(trials, tests_per_class=tests_per_class, seed=seed)
    # Enough that sampling the relabellings costs almost no power.
    permutations = round(50 / alpha) - 1
    return analyze(trials, split, grid, permutations=permutations, seed=seed, jobs=jobs)

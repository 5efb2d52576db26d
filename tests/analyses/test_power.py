from dataclasses import replace

import numpy as np
import pytest

from brainrec.analyses.analyze import analyze
from brainrec.analyses.power import planning_grid, simulated_power
from brainrec.decoders.grid import Grid
from brainrec.errors import DesignError, SettingError
from brainrec.simulate import Simulation, simulate_trials
from brainrec.splits.within import within_subject
from brainrec.stats.planning import plan_study

SMALL = Simulation(classes=8, trials=8, rate_hz=100, epoch_s=(-0.2, 1), channels=("C4", "T6"))
GRID = Grid(sensors=["C4-T6"], low_hz=[1, 2], width_hz=[8], start_s=[0], end_s=[0.7, 1])


def test_power_rises_from_the_level_to_certainty_with_the_signal():
    null, weak, strong = (
        simulated_power(replace(SMALL, signal=signal), GRID, studies=30, jobs=1)
        for signal in (0, 0.5, 5)
    )
    assert null.low <= 0.05
    assert null.power < weak.power < strong.power == 1
    assert strong.low == pytest.approx(0.025 ** (1 / 30))
    assert null.best_rate > null.held_out_rate


def test_seeded_and_reported_study_by_study():
    steps = []
    first = simulated_power(SMALL, studies=2, tests_per_class=2, jobs=1, progress=steps.append)
    assert first == simulated_power(SMALL, studies=2, tests_per_class=2, jobs=1)
    assert (steps, first.tests) == ([1, 1], 16)


def test_a_design_that_is_always_refused_is_refused():
    with pytest.raises(DesignError):
        simulated_power(replace(SMALL, order="blocks"), GRID, studies=2, jobs=1)


@pytest.mark.parametrize("wrong", [{"studies": 0}, {"alpha": 1e-9}], ids=str)
def test_nonsense_is_refused_by_name(wrong):
    with pytest.raises(SettingError, match=f"^{next(iter(wrong))} is"):
        simulated_power(SMALL, GRID, **wrong)


@pytest.mark.parametrize(("classes", "trials"), [(2, 40), (8, 8), (24, 4)])
def test_the_planned_count_is_near_what_the_permutation_test_needs(classes, trials):
    simulation = Simulation(
        classes=classes, trials=trials, signal=0, rate_hz=100, epoch_s=(-0.2, 1)
    )
    recorded = simulate_trials(simulation)
    split = within_subject(recorded, tests_per_class=trials // 2)
    result = analyze(recorded, split, planning_grid(simulation), jobs=1)
    needed = np.quantile(result.permutation.null, 0.95, method="higher") + 1
    plan = plan_study(classes=classes, tests_per_class=trials // 2, recipes=result.recipes)
    assert abs(plan.count_needed - needed) <= 2
    assert needed <= plan.count_proven

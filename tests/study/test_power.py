from dataclasses import replace

import pytest

from brainrec.eeg.simulate import Simulation
from brainrec.errors import DesignError, SettingError
from brainrec.search.grid import Grid
from brainrec.study.power import simulated_power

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

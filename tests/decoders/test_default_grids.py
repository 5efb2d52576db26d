import numpy as np
import pytest

from brainrec import Trials
from brainrec.decoders.default_grids import GridLimits, grid_within
from brainrec.decoders.suppes import Suppes


@pytest.mark.parametrize("rate_hz", [64, 100, 128, 250, 1000])
def test_every_default_window_holds_a_sample(rate_hz):
    for end_s in (0.4, 0.8):
        for extra in range(5):  # MNE's epochs include their last sample.
            volts = np.zeros((2, 1, round((0.2 + end_s) * rate_hz) + extra))
            trials = Trials(volts, ["a", "b"], channels=["Cz"], rate_hz=rate_hz, start_s=-0.2)
            grid = grid_within({}, GridLimits(("Cz",), ("eeg",), rate_hz, trials.epoch_s))
            starts, ends = map(
                Suppes(grid=grid).preparer(trials).axis.position, grid.windows.values()
            )
            assert (starts < ends).all()

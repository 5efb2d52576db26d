import numpy as np
import pytest

from brainrec import Trials
from brainrec.data.disk import DiskArray

VOLTS = np.random.default_rng(0).normal(size=(7, 3, 5))


@pytest.fixture
def on_disk():
    array = DiskArray(3, 5)
    array.append(VOLTS[:4])
    array.append(VOLTS[4:])
    return array


@pytest.mark.parametrize(
    "index",
    [
        -1,
        [5, 0, 5],
        np.arange(7) % 2 == 0,
        np.arange(0),
        np.s_[1:6:2, [2, 0], :3],
        np.s_[[3, 1], 2],
        np.s_[2, :, [0, 4]],
        np.s_[..., :2],
        np.ix_([6, 2], [0, 2]),
    ],
)
def test_indexing_equals_an_array_s(on_disk, index):
    np.testing.assert_array_equal(on_disk[index], VOLTS[index], strict=True)


def test_selected_trials_stay_on_disk(on_disk):
    trials = Trials(on_disk, range(7), channels=["a", "b", "c"], rate_hz=1, start_s=0)
    chosen = trials.select([6, 1, 3]).select([True, False, True])
    assert isinstance(chosen.volts, DiskArray)
    np.testing.assert_array_equal(np.asarray(chosen.volts), VOLTS[[6, 3]])

import numpy as np
import pytest

from brainrec import Trials, cross_validated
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


def test_a_copy_is_written_apart(on_disk):
    other, expected = on_disk.select([6, 0, 3]).copy(), VOLTS[[6, 0, 3]]
    other[np.array([2, 0])] = expected[[2, 0]] = -VOLTS[:2]
    np.testing.assert_array_equal(other, expected)
    np.testing.assert_array_equal(on_disk, VOLTS)


def test_trials_on_disk_are_adjusted_like_those_in_memory():
    rng = np.random.default_rng(0)
    labels = rng.permutation(120) % 2
    volts, stored = rng.normal(size=(120, 2, 20)) * (1 + labels)[:, None, None], DiskArray(2, 20)
    stored.append(volts)
    both = [
        Trials(v, labels, channels=["C3", "C4"], rate_hz=20, start_s=0) for v in (stored, volts)
    ]
    split = cross_validated(both[1])
    assert split.adjustments
    np.testing.assert_allclose(*(split.applied_to(each).volts for each in both))

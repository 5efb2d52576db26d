import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from brainrec.analyses.counting import null_maxima


@given(
    seed=st.integers(0, 2**32),
    recipes=st.integers(1, 4200),
    tests=st.integers(1, 70),
    classes=st.integers(1, 40),
)
@example(seed=0, recipes=513, tests=600, classes=1)
@example(seed=0, recipes=64, tests=300, classes=300)
def test_bit_planes_equal_plain_counting(seed, recipes, tests, classes):
    rng = np.random.default_rng(seed)
    predicted = rng.integers(-1, classes, (recipes, tests), np.int16)
    relabelled = rng.integers(0, classes, (20, tests), np.int16)
    relabelled[0] = predicted[-1].clip(0)
    expected = [(predicted == labels).sum(axis=1).max() for labels in relabelled]
    assert null_maxima(predicted, classes, relabelled).tolist() == expected
    floor = (expected + rng.integers(-2, 3, 20)).clip(0)
    assert (null_maxima(predicted, classes, relabelled, floor) == floor.clip(expected)).all()

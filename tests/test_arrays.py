import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from brainrec.arrays import crossed, positions_by

KEYS = st.integers(-3, 3) | st.integers(-(10**9), 10**9)


@given(st.lists(st.tuples(KEYS, KEYS), min_size=1))
def test_pairs_are_numbered_and_grouped_in_their_sorted_order(pairs):
    distinct = sorted(set(pairs))
    numbers = crossed(*np.transpose(pairs))
    assert numbers.tolist() == [distinct.index(pair) for pair in pairs]
    expected = [[k for k, pair in enumerate(pairs) if pair == each] for each in distinct]
    assert [own.tolist() for own in positions_by(numbers)] == expected

"""Short names for array types, and grouping by key."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.str_]


def positions_by(keys: NDArray[Any]) -> list[Ints]:
    """The positions that hold each distinct key, in the keys' sorted order."""
    order = np.argsort(keys, kind="stable")
    in_order = keys[order]
    return list(np.split(order, np.flatnonzero(in_order[1:] != in_order[:-1]) + 1))


def connected(one_end: Ints, other_end: Ints, nodes: int) -> Ints:
    """For each node of a graph, the lowest node that it is connected to."""
    # scipy.sparse.csgraph would do, but takes longer to import than a whole small analysis.
    root = np.arange(nodes)
    while (apart := root[one_end] != root[other_end]).any():
        ends = root[one_end[apart]], root[other_end[apart]]
        np.minimum.at(root, np.maximum(*ends), np.minimum(*ends))
        while (root != root[root]).any():
            root = root[root]
    return root

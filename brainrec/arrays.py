"""Short names for array types, and grouping by key."""

from itertools import pairwise
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

DENSE = 16  # Keys whose range is up to so many times their number are counted, and not sorted.


class _Numbers:
    """Tells pydantic how to read an array back from a stored result."""

    @staticmethod
    def __get_pydantic_core_schema__(*_: Any) -> Any:
        from pydantic_core.core_schema import no_info_plain_validator_function

        return no_info_plain_validator_function(_as_numbers)


def _as_numbers(stored: Any) -> NDArray[Any]:
    array = np.asarray(stored)
    if array.ndim == 0:
        raise ValueError("an array is needed")
    # JSON holds null in place of a number that is not finite.
    return array if array.dtype.kind in "iuf" else array.astype(float)


Floats: TypeAlias = Annotated[NDArray[np.float64], _Numbers]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = Annotated[NDArray[np.integer[Any]], _Numbers]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.str_]


def positions_by(keys: NDArray[Any]) -> list[Ints]:
    """The positions that hold each distinct key, in the keys' sorted order."""
    order = np.argsort(keys, kind="stable")
    in_order = keys[order]
    firsts = np.flatnonzero(in_order[1:] != in_order[:-1]) + 1
    return [order[a:b] for a, b in pairwise([0, *firsts.tolist(), len(order)])]


def even_slices(count: int, parts: int) -> list[slice]:
    """Consecutive slices that cover `count` items, and differ in length by one at most."""
    return [slice(k * count // parts, (k + 1) * count // parts) for k in range(parts)]


def numbered(keys: Ints) -> Ints:
    """Number the distinct keys from 0, in their sorted order."""
    above_least = np.subtract(keys, keys.min(initial=0), dtype=np.intp)
    if above_least.max(initial=0) > DENSE * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.bincount(above_least) > 0).cumsum()[above_least] - 1


def crossed(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of keys from 0."""
    second = numbered(second)
    return numbered(first * (second.max(initial=0) + 1) + second)


def renumber(keys: Ints) -> Ints:
    """Number the distinct keys from 0, in order of first appearance."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def first_of_each(keys: Ints) -> Ints:
    """The position at which each distinct key first appears, in the keys' sorted order."""
    return np.unique(keys, return_index=True)[1]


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


def usual(lengths: NDArray[Any], least_share: float = 0.25) -> float:
    """The length of which the others are multiples, if at least this share have about that."""
    shortest = np.quantile(lengths, least_share, method="lower")
    return float(np.median(lengths[lengths < 1.5 * shortest]))

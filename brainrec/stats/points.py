"""One permutation test of many points, such as times or sensors, corrected by their maximum."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrec.arrays import Floats
from brainrec.stats.permutation import PermutationTest, permutation_test

# A group's test needs each subject's relabellings. Of a large map, fewer are kept.
FEWEST_KEPT, MOST_KEPT, KEPT_VALUES = 199, 999, 2**18
DECIMALS = 4  # Statistics that differ by single precision's rounding are ties.
GROUP_HYPOTHESIS = (
    "The subjects' statistics were summed, and compared with the same sums under their own"
    " relabellings. The null hypothesis is that no subject has an effect at any point."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Tested:
    """Points that were tested together. Without permutations, all of this is None.

    Attributes
    ----------
    p_values : ndarray
        For each point, the share of relabellings whose largest statistic reaches that point's.
    statistics : ndarray
        Each point's statistic.
    permutation : PermutationTest
        The test of the largest statistic, and so of whether there is an effect anywhere.
    null : ndarray, shape (relabelling, ...)
        Each point's statistic under the first 199 to 999 relabellings, for a group's test.
    """

    p_values: Floats | None = None
    statistics: Floats | None = None
    permutation: PermutationTest | None = None
    null: Floats | None = None


def tested(
    blocks: Iterable[Any], shape: tuple[int, ...], *, exhaustive: bool, **description: str
) -> Tested:
    """From consecutive (labelling, point) blocks of statistics, with the true labels first.

    The others must be in random order. The `description` is that of `permutation_test`.

    Two axes are (training time, test time). Relabelling test samples shows an effect only at the
    test time, where even a classifier trained on noise can pick one up. So a pair of times is only
    as significant as the lesser of its two directions.
    """
    kept, maxima = [], -np.inf
    for block in blocks:
        kept.append(block[: 1 + _kept(shape)].astype(np.float32))
        maxima = np.maximum(maxima, block[1:].max(axis=1))
    rows = np.concatenate(kept, axis=1).reshape(-1, *shape)
    statistics = rows[0].astype(float).round(DECIMALS)
    null = np.asarray(maxima, np.float32).astype(float).round(DECIMALS)
    identity = 0 if exhaustive else 1
    compared = np.minimum(statistics, statistics.T)
    reached = len(null) - np.sort(null).searchsorted(compared)
    return Tested(
        p_values=(reached + identity) / (len(null) + identity),
        statistics=statistics,
        permutation=permutation_test(
            float(compared.max()), null, exhaustive=exhaustive, **description
        ),
        null=rows[1:],
    )


def tested_together(members: Sequence[Tested], rng: np.random.Generator) -> Tested:
    """The test of several subjects' summed statistics, at the same points.

    As in `group_permutation`, sampled relabellings are paired by position, since subjects who
    share a list share its accidents. Those that were all listed are drawn at random.
    """
    if any(member.permutation is None for member in members):
        return Tested()
    nulls: list[Any] = [member.null for member in members]
    listed = [m.permutation and m.permutation.exhaustive for m in members]
    shape = nulls[0].shape[1:]
    sampled = [len(null) for null, whole in zip(nulls, listed, strict=True) if not whole]
    count = min(sampled, default=_kept(shape))
    sums = np.zeros((1 + count, *shape), np.float32)
    for member, null, whole in zip(members, nulls, listed, strict=True):
        sums[0] += member.statistics
        sums[1:] += rng.choice(null, count) if whole else null[:count]
    block = sums.reshape(len(sums), -1) / len(members) ** 0.5
    return tested([block], shape, exhaustive=False, statistic="margin", hypothesis=GROUP_HYPOTHESIS)


def _kept(shape: tuple[int, ...]) -> int:
    return int(np.clip(KEPT_VALUES // math.prod(shape), FEWEST_KEPT, MOST_KEPT))

"""The permutation test: which relabellings there are, and where the observed count falls."""

from dataclasses import dataclass
from itertools import combinations
from math import ceil, lgamma, log

import numpy as np

from brainrec.arrays import Ints, positions_by

LEVEL = 0.05
KEYS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Relabellings:
    """`labels` is (relabelling, test sample). If `exhaustive`, it holds each one once."""

    labels: Ints
    exhaustive: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class PermutationTest:
    """`null` holds the best count under each relabelling.

    `remedy` is set where the test could not have reached 0.05, whatever the data.
    """

    p_value: float
    null: Ints
    mean: float
    sd: float
    permutations: int
    exhaustive: bool
    smallest_p: float
    scheme: str
    hypothesis: str
    remedy: str | None


def relabellings(
    labels: Ints,
    strata: Ints,
    *,
    whole_classes: bool,
    count: int,
    rng: np.random.Generator,
    together: Ints | None = None,
) -> Relabellings:
    """Draw `count` relabellings within strata, or list them all if there are no more than that.

    Test samples keep a common label if they share a value of `together` or, with
    `whole_classes`, a class and a stratum.
    """
    if whole_classes:
        together = strata * (int(labels.max()) + 1) + labels
    elif together is None:
        together = np.arange(len(labels))
    _, first, unit = np.unique(together, return_index=True, return_inverse=True)
    unit_labels: Ints = labels[first].astype(np.int16 if labels.max() < 2**15 else np.int32)
    groups = positions_by(strata[first])
    parts = [unit_labels[group] for group in groups]
    # The slack absorbs rounding, and is far less than one relabelling.
    exhaustive = count > 0 and sum(map(_log_arrangements, parts)) <= log(count) + 1e-9
    drawn = _every_one(parts) if exhaustive else [_sample(part, count, rng) for part in parts]
    column = np.argsort(np.concatenate(groups))[unit]
    return Relabellings(np.hstack(drawn).take(column, axis=1), exhaustive)


def permutation_test(
    observed: int,
    null: Ints,
    *,
    exhaustive: bool,
    scheme: str = "samples",
    hypothesis: str = "",
    remedy: str = "Record more trials.",
) -> PermutationTest:
    """The share of relabellings that do as well as the true labels, which count as one of them.

    `remedy` says how the design could have more relabellings.
    """
    identity = 0 if exhaustive else 1
    total = len(null) + identity
    advice = remedy if exhaustive else "Ask for more permutations."
    return PermutationTest(
        p_value=(int(np.count_nonzero(null >= observed)) + identity) / total,
        null=null,
        mean=float(null.mean()),
        sd=float(null.std()),
        permutations=len(null),
        exhaustive=exhaustive,
        smallest_p=1 / total,
        scheme=scheme,
        hypothesis=hypothesis,
        remedy=None
        if 1 / total <= LEVEL
        else f"With {total} labellings to compare, p cannot fall below {1 / total:.3g}, so"
        f" {LEVEL} is out of reach. {advice}",
    )


def _sample(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Sort random keys that carry the labels in their low bits: twice as fast as shuffling."""
    low_bits = np.uint64(2 ** int(labels.max()).bit_length() - 1)
    rows = np.empty((count, len(labels)), labels.dtype)
    step = ceil(KEYS_AT_ONCE / len(labels))
    for start in range(0, count, step):
        block = rows[start : start + step]
        keys = rng.integers(2**64, size=block.shape, dtype=np.uint64)
        keys &= ~low_bits
        keys |= labels.astype(np.uint64)
        keys.sort(axis=1)
        block[:] = keys & low_bits
    return rows


def _log_arrangements(labels: Ints) -> float:
    repeats = np.unique(labels, return_counts=True)[1]
    return lgamma(len(labels) + 1) - sum(lgamma(n + 1) for n in repeats)


def _every_one(strata: list[Ints]) -> list[Ints]:
    """Each stratum's columns in the list of all ways to arrange every stratum."""
    options = [_arrangements(labels) for labels in strata]
    rows = np.arange(np.prod([len(option) for option in options]))
    columns = []
    for option in options:
        rows, choice = np.divmod(rows, len(option))
        columns.append(option[choice])
    return columns


def _arrangements(labels: Ints) -> Ints:
    """Every distinct order of labels that may repeat."""
    is_first = labels == labels[0]
    if is_first.all():
        return labels[None]
    others = _arrangements(labels[~is_first])
    places = list(combinations(range(len(labels)), others.shape[1]))
    orders = np.full((len(places), len(others), len(labels)), labels[0])
    for block, columns in zip(orders, places, strict=True):
        block[:, columns] = others
    return orders.reshape(-1, len(labels))

"""Counts correct alone, for searches that need no statistics."""

import numpy as np

from brainrec.arrays import Ints
from brainrec.search.predict import Block, Search
from brainrec.search.threads import in_threads


def counts_of(search: Search, jobs: int | None = 1) -> Ints:
    """Every recipe's number correct, in grid order."""

    def count(block: Block) -> Ints:
        return (search.predictions(block) == search.split.test_labels).sum(axis=1)

    return np.concatenate(list(in_threads(count, search.blocks, jobs)))

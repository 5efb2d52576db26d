"""Every recipe's count as a table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from brainrec.arrays import Ints
from brainrec.search.grid import Grid

if TYPE_CHECKING:
    import pandas as pd


def surface(grids: Sequence[Grid], counts: Ints) -> pd.DataFrame:
    """One row per recipe, in grid order. An axis that a recipe's grid lacks is missing."""
    import pandas as pd

    table = pd.concat([pd.DataFrame(_columns(grid)) for grid in grids], ignore_index=True)
    return table.assign(correct=counts.astype(int))


def _columns(grid: Grid) -> dict[str, object]:
    columns: dict[str, object] = {}
    for k, slot in enumerate(grid.slots):
        for name, values in slot.items():
            # As objects, the rows share each sensor's one string.
            repeated = values.astype(object if name == "sensor" else values.dtype)
            faster, slower = math.prod(grid.shape[k + 1 :]), math.prod(grid.shape[:k])
            columns[name] = np.tile(repeated.repeat(faster), slower)
    return columns

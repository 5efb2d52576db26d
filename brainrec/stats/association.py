"""Whether a context, such as the run or the stimulus before, tells anything about the class."""

import math

import numpy as np
from scipy.special import gammaincc

from brainrec.arrays import Floats, Ints, crossed, numbered


def association(labels: Ints, context: Ints, strata: Ints) -> tuple[float, float]:
    """Pearson's test of class against context, summed over strata: its p, and its z.

    The mean and variance are the exact ones under relabelling within strata (Haldane's and
    Dawson's), so most cells may be empty. The tail is a gamma's, skewed to suit a statistic that
    moves in steps when they are.
    """
    strata = numbered(strata)
    by_class, by_context = crossed(strata, labels), crossed(strata, context)
    cells = crossed(by_class, context)

    def count(groups: Ints) -> Floats:
        """For each trial, the size of its group."""
        return np.bincount(groups)[groups].astype(float)

    def total(values: Floats) -> Floats:
        return np.bincount(strata, values)[usable].astype(float)

    usable = np.bincount(strata) > 3
    in_class, in_context = count(by_class), count(by_context)
    n = np.bincount(strata)[usable].astype(float)
    rows, columns = total(1 / in_class), total(1 / in_context)
    chi_squared = n * (total(count(cells) / (in_class * in_context)) - 1)
    mean = (rows - 1) * (columns - 1) * n / (n - 1)
    nu, mu = ((k - 1) * (n - k) / (n - 1) for k in (rows, columns))
    sigma = (n * total(in_class**-2) - rows**2) / (n - 2)
    tau = (n * total(in_context**-2) - columns**2) / (n - 2)
    variances = 2 * n / (n - 3) * (nu - sigma) * (mu - tau) + n**2 / (n - 1) * sigma * tau
    variance = float(variances.sum())
    if variance < 1e-9:
        return 1.0, 0.0
    # What one more pair of like trials in one context adds to the statistic.
    step, sd = float(variances @ (2 * rows * columns / n)) / variance, math.sqrt(variance)
    z = (float((chi_squared - mean).sum()) - step / 2) / sd
    shape = 4 * (sd / (4 + step)) ** 2
    return float(gammaincc(shape, max(shape + z * math.sqrt(shape), 0))), z


def mixing(labels: Ints, strata: Ints) -> float:
    """The mean chance that a trial and another of its stratum differ in class; 0 for a lone one."""
    strata = numbered(strata)
    cells = crossed(strata, labels)
    others, alike = np.bincount(strata)[strata] - 1, np.bincount(cells)[cells] - 1
    return float(np.mean((others - alike) / np.maximum(others, 1))) if len(labels) else 0.0

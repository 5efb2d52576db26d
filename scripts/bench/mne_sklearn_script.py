"""The paper's search with MNE and scikit-learn, as most researchers would write it.

A whole search takes minutes, so this times a few bands of one sensor and scales up.
MNE runs its filter forwards and backwards: the work is the same, the numbers are not.
"""

from __future__ import annotations

import time
import warnings
from itertools import product

import mne
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from scripts.bench.numpy_script import BANDS, END_S, START_S, samples, workload


def seconds_per_search(rate: float) -> float:
    """Estimated time of one search of the 21,000-recipe grid."""
    prototypes, tests = workload(rate, sensors=1)
    waves, labels = np.vstack([prototypes[0], tests[0]]), np.arange(100)
    butterworth = {"order": 4, "ftype": "butter"}
    times = []
    for low, width in BANDS[::7]:
        began = time.perf_counter()
        kept = mne.filter.filter_data(
            waves, rate, low, low + width, method="iir", iir_params=butterworth, verbose="error"
        )
        for start, end in product(samples(START_S, rate), samples(END_S, rate)):
            nearest = KNeighborsClassifier(1, algorithm="brute").fit(kept[:100, start:end], labels)
            nearest.score(kept[100:, start:end], labels)
        times.append(time.perf_counter() - began)
    return float(np.median(times)) * len(BANDS) * 15


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message="The number of unique classes")
    for hertz in (125, 1000):
        print(f"{hertz} Hz: about {seconds_per_search(hertz):.0f} s per search")

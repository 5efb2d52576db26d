"""False positives of many partitions, where every subject has class waveforms of their own.

Usage: python -m scripts.calibrate.partitions [STUDIES]

Two tempting tests stand beside brainrec's: the smallest uncorrected p, and adding up the folds'
best counts as if they were independent (which, with a grid, also ignores the search).
"""

import sys

import numpy as np
from scipy.stats import binom

import brainrec as br

RECIPE = br.Grid(sensors=["C4-T6"], low_hz=[1], width_hz=[8], start_s=[0.1], end_s=[0.7])
GRID = br.Grid(sensors=["C4", "T6"], low_hz=[1], width_hz=[4, 8], start_s=[0.1], end_s=[0.4, 0.7])
LEAVE_ONE_OUT = {"which": "leave_one_out"}
# Name: classes, subjects, grid, options.
DESIGNS = {
    "24 classes, all 30 partitions, pooled": (24, 5, RECIPE, {"pool": True}),
    "24 classes, all 14 partitions, 8 recipes": (24, 4, GRID, {}),
    "12 classes, leave one of 6 out": (12, 6, RECIPE, LEAVE_ONE_OUT),
    "2 classes, leave one of 7 out, new searches": (2, 7, RECIPE, LEAVE_ONE_OUT),
}


def false_positives(classes, subjects, grid, options, seed):
    study = br.Simulation(
        classes=classes,
        subjects=subjects,
        trials=max(2, 16 // classes),
        order="shuffled",
        channels=("C4", "T6"),
        epoch_s=(-0.2, 1),
        rate_hz=50,
        signal=2,
        shared_subjects=0,
        seed=seed,
    )
    found = br.analyze_partitions(
        br.simulate_trials(study), grid, tests_per_class=1, seed=seed, jobs=1, **options
    )
    correct, tests = np.sum([(one.correct, one.test_samples) for one in found.each], axis=0)
    p_values = [
        found.p_value,
        min(one.corrected_p for one in found.each),
        min(one.uncorrected_p for one in found.each),
        binom.sf(correct - 1, tests, 1 / classes),
    ]
    return np.less_equal(p_values, 0.05)


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print(f"Share of {studies} simulated null studies with p <= 0.05")
    print(f"{'':46}{'overall':>12}{'corrected':>12}{'uncorrected':>12}{'added up':>12}")
    for name, design in DESIGNS.items():
        shares = np.mean([false_positives(*design, seed) for seed in range(studies)], axis=0)
        print(f"{name:46}" + "".join(f"{share:12.1%}" for share in shares), flush=True)

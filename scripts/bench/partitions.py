"""All 510 partitions of 9 subjects x 48 sentences, beside one search by numpy_script.py.

One recipe and no permutations, from trials in memory, with the design checks included.
"""

from dataclasses import replace

from threadpoolctl import threadpool_limits

import brainrec as br
from scripts.bench.speed import GRID, best_seconds, numpy_work

STUDY = br.Simulation(classes=48, subjects=9, trials=5, rate_hz=125, signal=0.3)
RECIPE = br.Grid(sensors=["C4-T6"], low_hz=[1], width_hz=[21.25], start_s=[0.18], end_s=[2.2])
FIVE, FOUR, DRAWN = STUDY.subject_names[:5], STUDY.subject_names[5:], 10
YARDSTICK = "numpy_script.py, one search of 21,000 recipes"

if __name__ == "__main__":
    trials = br.simulate_trials(STUDY)

    def partitions(**options):
        return lambda: br.analyze_partitions(trials, RECIPE, jobs=1, **options)

    with threadpool_limits(1):
        seconds = best_seconds(
            {
                YARDSTICK: numpy_work(125, permutations=0),
                "510 partitions, test subjects pooled": partitions(pool=True, permutations=0),
                "510 partitions, test subjects apart": partitions(permutations=0),
                "510 partitions, pooled, 9,999 permutations each": partitions(pool=True),
            },
            turns=3,
        )
    print(f"One thread, at 125 Hz{'':31}seconds   share of the yardstick's time")
    for name, taken in seconds.items():
        print(f"  {name:49}{taken:8.3f}{taken / seconds[YARDSTICK]:8.2f}")

    pairs = [f"{channel}-Cz" for channel in STUDY.channels if channel != "Cz"]
    grid = replace(GRID, sensors=pairs[: len(GRID.sensors)])
    split = br.across_subjects(trials, prototypes=FIVE, tests=FOUR, pool=True)
    one, many = best_seconds(
        {
            "one": lambda: br.analyze(trials, split, grid, jobs=1),
            "many": lambda: br.analyze_partitions(trials, grid, which=DRAWN, pool=True, jobs=1),
        },
        turns=2,
    ).values()
    print(
        f"With {len(grid):,} recipes, a partition costs {many / DRAWN / one:.2f} of one analysis."
    )

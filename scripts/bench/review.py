"""CPU time of the review, in searches of the demo's 21,000 recipes, as the grid grows."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import brainrec as br
from brainrec.simulate.study import END_S, PAIRS, START_S

DEMO = br.Grid(
    sensors=PAIRS,
    low_hz=np.linspace(0.5, 2, 7).tolist(),
    width_hz=np.linspace(3.25, 21.25, 10).tolist(),
    start_s=START_S,
    end_s=END_S,
)
LARGE = replace(
    DEMO, start_s=np.linspace(0, 0.4, 40).tolist(), end_s=np.linspace(1.4, 2.4, 50).tolist()
)


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def main() -> None:
    trials = br.simulate_trials(br.Simulation(rate_hz=125))
    split = br.within_subject(trials)
    result = br.analyze(trials, split, DEMO, jobs=1)
    search_s = cpu_seconds(partial(br.analyze, trials, split, DEMO, jobs=1))

    def resplit(seed: int) -> object:
        return br.within_subject(trials, seed=seed)

    for grid in (DEMO, LARGE):
        review = partial(br.review, trials, split, grid, result, resplit=resplit, jobs=1)
        print(
            f"{len(grid):,} recipes: the review costs {cpu_seconds(review) / search_s:.1f} searches"
        )


if __name__ == "__main__":
    main()

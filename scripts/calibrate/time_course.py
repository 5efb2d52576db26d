"""How often a map has any significant point on noise, and where a planted effect is found.

python -m scripts.calibrate.time_course [--studies N] [--map NAME] [DESIGN ...]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import brainrec as br
from brainrec.errors import DesignError
from scripts.calibrate.__main__ import PERMUTATIONS, experiment
from scripts.calibrate.designs import DESIGNS, Row
from scripts.calibrate.world import TIMES_S

MAPS: dict[str, Callable[..., br.TimeCourse | br.Searchlight | br.Distances]] = {
    "time_course": br.time_course,
    "generalization": partial(br.time_course, generalize=True),
    "searchlight": br.searchlight,
    "distances": br.distances,
}
USUAL = ("rounds", "fives", "mix", "no-repeats", "rapid", "oddball", "noisier", "items", "subjects")
PLANTED = (TIMES_S > 0.19) & (TIMES_S < 0.39)
PLANTED_VOLTS = 1.5e-5


def on_noise(row: Row, name: str, seed: int) -> bool | None:
    """None if the design is refused."""
    try:
        found = MAPS[name](
            experiment(row, seed, 0)(0), permutations=PERMUTATIONS, seed=seed, jobs=1
        )
    except DesignError:
        return None
    return bool(found.significant.any())


def with_effect(row: Row, seed: int) -> list[bool] | None:
    """Whether any time is significant: while the classes differ at Cz, at others, before onset."""
    trials = experiment(row, seed, 0)(0)
    labels, volts = trials.labels.astype(int), trials.volts.copy()
    sizes = np.random.default_rng(seed).permutation(np.linspace(-1, 1, labels.max() + 1))
    volts[:, trials.channels.index("Cz")] += PLANTED_VOLTS * sizes[labels, None] * PLANTED
    try:
        course = br.time_course(replace(trials, volts=volts), permutations=PERMUTATIONS, jobs=1)
    except DesignError:
        return None
    return [course.significant[times].any() for times in (PLANTED, ~PLANTED, TIMES_S < -1e-9)]


def main() -> None:
    rows = {row.name: row for row in DESIGNS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=USUAL, help=f"of {', '.join(rows)}")
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--map", choices=MAPS, default="time_course", help="the one tried on noise")
    asked = parser.parse_args()
    print("| Design | Any point, on noise | Planted times | Any other | Before onset |")
    for row in map(rows.__getitem__, asked.designs):
        noise = [on_noise(row, asked.map, seed) for seed in range(asked.studies)]
        planted = [with_effect(row, seed) for seed in range(asked.studies // 4)]
        made = [[each for each in outcomes if each is not None] for outcomes in (noise, planted)]
        shares = [np.mean(made[0]), *np.mean(made[1], axis=0)] if all(made) else []
        cells = " | ".join(f"{share:.1%}" for share in shares) or "refused"
        print(f"| {row.title} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

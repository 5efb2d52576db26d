"""How often each control fails on simulated studies whose truth is known."""

import argparse
from collections import Counter
from dataclasses import replace

import brainrec as br

STUDY = br.Simulation(
    classes=12, trials=6, channels=("C4", "T6", "F7"), rate_hz=40, epoch_s=(-0.2, 2), signal=0
)
SENSOR = br.Grid(sensors=["C4-T6"], low_hz=[0.5, 2], width_hz=[7], start_s=[0.1], end_s=[1.4, 1.9])
WHITENED = replace(SENSOR, sensors=["whitened"], low_hz=[1], end_s=[1.9])
# Settings, grid, and the share of --studies to run.
CASES = {
    "no signal": ({}, SENSOR, 1),
    "no signal, whitened": ({}, WHITENED, 0.5),
    "no signal, nested in runs": ({"order": "nested"}, SENSOR, 0.5),
    "content": ({"signal": 1}, SENSOR, 0.25),
    "sentence ends alone": ({"end_response": 4}, SENSOR, 0.25),
    "word onsets alone": ({"word_response": 3}, SENSOR, 0.25),
    "eye movements alone": ({"gaze": 2}, SENSOR, 0.25),
}
SETTINGS = br.ReviewSettings(averaging_curve=False, other_splits=0)


def failures(simulation: br.Simulation, grid: br.Grid) -> list[str]:
    trials, seed = br.simulate_trials(simulation), simulation.seed
    split = br.within_subject(trials, seed=seed)
    result = br.analyze(trials, split, grid, permutations=0, seed=seed, jobs=1)
    found = br.review(
        trials, split, grid, result, settings=SETTINGS, permutations=399, seed=seed, jobs=1
    )
    return [control.name for control in found.controls if control.failed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    most = parser.parse_args().studies
    print("| Planted | Studies | Any |", " | ".join(SETTINGS.controls), "|")
    for case, (changes, grid, share) in CASES.items():
        studies, counts = max(1, round(share * most)), Counter[str]()
        for seed in range(studies):
            failed = failures(replace(STUDY, seed=seed, **changes), grid)
            counts.update([*failed, "any"] if failed else [])
        rates = [f"{counts[name] / studies:.1%}" for name in ("any", *SETTINGS.controls)]
        print(f"| {case} | {studies} |", " | ".join(rates), "|", flush=True)


if __name__ == "__main__":
    main()

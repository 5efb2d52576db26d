"""Which class is presented when."""

from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.eeg.simulate.settings import Simulation

JITTER = 0.05  # of the interval, either way; it keeps mains hum from locking to the onsets
BREAK_INTERVALS = 4


@dataclass(frozen=True, eq=False)
class Schedule:
    """One run: each trial's class, onset sample, and strength of the common response."""

    labels: Ints
    onsets: Ints
    freshness: Floats


def trial_counts(simulation: Simulation, rng: np.random.Generator) -> Ints:
    most = np.broadcast_to(simulation.trials, simulation.classes)
    if simulation.fewest_trials is None:
        return most
    return rng.integers(simulation.fewest_trials, most, endpoint=True)


def orders(
    simulation: Simulation, counts: Ints, listing: Ints, rng: np.random.Generator
) -> list[Ints]:
    """The classes of each run's trials. `listing` is an order that all subjects share."""
    runs = simulation.run_count
    if simulation.order == "nested":
        lists = np.array_split(listing, runs)
        return [rng.permutation(np.repeat(part, counts[part])) for part in lists]
    pieces = _pieces(simulation, counts, listing, rng)
    if len(pieces) < runs:
        return np.array_split(np.concatenate(pieces), runs)
    shares = np.array_split(np.arange(len(pieces)), runs)
    return [np.concatenate([pieces[i] for i in share]) for share in shares]


def _pieces(
    simulation: Simulation, counts: Ints, listing: Ints, rng: np.random.Generator
) -> list[Ints]:
    """The sequence, in the stretches that a change of run should not interrupt."""
    match simulation.order:
        case "shuffled":
            return [rng.permutation(np.repeat(listing, counts[listing]))]
        case "blocks":
            return [np.full(counts[label], label) for label in listing]
        case "streaks":
            streaks = [
                np.full(min(simulation.streak, count - done), label)
                for label, count in enumerate(counts)
                for done in range(0, count, simulation.streak)
            ]
            return [streaks[i] for i in rng.permutation(len(streaks))]
    rounds = [listing[counts[listing] > done] for done in range(counts.max())]
    return rounds if simulation.order == "fixed" else [rng.permutation(each) for each in rounds]


def schedule(simulation: Simulation, labels: Ints, rng: np.random.Generator) -> Schedule:
    """Onsets never depend on the classes, so the gaps between trials give nothing away."""
    count = len(labels)
    stretch, progress = np.divmod(np.arange(count) * min(simulation.breaks + 1, count), count)
    rested = np.diff(stretch, prepend=0)
    gaps = 1 + rng.uniform(-JITTER, JITTER, count) + BREAK_INTERVALS * rested
    lead_s = -min(simulation.epoch_s[0], simulation.signal_window_s[0])
    onsets_s = lead_s + simulation.mean_interval_s * gaps.cumsum()
    # No two runs are alike, which is what makes classes nested in runs a hazard.
    freshness = rng.uniform(0.6, 1.4) * (1 - simulation.fade) ** (progress / count)
    return Schedule(labels, np.ceil(onsets_s * simulation.rate_hz).astype(int), freshness)

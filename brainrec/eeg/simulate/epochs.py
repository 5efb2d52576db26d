"""A simulated study as trials in memory."""

import numpy as np

from brainrec.eeg.simulate.recording import Experiment
from brainrec.eeg.simulate.settings import Simulation, SimulationError
from brainrec.eeg.trials import Trials

MOST_SAMPLES = 10**9


def simulate_trials(simulation: Simulation) -> Trials:
    """The trials that reading the study's EDF+ files would give, without their rounding.

    Subjects are "01", "02", ... and runs "1", "2", ...; each is None where there is only one.
    """
    experiment = Experiment(simulation)
    first, last = (round(edge_s * simulation.rate_hz) for edge_s in simulation.epoch_s)
    recordings = simulation.subjects * max(len(simulation.condition_names), 1)
    shape = (recordings * int(experiment.counts.sum()), len(experiment.head.channels), last - first)
    if np.prod(shape, dtype=float) > MOST_SAMPLES:
        raise SimulationError(
            f"Trials of shape {shape} are over the limit of {MOST_SAMPLES:.0e} samples in memory."
            " Lower rate_hz or the counts, or write the study to files."
        )
    volts = np.empty(shape)
    labels: list[int] = []
    onsets: list[int] = []
    origins: list[tuple[str, str | None, str]] = []
    for run in experiment.runs():
        for row, onset in enumerate(run.schedule.onsets.tolist(), len(labels)):
            volts[row] = run.volts[:, onset + first : onset + last]
        labels += run.schedule.labels.tolist()
        onsets += run.schedule.onsets.tolist()
        origins += [(run.subject, run.condition, run.name)] * len(run.schedule.labels)
    subjects, conditions, runs = zip(*origins, strict=True)
    return Trials(
        volts,
        np.array(experiment.stimuli.names)[labels],
        channels=experiment.head.channels,
        kinds=experiment.head.kinds,
        rate_hz=simulation.rate_hz,
        start_s=first / simulation.rate_hz,
        subjects=subjects if simulation.subjects > 1 else None,
        conditions=conditions if simulation.condition_names else None,
        runs=runs if simulation.run_count > 1 else None,
        onsets_s=np.array(onsets) / simulation.rate_hz,
        durations_s=experiment.stimuli.durations_s[labels],
        words=experiment.stimuli.words,
    )

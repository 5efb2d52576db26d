"""Continuous recordings of a simulated study, one run at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from brainrec.arrays import Floats, Singles
from brainrec.eeg.simulate import background, responses
from brainrec.eeg.simulate.head import make_head
from brainrec.eeg.simulate.schedule import BREAK_INTERVALS, Schedule, orders, schedule, trial_counts
from brainrec.eeg.simulate.settings import Simulation, SimulationError
from brainrec.eeg.simulate.stimuli import make_stimuli

MOST_SAMPLES_A_RUN = 10**9
BLOCK = 2**14

# Separate random streams, so that changing the signal leaves the order and the noise as they were.
STIMULI, WAVES, GAZE, RECORDING = range(4)


@dataclass(frozen=True, eq=False)
class Run:
    """One recording, (channel, time), which lasts a whole number of seconds."""

    subject: str
    condition: str | None
    name: str
    schedule: Schedule
    volts: Singles


class Experiment:
    """What all runs of a study have in common: the head, the stimuli and the planted waves."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.head = make_head(simulation.channels, simulation.eog, simulation.place)
        rng = self._rng(STIMULI)
        self.stimuli = make_stimuli(simulation, rng)
        self.counts = trial_counts(simulation, rng)
        self.listing = rng.permutation(simulation.classes)
        self._check_size()
        self.times = responses.response_times(simulation)
        self.timing = responses.timing_waves(simulation, self.stimuli, self.times)
        self.common = simulation.common * responses.common_wave(simulation, self.times)

    def _check_size(self) -> None:
        simulation = self.simulation
        intervals = self.counts.sum() / simulation.run_count + BREAK_INTERVALS * simulation.breaks
        seconds = intervals * max(simulation.mean_interval_s, simulation.epoch_s[1])
        # Six sources are held beside the channels.
        samples = seconds * simulation.rate_hz * (len(self.head.channels) + 6)
        if samples > MOST_SAMPLES_A_RUN:
            raise SimulationError(
                f"A run would take {samples:.2g} samples; the limit is {MOST_SAMPLES_A_RUN:.0e}."
                " Ask for more runs, or for fewer trials or channels, or a lower rate_hz."
            )

    def class_signal(self, subject: int = 0, condition: int = 0) -> Floats:
        """(class, time) waves: a part that all share, one a subject, one a condition, one both."""
        simulation = self.simulation
        by_subject = {0: simulation.shared_subjects, subject + 1: 1 - simulation.shared_subjects}
        by_condition = {
            0: simulation.shared_conditions,
            condition + 1: 1 - simulation.shared_conditions,
        }
        waves = np.zeros_like(self.timing)
        for who, where in product(by_subject, by_condition):
            share = by_subject[who] * by_condition[where]
            waves += self._waves(simulation.signal * np.sqrt(share), WAVES, who, where)
        return waves

    def runs(self) -> Iterator[Run]:
        simulation = self.simulation
        gaze = self._waves(simulation.gaze, GAZE)
        digits = len(str(simulation.run_count))
        subjects = enumerate(simulation.subject_names)
        conditions = enumerate(simulation.condition_names or (None,))
        for (who, subject), (where, condition) in product(subjects, conditions):
            evoked = self.class_signal(who, where) + self.timing
            rng = self._rng(RECORDING, who, where, simulation.session)
            for run, labels in enumerate(orders(simulation, self.counts, self.listing, rng), 1):
                plan = schedule(simulation, labels, rng)
                name = f"{run:0{digits}}"
                yield Run(subject, condition, name, plan, self._record(plan, evoked, gaze, rng))

    def _record(
        self, plan: Schedule, evoked: Floats, gaze: Floats, rng: np.random.Generator
    ) -> Singles:
        simulation, head = self.simulation, self.head
        seconds = np.ceil((plan.onsets[-1] + len(self.times) + 1) / simulation.rate_hz)
        length = round(seconds * simulation.rate_hz)
        starts = plan.onsets + round(self.times[0] * simulation.rate_hz)
        volts = background.noise(simulation, len(head.channels), length, rng)
        sources = np.empty((6, length), np.float32)
        sources[0] = background.superpose(evoked[plan.labels], starts, length)
        sources[1] = background.superpose(np.outer(plan.freshness, self.common), starts, length)
        sources[2] = background.superpose(gaze[plan.labels], starts, length)
        sources[3] = background.alpha(simulation, length, rng)
        sources[4] = background.blinks(simulation, length, rng)
        sources[5] = background.hum(simulation, length, rng)
        pickup = rng.uniform(0.5, 1.5, len(head.channels))
        gains = [head.noise, head.signal, head.common, head.gaze, head.alpha, head.blink, pickup]
        mixing = (simulation.noise_v * np.column_stack(gains)).astype(np.float32)
        for first in range(0, length, BLOCK):  # in place: an hour of EEG is 370 MB
            block = np.s_[:, first : first + BLOCK]
            volts[block] = mixing @ np.vstack([volts[block], sources[block]])
        return volts

    def _waves(self, rms: float, *stream: int) -> Floats:
        if not rms:
            return np.zeros_like(self.timing)
        rng = self._rng(*stream)
        return rms * responses.class_waves(self.simulation, self.stimuli, self.times, rng)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.simulation.seed, spawn_key=stream))

"""A simulated study: its runs, as trials in memory or as EDF+ files with a config."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import edfio
import numpy as np
import yaml

from brainrec.arrays import Floats, Singles
from brainrec.data.stretches import OPENING_S
from brainrec.data.trials import Trials
from brainrec.simulate.settings import Simulation, SimulationError
from brainrec.simulate.signals import (
    alpha,
    blinks,
    class_waves,
    common_wave,
    hum,
    make_head,
    noise,
    response_times,
    superpose,
    timing_waves,
)
from brainrec.simulate.speech import Speech
from brainrec.simulate.stimuli import (
    BREAK_INTERVALS,
    Schedule,
    make_stimuli,
    orders,
    schedule,
    trial_counts,
)

MOST_SAMPLES = 10**9  # Of one run, and of all trials in memory.
BLOCK = 2**14  # Samples that are mixed at a time.
STRETCH_S = 4

# Separate random streams, so that changing the signal leaves the order and the noise as they were.
STIMULI, WAVES, GAZE, RECORDING, SPEECH = range(5)

CONFIG, TRUTH, SOUNDS = "study.yaml", "truth.json", "stimuli"
PATIENT_NAME = "simulated"
PATIENT_FIELD = slice(8, 88)  # Of an EDF header.

# fmt: off
PAIRS = (
    "Fz-Cz", "Cz-Pz", "F3-C3", "F4-C4", "C3-T3", "C4-T4", "C3-T5", "C4-T6",
    "C3-P3", "C4-P4", "Cz-C3", "Cz-C4", "P3-O1", "P4-O2", "T5-T6",
)
# fmt: on
# The windows suit the demo's 3 s after onset, and shrink with a shorter epoch.
START_S = (0.056, 0.12, 0.184, 0.24, 0.304)
END_S = (1.6, 1.8, 2.0, 2.2)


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
        self.speech = None
        if simulation.content == "speech":
            self.speech = Speech.of(self.stimuli, self._rng(SPEECH))
        self.times = response_times(simulation)
        self.timing = timing_waves(simulation, self.stimuli, self.times)
        self.common = simulation.common * common_wave(simulation, self.times)

    def _check_size(self) -> None:
        simulation = self.simulation
        intervals = self.counts.sum() / simulation.run_count + BREAK_INTERVALS * simulation.breaks
        seconds = intervals * max(simulation.mean_interval_s, simulation.epoch_s[1])
        # Six sources are held beside the channels.
        samples = seconds * simulation.rate_hz * (len(self.head.channels) + 6)
        if samples > MOST_SAMPLES:
            raise SimulationError(
                f"A run would take {samples:.2g} samples; the limit is {MOST_SAMPLES:.0e}."
                " Ask for more runs, or for fewer trials or channels, or a lower rate_hz."
            )

    def class_signal(self, subject: int = 0, condition: int = 0) -> Floats:
        """(class, time) waves: a part that all share, one a subject, one a condition, one both."""
        simulation = self.simulation
        if self.speech:
            return simulation.signal * self.speech.responses(self.times)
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
        volts = noise(simulation, len(head.channels), length, rng)
        sources = np.empty((6, length), np.float32)
        sources[0] = superpose(evoked[plan.labels], starts, length)
        sources[1] = superpose(np.outer(plan.freshness, self.common), starts, length)
        sources[2] = superpose(gaze[plan.labels], starts, length)
        sources[3] = alpha(simulation, length, rng)
        sources[4] = blinks(simulation, length, rng)
        sources[5] = hum(simulation, length, rng)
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
        return rms * class_waves(self.simulation, self.stimuli, self.times, rng)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.simulation.seed, spawn_key=stream))


def simulate_trials(simulation: Simulation) -> Trials:
    """Simulate a study in memory.

    Parameters
    ----------
    simulation : Simulation

    Returns
    -------
    Trials
        What reading the study's EDF+ files would give, without their rounding. Subjects are "01",
        "02", ... and runs "1", "2", ...; each is None where there is only one.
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


def write_study(simulation: Simulation, folder: str | Path) -> Path:
    """Write a simulated study as EDF+ files, with a config and a record of what was planted.

    Parameters
    ----------
    simulation : Simulation
    folder : path-like
        It is made if need be, and must hold no other study.

    Returns
    -------
    Path
        The config, for `run`.
    """
    folder = Path(folder).expanduser()
    if simulation.rate_hz % 1:
        raise SimulationError(f"rate_hz is {simulation.rate_hz}. Give a whole number for EDF+.")
    experiment = Experiment(simulation)
    _check_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # An interrupted simulation must not leave half a study to be analysed.
    with TemporaryDirectory(prefix=".simulating", dir=folder) as name:
        draft = Path(name)
        for run in experiment.runs():
            file = file_pattern(simulation).format(
                subject=run.subject, condition=run.condition, run=run.name
            )
            _edf(experiment, run).write(draft / file)
        if experiment.speech:
            experiment.speech.write(draft / SOUNDS)
        # Every study's config has one file name, and its results must not share a folder.
        named = {"name": folder.resolve().name} | study_config(simulation)
        config = yaml.safe_dump(named, sort_keys=False, default_flow_style=None)
        heading = f"# A simulated study. {TRUTH} says what was planted in it.\n"
        (draft / CONFIG).write_text(heading + config, encoding="utf-8")
        (draft / TRUTH).write_text(json.dumps(planted_truth(experiment), indent=1), "utf-8")
        _check_free(folder)
        for path in sorted(draft.iterdir()):
            path.rename(folder / path.name)
    return folder / CONFIG


def is_simulated(path: Path) -> bool:
    """Whether `write_study` made this recording, wherever it has been copied since."""
    with path.open("rb") as file:
        patient = file.read(PATIENT_FIELD.stop)[PATIENT_FIELD]
    return patient.split()[-1:] == [PATIENT_NAME.encode()]


def _check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise SimulationError(f"{folder} is a file. Name a new or empty folder.")
    for path in sorted(folder.glob("*")):
        if path.suffix.lower() in (".edf", ".yaml") or path.name.lower() in (TRUTH, SOUNDS):
            raise SimulationError(
                f"{folder} already holds {path.name}, and nothing is overwritten."
                " Name a new folder, or delete the old study first."
            )


def _edf(experiment: Experiment, run: Run) -> edfio.Edf:
    signals = [
        edfio.EdfSignal(
            volts.astype(np.float64) * 1e6,
            experiment.simulation.rate_hz,
            label=channel,
            physical_dimension="uV",
        )
        for channel, volts in zip(experiment.head.channels, run.volts, strict=True)
    ]
    return edfio.Edf(
        signals,
        patient=edfio.Patient(code=f"s{run.subject}", name=PATIENT_NAME),
        annotations=list(_annotations(experiment, run)),
    )


def _annotations(experiment: Experiment, run: Run) -> Iterator[edfio.EdfAnnotation]:
    stimuli = experiment.stimuli
    onsets_s = (run.schedule.onsets / experiment.simulation.rate_hz).tolist()
    for label, onset_s in zip(run.schedule.labels, onsets_s, strict=True):
        name = stimuli.names[label]
        yield edfio.EdfAnnotation(onset_s, float(stimuli.durations_s[label]), name)
        if name in stimuli.words:
            timings = stimuli.words[name].tolist()
            for word, (after_s, duration_s) in zip(stimuli.texts[name], timings, strict=True):
                yield edfio.EdfAnnotation(onset_s + after_s, duration_s, f"word/{word}")


def file_pattern(simulation: Simulation) -> str:
    """The recordings' name, with a placeholder for whatever there are several of."""
    subject = "{subject}" if simulation.subjects > 1 else simulation.subject_names[0]
    condition = "_{condition}" if simulation.condition_names else ""
    run = "_run{run}" if simulation.run_count > 1 else ""
    return f"s{subject}{condition}{run}.edf"


def study_config(simulation: Simulation) -> dict[str, Any]:
    config: dict[str, Any] = {
        "data": {"files": file_pattern(simulation), "epoch_s": list(simulation.epoch_s)}
    }
    if simulation.stimuli == "pictures" and len(simulation.condition_names) > 1:
        first, *others = simulation.condition_names
        config["split"] = {"kind": "across_conditions", "prototypes": [first], "tests": others}
    if simulation.stimuli == "stories":
        config["data"]["stretches"] = {"seconds": STRETCH_S, "skip_s": OPENING_S}
    if simulation.content == "speech":
        return config | {"decoder": {"kind": "from_stimulus", "files": SOUNDS}}
    if simulation.stimuli == "stories":
        return config
    return config | {"grid": _grid(simulation), "permutations": 9999, "seed": 0}


def _grid(simulation: Simulation) -> dict[str, Any]:
    """As large as the paper's, where the channels and the rate allow."""
    recorded = set(simulation.channels)
    candidates = PAIRS if simulation.place in PAIRS else (simulation.place, *PAIRS[:-1])
    sensors = [sensor for sensor in candidates if recorded >= set(sensor.split("-"))]
    widths_hz = [3.25 + 2 * step for step in range(10)]
    scale = simulation.epoch_s[1] / 3
    return {
        "sensors": sensors or list(simulation.channels),
        "low_hz": {"from": 0.5, "to": 2, "step": 0.25},
        "width_hz": [hz for hz in widths_hz if 2 + hz < simulation.rate_hz / 2] or [2],
        "start_s": [round(scale * edge_s, 3) for edge_s in START_S],
        "end_s": [round(scale * edge_s, 3) for edge_s in END_S],
    }


def planted_truth(experiment: Experiment) -> dict[str, Any]:
    simulation, head = experiment.simulation, experiment.head
    word_response, end_response = simulation.timing_peaks
    shapes: dict[str, dict[str, Any]] = {
        "band": {"band_hz": simulation.band_hz, "window_s": simulation.signal_window_s},
        "speech": {"features": ["envelope", "surprisal"]},
        "sines": {"sines_hz": simulation.sines_hz, "window_s": simulation.signal_window_s},
        "words": {
            "band_hz": simulation.band_hz,
            "lag_s": simulation.lag_s,
            "word_fraction": simulation.word_fraction,
        },
    }
    return {
        "simulated": True,
        "signal_v": simulation.signal * simulation.noise_v,
        "place": simulation.place,
        **shapes[simulation.content],
        "gains": dict(zip(head.channels, head.signal.round(4).tolist(), strict=True)),
        "word_response_v": word_response * simulation.noise_v,
        "end_response_v": end_response * simulation.noise_v,
        "classes": experiment.stimuli.names,
        "settings": asdict(simulation),
    }

"""A simulated study as EDF+ files, with a config and a record of what was planted."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import edfio
import numpy as np
import yaml

from brainrec.eeg.simulate.description import file_pattern, planted_truth, study_config
from brainrec.eeg.simulate.recording import Experiment, Run
from brainrec.eeg.simulate.settings import Simulation, SimulationError

CONFIG, TRUTH = "study.yaml", "truth.json"
PATIENT_NAME = "simulated"
PATIENT_FIELD = slice(8, 88)  # Of an EDF header.


def write_study(simulation: Simulation, folder: str | Path) -> Path:
    """Write the study into a folder that holds no other, and return the path of its config."""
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
        if path.suffix.lower() in (".edf", ".yaml") or path.name.lower() == TRUTH:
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
            for word, (after_s, duration_s) in zip(name.split(), timings, strict=True):
                yield edfio.EdfAnnotation(onset_s + after_s, duration_s, f"word/{word}")

"""The config that analyses a simulated study, and the record of what was planted in it."""

from dataclasses import asdict
from typing import Any

from brainrec.eeg.simulate.recording import Experiment
from brainrec.eeg.simulate.settings import Simulation

# fmt: off
PAIRS = (
    "Fz-Cz", "Cz-Pz", "F3-C3", "F4-C4", "C3-T3", "C4-T4", "C3-T5", "C4-T6",
    "C3-P3", "C4-P4", "Cz-C3", "Cz-C4", "P3-O1", "P4-O2", "T5-T6",
)
# fmt: on
# The windows suit the demo's 3 s after onset, and shrink with a shorter epoch.
START_S = (0.056, 0.12, 0.184, 0.24, 0.304)
END_S = (1.6, 1.8, 2.0, 2.2)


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

import numpy as np
import pytest
from edfio import Edf, EdfAnnotation, EdfSignal
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import brainrec as br

LABELS = (
    "<script>alert(1)</script>",
    "$x_1$",
    "=SUM(A1)",
    "../x",
    "巴黎是法国的首都，不是吗",  # noqa: RUF001
    ("A sentence that goes on & on " * 7)[:199] + ".",
)
CHANNELS = ("Fp1", "F7", "C3", "Cz", "C4", "T6")
GRID = {
    "sensors": ["C3", "Cz", "C4-T6"],
    "low_hz": [1, 2, 3],
    "width_hz": [4, 8, 12],
    "start_s": [0, 0.1],
    "end_s": [0.5, 0.8],
}
ONE_RECIPE = {"sensors": "F7", "low_hz": 1, "width_hz": 15, "start_s": 0, "end_s": 0.9}
FIVE = [f"s{k}.edf" for k in range(5)], "s{subject}.edf"
AT_THE_EYES = {"channels": ("Cz", "F7"), "signal": 1}


def write_recording(path, seed, *, signal=0.5, blocked=False, channels=CHANNELS):
    """Twelve rounds of the six labels at 100 Hz, each with its own wave at the last channel."""
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(LABELS)) for _ in range(12)])
    order = np.sort(order) if blocked else order
    microvolts = rng.normal(size=(len(channels), len(order) + 1, 200))
    waves = np.random.default_rng(99).normal(size=(len(LABELS), 100))
    microvolts[-1, 1:, :100] += signal * waves[order]
    signals = [
        EdfSignal(10 * samples.ravel(), 100, label=name, physical_dimension="uV")
        for name, samples in zip(channels, microvolts, strict=True)
    ]
    marks = [EdfAnnotation(2 * (k + 1), None, f"c{label}") for k, label in enumerate(order)]
    Edf(signals, annotations=marks).write(path)


def config_for(files, **changes):
    labels = {f"c{k}": label for k, label in enumerate(LABELS)}
    data = {"files": str(files), "epoch_s": [-0.5, 1], "labels": labels}
    return {"data": data, "grid": GRID, "permutations": 199} | changes


@pytest.fixture(scope="session")
def labels():
    return LABELS


@pytest.fixture(scope="session")
def run_study(tmp_path_factory):
    """Write recordings under these names, and run them."""

    def run(names=("s.edf",), files="s.edf", *, recording=None, report=True, **changes):
        folder = tmp_path_factory.mktemp("study")
        for seed, name in enumerate(names):
            write_recording(folder / name, seed, **recording or {})
        config = config_for(folder / files, **changes)
        return br.run(config, out=folder / "results", jobs=1, report=report)

    return run


@pytest.fixture(scope="session")
def single(run_study):
    whitened = {"sensors": "whitened", "low_hz": 0, "width_hz": 15, "start_s": 0, "end_s": 0.3}
    settings = {"grid": [GRID, whitened], "split": {"tests_per_class": 3}}
    return run_study(name="../<b>$x_1$</b>", recording={"signal": 0.8}, **settings)


@pytest.fixture(scope="session")
def group(run_study):
    return run_study([f"s{k}.edf" for k in range(5)], "s{subject}.edf")


@pytest.fixture(scope="session")
def crossed(run_study):
    """Partitions of three subjects, beside a censored transfer between two conditions."""
    names = [f"s{k}_{condition}.edf" for k in range(3) for condition in ("seen", "heard")]
    one = {"sensors": "T6", "low_hz": 1, "width_hz": 15, "start_s": 0, "end_s": 0.9}
    across = {"kind": "across_conditions", "prototypes": "heard", "tests": "seen", "pool": True}
    analyses = [
        {"name": "all", "grid": one, "split": {"kind": "across_subjects", "partitions": "all"}},
        {"name": "modal", "grid": one | {"max_sd": [1, 2, 3]}, "split": across},
    ]
    return run_study(names, "s{subject}_{condition}.edf", analyses=analyses)


@pytest.fixture(scope="session")
def run_decoder(tmp_path_factory):
    def run(decoder):
        folder = tmp_path_factory.mktemp("trials")
        write_recording(folder / "s.edf", 0)
        trials = br.read_trials(folder / "s.edf", epoch_s=(-0.5, 1))
        settings = {"permutations": 199}
        return br.run(trials, decoder=decoder, out=folder / "results", overrides=settings, jobs=1)

    return run


@pytest.fixture(scope="session")
def ridge(run_decoder):
    return run_decoder(make_pipeline(StandardScaler(), RidgeClassifier()))


@pytest.fixture(scope="session")
def whitened(run_decoder):
    return run_decoder(br.Whitened())


@pytest.fixture(scope="session")
def null(run_study):
    return run_study(recording={"signal": 0}, grid=ONE_RECIPE)


@pytest.fixture(scope="session")
def confounded(run_study):
    blocked = {"blocked": True}
    return run_study(recording=blocked, grid=ONE_RECIPE, split={"allow_confounded": True})


@pytest.fixture(scope="session")
def failed(run_study):
    return run_study(recording=AT_THE_EYES, grid=ONE_RECIPE)


@pytest.fixture(scope="session")
def failed_group(run_study):
    return run_study(*FIVE, recording=AT_THE_EYES, grid=ONE_RECIPE)


@pytest.fixture(scope="session")
def default(run_study):
    """Cross-validation, with the paper's search beside it."""
    return run_study(recording={"signal": 1}, grid=None, review={"other_splits": 1})


@pytest.fixture(scope="session")
def left_out(run_study):
    grid = ONE_RECIPE | {"sensors": ["T6", "Cz"]}
    split = {"kind": "across_subjects", "partitions": "leave_one_out", "new_searches": 39}
    review = {"controls": ["eyes"], "other_splits": 0}
    names = [f"s{k}.edf" for k in range(4)]
    return run_study(names, "s{subject}.edf", grid=grid, split=split, review=review)


@pytest.fixture(scope="session")
def sentences(tmp_path_factory):
    """Simulated sentences with word timings, and more of them than the page shows unfolded."""
    simulation = br.Simulation(classes=30, trials=6, signal=3, rate_hz=100, epoch_s=(-0.2, 1))
    settings = {"permutations": 199, "decoder": "whitened", "review": {"other_splits": 0}}
    folder = tmp_path_factory.mktemp("sentences")
    return br.run(br.simulate_trials(simulation), out=folder, overrides=settings, jobs=1)


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    """Simulated sentences that came once each, recognised from their sound and words."""
    folder = tmp_path_factory.mktemp("speech")
    heard = {"content": "speech", "rate_hz": 100, "channels": ("C4", "T6", "Cz", "Pz")}
    br.write_study(br.Simulation(classes=12, trials=1, signal=1.2, **heard), folder)
    settings = {"decoder.files": ["stimuli/*.wav", "stimuli/*.TextGrid"], "permutations": 199}
    return br.run(folder / "study.yaml", out=folder / "results", overrides=settings, jobs=1)

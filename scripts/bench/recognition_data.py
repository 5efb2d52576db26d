"""The single trials on which recognition is measured, each with the folds that are held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

import brainrec as br
from brainrec.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Subject:
    volts: Floats
    labels: Ints
    folds: Ints
    rate_hz: float


def _numbered(names: object) -> Ints:
    return np.unique(np.asarray(names), return_inverse=True)[1]


def data_sets(folder: Path | None) -> Iterator[tuple[str, list[Subject]]]:
    """cvep comes with pyntbci; the other real sets need a folder that holds them by name."""
    for seconds in (1.05, 2.1):
        yield f"cvep, {seconds} s", cvep(folder, seconds)
    yield "simulated sentences", [simulated(seed) for seed in range(3)]
    for name, read in (("eegmmidb", eegmmidb), ("n400", n400), ("feis", feis)):
        if folder and (folder / name).is_dir():
            yield name, read(folder / name)


def cvep(folder: Path | None, seconds: float) -> list[Subject]:
    """Each of the five rounds of 20 flicker codes is a fold."""
    own = folder and (folder / "cvep").is_dir()
    home = folder / "cvep" if folder and own else Path(str(files("pyntbci") / "data"))
    subjects = []
    for number in range(1, 6):
        with np.load(home / f"thielen2021_sub-{number:02}.npz") as stored:
            volts = stored["X"][..., : round(seconds * 240)].astype(float)
            subjects.append(Subject(volts, stored["y"].astype(int), np.arange(100) // 20, 240))
    return subjects


def simulated(seed: int) -> Subject:
    """20 sentences in five rounds."""
    settings = br.Simulation(classes=20, trials=5, rate_hz=125, epoch_s=(-0.2, 2), signal=0.8)
    trials = br.simulate_trials(replace(settings, seed=seed))
    return Subject(trials.volts[..., 25:], _numbered(trials.labels), np.arange(100) // 20, 125)


def eegmmidb(folder: Path) -> list[Subject]:
    """Left against right in the first second; each run is a fold."""
    trials = br.read_trials(sorted(folder.glob("*.edf")), epoch_s=(0, 1), labels=["T1", "T2"])
    labels, runs = _numbered(trials.labels), _numbered(trials.runs)
    return [Subject(trials.volts, labels, runs, trials.rate_hz)]


def n400(folder: Path) -> list[Subject]:
    """Each person's two averages as trials; two people are a fold."""
    import mne

    averages = [
        mne.read_evokeds(path, condition, verbose="error").pick("eeg").crop(0, 1)
        for path in sorted(folder.glob("*-ave.fif"))
        for condition in ("Control", "Violation")
    ]
    # They are low-passed at 30 Hz, and LDA cannot hold all 512 samples a second.
    volts = np.array([average.data[:, ::4] for average in averages])
    rows = np.arange(len(volts))
    return [Subject(volts, rows % 2, rows // 2 % 13, 128)]


def feis(folder: Path) -> list[Subject]:
    """A fixation second, which holds nothing of the class; five folds with every class in each."""
    subjects = []
    for path in sorted(folder.glob("*.zip")):
        table = pd.read_csv(path)
        volts = table.loc[:, "F3":"F4"].to_numpy().reshape(-1, 256, 14).swapaxes(1, 2) * 1e-6
        names = table["Label"][::256]
        folds = names.groupby(names).cumcount().to_numpy() % 5
        subjects.append(Subject(volts, _numbered(names), folds, 256))
    return subjects


def drifting(what: str, seed: int) -> Subject:
    """Simulated: 10 classes, 12 channels. Fold 0 is steady; through folds 1 and 2 `what` drifts.

    That is "nothing", "noise" (each source's size) or "gains" (each electrode's).
    """
    from scipy.ndimage import gaussian_filter1d

    rng = np.random.default_rng(seed)

    def waves(*shape: int, smoothing: float) -> Floats:
        smooth = gaussian_filter1d(rng.normal(size=(*shape, 128)), smoothing)
        return smooth / smooth.std()

    labels = np.concatenate([rng.permutation(10) for _ in range(30)])
    elapsed = np.clip((np.arange(300) - 100) / 200, 0, 1)[:, None, None]
    signal = 0.4 * rng.normal(size=(12, 2)) @ waves(10, 2, smoothing=2)[labels]
    sizes = np.exp(elapsed * rng.normal(size=(24, 1)) * (what == "noise"))
    gains = np.exp(elapsed * rng.normal(0, 0.7, (12, 1)) * (what == "gains"))
    noise = rng.normal(size=(12, 24)) @ (sizes * waves(300, 24, smoothing=1))
    volts = gains * (signal + noise + rng.normal(0, 0.3, noise.shape))
    return Subject(volts, labels, np.arange(300) // 100, 128)

"""Tiny studies on disk for the tests of `brainrec run`, written without the package's help."""

import io
import json
import re
import zipfile
from pathlib import Path

import edfio
import numpy as np
from typer.testing import CliRunner

from brainrec.cli import app

RATE_HZ = 100
CHANNELS = ("C3", "Cz", "C4", "Pz")
LABELS = ("cat", "dog", "fox", "owl", "elk", "bee")
CONFIG = """\
data:
  files: "{subject}.edf"
  epoch_s: [-0.2, 0.8]
grid:
  sensors: [C3, Cz, C4-Pz]
  low_hz: [1, 2]
  width_hz: [6, 10]
  start_s: [0, 0.1]
  end_s: [0.6, 0.8]
permutations: 199
"""


def write_recording(path, *, seed=0, labels=LABELS, rounds=8, signal=3.0, blocks=False):
    """Each class has its own waveform at Cz, the same in every recording."""
    rng, seconds = np.random.default_rng(seed), np.arange(70) / RATE_HZ
    order = np.concatenate([rng.permutation(len(labels)) for _ in range(rounds)])
    order = np.sort(order) if blocks else order
    microvolts = rng.normal(size=(len(CHANNELS), (len(order) + 2) * RATE_HZ))
    for second, label in enumerate(order, start=1):
        wave = signal * np.sin(2 * np.pi * (2 + label) * seconds + label)
        microvolts[1, second * RATE_HZ :][: len(wave)] += wave
    signals = [
        edfio.EdfSignal(row, RATE_HZ, label=name, physical_dimension="uV")
        for name, row in zip(CHANNELS, microvolts, strict=True)
    ]
    notes = [edfio.EdfAnnotation(s, None, labels[k]) for s, k in enumerate(order, start=1)]
    path.parent.mkdir(parents=True, exist_ok=True)
    edfio.Edf(signals, annotations=notes).write(path)


def write_study(folder, *, subjects=1, more="", **options):
    """Recordings s1.edf, s2.edf ... and their config, whose path is returned."""
    for number in range(1, subjects + 1):
        write_recording(folder / f"s{number}.edf", seed=number, **options)
    config = folder / "study.yaml"
    config.write_text(CONFIG + more, encoding="utf-8")
    return config


def command(*arguments):
    return CliRunner().invoke(app, ["run", "--no-report", "--jobs", "1", *map(str, arguments)])


def holders(folder, text):
    """The files that hold the text, in their names, their bytes or their zipped members."""

    def content(path):
        stored = path.read_bytes()
        if not zipfile.is_zipfile(path):
            return stored
        with zipfile.ZipFile(io.BytesIO(stored)) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
    # YAML folds a long path at its spaces.
    folded = re.compile(rb"\s+".join(map(re.escape, text.encode().split())))
    return [name for name, path in files.items() if folded.search(name.encode() + content(path))]


def fingerprint(folder):
    """Everything in a results folder that must not depend on how or when it was computed."""
    folder = Path(folder)
    content = json.loads((folder / "results.json").read_bytes())
    del content["timings"]
    paths = [path for name in ("arrays", "models", "tables") for path in (folder / name).rglob("*")]
    files = {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if path.is_file() and path.name != "tried.csv"
    }
    # It begins with the way from this folder to the study.
    files["config.yaml"] = (folder / "config.yaml").read_bytes().split(b"\nname:", 1)[1]
    return content, files

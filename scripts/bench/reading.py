"""Reading beside MNE's lazy Epochs: time and peak memory, each in a fresh process.

Usage: python -m scripts.bench.reading [--trials 1000 10000] [--study]

The files are simulated noise: 22 channels at 1000 Hz, with a 3 s trial every 4.2 s, which makes
185 MB per 1,000 trials. `--study` also reads 40,000 trials of 20 channels from ten subjects (5 GB).
They are written to a temporary folder, and removed.
"""

import argparse
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

NAMES = "Fp1 Fp2 F7 F3 Fz F4 F8 T3 C3 Cz C4 T4 T5 P3 Pz P4 T6 O1 O2 Oz A1 A2".split()  # noqa: SIM905
RATE_HZ = 1000
EPOCH_S = (-0.2, 2.8)
DECIMATION = 8  # What a band up to 25 Hz allows.
LABELS = [f"sentence {number}" for number in range(100)]
NOTE_BYTES = 64


def write_recording(path: Path, *, trials: int, channels: int, every_s: float, seed: int) -> None:
    """edfio writes the header; the records are streamed, since it would hold them all."""
    import edfio

    rng = np.random.default_rng(seed)
    signals = [
        edfio.EdfSignal(
            np.zeros(RATE_HZ),
            RATE_HZ,
            label=name,
            physical_dimension="uV",
            physical_range=(-99, 99),
        )
        for name in NAMES[:channels]
    ]
    note = edfio.EdfAnnotation(0, None, "x" * (NOTE_BYTES - 10))
    edfio.Edf(signals, annotations=[note]).write(template := io.BytesIO())
    header = template.getvalue()[: 256 * (channels + 2)]
    note_bytes = len(template.getvalue()) - len(header) - 2 * channels * RATE_HZ
    labels = rng.permutation(np.resize(LABELS, trials))
    onsets_s = 1 + every_s * np.arange(trials)
    notes = {int(s): f"+{s:.3f}\x14{text}\x14\0" for s, text in zip(onsets_s, labels, strict=True)}
    seconds = int(onsets_s[-1]) + 5
    with path.open("wb") as file:
        file.write(header[:236] + b"%-8d" % seconds + header[244:])
        for second in range(seconds):
            file.write(rng.bytes(2 * channels * RATE_HZ))
            file.write(
                f"+{second}\x14\x14\0{notes.get(second, '')}".encode().ljust(note_bytes, b"\0")
            )


def with_mne() -> Callable[[str], int]:
    import mne
    from mne.io import read_raw_edf

    mne.set_log_level("error")

    def read(files: str) -> int:
        raw = read_raw_edf(files)
        events, _ = mne.events_from_annotations(raw)
        last_s = EPOCH_S[1] - 1 / RATE_HZ
        return len(mne.Epochs(raw, events, tmin=EPOCH_S[0], tmax=last_s, baseline=None).get_data())

    return read


def with_read_trials() -> Callable[[str], int]:
    from brainrec.io import read_trials

    return lambda files: len(read_trials(files, epoch_s=EPOCH_S))


def with_read_prepared() -> Callable[[str], int]:
    from brainrec.io import read_prepared

    def read(files: str) -> int:
        trials = read_prepared(files, epoch_s=EPOCH_S, factors=[DECIMATION])
        # Every trial is fetched once, as averaging does.
        pieces = np.array_split(np.arange(len(trials)), len(trials) // 100 + 1)
        return sum(len(trials.volts[rows]) for rows in pieces)

    return read


READERS = {"mne": with_mne, "read_trials": with_read_trials, "read_prepared": with_read_prepared}


def measure_here(reader: str, files: str) -> None:
    read = READERS[reader]()
    began = time.process_time()
    trials = read(files)
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(json.dumps({"trials": trials, "seconds": seconds, "megabytes": megabytes}))


def measure(reader: str, files: Path, trials: int) -> dict[str, float]:
    command = [sys.executable, "-m", __spec__.name, "--measure", reader, str(files)]
    figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if figures["trials"] != trials:
        raise SystemExit(f"{reader} read {figures['trials']} of {trials} trials")
    print(f"  {reader:14}{figures['seconds']:7.2f} CPU s{figures['megabytes']:8.0f} MB", flush=True)
    return figures


def compare(folder: Path, trials: int) -> bool:
    path = folder / "study.edf"
    write_recording(path, trials=trials, channels=22, every_s=4.2, seed=0)
    print(f"{trials:,} trials, {path.stat().st_size / 1e6:,.0f} MB")
    figures = {reader: measure(reader, path, trials) for reader in READERS}
    path.unlink()
    time_ratio = figures["read_trials"]["seconds"] / figures["mne"]["seconds"]
    memory_ratio = figures["read_prepared"]["megabytes"] / figures["mne"]["megabytes"]
    print(f"  read_trials takes {time_ratio:.2f} of MNE's time (target: at most 1)")
    print(f"  read_prepared takes {memory_ratio:.2f} of MNE's memory (target: at most 0.5)")
    return time_ratio <= 1 and memory_ratio <= 0.5


def large_study(folder: Path) -> bool:
    for subject in range(10):
        write_recording(
            folder / f"s{subject}.edf", trials=4000, channels=20, every_s=3.2, seed=subject
        )
    size = sum(path.stat().st_size for path in folder.iterdir())
    print(f"40,000 trials of ten subjects, {size / 1e9:.1f} GB (target: under 2,000 MB)")
    return measure("read_prepared", folder / "{subject}.edf", 40_000)["megabytes"] < 2000


def main() -> None:
    parser = argparse.ArgumentParser(description="Time reading beside MNE's lazy Epochs.")
    parser.add_argument("--trials", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--study", action="store_true", help="also read a 5 GB study")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure_here(*arguments.measure)
        return
    with tempfile.TemporaryDirectory() as folder:
        met = [compare(Path(folder), trials) for trials in arguments.trials]
        met += [large_study(Path(folder))] if arguments.study else []
    if not all(met):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()

"""Reading EDF beside MNE's lazy Epochs: time and peak memory, each in a fresh process.

The files are simulated noise: 22 channels at 1000 Hz, with a 3 s trial every 4.2 s, which makes
185 MB per 1,000 trials.
"""

import io
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import edfio
import numpy as np

from scripts.bench.measuring import Row, apart, faster, peak_mb

NAMES = "Fp1 Fp2 F7 F3 Fz F4 F8 T3 C3 Cz C4 T4 T5 P3 Pz P4 T6 O1 O2 Oz A1 A2".split()  # noqa: SIM905
RATE_HZ = 1000
EPOCH_S = (-0.2, 2.8)
DECIMATION = 8  # What a band up to 25 Hz allows.
LABELS = [f"sentence {number}" for number in range(100)]
NOTE_BYTES = 64


def write_recording(path: Path, *, trials: int, channels: int, every_s: float, seed: int) -> None:
    """edfio writes the header; the records are streamed, since it would hold them all."""
    rng = np.random.default_rng(seed)
    signals = [
        edfio.EdfSignal(
            np.zeros(RATE_HZ),
            RATE_HZ,
            label=name,
            physical_dimension="uV",
            physical_range=(-3276.8, 3276.7),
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
            file.write(rng.integers(-1000, 1000, channels * RATE_HZ, np.int16).tobytes())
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


def measure(reader: Callable[[], Callable[[str], int]], path: Path, trials: int) -> list[float]:
    """Seconds, without the imports, and peak megabytes."""
    read = reader()
    began = time.process_time()
    if (found := read(str(path))) != trials:
        raise RuntimeError(f"{reader.__name__} read {found} of {trials} trials")
    return [time.process_time() - began, peak_mb()]


def rows(sizes: Sequence[int] = (1000, 10_000)) -> Iterator[Row]:
    for trials in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "study.edf")
            write_recording(path, trials=trials, channels=22, every_s=4.2, seed=0)
            size = f"{path.stat().st_size / 1e6:,.0f} MB of EDF"
            mne_s, mne_mb = apart(measure, with_mne, path, trials)
            ours_s, _ = apart(measure, with_read_trials, path, trials)
            _, ours_mb = apart(measure, with_read_prepared, path, trials)
        yield faster(f"{size}: read_trials, MNE", ours_s, mne_s, least=1)
        yield Row(f"{size}: reading in a run, MNE", ours_mb, mne_mb, "MB", most=0.5)

"""The whitened decoder on real ERPs and speech, from raw input and from input filtered first.

Usage: python -m scripts.bench.erp FOLDER, where FOLDER holds `muse` and `speech`.
"""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import butter, sosfiltfilt
from sklearn.metrics import roc_auc_score

import brainrec as br
from brainrec.arrays import Floats, Ints, positions_by

Band = tuple[float, float] | None

FOLDS = 5
MUSE_HZ, MUSE_BAND_HZ, MUSE_START_S = 256, (1, 30), -0.2
SPEECH_HZ, SPEECH_BAND_HZ = 64, (1, 20)
STRETCHES, STRETCH_S, SKIPPED_S = 12, 4, 2


def filtered(volts: Floats, band_hz: Band, rate_hz: float) -> Floats:
    """A continuous recording through a Butterworth filter, forwards and backwards."""
    if band_hz is None:
        return volts
    return np.asarray(sosfiltfilt(butter(4, band_hz, "band", fs=rate_hz, output="sos"), volts))


def held_out_scores(
    volts: Floats, labels: Ints, folds: Ints, rate_hz: float, start_s: float
) -> Floats:
    """(trial, class), from `Whitened()` fitted on the other folds."""
    channels = [f"E{k}" for k in range(volts.shape[1])]
    trials = br.Trials(volts, labels, channels=channels, rate_hz=rate_hz, start_s=start_s)
    decoder, by_class = br.Whitened(), positions_by(labels)
    preparer, names = decoder.preparer(trials), [str(k) for k in range(len(by_class))]
    scores = np.empty((len(labels), len(by_class)))
    for fold in np.unique(folds):
        train = decoder.groups(preparer, [rows[folds[rows] != fold] for rows in by_class])
        tests = decoder.groups(preparer, list(np.flatnonzero(folds == fold)[:, None]))
        classifier = decoder.fit(train, names)
        # Sums of squares, since the number of components differs from fold to fold.
        scores[folds == fold] = classifier.scores(tests) * classifier.prototypes[0].size
    return scores


def muse(folder: Path, band_hz: Band, end_s: float) -> tuple[Floats, Ints, Ints]:
    """Trials with four head channels and the auxiliary one, their labels and their runs."""
    offsets = np.arange(round(MUSE_START_S * MUSE_HZ), round(end_s * MUSE_HZ))
    volts, labels, runs = [], [], []
    for run, path in enumerate(sorted(folder.glob("*.csv"))):
        table = pd.read_csv(path).to_numpy()
        recording, markers = filtered(table[:, 1:-1].T * 1e-6, band_hz, MUSE_HZ), table[:, -1]
        for onset in np.flatnonzero(markers):
            if onset + offsets[0] >= 0 and onset + offsets[-1] < len(markers):
                volts.append(recording[:, onset + offsets])
                labels.append(int(markers[onset]) - 1)
                runs.append(run)
    return np.array(volts), np.array(labels), np.array(runs)


def muse_rows(folder: Path) -> Iterator[Mapping[str, object]]:
    settings = [(None, 4, 0.8), (None, 5, 0.8), (None, 4, 1.0), (MUSE_BAND_HZ, 4, 0.8)]
    for name in ("n170", "p300"):
        for band_hz, channels, end_s in settings:
            volts, labels, runs = muse(folder / name, band_hz, end_s)
            row = {"set": name, "band": band_hz or "raw", "channels": channels, "end_s": end_s}
            contiguous = np.arange(len(labels)) * FOLDS // len(labels)
            for title, folds in (("AUC, five folds", contiguous), ("AUC, by run", runs)):
                scores = held_out_scores(volts[:, :channels], labels, folds, MUSE_HZ, MUSE_START_S)
                row[title] = roc_auc_score(labels, scores[:, 1] - scores[:, 0])
            yield row


def speech_rate(paths: list[Path], band_hz: Band) -> float:
    """The share of one listener's stretches recognised, with each hearing held out in turn."""
    hearings = []
    for path in paths:
        with np.load(path) as stored:
            recording = filtered(stored["eeg"].T.astype(float), band_hz, SPEECH_HZ)
        used = recording[:, SKIPPED_S * SPEECH_HZ :][:, : STRETCHES * STRETCH_S * SPEECH_HZ]
        hearings.append(np.stack(np.split(used, STRETCHES, axis=1)))
    folds, labels = np.divmod(np.arange(len(paths) * STRETCHES), STRETCHES)
    scores = held_out_scores(np.concatenate(hearings), labels, folds, SPEECH_HZ, 0)
    return float(np.mean(scores.argmax(axis=1) == labels))


def speech_rows(folder: Path) -> Iterator[Mapping[str, object]]:
    for listener in sorted({path.stem.split("_")[1] for path in folder.glob("*.npz")}):
        paths = sorted(folder.glob(f"*_{listener}_*.npz"))
        rates = {"raw": speech_rate(paths, None), "filtered": speech_rate(paths, SPEECH_BAND_HZ)}
        yield {"listener": listener, **rates}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name in ("muse", "speech"):
        if not (folder / name).is_dir():
            parser.error(f"{folder} has no folder {name!r}.")
    for rows in (muse_rows(folder / "muse"), speech_rows(folder / "speech")):
        print(pd.DataFrame(rows).round(3).to_string(index=False), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

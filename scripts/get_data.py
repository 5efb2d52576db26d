"""Get a real data set from its makers, or from a local copy, for its file in configs/.

eegmmidb  Schalk, McFarland, Hinterberger, Birbaumer and Wolpaw (2004), IEEE TBME 51:1034, from
          PhysioNet (Goldberger et al. 2000). Subject 1's six runs of left against right hand.
cvep      Thielen, Marsman, Farquhar and Desain (2021), J. Neural Eng. 18:056007, from the
          authors' package pyntbci (BSD-3-Clause). Five subjects, saved as MNE epochs.
speech    Recorded by Fuglsang, Wong and Hjortkjær (zenodo.org/record/1199011, reported to be
          CC BY-NC 4.0), as prepared in github.com/exporl/vlaai. Nine of its 18 listeners, who
          each heard the same 50 s of speech ten times, saved as MNE epochs, and the speech's
          envelope. Its EEG is high-passed at 0.5 Hz, cleaned of blinks and average-referenced.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import mne
import numpy as np

from brainrec.errors import DataError
from brainrec.records import checksum

DATA = Path(__file__).resolve().parents[1] / "data"
PYNTBCI = "pyntbci==1.8.3"
# The first half of each original's SHA-256.
EEGMMIDB = {
    "S001R03.edf": "3427c8d01bff1380bc9ab9f27a35ece2",
    "S001R04.edf": "3d161f88e1c00632585287d2ce584c2b",
    "S001R07.edf": "6320a941815eb7a0bc632e32c07c88b6",
    "S001R08.edf": "358fb5189220725141968ae285fbe9e3",
    "S001R11.edf": "d5296b9232b0ad88b7022155cbcde618",
    "S001R12.edf": "2b281c9b687b4c4176e83251d7474372",
}
CVEP = {
    "thielen2021_sub-01.npz": "68e8c07894884bb5848b7512d0e645d2",
    "thielen2021_sub-02.npz": "f9cff9a55f81da869e31690d6dcc9716",
    "thielen2021_sub-03.npz": "0139381e89ddecf157768e32aebd610e",
    "thielen2021_sub-04.npz": "b66f7009d025cc7b5f96f6269cf51df3",
    "thielen2021_sub-05.npz": "67748f4eb40cba1f433370002ce5b185",
}
VLAAI = "https://github.com/exporl/vlaai/raw/9af13054bf73188e9c248f249f44ecc0cd02f6c5"
PATIENCE_S = 60
# The start of each hearing's SHA-256, with a line for each listener.
_HEARINGS = """
b95c7763 323cd3f5 575e75f8 afb04b79 eb80b81c fb91f200 d3d3729e 82121bd4 57aeebe8 c3533be9
c36733d6 72f885bd f3025d8d a5b40f44 44274ea7 4f48706e bc962c12 22af131f e8816864 edd05f98
fc6fca22 098b1e2f 6f27c5b2 8711bdbf 0a6839e6 e4021a89 e910c6fe cc778fa2 62eb68c2 337305a5
f7ec92a8 a9814cee e71e40fa 8c0b3c51 42923e81 df5cbcef 0c135209 23ad392f ad8f95b9 8a6df3b2
7fd7b035 266b9103 a7f65b47 27bd3fa6 a3994b9a fff513e6 1475770b f11e8d71 fa03249e 3dd0e674
6c295e9c a2cdc6fc 5bfa8797 09fbbd8d 7336bedd db03e033 36aee60f f6611144 208a4530 9bac7c39
2ea5a9fd 5e94d05f d295cd0a 38877eab cedb0025 664bd5c2 20d74b63 88d3092b 3737c0a7 416574fd
831455ee dfa986b2 77eebe32 9b5ce17f 9e53b569 45ffa5b8 56b1604a 4500f742 4d2caba1 a71179d0
8610528c 3b188b3c f451fa1f 052eca55 5379957d 748ea3e5 d0a83211 289eb0d5 3aed7cfd db786a4f
"""
SPEECH = {
    f"DTU_S{at // 10 + 1}_{at % 10:03}.npz": digest for at, digest in enumerate(_HEARINGS.split())
}
SPEECH_RATE_HZ = 64


def download_eegmmidb(folder: Path) -> None:
    mne.datasets.eegbci.load_data(1, [3, 4, 7, 8, 11, 12], path=folder, update_path=False)


def download_cvep(folder: Path) -> None:
    install = ["install", "--quiet", "--no-deps", "--target", str(folder), PYNTBCI]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)


def download_speech(folder: Path) -> None:
    folder.mkdir()
    for number, name in enumerate(SPEECH, 1):
        address = f"{VLAAI}/evaluation_datasets/DTU/{name}"
        print(f"{number} of {len(SPEECH)}: {address}", flush=True)
        with urlopen(address, timeout=PATIENCE_S) as response:
            (folder / name).write_bytes(response.read())


def save_hearing(original: Path, folder: Path) -> None:
    """The original gives no unit or channel names. Its scalp patterns fit BioSemi's order."""
    with np.load(original) as stored:
        eeg, envelope = stored["eeg"].T, stored["envelope"].T
    names = mne.channels.make_standard_montage("biosemi64").ch_names
    info = mne.create_info(names, SPEECH_RATE_HZ, "eeg")
    epochs = mne.EpochsArray(eeg[None] * 1e-6, info, event_id={"story": 1}, verbose="error")
    epochs.save(folder / f"{original.stem}-epo.fif", verbose="error")
    np.save(folder / "story.npy", envelope)


def save_as_epochs(original: Path, folder: Path) -> None:
    """The trials keep their order of presentation. The original names no channels."""
    with np.load(original) as stored:
        volts, codes, rate_hz = stored["X"], stored["y"].astype(int), float(stored["fs"])
    count, channels, length = volts.shape
    epochs = mne.EpochsArray(
        volts,
        mne.create_info([f"E{k + 1}" for k in range(channels)], rate_hz, "eeg"),
        np.column_stack([np.arange(count) * length, np.zeros(count, int), codes + 1]),
        event_id={f"code {code:02}": code + 1 for code in np.unique(codes).tolist()},
        verbose="error",
    )
    epochs.save(folder / f"{original.stem}-epo.fif", verbose="error")


@dataclass(frozen=True)
class DataSet:
    checksums: dict[str, str]
    download: Callable[[Path], object]
    save: Callable[[Path, Path], object]


DATA_SETS = {
    "eegmmidb": DataSet(
        EEGMMIDB, download_eegmmidb, lambda path, folder: shutil.copyfile(path, folder / path.name)
    ),
    "cvep": DataSet(CVEP, download_cvep, save_as_epochs),
    "speech": DataSet(SPEECH, download_speech, save_hearing),
}


def get(data_set: DataSet, target: Path, copy: Path | None) -> None:
    """`target` appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        downloads, staged = Path(scratch, "downloads"), Path(scratch, "staged")
        staged.mkdir()
        if copy is None:
            try:
                data_set.download(downloads)
            except (OSError, ValueError, HTTPException, subprocess.CalledProcessError) as error:
                raise DataError(
                    f"The download failed: {error}\nTry again, or give a local copy with --from."
                ) from None
        for name, digest in data_set.checksums.items():
            data_set.save(original_in(copy or downloads, name, digest), staged)
        staged.rename(target)


def original_in(folder: Path, name: str, digest: str) -> Path:
    path = next(folder.rglob(name), None)
    if path is None:
        raise DataError(f"There is no {name} in {folder} or below. Give the folder that holds it.")
    if not checksum(path).startswith(digest):
        raise DataError(f"{path} differs from its makers' file. Get it again.")
    return path


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("name", choices=DATA_SETS)
    parser.add_argument("--from", dest="copy", type=Path, help="a folder that holds the originals")
    parser.add_argument("--into", type=Path, default=DATA, help="in place of the project's data/")
    options = parser.parse_args(arguments)
    target = options.into / options.name
    if target.is_dir() and any(target.iterdir()):
        print(f"{target} is there already. To get it afresh, delete it.")
        return
    try:
        get(DATA_SETS[options.name], target, options.copy)
    except (DataError, OSError) as error:
        sys.exit(str(error))
    print(f"Saved {target}. Now: make run CONFIG=configs/{options.name}.yaml")


if __name__ == "__main__":
    main()

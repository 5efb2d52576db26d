"""Get a real data set from its makers, or from a local copy, for its file in configs/.

eegmmidb  Schalk, McFarland, Hinterberger, Birbaumer and Wolpaw (2004), IEEE TBME 51:1034, from
          PhysioNet (Goldberger et al. 2000). Subject 1's six runs of left against right hand.
cvep      Thielen, Marsman, Farquhar and Desain (2021), J. Neural Eng. 18:056007, from the
          authors' package pyntbci (BSD-3-Clause). Five subjects, saved as MNE epochs.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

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


def download_eegmmidb(folder: Path) -> None:
    mne.datasets.eegbci.load_data(1, [3, 4, 7, 8, 11, 12], path=folder, update_path=False)


def download_cvep(folder: Path) -> None:
    install = ["install", "--quiet", "--no-deps", "--target", str(folder), PYNTBCI]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)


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
            except (OSError, ValueError, subprocess.CalledProcessError) as error:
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

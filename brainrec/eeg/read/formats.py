"""Which files are recordings, and opening one of any format with its sidecars."""

from pathlib import Path
from typing import Any

from brainrec.eeg.read import bids, edf, fif
from brainrec.eeg.read.options import ReadOptions
from brainrec.eeg.read.source import FROM_ARRAYS, Source
from brainrec.errors import DataError

FOLDERS = (".mff", ".ds", ".mefd")
_OWN_SUFFIXES = (
    *edf.SUFFIXES,
    *fif.SUFFIXES,
    *(".vhdr", ".ahdr", ".set", ".gdf", ".cnt", ".cdt", ".lay", ".nedf", ".nxe", ".ns3"),
    *(".sqd", ".con"),
)
# Other programs use these suffixes too, so a recording is known by its start or by its header.
_STARTS = {
    ".eeg": (b"EEG-", b"QI-403A", b"DAE-2100"),  # Nihon Kohden
    ".dat": (b"BCI2000V", b"HeaderLen"),
    ".raw": (b"\0\0\0\2", b"\0\0\0\4", b"\0\0\0\6"),  # EGI's simple binary
}
_HEADER_BESIDE = {".dat": ".dap", ".data": ".head"}  # Curry and Nicolet
SUFFIXES = (*_OWN_SUFFIXES, *FOLDERS, *(_STARTS | _HEADER_BESIDE))
ARRAY_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".npy", ".npz", ".mat", ".pkl", ".parquet")
_COMPANIONS = {
    ".eeg": (".vhdr", ".ahdr"),
    ".dat": (".vhdr", ".lay"),
    ".seg": (".vhdr",),
    ".avg": (".vhdr",),
    ".vmrk": (".vhdr",),
    ".amrk": (".ahdr",),
    ".fdt": (".set",),
}


def is_recording(path: Path) -> bool:
    """Whether a file found in a folder is one to read. A damaged recording is, to be reported."""
    name, suffix = path.name.lower(), path.suffix.lower()
    if name.startswith(".") or not name.endswith(SUFFIXES):
        return False
    if path.is_dir():
        return suffix in FOLDERS
    try:
        if fif.is_fif(path):
            found = fif.contents(path)
            return found.holds is not None or not found.whole
        if name.endswith(_OWN_SUFFIXES):
            return not (suffix in edf.SUFFIXES and edf.holds_only_annotations(path))
        if suffix in _HEADER_BESIDE and path.with_suffix(_HEADER_BESIDE[suffix]).is_file():
            return True
        with path.open("rb") as file:
            return file.read(16).startswith(_STARTS.get(suffix, ())) and not header_of(path)
    except OSError:
        return name.endswith(_OWN_SUFFIXES)


def is_fieldtrip(path: Path) -> bool:
    """Whether a MATLAB file has the structure `data`, or is too new to tell without its reader."""
    if path.suffix.lower() != ".mat" or path.name.startswith("."):
        return False
    from scipy.io.matlab import MatReadError, whosmat

    try:
        return ("data", (1, 1), "struct") in whosmat(path)
    except NotImplementedError:
        return True
    except (MatReadError, OSError, ValueError, TypeError, IndexError):
        return False


def header_of(path: Path) -> Path | None:
    """The recording whose samples or markers this file holds, if it is such a file."""
    headers = (path.with_suffix(suffix) for suffix in _COMPANIONS.get(path.suffix.lower(), ()))
    return next(filter(Path.is_file, headers), None)


def open_source(path: Path, held: Any, options: ReadOptions) -> Source:
    """The file at `path`, or else the MNE object `held`, as it and its sidecars describe it."""
    if held is not None:
        from brainrec.eeg.read.through_mne import open_object

        return open_object(held, str(path))
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES and not is_fieldtrip(path):
        raise DataError(f"{path} is not in a format of recordings. {FROM_ARRAYS}")
    rows = bids.channel_rows(path, encoding=options.table_encoding)
    if suffix in edf.SUFFIXES:
        source = edf.open_edf(path, annotation_encoding=options.annotation_encoding)
    else:
        from brainrec.eeg.read.vendors import open_file

        source = open_file(header_of(path) or path, bids.bad_channels(rows))
    source = bids.with_channel_rows(source, path, rows)
    return bids.with_electrodes(source, path, encoding=options.table_encoding)

"""Opening a recording of any format, with its sidecars."""

from pathlib import Path
from typing import Any

from brainrec.eeg.read import bids, edf
from brainrec.eeg.read.options import ReadOptions
from brainrec.eeg.read.source import Source

_COMPANIONS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}


def open_source(path: Path, held: Any, options: ReadOptions) -> Source:
    """The file at `path`, or else the MNE object `held`, as it and its sidecars describe it."""
    suffix = path.suffix.lower()
    if held is None and suffix in edf.SUFFIXES:
        source = edf.open_edf(path, annotation_encoding=options.annotation_encoding)
    else:
        from brainrec.eeg.read import through_mne

        if suffix in _COMPANIONS and (header := path.with_suffix(_COMPANIONS[suffix])).is_file():
            path = header
        if held is None:
            source = through_mne.open_with_mne(path)
        else:
            source = through_mne.open_object(held, str(path))
    if table := bids.sidecar(path, "channels"):
        source = bids.with_channel_table(source, table, encoding=options.table_encoding)
    return source

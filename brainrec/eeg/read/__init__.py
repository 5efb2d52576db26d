"""Reading recordings, events and tables as laboratories save them."""

from brainrec.eeg.read.description import Description, describe, input_files
from brainrec.eeg.read.options import ReadOptions
from brainrec.eeg.read.reading import read_outline, read_prepared, read_trials
from brainrec.eeg.read.recordings import Recording, find_recordings

__all__ = [
    "Description",
    "ReadOptions",
    "Recording",
    "describe",
    "find_recordings",
    "input_files",
    "read_outline",
    "read_prepared",
    "read_trials",
]

"""Reading recordings, events and tables as laboratories save them."""

from brainrec.io.reading import (
    Description,
    describe,
    input_files,
    paths_of,
    read_outline,
    read_prepared,
    read_trials,
)
from brainrec.io.recordings import Recording, find_recordings
from brainrec.io.source import ReadOptions

__all__ = [
    "Description",
    "ReadOptions",
    "Recording",
    "describe",
    "find_recordings",
    "input_files",
    "paths_of",
    "read_outline",
    "read_prepared",
    "read_trials",
]

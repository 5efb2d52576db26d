"""What a FIF file holds, and whether it is whole. MNE stops at a broken tag without a word."""

import gzip
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO

SUFFIXES = (".fif", ".fif.gz")
_TAG = struct.Struct(">iiii")  # kind, type, size, next
_FOLLOWS, _LAST = 0, -1
_BLOCK_START, _REF_ROLE, _REF_FILE_NAME = 104, 115, 118
_PREVIOUS_PART, _NEXT_PART = 1, 2
_DATA_BLOCKS = {102: "raw", 112: "raw", 119: "raw", 104: "averages", 373: "epochs"}


@dataclass
class Contents:
    """`holds` is "raw", "epochs" or "averages", or None for an ICA, a covariance and the like."""

    whole: bool = False
    holds: str | None = None
    is_later_part: bool = False
    is_continued: bool = False
    next_part: Path | None = None


def is_fif(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def contents(path: Path) -> Contents:
    found = Contents()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            found.whole = _walk(file, path.parent, found)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        pass
    return found


def _walk(file: IO[bytes] | gzip.GzipFile, folder: Path, found: Contents) -> bool:
    """Whether each tag leads to another, up to one that says it is the last or ends the file."""
    end = file.seek(0, 2)
    at = role = 0
    while at + _TAG.size <= end:
        file.seek(at)
        kind, _, size, following = _TAG.unpack(file.read(_TAG.size))
        if not (0 <= size <= end - at - _TAG.size and _LAST <= following < end):
            return False
        if kind == _BLOCK_START:
            found.holds, role = found.holds or _DATA_BLOCKS.get(int.from_bytes(file.read(4))), 0
        elif kind == _REF_ROLE:
            role = int.from_bytes(file.read(4))
            found.is_later_part |= role == _PREVIOUS_PART
            found.is_continued |= role == _NEXT_PART
        elif kind == _REF_FILE_NAME and role == _NEXT_PART:
            found.next_part = folder / PureWindowsPath(file.read(size).decode("latin-1")).name
        if following == _LAST or _FOLLOWS < following <= at:
            return True
        at = following or at + _TAG.size + size
    return at == end > 0


def later_parts(paths: Iterable[Path]) -> set[Path]:
    """Those of these files that MNE reads by way of another of them."""
    found = {path: contents(path) for path in paths if is_fif(path) and path.is_file()}
    named = {own.next_part for own in found.values()}
    # Older recorders give the next part's number, and not its name.
    folders = {path.parent for path, own in found.items() if own.is_continued}
    return {
        path
        for path, own in found.items()
        if path in named or (own.is_later_part and path.parent in folders)
    }

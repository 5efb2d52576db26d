"""Whether a FIF file is whole. MNE stops at the first broken tag, often without a word."""

import gzip
import struct
from pathlib import Path

_TAG = struct.Struct(">iiii")  # kind, type, size, next
_FOLLOWS, _LAST = 0, -1


def tags_are_whole(path: Path) -> bool:
    """Whether each tag leads to another, up to one that says it is the last or ends the file."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        end = file.seek(0, 2)
        at = 0
        while at + _TAG.size <= end:
            file.seek(at)
            _, _, size, following = _TAG.unpack(file.read(_TAG.size))
            if not (0 <= size <= end - at - _TAG.size and _LAST <= following < end):
                return False
            if following == _LAST or _FOLLOWS < following <= at:
                return True
            at = following or at + _TAG.size + size
    return at == end > 0

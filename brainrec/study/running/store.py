"""Finished jobs on disk, under keys that change with everything that could change them."""

import hashlib
import io
import json
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.study.running.signals import cleaning_up

_PACKAGE = Path(__file__).parents[2]
_ONLY_SHOWS_RESULTS = ("cli", "report")
_LIBRARIES = ("numpy", "scipy", "numba", "mne", "edfio")
_OPTIONAL_READERS = ("antio", "curryreader", "mffpy", "pymatreader")
_SEAL_BYTES = hashlib.sha256().digest_size
_ABANDONED_AFTER_S = 24 * 3600


def key_of(*settings: Any) -> str:
    text = json.dumps(settings, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def versions() -> dict[str, str]:
    """The libraries that compute results, and a digest of our own source, edits included."""
    sources = sorted(path.relative_to(_PACKAGE) for path in _PACKAGE.rglob("*.py"))
    computing = [path for path in sources if path.parts[0] not in _ONLY_SHOWS_RESULTS]
    return {
        "brainrec": version("brainrec"),
        "source": key_of([checksum(_PACKAGE / path) for path in computing])[:12],
        **{name: version(name) for name in _LIBRARIES},
        **{name: version(name) for name in _OPTIONAL_READERS if find_spec(name)},
    }


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, whenever and however the writer stops."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    with cleaning_up(lambda: partial.unlink(missing_ok=True)):
        try:
            partial.write_bytes(content)
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None


@dataclass(frozen=True)
class Store:
    """Named arrays by key. Any number of processes may share one, and it holds no pickles."""

    folder: Path

    def save(self, key: str, arrays: Mapping[str, Any]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / key, _seal(key, buffer.getvalue()) + buffer.getvalue())

    def load(self, key: str) -> dict[str, Any] | None:
        """What was saved, or None if it is absent or damaged and must be computed again."""
        content = self._content(key)
        return None if content is None else dict(np.load(io.BytesIO(content)))

    def __contains__(self, key: str) -> bool:
        return self._content(key) is not None

    def remove_abandoned(self) -> None:
        """Delete what killed writers left, once no writer can still be at work on it."""
        for path in self.folder.glob("*.partial"):
            try:
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S:
                    path.unlink()
            except FileNotFoundError:
                continue  # its writer has just finished

    def _content(self, key: str) -> bytes | None:
        try:
            sealed = (self.folder / key).read_bytes()
        except FileNotFoundError:
            return None
        seal, content = sealed[:_SEAL_BYTES], sealed[_SEAL_BYTES:]
        return content if seal == _seal(key, content) else None


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()

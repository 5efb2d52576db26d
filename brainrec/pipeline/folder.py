"""The results folder, in which nothing is lost.

The newest results lie at the top. Those of another experiment, and any file edited since it was
written, move to earlier/ first. A manifest tells our files from the user's. Finished
jobs are kept in its store, under keys that change with everything that could change them.
"""

import hashlib
import io
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import locket
import numpy as np
from pydantic import TypeAdapter

from brainrec.errors import SettingError, listed
from brainrec.pipeline.config.paths import EARLIER
from brainrec.pipeline.results import CONFIG, RESULTS, TRIED, TriedSearch, parse_json, typed
from brainrec.records import checksum, cleaning_up, write_atomically

OUR_NAMES = (
    *(RESULTS, TRIED, CONFIG, "report.html"),
    *("tables", "figures", "arrays", "models", EARLIER),
)
_PACKAGE = Path(__file__).parents[1]
_ONLY_SHOWS_RESULTS = ("cli", "report")
_LIBRARIES = ("numpy", "scipy", "numba", "mne", "edfio")
_OPTIONAL_READERS = ("antio", "curryreader", "mffpy", "pymatreader")
_SEAL_BYTES = hashlib.sha256().digest_size
_ABANDONED_AFTER_S = 24 * 3600


def key_of(*settings: Any) -> str:
    text = json.dumps(settings, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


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


@dataclass(frozen=True)
class Manifest:
    """Which experiment lies at the top, and the checksums of its files."""

    experiment: str = ""
    written: str = "unknown"
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ResultsFolder:
    path: Path

    @property
    def private(self) -> Path:
        return self.path / ".brainrec"

    @property
    def store(self) -> Store:
        return Store(self.private.absolute() / "jobs")

    def check(self) -> None:
        """Refuse a folder in which our names are someone else's."""
        if self.path.is_file():
            raise SettingError(f"{self.path} is a file. Give a folder as --out.")
        taken = [name for name in OUR_NAMES if os.path.lexists(self.path / name)]
        if taken and not self.private.is_dir():
            raise SettingError(
                f"{self.path} already holds {listed(taken)}, and is not a results folder of"
                " brainrec's. Nothing was changed. Give another folder as --out."
            )

    def claim(self) -> None:
        self.check()
        self.private.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder in which to write results. One run has it at a time."""
        staged = self.private / "staged"
        clear = partial(shutil.rmtree, staged, ignore_errors=True)
        # The system releases this lock when its holder dies, so a killed run blocks nobody.
        with locket.lock_file(self.private / "lock"), cleaning_up(clear):
            clear()
            staged.mkdir()
            yield staged

    def publish(self, staged: Path, experiment: str) -> Path | None:
        """Move staged files to the top. Returns where earlier ones went, if any did.

        results.json leaves first and arrives last, so where it is, the rest belongs to it.
        """
        names = [path.relative_to(staged).as_posix() for path in staged.rglob("*")]
        files = {name: _flushed(staged / name) for name in names if (staged / name).is_file()}
        manifest = Manifest(experiment, f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}", files)
        # Written before anything moves, so that a full disk leaves the old results in place.
        (staged / "manifest").write_text(json.dumps(asdict(manifest)), encoding="utf-8")
        _flushed(staged / "manifest")
        earlier = self._make_way(manifest)
        (staged / "manifest").replace(self.private / "manifest.json")
        for name in sorted(files, key=lambda name: name == RESULTS):
            _move(staged / name, self.path / name)
        self.store.remove_abandoned()
        return earlier

    def add(self, staged: Path) -> None:
        """Put a redrawn report among the published results, and keep any edited file in earlier/.

        The manifest learns of the new files, so that the next run clears them with the rest.
        """
        old, files = self._manifest(), {}
        edited = self.path / EARLIER / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%fZ}-edited"
        for new in [path for path in staged.rglob("*") if path.is_file()]:
            name = new.relative_to(staged).as_posix()
            path, files[name] = self.path / name, checksum(new)
            if path.is_file() and checksum(path) not in (files[name], old.files.get(name)):
                _move(path, edited / name)
            _move(new, path)
        manifest = asdict(replace(old, files=old.files | files))
        write_atomically(self.private / "manifest.json", json.dumps(manifest).encode())

    def record_tried(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Add to the list of searches reported from this folder, and return all of it."""
        path = self.private / "tried.jsonl"
        lines = path.read_bytes().splitlines() if path.exists() else []
        tried = [row for line in lines if (row := _parsed(line))]
        known = {row.get("search") for row in tried}
        tried += {row["search"]: row for row in rows if row["search"] not in known}.values()
        write_atomically(path, "".join(f"{json.dumps(row)}\n" for row in tried).encode())
        return tried

    def _make_way(self, new: Manifest) -> Path | None:
        old = self._manifest()
        earlier = self.path / EARLIER / f"{old.written}-{old.experiment[:8]}".rstrip("-")
        moved = False
        for name in sorted({*old.files, *new.files}, key=lambda name: name != RESULTS):
            path = self.path / name
            if not os.path.lexists(path):
                continue
            same = old.experiment == new.experiment and name in new.files
            if same and path.is_file() and checksum(path) == old.files.get(name):
                path.unlink()
            else:
                _move(path, _unused(earlier / name))
                moved = True
        return earlier if moved else None

    def _manifest(self) -> Manifest:
        """Without a sound manifest no file counts as ours, so none is deleted."""
        try:
            stored = (self.private / "manifest.json").read_bytes()
            return TypeAdapter(Manifest).validate_json(stored)
        except (FileNotFoundError, ValueError):
            return Manifest()


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        typed(TriedSearch, row := parse_json(line))
        return row
    except ValueError:
        return None


def _flushed(path: Path) -> str:
    """The file's checksum, once it is on the disk and would survive a power cut."""
    with path.open("r+b") as file:
        os.fsync(file)
    return checksum(path)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _unused(path: Path) -> Path:
    paths = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))

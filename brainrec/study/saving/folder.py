"""The results folder, in which nothing is lost.

The newest results lie at the top. Those of another experiment, and any file edited since it was
written, move to earlier/ first. A manifest tells our files from the user's.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import locket
from pydantic import TypeAdapter

from brainrec.errors import SettingError, listed
from brainrec.study.config.paths import EARLIER
from brainrec.study.running.signals import cleaning_up
from brainrec.study.running.store import Store, checksum, write_atomically
from brainrec.study.saving.results import CONFIG, RESULTS, TRIED, parse_json
from brainrec.study.saving.validation import TriedSearch

OUR_NAMES = (
    *(RESULTS, TRIED, CONFIG, "report.html"),
    *("tables", "figures", "arrays", "models", EARLIER),
)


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
        TriedSearch.model_validate(row := parse_json(line))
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

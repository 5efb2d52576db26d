"""Putting a new report among results that are already published, without losing an edit."""

import json
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from brainrec.study.running.store import checksum, write_atomically
from brainrec.study.saving.folder import ResultsFolder


class RedrawnFolder(ResultsFolder):
    def add(self, staged: Path) -> None:
        """The manifest learns of the new files, so that the next run clears them with the rest."""
        old, files = self._manifest(), {}
        edited = self.path / "earlier" / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%fZ}-edited"
        for new in [path for path in staged.rglob("*") if path.is_file()]:
            name = new.relative_to(staged).as_posix()
            path, files[name] = self.path / name, checksum(new)
            if path.is_file() and checksum(path) not in (files[name], old.files.get(name)):
                (edited / name).parent.mkdir(parents=True, exist_ok=True)
                path.replace(edited / name)
            path.parent.mkdir(parents=True, exist_ok=True)
            new.replace(path)
        manifest = asdict(replace(old, files=old.files | files))
        write_atomically(self.private / "manifest.json", json.dumps(manifest).encode())

"""The paths in a config, and how a saved config finds them after its study has moved."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from brainrec.eeg.read import tables

EARLIER = "earlier"
_ALWAYS_PATHS = {"files", "path", "words", "confirm", "results", "folder"}
_USERS_KEYS = {"labels", "keep", "input_checksums"}


def map_paths(content: Any, change: Callable[[str], str], key: str = "") -> Any:
    """A config's content, or that of its (dotted) `key`, with each path changed."""
    key = next((step for step in reversed(key.split(".")) if not step.isdecimal()), "")
    if isinstance(content, str):
        return change(content) if _is_path(key, content) else content
    if key in _USERS_KEYS:
        return content
    if isinstance(content, list):
        return [map_paths(item, change, key) for item in content]
    if isinstance(content, dict) and key == "sweep":
        return {k: [map_paths(v, change, k) for v in values] for k, values in content.items()}
    if isinstance(content, dict):
        return {k: map_paths(value, change, str(k)) for k, value in content.items()}
    return content


def _is_path(key: str, text: str) -> bool:
    if key in ("events", "labels"):
        # `{stem}_events.tsv` lies beside each recording, wherever that is.
        return text.lower().endswith(tables.SUFFIXES) and not text.startswith("{stem}")
    return key in _ALWAYS_PATHS


def paths_in(content: Any) -> list[str]:
    found: list[str] = []

    def note(path: str) -> str:
        found.append(path)
        return path

    map_paths(content, note)
    return found


def start_of_paths(folder: Path, paths_from: Sequence[Path], content: Any) -> Path:
    """For a config in `folder`, the first of `paths_from` from which most of its paths exist."""
    home = _home(folder.resolve())
    starts = [(home / start.expanduser()).resolve() for start in paths_from]
    if len(starts) == 1:
        return starts[0]
    return max(starts, key=lambda start: sum(_exists(start, path) for path in paths_in(content)))


def _exists(start: Path, pattern: str) -> bool:
    matches = glob.iglob(re.sub(r"\{\w+\}", "*", pattern), root_dir=start, recursive=True)  # noqa: PTH207
    return (start / pattern).exists() or any(matches)


def _home(folder: Path) -> Path:
    """Results in earlier/ lie as they were written at the top, two folders further up."""
    displaced = folder.parent.name == EARLIER and (folder.parents[1] / ".brainrec").is_dir()
    return folder.parents[1] if displaced else folder


def portable(content: dict[str, Any], start: Path, folder: Path) -> dict[str, Any]:
    """A config whose paths begin at `start`, to be saved in `folder`.

    It finds its files if they move with `folder`, and also if they stay behind.
    """
    content = {key: value for key, value in content.items() if key != "paths_from"}
    paths = [Path(path).expanduser() for path in paths_in(content)]
    if all(path.is_absolute() for path in paths):
        start = _shared_folder(*(_existing_folder(path)[0] for path in paths)) or folder

    def from_start(text: str) -> str:
        if not (path := Path(text).expanduser()).is_absolute():
            return text
        existing, rest = _existing_folder(path)
        way = _way(start, existing)
        return Path(way if (existing / rest).exists() else glob.escape(way), rest).as_posix()

    starts = [_way(_home(folder.resolve()), start), start.resolve().as_posix()]
    return {"paths_from": list(dict.fromkeys(starts))} | map_paths(content, from_start)


def _existing_folder(pattern: Path) -> tuple[Path, Path]:
    """The deepest folder above a path or pattern, and the rest."""
    for parent in pattern.parents:
        for folder in (parent, Path(re.sub(r"\[([*?[])\]", r"\1", str(parent)))):  # glob.escape
            if folder.is_dir():
                return folder.resolve(), pattern.relative_to(parent)
    return Path(pattern.anchor), pattern.relative_to(pattern.anchor)


def _shared_folder(*folders: Path) -> Path | None:
    """None if they share no more than a drive's root, and so are no one study that could move."""
    if len({folder.parts[:2] for folder in folders}) > 1:
        return None
    return Path(os.path.commonpath(folders))


def _way(origin: Path, target: Path) -> str:
    origin, target = origin.resolve(), target.resolve()
    way = os.path.relpath(target, origin) if _shared_folder(origin, target) else target
    return Path(way).as_posix()

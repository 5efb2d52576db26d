"""The paths in a config, and in results.

A saved config finds its files after its study has moved. Results are made to be mailed, so they
name files without the folders that lead to them.
"""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

from brainrec.io import tables

EARLIER = "earlier"
_ALWAYS_PATHS = {"files", "path", "words", "confirm", "results", "folder"}
_USERS_KEYS = {"labels", "keep", "input_checksums"}
_ROOT = re.compile(r"(?<![\w./\\])(?:/|[A-Za-z]:[\\/]|\\\\)")
_ANY_FOLDERS = re.compile(rf"{_ROOT.pattern}(?:[^\s\\/]+[\\/]+)+(?=\w)")
_WILDCARD = re.compile(r"[*?{]")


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
    if key in ("events", "labels", "model"):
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

    starts = [_way(_home(folder.resolve()), start), start.resolve().as_posix()]
    return {"paths_from": list(dict.fromkeys(starts))} | relative_to(content, start)


def relative_to(content: dict[str, Any], start: Path) -> dict[str, Any]:
    """A config with its absolute paths and patterns beginning at `start` instead."""

    def from_start(text: str) -> str:
        if not (path := Path(text).expanduser()).is_absolute():
            return text
        if start.resolve().is_relative_to(path.resolve()):
            return _way(start, path)  # Without the study's own name, which may change.
        existing, rest = _existing_folder(path)
        way = _way(start, existing)
        return Path(way if (existing / rest).exists() else glob.escape(way), rest).as_posix()

    return map_paths(content, from_start)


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


def short_names(files: Iterable[str | PurePath]) -> dict[str, str]:
    """For each absolute path, the shortest end of it that no other has."""
    paths = {str(file): path.parts for file in files if (path := _pure(file)).is_absolute()}
    ends = Counter(parts[-n:] for parts in paths.values() for n in range(1, len(parts)))

    def name(parts: tuple[str, ...]) -> str:
        own = (parts[-n:] for n in range(1, len(parts)) if ends[parts[-n:]] == 1)
        return "/".join(next(own, parts[1:]))

    return {file: name(parts) for file, parts in paths.items()}


class ShortPaths:
    """Calls files by their `names`, and leaves out every folder above them.

    `others` are further paths and patterns that a text may hold. They keep their `last_part`.
    """

    def __init__(self, names: Mapping[str, str], others: Iterable[str] = ()) -> None:
        names = {path: last_part(path) for path in others if _ROOT.match(path)} | {**names}
        folders = {folder for path in names for folder in _pure(path).parents if folder.name}
        short = {str(folder / "_")[:-1]: "" for folder in folders} | names
        # Messages also quote paths, and patterns escape them.
        spellings = (glob.escape, lambda path: repr(path)[1:-1], str)
        self._short = {spelt(path): name for spelt in spellings for path, name in short.items()}
        self._lengths = sorted(set(map(len, self._short)), reverse=True)

    def __call__(self, value: Any) -> Any:
        """Text, or plain values that hold some, with the paths shortened."""
        if isinstance(value, str | PurePath):
            return self._in_text(str(value))
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        return value

    def in_error(self, message: str) -> str:
        """A library's error can name any file. Elsewhere, such text may be a label, as /ba/da."""
        return _ANY_FOLDERS.sub("", self._in_text(message))

    def _in_text(self, text: str) -> str:
        pieces, done = [], 0
        for root in _ROOT.finditer(text):
            candidates = (text[root.start() : root.start() + n] for n in self._lengths)
            if root.start() >= done and (path := next(filter(self._knows, candidates), None)):
                pieces += [text[done : root.start()], self._short[path]]
                done = root.start() + len(path)
        return "".join([*pieces, text[done:]])

    def _knows(self, path: str) -> bool:
        return path in self._short


def last_part(path: str) -> str:
    """A file's name, or a pattern from its first wildcard."""
    parts = _pure(path).parts or (path,)
    first = next((n for n, part in enumerate(parts) if _WILDCARD.search(part)), -1)
    return "/".join(parts[first:])


def _pure(path: str | PurePath) -> PurePath:
    """Results may have been written on another system."""
    windows = PureWindowsPath(path)
    return windows if windows.drive else PurePosixPath(path)

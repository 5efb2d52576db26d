"""Results are made to be mailed, so they name files without the folders that lead to them."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Any

_ROOT = re.compile(r"(?<![\w./\\])(?:/|[A-Za-z]:[\\/]|\\\\)")
_ANY_FOLDERS = re.compile(rf"{_ROOT.pattern}(?:[^\s\\/]+[\\/]+)+(?=\w)")
_WILDCARD = re.compile(r"[*?{]")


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

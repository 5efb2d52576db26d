"""Finding recordings, and whose they are: paths, globs, placeholders, folders and BIDS."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from brainrec.eeg.read import bids, edf
from brainrec.errors import DataError, SettingError, choices

PLACEHOLDERS = ("subject", "condition", "run")
# The files that a folder is searched for. A file that is named may be of any format MNE reads.
SUFFIXES = (*edf.SUFFIXES, ".vhdr", ".set", ".fif", ".fif.gz", ".gdf", ".cnt", ".mff", ".cdt")
_PLACEHOLDER = re.compile(r"\{(subject|condition|run)\}")


@dataclass(frozen=True)
class Recording:
    """A file, or else `held`, an MNE object for which `path` is only a name.

    `run` is distinct within a subject; `stated_run` is what the path or the user called it.
    """

    path: Path
    subject: str | None = None
    condition: str | None = None
    run: str | None = None
    events: str | None = None
    held: Any = None
    stated_run: str | None = None

    @property
    def stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem


def find_recordings(files: Any, base: Path | None = None) -> list[Recording]:
    """Recordings in the order listed; those of a glob or folder sorted, run 2 before run 10.

    An entry is a path, glob or folder (from `base`), a mapping with `path` and any of `subject`,
    `condition`, `run` and `events`, a Recording, or an MNE object.
    """
    one = isinstance(files, str | PathLike | Mapping) or hasattr(files, "info")
    entries = [files] if one or not isinstance(files, Iterable) else list(files)
    if not entries:
        raise SettingError("files is empty. Give a recording, a folder or a pattern.")
    if all(hasattr(entry, "nave") for entry in entries):
        return [Recording(Path("Evoked"), run="1", held=entries)]
    found = [
        recording
        for number, entry in enumerate(entries, start=1)
        for recording in _expand(entry, base or Path(), number)
    ]
    _refuse_repeats(found)
    return _with_distinct_runs(found)


def _expand(entry: Any, base: Path, number: int) -> list[Recording]:
    if isinstance(entry, Recording):
        return [entry]
    if hasattr(entry, "model_dump"):
        entry = entry.model_dump()
    if isinstance(entry, Mapping):
        stated: dict[str, Any] = {
            k: str(entry[k]) for k in (*PLACEHOLDERS, "events") if entry.get(k) is not None
        }
        return [replace(found, **stated) for found in _expand(entry.get("path"), base, number)]
    if not isinstance(entry, str | PathLike):
        return [Recording(Path(f"{type(entry).__name__} {number}"), held=entry)]
    given = Path(fspath(entry)).expanduser()
    if (base / given).exists():
        return [_named(path, {}) for path in _recordings_at(base / given)]
    found = _matches(Path(glob.escape(str(base))) / given)
    if not found:
        raise _nothing_at(base / given)
    return found


def _named(path: Path, stated: Mapping[str, str]) -> Recording:
    return Recording(path, **(bids.identity(path) | dict(stated)))


def natural_order(path: Path | str) -> list[Any]:
    parts = re.split(r"(\d+)", str(path), flags=re.ASCII)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _is_recording(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith(".")


def _without_later_parts(paths: list[Path]) -> list[Path]:
    """MNE reads all parts of a split FIF file from its first."""
    names = {str(path) for path in paths}
    firsts = (
        re.sub(r"(?<=raw|eeg|epo)-\d+(?=\.fif$)|(?<=_split-)\d+", _first, str(p)) for p in paths
    )
    pairs = zip(paths, firsts, strict=True)
    return [path for path, first in pairs if first == str(path) or first not in names]


def _first(part: re.Match[str]) -> str:
    return "" if part[0].startswith("-") else "1".zfill(len(part[0]))


def _recordings_at(path: Path) -> list[Path]:
    if not path.is_dir() or _is_recording(path):
        return [path]
    found: list[Path] = []
    for pattern in ("sub-*/**/eeg/*_eeg.*", "*", "**/*"):
        found = found or [file for file in path.glob(pattern) if _is_recording(file)]
    if not found:
        raise DataError(
            f"{path} holds no recording ({', '.join(SUFFIXES)}). Check the folder, or name files"
            " of other formats one by one."
        )
    return sorted(_without_later_parts(found), key=natural_order)


def _matches(pattern: Path) -> list[Recording]:
    wildcard = re.sub(r"(\*?\{(subject|condition|run)\}\*?)+", "*", str(pattern))
    paths = [Path(name) for name in glob.glob(wildcard, recursive=True)]  # noqa: PTH207
    # `S01*` should not pick up a recording's markers, samples or tables.
    paths = _without_later_parts([path for path in paths if _is_recording(path)] or paths)
    expression = _expression(pattern.as_posix())
    return [
        _named(file, match.groupdict())
        for path in sorted(paths, key=natural_order)
        if (match := expression.fullmatch(path.as_posix()))
        for file in _recordings_at(path)
    ]


def _expression(pattern: str) -> re.Pattern[str]:
    """A glob with a group for each placeholder; one used twice must be the same both times."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts, seen = [], set()
    for token in re.findall(r"\{(?:subject|condition|run)\}|\*\*/?|\[.[^]]*\]|.", pattern, re.S):
        if named := _PLACEHOLDER.fullmatch(token):
            parts.append(f"(?P={named[1]})" if token in seen else f"(?P<{named[1]}>[^/]+?)")
            seen.add(token)
        else:
            bracket = token.startswith("[") and len(token) > 1
            parts.append("[^/]" if bracket else wildcards.get(token, re.escape(token)))
    return re.compile("".join(parts), re.IGNORECASE)


def _nothing_at(path: Path) -> DataError:
    for name in re.findall(r"\{(\w+)\}", str(path)):
        if name not in PLACEHOLDERS:
            return DataError(f"{path} has the placeholder {name!r}. {choices(name, PLACEHOLDERS)}")
    beside = sorted(file.name for file in path.parent.glob("*") if _is_recording(file))
    remedy = choices(path.name, beside) if beside else "Check the path."
    return DataError(f"No file found at {path}. {remedy}")


def _refuse_repeats(recordings: list[Recording]) -> None:
    listings = Counter((r.path.resolve(), r.subject) for r in recordings if r.held is None)
    for (path, _), count in listings.items():
        if count > 1:
            raise SettingError(
                f"{path} is listed {count} times, so its trials would be tested against themselves."
                " List it once."
            )


def _with_distinct_runs(recordings: list[Recording]) -> list[Recording]:
    """Each of a subject's files is a run of its own, under the shortest name that says so."""
    recordings = [replace(r, stated_run=r.stated_run or r.run) for r in recordings]
    names = [
        (r.run or r.stem, "/".join(filter(None, [r.condition, r.run or r.stem])), str(r.path))
        for r in recordings
    ]
    uses = [
        Counter((r.subject, n[at]) for r, n in zip(recordings, names, strict=True)) for at in (0, 1)
    ]
    return [
        replace(r, run=next((n[at] for at in (0, 1) if uses[at][r.subject, n[at]] == 1), n[2]))
        for r, n in zip(recordings, names, strict=True)
    ]

"""Finding recordings, and whose they are: paths, globs, placeholders, folders and BIDS."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from brainrec.eeg.read import bids, fif, formats
from brainrec.eeg.read.source import FROM_ARRAYS
from brainrec.errors import DataError, SettingError, choices

PLACEHOLDERS = ("subject", "condition", "run")
# What MNE and BIDS put at the end of a name to say what kind of file it is.
_KIND_OF_FILE = re.compile(r"(?<=.)([-_.](epo|epochs|ave|evoked|raw|t?sss|i?eeg|meg))+$", re.I)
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
    def file_stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem

    @property
    def stem(self) -> str:
        """The file's name without its suffix, and without -epo, -ave, _raw and the like."""
        return _KIND_OF_FILE.sub("", self.file_stem)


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
    # A shell's `*` lists a recording's other files as well.
    paths = {recording.path for recording in found if recording.held is None}
    parts = fif.later_parts(paths) | {path for path in paths if formats.header_of(path) in paths}
    found = [recording for recording in found if recording.path not in parts] or found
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
    names: dict[str, Any] = bids.identity(path) | dict(stated)
    if "subject" in stated:
        names["subject"] = _KIND_OF_FILE.sub("", stated["subject"])
    return Recording(path, **names)


def natural_order(path: Path | str) -> list[Any]:
    parts = re.split(r"(\d+)", str(path), flags=re.ASCII)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _recordings_at(path: Path) -> list[Path]:
    if not path.is_dir() or formats.is_recording(path):
        return [path]
    in_bids = (f"sub-*/**/{datatype}/*_{datatype}.*" for datatype in bids.DATATYPES)
    for pattern in (*in_bids, "*", "**/*"):
        files = [file for file in path.glob(pattern) if _in_view(file.relative_to(path))]
        if found := _without_their_averages(list(filter(formats.is_recording, files))):
            return sorted(found, key=natural_order)
    # Any program's log may be a .mat file, so these count only where there is nothing else.
    if found := list(filter(formats.is_fieldtrip, files)):
        return sorted(found, key=natural_order)
    has_arrays = any(file.suffix.lower() in formats.ARRAY_SUFFIXES for file in files)
    raise DataError(
        f"{path} holds no recording ({', '.join(formats.SUFFIXES)}). Check the folder."
        + f" {FROM_ARRAYS}" * has_arrays
    )


def _in_view(relative: Path) -> bool:
    """Whether a file is neither in a hidden folder nor part of a recording that is a folder."""
    folders = relative.parts[:-1]
    return not any(f.startswith(".") or f.lower().endswith(formats.FOLDERS) for f in folders)


def _without_their_averages(paths: list[Path]) -> list[Path]:
    """s01-ave.fif beside s01-epo.fif holds the same trials again."""
    names = {path: (path.parent, Recording(path).stem) for path in paths}
    uses = Counter(names.values())
    beside = [path for path in paths if uses[names[path]] > 1 and fif.is_fif(path)]
    averages = {
        path for path in beside if path.is_file() and fif.contents(path).holds == "averages"
    }
    with_trials = {names[path] for path in paths if path not in averages}
    return [path for path in paths if not (path in averages and names[path] in with_trials)]


def _matches(pattern: Path) -> list[Recording]:
    wildcard = re.sub(r"(\*?\{(subject|condition|run)\}\*?)+", "*", str(pattern))
    paths = [Path(name) for name in glob.glob(wildcard, recursive=True)]  # noqa: PTH207
    # `S01*` should not pick up a recording's markers, samples or tables.
    paths = _without_their_averages(list(filter(formats.is_recording, paths))) or paths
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
    beside = sorted(file.name for file in path.parent.glob("*") if formats.is_recording(file))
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
    # Runs are named in results, which say nothing of where the study lies.
    paths = [os.path.abspath(r.path) for r in recordings]  # noqa: PTH100
    root = os.path.commonpath([Path(path).parent for path in paths])
    runs = [r.run or r.file_stem for r in recordings]
    names = [
        (run, "/".join(filter(None, [r.condition, run])), Path(path).relative_to(root).as_posix())
        for r, run, path in zip(recordings, runs, paths, strict=True)
    ]
    uses = [
        Counter((r.subject, n[at]) for r, n in zip(recordings, names, strict=True)) for at in (0, 1)
    ]
    return [
        replace(r, run=next((n[at] for at in (0, 1) if uses[at][r.subject, n[at]] == 1), n[2]))
        for r, n in zip(recordings, names, strict=True)
    ]

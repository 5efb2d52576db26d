"""Finding recordings, and whose they are: formats, paths, globs, placeholders, folders and BIDS."""

import glob
import gzip
import os
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from brainrec.errors import DataError, SettingError, choices
from brainrec.io import bids, edf
from brainrec.io.source import FROM_ARRAYS

PLACEHOLDERS = ("subject", "condition", "run")
# What MNE and BIDS put at the end of a name to say what kind of file it is.
_KIND_OF_FILE = re.compile(r"(?<=.)([-_.](epo|epochs|ave|evoked|raw|t?sss|i?eeg|meg))+$", re.I)
_PLACEHOLDER = re.compile(r"\{(subject|condition|run)\}")

_FIF_SUFFIXES = (".fif", ".fif.gz")
FOLDERS = (".mff", ".ds", ".mefd")
_OWN_SUFFIXES = (
    *edf.SUFFIXES,
    *_FIF_SUFFIXES,
    *(".vhdr", ".ahdr", ".set", ".gdf", ".cnt", ".cdt", ".lay", ".nedf", ".nxe", ".ns3"),
    *(".sqd", ".con"),
)
# Other programs use these suffixes too, so a recording is known by its start or by its header.
_STARTS = {
    ".eeg": (b"EEG-", b"QI-403A", b"DAE-2100"),  # Nihon Kohden
    ".dat": (b"BCI2000V", b"HeaderLen"),
    ".raw": (b"\0\0\0\2", b"\0\0\0\4", b"\0\0\0\6"),  # EGI's simple binary
}
_HEADER_BESIDE = {".dat": ".dap", ".data": ".head"}  # Curry and Nicolet
SUFFIXES = (*_OWN_SUFFIXES, *FOLDERS, *(_STARTS | _HEADER_BESIDE))
ARRAY_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".npy", ".npz", ".mat", ".pkl", ".parquet")
_COMPANIONS = {
    ".eeg": (".vhdr", ".ahdr"),
    ".dat": (".vhdr", ".lay"),
    ".seg": (".vhdr",),
    ".avg": (".vhdr",),
    ".vmrk": (".vhdr",),
    ".amrk": (".ahdr",),
    ".fdt": (".set",),
}

# FIF's tags.
_TAG = struct.Struct(">iiii")  # kind, type, size, next
_FOLLOWS, _LAST = 0, -1
_BLOCK_START, _REF_ROLE, _REF_FILE_NAME = 104, 115, 118
_PREVIOUS_PART, _NEXT_PART = 1, 2
_DATA_BLOCKS = {102: "raw", 112: "raw", 119: "raw", 104: "averages", 373: "epochs"}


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
    parts = later_parts(paths) | {path for path in paths if header_of(path) in paths}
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
    if not path.is_dir() or is_recording(path):
        return [path]
    in_bids = (f"sub-*/**/{datatype}/*_{datatype}.*" for datatype in bids.DATATYPES)
    for pattern in (*in_bids, "*", "**/*"):
        files = [file for file in path.glob(pattern) if _in_view(file.relative_to(path))]
        if found := _without_their_averages(list(filter(is_recording, files))):
            return sorted(found, key=natural_order)
    # Any program's log may be a .mat file, so these count only where there is nothing else.
    if found := list(filter(is_fieldtrip, files)):
        return sorted(found, key=natural_order)
    message = f"{path} holds no recording ({', '.join(SUFFIXES)}). Check the folder."
    if any(file.suffix.lower() in ARRAY_SUFFIXES for file in files):
        message += f" {FROM_ARRAYS}"
    raise DataError(message)


def _in_view(relative: Path) -> bool:
    """Whether a file is neither in a hidden folder nor part of a recording that is a folder."""
    folders = relative.parts[:-1]
    return not any(f.startswith(".") or f.lower().endswith(FOLDERS) for f in folders)


def _without_their_averages(paths: list[Path]) -> list[Path]:
    """s01-ave.fif beside s01-epo.fif holds the same trials again."""
    names = {path: (path.parent, Recording(path).stem) for path in paths}
    uses = Counter(names.values())
    beside = [path for path in paths if uses[names[path]] > 1 and is_fif(path)]
    averages = {
        path for path in beside if path.is_file() and fif_contents(path).holds == "averages"
    }
    with_trials = {names[path] for path in paths if path not in averages}
    return [path for path in paths if not (path in averages and names[path] in with_trials)]


def _matches(pattern: Path) -> list[Recording]:
    wildcard = re.sub(r"(\*?\{(subject|condition|run)\}\*?)+", "*", str(pattern))
    paths = [Path(name) for name in glob.glob(wildcard, recursive=True)]  # noqa: PTH207
    # `S01*` should not pick up a recording's markers, samples or tables.
    paths = _without_their_averages(list(filter(is_recording, paths))) or paths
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
    beside = sorted(file.name for file in path.parent.glob("*") if is_recording(file))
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
    shortest_first = [
        (run, "/".join(filter(None, [r.condition, run])), Path(path).relative_to(root).as_posix())
        for r, run, path in zip(recordings, runs, paths, strict=True)
    ]
    pairs = list(zip(recordings, shortest_first, strict=True))
    uses = Counter((r.subject, form, name) for r, own in pairs for form, name in enumerate(own))
    distinct = []
    for recording, names in pairs:
        unique = (
            name for form, name in enumerate(names) if uses[recording.subject, form, name] == 1
        )
        distinct.append(replace(recording, run=next(unique, names[-1])))
    return distinct


def is_recording(path: Path) -> bool:
    """Whether a file found in a folder is one to read. A damaged recording is, to be reported."""
    name, suffix = path.name.lower(), path.suffix.lower()
    if name.startswith(".") or not name.endswith(SUFFIXES):
        return False
    if path.is_dir():
        return suffix in FOLDERS
    try:
        if is_fif(path):
            found = fif_contents(path)
            return found.holds is not None or not found.whole
        if name.endswith(_OWN_SUFFIXES):
            return not (suffix in edf.SUFFIXES and edf.holds_only_annotations(path))
        if suffix in _HEADER_BESIDE and path.with_suffix(_HEADER_BESIDE[suffix]).is_file():
            return True
        with path.open("rb") as file:
            return file.read(16).startswith(_STARTS.get(suffix, ())) and not header_of(path)
    except OSError:
        return name.endswith(_OWN_SUFFIXES)


def is_fieldtrip(path: Path) -> bool:
    """Whether a MATLAB file has the structure `data`, or is too new to tell without its reader."""
    if path.suffix.lower() != ".mat" or path.name.startswith("."):
        return False
    from scipy.io.matlab import MatReadError, whosmat

    try:
        return ("data", (1, 1), "struct") in whosmat(path)
    except NotImplementedError:
        return True
    except (MatReadError, OSError, ValueError, TypeError, IndexError):
        return False


def header_of(path: Path) -> Path | None:
    """The recording whose samples or markers this file holds, if it is such a file."""
    headers = (path.with_suffix(suffix) for suffix in _COMPANIONS.get(path.suffix.lower(), ()))
    return next(filter(Path.is_file, headers), None)


@dataclass
class FifContents:
    """`holds` is "raw", "epochs" or "averages", or None for an ICA, a covariance and the like."""

    whole: bool = False
    holds: str | None = None
    is_later_part: bool = False
    is_continued: bool = False
    next_part: Path | None = None


def is_fif(path: Path) -> bool:
    return path.name.lower().endswith(_FIF_SUFFIXES)


def fif_contents(path: Path) -> FifContents:
    """What a FIF file holds, and whether it is whole. MNE stops at a broken tag without a word."""
    found = FifContents()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            found.whole = _walk_tags(file, path.parent, found)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        pass
    return found


def _walk_tags(file: IO[bytes] | gzip.GzipFile, folder: Path, found: FifContents) -> bool:
    """Whether each tag leads to another, up to one that says it is the last or ends the file."""
    end = file.seek(0, 2)
    at = role = 0
    while at + _TAG.size <= end:
        file.seek(at)
        kind, _, size, following = _TAG.unpack(file.read(_TAG.size))
        if not (0 <= size <= end - at - _TAG.size and _LAST <= following < end):
            return False
        if kind == _BLOCK_START:
            found.holds, role = found.holds or _DATA_BLOCKS.get(int.from_bytes(file.read(4))), 0
        elif kind == _REF_ROLE:
            role = int.from_bytes(file.read(4))
            found.is_later_part |= role == _PREVIOUS_PART
            found.is_continued |= role == _NEXT_PART
        elif kind == _REF_FILE_NAME and role == _NEXT_PART:
            found.next_part = folder / PureWindowsPath(file.read(size).decode("latin-1")).name
        if following == _LAST or _FOLLOWS < following <= at:
            return True
        at = following or at + _TAG.size + size
    return at == end > 0


def later_parts(paths: Iterable[Path]) -> set[Path]:
    """Those of these files that MNE reads by way of another of them."""
    found = {path: fif_contents(path) for path in paths if is_fif(path) and path.is_file()}
    named = {own.next_part for own in found.values()}
    # Older recorders give the next part's number, and not its name.
    folders = {path.parent for path, own in found.items() if own.is_continued}
    return {
        path
        for path, own in found.items()
        if path in named or (own.is_later_part and path.parent in folders)
    }

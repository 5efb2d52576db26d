"""Where an analysis gets its trials: from recordings, or from memory.

Either is known by its content, so that edited samples never get a stale result.
"""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from brainrec.arrays import Ints
from brainrec.data.disk import DiskArray, batches
from brainrec.data.identity import HIGHEST_HZ, Signatures
from brainrec.data.prepare import Rate, decimation
from brainrec.data.trials import Trials
from brainrec.errors import DataError, SettingError, listed
from brainrec.io import (
    Description,
    ReadOptions,
    Recording,
    describe,
    input_files,
    read_outline,
    read_prepared,
)
from brainrec.io.reading import paths_of
from brainrec.io.survey import survey
from brainrec.pipeline.config.data import DataConfig
from brainrec.pipeline.config.paths import ShortPaths, map_paths, paths_in, short_names
from brainrec.pipeline.folder import key_of
from brainrec.records import checksum
from brainrec.simulate.study import is_simulated

_SAMPLES_BESIDE = (".eeg", ".dat", ".fdt")


class TrialSource(ABC):
    """Trials that can be chosen among and described before any sample is read.

    `what` is "subject", "condition" or "run". `rate_hz` is the rate to search them at.
    """

    @abstractmethod
    def names(self, what: str) -> list[str | None]:
        """Its distinct subjects, conditions or runs, in order. None stands for the unnamed."""

    @abstractmethod
    def only(self, what: str, wanted: Sequence[str | None]) -> Self: ...

    @abstractmethod
    def read(self, factors: Sequence[int], jobs: int = 1) -> Trials:
        """For decoders that decimate them by these factors."""

    @abstractmethod
    def outline(self) -> Trials:
        """Enough of the trials to split them."""

    @abstractmethod
    def meaning(self) -> tuple[Any, ...]:
        """With the contents of `files`, all that decides the trials, wherever the files lie."""

    @abstractmethod
    def short_paths(self, names: Mapping[str, str]) -> ShortPaths:
        """What shortens the paths that the trials mention, given the run's names for files."""

    @abstractmethod
    def known_to(self, signatures: Signatures) -> list[str]:
        """Where the trials are that these signatures know."""

    @abstractmethod
    def known_by(self, checksums: set[str]) -> list[str]:
        """Its recordings that have one of these checksums."""

    @property
    @abstractmethod
    def description(self) -> Description: ...

    @property
    @abstractmethod
    def epoch_s(self) -> tuple[float, float]: ...

    @property
    def rate_hz(self) -> Rate:
        return "auto"

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that reading opens."""
        return ()

    def check_labels(self) -> None:  # noqa: B027
        """One subject may lack a label that was asked for, but one that all lack is misspelt."""


@dataclass(frozen=True, eq=False)
class Recordings(TrialSource):
    """Recordings that are read together. If `partial`, the study has others too."""

    recordings: tuple[Recording, ...]
    data: DataConfig
    # Shared by a whole run, which so opens the same headers once, however many analyses use them.
    headers: dict[str, Any]
    partial: bool = False

    def names(self, what: str) -> list[str | None]:
        return list(dict.fromkeys(getattr(recording, what) for recording in self.recordings))

    def only(self, what: str, wanted: Sequence[str | None]) -> Self:
        chosen = tuple(each for each in self.recordings if getattr(each, what) in wanted)
        fewer = len(chosen) < len(self.recordings)
        return replace(self, recordings=chosen, partial=self.partial or fewer)

    def read(self, factors: Sequence[int], jobs: int = 1) -> Trials:
        return read_prepared(self.recordings, factors=factors, jobs=jobs, **self._options)

    def outline(self) -> Trials:
        return read_outline(self.recordings, **self._options)

    def meaning(self) -> tuple[Any, ...]:
        short = self.short_paths(short_names(self.files))
        whose = [(r.subject, r.condition, r.run, r.events) for r in self.recordings]
        # The order of a mapping of labels can matter, and keys are sorted for hashing.
        return short(whose), repr(map_paths(self._options, short))

    def short_paths(self, names: Mapping[str, str]) -> ShortPaths:
        return ShortPaths(names, paths_in(self._options))

    def known_to(self, signatures: Signatures) -> list[str]:
        factor = decimation(self.description.rate_hz, HIGHEST_HZ)
        trials = read_prepared(self.recordings, factors=[factor], **self._options)
        paths, known = paths_of(trials, self.recordings), signatures.knows(trials)
        return [path for path, seen in zip(paths, known, strict=True) if seen]

    def known_by(self, checksums: set[str]) -> list[str]:
        return [str(each.path) for each in self.recordings if _checksum(each) in checksums]

    @property
    def description(self) -> Description:
        return self._opened[0]

    @property
    def epoch_s(self) -> tuple[float, float]:
        return (0, self.data.stretches["seconds"]) if self.data.stretches else self.data.epoch_s

    @property
    def rate_hz(self) -> Rate:
        return self.data.rate_hz

    @property
    def files(self) -> tuple[Path, ...]:
        return self._opened[1]

    def check_labels(self) -> None:
        key = key_of(self.recordings, self._options)
        if self.data.labels and key not in self.headers:
            survey(self.recordings, ReadOptions(**self._options))
            self.headers[key] = "labels checked"

    @cached_property
    def _options(self) -> dict[str, Any]:
        return self.data.read_options()

    @cached_property
    def _opened(self) -> tuple[Description, tuple[Path, ...]]:
        if (key := key_of(self.recordings, repr(self._options), self.partial)) not in self.headers:
            with unreadable_is_refused():
                description = describe(self.recordings, partial=self.partial, **self._options)
                files = tuple(input_files(self.recordings, **self._options))
            self.headers[key] = description, files
        return self.headers[key]

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs no other analysis's headers."""
        return vars(self) | {"headers": {}}


@dataclass(frozen=True, eq=False)
class TrialsInMemory(TrialSource):
    """The `rows` of trials that were given in Python. `digest` is that of all of them."""

    trials: Trials
    rows: Ints
    digest: str

    @classmethod
    def of(cls, trials: Trials) -> Self:
        return cls(trials, np.arange(len(trials)), digest_of(trials))

    def names(self, what: str) -> list[str | None]:
        return list(dict.fromkeys(self._column(what)))

    def only(self, what: str, wanted: Sequence[str | None]) -> Self:
        chosen = np.array([name in wanted for name in self._column(what)], bool)
        return replace(self, rows=self.rows[chosen])

    def read(self, factors: Sequence[int], jobs: int = 1) -> Trials:
        return self.outline()

    def outline(self) -> Trials:
        if len(self.rows) == len(self.trials):
            return self.trials
        # The drop log is of all the trials, and does not say whose each line is.
        return self.trials.select(self.rows).replaced(account=())

    def meaning(self) -> tuple[Any, ...]:
        return self.digest, digest_of(self.rows)

    def short_paths(self, names: Mapping[str, str]) -> ShortPaths:
        return ShortPaths(short_names(row.file for row in self.trials.account))

    def known_to(self, signatures: Signatures) -> list[str]:
        return [f"Trial {row + 1}" for row in self.rows[signatures.knows(self.outline())]]

    def known_by(self, checksums: set[str]) -> list[str]:
        raise SettingError(
            "Results of brainrec 0.1.0 know their files, not their trials. Confirm them on"
            " recordings, or run their config.yaml again."
        )

    @cached_property
    def description(self) -> Description:
        trials = self.trials
        return Description(
            channels=trials.channels,
            kinds=trials.kinds,
            positions=dict(trials.positions),
            rate_hz=trials.native_rate_hz,
            label_counts=dict(Counter(sorted(trials.labels[self.rows].tolist()))),
            subjects=tuple(filter(None, self.names("subject"))),
            conditions=tuple(filter(None, self.names("condition"))),
            has_words=bool(trials.words),
            averaged=trials.averaged is not None,
            notices=trials.notices,
        )

    @property
    def epoch_s(self) -> tuple[float, float]:
        return self.trials.epoch_s

    def _column(self, what: str) -> list[str | None]:
        column = getattr(self.trials, f"{what}s")
        return [None] * len(self.rows) if column is None else column[self.rows].tolist()


def _checksum(recording: Recording) -> str:
    """Of the largest file of its name, since small headers can be alike by chance."""
    path = recording.path
    files = path.rglob("*") if path.is_dir() else map(path.with_suffix, _SAMPLES_BESIDE)
    candidates = [file for file in (path, *files) if file.is_file()]
    return checksum(max(candidates, key=lambda file: file.stat().st_size))


def digest_of(value: Any) -> str:
    """Of every field and sample of trials or a split."""
    if isinstance(value, np.ndarray | DiskArray):
        samples = hashlib.sha256()
        for rows in batches(len(value), value.size // max(len(value), 1)):
            samples.update(value[rows].tobytes())
        return key_of(value.shape, value.dtype, samples.hexdigest())
    if is_dataclass(value):
        return digest_of({field.name: getattr(value, field.name) for field in fields(value)})
    if isinstance(value, Mapping):
        return digest_of(list(value.items()))
    return key_of(*map(digest_of, value)) if isinstance(value, list | tuple) else repr(value)


@dataclass(frozen=True)
class InputFile:
    """`name` is what the results call it."""

    path: Path
    name: str
    sha256: str
    size: int
    modified_ns: int
    simulated: bool

    def check_unchanged(self) -> None:
        status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified_ns):
            raise DataError(f"{self.path} changed during the run. Run again once it is complete.")


@contextmanager
def unreadable_is_refused() -> Iterator[None]:
    """An input that cannot be opened fails its own analyses. Other system errors stop the run."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise DataError(f"{error.filename} cannot be read: {error.strerror}.") from None


class Inputs:
    """Checksums each file once, however many analyses read it."""

    def __init__(self, paths: Iterable[Path], threads: int) -> None:
        self.names, self.threads = short_names(paths), threads
        self.files: dict[Path, InputFile] = {}

    def of(self, paths: Iterable[Path]) -> tuple[InputFile, ...]:
        wanted = list(paths)
        new = [path for path in wanted if path not in self.files]
        with unreadable_is_refused(), ThreadPoolExecutor(self.threads) as pool:
            self.files.update(zip(new, pool.map(self._examined, new), strict=True))
        return tuple(self.files[path] for path in wanted)

    def _examined(self, path: Path) -> InputFile:
        status, name = path.stat(), self.names[str(path)]
        size, modified_ns = status.st_size, status.st_mtime_ns
        return InputFile(path, name, checksum(path), size, modified_ns, is_simulated(path))


def changes(saved: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """How the inputs differ from a saved config's. A file that only moved has not changed."""
    saved = ShortPaths(short_names(saved))(dict(saved))  # some configs hold absolute paths
    before, after = set(saved.values()), set(now.values())
    differences = {
        "edited": [path for path in now if saved.get(path, now[path]) != now[path]],
        "new": [path for path in now if path not in saved and now[path] not in before],
        "no longer read": [path for path in saved if path not in now and saved[path] not in after],
    }
    found = "; ".join(f"{how}: {listed(paths, 5)}" for how, paths in differences.items() if paths)
    if not (saved and found):
        return []
    return [f"The inputs have changed since this config was saved ({found})."]

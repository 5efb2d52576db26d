"""Which bytes an analysis read, so that an edited file never gets a stale result."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from brainrec.eeg.simulate.files import is_simulated
from brainrec.errors import DataError, listed
from brainrec.study.running.store import checksum
from brainrec.study.saving.short_paths import ShortPaths, short_names


@dataclass(frozen=True)
class InputFile:
    path: Path
    sha256: str
    size: int
    modified_ns: int
    simulated: bool

    @classmethod
    def of(cls, path: Path) -> "InputFile":
        status = path.stat()
        return cls(path, checksum(path), status.st_size, status.st_mtime_ns, is_simulated(path))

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

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.files: dict[Path, InputFile] = {}

    def of(self, paths: Iterable[Path]) -> tuple[InputFile, ...]:
        wanted = list(paths)
        new = [path for path in wanted if path not in self.files]
        with unreadable_is_refused(), ThreadPoolExecutor(self.threads) as pool:
            self.files.update(zip(new, pool.map(InputFile.of, new), strict=True))
        return tuple(self.files[path] for path in wanted)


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

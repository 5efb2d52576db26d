"""The `data:` section of a config: which recordings, and how they are read."""

import glob
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from brainrec.io import ReadOptions, tables


class _Section(BaseModel, frozen=True):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class FileEntry(_Section, frozen=True):
    """A path or pattern, and whose recordings those are where the path does not say."""

    path: str
    subject: str | None = None
    condition: str | None = None
    run: str | None = None
    events: str | None = None


class _Recordings:
    """A base of its own, so that these keys come first in a saved config."""

    files: str | list[str | FileEntry]
    rate_hz: Literal["auto", "native"] | Annotated[float, Field(gt=0)] = "auto"


class DataConfig(_Section, ReadOptions, _Recordings, frozen=True):
    """`files`, `rate_hz`, and every field of `ReadOptions`."""

    # A config must give the epoch, and can hold only text where Python takes any object.
    epoch_s: tuple[float, float] = Field()
    labels: str | list[str] | dict[str, str] | None = None
    events: str | None = None
    keep: dict[str, str | bool | list[str]] = Field(default_factory=dict)
    words: str | None = None
    stretches: dict[str, float] | None = None
    channels: str | list[str] | None = None
    reference: str | list[str] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        ReadOptions(**self.read_options())
        return self

    def read_options(self) -> dict[str, Any]:
        """The keywords for `read_trials`, `read_prepared`, `describe` and `input_files`."""
        return self.model_dump(exclude={"files", "rate_hz"})

    def absolute(self, base: Path) -> Self:
        """The same, with paths that were relative to `base` made independent of the folder."""
        base = base.absolute()

        def recording(entry: Any) -> Any:
            if isinstance(entry, list):
                return [recording(one) for one in entry]
            if isinstance(entry, FileEntry):
                return entry.model_copy(
                    update={"path": recording(entry.path), "events": events(entry.events)}
                )
            return from_folder(base, entry)

        def table(name: Any) -> Any:
            is_table = isinstance(name, str) and name.lower().endswith(tables.SUFFIXES)
            return str(base / Path(name).expanduser()) if is_table else name

        def events(name: Any) -> Any:
            # `{stem}_events.tsv` lies beside each recording, wherever that is.
            return name if str(name).startswith("{stem}") else table(name)

        paths = {
            "files": recording(self.files),
            "events": events(self.events),
            "labels": table(self.labels),
            "words": self.words and str(base / Path(self.words).expanduser()),
        }
        return self.model_copy(update=paths)


def from_folder(base: Path, pattern: str) -> str:
    """A path or pattern that was relative to `base`, made independent of the working folder."""
    given = Path(pattern).expanduser()
    return str((base if (base / given).exists() else Path(glob.escape(str(base)))) / given)

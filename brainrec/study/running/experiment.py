"""What to run: a config file, a mapping, or recordings with no config at all."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from brainrec.errors import SettingError, choices
from brainrec.study.config.check import checked
from brainrec.study.config.schema import Config, Settings
from brainrec.study.config.sweep import overridden, shown, sweep_points
from brainrec.study.config.syntax import Document, load_yaml
from brainrec.study.running.task import Identity

File: TypeAlias = str | PathLike[str]

SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Experiment:
    """`config` has absolute paths. `choices` say what was chosen where no config was given."""

    config: Config
    document: Document
    base: Path
    name: str
    choices: tuple[str, ...] = ()

    def variations(self) -> Iterator[tuple[Identity, Settings]]:
        """The settings of each named analysis at each point of the sweep."""
        for point, config in sweep_points(self.config, self.document):
            sweep = {key: shown(value) for key, value in point.items()}
            for analysis, settings in config.absolute(self.base).named_settings().items():
                yield Identity(self.name, analysis, sweep=sweep), settings


def load_experiment(
    given: File | Iterable[File] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    dry_run: bool = False,
) -> Experiment:
    """Relative paths start from a config file's folder, and otherwise from the working folder.

    A doubtful choice is refused, and saved as a starter config unless this is a `dry_run`.
    """
    overrides, base = overrides or {}, Path.cwd()
    reasons: tuple[str, ...] = ()
    if isinstance(given, Mapping):
        document, name = Document(_with_text_paths(given), "The config"), "analysis"
    elif (path := (paths := _paths(given))[0]).suffix.lower() in SUFFIXES and len(paths) == 1:
        document, name, base = _read(path), path.stem, path.absolute().parent
    else:
        document, name, reasons = _starter(paths, dry_run=dry_run)
    document = overridden(document, _with_text_paths(overrides))
    config = checked(document).absolute(base)
    return Experiment(config, document, base, config.name or name, reasons)


def _paths(given: File | Iterable[File]) -> list[Path]:
    entries = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not entries or not all(isinstance(entry, str | PathLike) for entry in entries):
        raise SettingError("Give a config, or the paths of one or more recordings.")
    paths = [Path(entry).expanduser() for entry in entries]
    # Among recordings, JSON files are sidecars that a shell's `*` brought along.
    configs = [path for path in paths if path.suffix.lower() in SUFFIXES]
    if paths[1:] and (configs == paths or any(c.suffix.lower() != ".json" for c in configs)):
        raise SettingError(
            f"{configs[0]} is a config, and was given with other files. Give one config, or only"
            " recordings."
        )
    return paths


def _read(path: Path) -> Document:
    if not path.is_file():
        others = [other.name for other in path.parent.glob("*") if other.suffix in SUFFIXES]
        remedy = choices(path.name, sorted(others)) if others else "Check the path."
        raise SettingError(f"There is no config {path}. {remedy}")
    return load_yaml(path)


def _starter(data: Sequence[Path], *, dry_run: bool) -> tuple[Document, str, tuple[str, ...]]:
    """The config, its name, and what was chosen."""
    from brainrec.study.starter import common_folder, recording_paths, starter_config

    starter, paths = starter_config(*data), recording_paths(data)
    where = common_folder(paths) if paths[1:] else paths[0]
    name = _data_name(where)
    if starter.doubt and dry_run:
        raise SettingError(
            f"{starter.doubt} So nothing would be run. Save a starter config to check, with:"
            f" brainrec inspect {shlex.join(map(str, data))} --out {shlex.quote(name)}.yaml"
        )
    if starter.doubt:
        path = _unused(Path(f"{name}.yaml"), text := starter.text)
        path.write_text(text, encoding="utf-8")
        raise SettingError(
            f"{starter.doubt} So nothing was run. Check the starter config written to {path}, then:"
            f" brainrec run {shlex.quote(str(path))}"
        )
    return Document(starter.config, f"The config chosen for {where.name}"), name, starter.choices


def _unused(path: Path, text: str) -> Path:
    while path.exists() and path.read_bytes() != text.encode():
        path = path.with_stem(f"{path.stem}-starter")
    return path


def _data_name(data: Path) -> str:
    existing = next(path for path in (data.absolute(), *data.absolute().parents) if path.exists())
    return (existing.resolve().name if existing.is_dir() else existing.stem) or "analysis"


def _with_text_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_text_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_with_text_paths(item) for item in value]
    return str(value) if isinstance(value, PathLike) else value

"""What to run: a config file, a mapping, or recordings with no config at all."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from brainrec.errors import SettingError, choices
from brainrec.study.config.check import checked
from brainrec.study.config.schema import Config, Settings
from brainrec.study.config.sweep import overridden, shown, sweep_points
from brainrec.study.config.syntax import Document, load_yaml
from brainrec.study.running.task import Identity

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
    given: str | PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Experiment:
    """Relative paths start from a config file's folder, and otherwise from the working folder."""
    overrides, base, reasons = overrides or {}, Path.cwd(), ()
    if isinstance(given, Mapping):
        document, name = Document(_with_text_paths(given), "The config"), "analysis"
    elif (path := Path(given).expanduser()).suffix.lower() in SUFFIXES:
        document, name, base = _read(path), path.stem, path.absolute().parent
    else:
        document, reasons = _starter(path)
        name = _data_name(path)
    document = overridden(document, _with_text_paths(overrides))
    config = checked(document).absolute(base)
    return Experiment(config, document, base, config.name or name, reasons)


def _read(path: Path) -> Document:
    if not path.is_file():
        others = [other.name for other in path.parent.glob("*") if other.suffix in SUFFIXES]
        remedy = choices(path.name, sorted(others)) if others else "Check the path."
        raise SettingError(f"There is no config {path}. {remedy}")
    return load_yaml(path)


def _starter(data: Path) -> tuple[Document, Any]:
    from brainrec.study.starter import starter_config

    starter = starter_config(data)
    if starter.doubt:
        path = _unused(Path(f"{_data_name(data)}.yaml"), text := starter.text)
        path.write_text(text, encoding="utf-8")
        raise SettingError(
            f"{starter.doubt} So nothing was run. Check the starter config written to {path}, then:"
            f" brainrec run {shlex.quote(str(path))}"
        )
    return Document(starter.config, f"The config chosen for {data}"), starter.choices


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

"""What to run: a config, recordings or trials; and the simulated study that a config may bring."""

import json
import shlex
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import locket

from brainrec.data.trials import Trials
from brainrec.decoders import DecoderLike
from brainrec.errors import SettingError, check_type, choices, listed
from brainrec.pipeline.config.check import checked, overridden, shown, sweep_points
from brainrec.pipeline.config.paths import map_paths
from brainrec.pipeline.config.schema import WHAT_DECODES, Config, Settings
from brainrec.pipeline.config.syntax import Document, load_yaml
from brainrec.pipeline.folder import key_of
from brainrec.pipeline.tasks import Identity
from brainrec.records import checksum, cleaning_up
from brainrec.simulate.settings import Simulation
from brainrec.simulate.study import write_study
from brainrec.splits.split import Split
from brainrec.wording import joined

File: TypeAlias = str | PathLike[str]

SUFFIXES = (".yaml", ".yml", ".json")
STAMP = ".simulated.json"
# The keys whose questions are answered by an object that is given in Python.
ANSWERED_BY = {
    "trials": ("data", "simulate", "paths_from"),
    "split": ("split", "subjects", "conditions", "classes"),
    "decoder": WHAT_DECODES,
}


@dataclass(frozen=True)
class Experiment:
    """`config` has absolute paths. `choices` say what was chosen where no config was given.

    `trials`, `split` and `decoder` are what was given in Python, in place of the config's keys.
    """

    config: Config
    document: Document
    base: Path
    name: str
    choices: tuple[str, ...] = ()
    trials: Trials | None = None
    split: Split | None = None
    decoder: DecoderLike | None = None

    def variations(self) -> Iterator[tuple[Identity, Settings]]:
        """The settings of each named analysis at each point of the sweep."""
        for point, config in sweep_points(self.config, self.document):
            sweep = {key: shown(value) for key, value in point.items()}
            for analysis, settings in config.absolute(self.base).named_settings().items():
                yield Identity(self.name, analysis, sweep=sweep), settings


def load_experiment(
    given: Any,
    overrides: Mapping[str, Any] | None = None,
    *,
    split: Split | None = None,
    decoder: DecoderLike | None = None,
    dry_run: bool = False,
) -> Experiment:
    """Takes what `run` does. Paths start from a config file's folder, or else the working folder.

    A doubtful choice is refused, and saved as a starter config unless this is a `dry_run`.
    """
    overrides, base, name, trials = overrides or {}, Path.cwd(), "analysis", _as_trials(given)
    reasons: tuple[str, ...] = ()
    if trials:
        document = Document({"from_python": ["trials"], "data": None}, "The settings")
    elif isinstance(given, Mapping):
        document = Document(_with_text_paths(given), "The config")
    elif (path := (paths := _paths(given))[0]).suffix.lower() in SUFFIXES and len(paths) == 1:
        document, name, base = _read(path), path.stem, path.absolute().parent
    else:
        document, name, reasons = _starter(paths, dry_run=dry_run)
    if split is not None:
        check_type("split", split, Split, 'Name a kind with overrides={"split.kind": ...}.')
        if not trials:
            raise SettingError("A Split belongs to its trials. Give those in place of the files.")
    objects: dict[str, Any] = {"trials": trials, "split": split, "decoder": decoder}
    from_python = [what for what, value in objects.items() if value is not None]
    document = overridden(document, _with_text_paths(overrides))
    _check_overrides(overrides, from_python)
    config = checked(document)
    if lacking := [what for what in config.from_python if what not in from_python]:
        raise SettingError(
            f"{document.source} cannot rerun by itself: its {joined(lacking)} came from Python, and"
            f" no results folder holds that. Call brainrec.run with the same {joined(lacking)}."
        )
    if from_python:
        config = checked(document := overridden(document, {"from_python": from_python}))
    config = config.absolute(base)
    experiment = Experiment(config, document, base, config.name or name, reasons, **objects)
    if from_python:
        _check_variations(experiment)
    return experiment


def _as_trials(given: Any) -> Trials | None:
    first = given[0] if isinstance(given, list) and given else given
    if hasattr(first, "tmin"):  # Asking isinstance would import MNE for every run.
        return Trials.from_mne(given)
    return given if isinstance(given, Trials) else None


def _check_overrides(overrides: Mapping[str, Any], from_python: Sequence[str]) -> None:
    for what in from_python:
        for key, value in overrides.items():
            if value is not None and key.split(".")[0] in ANSWERED_BY[what]:
                raise _answered_twice(key, what)


def _check_variations(experiment: Experiment) -> None:
    """Sweeps, named analyses and files set keys too. A given decoder replaces theirs."""
    for _, settings in experiment.variations():
        for what in experiment.config.from_python:
            for key in Settings.model_fields.keys() & set(ANSWERED_BY[what]) - {"grid", "decoder"}:
                if getattr(settings, key) not in (None, Settings.model_fields[key].default):
                    raise _answered_twice(key, what)


def _answered_twice(key: str, what: str) -> SettingError:
    return SettingError(f"{key} does not apply with the {what} given in Python. Leave one out.")


def _paths(given: File | Iterable[File]) -> list[Path]:
    entries = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not entries or not all(isinstance(entry, str | PathLike) for entry in entries):
        raise SettingError(
            "Give a config, the paths of one or more recordings, Trials or Epochs. Cut an MNE Raw"
            " into trials first, with read_trials(raw, epoch_s=...)."
        )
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
    from brainrec.io.guess_config import common_folder, recording_paths, starter_config
    from brainrec.pipeline.inspection import starter_text

    starter, paths = starter_config(*data), recording_paths(data)
    where = common_folder(paths) if paths[1:] else paths[0]
    name = _data_name(where)
    if starter.doubt and dry_run:
        raise SettingError(
            f"{starter.doubt} So nothing would be run. Save a starter config to check, with:"
            f" brainrec inspect {shlex.join(map(str, data))} --out {shlex.quote(name)}.yaml"
        )
    if starter.doubt:
        path = _unused(Path(f"{name}.yaml"), text := starter_text(starter, Path()))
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


def ensure_simulated(simulation: Simulation, folder: Path) -> None:
    """Write the study, unless it is there. Only files that we wrote, unedited, are replaced."""
    settings = key_of(asdict(simulation))
    if _is_complete(folder, settings):
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Shards of one run may all arrive here at once.
    with locket.lock_file(folder.with_name(f".{folder.name}.lock")):
        if not _is_complete(folder, settings):
            _refuse_other_files(folder)
            _write(simulation, folder, settings)


def rehearsed(experiment: Experiment) -> Experiment:
    """The same, but with a study that is yet to be simulated put in a temporary folder."""
    asked = experiment.config.simulate
    if not asked or _is_complete(asked.folder, key_of(asdict(asked.simulation()))):
        return experiment
    _refuse_other_files(asked.folder)
    (start,) = experiment.config.paths_from or [experiment.base]
    scratch = tempfile.mkdtemp()

    def redirected(text: str) -> str:
        path = (start / Path(text).expanduser()).resolve()
        if not path.is_relative_to(asked.folder):
            return text
        return str(Path(scratch, path.relative_to(asked.folder.parent)))

    content = map_paths(experiment.document.content, redirected)
    document = replace(experiment.document, content=content)
    weakref.finalize(document, shutil.rmtree, scratch)
    config = checked(document).absolute(experiment.base)
    return replace(experiment, document=document, config=config)


def _write(simulation: Simulation, folder: Path, settings: str) -> None:
    """The folder is swapped whole, so an interrupted run never leaves half a study."""
    scratch = tempfile.mkdtemp(dir=folder.parent, prefix=".")
    with cleaning_up(lambda: shutil.rmtree(scratch)):
        new = Path(scratch, folder.name)
        write_study(simulation, new)
        files = {name: checksum(new / name) for name in _files(new)}
        (new / STAMP).write_text(json.dumps({"settings": settings, "files": files}), "utf-8")
        if folder.exists():
            folder.rename(Path(scratch, f"{folder.name}.old"))
        new.rename(folder)


def _is_complete(folder: Path, settings: str) -> bool:
    stamp = _stamp(folder)
    return stamp["settings"] == settings and all((folder / n).is_file() for n in stamp["files"])


def _refuse_other_files(folder: Path) -> None:
    ours = _stamp(folder)["files"]
    others = [
        name
        for name in _files(folder)
        if name not in ours
        or not (folder / name).is_file()
        or checksum(folder / name) != ours[name]
    ]
    if others or folder.is_file():
        raise SettingError(
            f"simulate.folder is {folder}, which holds {listed(others or [folder.name], 3)}. No"
            " config's simulation wrote that, so nothing was changed. To analyse those files,"
            " delete the simulate section; to simulate, give another folder."
        )


def _files(folder: Path) -> list[str]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or not path.is_dir())
    return [path.relative_to(folder).as_posix() for path in paths if path != folder / STAMP]


def _stamp(folder: Path) -> dict[str, Any]:
    """Without a sound stamp no file counts as ours."""
    try:
        stamp = json.loads((folder / STAMP).read_bytes())
        return {"settings": stamp["settings"], "files": dict(stamp["files"])}
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {"settings": None, "files": {}}

"""The simulated study that a config brings with it, written when it is first needed."""

import json
import shutil
import tempfile
import weakref
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import locket

from brainrec.eeg import simulate
from brainrec.eeg.simulate.settings import Simulation
from brainrec.errors import SettingError, listed
from brainrec.study.config.check import checked
from brainrec.study.config.paths import map_paths
from brainrec.study.running.experiment import Experiment
from brainrec.study.running.signals import cleaning_up
from brainrec.study.running.store import checksum, key_of

STAMP = ".simulated.json"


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
        simulate.write_study(simulation, new)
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

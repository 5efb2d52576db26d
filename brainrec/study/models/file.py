"""Models on disk: NumPy's .npz with a JSON header. Nothing is pickled, so loading runs no code."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.errors import DataError, check_type, listed
from brainrec.method.whitening.fit import Whitened
from brainrec.method.whitening.noise import Noise
from brainrec.search.grid import Recipe
from brainrec.study.models.conforming import Layout
from brainrec.study.models.model import Model
from brainrec.study.running.store import write_atomically

FORMAT = 1
_ARRAYS = ("prototypes", "compared", "fingerprints")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError)


def save_model(model: Model, path: str | PathLike[str]) -> None:
    check_type("model", model, Model, "Give what fit_model(trials, split, result) returns.")
    write_atomically(Path(path), model_bytes(model))


def model_bytes(model: Model) -> bytes:
    """The file's content, which is the same for the same model."""
    header = {
        "format": FORMAT,
        "brainrec": version("brainrec"),
        "classes": model.classes,
        "subject": model.subject,
        "recipe": asdict(model.recipe),
        "layout": asdict(model.layout),
        "reading": model.reading,
    }
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    if model.whitened:
        arrays |= {f"noise.{name}": array for name, array in vars(model.whitened.noise).items()}
        arrays |= {f"whitened.{name}": getattr(model.whitened, name) for name in _own_arrays()}
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, model=json.dumps(header), **arrays)
    return content.getvalue()


def load_model(path: str | PathLike[str]) -> Model:
    """From a model's file, or a results folder that holds just one."""
    path = _model_in(Path(path))
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            header = json.loads(str(stored["model"]))
            if header["format"] != FORMAT:
                raise DataError(
                    f"{path} is a model in format {header['format']}, from brainrec"
                    f" {header['brainrec']}, and this version reads format {FORMAT}. Use that"
                    " version, or make the model again."
                )
            return _model(header, stored)
    except _DAMAGE:
        raise DataError(
            f"{path} is not a brainrec model, or is damaged. Give a file from the models folder"
            " that `brainrec run` writes."
        ) from None


def _model_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = sorted((path / "models" if (path / "models").is_dir() else path).glob("*.npz"))
    if len(found) != 1:
        holds = f"the models {listed(found)}" if found else "no model"
        raise DataError(f"{path} holds {holds}. Give one model's file.")
    return found[0]


def _own_arrays() -> list[str]:
    return [field.name for field in fields(Whitened) if field.name not in ("noise", "prototypes")]


def _model(header: Mapping[str, Any], stored: Mapping[str, Any]) -> Model:
    whitened = None
    if "noise.centre" in stored:
        noise = Noise(**{field.name: stored[f"noise.{field.name}"][()] for field in fields(Noise)})
        arrays = {name: stored[f"whitened.{name}"] for name in _own_arrays()}
        whitened = Whitened(noise=noise, prototypes=stored["prototypes"], **arrays)
    layout = dict(header["layout"])
    layout |= {name: tuple(layout[name]) for name in ("channels", "epoch_s")}
    return Model(
        classes=tuple(header["classes"]),
        subject=header["subject"],
        recipe=Recipe(**header["recipe"]),
        layout=Layout(**layout),
        reading=header["reading"],
        whitened=whitened,
        **{name: stored[name] for name in _ARRAYS},
    )

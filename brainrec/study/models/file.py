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

from brainrec.eeg.identity import Signatures
from brainrec.eeg.trials import Trials
from brainrec.errors import BrainrecError, DataError, check_type, listed
from brainrec.method.whitening.fit import Whitened
from brainrec.method.whitening.noise import Noise
from brainrec.search.grid import WHITENED, Recipe
from brainrec.study.models.conforming import Layout
from brainrec.study.models.model import Model
from brainrec.study.running.store import write_atomically

FORMAT = 1
_ARRAYS = ("prototypes", "compared")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
)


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
    if isinstance(model.signatures, Signatures):
        arrays |= {f"signatures.{name}": value for name, value in vars(model.signatures).items()}
    else:
        arrays["fingerprints"] = model.signatures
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
            return _checked(_model(header, stored))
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
    if "fingerprints" in stored:
        signatures = stored["fingerprints"].astype(np.int64, casting="equiv")
    else:
        saved = {field.name: stored[f"signatures.{field.name}"] for field in fields(Signatures)}
        signatures = Signatures.stored(saved)
    return Model(
        classes=tuple(header["classes"]),
        subject=header["subject"],
        recipe=Recipe(**header["recipe"]),
        layout=Layout(**layout),
        reading=header["reading"],
        whitened=whitened,
        signatures=signatures,
        **{name: stored[name] for name in _ARRAYS},
    )


def _checked(model: Model) -> Model:
    """Raises ValueError unless the arrays are finite, and fit each other and the header."""
    layout, prototypes, compared = model.layout, model.prototypes, model.compared
    arrays = [prototypes]
    if model.whitened:
        arrays += [getattr(model.whitened, name) for name in _own_arrays()]
        arrays += vars(model.whitened.noise).values()
    classes, components, samples = prototypes.shape
    sound = (
        all(np.isfinite(array).all() for array in arrays)
        and len(set(model.classes)) == len(model.classes) == classes >= 2
        and compared.dtype == bool
        and compared.shape == (classes, samples)
        and compared.any(axis=1).all()
        and (model.whitened is not None) == (model.recipe.sensor == WHITENED)
        and (model.whitened is not None or components == 1)
    )
    if not sound:
        raise ValueError("the arrays do not fit the header")
    # Recognising one trial puts every array to use, which shows whether their shapes agree.
    length = round((layout.epoch_s[1] - layout.epoch_s[0]) * layout.native_rate_hz)
    if not 0 < length <= (samples + 1) * layout.factor:
        raise ValueError("the epoch does not fit the prototypes")
    volts = np.random.default_rng(0).normal(0, 1e-5, (1, len(layout.channels), length))
    try:
        rate_hz, start_s = layout.native_rate_hz, layout.epoch_s[0]
        trial = Trials(volts, [""], channels=layout.channels, rate_hz=rate_hz, start_s=start_s)
        with np.errstate(all="ignore"):
            distances = model.distances(trial)
    except BrainrecError as error:
        raise ValueError(error) from None
    if not np.isfinite(distances).all():
        raise ValueError("the distances are not finite")
    return model

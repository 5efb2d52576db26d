"""Saved results. docs/formats.md describes the files."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile
from zlib import error as BadDeflate

import numpy as np
from pydantic import TypeAdapter, ValidationError

from brainrec.errors import DataError, SettingError, check_type, choices
from brainrec.study.saving.serialise import with_arrays
from brainrec.study.saving.validation import StoredResults, TriedSearch, check_arrays

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
RESULTS = "results.json"
TRIED = "tried.json"
CONFIG = "config.yaml"


@dataclass(frozen=True, repr=False)
class Results:
    """`content` is results.json as it stands. `analysis` gives an entry with its arrays."""

    folder: Path
    content: dict[str, Any]

    @property
    def names(self) -> list[str]:
        return [entry["name"] for entry in self.content["analyses"]]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return self.content["failures"]

    @cached_property
    def analyses(self) -> list[dict[str, Any]]:
        """Every entry with its arrays. For many huge grids, take them one at a time."""
        return [self.analysis(name) for name in self.names]

    @cached_property
    def tried(self) -> list[dict[str, Any]]:
        """Every search reported from this folder up to these results, which are among them."""
        path = self.folder / TRIED
        if not path.exists():
            return []
        with _refusing_damage(path):
            TypeAdapter(list[TriedSearch]).validate_python(tried := parse_json(path.read_bytes()))
        return tried

    def analysis(self, name: str | None = None) -> dict[str, Any]:
        """One entry, with NumPy arrays in place of `{"array": ...}`. The only one needs no name."""
        if name not in self.names and (name or len(self.names) > 1):
            raise SettingError(f"Name one of the analyses. {choices(name or '', self.names)}")
        entry = self.content["analyses"][self.names.index(name) if name else 0]
        path = self.folder / entry["files"]["arrays"]
        with _refusing_damage(path), path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file))
            check_arrays(entry, arrays)
        return with_arrays(entry, arrays)

    def surface(self, name: str | None = None) -> pd.DataFrame:
        """One row per recipe: its axes, and `correct`."""
        from brainrec.search.grid import Grid
        from brainrec.search.surface import surface

        entry = self.analysis(name)
        return surface([Grid(**grid) for grid in entry["grids"]], entry["counts"])

    def __repr__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"<Results in {self.folder}: {len(self.names)} analyses{failed}>"


def load_results(folder: str | PathLike[str]) -> Results:
    """Open a results folder, or its results.json."""
    remedy = "Give the path of a run's results. Draw a result of analyze with the plot_ functions."
    check_type("folder", folder, str | PathLike, remedy)
    path = Path(folder) if Path(folder).is_file() else Path(folder) / RESULTS
    if not path.is_file():
        raise DataError(f"There is no {path}. Give the folder that `brainrec run` wrote.")
    with _refusing_damage(path):
        content = parse_json(path.read_bytes())
    if not isinstance(content, dict) or not {"format", "analyses", "inputs"} <= content.keys():
        raise DataError(f"{path} is not brainrec's. Give the folder that `brainrec run` wrote.")
    if content["format"] != FORMAT:
        raise DataError(
            f"{path} has format {content['format']}, and this brainrec reads format {FORMAT}."
            " Use the version that wrote it, or run its config.yaml again."
        )
    with _refusing_damage(path):
        StoredResults.model_validate(content)
    return Results(path.parent, content)


def parse_json(text: bytes) -> Any:
    """Raises ValueError also for NaN and infinity, which brainrec never writes."""

    def finite(digits: str) -> float:
        if not math.isfinite(number := float(digits)):
            raise ValueError(f"it holds {digits}")
        return number

    return json.loads(text, parse_float=finite, parse_constant=finite)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    remedy = "Run its config.yaml again."
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "at the top"
        raise DataError(f"{path} is damaged ({place}: {first['msg']}). {remedy}") from None
    except ValueError as error:
        raise DataError(f"{path} is damaged ({error}). {remedy}") from None
    except (FileNotFoundError, BadZipFile, BadDeflate, EOFError, KeyError, NotImplementedError):
        raise DataError(f"{path} is missing or damaged. {remedy}") from None

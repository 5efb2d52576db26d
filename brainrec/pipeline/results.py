"""Saved results, checked as they are opened. docs/formats.md describes the files."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zipfile import BadZipFile
from zlib import error as BadDeflate

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from brainrec.analyses.group import GroupResult
from brainrec.analyses.maps import MAPS
from brainrec.analyses.result import Result
from brainrec.arrays import Ints
from brainrec.data.identity import Signatures
from brainrec.decoders.grid import Grid
from brainrec.decoders.suppes import Suppes
from brainrec.errors import DataError, SettingError, check_type, choices
from brainrec.records import with_arrays

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
RESULTS = "results.json"
TRIED = "tried.json"
CONFIG = "config.yaml"
GROUP_ARRAYS = "arrays/all.groups.npz"  # No analysis's stem has a dot.

Share = Annotated[float, Field(ge=0, le=1)]
_NO_NUMBERS = np.zeros(0, int)


@dataclass(frozen=True)
class FailureRecord:
    name: str
    error: str


@dataclass(frozen=True)
class InputRecord:
    sha256: str
    bytes: int


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What results.json says of the run as a whole.

    `from_python` names what was given to `run` as an object, and so is not in config.yaml.
    """

    name: str
    choices: tuple[str, ...]
    notices: tuple[str, ...]
    failures: tuple[FailureRecord, ...]
    inputs: dict[str, InputRecord]
    simulated: bool
    versions: dict[str, str]
    from_python: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TriedSearch:
    """What each row of tried.json must hold."""

    first_run: str
    name: str
    seed: int
    recipes: int
    best_rate: Share
    held_out_rate: Share
    p_value: Share | None
    search: str


@dataclass(frozen=True, repr=False)
class Results:
    """A results folder, as `run` and `load_results` give it.

    Attributes
    ----------
    folder : Path
    content : dict
        results.json, brought up to the present format.
    names : list of str
        Those of the analyses that were made.
    failures : list of dict
        The ``name`` and ``error`` of each that could not be.
    analyses, outlines : list of Result
        Every analysis. Outlines have empty ``counts``, so that many large grids fit in memory.
    groups : tuple of GroupResult
        One for each analysis with two subjects or more.
    run : RunRecord
        The run's name, notices, inputs and versions.
    tried : list of dict
        Every search reported from this folder up to these results, which are among them.
    """

    folder: Path
    content: dict[str, Any]

    @property
    def names(self) -> list[str]:
        return [entry["name"] for entry in self.content["analyses"]]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return self.content["failures"]

    @cached_property
    def analyses(self) -> list[Result]:
        return [self._load(entry) for entry in self.content["analyses"]]

    @cached_property
    def outlines(self) -> list[Result]:
        return [self._load(entry).without_counts() for entry in self.content["analyses"]]

    @cached_property
    def groups(self) -> tuple[GroupResult, ...]:
        groups, path = self.content["groups"], self.folder / GROUP_ARRAYS
        if any(_array_names(groups)):
            with _refusing_damage(path), path.open("rb") as file:
                _check_arrays({"groups": groups}, arrays := dict(np.lib.npyio.NpzFile(file)))
                groups = with_arrays(groups, arrays)
        return tuple(typed(GroupResult, group) for group in groups)

    @cached_property
    def run(self) -> RunRecord:
        return typed(RunRecord, self.content)

    @cached_property
    def tried(self) -> list[dict[str, Any]]:
        path = self.folder / TRIED
        if not path.exists():
            return []
        with _refusing_damage(path):
            typed(list[TriedSearch], tried := parse_json(path.read_bytes()))
        return tried

    def analysis(self, name: str | None = None) -> Result:
        """One analysis, with its arrays. The only one needs no name."""
        if name not in self.names and (name or len(self.names) > 1):
            raise SettingError(f"Name one of the analyses. {choices(name or '', self.names)}")
        return self._load(self.content["analyses"][self.names.index(name) if name else 0])

    def surface(self, name: str | None = None) -> "pd.DataFrame":
        """One row for each recipe of an analysis: its axes, and ``correct``."""
        return self.analysis(name).surface

    def _load(self, entry: dict[str, Any]) -> Result:
        path = self.folder / entry["files"]["arrays"]
        with _refusing_damage(path), path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file))
            _check_arrays(entry, arrays)
            result = result_from(entry, arrays)
            _check_counts(result, arrays["confusion"])
            if result.beside:
                _check_counts(result.beside, arrays["beside.confusion"])
            if result.signatures is not None:
                Signatures.stored(vars(result.signatures))
        return result

    def __repr__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"<Results in {self.folder}: {len(self.names)} analyses{failed}>"

    def _repr_html_(self) -> str:
        """What a notebook shows. The wording is the report's, which lies above this module."""
        import brainrec

        return brainrec.summarize(self).html()


def load_results(folder: str | PathLike[str]) -> Results:
    """Open a results folder, or its results.json.

    Parameters
    ----------
    folder : path
        What `run` wrote, or one of the folders in its earlier/.

    Returns
    -------
    Results
        An analysis's arrays are read when it is asked for.
    """
    remedy = "Give the path of a run's results. Draw a result of analyze with the plot_ functions."
    check_type("folder", folder, str | PathLike, remedy)
    path = Path(folder) if Path(folder).is_file() else Path(folder) / RESULTS
    if not path.is_file():
        raise DataError(f"There is no {path}. Give the folder that `brainrec run` wrote.")
    with _refusing_damage(path):
        content = parse_json(path.read_bytes())
    if not isinstance(content, dict) or not {"format", "analyses", "inputs"} <= content.keys():
        raise DataError(f"{path} is not brainrec's. Give the folder that `brainrec run` wrote.")
    if content["format"] not in (1, FORMAT):
        raise DataError(
            f"{path} has format {content['format']}, and this brainrec reads formats 1 and"
            f" {FORMAT}. Use the version that wrote it, or run its config.yaml again."
        )
    with _refusing_damage(path):
        results = Results(path.parent, _migrated(content) if content["format"] == 1 else content)
        _check_content(results)
    return results


def result_from(entry: Mapping[str, Any], arrays: Mapping[str, Any]) -> Result:
    """The result whose keys `to_json` turned into this entry and these arrays."""
    # A user's own key may be "array".
    return typed(Result, with_arrays(entry, arrays) | {"settings": entry["settings"]})


def typed(record_type: Any, stored: Any) -> Any:
    """JSON's values as that type. Raises ValueError if they do not fit it."""
    return _adapter(record_type).validate_python(stored)


def parse_json(text: bytes) -> Any:
    """Raises ValueError also for NaN and infinity, which brainrec never writes."""

    def finite(digits: str) -> float:
        if not math.isfinite(number := float(digits)):
            raise ValueError(f"it holds {digits}")
        return number

    return json.loads(text, parse_float=finite, parse_constant=finite)


@cache
def _adapter(record_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(record_type)


def _migrated(content: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 as format 2. Keys are only added, so all that it stored stays as it was."""
    entries, groups = (typed(list[dict[str, Any]], content[key]) for key in ("analyses", "groups"))
    return {
        **content,
        "format": FORMAT,
        "analyses": [_migrated_analysis(entry) for entry in entries],
        "groups": [group | dict.fromkeys(("permutation", *MAPS)) for group in groups],
    }


def _migrated_analysis(entry: Mapping[str, Any]) -> dict[str, Any]:
    permutation = entry["permutation"]
    if permutation:
        permutation = permutation | {"statistic": "count", "observed": entry["best"]["correct"]}
    asked, partitions = entry["settings"]["split"], entry["partitions"]
    if partitions and (test := partitions["permutation"]):
        # Format 1 kept this test's p-value and null, but not the rate that was compared.
        added = {"p_holm": test["p_value"], "statistic": "rate", "observed": math.nan}
        partitions = partitions | {"permutation": added | test}
    sides = asked["prototypes"] or (), asked["tests"] or ()
    if by_halves := bool(partitions and not asked["prototypes"]):
        half = (len(partitions["subjects"]) + 1) // 2
        sides = partitions["subjects"][:half], partitions["subjects"][half:]
    split = {
        "folds": max(1, len(entry["files"]["models"]), len(entry["patterns"])),
        "sides": sides,
        "pooled": asked["pool"],
        "method": "",
    }
    return {
        **entry,
        "permutation": permutation,
        "measures": None,
        "beside": None,
        **dict.fromkeys(MAPS),
        "priors": entry["settings"]["priors"],
        "split": split | entry["split"],
        "by_grid": [
            {"rate_hz": entry["rate_hz"], "methods": Suppes(grid=Grid(**grid)).describe()} | outcome
            for grid, outcome in zip(entry["grids"], entry["by_grid"], strict=True)
        ],
        "patterns": [{"positions": entry["drawing"]["positions"]} | p for p in entry["patterns"]],
        "partitions": partitions,
        "partitions_are_headline": by_halves,
    }


def _check_content(results: Results) -> None:
    """Raises ValueError unless results.json is whole. No array is read yet."""
    entries = typed(list[dict[str, Any]], results.content["analyses"])
    if not entries:
        raise ValueError("it has no analysis")
    if not {name for group in results.groups for name in group.analyses} <= set(results.names):
        raise ValueError("a group names an analysis that is not listed")
    for entry in entries:
        result = result_from(entry, dict.fromkeys(_array_names(entry), _NO_NUMBERS))
        for each in filter(None, (result, result.beside)):
            _check_result(each)
        if not isinstance(result.files["arrays"], str):
            raise ValueError("it names no file of arrays")
        if not set(result.inputs) <= results.run.inputs.keys():
            raise ValueError("an analysis names an input that is not listed")


def _check_result(result: Result) -> None:
    """What the types of the fields do not say."""
    shares = [result.chance, result.best.rate, *vars(result.held_out).values()]
    if result.permutation:
        shares += [result.permutation.p_value, result.permutation.p_holm]
    if not all(0 <= share <= 1 + 1e-9 for share in shares):
        raise ValueError("a rate or a p-value lies outside 0 to 1")
    correct = result.own_best.correct
    if not len(result.test_labels) == len(result.predicted) == result.tests >= correct:
        raise ValueError("its answers do not fit its number of test samples")
    if not np.isin([result.test_labels, result.predicted], range(-1, result.classes)).all():
        raise ValueError("an answer is none of its classes")
    if (
        len(result.class_names) != result.classes
        or not len(result.grids) == len(result.by_grid) > 0
    ):
        raise ValueError("a class or a grid is missing")


def _check_arrays(entry: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Raises ValueError unless every array that the entry names is whole."""
    for name in _array_names(entry):
        if name not in arrays or arrays[name].dtype.kind not in "biuf":
            raise ValueError(f"it lacks the numbers of {name}")
        # Two classes that no fold holds together have no distance.
        if "distances." not in name and np.isnan(arrays[name]).any():
            raise ValueError(f"{name} holds NaN")


def _check_counts(result: Result, confusion: Ints) -> None:
    """Raises ValueError unless its arrays are those of this analysis."""
    shapes: dict[str, tuple[Any, tuple[int, ...]]] = {
        "counts": (result.counts, (result.recipes,)),
        "confusion": (confusion, (result.classes, result.classes)),
    }
    if (test := result.permutation) and test.statistic == "count":
        shapes["permutation.null"] = test.null, (test.permutations,)
    elif test and test.null.shape != (test.permutations,):
        raise ValueError("permutation.null does not fit the analysis")
    for name, (counts, shape) in shapes.items():
        if counts.shape != shape or not np.all((counts >= 0) & (counts <= result.tests)):
            raise ValueError(f"{name} does not fit the analysis")
    if result.counts.max() != result.own_best.correct:
        raise ValueError("counts does not fit the best recipe")


def _array_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and list(value) == ["array"]:
        yield value["array"]
    elif isinstance(value, dict):
        # A user's own key may be "array".
        yield from _array_names([item for key, item in value.items() if key != "settings"])
    elif isinstance(value, list):
        for item in value:
            yield from _array_names(item)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    remedy = "Run its config.yaml again."
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "at the top"
        raise DataError(f"{path} is damaged ({place}: {first['msg']}). {remedy}") from None
    except (ValueError, TypeError, SettingError) as error:
        raise DataError(f"{path} is damaged ({error}). {remedy}") from None
    except KeyError as error:
        raise DataError(f"{path} is damaged (it lacks {error}). {remedy}") from None
    except (FileNotFoundError, BadZipFile, BadDeflate, EOFError, NotImplementedError):
        raise DataError(f"{path} is missing or damaged. {remedy}") from None

"""What saved results must hold before they are believed. Further keys are allowed."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

Share = Annotated[float, Field(ge=0, le=1 + 1e-9)]
Count = Annotated[int, Field(ge=0)]
Section = dict[str, Any]


class _Stored(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class _HeldOut(_Stored):
    rate: Share
    low: Share
    high: Share


class _Best(_Stored):
    sensor: str
    correct: Count
    rate: Share


class _Permutation(_Stored):
    p_value: Share
    p_holm: Share
    permutations: Count
    null: Section


class _Files(_Stored):
    arrays: str


class _Analysis(_Stored):
    name: str
    subject: str | None
    classes: Count
    tests: Count
    recipes: Count
    chance: Share
    held_out: _HeldOut
    best: _Best
    permutation: _Permutation | None
    class_names: list[str]
    test_labels: list[int]
    predicted: list[int]
    grids: list[Section] = Field(min_length=1)
    counts: Section
    confusion: Section
    notices: list[str]
    settings: Section
    inputs: list[str]
    files: _Files

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        if not len(self.test_labels) == len(self.predicted) == self.tests >= self.best.correct:
            raise ValueError("its answers do not fit its number of test samples")
        if not set(self.test_labels + self.predicted) <= set(range(-1, len(self.class_names))):
            raise ValueError("an answer is none of its classes")
        return self


class _Failure(_Stored):
    name: str
    error: str


class _Input(_Stored):
    sha256: str


class StoredResults(_Stored):
    analyses: list[_Analysis] = Field(min_length=1)
    groups: list[Section]
    failures: list[_Failure]
    notices: list[str]
    inputs: dict[str, _Input]

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if not all(name in self.inputs for each in self.analyses for name in each.inputs):
            raise ValueError("an analysis names an input that is not listed")
        return self


class TriedSearch(_Stored):
    first_run: str
    name: str
    seed: int
    recipes: Count
    best_rate: Share
    held_out_rate: Share
    p_value: Share | None
    search: str


def check_arrays(entry: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Raises ValueError unless these are whole, and are the arrays of this analysis."""
    for name in _array_names({**entry, "settings": None}):  # a user's key may be "array"
        if name not in arrays or arrays[name].dtype.kind not in "biuf":
            raise ValueError(f"it lacks the numbers of {name}")
        if np.isnan(arrays[name]).any():
            raise ValueError(f"{name} holds NaN")
    shapes = {"counts": (entry["recipes"],), "confusion": (len(entry["class_names"]),) * 2}
    if entry["permutation"]:
        shapes["permutation.null"] = (entry["permutation"]["permutations"],)
    for name, shape in shapes.items():
        counts = arrays[name]
        if counts.shape != shape or not np.all((counts >= 0) & (counts <= entry["tests"])):
            raise ValueError(f"{name} does not fit the analysis")
    if arrays["counts"].max() != entry["best"]["correct"]:
        raise ValueError("counts does not fit the best recipe")


def _array_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and list(value) == ["array"]:
        yield value["array"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _array_names(item)

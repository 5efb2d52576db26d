"""Results as JSON, with bulky arrays set aside. New dataclass fields appear unasked."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
from pydantic import BaseModel

# Arrays at or below these keys are set aside, as is any with two dimensions or more.
BULKY = frozenset({"null", "counts", "fits", "drawing"})


def to_json(value: Any, arrays: dict[str, Any], place: tuple[str, ...] = ()) -> Any:
    """Plain JSON values, in which `{"array": name}` stands for an array put into `arrays`."""
    if isinstance(value, np.ndarray) and (value.ndim > 1 or BULKY.intersection(place)):
        name = ".".join(place)
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, BaseModel):
        value = value.model_dump(mode="json", by_alias=True)
    elif is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.name[0] != "_"}
    if isinstance(value, Mapping):
        return {str(k): to_json(v, arrays, (*place, str(k))) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(v, arrays, (*place, str(i))) for i, v in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PurePath) else value


def with_arrays(value: Any, arrays: Mapping[str, Any]) -> Any:
    """Put back the arrays that `to_json` set aside."""
    if isinstance(value, list):
        return [with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) == ["array"] and isinstance(value["array"], str) and value["array"] in arrays:
        return arrays[value["array"]]
    return {key: with_arrays(item, arrays) for key, item in value.items()}

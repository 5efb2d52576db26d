"""Storing things: results as JSON with bulky arrays set aside, and files written whole."""

import hashlib
import math
import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path, PurePath
from types import FrameType
from typing import Any

import numpy as np
from pydantic import BaseModel

# Arrays at or below these keys are set aside, as is any with two dimensions or more.
BULKY = frozenset({"null", "counts", "fits", "drawing"})


def to_json(value: Any, arrays: dict[str, Any], place: tuple[str, ...] = ()) -> Any:
    """Plain JSON values, in which `{"array": name}` stands for an array put into `arrays`."""
    if type(value) in (int, str):
        return value  # Most values are, and the checks below are slow.
    if isinstance(value, np.ndarray) and (value.ndim > 1 or BULKY.intersection(place)):
        name = ".".join(place)
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, BaseModel):
        value = value.model_dump(mode="json", by_alias=True)
    elif is_dataclass(value) and not isinstance(value, Mapping):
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


_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_pending: list[Callable[[], object]] = []


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, whenever and however the writer stops."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    with cleaning_up(lambda: partial.unlink(missing_ok=True)):
        try:
            partial.write_bytes(content)
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def cleaning_up(clean: Callable[[], object]) -> Iterator[None]:
    """Call `clean` on leaving, or before a signal ends the process.

    Signals that the program handles or ignores, as under nohup, are left alone.
    """
    in_main = threading.current_thread() is threading.main_thread()
    ours = [stop for stop in _STOPS if in_main and signal.getsignal(stop) == signal.SIG_DFL]
    _pending.append(clean)
    for stop in ours:
        signal.signal(stop, _clean_and_end)
    try:
        yield
    finally:
        try:
            clean()
        finally:
            _pending.remove(clean)
            for stop in ours:
                signal.signal(stop, signal.SIG_DFL)


def _clean_and_end(number: int, _: FrameType | None = None) -> None:
    """It raises nothing, since libraries' callbacks and finalisers would swallow that."""
    try:
        for clean in reversed(_pending):
            clean()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

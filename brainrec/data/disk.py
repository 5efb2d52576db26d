"""Trials too large for memory, in a temporary file that disappears with them."""

from __future__ import annotations

import copy
import tempfile
import threading
import weakref
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from brainrec.arrays import Floats, Ints
from brainrec.errors import DataError

_BATCH_VALUES = 2**18  # Few enough to stay in the cache.


def batches(count: int, values_each: int, *, most_values: int = _BATCH_VALUES) -> Iterator[slice]:
    """Consecutive rows to work on at once, so that no step copies all the trials."""
    size = max(most_values // max(values_each, 1), 1)
    return (slice(start, start + size) for start in range(0, count, size))


class _Scratch:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="brainrec-", buffering=0)  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)


class DiskArray:
    """float64 (trial, channel, time), indexed like an array; indexing returns plain arrays.

    It reads rather than maps its file, since mapped pages count towards a job's memory limit.
    """

    dtype = np.dtype(np.float64)
    ndim = 3

    def __init__(self, channels: int, samples: int) -> None:
        self._scratch = _Scratch()
        self._trial_shape = channels, samples
        self._trial_bytes = 8 * channels * samples
        self._rows: Ints = np.arange(0)

    def append(self, volts: Floats) -> None:
        self._write(len(self), volts)
        self._rows = np.arange(len(self) + len(volts))

    def copy(self) -> DiskArray:
        """In a file of its own."""
        other = DiskArray(*self._trial_shape)
        for part in batches(len(self), self._trial_bytes // 8):
            other.append(self[part])
        return other

    def __setitem__(self, rows: Ints, volts: Floats) -> None:
        for row, trial in zip(self._rows[rows].tolist(), volts, strict=True):
            self._write(row, trial)

    def _write(self, row: int, volts: Floats) -> None:
        content = np.ascontiguousarray(volts, dtype=np.float64).reshape(-1).view(np.uint8)
        try:
            self._scratch.file.seek(row * self._trial_bytes)
            while len(content):
                content = content[self._scratch.file.write(content.data) :]
        except OSError as error:
            raise DataError(
                f"The trials are too large for memory, and {tempfile.gettempdir()} cannot hold"
                f" them ({error.strerror}). Set TMPDIR to a folder with more room."
            ) from None

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), *self._trial_shape

    @property
    def size(self) -> int:
        return self.nbytes // 8

    @property
    def nbytes(self) -> int:
        return len(self) * self._trial_bytes

    def select(self, rows: ArrayLike) -> DiskArray:
        """These trials, still on disk."""
        chosen = copy.copy(self)
        chosen._rows = self._rows[np.asarray(rows)]
        return chosen

    def __getitem__(self, index: Any) -> Floats:
        first, *rest = index if isinstance(index, tuple) else (index,)
        if first is Ellipsis:
            first, rest = slice(None), [Ellipsis, *rest]
        rows = np.asarray(self._rows[first])
        if isinstance(first, slice):
            parts = list(batches(len(rows), self._trial_bytes // 8)) or [slice(0)]
            return np.concatenate([self._load(rows[part])[:, *rest] for part in parts])
        loaded = self._load(rows.ravel())
        if not rest:
            return loaded.reshape(*rows.shape, *self._trial_shape)
        return loaded[np.arange(rows.size).reshape(rows.shape), *rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return self._load(self._rows).astype(dtype or self.dtype, copy=False)

    def _load(self, rows: Ints) -> Floats:
        volts, size = np.empty((len(rows), *self._trial_shape)), self._trial_bytes
        content, stored = volts.reshape(-1).view(np.uint8).data, rows.tolist()
        # Trials that follow each other in the file are read at once.
        firsts = [k for k, row in enumerate(stored) if k == 0 or row != stored[k - 1] + 1]
        with self._scratch.lock:
            for first, stop in pairwise([*firsts, len(stored)]):
                self._scratch.file.seek(stored[first] * size)
                room = content[first * size : stop * size]
                # One call reads at most 2 GB.
                while room and (count := self._scratch.file.readinto(room)):
                    room = room[count:]
        return volts

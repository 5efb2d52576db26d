"""Stimuli as features over time."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from brainrec.arrays import Floats, Singles
from brainrec.data.stretches import stretch_name, stretch_starts
from brainrec.errors import DataError, SettingError, listed

MOST_NUMBERED = 8  # An array with more rows is one feature, such as an embedding.
MOST_IMPULSES = 0.25  # A feature that is zero but for this share of the time consists of impulses.
WORD_ONSETS = "word onsets"

_STRETCH = re.compile(r"(.*)@(\d+):(\d\d(?:\.\d+)?)", re.DOTALL)


def rebinned(series: Any, rate_hz: float, start_s: float, length: int, to_hz: float) -> Singles:
    """(feature, time) as means over `length` samples at another rate, and zero outside its own."""
    edges = (start_s + np.arange(length + 1) / to_hz) * rate_hz
    first, stop = np.clip([np.floor(edges[0]), np.ceil(edges[-1])], 0, series.shape[1]).astype(int)
    # At the same rate, and with the samples in line, it is a slice.
    if rate_hz == to_hz and abs(edges[0] - (start := round(edges[0]))) < 1e-6:
        cut, first = np.zeros((len(series), length), np.float32), max(start, 0)
        own = series[:, first : max(start + length, 0)]
        cut[:, first - start :][:, : own.shape[1]] = own
        return cut
    # Time is cut at the edges of both rates. Each piece adds its old sample to its new one.
    cuts = np.union1d(edges.clip(first, stop), np.arange(first, stop + 1))
    middles = (cuts[1:] + cuts[:-1]) / 2
    new, old = edges.searchsorted(middles) - 1, middles.astype(int) - first
    inside = (new >= 0) & (new < length) & (np.diff(cuts) > 1e-6)
    shares = np.diff(cuts)[inside] * to_hz / rate_hz, (new[inside], old[inside])
    averaging = scipy.sparse.csr_array(shares, shape=(length, stop - first), dtype=np.float32)
    return (averaging @ series[:, first:stop].T.astype(np.float32, order="C")).T


@dataclass(frozen=True, eq=False)
class Features:
    """The features of stimuli over time, from their onsets. `read_features` makes them of files.

    Attributes
    ----------
    series : mapping of str to ndarray, shape (feature, time)
        By label.
    rate_hz : float
    names : tuple of str
        One for each feature. Rows with one name, such as an embedding's, are judged together.
    reading : mapping
        The further keywords of `read_features`, with which a saved model reads new stimuli.
    """

    series: Mapping[str, Any]
    rate_hz: float
    names: tuple[str, ...]
    reading: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[Any, ArrayLike], rate_hz: float, names: Sequence[str] = ()) -> Self:
        """Checked, and not copied. A one-dimensional array is one feature."""
        if not isinstance(given, Mapping) or not given:
            raise SettingError("features must map each label to an array of (feature, time).")
        if not (isinstance(rate_hz, Real) and 0 < float(rate_hz) < np.inf):
            raise SettingError(f"rate_hz is {rate_hz!r}. Give the features' samples per second.")
        series = {str(label): checked_series(label, array) for label, array in given.items()}
        first, count = next((label, len(array)) for label, array in series.items())
        for label, array in series.items():
            if len(array) != count:
                raise DataError(
                    f"{label!r} has {len(array)} features, and {first!r} has {count}. Give every"
                    " stimulus the same, as (feature, time)."
                )
        if len(names) and len(names) != count:
            raise SettingError(f"There are {len(names)} names for {count} features. Give one each.")
        return cls(series, float(rate_hz), tuple(names) or numbered(count))

    def place(self, label: str) -> tuple[str, float]:
        """The stimulus that a class is, or is a stretch of, and the seconds into it."""
        stretch = _STRETCH.fullmatch(label)
        if label in self.series or not stretch:
            return label, 0.0
        return stretch[1], 60 * int(stretch[2]) + float(stretch[3])

    def check_cover(self, classes: Sequence[str], end_s: float) -> None:
        """Refuse features that miss one of these classes, whose trials end at `end_s`."""
        places = [self.place(label) for label in classes]
        if missing := sorted({whole for whole, _ in places} - set(self.series)):
            raise DataError(
                f"There are no features for the stimulus {listed(missing)}. A file's name, or a"
                " table's column 'sentence', must be the trials' label; the features are of"
                f" {listed(self.series, 3)}. Give them, or leave those trials out."
            )
        marks_words = np.array(self.names) == WORD_ONSETS
        for whole, start_s in places:
            series = self.series[whole]
            if start_s >= (last_s := series.shape[1] / self.rate_hz):
                raise DataError(
                    f"The features of {whole!r} end at {last_s:g} s, before the stretch at"
                    f" {start_s:g} s. Check rate_hz and that their shape, {series.shape}, is"
                    " (feature, time), or give a shorter epoch."
                )
            if whole in classes:
                first_s = (series[marks_words] != 0).argmax(axis=1).max(initial=0) / self.rate_hz
                if first_s >= end_s:
                    raise DataError(
                        f"The first word of {whole!r} is at {first_s:g} s, and its trial ends at"
                        f" {end_s:g} s. Count each word's time from the onset of its own stimulus,"
                        " and not from the start of the recording."
                    )

    def classes(self, stretches: Mapping[str, float] | None) -> tuple[str, ...]:
        """Every stimulus, or every stretch of them that `Trials.stretches` would cut."""
        if not stretches:
            return tuple(self.series)
        ends_s = {label: array.shape[1] / self.rate_hz for label, array in self.series.items()}
        seconds, skip_s = stretches["seconds"], stretches.get("skip_s", 0)
        return tuple(
            stretch_name(label, start_s)
            for label, end_s in ends_s.items()
            for start_s in stretch_starts(seconds, skip_s, (0, end_s), self.rate_hz)
        )

    def cut(self, label: str, start_s: float, length: int, rate_hz: float) -> Singles:
        """(feature, time) from `start_s` after a class's onset."""
        whole, place_s = self.place(label)
        return rebinned(self.series[whole], self.rate_hz, place_s + start_s, length, rate_hz)

    def timing(self, words: Mapping[str, Floats]) -> Features:
        """Only how long each stimulus lasts, and when its words or other impulses come."""
        nonzero = sum(np.count_nonzero(array, axis=1) for array in self.series.values())
        impulses = nonzero < MOST_IMPULSES * sum(array.shape[1] for array in self.series.values())
        series = {}
        for label, array in self.series.items():
            onsets = np.flatnonzero((array != 0)[impulses].any(axis=0))
            if label in words:
                onsets = np.round(words[label][:, 0] * self.rate_hz).astype(int).clip(0)
            end = np.flatnonzero(array.any(axis=0)).max(initial=0) + 1
            series[label] = np.zeros((2, max(end, onsets.max(initial=0) + 1)), np.float32)
            series[label][0, :end] = series[label][1, onsets] = 1
        return Features(series, self.rate_hz, ("duration", "onsets"))


def described(names: Sequence[str]) -> str:
    each = [name if count == 1 else f"{name} x {count}" for name, count in Counter(names).items()]
    return f"{len(names)} features ({listed(each)})"


def numbered(count: int) -> tuple[str, ...]:
    """Names for the rows of an array. Many are one embedding."""
    if count > MOST_NUMBERED:
        return ("array",) * count
    return tuple(f"feature {k + 1}" for k in range(count))


def checked_series(label: object, given: ArrayLike) -> Any:
    try:
        array = np.atleast_2d(given)
    except ValueError:
        array = np.array([[None]])
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise DataError(
            f"The features of {str(label)!r} are no array of real numbers with the shape (feature,"
            " time). Give one."
        )
    if not np.isfinite(array.sum(dtype=float)):
        raise DataError(
            f"The features of {str(label)!r} hold NaN or infinity. Put zeros in their place."
        )
    return array

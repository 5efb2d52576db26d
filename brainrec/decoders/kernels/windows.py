"""Which samples are compared: an interval (s, e), or the stretches after each word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.data.prepare import TimeAxis
from brainrec.decoders.kernels.screening import LONGEST_RUN
from brainrec.errors import SettingError, listed


@dataclass(frozen=True, eq=False)
class Windows:
    """`stretches` is (window, class, stretch, 2): first sample, and the one after the last.

    Intervals have one row that serves every class. Unused stretches are empty. A sum of squares
    is multiplied by `scales`, which is (window, class).
    """

    stretches: Ints
    scales: Floats

    @cached_property
    def span(self) -> slice:
        return slice(int(self.stretches.min()), int(self.stretches.max()))

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """The edges of short runs of samples within the span, and `stretches` as such edges."""
        stretches = self.stretches - self.span.start
        ends = np.unique(stretches).tolist()
        cuts = [cut for start, stop in pairwise(ends) for cut in range(start, stop, LONGEST_RUN)]
        edges = np.array([*cuts, ends[-1]])
        return edges, np.searchsorted(edges, stretches)

    def part(self, windows: slice) -> "Windows":
        return Windows(self.stretches[windows], self.scales[windows])

    def mask(self, window: int, classes: int, length: int) -> Bools:
        """The samples that one window compares, as (class, time)."""
        first, stop = np.moveaxis(self.stretches[window], -1, 0)[..., None]
        times = np.arange(length)
        return np.broadcast_to(((first <= times) & (times < stop)).any(axis=1), (classes, length))


def intervals(starts_s: Floats, ends_s: Floats, axis: TimeAxis) -> Windows:
    """The paper's s and e, one pair per window."""
    _check_inside(starts_s.min(), ends_s.max(), axis, "The windows run")
    stretches = axis.position(np.stack([starts_s, ends_s], axis=-1))
    lengths = stretches[:, 1] - stretches[:, 0]
    if not lengths.all():
        empty = lengths.argmin()
        raise SettingError(
            f"The window from {starts_s[empty]:g} to {ends_s[empty]:g} s holds no sample at"
            f" {axis.rate_hz:g} Hz. Move start_s and end_s apart, or raise rate_hz."
        )
    return Windows(stretches[:, None, None, :], np.ones((len(stretches), 1)))


def word_windows(
    lags_s: Floats,
    fractions: Floats,
    words: Mapping[str, Floats],
    classes: Sequence[str],
    axis: TimeAxis,
) -> Windows:
    """The paper's α and β, one pair per window, applied to the words of each class."""
    if untimed := [name for name in classes if not len(words.get(name, ()))]:
        raise SettingError(
            f"lag_s and word_fraction need word timings, and there are none for {listed(untimed)}."
            " Give them as `word/...` annotations or as a table of words, or use start_s and end_s."
        )
    most = max(len(words[name]) for name in classes)
    # Repeating a sentence's last word gives all sentences one shape, and changes no union.
    timings = np.array([_in_order(words[name], most) for name in classes])
    starts_s = timings[..., 0] + lags_s[:, None, None]
    ends_s = starts_s + fractions[:, None, None] * timings[..., 1]
    _check_inside(starts_s.min(), ends_s.max(), axis, "The word windows run")
    starts, ends = axis.position(starts_s), np.maximum.accumulate(axis.position(ends_s), axis=-1)
    starts[..., 1:] = np.maximum(starts[..., 1:], ends[..., :-1])
    lengths = (ends - starts).sum(axis=-1)
    if not lengths.all():
        window, label = np.argwhere(lengths == 0)[0]
        raise SettingError(
            f"With word_fraction {fractions[window]:g}, the words of {classes[label]!r} hold no"
            f" sample at {axis.rate_hz:g} Hz. Raise word_fraction or rate_hz."
        )
    return Windows(np.stack([starts, ends], axis=-1), 1 / lengths)


def _in_order(timings: Floats, count: int) -> Floats:
    return timings[np.argsort(timings[:, 0])[np.minimum(np.arange(count), len(timings) - 1)]]


def _check_inside(start_s: float, end_s: float, axis: TimeAxis, subject: str) -> None:
    first_s, last_s = axis.epoch_s
    # The epoch itself was rounded to samples when it was cut.
    slack_s = 0.5 / axis.native_rate_hz * (1 + 1e-9)
    if start_s < first_s - slack_s or end_s > last_s + slack_s:
        in_ms = end_s > 20 and end_s / 1000 <= last_s + slack_s
        remedy = (
            "Times are in seconds: these look like milliseconds."
            if in_ms
            else "Shorten the windows, or lengthen epoch_s."
        )
        raise SettingError(
            f"{subject} from {start_s:g} to {end_s:g} s, outside the epoch of {first_s:g} to"
            f" {last_s:g} s. {remedy}"
        )

"""Groups of trials as a decoder sees them: a group for each class, or for each test sample."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress, pairwise

import numpy as np

from brainrec.arrays import Floats, Ints, Singles, even_slices
from brainrec.compiled import kernel
from brainrec.data.channels import find_sensor
from brainrec.data.disk import batches
from brainrec.data.prepare import Preparer, TimeAxis
from brainrec.data.quality import brain_channels
from brainrec.errors import SettingError
from brainrec.threads import Latest, in_threads, shared_jobs

# Threads that all need the same means share the work, in parts of at least this many samples.
PART_SAMPLES, MOST_PARTS = 2**20, 4
# These bound the memory for transforming trials, for scoring them, and for what folds share.
BLOCK_SAMPLES, BATCH_SAMPLES, MOST_SHARED_SAMPLES = 2**21, 2**24, 2**27
BLOCKS_AT_ONCE = 4
# With two trials each lies exactly one SD from their mean; rounding must not pick between them.
ON_THE_LIMIT = 1 + 1e-12


class Groups:
    """Groups of trials on some sensors, in volts, with the baseline subtracted and decimated.

    A decoder is fitted on a group for each class, and scores a group for each test sample. Test
    samples come without their labels. Samples are read when they are asked for.

    Parameters
    ----------
    preparer : Preparer
        The trials, at the decoder's rate. A decoder is handed its groups, and never makes them.
    rows : sequence of ndarray of int
        The positions of each group's trials.
    sensors : sequence of str
        Channels, or bipolar pairs such as "C4-T6". Empty means every channel of the brain.
    others : sequence of ndarray of int, optional
        For each other subject whose trials these may borrow from, those trials' positions.

    Attributes
    ----------
    sensors : tuple of str
    channels : ndarray of int
        The positions of the channels that make up the sensors.
    axis : TimeAxis
        The samples' ``rate_hz``, ``times_s``, ``length`` and ``epoch_s``.
    words : mapping of str to ndarray, shape (word, 2)
        The onset and duration of each class's words, in seconds, where they are known.
    """

    def __init__(
        self,
        preparer: Preparer,
        rows: Sequence[Ints],
        sensors: Sequence[str],
        others: Sequence[Ints] = (),
    ) -> None:
        self._preparer, self._rows, self.others = preparer, rows, others
        trials = preparer.trials
        self.sensors = tuple(sensors) or tuple(
            compress(trials.channels, brain_channels(trials.kinds))
        )
        if not self.sensors:
            raise SettingError(
                "This decoder needs EEG, MEG or intracranial channels. There are none."
            )
        self.axis: TimeAxis = preparer.axis
        self.words: Mapping[str, Floats] = trials.words
        terms = [
            [k for k in find_sensor(name, trials.channels, trials.kinds) if k is not None]
            for name in self.sensors
        ]
        self.channels: Ints = np.unique([k for own in terms for k in own])
        place = {k: position for position, k in enumerate(self.channels.tolist())}
        # Each sensor's channel, or its two, as positions in `channels`.
        self._picks = {
            name: [place[k] for k in own] for name, own in zip(self.sensors, terms, strict=True)
        }
        parts = -(-sum(map(len, rows)) * len(trials.channels) * self.axis.length // PART_SAMPLES)
        self._parts = [
            (part, Latest[Floats]())
            for part in even_slices(len(rows), max(1, min(parts, MOST_PARTS, len(rows))))
        ]
        self._part_means: list[Floats] = []
        self._latest = Latest[Floats]()

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def sizes(self) -> Ints:
        """How many trials each group has."""
        return np.array([len(rows) for rows in self._rows])

    def on(self, sensors: Sequence[str]) -> Groups:
        """The same groups on other sensors. No sensors means every channel of the brain."""
        if tuple(sensors) == self.sensors:
            return self
        return Groups(self._preparer, self._rows, sensors, self.others)

    def by_class(self, rows: Ints, classes: Sequence[str]) -> Groups:
        """The trials of one of `others`, in a group for each class. Some may be empty."""
        labels = self._preparer.trials.labels[rows]
        return Groups(self._preparer, [rows[labels == name] for name in classes], self.sensors)

    def halves(self) -> tuple[Groups, Groups, Ints] | None:
        """Each group's earlier half; the other trials one by one, and their groups, if any."""
        halves = [np.array_split(np.sort(rows), 2) for rows in self._rows]
        later = np.concatenate([rows for _, rows in halves])
        if not len(later):
            return None
        return (
            Groups(self._preparer, [rows for rows, _ in halves], self.sensors, self.others),
            Groups(self._preparer, list(later[:, None]), self.sensors),
            np.repeat(np.arange(len(self)), [len(rows) for _, rows in halves]),
        )

    def remembered(
        self, what: Sequence[str | Ints], classes: Sequence[str], compute: Callable[[], Singles]
    ) -> Singles:
        """Compute something of other subjects' trials once, for all the folds that borrow it."""
        key = *(np.asarray(part).tobytes() for part in what), tuple(classes), self.sensors
        return self._preparer.shared.setdefault(key, Latest[Singles]()).get(None, compute)

    def means(self) -> Floats:
        """Each group's mean, as (group, sensor, time)."""
        return self._on_sensors(self._preparer.means(self._rows, self.channels))

    def trials(self) -> tuple[Floats, Ints]:
        """The trials as (trial, sensor, time) in order of recording, and each one's group."""
        rows, groups = self._as_recorded()
        return self._singles(rows), groups

    def transformed(self, transform: Callable[[Floats], Floats]) -> tuple[Floats, Ints]:
        """`trials` after a `transform` of each, in a new array of Fortran order.

        Where the trials are not too many, the latest transform is kept for the other folds.
        """
        (rows, groups), trials = self._as_recorded(), len(self._preparer.trials)
        size = len(self.sensors) * self.axis.length

        def read(own: Ints) -> Floats:
            return transform(self._singles(own))

        def part(block: slice, places: slice) -> Floats:
            if trials * size > MOST_SHARED_SAMPLES:
                return read(rows[places]).T
            kept = self._preparer.shared.setdefault((self.sensors, block.start), Latest())
            whole = kept.get(transform, partial(read, np.arange(trials)[block]))
            return whole.T.take(rows[places] - block.start, axis=2)

        def fill(block_and_places: tuple[slice, slice]) -> None:
            values[..., block_and_places[1]] = part(*block_and_places)

        # The blocks are the same for all folds, so that rounding does not depend on who is first.
        blocks = list(batches(trials, size, most_values=BLOCK_SAMPLES))
        edges = rows.searchsorted([*(block.start for block in blocks), trials]).tolist()
        each = zip(blocks, pairwise(edges), strict=True)
        first, *others = [
            (block, slice(start, stop)) for block, (start, stop) in each if start < stop
        ]
        # The first shows what shape and type the transform gives.
        shown = part(*first)
        values = np.empty((*shown.shape[:2], len(rows)), shown.dtype)
        values[..., first[1]] = shown
        list(in_threads(fill, others, shared_jobs(), at_once=BLOCKS_AT_ONCE))
        return values.T, groups

    def batches(self) -> list[Groups]:
        """Consecutive groups, few enough for their means to be held at once."""
        size = len(self.sensors) * self.axis.length
        parts = list(batches(len(self), size, most_values=BATCH_SAMPLES))
        return [self] if len(parts) == 1 else list(map(self.part, parts))

    def part(self, groups: slice) -> Groups:
        return Groups(self._preparer, self._rows[groups], self.sensors)

    def mean(self, sensor: str, max_sd: float | None = None) -> Floats:
        """Each group's mean at one sensor, as (group, time). All sensors are averaged at once.

        With `max_sd`, points further than so many SDs from their mean are left out of it.
        """
        picks = self._picks[sensor]
        if max_sd is None:
            self._part_means = self._part_means or self._channel_means()
            return np.concatenate([_difference(part, picks) for part in self._part_means])
        rows = np.concatenate(self._rows)
        singles = partial(self._preparer.singles, rows, self.channels[picks])
        waves = self.keep(sensor, lambda: _difference(singles(), range(len(picks))))
        return _censored_means(waves, self._preparer.weights[rows], self.sizes, max_sd)

    def keep(self, key: object, compute: Callable[[], Floats]) -> Floats:
        """Remember something computed from these groups, until another key is asked for."""
        return self._latest.get(key, compute)

    def _as_recorded(self) -> tuple[Ints, Ints]:
        rows = np.concatenate(self._rows)
        order = np.argsort(rows)
        return rows[order], np.repeat(np.arange(len(self)), self.sizes)[order]

    def _singles(self, rows: Ints) -> Floats:
        return self._on_sensors(self._preparer.singles(rows, self.channels))

    def _channel_means(self) -> list[Floats]:
        def of(part: slice, kept: Latest[Floats]) -> Floats:
            return kept.get(None, partial(self._preparer.means, self._rows[part], self.channels))

        # Before waiting for any other thread, do the parts that none has begun.
        for part, kept in self._parts:
            if not kept.busy:
                of(part, kept)
        return [of(part, kept) for part, kept in self._parts]

    def _on_sensors(self, waves: Floats) -> Floats:
        """From (channel, wave, time) to (wave, sensor, time)."""
        if list(self._picks.values()) != [[k] for k in range(len(waves))]:
            waves = np.stack([_difference(waves, picks) for picks in self._picks.values()])
        return waves.swapaxes(0, 1)


def _difference(waves: Floats, picks: Sequence[int]) -> Floats:
    """One channel, or the first of two minus the second."""
    return waves[picks[0]] - waves[picks[1]] if len(picks) == 2 else waves[picks[0]]


@kernel
def _censored_means(waves: Floats, weights: Floats, sizes: Ints, max_sd: float) -> Floats:
    """Means of consecutive groups of waves, without points beyond the paper's α SDs."""
    length = waves.shape[1]
    averages = np.empty((len(sizes), length))
    first = 0
    for group, size in enumerate(sizes):
        members = range(first, first + size)
        total = weights[first : first + size].sum()
        mean, variance, kept, count = np.zeros((4, length))
        for k in members:
            for t in range(length):
                mean[t] += weights[k] / total * waves[k, t]
        for k in members:
            for t in range(length):
                variance[t] += weights[k] / total * (waves[k, t] - mean[t]) ** 2
        for k in members:
            for t in range(length):
                inside = (waves[k, t] - mean[t]) ** 2 <= max_sd**2 * variance[t] * ON_THE_LIMIT
                kept[t] += inside * weights[k] * waves[k, t]
                count[t] += inside * weights[k]
        for t in range(length):
            averages[group, t] = kept[t] / count[t] if count[t] else mean[t]
        first += size
    return averages

"""Labelled epochs of EEG, in order of presentation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import brainrec
from brainrec.arrays import Floats, Ints, Texts, positions_by
from brainrec.data.channels import channel_key, kind_of
from brainrec.data.disk import DiskArray, batches
from brainrec.data.identity import Signatures, find_originals
from brainrec.data.presented import Presented
from brainrec.data.quality import BAD, Damage, find_damage, measure
from brainrec.data.stretches import first_samples, stretch_name, stretch_starts
from brainrec.errors import DataError, check_type, listed

if TYPE_CHECKING:
    import mne

LONGEST_EPOCH_S = 90
PER_TRIAL = (
    "labels",
    "subjects",
    "conditions",
    "runs",
    "onsets_s",
    "items",
    "durations_s",
    "averaged",
    "offsets_s",
)


class Copy(NamedTuple):
    """Trials decimated by `factor`: whole, or only their stretch before onset.

    `BASELINES` has no rate. Its one sample is what preparing subtracted from each wave.
    """

    factor: int
    before_onset: bool = False


BASELINES = Copy(factor=0)


@dataclass(frozen=True)
class Preparation:
    """What trials were like before their baseline was subtracted and they were decimated.

    `copies` are the same trials as they would have come out at another rate, or cut at onset.
    """

    native_rate_hz: float
    epoch_s: tuple[float, float]
    copies: Mapping[Copy, Floats] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class AccountRow:
    """So many trials of one class in one file. `fate` is "kept", or why they were dropped."""

    file: str
    label: str
    fate: str
    trials: int


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Trials:
    """Labelled epochs of EEG, in order of presentation. Each parameter is also an attribute.

    Parameters
    ----------
    volts : array_like, shape (trial, channel, time)
        The samples, in volts. MEG is in T or T/m.
    labels : array_like, shape (trial,)
        Each trial's class. They are kept as text.
    channels : sequence of str
        The channels' names.
    rate_hz : float
        Samples per second.
    start_s : float
        The time of the first sample, in seconds from stimulus onset.
    subjects, conditions, runs : array_like, shape (trial,), optional
        Where each trial comes from.
    items : array_like, shape (trial,), optional
        Which item of its class, such as which picture, each trial showed. A class is then tested
        on items that it was not learnt from.
    onsets_s : array_like, shape (trial,), optional
        Each onset, in seconds from the start of its run.
    durations_s : array_like, shape (trial,), optional
        How long each stimulus lasted, in seconds.
    averaged : array_like of int, shape (trial,), optional
        Where the trials are averages, how many recorded trials lie behind each.
    offsets_s : array_like, shape (trial,), optional
        Set by `stretches`: how far into its stimulus each one starts, in seconds.
    kinds : sequence of str, default: judged by the names
        Each channel's type: "eeg", "mag", "grad", "ecog", "eog", "stim" and so on.
    positions : mapping, optional
        From a channel's name to its (x, y, z) in MNE's head frame, in metres.
    words : mapping, optional
        From a class to its words' onsets and durations in seconds, of shape (word, 2).
    ordered : bool, default: True
        False if the order of presentation is unknown.
    account : sequence of AccountRow, optional
        The reader's counts of kept and dropped trials, by file, class and reason.
    notices : sequence of str, optional
        What the reader left out or changed.
    ruined_channels : mapping of str to str, optional
        The channels that the reader left out or zeroed, each with its fault, such as "flat".
    preparation : Preparation, optional
        Set on trials that are already baselined and decimated.
    eog : Trials, optional
        The same trials' EOG, for the eye control, where it is not among `channels`.
    presented : Presented, optional
        Every stimulus that was shown, lost ones too, by which the order is judged. Readers set it.
    check_finite : bool, default: True
        False saves a pass over samples that are known to be finite. It is not kept.
    """

    volts: Floats
    labels: Texts
    _: KW_ONLY
    channels: tuple[str, ...]
    rate_hz: float
    start_s: float
    subjects: Texts | None = None
    conditions: Texts | None = None
    runs: Texts | None = None
    items: Texts | None = None
    onsets_s: Floats | None = None
    durations_s: Floats | None = None
    averaged: Ints | None = None
    offsets_s: Floats | None = None
    kinds: tuple[str, ...] = ()
    positions: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    words: Mapping[str, Floats] = field(default_factory=dict)
    ordered: bool = True
    account: tuple[AccountRow, ...] = ()
    notices: tuple[str, ...] = ()
    ruined_channels: Mapping[str, str] = field(default_factory=dict)
    preparation: Preparation | None = None
    eog: Trials | None = None
    presented: Presented | None = None

    def __init__(
        self,
        volts: ArrayLike,
        labels: ArrayLike,
        *,
        channels: Sequence[str],
        rate_hz: float,
        start_s: float,
        subjects: ArrayLike | None = None,
        conditions: ArrayLike | None = None,
        runs: ArrayLike | None = None,
        items: ArrayLike | None = None,
        onsets_s: ArrayLike | None = None,
        durations_s: ArrayLike | None = None,
        averaged: ArrayLike | None = None,
        offsets_s: ArrayLike | None = None,
        kinds: Sequence[str] = (),
        positions: Mapping[str, Sequence[float]] | None = None,
        words: Mapping[Any, ArrayLike] | None = None,
        ordered: bool = True,
        account: Sequence[AccountRow] = (),
        notices: Sequence[str] = (),
        ruined_channels: Mapping[str, str] | None = None,
        preparation: Preparation | None = None,
        eog: Trials | None = None,
        presented: Presented | None = None,
        check_finite: bool = True,
    ) -> None:
        if np.asarray(labels).dtype.kind in "fO":
            _refuse_missing(np.asarray(labels).ravel().tolist())
        if isinstance(channels, str):
            channels = [channels]
        if presented:
            presented = Presented(_column(presented.labels, str), _column(presented.positions, int))
        vars(self).update(
            volts=_samples(volts),
            labels=_column(labels, str),
            channels=tuple(map(str, channels)),
            rate_hz=float(rate_hz),
            start_s=float(start_s),
            subjects=_column(subjects, str),
            conditions=_column(conditions, str),
            runs=_column(runs, str),
            items=_column(items, str),
            onsets_s=_column(onsets_s, float),
            durations_s=_column(durations_s, float),
            averaged=_column(averaged, int),
            offsets_s=_column(offsets_s, float),
            kinds=tuple(kinds) or tuple(kind_of(str(name)) for name in channels),
            positions={name: tuple(map(float, xyz)) for name, xyz in (positions or {}).items()},
            words={str(label): _column(rows, float) for label, rows in (words or {}).items()},
            ordered=ordered,
            account=tuple(account),
            notices=tuple(notices),
            ruined_channels=dict(ruined_channels or {}),
            preparation=preparation,
            eog=eog,
            presented=presented,
        )
        self._check()
        if check_finite and not isinstance(self.volts, DiskArray):
            self._check_finite()

    def _check(self) -> None:
        if self.volts.ndim != 3 or 0 in self.volts.shape:
            raise DataError(
                f"volts has shape {self.volts.shape}. Give an array of (trial, channel, time)."
            )
        if len(self.channels) != self.volts.shape[1]:
            raise DataError(
                f"There are {len(self.channels)} channel names for {self.volts.shape[1]} channels."
                " Give one name each, and volts as (trial, channel, time)."
            )
        if len(self.kinds) != len(self.channels):
            raise DataError(f"There are {len(self.kinds)} kinds. Give one for each channel.")
        keys = dict(zip(self.channels, map(channel_key, self.channels, self.kinds), strict=True))
        uses = Counter(keys[name] for name in self.channels)
        if repeated := [name for name in self.channels if uses[keys[name]] > 1]:
            raise DataError(f"The channel names {listed(repeated)} are repeated. Rename them.")
        if not abs(self.start_s) <= LONGEST_EPOCH_S:
            raise DataError(
                f"start_s is {self.start_s:g}. Give the first sample's time from onset, in seconds"
                " and not milliseconds."
            )
        if not 0 < self.rate_hz < np.inf:
            raise DataError(f"rate_hz is {self.rate_hz}. Give the samples per second.")
        for name in PER_TRIAL:
            values = getattr(self, name)
            if values is not None and values.shape != (len(self),):
                raise DataError(
                    f"{name} has shape {values.shape} for {len(self)} trials. Give one per trial."
                )
        if self.presented:
            self.presented.check(len(self))

    def _check_finite(self) -> None:
        # A wave's sum shows it, and needs no copy of the samples.
        with np.errstate(invalid="ignore", over="ignore"):
            faults = np.argwhere(~np.isfinite(self.volts @ np.ones(self.volts.shape[2])))
        if len(faults):
            trial, channel = faults[0]
            raise DataError(
                f"Channel {self.channels[channel]} has non-finite samples (NaN or infinity) in"
                f" trial {trial + 1}, volts[{trial}]. Leave out that trial or channel."
            )

    @classmethod
    def from_mne(
        cls,
        epochs: mne.BaseEpochs,
        *,
        epoch_s: Sequence[float] | None = None,
        labels: Any = "*",
        channels: str | Sequence[str] | None = None,
        label_column: str | None = None,
        item_column: str | None = None,
        keep: Mapping[str, Any] | None = None,
        reject_volts: float | None = None,
        reference: str | Sequence[str] | None = None,
        **options: Any,
    ) -> Trials:
        """Make trials of MNE's epochs or averages.

        Parameters
        ----------
        epochs : mne.Epochs, mne.Evoked or list of mne.Evoked
        epoch_s : (float, float), default: all that is stored
            Start and end, in seconds from onset. The end is excluded.
        labels : list, mapping or path, default: every event name
            The wanted names or patterns, or a mapping or table from them to class names.
        channels : str or sequence of str, default: the good EEG, or else MEG and intracranial ones
            Names, or kinds such as "meg".
        label_column : str, optional
            The column of the metadata that holds the labels.
        item_column : str, default: the event names, where a class has several
            The column of the metadata that says which item of its class each trial showed.
        keep : mapping, optional
            The values that a trial's metadata must have.
        reject_volts : float, optional
            Drop a trial whose peak-to-peak amplitude exceeds this on any EEG channel.
        reference : "average" or sequence of str, default: as it is
        **options
            The keywords of `read_trials` for files and tables, such as `words`.

        Returns
        -------
        Trials
        """
        first = epochs[0] if isinstance(epochs, list) and epochs else epochs
        if not hasattr(first, "tmin"):
            raise DataError("from_mne takes MNE's Epochs or Evoked. For others, use read_trials.")
        whole_s = first.times[0], first.times[-1] + 1 / first.info["sfreq"]
        return brainrec.read_trials(
            epochs,
            epoch_s=whole_s if epoch_s is None else epoch_s,
            labels=labels,
            channels=channels,
            label_column=label_column,
            item_column=item_column,
            keep=keep,
            reject_volts=reject_volts,
            reference=reference,
            **options,
        )

    def __len__(self) -> int:
        return len(self.volts)

    def __repr__(self) -> str:
        start_s, end_s = self.epoch_s
        return (
            f"<Trials: {len(self)} of {len(set(self.labels))} classes, {len(self.channels)}"
            f" channels, {start_s:g} to {end_s:g} s at {self.rate_hz:g} Hz>"
        )

    @property
    def epoch_s(self) -> tuple[float, float]:
        """The stretch that was cut from the recording; its end is excluded."""
        if self.preparation:
            return self.preparation.epoch_s
        return self.start_s, self.start_s + self.volts.shape[2] / self.rate_hz

    @property
    def native_rate_hz(self) -> float:
        """The rate of the recording, before any decimation."""
        return self.preparation.native_rate_hz if self.preparation else self.rate_hz

    def only_subject(self, rows: Ints) -> str | None:
        """Whose these trials are, if they are one named person's."""
        subjects = set() if self.subjects is None else set(self.subjects[rows].tolist())
        return subjects.pop() if len(subjects) == 1 else None

    def select(self, rows: ArrayLike) -> Trials:
        """The trials at these positions, or where this mask is true."""
        chosen = np.asarray(rows)
        samples = {
            key: volts.select(chosen) if isinstance(volts, DiskArray) else volts[chosen]
            for key, volts in self.samples().items()
        }
        columns = {name: getattr(self, name) for name in PER_TRIAL}
        columns = {name: values[chosen] for name, values in columns.items() if values is not None}
        if self.presented:
            columns["presented"] = replace(
                self.presented, positions=self.presented.positions[chosen]
            )
        return self.with_samples(samples, **columns, eog=self.eog and self.eog.select(chosen))

    def stretches(self, *, seconds: float, skip_s: float = 0) -> Trials:
        """Cut long trials, such as hearings of a story, into consecutive stretches.

        Each stretch is a class, labelled as in ``"story@0:06"``. They always come in one order, so
        decoders get them without what is slower than 0.5 Hz, and scaled to one size.

        Parameters
        ----------
        seconds : float
            The length of each. What is left over at the end, or after a stimulus whose
            duration is known, is dropped.
        skip_s : float, default: 0
            Where the first starts, in seconds from onset. Those that start within 2 s hold the
            response to the onset, and no split uses them.

        Returns
        -------
        Trials
            Their `runs` keep apart the hearings of a stimulus.
        """
        if self.offsets_s is not None:
            raise DataError("These trials are stretches already. Cut the whole ones.")
        starts_s = stretch_starts(seconds, skip_s, self.epoch_s, self.native_rate_hz)
        lasts_s = np.full(len(self), np.inf) if self.durations_s is None else self.durations_s
        # A marker's duration is often nominal, and says nothing of the stimulus's.
        lasts_s = np.where(lasts_s >= starts_s[0] + 2 * seconds, lasts_s, np.inf)
        rows, places = np.nonzero(starts_s + seconds <= lasts_s[:, None] + 1 / self.rate_hz)

        def cut(volts: Any, rate_hz: float) -> Floats:
            length = round(seconds * rate_hz)
            firsts = first_samples(starts_s, rate_hz) - round(self.start_s * rate_hz)
            firsts = firsts.clip(0, volts.shape[2] - length)
            pieces = np.empty((len(rows), volts.shape[1], length))
            for own in positions_by(rows):
                whole = volts[rows[own[:1]]][0]
                for at in own:
                    pieces[at] = whole[:, firsts[places[at]] :][:, :length]
            return pieces

        samples = {
            copy: cut(volts, self.rate_of(copy))
            for copy, volts in self.samples().items()
            if not (copy and (copy.before_onset or copy == BASELINES))
        }
        columns = {name: getattr(self, name) for name in ("subjects", "conditions", "averaged")}
        prepared = self.preparation and Preparation(self.native_rate_hz, (0.0, seconds))
        return self.replaced(preparation=prepared).with_samples(
            samples,
            **{name: values[rows] for name, values in columns.items() if values is not None},
            **dict.fromkeys(("items", "durations_s", "onsets_s", "presented", "words")),
            labels=list(map(stretch_name, self.labels[rows], starts_s[places])),
            runs=self._hearings()[rows],
            offsets_s=starts_s[places],
            start_s=0,
            eog=self.eog and self.eog.stretches(seconds=seconds, skip_s=skip_s),
        )

    def _hearings(self) -> Texts:
        """The runs, divided so that none has a stimulus twice."""
        seen, numbers = Counter[tuple[int, str]](), []
        for key in zip(self.recordings.tolist(), self.labels.tolist(), strict=True):
            seen[key] += 1
            numbers.append(str(seen[key]))
        if self.runs is None:
            return np.array(numbers)
        return self.runs if max(seen.values()) == 1 else np.char.add(self.runs + ".", numbers)

    def samples(self) -> dict[Copy | None, Any]:
        """Every array of samples: `volts` under None, and the copies of prepared trials."""
        return {None: self.volts} | dict(self.preparation.copies if self.preparation else {})

    def rate_of(self, copy: Copy | None) -> float:
        """The rate of one of `samples`, in hertz."""
        return self.native_rate_hz / copy.factor if copy and copy.factor else self.rate_hz

    def with_samples(self, samples: Mapping[Copy | None, Any], **fields: Any) -> Trials:
        """With these in place of what `samples` gave."""
        copies = {copy: volts for copy, volts in samples.items() if copy}
        preparation = self.preparation and replace(self.preparation, copies=copies)
        return self.replaced(volts=samples[None], preparation=preparation, **fields)

    @cached_property
    def recordings(self) -> Ints:
        """Each trial's recording as a number. A run lies in one subject and condition."""
        return self._numbered(self.subjects, self.conditions, self.runs)

    @property
    def stimuli(self) -> Ints:
        """One number for the trials that may share a response: to one item, in one session."""
        return self._numbered(self.subjects, self.conditions, self.labels, self.items)

    def _numbered(self, *columns: Texts | None) -> Ints:
        numbers = np.zeros(len(self), dtype=int)
        for column in columns:
            if column is not None:
                names, own = np.unique(column, return_inverse=True)
                numbers = np.unique(numbers * len(names) + own, return_inverse=True)[1]
        return numbers

    @cached_property
    def damage(self) -> Damage:
        """The flat, saturated and absurd trials and channels, which every split leaves out."""
        each = batches(len(self), self.volts.size // len(self))
        measures = np.concatenate([measure(self.volts[rows]) for rows in each])
        return find_damage(measures, self.kinds, self.subjects)

    @cached_property
    def originals(self) -> Ints:
        """For each trial, the position of the first that is the same trial: its own, if new."""
        sound = np.flatnonzero(self.damage.trials == 0)
        signatures = Signatures.of(self.marked_bad(self.damage.channels != 0), sound)
        originals = np.arange(len(self))
        firsts = find_originals(signatures, self.recordings[sound], self.stimuli[sound])
        originals[sound] = sound[firsts]
        return originals

    def taken_as_sound(self, *, distinct: bool) -> Trials:
        """These trials, from a reader that left out all that is ruined, and maybe all copies."""
        sound = Damage(np.zeros(len(self), np.int8), np.zeros(len(self.channels), np.int8))
        vars(self)["damage"] = sound
        if distinct:
            vars(self)["originals"] = np.arange(len(self))
        return self

    def replaced(self, **fields: Any) -> Trials:
        """Like `dataclasses.replace`, where any new samples are known to be finite."""
        unchecked: dict[str, Any] = {**fields, "check_finite": False}
        return replace(self, **unchecked)

    def marked_bad(self, channels: ArrayLike) -> Trials:
        """The same samples, with the kind "bad" for the channels where this mask is true."""
        kinds = tuple(np.where(channels, BAD, self.kinds).tolist())
        return self if kinds == self.kinds else self.replaced(kinds=kinds)


def check_trials(given: object) -> None:
    remedy = "Give Trials: from read_trials, from Trials.from_mne(epochs), or Trials(array, ...)."
    check_type("trials", given, Trials, remedy)


def _refuse_missing(labels: list[Any]) -> None:
    """As text, missing labels would make a class of their own."""
    for at, label in enumerate(labels):
        if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>"):
            raise DataError(f"The label of trial {at + 1} is missing. Leave out that trial.")


def _column(values: ArrayLike | None, dtype: type) -> Any:
    return None if values is None else _read_only(np.asarray(values).astype(dtype))


def _samples(volts: Any) -> Any:
    if isinstance(volts, DiskArray):
        return volts
    try:
        if np.iscomplexobj(volts) or np.ma.is_masked(volts):
            raise ValueError("it is complex or masked")
        return _read_only(np.asarray(volts, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise DataError(
            f"volts is no array of real numbers ({error}). Give one of (trial, channel, time)."
        ) from None


def _read_only(array: Any) -> Any:
    """A view, so that the caller's own array stays writable."""
    view = array.view()
    view.flags.writeable = False
    return view

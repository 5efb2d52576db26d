"""Everything that MNE opens: continuous recordings, epochs and averages, as files or objects."""

import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF

from brainrec.arrays import Floats, Ints
from brainrec.data.channels import kind_of, standard_name, tidy_name
from brainrec.errors import BrainrecError, DataError
from brainrec.io.labels import clean, in_order, is_cut, is_mark
from brainrec.io.source import (
    FROM_ARRAYS,
    Channel,
    Clock,
    Event,
    Source,
    settle_kind,
    tells_kinds,
)

COPY_AGAIN = "Copy it again from the original, with its companion files, in binary mode."
# The reasons in MNE's drop log that stand for no further stimulus.
_NOT_SHOWN = {"IGNORED", "DROP DUPLICATE", "MERGE DUPLICATE"}
# The packages that MNE needs for some formats, and the extra of pyproject.toml that has each.
EXTRAS = {
    "antio": "ant",
    "curryreader": "curry",
    "defusedxml": "egi",
    "mffpy": "egi",
    "pymatreader": "matlab",
    "pymef": "mef",
}


@contextmanager
def reading(name: str) -> Iterator[list[warnings.WarningMessage]]:
    """Turn MNE's failures, which are of every type, into refusals, and collect its warnings."""
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("always")
        try:
            # mffpy prints remarks, whatever MNE's level of logging.
            with redirect_stdout(io.StringIO()):
                yield caught
        except BrainrecError:
            raise
        except Exception as error:
            raise DataError(_explained(name, error)) from None


def _explained(name: str, error: Exception) -> str:
    cause = " ".join(str(error).split()) or type(error).__name__
    missing = re.search(r"(?:the module|No module named|import of) '?(\w+)", cause)
    # scipy says so of MATLAB's newer files, for which MNE turns to pymatreader if it is there.
    package = "pymatreader" if "matlab v7.3" in cause else missing and missing[1]
    if package:
        wanted = f"'brainrec[{EXTRAS[package]}]'" if package in EXTRAS else package
        return f"Reading {name} needs the package {package}. Install it: pip install {wanted}"
    if isinstance(error, FileNotFoundError):
        return f"{name} lacks a file that belongs to it ({cause[:300]}). Put that file beside it."
    return (
        f"{name} cannot be read by MNE ({cause[:300]}). If the recorder's software opens it, export"
        " it from there as EDF or BrainVision. If not, copy it again from the original."
    )


def open_object(held: Any, name: str, bad: Collection[str] = ()) -> Source:
    """A Raw, Epochs, Evoked or list of Evoked. `bad` are standard names that a sidecar marks."""
    if isinstance(held, mne.io.BaseRaw):
        return _projected(_continuous(held, name), held.info, bad)
    if isinstance(held, mne.BaseEpochs):
        return _projected(_epochs(held, name), held.info, bad)
    averages = held if isinstance(held, list) else [held]
    if not averages or not all(isinstance(average, mne.Evoked) for average in averages):
        raise DataError(
            f"{name} is not a recording. Give a path, or MNE's Raw, Epochs or Evoked. {FROM_ARRAYS}"
        )
    return _projected(_averages(averages, name), averages[0].info, bad)


def _projected(source: Source, info: Any, bad: Collection[str]) -> Source:
    """With the projectors applied that are still waiting, as mne.Epochs applies them."""
    waiting = sum(not projector["active"] for projector in info["projs"])
    if not waiting:
        return source
    with reading(source.name):
        identity = mne.EvokedArray(np.eye(info["nchan"]), info.copy())
        identity.info["bads"] = [
            name for name in info["ch_names"] if name in info["bads"] or standard_name(name) in bad
        ]
        matrix = identity.apply_proj().data

    def read(picks: Sequence[int], start: int, stop: int) -> Floats:
        rows = matrix[list(picks)]
        # Rounding leaves traces of channels that have no part in it, and those may hold NaN.
        mixed = np.flatnonzero((np.abs(rows) > 1e-12).any(axis=0)).tolist() or list(picks)
        return rows[:, mixed] @ source.read(mixed, start, stop)

    notice = f"{source.name}: its projectors ({waiting}) were applied, as mne.Epochs applies them."
    return replace(source, read=read, notices=(*source.notices, notice))


def _channels(held: Any) -> tuple[Channel, ...]:
    types = held.get_channel_types()
    all_types, channels = set(types), []
    for name, given, entry in zip(held.ch_names, types, held.info["chs"], strict=True):
        kind, position = settle_kind(given, kind_of(name), all_types), _position(entry)
        # MNE calls every channel EEG where a format has no types.
        meant = given != "eeg" or position is not None or tells_kinds(all_types)
        channels.append(
            Channel(
                name=tidy_name(name),
                kind=kind,
                kind_stated=meant and kind == given,
                rate_hz=float(held.info["sfreq"]),
                unit="V" if entry["unit"] == FIFF.FIFF_UNIT_V else "",
                bad=name in held.info["bads"],
                position=position,
            )
        )
    return tuple(channels)


def _position(entry: Any) -> tuple[float, float, float] | None:
    x, y, z = place = entry["loc"][:3].tolist()
    placed = entry["coord_frame"] == FIFF.FIFFV_COORD_HEAD and np.isfinite(place).all()
    return (x, y, z) if placed and any(place) else None


def _person(held: Any) -> str | None:
    return (held.info["subject_info"] or {}).get("his_id") or None


def _events(notes: Any, first_s: float) -> list[Event]:
    return [
        Event(float(onset - first_s), float(np.nan_to_num(duration)), str(text))
        for onset, duration, text in zip(
            notes.onset, notes.duration, notes.description, strict=True
        )
    ]


def _continuous(raw: Any, name: str) -> Source:
    def read(picks: Sequence[int], start: int, stop: int) -> Floats:
        with reading(name):
            return raw.get_data(list(picks), start, stop)

    return Source(
        name=name,
        format="continuous",
        channels=_channels(raw),
        clock=Clock(np.zeros(1), raw.n_times / raw.info["sfreq"]),
        annotations=_events(raw.annotations, raw.first_time),
        read=read,
        person=_person(raw),
    )


def _epochs(epochs: Any, name: str) -> Source:
    if not epochs.preload:
        with reading(name):
            epochs = epochs.copy().drop_bad()
    if not len(epochs):
        raise DataError(f"{name} holds no epochs. Check what rejected them.")
    order = np.argsort(epochs.events[:, 0], kind="stable")
    texts = {code: text for text, code in epochs.event_id.items()}
    labels = [texts[code] for code in epochs.events[order, 2]]
    rows: list[dict[str, str]] = [{}] * len(order)
    if epochs.metadata is not None:
        rows = epochs.metadata.iloc[order].astype(str).fillna("n/a").to_dict("records")

    def load(picks: Sequence[int], at: slice) -> Floats:
        with reading(name):
            return epochs.get_data(list(picks), item=order[at])

    source = _end_to_end(epochs, name, labels, load)
    events = [e._replace(columns=row) for e, row in zip(source.annotations, rows, strict=True)]
    marks = _marks_of_epochs(epochs, order, source)
    dropped = [bool(set(reasons) - _NOT_SHOWN) for reasons in epochs.drop_log]
    return replace(
        source,
        format="epochs",
        annotations=[*events, *marks],
        epoch_onsets_s=_real_onsets_s(epochs, order),
        dropped_before=np.cumsum(dropped)[epochs.selection[order]],
    )


def _real_onsets_s(epochs: Any, order: Ints) -> Floats | None:
    """The events' times, unless they only count the epochs, as for arrays and EEGLAB's files."""
    samples, numbers = epochs.events[order, 0], epochs.selection[order]
    steps = np.diff(samples)
    if not steps.any() or np.array_equal(samples // len(epochs.times), numbers):
        return None
    # Events keep the recording's rate when epochs are decimated, and only this attribute has it.
    rate_hz, step = np.asarray(epochs._raw_sfreq).item(), steps[steps > 0].min()
    counted = not (steps % step).any() and samples[0] <= (numbers[0] + 1) * step
    # Made-up times matter where they would have the epochs overlap.
    return None if counted and step / rate_hz < np.ptp(epochs.times) else samples / rate_hz


def _marks_of_epochs(epochs: Any, order: Ints, source: Source) -> list[Event]:
    """The recording's bad spans and cuts, each within the epochs that were kept in spite of it."""
    notes = [] if epochs.annotations is None else in_order(_events(epochs.annotations, 0))
    marks = {
        note.text: note for note in notes if is_mark(note) and note.text not in epochs.event_id
    }
    if not marks:
        return []
    assert source.stored_epoch_s
    first_s, end_s = source.stored_epoch_s
    per_epoch, found = epochs.get_annotations_per_epoch(), []
    for event, at in zip(source.annotations, order, strict=True):
        for onset_s, duration_s, stored in per_epoch[at]:
            if mark := marks.get(clean(stored)):
                start_s = max(onset_s, first_s)
                length_s = 0 if is_cut(mark) else min(onset_s + duration_s, end_s) - start_s
                found.append(Event(event.onset_s + start_s, length_s, mark.text))
    return found


def _averages(averages: Sequence[Any], name: str) -> Source:
    first = averages[0]
    for average in averages:
        if average.ch_names != first.ch_names or not np.array_equal(average.times, first.times):
            raise DataError(
                f"{name}: the averages {first.comment!r} and {average.comment!r} differ in their"
                " channels or times. Give them the same, or save them in separate files."
            )

    def load(picks: Sequence[int], at: slice) -> Floats:
        return np.array([average.data[list(picks)] for average in averages[at]])

    source = _end_to_end(first, name, [str(average.comment) for average in averages], load)
    events = [
        event._replace(columns={"nave": str(round(average.nave))})
        for event, average in zip(source.annotations, averages, strict=True)
    ]
    return replace(source, format="averages", annotations=events, averaged=True)


def _end_to_end(
    held: Any, name: str, labels: Sequence[str], load: Callable[[Sequence[int], slice], Floats]
) -> Source:
    rate_hz, length = float(held.info["sfreq"]), len(held.times)
    before = -round(held.times[0] * rate_hz)

    def read(picks: Sequence[int], start: int, stop: int) -> Floats:
        first = start // length
        joined = np.concatenate(load(picks, slice(first, -(-stop // length))), axis=1)
        return joined[:, start - first * length : stop - first * length]

    return Source(
        name=name,
        format="",
        channels=_channels(held),
        clock=Clock(np.zeros(1), len(labels) * length / rate_hz),
        annotations=[
            Event((at * length + before) / rate_hz, 0.0, label, stimulus=True)
            for at, label in enumerate(labels)
        ],
        read=read,
        person=_person(held),
        stored_epoch_s=(-before / rate_hz, (length - before) / rate_hz),
    )

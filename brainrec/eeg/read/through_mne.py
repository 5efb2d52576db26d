"""Everything that MNE opens: continuous recordings, epochs and averages, as files or objects."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.channels import kind_of, tidy_name
from brainrec.eeg.read.fif import tags_are_whole
from brainrec.eeg.read.source import Channel, Clock, Event, Source
from brainrec.errors import BrainrecError, DataError

_SAMPLE_BYTES = {"short": 2, "int": 4, "single": 4}
_COPY_AGAIN = "Copy it again from the original, with its companion files, in binary mode."
# MNE reads on after these, with a warning.
_SIGNS_OF_LOSS = {
    "Invalid tag": "it ends in the middle of a FIF tag",
    "outside data range": "some of its markers lie outside its samples",
    "Split raw file detected but next file": "its next part is missing",
}


def open_with_mne(path: Path) -> Source:
    with _reading(str(path)):
        source = open_object(opened := _open_file(path), str(path))
        if source.stored_epoch_s and path.suffix.lower() == ".set":
            source = replace(source, annotations=_locking_events(path, source))
    files = [path]
    if isinstance(opened, mne.io.BaseRaw):
        files += [Path(name) for name in opened.filenames if name]
        _check_size(path, opened)
    companions = (path.with_suffix(suffix) for suffix in (".vmrk", ".fdt"))
    files += [companion for companion in companions if companion.is_file()]
    names = {".vhdr": "BrainVision", ".set": "EEGLAB", ".gz": "FIF"}
    name = names.get(path.suffix.lower(), path.suffix[1:].upper())
    return replace(source, files=tuple(dict.fromkeys(files)), format=f"{name}, {source.format}")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Turn MNE's failures, which are of every type, and its warnings of lost data into refusals."""
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("always")
        try:
            yield
        except BrainrecError:
            raise
        except Exception as error:
            _refuse_loss(name, caught)
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise DataError(
                f"{name} cannot be read ({cause}). If it is a recording in a format that MNE"
                f" reads, it is damaged or incomplete. {_COPY_AGAIN}"
            ) from None
    _refuse_loss(name, caught)


def _refuse_loss(name: str, caught: Sequence[warnings.WarningMessage]) -> None:
    for sign, cause in _SIGNS_OF_LOSS.items():
        if any(sign in str(warning.message) for warning in caught):
            raise DataError(f"{name} is truncated or damaged: {cause}. {_COPY_AGAIN}") from None


def _open_file(path: Path) -> Any:
    is_fif = path.name.lower().endswith((".fif", ".fif.gz"))
    if is_fif and not tags_are_whole(path):
        raise DataError(f"{path} is truncated or damaged: a FIF tag is broken. {_COPY_AGAIN}")
    try:
        return mne.io.read_raw(path)
    except (TypeError, ValueError) as error:
        # Neither format's suffix says whether a file is continuous.
        if path.suffix.lower() == ".set" and "trials" in str(error):
            return mne.read_epochs_eeglab(path)
        if is_fif and (kind := mne.what(path)) == "epochs":
            return mne.read_epochs(path, proj=False, preload=False)
        if is_fif and kind == "evoked":
            return [e for e in mne.read_evokeds(path, proj=False) if e.kind == "average"]
        raise


def _locking_events(path: Path, source: Source) -> list[Event]:
    """The events at time 0. MNE names an EEGLAB epoch after all its events, responses included."""
    notes, rate_hz = mne.read_annotations(path), source.channels[0].rate_hz
    epochs = {round(event.onset_s * rate_hz): event for event in source.annotations}
    locking = [
        epochs[sample]._replace(text=str(text))
        for onset_s, text in zip(notes.onset, notes.description, strict=True)
        if (sample := round(onset_s * rate_hz)) in epochs
    ]
    named = {event.onset_s for event in locking}
    return locking + [event for event in source.annotations if event.onset_s not in named]


def _check_size(path: Path, raw: Any) -> None:
    """MNE takes a bare file of samples to be as long as it finds it."""
    samples = Path(raw.filenames[0])
    text = path.suffix.lower() == ".vhdr" and b"dataformat=ascii" in path.read_bytes().lower()
    if samples.samefile(path) or text or path.suffix.lower() not in (".vhdr", ".set"):
        return
    expected = raw.n_times * len(raw.ch_names) * _SAMPLE_BYTES.get(raw.orig_format, 4)
    if (size := samples.stat().st_size) != expected:
        raise DataError(
            f"{samples} is truncated or damaged: its {size:,} bytes do not fit the channels and"
            f" samples of {path.name}. {_COPY_AGAIN}"
        )


def open_object(held: Any, name: str) -> Source:
    """A Raw, Epochs, Evoked or list of Evoked."""
    if isinstance(held, mne.io.BaseRaw):
        return _continuous(held, name)
    if isinstance(held, mne.BaseEpochs):
        return _epochs(held, name)
    averages = held if isinstance(held, list) else [held]
    if not averages or not all(isinstance(average, mne.Evoked) for average in averages):
        raise DataError(f"{name} is not a recording. Give a path, or MNE's Raw, Epochs or Evoked.")
    return _averages(averages, name)


def _channels(held: Any) -> tuple[Channel, ...]:
    """MNE calls every channel EEG where a format has no types, so the name has a say."""
    return tuple(
        Channel(
            name=tidy_name(name),
            kind=kind_of(name) if kind in ("eeg", "misc") and kind_of(name) != "eeg" else kind,
            rate_hz=float(held.info["sfreq"]),
            unit="V" if entry["unit"] == mne.io.constants.FIFF.FIFF_UNIT_V else "",
            bad=name in held.info["bads"],
        )
        for name, kind, entry in zip(
            held.ch_names, held.get_channel_types(), held.info["chs"], strict=True
        )
    )


def _person(held: Any) -> str | None:
    return (held.info["subject_info"] or {}).get("his_id") or None


def _continuous(raw: Any, name: str) -> Source:
    def read(picks: Sequence[int], start: int, stop: int) -> Floats:
        with _reading(name):
            return raw.get_data(list(picks), start, stop)

    notes = raw.annotations
    return Source(
        name=name,
        format="continuous",
        channels=_channels(raw),
        clock=Clock(np.zeros(1), raw.n_times / raw.info["sfreq"]),
        annotations=[
            Event(float(onset - raw.first_time), float(np.nan_to_num(duration)), str(text))
            for onset, duration, text in zip(
                notes.onset, notes.duration, notes.description, strict=True
            )
        ],
        read=read,
        person=_person(raw),
    )


def _epochs(epochs: Any, name: str) -> Source:
    if not epochs.preload:
        with _reading(name):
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
        with _reading(name):
            return epochs.get_data(list(picks), item=order[at])

    source = _end_to_end(epochs, name, labels, load)
    events = [e._replace(columns=row) for e, row in zip(source.annotations, rows, strict=True)]
    return replace(source, format="epochs", annotations=events)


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
            Event((at * length + before) / rate_hz, 0.0, label) for at, label in enumerate(labels)
        ],
        read=read,
        person=_person(held),
        stored_epoch_s=(-before / rate_hz, (length - before) / rate_hz),
    )

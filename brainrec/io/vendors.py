"""Files that MNE's readers open: which reader, what it misses, and whether the file is whole."""

import glob
import re
import struct
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace
from typing import Any

import mne
import numpy as np
from scipy.io.matlab import loadmat, whosmat

from brainrec.data.channels import kind_of
from brainrec.errors import DataError
from brainrec.io.events import marks_in_columns
from brainrec.io.labels import in_order, is_mark
from brainrec.io.recordings import fif_contents, is_fif
from brainrec.io.source import Event, Source
from brainrec.io.through_mne import COPY_AGAIN, open_object, reading

_SAMPLE_BYTES = {"short": 2, "int": 4, "single": 4}
# Two codes of GDF's table of events: a new segment after a break, and a rejected trial.
_GDF_MARKS = {"32766": "boundary", "1023": "BAD_rejected"}
# EEGLAB's marks on epochs that are to be rejected, by hand or by one of its tests.
_EEGLAB_REJECTS = ("rejmanual", "rejthresh", "rejconst", "rejjp", "rejkurt", "rejfreq", "rejglobal")
# A marker or two may stray past the end. If a larger share does, samples are missing.
_MOST_STRAY_MARKERS, _MOST_STRAY_SHARE = 2, 0.1


def open_file(path: Path, bad: Collection[str]) -> Source:
    """`bad` are the standard names of the channels that a sidecar marks bad."""
    suffix = path.suffix.lower()
    with reading(str(path)) as warned:
        if is_fif(path):
            name, source = "FIF", _open_fif(path, bad)
        elif suffix in (".vhdr", ".ahdr"):
            name, source = "BrainVision", _open_brainvision(path)
        elif suffix == ".set":
            name, source = "EEGLAB", _open_eeglab(path)
        elif suffix == ".mat":
            name, source = "FieldTrip", _open_fieldtrip(path)
        elif suffix == ".cnt":
            name, source = "CNT", _open_cnt(path)
        else:
            name, source = suffix[1:].upper(), _open_other(path, bad)
    for warning in warned:
        lost = re.match(r"Omitted (\d+) annotation", str(warning.message))
        # EEGLAB's events are read here, not by MNE.
        if lost and name != "EEGLAB":
            notice = f"{path}: events that lie outside the samples were left out: {lost[1]}."
            source = replace(source, notices=(*source.notices, notice))
    files = tuple(dict.fromkeys(file for file in (path, *source.files) if file.is_file()))
    return replace(source, files=files, format=f"{name}, {source.format}")


def _open_other(path: Path, bad: Collection[str]) -> Source:
    suffix = path.suffix.lower()
    # Where two formats share a suffix, read_raw tries both and hides why they failed.
    if suffix == ".dat":
        is_curry = path.with_suffix(".dap").is_file()
        opened = (mne.io.read_raw_curry if is_curry else mne.io.read_raw_bci2k)(path)
    elif suffix == ".raw":
        opened = mne.io.read_raw_egi(path)
    elif suffix == ".data":
        opened = mne.io.read_raw_nicolet(path, ch_type="eeg")
    else:
        opened = mne.io.read_raw(path)
    if suffix in (".cdt", ".dat") and isinstance(opened, mne.BaseEpochs):
        opened = opened.load_data().shift_time(_curry_start_s(path))
    source = open_object(opened, str(path), bad)
    if suffix == ".gdf":
        events = [e._replace(text=_GDF_MARKS.get(e.text, e.text)) for e in source.annotations]
        source = replace(source, annotations=events)
    # These readers look for headers, logs and events under the recording's own name.
    beside = (
        path.rglob("[!.]*") if path.is_dir() else path.parent.glob(f"{glob.escape(path.stem)}.*")
    )
    named = [Path(name) for name in getattr(opened, "filenames", ()) if name]
    return replace(source, files=(*sorted(beside), *named))


def _curry_start_s(path: Path) -> float:
    """When Curry's epochs begin. MNE puts onset at their first sample, whatever the header says."""
    headers = map(path.with_suffix, (".cdt.dpa", ".cdt.dpo", ".dap"))
    header = next(filter(Path.is_file, headers)).read_bytes()
    offset = re.search(rb"(?i)Trigger_?Offset_?Usec\s*=\s*(\S+)", header)
    return float(offset[1]) / 1e6 if offset else 0.0


def _open_fieldtrip(path: Path) -> Source:
    """FieldTrip keeps the recorder's units, which MNE takes for volts, and often no types."""
    try:
        opened = mne.io.read_raw_fieldtrip(path, info=None)
    except RuntimeError as error:
        if "raw data" not in str(error):
            raise
        opened = mne.read_epochs_fieldtrip(path, info=None)
    source = open_object(opened, str(path))
    channels = [replace(channel, unit="") for channel in source.channels]
    if not any(channel.kind == "eeg" for channel in channels):
        channels = [
            replace(c, kind=kind_of(c.name), kind_stated=False) if c.kind == "misc" else c
            for c in channels
        ]
    return replace(source, channels=tuple(channels))


def _open_fif(path: Path, bad: Collection[str]) -> Source:
    parts = {path: fif_contents(path)}
    while (following := parts[last := list(parts)[-1]].next_part) and following not in parts:
        if not following.is_file():
            raise DataError(
                f"{last} is continued in {following.name}, which is not beside it. Copy that part"
                " too, or give it that name again."
            )
        parts[following] = fif_contents(following)
    for part, found in parts.items():
        if not found.whole:
            raise DataError(f"{part} is truncated or damaged: a FIF tag is broken. {COPY_AGAIN}")
    match parts[path].holds:
        case "raw":
            opened = mne.io.read_raw_fif(path)
        case "epochs":
            opened = mne.read_epochs(path, proj=False, preload=False)
        case "averages":
            opened = [e for e in mne.read_evokeds(path, proj=False) if e.kind == "average"]
        case _:
            raise DataError(f"{path} holds no recording, epochs or averages. Give one that does.")
    files = (*parts, *map(Path, getattr(opened, "filenames", ())))
    return replace(open_object(opened, str(path), bad), files=files)


def _refuse_size(samples: Path, header: Path) -> DataError:
    return DataError(
        f"{samples} is truncated or damaged: its {samples.stat().st_size:,} bytes do not fit the"
        f" channels, samples and markers of {header.name}. {COPY_AGAIN}"
    )


def _companion(header: Path, named: str) -> Path | None:
    """The file that a header names or, as when all were renamed alike, the one named like it."""
    name = PureWindowsPath(named.replace("$b", header.stem))
    if (path := header.parent / name.as_posix()).is_file():
        return path
    # Windows, where the file was written, ignores case.
    beside = {file.name.casefold(): file for file in header.parent.iterdir() if file.is_file()}
    return beside.get(name.name.casefold()) or beside.get((header.stem + name.suffix).casefold())


def _brainvision_entries(path: Path) -> list[tuple[str, str]]:
    """The keys and values of a header or marker file, decoded as MNE decodes them."""
    content = path.read_bytes()
    try:
        text = content.decode("cp1252" if b"Codepage=ANSI" in content else "utf-8")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    text = text.replace("\r", "\n").partition("\n[Comment]")[0]
    # A spreadsheet saves a line, a value or each part of one in quotation marks.
    entries = re.findall(r'(?m)^("?)(\w+) *= *("?)(.*)', text)
    return [(key, value.replace('"', "") if a or b else value) for a, key, b, value in entries]


def _open_brainvision(path: Path) -> Source:
    header = {key.lower(): value.strip() for key, value in _brainvision_entries(path)}
    if header.get("datatype", "").upper().startswith("FREQUENCY"):
        raise DataError(f"{path} holds spectra. Export the recording, its segments or averages.")
    if not (samples := _companion(path, named := header.get("datafile") or "$b.eeg")):
        raise DataError(
            f"{path} has DataFile={named}, which is not beside it. Copy that file too, or correct"
            " the name in the header."
        )
    overrides = {"data_fname": samples.absolute(), "marker_fname": False}
    raw = mne.io.read_raw_brainvision(path, overrides=overrides)
    source, rate_hz = open_object(raw, str(path)), raw.info["sfreq"]
    # MNE takes a bare file of samples to be as long as it finds it.
    points = int(header.get("datapoints") or 0)
    expected = raw.n_times * int(header["numberofchannels"]) * _SAMPLE_BYTES[raw.orig_format]
    is_plain = header["dataformat"] == "BINARY" and path.suffix == ".vhdr"
    shifted = header["dataorientation"] == "VECTORIZED" and 0 < points < raw.n_times
    if points > raw.n_times or shifted or (is_plain and samples.stat().st_size != expected):
        raise _refuse_size(samples, path)
    if not (named := header.get("markerfile", "")):
        return replace(source, files=(samples,))
    if not (markers := _companion(path, named)):
        notice = f"{path} has a MarkerFile that is not beside it, so no markers were read."
        return replace(source, files=(samples,), notices=(notice,))
    events = _brainvision_markers(markers, rate_hz)
    stray = sum(event.onset_s * rate_hz > raw.n_times + 1 for event in events)
    if not points and stray > max(_MOST_STRAY_MARKERS, _MOST_STRAY_SHARE * len(events)):
        raise _refuse_size(samples, path)
    source = replace(source, annotations=events, files=(samples, markers))
    return _brainvision_segments(source, header, path.stem)


def _brainvision_markers(path: Path, rate_hz: float) -> list[Event]:
    """MNE drops a first `New Segment` wherever it lies, and fails on an odd date or byte."""
    events = []
    for key, value in _brainvision_entries(path):
        if re.fullmatch(r"(?i)mk\d+", key):
            kind, text, position, points, *_ = [*value.split(","), "", "", ""]
            if not re.fullmatch(r"\s*-?\d+\s*", position):
                position = "nan"
            onset, length = float(position) - 1, int(points) if points.strip().isdecimal() else 0
            if kind != "New Segment" or onset > 0:
                text = f"{kind}/{text}".replace(r"\1", ",")
                events.append(Event(onset / rate_hz, length / rate_hz, text))
    return events


def _brainvision_segments(source: Source, header: dict[str, str], stem: str) -> Source:
    """Analyzer's segments and averages lie end to end, each with a `Time 0` marker."""
    rate_hz, averaged = source.channels[0].rate_hz, header.get("averaged", "").upper() == "YES"
    total = source.samples(rate_hz)
    zeros = [round(e.onset_s * rate_hz) for e in source.annotations if e.text.startswith("Time 0/")]
    length = int(header.get("segmentdatapoints") or 0) or total // max(len(zeros), 1)
    regular = bool(zeros) and zeros == list(range(zeros[0], total, length)) and zeros[0] < length
    segmented = header.get("segmentationtype", "").upper() == "MARKERBASED" and regular
    if total % length or not (averaged or segmented):
        return source
    before = zeros[0] if zeros else 0
    columns = {"nave": header.get("averagedsegments") or "1"} if averaged else {}
    # An average keeps no stimulus marker as a rule, so its file's name is its label.
    epochs = [
        Event(at / rate_hz, 0.0, stem, columns, True)
        for at in range(before, before + total, length)
    ]
    events = [event for event in source.annotations if not event.text.startswith("Time 0/")]
    source = replace(
        source,
        format="averages" if averaged else "epochs",
        annotations=epochs,
        stored_epoch_s=(-before / rate_hz, (length - before) / rate_hz),
        averaged=averaged,
    )
    # Marks in an average are those of single segments, which it may well have left out.
    return _with_own_events(source, [e for e in events if not (averaged and is_mark(e))])


def _with_own_events(source: Source, events: Sequence[Event]) -> Source:
    """Stored epochs named after their events at time 0, with the marks that lie within each.

    `events` are timed along the epochs laid end to end. MNE names an epoch after all its events.
    """
    assert source.stored_epoch_s
    rate_hz, (first_s, end_s) = source.channels[0].rate_hz, source.stored_epoch_s
    length_s, epochs = end_s - first_s, source.annotations
    events = in_order([event for event in events if not np.isnan(event.onset_s)])
    nearest: dict[int, dict[float, list[Event]]] = {}
    for event in events:
        at = int(np.clip(round((event.onset_s + first_s) / length_s), 0, len(epochs) - 1))
        # Resampling leaves time 0 between two samples.
        away = round(abs(event.onset_s - epochs[at].onset_s) * rate_hz, 2)
        if away <= 1 and not is_mark(event) and event.columns.get("epoch") in (None, str(at + 1)):
            columns = {**event.columns, **epochs[at].columns}
            named = epochs[at]._replace(text=event.text, columns=columns, stimulus=True)
            nearest.setdefault(at, {}).setdefault(away, []).append(named)
    locking = {at: by_distance[min(by_distance)] for at, by_distance in nearest.items()}
    marks = []
    for mark in [*filter(is_mark, events), *marks_in_columns(events)]:
        # A span that outlasts its own epoch says nothing of the next that is stored.
        left_s = length_s - (mark.onset_s + 0.5 / rate_hz) % length_s + 0.5 / rate_hz
        marks.append(Event(mark.onset_s, min(mark.duration_s, left_s), mark.text))
    named_epochs = [own for at, epoch in enumerate(epochs) for own in locking.get(at, [epoch])]
    return replace(source, annotations=[*named_epochs, *marks])


def _eeglab_header(path: Path) -> SimpleNamespace:
    """The fields of EEGLAB's `EEG`. MNE gives neither the events' columns nor the rejections."""
    try:
        # Samples that are a variable of their own need not be loaded twice.
        names = [name for name, _, kind in whosmat(path) if name != "data" or kind == "char"]
        stored = loadmat(path, appendmat=False, variable_names=names, simplify_cells=True)
    except NotImplementedError:  # MATLAB 7.3
        from pymatreader import read_mat  # type: ignore[import-not-found, import-untyped, unused-ignore]

        stored = read_mat(path)
    if "ALLEEG" in stored:
        raise DataError(f"{path} holds several datasets (ALLEEG). Save each as a file of its own.")
    while "EEG" in stored:
        stored = stored["EEG"]
    sizes = {key: int(stored.get(key, 1)) for key in ("trials", "nbchan", "pnts")}
    return SimpleNamespace(**{"data": None, "event": [], "reject": None} | stored | sizes)


def _open_eeglab(path: Path) -> Source:
    eeg = _eeglab_header(path)
    files: tuple[Path, ...] = ()
    if isinstance(eeg.data, str) and eeg.data.lower().endswith(".fdt"):
        if not (samples := _companion(path, eeg.data)):
            raise DataError(f"{path} keeps its samples in {eeg.data}. Copy that file beside it.")
        if samples.stat().st_size != 4 * eeg.nbchan * eeg.pnts * eeg.trials:
            raise _refuse_size(samples, path)
        files = (samples,)
    events = _eeglab_events(eeg)
    if eeg.trials == 1:
        source = open_object(mne.io.read_raw_eeglab(path), str(path))
        return replace(source, annotations=events, files=files)
    source = open_object(mne.read_epochs_eeglab(path), str(path))
    # MNE's exporter, known by these fields, adds the recording's marks at their old times, where
    # they fall on other epochs.
    if hasattr(eeg, "icawinv") and not (hasattr(eeg, "history") or hasattr(eeg, "urevent")):
        events = [event for event in in_order(events) if not is_mark(event)]
    reject, length_s = eeg.reject, eeg.pnts / eeg.srate
    flags = [reject.get(key, ()) for key in _EEGLAB_REJECTS] if isinstance(reject, dict) else []
    rejected = {at for own in flags if np.size(own) == eeg.trials for at in np.flatnonzero(own)}
    events += [Event(at * length_s, length_s, "BAD_rejected") for at in sorted(rejected)]
    return replace(_with_own_events(source, events), files=files)


def _eeglab_events(eeg: Any) -> list[Event]:
    """With all their fields as columns. MNE drops those, and events before the first sample."""
    stored = eeg.event
    if isinstance(stored, dict):
        several = isinstance(stored.get("latency"), list | np.ndarray)
        columns = [values if several else [values] for values in stored.values()]
        stored = [dict(zip(stored, row, strict=True)) for row in zip(*columns, strict=True)]
    events = []
    for event in stored:
        cells = {key: _eeglab_cell(value) for key, value in event.items()}
        latency, duration = (
            float(event[key]) if cells.get(key, "n/a") != "n/a" else np.nan
            for key in ("latency", "duration")
        )
        duration_s = duration / eeg.srate if duration > 0 else 0.0
        if cells.get("type", "n/a") != "n/a":
            events.append(Event((latency - 1) / eeg.srate, duration_s, cells["type"], cells))
    return events


def _eeglab_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    is_number = isinstance(value, int | float | np.number) and not np.isnan(value)
    return f"{value:.15g}" if is_number else "n/a"


def _open_cnt(path: Path) -> Source:
    """ANT and Neuroscan share the suffix, and ANT's library crashes on what is not its own."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(900)
    truncated = DataError(f"{path} is shorter than its header says: it is truncated. {COPY_AGAIN}")
    if start.startswith((b"RIFF", b"RF64")):
        if int.from_bytes(start[4 : 8 if start.startswith(b"RIFF") else 12], "little") > size:
            raise truncated
        return _open_ant(path)
    if len(start) < 900 or not (channels := struct.unpack_from("<H", start, 370)[0]):
        raise DataError(f"{path} begins as neither Neuroscan's nor ANT's files do. {COPY_AGAIN}")
    [stated], [end] = struct.unpack_from("<i", start, 864), struct.unpack_from("<I", start, 886)
    # In a file of over 2 GB the place of the events, where the samples end, has overflowed.
    first, is_small = 900 + 75 * channels, size < 2e9
    if is_small and end > size:
        raise truncated
    width = next((n for n in (2, 4) if first + n * channels * stated == end), None)
    width = width or _neuroscan_sample_bytes(path, first, end if is_small else size, channels)
    raw = mne.io.read_raw_cnt(path, data_format=f"int{8 * width}", recompute_n_samples=is_small)
    source = open_object(raw, str(path))
    # The header has places on the recorder's screen, not on the head.
    unplaced = (replace(channel, position=None, kind_stated=False) for channel in source.channels)
    return replace(source, channels=tuple(unplaced))


def _open_ant(path: Path) -> Source:
    from unittest import mock

    # MNE asks for a date of birth, and ANT's library crashes the process if the file has none.
    with mock.patch("antio.libeep.InputCNT._get_date_of_birth", return_value=None):
        source = open_object(mne.io.read_raw_ant(path), str(path))
    return replace(source, files=tuple(map(path.with_suffix, (".evt", ".trg", ".seg"))))


def _neuroscan_sample_bytes(path: Path, first: int, end: int, channels: int) -> int:
    """No field says whether samples have 16 or 32 bits. Of 32, the upper half hardly moves."""
    rows, spare = divmod(end - first, 4 * channels)
    if rows < 2 or (spare and end < path.stat().st_size):
        return 2
    count = min(rows, 10_000)
    offset = first + (rows - count) // 2 * 4 * channels
    halves = np.fromfile(path, "<i2", 2 * channels * count, offset=offset).reshape(count, -1, 2)
    lower, upper = np.abs(np.diff(halves.astype(float), axis=0)).mean(axis=(0, 1))
    return 4 if upper < lower / 10 else 2

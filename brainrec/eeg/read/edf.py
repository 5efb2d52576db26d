"""EDF and BDF. edfio reads the header; the data records are read here, a few at a time.

edfio would map or load the whole file. It and MNE also lose annotations with a line break, refuse
a file for one byte that is not UTF-8, and keep private the time stamps that place EDF+D's pauses.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.eeg.channels import kind_of, tidy_name
from brainrec.eeg.read.source import Channel, Clock, Event, Source
from brainrec.errors import DataError

SUFFIXES = (".edf", ".bdf", ".rec")
_HEADER_BYTES, _RECORDS, _RECORD_S = slice(184, 192), slice(236, 244), slice(244, 252)
_SIGNALS = slice(252, 256)
_ANNOTATIONS = "(annotations)"
_TAL = re.compile(rb"([+-]\d+\.?\d*)(?:\x15(\d*\.?\d*))?\x14(.*)\x14", re.DOTALL)
# The micro sign in UTF-8 (twice), Shift JIS and code page 437, as Latin-1 shows them.
_MICRO = re.compile("^(\xc2\xb5|\xce\xbc|\x83\xca|\xe6)")
_COPY_AGAIN = "Copy it again from the original, in binary mode."


@dataclass(frozen=True)
class _Records:
    """The data records: where they start, and where in each every signal starts, in bytes."""

    path: Path
    start: int
    edges: tuple[int, ...]
    sample_bytes: int

    @property
    def size(self) -> int:
        return self.edges[-1]

    def digital(self, signals: Sequence[int], start: int, stop: int) -> Iterator[Ints]:
        """The stored numbers of signals that share a rate."""
        width = self.sample_bytes
        per_record = (self.edges[signals[0] + 1] - self.edges[signals[0]]) // width
        first, skipped = divmod(start, per_record)
        count = -(-stop // per_record) - first
        # BDF's three bytes are read as the upper three of four, which keeps their sign.
        spare = width - 2
        offset = self.start + first * self.size - spare
        content = np.fromfile(self.path, np.uint8, count * self.size + spare, offset=offset)
        if len(content) < count * self.size:
            raise DataError(f"{self.path} shrank while it was read. Run again once it is complete.")
        for signal in signals:
            shape, strides = (count, per_record), (self.size, width)
            stored = np.ndarray(shape, f"<i{width + spare}", content, self.edges[signal], strides)
            yield (stored >> 8 * spare).ravel()[skipped : skipped + stop - start]

    def annotations(self, signals: Sequence[int], count: int) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            for record in range(count):
                parts = []
                for signal in signals:
                    file.seek(self.start + record * self.size + self.edges[signal])
                    parts.append(
                        file.read(self.edges[signal + 1] - self.edges[signal]).rstrip(b"\0")
                    )
                yield b"\0".join(parts)


def open_edf(path: Path, *, annotation_encoding: str) -> Source:
    try:
        edf, records, declared = _layout(path)
    except (ValueError, ArithmeticError) as error:
        raise DataError(f"{path}: the header is damaged ({error}). {_COPY_AGAIN}") from None
    notes = [at for at, label in enumerate(edf.labels) if label == _ANNOTATIONS]
    signals = [at for at, label in enumerate(edf.labels) if label != _ANNOTATIONS]
    channels = tuple(_channel(signal) for signal in edf.signals if signal.label != _ANNOTATIONS)
    count, notices = _count_records(records, declared, stamped=bool(notes))
    starts_s: Floats = np.arange(count, dtype=np.float64) * edf.data_record_duration
    annotations: list[Event] = []
    if notes:
        stored = records.annotations(notes, count)
        starts_s, annotations = _parse_annotations(path, stored, annotation_encoding)
    tolerance_s = max(0.5 / max(channel.rate_hz for channel in channels), 1.1e-3)
    _check_stamps(path, starts_s, edf.data_record_duration - tolerance_s)

    def read(picks: Sequence[int], start: int, stop: int) -> Floats:
        values = np.empty((len(picks), stop - start))
        numbers = records.digital([signals[pick] for pick in picks], start, stop)
        for row, pick, digital in zip(values, picks, numbers, strict=True):
            np.multiply(digital, channels[pick].step, out=row)
            row += channels[pick].zero
        return values

    subtype = edf.reserved[3:5] if edf.reserved[3:4] == "+" else ""
    code = edf.local_patient_identification.partition(" ")[0] if subtype else ""
    return Source(
        name=str(path),
        format=("BDF" if records.sample_bytes == 3 else "EDF") + subtype,
        channels=channels,
        clock=Clock(starts_s, edf.data_record_duration, tolerance_s),
        annotations=annotations,
        read=read,
        files=(path,),
        person=None if code in ("", "X") else code,
        notices=notices,
    )


def _layout(path: Path) -> tuple[Any, _Records, int]:
    """edfio's view of the header alone, where the records lie, and how many it declares."""
    header = _header(path)
    read, width = (edfio.read_bdf, 3) if header.startswith(b"\xff") else (edfio.read_edf, 2)
    empty = header[: _RECORDS.start] + b"0".ljust(8) + header[_RECORDS.stop :]
    edf = read(empty, header_encoding="latin-1")
    sizes = [signal.samples_per_data_record * width for signal in edf.signals]
    if min(sizes) <= 0:
        raise ValueError("a signal has no samples")
    edges = tuple(accumulate(sizes, initial=0))
    return edf, _Records(path, len(header), edges, width), int(header[_RECORDS])


def _header(path: Path) -> bytes:
    """With its annotation signals renamed, so that edfio lists them like any other."""
    with path.open("rb") as stream:
        fixed = stream.read(256)
        if fixed[:8].strip() not in (b"0", b"\xffBIOSEMI"):
            cause = "does not begin as EDF and BDF files do" if fixed else "is empty"
            raise DataError(f"{path} {cause}. Check its format. {_COPY_AGAIN}")
        count = int(fixed[_SIGNALS]) if len(fixed) == 256 else 1
        if count < 1 or (len(fixed) == 256 and int(fixed[_HEADER_BYTES]) != 256 * (count + 1)):
            raise ValueError(f"its stated size does not fit {count} signals")
        rest = stream.read(256 * count)
    if len(rest) < 256 * count:
        raise DataError(f"{path} is truncated: it ends within its header. {_COPY_AGAIN}")
    labels, renamed = re.subn(
        rb"[EB]DF Annotations ", _ANNOTATIONS.encode().ljust(16), rest[: 16 * count]
    )
    if renamed == count:
        raise DataError(
            f"{path} holds only annotations and no signal. Give the recording that they describe."
        )
    if not 1e-6 <= float(fixed[_RECORD_S]) < 1e9:
        raise ValueError("a data record has no length")
    return fixed + labels + rest[16 * count :]


def _channel(signal: Any) -> Channel:
    """A signal with a broken scale is at fault only if somebody wants to read it."""
    try:
        (low, high), (digital_low, digital_high) = signal.physical_range, signal.digital_range
        step = (high - low) / (digital_high - digital_low)
        zero = high - step * digital_high
    except (ValueError, ArithmeticError):
        step = zero = 0.0
    return Channel(
        name=tidy_name(signal.label),
        kind=kind_of(signal.label),
        rate_hz=signal.sampling_frequency,
        unit=_MICRO.sub("µ", signal.physical_dimension.strip(" \0")),
        fault=None if 1e-30 < abs(step) < 1e30 else "has no valid physical and digital range",
        step=step,
        zero=zero,
    )


def _count_records(file: _Records, declared: int, *, stamped: bool) -> tuple[int, tuple[str, ...]]:
    """A size that differs from the header's is trusted only where time stamps can confirm it."""
    size = file.path.stat().st_size
    records, spare = divmod(size - file.start, file.size)
    sizes = f"{size:,} bytes, not {file.start + declared * file.size:,}"
    if records < declared:
        raise DataError(
            f"{file.path} is shorter than its header says ({sizes}): it is truncated, or its line"
            f" endings were converted. {_COPY_AGAIN}"
        )
    if declared > 0 and (spare or (records > declared and not stamped)):
        raise DataError(
            f"{file.path} is longer than its header says ({sizes}): it is damaged, as when line"
            f" endings are converted. {_COPY_AGAIN}"
        )
    if not records or (spare and not stamped):
        raise DataError(
            f"{file.path} does not end on a whole data record: it is truncated or damaged."
            f" {_COPY_AGAIN} If the recorder crashed, remove the last {spare:,} bytes."
        )
    if spare or 0 < declared < records:
        return records, (f"{file.path} was not closed properly; its {records} records were read.",)
    return records, ()


def _parse_annotations(
    path: Path, records: Iterator[bytes], encoding: str
) -> tuple[Floats, list[Event]]:
    """Each record's time stamp, and the annotations, both counted from the first sample."""
    starts_s: list[float] = []
    events = []
    for number, content in enumerate(records, start=1):
        matches = [_TAL.fullmatch(tal) for tal in content.split(b"\0") if tal]
        tals = [match.groups(b"") for match in matches if match]
        if not tals or len(tals) < len(matches) or not all(len(tal[0]) < 40 for tal in tals):
            raise DataError(
                f"{path} is damaged: the annotations of data record {number} cannot be read."
                f" {_COPY_AGAIN}"
            )
        starts_s.append(float(tals[0][0]))
        events += [
            Event(
                float(onset) - starts_s[0],
                float(b"0" + duration),
                text.decode(encoding, errors="backslashreplace"),
            )
            for onset, duration, texts in tals
            for text in texts.split(b"\x14")
            if text
        ]
    return np.array(starts_s) - starts_s[0], events


def _check_stamps(path: Path, starts_s: Floats, least_step_s: float) -> None:
    early = np.flatnonzero(np.diff(starts_s) < least_step_s)
    if len(early):
        raise DataError(
            f"{path} is damaged: data record {early[0] + 2} is stamped before the end of the one"
            f" before it. {_COPY_AGAIN}"
        )

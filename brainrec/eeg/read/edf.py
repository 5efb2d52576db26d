"""EDF and BDF. edfio decodes the header and the samples, a few data records at a time.

Annotations are parsed here: edfio and MNE both lose those with a line break, refuse a file for
one byte that is not UTF-8, and keep the records' time stamps (which place EDF+D's pauses) private.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from brainrec.arrays import Floats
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
class _File:
    """`header` has its annotation signals renamed, so that edfio lists them like any other."""

    path: Path
    header: bytes

    @property
    def is_bdf(self) -> bool:
        return self.header.startswith(b"\xff")

    def decode(self, records: int, content: bytes) -> Any:
        """The file as edfio sees it if these are its only data records."""
        count = b"%-8d" % records
        whole = b"".join(
            [self.header[: _RECORDS.start], count, self.header[_RECORDS.stop :], content]
        )
        return (edfio.read_bdf if self.is_bdf else edfio.read_edf)(whole, header_encoding="latin-1")


def open_edf(path: Path, *, annotation_encoding: str) -> Source:
    try:
        file = _File(path, _header(path))
        edf = file.decode(0, b"")
        width = 3 if file.is_bdf else 2
        sizes = [signal.samples_per_data_record * width for signal in edf.signals]
        if min(sizes) <= 0 or not 1e-6 <= edf.data_record_duration < 1e9:
            raise ValueError("a data record has no length")
        declared = int(file.header[_RECORDS])
    except (ValueError, ArithmeticError) as error:
        raise DataError(f"{path}: the header is damaged ({error}). {_COPY_AGAIN}") from None
    edges = list(accumulate(sizes, initial=0))
    notes = [slice(*edges[at : at + 2]) for at, x in enumerate(edf.labels) if x == _ANNOTATIONS]
    signals = [at for at, label in enumerate(edf.labels) if label != _ANNOTATIONS]
    channels = tuple(_channel(edf.signals[at]) for at in signals)
    records, notices = _count_records(file, declared, edges[-1], stamped=bool(notes))
    starts_s: Floats = np.arange(records, dtype=np.float64) * edf.data_record_duration
    annotations: list[Event] = []
    if notes:
        stored = _annotation_bytes(file, records, edges[-1], notes)
        starts_s, annotations = _parse_annotations(path, stored, annotation_encoding)
    tolerance_s = max(0.5 / max(channel.rate_hz for channel in channels), 1.1e-3)
    _check_stamps(path, starts_s, edf.data_record_duration - tolerance_s)

    def read(picks: Sequence[int], start: int, stop: int) -> Floats:
        per_record = sizes[signals[picks[0]]] // width
        first, last = start // per_record, -(-stop // per_record)
        with path.open("rb") as stream:
            stream.seek(len(file.header) + first * edges[-1])
            part = file.decode(last - first, stream.read((last - first) * edges[-1])).signals
        rate_hz, skipped = channels[picks[0]].rate_hz, first * per_record
        span_s = (start - skipped) / rate_hz, (stop - skipped) / rate_hz
        values = np.empty((len(picks), stop - start))
        for row, pick in zip(values, picks, strict=True):
            row[:] = part[signals[pick]].get_data_slice(*span_s)
        return values

    subtype = edf.reserved[3:5] if edf.reserved[3:4] == "+" else ""
    code = edf.local_patient_identification.partition(" ")[0] if subtype else ""
    return Source(
        name=str(path),
        format=("BDF" if file.is_bdf else "EDF") + subtype,
        channels=channels,
        clock=Clock(starts_s, edf.data_record_duration, tolerance_s),
        annotations=annotations,
        read=read,
        files=(path,),
        person=None if code in ("", "X") else code,
        notices=notices,
    )


def _header(path: Path) -> bytes:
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
    if not float(fixed[_RECORD_S]) > 0:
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


def _count_records(
    file: _File, declared: int, record_bytes: int, *, stamped: bool
) -> tuple[int, tuple[str, ...]]:
    """A size that differs from the header's is trusted only where time stamps can confirm it."""
    size = file.path.stat().st_size
    records, spare = divmod(size - len(file.header), record_bytes)
    sizes = f"{size:,} bytes, not {len(file.header) + declared * record_bytes:,}"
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


def _annotation_bytes(
    file: _File, records: int, record_bytes: int, notes: Sequence[slice]
) -> Iterator[bytes]:
    with file.path.open("rb", buffering=0) as stream:
        for record in range(records):
            parts = []
            for note in notes:
                stream.seek(len(file.header) + record * record_bytes + note.start)
                parts.append(stream.read(note.stop - note.start).rstrip(b"\0"))
            yield b"\0".join(parts)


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

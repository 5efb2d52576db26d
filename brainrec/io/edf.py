"""EDF and BDF, read a few data records at a time.

edfio would map or load the whole file. It and MNE also lose annotations with a line break, refuse
a file for one byte that is not UTF-8, and keep private the time stamps that place EDF+D's pauses.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.data.channels import kind_of, tidy_name
from brainrec.errors import DataError
from brainrec.io.source import Channel, Clock, Event, Source

SUFFIXES: tuple[str, ...] = (".edf", ".bdf", ".rec")
# The header's fields and their widths in bytes: those of the file, then those of each signal.
_FILE_FIELDS = {
    "version": 8,
    "patient": 80,
    "recording": 96,
    "header_bytes": 8,
    "reserved": 44,
    "records": 8,
    "record_s": 8,
    "signals": 4,
}
_SIGNAL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "low": 8,
    "high": 8,
    "digital_low": 8,
    "digital_high": 8,
    "filters": 80,
    "samples": 8,
}
_ANNOTATIONS = re.compile("[EB]DF Annotations?", re.IGNORECASE)
_TAL = re.compile(rb"([+-]\d{1,20}(?:\.\d*)?)(?:\x15(\d{0,20}(?:\.\d*)?))?\x14(.*)\x14", re.DOTALL)
# Nihon Kohden leaves out the NUL between a record's time stamp and the annotations after it.
_RUN_ON = re.compile(rb"(?<=\x14)(?=[+-]\d+\.?\d*(?:\x15[\d.]*)?\x14[^\0])")
_FILLER = b"\0 \x1a\xff\r\n"
# The micro sign in UTF-8 (twice), Shift JIS and code page 437, as Latin-1 shows them.
_MICRO = re.compile("^(\xc2\xb5|\xce\xbc|\x83\xca|\xe6)")
_COPY_AGAIN = "Copy it again from the original, in binary mode."

Fields = dict[str, str]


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

    def digital(self, signals: Sequence[int], start: int, stop: int) -> Ints:
        """(signal, sample): the stored numbers of signals that share a rate."""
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
        shape, strides, kind = (count, per_record), (self.size, width), f"<i{width + spare}"
        stored = np.stack(
            [np.ndarray(shape, kind, content, self.edges[s], strides) for s in signals]
        )
        stored >>= 8 * spare
        return stored.reshape(len(signals), -1)[:, skipped : skipped + stop - start]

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
        header, fields = _header(path)
        notes = [at for at, own in enumerate(fields) if _holds_annotations(own)]
        signals = [at for at in range(len(fields)) if at not in notes]
        if not signals:
            raise DataError(
                f"{path} holds only annotations and no signal. Give the recording that they"
                " describe."
            )
        records, declared = _layout(path, header, fields), int(_number(header["records"] or "-1"))
        if not 1e-6 <= (record_s := _number(header["record_s"])) < 1e9:
            raise ValueError("a data record has no length")
    except (ValueError, ArithmeticError) as error:
        raise DataError(f"{path}: the header is damaged ({error}). {_COPY_AGAIN}") from None
    channels = tuple(_channel(fields[at], record_s) for at in signals)
    subtype = header["reserved"][3:5] if header["reserved"][3:4] == "+" else ""
    count, notices = _count_records(records, declared, stamped=bool(notes))
    tolerance_s = max(0.5 / max(channel.rate_hz for channel in channels), 1.1e-3)
    starts_s: Floats = np.arange(count, dtype=np.float64) * record_s
    annotations: list[Event] = []
    if notes:
        stored = records.annotations(notes, count)
        stamps_s, annotations, unread = _parse_annotations(stored, annotation_encoding)
        # The stamps must be sound where they place pauses, or vouch for a file of the wrong size.
        if subtype == "+D" or path.stat().st_size != records.start + declared * records.size:
            _check_stamps(path, stamps_s, record_s - tolerance_s)
        first_s = np.nan_to_num(stamps_s[0]).item()
        if (np.diff(stamps_s, prepend=-np.inf) >= record_s - tolerance_s).all():
            starts_s = stamps_s - first_s
        annotations = _from_first_sample(annotations, first_s, {own["label"] for own in fields})
        if unread:
            notices += (f"{path}: annotations that cannot be read were passed over: {unread}.",)

    def read(picks: Sequence[int], start: int, stop: int) -> Floats:
        values = records.digital([signals[pick] for pick in picks], start, stop).astype(float)
        values *= [[channels[pick].step] for pick in picks]
        values += [[channels[pick].zero] for pick in picks]
        return values

    code = header["patient"].partition(" ")[0] if subtype else ""
    return Source(
        name=str(path),
        format=("BDF" if records.sample_bytes == 3 else "EDF") + subtype,
        channels=channels,
        clock=Clock(starts_s, record_s, tolerance_s),
        annotations=annotations,
        read=read,
        files=(path,),
        person=None if code in ("", "X") else code,
        notices=notices,
    )


def holds_only_annotations(path: Path) -> bool:
    """Whether this is no recording but its scoring, such as a hypnogram."""
    try:
        return all(map(_holds_annotations, _header(path)[1]))
    except (DataError, OSError, ValueError, ArithmeticError):
        return False


def _holds_annotations(signal: Fields) -> bool:
    return bool(_ANNOTATIONS.fullmatch(signal["label"]))


def _header(path: Path) -> tuple[Fields, list[Fields]]:
    """The file's fields, and each signal's."""
    with path.open("rb") as stream:
        fixed = stream.read(256)
        [header] = _fields(fixed, _FILE_FIELDS, 1)
        if header["version"] not in ("0", "\xffBIOSEMI") and not header["signals"].isdecimal():
            cause = "does not begin as EDF and BDF files do" if fixed else "is empty"
            raise DataError(f"{path} {cause}. Check its format. {_COPY_AGAIN}")
        whole = len(fixed) == 256
        count = int(_number(header["signals"])) if whole else 1
        if count < 1 or (whole and _number(header["header_bytes"]) != 256 * (count + 1)):
            raise ValueError(f"its stated size does not fit {count} signals")
        rest = stream.read(256 * count)
    if len(rest) < 256 * count:
        raise DataError(f"{path} is truncated: it ends within its header. {_COPY_AGAIN}")
    return header, _fields(rest, _SIGNAL_FIELDS, count)


def _fields(content: bytes, widths: dict[str, int], count: int) -> list[Fields]:
    """A field is stored for all `count` signals before the next. Some writers pad with NUL."""
    text = io.StringIO(content.decode("latin-1").replace("\0", " "), newline="")
    columns = [[text.read(width).strip(" ") for _ in range(count)] for width in widths.values()]
    return [dict(zip(widths, row, strict=True)) for row in zip(*columns, strict=True)]


def _number(field: str) -> float:
    """What follows the padding is left over from the writer's memory."""
    try:
        return float(field.partition(" ")[0].replace(",", "."))
    except ValueError:
        # In a shifted header, the text may be part of the patient's name.
        raise ValueError("text stands where a number belongs") from None


def _layout(path: Path, header: Fields, signals: Sequence[Fields]) -> _Records:
    is_bdf = "BIOSEMI" in header["version"] or header["reserved"].startswith(("24BIT", "BDF"))
    width = 3 if is_bdf or header["version"].startswith("\xff") else 2
    sizes = [int(_number(signal["samples"])) * width for signal in signals]
    if min(sizes) <= 0:
        raise ValueError("a signal has no samples")
    return _Records(path, 256 * (len(signals) + 1), tuple(accumulate(sizes, initial=0)), width)


def _channel(signal: Fields, record_s: float) -> Channel:
    """A signal with a broken scale is at fault only if somebody wants to read it."""
    try:
        low, high, digital_low, digital_high = (
            _number(signal[key]) for key in ("low", "high", "digital_low", "digital_high")
        )
        step = (high - low) / (digital_high - digital_low)
        zero = high - step * digital_high
    except (ValueError, ArithmeticError):
        step = zero = 0.0
    return Channel(
        name=tidy_name(signal["label"]),
        kind=kind_of(signal["label"]),
        rate_hz=int(_number(signal["samples"])) / record_s,
        unit=_MICRO.sub("µ", signal["unit"]),
        fault=None if 1e-30 < abs(step) < 1e30 else "has no valid physical and digital range",
        step=step,
        zero=zero,
    )


def _count_records(file: _Records, declared: int, *, stamped: bool) -> tuple[int, tuple[str, ...]]:
    """Bytes beyond the last whole record may have shifted the samples, unless stamps deny it."""
    size, end = file.path.stat().st_size, file.start + declared * file.size
    records, spare = divmod(size - file.start, file.size)
    sizes = f"{size:,} bytes, not {end:,}"
    if records < declared:
        raise DataError(
            f"{file.path} is shorter than its header says ({sizes}): it is truncated, or its line"
            f" endings were converted. {_COPY_AGAIN}"
        )
    if declared > 0 and (size == end or _is_padded(file.path, end, stamped=stamped)):
        return declared, ()
    if declared > 0 and spare and not stamped:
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


def _is_padded(path: Path, end: int, *, stamped: bool) -> bool:
    """Whether filler begins just where the records end, as it would not if they had shifted."""
    with path.open("rb") as file:
        file.seek(end - 2)
        last_sample, tail = file.read(2), file.read(2**20)
    return not tail.strip(_FILLER) and (stamped or bool(last_sample.strip(tail[:1])))


def _parse_annotations(records: Iterator[bytes], encoding: str) -> tuple[Floats, list[Event], int]:
    """Each record's time stamp or NaN, the annotations, and how many could not be read."""
    stamps_s, events, unread = [], [], 0
    for content in records:
        stamp, nul, rest = content.partition(b"\0")
        if b"\x14\x14+" in stamp or b"\x14\x14-" in stamp:
            content = _RUN_ON.sub(b"\0", stamp) + nul + rest
        stamp_s = np.nan
        for at, tal in enumerate(content.split(b"\0")):
            if not (match := _TAL.search(tal)):
                unread += bool(tal.strip(_FILLER))
                continue
            onset, duration, texts = match.groups(b"")
            if at == match.start() == 0 and texts[:1] in (b"", b"\x14"):
                stamp_s = float(onset)
            events += [
                Event(
                    float(onset), float(b"0" + duration), text.decode(encoding, "backslashreplace")
                )
                for text in texts.split(b"\x14")
                if text
            ]
        stamps_s.append(stamp_s)
    return np.array(stamps_s), events, unread


def _from_first_sample(events: list[Event], first_s: float, labels: set[str]) -> list[Event]:
    """MNE writes an annotation of some channels once for each, as `text@@channel`."""
    if not first_s and not any("@@" in event.text for event in events):
        return events
    moved, seen = [], set()
    for onset_s, duration_s, stored, *_ in events:
        text, _, channel = stored.rpartition("@@")
        if not (text and channel in labels):
            text = stored
        elif (onset_s, text) in seen:
            continue
        seen.add((onset_s, text))
        moved.append(Event(onset_s - first_s, duration_s, text))
    return moved


def _check_stamps(path: Path, stamps_s: Floats, least_step_s: float) -> None:
    if len(missing := np.flatnonzero(np.isnan(stamps_s))):
        raise DataError(
            f"{path} is damaged: data record {missing[0] + 1} has no time stamp, as when line"
            f" endings are converted. {_COPY_AGAIN}"
        )
    if len(early := np.flatnonzero(np.diff(stamps_s) < least_step_s)):
        raise DataError(
            f"{path} is damaged: data record {early[0] + 2} is stamped before the end of the one"
            f" before it. {_COPY_AGAIN}"
        )

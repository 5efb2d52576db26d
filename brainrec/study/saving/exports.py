"""Users' text in spreadsheets and file names, where it must stay text."""

import csv
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_LONGEST_STEM = 60


def file_stem(text: str) -> str:
    """A name that is safe on any system, and that no other text gets, even where case is lost."""
    stem = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:_LONGEST_STEM].strip("-")
    if stem and stem == text and not _WINDOWS_DEVICE.fullmatch(stem):
        return stem
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{stem or 'x'}--{digest}"


def cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """CSV in UTF-8, with the mark without which Excel garbles all but ASCII."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, header))
        writer.writerows(map(cell, row) for row in rows)


def write_records(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    """A table with a column for each key that has a value in any record."""
    keys = dict.fromkeys(key for record in records for key in record)
    header = [key for key in keys if any(record.get(key) is not None for record in records)]
    write_table(path, header, ([record.get(key) for key in header] for record in records))

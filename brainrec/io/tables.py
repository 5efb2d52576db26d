"""CSV and TSV as spreadsheets save them. Every cell stays text, so `010` and `NA` survive."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from brainrec.errors import DataError, choices

SUFFIXES = (".tsv", ".csv", ".txt")
MOST_BYTES = 100 * 2**20
_NO_NUMBER = {"", "n/a", "na", "nan", "#n/a", "null", "none", "-"}
_HEADING_WITHIN = 30
_TOTALS = {"total", "totals", "grandtotal", "sum"}
_ROUNDING = 0.01  # Of a sum, as a spreadsheet shows it.

Row = tuple[int, list[str]]


def heading_key(text: str) -> str:
    """`Trial type`, `trialType` and `trial_type` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True)
class Table:
    """`rows` pairs each line number with as many cells as there are headings."""

    path: Path
    heading: list[str]
    rows: list[Row]

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of these headings that the table has."""
        keys = [heading_key(text) for text in self.heading]
        found = next((key for key in map(heading_key, names) if key in keys), None)
        if found is not None and keys.count(found) > 1:
            raise DataError(f"{self.path} has two columns headed {found!r}. Rename one.")
        return None if found is None else keys.index(found)

    def require(self, names: Sequence[str], remedy: str = "") -> int:
        if (column := self.find(names)) is None:
            raise DataError(
                f"{self.path} has no column {names[0]!r}. {remedy}{choices(names[0], self.heading)}"
            )
        return column

    def seconds(self, column: int) -> list[float]:
        """A column of times, NaN where missing; a heading that ends in ms is in milliseconds."""
        per_second = 1000 if heading_key(self.heading[column]).endswith("ms") else 1
        return [number / per_second for number in self.numbers(column)]

    def has_numbers(self, column: int) -> bool:
        """Whether most cells that are filled begin as numbers do. A typo is then refused."""
        cells = [row[column] for _, row in self.rows if row[column].casefold() not in _NO_NUMBER]
        return 2 * sum(bool(re.match(r"[-+−]?[.,]?\d", cell)) for cell in cells) > len(cells)

    def numbers(self, column: int) -> list[float]:
        """A column of numbers, NaN where missing."""
        cells = [row[column] for _, row in self.rows]
        commas = [cell for cell in cells if "," in cell]
        grouped = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
        if commas and (any("." in cell for cell in cells) or grouped):
            line = self.rows[cells.index(commas[0])][0]
            raise DataError(
                f"{self.path}, line {line}: the comma in {commas[0]!r} may mark decimals or"
                " thousands. Save the column with decimal points and no thousands separators."
            )
        return [self._number(line, row[column], column) for line, row in self.rows]

    def _number(self, line: int, cell: str, column: int) -> float:
        if cell.casefold() in _NO_NUMBER:
            return math.nan
        try:
            if math.isfinite(value := float(_as_typed(cell))):
                return value
        except ValueError:
            pass
        raise DataError(
            f"{self.path}, line {line}: {self.heading[column]} is {cell[:60]!r}, which is not a"
            " number. Give a plain number, or n/a."
        )


def _as_typed(number: str) -> str:
    return unicodedata.normalize("NFKC", number).replace(",", ".").replace("−", "-")


def read_table(
    path: Path,
    *,
    encoding: str,
    is_heading: Callable[[list[str]], bool],
    needs: str,
    may_be_empty: bool = False,
) -> Table:
    """The table under the first row that `is_heading` accepts; `needs` describes that row."""
    text = _text(path, encoding)
    if may_be_empty and not text.strip():
        return Table(path, [], [])
    lines = list(io.StringIO(text))
    for skipped, line in enumerate(lines[:_HEADING_WITHIN]):
        splits = {mark: _cells(line, mark) for mark in "\t;,|"}
        mark = "\t" if "\t" in line else max(splits, key=lambda mark: len(splits[mark]))
        if not line.startswith("#") and is_heading(heading := splits[mark]):
            rows = _rows(path, lines[skipped + 1 :], mark, first_line=skipped + 2)
            table = _rectangular(path, heading, rows)
            if not (table.rows or may_be_empty):
                raise DataError(f"{path} has no rows under its heading. Check that it is whole.")
            return table
    raise DataError(
        f"{path} has no heading row with {needs}. Add one, with tabs, commas or semicolons between"
        " the columns."
    )


def _text(path: Path, encoding: str) -> str:
    if not path.is_file():
        raise DataError(f"There is no table {path}. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise DataError(f"{path} is over {MOST_BYTES >> 20} MB. Give a table of events or labels.")
    try:
        if "\0" not in (text := path.read_text(encoding=encoding)):
            return unicodedata.normalize("NFC", text).replace("\xa0", " ")
        sign = "it holds NUL bytes"
    except UnicodeError as error:
        sign = getattr(error, "reason", str(error))
    raise DataError(
        f"{path} is not text in the encoding {encoding.removesuffix('-sig')} ({sign}). Save it"
        ' as "CSV UTF-8", or set table_encoding (Excel also writes cp1252 and utf-16).'
    )


def _cells(line: str, mark: str) -> list[str]:
    row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=mark, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _rows(path: Path, lines: list[str], mark: str, *, first_line: int) -> list[Row]:
    """In a TSV, a quotation mark that encloses no cell is part of the text."""
    rows, line = [], first_line
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any("\n" in cell and mark in cell.partition("\n")[2] for cell in cells):
                raise csv.Error("a quotation mark runs on into the next rows")
            rows.append((line, cells))
            line = first_line + reader.line_num
    except csv.Error as error:
        if mark != "\t":
            raise DataError(
                f"{path}, line {line}: a quotation mark is not closed, or stands within a quoted"
                f" cell ({error}). Close it, or double it."
            ) from None
        return [
            (line, [_unquoted(cell) for cell in text.split(mark)])
            for line, text in enumerate(lines, start=first_line)
        ]
    return rows


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def _rectangular(path: Path, heading: list[str], rows: list[Row]) -> Table:
    width, kept = len(heading), []
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells[width:]):
            raise DataError(
                f"{path}, line {line} has {len(cells)} cells under {width} headings. Put quotation"
                " marks round text or numbers that contain the separator."
            )
        cells = (cells + [""] * width)[:width]
        comment = row and row[0].startswith("#") and not any(cells[1:])
        if any(cells) and cells != heading and not comment:
            kept.append((line, cells))
    return Table(path, heading, kept[:-1] if _ends_in_totals(kept) else kept)


def _ends_in_totals(rows: list[Row]) -> bool:
    """Whether the last row says "Total" and holds its columns' sums. A word "total" does not."""
    if len(rows) < 3:
        return False
    *above, last = (cells for _, cells in rows)
    filled = [column for column, cell in enumerate(last) if cell]
    if len(filled) < 2 or heading_key(last[filled[0]]) not in _TOTALS:
        return False

    def total(cells: list[str]) -> float:
        return sum(float(_as_typed(cell)) for cell in cells if cell.casefold() not in _NO_NUMBER)

    try:
        sums = [(total([last[at]]), total([row[at] for row in above])) for at in filled[1:]]
    except ValueError:
        return False
    return all(math.isclose(stated, true, rel_tol=_ROUNDING) for stated, true in sums)

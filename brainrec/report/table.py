"""A table that is rounded on the page and exact in its CSV."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN
from operator import attrgetter
from typing import Any, Self

from brainrec.report.wording import MISSING
from brainrec.wording import percentage

Format = Callable[[Any], str]

WHOLE: Format = "{:,}".format
TWO_PLACES: Format = "{:,.2f}".format
ONE_PLACE: Format = "{:z,.1f}".format
TEXT: Format = str
MOST_ROWS = 1000


@dataclass(frozen=True)
class Table:
    """`columns` maps each heading to its format. Rows after the first `open_rows` are folded."""

    name: str
    title: str
    note: str
    columns: Mapping[str, Format]
    rows: Sequence[Sequence[Any]]
    open_rows: int = 60
    links: Sequence[str | None] = ()

    @property
    def is_text(self) -> list[bool]:
        return [form is TEXT for form in self.columns.values()]

    def shown(self) -> list[list[str]]:
        return [
            [
                MISSING if value is None else form(value)
                for value, form in zip(row, self.columns.values(), strict=True)
            ]
            for row in self.rows[:MOST_ROWS]
        ]


def table_of(
    name: str,
    title: str,
    note: str,
    records: Iterable[Mapping[str, tuple[Any, Format]]],
    **options: Any,
) -> Table:
    """From records of heading: (value, format). A column without any value is left out."""
    records = list(records)
    columns = {
        heading: form
        for heading, (_, form) in records[0].items()
        if any(record[heading][0] is not None for record in records)
    }
    rows = [[record[heading][0] for heading in columns] for record in records]
    return Table(name, title, note, columns, rows, **options)


def in_percent(
    rate: float | None, beside: float | None = None, rounding: str = ROUND_HALF_EVEN
) -> tuple[float | None, Format]:
    return None if rate is None else _Percentage(rate, beside, rounding), attrgetter("text")


class _Percentage(float):
    """Exact in a CSV. It carries its own text, as each row has its own chance."""

    text: str

    def __new__(cls, rate: float, beside: float | None, rounding: str) -> Self:
        value = super().__new__(cls, round(100 * rate, 10))
        value.text = percentage(rate, beside, rounding)
        return value

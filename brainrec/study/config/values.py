"""The kinds of value that a config holds, read from text as the user meant it."""

import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_STEPS = 10_000
_WITH_UNIT = re.compile(r"[-+]?[\d.]+\s*(ms|msec|s|sec|hz)", re.IGNORECASE)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def number(value: Any) -> Decimal:
    """Exact, so that steps of 0.1 reach 0.3."""
    if value is None:
        raise ValueError("the value is empty. Give a number, or remove the key")
    try:
        exact = Decimal(str(value))
    except InvalidOperation:
        unit = _WITH_UNIT.fullmatch(str(value))
        hint = "Give seconds or hertz without the unit" if unit else "Write it like 2 or 0.25"
        raise ValueError(f"{str(value)[:40]!r} is not a number. {hint}") from None
    if not exact.is_finite() or abs(exact.adjusted()) > 30:
        raise ValueError(f"{value} is too large or too small to be meant. Give an ordinary number")
    return exact


def whole(value: Any) -> int:
    exact = number(value)
    if exact != exact.to_integral_value():
        raise ValueError(f"{value} is not a whole number")
    return int(exact)


def as_list(value: Any) -> Any:
    """One value stands for a list of it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _axis(value: Any) -> list[Decimal]:
    items = as_list(value)
    values: list[Decimal] = []
    for item in items:
        values += _steps(item) if isinstance(item, dict) else [number(item)]
        if len(values) > MAX_STEPS:
            raise ValueError(f"more than the limit of {MAX_STEPS:,} values. Use coarser steps")
    return values


def _steps(span: dict[str, Any]) -> list[Decimal]:
    if set(span) != {"from", "to", "step"}:
        raise ValueError(f"a range has the keys from, to and step, not {', '.join(map(str, span))}")
    first, last, step = (number(span[key]) for key in ("from", "to", "step"))
    if step <= 0 or last < first:
        raise ValueError("a range needs a step above 0, and 'to' no lower than 'from'")
    count = min(int((last - first) / step), MAX_STEPS) + 1
    return [first + step * n for n in range(count)]


def _tests_per_class(value: Any) -> Any:
    if value in ("auto", "single"):
        return value
    if not str(value).isdecimal() or int(value) < 1:
        raise ValueError(f"{value!r} is not 'auto', 'single' or a whole number from 1")
    return int(value)


def _order(value: Any) -> int | None:
    return None if value is None or str(value).lower() in ("sharp", "none") else whole(value)


Whole: TypeAlias = Annotated[int, BeforeValidator(whole)]
Number: TypeAlias = Annotated[float, BeforeValidator(number)]
Names: TypeAlias = Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]
Axis: TypeAlias = Annotated[list[float], BeforeValidator(_axis), Field(min_length=1)]
TestsPerClass: TypeAlias = Annotated[
    Literal["auto", "single"] | int, BeforeValidator(_tests_per_class)
]
FilterOrder: TypeAlias = Annotated[int | None, BeforeValidator(_order)]

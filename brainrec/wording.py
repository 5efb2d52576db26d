"""Statistics as text, the same in the terminal, the report and a notebook.

Rounding never flatters: p-values and bounds go up, intervals go outwards, and a rate does not pass
for none, all or chance.
"""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

DIGITS = 3
MISSING = "–"
# Further digits are a float's noise: 3 * 0.1 must not be rounded up to 0.301.
_TRUSTED = Context(prec=12)
_MOST_PLACES = 10
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def p_text(p_value: float, level: float = 0.05) -> str:
    """Three digits, rounded up, and so on the side of `level` that `p_value` is on."""
    value = _TRUSTED.create_decimal(p_value)
    if p_value > level >= float(value):
        value = value.next_plus(_TRUSTED)
    shown = Context(prec=DIGITS, rounding=ROUND_CEILING).normalize(value)
    return f"{shown:f}" if shown.adjusted() >= -6 else f"{float(shown):.{DIGITS}g}"


def from_log10(log10_value: float, *, up: bool = False) -> str:
    """Three digits of a number that may lie beyond a float's range. A p or a bound goes `up`."""
    exponent = math.floor(log10_value)
    rounding = Context(prec=DIGITS, rounding=ROUND_CEILING if up else ROUND_HALF_EVEN)
    digits = rounding.plus(_TRUSTED.create_decimal(10 ** (log10_value - exponent)))
    if abs(exponent) < 300:
        return f"{float(digits.scaleb(exponent)):.{DIGITS}g}"
    carry = digits.adjusted()
    return f"{digits.scaleb(-carry):.{DIGITS - 1}f}e{exponent + carry:+d}"


def power_of_ten(exponent: float) -> str:
    whole = round(exponent)
    return f"{10.0**whole:g}" if abs(whole) < 3 else f"10{str(whole).translate(_SUPERSCRIPTS)}"


def typeset_log10(log10_value: float, *, up: bool = False) -> str:
    """`from_log10`, with a raised exponent."""
    digits, _, exponent = from_log10(log10_value, up=up).partition("e")
    return f"{digits}\N{NBSP}×\N{NBSP}{power_of_ten(int(exponent))}" if exponent else digits


def percentage(rate: float, beside: float | None = None, rounding: str = ROUND_HALF_EVEN) -> str:
    """A share, times 100, with the decimals that it takes to differ from 0, 100 and `beside`."""
    value = _TRUSTED.create_decimal(100 * float(rate))
    others = {_TRUSTED.create_decimal(100 * float(other)) for other in (0, 1, beside or 0)}
    for places in range(1, _MOST_PLACES):
        step = Decimal(1).scaleb(-places)
        shown = value.quantize(step, rounding)
        if all(shown != other.quantize(step) for other in others - {value}):
            break
    return f"{shown:f}"


def percent(rate: float, beside: float | None = None, rounding: str = ROUND_HALF_EVEN) -> str:
    """As `percentage`, for a sentence."""
    return f"{percentage(rate, beside, rounding).removesuffix('.0')}%"


def fixed_percent(rate: float, beside: float | None = None) -> str:
    """For a column, where 88.0% lines up with 87.5%."""
    return f"{percentage(rate, beside)}%"


def interval(low: float, high: float) -> str:
    return f"{percent(low, rounding=ROUND_FLOOR)} to {percent(high, rounding=ROUND_CEILING)}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def span(low: float, high: float) -> str:
    return " to ".join(f"{end:g}" for end in sorted({low, high})).replace("-", "−")


def spaced(key: str) -> str:
    return key.replace("_", " ")


def joined(words: Sequence[str], most: int = 12) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"

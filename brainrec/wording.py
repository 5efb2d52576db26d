"""Statistics as text, the same in the terminal, the report and a notebook.

Rounding never flatters: p-values and bounds go up, intervals go outwards, and a rate does not pass
for none, all or chance.
"""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

DIGITS = 3
# Further digits are a float's noise: 3 * 0.1 must not be rounded up to 0.301.
_TRUSTED = Context(prec=12)
_MOST_PLACES = 10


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

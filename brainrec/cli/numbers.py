"""Statistics as text."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import typer


def from_log10(log10_value: float) -> str:
    """Three digits of a number that may be too small or too large for a float."""
    if abs(log10_value) < 300:
        return f"{10**log10_value:.3g}"
    exponent = math.floor(log10_value)
    digits, carry = f"{10 ** (log10_value - exponent):.2e}".split("e")
    return f"{digits}e{exponent + int(carry):+d}"


def print_json(value: Any) -> None:
    """Print dataclasses, arrays and plain values."""

    def simpler(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else asdict(item)

    typer.echo(json.dumps(value, indent=2, default=simpler))


def print_rows(title: str, rows: Sequence[Sequence[str]]) -> None:
    """Print a heading and aligned columns, which are never cut to the terminal's width."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo(f"\n{title}")
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        typer.echo(f"  {'   '.join(cells)}".rstrip())

"""Printing in which users' text stays text."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def console(*, stderr: bool = False) -> Console:
    """A console that takes nothing for markup or emoji. Style with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def refuse(error: Exception) -> None:
    """Print why a command stopped."""
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}." if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        message = "Out of memory. Use fewer --jobs, channels or trials, or a larger machine."
    else:
        message = str(error)
    typer.echo(f"Error: {plain(message)}", err=True)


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

"""Statistics as JSON, or in columns."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import typer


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

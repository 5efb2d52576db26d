"""`brainrec report`."""

from pathlib import Path
from typing import Annotated

import typer

from brainrec.cli.terminal import plain


def report(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="The folder that `brainrec run` wrote.")
    ],
    analysis: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Among many analyses, draw every figure of this one."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Draw every figure of every analysis.")
    ] = False,
    pdf: Annotated[bool, typer.Option("--pdf", help="Save each figure as PDF too.")] = False,
) -> None:
    """Redraw report.html, its figures and its tables, without recomputing."""
    from brainrec.report.page import write_report

    path = write_report(results.expanduser(), full=everything or analysis or (), pdf=pdf)
    typer.echo(f"Report: {plain(path)}")

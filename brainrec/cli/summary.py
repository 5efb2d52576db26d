"""A run's summary in the terminal. brainrec.report.summary words it."""

from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from brainrec.cli.terminal import console, plain
from brainrec.pipeline.results import Results
from brainrec.report.headline import COLUMNS
from brainrec.report.summary import Summary
from brainrec.report.summary_run import summarize

ALARM = "bold red"
LOG_WIDTH = 160


def print_summary(results: Results, earlier: Path | None = None) -> None:
    """`earlier` is where the folder's former results went, if any did."""
    out = console()
    if not out.is_terminal:
        out.width = LOG_WIDTH
    _print(out, summarize(results))
    out.print()
    if earlier:
        out.print(Text(plain(f"Earlier results moved to {earlier}")), soft_wrap=True)
    report = results.folder / "report.html"
    last = f"Report: {report}" if report.exists() else f"Results: {results.folder}"
    out.print(Text(plain(last), "bold"), soft_wrap=True)


def _print(out: Console, summary: Summary) -> None:
    heading = Text.assemble("\n", (plain(summary.title), "bold"), "  ")
    heading.append(plain(summary.verdict), "bold green" if summary.recognised else "yellow")
    if summary.flags:
        heading.append(f"  {plain(summary.flags)}", ALARM)
    out.print(heading, soft_wrap=True)
    for warning in summary.warnings:
        out.print(Text(f"  {plain(warning)}", ALARM), soft_wrap=True)
    rows = Table.grid(padding=(0, 2))
    rows.add_column(no_wrap=True, style="dim")
    rows.add_column(overflow="fold")
    for row in summary.rows():
        rows.add_row(*(Text(plain(cell)) for cell in row))
    _print_table(out, rows)
    if summary.compared:
        out.print()
        _print_table(out, _comparison(summary))
    for other in summary.beside.values():
        _print(out, other)


def _comparison(summary: Summary) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    headers, *rows = summary.comparison()
    for header in headers:
        # Only the first and last columns hold text, which may wrap.
        table.add_column(header, overflow="fold", no_wrap=header in COLUMNS[1:-1])
    for each, row in zip(summary.compared, rows, strict=True):
        style = ALARM if each.confounded or each.failed_controls else None
        table.add_row(*(Text(plain(cell)) for cell in row), style=style)
    return table


def _print_table(out: Console, table: Table) -> None:
    if out.is_terminal:
        out.print(Padding(table, (0, 0, 0, 2), expand=False))
        return
    # A log gets no trailing spaces.
    for line in out.render_lines(table, pad=False):
        out.print(f"  {''.join(part.text for part in line)}".rstrip(), soft_wrap=True)

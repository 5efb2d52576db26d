"""`brainrec inspect`: what is in the files, and a config to start from."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brainrec.cli.terminal import plain, refuse
from brainrec.errors import SettingError, listed

if TYPE_CHECKING:
    from brainrec.pipeline.inspection import FileSummary, Inspection

MOST_LABELS = 40


def inspect(
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA...", help="Recordings, folders or patterns.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="Also save the starter config in this new file.")
    ] = None,
) -> None:
    """Show the channels, labels and order of recordings, what is suspect, and a starter config."""
    from brainrec.pipeline.config.syntax import dump_yaml
    from brainrec.pipeline.inspection import inspect_data, starter_text

    if out and out.exists():
        raise SettingError(f"{out} exists, and is not overwritten. Give --out a new name.")
    inspection = inspect_data(*data)
    typer.echo(plain("".join(f"{line}\n" for line in _lines(inspection))), nl=False)
    if inspection.starter:
        typer.echo(f"\n# Starter config\n{plain(dump_yaml(inspection.starter.config))}", nl=False)
        if out:
            out.write_text(starter_text(inspection.starter, out.parent), encoding="utf-8")
    for error in inspection.refusals:
        refuse(error)
    if inspection.refusals or (out and not inspection.starter):
        raise typer.Exit(1)


def _lines(inspection: Inspection) -> Iterator[str]:
    shown = None
    for file in inspection.files:
        yield f"{file.name}: {file.format}, {file.duration_s:g} s"
        yield from ["  Channels: as above"] if file.channels == shown else _channel_lines(file)
        shown = file.channels
        yield from _label_lines(file)
        yield from (f"  Suspect: {finding}" for finding in file.suspect)
        yield ""
    if inspection.order:
        yield f"Order of presentation: {'; '.join(inspection.order)}."
    if inspection.starter:
        yield from inspection.starter.choices
        if inspection.starter.doubt:
            yield f"Check before running: {inspection.starter.doubt}"
    if inspection.obstacle:
        yield f"No starter config: {inspection.obstacle}"


def _channel_lines(file: FileSummary) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for channel in file.channels:
        kind = {"stim": "trigger", "misc": "other"}.get(channel.kind, channel.kind.upper())
        heading = f"{kind}, {channel.unit or 'no unit'}, {channel.rate_hz:g} Hz"
        groups.setdefault(heading, []).append(channel.name)
    for heading, names in groups.items():
        yield f"  Channels ({len(names)} {heading}): {', '.join(names)}"


def _label_lines(file: FileSummary) -> Iterator[str]:
    if not file.label_counts:
        yield "  Labels: none"
        return
    counts = list(file.label_counts.items())
    yield f"  Labels ({len(counts)}, from {file.events_from}):"
    yield from (f"  {count:7}  {label!r}" for label, count in counts[:MOST_LABELS])
    if rest := [count for _, count in counts[MOST_LABELS:]]:
        yield f"           and {len(rest)} more, {min(rest)} to {max(rest)} times each"
    yield f"  First in order: {listed(file.first_labels)}"

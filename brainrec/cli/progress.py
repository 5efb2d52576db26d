"""How far a run is: a bar in a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from brainrec.cli.terminal import console, plain
from brainrec.pipeline.jobs import Watcher

LOG_EVERY_S = 10


@contextmanager
def watching() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield _Log()
        return
    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn(), text
    with Progress(*columns, console=console(stderr=True), transient=True) as progress:
        yield _Bar(progress)


class _Bar(Watcher):
    def __init__(self, progress: Progress) -> None:
        self.progress, self.bar = progress, progress.add_task("checksums", total=None)

    def start(self, recipes: int, jobs: int, kept: int) -> None:
        # A little more, so that the clock runs on while the results are written.
        self.progress.update(self.bar, total=recipes * 1.01)

    def doing(self, what: str) -> None:
        self.progress.update(self.bar, description=plain(what))

    def advance(self, recipes: float) -> None:
        self.progress.advance(self.bar, recipes)


class _Log(Watcher):
    def __init__(self) -> None:
        self.total, self.done = 0, 0.0
        self.began = self.said = time.monotonic()

    def start(self, recipes: int, jobs: int, kept: int) -> None:
        self.total = recipes
        search = f"; {recipes:,} recipes to search" if recipes > jobs else ""
        self.doing(f"jobs: {jobs:,} to do, {kept:,} already finished{search}")

    def doing(self, what: str) -> None:
        self.said = time.monotonic()
        typer.echo(f"{time.strftime('%H:%M:%S')} {plain(what)}", err=True)

    def advance(self, recipes: float) -> None:
        self.done += recipes
        now, share = time.monotonic(), self.done / max(self.total, 1)
        if now - self.said > LOG_EVERY_S and 0 < share < 1:
            left_s = (now - self.began) * (1 - share) / share
            self.doing(f"{share:.0%} of the decoding done; about {left_s:,.0f} s of it left")

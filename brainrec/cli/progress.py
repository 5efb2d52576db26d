"""How far a run is: a bar in a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from brainrec.cli.terminal import console, plain
from brainrec.pipeline.jobs import Watcher

LOG_EVERY_S = 10


@contextmanager
def watching() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield _Log()
        return
    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), text
    with Progress(*columns, console=console(stderr=True), transient=True) as progress:
        yield _Bar(progress)


class _Bar(Watcher):
    def __init__(self, progress: Progress) -> None:
        self.progress, self.bar = progress, progress.add_task("checksums", total=None)

    def start(self, recipes: int, jobs: int, kept: int) -> None:
        # One more, so that the clock runs on while the results are written.
        self.progress.update(self.bar, total=recipes + 1)

    def doing(self, what: str) -> None:
        self.progress.update(self.bar, description=plain(what))

    def advance(self, recipes: int) -> None:
        self.progress.advance(self.bar, recipes)


class _Log(Watcher):
    def __init__(self) -> None:
        self.total, self.done, self.said = 0, 0, time.monotonic()

    def start(self, recipes: int, jobs: int, kept: int) -> None:
        self.total = recipes
        self.doing(
            f"jobs: {jobs:,} to do, {kept:,} already finished; {recipes:,} recipes to search"
        )

    def doing(self, what: str) -> None:
        self.said = time.monotonic()
        typer.echo(f"{time.strftime('%H:%M:%S')} {plain(what)}", err=True)

    def advance(self, recipes: int) -> None:
        self.done += recipes
        if time.monotonic() - self.said > LOG_EVERY_S:
            self.doing(f"searched {self.done:,} of {self.total:,} recipes")

"""How far a run is: a bar in a terminal, and plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from brainrec.cli.terminal import console, plain
from brainrec.pipeline.jobs import Watcher
from brainrec.wording import duration

LOG_EVERY_S, DRAW_EVERY_S = 10, 0.25
TRUSTED_S = 5  # The estimate counts as much as this much work that was timed.
LEAST_LEFT = 0.1  # Of the estimate, when a step takes longer than all was to take.


@contextmanager
def watching() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        log = _Log()
        with _every(LOG_EVERY_S, log.show):
            yield log
        return
    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), text
    with Progress(*columns, console=console(stderr=True), transient=True) as progress:
        bar = _Bar(progress)
        with _every(DRAW_EVERY_S, bar.show):
            yield bar


@contextmanager
def _every(seconds: float, call: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            call()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class Forecast(Watcher):
    """The time left: the estimate for the work left, at the pace of the work done."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock, self.what, self.total_s, self.done_s = clock, "checksums", 0.0, 0.0
        self.began = self.advanced = clock()

    def start(self, seconds: float, jobs: int, kept: int) -> None:
        self.total_s, self.began = seconds, self.clock()
        self.advanced = self.began

    def doing(self, what: str) -> None:
        self.what = plain(what)

    def advance(self, seconds: float) -> None:
        self.done_s, self.advanced = self.done_s + seconds, self.clock()

    def now(self) -> tuple[float, float]:
        """The share of the time that has passed, and the seconds left."""
        now = self.clock()
        pace = (self.advanced - self.began + TRUSTED_S) / (self.done_s + TRUSTED_S)
        expected_s = pace * max(self.total_s - self.done_s, 1)
        left_s = max(expected_s - (now - self.advanced), LEAST_LEFT * expected_s)
        return (now - self.began) / (now - self.began + left_s), left_s


class _Bar(Forecast):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress, self.bar = progress, progress.add_task(self.what, total=None)
        self.steps: list[str] = []

    @contextmanager
    def during(self, analysis: str, step: str) -> Iterator[None]:
        """All the steps that are under way are named."""
        self.steps.append(step)
        self.doing(f"{analysis}: {'; '.join(self.steps)}")
        try:
            yield
        finally:
            self.steps.remove(step)
            self.doing(f"{analysis}: {'; '.join(self.steps) or step}")

    def show(self) -> None:
        if self.total_s:
            share, left_s = self.now()
            text = f"about {duration(left_s)} left  {self.what}"
            self.progress.update(self.bar, total=1, completed=share, description=text)


class _Log(Forecast):
    def start(self, seconds: float, jobs: int, kept: int) -> None:
        super().start(seconds, jobs, kept)
        self.doing(f"jobs: {jobs:,} to do, {kept:,} already finished")

    def doing(self, what: str) -> None:
        super().doing(what)
        self._say(self.what)

    def show(self) -> None:
        if self.total_s:
            share, left_s = self.now()
            self._say(f"{share:.0%} done, about {duration(left_s)} left")

    def _say(self, text: str) -> None:
        typer.echo(f"{time.strftime('%H:%M:%S')} {text}", err=True)

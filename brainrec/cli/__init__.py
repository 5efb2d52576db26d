"""The command line. Each command imports what it needs when called, so that --help is instant."""

import atexit
import ctypes
import gc
import os
import platform
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from brainrec.cli.inspect import inspect
from brainrec.cli.plan import plan
from brainrec.cli.predict import predict
from brainrec.cli.report import report
from brainrec.cli.run import run
from brainrec.cli.significance import significance
from brainrec.cli.simulate import simulate
from brainrec.cli.terminal import refuse
from brainrec.errors import BrainrecError

# Python's 700 makes it search the libraries' objects for garbage again and again as they load.
COLLECT_AFTER_OBJECTS = 100_000
# Options of glibc's malloc.h. With these values, arrays reuse the memory that others have freed,
# in any thread, and the system need not clear it again. They were set on `make bench ONLY=whole`.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
MALLOC_OPTIONS = {M_TRIM_THRESHOLD: 128 * 2**20, M_MMAP_THRESHOLD: 32 * 2**20, M_ARENA_MAX: 1}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"brainrec {version('brainrec')}")
        raise typer.Exit


@app.callback()
def _brainrec(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Recognise sentences, words and pictures from EEG, and show that it is not luck."""


def register(name: str, command: Callable[..., None]) -> None:
    """Add a command whose refusals are one message and exit status 1, without a traceback."""

    @wraps(command)
    def guarded(**options: Any) -> None:
        try:
            command(**options)
        except BrokenPipeError:
            raise  # `brainrec ... | head`, which typer ends quietly
        except (BrainrecError, OSError, MemoryError) as error:
            refuse(error)
            raise typer.Exit(1) from None

    app.command(name)(guarded)


def main() -> None:
    """The program. It owns its process, and so makes settings that a library must leave alone."""
    # brainrec has threads of its own. OpenBLAS's would only spin, on cores that were not given.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if platform.libc_ver()[0] == "glibc":
        for option, value in MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    atexit.register(gc.freeze)  # The system frees everything sooner than a last collection.
    app(prog_name="brainrec")


register("run", run)
register("report", report)
register("inspect", inspect)
register("significance", significance)
register("plan", plan)
register("predict", predict)
register("simulate", simulate)

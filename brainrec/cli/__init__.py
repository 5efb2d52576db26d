"""The command line. Each command imports what it needs when called, so that --help is instant."""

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
    app(prog_name="brainrec")


register("run", run)
register("report", report)
register("inspect", inspect)
register("significance", significance)
register("plan", plan)
register("predict", predict)
register("simulate", simulate)

"""`brainrec simulate`, with an option for each setting of a Simulation."""

import inspect
import shlex
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from brainrec.cli.terminal import plain
from brainrec.errors import SettingError
from brainrec.simulate.settings import Simulation

SETTINGS = {setting.name: setting for setting in fields(Simulation)}


def simulate(folder: Path, **options: Any) -> None:
    """Write a simulated EDF+ study with a known answer, and a config that analyses it.

    Without options it is the 100-sentence demo. Amplitudes are multiples of --noise-v. Separate
    several values with commas: --epoch-s -0.2,1.
    """
    from brainrec.simulate.study import TRUTH, write_study

    given = {name: _parse(name, value) for name, value in options.items() if value is not None}
    config = write_study(Simulation(**given), folder)
    typer.echo(plain(f"Wrote a simulated study. {config.with_name(TRUTH)} says what was planted."))
    typer.echo(plain(f"Analyse it with: brainrec run {shlex.quote(str(config))}"))


def _parse(name: str, text: str | bool) -> Any:
    from pydantic import TypeAdapter, ValidationError

    kind: Any = SETTINGS[name].type
    value: Any = text
    if isinstance(text, str) and any(get_origin(k) is tuple for k in (kind, *get_args(kind))):
        items = [item.strip() for item in text.split(",")]
        value = text if len(items) == 1 and int in get_args(kind) else items
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise SettingError(
            f"--{name.replace('_', '-')} cannot be {text!r}: {error.errors()[0]['msg']}."
            " See brainrec simulate --help, and separate several values with commas."
        ) from None


def _option(setting: Field[Any]) -> inspect.Parameter:
    default = setting.default
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    meaning = setting.metadata["meaning"]
    if get_origin(setting.type) is Literal:
        meaning += f" One of {', '.join(get_args(setting.type))}."
    if default is not None:
        meaning += f"  [default: {shown}]"
    option = typer.Option(help=meaning, metavar="VALUE", show_default=False)
    kind = bool | None if setting.type is bool else str | None
    return inspect.Parameter(
        setting.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind, option],
    )


_FOLDER = inspect.Parameter(
    "folder",
    inspect.Parameter.POSITIONAL_OR_KEYWORD,
    annotation=Annotated[Path, typer.Argument(help="Where to write. Nothing is overwritten.")],
)
simulate.__signature__ = inspect.Signature([_FOLDER, *map(_option, SETTINGS.values())])  # type: ignore[attr-defined]

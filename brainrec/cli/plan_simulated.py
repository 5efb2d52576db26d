"""`brainrec plan --simulate`: power measured on simulated studies."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import typer
from pydantic import TypeAdapter, ValidationError

from brainrec.cli.numbers import print_json, print_rows
from brainrec.eeg.simulate import Simulation
from brainrec.errors import SettingError, choices
from brainrec.stats.checks import check_probability
from brainrec.study.config.grid import GridConfig
from brainrec.study.config.syntax import parse_yaml
from brainrec.study.power import SimulatedPower, planning_grid, simulated_power
from brainrec.wording import interval, percent

# Brief and coarsely sampled, so that a hundred studies are quick.
QUICK = ("rate_hz=125", "epoch_s=[-0.2, 1]")
TRIAL_COUNTS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
Settings = TypeVar("Settings")


def plan_by_simulation(
    settings: Sequence[str],
    axes: Sequence[str],
    trials: Sequence[int] | None,
    *,
    target_power: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure power at each number of `trials`, or at ever more until the target is reached."""
    check_probability("power", target_power)
    # The number of trials has an option of its own.
    known = [setting.name for setting in fields(Simulation) if setting.name != "trials"]
    simulation = _read(Simulation, "--set", [*QUICK, *settings], known)
    grid = planning_grid(simulation, _read(GridConfig, "--grid", axes, GridConfig.model_fields))
    counts = trials or _trial_counts(options["tests_per_class"])
    measured = []
    for design in [replace(simulation, trials=count) for count in counts]:
        with typer.progressbar(
            length=options["studies"],
            label=f"{design.trials} trials a class",
            file=sys.stderr,
            hidden=not sys.stderr.isatty(),
        ) as bar:
            measured.append(simulated_power(design, grid, progress=bar.update, **options))
        if not trials and measured[-1].power >= target_power:
            break
    enough = (row.trials for row in measured if row.power >= target_power)
    needed = min(enough, default=None)
    if as_json:
        print_json({"simulated": measured, "trials_per_class_needed": needed})
        return
    _print_table(simulation, measured)
    reached = f"first reached at {needed} trials a class" if needed else "not reached"
    typer.echo(f"\n{100 * target_power:g}% power was {reached}.")


def _trial_counts(tests_per_class: int | str) -> list[int]:
    """A set number of test samples needs twice as many trials, and gains only at multiples."""
    per_class = tests_per_class if isinstance(tests_per_class, int) else 1
    return [count * per_class for count in ((2, *TRIAL_COUNTS) if per_class > 1 else TRIAL_COUNTS)]


def _read(
    kind: type[Settings], option: str, assignments: Iterable[str], known: Iterable[str]
) -> Settings:
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingError(f"{option} {assignment} has no value. Write it as KEY=VALUE.")
        if key not in known:
            raise SettingError(f"{option} has no key {key!r}. {choices(key, known)}")
        values[key] = parse_yaml(text, f"{option} {key}").content
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        place = " ".join(map(str, (option, *problem["loc"][:1])))
        raise SettingError(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from None


def _print_table(simulation: Simulation, measured: list[SimulatedPower]) -> None:
    typer.echo(
        f"Simulated: {simulation.classes} classes, with a signal of {simulation.signal:g} times"
        f" the noise. Recipes: {measured[0].recipes:,}."
    )
    heading = ("Trials a class", "Test samples", "Power (95% interval)", "Held-out rate", "Refused")
    rows = [
        (
            str(row.trials),
            str(row.tests),
            f"{percent(row.power)} ({interval(row.low, row.high)})",
            percent(row.held_out_rate),
            str(row.refused),
        )
        for row in measured
    ]
    print_rows(f"Over {measured[0].studies} simulated studies each", [heading, *rows])

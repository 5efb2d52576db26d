"""`brainrec plan`: what a study can show, before anything is recorded."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from brainrec.cli.terminal import print_json, print_rows
from brainrec.errors import SettingError, choices
from brainrec.wording import fixed_percent, interval, percent

if TYPE_CHECKING:
    from brainrec.analyses.power import SimulatedPower
    from brainrec.simulate import Simulation
    from brainrec.stats.planning import ErrorRates, Plan

USUAL_TESTS = 30
# Brief and coarsely sampled, so that a hundred studies are quick.
QUICK = ("rate_hz=125", "epoch_s=[-0.2, 1]")
TRIAL_COUNTS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
Settings = TypeVar("Settings")


def _option(meaning: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=meaning, **more)


def plan(
    classes: Annotated[int, _option("The number of sentences, words or pictures.")],
    tests_per_class: Annotated[
        int | None, _option("Test samples of each class. Left out: about 30 in all.")
    ] = None,
    recipes: Annotated[
        int | None, _option("The size of the search; 1 for a recipe fixed in advance.")
    ] = None,
    rate: Annotated[
        float | None, _option("The share of test samples that you expect to recognise.")
    ] = None,
    trials_per_test: Annotated[
        int | None, _option("Trials averaged into a test sample, to reach that rate.", min=1)
    ] = None,
    alpha: Annotated[float, _option("The significance level.")] = 0.05,
    power: Annotated[float, _option("The power to aim for.")] = 0.8,
    looks: Annotated[
        int | None, _option("Looks at the growing data, for optional stopping. Left out: 5.")
    ] = None,
    bayes_threshold: Annotated[
        float, _option("The Bayesian rejects chance at a Bayes factor below this.")
    ] = 0.1,
    simulate: Annotated[
        bool, _option("Measure power on simulated studies, in place of formulas.", "--simulate")
    ] = False,
    trials: Annotated[
        list[int] | None,
        _option("Simulate this many trials a class; repeatable. Left out: find how many."),
    ] = None,
    studies: Annotated[int, _option("Studies to simulate for each number of trials.")] = 100,
    settings: Annotated[
        list[str] | None,
        _option("A simulator setting, such as signal=0.2.", "--set", metavar="KEY=VALUE"),
    ] = None,
    axes: Annotated[
        list[str] | None,
        _option("An axis to search, such as sensors=[Cz,Pz].", "--grid", metavar="KEY=VALUE"),
    ] = None,
    jobs: Annotated[int | None, _option("Cores to search with. Left out: all.", min=1)] = None,
    as_json: Annotated[bool, _option("Print JSON.", "--json")] = False,
) -> None:
    """Work out the count needed, the power, and how large a study must be."""
    from brainrec.stats.binomial import check_count
    from brainrec.stats.planning import MOST_CLASSES, error_rates, plan_study

    check_count("classes", classes, 2, MOST_CLASSES)
    if simulate:
        unused = {"recipes": recipes, "rate": rate, "trials-per-test": trials_per_test}
        _refuse_given(unused | {"looks": looks}, "is for the formulas. Remove it, or --simulate.")
        _plan_by_simulation(
            [f"classes={classes}", *(settings or [])],
            axes or [],
            trials,
            target_power=power,
            as_json=as_json,
            studies=studies,
            tests_per_class="auto" if tests_per_class is None else tests_per_class,
            alpha=alpha,
            jobs=jobs,
        )
        return
    _refuse_given({"trials": trials, "set": settings, "grid": axes}, "needs --simulate. Add that.")
    if rate is None:
        _refuse_given({"trials-per-test": trials_per_test}, "needs --rate. Add that.")
    if recipes is None:
        raise SettingError("Give --recipes: the size of the search, or 1 for a fixed recipe.")
    if tests_per_class is None:
        tests_per_class = math.ceil(USUAL_TESTS / classes)
    design = plan_study(
        classes=classes,
        tests_per_class=tests_per_class,
        recipes=recipes,
        rate=rate,
        alpha=alpha,
        target_power=power,
    )
    looks = min(5, design.tests) if looks is None else looks
    errors = error_rates(
        design.tests, 1 / classes, rate=rate, alpha=alpha, threshold=bayes_threshold, looks=looks
    )
    trials_needed = None
    if trials_per_test and design.tests_per_class_needed:
        # At most half of a class's trials go into its test samples.
        trials_needed = 2 * trials_per_test * design.tests_per_class_needed
    if as_json:
        print_json(vars(design) | {"trials_per_class_needed": trials_needed, "errors": errors})
        return
    _print_counts(design)
    if rate is None:
        typer.echo("\nAdd --rate, the share that you expect to recognise, for power and size.")
    else:
        _print_sizes(design, trials_needed)
    _print_errors(errors)


def _refuse_given(options: dict[str, object], why: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise SettingError(f"--{name} {why}")


def _print_counts(design: Plan) -> None:
    def count(correct: int | None, otherwise: str) -> str:
        if correct is None:
            return otherwise
        return f"{correct:,} ({fixed_percent(correct / design.tests)})"

    typer.echo(
        f"Classes: {design.classes:,}. Test samples: {design.tests:,}, or"
        f" {design.tests_per_class:,} a class. Recipes: {design.recipes:,}."
    )
    print_rows(
        f"The count that is significant at {design.alpha:g}, within one subject",
        [
            ("Best count by luck", f"{design.best_by_luck:,.1f}"),
            ("Needed", count(design.count_needed, "none: not even a perfect score")),
            ("Proven to be enough", count(design.count_proven, "none")),
        ],
    )


def _print_sizes(design: Plan, trials_needed: int | None) -> None:
    from brainrec.stats.planning import LARGEST_SIZE

    assert design.power is not None  # as a rate was given

    def size(needed: int | None) -> str:
        return f"more than {LARGEST_SIZE:,}" if needed is None else f"{needed:,}"

    aim = f"for {100 * design.target_power:g}% power"
    rows: list[tuple[str, ...]] = [
        ("Power", fixed_percent(design.power, design.target_power)),
        (f"Test samples a class {aim}", size(design.tests_per_class_needed)),
    ]
    if trials_needed:
        rows.append(("  which is trials a class", f"{trials_needed:,}"))
    rows.append(("Or classes, should the rate hold", size(design.classes_needed)))
    print_rows(f"If the true rate is {design.rate:g}", rows)


def _print_errors(errors: ErrorRates) -> None:
    rules = {
        f"Classical, two-sided p <= {errors.alpha:g}": errors.classical,
        f"Bayesian, B < {errors.threshold:g} (uniform prior)": errors.bayesian,
    }
    rows: list[tuple[str, ...]] = [
        ("Rule", "Type I", "Type II", f"Type I, stopping at any of {errors.looks:,} looks")
    ]
    for name, rule in rules.items():
        type_2 = "-" if rule.type_2 is None else f"{rule.type_2:.3g}"
        rows.append((name, f"{rule.type_1:.3g}", type_2, f"{rule.type_1_stopping:.3g}"))
    print_rows("Error rates of one recipe fixed in advance, on as many test samples", rows)


def _plan_by_simulation(
    settings: Sequence[str],
    axes: Sequence[str],
    trials: Sequence[int] | None,
    *,
    target_power: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure power at each number of `trials`, or at ever more until the target is reached."""
    from brainrec.analyses.power import planning_grid, simulated_power
    from brainrec.pipeline.config.schema import GridConfig
    from brainrec.simulate import Simulation
    from brainrec.stats.binomial import check_probability

    check_probability("power", target_power)
    # The number of trials has an option of its own.
    known = [setting.name for setting in fields(Simulation) if setting.name != "trials"]
    simulation = _read(Simulation, "--set", [*QUICK, *settings], known)
    grid = planning_grid(
        simulation, dict(_read(GridConfig, "--grid", axes, GridConfig.model_fields))
    )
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
    if isinstance(tests_per_class, int) and tests_per_class > 1:
        return [count * tests_per_class for count in (2, *TRIAL_COUNTS)]
    return list(TRIAL_COUNTS)


def _read(
    kind: type[Settings], option: str, assignments: Iterable[str], known: Iterable[str]
) -> Settings:
    from pydantic import TypeAdapter, ValidationError

    from brainrec.pipeline.config.syntax import parse_yaml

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

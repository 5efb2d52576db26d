"""`brainrec plan`: what a study can show, before anything is recorded."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from brainrec.cli.numbers import print_json, print_rows
from brainrec.errors import SettingError
from brainrec.wording import fixed_percent

if TYPE_CHECKING:
    from brainrec.stats.planning import Plan
    from brainrec.stats.planning_errors import ErrorRates

USUAL_TESTS = 30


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
    from brainrec.stats.checks import check_count
    from brainrec.stats.planning import MOST_CLASSES, plan_study
    from brainrec.stats.planning_errors import error_rates

    check_count("classes", classes, 2, MOST_CLASSES)
    if simulate:
        from brainrec.cli.plan_simulated import plan_by_simulation

        unused = {"recipes": recipes, "rate": rate, "trials-per-test": trials_per_test}
        _refuse_given(unused | {"looks": looks}, "is for the formulas. Remove it, or --simulate.")
        plan_by_simulation(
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

"""`brainrec significance`: what a bare count is worth."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from brainrec.cli.terminal import print_json, print_rows
from brainrec.errors import SettingError
from brainrec.wording import from_log10, percent

if TYPE_CHECKING:
    from brainrec.stats.bayes import BayesFactors
    from brainrec.stats.extreme import Extreme

_CURVE_ROWS = 8


def significance(
    correct: Annotated[int, typer.Option(help="The best number of test samples recognised.")],
    tests: Annotated[int, typer.Option(help="The number of test samples.")],
    recipes: Annotated[
        int, typer.Option(help="How many recipes were tried, in all. 1 if fixed in advance.")
    ],
    classes: Annotated[int | None, typer.Option(help="The number of classes.")] = None,
    chance: Annotated[
        float | None, typer.Option(help="The chance rate, in place of --classes.")
    ] = None,
    dependent: Annotated[
        bool,
        typer.Option(
            "--dependent",
            help="The test samples are not independent: several a class across subjects or"
            " conditions, classes nested in runs, or cross-validation. No p is then given.",
        ),
    ] = False,
    bayes: Annotated[
        bool,
        typer.Option("--bayes", help="Give the Bayes factors alone. Needs --recipes 1."),
    ] = False,
    null_mass: Annotated[
        float, typer.Option(help="The prior probability of chance, for posteriors.")
    ] = 0.5,
    point_rate: Annotated[
        float | None, typer.Option(help="A rate predicted in advance, to weigh against chance.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the extreme statistic (or --bayes) as JSON.")
    ] = False,
) -> None:
    """Test a count of correct answers, allowing for the search that found it."""
    from brainrec.stats.bayes import bayes_factors
    from brainrec.stats.binomial import check_probability
    from brainrec.stats.extreme import extreme_statistic

    chance = _chance(classes, chance)
    check_probability("null_mass", null_mass)
    extreme = extreme_statistic(correct, tests, chance, recipes, independent=not dependent)
    binomial = recipes == 1 and not dependent
    if (bayes or point_rate is not None) and not binomial:
        raise SettingError(
            "Bayes factors need a binomial count, and the best of several recipes or a count of"
            " dependent test samples is not one. Score one frozen recipe on untouched,"
            " independent test samples, and give that count with --recipes 1."
        )
    factors = None
    if binomial:
        factors = bayes_factors(correct, tests, chance, null_mass=null_mass, point_rate=point_rate)
    if as_json:
        print_json(factors if bayes else extreme)
        return
    rate = correct / tests
    typer.echo(
        f"{correct:,} of {tests:,} correct ({percent(rate, chance)}), where chance is"
        f" {percent(chance, rate)}."
    )
    if not bayes:
        _print_extreme(extreme, recipes)
    if factors:
        _print_factors(factors)


def _chance(classes: int | None, chance: float | None) -> float:
    from brainrec.stats.binomial import MOST_TESTS, check_count

    if classes is None and chance is not None:
        return chance
    if classes is None or chance is not None:
        raise SettingError("Give either --classes or --chance, so that chance is known.")
    check_count("classes", classes, 2, MOST_TESTS)
    return 1 / classes


def _print_extreme(extreme: Extreme, recipes: int) -> None:
    distance = "none: luck alone scores perfectly" if extreme.z is None else f"{extreme.z:.4g} SD"
    p = "none, as the test samples are dependent: use the permutation test of `brainrec run`"
    if extreme.log10_p is not None:
        p = f"{from_log10(extreme.log10_p, up=True)}, if the test samples are independent"
    print_rows(
        f"Against the best of {recipes:,} guessing {'recipe' if recipes == 1 else 'recipes'}",
        [
            ("Count by luck", f"{extreme.mean:,.2f}, SD {extreme.sd:,.2f}"),
            ("Distance from it", distance),
            ("p", p),
        ],
    )


def _print_factors(factors: BayesFactors) -> None:
    from brainrec.stats.bayes import posterior_null

    curves = {"one-sided": factors.one_sided, "symmetric": factors.symmetric, "beta": factors.beta}
    priors = {"Any rate from 0 to 1": factors.log10_uniform}
    if factors.log10_point is not None:
        priors[f"The predicted rate, {factors.point_rate:g}"] = factors.log10_point
    for name, curve in curves.items():
        priors[f"Best {name} prior, width {curve.smallest_at_width:.3g}"] = curve.log10_smallest
    priors["The observed rate (smallest possible B)"] = factors.log10_smallest
    print_rows(
        "Bayes factors B for chance. Below 1 is evidence against chance, in either direction",
        [("Alternative", "B", f"P(chance), from a prior of {factors.null_mass:g}")]
        + [
            (name, from_log10(log10_b), _probability(posterior_null(log10_b, factors.null_mass)))
            for name, log10_b in priors.items()
        ],
    )
    last = len(factors.beta.widths) - 1
    points = [round(row * last / (_CURVE_ROWS - 1)) for row in range(_CURVE_ROWS)]
    rows = [tuple(cell for name in curves for cell in ("Width", f"B, {name}"))]
    for point in points:
        pairs = ((c.widths[point], c.log10_factors[point]) for c in curves.values())
        rows.append(tuple(cell for w, b in pairs for cell in (f"{w:.3g}", from_log10(b))))
    print_rows("B by the prior's width. The best widths above were chosen with hindsight", rows)


def _probability(value: float) -> str:
    return f"{value:.3g}" if value > 1e-300 else "below 1e-300"

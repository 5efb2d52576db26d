"""Print the statistics of Suppes, Dobyns and Weir, as printed and as brainrec recomputes them.

These follow from the papers' own counts, so they involve no recordings and no simulation.
"""

from collections.abc import Sequence

from published_figures import (
    BETA_SAMPLE,
    DOBYNS_DATA,
    DOBYNS_RATE,
    DOBYNS_SERIES,
    DOBYNS_TABLE,
    TABLE_1,
    TABLE_2,
    TABLE_NOTES,
    SuppesRow,
)
from scipy.stats import t as student

from brainrec.cli.terminal import print_rows
from brainrec.stats.bayes import bayes_factors, log10_rectangle_factor, posterior_null
from brainrec.stats.extreme import beta_from_moments, extreme_statistic
from brainrec.stats.group import standardized_t
from brainrec.stats.planning import error_rates
from brainrec.wording import from_log10

Rows = list[tuple[str, ...]]
HEADING = ("Figure", "Printed", "Recomputed")


def suppes_table(table: Sequence[SuppesRow]) -> Rows:
    rows: Rows = [("Experiment", "Correct", "r", "Mean", "SD", "z", "p", "Note")]
    for row in table:
        found = extreme_statistic(row.correct, row.tests, 1 / row.classes, row.recipes)
        assert found.log10_p is not None
        rows.append(
            (
                row.experiment,
                f"{row.correct}/{row.tests}",
                f"{row.recipes:,}",
                f"{row.mean} | {found.mean:.3f}",
                f"{row.sd} | {found.sd:.3f}",
                f"{row.z} | {found.z:.2f}",
                f"{row.p} | {from_log10(found.log10_p)}",
                row.note,
            )
        )
    return rows


def suppes_beta() -> Rows:
    fit = beta_from_moments(*BETA_SAMPLE)
    assert fit and fit.log10_p and fit.log10_rectangle_bound
    return [
        HEADING,
        ("a, b", "-", f"{fit.a:.6g}, {fit.b:.6g}"),
        ("Tail at 93 of 100", "-", from_log10(fit.log10_p)),
        ("Rectangle bound (11)", "<1e-100", from_log10(fit.log10_rectangle_bound)),
    ]


def dobyns_factors() -> Rows:
    found = bayes_factors(*DOBYNS_DATA)
    series = bayes_factors(*DOBYNS_SERIES)
    narrow = log10_rectangle_factor(*DOBYNS_DATA, low=0.5 - 2.5e-4, high=0.5 + 2.5e-4)
    return [
        HEADING,
        ("B, uniform on [0, 1]", "12", f"{10**found.log10_uniform:.6g}"),
        ("B, point at the observed rate", "0.00146", f"{10**found.log10_smallest:.6g}"),
        ("B, best one-sided rectangle", "0.00316", f"{10**found.one_sided.log10_smallest:.6g}"),
        ("  at width", "4.8e-4", f"{found.one_sided.smallest_at_width:.3e}"),
        ("B, best symmetric rectangle", "-", f"{10**found.symmetric.log10_smallest:.6g}"),
        ("B, uniform, for 56 of 87", "0.2", f"{10**series.log10_uniform:.6g}"),
        (
            "P(chance), lump 0.85, width 5e-4",
            "20 to 1 against",
            f"{posterior_null(narrow, 0.85):.6g}",
        ),
    ]


def dobyns_errors() -> Rows:
    rows: Rows = [("Trials", "Bayesian type I", "Classical type II", "Bayesian type II")]
    for tests, printed in DOBYNS_TABLE.items():
        errors = error_rates(tests, 0.5, rate=DOBYNS_RATE, alpha=0.01, threshold=1)
        found = (errors.bayesian.type_1, errors.classical.type_2, errors.bayesian.type_2)
        cells = (f"{theirs} | {ours:.4g}" for theirs, ours in zip(printed, found, strict=True))
        rows.append((f"{tests:,}", *cells))
    return rows


def weir() -> Rows:
    points = {df: standardized_t(student.isf(0.025, df), df) for df in range(4, 1001)}
    p_at_196 = {df: 2 * student.sf(1.96 / standardized_t(1, df), df) for df in points}
    span = f"{min(points.values()):.4f} to {max(points.values()):.4f}"
    return [
        HEADING,
        ("5% point, 4 to 1,000 degrees of freedom", "1.96 to 2.0", span),
        *((f"  at {df}", "-", f"{points[df]:.4f}") for df in (4, 7, 30)),
        ("Largest p at 1.96", "0.0535", f"{max(p_at_196.values()):.4f}"),
    ]


def main() -> None:
    print("Statistics recomputed from the papers' own counts. Nothing here is simulated.")
    print_rows("Suppes, Table 1 (printed | recomputed)", suppes_table(TABLE_1))
    print_rows("Suppes, Table 2 (printed | recomputed)", suppes_table(TABLE_2))
    print(f"\n{TABLE_NOTES}")
    print_rows("Suppes, beta fit to a mean of 6.04 and an SD of 0.77", suppes_beta())
    print_rows("Dobyns, Bayes factors B for chance", dobyns_factors())
    print_rows("Dobyns, Table I (printed | recomputed)", dobyns_errors())
    print_rows("Weir, standardized t", weir())


if __name__ == "__main__":
    main()

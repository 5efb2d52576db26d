"""The report's tables, which are rounded on the page and exact in their CSV files."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN
from operator import attrgetter
from typing import Any, Self

from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import Measures, Partitions
from brainrec.pipeline.results import RunRecord, TriedSearch
from brainrec.report.headline import Headline
from brainrec.report.plot_classes import Classes
from brainrec.report.summary import finding, measure_rows
from brainrec.wording import MISSING, joined, p_text, percent, percentage, spaced, typeset_log10

Format = Callable[[Any], str]

WHOLE: Format = "{:,}".format
TWO_PLACES: Format = "{:,.2f}".format
ONE_PLACE: Format = "{:z,.1f}".format
TEXT: Format = str
MOST_ROWS = 1000
_CLASSES_SHOWN = 12


@dataclass(frozen=True)
class Table:
    """`columns` maps each heading to its format. Rows after the first `open_rows` are folded."""

    name: str
    title: str
    note: str
    columns: Mapping[str, Format]
    rows: Sequence[Sequence[Any]]
    open_rows: int = 60
    links: Sequence[str | None] = ()

    @property
    def is_text(self) -> list[bool]:
        return [form is TEXT for form in self.columns.values()]

    @property
    def is_wide(self) -> bool:
        """Whether a phone cannot show its columns side by side."""
        return len(self.columns) + sum(self.is_text) > 4

    def shown(self) -> list[list[str]]:
        return [
            [
                MISSING if value is None else form(value)
                for value, form in zip(row, self.columns.values(), strict=True)
            ]
            for row in self.rows[:MOST_ROWS]
        ]


def table_of(
    name: str,
    title: str,
    note: str,
    records: Iterable[Mapping[str, tuple[Any, Format]]],
    **options: Any,
) -> Table:
    """From records of heading: (value, format). A column without any value is left out."""
    records = list(records)
    columns = {
        heading: form
        for heading, (_, form) in records[0].items()
        if any(record[heading][0] is not None for record in records)
    }
    rows = [[record[heading][0] for heading in columns] for record in records]
    return Table(name, title, note, columns, rows, **options)


def in_percent(
    rate: float | None, beside: float | None = None, rounding: str = ROUND_HALF_EVEN
) -> tuple[float | None, Format]:
    return None if rate is None else _Percentage(rate, beside, rounding), attrgetter("text")


class _Percentage(float):
    """Exact in a CSV. It carries its own text, as each row has its own chance."""

    text: str

    def __new__(cls, rate: float, beside: float | None, rounding: str) -> Self:
        value = super().__new__(cls, round(100 * rate, 10))
        value.text = percentage(rate, beside, rounding)
        return value


def grids(result: Result) -> Table:
    records = (
        {
            "Best recipe": (str(outcome.best), TEXT),
            "Recipes": (outcome.recipes, WHOLE),
            "Best (%)": in_percent(outcome.best.rate),
            "Held-out (%)": in_percent(outcome.held_out.rate, result.chance),
            "95% from": in_percent(outcome.held_out.low, rounding=ROUND_FLOOR),
            "95% to": in_percent(outcome.held_out.high, rounding=ROUND_CEILING),
        }
        for outcome in result.by_grid
    )
    note = "Each grid or decoder as if it had run alone. The p-value covers them all."
    return table_of("grids", "The decoders", note, records)


def sensors(rates: Mapping[str, float]) -> Table:
    records = ({"Sensor": (name, TEXT), "Best (%)": in_percent(rates[name])} for name in rates)
    note = "Each sensor's best rate, which is optimistic."
    return table_of("sensors", "The sensors", note, records, open_rows=5)


def evidence(result: Result) -> Table:
    rows: list[tuple[str, str | None, str]] = []
    once = result.confirmation
    if test := result.permutation:
        rows.append(("Permutation test", p_text(test.p_value), test.hypothesis))
    if bound := result.bound:
        meaning = "An upper limit on that p, however the recipes depend on each other."
        rows.append(("Proven bound", f"≤ {typeset_log10(bound.log10_p, up=True)}", meaning))
    if once.p_value is not None and result.recipes > 1 and not result.split.cross_validated:
        meaning = (
            f"A recipe chosen on other test samples ({once.recipe}) recognised"
            f" {once.correct:,} of {once.tests:,} untouched ones ({percent(once.rate)})."
        )
        rows.append(("Confirmation", p_text(once.p_value), meaning))
    if result.extreme:
        log10_p = result.extreme.log10_p
        meaning = "Suppes's test, which takes the recipes for independent guessers."
        if log10_p is None:
            meaning += " It gives no p here, as the test samples are not independent."
        p = None if log10_p is None else typeset_log10(log10_p, up=True)
        rows.append(("Extreme statistic", p, meaning))
    if (beta := result.beta) and beta.log10_p is not None:
        meaning = "An extrapolation of the permutations' tail. It can understate p many times over."
        rows.append(("Beta fit", typeset_log10(beta.log10_p, up=True), meaning))
    columns = {"Test": TEXT, "p": "{}".format, "What it is": TEXT}
    return Table("tests", "The tests", "", columns, rows)


def measures(found: Measures) -> Table:
    columns = {"Measure": TEXT, "Value": "{}".format, "Chance": "{}".format}
    note = "From the same scores as the rate. Every class counts alike."
    return Table("measures", "Other measures", note, columns, measure_rows(found))


def controls(result: Result) -> Table:
    rows = [(spaced(c.name).capitalize(), finding(result, c)) for c in result.controls]
    return Table("controls", "The controls", "", {"Control": TEXT, "Finding": TEXT}, rows)


def group_controls(members: Sequence[Result]) -> Table:
    counts = Counter[tuple[str, str]]((c.name, c.status) for each in members for c in each.controls)
    statuses = "passed", "failed", "undecided", "not made"
    rows = [
        (spaced(name).capitalize(), *(counts[name, status] for status in statuses))
        for name in dict.fromkeys(name for name, _ in counts)
    ]
    columns = {"Control": TEXT} | {status.capitalize(): WHOLE for status in statuses}
    note = "Numbers of subjects. Each one's section has the findings."
    return Table("controls", "The controls", note, columns, rows)


def classes(found: Classes, anchors: Mapping[int, str]) -> Table:
    """The most often mistaken first."""
    names = [*found.names, "(a tie)"]
    outcomes = sorted(found.outcomes, key=lambda one: one.correct - one.tests)
    rows = [
        (
            one.label + 1,
            names[one.label],
            one.correct,
            one.tests,
            None if one.rival is None else names[one.rival],
            one.times or None,
        )
        for one in outcomes
    ]
    columns = {"No.": WHOLE, "Class": TEXT, "Correct": WHOLE, "Of": WHOLE}
    columns |= {"Most often taken for": TEXT, "Times": WHOLE}
    note, links = "The most often mistaken first.", [anchors.get(one.label) for one in outcomes]
    return Table("classes", "The classes", note, columns, rows, _CLASSES_SHOWN, links)


def drop_log(members: Sequence[Result]) -> Table:
    """Every trial that the files hold stands in exactly one row."""
    counts = Counter[str]()
    for result in members:
        counts.update(_uses(result))
    note = "An analysis's trials.csv, under tables/, lists them by file and class."
    if members[0].split.of_stretches:
        note = "Each stretch is a trial here. trials.csv, under tables/, lists the whole hearings."
    if left_out := sorted({name for each in members for name in each.split.left_out}):
        note += f" Classes left out: {joined(left_out)}."
    rows = [*counts.items(), ("All", counts.total())]
    columns = {"Fate": TEXT, "Trials": WHOLE}
    return Table("account", "What became of every trial", note, columns, rows)


def _uses(result: Result) -> dict[str, int]:
    split, dropped = result.split, Counter[str]()
    for row in result.account:
        dropped[row.fate] += row.trials
    kept, unread = dropped.pop("kept", result.trials), "Not read"
    if split.of_stretches:
        kept, unread = result.trials, "Whole hearings not read"
    if result.partitions_are_headline:
        uses = {"Read": kept}
    elif split.cross_validated:
        uses = {"Tested": split.test_trials, "Read, but not tested": kept - split.test_trials}
    else:
        uses = {
            "In a prototype" if result.fits else "In training": split.prototype_trials,
            "In a test sample": split.test_trials,
            "Read, but in no average": kept - split.prototype_trials - split.test_trials,
        }
    return uses | {f"{unread}: {reason}": trials for reason, trials in dropped.most_common()}


def partitions(found: Partitions, anchors: Mapping[str, str]) -> Table:
    """`anchors` are those of the subjects who were left out."""
    alone = found.which == "leave_one_out"
    each = found.each if alone else sorted(found.each, key=lambda one: -one.rate)
    records = (
        {
            "Prototypes": (None if alone else ", ".join(one.prototypes), TEXT),
            "Subject" if alone else "Test samples": (", ".join(one.tests), TEXT),
            "Held-out (%)": in_percent(one.held_out_rate),
            "Best (%)": in_percent(one.rate if found.recipes > 1 else None),
            "Corrected p": (one.corrected_p, p_text),
        }
        for one in each
    )
    if not alone:
        return table_of("partitions", "The partitions", found.best_note, records, open_rows=10)
    links = [anchors.get(one.tests[0]) for one in each]
    note = "Each p is corrected for the search and for the number of subjects."
    return table_of("partitions", "Each subject, left out", note, records, links=links)


def overview(analyses: Sequence[Result], anchors: Mapping[str, str]) -> Table:
    def record(result: Result) -> dict[str, Any]:
        own = Headline.of(result)
        failed = [spaced(control.name) for control in own.failed_controls]
        name = _name(replace(result, confounded=own.confounded))
        return {
            "Analysis": (name, TEXT),
            "Held-out (%)": in_percent(own.rate, own.chance),
            "95% from": in_percent(own.low, rounding=ROUND_FLOOR),
            "95% to": in_percent(own.high, rounding=ROUND_CEILING),
            "Best (%)": in_percent(own.best_rate),
            "Chance (%)": in_percent(own.chance, own.rate),
            "p": (own.p_value, p_text),
            "Holm's p": (own.p_holm if len(analyses) > 1 else None, p_text),
            "Best recipe": (str(own.best) if own.best else None, TEXT),
            "Failed controls": (joined(failed) or None, TEXT),
        }

    title, note = "The result", "Report the held-out rate and p, which allows for any search."
    if len(analyses) > 1:
        title, note = "Each analysis", f"{note} Quote Holm's p when you single one analysis out."
    links = [anchors.get(result.name) for result in analyses]
    return table_of("overview", title, note, map(record, analyses), links=links)


def recognition_rates(analyses: Sequence[Result]) -> Table:
    def record(result: Result) -> dict[str, Any]:
        test, correct, extreme = result.permutation, result.best.correct, result.extreme
        assert extreme
        return {
            "Analysis": (_name(result), TEXT),
            "Successes": (correct, WHOLE),
            "Of": (result.tests, WHOLE),
            "Chance (%)": in_percent(result.chance, result.held_out.rate),
            "Best (%)": in_percent(result.best.rate),
            "Held-out (%)": in_percent(result.held_out.rate, result.chance),
            "r": (result.recipes, WHOLE),
            "μ": (extreme.mean, TWO_PLACES),
            "m": (test and test.mean, TWO_PLACES),
            "σ": (extreme.sd, TWO_PLACES),
            "s": (test and test.sd, TWO_PLACES),
            "#σ": (extreme.z, ONE_PLACE),
            "#s": ((correct - test.mean) / test.sd if test and test.sd else None, ONE_PLACE),
            "log₁₀ p, extreme": (extreme.log10_p, ONE_PLACE),
            "p, permutation": (test and test.p_value, p_text),
        }

    note = (
        "In the form of Suppes's Table 1. r recipes were searched. μ and σ are the mean and SD of"
        " the extreme statistic, the best count of r independent guessers; m and s are those of the"
        " permutations. #σ and #s say how many SDs the successes lie above each. Report the"
        " permutation p."
    )
    return table_of("table-1", "Recognition rates", note, map(record, analyses))


def transfer(analyses: Sequence[Result]) -> Table | None:
    """Only where prototypes cross to other subjects or conditions, or trials were censored."""

    def crosses(result: Result) -> bool:
        return result.split.kind.startswith("across")

    def record(result: Result) -> dict[str, Any]:
        test, extreme, (trained, tested) = result.permutation, result.extreme, result.split.sides
        assert extreme
        return {
            "Analysis": (_name(result), TEXT),
            "Prototypes": (joined(trained, 6) or None, TEXT),
            "Test samples": (joined(tested, 6) or None, TEXT),
            "Censored at (SD)": (result.best.max_sd, "{:g}".format),
            "R": (result.best.correct, WHOLE),
            "Of": (result.tests, WHOLE),
            "Held-out (%)": in_percent(result.held_out.rate, result.chance),
            "μ": (extreme.mean, TWO_PLACES),
            "σ": (extreme.sd, TWO_PLACES),
            "#σ": (extreme.z, ONE_PLACE),
            "p, permutation": (test and test.p_value, p_text),
            "Holm's p": (test.p_holm if test and len(analyses) > 1 else None, p_text),
        }

    censored = any(grid and grid.max_sd for result in analyses for grid in result.grids)
    if not (censored or any(map(crosses, analyses))):
        return None
    note = (
        "In the form of Suppes's Table 2. R is the best number correct. μ and σ belong to the"
        " extreme statistic, which counts every censoring limit tried as more recipes."
    )
    return table_of("table-2", "Transfer and censoring", note, map(record, analyses))


def searches_tried(tried: Sequence[TriedSearch]) -> Table:
    records = (
        {
            "First run": (row.first_run, TEXT),
            "Analysis": (row.name, TEXT),
            "Seed": (row.seed, "{}".format),
            "Recipes": (row.recipes, WHOLE),
            "Best (%)": in_percent(row.best_rate),
            "Held-out (%)": in_percent(row.held_out_rate),
            "p": (row.p_value, p_text),
        }
        for row in tried
    )
    note = "No p allows for the searches of other runs. If you report the best, say so."
    return table_of("searches", "Every search run into this folder", note, records)


def inputs(run: RunRecord) -> Table:
    rows = [(path, file.bytes, file.sha256) for path, file in run.inputs.items()]
    return Table("inputs", "Input files", "", {"File": TEXT, "Bytes": WHOLE, "SHA-256": TEXT}, rows)


def _name(result: Result) -> str:
    name = (
        f"{result.name} (mean over partitions)" if result.partitions_are_headline else result.name
    )
    return f"{name} (confounded)" if result.confounded else name

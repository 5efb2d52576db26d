"""Tables of one analysis."""

from collections import Counter
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR

from brainrec.report.plot_classes import confusions
from brainrec.report.saved import Saved
from brainrec.report.table import TEXT, WHOLE, Table, in_percent, table_of
from brainrec.report.wording import control_name, from_log, joined, recipe_text
from brainrec.wording import p_text, percent

_CLASSES_SHOWN = 12


def grids(analysis: Saved) -> Table:
    records = (
        {
            "Best recipe": (recipe_text(outcome["best"]), TEXT),
            "Recipes": (outcome["recipes"], WHOLE),
            "Best (%)": in_percent(outcome["best"]["rate"]),
            "Held-out (%)": in_percent(outcome["held_out"]["rate"], analysis["chance"]),
            "95% from": in_percent(outcome["held_out"]["low"], rounding=ROUND_FLOOR),
            "95% to": in_percent(outcome["held_out"]["high"], rounding=ROUND_CEILING),
        }
        for outcome in analysis["by_grid"]
    )
    note = "Each grid as if it had been searched alone. The p-value covers them all."
    return table_of("grids", "The grids", note, records)


def sensors(rates: Mapping[str, float]) -> Table:
    records = ({"Sensor": (name, TEXT), "Best (%)": in_percent(rates[name])} for name in rates)
    note = "Each sensor's best rate, which is optimistic."
    return table_of("sensors", "The sensors", note, records, open_rows=5)


def evidence(analysis: Saved) -> Table:
    rows: list[tuple[str, str | None, str]] = []
    once = analysis["confirmation"]
    if test := analysis["permutation"]:
        rows.append(("Permutation test", p_text(test["p_value"]), test["hypothesis"]))
    if bound := analysis["bound"]:
        meaning = "An upper limit on that p, however the recipes depend on each other."
        rows.append(("Proven bound", f"≤ {from_log(bound['log10_p'], up=True)}", meaning))
    if once["p_value"] is not None and analysis["recipes"] > 1:
        meaning = (
            f"A recipe chosen on other test samples ({recipe_text(once['recipe'])}) recognised"
            f" {once['correct']:,} of {once['tests']:,} untouched ones ({percent(once['rate'])})."
        )
        rows.append(("Confirmation", p_text(once["p_value"]), meaning))
    log10_p = analysis["extreme"]["log10_p"]
    meaning = "Suppes's test, which takes the recipes for independent guessers."
    if log10_p is None:
        meaning += " It gives no p here, as the test samples are not independent."
    rows.append(
        ("Extreme statistic", None if log10_p is None else from_log(log10_p, up=True), meaning)
    )
    if (beta := analysis["beta"]) and beta["log10_p"] is not None:
        meaning = "An extrapolation of the permutations' tail. It can understate p many times over."
        rows.append(("Beta fit", from_log(beta["log10_p"], up=True), meaning))
    columns = {"Test": TEXT, "p": "{}".format, "What it is": TEXT}
    return Table("tests", "The tests", "", columns, rows)


def controls(analysis: Saved) -> Table:
    rows = [(control_name(c["name"]).capitalize(), c["finding"]) for c in analysis["controls"]]
    return Table("controls", "The controls", "", {"Control": TEXT, "Finding": TEXT}, rows)


def classes(analysis: Saved) -> Table:
    """The most often mistaken first."""
    names = [*analysis["class_names"], "(a tie)"]
    answers = [Counter[int]() for _ in analysis["class_names"]]
    for (true, answer), count in confusions(analysis).items():
        answers[true][answer] = count

    def row(true: int) -> tuple[object, ...]:
        wrong = [(answer, n) for answer, n in answers[true].most_common() if answer != true]
        rival, times = (names[wrong[0][0]], wrong[0][1]) if wrong else (None, None)
        return true + 1, names[true], answers[true][true], answers[true].total(), rival, times

    order = sorted(range(len(answers)), key=lambda k: answers[k][k] - answers[k].total())
    columns = {"No.": WHOLE, "Class": TEXT, "Correct": WHOLE, "Of": WHOLE}
    columns |= {"Most often taken for": TEXT, "Times": WHOLE}
    note = "Under the best recipe, the most often mistaken first."
    return Table("classes", "The classes", note, columns, [*map(row, order)], _CLASSES_SHOWN)


def account(analysis: Saved) -> Table:
    """Every trial that the files hold stands in exactly one row."""
    split, fates = analysis["split"], Counter[str]()
    for row in analysis["account"]:
        fates[row["fate"]] += row["trials"]
    kept = fates.pop("kept", analysis["trials"])
    used = split["prototype_trials"] + split["test_trials"]
    rows = [
        ("In a prototype", split["prototype_trials"]),
        ("In a test sample", split["test_trials"]),
        ("Read, but in no average", kept - used),
        *((f"Not read: {fate}", trials) for fate, trials in fates.most_common()),
        ("All", kept + fates.total()),
    ]
    note = "The analysis's trials.csv, under tables/, lists them by file and class."
    if split["left_out"]:
        note += f" Classes left out: {joined(split['left_out'])}."
    return Table(
        "account", "What became of every trial", note, {"Fate": TEXT, "Trials": WHOLE}, rows
    )


def partitions(found: Saved) -> Table:
    records = (
        {
            "Prototypes": (", ".join(one["prototypes"]), TEXT),
            "Test samples": (", ".join(one["tests"]), TEXT),
            "Best (%)": in_percent(one["rate"]),
            "Held-out (%)": in_percent(one["held_out_rate"]),
            "Corrected p": (one["corrected_p"], p_text),
        }
        for one in sorted(found["each"], key=lambda one: -one["rate"])
    )
    return table_of("partitions", "The partitions", found["best_note"], records, open_rows=10)

"""Tables that compare a run's analyses, or say where they came from."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any

from brainrec.report.saved import Saved
from brainrec.report.table import ONE_PLACE, TEXT, TWO_PLACES, WHOLE, Table, in_percent, table_of
from brainrec.report.wording import control_name, joined, recipe_text
from brainrec.study.saving.tables import by_halves, failed_controls
from brainrec.wording import p_text


def overview(analyses: Sequence[Saved], anchors: Mapping[str, str]) -> Table:
    def record(analysis: Saved) -> dict[str, Any]:
        test, held_out = analysis["permutation"] or {}, analysis["held_out"]
        failed = [control_name(control["name"]) for control in failed_controls(analysis)]
        return {
            "Analysis": (_name(analysis, halves="mean over partitions"), TEXT),
            "Held-out (%)": in_percent(held_out["rate"], analysis["chance"]),
            "95% from": in_percent(held_out["low"], rounding=ROUND_FLOOR),
            "95% to": in_percent(held_out["high"], rounding=ROUND_CEILING),
            "Best (%)": in_percent(analysis["best"]["rate"]),
            "Chance (%)": in_percent(analysis["chance"], analysis["held_out"]["rate"]),
            "p": (test.get("p_value"), p_text),
            "Holm's p": (test.get("p_holm"), p_text),
            "Best recipe": (None if by_halves(analysis) else recipe_text(analysis["best"]), TEXT),
            "Failed controls": (joined(failed) or None, TEXT),
        }

    note = "p is corrected for the search. Quote Holm's p when you single one analysis out."
    links = [anchors.get(analysis["name"]) for analysis in analyses]
    return table_of("overview", "Each analysis", note, map(record, analyses), links=links)


def recognition_rates(analyses: Sequence[Saved]) -> Table:
    def record(analysis: Saved) -> dict[str, Any]:
        test, correct = analysis["permutation"] or {}, analysis["best"]["correct"]
        extreme = analysis["extreme"]
        return {
            "Analysis": (_name(analysis), TEXT),
            "Successes": (correct, WHOLE),
            "Of": (analysis["tests"], WHOLE),
            "Chance (%)": in_percent(analysis["chance"], analysis["held_out"]["rate"]),
            "Best (%)": in_percent(analysis["best"]["rate"]),
            "Held-out (%)": in_percent(analysis["held_out"]["rate"], analysis["chance"]),
            "r": (analysis["recipes"], WHOLE),
            "μ": (extreme["mean"], TWO_PLACES),
            "m": (test.get("mean"), TWO_PLACES),
            "σ": (extreme["sd"], TWO_PLACES),
            "s": (test.get("sd"), TWO_PLACES),
            "#σ": (extreme["z"], ONE_PLACE),
            "#s": ((correct - test["mean"]) / test["sd"] if test.get("sd") else None, ONE_PLACE),
            "log₁₀ p, extreme": (extreme["log10_p"], ONE_PLACE),
            "p, permutation": (test.get("p_value"), p_text),
        }

    note = (
        "In the form of Suppes's Table 1. r recipes were searched. μ and σ are the mean and SD of"
        " the extreme statistic, the best count of r independent guessers; m and s are those of the"
        " permutations. #σ and #s say how many SDs the successes lie above each. Report the"
        " permutation p."
    )
    return table_of("table-1", "Recognition rates", note, map(record, analyses))


def transfer(analyses: Sequence[Saved]) -> Table | None:
    """Only where prototypes cross to other subjects or conditions, or trials were censored."""

    def crosses(analysis: Saved) -> bool:
        return analysis["split"]["kind"].startswith("across")

    def record(analysis: Saved) -> dict[str, Any]:
        split, test = analysis["settings"]["split"], analysis["permutation"] or {}
        extreme = analysis["extreme"]
        return {
            "Analysis": (_name(analysis), TEXT),
            "Prototypes": (joined(split["prototypes"] or [], 6) or None, TEXT),
            "Test samples": (joined(split["tests"] or [], 6) or None, TEXT),
            "Censored at (SD)": (analysis["best"]["max_sd"], "{:g}".format),
            "R": (analysis["best"]["correct"], WHOLE),
            "Of": (analysis["tests"], WHOLE),
            "Held-out (%)": in_percent(analysis["held_out"]["rate"], analysis["chance"]),
            "μ": (extreme["mean"], TWO_PLACES),
            "σ": (extreme["sd"], TWO_PLACES),
            "#σ": (extreme["z"], ONE_PLACE),
            "p, permutation": (test.get("p_value"), p_text),
            "Holm's p": (test.get("p_holm") if len(analyses) > 1 else None, p_text),
        }

    if not any(crosses(a) or any(grid["max_sd"] for grid in a["grids"]) for a in analyses):
        return None
    note = (
        "In the form of Suppes's Table 2. R is the best number correct. μ and σ belong to the"
        " extreme statistic, which counts every censoring limit tried as more recipes."
    )
    return table_of("table-2", "Transfer and censoring", note, map(record, analyses))


def searches_tried(tried: Sequence[Saved]) -> Table:
    records = (
        {
            "First run": (row["first_run"], TEXT),
            "Analysis": (row["name"], TEXT),
            "Seed": (row["seed"], "{}".format),
            "Recipes": (row["recipes"], WHOLE),
            "Best (%)": in_percent(row["best_rate"]),
            "Held-out (%)": in_percent(row["held_out_rate"]),
            "p": (row["p_value"], p_text),
        }
        for row in tried
    )
    note = "No p allows for the searches of other runs. If you report the best, say so."
    return table_of("searches", "Every search run into this folder", note, records)


def inputs(files: Mapping[str, Saved]) -> Table:
    rows = [(path, file["bytes"], file["sha256"]) for path, file in files.items()]
    return Table("inputs", "Input files", "", {"File": TEXT, "Bytes": WHOLE, "SHA-256": TEXT}, rows)


def _name(analysis: Saved, halves: str = "one half against the other") -> str:
    name = analysis["name"] + f" ({halves})" * by_halves(analysis)
    return name + " (confounded)" * bool(analysis["confounded"])

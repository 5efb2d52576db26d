"""The first screen: what was found, in plain sentences."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR

from brainrec.report.saved import Saved
from brainrec.report.wording import MISSING, control_name, counted, from_log, joined, recipe_text
from brainrec.stats.permutation import LEVEL
from brainrec.study.saving.tables import by_halves, failed_controls
from brainrec.wording import interval, p_text, percent

CONFOUNDED = "The design is confounded, so these figures do not show recognition."
NOT_TESTED = "No permutation test was run, so luck has not been ruled out."


@dataclass(frozen=True)
class Fact:
    """`key` is the figure's place in results.json."""

    key: str
    label: str
    value: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Answer:
    verdict: str
    facts: Sequence[Fact] = ()
    text: str = ""
    warnings: Sequence[str] = ()
    notices: Sequence[str] = ()


def corrected_p(analysis: Saved) -> float | None:
    """For the search and, in a run of several analyses, for their number."""
    test = analysis["permutation"]
    return test.get("p_holm", test["p_value"]) if test else None


def significant(analysis: Saved) -> bool:
    p_value = corrected_p(analysis)
    return p_value is not None and p_value <= LEVEL


def answer_of(analysis: Saved, *, among: int = 1) -> Answer:
    """`among` is the number of analyses in the run that have a p-value."""
    if by_halves(analysis):
        return _partitions_answer(analysis, among)
    return Answer(
        verdict=_verdict(analysis, among),
        facts=list(_facts(analysis, among)),
        text=" ".join([*_sentences(analysis), *_controls(analysis)]),
        warnings=list(_warnings(analysis)),
        notices=analysis["notices"],
    )


def as_reported(analysis: Saved) -> Saved:
    """For comparison with others: where the partitions are the result, with their figures."""
    if not by_halves(analysis):
        return analysis
    found = analysis["partitions"]
    return {
        **analysis,
        "held_out": {"rate": found["mean_held_out_rate"], "low": None, "high": None},
        "best": {**analysis["best"], "rate": found["mean_rate"]},
        "permutation": {key: found[key] for key in ("p_value", "p_holm")},
        "chance": found["chance"],
        "confounded": found["confounded"] or analysis["confounded"],
    }


def partitions_text(found: Saved) -> str:
    rate, chance = found["mean_held_out_rate"], found["chance"]
    return (
        f"Over {counted(len(found['each']), 'partition')} of the subjects, the mean held-out rate"
        f" was {percent(rate, chance)} (chance {percent(chance, rate)};"
        f" p = {p_text(found['p_value'])} for all together)."
    )


def _partitions_answer(analysis: Saved, among: int) -> Answer:
    found, reported = analysis["partitions"], as_reported(analysis)
    rows: list[tuple[str, str, Callable[[float], str], str]] = [
        ("mean_held_out_rate", "Held-out rate", percent, "mean over partitions"),
        ("mean_rate", "Best rate", percent, "mean over partitions"),
        ("chance", "Chance", percent, counted(analysis["classes"], "class", "classes")),
        ("p_value", "Permutation p", p_text, f"one test of {len(found['each']):,} partitions"),
        *[("p_holm", "Holm's p", p_text, f"corrected for {among:,} analyses too")] * (among > 1),
    ]
    return Answer(
        verdict=_verdict(reported, among),
        facts=[
            Fact(f"partitions.{key}", label, form(found[key]), detail)
            for key, label, form, detail in rows
        ],
        text=f"{partitions_text(found)} After correction for their number,"
        f" {found['significant']:,} of them reached p ≤ {LEVEL}.",
        warnings=list(_warnings(reported)),
        notices=analysis["notices"],
    )


def _verdict(analysis: Saved, among: int) -> str:
    test, classes = analysis["permutation"], f"The {analysis['classes']:,} classes"
    if analysis["confounded"]:
        return CONFOUNDED
    if not test:
        return NOT_TESTED
    if test.get("smallest_p", 0) > LEVEL:
        return "This design is too small to tell recognition from luck."
    if test["p_value"] > LEVEL:
        return f"{classes} were not recognised better than luck allows."
    if not significant(analysis):
        return f"Significant alone, but not after allowing for all {among:,} analyses."
    if failed := failed_controls(analysis):
        return f"{classes} were told apart, but {counted(len(failed), 'control')} failed."
    return f"{classes} were recognised better than luck allows."


def _facts(analysis: Saved, among: int) -> Iterator[Fact]:
    best, held_out, test = analysis["best"], analysis["held_out"], analysis["permutation"]
    searched, chance = analysis["recipes"] > 1, analysis["chance"]
    detail = f"95% interval {interval(held_out['low'], held_out['high'])}"
    yield Fact("held_out.rate", "Held-out rate", percent(held_out["rate"], chance), detail)
    detail = f"{best['correct']:,} of {analysis['tests']:,}{'; optimistic' * searched}"
    yield Fact("best.rate", "Best rate", percent(best["rate"], chance), detail)
    detail = counted(analysis["classes"], "class", "classes")
    yield Fact("chance", "Chance", percent(chance, held_out["rate"]), detail)
    if not test:
        yield Fact("permutation", "Permutation p", MISSING, "not computed")
        return
    recipes = f"{analysis['recipes']:,} recipes"
    detail = f"corrected for {recipes}" if searched else "one recipe, so no search"
    yield Fact("permutation.p_value", "Permutation p", p_text(test["p_value"]), detail)
    if among > 1:
        detail = f"corrected for {among:,} analyses too"
        yield Fact("permutation.p_holm", "Holm's p", p_text(test["p_holm"]), detail)


def _sentences(analysis: Saved) -> Iterator[str]:
    best, test, tests = analysis["best"], analysis["permutation"], analysis["tests"]
    score = f"recognised {best['correct']:,} of {counted(tests, 'test sample')}"
    if analysis["recipes"] == 1:
        yield f"The one recipe ({recipe_text(best)}) {score}."
    else:
        tied = f", as did {counted(best['tied'] - 1, 'other')}" if best["tied"] > 1 else ""
        yield f"The best of {analysis['recipes']:,} recipes ({recipe_text(best)}) {score}{tied}."
        yield "The held-out rate is measured on test samples that had no part in that choice."
    if test:
        yield (
            f"With wrong labels the same analysis got {test['mean']:.1f} right on average"
            f" (SD {test['sd']:.1f}, {counted(test['permutations'], 'relabelling')})."
        )
        bound = analysis["bound"] and analysis["bound"]["log10_p"]
        if bound and bound < math.log10(test["smallest_p"]):
            yield f"It is proven that p\N{NBSP}≤\N{NBSP}{from_log(bound, up=True)}."


def _controls(analysis: Saved) -> Iterator[str]:
    """Those that failed have a warning each."""
    for status in ("passed", "undecided", "not made"):
        if names := [
            control_name(c["name"]) for c in analysis["controls"] if c["status"] == status
        ]:
            yield f"Controls {status}: {joined(names)}."


def _warnings(analysis: Saved) -> Iterator[str]:
    if analysis["confounded"]:
        yield f"Confounded: {analysis['confounded']}"
    for control in failed_controls(analysis):
        yield f"Control “{control_name(control['name'])}”. {control['finding']}"


def group_answer(group: Saved, members: Sequence[Saved]) -> Answer:
    mean, share = group["mean_test"], group["prevalence"]
    found = sum(map(significant, members))
    own = f"{found:,} of {len(members):,} subjects {'is' if found == 1 else 'are'} significant"
    verdict = f"{own} after correction."
    if mean:
        side = "above" if mean["t"] > 0 else "below"
        where = side if mean["p_value"] <= LEVEL else "not reliably different from"
        verdict = f"The group's mean rate is {where} chance, and {verdict}"
    verdict += _failures(members)
    if group["confounded"]:
        verdict = CONFOUNDED
    rate, chance = group["mean_rate"], group["mean_chance"]
    facts = [
        Fact("mean_rate", "Mean held-out rate", percent(rate, chance), _range(members)),
        Fact("mean_chance", "Chance", percent(chance, rate), "mean over subjects"),
    ]
    if mean:
        detail = f"p = {p_text(mean['p_value'])}, {mean['degrees_of_freedom']} degrees of freedom"
        t = f"{mean['standardized_t']:.2f}"
        facts.append(Fact("mean_test.standardized_t", "Weir's standardized t", t, detail))
    detail = f"95% interval {interval(share['low'], share['high'])}"
    facts.append(Fact("prevalence.estimate", "Prevalence", percent(share["estimate"]), detail))
    text = (
        f"Each subject was analysed alone, and {share['significant']:,} reached p ≤"
        f" {share['alpha']:g} before correction for their number. Prevalence is the share of the"
        " population in whom this study would find a true effect: with 95% probability it is at"
        f" least {percent(share['at_least'], rounding=ROUND_FLOOR)}."
    )
    missing = [f"Not in the group, as they failed: {joined(group['missing'])}."]
    warnings = [*_warnings_of_all(members), *missing * bool(group["missing"])]
    return Answer(verdict=verdict, facts=facts, text=text, warnings=warnings)


def overall_answer(analyses: Sequence[Saved]) -> Answer:
    """For analyses that are not one group of subjects."""
    tested = [analysis for analysis in analyses if analysis["permutation"]]
    found = sum(significant(each) and not each["confounded"] for each in tested)
    verdict = f"{found:,} of {len(tested):,} analyses found recognition better than luck allows."
    corrected = " Each p is corrected for its search, and by Holm's method for the others."
    return Answer(
        verdict=verdict + _failures(analyses) if tested else NOT_TESTED,
        text=f"Held-out rates range {_range(analyses)}." + corrected * bool(tested),
        warnings=list(_warnings_of_all(analyses)),
    )


def _failures(analyses: Sequence[Saved]) -> str:
    failed = sum(bool(failed_controls(analysis)) for analysis in analyses)
    return f" A control failed in {failed:,}." if failed else ""


def _range(analyses: Sequence[Saved]) -> str:
    rates = [analysis["held_out"]["rate"] for analysis in analyses]
    return f"from {percent(min(rates))} to {percent(max(rates))}"


def _warnings_of_all(analyses: Sequence[Saved]) -> Iterator[str]:
    if confounded := [analysis["name"] for analysis in analyses if analysis["confounded"]]:
        yield f"Confounded, and so no evidence of recognition: {joined(confounded)}."
    floors = [test.get("smallest_p", 0) for a in analyses if (test := a["permutation"])]
    if floors and min(floors) * len(floors) > LEVEL:
        yield (
            f"No p can fall below {p_text(min(floors))}, so none could survive correction for"
            f" {len(floors):,} analyses. That needs more permutations or more test samples."
        )
    failed: dict[str, list[str]] = {}
    for analysis in analyses:
        for control in failed_controls(analysis):
            failed.setdefault(control["name"], []).append(analysis["name"])
    for name, where in failed.items():
        yield f"The control “{control_name(name)}” failed for {joined(where)}."

"""The first screen: what was found, in plain sentences."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from brainrec.report.saved import Saved
from brainrec.report.wording import (
    ALPHA,
    MISSING,
    control_name,
    counted,
    from_log,
    interval,
    joined,
    p_text,
    percent,
    recipe_text,
)
from brainrec.study.results_tables import failed_controls

CONFOUNDED = "The design is confounded, so these figures do not show recognition."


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
    return p_value is not None and p_value <= ALPHA


def answer_of(analysis: Saved, *, among: int = 1) -> Answer:
    """`among` is the number of analyses in the run that have a p-value."""
    if by_halves(analysis):
        return _partitions_answer(analysis)
    return Answer(
        verdict=_verdict(analysis, among),
        facts=list(_facts(analysis, among)),
        text=" ".join([*_sentences(analysis), *_controls(analysis)]),
        warnings=list(_warnings(analysis)),
        notices=analysis["notices"],
    )


def by_halves(analysis: Saved) -> bool:
    """Whether the partitions are the result, and its own split only illustrates them."""
    return bool(analysis.get("partitions")) and not analysis["settings"]["split"]["prototypes"]


def partitions_text(found: Saved) -> str:
    return (
        f"Over {counted(len(found['each']), 'partition')} of the subjects, the mean held-out rate"
        f" was {percent(found['mean_held_out_rate'])} (chance {percent(found['chance'])};"
        f" p = {p_text(found['p_value'])} for all together)."
    )


def _partitions_answer(analysis: Saved) -> Answer:
    found = analysis["partitions"]
    verdict = "Across subjects, the classes were {}recognised better than luck allows."
    together = f"one test of {counted(len(found['each']), 'partition')}"
    facts = [
        Fact(f"partitions.{key}", label, form(found[key]), detail)
        for key, label, form, detail in (
            ("mean_held_out_rate", "Held-out rate", percent, "mean over partitions"),
            ("mean_rate", "Best rate", percent, "mean over partitions"),
            ("chance", "Chance", percent, counted(analysis["classes"], "class", "classes")),
            ("p_value", "Permutation p", p_text, together),
        )
    ]
    confounded = found["confounded"] or analysis["confounded"]
    return Answer(
        verdict=CONFOUNDED if confounded else verdict.format("not " * (found["p_value"] > ALPHA)),
        facts=facts,
        text=f"{partitions_text(found)} After correction for their number,"
        f" {found['significant']:,} of them reached p ≤ {ALPHA}.",
        warnings=list(_warnings({**analysis, "confounded": confounded})),
        notices=analysis["notices"],
    )


def _verdict(analysis: Saved, among: int) -> str:
    test, classes = analysis["permutation"], f"The {analysis['classes']:,} classes"
    if analysis["confounded"]:
        return CONFOUNDED
    if not test:
        return "No permutation test was run, so luck has not been ruled out."
    if test["smallest_p"] > ALPHA:
        return "This design is too small to tell recognition from luck."
    if test["p_value"] > ALPHA:
        return f"{classes} were not recognised better than luck allows."
    if not significant(analysis):
        return f"Significant alone, but not after allowing for all {among:,} analyses."
    if failed := failed_controls(analysis):
        return f"{classes} were told apart, but {counted(len(failed), 'control')} failed."
    return f"{classes} were recognised better than luck allows."


def _facts(analysis: Saved, among: int) -> Iterator[Fact]:
    best, held_out, test = analysis["best"], analysis["held_out"], analysis["permutation"]
    searched = analysis["recipes"] > 1
    detail = f"95% interval {interval(held_out)}"
    yield Fact("held_out.rate", "Held-out rate", percent(held_out["rate"]), detail)
    detail = f"{best['correct']:,} of {analysis['tests']:,}{'; optimistic' * searched}"
    yield Fact("best.rate", "Best rate", percent(best["rate"]), detail)
    detail = counted(analysis["classes"], "class", "classes")
    yield Fact("chance", "Chance", percent(analysis["chance"]), detail)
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
            yield f"It is proven that p ≤ {from_log(bound, up=True)}."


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
        where = side if mean["p_value"] <= ALPHA else "not reliably different from"
        verdict = f"The group's mean rate is {where} chance, and {verdict}"
    if failed := sum(bool(failed_controls(member)) for member in members):
        verdict += f" A control failed in {failed:,}."
    if group["confounded"]:
        verdict = CONFOUNDED
    facts = [
        Fact("mean_rate", "Mean held-out rate", percent(group["mean_rate"]), _range(members)),
        Fact("mean_chance", "Chance", percent(group["mean_chance"]), "mean over subjects"),
    ]
    if mean:
        detail = f"p = {p_text(mean['p_value'])}, {mean['degrees_of_freedom']} degrees of freedom"
        t = f"{mean['standardized_t']:.2f}"
        facts.append(Fact("mean_test.standardized_t", "Weir's standardized t", t, detail))
    detail = f"95% interval {interval(share)}"
    facts.append(Fact("prevalence.estimate", "Prevalence", percent(share["estimate"]), detail))
    text = (
        f"Each subject was analysed alone, and {share['significant']:,} reached p ≤"
        f" {share['alpha']:g} before correction for their number. Prevalence is the share of the"
        " population in whom this study would find a true effect: with 95% probability it is at"
        f" least {percent(share['at_least'])}."
    )
    missing = [f"Not in the group, as they failed: {joined(group['missing'])}."]
    warnings = [*_warnings_of_all(members), *missing * bool(group["missing"])]
    return Answer(verdict=verdict, facts=facts, text=text, warnings=warnings)


def overall_answer(analyses: Sequence[Saved]) -> Answer:
    """For analyses that are not one group of subjects."""
    tested = [analysis for analysis in analyses if analysis["permutation"]]
    found = sum(significant(each) and not each["confounded"] for each in tested)
    verdict = f"{found:,} of {len(tested):,} analyses found recognition better than luck allows."
    if failed := sum(bool(failed_controls(analysis)) for analysis in analyses):
        verdict += f" A control failed in {failed:,}."
    text = [f"Held-out rates range {_range(analyses)}."]
    if tested:
        text.append("Each p is corrected for its search, and by Holm's method for the others.")
    text += [f"{a['name']}: {partitions_text(a['partitions'])}" for a in analyses if by_halves(a)]
    return Answer(
        verdict=verdict if tested else _verdict(analyses[0], len(analyses)),
        text=" ".join(text),
        warnings=list(_warnings_of_all(analyses)),
    )


def _range(analyses: Sequence[Saved]) -> str:
    rates = [analysis["held_out"]["rate"] for analysis in analyses]
    return f"from {percent(min(rates))} to {percent(max(rates))}"


def _warnings_of_all(analyses: Sequence[Saved]) -> Iterator[str]:
    if confounded := [analysis["name"] for analysis in analyses if analysis["confounded"]]:
        yield f"Confounded, and so no evidence of recognition: {joined(confounded)}."
    failed: dict[str, list[str]] = {}
    for analysis in analyses:
        for control in failed_controls(analysis):
            failed.setdefault(control["name"], []).append(analysis["name"])
    for name, where in failed.items():
        yield f"The control “{control_name(name)}” failed for {joined(where)}."

"""The summary of a whole run: of its one analysis, its group, or its several analyses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brainrec.analyses.group import GroupResult
from brainrec.analyses.result import Result
from brainrec.errors import check_type
from brainrec.pipeline.results import Results
from brainrec.report.headline import (
    CONFOUNDED,
    NOT_TESTED,
    Headline,
    against_chance,
    flags_of,
    headline_partitions,
)
from brainrec.report.summary import (
    Fact,
    Summary,
    analysis_summary,
    beside_name,
    finding,
    partitions_summary,
    refinement_summary,
)
from brainrec.stats.permutation import LEVEL
from brainrec.wording import (
    counted,
    interval,
    joined,
    p_text,
    percent,
    spaced,
)


def summarize(result: Result | Results) -> Summary:
    """Put a result into the words that the terminal, the notebook and the report use.

    Parameters
    ----------
    result : Result or Results
        One analysis, or a whole run. A run of one group of subjects is summarized as that group.

    Returns
    -------
    Summary
        With a ``verdict``, ``facts``, ``sentences``, ``warnings`` and ``notices``.
    """
    if isinstance(result, Results):
        return _run_summary(result)
    check_type("result", result, Result, "Give what analyze, run or load_results returned.")
    return analysis_summary(result)


def group_summary(group: GroupResult, analyses: Sequence[Result]) -> Summary:
    """Of one group of subjects, who are among `analyses`."""
    members = [Headline.of(each) for each in analyses if each.name in group.analyses]
    rate, chance, share = group.mean_rate, group.mean_chance, group.prevalence
    facts = [
        Fact("mean_rate", "Mean held-out rate", percent(rate, chance), _range(members)),
        Fact("mean_chance", "Chance", percent(chance, rate), "mean over subjects"),
    ]
    if test := group.permutation:
        detail = "the group against its own relabellings"
        facts.append(Fact("permutation.p_value", "Permutation p", p_text(test.p_value), detail))
    elif t_test := group.mean_test:
        detail = f"p = {p_text(t_test.p_value)}, {t_test.degrees_of_freedom} degrees of freedom"
        t = f"{t_test.standardized_t:.2f}"
        facts.append(Fact("mean_test.standardized_t", "Weir's standardized t", t, detail))
    warnings = list(_shared_warnings(members))
    if group.missing:
        warnings.append(f"Not in the group, as they failed: {joined(group.missing)}.")
    sentences = [f"Each of {len(members):,} subjects was analysed alone."]
    if doubt := CONFOUNDED if group.confounded else _failed_in(members, "subjects"):
        verdict, recognised = doubt, False
    else:
        found = sum(member.significant for member in members)
        verb = "is" if found == 1 else "are"
        counting = f"{found:,} of {len(members):,} subjects {verb} significant after correction."
        verdict, recognised = _group_verdict(group) or (counting, found > 0)
        if verdict != counting:
            sentences.append(counting)
        sentences.append(
            f"Before correction, {share.significant:,} reached p ≤ {share.alpha:g}. The share of"
            f" the population with a true effect is estimated at {percent(share.estimate)} (95%"
            f" interval {interval(share.low, share.high)})."
        )
    return Summary(
        title=f"Group: {group.name}",
        verdict=verdict,
        recognised=recognised,
        flags=flags_of(members),
        facts=tuple(facts),
        sentences=tuple(sentences),
        warnings=tuple(warnings),
    )


def _group_verdict(group: GroupResult) -> tuple[str, bool] | None:
    """And whether it is a success. Format 1 has only the t-test, and only from five subjects."""
    if not (test := group.permutation or group.mean_test):
        return None
    p, figures = f"p = {p_text(test.p_value)}", against_chance(group.mean_rate, group.mean_chance)
    if group.permutation and group.permutation.smallest_p > LEVEL:
        return f"This group is too small to tell recognition from luck: {p}.", False
    above = test.p_value <= LEVEL and group.mean_rate > group.mean_chance
    where = "above" if above else "not reliably above"
    return f"The group's mean rate is {where} chance: {figures}, {p}.", above


def whole_group(results: Results) -> GroupResult | None:
    """The group that all of a run's analyses belong to, if there is one."""
    return next((g for g in results.groups if len(g.analyses) == len(results.names)), None)


def _run_summary(results: Results) -> Summary:
    analyses, run = results.outlines, results.run
    summary = analysis_summary(analyses[0]) if len(analyses) == 1 else _comparison(results)
    failures = [f"FAILED {each.name}: {each.error}" for each in run.failures]
    notices = list(summary.notices)
    if (earlier := len(results.tried) - len(analyses)) > 0:
        searches = counted(earlier, "other search", "other searches")
        notices.append(
            f"Earlier runs into this folder made {searches}, listed in tables/tried.csv and at the"
            " end of the report. No p allows for them."
        )
    warnings = (*summary.warnings, *failures, *run.notices)
    return replace(summary, warnings=warnings, notices=tuple(notices))


def _comparison(results: Results) -> Summary:
    analyses, beside = results.outlines, {}
    headlines = tuple(Headline.of(each) for each in analyses)
    if group := whole_group(results):
        summary = group_summary(group, analyses)
    else:
        summary = _unrelated_summary(results.run.name, headlines)
        beside = {f"group {g.name}": group_summary(g, analyses) for g in results.groups}
    for each in analyses:
        if each.partitions:
            beside[f"partitions {each.name}"] = partitions_summary(each, each.partitions)
        if each.refinement:
            beside[f"refinement {each.name}"] = refinement_summary(each, each.refinement)
    details = tuple(_shared_details(analyses))
    return replace(summary, details=details, compared=headlines, beside=beside)


def _unrelated_summary(name: str, headlines: Sequence[Headline]) -> Summary:
    """For analyses that are not one group of subjects."""
    tested = [each for each in headlines if each.p_value is not None]
    found = sum(each.recognised for each in tested)
    sentences = [f"Held-out rates range {_range(headlines)}."]
    outcome = NOT_TESTED
    if tested:
        outcome = f"{found:,} of {len(tested):,} analyses found recognition beyond luck."
        sentences.append("Each p is corrected for its search, and by Holm's method for the others.")
    doubt = _failed_in(headlines, "analyses")
    if confounded := sum(bool(each.confounded) for each in headlines):
        doubt = f"The design is confounded in {confounded:,} of {len(headlines):,} analyses."
    if doubt and tested:
        sentences.insert(0, f"Counting none that is confounded or failed a control, {outcome}")
    return Summary(
        title=name,
        verdict=doubt or outcome,
        recognised=found > 0 and not doubt,
        flags=flags_of(headlines),
        sentences=tuple(sentences),
        warnings=tuple(_shared_warnings(headlines)),
    )


def _failed_in(headlines: Sequence[Headline], noun: str) -> str | None:
    if not (failed := sum(bool(each.failed_controls) for each in headlines)):
        return None
    return (
        f"A control failed in {failed:,} of {len(headlines):,} {noun}, so recognition is not"
        " established for them together."
    )


def _range(headlines: Sequence[Headline]) -> str:
    rates = [each.rate for each in headlines]
    return f"from {percent(min(rates))} to {percent(max(rates))}"


def _shared_warnings(headlines: Sequence[Headline]) -> Iterator[str]:
    if confounded := [each.name for each in headlines if each.confounded]:
        yield f"Confounded, and so no evidence of recognition: {joined(confounded)}."
    floors = [each.smallest_p for each in headlines if each.p_value is not None]
    if floors and min(floors) * len(floors) > LEVEL:
        yield (
            f"No p can fall below {p_text(min(floors))}, so none could survive correction for"
            f" {len(floors):,} analyses. That needs more permutations or more test samples."
        )
    failed = defaultdict(list)
    for each in headlines:
        for control in each.failed_controls:
            failed[control.name].append(each.name)
    for name, where in failed.items():
        yield f"The control “{spaced(name)}” failed for {joined(where)}."


def _shared_details(analyses: Sequence[Result]) -> Iterator[tuple[str, str]]:
    """Each statement once, with the analyses that it holds for."""
    holders = defaultdict(list)
    for each in analyses:
        if test := headline_partitions(each) or each.permutation:
            holders["Tested", test.hypothesis].append(each.name)
        if each.confounded:
            holders["Confounded", each.confounded].append(each.name)
        for control in each.failed_controls:
            found = f"{spaced(control.name).capitalize()}. {finding(each, control)}"
            holders["FAILED control", found].append(each.name)
    for (label, text), names in holders.items():
        yield label, text if len(names) == len(analyses) else f"[{'; '.join(names)}] {text}"
    if beside := [each.beside for each in analyses if each.beside]:
        rates = f"held-out rates {_range([Headline.of(each) for each in beside])}"
        yield "Beside", f"For comparison only, {beside_name(beside[0])} gave {rates}."
    yield "Holm's p", "Corrected for the number of analyses. Use it for one picked from the table."
    if notices := sum(len(each.notices) for each in analyses):
        yield "Notes", f"{notices:,} more, in the report and in results.json."

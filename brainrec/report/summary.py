"""What was found, worded once for the terminal, the notebook and the page.

`Headline` says which figures stand for an analysis, and `Summary` puts them into words. Nothing
here imports Matplotlib or Jinja, so that printing a result is quick.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import NamedTuple

from brainrec.analyses.group import GroupResult
from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import (
    Best,
    Control,
    Measures,
    Partition,
    Partitions,
    Refinement,
)
from brainrec.errors import check_type
from brainrec.pipeline.results import Results
from brainrec.stats.permutation import LEVEL
from brainrec.wording import (
    MISSING,
    counted,
    fixed_percent,
    interval,
    joined,
    p_text,
    percent,
    spaced,
    typeset_log10,
)

CONFOUNDED = "The design is confounded, so these figures do not show recognition."
NOT_TESTED = "No permutation test was run, so luck has not been ruled out."
ONE_PARTITION = "These are the figures of one partition, not of the result."
COLUMNS = "Analysis", "Held-out", "Best", "Chance", "p", "Holm's p", "Best sensor"


def headline_partitions(result: Result) -> Partitions | None:
    """Its partitions, if they are the result. Its own figures are then of just one of them."""
    return result.partitions if result.partitions_are_headline else None


@dataclass(frozen=True, kw_only=True)
class Headline:
    """The figures that stand for one analysis.

    A mean over partitions has no interval or recipe, and cross-validation has no best rate.
    """

    name: str
    rate: float
    low: float | None = None
    high: float | None = None
    best_rate: float | None = None
    best: Best | None = None
    chance: float
    p_value: float | None
    p_holm: float | None
    smallest_p: float = 0
    confounded: str | None
    failed_controls: tuple[Control, ...]

    @classmethod
    def of(cls, result: Result) -> Headline:
        if partitions := headline_partitions(result):
            return cls.of_partitions(result, partitions)
        return cls.of_split(result)

    @classmethod
    def of_split(cls, result: Result) -> Headline:
        test = result.permutation
        best = None if result.split.cross_validated else result.own_best
        return cls(
            name=result.name,
            rate=result.held_out.rate,
            low=result.held_out.low,
            high=result.held_out.high,
            best_rate=best.rate if best else None,
            best=best,
            chance=result.chance,
            p_value=test.p_value if test else None,
            p_holm=test.p_holm if test else None,
            smallest_p=test.smallest_p if test else 0,
            confounded=result.confounded,
            failed_controls=result.failed_controls,
        )

    @classmethod
    def of_partitions(cls, result: Result, partitions: Partitions) -> Headline:
        return cls(
            name=result.name,
            rate=partitions.mean_held_out_rate,
            best_rate=partitions.mean_rate,
            chance=partitions.chance,
            p_value=partitions.p_value,
            p_holm=partitions.p_holm,
            smallest_p=partitions.permutation.smallest_p if partitions.permutation else 0,
            confounded=partitions.confounded or result.confounded,
            failed_controls=result.failed_controls,
        )

    @property
    def significant(self) -> bool:
        """After correction for the search, and for the run's other analyses."""
        return self.p_holm is not None and self.p_holm <= LEVEL

    @property
    def recognised(self) -> bool:
        return self.significant and not (self.confounded or self.failed_controls)

    def row(self) -> tuple[str, ...]:
        """Its cells under `COLUMNS`."""
        sensor = self.best.sensor if self.best else MISSING
        return (
            f"{self.name}  {_flags([self])}".rstrip(),
            fixed_percent(self.rate, self.chance),
            MISSING if self.best_rate is None else fixed_percent(self.best_rate, self.chance),
            fixed_percent(self.chance, self.rate),
            *(MISSING if p is None else p_text(p) for p in (self.p_value, self.p_holm)),
            "(mean over partitions)" if self.low is None else sensor,
        )


class Fact(NamedTuple):
    """One figure as it is shown. `key` is its place in results.json."""

    key: str
    label: str
    value: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A result in words. The terminal, the notebook and the page all show this.

    Attributes
    ----------
    title : str
    verdict : str
        What may be concluded, in a sentence or two.
    recognised : bool
        Whether the verdict is a success. It never is after a null, a confounded design or a
        failed control.
    flags : str
        "CONFOUNDED", "FAILED CONTROL: eyes", both, or empty.
    facts : tuple of Fact
        The main figures, each with a ``label``, its rounded ``value``, a ``detail``, and its
        ``key`` in results.json.
    sentences : tuple of str
        What lies behind the figures.
    warnings : tuple of str
        Reasons to doubt them.
    notices : tuple of str
        What else to know before reporting them.
    details : tuple of (str, str)
        Labelled lines on the hypothesis, the controls and the data. The page has tables of these.
    compared : tuple of Headline
        In a run of several analyses, the figures of each.
    beside : dict of str to Summary
        Further results, such as "beside", "partitions" and "refinement", or a run's groups.
    """

    title: str
    verdict: str
    recognised: bool = False
    flags: str = ""
    facts: tuple[Fact, ...] = ()
    sentences: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    details: tuple[tuple[str, str], ...] = ()
    compared: tuple[Headline, ...] = ()
    beside: Mapping[str, Summary] = field(default_factory=dict)

    def rows(self) -> list[tuple[str, str]]:
        """The facts, sentences, details and notices, as (label, text)."""
        rows = [(fact.label, f"{fact.value} ({fact.detail})") for fact in self.facts]
        if self.sentences:
            rows.append(("In words", " ".join(self.sentences)))
        return [*rows, *self.details, *(("Note", notice) for notice in self.notices)]

    def comparison(self) -> list[tuple[str, ...]]:
        """`compared` as a table with its headings, without the columns that nothing fills."""
        columns = zip(COLUMNS, *(each.row() for each in self.compared), strict=True)
        return list(zip(*(c for c in columns if set(c[1:]) != {MISSING}), strict=True))

    def __str__(self) -> str:
        lines = [f"{self.title}: {self.verdict}"]
        lines += [f"  Warning: {warning}" for warning in self.warnings]
        lines += [f"  {label}: {text}" for label, text in self.rows()]
        lines += [f"  {' | '.join(row)}" for row in self.comparison() if self.compared]
        return "\n\n".join(["\n".join(lines), *map(str, self.beside.values())])

    def html(self) -> str:
        """A fragment of HTML for a notebook, in which users' text stays text."""
        parts = [f"<p><b>{escape(self.title)}: {escape(self.verdict)}</b></p>"]
        parts += [f"<p><b>Warning.</b> {escape(warning)}</p>" for warning in self.warnings]
        parts.append(_html_table(self.rows()))
        if self.compared:
            parts.append(_html_table(self.comparison()))
        parts += [other.html() for other in self.beside.values()]
        # Notebooks set text between dollar signs as mathematics, except within these classes.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    _repr_html_ = html


def _html_table(rows: Sequence[Sequence[str]]) -> str:
    lines = []
    for label, *cells in rows:
        texts = "".join(f'<td style="text-align: left">{escape(cell)}</td>' for cell in cells)
        lines.append(f"<tr><th>{escape(label)}</th>{texts}</tr>")
    return f"<table>{''.join(lines)}</table>"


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
    beside = {}
    if partitions := headline_partitions(result):
        summary = _partitions_summary(result, partitions)
        summary = replace(
            summary,
            sentences=(*summary.sentences, *_controls(result)),
            details=(*summary.details, *_control_details(result)),
        )
    else:
        summary = _split_summary(result)
        if result.partitions:
            beside["partitions"] = _partitions_summary(result, result.partitions)
    if result.beside:
        beside["beside"] = _beside_summary(result, result.beside)
    if result.refinement:
        beside["refinement"] = _refinement_summary(result, result.refinement)
    return replace(summary, beside=beside)


# One analysis.


def _judged(headline: Headline, result: Result) -> Summary:
    """The verdict on these figures, and the reasons to doubt it."""
    warnings = [f"Confounded: {headline.confounded}"] if headline.confounded else []
    warnings += [
        f"Control “{spaced(c.name)}”. {finding(result, c)}" for c in headline.failed_controls
    ]
    return Summary(
        title=headline.name,
        verdict=_verdict(headline, result.classes),
        recognised=headline.recognised,
        flags=_flags([headline]),
        warnings=tuple(warnings),
    )


def _verdict(headline: Headline, classes: int) -> str:
    if headline.confounded:
        return CONFOUNDED
    if headline.p_value is None:
        return NOT_TESTED
    p = f"p = {p_text(headline.p_value)}"
    if headline.smallest_p > LEVEL:
        return (
            f"This design is too small to tell recognition from luck: {p}, and no outcome could"
            f" have given less than {p_text(headline.smallest_p)}."
        )
    figures = _against(headline.rate, headline.chance)
    if headline.p_value > LEVEL:
        return (
            f"The {classes:,} classes were not recognised better than luck allows: {figures}, {p}."
        )
    if headline.p_holm and headline.p_holm > headline.p_value:
        p = f"Holm's p = {p_text(headline.p_holm)}"
    if not headline.significant:
        return f"Significant alone, but not after allowing for the run's other analyses: {p}."
    if headline.failed_controls:
        failed = counted(len(headline.failed_controls), "control")
        return f"Recognition is not established: the classes differ, but {failed} failed."
    return f"The {classes:,} classes were recognised better than luck allows: {figures}, {p}."


def _against(rate: float, chance: float) -> str:
    return f"{percent(rate, chance)} correct where chance is {percent(chance, rate)}"


def _flags(headlines: Sequence[Headline]) -> str:
    flags = ["CONFOUNDED"] if any(each.confounded for each in headlines) else []
    if failed := dict.fromkeys(c.name for each in headlines for c in each.failed_controls):
        flags.append(f"FAILED CONTROL: {', '.join(failed)}")
    return "; ".join(flags)


def _p_facts(headline: Headline, key: str, detail: str) -> Iterator[Fact]:
    if headline.p_value is None:
        yield Fact(key, "Permutation p", MISSING, "not computed")
        return
    yield Fact(f"{key}.p_value", "Permutation p", p_text(headline.p_value), detail)
    if headline.p_holm and headline.p_holm > headline.p_value:
        detail = "corrected for the run's other analyses too"
        yield Fact(f"{key}.p_holm", "Holm's p", p_text(headline.p_holm), detail)


def _split_summary(result: Result) -> Summary:
    headline = Headline.of_split(result)
    held_out, chance = result.held_out, result.chance
    within = f"95% interval {interval(held_out.low, held_out.high)}"
    if result.split.cross_validated:
        tested, sentences = "from a forward chain of the folds", list(_fold_sentences(result))
    else:
        tested, sentences = "one recipe, so no search", list(_search_sentences(result))
        if result.recipes > 1:
            tested = f"corrected for {result.recipes:,} recipes"
    facts = (
        Fact("held_out.rate", "Held-out rate", percent(held_out.rate, chance), within),
        Fact("chance", "Chance", percent(chance, held_out.rate), f"{result.classes:,} classes"),
        *_p_facts(headline, "permutation", tested),
        *_timing_facts(result),
    )
    return replace(
        _judged(headline, result),
        facts=facts,
        sentences=(*sentences, *_null_sentences(result), *_controls(result)),
        notices=result.notices,
        details=tuple(_details(result)),
    )


def _timing_facts(result: Result) -> Iterator[Fact]:
    if result.features:
        rate = percent(result.features.timing_only.rate, result.chance)
        yield Fact("features.timing_only.rate", "Timing alone", rate, "lengths and word onsets")


def _fold_sentences(result: Result) -> Iterator[str]:
    yield (
        f"Each of {counted(result.tests, 'trial')} was tested once, by a decoder that had not"
        " learnt from it. The rate is the mean of the classes' rates."
    )
    if result.recipes > 1:
        yield f"Each fold chose among {result.recipes:,} recipes on its own training trials."
        yield f"In hindsight, the best over all folds was this one: {result.own_best}."


def measure_rows(measures: Measures) -> list[tuple[str, str, str]]:
    """Each measure's name, value and chance. With two classes, ranks only repeat the rate."""
    if measures.auc:
        return [("AUC", f"{measures.auc.value:.3f}", f"{measures.auc.chance:g}")]
    rank = measures.mean_rank
    shares = {f"Top {k}": share for k, share in measures.top_k.items()}
    shares["Pairwise"] = measures.pairwise
    return [
        ("Mean rank", f"{rank.value:,.2f}", f"{rank.chance:,.2f}"),
        *((k, percent(m.value, m.chance), percent(m.chance, m.value)) for k, m in shares.items()),
    ]


def _search_sentences(result: Result) -> Iterator[str]:
    best = result.own_best
    score = f"recognised {best.correct:,} of {counted(result.tests, 'test sample')}"
    if result.recipes == 1:
        yield f"The one recipe ({best}) {score}."
        return
    tied = f", as did {counted(best.tied - 1, 'other')}" if best.tied > 1 else ""
    yield f"The best of {result.recipes:,} recipes ({best}) {score}{tied}."
    yield (
        f"That best rate, {percent(best.rate, result.chance)}, is optimistic. The held-out rate"
        " is from test samples that had no part in the choice."
    )


def _null_sentences(result: Result) -> Iterator[str]:
    if not (test := result.permutation):
        return
    relabellings = counted(test.permutations, "relabelling")
    if test.statistic == "margin":
        yield f"The null rests on {'all ' if test.exhaustive else ''}{relabellings}."
        return
    yield (
        f"With wrong labels the same analysis got {test.mean:.1f} right on average"
        f" (SD {test.sd:.1f}, {'all ' if test.exhaustive else ''}{relabellings})."
    )
    if result.bound and result.bound.log10_p < math.log10(test.smallest_p):
        yield f"It is proven that p\N{NBSP}≤\N{NBSP}{typeset_log10(result.bound.log10_p, up=True)}."


def _controls(result: Result) -> Iterator[str]:
    """Those that failed have a warning each."""
    for status in ("passed", "undecided", "not made"):
        if names := [spaced(each.name) for each in result.controls if each.status == status]:
            yield f"Controls {status}: {joined(names)}."


def finding(result: Result, control: Control) -> str:
    """Under partitions, it says so if the control was made on only one of them."""
    if result.partitions_are_headline and control.probe and not control.probe.partitions:
        return f"{control.finding} {ONE_PARTITION}"
    return control.finding


def _control_details(result: Result) -> Iterator[tuple[str, str]]:
    for control in result.controls:
        if not control.failed:
            yield "Control", f"{spaced(control.name).capitalize()}. {finding(result, control)}"


def _details(result: Result) -> Iterator[tuple[str, str]]:
    if result.measures:
        rows = measure_rows(result.measures)
        yield "Measures", "; ".join(f"{name} {value} (chance {by})" for name, value, by in rows)
    if len(result.by_grid) > 1:
        for number, own in enumerate(result.by_grid, start=1):
            rates = f"held-out {percent(own.held_out.rate)}, best {percent(own.best.rate)}"
            yield f"Decoder {number}", f"{counted(own.recipes, 'recipe')}: {rates} ({own.best})"
    if result.permutation:
        yield "Tested", result.permutation.hypothesis
    if frozen := (result.settings or {}).get("confirm"):
        yield "Frozen", f"The recipe was chosen in {frozen['results']}."
    yield from _control_details(result)
    data = f"{result.trials:,} trials of {result.classes:,} classes at {result.rate_hz:g} Hz"
    yield "Data", f"{data}; split {spaced(result.split.kind)}, seed {result.seed}"


def _beside_summary(result: Result, beside: Result) -> Summary:
    """It has no verdict of its own, since a second try at significance would need a correction."""
    own, headline = _split_summary(beside), Headline.of(result)
    reported = percent(headline.rate, headline.chance)
    if headline.p_value is not None:
        reported += f" and p = {p_text(headline.p_value)}"
    return replace(
        own,
        title=f"Beside it, {beside_name(beside)}",
        verdict=f"For comparison only. The figures to report are those above, {reported}.",
        recognised=False,
        facts=tuple(fact._replace(key=f"beside.{fact.key}") for fact in own.facts),
        notices=tuple(notice for notice in own.notices if notice not in result.notices),
        details=tuple(row for row in own.details if row[0] == "Measures"),
    )


def beside_name(beside: Result) -> str:
    return "the default analysis" if beside.split.cross_validated else "the paper's search"


def _partitions_summary(result: Result, partitions: Partitions) -> Summary:
    headline = Headline.of_partitions(result, partitions)
    rate, chance, mean = headline.rate, headline.chance, "mean over partitions"
    number = counted(len(partitions.each), "partition")
    if partitions.which == "leave_one_out":
        number, mean = f"{len(partitions.each):,} subjects left out", "mean over subjects"
    facts = (
        Fact("partitions.mean_held_out_rate", "Held-out rate", percent(rate, chance), mean),
        Fact("partitions.chance", "Chance", percent(chance, rate), f"{result.classes:,} classes"),
        *_p_facts(headline, "partitions", f"one test of {number}"),
    )
    rates = [one.held_out_rate for one in partitions.each]
    sentences = (
        f"Of {number}, {partitions.significant:,} reached p ≤ {LEVEL} after correction for their"
        f" number. Their held-out rates range from {percent(min(rates))} to {percent(max(rates))}.",
        partitions.best_note,
    )
    return replace(
        _judged(headline, result),
        title=f"{result.name}: {number} together",
        facts=facts,
        sentences=sentences,
        notices=partitions.notices,
        details=(("Tested", partitions.hypothesis),),
    )


def left_out_summary(result: Result, one: Partition) -> Summary:
    """Of one subject under leave-one-out. The design and controls are those of the whole."""
    headline = replace(
        Headline.of(result),
        name=f"Subject {one.tests[0]}, left out",
        rate=one.held_out_rate,
        chance=one.chance,
        p_value=one.corrected_p,
        p_holm=one.corrected_p,
    )
    rate, chance = percent(one.held_out_rate, one.chance), percent(one.chance, one.held_out_rate)
    facts = (
        Fact("held_out_rate", "Held-out rate", rate, counted(one.test_samples, "test sample")),
        Fact("chance", "Chance", chance, f"{result.classes:,} classes"),
        Fact("corrected_p", "Corrected p", p_text(one.corrected_p), "for the number of subjects"),
    )
    summary = replace(_judged(headline, result), facts=facts, warnings=())
    if not Headline.of(result).recognised:
        verdict = "Recognition was not shown for the subjects together, so none is claimed here."
        return replace(summary, verdict=verdict, recognised=False)
    if headline.significant:
        return summary
    # One subject's few classes may have too few orders for any p to survive the correction.
    return replace(summary, verdict="Taken alone, this subject is not significant.")


def _refinement_summary(result: Result, refined: Refinement) -> Summary:
    best = refined.best
    score = (
        f"After {counted(refined.recipes, 'finer recipe')}, the best ({best}) recognised"
        f" {best.correct:,} of {result.searched.tests:,} ({percent(best.rate)}), where the"
        f" coarse grid's best recognised {refined.coarse.correct:,}."
    )
    if result.partitions_are_headline:
        score += f" {ONE_PARTITION}"
    return Summary(title=f"{result.name}: refined", verdict=refined.note, sentences=(score,))


# Several analyses.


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
    summary = Summary(
        title=f"Group: {group.name}",
        verdict="",
        flags=_flags(members),
        facts=tuple(facts),
        sentences=(f"Each of {len(members):,} subjects was analysed alone.",),
        warnings=tuple(warnings),
    )
    if doubt := CONFOUNDED if group.confounded else _failed_in(members, "subjects"):
        return replace(summary, verdict=doubt)
    found = sum(member.significant for member in members)
    each = f"{found:,} of {len(members):,} subjects {'is' if found == 1 else 'are'} significant"
    each += " after correction."
    prevalence = (
        f"Before correction, {share.significant:,} reached p ≤ {share.alpha:g}. The share of the"
        f" population with a true effect is estimated at {percent(share.estimate)} (95% interval"
        f" {interval(share.low, share.high)})."
    )
    verdict, recognised = _group_verdict(group) or (each, found > 0)
    sentences = *summary.sentences, *([each] if verdict != each else []), prevalence
    return replace(summary, verdict=verdict, recognised=recognised, sentences=sentences)


def _group_verdict(group: GroupResult) -> tuple[str, bool] | None:
    """And whether it is a success. Format 1 has only the t-test, and only from five subjects."""
    if not (test := group.permutation or group.mean_test):
        return None
    p, figures = f"p = {p_text(test.p_value)}", _against(group.mean_rate, group.mean_chance)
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
    summary = summarize(analyses[0]) if len(analyses) == 1 else _comparison(results)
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
            beside[f"partitions {each.name}"] = _partitions_summary(each, each.partitions)
        if each.refinement:
            beside[f"refinement {each.name}"] = _refinement_summary(each, each.refinement)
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
        flags=_flags(headlines),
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

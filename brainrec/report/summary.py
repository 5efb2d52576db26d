"""What an analysis found, worded once for the terminal, the notebook and the page.

Nothing here imports Matplotlib or Jinja, so that printing a result is quick.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import NamedTuple

from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import (
    Control,
    Measures,
    Partition,
    Partitions,
    Refinement,
)
from brainrec.report.headline import COLUMNS, Headline, flags_of, headline_partitions
from brainrec.stats.permutation import LEVEL
from brainrec.wording import (
    MISSING,
    counted,
    interval,
    joined,
    p_text,
    percent,
    spaced,
    typeset_log10,
)

ONE_PARTITION = "These are the figures of one partition, not of the result."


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


def analysis_summary(result: Result) -> Summary:
    beside = {}
    if partitions := headline_partitions(result):
        summary = partitions_summary(result, partitions)
    else:
        summary = _split_summary(result)
        if result.partitions:
            beside["partitions"] = partitions_summary(result, result.partitions)
    if result.beside:
        beside["beside"] = _beside_summary(result, result.beside)
    if result.refinement:
        beside["refinement"] = refinement_summary(result, result.refinement)
    return replace(
        summary,
        sentences=(*summary.sentences, *_controls(result)),
        details=tuple(_details(result)),
        beside=beside,
    )


def _judged(headline: Headline, result: Result) -> Summary:
    """The verdict on these figures, and the reasons to doubt it."""
    warnings = [f"Confounded: {headline.confounded}"] if headline.confounded else []
    warnings += [
        f"Control “{spaced(c.name)}”. {finding(result, c)}" for c in headline.failed_controls
    ]
    return Summary(
        title=headline.name,
        verdict=headline.verdict(result.classes),
        recognised=headline.recognised,
        flags=flags_of([headline]),
        warnings=tuple(warnings),
    )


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
    facts = [
        Fact("held_out.rate", "Held-out rate", percent(held_out.rate, chance), within),
        Fact("chance", "Chance", percent(chance, held_out.rate), f"{result.classes:,} classes"),
        *_p_facts(headline, "permutation", tested),
    ]
    if result.features:
        rate, detail = percent(result.features.timing_only.rate, chance), "lengths and word onsets"
        facts.append(Fact("features.timing_only.rate", "Timing alone", rate, detail))
    return replace(
        _judged(headline, result),
        facts=tuple(facts),
        sentences=(*sentences, *_null_sentences(result)),
        notices=result.notices,
    )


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
    """Under partitions, it says so if the control was not made on all of them."""
    partitions, probe = headline_partitions(result), control.probe
    if not partitions or not probe or probe.partitions == len(partitions.each):
        return control.finding
    some = f"These are the figures of {probe.partitions:,} of {len(partitions.each):,} partitions."
    return f"{control.finding} {some if probe.partitions else ONE_PARTITION}"


def _control_details(result: Result) -> Iterator[tuple[str, str]]:
    for control in result.controls:
        if not control.failed:
            yield "Control", f"{spaced(control.name).capitalize()}. {finding(result, control)}"


def _measures(result: Result) -> Iterator[tuple[str, str]]:
    if result.measures:
        rows = measure_rows(result.measures)
        yield "Measures", "; ".join(f"{name} {value} (chance {by})" for name, value, by in rows)


def _details(result: Result) -> Iterator[tuple[str, str]]:
    if partitions := headline_partitions(result):
        yield "Tested", partitions.hypothesis
        yield from _control_details(result)
        return
    yield from _measures(result)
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
    verdict = f"For comparison only. The figures to report are those above, {reported}."
    if (averaged := beside.split.trials_per_test[1]) > result.split.trials_per_test[1]:
        verdict += f" This rate is of averages of up to {averaged:,} trials, which are easier."
    return replace(
        own,
        title=f"Beside it, {beside_name(beside)}",
        verdict=verdict,
        recognised=False,
        facts=tuple(fact._replace(key=f"beside.{fact.key}") for fact in own.facts),
        notices=tuple(notice for notice in own.notices if notice not in result.notices),
        details=tuple(_measures(beside)),
    )


def beside_name(beside: Result) -> str:
    return "the default analysis" if beside.split.cross_validated else "the paper's search"


def partitions_summary(result: Result, partitions: Partitions) -> Summary:
    headline = Headline.of_partitions(result, partitions)
    rate, chance, mean = headline.rate, headline.chance, "mean over partitions"
    number = counted(len(partitions.each), "partition")
    if left_out := partitions.which == "leave_one_out":
        number, mean = f"{len(partitions.each):,} subjects left out", "mean over subjects"
    facts = (
        Fact("partitions.mean_held_out_rate", "Held-out rate", percent(rate, chance), mean),
        Fact("partitions.chance", "Chance", percent(chance, rate), f"{result.classes:,} classes"),
        *_p_facts(headline, "partitions", f"one test of {number}"),
    )
    rates = [one.held_out_rate for one in partitions.each]
    sentence = (
        f"Of {number}, {partitions.significant:,} reached p ≤ {LEVEL} after correction for their"
        f" number. Their held-out rates range from {percent(min(rates))} to {percent(max(rates))}."
    )
    return replace(
        _judged(headline, result),
        title=f"{result.name}: {number} together",
        facts=facts,
        sentences=(sentence,) if left_out else (sentence, partitions.best_note),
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


def refinement_summary(result: Result, refined: Refinement) -> Summary:
    best = refined.best
    score = (
        f"After {counted(refined.recipes, 'finer recipe')}, the best ({best}) recognised"
        f" {best.correct:,} of {result.searched.tests:,} ({percent(best.rate)}), where the"
        f" coarse grid's best recognised {refined.coarse.correct:,}."
    )
    if result.partitions_are_headline:
        score += f" {ONE_PARTITION}"
    return Summary(title=f"{result.name}: refined", verdict=refined.note, sentences=(score,))

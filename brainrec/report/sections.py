"""What the page holds: for each group and analysis, the answers to a reader's five questions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from brainrec.analyses.group import GroupResult
from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import Partitions
from brainrec.pipeline.results import Results
from brainrec.pipeline.tables import file_stem
from brainrec.report import panels, tables
from brainrec.report.headline import Headline, headline_partitions
from brainrec.report.maps import map_panels, map_tables, missing_maps
from brainrec.report.methods import design, references
from brainrec.report.plot_classes import Classes, Outcome
from brainrec.report.plot_scalp import sensor_rates
from brainrec.report.style import Panel
from brainrec.report.summary import Summary, left_out_summary
from brainrec.report.summary_run import group_summary, summarize, whole_group
from brainrec.report.tables import MOST_ROWS, Table
from brainrec.wording import joined, span

OUTCOME, TRUST, WHEN = "Was it recognised?", "Can I trust it?", "When and where?"
CONFUSED, PAPER = "What was confused with what?", "What goes in the paper?"
SUPPES = "Suppes's figures and statistics"
NOISE = "Recognition was not shown, so what follows may be noise or an artefact."

# These bound the page's time and size. Up to so many sections, each gets so many figures.
FIGURES_EACH = {4: None, 12: 4, 60: 2}  # None is all.
MOST_CLASSES_LISTED = 1200  # Over the sections after the first, unless one is asked for in full.
MOST_FIGURE_BYTES = 2_500_000  # Likewise, in equal shares.
CARD_HEIGHT = 100  # Steps from a card's baseline to its edge.


class Card(NamedTuple):
    """One class. `path` is its average as an SVG path, with a sample to each unit of x."""

    name: str
    outcome: Outcome
    path: str


@dataclass(frozen=True)
class Cards:
    """Small drawings of every class, on one scale. `onset` is in samples."""

    each: Mapping[int, Card]
    names: Sequence[str]
    samples: int
    onset: float
    note: str
    height: int = CARD_HEIGHT


@dataclass(frozen=True, kw_only=True)
class Block:
    """A part of a section. A `folded` one opens on a click. `aside` follows its figures."""

    heading: str = ""
    summary: Summary | None = None
    text: Sequence[str] = ()
    notices: Sequence[str] = ()
    methods: Mapping[str, str] = field(default_factory=dict)
    panels: Sequence[Panel] = ()
    tables: Sequence[Table] = ()
    cards: Cards | None = None
    aside: Summary | None = None
    folded: bool = False

    @property
    def references(self) -> list[str]:
        return references(list(self.methods.values()))

    def marked(self, confounded: object) -> Block:
        """With room in its figures for the mark of a confounded design."""
        marked = [replace(panel, confounded=True) for panel in self.panels]
        return replace(self, panels=marked) if confounded else self


@dataclass(frozen=True)
class Section:
    """An analysis, a group or the run. `stem` is its anchor, and the folder of its files."""

    stem: str
    title: str
    blocks: Sequence[Block]
    figure_bytes: float = math.inf


def sections(
    results: Results,
    opening: Summary,
    methods: Mapping[str, str],
    described: Sequence[str],
    full: Sequence[str],
) -> Iterator[Section]:
    """The first has the `opening` summary. One analysis's counts are in memory at a time."""
    analyses = results.outlines
    if len(analyses) == 1:
        result = results.analysis()
        paper = _paper(methods, [tables.overview([result], {})])
        yield _analysis(result, opening, paper=paper, listed=True)
        yield from _left_out(result, 1, full=bool(full))
        return
    overview = tables.overview(analyses, {name: file_stem(name) for name in described})
    whole = whole_group(results)
    others = () if whole else results.groups
    listed = sum(each.classes for each in analyses) <= MOST_CLASSES_LISTED
    # No analysis's stem has a dot, so these cannot clash with one.
    if whole:
        blocks = _group(whole, analyses, opening, "all.analyses", overview, listed=True)
    else:
        figure = panels.comparison_panel(analyses, "The analyses.")
        outcome = Block(heading=OUTCOME, summary=opening, panels=[figure], tables=[overview])
        outcome = replace(outcome, notices=opening.notices)
        blocks = [outcome.marked(any(Headline.of(each).confounded for each in analyses))]
    suppes = Block(heading=SUPPES, tables=_suppes_tables(analyses), folded=True)
    yield Section("all.analyses", opening.title, _filled([*blocks, _paper(methods, []), suppes]))
    for group in others:
        own, stem = group_summary(group, analyses), f"group.{file_stem(group.name)}"
        blocks = _group(group, analyses, own, stem, None, listed=listed)
        yield Section(stem, own.title, _filled(blocks))
    figures = _figures_each(len(analyses))
    for name in described:
        result = results.analysis(name)
        section = _analysis(result, summarize(result), paper=None, listed=listed or name in full)
        if name not in full:
            section = replace(section, figure_bytes=MOST_FIGURE_BYTES / len(analyses))
            if figures is not None:
                section = _abridged(section, list(main_panels(result))[:figures], result)
        yield section
        yield from _left_out(result, len(analyses), full=name in full)


def main_panels(result: Result) -> Iterator[Panel]:
    """For where there is room for only a few, the most telling first."""
    yield from islice(panels.class_panels(Classes.of(result), result), 1)
    yield from islice(map_panels(result), 1)
    yield from islice(panels.outcome_panels(result), 1)
    yield from islice(panels.when_and_where_panels(result), 1)


def _figures_each(count: int) -> int | None:
    return next((figures for most, figures in FIGURES_EACH.items() if count <= most), 0)


def _filled(blocks: Iterable[Block]) -> list[Block]:
    """Without the questions that nothing answers."""
    return [b for b in blocks if b.summary or b.text or b.methods or b.panels or b.tables]


def _paper(methods: Mapping[str, str], own: Sequence[Table]) -> Block:
    text = (
        "Quote the sentence at the top. Every figure and table downloads from the link under it."
        " Add to the methods what brainrec cannot know: the participants, stimuli, recording and"
        " any earlier preprocessing."
    )
    return Block(heading=PAPER, text=[text], methods=methods, tables=own)


def _group(
    group: GroupResult,
    analyses: Sequence[Result],
    summary: Summary,
    stem: str,
    overview: Table | None,
    *,
    listed: bool,
) -> list[Block]:
    members = [each for each in analyses if each.name in group.analyses]
    figures = [panels.comparison_panel(members, "The subjects.")]
    if not summary.flags:
        figures.append(panels.prevalence_panel(group))
    checks = [tables.group_controls(members)] if any(each.controls for each in members) else []
    classes = Classes.of(members)
    when = _when(group, list(panels.channel_panels(classes, "subjects")), summary)
    confused = _confused(classes, members[0], summary, stem, listed=listed)
    blocks = [
        Block(
            heading=OUTCOME, summary=summary, panels=figures, tables=[overview] if overview else []
        ),
        Block(
            heading=TRUST,
            text=[" ".join(design(members))],
            notices=summary.notices,
            tables=[*checks, tables.drop_log(members)],
        ),
        replace(when, text=[*when.text, *missing_maps(group, members)]),
        replace(confused, text=["Pooled over the subjects.", *confused.text]),
    ]
    return [block.marked(group.confounded) for block in blocks]


def _analysis(result: Result, summary: Summary, *, paper: Block | None, listed: bool) -> Section:
    """`paper` is given where it is the run's only analysis."""
    stem, partitions = file_stem(result.name), headline_partitions(result)
    outcome = [tables.measures(result.measures)] if result.measures and not partitions else []
    if partitions:
        outcome.append(_partitions_table(result, partitions))
    test = partitions or result.permutation
    checks = [tables.controls(result)] if result.controls else []
    confused = _confused(Classes.of(result), result, summary, stem, listed=listed)
    if partitions and partitions.answers:
        confused = replace(confused, text=["Pooled over the partitions.", *confused.text])
    blocks = [
        Block(
            heading=OUTCOME,
            summary=summary,
            panels=list(panels.outcome_panels(result)),
            tables=outcome,
            aside=summary.beside.get("beside"),
        ),
        Block(
            heading=TRUST,
            text=[" ".join(design([result])), *([test.hypothesis] if test else [])],
            notices=[each for each in summary.notices if each not in result.split.adjustments],
            panels=list(panels.trust_panels(result)),
            tables=[*checks, tables.drop_log([result])],
        ),
        _when(result, list(panels.when_and_where_panels(result)), summary),
        confused,
        *([paper] if paper else []),
        *_further(result, summary, alone=paper is not None),
    ]
    title = f"Subject {result.name}" if result.name == result.subject else result.name
    confounded = Headline.of(result).confounded
    return Section(stem, title, [block.marked(confounded) for block in _filled(blocks)])


def _further(result: Result, summary: Summary, *, alone: bool) -> Iterator[Block]:
    """One step down from the five questions."""
    if result.partitions and not result.partitions_are_headline:
        yield Block(
            heading="Other partitions of the subjects",
            summary=summary.beside["partitions"],
            notices=result.partitions.notices,
            panels=list(panels.partition_panels(result.partitions)),
            tables=[tables.partitions(result.partitions, {})],
            folded=True,
        ).marked(result.partitions.confounded)
    if result.refinement:
        yield Block(heading="Refinement", summary=summary.beside["refinement"], folded=True)
    if result.partitions_are_headline:
        return
    search = result.searched
    own = [tables.evidence(search)] if search.extreme else []
    if len(rates := sensor_rates(search)) > 1:
        own.append(tables.sensors(rates))
    if len(search.by_grid) > 1:
        own.append(tables.grids(search))
    beside = "But for the Bayes factor, these are of the paper's search beside the result."
    yield Block(
        heading=SUPPES,
        text=[] if search is result else [beside],
        panels=list(panels.paper_panels(result)),
        tables=[*own, *(_suppes_tables([result]) if alone else ())],
        folded=True,
    )


def _when(found: Result | GroupResult, others: Sequence[Panel], summary: Summary) -> Block:
    figures = [*map_panels(found), *others]
    text = [NOISE] if figures and not summary.recognised else []
    return Block(heading=WHEN, text=text, panels=figures, tables=map_tables(found))


def _confused(
    classes: Classes, result: Result, summary: Summary, stem: str, *, listed: bool
) -> Block:
    if not classes.answers:
        names = joined(classes.names, MOST_ROWS)
        text = f"These results hold no answers of the partitions. The classes are {names}."
        return Block(heading=CONFUSED, text=[text])
    cards = _cards(classes) if listed and classes.averages else None
    anchors = {label: f"{stem}.class-{label + 1}" for label in (cards.each if cards else ())}
    return Block(
        heading=CONFUSED,
        text=[] if summary.recognised else [NOISE],
        panels=list(panels.class_panels(classes, result)),
        tables=[tables.classes(classes, anchors)] if listed else [],
        cards=cards,
    )


def _cards(classes: Classes) -> Cards:
    waves, channel, unit = classes.waves()
    ms = 1000 * classes.required_averages.times_s
    # A few wild classes must not flatten all the others.
    peaks = [np.abs(wave).max() for wave in waves.values()]
    limit = float(np.quantile(peaks, 0.95, method="higher")) or 1
    each = {}
    for name, outcome in zip(classes.names[:MOST_ROWS], classes.outcomes, strict=False):
        if name in waves:
            heights = np.rint(-CARD_HEIGHT * (waves[name] / limit).clip(-1, 1)).astype(int)
            steps = " ".join(f"1{step:+d}" for step in np.diff(heights).tolist())
            each[outcome.label] = Card(name, outcome, f"M0 {heights[0]}l{steps}")
    note = (
        f"Each class's average at {channel} in blue, and in orange that of the class that it was"
        f" most often taken for. From {span(round(ms[0]), round(ms[-1]))} ms, with a line at onset;"
        f" the edges are ±{limit:.3g} {unit}."
    )
    if len(classes.names) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS:,}; plot_averages draws any."
    onset = float(np.interp(0, ms, np.arange(len(ms))))
    return Cards(each, [*classes.names, "(a tie)"], len(ms), onset, note)


def _abridged(section: Section, figures: Sequence[Panel], result: Result) -> Section:
    """With these figures alone, and all else folded."""
    first, further = section.blocks[0], [b for b in section.blocks[1:] if b.summary]
    main = replace(first, heading="", panels=figures, tables=(), aside=None)
    folded = Block(
        heading="Notes and tables",
        notices=first.summary.notices if first.summary else (),
        tables=[
            table if table.name != "classes" else replace(table, links=())
            for block in section.blocks
            for table in block.tables
        ],
        aside=first.aside,
        folded=True,
    )
    blocks = [main.marked(Headline.of(result).confounded), folded]
    return replace(section, blocks=blocks + [replace(b, panels=(), tables=()) for b in further])


def _left_out_stem(result: Result, subject: str) -> str:
    return f"{file_stem(result.name)}.{file_stem(subject)}"


def _partitions_table(result: Result, found: Partitions) -> Table:
    return tables.partitions(found, {name: _left_out_stem(result, name) for name in found.subjects})


def _left_out(result: Result, analyses: int, *, full: bool) -> Iterator[Section]:
    """Under leave-one-out, a section for each subject."""
    found = headline_partitions(result)
    if not found or found.which != "leave_one_out":
        return
    count, whole = analyses * len(found.each), Classes.of(result)
    figures = None if full else _figures_each(count)
    listed = full or count * result.classes <= MOST_CLASSES_LISTED
    for k, one in enumerate(found.each):
        summary = left_out_summary(result, one)
        blocks = [Block(summary=summary)]
        if found.left_out:
            answers, averages = found.left_out[k].answers, found.left_out[k].averages
            own = replace(whole, names=answers.class_names, answers=answers, averages=averages)
            drawn = list(panels.class_panels(own, result))[:figures]
            blocks = [Block(summary=summary, panels=drawn).marked(whole.confounded)]
            if listed:
                blocks.append(
                    Block(heading="Classes", tables=[tables.classes(own, {})], folded=True)
                )
        room = math.inf if full else MOST_FIGURE_BYTES / count
        yield Section(_left_out_stem(result, one.tests[0]), summary.title, blocks, room)


def _suppes_tables(analyses: Sequence[Result]) -> list[Table]:
    """Of each search that is a result, or lies beside one."""
    searches = [each.searched for each in analyses if not each.partitions_are_headline]
    if not (searches := [search for search in searches if search.extreme]):
        return []
    return list(filter(None, [tables.recognition_rates(searches), tables.transfer(searches)]))

"""What the page says, and in what order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from brainrec.report import panels, tables_analysis, tables_run
from brainrec.report.answer import (
    Answer,
    answer_of,
    as_reported,
    group_answer,
    overall_answer,
    partitions_text,
)
from brainrec.report.plot_scalp import sensor_rates
from brainrec.report.render import Panel
from brainrec.report.saved import Saved
from brainrec.report.table import Table
from brainrec.report.wording import counted, recipe_text
from brainrec.study.saving.exports import file_stem
from brainrec.study.saving.tables import by_halves

_FEW = 12


@dataclass(frozen=True, kw_only=True)
class Block:
    """A `folded` block opens on a click."""

    heading: str = ""
    text: Sequence[str] = ()
    panels: Sequence[Panel] = ()
    tables: Sequence[Table] = ()
    folded: bool = False


@dataclass(frozen=True, kw_only=True)
class Section:
    """`stem` is its anchor, and the folder of its files."""

    stem: str
    title: str
    answer: Answer
    blocks: Sequence[Block]


def stem_of(analysis: Saved) -> str:
    return file_stem(analysis["name"])


def analysis_section(analysis: Saved, *, among: int, alone: bool, figures: int | None) -> Section:
    """With every figure, or so many of the main ones. `among` analyses have a p-value."""
    blocks = list(_blocks(analysis, alone=alone))
    if figures is not None:
        main = Block(panels=list(islice(blocks[0].panels, figures)))
        text = [line for block in blocks for line in block.text]
        tables = [table for block in blocks for table in block.tables]
        blocks = [main, Block(heading="Tables", text=text, tables=tables, folded=True)]
    return Section(
        stem=stem_of(analysis),
        title="Subject " * (analysis["name"] == analysis["subject"]) + analysis["name"],
        answer=answer_of(analysis, among=among),
        blocks=[_marked(block, bool(analysis["confounded"])) for block in blocks],
    )


def _blocks(analysis: Saved, *, alone: bool) -> Iterator[Block]:
    found = analysis.get("partitions") or {}
    of_partitions = [
        replace(panel, confounded=bool(found["confounded"]))
        for panel in (panels.partition_panels(found) if found else ())
    ]
    main = Block(panels=list(panels.main_panels(analysis)))
    if by_halves(analysis):
        yield Block(panels=of_partitions)
        main, of_partitions = replace(main, heading="One half against the other"), []
    yield main
    tables = [tables_analysis.classes(analysis)]
    if len(rates := sensor_rates(analysis)) > 1:
        tables.append(tables_analysis.sensors(rates))
    if len(analysis["grids"]) > 1:
        tables.append(tables_analysis.grids(analysis))
    yield Block(
        heading="Recognition",
        text=list(_refinement(analysis)),
        panels=list(panels.search_panels(analysis)),
        tables=tables,
    )
    yield Block(
        heading="Significance",
        panels=list(panels.luck_panels(analysis)),
        tables=[tables_analysis.evidence(analysis), *(_suppes([analysis]) if alone else ())],
    )
    if found:
        yield Block(
            heading="Partitions",
            text=[partitions_text(found), found["hypothesis"], *found["notices"]],
            panels=of_partitions,
            tables=[tables_analysis.partitions(found)],
        )
    controls = [tables_analysis.controls(analysis)] if analysis["controls"] else []
    yield Block(
        heading="Checks",
        panels=list(panels.review_panels(analysis)),
        tables=[*controls, tables_analysis.account(analysis)],
    )


def _refinement(analysis: Saved) -> Iterator[str]:
    if refined := analysis.get("refinement"):
        best = refined["best"]
        yield (
            f"After {counted(refined['recipes'], 'finer recipe')}, the best ({recipe_text(best)})"
            f" recognised {best['correct']:,} of {analysis['tests']:,}. {refined['note']}"
        )


def _suppes(analyses: Sequence[Saved]) -> list[Table]:
    return list(
        filter(None, [tables_run.recognition_rates(analyses), tables_run.transfer(analyses)])
    )


def _marked(block: Block, confounded: bool) -> Block:
    marked = [replace(panel, confounded=panel.confounded or confounded) for panel in block.panels]
    return replace(block, panels=marked)


def opening_sections(run: Saved, described: Sequence[str]) -> Iterator[Section]:
    """The group first or, with several groups or none, the run as a whole and then each group.

    `described` names the analyses that have a section of their own to link to.
    """
    analyses, groups = run["analyses"], run["groups"]
    reported = [as_reported(analysis) for analysis in analyses]
    by_name = {analysis["name"]: analysis for analysis in analyses}
    links = {name: stem_of(by_name[name]) for name in described}
    tables = [
        Block(tables=[tables_run.overview(reported, links)]),
        Block(heading="Suppes's tables", tables=_suppes(analyses), folded=len(analyses) > _FEW),
    ]
    members = [[by_name[name] for name in group["analyses"]] for group in groups]
    # No analysis's stem has a dot, so these cannot clash with one.
    if len(groups) == 1 and len(members[0]) == len(analyses):
        section = _group_section(groups[0], analyses, "all.analyses")
        yield replace(section, blocks=[*section.blocks, *tables])
        return
    figure = Block(panels=[panels.comparison_panel(reported, "The analyses.")])
    figure = _marked(figure, any(analysis["confounded"] for analysis in reported))
    answer = overall_answer(reported)
    yield Section(stem="all.analyses", title=run["name"], answer=answer, blocks=[figure, *tables])
    for group, own in zip(groups, members, strict=True):
        yield _group_section(group, own, f"group.{file_stem(group['name'])}")


def _group_section(group: Saved, members: Sequence[Saved], stem: str) -> Section:
    figures = [panels.comparison_panel(members, "The subjects."), panels.prevalence_panel(group)]
    block = _marked(Block(panels=figures), bool(group["confounded"]))
    answer = group_answer(group, members)
    return Section(stem=stem, title=f"Group: {group['name']}", answer=answer, blocks=[block])

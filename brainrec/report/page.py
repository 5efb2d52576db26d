"""report.html, and the files of its figures and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from brainrec.analyses.group import GroupResult
from brainrec.analyses.result import Result
from brainrec.errors import DataError, SettingError, choices
from brainrec.pipeline.config.paths import ShortPaths, last_part, map_paths, paths_in, short_names
from brainrec.pipeline.config.syntax import dump_yaml
from brainrec.pipeline.folder import ResultsFolder
from brainrec.pipeline.results import CONFIG, Results, TriedSearch, load_results, typed
from brainrec.pipeline.tables import file_stem, write_table
from brainrec.report import panels, tables
from brainrec.report.methods import methods, references
from brainrec.report.plot_scalp import sensor_rates
from brainrec.report.style import Panel, inline, printable, render
from brainrec.report.summary import (
    Headline,
    Summary,
    group_summary,
    search_of,
    summarize,
    whole_group,
)
from brainrec.report.tables import Table

REPORT = "report.html"
# Up to so many analyses, each gets so many figures (None is all), which bounds time and size.
FIGURES_EACH = {4: None, 12: 3, 60: 2}
MOST_SECTIONS = 200
MOST_UNFOLDED = 12  # With more analyses, Suppes's tables open on a click.


@dataclass(frozen=True, kw_only=True)
class Block:
    """A part of a section. A `folded` one opens on a click."""

    heading: str = ""
    summary: Summary | None = None
    panels: Sequence[Panel] = ()
    tables: Sequence[Table] = ()
    folded: bool = False

    def marked(self, confounded: bool) -> "Block":
        """With room in its figures for the mark of a confounded design."""
        if not confounded:
            return self
        return replace(self, panels=[replace(panel, confounded=True) for panel in self.panels])


@dataclass(frozen=True)
class Section:
    """An analysis, a group or the run. `stem` is its anchor, and the folder of its files."""

    stem: str
    title: str
    summary: Summary
    blocks: Sequence[Block]


def write_report(
    folder: str | PathLike[str], *, full: bool | Sequence[str] = (), pdf: bool = False
) -> Path:
    """Draw saved results: the page, its figures and its tables. An edited file moves to earlier/.

    Parameters
    ----------
    folder : path
        What `run` wrote.
    full : bool or sequence of str, default: ()
        In a run of many analyses each gets only its main figures, unless this names it or is True.
    pdf : bool, default: False
        Save each figure as PDF besides SVG.

    Returns
    -------
    pathlib.Path
        Of report.html.
    """
    results = load_results(folder)
    if isinstance(full, bool):
        full = results.names if full else ()
    wanted = [full] if isinstance(full, str) else full
    for name in wanted:
        if name not in results.names:
            raise SettingError(f"There is no analysis {name!r}. {choices(name, results.names)}")
    home = ResultsFolder(results.folder)
    try:
        if home.private.is_dir() or (home.path / REPORT).exists():
            home.private.mkdir(exist_ok=True)
            with home.staging() as staged:
                _write(results, Files(staged, pdf), wanted)
                home.add(staged)
        else:
            _write(results, Files(home.path, pdf), wanted)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"lack {error}" if isinstance(error, KeyError) else f"cannot be drawn ({error})"
        raise DataError(
            f"The results in {home.path} {cause}, so they were edited or are from another"
            " version. Run their config.yaml again."
        ) from error
    return home.path / REPORT


@dataclass(frozen=True)
class Files:
    """Saves a figure or table as the page comes to it, so that none is drawn twice."""

    folder: Path
    pdf: bool

    def figure(self, stem: str, panel: Panel) -> tuple[Markup, dict[str, str]]:
        """The figure for the page, and the paths of its files by suffix."""
        name = f"figures/{stem}/{panel.name}"
        contents = render(panel, salt=name, pdf=self.pdf)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        for suffix, content in contents.items():
            (self.folder / f"{name}.{suffix}").write_bytes(content)
        return Markup(inline(contents["svg"])), {suffix: f"{name}.{suffix}" for suffix in contents}

    def table(self, stem: str, table: Table) -> str:
        name = f"tables/{stem}/report-{table.name}.csv"
        write_table(self.folder / name, list(table.columns), table.rows)
        return name


def _write(results: Results, files: Files, full: Sequence[str]) -> None:
    config = _read_config(results.folder / CONFIG)
    results, short = _without_absolute_paths(results, config)
    tried, full = short(results.tried), short(list(full))
    run, analyses = results.run, results.outlines
    described = [name for k, name in enumerate(results.names) if k < MOST_SECTIONS or name in full]
    paragraphs = _methods(results, described)
    record_tables = [tables.inputs(run)] if run.inputs else []
    if len(tried) > len(analyses):
        record_tables.append(tables.searches_tried(typed(list[TriedSearch], tried)))
    summary = summarize(results)
    summary = replace(summary, notices=(*summary.notices, *run.choices))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("brainrec.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        run=run,
        files=files,
        sections=_sections(results, summary, described, full),
        abridged=len(analyses) > min(FIGURES_EACH) and len(set(full)) < len(analyses),
        methods=paragraphs,
        references=references(list(paragraphs.values())),
        seeds=sorted({each.seed for each in analyses}),
        record_tables=record_tables,
        config=config and dump_yaml(short(map_paths(config, last_part))),
    )
    (files.folder / REPORT).write_text(printable(page), encoding="utf-8")


def _without_absolute_paths(results: Results, config: dict[str, Any]) -> tuple[Results, ShortPaths]:
    """Older results hold some, anywhere in results.json, and the page is made to be mailed."""
    settings = [config, *(entry["settings"] for entry in results.content["analyses"])]
    short = ShortPaths(short_names(results.run.inputs), paths_in(settings))
    content = short(results.content)
    for failure in content["failures"]:
        failure["error"] = short.in_error(failure["error"])
    return replace(results, content=content), short


def _read_config(path: Path) -> dict[str, Any]:
    """Without the way to the study's folder. One that is missing or unreadable is not shown."""
    try:
        return {k: v for k, v in yaml.safe_load(path.read_bytes()).items() if k != "paths_from"}
    except (FileNotFoundError, yaml.YAMLError, AttributeError):
        return {}


def _methods(results: Results, described: Sequence[str]) -> dict[str, str]:
    members: dict[str, list[Result]] = {}
    for each in results.outlines:
        members.setdefault(each.group, []).append(each)
    return {
        name: methods(own, results)
        for name, own in members.items()
        if any(each.name in described for each in own)
    }


def _sections(
    results: Results, opening: Summary, described: Sequence[str], full: Sequence[str]
) -> Iterator[Section]:
    """The first has the `opening` summary. One analysis's counts are in memory at a time."""
    if len(results.names) == 1:
        yield replace(_analysis_section(results.analysis(), alone=True), summary=opening)
        return
    yield from _opening_sections(results, opening, described)
    figures = next((n for most, n in FIGURES_EACH.items() if len(results.names) <= most), 0)
    for name in described:
        section = _analysis_section(results.analysis(name), alone=False)
        yield section if figures is None or name in full else _abridged(section, figures)


def _opening_sections(
    results: Results, summary: Summary, described: Sequence[str]
) -> Iterator[Section]:
    """The group first or, with several groups or none, the run as a whole and then each group."""
    analyses, links = results.outlines, {name: file_stem(name) for name in described}
    group = whole_group(results)
    if group:
        figures = _group_figures(group, analyses)
    else:
        figures = Block(panels=[panels.comparison_panel(analyses, "The analyses.")])
        figures = figures.marked(any(Headline.of(each).confounded for each in analyses))
    overview = Block(tables=[tables.overview(analyses, links)])
    folded = len(analyses) > MOST_UNFOLDED
    suppes = Block(heading="Suppes's tables", tables=_suppes_tables(analyses), folded=folded)
    # No analysis's stem has a dot, so these cannot clash with one.
    yield Section("all.analyses", summary.title, summary, [figures, overview, suppes])
    if group:
        return
    for group in results.groups:
        own = group_summary(group, analyses)
        yield Section(
            f"group.{file_stem(group.name)}", own.title, own, [_group_figures(group, analyses)]
        )


def _group_figures(group: GroupResult, analyses: Sequence[Result]) -> Block:
    members = [each for each in analyses if each.name in group.analyses]
    figures = [panels.comparison_panel(members, "The subjects."), panels.prevalence_panel(group)]
    return Block(panels=figures).marked(bool(group.confounded))


def _analysis_section(result: Result, *, alone: bool) -> Section:
    summary = summarize(result)
    title = f"Subject {result.name}" if result.name == result.subject else result.name
    blocks = [block.marked(bool(result.confounded)) for block in _blocks(result, summary, alone)]
    return Section(file_stem(result.name), title, summary, blocks)


def _abridged(section: Section, figures: int) -> Section:
    """With so many of its main figures, and all else folded."""
    main = Block(panels=section.blocks[0].panels[:figures])
    further = [
        Block(heading=block.heading, summary=block.summary, folded=True)
        for block in section.blocks
        if block.summary
    ]
    every_table = [table for block in section.blocks for table in block.tables]
    folded = Block(heading="Tables", tables=every_table, folded=True)
    return replace(section, blocks=[main, *further, folded])


def _blocks(result: Result, summary: Summary, alone: bool) -> Iterator[Block]:
    main, partitions = Block(panels=list(panels.main_panels(result))), None
    if result.partitions:
        partitions = Block(
            panels=list(panels.partition_panels(result.partitions)),
            tables=[tables.partitions(result.partitions)],
        ).marked(bool(result.partitions.confounded))
    if partitions and result.partitions_are_headline:
        yield partitions
        yield replace(main, heading="One half against the other", summary=summary.beside["split"])
    else:
        yield main
    if result.beside:
        beside = summary.beside["beside"]
        yield Block(heading=beside.title, summary=beside)
    listed = [tables.classes(result)]
    if len(rates := sensor_rates(search_of(result))) > 1:
        listed.append(tables.sensors(rates))
    if len(result.by_grid) > 1:
        listed.append(tables.grids(result))
    yield Block(heading="Recognition", panels=list(panels.search_panels(result)), tables=listed)
    if "refinement" in summary.beside:
        yield Block(heading="Refinement", summary=summary.beside["refinement"])
    listed = [tables.evidence(result), *(_suppes_tables([result]) if alone else ())]
    yield Block(heading="Significance", panels=list(panels.null_panels(result)), tables=listed)
    if partitions and not result.partitions_are_headline:
        yield replace(partitions, heading="Partitions", summary=summary.beside["partitions"])
    listed = [tables.controls(result)] if result.controls else []
    listed.append(tables.drop_log(result))
    yield Block(heading="Checks", panels=list(panels.review_panels(result)), tables=listed)


def _suppes_tables(analyses: Sequence[Result]) -> list[Table]:
    if not (searches := [each for each in map(search_of, analyses) if each.extreme]):
        return []
    return list(filter(None, [tables.recognition_rates(searches), tables.transfer(searches)]))

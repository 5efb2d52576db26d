"""report.html, and the files of its figures and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import jinja2
import yaml
from markupsafe import Markup

from brainrec.errors import DataError, SettingError, choices
from brainrec.report import tables_run
from brainrec.report.methods import methods, references
from brainrec.report.redraw import RedrawnFolder
from brainrec.report.render import Panel, inline, render
from brainrec.report.saved import Saved
from brainrec.report.sections import Section, analysis_section, opening_sections
from brainrec.report.table import Table
from brainrec.report.wording import printable
from brainrec.study.config.paths import map_paths, paths_in
from brainrec.study.config.syntax import dump_yaml
from brainrec.study.saving.exports import write_table
from brainrec.study.saving.results import CONFIG, Results, load_results
from brainrec.study.saving.short_paths import ShortPaths, last_part, short_names

REPORT = "report.html"
# Up to so many analyses, each gets so many figures (None is all), which bounds time and size.
FIGURES_EACH = {4: None, 12: 3, 60: 2}
MOST_SECTIONS = 200


def write_report(
    folder: str | PathLike[str], *, full: bool | Sequence[str] = (), pdf: bool = False
) -> Path:
    """Draw the saved results in `folder`, and return the path of its report.html.

    In a run of many analyses each gets only its main figures, unless `full` names it or is True.
    `pdf` saves each figure as PDF besides SVG. A file that was edited moves to earlier/.
    """
    results = load_results(folder)
    wanted = results.names if full is True else [full] if isinstance(full, str) else full or ()
    for name in wanted:
        if name not in results.names:
            raise SettingError(f"There is no analysis {name!r}. {choices(name, results.names)}")
    home = RedrawnFolder(results.folder)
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
    # Older results hold absolute paths.
    settings = [config, *(entry["settings"] for entry in results.content["analyses"])]
    short = ShortPaths(short_names(results.content["inputs"]), paths_in(settings))
    tried, full = short(results.tried), short(list(full))
    run = short(results.content)
    run["failures"] = [each | {"error": short.in_error(each["error"])} for each in run["failures"]]
    results = replace(results, content=run)
    described = [name for k, name in enumerate(results.names) if k < MOST_SECTIONS or name in full]
    paragraphs = _methods(run, described)
    tables = [tables_run.inputs(run["inputs"])]
    if earlier := max(len(tried) - len(results.names), 0):
        tables.append(tables_run.searches_tried(tried))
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
        sections=_sections(results, described, full, earlier),
        abridged=len(results.names) > min(FIGURES_EACH) and len(set(full)) < len(results.names),
        methods=paragraphs,
        references=references(list(paragraphs.values())),
        seeds=sorted({analysis["seed"] for analysis in run["analyses"]}),
        record_tables=tables,
        config=config and dump_yaml(short(map_paths(config, last_part))),
    )
    (files.folder / REPORT).write_text(printable(page), encoding="utf-8")


def _read_config(path: Path) -> Saved:
    """Without the way to the study's folder. One that is missing or unreadable is not shown."""
    try:
        return {k: v for k, v in yaml.safe_load(path.read_bytes()).items() if k != "paths_from"}
    except (FileNotFoundError, yaml.YAMLError, AttributeError):
        return {}


def _sections(
    results: Results, described: Sequence[str], full: Sequence[str], earlier: int
) -> Iterator[Section]:
    """One analysis's arrays are in memory at a time."""
    run, among = results.content, len(results.names)
    few = next((count for most, count in FIGURES_EACH.items() if among <= most), 0)
    tested = sum(bool(analysis["permutation"]) for analysis in run["analyses"])

    def each() -> Iterator[Section]:
        if among > 1:
            yield from opening_sections(run, described)
        for name in described:
            figures = None if name in full else few
            analysis = results.analysis(name)
            yield analysis_section(analysis, among=tested, alone=among == 1, figures=figures)

    sections = each()
    yield _with_run_warnings(next(sections), run, earlier)
    yield from sections


def _with_run_warnings(section: Section, run: Saved, earlier: int) -> Section:
    warnings = [
        f"{each['name']} could not be analysed: {each['error']}" for each in run["failures"]
    ]
    notices = [*run["notices"], *run["choices"]]
    if earlier:
        notices.append(
            f"Earlier runs into this folder made {earlier:,} other search{'es' * (earlier > 1)},"
            " listed at the end. No p allows for them."
        )
    answer = section.answer
    answer = replace(
        answer, warnings=[*answer.warnings, *warnings], notices=[*answer.notices, *notices]
    )
    return replace(section, answer=answer)


def _methods(run: Saved, described: Sequence[str]) -> dict[str, str]:
    members: dict[str, list[Saved]] = {}
    for analysis in run["analyses"]:
        members.setdefault(analysis["group"], []).append(analysis)
    return {
        name: methods(own, run)
        for name, own in members.items()
        if any(analysis["name"] in described for analysis in own)
    }

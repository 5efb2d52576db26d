"""report.html, and the files of its figures and tables."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from brainrec.analyses.result import Result
from brainrec.errors import DataError, SettingError, choices
from brainrec.pipeline.config.paths import ShortPaths, last_part, map_paths, paths_in, short_names
from brainrec.pipeline.config.syntax import dump_yaml
from brainrec.pipeline.folder import ResultsFolder
from brainrec.pipeline.results import CONFIG, Results, TriedSearch, load_results, typed
from brainrec.pipeline.tables import write_table
from brainrec.report import tables
from brainrec.report.methods import methods
from brainrec.report.sections import FIGURES_EACH, Section, sections
from brainrec.report.style import Panel, inline, printable, render
from brainrec.report.summary_run import summarize
from brainrec.report.tables import Table

REPORT = "report.html"
MOST_SECTIONS = 200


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
    shown_bytes: Counter[str] = field(default_factory=Counter)

    def figure(self, section: Section, panel: Panel) -> tuple[Markup | None, str | None]:
        """The figure for the page, if its section has room, and its PDF as an address, if any."""
        stem = section.stem
        name = f"figures/{stem}/{panel.name}"
        contents = render(panel, salt=name, pdf=self.pdf)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        for suffix, content in contents.items():
            (self.folder / f"{name}.{suffix}").write_bytes(content)
        pdf = _data_address("application/pdf", contents["pdf"]) if "pdf" in contents else None
        svg = inline(contents["svg"])
        if self.shown_bytes[stem] + len(svg) > section.figure_bytes:
            return None, None
        self.shown_bytes[stem] += len(svg)
        return Markup(svg), pdf

    def table(self, stem: str, table: Table) -> str:
        """The CSV file as an address."""
        path = self.folder / f"tables/{stem}/report-{table.name}.csv"
        write_table(path, list(table.columns), table.rows)
        return _data_address("text/csv", path.read_bytes())


def _data_address(media_type: str, content: bytes) -> str:
    """A link that holds its file, and so works in a page that was mailed alone."""
    return f"data:{media_type};base64,{b64encode(content).decode()}"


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
    script = environment.get_template("page.js").render()
    page = environment.get_template("page.html").render(
        run=run,
        files=files,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        sections=sections(results, summary, paragraphs, described, full),
        abridged=len(analyses) > min(FIGURES_EACH) and len(set(full)) < len(analyses),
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

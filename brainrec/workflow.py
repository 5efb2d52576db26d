"""`brainrec.run`: from a config to results and their report."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from brainrec.study.running.experiment import File, load_experiment
from brainrec.study.running.run import Run
from brainrec.study.saving.results import Results


def run(
    config: File | Iterable[File] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
) -> Results:
    """What `brainrec run` does, without printing.

    `config` is a YAML file, a mapping of the same keys, or recordings: a file, folder or pattern,
    or a list of them. `overrides` maps dotted keys to values, as --set does. Analyses that failed
    while others ran are in the results' `.failures`.
    """
    planned = Run(load_experiment(config, overrides), out=out, jobs=jobs)
    return planned.complete(scheduler=scheduler, draw=draw_report if report else None).results


def draw_report(folder: Path) -> None:
    from brainrec.report import write_report

    write_report(folder)

"""`brainrec run`."""

from pathlib import Path
from typing import Annotated

import typer

Option = typer.Option


def run(
    config: Annotated[
        list[Path],
        typer.Argument(metavar="CONFIG_OR_DATA...", help="A YAML config, or recordings."),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where results go. [default: results/NAME]")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a key. seed=[0,1,2] makes a sweep."),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(metavar="N", help="Cores to use. [default: all; on Dask, 1 for each job]"),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler.")
    ] = None,
    shard: Annotated[
        str | None,
        Option(metavar="I/N", help="Do share I of N of the jobs. A plain run then gathers them."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the config and design; estimate time and memory.")
    ] = False,
    report: Annotated[bool, Option(help="Draw report.html.")] = True,
) -> None:
    """Analyse recordings, and write results, tables and a report."""
    from brainrec.cli import summary, summary_plan
    from brainrec.cli.progress import watching
    from brainrec.errors import SettingError
    from brainrec.pipeline.config.check import parse_overrides
    from brainrec.pipeline.dispatch import parse_shard
    from brainrec.pipeline.experiment import load_experiment
    from brainrec.pipeline.run import Run
    from brainrec.workflow import draw_report

    if shard and scheduler:
        raise SettingError("--shard and --scheduler are two ways to share the jobs. Give one.")
    share = None if shard is None else parse_shard(shard)
    experiment = load_experiment(config, parse_overrides(overrides or ()), dry_run=dry_run)
    summary_plan.print_choices(experiment.choices)
    planned = Run(experiment, out=out, jobs=jobs, dry=dry_run)
    if dry_run:
        planned.check_designs()
        summary_plan.print_estimates(planned)
    elif share:
        in_all = len(planned.shareable())
        with watching() as planned.watcher:
            done = planned.do_shard(*share)
        summary_plan.print_shard(planned, *share, done, in_all)
    else:
        with watching() as planned.watcher:
            results, earlier = planned.complete(
                scheduler=scheduler, draw=draw_report if report else None
            )
        summary.print_summary(results, earlier)
    if planned.failures:
        raise typer.Exit(1)

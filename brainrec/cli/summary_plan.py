"""What a run will do, or what a shard of it did."""

from collections.abc import Sequence

import typer

from brainrec.cli.terminal import plain, print_rows
from brainrec.pipeline.estimate import START_S, cost, on_cores, publishing_s
from brainrec.pipeline.run import Run
from brainrec.wording import duration


def print_choices(choices: Sequence[str]) -> None:
    if choices:
        print_rows("Chosen from the files", [[plain(choice)] for choice in choices])


def print_estimates(run: Run) -> None:
    costs = [cost(task) for task in run.tasks]
    rows = [
        [
            plain(task.name),
            f"{task.source.description.trials:,}",
            f"{len(task.source.description.label_counts):,}",
            f"{task.recipes:,}",
            f"{task.parts:,}",
            duration(each.core_seconds),
            _size(each.memory_bytes()),
        ]
        for task, each in zip(run.tasks, costs, strict=True)
    ]
    header = ["analysis", "trials", "classes", "recipes", "jobs", "time on one core", "memory"]
    title = "Dry run: these fit the files' headers and events. No sample was read, nothing written."
    print_rows(title, [header, *rows])
    at_once = min(run.cores, len({(task.source.files, task.factors) for task in run.tasks}))
    threads = run.cores // at_once
    seconds = START_S + publishing_s(run.tasks) + on_cores(costs, run.cores, at_once)
    scratch = at_once * max(each.scratch_bytes for each in costs)
    disk = f"{_size(sum(each.disk_bytes for each in costs))} in {plain(run.folder.path)}"
    if scratch:
        disk += f", and {_size(scratch)} of temporary files"
    totals = [
        ["recipes", f"{sum(task.recipes for task in run.tasks):,}"],
        ["jobs", f"{len(run.shareable()):,}, which is the most shards that would have work"],
        ["time", f"about {duration(seconds)} with --jobs {run.cores}, if none is finished yet"],
        ["memory", f"about {_size(at_once * max(each.memory_bytes(threads) for each in costs))}"],
        ["disk", f"about {disk}"],
    ]
    print_rows("In all (rough estimates)", totals)
    _print_failures(run)


def print_shard(run: Run, shard: int, shards: int, jobs: int, in_all: int) -> None:
    typer.echo(
        f"Shard {shard}/{shards} had {jobs:,} of the {in_all:,} jobs, kept in"
        f" {plain(run.folder.path)}. When all shards have ended, run again without --shard."
    )
    _print_failures(run)


def _print_failures(run: Run) -> None:
    for failure in run.failures:
        typer.echo(plain(f"FAILED {failure.identity.name}: {failure.error}"), err=True)


def _size(size: float) -> str:
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"

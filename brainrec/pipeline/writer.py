"""From finished results to the files of a results folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from brainrec.analyses.group import GroupResult
from brainrec.analyses.result import Result
from brainrec.pipeline.config.check import checked, shown
from brainrec.pipeline.config.paths import ShortPaths, paths_in, portable
from brainrec.pipeline.config.schema import Config
from brainrec.pipeline.config.syntax import dump_yaml
from brainrec.pipeline.experiment import Experiment
from brainrec.pipeline.folder import key_of, versions
from brainrec.pipeline.planning import Failure
from brainrec.pipeline.results import FORMAT, GROUP_ARRAYS, FailureRecord, InputRecord, RunRecord
from brainrec.pipeline.sources import InputFile, changes
from brainrec.pipeline.tables import file_stem, write_analysis_tables
from brainrec.pipeline.tasks import Task
from brainrec.records import to_json
from brainrec.wording import joined

_IDENTITY = "analysis", "subject", "group", "sweep"
_DECIDED = "split", "grid", "decoder", "beside"


def write_analysis(folder: Path, result: Result, models: Mapping[str, bytes]) -> dict[str, Any]:
    """Write its arrays, models and tables. Returns its entry in results.json."""
    stem, arrays = file_stem(result.name), dict[str, Any]()
    by_path = {
        f"models/{file_stem(f'{result.name}, {whose}') if whose else stem}.npz": model
        for whose, model in models.items()
    }
    files = {"arrays": f"arrays/{stem}.npz", "tables": f"tables/{stem}", "models": list(by_path)}
    beside = result.beside and replace(result.beside, files={"tables": f"tables/{stem}/beside"})
    entry = to_json(replace(result, files=files, beside=beside), arrays)
    (folder / "arrays").mkdir(exist_ok=True)
    _write_arrays(folder / entry["files"]["arrays"], arrays)
    for name, model in by_path.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(model)
    write_analysis_tables(folder / entry["files"]["tables"], result)
    if beside:
        write_analysis_tables(folder / beside.files["tables"], beside)
    return entry


def write_groups(folder: Path, groups: Sequence[GroupResult]) -> list[dict[str, Any]]:
    """Write their maps' arrays. Returns their entries in results.json."""
    entries = to_json(groups, arrays := dict[str, Any]())
    if arrays:
        _write_arrays(folder / GROUP_ARRAYS, arrays)
    return entries


def _write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """An .npz file. Counts are compressed; waves would take long and shrink little."""
    with ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            member = ZipInfo(f"{name}.npy")
            waves = array.dtype.kind == "f" or array.ndim > 2
            member.compress_type = ZIP_STORED if waves else ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def run_record(
    experiment: Experiment,
    tasks: Sequence[Task],
    failures: Sequence[Failure],
    model_tables: Sequence[InputFile],
) -> RunRecord:
    read = [*model_tables, *(file for task in tasks for file in task.inputs)]
    files = dict(sorted({file.name: file for file in read}.items()))
    checksums = {name: file.sha256 for name, file in files.items()}
    configured = [settings.model_dump(mode="json") for _, settings in experiment.variations()]
    short = ShortPaths({str(file.path): name for name, file in files.items()}, paths_in(configured))
    return RunRecord(
        name=experiment.name,
        choices=tuple(short(experiment.choices)),
        notices=tuple(changes(experiment.config.input_checksums, checksums)),
        failures=tuple(
            FailureRecord(each.identity.name, short.in_error(str(each.error))) for each in failures
        ),
        inputs={name: InputRecord(file.sha256, file.size) for name, file in files.items()},
        simulated=any(file.simulated for file in files.values()),
        versions=versions(),
        from_python=tuple(experiment.config.from_python),
    )


def results_content(
    run: RunRecord,
    entries: Sequence[dict[str, Any]],
    groups: Sequence[dict[str, Any]],
    failures: Sequence[Failure],
) -> dict[str, Any]:
    """results.json, but for its timings."""
    content = {"format": FORMAT, "name": run.name, "analyses": entries}
    content |= {"groups": groups, **to_json(run, {})}
    content["failures"] = [
        vars(record) | {key: getattr(failure.identity, key) for key in _IDENTITY}
        for failure, record in zip(failures, run.failures, strict=True)
    ]
    return content


def saved_config(
    experiment: Experiment, tasks: Sequence[Task], run: RunRecord, folder: Path
) -> str:
    """The text of the config that repeats these results, for `folder`."""
    saved = _filled(checked(experiment.document), tasks, complete=not run.failures).content()
    saved["name"] = experiment.name
    saved["input_checksums"] = {name: file.sha256 for name, file in run.inputs.items()}
    if experiment.split:
        del saved["split"]
    if paths_in(saved):
        (start,) = experiment.config.paths_from or [experiment.base]
        saved = portable(saved, start, folder)
    if not run.from_python:
        return dump_yaml(saved)
    return (
        "# This config cannot rerun by itself. These settings went with objects that no results\n"
        f"# folder holds: call brainrec.run with the same {joined(run.from_python)}.\n"
    ) + dump_yaml(saved)


def tried_row(task: Task, result: Result) -> dict[str, Any]:
    """What identifies a search leaves out the code, so an update does not list it again."""
    settings, (contents, reading) = task.settings, task.trials_meaning
    grids: list[Any] = [grid.model_dump(exclude_none=True) for grid in settings.grid or ()]
    search = [contents, reading, task.search_meaning]
    if task.once:
        # Decoders of one name may differ in anything, so their answers tell them apart.
        grids = [each.table.summary() if each.table else each.name for each in task.decoders]
        search.append([result.predicted.tolist(), result.held_out])
    elif settings.decoder:
        grids = [settings.decoder.model_dump(exclude_none=True)]
    asked: Any = settings.split.model_dump(exclude_defaults=True)
    if asked.keys() <= {"kind"}:
        asked = result.split.kind
    return {
        "first_run": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC",
        "name": result.name,
        "seed": result.seed,
        "recipes": result.recipes,
        "best_rate": result.own_best.rate,
        "held_out_rate": result.held_out.rate,
        "p_value": result.permutation and result.permutation.p_value,
        "epoch_s": shown(task.source.epoch_s),
        "split": shown(asked),
        "grid": shown(grids),
        "data": key_of(contents or task.source.meaning())[:12],
        "search": key_of(*search)[:12],
    }


def write_json(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _filled(config: Config, tasks: Sequence[Task], *, complete: bool) -> Config:
    """With what planning decided written out, where all subjects had the same."""
    if config.sweep or not complete:
        return config  # the defaults may differ at other points, or for a subject who failed

    def decided(section: Any, analysis: str | None) -> Any:
        settings = [task.settings for task in tasks if task.identity.analysis == analysis]
        if not settings or settings[0].confirm:
            return section
        first = {key: getattr(settings[0], key) for key in _DECIDED}
        same = [key for key in first if all(getattr(s, key) == first[key] for s in settings)]
        return section.model_copy(update={key: first[key] for key in same})

    analyses = [decided(analysis, analysis.name) for analysis in config.analyses]
    return decided(config, None).model_copy(update={"analyses": analyses})

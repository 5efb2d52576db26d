"""From the jobs' findings to the files of a results folder."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.stats.bayes import bayes_factors
from brainrec.stats.group import holm, summarise_group
from brainrec.study.config.check import checked
from brainrec.study.config.paths import map_paths, paths_in, portable
from brainrec.study.config.schema import Config, Priors
from brainrec.study.config.syntax import dump_yaml
from brainrec.study.running.experiment import Experiment
from brainrec.study.running.finding import Finding
from brainrec.study.running.inputs import changes
from brainrec.study.running.jobs import Work
from brainrec.study.running.store import versions
from brainrec.study.running.task import Identity
from brainrec.study.running.tasks import Failure
from brainrec.study.saving.exports import file_stem
from brainrec.study.saving.results import FORMAT
from brainrec.study.saving.serialise import to_json
from brainrec.study.saving.short_paths import ShortPaths, last_part
from brainrec.study.saving.tables import write_analysis_tables, write_run_tables

Entry = dict[str, Any]


def write_results(
    folder: Path,
    experiment: Experiment,
    works: Sequence[Work],
    finding: Callable[[Work], Finding],
    failures: Sequence[Failure],
) -> Entry:
    """Write the tables, arrays and models, a finding at a time. Returns results.json's content."""
    entries, seconds = [], {}
    for work in works:
        found = finding(work)
        entries.append(_write_analysis(folder, work, found))
        seconds[work.task.name] = round(found.seconds, 3)
    _correct_for_their_number(entries)
    files = {name: file for w in works for name, file in zip(w.names, w.inputs, strict=True)}
    files = dict(sorted(files.items()))
    checksums = {name: file.sha256 for name, file in files.items()}
    configured = (settings.model_dump(mode="json") for _, settings in experiment.variations())
    names = {str(file.path): name for name, file in files.items()}
    short = ShortPaths(names, paths_in(list(configured)))
    errors = [
        _named(each.identity) | {"error": short.in_error(str(each.error))} for each in failures
    ]
    content = {
        "format": FORMAT,
        "name": experiment.name,
        "analyses": entries,
        "groups": _groups(entries, failures),
        "failures": errors,
        "choices": short(experiment.choices),
        "notices": changes(experiment.config.input_checksums, checksums),
        "inputs": {name: {"sha256": f.sha256, "bytes": f.size} for name, f in files.items()},
        "simulated": any(file.simulated for file in files.values()),
        "versions": versions(),
        "timings": {"analyses_s": seconds},
    }
    write_run_tables(folder / "tables", content)
    return content


def saved_config(
    experiment: Experiment, works: Sequence[Work], content: Entry, folder: Path
) -> str:
    """The text of the config that repeats these results, for `folder`."""
    as_typed = checked(experiment.document)
    saved = _filled(as_typed, works, complete=not content["failures"]).content()
    saved["input_checksums"] = {name: file["sha256"] for name, file in content["inputs"].items()}
    (start,) = experiment.config.paths_from or [experiment.base]
    return dump_yaml(portable(saved | {"name": experiment.name}, start, folder))


def write_json(path: Path, content: Any) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _write_analysis(folder: Path, work: Work, finding: Finding) -> Entry:
    task, stem = work.task, file_stem(work.task.name)
    models = {
        f"models/{file_stem(f'{task.name}, {subject}') if subject else stem}.npz": model
        for subject, model in finding.models.items()
    }
    entry = {
        **_named(task.identity),
        **finding.entry,
        "bayes": _bayes(finding.entry["confirmation"], task.settings.priors),
        "seed": task.settings.seed,
        "settings": map_paths(task.settings.model_dump(mode="json", by_alias=True), last_part),
        "inputs": list(work.names),
        "files": {"arrays": f"arrays/{stem}.npz", "tables": f"tables/{stem}", "models": [*models]},
    }
    (folder / "arrays").mkdir(exist_ok=True)
    np.savez_compressed(folder / entry["files"]["arrays"], **finding.arrays)
    for name, model in models.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(model)
    write_analysis_tables(folder / entry["files"]["tables"], entry, finding.arrays, task.grids)
    return entry


def _named(identity: Identity) -> Entry:
    return {
        "name": identity.name,
        "analysis": identity.analysis,
        "subject": identity.subject,
        "group": identity.group,
        "sweep": identity.sweep,
    }


def _bayes(confirmation: Entry | None, priors: Priors) -> Entry | None:
    if not (confirmation and confirmation["binomial"] and confirmation["tests"]):
        return None
    score = (confirmation[key] for key in ("correct", "tests", "chance"))
    return to_json(bayes_factors(*score, **priors.model_dump()), {})


def _correct_for_their_number(entries: Sequence[Entry]) -> None:
    tests = [entry["permutation"] for entry in entries if entry["permutation"]]
    for test, p in zip(tests, holm([test["p_value"] for test in tests]), strict=True):
        test["p_holm"] = float(p)
    # An analysis's partitions stand for it in a family of their own.
    tests = list(filter(None, (entry["partitions"] or entry["permutation"] for entry in entries)))
    for test, p in zip(tests, holm([test["p_value"] for test in tests]), strict=True):
        test.setdefault("p_holm", float(p))


def _groups(entries: Sequence[Entry], failures: Sequence[Failure]) -> list[Entry]:
    members: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry["subject"] and entry["permutation"]:
            members.setdefault(entry["group"], []).append(entry)
    return [_group(name, each, failures) for name, each in members.items() if len(each) > 1]


def _group(name: str, members: Sequence[Entry], failures: Sequence[Failure]) -> Entry:
    group = summarise_group(
        [entry["held_out"]["rate"] for entry in members],
        [entry["chance"] for entry in members],
        [entry["permutation"]["p_value"] for entry in members],
    )
    return {
        "name": name,
        "analyses": [entry["name"] for entry in members],
        "missing": [each.identity.name for each in failures if each.identity.group == name],
        "confounded": [entry["name"] for entry in members if entry["confounded"]],
        **to_json(group, {}),
    }


def _filled(config: Config, works: Sequence[Work], *, complete: bool) -> Config:
    """With the grids that the data decided written out, where all subjects had the same."""
    if config.sweep or not complete:
        return config  # the defaults may differ at other points, or for a subject who failed

    def with_grid(section: Any, analysis: str | None) -> Any:
        settings = [w.task.settings for w in works if w.task.identity.analysis == analysis]
        if not settings or any(s.confirm or s.grid != settings[0].grid for s in settings):
            return section
        return section.model_copy(update={"grid": settings[0].grid})

    analyses = [with_grid(analysis, analysis.name) for analysis in config.analyses]
    return with_grid(config, None).model_copy(update={"analyses": analyses})

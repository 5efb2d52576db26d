"""Confirmation: an earlier run's best recipe, for recordings that had no part in choosing it."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from brainrec.eeg.identity import HIGHEST_HZ, Signatures
from brainrec.eeg.read import Recording, read_prepared
from brainrec.eeg.read.reading import paths_of
from brainrec.errors import DataError, DesignError, SettingError, choices
from brainrec.search.grid import Recipe
from brainrec.study.config.data import DataConfig
from brainrec.study.config.grid import GridConfig
from brainrec.study.config.schema import Confirm
from brainrec.study.config.split import SIDES, SplitConfig
from brainrec.study.running.store import checksum
from brainrec.study.running.task import Identity
from brainrec.study.saving.results import Results, load_results

_SAMPLES_BESIDE = (".eeg", ".dat", ".fdt")


def frozen_grid(
    confirm: Confirm,
    identity: Identity,
    recordings: Sequence[Recording],
    split: SplitConfig,
    data: DataConfig,
) -> GridConfig:
    results = load_results(confirm.results)
    entry = _chosen(results.content["analyses"], confirm, identity)
    tested = [recording for recording in recordings if _may_be_tested(recording, split)]
    if "signatures" in entry:
        seen = _known_by_trials(tested, _signatures(results, entry), data)
    else:  # The first release stored only its files' checksums.
        checksums = {results.content["inputs"][path]["sha256"] for path in entry["inputs"]}
        seen = [str(recording.path) for recording in tested if _checksum(recording) in checksums]
    if seen:
        raise DesignError(
            f"{seen[0]} helped to choose the recipe of {confirm.results}, or holds trials that"
            " did, so it cannot confirm it. Take the test samples from other recordings."
        )
    recipe = Recipe(**{field.name: entry["best"][field.name] for field in fields(Recipe)})
    return GridConfig.of(recipe.grid())


def _chosen(entries: list[dict[str, Any]], confirm: Confirm, identity: Identity) -> dict[str, Any]:
    names = [entry["name"] for entry in entries]
    if confirm.analysis:
        matching = [entry for entry in entries if entry["name"] == confirm.analysis]
    elif len(entries) == 1:
        matching = entries
    else:
        matching = [entry for entry in entries if entry["subject"] == identity.subject]
    if len(matching) != 1:
        raise SettingError(
            f"confirm.analysis must name one analysis of {confirm.results}."
            f" {choices(confirm.analysis or '', names)}"
        )
    return matching[0]


def _may_be_tested(recording: Recording, split: SplitConfig) -> bool:
    if not split.prototypes:
        return True
    return getattr(recording, SIDES[split.kind]) not in split.prototypes


def _signatures(results: Results, entry: dict[str, Any]) -> Signatures:
    try:
        return Signatures.stored(results.analysis(entry["name"])["signatures"])
    except (KeyError, TypeError, ValueError):
        raise DataError(f"{results.folder} is damaged. Run its config.yaml again.") from None


def _known_by_trials(
    recordings: Sequence[Recording], signatures: Signatures, data: DataConfig
) -> list[str]:
    if not recordings:
        return []
    trials = read_prepared(recordings, highest_hz=HIGHEST_HZ, **data.read_options())
    known = signatures.knows(trials)
    return [path for path, seen in zip(paths_of(trials, recordings), known, strict=True) if seen]


def _checksum(recording: Recording) -> str:
    """Of the largest file of its name, since small headers can be alike by chance."""
    path = recording.path
    files = path.rglob("*") if path.is_dir() else map(path.with_suffix, _SAMPLES_BESIDE)
    candidates = [file for file in (path, *files) if file.is_file()]
    return checksum(max(candidates, key=lambda file: file.stat().st_size))

"""Confirmation: an earlier run's best recipe, for recordings that had no part in choosing it."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from brainrec.eeg.read import Recording
from brainrec.errors import DesignError, SettingError, choices
from brainrec.search.grid import Recipe
from brainrec.study.config.grid import GridConfig
from brainrec.study.config.schema import Confirm
from brainrec.study.config.split import SIDES, SplitConfig
from brainrec.study.running.store import checksum
from brainrec.study.running.task import Identity
from brainrec.study.saving.results import load_results

_SAMPLES_BESIDE = (".eeg", ".dat", ".fdt")


def frozen_grid(
    confirm: Confirm, identity: Identity, recordings: Sequence[Recording], split: SplitConfig
) -> GridConfig:
    earlier = load_results(confirm.results).content
    entry = _chosen(earlier["analyses"], confirm, identity)
    seen = {earlier["inputs"][path]["sha256"] for path in entry["inputs"]}
    for recording in recordings:
        if _may_be_tested(recording, split) and _was_seen(recording, seen):
            raise DesignError(
                f"{recording.path} helped to choose the recipe of {confirm.results}, so it cannot"
                " confirm it. Take the test samples from other recordings."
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


def _was_seen(recording: Recording, seen: set[str]) -> bool:
    """By the largest file of its name, since small headers can be alike by chance."""
    path = recording.path
    files = path.rglob("*") if path.is_dir() else map(path.with_suffix, _SAMPLES_BESIDE)
    candidates = [file for file in (path, *files) if file.is_file()]
    return checksum(max(candidates, key=lambda file: file.stat().st_size)) in seen

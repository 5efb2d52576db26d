"""What a task will cost, from its files' headers. Rough: for asking a cluster, not for timing."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

from brainrec.analyses.partitions import usual_new_searches
from brainrec.decoders.decoder import Decoder
from brainrec.decoders.default_grids import whitenings
from brainrec.errors import SettingError
from brainrec.io.reading import MOST_BYTES_IN_MEMORY
from brainrec.pipeline.config.schema import Settings
from brainrec.pipeline.jobs import Task
from brainrec.splits.partitions import count_partitions
from brainrec.stats.held_out import FOLDS

# Seconds on one core, and bytes, which scripts/bench/scale.py can check.
START_S, START_BYTES = 3.0, 350e6
READ_S_PER_BYTE = 6e-9
FILTER_S_PER_SAMPLE = 2e-8
DISTANCE_S_PER_PAIR = 2e-10
NULL_S_PER_LABEL = 2e-12
WHITEN_S_PER_SAMPLE = 3e-7
BYTES_PER_RECIPE = 16
USUAL_TESTS = 30
# The review thins a large grid.
REVIEW_SEARCHES, REVIEW_RECIPES = 11, 25_000
# Five folds and their chain take about so many fits, and each of two controls as many again.
FITS_PER_FOLD, CONTROLS = 1.6, 2
USUAL_FOLDS = 5
MARGIN_S_PER_LABEL = 3e-8


@dataclass(frozen=True)
class Cost:
    core_seconds: float
    memory_bytes: float
    disk_bytes: float
    scratch_bytes: float


def cost(task: Task) -> Cost:
    description, settings = task.source.description, task.settings
    classes, recipes = len(description.label_counts), task.recipes
    tests = description.trials if task.cross_validated else _tests(task)
    length, samples = _length(task), description.trials * len(description.channels) * _length(task)
    search_s = _search_s(task, task.decoders, tests)
    seconds = sum(path.stat().st_size for path in task.source.files) * READ_S_PER_BYTE
    if task.cross_validated:
        seconds += (1 + CONTROLS) * _cross_validation_s(task, search_s, settings.split.folds)
        # Folds are scored in turn, and relabellings drawn a batch at a time.
        at_once, null_bytes = tests // settings.split.folds, 8 * settings.permutations
    else:
        others = _partition_searches(settings, len(description.subjects), classes)
        seconds += search_s * (task.searches + others)
        seconds += recipes * tests * settings.permutations * NULL_S_PER_LABEL * (1 + others)
        seconds += REVIEW_SEARCHES * search_s * min(1, REVIEW_RECIPES / recipes)
        at_once, null_bytes = tests, 12 * tests * settings.permutations
    if task.beside:
        once_s = _search_s(task, [task.beside], max(USUAL_TESTS, classes))
        in_folds = settings.beside == "default"
        seconds += _cross_validation_s(task, once_s, USUAL_FOLDS) if in_folds else once_s
    return Cost(
        core_seconds=seconds,
        memory_bytes=START_BYTES
        + min(8 * samples, MOST_BYTES_IN_MEMORY)
        + 8 * (classes + at_once) * len(description.channels) * length
        + null_bytes
        + BYTES_PER_RECIPE * recipes,
        disk_bytes=3e6 + 5 * recipes + 4 * settings.permutations * (task.parts + 2),
        scratch_bytes=8 * samples if 8 * samples > MOST_BYTES_IN_MEMORY else 0,
    )


def _length(task: Task) -> float:
    """The samples of one channel in one trial, once it is decimated."""
    start_s, end_s = task.source.epoch_s
    return (end_s - start_s) * task.source.description.rate_hz / min(task.factors)


def _search_s(task: Task, decoders: Sequence[Decoder], tests: int) -> float:
    """To fit every recipe once, and score so many test samples."""
    description, length = task.source.description, _length(task)
    classes, recipes = len(description.label_counts), sum(each.recipes for each in decoders)
    grids = [each.table for each in decoders if each.table]
    bands = sum(math.prod(grid.shape[:3]) for grid in grids)
    # A recipe that is no point of a grid is taken to cost as much as a whitening.
    whitened = sum(map(whitenings, grids)) + recipes - sum(map(len, grids))
    return (
        bands * (classes + tests) * length * FILTER_S_PER_SAMPLE
        + recipes * tests * classes * DISTANCE_S_PER_PAIR
        + whitened * description.trials * len(description.channels) * length * WHITEN_S_PER_SAMPLE
    )


def _cross_validation_s(task: Task, search_s: float, folds: int) -> float:
    labels = task.source.description.trials * task.settings.permutations
    return FITS_PER_FOLD * folds * search_s + labels * MARGIN_S_PER_LABEL


def check_fits(task: Task) -> None:
    needed, present = cost(task).memory_bytes, memory_bytes()
    if needed > present:
        raise SettingError(
            f"This needs about {needed / 1e9:,.0f} GB of memory, and the machine has"
            f" {present / 1e9:,.0f} GB. Use fewer recipes, permutations or test samples."
        )


def memory_bytes() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _partition_searches(settings: Settings, subjects: int, classes: int) -> int:
    """About how many searches of the grid the partitions take. Refuses too many."""
    which, repeats = settings.split.partitions, settings.split.new_searches
    if not which:
        return 0
    if repeats == "auto":
        repeats = usual_new_searches(classes, settings.permutations)
    nested = FOLDS if which == "leave_one_out" else 0
    return count_partitions(subjects, which) * (1 + repeats + nested)


def _tests(task: Task) -> int:
    if task.given_split:
        return len(task.given_split.test_labels)
    description, split = task.source.description, task.settings.split
    classes = len(description.label_counts)
    if split.tests_per_class == "single":
        return description.trials // 2
    each = split.tests_per_class
    per_class = math.ceil(USUAL_TESTS / classes) if each == "auto" else each
    named = split.tests if split.kind == "across_subjects" else None
    people = len(named or description.subjects)
    return min(classes * per_class * (1 if split.pool else max(people, 1)), description.trials)

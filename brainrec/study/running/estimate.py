"""What a task will cost, from its files' headers. Rough: for asking a cluster, not for timing."""

import math
import os
from dataclasses import dataclass

from brainrec.eeg.read.reading import MOST_BYTES_IN_MEMORY
from brainrec.errors import SettingError
from brainrec.search.grid import WHITENED
from brainrec.study.running.follow_ups import partition_searches
from brainrec.study.running.task import Task, searches

# Seconds on one core, and bytes, which scripts/bench_scale.py can check.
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


@dataclass(frozen=True)
class Cost:
    core_seconds: float
    memory_bytes: float
    disk_bytes: float
    scratch_bytes: float


def cost(task: Task) -> Cost:
    description, settings = task.source.description, task.settings
    classes, tests = len(description.label_counts), _tests(task)
    start_s, end_s = settings.data.epoch_s
    length = (end_s - start_s) * task.source.rate_hz
    samples = description.trials * len(description.channels) * length
    recipes = sum(map(len, task.grids))
    bands = sum(math.prod(grid.shape[:3]) for grid in task.grids)
    whitened = sum(grid.shape[2] for grid in task.grids if WHITENED in grid.sensors)
    search_s = (
        bands * (classes + tests) * length * FILTER_S_PER_SAMPLE
        + recipes * tests * classes * DISTANCE_S_PER_PAIR
        + whitened * samples * WHITEN_S_PER_SAMPLE
    )
    null_s = recipes * tests * settings.permutations * NULL_S_PER_LABEL
    read_s = sum(path.stat().st_size for path in task.source.files) * READ_S_PER_BYTE
    others = partition_searches(settings, len(description.subjects), classes)
    null_s *= 1 + others
    review_s = REVIEW_SEARCHES * search_s * min(1, REVIEW_RECIPES / recipes)
    return Cost(
        core_seconds=read_s + null_s + search_s * (searches(settings) + others) + review_s,
        memory_bytes=START_BYTES
        + min(8 * samples, MOST_BYTES_IN_MEMORY)
        + 8 * (classes + tests) * len(description.channels) * length
        + 12 * tests * settings.permutations
        + BYTES_PER_RECIPE * recipes,
        disk_bytes=3e6 + 5 * recipes + 4 * settings.permutations * (task.parts + 2),
        scratch_bytes=8 * samples * (8 * samples > MOST_BYTES_IN_MEMORY),
    )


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


def _tests(task: Task) -> int:
    description, split = task.source.description, task.settings.split
    classes = len(description.label_counts)
    if split.tests_per_class == "single":
        return description.trials // 2
    each = split.tests_per_class
    per_class = math.ceil(USUAL_TESTS / classes) if each == "auto" else each
    named = split.tests if split.kind == "across_subjects" else None
    people = len(named or description.subjects)
    return min(classes * per_class * (1 if split.pool else max(people, 1)), description.trials)

"""What a config asks for after an analysis's own search: other partitions, and refinement."""

from dataclasses import dataclass

from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.stats.held_out import FOLDS
from brainrec.study.config.schema import Settings
from brainrec.study.experiments.partitions import analyze_partitions, usual_new_searches
from brainrec.study.experiments.partitions_result import Partitions
from brainrec.study.experiments.partitions_splits import count_partitions
from brainrec.study.experiments.profiles import Profile, profiles
from brainrec.study.experiments.refinement import Refinement, refine
from brainrec.study.result import Result

HALVES = (
    "No partition was named, so the waves, confusions and controls are those of the first half of"
    " the subjects against the rest. The result to report is that of all the partitions."
)


@dataclass(frozen=True, eq=False)
class FollowUps:
    partitions: Partitions | None
    refinement: Refinement | None
    profiles: tuple[Profile, ...]
    notices: tuple[str, ...]


def follow_up(
    trials: Trials, split: Split, result: Result, settings: Settings, jobs: int
) -> FollowUps:
    asked, partitions, refinement = settings.split, None, None
    if asked.partitions:
        partitions = analyze_partitions(
            trials,
            result.grids,
            which=asked.partitions,
            rate_hz=result.rate_hz,
            jobs=jobs,
            **settings.model_dump(include={"permutations", "seed"}),
            **asked.model_dump(
                include={"pool", "tests_per_class", "new_searches", "allow_confounded"}
            ),
        )
    if settings.refine:
        refinement = refine(trials, split, result, jobs=jobs, **settings.refine.model_dump())
    notices = (HALVES,) if partitions and not asked.prototypes else ()
    return FollowUps(partitions, refinement, profiles(result), notices)


def partition_searches(settings: Settings, subjects: int, classes: int) -> int:
    """About how many searches of the grid the partitions take. Refuses too many."""
    which, repeats = settings.split.partitions, settings.split.new_searches
    if not which:
        return 0
    if repeats == "auto":
        repeats = usual_new_searches(classes, settings.permutations)
    return count_partitions(subjects, which) * (1 + repeats + FOLDS * (which == "leave_one_out"))

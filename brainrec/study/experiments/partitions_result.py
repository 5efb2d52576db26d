"""What many partitions of the subjects found."""

from dataclasses import dataclass

from brainrec.search.grid import Recipe
from brainrec.stats.permutation import PermutationTest
from brainrec.wording import p_text, percent


@dataclass(frozen=True, kw_only=True)
class Partition:
    """Prototypes from some subjects, test samples from the others, and the best recipe for them.

    Quote `corrected_p`, which allows for all the partitions (Holm's method). `uncorrected_p`
    allows only for the grid, and holds only for a partition that was named in advance.
    """

    prototypes: tuple[str, ...]
    tests: tuple[str, ...]
    recipe: Recipe
    correct: int
    test_samples: int
    rate: float
    held_out_rate: float
    chance: float
    uncorrected_p: float
    corrected_p: float


@dataclass(frozen=True, kw_only=True)
class OfOneSize:
    """The best rates of the partitions with so many subjects in the prototypes."""

    prototype_subjects: int
    partitions: int
    mean_correct: float
    mean_rate: float
    lowest_rate: float
    highest_rate: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Partitions:
    """Report `mean_held_out_rate` for how well, and `p_value` for whether it could be luck.

    `p_value` is one test of all partitions together, and `hypothesis` says how it was made;
    `permutation` holds its null if it came from new searches. `significant` counts the partitions
    whose corrected p is 0.05 or less. `best` has the highest rate: see `best_note`.
    """

    which: str
    subjects: tuple[str, ...]
    recipes: int
    pooled: bool
    chance: float
    confounded: str | None
    mean_rate: float
    mean_held_out_rate: float
    p_value: float
    hypothesis: str
    permutation: PermutationTest | None
    significant: int
    best: Partition
    best_note: str
    each: tuple[Partition, ...]
    by_size: tuple[OfOneSize, ...]
    notices: tuple[str, ...]

    def __repr__(self) -> str:
        rate = self.mean_held_out_rate
        return (
            f"<Partitions{' (CONFOUNDED)' if self.confounded else ''}: {len(self.each):,} of"
            f" {len(self.subjects)} subjects, mean held-out {percent(rate, self.chance)},"
            f" chance {percent(self.chance, rate)}, p = {p_text(self.p_value)} for all together>"
        )

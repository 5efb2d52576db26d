"""The config's `split:` section."""

from typing import Literal, Self

from pydantic import model_validator

from brainrec.eeg.split import Scheme, Split
from brainrec.eeg.splitting import kinds
from brainrec.eeg.trials import Trials
from brainrec.study.config.experiments import NewSearches, WhichPartitions
from brainrec.study.config.values import Names, Section, TestsPerClass
from brainrec.study.experiments.partitions_splits import halves

# What `prototypes` and `tests` name in each kind that has them.
SIDES = {"across_subjects": "subject", "across_conditions": "condition", "by_run": "run"}


class SplitConfig(Section):
    """`kind` names a function of `brainrec.eeg.splitting.kinds`, and the rest are its options."""

    kind: Literal[
        "within_subject", "odd_even", "by_run", "across_subjects", "across_conditions"
    ] = "within_subject"
    prototypes: Names | None = None
    tests: Names | None = None
    tests_per_class: TestsPerClass = "auto"
    relabel: Literal["auto", Scheme] = "auto"
    pool: bool = False
    allow_confounded: bool = False
    partitions: WhichPartitions | None = None
    new_searches: NewSearches = "auto"

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        across = self.kind.startswith("across")
        if self.partitions and self.kind != "across_subjects":
            raise ValueError("partitions needs the kind across_subjects")
        if self.new_searches != "auto" and not self.partitions:
            raise ValueError("new_searches needs partitions")
        unnamed = self.partitions and not (self.prototypes or self.tests)
        if across and not (unnamed or (self.prototypes and self.tests)):
            raise ValueError(f"{self.kind} needs prototypes and tests: {SIDES[self.kind]}s of each")
        if self.kind not in SIDES and (self.prototypes or self.tests):
            raise ValueError(f"prototypes and tests need a kind out of {', '.join(SIDES)}")
        if both := set(self.prototypes or ()) & set(self.tests or ()):
            raise ValueError(f"{min(both)!r} is in both prototypes and tests. Keep it on one side")
        if self.pool and not across:
            raise ValueError("pool needs the kind across_subjects or across_conditions")
        return self

    @property
    def needs_all_subjects(self) -> bool:
        return self.kind == "across_subjects" or self.pool

    def split(self, trials: Trials, seed: int) -> Split:
        options = self.model_dump(
            exclude={"kind", "partitions", "new_searches"}, exclude_defaults=True
        )
        if self.partitions and not self.prototypes:
            options |= halves(trials)
        return getattr(kinds, self.kind)(trials, seed=seed, **options)

"""One analysis that a config asks for, described without reading a sample."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.eeg.read import Description, Recording, read_outline, read_prepared
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.search.grid import Grid
from brainrec.study.analysis import Analysis
from brainrec.study.config.paths import map_paths, paths_in
from brainrec.study.config.schema import Settings
from brainrec.study.saving.short_paths import ShortPaths, short_names

# Settings that no search depends on, or that a task's source and grids already express.
_NOT_SEARCHED = {"data", "subjects", "conditions", "per_subject", "grid", "confirm"}
AFTER_SEARCH = {"review", "refine", "model"}
_AFTER_FINDING = {"priors"}


@dataclass(frozen=True, eq=False)
class Source:
    """Recordings that are read together, and decimated to `rate_hz`."""

    recordings: tuple[Recording, ...]
    options: dict[str, Any]
    description: Description
    files: tuple[Path, ...]
    rate_hz: float

    def read(self) -> Trials:
        rate_hz = self.rate_hz
        return read_prepared(self.recordings, highest_hz=0, rate_hz=rate_hz, **self.options)

    def outline(self) -> Trials:
        return read_outline(self.recordings, **self.options)

    def meaning(self) -> Any:
        """With the files' contents, all that decides the trials, wherever the files lie."""
        short = ShortPaths(short_names(self.files), paths_in(self.options))
        whose = [(r.subject, r.condition, r.run, r.events) for r in self.recordings]
        # The order of a mapping of labels can matter, and keys are sorted for hashing.
        return short(whose), repr(map_paths(self.options, short)), self.rate_hz


@dataclass(frozen=True)
class Identity:
    """Which analysis this is. Those that differ only in `subject` form a group."""

    study: str
    analysis: str | None = None
    subject: str | None = None
    sweep: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self._named(self.analysis, self.subject)

    @property
    def group(self) -> str:
        return self._named(self.analysis)

    def _named(self, *parts: str | None) -> str:
        swept = [f"{key}={value}" for key, value in self.sweep.items()]
        return ", ".join([*filter(None, parts), *swept]) or self.study


@dataclass(frozen=True, eq=False)
class Task:
    identity: Identity
    settings: Settings
    source: Source
    grids: tuple[Grid, ...]
    parts: int

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def recipes(self) -> int:
        """The recipes that are scored, counting each new search of relabelled trials."""
        return sum(map(len, self.grids)) * searches(self.settings)

    def meaning(self) -> Any:
        """With the trials, all that decides the search. A new setting counts unless excused."""
        settings = self.settings.model_dump(exclude=_NOT_SEARCHED | AFTER_SEARCH | _AFTER_FINDING)
        return settings, [asdict(grid) for grid in self.grids]

    def selected(self, trials: Trials) -> Trials:
        if not self.settings.order_known:
            trials = replace(trials, ordered=False)
        if self.settings.classes:
            return trials.select(np.isin(trials.labels, self.settings.classes))
        return trials

    def split(self, trials: Trials, seed: int | None = None) -> Split:
        return self.settings.split.split(trials, self.settings.seed if seed is None else seed)

    def analysis(self, trials: Trials, split: Split) -> Analysis:
        options = self.settings.model_dump(include={"permutations", "seed"})
        return Analysis(trials, split, self.grids, rate_hz=trials.rate_hz, **options)


def searches(settings: Settings) -> int:
    return 1 + (settings.permutations if settings.split.relabel == "trials" else 0)

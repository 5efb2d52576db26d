"""A task is one analysis, described without reading a sample, and the keys of its work."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from brainrec.analyses.analysis import suited
from brainrec.analyses.result import Result
from brainrec.data.trials import Trials
from brainrec.decoders.decoder import Decoder
from brainrec.pipeline.config.maps import Model
from brainrec.pipeline.config.paths import last_part, map_paths
from brainrec.pipeline.config.schema import Settings, SplitConfig
from brainrec.pipeline.folder import key_of
from brainrec.pipeline.sources import InputFile, TrialSource, digest_of
from brainrec.splits.split import Split

MAX_PARTS = 1000
# Settings that a task's source, split and decoders already express.
_EXPRESSED = {"from_python", "data", "subjects", "conditions", "per_subject", "grid", "confirm"}
_AFTER_SEARCH = {"review", "refine", "model", "beside", "time_course", "searchlight", "distances"}
_AFTER_JOBS = {"priors"}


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


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """One analysis, described without reading a sample.

    `given_split` replaces the settings' own. `once` is set for decoders that were given as objects:
    nothing shows that two are the same, so it keeps their jobs apart from any other run's.
    `beside` is the second analysis's decoder, and `notices` are those that planning gave.
    The keys need `inputs` and `code`, which the run adds once it has the files' checksums.
    """

    identity: Identity
    settings: Settings
    source: TrialSource
    decoders: tuple[Decoder, ...]
    recipes_per_job: int
    beside: Decoder | None = None
    notices: tuple[str, ...] = ()
    given_split: Split | None = None
    once: str | None = None
    stimulus_model: Model | None = None
    inputs: tuple[InputFile, ...] = ()
    code: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def recipes(self) -> int:
        return sum(decoder.recipes for decoder in self.decoders)

    @property
    def searches(self) -> int:
        """How often the recipes are scored: again for each relabelling that needs a refit."""
        given, asked = self.given_split, self.settings.split
        refits = given.relabelling.needs_refit if given else asked.relabel == "trials"
        return 1 + self.settings.permutations if refits else 1

    @property
    def cross_validated(self) -> bool:
        if self.given_split:
            return self.given_split.chain is not None
        return self.settings.split.kind == "cross_validated"

    @property
    def parts(self) -> int:
        if self.cross_validated:
            return 1
        return min(math.ceil(self.recipes * self.searches / self.recipes_per_job), MAX_PARTS)

    @property
    def factors(self) -> tuple[int, ...]:
        """Each decoder gets the trials decimated as it would alone."""
        native_hz = self.source.description.rate_hz
        decoders = filter(None, (*self.decoders, self.beside))
        return tuple(sorted({decoder.decimation(native_hz) for decoder in decoders}))

    def selected(self, trials: Trials) -> Trials:
        if not self.settings.order_known:
            trials = replace(trials, ordered=False)
        if self.settings.classes:
            return trials.select(np.isin(trials.labels, self.settings.classes))
        return trials

    def split(self, trials: Trials, seed: int | None = None) -> Split:
        seed = self.settings.seed if seed is None else seed
        return suited(
            trials, self.given_split or self.settings.split.split(trials, seed), self.decoders
        )

    def split_beside(self, trials: Trials, headline: Split) -> Split:
        """The second decoder's usual split, which holds out subjects if the headline's does."""
        across = headline.kind == "across_subjects" or bool(
            headline.chain and headline.relabelling.whole_classes
        )
        options: dict[str, Any] = {"kind": "within_subject"}
        if self.settings.beside == "default":
            options = {"kind": "cross_validated", "by": "subjects" if across else "auto"}
        elif across:
            names = self.source.names("subject")
            options = {"kind": "across_subjects", "prototypes": names[::2], "tests": names[1::2]}
        asked = SplitConfig(allow_confounded=self.settings.split.allow_confounded, **options)
        return asked.split(trials, self.settings.seed)

    def labelled(self, result: Result) -> Result:
        """With what no job depends on: its names, priors, settings and inputs."""
        identity, settings = self.identity, self.settings.model_dump(mode="json", by_alias=True)
        if self.given_split:
            settings["split"] = None
        shared: dict[str, Any] = {
            "name": identity.name,
            "analysis": identity.analysis,
            "subject": identity.subject,
            "group": identity.group,
            "sweep": identity.sweep,
            "priors": self.settings.priors,
        }
        return replace(
            result,
            **shared,
            beside=result.beside and replace(result.beside, **shared),
            notices=(*result.notices, *self.notices),
            settings=map_paths(settings, last_part),
            inputs=tuple(file.name for file in self.inputs),
        )

    @cached_property
    def trials_meaning(self) -> tuple[Any, ...]:
        """All that decides the trials."""
        rates_hz = [self.source.description.rate_hz / factor for factor in self.factors]
        return [file.sha256 for file in self.inputs], (*self.source.meaning(), *rates_hz)

    @cached_property
    def search_meaning(self) -> tuple[Any, ...]:
        """With the trials, all that decides the search. A new setting counts unless excused."""
        settings = self.settings.model_dump(exclude=_EXPRESSED | _AFTER_SEARCH | _AFTER_JOBS)
        if self.given_split:
            settings["split"] = digest_of(self.given_split)
        if self.settings.decoder:  # By what it read, and not by where that lies.
            settings["decoder"] = digest_of(self.decoders)
        return settings, [asdict(each.table) if each.table else each.name for each in self.decoders]

    @cached_property
    def search_key(self) -> str:
        rates_hz = [decoder.rate_hz for decoder in self.decoders]
        return key_of(self.code, self.trials_meaning, self.search_meaning, rates_hz, self.once)

    def part_key(self, part: int) -> str:
        return key_of(self.search_key, part, self.parts)

    @cached_property
    def reading_key(self) -> str:
        """Trials name their files in their drop log, which no search depends on."""
        return key_of(self.code, self.trials_meaning, [file.name for file in self.inputs])

    @cached_property
    def result_key(self) -> str:
        later = self.settings.model_dump(include=_AFTER_SEARCH, exclude={"distances": {"model"}})
        return key_of(self.search_key, self.reading_key, later, self.stimulus_model)

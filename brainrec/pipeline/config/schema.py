"""What a config may say. docs/config.md describes each key."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    WrapSerializer,
    field_validator,
    model_validator,
)

from brainrec.analyses.refinement import AROUND, FACTOR, LIMITS, ROUNDS
from brainrec.analyses.result_parts import Priors
from brainrec.analyses.review import MOST_OTHER_SPLITS, ControlName, ReviewSettings
from brainrec.data.trials import Trials
from brainrec.decoders.decoder import Decoder
from brainrec.decoders.grid import AXES, Grid
from brainrec.decoders.stimulus import FromStimulus
from brainrec.decoders.whitened import Whitened
from brainrec.errors import SettingError
from brainrec.io.features import read_features
from brainrec.pipeline.config.data import DataConfig, from_folder
from brainrec.pipeline.config.maps import DistancesConfig, SearchlightConfig, TimeCourseConfig
from brainrec.pipeline.config.paths import start_of_paths
from brainrec.pipeline.config.syntax import (
    Axis,
    FilterOrder,
    Names,
    Number,
    Section,
    TestsPerClass,
    Whole,
    as_list,
    false_if_off,
    on_or_off,
    read_into,
    section_of,
    word_or_count,
)
from brainrec.simulate.settings import Simulation
from brainrec.splits.across import across_conditions, across_subjects
from brainrec.splits.folds import MOST_FOLDS, By, cross_validated
from brainrec.splits.partitions import halves
from brainrec.splits.split import Scheme, Split
from brainrec.splits.within import by_run, odd_even, within_subject

MAX_PERMUTATIONS = 1_000_000
MAX_ANALYSES = 10_000
# What `prototypes` and `tests` name in each kind that has them.
SIDES = {"across_subjects": "subject", "across_conditions": "condition", "by_run": "run"}
SPLITS: dict[str, Callable[..., Split]] = {
    "cross_validated": cross_validated,
    "within_subject": within_subject,
    "odd_even": odd_even,
    "by_run": by_run,
    "across_subjects": across_subjects,
    "across_conditions": across_conditions,
}
# Three answers to one question, of which a config gives one at most.
WHAT_DECODES = ("grid", "decoder", "confirm")


def _within_limits(name: str) -> Any:
    least, most = LIMITS[name]
    return Field(ge=least, le=most)


WhichPartitions: TypeAlias = Annotated[
    Literal["all", "leave_one_out"] | int, word_or_count("all", "leave_one_out", least=1)
]
NewSearches: TypeAlias = Annotated[Literal["auto"] | int, word_or_count("auto", least=0)]
Probability: TypeAlias = Annotated[Number, Field(gt=0, lt=1)]
PriorsSection: Any = read_into(Priors, null_mass=Probability, point_rate=Probability | None)
ReviewSection: Any = read_into(
    ReviewSettings,
    controls=Annotated[list[ControlName], BeforeValidator(as_list)],
    other_splits=Annotated[Whole, Field(ge=0, le=MOST_OTHER_SPLITS)] | None,
    response_s=Annotated[Number, Field(gt=0)] | None,
)


class RefineConfig(Section):
    """The keywords of `refine`."""

    around: Annotated[Whole, _within_limits("around")] = AROUND
    factor: Annotated[Whole, _within_limits("factor")] = FACTOR
    rounds: Annotated[Whole, _within_limits("rounds")] = ROUNDS


class SimulateConfig(section_of(Simulation)):  # type: ignore[misc]
    """The settings of a `Simulation`, and the folder to write it to."""

    folder: Path

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.simulation()
        return self

    def simulation(self) -> Simulation:
        return Simulation(**self.model_dump(exclude={"folder"}))

    def absolute(self, base: Path) -> Self:
        return self.model_copy(update={"folder": (base / self.folder.expanduser()).resolve()})


class GridConfig(Section):
    """`Grid`'s keywords. Axes left out are the paper's method's, or `whitened_grid`'s."""

    sensors: Names | None = None
    max_sd: Axis | None = None
    low_hz: Axis | None = None
    width_hz: Axis | None = None
    sines: Axis | None = None
    start_s: Axis | None = None
    end_s: Axis | None = None
    lag_s: Axis | None = None
    word_fraction: Axis | None = None
    order: FilterOrder = 4

    @classmethod
    def of(cls, grid: Grid) -> Self:
        axes = {name: getattr(grid, name) for name in AXES if getattr(grid, name)}
        return cls(sensors=list(grid.sensors), order=grid.order, **axes)


class WhitenedConfig(Section):
    """`Whitened`'s keywords."""

    kind: Literal["whitened"] = "whitened"
    band_hz: tuple[Number, Number] | None = Whitened.band_hz
    window_s: tuple[Number, Number] | None = None
    borrow: Literal["auto"] | bool = "auto"
    sensors: Names | None = None

    def decoder(self) -> Decoder:
        options = self.model_dump(exclude={"kind", "sensors"})
        return Whitened(sensors=tuple(self.sensors or ()), **options)

    def absolute(self, base: Path) -> Self:
        return self


class FromStimulusConfig(Section):
    """The keywords of `read_features`, and those of `FromStimulus`."""

    kind: Literal["from_stimulus"]
    files: Names
    rate_hz: Number | None = None
    columns: Annotated[list[str], BeforeValidator(as_list)] | None = None
    tier: str = "words"
    table_encoding: str = "utf-8-sig"
    borrow: bool = False
    own_trials: bool = False
    sensors: Names | None = None

    def decoder(self) -> Decoder:
        own = self.model_dump(include={"borrow", "own_trials"})
        features = read_features(**self.model_dump(exclude={"kind", "sensors", *own}))
        return FromStimulus(features, sensors=tuple(self.sensors or ()), **own)

    def absolute(self, base: Path) -> Self:
        return self.model_copy(
            update={"files": [from_folder(base.absolute(), f) for f in self.files]}
        )


def _with_kind(value: Any) -> Any:
    """`decoder: NAME` takes that decoder's defaults."""
    if isinstance(value, str):
        return {"kind": value}
    return {"kind": "whitened"} | value if isinstance(value, dict) else value


# Another decoder joins this as a union: a section with its own `kind`, and `decoder()`.
DecoderConfig: TypeAlias = Annotated[
    WhitenedConfig | FromStimulusConfig, Field(discriminator="kind"), BeforeValidator(_with_kind)
]


class SplitConfig(Section):
    """`kind` names one of `SPLITS`, and the rest are its options."""

    kind: Literal[
        "auto",
        "cross_validated",
        "within_subject",
        "odd_even",
        "by_run",
        "across_subjects",
        "across_conditions",
    ] = "auto"
    by: By = "auto"
    folds: Whole = Field(default=5, ge=2, le=MOST_FOLDS)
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
        if self._asks_for_folds and self._asks_for_halves:
            raise ValueError(
                "by and folds need the kind cross_validated, and tests_per_class and relabel need"
                " another. Keep those of one kind"
            )
        return self

    @property
    def _asks_for_folds(self) -> bool:
        return self.kind == "cross_validated" or bool(self._options.keys() & {"by", "folds"})

    @property
    def _asks_for_halves(self) -> bool:
        named = self.kind not in ("auto", "cross_validated")
        return named or bool(self._options.keys() & {"tests_per_class", "relabel"})

    @property
    def _options(self) -> dict[str, Any]:
        return self.model_dump(
            exclude={"kind", "partitions", "new_searches"}, exclude_defaults=True
        )

    def decided(self, *, for_grid: bool) -> Self:
        """With "auto" replaced by the kind that its options need, or else the decoder suits."""
        if self.kind != "auto":
            return self
        in_halves = self._asks_for_halves or (for_grid and not self._asks_for_folds)
        return self.model_copy(
            update={"kind": "within_subject" if in_halves else "cross_validated"}
        )

    @property
    def needs_all_subjects(self) -> bool:
        return self.kind == "across_subjects" or self.by == "subjects" or self.pool

    def split(self, trials: Trials, seed: int) -> Split:
        options = self._options
        if self.partitions and not self.prototypes:
            options |= halves(trials)
        return SPLITS[self.kind](trials, seed=seed, **options)


class Confirm(Section):
    """Freeze the best recipe of an earlier run, and score it on recordings that run never saw."""

    results: Path
    analysis: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"results": value} if isinstance(value, str | Path) else value


class Settings(Section):
    """All that decides one analysis. `data` is None if the trials came `from_python`."""

    from_python: Annotated[
        list[Literal["trials", "split", "decoder"]], BeforeValidator(as_list)
    ] = Field([])
    data: DataConfig
    subjects: Names | None = None
    conditions: Names | None = None
    classes: Names | None = None
    per_subject: bool = True
    order_known: bool = True
    split: SplitConfig = SplitConfig()
    grid: Annotated[list[GridConfig], BeforeValidator(as_list), Field(min_length=1)] | None = None
    decoder: DecoderConfig | None = None
    confirm: Confirm | None = None
    beside: Literal["auto", "search", "default", "none"] = "auto"
    refine: Annotated[RefineConfig | None, BeforeValidator(on_or_off)] = None
    permutations: Whole = Field(9999, ge=0, le=MAX_PERMUTATIONS)
    seed: Whole = Field(0, ge=0, lt=2**63)
    review: ReviewSection = ReviewSettings()
    time_course: Annotated[
        TimeCourseConfig | None, BeforeValidator(on_or_off), WrapSerializer(false_if_off)
    ] = TimeCourseConfig()
    searchlight: Annotated[SearchlightConfig | None, BeforeValidator(on_or_off)] = None
    distances: Annotated[DistancesConfig | None, BeforeValidator(on_or_off)] = None
    priors: PriorsSection = Priors()
    model: Literal["prototypes", "all_trials", "none"] = "prototypes"

    @model_validator(mode="before")
    @classmethod
    def _empty_sections_are_defaults(cls, value: Any) -> Any:
        """`split:` with its lines commented out is no mistake."""
        if not isinstance(value, dict):
            return value
        sections = ("split", "review", "time_course", "priors", "analyses", "sweep", "paths_from")
        return {key: v for key, v in value.items() if v is not None or key not in sections}

    @field_validator("data", mode="wrap")
    @classmethod
    def _check_data(cls, value: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
        if value is None and "trials" in info.data.get("from_python", ()):
            return None
        try:
            return validate(value)
        except SettingError as error:
            # Pydantic says where a ValueError arose, and lets other errors pass.
            raise ValueError(error) from None

    @model_validator(mode="after")
    def _check_recipes(self) -> Self:
        if self.grid and self.confirm:
            raise ValueError("confirm takes its recipe from the earlier run. Remove the grid")
        if self.decoder and (self.grid or self.confirm):
            raise ValueError("decoder takes the place of grid and confirm. Keep one of them")
        return self

    def absolute(self, base: Path) -> Self:
        """With paths that mean the same from any working folder."""
        changes: dict[str, Any] = {}
        if self.data:
            changes["data"] = self.data.absolute(base)
        if self.decoder:
            changes["decoder"] = self.decoder.absolute(base)
        if self.distances and self.distances.model:
            model = (base / self.distances.model.expanduser()).resolve()
            changes["distances"] = self.distances.model_copy(update={"model": model})
        if self.confirm:
            results = (base / self.confirm.results.expanduser()).resolve()
            changes["confirm"] = self.confirm.model_copy(update={"results": results})
        return self.model_copy(update=changes)


class NamedAnalysis(Settings):
    """Each key that it gives replaces the config's own, whole."""

    name: str = Field(min_length=1)
    data: DataConfig = None  # type: ignore[assignment]

    def changes(self) -> dict[str, Any]:
        given = {key: value for key, value in self if key in self.model_fields_set - {"name"}}
        if any(getattr(self, key) for key in WHAT_DECODES):
            return dict.fromkeys(WHAT_DECODES) | given
        return given


class Config(Settings):
    name: str | None = Field(None, min_length=1)
    paths_from: Annotated[list[Path], BeforeValidator(as_list)] = Field([])
    simulate: SimulateConfig | None = None
    analyses: list[NamedAnalysis] = Field([], max_length=MAX_ANALYSES)
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field({})
    recipes_per_job: Whole = Field(500_000, ge=1)
    input_checksums: dict[str, str] = Field({})

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        seen = set()
        for analysis in self.analyses:
            if analysis.name in seen:
                raise ValueError(f"two analyses are named {analysis.name!r}. Rename one")
            seen.add(analysis.name)
        return self

    @model_validator(mode="after")
    def _check_one_simulation(self) -> Self:
        if any(key.split(".")[0] == "simulate" for key in self.sweep):
            raise ValueError("a run has one simulated study, so simulate cannot be swept")
        return self

    def absolute(self, base: Path) -> Self:
        if self.paths_from:
            base = start_of_paths(base, self.paths_from, self.model_dump(mode="json"))
        changes = {
            "paths_from": self.paths_from and [base],
            "analyses": [analysis.absolute(base) for analysis in self.analyses],
            "simulate": self.simulate and self.simulate.absolute(base),
        }
        return super().absolute(base).model_copy(update=changes)

    def named_settings(self) -> dict[str | None, Settings]:
        """The settings of each named analysis; without any, the config's own under None."""
        own = {key: getattr(self, key) for key in Settings.model_fields}
        if not self.analyses:
            return {None: Settings.model_construct(**own)}
        return {one.name: Settings.model_construct(**own | one.changes()) for one in self.analyses}

    def content(self) -> dict[str, Any]:
        """As YAML would hold it, with every default filled in."""
        content = self.model_dump(mode="json", by_alias=True)
        content["analyses"] = [
            {"name": analysis.name} | {k: v for k, v in dumped.items() if k in analysis.changes()}
            for analysis, dumped in zip(self.analyses, content["analyses"], strict=True)
        ]
        for section in (content, *content["analyses"]):
            # One grid is written as a section, so that --set grid.low_hz=... reaches it.
            if len(section.get("grid") or ()) == 1:
                section["grid"] = section["grid"][0]
        if not self.from_python:
            del content["from_python"]
        return {"name": self.name} | content

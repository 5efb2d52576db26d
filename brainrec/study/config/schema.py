"""What a config may say. docs/config.md describes each key."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from brainrec.errors import SettingError
from brainrec.study.checks.review import ReviewSettings
from brainrec.study.config.data import DataConfig
from brainrec.study.config.experiments import Refine, SimulateConfig
from brainrec.study.config.grid import GridConfig
from brainrec.study.config.paths import start_of_paths
from brainrec.study.config.split import SplitConfig
from brainrec.study.config.values import Names, Number, Section, Whole, as_list

MAX_PERMUTATIONS = 1_000_000
MAX_ANALYSES = 10_000


class Priors(Section):
    """For Bayes factors, which are computed from saved counts and so never cost a search."""

    null_mass: Number = Field(default=0.5, gt=0, lt=1)
    point_rate: Number | None = Field(default=None, gt=0, lt=1)


class Confirm(Section):
    """Freeze the best recipe of an earlier run, and score it on recordings that run never saw."""

    results: Path
    analysis: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"results": value} if isinstance(value, str | Path) else value


class Settings(Section):
    """All that decides one analysis."""

    data: DataConfig
    subjects: Names | None = None
    conditions: Names | None = None
    classes: Names | None = None
    per_subject: bool = True
    order_known: bool = True
    split: SplitConfig = SplitConfig()
    grid: Annotated[list[GridConfig], BeforeValidator(as_list), Field(min_length=1)] | None = None
    confirm: Confirm | None = None
    refine: Refine = None
    permutations: Whole = Field(9999, ge=0, le=MAX_PERMUTATIONS)
    seed: Whole = Field(0, ge=0, lt=2**63)
    review: ReviewSettings = ReviewSettings()
    priors: Priors = Priors()
    model: Literal["prototypes", "all_trials", "none"] = "prototypes"

    @model_validator(mode="before")
    @classmethod
    def _empty_sections_are_defaults(cls, value: Any) -> Any:
        """`split:` with its lines commented out is no mistake."""
        if not isinstance(value, dict):
            return value
        sections = ("split", "review", "priors", "analyses", "sweep", "paths_from")
        return {key: v for key, v in value.items() if v is not None or key not in sections}

    @field_validator("data", mode="wrap")
    @classmethod
    def _locate_refusals(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        """Pydantic says where a ValueError arose, and lets other errors pass."""
        try:
            return validate(value)
        except SettingError as error:
            raise ValueError(error) from None

    @model_validator(mode="after")
    def _check_recipes(self) -> Self:
        if self.grid and self.confirm:
            raise ValueError("confirm takes its recipe from the earlier run. Remove the grid")
        return self

    def absolute(self, base: Path) -> Self:
        """With paths that mean the same from any working folder."""
        changes: dict[str, Any] = {}
        if self.data:
            changes["data"] = self.data.absolute(base)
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
        # A grid and a recipe to confirm are two answers to one question.
        return ({"grid": None, "confirm": None} if self.grid or self.confirm else {}) | given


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
        return {"name": self.name} | content

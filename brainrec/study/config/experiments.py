"""The config's `refine:` and `simulate:` sections, and the values that ask for partitions."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, TypeAdapter, create_model, model_validator

from brainrec.eeg.simulate.settings import Simulation
from brainrec.study.config.values import Section, Whole
from brainrec.study.experiments.refinement import AROUND, FACTOR, ROUNDS


def _word_or_count(*words: str, least: int) -> BeforeValidator:
    def read(value: Any) -> Any:
        if value not in words and not (str(value).isdecimal() and int(value) >= least):
            known = ", ".join(map(repr, words))
            raise ValueError(f"{str(value)[:40]!r} is not {known} or a whole number from {least}")
        return value if value in words else int(value)

    return BeforeValidator(read)


WhichPartitions: TypeAlias = Annotated[
    Literal["all", "leave_one_out"] | int, _word_or_count("all", "leave_one_out", least=1)
]
NewSearches: TypeAlias = Annotated[Literal["auto"] | int, _word_or_count("auto", least=0)]


class RefineConfig(Section):
    """The options of `refine`."""

    around: Whole = Field(AROUND.default, ge=AROUND.least, le=AROUND.most)
    factor: Whole = Field(FACTOR.default, ge=FACTOR.least, le=FACTOR.most)
    rounds: Whole = Field(ROUNDS.default, ge=ROUNDS.least, le=ROUNDS.most)


def _on_or_off(value: Any) -> Any:
    """`refine: true` takes the defaults."""
    if isinstance(value, str | bool):
        return {} if TypeAdapter(bool).validate_python(value) else None
    return value


Refine: TypeAlias = Annotated[RefineConfig | None, BeforeValidator(_on_or_off)]


_SETTINGS: dict[str, Any] = {
    field.name: (field.type, field.default) for field in fields(Simulation)
}


class SimulateConfig(create_model("Simulated", __base__=Section, **_SETTINGS)):  # type: ignore[misc]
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

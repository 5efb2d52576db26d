"""The config's sections on when and where, and the maps that a run makes of them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from brainrec.analyses.similarity import distances, model_agreement, model_matrix
from brainrec.analyses.when_where import searchlight, time_course
from brainrec.data.trials import Trials
from brainrec.errors import BrainrecError, DataError, SettingError
from brainrec.io.tables import SUFFIXES, read_table
from brainrec.pipeline.config.syntax import Number, Section, Whole
from brainrec.splits.folds import cross_validated
from brainrec.splits.split import Split

PERMUTATIONS, MOST_PERMUTATIONS = 999, 100_000
NOT_MADE = "The {} could not be made, which does not affect the rest. {}"

# The classes of a model of the stimuli, and the dissimilarities between them.
Model = tuple[list[str], list[list[float]]]


class MapConfig(Section):
    """Without `permutations`, the config's own are used, up to 999."""

    permutations: Whole | None = Field(default=None, ge=0, le=MOST_PERMUTATIONS)

    def options(self, permutations: int, seed: int) -> dict[str, Any]:
        given = self.permutations
        count = min(permutations, PERMUTATIONS) if given is None else given
        return {"permutations": count, "seed": seed}


class TimeCourseConfig(MapConfig):
    generalize: bool = False


class SearchlightConfig(MapConfig):
    window_s: tuple[Number, Number] | None = None


class DistancesConfig(SearchlightConfig):
    model: Path | None = None

    def read_model(self, encoding: str) -> Model | None:
        """From a row for each class: its features or, under the classes' names, a matrix's row."""
        if self.model is None:
            return None
        if self.model.suffix.lower() not in SUFFIXES:
            raise SettingError(f"distances.model is {self.model}. Give a .csv or .tsv table.")
        table = read_table(
            self.model,
            encoding=encoding,
            is_heading=lambda cells: any(cells[1:]),
            needs="a column of classes, and then columns of numbers",
        )
        names = [row[0] for _, row in table.rows]
        columns = [k for k, heading in enumerate(table.heading) if k and heading]
        values = np.transpose([table.numbers(k) for k in columns])
        headings, classes = [table.heading[k] for k in columns], None
        model: Any = dict(zip(names, values, strict=True))
        if sorted(headings) == sorted(names):
            model, classes = values[:, [headings.index(name) for name in names]], names
        elif set(headings) & set(names):
            raise DataError(
                f"{self.model} has some of its classes as headings. A matrix needs them all, and"
                " features need other headings."
            )
        try:
            if len(set(names)) < len(names):
                raise SettingError("A class has two rows. Keep one.")
            return names, model_matrix(model, classes, names).tolist()
        except SettingError as error:
            raise DataError(f"{self.model}: {error}") from None


def maps_asked_for(
    settings: Any, model: Model | None, trials: Trials, split: Split, jobs: int
) -> tuple[dict[str, Any], list[str]]:
    """The maps by their field in a result, and a notice for each that could not be made."""
    made: dict[str, Any] = {}
    notices = []
    if settings.split.partitions and not settings.split.prototypes:
        # Its split is only one of the partitions, so every subject is held out in turn instead.
        try:
            confounded = settings.split.allow_confounded
            split = cross_validated(
                trials, by="subjects", seed=settings.seed, allow_confounded=confounded
            )
        except BrainrecError as error:
            return {}, [NOT_MADE.format("maps of when and where", error)]

    def attempt(name: str, section: MapConfig, make: Callable[..., Any], where: str = "") -> None:
        try:
            made[name] = make(**section.options(settings.permutations, settings.seed))
        except BrainrecError as error:
            notices.append(NOT_MADE.format(name.replace("_", " "), f"{where}{error}"))

    if asked := settings.time_course:
        course = partial(time_course, trials, split, jobs=jobs)
        attempt("time_course", asked, course)
        if asked.generalize and made:
            attempt("generalization", asked, partial(course, generalize=True))
    for name, make in (("searchlight", searchlight), ("distances", distances)):
        if asked := getattr(settings, name):
            attempt(name, asked, partial(make, trials, split, window_s=asked.window_s, jobs=jobs))
    if model and "distances" in made:
        agree = partial(model_agreement, made["distances"], model[1], classes=model[0])
        attempt("agreement", settings.distances, agree, f"{settings.distances.model.name}: ")
    return made, notices

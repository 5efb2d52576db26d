"""`brainrec predict`: recognise new recordings with a saved model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from brainrec.cli.terminal import plain
from brainrec.errors import SettingError, listed
from brainrec.wording import percent

if TYPE_CHECKING:
    from brainrec.models.model import Model
    from brainrec.models.ranking import Predictions

_SET_BY_THE_MODEL = ("files", "epoch_s", "channels", "rate_hz")


def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model's file, or results that hold one.")
    ],
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Recordings, folders or patterns.")
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option(help="An event that starts a trial, if not the model's labels. Repeatable."),
    ] = None,
    candidates: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILES",
            help="New stimuli to rank: a folder or pattern of sounds, words or arrays. Repeatable.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A reading option, as in data.unit=uV."),
    ] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Rank each label's average, not each trial.")
    ] = False,
    memory: Annotated[
        float | None,
        typer.Option(metavar="TRIALS", help="Follow drifting electrodes, by Goodall's rule."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many classes to show for each.")] = 3,
    out: Annotated[
        Path | None, typer.Option(help="Save the whole rankings in this new CSV file.")
    ] = None,
) -> None:
    """Rank a saved model's classes for each trial of new recordings."""
    from brainrec.io.features import kind_of_file
    from brainrec.models.model import load_model
    from brainrec.models.ranking import predict_recordings
    from brainrec.pipeline.config.check import parse_overrides
    from brainrec.pipeline.tables import write_records

    if out and out.exists():
        raise SettingError(f"{out} exists, and is not overwritten. Give --out a new name.")
    overrides = parse_overrides(settings or []) | ({"data.labels": labels} if labels else {})
    loaded = load_model(model)
    if candidates:
        # The shell expands --candidates new/*.wav, and all but the first then arrive as DATA.
        stimuli = [path for path in data if kind_of_file(Path(path))]
        data = [path for path in data if path not in stimuli]
        if not data:
            raise SettingError("There are only stimuli here. Also give the recordings, as DATA.")
        loaded = loaded.with_candidates([*candidates, *stimuli])
    options = _read_options(loaded, data, overrides)
    predictions = predict_recordings(loaded, data, options, average=average, memory_trials=memory)
    if out:
        write_records(out, predictions.records())
    typer.echo(plain(f"The model uses {loaded.recipe.sensor!r}. Classes come nearest first."))
    for line in (*_rows(predictions, top), "", *_summary(predictions, len(loaded.classes))):
        typer.echo(plain(line))


def _read_options(model: Model, files: list[str], overrides: dict[str, Any]) -> dict[str, Any]:
    """The model's own, with the overrides checked as a config's are."""
    from brainrec.pipeline.config.check import checked, overridden
    from brainrec.pipeline.config.syntax import Document

    for key in overrides:
        if not key.startswith("data.") or key.split(".")[1] in _SET_BY_THE_MODEL:
            raise SettingError(
                f"--set {key} does not apply here. Set how the recordings are read, as in"
                " data.unit=uV; the channels, epoch and rate are the model's."
            )
    content = {"data": {"files": files, **model.read_options}}
    data = checked(overridden(Document(content, "The model's reading options"), overrides)).data
    assert data
    return data.absolute(Path.cwd()).read_options()


def _rows(predictions: Predictions, top: int) -> Iterator[str]:
    file = None
    for each in predictions.rankings:
        if each.file != file:
            yield (file := each.file) or "Several files"
        place = f"{each.trials} averaged" if each.trials > 1 else "1 trial"
        place = place if each.onset_s is None else f"{each.onset_s:.3f} s"
        nearest = ", ".join(map(repr, each.classes[:top]))
        tie = " (tie)" if each.predicted is None else ""
        learnt = " (learnt)" if each.learnt else ""
        yield f"{place:>12}  {each.label!r} -> {nearest}{tie}{learnt}"


def _summary(predictions: Predictions, classes: int) -> Iterator[str]:
    yield from predictions.notices
    if learnt := sum(each.trials for each in predictions.rankings if each.learnt):
        yield f"{learnt} trials are in the model's prototypes, so they are not scored."
    new = [each for each in predictions.rankings if not each.learnt]
    if predictions.scored and (unknown := [each for each in new if each.own_rank is None]):
        yield (
            f"{sum(each.trials for each in unknown)} trials are not scored, as the model has no"
            f" class {listed(dict.fromkeys(each.label for each in unknown))}."
        )
    if scored := predictions.scored:
        correct = sum(each.own_rank == 1 for each in scored)
        rates, sizes = predictions.rates, Counter(each.label for each in scored)
        # A run tests every class equally often, so its rate is the mean of the classes' rates.
        rate = percent(sum(rates.values()) / len(rates), 1 / classes)
        if len(set(sizes.values())) == 1 or len(set(rates.values())) == 1:
            yield (
                f"{correct} of {len(scored)} ({rate}) were recognised as labelled, among"
                f" {classes} classes."
            )
        else:
            yield (
                f"The balanced rate is {rate}, among {classes} classes: the mean of the classes'"
                f" rates, as they differ in size. In all, {correct} of {len(scored)} were"
                " recognised as labelled."
            )

"""Decoders: what turns the trials of each class into a classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from brainrec.data.prepare import Rate
from brainrec.data.trials import Trials, check_trials
from brainrec.decoders.borrowing import Combined, PredictedPrototypes
from brainrec.decoders.decoder import Decoder, Prototypes
from brainrec.decoders.grid import Grid, Recipe
from brainrec.decoders.scikit import Scikit
from brainrec.decoders.stimulus import StimulusPrototypes
from brainrec.decoders.suppes import SensorPrototypes, Suppes
from brainrec.decoders.whitened import WhitenedPrototypes
from brainrec.errors import SettingError

# A Decoder, a Grid, a scikit-learn classifier, or a list of them.
DecoderLike: TypeAlias = Any


def as_decoders(given: DecoderLike, trials: Trials, rate_hz: Rate = "auto") -> tuple[Decoder, ...]:
    """What users give as a decoder, as decoders whose rates are fixed for these trials."""
    check_trials(trials)
    each = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not each:
        raise SettingError("The list of grids or decoders is empty. Give at least one.")
    decoders = [_as_decoder(one) for one in each]
    if rate_hz != "auto":
        decoders = [decoder.changed(rate_hz=rate_hz) for decoder in decoders]
    native_hz = trials.native_rate_hz
    return tuple(one.changed(rate_hz=native_hz / one.decimation(native_hz)) for one in decoders)


def _as_decoder(given: Any) -> Decoder:
    if isinstance(given, Decoder):
        return given
    if isinstance(given, Grid):
        return Suppes(grid=given)
    if hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type):
        return Scikit(estimator=given)
    raise SettingError(
        f"decoder cannot be of type {type(given).__name__}. Give Grid(sensors=..., ...),"
        " Whitened(), FromStimulus(...), a scikit-learn classifier, or a list of them."
    )


def restore(
    arrays: Mapping[str, Any], classes: Sequence[str], recipe: Recipe, channels: tuple[str, ...]
) -> Prototypes:
    """The classifier that gave these `arrays`, for a recipe on these channels."""
    if "part_weights" in arrays:
        weights, parts = tuple(arrays["part_weights"].tolist()), []
        for prefix in (f"part{number}." for number in range(len(weights))):
            own = {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}
            parts.append(restore(own, classes, recipe, channels))
        return Combined(tuple(parts), weights)
    if "features" in arrays:
        return StimulusPrototypes.restore(arrays, classes, channels)
    if "response.kernels" in arrays:
        return PredictedPrototypes.restore(arrays, classes, channels)
    if "noise.centre" in arrays:
        return WhitenedPrototypes.restore(arrays, classes, channels)
    return SensorPrototypes(classes, recipe, arrays["prototypes"], arrays["compared"])

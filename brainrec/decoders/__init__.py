"""Decoders: what turns the trials of each class into a classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from brainrec.data.prepare import Rate
from brainrec.data.trials import Trials, check_trials
from brainrec.decoders.decoder import Decoder
from brainrec.decoders.grid import Grid
from brainrec.decoders.scikit import Scikit
from brainrec.decoders.suppes import Suppes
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
        decoders = [replace(decoder, rate_hz=rate_hz) for decoder in decoders]
    native_hz = trials.native_rate_hz
    return tuple(replace(one, rate_hz=native_hz / one.decimation(native_hz)) for one in decoders)


def _as_decoder(given: Any) -> Decoder:
    if isinstance(given, Decoder):
        return given
    if isinstance(given, Grid):
        return Suppes(grid=given)
    if hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type):
        return Scikit(estimator=given)
    raise SettingError(
        f"decoder cannot be of type {type(given).__name__}. Give Grid(sensors=..., ...),"
        " Whitened(), a scikit-learn classifier, or a list of them."
    )

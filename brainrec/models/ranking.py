"""A saved model's ranking of the classes, for each trial of new recordings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, positions_by
from brainrec.data.channels import find_channel, standard_name
from brainrec.data.identity import Signatures
from brainrec.data.quality import refuse_if_ruined
from brainrec.data.trials import Trials
from brainrec.errors import DataError, SettingError
from brainrec.io import Recording, describe, find_recordings, paths_of, read_prepared
from brainrec.models.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranking:
    """For one trial, or an average of `trials`. `classes` and `distances` come nearest first.

    `label` is what the recording calls it. `learnt` says that it is in the model's prototypes.
    """

    file: str | None
    onset_s: float | None
    label: str
    trials: int
    learnt: bool
    classes: tuple[str, ...]
    distances: Floats

    @property
    def predicted(self) -> str | None:
        """None for a tie."""
        return self.classes[0] if self.distances[0] < self.distances[1] else None

    @property
    def own_rank(self) -> int | None:
        """The label's place, from 1, with ties counted against it; None if it is no class."""
        if self.label not in self.classes:
            return None
        return int(np.sum(self.distances <= self.distances[self.classes.index(self.label)]))


@dataclass(frozen=True, eq=False)
class Predictions:
    rankings: tuple[Ranking, ...]
    notices: tuple[str, ...]

    @property
    def scored(self) -> list[Ranking]:
        """Those whose class is known, and which the model has not learnt from."""
        return [each for each in self.rankings if each.own_rank and not each.learnt]

    @property
    def rates(self) -> dict[str, float]:
        """The share recognised of each scored class. Their mean is the balanced rate."""
        correct: dict[str, list[bool]] = {}
        for each in self.scored:
            correct.setdefault(each.label, []).append(each.own_rank == 1)
        return {label: float(np.mean(hits)) for label, hits in correct.items()}

    def records(self) -> list[dict[str, Any]]:
        return [dict(_cells(each)) for each in self.rankings]


def _cells(ranking: Ranking) -> Iterator[tuple[str, Any]]:
    for name in ("file", "onset_s", "label", "trials", "learnt", "predicted", "own_rank"):
        yield name, getattr(ranking, name)
    for rank, name in enumerate(ranking.classes, 1):
        yield f"class_{rank}", name
        yield f"distance_{rank}", float(ranking.distances[rank - 1])


def predict_recordings(
    model: Model,
    files: Sequence[str],
    read_options: Mapping[str, Any],
    *,
    average: bool = False,
    memory_trials: float | None = None,
) -> Predictions:
    """Rank each trial. `read_options` are `model.read_options`, with any changes.

    `average` ranks the mean of each subject's new trials of one label, in place of each trial.
    """
    if memory_trials is not None and (average or not 1 <= memory_trials < np.inf):
        raise SettingError("--memory takes 1 trial or more, and does not go with --average.")
    recordings = find_recordings(list(files))
    try:
        options = dict(read_options)
        options["channels"] = [
            *options["channels"],
            *_signature_channels(model, recordings, options),
        ]
        read = read_prepared(recordings, **options)
    except SettingError as error:
        raise SettingError(
            f"{error} The model sets the channels and the epoch; --labels names the events that"
            " start trials, --candidates gives new stimuli, and --set changes other reading"
            " options."
        ) from None
    try:
        refuse_if_ruined(read.channels, read.kinds, range(len(model.layout.channels)))
        trials = model.conform(read)
    except DataError as error:
        raise DataError(f"{recordings[0].path}: {error}") from None
    learnt = model.has_learnt(read)
    groups = _same_label(read, learnt) if average else list(np.arange(len(read))[:, None])
    distances = model.distances(trials, groups=groups, memory_trials=memory_trials)
    paths = paths_of(read, recordings)
    rankings = [
        Ranking(
            file=paths[rows[0]] if len({paths[row] for row in rows}) == 1 else None,
            onset_s=None if average or read.onsets_s is None else float(read.onsets_s[rows[0]]),
            label=str(read.labels[rows[0]]),
            trials=len(rows),
            learnt=bool(learnt[rows[0]]),
            classes=tuple(model.classes[k] for k in np.argsort(row, kind="stable")),
            distances=np.sort(row),
        )
        for rows, row in zip(groups, distances, strict=True)
    ]
    return Predictions(tuple(rankings), (*read.notices, *_resampling(model, read)))


def _signature_channels(
    model: Model, recordings: Sequence[Recording], options: dict[str, Any]
) -> list[str]:
    """Further channels by which the model knows its trials: one alone changes with the reference.

    They are not read where they would alter which trials are rejected, or the sampling rate.
    """
    if not isinstance(model.signatures, Signatures) or options.get("reject_volts"):
        return []
    wanted = set(model.signatures.channels) - set(map(standard_name, model.layout.channels))
    if not wanted:
        return []
    own = describe(recordings, partial=True, **options)
    try:
        every = describe(recordings, partial=True, **options | {"channels": None})
    except DataError:
        return []
    own_names = [find_channel(name, every.channels) for name in own.channels]
    others = [name for at, name in enumerate(every.channels) if at not in own_names]
    return [
        name for name in others if standard_name(name) in wanted and every.rate_hz == own.rate_hz
    ]


def _same_label(trials: Trials, learnt: Bools) -> list[Ints]:
    columns = [trials.subjects, trials.conditions, trials.labels, learnt]
    keys = np.column_stack([column for column in columns if column is not None])
    return list(positions_by(np.unique(keys, axis=0, return_inverse=True)[1]))


def _resampling(model: Model, trials: Trials) -> list[str]:
    wanted_hz = model.layout.native_rate_hz
    notice = (
        f"The trials were resampled from {trials.rate_hz:g} Hz to the model's {wanted_hz:g} Hz."
    )
    return [notice] if trials.rate_hz != wanted_hz else []

"""One recipe with its prototypes, ready to recognise new trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.eeg.identity import Signatures, format_1_hashes
from brainrec.eeg.prepare import Preparer
from brainrec.eeg.split import Fold, Split
from brainrec.eeg.trials import Trials
from brainrec.errors import SettingError, check_type
from brainrec.method.averaging import censored_means, means, single_trials, weights_of
from brainrec.method.spectral import BandPass
from brainrec.method.superposition import strongest_sines
from brainrec.method.whitening.fit import Whitened
from brainrec.search.grid import WHITENED, Recipe
from brainrec.search.predict import Search
from brainrec.study.models.conforming import Layout, portable_reading
from brainrec.study.result import Result

SHOWN_PATTERNS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """`prototypes` is (class, component, time); `compared` is each class's window, as a mask.

    `subject` is whose trials it was learnt from, if one person's; `signatures` identify those
    trials (the first release stored hashes). `reading` holds the options with which their
    recordings were read.
    """

    classes: tuple[str, ...]
    recipe: Recipe
    layout: Layout
    prototypes: Floats
    compared: Bools
    whitened: Whitened | None
    signatures: Signatures | Ints
    subject: str | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    def conform(self, trials: Trials) -> Trials:
        """Channels are matched by name, a longer epoch is cut, and another rate is resampled."""
        return self.layout.conform(trials, self.recipe.grid().highest_hz)

    def distances(
        self,
        trials: Trials,
        *,
        groups: Sequence[Ints] | None = None,
        memory_trials: float | None = None,
    ) -> Floats:
        """(trial, class) mean squares: the least is the class recognised.

        `groups` lists trials to average first, and gives a row each. `memory_trials` has a whitened
        model follow drift from row to row, by Goodall's rule.
        """
        if memory_trials is not None and not self.whitened:
            raise SettingError(
                f"Only a whitened model can follow drift, and this one uses {self.recipe.sensor!r}."
                " Leave the memory out."
            )
        preparer = Preparer(self.conform(trials), 1)
        groups = list(np.arange(len(trials))[:, None]) if groups is None else groups
        waves = self._waves(preparer, groups, memory_trials)
        wanted = self.prototypes * self.compared[:, None]
        squares = np.square(waves).sum(axis=1) @ self.compared.T + np.square(wanted).sum(
            axis=(1, 2)
        )
        squares -= 2 * np.tensordot(waves, wanted, ((1, 2), (1, 2)))
        return np.maximum(squares, 0) / (self.compared.sum(axis=1) * waves.shape[1])

    def has_learnt(self, trials: Trials) -> Bools:
        """Which trials are in the prototypes, so that recognising them shows nothing."""
        conformed = self.conform(trials)
        if isinstance(self.signatures, Signatures):
            return self.signatures.knows(trials)
        return np.isin(format_1_hashes(conformed), self.signatures)

    def _waves(self, preparer: Preparer, groups: Sequence[Ints], memory: float | None) -> Floats:
        channels = np.arange(len(self.layout.channels))
        if self.whitened:
            averages = means(preparer, groups, channels).swapaxes(0, 1)
            return self.whitened.transform(averages, memory_trials=memory)
        signs = np.array([1.0, -1.0])[channels]
        if self.recipe.max_sd is None:
            waves = np.tensordot(signs, means(preparer, groups, channels), 1)
        else:
            rows, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
            each = np.tensordot(signs, single_trials(preparer, rows, channels), 1)
            weights = weights_of(preparer.trials)[rows]
            waves = censored_means(each, weights, sizes, self.recipe.max_sd)
        band = _band(self.recipe)
        return (band.apply(waves, preparer.axis.rate_hz) if band else waves)[:, None]


def fit_model(
    trials: Trials,
    split: Split,
    result: Result,
    *,
    fold: int = 0,
    recipe: Recipe | None = None,
    all_trials: bool = False,
    reading: Mapping[str, Any] | None = None,
) -> Model:
    """One recipe on one fold's prototypes: by default, the best of the grid that held out best.

    The best of all may only be the luckiest of a large grid, and do worse on new recordings.
    `all_trials` puts the fold's test trials into the prototypes too, which suits new recordings
    better but is not what was scored. `reading` is the options that the trials were read with.
    """
    check_type("result", result, Result, "Give what analyze returned.")
    soundest = max(result.by_grid, key=lambda grid: (grid.held_out.rate, -grid.recipes))
    recipe = recipe or soundest.best.recipe
    split = _with_tests_learnt(split) if all_trials else split
    trials = split.applied_to(trials)
    search = Search(trials, split, recipe.grid(), result.rate_hz)
    waves, windows, band = search.waves, search.windows[0], _band(recipe)
    compared = np.zeros((len(split.classes), search.axis.length), bool)
    for label, mask in enumerate(compared):
        mask[windows.samples(0, label)] = True
    if recipe.sensor == WHITENED and band:
        whitened = waves.learn_whitening(fold, band)
        channels, prototypes = waves.eeg, whitened.prototypes
    else:
        whitened, channels = None, np.array(waves.sensors[recipe.sensor])
        prototypes = _sensor_prototypes(search, fold, recipe, compared)
    rows = np.concatenate(split.folds[fold].prototypes)
    subjects = set() if trials.subjects is None else set(trials.subjects[rows].tolist())
    return Model(
        classes=split.classes,
        recipe=recipe,
        layout=Layout.of(search.axis, [trials.channels[k] for k in channels]),
        prototypes=prototypes,
        compared=compared,
        whitened=whitened,
        signatures=Signatures.of(trials, rows, including=() if whitened else channels.tolist()),
        subject=subjects.pop() if len(subjects) == 1 else None,
        reading=portable_reading(reading or {}, [trials.channels[k] for k in waves.eeg]),
    )


def _band(recipe: Recipe) -> BandPass | None:
    if recipe.low_hz is None or recipe.width_hz is None:
        return None
    return BandPass(recipe.low_hz, recipe.width_hz, recipe.order)


def _sensor_prototypes(search: Search, fold: int, recipe: Recipe, compared: Bools) -> Floats:
    rate_hz = search.axis.rate_hz
    waves = search.waves.of_sensor(fold, recipe.sensor, recipe.max_sd)[-len(compared) :].copy()
    if band := _band(recipe):
        waves = band.apply(waves, rate_hz)
    elif recipe.sines:
        for wave, mask in zip(waves, compared, strict=True):
            wave[mask] = strongest_sines(wave[mask], recipe.sines, rate_hz)[0]
    return waves[:, None]


def _with_tests_learnt(split: Split) -> Split:
    folds, first = [], 0
    for fold in split.folds:
        prototypes = list(fold.prototypes)
        for label, rows in zip(split.test_labels[first:], fold.tests, strict=False):
            prototypes[label] = np.concatenate([prototypes[label], rows])
        folds.append(Fold(tuple(prototypes), ()))
        first += len(fold.tests)
    return replace(split, folds=tuple(folds))


@dataclass(frozen=True, eq=False, kw_only=True)
class Patterns:
    """How the strongest components show on the scalp: `values` is (component, channel), peak 1.

    `shares` are their parts of the variance between the whitened prototypes.
    """

    subject: str | None
    channels: tuple[str, ...]
    values: Floats
    shares: Floats
    _positions: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)


def scalp_patterns(trials: Trials, split: Split, result: Result) -> list[Patterns]:
    """What the best whitened recipe uses, for each fold; none if no grid's best was whitened."""
    whitened = [each.best for each in result.by_grid if each.best.sensor == WHITENED]
    if not whitened:
        return []
    recipe = max(whitened, key=lambda best: best.correct).recipe
    models = (
        fit_model(trials, split, result, fold=fold, recipe=recipe)
        for fold in range(len(split.folds))
    )
    return [
        Patterns(
            subject=model.subject,
            channels=model.layout.channels,
            values=model.whitened.patterns[:SHOWN_PATTERNS],
            shares=model.whitened.shares[:SHOWN_PATTERNS],
            _positions=trials.positions,
        )
        for model in models
        if model.whitened
    ]

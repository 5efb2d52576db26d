"""What every decoder does. docs/architecture.md shows a whole new one.

Nothing here or in a decoder reads a test label. Every rate and every permutation is a count over
the predictions that a `Search` gives.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from brainrec.arrays import Bools, Floats, Ints, Singles
from brainrec.data.groups import Groups
from brainrec.data.prepare import Preparer, Rate, decimation, prepare
from brainrec.data.stimuli import Features
from brainrec.data.trials import Trials
from brainrec.decoders.grid import ALL_CHANNELS, Grid, Recipe
from brainrec.decoders.kernels.distance import TIE
from brainrec.errors import SettingError
from brainrec.splits.split import Split
from brainrec.threads import Latest

NO_CANDIDATES = (
    "This model knows only the classes that it was trained on. For new candidates, make one with"
    " the decoder from_stimulus, without borrow and own_trials."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A test sample and its own prototype as they were compared, at the times in the window.

    The waves are in volts or, if `unit` says so, the first whitened component in SDs of its noise.
    """

    label: str
    recognised: bool
    mean_square: float
    unit: str
    seconds: Floats
    prototype: Floats
    test: Floats
    sines_hz: Floats | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Patterns:
    """How the strongest components show on the scalp: `values` is (component, channel), peak 1.

    `shares` are their parts of the variance between the prototypes.
    """

    channels: tuple[str, ...]
    values: Floats
    shares: Floats
    subject: str | None = None
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Response:
    """The response function of one feature: `volts` is (channel, lag), at lags of `seconds`."""

    feature: str
    channels: tuple[str, ...]
    seconds: Floats
    volts: Floats


class Classifier(ABC):
    """What a decoder has learnt from the training trials. Only `scores` is required.

    Override `fits` and `patterns` to add those figures to the report.
    """

    @abstractmethod
    def scores(self, tests: Groups) -> Floats:
        """Score every test sample for every class.

        Parameters
        ----------
        tests : Groups
            A group of trials for each test sample, on the sensors that `fit` was given. They come
            in order of recording.

        Returns
        -------
        ndarray, shape (test sample, class)
            The highest is the class recognised. A tie counts as wrong.
        """

    def fits(self, tests: Groups, labels: Ints) -> list[Fit]:
        """Of the test samples recognised, those nearest to and furthest from their prototype."""
        return []

    def patterns(self) -> Patterns | None:
        """Where on the scalp the classes differ."""
        return None

    def responses(self) -> tuple[Response, ...]:
        """The response to each feature of the stimuli, if it knows any."""
        return ()

    def feature_reading(self) -> Mapping[str, Any]:
        """The keywords of `read_features` for new candidates."""
        raise SettingError(NO_CANDIDATES)

    def for_candidates(self, stimuli: Features, classes: Sequence[str]) -> Classifier:
        """The classifier that chooses among these stimuli, from their features."""
        raise SettingError(NO_CANDIDATES)

    def arrays(self) -> dict[str, Any] | None:
        """All that a saved model needs. None if it cannot be stored without pickling."""
        return None

    def following_drift(self, memory_trials: float) -> Classifier:
        """The classifier that adapts, without labels, over about so many test samples."""
        raise SettingError("Only a whitened model can follow drift. Leave the memory out.")


@dataclass(frozen=True, kw_only=True)
class Decoder(ABC):
    """A way to learn a classifier. Subclass it as a frozen dataclass, and write `fit`.

    That is enough for every split, the permutation test, the controls and the report. A decoder
    with several candidates, or recipes, also overrides `recipes`, `recipe` and `select`: the
    p-value then covers the choice among them.

    Parameters
    ----------
    sensors : sequence of str, default: every EEG channel
        Channels, or bipolar pairs such as "C4-T6".
    rate_hz : "auto", "native" or float, default: "auto"
        The rate that trials are decimated to. "auto" keeps at least 5 times `highest_hz`.
    """

    sensors: Sequence[str] = ()
    rate_hz: Rate = "auto"

    @abstractmethod
    def fit(self, train: Groups, classes: Sequence[str]) -> Classifier:
        """Learn from the training trials.

        Parameters
        ----------
        train : Groups
            The trials of each class: ``train.means()`` or ``train.trials()`` gives their samples.
        classes : sequence of str
            The classes' names, in the order of the groups.

        Returns
        -------
        Classifier
        """

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def highest_hz(self) -> float:
        """The highest frequency that it looks at. By default, trials keep their own rate."""
        return math.inf

    def describe(self) -> tuple[str, ...]:
        """Sentences for the methods paragraph."""
        return (f"Test samples were classified by {self.name}, fitted on the training trials.",)

    @property
    def predicts_new_classes(self) -> bool:
        """Whether `fit` takes classes without trials. Whole classes are then held out."""
        return False

    @property
    def prefers_new_classes(self) -> bool:
        """Whether folds that follow the design should hold out whole classes for it."""
        return self.predicts_new_classes

    @property
    def needs_other_subjects(self) -> bool:
        """Whether a run must give it all subjects at once, to borrow from."""
        return False

    def changed(self, **fields: Any) -> Self:
        return replace(self, **fields)

    # Its recipes.

    @property
    def recipes(self) -> int:
        return 1

    @property
    def table(self) -> Grid | None:
        """Its recipes as a grid, if they are one: that can be drawn, refined and stored."""
        return None

    def recipe(self, index: int) -> Recipe:
        return Recipe(decoder=self.name, sensor=", ".join(self.sensors) or ALL_CHANNELS, order=None)

    def select(self, index: int) -> Self:
        """The decoder of that one recipe, which is the one that its `fit` fits."""
        return self

    # Searching.

    def decimation(self, native_rate_hz: float) -> int:
        return decimation(native_rate_hz, self.highest_hz, self.rate_hz)

    def preparer(self, trials: Trials) -> Preparer:
        return Preparer(trials, self.decimation(trials.native_rate_hz))

    def groups(
        self, preparer: Preparer, rows: Sequence[Ints], others: Sequence[Ints] = ()
    ) -> Groups:
        return Groups(preparer, rows, self.sensors, others)

    def channels(self, trials: Trials) -> Ints:
        """The positions of the channels that it reads."""
        return self.groups(self.preparer(trials), []).channels

    def check_classes(self, trials: Trials, split: Split) -> None:  # noqa: B027
        """Refuse classes that it could not score. It reads no sample, so a dry run calls it too."""

    def search(self, trials: Trials, split: Split) -> Search:
        """Check that it suits the trials. The work waits until a block is asked to predict."""
        return Search(self, self.preparer(trials), split)

    def shared_search(self, trials: Trials, cells: Sequence[Ints]) -> Callable[[Split], Search]:
        """`search` for many splits of these trials, which name cells of trials in their place."""
        if trials.preparation is None:
            trials = prepare(trials, [self.decimation(trials.rate_hz)])
        return lambda split: self.search(trials, split.expanded(cells))

    # What the controls ask of it. None of these may depend on a label or a result.

    @property
    def needs_single_trials(self) -> tuple[bool, bool]:
        """Whether averages would not do, in training and in testing."""
        return True, True

    def for_averages(self) -> Self | None:
        """The part of it that needs no single trials, if there is one."""
        return None if any(self.needs_single_trials) else self

    def thinned(self, most: int) -> Self:
        """With about `most` recipes at most."""
        return self

    def on_sensors(self, sensors: Sequence[str]) -> Self:
        return self.changed(sensors=tuple(sensors))

    def on_whole_epoch(self, start_s: float, end_s: float) -> Self:
        """For trials that were cut to this stretch, so that no window of its own applies."""
        return self

    def without_word_timing(self, longest_s: float, epoch_s: tuple[float, float]) -> Self:
        """Blind to when each class's words come. The longest stimulus lasts `longest_s`."""
        return self

    def timing_only(self, trials: Trials) -> Decoder | None:
        """If it reads features: the decoder that knows only lengths and word timing."""
        return None

    def without_each_feature(self) -> dict[str, Decoder]:
        """By the feature's name."""
        return {}


class Block(NamedTuple):
    """So many consecutive recipes. `predict()` gives (recipe, test sample): a class, or TIE."""

    recipes: int
    predict: Callable[[], Ints]


class Search:
    """One decoder on one split. It fits each recipe in each fold; a subclass may be faster."""

    def __init__(self, decoder: Decoder, preparer: Preparer, split: Split) -> None:
        self.decoder, self.preparer, self.split = decoder, preparer, split
        self.train = [decoder.groups(preparer, fold.train, fold.others) for fold in split.folds]
        self.tests = [decoder.groups(preparer, fold.tests) for fold in split.folds]
        self._fitted = [Latest[Classifier]() for _ in split.folds]

    def on(self, split: Split) -> Self:
        """The same search on another split of the same trials."""
        return type(self)(self.decoder, self.preparer, split)

    @property
    def samples_per_trial(self) -> int:
        return len(self.train[0].sensors) * self.preparer.axis.length

    def blocks(self) -> list[Block]:
        """Every recipe, in order. The cuts depend on sizes alone, never on the workers."""
        return [Block(1, partial(self._predict, k)) for k in range(self.decoder.recipes)]

    def classifier(self, fold: int, index: int) -> Classifier:
        """The recipe at `index`, fitted on one fold's training trials."""
        fit = partial(self.decoder.select(index).fit, self.train[fold], self.split.classes)
        return self._fitted[fold].get(index, fit)

    def scores(self, fold: int, index: int) -> Floats:
        """One recipe's (test sample, class) scores in one fold."""
        tests, places = self._tests_as_recorded[fold]
        scores = np.asarray(self.classifier(fold, index).scores(tests), float)
        wanted = len(tests), len(self.split.classes)
        if scores.shape != wanted or np.isnan(scores).any():
            raise SettingError(
                f"{self.decoder.name} gave scores of shape {scores.shape}, or with NaN."
                f" Give a number for each (test sample, class): {wanted}."
            )
        return scores[places]

    def _predict(self, index: int) -> Ints:
        folds = range(len(self.split.folds))
        return np.concatenate([highest(self.scores(fold, index)) for fold in folds])[None]

    @cached_property
    def _tests_as_recorded(self) -> list[tuple[Groups, Ints]]:
        """Each fold's test samples in order of recording, and where each of the split's went.

        A split lists them class by class, which would give their labels away.
        """
        folds: list[tuple[Groups, Ints]] = []
        for fold in self.split.folds:
            order = np.argsort([rows.min() for rows in fold.tests])
            tests = self.decoder.groups(self.preparer, [fold.tests[k] for k in order])
            folds.append((tests, np.argsort(order)))
        return folds


def highest(scores: Floats | Singles) -> Ints:
    """The class with the highest of each row's scores, or TIE."""
    tied = np.count_nonzero(scores == scores.max(axis=1, keepdims=True), axis=1) > 1
    return np.where(tied, TIE, scores.argmax(axis=1)).astype(np.int16)


class Prototypes(Classifier):
    """Least squares: the class recognised is that of the nearest prototype.

    `prototypes` is (class, component, time), and `compared` is each class's window, as a mask.
    """

    classes: Sequence[str]
    prototypes: Floats
    compared: Bools
    unit = "V"

    @abstractmethod
    def waves(self, tests: Groups) -> Floats:
        """The test samples as they are compared, as (test sample, component, time)."""

    def sines_hz(self, label: int) -> Floats | None:
        return None

    def scores(self, tests: Groups) -> Floats:
        """Minus the mean square of the difference from each prototype."""
        prototypes = self.prototypes * self.compared[:, None]
        flat = prototypes.reshape(len(prototypes), -1)
        sizes, squares = np.vecdot(flat, flat).astype(float), []
        for waves in map(self.waves, self.batches(tests)):
            own = np.einsum("nct,nct->nt", waves, waves) @ self.compared.T + sizes
            squares.append(own - 2 * (waves.reshape(len(waves), -1) @ flat.T))
        compared = self.compared.sum(axis=1) * prototypes.shape[1]
        return np.maximum(np.concatenate(squares), 0) / -compared

    def batches(self, tests: Groups) -> list[Groups]:
        """The test samples that are scored at once."""
        return tests.batches()

    def log_likelihoods(self, tests: Groups) -> Floats:
        """Minus half the sum of squares, which is that if the waves are in SDs of their noise."""
        return self.scores(tests) * self.prototypes.shape[1] * self.compared.sum(axis=1) / 2

    def fits(self, tests: Groups, labels: Ints) -> list[Fit]:
        scores = self.scores(tests)
        recognised, mean_squares = highest(scores) == labels, -scores[range(len(labels)), labels]
        shown = recognised if recognised.any() else ~recognised
        by_distance = np.flatnonzero(shown)[np.argsort(mean_squares[shown], kind="stable")]
        fits = []
        for test in by_distance[[0, -1]].tolist():
            label, window = labels[test], self.compared[labels[test]]
            wave = self.waves(tests.part(slice(test, test + 1)))[0][:, window]
            prototype = self.prototypes[label][:, window]
            fits.append(
                Fit(
                    label=self.classes[label],
                    recognised=bool(recognised[test]),
                    mean_square=float(np.square(wave - prototype).mean()),
                    unit=self.unit,
                    seconds=tests.axis.times_s[window],
                    test=wave[0],
                    prototype=prototype[0],
                    sines_hz=self.sines_hz(label),
                )
            )
        return fits

    def arrays(self) -> dict[str, Any]:
        return {"prototypes": self.prototypes, "compared": self.compared}

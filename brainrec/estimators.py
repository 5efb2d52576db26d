"""The whitened classifier, and that from stimuli, for scikit-learn."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from brainrec.arrays import Floats, Ints, positions_by
from brainrec.data.channels import find_channel, kind_of
from brainrec.data.groups import Groups
from brainrec.data.prepare import Preparer
from brainrec.data.quality import BRAIN_KINDS
from brainrec.data.trials import Preparation, Trials
from brainrec.decoders.stimulus import FromStimulus
from brainrec.decoders.whitened import Whitened
from brainrec.errors import BrainrecError, listed

CALIBRATION_FOLDS = 5
# The prior SD of the log temperature. It keeps that finite if no trial is missed, or all are.
TEMPERATURE_SD = 2.0


class EstimatorError(BrainrecError, ValueError):
    """A refusal that scikit-learn also knows as one."""


class _NearestPrototype(ClassifierMixin, BaseEstimator):
    """What the two classifiers share."""

    classes_: NDArray[Any]
    prototypes_: Floats
    patterns_: Floats

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def decision_function(self, X: Any) -> Floats:
        """(trial, class) scores, highest for the nearest; for two classes, the second's lead."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each trial."""
        nearest = self._scores(X).argmax(axis=1)
        return self.classes_[nearest]

    @abstractmethod
    def _scores(self, X: Any) -> Floats:
        """(trial, class), highest for the nearest."""

    def _tests(self, volts: Floats, rate_hz: float, start_s: float) -> Groups:
        tests = _groups(volts, list(np.arange(len(volts))[:, None]), rate_hz, start_s)
        shape = len(tests.sensors), tests.axis.length
        if shape != (fitted := (self.patterns_.shape[1], self.prototypes_.shape[2])):
            raise EstimatorError(
                f"The trials are {shape} (channel, time), and those in fit were {fitted}."
                " Cut them alike."
            )
        return tests


class PrototypeClassifier(_NearestPrototype):
    """Least squares against a prototype per class, on all channels, whitened and shrunk.

    It is the decoder `brainrec.Whitened`. X is (trial, channel, time), (trial, time) for one
    channel, or MNE epochs, whose good EEG channels are used; one of those that is marked bad later
    is refused. Give it unfiltered: `fit` weighs frequencies, times and directions. Each channel of
    an array may have its own unit, so MEG and intracranial channels can be mixed.

    `predict_proba` is calibrated on the training trials, held out in five folds. Those fits wait
    until it is first called or the classifier is pickled, and a copy of the trials is kept so long.

    Parameters
    ----------
    rate_hz : float, default: the epochs'
        Samples per second.
    start_s : float, default: 0, or the epochs'
        The time of the first sample from stimulus onset. What lies before onset is the baseline.
    band_hz : (float, float), default: every frequency
        The band to keep to.
    window_s : (float, float), default: all that follows onset
        The stretch to keep to.
    memory_trials : float, optional
        Follow slow drift over about this many trials, by Goodall's rule. Trials must then be in
        order of recording, and each one's class depends on those before it.

    Attributes
    ----------
    classes_ : ndarray, shape (class,)
    priors_ : ndarray, shape (class,)
        Equal, unless the classes' counts differ by more than chance.
    prototypes_ : ndarray, shape (class, component, time)
    patterns_ : ndarray, shape (component, channel)
        For scalp maps, scaled to a peak of 1.
    channels_ : list of str or None
        The channels used, if X was epochs.
    """

    def __init__(
        self,
        rate_hz: float | None = None,
        *,
        start_s: float = 0.0,
        band_hz: tuple[float, float] | None = None,
        window_s: tuple[float, float] | None = None,
        memory_trials: float | None = None,
    ) -> None:
        self.rate_hz, self.start_s, self.band_hz = rate_hz, start_s, band_hz
        self.window_s, self.memory_trials = window_s, memory_trials

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from trials X and their classes y, of shape (trial,)."""
        epochs = _as_epochs(X)
        self._learn_axis(epochs)
        with _as_refusal():
            volts = self._volts_of(epochs) if epochs else X
            volts, y = validate_data(self, volts, y, allow_nd=True, dtype=np.float64)
            check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise EstimatorError("y has only one class. Give trials of two or more.")
        groups = partial(_groups, volts.copy(), rate_hz=self.rate_hz_, start_s=self.start_s_)
        train, memory = groups(positions_by(labels)), self._memory()
        with _as_refusal():
            decoder = Whitened(band_hz=self.band_hz, window_s=self.window_s)
            if decoder.band_hz and decoder.band_hz[1] > self.rate_hz_ / 2:
                raise ValueError(
                    f"band_hz is {self.band_hz}. Give a low and a high edge from 0 to the Nyquist"
                    f" frequency, {self.rate_hz_ / 2:g} Hz."
                )
            self.classifier_ = decoder.fit_own(train, self.classes_.astype(str).tolist(), memory)
        self.prototypes_ = self.classifier_.prototypes
        self.patterns_ = self.classifier_.whitening.patterns
        self.priors_ = _priors(labels)
        self._temperature = _Deferred(partial(_temperature, decoder, groups, labels))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(trial, class) probabilities under `priors_`. The highest is that of `predict`."""
        return np.asarray(softmax(self._scores(X) / self._temperature(), axis=1))

    def _scores(self, X: Any) -> Floats:
        """Minus half the sum of squares, plus the log prior."""
        check_is_fitted(self, "classifier_")
        epochs = _as_epochs(X)
        with _as_refusal():
            volts = self._volts_of(epochs) if epochs else X
            volts = validate_data(self, volts, allow_nd=True, dtype=np.float64, reset=False)
        tests = self._tests(volts, self.rate_hz_, self.start_s_)
        classifier = replace(self.classifier_, memory_trials=self._memory())
        return classifier.log_likelihoods(tests) + np.log(self.priors_)

    def _learn_axis(self, epochs: list[Any]) -> None:
        self.channels_: list[str] | None = None
        rate_hz, start_s = self.rate_hz, self.start_s
        if epochs:
            info, start_s = epochs[0].info, epochs[0].tmin
            kinds = zip(info.ch_names, info.get_channel_types(), strict=True)
            bad = {name for part in epochs for name in part.info["bads"]}
            # MNE calls every channel of an EDF file EEG, even a trigger, which holds the answer.
            brain = {
                name: kind
                for name, kind in kinds
                if kind in BRAIN_KINDS
                and name not in bad
                and (kind != "eeg" or kind_of(name) == "eeg")
            }
            # As in read_trials, other kinds are taken only where there is no EEG.
            good = [name for name, kind in brain.items() if kind == "eeg"] or list(brain)
            if not good:
                raise EstimatorError(
                    "The epochs have no good EEG channel, nor MEG or intracranial. Give get_data()."
                )
            self.channels_, rate_hz = good, info["sfreq"] if rate_hz is None else rate_hz
        if not _is_positive(rate_hz):
            raise EstimatorError(f"rate_hz is {rate_hz!r}. Give the samples per second.")
        if not isinstance(start_s, Real) or not np.isfinite(start_s):
            raise EstimatorError(f"start_s is {start_s!r}. Give seconds from stimulus onset.")
        self.rate_hz_: float = float(rate_hz or 0)
        self.start_s_: float = float(start_s)

    def _volts_of(self, epochs: list[Any]) -> Floats:
        parts, positions = [], {}
        for part in epochs:
            rate_hz, names = part.info["sfreq"], self.channels_ or part.ch_names
            shift = abs(part.tmin - self.start_s_) * rate_hz
            if not np.isclose(rate_hz, self.rate_hz_) or shift > 0.5:
                raise EstimatorError(
                    f"The epochs start at {part.tmin:g} s and have {rate_hz:g} Hz, where the"
                    f" classifier has {self.start_s_:g} s and {self.rate_hz_:g} Hz. Cut and"
                    " resample them alike."
                )
            # Cross-validation gives a part for each trial, all with the same channels.
            if (channels := tuple(part.ch_names)) not in positions:
                positions[channels] = _positions(names, channels)
            picks = positions[channels]
            if bad := [channels[at] for at in picks if channels[at] in part.info["bads"]]:
                raise EstimatorError(
                    f"The epochs mark {listed(bad)} as bad, and the classifier was fitted with"
                    " them. Interpolate them, or mark them bad and fit again."
                )
            parts.append(part.get_data(copy=False, verbose=False)[:, picks])
        return np.concatenate(parts)

    def _memory(self) -> float | None:
        memory = self.memory_trials
        if memory is not None and not (_is_positive(memory) and memory >= 1):
            raise EstimatorError(f"memory_trials is {memory!r}. Give 1 or more, or None.")
        return memory


class StimulusClassifier(_NearestPrototype):
    """Least squares against prototypes that are predicted from each stimulus's features.

    It is the decoder `brainrec.FromStimulus`. X is (trial, channel, time) from stimulus onset, in
    any unit. `predict` chooses among all the labels of `features`, whether `fit` saw them or not.

    Parameters
    ----------
    features : mapping of label to array_like, shape (feature, time)
        From each stimulus's onset, at the trials' rate. They are cut, or padded with zeros, to the
        trials' length.
    rate_hz : float
        Samples per second.

    Attributes
    ----------
    classes_ : ndarray, shape (class,)
        The labels of `features`, sorted.
    prototypes_ : ndarray, shape (class, component, time)
    patterns_ : ndarray, shape (component, channel)
        For scalp maps, scaled to a peak of 1.
    """

    def __init__(self, features: Mapping[Any, ArrayLike], *, rate_hz: float) -> None:
        self.features, self.rate_hz = features, rate_hz

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the response to each feature from trials X of the stimuli y, of shape (trial,)."""
        with _as_refusal():
            decoder = FromStimulus(self.features, rate_hz=self.rate_hz)
            volts, labels = validate_data(self, X, y, allow_nd=True, dtype=np.float64)
            self.classes_ = np.array(sorted(self.features))
            if len(unknown := np.setdiff1d(labels, self.classes_)):
                raise ValueError(f"There are no features for {listed(unknown)}. Give them.")
            rows = [np.flatnonzero(labels == label) for label in self.classes_]
            classes = [str(label) for label in sorted(self.features)]
            self.classifier_ = decoder.fit(_groups(volts, rows, self.rate_hz, 0), classes)
        patterns = self.classifier_.patterns()
        assert patterns is not None
        self.prototypes_, self.patterns_ = self.classifier_.prototypes, patterns.values
        return self

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self, "classifier_")
        with _as_refusal():
            volts = validate_data(self, X, allow_nd=True, dtype=np.float64, reset=False)
        tests = self._tests(volts, self.rate_hz, 0)
        return self.classifier_.log_likelihoods(tests)


class _Deferred:
    """A number that is computed when first needed. What it came from is then let go."""

    def __init__(self, compute: Callable[[], float]) -> None:
        self._held: Callable[[], float] | float = compute

    def __call__(self) -> float:
        held = self._held
        self._held = number = held() if callable(held) else held
        return number

    def __getstate__(self) -> dict[str, float]:
        """A pickled classifier holds no trials."""
        return {"_held": self()}


def _groups(volts: Floats, rows: Sequence[Ints], rate_hz: float, start_s: float) -> Groups:
    """With any baseline before onset subtracted. Without one, the trials stay as they are."""
    volts = volts[:, None] if volts.ndim == 2 else volts
    if volts.ndim != 3 or 0 in volts.shape:
        raise EstimatorError(f"X has shape {volts.shape}. Give (trial, channel, time).")
    count, channels, length = volts.shape
    as_given = Preparation(rate_hz, (start_s, start_s + length / rate_hz))
    with _as_refusal():
        trials = Trials(
            volts,
            np.zeros(count, int),
            channels=[f"channel {k}" for k in range(channels)],
            rate_hz=rate_hz,
            start_s=start_s,
            preparation=None if round(start_s * rate_hz) < 0 else as_given,
            check_finite=False,
        )
    return Groups(Preparer(trials, 1), rows, ())


def _temperature(
    decoder: Whitened, groups: Callable[[Sequence[Ints]], Groups], labels: Ints
) -> float:
    """What scores must be divided by to be log probabilities, judged on trials held out."""
    by_class = positions_by(labels)
    names = [str(label) for label in range(len(by_class))]
    # A class's only trial is in no fold, so that every fit has every class.
    folds = np.full(len(labels), -1)
    for rows in by_class:
        if len(rows) > 1:
            folds[rows] = np.arange(len(rows)) * CALIBRATION_FOLDS // len(rows)
    held_out = folds >= 0
    scores = np.tile(np.log(_priors(labels)), (len(labels), 1))
    for fold in np.unique(folds[held_out]):
        classifier = decoder.fit_own(
            groups([rows[folds[rows] != fold] for rows in by_class]), names
        )
        tests = groups(list(np.flatnonzero(folds == fold)[:, None]))
        scores[folds == fold] += classifier.log_likelihoods(tests)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(scores / np.exp(log_temperature), axis=1)
        surprise = -logs[held_out, labels[held_out]].sum()
        return float(surprise + (log_temperature / TEMPERATURE_SD) ** 2 / 2)

    bounds = -10 * TEMPERATURE_SD, 10 * TEMPERATURE_SD
    return float(np.exp(minimize_scalar(loss, bounds=bounds).x))


def _as_epochs(X: Any) -> list[Any]:
    """Cross-validation hands over a list of one-trial epochs. An array gives an empty list."""
    parts = X if isinstance(X, list) else [X]
    return parts if all(hasattr(part, "drop_log") for part in parts) else []


def _positions(names: Sequence[str], channels: Sequence[str]) -> list[int]:
    found = [find_channel(name, channels) for name in names]
    if missing := [name for name, at in zip(names, found, strict=True) if at is None]:
        raise EstimatorError(f"The epochs lack {listed(missing)}. Fit without those.")
    return [at for at in found if at is not None]


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf


def _priors(labels: Ints) -> Floats:
    """Class frequencies, shrunk (James-Stein) so that slight imbalance counts for nothing."""
    shares = np.bincount(labels) / len(labels)
    spread = np.square(shares - 1 / len(shares)).sum()
    by_chance = (1 - np.square(shares).sum()) / (len(labels) - 1)
    return shares + (1 / len(shares) - shares) * by_chance / max(spread, by_chance)


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except (ValueError, BrainrecError) as error:
        raise EstimatorError(str(error)) from None

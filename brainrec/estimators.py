"""The whitened classifier, for scikit-learn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from brainrec.arrays import Floats, Ints
from brainrec.eeg.channels import find_channel, kind_of
from brainrec.errors import BrainrecError, listed
from brainrec.method.spectral import BandPass
from brainrec.method.whitening.fit import fit_whitened


class EstimatorError(BrainrecError, ValueError):
    """A refusal that scikit-learn also knows as one."""


class PrototypeClassifier(ClassifierMixin, BaseEstimator):
    """Least squares against a prototype per class, on all channels, whitened and shrunk.

    X is (trial, channel, time), (trial, time) for one channel, or MNE epochs, whose good EEG
    channels are used; one of those that is marked bad later is refused. Give it unfiltered: `fit`
    weighs frequencies, times and directions itself.

    rate_hz, start_s: an array's rate, and the time of its first sample from stimulus onset.
        Epochs bring their own. What lies before onset is the baseline.
    band_hz: (low, high) to keep to a band. window_s: (start, end) in place of all after onset.
    memory_trials: follow slow drift over about this many trials, by Goodall's rule. Trials must
        then be in order of recording, and each one's class depends on those before it.

    Fitted: `classes_`; `prototypes_` (class, component, time); `patterns_` (component, channel),
    for scalp maps; `priors_`; `channels_`, if X was epochs.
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: ArrayLike) -> Self:
        epochs = _as_epochs(X)
        self._learn_axis(epochs)
        with _as_refusal():
            volts = self._volts_of(epochs) if epochs else X
            volts, y = validate_data(self, volts, y, allow_nd=True, dtype=np.float64)
            check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise EstimatorError("y has only one class. Give trials of two or more.")
        volts = self._baselined(volts)
        self.whitened_ = fit_whitened(
            volts,
            labels,
            rate_hz=self.rate_hz_,
            band=self._band(),
            window=self._window(volts.shape[2]),
            memory_trials=self._memory(),
        )
        self.prototypes_, self.patterns_ = self.whitened_.prototypes, self.whitened_.patterns
        self.priors_ = _priors(labels)
        return self

    def decision_function(self, X: Any) -> Floats:
        """(trial, class) scores, highest for the nearest; for two classes, the second's lead."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        nearest = self._scores(X).argmax(axis=1)
        return self.classes_[nearest]

    def _scores(self, X: Any) -> Floats:
        """Minus half the sum of squares, less what all classes share, plus the log prior."""
        check_is_fitted(self, "whitened_")
        epochs = _as_epochs(X)
        with _as_refusal():
            volts = self._volts_of(epochs) if epochs else X
            volts = validate_data(self, volts, allow_nd=True, dtype=np.float64, reset=False)
        volts, prototypes = self._baselined(volts), self.prototypes_
        fitted = self.patterns_.shape[1], prototypes.shape[2]
        if volts.shape[1:] != fitted:
            raise EstimatorError(
                f"The trials are {volts.shape[1:]} (channel, time), and those in fit were {fitted}."
                " Cut them alike."
            )
        waves = self.whitened_.transform(volts, memory_trials=self._memory())
        products = np.tensordot(waves, prototypes, ((1, 2), (1, 2)))
        return products - np.square(prototypes).sum(axis=(1, 2)) / 2 + np.log(self.priors_)

    def _learn_axis(self, epochs: list[Any]) -> None:
        self.channels_: list[str] | None = None
        rate_hz, start_s = self.rate_hz, self.start_s
        if epochs:
            info, start_s = epochs[0].info, epochs[0].tmin
            kinds = zip(info.ch_names, info.get_channel_types(), strict=True)
            bad = {name for part in epochs for name in part.info["bads"]}
            # MNE calls every channel of an EDF file EEG, even a trigger, which holds the answer.
            eeg = [name for name, kind in kinds if kind == kind_of(name) == "eeg"]
            good = [name for name in eeg if name not in bad]
            if not good:
                raise EstimatorError("The epochs have no good EEG channel. Give get_data().")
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

    def _baselined(self, volts: Floats) -> Floats:
        volts = volts[:, None] if volts.ndim == 2 else volts
        if volts.ndim != 3 or 0 in volts.shape:
            raise EstimatorError(f"X has shape {volts.shape}. Give (trial, channel, time).")
        onset = self._position(0)
        return volts - volts[..., :onset].mean(axis=2, keepdims=True) if onset > 0 else volts

    def _position(self, seconds: float) -> int:
        return round((seconds - self.start_s_) * self.rate_hz_)

    def _window(self, length: int) -> slice:
        if self.window_s is None:
            return slice(onset if 0 < (onset := self._position(0)) < length else 0, length)
        first, stop = map(self._position, _pair("window_s", self.window_s))
        if not 0 <= first < stop <= length:
            raise EstimatorError(
                f"window_s is {self.window_s}, and the trials run from {self.start_s_:g} to"
                f" {self.start_s_ + length / self.rate_hz_:g} s. Give a start and an end within."
            )
        return slice(first, stop)

    def _band(self) -> BandPass | None:
        if self.band_hz is None:
            return None
        low_hz, high_hz = _pair("band_hz", self.band_hz)
        if not 0 <= low_hz < high_hz <= self.rate_hz_ / 2:
            raise EstimatorError(
                f"band_hz is {self.band_hz}. Give a low and a high edge from 0 to the Nyquist"
                f" frequency, {self.rate_hz_ / 2:g} Hz."
            )
        return BandPass(low_hz, high_hz - low_hz)

    def _memory(self) -> float | None:
        memory = self.memory_trials
        if memory is not None and not (_is_positive(memory) and memory >= 1):
            raise EstimatorError(f"memory_trials is {memory!r}. Give 1 or more, or None.")
        return memory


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


def _pair(name: str, value: Any) -> tuple[float, float]:
    try:
        first, second = np.asarray_chkfinite(value, float).tolist()
        return float(first), float(second)
    except (TypeError, ValueError):
        raise EstimatorError(f"{name} is {value!r}. Give two numbers, or None.") from None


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
    except ValueError as error:
        raise EstimatorError(str(error)) from None

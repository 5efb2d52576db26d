"""Prototypes predicted from the features of stimuli, which so need never have been presented."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from brainrec.arrays import Bools, Floats, Ints, Singles
from brainrec.data.disk import batches
from brainrec.data.groups import Groups
from brainrec.data.prepare import decimation
from brainrec.data.stimuli import MOST_IMPULSES, Features, described, numbered
from brainrec.data.trials import Trials
from brainrec.decoders.borrowing import BORROWING, Combined, PredictedPrototypes, borrowed
from brainrec.decoders.decoder import Decoder, Prototypes, Response, Search
from brainrec.decoders.responses import BAND_HZ, BATCH_VALUES, TINY, Lags, ResponseModel, Training
from brainrec.decoders.whitened import LEAST_SQUARES, WHITENING, Whitened
from brainrec.errors import SettingError, listed
from brainrec.splits.split import Split

# These were tuned on listeners 1 to 5 of the speech set, and viewers 1 to 3 of cvep.
SOURCES, RESPONSE_S, DECAY_S = 2, 0.9, 0.2
# Late responses are slow, so a filter's knots lie this share of their lag apart, up to this rate.
KNOT_SHARE, KNOT_HZ = 1 / 16, 120.0
COMPRESSION = 0.4  # The power of a loudness that the response follows.
# Beside borrowed prototypes or a person's own, features say much the same again.
WEIGHT_BESIDE = 0.5

# Of more features, half as many are kept whole, and the rest give half as many components.
MOST_FEATURES = 16
MOST_LEVELS = 4  # So many features at most get their compressed form, rises and falls.
DERIVED = ("compressed", "rises", "falls")
ONSET, COMPONENT = "onset", "component {}"
MOST_JUDGED = 12  # With more named features, what each adds is not measured.
SCREENED_S, SCREENED_SAMPLES = 0.4, 512  # The lags, and the pieces that long trials are cut into.

PREDICTING = (
    "Each prototype was predicted from its stimulus's features ({names}). A model of up to two"
    " sources, each with a response function for every feature and one scalp pattern, was fitted to"
    " the training trials after decorrelating their noise in frequency bands. All candidates were"
    " compared over the same samples."
)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class FromStimulus(Decoder):
    """Least squares against prototypes that are predicted from each stimulus's features.

    It learns the response to each feature on some stimuli, and adds them up for any other. So
    `analyze` holds out whole stimuli for it, and every stimulus is a candidate.

    Parameters
    ----------
    features : mapping of label to array_like, shape (feature, time), or Features
        From each stimulus's onset. They are cut, or padded with zeros, to the trials' length, so
        (feature, 1) is an impulse at onset. Stretches use those of their whole stimulus. The
        compressed form, rises and falls of features such as an envelope are derived.
    rate_hz : float
        The features' samples per second. It need not be the trials'. `Features` have their own.
    names : sequence of str, default: "feature 1", ...
        One for each feature. Rows with one name are judged together.
    borrow : bool, default: False
        Also draw on other subjects' responses to the same stimuli.
    own_trials : bool, default: False
        Also draw on the subject's own trials of each class, as `Whitened` does. Stimuli can then
        not be held out.
    sensors : sequence of str, default: every EEG channel
    """

    stimuli: Features = field(init=False)
    borrow: bool = False
    own_trials: bool = False
    left_out: str | None = None  # The name of a feature that is not used.

    def __init__(
        self,
        features: Mapping[Any, ArrayLike] | Features,
        *,
        rate_hz: float | None = None,
        names: Sequence[str] = (),
        borrow: bool = False,
        own_trials: bool = False,
        sensors: Sequence[str] = (),
    ) -> None:
        if not isinstance(features, Features):
            features = Features.of(features, rate_hz, names)  # type: ignore[arg-type]
        vars(self).update(
            stimuli=features, borrow=bool(borrow), own_trials=bool(own_trials), sensors=sensors
        )

    def changed(self, **fields: Any) -> Self:
        # The constructor's rate_hz is the features', and the field is that of the trials.
        changed = copy(self)
        vars(changed).update(fields)
        return changed

    def __repr__(self) -> str:
        return f"<FromStimulus: {len(self.stimuli.series)} stimuli, {self._names}>"

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def _names(self) -> str:
        return listed(list(dict.fromkeys(self.stimuli.names)))

    @property
    def highest_hz(self) -> float:
        return BAND_HZ[1]

    def decimation(self, native_rate_hz: float) -> int:
        # Long recordings are large, and cosine spectra need no more than this.
        return decimation(native_rate_hz, self.highest_hz / 2, self.rate_hz)

    @property
    def needs_single_trials(self) -> tuple[bool, bool]:
        return True, False

    @property
    def predicts_new_classes(self) -> bool:
        return not self.own_trials

    @property
    def needs_other_subjects(self) -> bool:
        return self.borrow

    def describe(self) -> tuple[str, ...]:
        sentences = [LEAST_SQUARES, PREDICTING.format(names=self._names)]
        if self.own_trials:
            sentences += [
                "The subject's own averages were used as well.",
                WHITENING.format("all channels"),
            ]
        return (*sentences, BORROWING) if self.borrow else tuple(sentences)

    def check_classes(self, trials: Trials, split: Split) -> None:
        self.stimuli.check_cover(split.classes, trials.epoch_s[1])

    def search(self, trials: Trials, split: Split) -> Search:
        self.check_classes(trials, split)
        return Search(
            self.changed(borrow=self.borrow and split.lends), self.preparer(trials), split
        )

    def fit(self, train: Groups, classes: Sequence[str]) -> Prototypes:
        parts: list[Prototypes] = []
        if self.own_trials:
            parts.append(Whitened().fit_own(train, classes))
        if self.borrow and train.others:
            parts.append(borrowed(train, classes))
        predicted = StimulusPrototypes.learn(train, classes, self.stimuli, self.left_out)
        if not parts:
            return predicted
        return Combined((*parts, predicted), (*[1.0] * len(parts), WEIGHT_BESIDE))

    def without_each_feature(self) -> dict[str, Decoder]:
        names = dict.fromkeys(self.stimuli.names)
        if not 1 < len(names) <= MOST_JUDGED:
            return {}
        return {name: self.changed(left_out=name) for name in names}

    def timing_only(self, trials: Trials) -> Decoder:
        stimuli = self.stimuli.timing(trials.words)
        return self.changed(stimuli=stimuli, borrow=False, own_trials=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Encoding:
    """From a stimulus's features to the model's.

    `mixing` is (kept, feature). The kept ones at `levels` vary all the time, and get derived ones.
    `centres` and `scales` are for all that then stand, of which the last marks the onset. `lead`
    is the samples before the window that reach into it.
    """

    mixing: Floats
    levels: Ints
    centres: Floats
    scales: Floats
    lead: int
    length: int
    rate_hz: float

    def of(self, stimuli: Features, labels: Sequence[str]) -> Singles:
        """(class, feature, time), from `lead` samples before onset."""
        features = np.zeros((len(labels), len(self.scales), self.lead + self.length), np.float32)
        for own, label in zip(features, labels, strict=True):
            # Before a stimulus's onset nothing is known: a trial may be cut from anything.
            onset = self.lead - round(stimuli.place(label)[1] * self.rate_hz)
            cut = stimuli.cut(label, -self.lead / self.rate_hz, own.shape[1], self.rate_hz)
            kept = self.mixing.astype(np.float32) @ cut[:, max(onset, 0) :]
            compressed = np.sign(kept[self.levels]) * np.abs(kept[self.levels]) ** COMPRESSION
            steps = np.diff(compressed, prepend=compressed[:, :1])
            rows = np.vstack([kept, compressed, steps.clip(0), (-steps).clip(0)])
            own[:-1, max(onset, 0) :] = (rows - self.centres[:-1, None]) / self.scales[:-1, None]
            if onset >= 0:
                own[-1, onset] = 1 / self.scales[-1]
        return features

    def names(self, given: Sequence[str]) -> list[str]:
        whole = [np.flatnonzero(row) for row in self.mixing]
        kept = [
            given[own[0]] if len(own) == 1 else COMPONENT.format(len(whole) - at)
            for at, own in enumerate(whole)
        ]
        return [*kept, *(f"{kept[at]}, {how}" for how in DERIVED for at in self.levels), ONSET]

    @classmethod
    def learn(
        cls, stimuli: Features, labels: Sequence[str], used: Bools, training: Training, hz: float
    ) -> tuple[Self, Singles]:
        """The encoding of the `used` features, and what it gives for the training's `labels`."""
        length, mixing = training.bands.length, np.eye(len(used))[used]
        if len(mixing) > MOST_FEATURES:
            fewer = _fewer(lambda k: stimuli.cut(labels[k], 0, length, hz)[used], training, hz)
            mixing = fewer @ mixing
        kept = (mixing @ stimuli.cut(label, 0, length, hz) for label in labels)
        nonzero = sum(np.count_nonzero(own, axis=1) for own in kept)
        varying = nonzero >= MOST_IMPULSES * len(labels) * length
        levels = np.flatnonzero(varying & (np.count_nonzero(mixing, axis=1) == 1))
        levels = levels if len(levels) <= MOST_LEVELS else levels[:0]
        count, lead = len(mixing) + len(DERIVED) * len(levels) + 1, int(_lags(hz).samples[-1])
        plain = cls(
            mixing=mixing,
            levels=levels,
            centres=np.zeros(count),
            scales=np.ones(count),
            lead=lead,
            length=length,
            rate_hz=hz,
        )
        features = plain.of(stimuli, labels)[..., lead:]
        centres = features.mean(axis=(0, 2), dtype=float)
        centres[[*np.flatnonzero(~varying), -1]] = 0
        scales = features.std(axis=(0, 2), dtype=float)
        # A feature that was constant in training tells nothing, and must not be blown up.
        scales[scales <= 1e-6 * np.abs(centres)] = np.finfo(np.float32).max
        encoding = replace(plain, centres=centres, scales=scales)
        return encoding, encoding.of(stimuli, labels)


@dataclass(frozen=True, eq=False, kw_only=True)
class StimulusPrototypes(PredictedPrototypes):
    """It can predict the prototypes of further stimuli that have features of these `names`."""

    encoding: Encoding
    names: tuple[str, ...]
    reading: Mapping[str, Any]

    @classmethod
    def learn(
        cls, train: Groups, classes: Sequence[str], stimuli: Features, left_out: str | None = None
    ) -> Self:
        training, rate_hz = Training.of(train), train.axis.rate_hz
        used = np.array([name != left_out for name in stimuli.names])
        learnt = [classes[k] for k in training.classes]
        encoding, features = Encoding.learn(stimuli, learnt, used, training, rate_hz)
        model = ResponseModel.fit(training, features, _lags(rate_hz), rate_hz, SOURCES)
        unfilled = cls(
            classes=(),
            sensors=train.sensors,
            model=model,
            prototypes=np.zeros(0),
            encoding=encoding,
            names=stimuli.names,
            reading={"rate_hz": stimuli.rate_hz, **stimuli.reading},
        )
        return unfilled.for_candidates(stimuli, classes)

    def feature_reading(self) -> Mapping[str, Any]:
        return self.reading

    def for_candidates(self, stimuli: Features, classes: Sequence[str]) -> Self:
        # Plain arrays have no names, so only their number of rows can be checked.
        plain = not stimuli.reading and stimuli.names == numbered(len(self.names))
        if stimuli.names != self.names and not plain:
            raise SettingError(
                f"The model has {described(self.names)}, and the candidates have"
                f" {described(stimuli.names)}. Give the same kinds of file, with the same columns."
            )
        encoding = self.encoding
        size = len(encoding.scales) * (encoding.lead + encoding.length)
        parts = batches(len(classes), size, most_values=BATCH_VALUES)
        prototypes = [self.model.predict(encoding.of(stimuli, classes[rows])) for rows in parts]
        return replace(self, classes=tuple(classes), prototypes=np.concatenate(prototypes))

    def responses(self) -> tuple[Response, ...]:
        """The response to one sample of each feature at one SD.

        Of rows with one name, the largest is shown.
        """
        model, found = self.model, dict[str, Response]()
        each = np.einsum("sc,sfl->fcl", model.patterns, model.kernels)
        names, seconds = self.encoding.names(self.names), model.lags / self.encoding.rate_hz
        for at in np.argsort(np.linalg.norm(each, axis=(1, 2))):
            found[names[at]] = Response(
                feature=names[at], channels=self.sensors, seconds=seconds, volts=each[at]
            )
        return tuple(found[name] for name in dict.fromkeys(names))

    def arrays(self) -> dict[str, Any]:
        own = {f"encoding.{name}": value for name, value in vars(self.encoding).items()}
        text = json.dumps({"names": self.names, "reading": self.reading})
        return super().arrays() | own | {"features": np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def restore(
        cls, arrays: Mapping[str, Any], classes: Sequence[str], sensors: tuple[str, ...]
    ) -> Self:
        features = json.loads(arrays["features"].tobytes())
        return cls(
            **vars(PredictedPrototypes.restore(arrays, classes, sensors)),
            encoding=Encoding(
                **{f.name: arrays[f"encoding.{f.name}"][()] for f in fields(Encoding)}
            ),
            names=tuple(features["names"]),
            reading=dict(features["reading"]),
        )


def _lags(rate_hz: float) -> Lags:
    knots = [0.0]
    while knots[-1] < RESPONSE_S * rate_hz:
        knots.append(knots[-1] + max(1, rate_hz / KNOT_HZ, KNOT_SHARE * knots[-1]))
    return Lags(np.array(knots), np.exp(-np.array(knots) / (DECAY_S * rate_hz)))


def _fewer(cut: Callable[[int], Singles], training: Training, rate_hz: float) -> Floats:
    """(kept, feature): those that the EEG follows best, and principal components of the rest.

    `cut` gives the features of one of the training's classes. Choosing among single features
    hardly overfits, as weighing them all would.
    """
    means, lags = training.whitened_means(), round(SCREENED_S * rate_hz)
    means *= np.sqrt(training.sizes)[:, None, None]
    pieces = -(-means.shape[2] // SCREENED_SAMPLES)
    piece = means.shape[2] // pieces
    length = scipy.fft.next_fast_len(piece + lags, real=True)

    def spectra(waves: Floats | Singles) -> Any:
        """(frequency, piece, row)."""
        cut = waves[..., : pieces * piece].reshape(*waves.shape[:2], pieces, piece)
        whole = scipy.fft.rfft(cut.astype(np.float32), length).transpose(3, 0, 2, 1)
        return np.ascontiguousarray(whole).reshape(len(whole), -1, waves.shape[1])

    count, half = len(cut(0)), MOST_FEATURES // 2
    products, sums = np.zeros((count, count)), np.zeros(count)
    crosses = np.zeros((length // 2 + 1, count, means.shape[1]), np.complex64)
    for rows in batches(len(means), count * length * pieces, most_values=BATCH_VALUES):
        features = np.stack([cut(k) for k in range(len(means))[rows]])
        flat = np.hstack(list(features)).astype(float)
        products += flat @ flat.T
        sums += flat.sum(axis=1)
        features -= features.mean(axis=2, keepdims=True)
        crosses += spectra(features).conj().mT @ spectra(means[rows])
    covariance = products - np.outer(sums, sums) / means[:, 0].size
    sizes = np.sqrt(covariance.diagonal().clip(0)) + 1e-6 * np.sqrt(products.diagonal()) + TINY
    lagged = scipy.fft.irfft(crosses, length, axis=0)[: lags + 1].swapaxes(0, 1)
    # A response has one pattern, and so shows in the largest singular value.
    order = np.argsort(-np.linalg.norm(lagged, 2, axis=(1, 2)) / sizes)
    best, rest = np.sort(order[:half]), order[half:]
    axes = np.linalg.eigh((covariance / np.outer(sizes, sizes))[np.ix_(rest, rest)])[1][:, -half:]
    mixing = np.zeros((2 * half, count))
    mixing[np.arange(half), best] = 1
    mixing[half:, rest] = axes.T / np.maximum(sizes[rest], 1e-9 * sizes.max())
    return mixing

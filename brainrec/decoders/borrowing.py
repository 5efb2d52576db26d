"""Prototypes that are predicted, and their use together with a person's own.

What other people's responses to a stimulus have in common is a feature of it like any other. The
map from that to this person's head is learnt on this person's training trials alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import scipy.fft
import scipy.linalg
from scipy.special import log_softmax

from brainrec.arrays import Bools, Floats, Ints, Singles
from brainrec.data.groups import Groups
from brainrec.decoders.decoder import Patterns, Prototypes, Response
from brainrec.decoders.responses import TINY, Lags, ResponseModel, Training
from brainrec.errors import SettingError

Borrow: TypeAlias = bool | Literal["auto"]
Learn: TypeAlias = Callable[[Groups], Prototypes]

# These were tuned on listeners 1 to 5 of the speech set.
SHARED_COMPONENTS, SOURCES = 4, 3
SHARED_BELOW_HZ = 10.0  # People agree less above this, so it counts less in finding components.
LAG_S, LAG_KNOTS = 0.047, 7  # How much earlier or later one person's response may be.
WEIGHT = 0.75  # Of borrowed evidence beside one's own, with which it overlaps.

# Borrowing is tried in earnest once it recognises held-back trials by so many standard errors.
PROMISING_Z = 2.0
TEMPERATURES = np.geomspace(1 / 64, 4, 17)

BORROWING = (
    "Prototypes also drew on other subjects: the components that their whitened averages shared"
    " were mapped to each subject's channels by a regression on that subject's training trials."
)
WHERE_IT_HELPS = (
    "Where there were other subjects, prototypes also drew on the components that their averages"
    " shared, if that helped to recognise one half of the training trials from the other."
)
SENTENCES: dict[Borrow, tuple[str, ...]] = {
    True: (BORROWING,),
    "auto": (WHERE_IT_HELPS,),
    False: (),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class PredictedPrototypes(Prototypes):
    """Prototypes that a response model gave, in SDs of one trial's noise."""

    classes: Sequence[str]
    sensors: tuple[str, ...]
    model: ResponseModel
    prototypes: Floats
    unit = "SD"

    @property
    def compared(self) -> Bools:  # type: ignore[override]
        window = np.arange(self.prototypes.shape[2]) >= self.model.bands.window[0]
        return np.tile(window, (len(self.prototypes), 1))

    def waves(self, tests: Groups) -> Floats:
        return self.model.transform(tests.on(self.sensors).means())

    def patterns(self) -> Patterns:
        values, sizes = self.model.patterns, self.prototypes.var(axis=0).sum(axis=1)
        peaks = np.take_along_axis(values, np.abs(values).argmax(axis=1)[:, None], axis=1)
        order = np.argsort(-sizes)
        shares = sizes[order] / (sizes.sum() + TINY)
        return Patterns(
            channels=self.sensors, values=(values / (peaks + TINY))[order], shares=shares
        )

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | self.model.arrays()

    @classmethod
    def restore(
        cls, arrays: Mapping[str, Any], classes: Sequence[str], sensors: tuple[str, ...]
    ) -> Self:
        model = ResponseModel.restore(arrays)
        return cls(classes=classes, sensors=sensors, model=model, prototypes=arrays["prototypes"])


@dataclass(frozen=True, eq=False)
class Combined(Prototypes):
    """Several sets of prototypes, whose sums of squares are added with these `weights`."""

    parts: tuple[Prototypes, ...]
    weights: tuple[float, ...]
    unit = "SD"

    def __post_init__(self) -> None:
        first, prototypes = self.parts[0], self._joined([part.prototypes for part in self.parts])
        vars(self).update(classes=first.classes, compared=first.compared, prototypes=prototypes)

    def _joined(self, waves: Sequence[Floats]) -> Floats:
        pairs = zip(waves, self.weights, strict=True)
        return np.hstack([own * np.sqrt(weight) for own, weight in pairs])

    def waves(self, tests: Groups) -> Floats:
        return self._joined([part.waves(tests) for part in self.parts])

    def batches(self, tests: Groups) -> list[Groups]:
        return self.parts[0].batches(tests)

    def patterns(self) -> Patterns | None:
        return self.parts[0].patterns()

    def responses(self) -> tuple[Response, ...]:
        return tuple(response for part in self.parts for response in part.responses())

    def following_drift(self, memory_trials: float) -> Self:
        first = self.parts[0].following_drift(memory_trials)
        return replace(self, parts=(first, *self.parts[1:]))  # type: ignore[arg-type]

    def arrays(self) -> dict[str, Any]:
        arrays = super().arrays() | {"part_weights": np.array(self.weights)}
        for number, part in enumerate(self.parts):
            arrays |= {f"part{number}.{name}": array for name, array in part.arrays().items()}
        return arrays


def check_borrow(borrow: object) -> None:
    if not isinstance(borrow, bool) and borrow != "auto":
        raise SettingError(f"borrow is {borrow!r}. Give True, False or 'auto'.")


def with_borrowed(
    train: Groups, classes: Sequence[str], learn: Learn, borrow: Borrow
) -> Prototypes:
    """What `learn` gives, together with what other people lend, if `borrow` asks for that."""
    if not train.sizes.all():
        return borrowed(train, classes)
    own = learn(train)
    if not (borrow and train.others) or (borrow == "auto" and not _helps(train, classes, learn)):
        return own
    return Combined((own, borrowed(train, classes)), (1.0, WEIGHT))


def borrowed(train: Groups, classes: Sequence[str]) -> PredictedPrototypes:
    """Prototypes from other people's responses alone, also for classes without trials."""
    training, rate_hz = Training.of(train), train.axis.rate_hz
    reach = max(1, round(LAG_S * rate_hz))
    knots = np.linspace(-reach, reach, min(LAG_KNOTS, 2 * reach + 1))
    lags = Lags(knots, np.exp(-2 * np.abs(knots) / reach))
    # The first subject of a chain has nobody to borrow from, and so scores every class alike.
    shared = np.zeros((len(classes), 1, training.bands.length), np.float32)
    if train.others:
        shared = train.remembered(
            ("shared", *train.others), classes, partial(_shared, train, classes)
        )
    features = np.pad(shared, ((0, 0), (0, 0), (reach, reach)))
    model = ResponseModel.fit(training, features[training.classes], lags, rate_hz, SOURCES)
    return PredictedPrototypes(
        classes=classes, sensors=train.sensors, model=model, prototypes=model.predict(features)
    )


def _shared(train: Groups, classes: Sequence[str]) -> Singles:
    """(class, component, time): the principal components of all the others' whitened averages."""
    lent = [
        train.remembered(("lent", rows), classes, partial(_lent, train.by_class(rows, classes)))
        for rows in train.others
    ]
    spectra = np.concatenate(lent, axis=2)
    hz = np.arange(spectra.shape[1]) * train.axis.rate_hz / (2 * spectra.shape[1])
    spectra /= 1 + (hz[:, None].astype(np.float32) / SHARED_BELOW_HZ) ** 4
    flat = spectra.reshape(-1, spectra.shape[2])
    strongest = max(0, flat.shape[1] - SHARED_COMPONENTS), flat.shape[1] - 1
    axes = scipy.linalg.eigh(flat.T @ flat, subset_by_index=strongest)[1]
    components = scipy.fft.idct((spectra @ axes).mT, norm="ortho")
    return components / (components.std(axis=(0, 2), keepdims=True) + np.float32(1e-12))


def _lent(other: Groups) -> Singles:
    """(class, frequency, channel): how a person's whitened averages differ. Zero without trials."""
    training = Training.of(other)
    means = scipy.fft.dct(training.whitened_means(), norm="ortho").mT
    lent = np.zeros((len(other), *means.shape[1:]), np.float32)
    lent[training.classes] = means - means.mean(axis=0)
    return lent


def _helps(train: Groups, classes: Sequence[str], learn: Learn) -> bool:
    """Whether, after training on half of each class's trials, it foretells the rest better."""
    if not (halves := train.halves()):
        return False
    first, tests, labels = halves
    lent = borrowed(first, classes).log_likelihoods(tests)
    centred = lent - lent.mean(axis=0)
    margins = centred[np.arange(len(labels)), labels] - centred.mean(axis=1)
    if margins.sum() <= PROMISING_Z * np.linalg.norm(margins):
        return False
    own = learn(first).log_likelihoods(tests)
    return _loss(own + WEIGHT * lent, labels) < _loss(own, labels)


def _loss(scores: Floats, labels: Ints) -> float:
    """The cross-entropy at the best temperature, so that mere confidence gains nothing."""
    own = np.arange(len(labels)), labels
    return float(min(-log_softmax(scale * scores, axis=1)[own].mean() for scale in TEMPERATURES))

"""Any scikit-learn classifier, as a decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrec.arrays import Floats
from brainrec.data.groups import Groups
from brainrec.decoders.decoder import Classifier, Decoder
from brainrec.errors import SettingError

LEAST_PROBABILITY = 1e-12  # So that one trial's certainty cannot overrule all others.


@dataclass(frozen=True, kw_only=True)
class Scikit(Decoder):
    """Fits a clone of `estimator` on single trials, in volts and at their own rate.

    X is (trial, channel, time), or (trial, feature) for an estimator that refuses that.
    """

    estimator: Any

    @property
    def name(self) -> str:
        steps = getattr(self.estimator, "steps", None) or [(None, self.estimator)]
        return " + ".join(type(step).__name__ for _, step in steps)

    def describe(self) -> tuple[str, ...]:
        return (
            f"A scikit-learn classifier ({self.name}) was fitted on the single training trials.",
            "A test sample counted as recognised if its own class alone had the highest mean score"
            " over its trials.",
        )

    def fit(self, train: Groups, classes: Sequence[str]) -> Classifier:
        volts, labels = train.trials()
        try:
            return _Fitted(self._clone().fit(volts, labels), len(classes), flat=False)
        except ValueError as refusal:
            try:
                fitted = self._clone().fit(volts.reshape(len(volts), -1), labels)
            except ValueError as flat_refusal:
                raise SettingError(
                    f"{self.name} cannot be fitted on {volts.shape} (trial, channel, time):"
                    f" {refusal} Nor on those trials flattened: {flat_refusal}"
                ) from None
            return _Fitted(fitted, len(classes), flat=True)

    def _clone(self) -> Any:
        """Seeded where the user left it to chance, so that a result can be reproduced."""
        from sklearn.base import clone
        from sklearn.utils import get_tags

        # Many libraries' classifiers declare no type.
        tagged = hasattr(self.estimator, "__sklearn_tags__")
        if not tagged or get_tags(self.estimator).estimator_type not in ("classifier", None):
            raise SettingError(
                f"{self.name} is no scikit-learn classifier. Give one such as RidgeClassifier(),"
                " or derive yours from ClassifierMixin and BaseEstimator."
            )
        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            setting = name.split("__")[-1]
            if setting == "random_state" and value is None:
                estimator.set_params(**{name: 0})
            if setting == "decision_function_shape":  # A score for each class, not for each pair.
                estimator.set_params(**{name: "ovr"})
        return estimator


@dataclass(frozen=True)
class _Fitted(Classifier):
    estimator: Any
    classes: int
    flat: bool

    def scores(self, tests: Groups) -> Floats:
        """Its trials' mean score, since an averaged trial is unlike those that were learnt."""
        volts, samples = tests.trials()
        sums = np.zeros((len(tests), self.classes))
        np.add.at(
            sums, samples, self._scores(volts.reshape(len(volts), -1) if self.flat else volts)
        )
        return sums / np.bincount(samples)[:, None]

    def _scores(self, volts: Floats) -> Floats:
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(volts)
            return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores
        if hasattr(self.estimator, "predict_proba"):
            return np.log(self.estimator.predict_proba(volts).clip(LEAST_PROBABILITY))
        return np.eye(self.classes)[self.estimator.predict(volts)]

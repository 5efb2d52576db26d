"""The usual single-trial classifiers, at their default settings, on the 2-30 Hz band."""

from typing import Any

from pyntbci.classifiers import eCCA, eTRCA
from pyriemann.estimation import XdawnCovariances
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from brainrec.arrays import Floats
from brainrec.decoders.kernels.spectral import BandPass

RIEMANN = "pyRiemann xDAWN, tangent space"


def band_passed(volts: Floats, rate_hz: float) -> Floats:
    """Filter each trial and bring the set to unit variance."""
    waves = BandPass(2, 28).apply(volts - volts.mean(axis=-1, keepdims=True), rate_hz)
    return waves / waves.std()


def peers(rate_hz: float) -> dict[str, Any]:
    flatten = FunctionTransformer(lambda trials: trials[..., ::3].reshape(len(trials), -1))
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    xdawn = XdawnCovariances(1, estimator="oas")
    return {
        "scikit-learn shrinkage LDA": make_pipeline(flatten, lda),
        RIEMANN: make_pipeline(xdawn, TangentSpace(), LogisticRegression()),
        "pyntbci eTRCA": eTRCA(lags=None, fs=int(rate_hz), ensemble=True),
        "pyntbci eCCA": eCCA(lags=None, fs=int(rate_hz)),
    }

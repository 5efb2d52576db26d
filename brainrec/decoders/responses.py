"""A few sources, each a filtered sum of a stimulus's features, seen through the EEG's noise.

The fit is generalised least squares on cosine spectra, with the channels' covariance taken band by
band. Spectra are (frequency, trial or class, channel or regressor) here.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.fft
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view

from brainrec.arrays import Floats, Ints, Singles
from brainrec.data.disk import batches
from brainrec.data.groups import Groups
from brainrec.data.prepare import TimeAxis
from brainrec.errors import SettingError

# The constants were tuned on listeners 1 to 5 of the speech set, and viewers 1 to 3 of cvep.
BAND_HZ = 0.5, 40.0
# A band ends at this ratio times its start, plus these hertz, once it has enough samples.
BAND_RATIO, BAND_STEP_HZ, SAMPLES_A_CHANNEL = 1.3, 0.5, 8
SHRINKAGE = 3e-3  # Of each covariance, towards its diagonal.
ROUNDS = 4  # How often each source is fitted.
FIRST_RIDGE = 0.3  # Of the regression for the first patterns, as a share of the features' power.
FIRST_VARIANCE = 3.0  # A weight's first prior variance, relative to its variance under noise.
PATTERN_PRIOR = 20.0  # The ridge on a scalp pattern, for each channel.
VARIANCE_PRIOR = 0.5  # Pseudo-observations that hold each variance where it was.
POOLED_S = 0.04  # Neighbouring lags share their prior variance over about this long.
GAIN = 0.85  # A fitted response is a little too large for new stimuli.
# What all stimuli evoke alike is taken to be this share of the training's mean that the features
# leave over. Least squares allows for that by taking out a smaller share of the mean first.
COMMON = 0.75
CENTRING = 1 - (1 - COMMON) ** 0.5

BATCH_VALUES = 2**21
TINY = 1e-30


class Lags(NamedTuple):
    """A filter is a line through its values at `knots`, in samples after the feature.

    `prior` is the variance first expected at each.
    """

    knots: Floats
    prior: Floats

    @property
    def samples(self) -> Ints:
        return np.arange(round(self.knots[0]), round(self.knots[-1]) + 1)

    @property
    def basis(self) -> Floats:
        """(knot, lag)."""
        each = np.eye(len(self.knots))
        return np.array([np.interp(self.samples, self.knots, one) for one in each])


@dataclass(frozen=True, eq=False)
class Bands:
    """Which samples are compared, which cosines of them, and the `edges` of bands among those."""

    window: Ints
    bins: Ints
    edges: Ints

    @classmethod
    def of(cls, axis: TimeAxis, trials: int, channels: int) -> Self:
        """The samples after onset, or all if there are none."""
        onset = int(axis.position(np.zeros(())))
        window = np.array([onset if onset < axis.length else 0, axis.length])
        length = int(np.ptp(window))
        hz = np.arange(length) * axis.rate_hz / (2 * length)
        bins = np.flatnonzero((hz >= BAND_HZ[0]) & (hz <= BAND_HZ[1]))
        if not len(bins):
            raise SettingError(
                f"The trials have only {length} samples to predict. Give a longer epoch."
            )
        hz, edges = hz[bins], [0]
        for at in range(len(bins)):
            wide = hz[at] >= hz[edges[-1]] * BAND_RATIO + BAND_STEP_HZ
            if wide and (at - edges[-1]) * trials >= SAMPLES_A_CHANNEL * channels:
                edges.append(at)
        # The last band may be short, so it joins the one before.
        return cls(window, bins, np.array([*edges[: max(len(edges) - 1, 1)], len(bins)]))

    def __iter__(self) -> Iterator[slice]:
        return (slice(first, stop) for first, stop in pairwise(self.edges))

    @property
    def length(self) -> int:
        return int(np.ptp(self.window))

    def spectra(self, waves: Floats | Singles) -> Floats:
        """From (wave, row, time), on the window alone."""
        spectra: Floats = np.empty((len(self.bins), *waves.shape[:2]), waves.dtype)
        for rows in batches(len(waves), waves[0].size, most_values=BATCH_VALUES):
            whole = scipy.fft.dct(waves[rows], norm="ortho")
            spectra[:, rows] = whole[..., self.bins[0] : self.bins[-1] + 1].transpose(2, 0, 1)
        return spectra

    def waves(self, spectra: Floats) -> Floats:
        """The inverse of `spectra`, with the other cosines zero."""
        whole = np.zeros((*spectra.shape[1:], self.length))
        whole[..., self.bins] = spectra.transpose(1, 2, 0)
        return scipy.fft.idct(whole, norm="ortho")

    def mixed(self, matrices: Floats, waves: Floats) -> Floats:
        """The window's waves through each band's (output, row) matrix, placed in a whole trial."""
        spectra = self.spectra(waves)
        parts = [spectra[band] @ matrix.T for band, matrix in zip(self, matrices, strict=True)]
        placed = np.zeros((len(waves), matrices.shape[1], self.window[1]))
        placed[..., slice(*self.window)] = self.waves(np.concatenate(parts))
        return placed


@dataclass(frozen=True, eq=False, kw_only=True)
class Training:
    """All that a fit needs of its trials, in units of each channel's `scales`.

    `covariances` are those of each band. `means` are the spectra of the `classes` that have
    trials, and `sizes` are those classes' summed weights. They lack `CENTRING` times `centre`, the
    mean of all trials.
    """

    bands: Bands
    scales: Floats
    covariances: Floats
    centre: Floats
    classes: Ints
    means: Floats
    sizes: Floats

    @classmethod
    def of(cls, train: Groups) -> Self:
        volts, labels = train.trials()
        bands = Bands.of(train.axis, *volts.shape[:2])
        spectra = bands.spectra(volts[..., slice(*bands.window)])
        del volts
        scales = np.sqrt(np.einsum("fnc,fnc->c", spectra, spectra) / spectra[..., 0].size) + TINY
        spectra /= scales
        # A noisy trial counts for less.
        precisions = np.linalg.inv(_covariances(spectra, bands, np.ones(len(labels))))
        noise = sum(
            np.einsum("fnc,fnc->n", spectra[band] @ precision, spectra[band])
            for band, precision in zip(bands, precisions, strict=True)
        )
        weights = 1 / np.maximum(noise, np.median(noise) / 10 + TINY)
        weights /= weights.mean()
        centre = weights @ spectra / len(weights)
        spectra -= CENTRING * centre[:, None]
        classes, labels = np.unique(labels, return_inverse=True)
        sizes = np.bincount(labels, weights).astype(float)
        means = np.zeros((len(spectra), len(classes), len(scales)))
        for trial, label in enumerate(labels):
            means[:, label] += spectra[:, trial] * (weights[trial] / sizes[label])
        covariances = _covariances(spectra, bands, weights)
        return cls(
            bands=bands,
            scales=scales,
            covariances=covariances,
            centre=centre,
            classes=classes,
            means=means,
            sizes=sizes,
        )

    def whitened_means(self) -> Singles:
        """(class, channel, time), with every band decorrelated and of like size."""
        roots = _power(self.covariances, -0.5)
        waves = np.empty((*self.means.shape[1:], self.bands.length), np.float32)
        for rows in batches(len(waves), waves[0].size, most_values=BATCH_VALUES):
            pairs = zip(self.bands, roots, strict=True)
            parts = [self.means[band, rows] @ root for band, root in pairs]
            waves[rows] = self.bands.waves(np.concatenate(parts))
        return waves


@dataclass(frozen=True, eq=False, kw_only=True)
class ResponseModel:
    """Takes trials, and the features of stimuli, to where least squares finds the likeliest.

    `kernels` is (source, feature, lag) at `lags`, and `patterns` is (source, channel): their
    product is the response in the trials' unit. For each band, `filters` take channels, and
    `gains` take sources, to components in SDs of one trial's noise. `common` is (component,
    time): what every stimulus evokes, whatever its features.
    """

    bands: Bands
    lags: Ints
    kernels: Floats
    patterns: Floats
    filters: Floats
    gains: Floats
    common: Floats

    @classmethod
    def fit(
        cls, training: Training, features: Singles, lags: Lags, rate_hz: float, sources: int
    ) -> Self:
        """With up to so many `sources`. `features` is (class, feature, time), for the training's
        classes, and reaches beyond the window on each side as far as the lags need.
        """
        precisions: Floats = scipy.linalg.inv(training.covariances)
        usual = np.tensordot(training.sizes / training.sizes.sum(), features, 1).astype(np.float32)
        grams, crosses = _products(training, features - np.float32(CENTRING) * usual, lags)
        apart_s = np.subtract.outer(lags.knots, lags.knots) / rate_hz
        pooling = np.exp(-0.5 * (apart_s / POOLED_S) ** 2)
        weights, patterns = _sources(
            training, precisions, grams, crosses, lags.prior, pooling, sources
        )
        kernels = GAIN * weights.reshape(len(patterns), features.shape[1], -1) @ lags.basis
        information = patterns @ precisions @ patterns.T
        model = cls(
            bands=training.bands,
            lags=lags.samples,
            kernels=kernels,
            patterns=patterns * training.scales,
            filters=_power(information, -0.5) @ patterns @ precisions / training.scales,
            gains=_power(information, 0.5),
            common=np.zeros(()),
        )
        centre = training.bands.waves(training.centre[:, None] * training.scales)
        seen = training.bands.mixed(model.filters, centre)
        return replace(model, common=COMMON * (seen - model.predict(usual[None]))[0])

    def transform(self, volts: Floats) -> Floats:
        """(trial, channel, time) to (trial, component, time)."""
        return self.bands.mixed(self.filters, volts[..., slice(*self.bands.window)])

    def predict(self, features: Singles) -> Floats:
        """(class, component, time), from features that are cut as in `fit`."""
        length = scipy.fft.next_fast_len(features.shape[2], real=True)
        spectra = [scipy.fft.rfft(each, length) for each in (self.kernels, features)]
        sources = scipy.fft.irfft(np.einsum("sfh,cfh->csh", *spectra), length)
        sources = sources[..., len(self.lags) - 1 : features.shape[2]]
        return self.bands.mixed(self.gains, sources) + self.common

    def arrays(self) -> dict[str, Any]:
        own = vars(self) | vars(self.bands)
        return {f"response.{name}": array for name, array in own.items() if name != "bands"}

    @classmethod
    def restore(cls, arrays: Mapping[str, Any]) -> Self:
        bands = Bands(*(arrays[f"response.{each.name}"] for each in fields(Bands)))
        names = [each.name for each in fields(cls) if each.name != "bands"]
        return cls(bands=bands, **{name: arrays[f"response.{name}"] for name in names})


def _covariances(spectra: Floats, bands: Bands, weights: Floats) -> Floats:
    covariances = []
    for band in bands:
        samples = (spectra[band] * np.sqrt(weights)[:, None]).reshape(-1, spectra.shape[2])
        covariance = samples.T @ samples / len(samples)
        # Too few samples for the channels need more; a flat channel needs some variance.
        shrinkage = max(SHRINKAGE, (len(covariance) / len(samples)) ** 3)
        covariances.append(covariance + np.diag(shrinkage * covariance.diagonal() + 1e-12))
    return np.array(covariances)


def _power(matrices: Floats, exponent: float) -> Floats:
    """Of symmetric matrices, without the directions that are lost in rounding."""
    values, vectors = np.linalg.eigh(matrices)
    usable = values > 1e-12 * values[..., -1:] + TINY
    powers = np.where(usable, values, 1) ** exponent * usable
    return vectors * powers[..., None, :] @ vectors.mT


def _products(training: Training, features: Singles, lags: Lags) -> tuple[Floats, Floats]:
    """For each band, the lagged features' products with themselves, and with the channels."""
    bands, basis = training.bands, lags.basis[:, ::-1].astype(np.float32)
    count, roots = features.shape[1] * len(basis), np.sqrt(training.sizes)
    grams = np.zeros((len(bands.edges) - 1, count, count))
    crosses = np.zeros((len(grams), count, len(training.scales)))
    for rows in batches(len(features), count * bands.length, most_values=BATCH_VALUES):
        shifted = sliding_window_view(features[rows], bands.length, axis=2)
        lagged = (basis @ np.ascontiguousarray(shifted)).reshape(len(shifted), count, -1)
        design = bands.spectra(lagged) * roots[rows, None]
        means = training.means[:, rows] * roots[rows, None]
        for gram, cross, band in zip(grams, crosses, bands, strict=True):
            own = design[band].reshape(-1, count)
            gram += own.T @ own
            cross += own.T @ means[band].reshape(len(own), -1)
    return grams, crosses


def _sources(
    training: Training,
    precisions: Floats,
    grams: Floats,
    crosses: Floats,
    prior: Floats,
    pooling: Floats,
    sources: int,
) -> tuple[Floats, Floats]:
    """The sources' (source, regressor) weights and (source, channel) patterns, fitted in turn.

    A weight's prior variance is its feature's times its lag's. Both follow the evidence (MacKay's
    updates), so that features and lags which predict nothing fade out.
    """
    patterns, typical = _first_patterns(training, precisions, grams, crosses, prior)
    patterns = patterns[:sources]
    weights = np.zeros((len(patterns), grams.shape[1]))
    shape = len(patterns), grams.shape[1] // len(prior), len(prior)
    by_feature, by_lag = np.zeros(shape[:2]), np.tile(prior, (len(patterns), 1))
    for turn, source in np.ndindex(ROUNDS, len(patterns)):
        # The source's weights, given its pattern and what the other sources leave unexplained.
        weights[source], pattern = 0, patterns[source]
        left = crosses - grams @ weights.T @ patterns
        filters = precisions @ pattern
        gram = np.tensordot(filters @ pattern, grams, 1)
        if not turn:
            sizes = gram.diagonal().reshape(shape[1:]).mean(axis=1)
            by_feature[source] = FIRST_VARIANCE / (sizes + 1e-9 * sizes.max() + TINY)
        variances = np.outer(by_feature[source], by_lag[source]).ravel()
        posterior = _posterior(gram, variances)
        weights[source] = own = posterior @ np.einsum("bpc,bc->p", left, filters)

        # A variance grows where the weights came out larger than the data's hold on them implies.
        used = (1 - posterior.diagonal() / variances).clip(1e-12).reshape(shape[1:])
        found = (own**2 / variances + 1e-12).reshape(shape[1:])
        by_feature[source] *= _ratio(found.sum(axis=1), used.sum(axis=1))
        by_lag[source] *= _ratio(pooling @ found.sum(axis=0), pooling @ used.sum(axis=0))
        by_lag[source] *= used.sum() / found.sum()

        # The source's pattern, given its weights.
        power = np.tensordot(grams, np.outer(own, own) + posterior, 2)
        held = PATTERN_PRIOR * len(pattern) * (pattern @ typical @ pattern + TINY) * typical
        patterns[source] = np.linalg.solve(
            np.tensordot(power, precisions, 1) + held,
            np.einsum("bcd,bd->c", precisions, own @ left),
        )
    return weights, patterns


def _ratio(found: Floats, used: Floats) -> Floats:
    return (found + VARIANCE_PRIOR) / (used + VARIANCE_PRIOR)


def _posterior(gram: Floats, variances: Floats) -> Floats:
    """The covariance of weights that have these prior variances."""
    scales = np.sqrt(np.outer(variances, variances))
    matrix = gram * scales
    # Without noise, features that repeat each other would make it singular.
    matrix[np.diag_indices_from(matrix)] += 1 + 1e-10 * matrix.trace()
    return scipy.linalg.inv(matrix, assume_a="pos", check_finite=False) * scales


def _first_patterns(
    training: Training, precisions: Floats, grams: Floats, crosses: Floats, prior: Floats
) -> tuple[Floats, Floats]:
    """In order of how well a ridge regression explains them; and the usual band's precision."""
    levels = np.exp(np.linalg.slogdet(precisions)[1] / precisions.shape[1])
    usual = np.tensordot(levels * np.diff(training.bands.edges), training.covariances, 1)
    explained, repeats = np.zeros_like(usual), grams.shape[1] // len(prior)
    for gram, cross, level in zip(grams, crosses, levels, strict=True):
        ridge = FIRST_RIDGE * (gram.diagonal().mean() + TINY) / np.tile(prior, repeats)
        factor = scipy.linalg.cho_factor(gram + np.diag(ridge), check_finite=False)
        explained += level * cross.T @ scipy.linalg.cho_solve(factor, cross, check_finite=False)
    strongest = scipy.linalg.eigh(explained, usual)[1][:, ::-1]
    return (usual @ strongest).T.copy(), np.linalg.inv(usual)

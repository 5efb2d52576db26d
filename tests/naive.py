"""The method, literally and slowly. It imports nothing of brainrec.

A whitening's fit has tests of its own. Here its arrays are taken as given, and only applied.
"""

from itertools import product

import numpy as np
import scipy.fft
import scipy.signal
from scipy.ndimage import gaussian_filter1d


def prepared(trials, factor):
    """Baselined, decimated trials, with their rate and the time of their first sample."""
    onset = round(-trials.start_s * trials.rate_hz)
    before = trials.volts[..., :onset] if onset > 0 else trials.volts
    volts = trials.volts - before.mean(axis=-1, keepdims=True)
    first = onset % factor
    if factor > 1:
        lead = -first % factor  # Zeros in front put onset on a sample that is kept.
        padded = np.pad(volts, [(0, 0), (0, 0), (lead, 0)])
        volts = scipy.signal.resample_poly(padded, 1, factor, axis=-1)[..., int(lead > 0) :]
    return volts, trials.rate_hz / factor, trials.start_s + first / trials.rate_hz


def sensor_signal(volts, channels, sensor):
    plus, *minus = (volts[:, channels.index(name)] for name in sensor.split("-"))
    return plus - sum(minus)


def average(waves, max_sd):
    if max_sd is None:
        return waves.mean(axis=0)
    means = []
    for column in waves.T:
        kept = column[np.abs(column - column.mean()) <= max_sd * column.std() * (1 + 1e-13)]
        means.append(kept.mean() if len(kept) else column.mean())
    return np.array(means)


def band_pass(waves, rate, low, width, order=4):
    length = waves.shape[-1]
    padded = scipy.fft.next_fast_len(2 * length, real=True)
    gain = []
    for f in np.arange(padded // 2 + 1) * rate / padded:
        if order is None:
            gain.append(low - 1e-9 <= f <= low + width + 1e-9)
        elif f == 0:
            gain.append(low == 0)
        else:
            gain.append((1 + ((f**2 - low * (low + width)) / (f * width)) ** (2 * order)) ** -0.5)
    return np.fft.irfft(np.fft.rfft(waves, padded) * gain, padded)[..., :length]


def superposed(wave, sines):
    spectrum = np.fft.rfft(wave)
    kept = np.zeros_like(spectrum)
    for k in sorted(range(1, len(spectrum)), key=lambda k: -abs(spectrum[k]))[:sines]:
        kept[k] = spectrum[k]
    return np.fft.irfft(kept, len(wave))


def windows(grid, trials, classes, rate, start_s):
    """For each window of the grid, the samples compared for each class."""

    def between(start, end):
        return range(max(0, round((start - start_s) * rate)), round((end - start_s) * rate))

    for start, end in product(grid.start_s, grid.end_s):
        if end > start:
            yield [list(between(start, end))] * len(classes)
    for lag, fraction in product(grid.lag_s, grid.word_fraction):
        yield [
            sorted(
                {
                    sample
                    for onset, duration in trials.words[name]
                    for sample in between(onset + lag, onset + lag + fraction * duration)
                }
            )
            for name in classes
        ]


def classify(prototypes, tests, samples, sines=None):
    """The class with the unique least mean square, or -1. Waves may have components."""
    squares = []
    for prototype, compared in zip(prototypes, samples, strict=True):
        wave = prototype[..., compared]
        differences = tests[..., compared] - (superposed(wave, sines) if sines else wave)
        squares.append((differences**2).reshape(len(tests), -1).sum(axis=1) / len(compared))
    squares = np.array(squares)
    unique = (squares == squares.min(axis=0)).sum(axis=0) == 1
    return np.where(unique, squares.argmin(axis=0), -1)


def training_trials(volts, fold):
    """A fold's training trials and their classes, in order of recording."""
    pairs = sorted((row, label) for label, group in enumerate(fold.train) for row in group)
    rows, labels = np.transpose(pairs)
    return volts[rows], labels


def whitened(fit, wave):
    """One (channel, time) wave as (component, time), frequency by frequency."""
    noise, (first, stop) = fit.noise, fit.window
    length = stop - first
    cosines = np.cos(np.pi * np.outer(np.arange(length), np.arange(length) + 0.5) / length)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    spectrum = wave[:, first:stop] @ cosines.T
    if fit.hum:
        spectrum = spectrum - spectrum[:, fit.hum.bins] @ fit.hum.leaks
    bands = [np.sum(noise.edges[1:] <= k) for k in range(len(fit.bins))]
    white = []
    for k, band in enumerate(bands):
        centred = spectrum[:, fit.bins[k]] - noise.centre[:, k]
        scale = noise.scales[k] * noise.levels[k]
        white.append(scale * noise.whiteners[band] @ noise.axes @ centred)
    white = damped(noise, np.array(white))
    columns = [
        fit.rotation @ (fit.gains[:, k] * (fit.directions[band] @ white[k]))
        for k, band in enumerate(bands)
    ]
    components = np.zeros((len(fit.rotation), wave.shape[1]))
    components[:, first:stop] = tempered(fit.tempering, np.transpose(columns)) @ cosines[fit.bins]
    return components


def damped(noise, white):
    """(frequency, axis), damped in the directions and then at the frequencies where it is loud."""
    identity = np.eye(white.shape[1])
    own = sum(w * np.outer(x, x) for w, x in zip(noise.emphasis, white, strict=True))
    loudness = np.trace(own) / len(own)
    own = own / min(loudness, noise.loudest) if loudness > 1 else own + (1 - loudness) * identity
    white = np.linalg.solve(noise.adaptation * own + (1 - noise.adaptation) * identity, white.T).T
    own = gaussian_filter1d(np.mean(white**2, axis=1), max(15 / len(identity), 1))
    loudness = own @ noise.emphasis
    own = own / loudness if loudness > 1 else own + 1 - loudness
    return white / (noise.spectral_adaptation * own + 1 - noise.spectral_adaptation)[:, None]


def tempered(tempering, components):
    squares = np.array([np.sum((components - each) ** 2) for each in tempering.prototypes])
    kept = min(1, tempering.usual / squares.min())
    odds = np.exp(-kept * (squares - squares.min()) / 2)
    even = np.average(tempering.prototypes, axis=0, weights=odds)
    by_size = np.average(tempering.prototypes, axis=0, weights=odds * tempering.sizes)
    by_size -= np.average(tempering.prototypes, axis=0, weights=tempering.sizes)
    mean_kept = tempering.mean_kept
    return kept * components + (1 - mean_kept) * even + (mean_kept - kept) * by_size


def predictions(trials, split, grid, factor=1, fit_whitening=None):
    """(recipe, test sample), in grid order.

    The sensor "whitened" needs `fit_whitening(volts, labels, rate, onset, band)`, which gives a
    whitening and its prototypes.
    """
    volts, rate, start_s = prepared(trials, factor)
    all_windows = list(windows(grid, trials, split.classes, rate, start_s))
    by_fold = []
    for fold in split.folds:
        rows = []
        for sensor, max_sd in product(grid.sensors, grid.max_sd or [None]):
            if sensor == "whitened":
                for band in product(grid.low_hz, grid.width_hz):
                    train, labels = training_trials(volts, fold)
                    onset = round(-start_s * rate)
                    fit, prototypes = fit_whitening(train, labels, rate, onset, band)
                    tests = np.array([whitened(fit, volts[group].mean(0)) for group in fold.tests])
                    rows += [classify(prototypes, tests, samples) for samples in all_windows]
                continue
            signal = sensor_signal(volts, trials.channels, sensor)
            prototypes = np.array([average(signal[group], max_sd) for group in fold.train])
            tests = np.array([average(signal[group], max_sd) for group in fold.tests])
            for band in product(grid.low_hz, grid.width_hz):
                filtered = [band_pass(w, rate, *band, grid.order) for w in (prototypes, tests)]
                rows += [classify(*filtered, samples) for samples in all_windows]
            for sines in grid.sines:
                rows += [classify(prototypes, tests, samples, sines) for samples in all_windows]
        by_fold.append(rows)
    return np.concatenate(by_fold, axis=1)

"""The stretches that a long stimulus is cut into, and what would give away their order."""

from collections.abc import Iterable, Sequence
from functools import cache
from numbers import Real

import numpy as np
import scipy.fft
import scipy.linalg
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.special import gammainccinv

from brainrec.arrays import Bools, Floats, Ints, Texts
from brainrec.errors import SettingError

# What is slower than this is taken out of each stretch. On simulated stories with nothing but slow
# things locked to their start, that and the scaling keep false positives at 5%.
SLOW_HZ = 0.5
MAINS_HZ = (50, 60)
LEVEL_VOLTS = 1e-5  # The RMS that each stretch is scaled to.
FEWEST_SAMPLES = 8
# The response to a story's start is too quick to be taken out, so its stretches go untested.
OPENING_S = 2.0

TONE_LEVEL = 0.01  # How often a study without a tone may be taken to have one.
RESPONSE_EXCESS = 4  # What a response as strong as the noise seldom adds to a frequency's power.
WILD_SLOPE = 8  # Times the mean slope. Artefacts past it would hide a tone.
HIGHEST_TONE_HZ = 125
# Over at least so many stretches, a tone's size and phase follow a polynomial of this degree.
STRETCHES_TOGETHER, TONE_DEGREE = 8, 3
MOST_TONES = 64
# The noise near a tone is measured on so many cosines, or on more to give each channel its values.
FEWEST_COSINES, VALUES_PER_CHANNEL = 12, 8
# A frequency is compared with this many around it, or with all within so many hertz. Brain rhythms
# are broader.
FEWEST_AROUND, AROUND_HZ = 81, 0.25
LEAST_VARIANCE = 1e-8  # Of the largest. Below it lies the rounding of single precision.
FREQUENCIES_PER_CHANNEL = 32  # Behind each covariance of the channels.


def stretch_starts(
    seconds: float, skip_s: float, epoch_s: tuple[float, float], rate_hz: float
) -> Floats:
    """In seconds from onset, for as many as fit into the epoch."""
    if not (isinstance(seconds, Real) and FEWEST_SAMPLES <= seconds * rate_hz < np.inf):
        raise SettingError(
            f"seconds is {seconds!r}. Give a length of {FEWEST_SAMPLES} samples or more."
        )
    if not (isinstance(skip_s, Real) and max(epoch_s[0], 0) <= skip_s < np.inf):
        raise SettingError(f"skip_s is {skip_s!r}. Give seconds from {max(epoch_s[0], 0):g} up.")
    count = int((epoch_s[1] - skip_s + 0.5 / rate_hz) / seconds)
    if count < 1:
        raise SettingError(
            f"No stretch of {seconds:g} s fits between {skip_s:g} s and the trials' end at"
            f" {epoch_s[1]:g} s. Give seconds, not milliseconds, or a longer epoch."
        )
    return skip_s + seconds * np.arange(count, dtype=float)


def first_samples(starts_s: Floats, rate_hz: float) -> Ints:
    """Where stretches are cut, counted from the sample at onset."""
    return np.rint(starts_s * rate_hz).astype(int)


def stretch_name(label: str, start_s: float) -> str:
    """As in "story@0:06". Those of up to ten minutes sort by time."""
    minutes, seconds = divmod(round(start_s, 3), 60)
    return f"{label}@{minutes:.0f}:{seconds:06.3f}".rstrip("0").removesuffix(".")


def stories_of(labels: Texts) -> Ints:
    """Numbers alike the stretches that were cut from one stimulus."""
    return np.unique(np.char.rpartition(labels, "@")[:, 0], return_inverse=True)[1]


def levelled(volts: Floats, rate_hz: float, sized_by: Bools) -> Floats:
    """(stretch, channel, time) without its slow part, and at one size on the marked channels."""
    fast = _fast_part(volts, rate_hz)
    squares = np.einsum("nct,nct->nc", fast, fast)[:, sized_by].mean(axis=1) / fast.shape[2]
    return fast * (LEVEL_VOLTS / np.maximum(np.sqrt(squares), 1e-30))[:, None, None]


def _fast_part(volts: Floats, rate_hz: float) -> Floats:
    """Without trends and mains hum, along the last axis."""
    slow = _slow_waves(volts.shape[-1], rate_hz)
    return volts - volts @ slow @ slow.T


@cache
def _slow_waves(length: int, rate_hz: float) -> Floats:
    """An orthonormal (time, wave) basis of polynomials, and of mains hum that swells as they do.

    Unlike a filter, they leave nothing of a trend at the edges. Hum counts as slow because its
    phase moves by the same step from each stretch to the next, in every hearing.
    """
    degree = min(max(2, round(2 * SLOW_HZ * length / rate_hz) + 1), length // 2)
    waves = polynomials = legvander(np.linspace(-1, 1, length), degree)
    for hz in MAINS_HZ:
        hum = polynomials * np.exp(2j * np.pi * hz * np.arange(length) / rate_hz)[:, None]
        with_hum = np.hstack([waves, hum.real, hum.imag])
        if hz <= rate_hz / 2 and with_hum.shape[1] <= length // 2:
            waves = with_hum
    return scipy.linalg.orth(waves)


def remove_tones(
    volts: Floats, rate_hz: float, tones_hz: Sequence[float], hearings: Sequence[Floats]
) -> None:
    """In place: the tones leave one session's (stretch, channel, time), hearing after hearing.

    `hearings` has the offsets of each one's stretches, in seconds. As in ZapLine, only the patterns
    that stand out at a tone go: responses to speech lie next to the pulse, and must stay.
    """
    firsts = [first_samples(offsets_s, rate_hz) for offsets_s in hearings]
    firsts = [
        part - part[0]
        for own in firsts
        for part in np.array_split(own, max(len(own) // STRETCHES_TOGETHER, 1))
    ]
    stretches, channels, length = volts.shape
    parts = np.split(volts, np.cumsum([len(own) for own in firsts])[:-1])
    cosines_hz = np.arange(length) * rate_hz / (2 * length)
    around = max(FEWEST_COSINES, VALUES_PER_CHANNEL * channels // stretches)
    near = {}
    for hz in (hz for hz in tones_hz if hz < rate_hz / 2):
        nearest = np.abs(cosines_hz - hz).argsort()[:around, None] == np.arange(length)
        cosines = _fast_part(scipy.fft.idct(1.0 * nearest, norm="ortho"), rate_hz)
        values = np.hstack(list(volts @ cosines.T))
        near[hz] = values @ values.T / values.shape[1]
    for hz, covariance in near.items():
        waves = {own: _tone_waves(hz, own, length, rate_hz) for own in set(map(tuple, firsts))}
        bases = [waves[tuple(own)] for own in firsts]
        weights = [(part @ basis).sum(axis=0) for part, basis in zip(parts, bases, strict=True)]
        projector = _onto_sources(np.hstack(weights), covariance)
        for part, basis, own in zip(parts, bases, weights, strict=True):
            part -= projector @ own @ basis.mT


def _tone_waves(hz: float, firsts: Sequence[int], length: int, rate_hz: float) -> Floats:
    """An orthonormal (stretch, time, wave) basis of a tone that goes on through several stretches.

    It is the fast part of each, and so much narrower than a notch within one stretch could be.
    """
    times_s = np.add.outer(firsts, np.arange(length)) / rate_hz
    swells = np.moveaxis(legvander(2 * times_s / times_s.max() - 1, TONE_DEGREE), -1, 0)
    tones = swells * np.exp(2j * np.pi * hz * times_s)
    waves = _fast_part(np.concatenate([tones.real, tones.imag]), rate_hz).reshape(-1, times_s.size)
    basis = scipy.linalg.orth(waves.T)
    return basis.reshape(*times_s.shape, basis.shape[1])


def _onto_sources(at_tone: Floats, near: Floats) -> Floats:
    """Projects the channels on the patterns with more power at the tone than near it.

    `at_tone` is (channel, value), and `near` a covariance. The strongest pattern always counts.
    """
    sizes = np.sqrt(np.where(near.diagonal() > 0, near.diagonal(), 1))[:, None]
    variances, axes = np.linalg.eigh(near / sizes / sizes.T)
    real = variances > LEAST_VARIANCE * variances[-1]
    whitener = (axes[:, real] / np.sqrt(variances[real])).T / sizes.T
    patterns, sds, _ = np.linalg.svd(whitener @ at_tone, full_matrices=False)
    # Noise alone reaches the edge of the Marchenko-Pastur law.
    count = max(1, np.sum(sds > np.sqrt(at_tone.shape[1]) + np.sqrt(real.sum())))
    colourer = sizes * axes[:, real] * np.sqrt(variances[real])
    return colourer @ patterns[:, :count] @ patterns[:, :count].T @ whitener


def steady_tones(hearings: Iterable[Floats], rate_hz: float, stretch_s: float) -> tuple[float, ...]:
    """The frequencies of the lines in the hearings' spectra, strongest first. It reads no label.

    Each hearing is (channel, time), with NaN where a stretch is missing.
    """
    spectra = [_excess_power(hearing, rate_hz) for hearing in hearings]
    hz = max((own for own, _, _ in spectra), key=len)
    excess = np.mean([np.interp(hz, own, values) for own, values, _ in spectra], axis=0)
    ranks, level = sum(rank for _, _, rank in spectra), TONE_LEVEL / len(hz)
    # Noise averages out over the hearings, and a response that they share does not.
    limit = (gammainccinv(ranks, level) - ranks) / len(spectra) + RESPONSE_EXCESS
    excess[np.abs(hz[:, None] - [0, *MAINS_HZ]).min(axis=1) <= SLOW_HZ] = 0
    tones_hz: list[float] = []
    while excess.max() > limit and len(tones_hz) < MOST_TONES:
        tones_hz.append(float(hz[excess.argmax()]))
        excess[np.abs(hz - tones_hz[-1]) <= 1 / (STRETCHES_TOGETHER * stretch_s)] = 0
    return tuple(tones_hz)


def _excess_power(hearing: Floats, rate_hz: float) -> tuple[Floats, Floats, int]:
    """Frequencies, how far the power at each exceeds that around it, and the channels' rank.

    The channels are whitened first, as a decoder finds a tone that is faint on every one of them.
    Without a tone, the rank plus the excess has the gamma distribution of that shape.
    """
    samples = hearing.shape[1] - 1
    padded = 2 * scipy.fft.next_fast_len(samples, real=True)  # To place a tone better.
    hz = scipy.fft.rfftfreq(padded, 1 / rate_hz)
    hz = hz[hz <= HIGHEST_TONE_HZ]
    # Slopes have no drift, and a taper keeps a strong tone from showing far from its frequency.
    taper = np.sin(np.pi / 2 * np.minimum(2 * np.bartlett(samples), 1)) ** 2
    spectra = np.empty((len(hz), len(hearing)), np.complex64)
    for channel, wave in enumerate(hearing):
        slopes = np.diff(wave)
        slopes /= np.nanmean(np.abs(slopes)) or 1
        slopes = np.nan_to_num(slopes).clip(-WILD_SLOPE, WILD_SLOPE)
        spectra[:, channel] = scipy.fft.rfft(slopes * taper, padded)[: len(hz)]
    around = max(FEWEST_AROUND, 2 * int(AROUND_HZ / hz[1]) + 1)
    bands = max(len(hz) // max(FREQUENCIES_PER_CHANNEL * len(hearing), 2 * around), 1)
    ratios, rank = [], 1
    for band in np.array_split(spectra, bands):
        # The second time each frequency counts alike, so that a tone does not whiten itself away.
        power, _ = _whitened_power(band, np.ones(len(band)))
        power, own_rank = _whitened_power(band, 1 / (power + 1e-30))
        ratios.append(power / (median_filter(power, around, mode="mirror") + 1e-30))
        rank = max(rank, own_rank)
    return hz, np.concatenate(ratios) * gammainccinv(rank, 0.5) - rank, rank


def _whitened_power(spectra: NDArray[np.complex64], weights: Floats) -> tuple[Floats, int]:
    """Of each (frequency, channel) row, by the rows' weighted covariance; and the rank of that."""
    variances, axes = np.linalg.eigh(((spectra.T * weights) @ spectra.conj()).real)
    real = variances > LEAST_VARIANCE * variances[-1]
    return np.square(np.abs(spectra @ axes[:, real])) @ (1 / variances[real]), int(real.sum())

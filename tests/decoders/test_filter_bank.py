import numpy as np
import pytest
import scipy.fft
import scipy.signal
from hypothesis import example, given
from hypothesis import strategies as st

from brainrec.decoders.kernels.filter_bank import FilterBank, Scratch
from brainrec.decoders.kernels.spectral import BandPass, gains, padded_length
from brainrec.decoders.kernels.synthesis import Synthesis
from tests import naive

# Each makes (wave, time) from white noise of that shape and the times in seconds.
HARD_WAVES = {
    "common offset": lambda noise, _: noise + 1e5,
    "own offsets": lambda noise, seconds: noise[:, :1] + 0 * seconds,
    "tone": lambda noise, seconds: np.sin(2 * np.pi * 7.3 * seconds + noise[:, :1]),
    "step": lambda noise, seconds: noise[:, :1] * (seconds > seconds.mean()),
    "spike": lambda noise, seconds: noise * np.where(seconds == seconds[9], 1e6, 1),
    "drift": lambda noise, _: noise.cumsum(axis=1).cumsum(axis=1),
    "dynamic range": lambda noise, _: noise * np.logspace(-6, 6, len(noise))[:, None],
}
hard_waves = pytest.mark.parametrize("make", HARD_WAVES.values(), ids=HARD_WAVES)
epochs = pytest.mark.parametrize(("length", "rate_hz"), [(30, 125), (1275, 125), (3200, 1000)])


def test_the_gain_is_an_analogue_butterworth_band_pass():
    hz = np.linspace(0, 60, 200)
    _, response = scipy.signal.freqs(*scipy.signal.butter(4, [2, 14], "band", analog=True), hz)
    np.testing.assert_allclose(BandPass(2, 12).gain(hz), np.abs(response), atol=1e-12)
    assert BandPass(0, 12).gain(hz)[0] == 1


def assert_within_errors(waves, rate_hz, low_hz, width_hz, span):
    length = waves.shape[1]
    hz = scipy.fft.rfftfreq(padded_length(length), 1 / rate_hz)
    screen, order = FilterBank(gains(hz, low_hz, width_hz, 4), length, span)(waves, 8, Scratch())
    centred = waves - waves[8:].mean(axis=0)
    for row, band in enumerate(order):
        exact = naive.band_pass(centred, rate_hz, low_hz[band], width_hz[band])[:, span].T
        found = np.hstack(screen.waves[:, row])
        # Each band has a scale of its own, which the columns with small errors show best.
        weighted = exact / screen.errors[row].astype(float) ** 2
        exact *= np.sum(found * weighted) / np.sum(exact * weighted)
        assert (np.linalg.norm(found - exact, axis=0) <= screen.errors[row]).all()


@given(
    seed=st.integers(0, 2**32),
    length=st.integers(20, 1500),
    steepness=st.integers(0, 2),
    bands=st.integers(1, 60),
    tiles=st.integers(1, 3),
)
@example(seed=0, length=60, steepness=2, bands=3, tiles=2)  # Few enough for one matrix.
def test_stated_errors_bound_the_true_ones(seed, length, steepness, bands, tiles):
    rng = np.random.default_rng(seed)
    waves = rng.normal(size=(16 * tiles, length)) * rng.lognormal(size=(16 * tiles, 1))
    for _ in range(steepness):
        waves = waves.cumsum(axis=1)
    low_hz, width_hz = rng.uniform(0.5, 2, bands), rng.uniform(3, 20, bands)
    span = slice(rng.integers(length // 2), length - rng.integers(length // 2))
    assert_within_errors(waves, 125, low_hz, width_hz, span)


@hard_waves
@epochs
def test_stated_errors_hold_on_hard_waves(make, length, rate_hz):
    rng = np.random.default_rng(0)
    waves = make(rng.normal(size=(16, length)), np.arange(length) / rate_hz)
    low_hz, width_hz = rng.uniform(0.5, 2, 40), rng.uniform(3, 20, 40)
    assert_within_errors(waves, rate_hz, low_hz, width_hz, slice(0, length))


def assert_half_of_the_rounding(waves, curves, span):
    padded = padded_length(waves.shape[1])
    synthesis, plain = Synthesis(padded, span), np.fft.rfft(waves, padded)
    spectra, power = synthesis.arranged(plain, 8, 1.0)
    shape = len(spectra), len(curves), span.stop - span.start, 16
    found, arranged = np.full(shape, np.nan, np.float32), curves[:, synthesis.bins]
    depths = np.full(len(curves), synthesis.bins.shape[1])
    synthesis.fill(spectra, arranged.astype(np.float32, "C"), depths, found)

    expected = np.fft.irfft((plain - plain[8:].mean(axis=0)) * curves[:, None], padded)
    norms = np.linalg.norm(expected, axis=2)
    errors = np.concatenate(found, axis=2).swapaxes(1, 2) - expected[..., span]
    assert (np.linalg.norm(errors, axis=2) <= synthesis.rounding / 2 * norms).all()
    np.testing.assert_allclose(np.tensordot(arranged**2, power), norms**2, rtol=1e-6)


@given(seed=st.integers(0, 2**32), length=st.integers(1, 1500), steepness=st.integers(0, 3))
@example(seed=0, length=1, steepness=0)
@example(seed=0, length=364, steepness=1)  # Padded to 729, so every segment is odd.
def test_synthesis_gives_the_span_of_the_inverse_fft(seed, length, steepness):
    rng, bins = np.random.default_rng(seed), np.arange(padded_length(length) // 2 + 1)
    first, last = np.sort(rng.integers(length, size=2))
    curves = rng.uniform(size=(3, len(bins))) / (1.0 + bins) ** steepness
    assert_half_of_the_rounding(rng.normal(size=(32, length)), curves, slice(first, last + 1))


@hard_waves
@epochs
def test_synthesis_keeps_its_margin_on_hard_waves(make, length, rate_hz):
    waves = make(np.random.default_rng(0).normal(size=(16, length)), np.arange(length) / rate_hz)
    hz = scipy.fft.rfftfreq(padded_length(length), 1 / rate_hz)
    curves = gains(hz, np.array([0, 0.5, 2]), np.array([3, 21, 7]), 4)
    assert_half_of_the_rounding(waves, curves, slice(0, length))

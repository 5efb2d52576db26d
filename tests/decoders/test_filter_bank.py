import numpy as np
import scipy.fft
import scipy.signal
from hypothesis import example, given
from hypothesis import strategies as st

from brainrec.decoders.kernels.filter_bank import FilterBank, Scratch
from brainrec.decoders.kernels.spectral import BandPass, gains, padded_length
from tests import naive


def test_the_gain_is_an_analogue_butterworth_band_pass():
    hz = np.linspace(0, 60, 200)
    _, response = scipy.signal.freqs(*scipy.signal.butter(4, [2, 14], "band", analog=True), hz)
    np.testing.assert_allclose(BandPass(2, 12).gain(hz), np.abs(response), atol=1e-12)
    assert BandPass(0, 12).gain(hz)[0] == 1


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
    hz = scipy.fft.rfftfreq(padded_length(length), 1 / 125)
    screen, order = FilterBank(gains(hz, low_hz, width_hz, 4), length, span)(waves, 8, Scratch())
    centred = waves - waves[8:].mean(axis=0)
    for row, band in enumerate(order):
        exact = naive.band_pass(centred, 125, low_hz[band], width_hz[band])[:, span].T
        found = np.hstack(screen.waves[:, row])
        exact *= np.sum(found * exact) / np.sum(exact**2)  # Each band has a scale of its own.
        assert (np.linalg.norm(found - exact, axis=0) <= screen.errors[row]).all()

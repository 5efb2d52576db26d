import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec.decoders.kernels.spectral import BandPass
from brainrec.decoders.whitening import spectra as whitening_spectra
from brainrec.decoders.whitening.damping import damp
from brainrec.decoders.whitening.noise import _remove_plain_signal, fit_noise, passband_length
from brainrec.decoders.whitening.reliability import over_frequency, over_time
from brainrec.decoders.whitening.shrinkage import timed
from brainrec.decoders.whitening.sources import genuine_share
from brainrec.decoders.whitening.spectra import (
    Classes,
    Sample,
    by_band,
    filtered,
    mains_hum,
    mix_in_place,
    moments,
    power_over_time,
    scatter,
    spectra_of,
    trial_power,
    waves_of,
)
from tests.sources import source_trials

BINS, HZ = np.arange(100), np.arange(100) / 2


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(whitening_spectra, "CHUNK_SAMPLES", 50)


@pytest.fixture(params=[0, 100], ids=["FFT", "matrix"])
def either_transform(request, monkeypatch):
    monkeypatch.setattr(whitening_spectra, "SHORT_TRIAL", request.param)


def test_spectra_are_the_orthonormal_cosine_transform(small_chunks, either_transform):
    waves, bins = np.random.default_rng(0).normal(size=(5, 2, 12)), np.arange(2, 7)
    cosines = np.sqrt(2 / 12) * np.cos(np.pi * np.outer(bins, np.arange(12) + 0.5) / 12)
    np.testing.assert_allclose(spectra_of(waves, bins), waves @ cosines.T)
    np.testing.assert_allclose(waves_of(waves[..., :5], bins, 12), waves[..., :5] @ cosines)
    weights = np.arange(5.0)
    squares = weights @ np.square(waves[..., :5] @ cosines).sum(axis=1)
    np.testing.assert_allclose(power_over_time(waves[..., :5], weights, bins, 12), squares)
    twice = np.hstack([waves, waves])[..., :5]
    np.testing.assert_allclose(power_over_time(twice, weights, bins, 12), 2 * squares)


def test_hum_does_not_leak_into_low_frequencies(either_transform):
    waves, bins = np.sin(2 * np.pi * 50 * np.arange(90) / 250 + 1)[None, None], np.arange(20)
    assert np.abs(spectra_of(waves, bins)).max() > 0.05
    np.testing.assert_allclose(spectra_of(waves, bins, mains_hum(90, 250)), 0, atol=1e-9)


@pytest.mark.parametrize("small_matrix", [0, 100])
def test_mixing_and_scatter_equal_their_loops(small_chunks, monkeypatch, small_matrix):
    monkeypatch.setattr(whitening_spectra, "SMALL_MATRIX", small_matrix)
    rng = np.random.default_rng(0)
    spectra, matrices = rng.normal(size=(7, 3, 6)), rng.normal(size=(2, 4, 3))
    by_trial, by_bin = rng.uniform(size=7), rng.uniform(size=6)
    mixed, total = np.zeros((7, 4, 6)), np.zeros((3, 3))
    for n, f in np.ndindex(7, 6):
        mixed[n, :, f] = matrices[int(f >= 2)] @ spectra[n, :, f]
        total += by_trial[n] * by_bin[f] * np.outer(spectra[n, :, f], spectra[n, :, f])
    np.testing.assert_allclose(by_band(matrices, spectra, np.array([0, 2, 6])), mixed)
    np.testing.assert_allclose(scatter(spectra, by_trial, by_bin), total)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("trials", [2, 7])
def test_filters_and_sums_of_squares_equal_their_formulas(small_chunks, trials, order):
    rng, edges, bands = np.random.default_rng(0), np.array([0, 2, 6]), [0, 0, 1, 1, 1, 1]
    spectra, weights = rng.normal(size=(trials, 3, 6)).copy(order), rng.uniform(size=trials)
    outer, gains, inner = (rng.normal(size=shape) for shape in [(2, 5, 4), (4, 6), (2, 4, 3)])
    along = np.einsum("fkc,ncf->nkf", inner[bands], spectra)
    expected = np.einsum("fok,nkf->nof", outer[bands], along * gains)
    np.testing.assert_allclose(filtered(outer, gains, inner, spectra, edges), expected)
    total = Sample(spectra, Classes(np.arange(trials) % 2, weights), edges).total(inner)
    np.testing.assert_allclose(total, np.tensordot(weights, along**2, 1) / (trials - 1))
    mean = np.average(spectra, axis=0, weights=weights)
    squares = (spectra - mean) ** 2
    np.testing.assert_allclose(moments(spectra, weights), [mean, np.tensordot(weights, squares, 1)])
    np.testing.assert_allclose(
        trial_power(spectra, gains[:3], mean), np.tensordot(squares, gains[:3])
    )
    np.testing.assert_allclose(mix_in_place(inner[bands, :2], spectra), along[:, :2])


@given(trials=st.integers(1, 20), channels=st.integers(1, 21), bins=st.integers(1, 21))
def test_damping_solves_each_trials_own_equations(trials, channels, bins):
    rng = np.random.default_rng(trials)
    spectra = np.asfortranarray(rng.normal(size=(trials, channels, bins + 1)))
    emphasis, (gains, ridges) = np.logspace(0, -30, bins), rng.uniform(0.1, 2, (2, trials))
    expected = spectra.copy()
    for x, gain, ridge in zip(expected[..., 1:], gains, ridges, strict=True):
        x[:] = np.linalg.solve(gain * (x * emphasis) @ x.T + ridge * np.eye(channels), x)
    damp(spectra[..., 1:], emphasis, gains, ridges, np.ones(trials))
    np.testing.assert_allclose(spectra, expected, atol=1e-10)


def test_damping_in_single_precision_withstands_wild_trials():
    rng, emphasis, ones = np.random.default_rng(0), np.full(40, 1 / 40), np.ones(20)
    artefacts = rng.normal(size=(20, 32, 1)) * rng.normal(size=(20, 1, 40))
    spectra = rng.normal(size=(20, 32, 40)) + np.logspace(0, 4, 20)[:, None, None] * artefacts
    both = [np.asfortranarray(spectra.astype(np.float32), dtype) for dtype in (np.float32, float)]
    for each in both:
        damp(each, emphasis, ones / 10, ones, np.square(spectra).sum(axis=1) @ emphasis)
    np.testing.assert_allclose(*both, atol=0.01)


def test_removing_plain_signal_leaves_the_covariance_of_the_noise(small_chunks):
    rng, labels, emphasis = np.random.default_rng(0), np.arange(300) % 3, np.full(8, 1 / 8)
    noise, weights = rng.normal(size=(300, 4, 8)), rng.uniform(0.5, 2, 300)
    spectra = noise + 5 * rng.normal(size=(3, 1, 8))[labels] * np.eye(4)[0, :, None]
    sample = Sample(spectra, Classes(labels, weights), np.array([0, 8]))
    pooled, expected = (scatter(each, weights / 300, emphasis) for each in (spectra, noise))
    assert _remove_plain_signal(sample, emphasis, pooled) > 0.9
    np.testing.assert_allclose(sample.scatters.mean(axis=0) / 300, expected, atol=0.02)


@given(st.lists(st.integers(2, 5), min_size=2, max_size=4))
def test_class_variances_are_those_of_a_weighted_anova(counts):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    weights, values = rng.uniform(0.5, 2, len(labels)), rng.normal(size=len(labels))
    values -= np.average(values, weights=weights)
    groups = [labels == k for k in range(len(counts))]
    means = np.array([np.average(values[g], weights=weights[g]) for g in groups])
    classes, spectra = Classes(labels, weights), values[:, None, None]
    sample, along = Sample(spectra, classes, np.array([0, 1])), np.ones((1, 1, 1))
    between = sample.between(along)
    within = classes.within(between, sample.total(along))
    assert between.item() == pytest.approx(weights @ means[labels] ** 2 / (len(counts) - 1))
    residuals = values - means[labels]
    assert within.item() == pytest.approx(weights @ residuals**2 / (len(labels) - len(counts)))


def test_new_noise_comes_out_white_over_channels_and_time():
    volts, labels, _ = source_trials(each=200, signal=0, channels=4)
    learnt, new = spectra_of(volts[:400], BINS), spectra_of(volts[400:], BINS)
    noise = fit_noise(learnt, labels[:400], np.ones(400), HZ, np.ones(100)).noise
    waves = waves_of(noise.whiten(noise.standardise(new)), BINS, 100)
    delayed = np.hstack([np.vstack([wave[:, 1:], wave[:, :-1]]) for wave in waves])
    np.testing.assert_allclose(np.cov(delayed), np.eye(8), atol=0.15)


def test_a_trial_with_a_loud_channel_has_it_damped_and_counts_for_less():
    volts = np.random.default_rng(0).normal(size=(60, 4, 100))
    volts[0, 2] *= 6
    spectra = spectra_of(volts, BINS)
    noise, classes, standard, *_ = fit_noise(
        spectra, np.arange(60) % 2, np.ones(60), HZ, np.ones(100)
    )
    assert classes.weights[0] < 0.2
    sizes = np.linalg.svd(noise.whiten(standard)[0], compute_uv=False)
    assert sizes[0] / sizes[1] < 2


@pytest.mark.parametrize("response", [0, 1])
def test_the_fit_standardises_as_it_will_new_trials_about_the_part_of_the_mean_that_recurs(
    response,
):
    rng = np.random.default_rng(0)
    common = response * rng.normal(size=(4, 100))
    volts = (common + rng.normal(size=(60, 4, 100)))[:, [0, 1, 2, 3, 3]]
    fitted = fit_noise(spectra_of(volts, BINS), np.arange(60) % 2, np.ones(60), HZ, np.ones(100))
    again = fitted.noise.standardise(spectra_of(volts, BINS))
    np.testing.assert_allclose(fitted.standard, again, atol=1e-10)
    error = fitted.noise.centre[:4, 1:] - spectra_of(common[None], BINS)[0, :, 1:]
    assert np.mean(error**2) * 60 < (1.2 if response else 0.05)


def test_a_low_pass_is_found_but_no_slope_rhythm_or_notch_is_taken_for_one():
    rng = np.random.default_rng(0)
    white = rng.normal(size=(30, 2, 300))
    hum = 100 * np.sin(2 * np.pi * 0.1 * np.arange(300) + rng.uniform(0, 7, (30, 1, 1)))

    def last_hz(volts):
        return HZ[passband_length(spectra_of(volts[..., 100:200], BINS), np.ones(30), HZ) - 1]

    assert last_hz(white) == last_hz(white.cumsum(axis=2)) == 49.5
    alpha = 30 * BandPass(8, 4).apply(rng.normal(size=white.shape), 100)
    notched = white - BandPass(20, 5, None).apply(white, 100)
    assert last_hz(white + hum / 20) == last_hz(white + alpha) == last_hz(notched) == 49.5
    assert 12 < last_hz(BandPass(0, 12, 8).apply(white, 100)) < 22


@pytest.mark.parametrize("bumps", [over_frequency, over_time])
@pytest.mark.parametrize("width", [2, 20])
def test_a_profile_recovers_a_bump(bumps, width):
    true = 2 * np.exp(-0.5 * ((np.arange(128) - 50) / width) ** 2)
    ratios = (1 + true) * np.random.default_rng(0).chisquare(60, 128) / 60
    profile = bumps(128).fit(ratios, np.full(128, 60))
    assert np.square(profile.excess - true).sum() < np.square(ratios - 1 - true).sum() / 3
    assert profile.evidence > 20


@given(points=st.integers(1, 40), size=st.floats(0, 5), presumed=st.booleans())
def test_a_profile_equals_its_sums_of_matrices(points, size, presumed):
    rng, bumps = np.random.default_rng(points), over_frequency(points)
    freedom = rng.uniform(1, 20, points)
    ratios = rng.chisquare(freedom) / freedom * (1 + size * (np.arange(points) < 5))
    heights = np.zeros((len(bumps.firsts), points))
    for k, bump in enumerate(np.split(bumps.heights, bumps.bounds[1:-1])):
        heights[k, bumps.firsts[k] : bumps.firsts[k] + len(bump)] = bump
    pooled = (heights @ freedom) ** 2 / (heights**2 @ freedom)
    excess, evidences = np.zeros(points), []
    while len(evidences) < 8 and min(evidences, default=0) >= 0:
        precision = freedom / (2 * (1 + excess) ** 2)
        error = (heights**2 @ precision) ** -0.5
        z = heights @ (precision * (ratios - 1 - excess)) * error
        z = z if evidences else np.maximum(z, 0)
        change = np.maximum(z * np.sqrt(2 / pooled), -0.9)
        odds = np.exp(pooled / 2 * (change - np.log1p(change)) + bumps.log_prior - 1)
        against = 0 if presumed and not evidences else 1
        excess = np.maximum(excess + (odds * z * error) @ heights / (odds.sum() + against), 0)
        evidences.append(np.log(odds.sum()))
    profile = bumps.fit(ratios, freedom, presumed=presumed)
    np.testing.assert_allclose(profile.excess, excess, atol=1e-6)
    assert profile.evidence == pytest.approx(evidences[0], abs=1e-6)


def test_a_profile_of_noise_is_small():
    rng = np.random.default_rng(0)
    fits = [
        over_frequency(128).fit(rng.chisquare(5, 128) / 5, np.full(128, 5), presumed=False)
        for _ in range(50)
    ]
    assert np.mean([fit.excess for fit in fits]) < 0.02
    assert np.median([fit.evidence for fit in fits]) < 0


def test_means_are_kept_when_classes_differ_and_silenced_at_other_times():
    labels = np.arange(80) % 4
    waves = np.random.default_rng(0).normal(size=(80, 1, 100))
    waves[..., 20:40] += labels[:, None, None]
    spectra, classes = spectra_of(waves - waves.mean(axis=0), BINS), Classes(labels, np.ones(80))
    sample = Sample(spectra, classes, np.array([0, 100]))
    kept = waves_of(timed(sample.means, lambda same: same, sample, BINS), BINS, 100)
    plain = waves_of(classes.means(spectra), BINS, 100)
    np.testing.assert_allclose(kept[..., 22:38], plain[..., 22:38], rtol=0.2)
    assert kept[..., 60:].std() < plain[..., 60:].std() / 3


def test_the_genuine_share_is_what_recurs_in_new_samples():
    rng, shares, recurring = np.random.default_rng(0), [], []
    for _ in range(20):
        samples = rng.normal(size=(200, 100)) * np.sqrt([5] + [1] * 99)
        values, vectors = np.linalg.eigh(samples.T @ samples / 200)
        shares.append(genuine_share(values[-1], 0.5))
        recurring.append(4 * vectors[0, -1] ** 2 / (values[-1] - 1))
    assert np.mean(shares) == pytest.approx(np.mean(recurring), abs=0.1)
    assert genuine_share((1 + np.sqrt(0.5)) ** 2, 0.5) == 0

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec.decoders.kernels.spectral import BandPass
from brainrec.decoders.whitening.fit import fit_whitening
from tests import naive
from tests.sources import RATE_HZ, source_trials

SECONDS = np.arange(100) / RATE_HZ


def fit(volts, labels, **options):
    options = {"rate_hz": RATE_HZ} | options
    return fit_whitening(lambda cosines: (cosines(volts), labels), volts.shape, **options)


def transform(whitened, volts, memory_trials=None):
    return whitened.transform(whitened.cosines(volts), volts.shape[2], memory_trials)


def squares(volts, labels, tests, **options):
    whitened, prototypes = fit(volts, labels, **options)
    waves = transform(whitened, tests, options.get("memory_trials"))
    return np.square(waves[:, None] - prototypes).sum(axis=(2, 3))


def rate(volts, labels, learnt=None, **options):
    cut = learnt or len(labels) // 2
    found = squares(volts[:cut], labels[:cut], volts[cut:], **options).argmin(axis=1)
    return np.mean(found == labels[cut:])


def leads(distances):
    return distances - distances[:, :1]


def test_it_recognises_what_plain_least_squares_cannot():
    volts, labels, _ = source_trials(each=24)
    means = np.stack([volts[:48][labels[:48] == k].mean(axis=0) for k in range(4)])
    plain = np.square(volts[48:, None] - means).sum(axis=(2, 3)).argmin(axis=1)
    assert np.mean(plain == labels[48:]) < 0.45
    assert rate(volts, labels) > 0.95


def test_noise_is_at_chance_and_its_prototypes_are_shrunk_away():
    studies = [source_trials(seed, each=20, signal=0)[:2] for seed in range(8)]
    assert np.mean([rate(*study) for study in studies]) == pytest.approx(0.25, abs=0.07)
    variances = [fit(*s)[1].var(axis=0).sum() for s in studies]
    unshrunk = 8 * 100 / 20
    assert np.median(variances) < unshrunk / 50


def test_loud_test_trials_lean_neither_to_nor_from_the_class_that_was_loud_in_training():
    rng, labels, leans = np.random.default_rng(0), np.arange(24) % 4, []
    for _ in range(20):
        volts = rng.normal(size=(24, 4, 100))
        volts[labels == 0, :2] *= 3
        tests = rng.normal(size=(2, 50, 4, 100))
        tests[0, :, :2] *= 3
        # Each trial's mirror image cancels what is linear in it, and leaves the bias.
        both = np.concatenate([tests, -tests], axis=1).reshape(-1, 4, 100)
        distances = squares(volts, labels, both)
        lead = (distances[:, 1:].mean(axis=1) - distances[:, 0]).reshape(2, -1)
        leans.append((lead[0].mean() - lead[1].mean()) / lead.std())
    assert abs(np.mean(leans)) < 0.02


def test_the_first_pattern_is_the_sources_and_not_the_filter():
    volts, labels, pattern = source_trials(each=30, signal=0.6)
    whitened, _ = fit(volts, labels)
    peak = pattern[np.abs(pattern).argmax()]
    assert np.corrcoef(whitened.patterns[0], pattern / peak)[0, 1] > 0.97
    assert whitened.patterns[0].max() == 1
    assert whitened.shares[0] > 0.9


def test_units_offsets_and_the_order_of_channels_trials_and_classes_do_not_matter():
    volts, labels, _ = source_trials()
    rng = np.random.default_rng(0)
    channels, rows, classes = rng.permutation(8), rng.permutation(40), rng.permutation(4)
    other = ((volts + rng.normal(0, 1e-3, (8, 1))) * np.logspace(-6, 6, 8)[:, None])[:, channels]
    expected = squares(volts[:40], labels[:40], volts[40:])
    found = squares(other[rows], classes[labels[rows]], other[40:])[:, classes]
    np.testing.assert_allclose(leads(found), leads(expected), atol=1e-4)


@pytest.mark.parametrize("unit", [1e-15, 1e6])
@pytest.mark.parametrize("signal", [0, 0.4])
def test_single_precision_and_batches_change_only_the_rounding(monkeypatch, unit, signal):
    volts, labels, _ = source_trials(each=30, signal=signal)
    volts = np.concatenate([volts - volts.mean(axis=1, keepdims=True), 0 * volts[:, :1]], axis=1)
    expected = leads(squares(volts[:80], labels[:80], volts[80:]))
    monkeypatch.setattr("brainrec.decoders.whitening.fit.MOST_IN_DOUBLE", 0)
    monkeypatch.setattr("brainrec.decoders.whitening.spectra.BATCH_SAMPLES", 20_000)
    assert fit(unit * volts, labels)[1].dtype == np.float32
    found = leads(squares(unit * volts[:80], labels[:80], unit * volts[80:]))
    np.testing.assert_allclose(found, expected, atol=0.01 * expected.std())


def test_a_trial_is_transformed_without_regard_to_the_others():
    volts, labels, _ = source_trials()
    whitened, _ = fit(volts, labels)
    np.testing.assert_allclose(transform(whitened, volts)[[7]], transform(whitened, volts[[7]]))


@given(seed=st.integers(0, 99), signal=st.sampled_from([0, 0.4, 3]), loudness=st.floats(0.1, 10))
def test_the_transform_equals_the_naive_one(seed, signal, loudness):
    volts, labels, _ = source_trials(seed, signal=signal)
    whitened, _ = fit(volts[1:], labels[1:], band=BandPass(2, 20), window=slice(10, 90))
    found = transform(whitened, loudness * volts[:1])[0]
    np.testing.assert_allclose(found, naive.whitened(whitened, loudness * volts[0]), atol=1e-8)


def test_nothing_outside_the_window_counts():
    volts, labels, _ = source_trials()
    other = volts.copy()
    other[..., :20], other[..., 70:] = labels[:, None, None], -1
    found, expected = (squares(v, labels, v, window=slice(20, 70)) for v in (other, volts))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("hz", [3, 12, 40])
def test_it_finds_the_frequency_unless_the_band_excludes_it(hz):
    waves = np.sin(2 * np.pi * hz * SECONDS + np.arange(4)[:, None] * np.pi / 2) * np.hanning(100)
    volts, labels, _ = source_trials(each=30, waves=waves, signal=0.5)
    assert rate(volts, labels) > 0.9
    assert rate(volts, labels, band=BandPass(22, 6)) < 0.45


def test_prototypes_peak_when_the_classes_differ():
    waves = np.outer([-1, 1], np.exp(-0.5 * ((SECONDS - 0.3) / 0.03) ** 2))
    volts, labels, _ = source_trials(classes=2, each=30, waves=waves, signal=0.6)
    _, prototypes = fit(volts, labels, window=slice(10, 90))
    assert abs(prototypes[:, 0].var(axis=0).argmax() - 30) <= 2


@pytest.mark.parametrize("signal", [1, 100])
def test_averages_of_classes_that_differ_only_in_size_keep_their_order(signal):
    wave = np.random.default_rng(0).normal(size=100)
    volts, labels, _ = source_trials(
        classes=5, each=40, waves=np.outer(np.arange(5), wave), signal=signal
    )
    averages = volts[100:].reshape(20, 5, 8, 100).mean(axis=0)
    assert squares(volts[:100], labels[:100], averages).argmin(axis=1).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda v: np.concatenate([v, np.zeros_like(v[:, :1]), np.full_like(v[:, :1], 0.3)], axis=1),
        lambda v: np.concatenate([v, v[:, :3]], axis=1),
        lambda v: v - v.mean(axis=1, keepdims=True),
        lambda v: (v - v.mean(axis=1, keepdims=True)).astype(np.float32),
        lambda v: v * np.where(np.arange(len(v)) == 5, 1000, 1)[:, None, None],
        lambda v: v * np.where(np.arange(len(v)) == 5, 0, 1)[:, None, None],
        lambda v: BandPass(1, 15).apply(v, RATE_HZ),
    ],
    ids=["flat", "repeated", "average reference", "float32", "artefact", "dropout", "filtered"],
)
def test_awkward_recordings_are_still_recognised(spoil):
    volts, labels, _ = source_trials(each=24)
    assert rate(spoil(volts), labels) > 0.9


def test_128_channels_with_three_trials_a_class():
    volts, labels, _ = source_trials(each=10, channels=128, signal=0.2)
    assert rate(volts, labels, learnt=12) > 0.9


def test_one_trial_a_class():
    volts, labels, _ = source_trials(classes=10, each=5, signal=2)
    assert rate(volts, labels, learnt=10) > 5 * 0.1


def test_trials_without_noise_are_all_recognised():
    labels = np.tile(np.arange(4), 6)
    assert rate(np.random.default_rng(0).normal(size=(4, 3, 50))[labels], labels) == 1


@pytest.mark.parametrize("most_in_double", [0, 2**20])
def test_flat_trials_give_ties(monkeypatch, most_in_double):
    monkeypatch.setattr("brainrec.decoders.whitening.fit.MOST_IN_DOUBLE", most_in_double)
    distances = squares(np.ones((6, 2, 30)), np.arange(6) % 2, np.ones((1, 2, 30)))
    assert distances[0, 0] == distances[0, 1]


def test_goodalls_rule_recovers_from_drifting_gains():
    volts, labels, _ = source_trials(each=60, signal=0.25)
    drift = np.clip(np.arange(240) - 80, 0, 80)[:, None, None] / 80
    volts *= np.exp(drift * np.linspace(-0.7, 0.7, 8)[:, None])
    assert rate(volts, labels, learnt=80, memory_trials=5) > rate(volts, labels, learnt=80) + 0.03


@given(
    counts=st.lists(st.integers(1, 4), min_size=2, max_size=4),
    channels=st.integers(1, 9),
    length=st.integers(1, 40),
    band=st.sampled_from([None, BandPass(0, 40), BandPass(10, 0.1), BandPass(10.1, 0.1, None)]),
    memory=st.sampled_from([None, 1]),
    sparse=st.booleans(),
)
def test_any_shape_gives_finite_distances(counts, channels, length, band, memory, sparse):
    labels = np.repeat(np.arange(len(counts)), counts)
    volts = np.random.default_rng(length).normal(size=(len(labels), channels, length))
    volts *= volts > 1.5 if sparse else 1
    assert np.isfinite(squares(volts, labels, volts + 1, band=band, memory_trials=memory)).all()


@pytest.mark.parametrize("hz", [49.95, 60])
def test_loud_hum_costs_next_to_nothing(hz):
    volts, labels, _ = source_trials(each=60, signal=0.12)
    rng = np.random.default_rng(0)
    phases = 2 * np.pi * hz * np.arange(100) / 250 + rng.uniform(0, 7, (240, 8, 1))
    rates = []
    for trials in (volts, volts + 1e-4 * np.sin(phases)):
        whitening, prototypes = fit(trials[:120], labels[:120], rate_hz=250)
        distances = np.square(transform(whitening, trials[120:])[:, None] - prototypes)
        rates.append(np.mean(distances.sum(axis=(2, 3)).argmin(axis=1) == labels[120:]))
    assert rates[1] > rates[0] - 0.05 > 0.5


def test_wild_training_trials_cost_next_to_nothing():
    volts, labels, _ = source_trials(each=60, signal=0.12)
    rng, dirty = np.random.default_rng(0), volts.copy()
    dirty[0:120:41] += 1e-3 * rng.normal(size=(8, 1)) * np.exp(-(((SECONDS - 0.4) / 0.1) ** 2))
    dirty[1:120:41, 2, 30:] += 1e-3
    dirty[2:120:41, 5, 60] += 1e-3
    dirty[3:120:41] += 1e-4 * rng.normal(size=(3, 8, 100))
    assert rate(dirty, labels) > rate(volts, labels) - 0.05 > 0.5


@pytest.mark.parametrize("each", [1, 20])
@pytest.mark.parametrize("times", [20, 100, 1e5])
def test_a_wild_test_trial_has_no_larger_margin_than_ordinary_ones(each, times):
    volts, labels, _ = source_trials(each=40, signal=0.15)
    train, tests = slice(4 * each), volts[80:]
    wild = tests.copy()
    wild[:40] *= times
    wild[40:, 3, 50:] += times * tests.std()
    usual, found = (np.ptp(squares(volts[train], labels[train], v), axis=1) for v in (tests, wild))
    assert found.max() < 1.5 * usual.max()


@pytest.mark.parametrize(("counts", "gap"), [((100, 12), 0.08), ((30, 30, 30, 1), 0.25)])
def test_a_small_class_is_recognised_about_as_often_as_large_ones(counts, gap):
    rates, classes = [], len(counts)
    for seed in range(12):
        signal = 0.1 if classes == 2 else 0.25
        volts, labels, _ = source_trials(seed, classes=classes, each=150, signal=signal)
        rounds = np.arange(len(labels)) // classes
        train, tests = rounds < np.array(counts)[labels], rounds >= 100
        found = squares(volts[train], labels[train], volts[tests]).argmin(axis=1)
        rates.append(np.bincount(labels[tests], found == labels[tests]) / 50)
    assert np.ptp(np.mean(rates, axis=0)) < gap
    assert 1.2 / classes < np.mean(rates) < 0.99


def test_sensors_of_unlike_units_and_low_rank_do_as_well_as_their_sources():
    sources, labels, _ = source_trials(each=60, signal=0.12)
    units = np.tile([1e-13, 1e-11, 1e-4], 10)[:, None] / 1e-6
    sensors = (units * np.random.default_rng(0).normal(size=(30, 8)) @ sources).astype(np.float32)
    assert len(fit(sensors, labels)[0].noise.axes) == 8
    assert rate(sensors, labels) > rate(sources, labels) - 0.05 > 0.5

"""The contract of every piece: it equals the naive version, and never sees a test label."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec import BrainrecError, Grid, predict
from brainrec.analyses.analyze import searches_of
from brainrec.data.prepare import prepare
from brainrec.decoders import suppes
from brainrec.decoders.kernels.filter_bank import Basis
from brainrec.decoders.kernels.spectral import BandPass
from brainrec.decoders.whitening.fit import fit_whitening
from brainrec.splits.split import Fold
from tests import naive
from tests.studies import random_study

SENSORS = {"sensors": ["C3", "C4-T6"]}
BANDS = {"low_hz": [0, 1.5], "width_hz": [4, 11]}
SINES = {"sines": [3, 1, 200]}
INTERVALS = {"start_s": [-0.2, 0.1, 0.6], "end_s": [0.5, 1.0]}
WORDS = {"lag_s": [0, 0.11], "word_fraction": [0.5, 1.7]}
CENSORED = {"max_sd": [0.2, 1.1]}
MANY_BANDS = {"low_hz": np.arange(0.5, 2, 0.125), "width_hz": np.arange(4, 14, 1.25)}
PIECES = {
    "band": BANDS | INTERVALS,
    "one band": {"low_hz": [1.5], "width_hz": [11]} | INTERVALS,
    "mixed bands": MANY_BANDS | INTERVALS,
    "sharp edges": BANDS | INTERVALS | {"order": None},
    "second order": BANDS | INTERVALS | {"order": 2},
    "censoring": BANDS | INTERVALS | CENSORED,
    "words": BANDS | WORDS,
    "censored words": BANDS | WORDS | CENSORED,
    "whitened": BANDS | INTERVALS | {"sensors": ["whitened", "C3"]},
    "whitened words": BANDS | WORDS | {"sensors": ["whitened"]},
    "superposition": SINES | INTERVALS,
    "censored superposition of words": SINES | WORDS | CENSORED,
}
pieces = pytest.mark.parametrize("axes", PIECES.values(), ids=PIECES)


def fitted(volts, labels, rate_hz, onset, band):
    options = {"rate_hz": rate_hz, "band": BandPass(*band), "window": slice(onset, None)}
    return fit_whitening(lambda cosines: (cosines(volts), labels), volts.shape, **options)


def assert_naive(trials, split, grid):
    found = predict(trials, split, grid, rate_hz="native", jobs=1)
    expected = naive.predictions(trials, split, grid, fit_whitening=fitted)
    np.testing.assert_array_equal(found, expected)
    return found


def edited(trials, change):
    volts = trials.volts.copy()
    change(volts)
    return replace(trials, volts=volts)


@pieces
@pytest.mark.parametrize("folds", [1, 2])
def test_piece_equals_the_naive_version(axes, folds):
    found = assert_naive(*random_study(classes=7, folds=folds), Grid(**SENSORS | axes))
    assert len(np.unique(found)) == 7


@pieces
def test_piece_sees_neither_test_labels_nor_other_test_samples(axes):
    (trials, split), grid = random_study(), Grid(**SENSORS | axes)
    found = predict(trials, split, grid)
    labels = trials.labels.copy()
    labels[np.concatenate(split.tests)] = split.classes[0]
    blind = replace(split, test_labels=split.test_labels[::-1])
    np.testing.assert_array_equal(predict(replace(trials, labels=labels), blind, grid), found)

    def spoil(volts):
        volts[split.tests[0]] *= -50

    np.testing.assert_array_equal(predict(edited(trials, spoil), split, grid)[:, 1:], found[:, 1:])


@pieces
def test_a_recipe_predicts_the_same_alone(axes):
    (trials, split), grid = random_study(), Grid(**SENSORS | axes)
    found = predict(trials, split, grid, rate_hz="native")
    for index in range(0, len(grid), 1 + len(grid) // 7):
        alone = predict(trials, split, grid.recipe(index).grid(), rate_hz="native")
        np.testing.assert_array_equal(alone, found[[index]])


@pieces
def test_blocks_and_threads_change_nothing(axes, monkeypatch):
    (trials, split), grid = random_study(), Grid(**SENSORS | axes)
    whole = predict(trials, split, grid, jobs=1)
    monkeypatch.setattr(suppes, "BLOCK_PREDICTIONS", 30)
    np.testing.assert_array_equal(predict(trials, split, grid, jobs=3), whole)


@given(
    seed=st.integers(0, 2**32),
    classes=st.integers(2, 23),
    tests_per_class=st.integers(1, 3),
    rate_hz=st.sampled_from([64, 100, 173.5]),
    first_s=st.sampled_from([-0.21, 0, 0.05]),
    low_hz=st.lists(st.floats(0, 8), min_size=1, max_size=3),
    width_hz=st.lists(st.floats(2, 20), min_size=1, max_size=3),
    start_s=st.lists(st.floats(0.05, 0.4), min_size=1, max_size=3),
    end_s=st.lists(st.floats(0.45, 0.98), min_size=1, max_size=3),
)
def test_random_shapes_and_grids(seed, classes, tests_per_class, rate_hz, first_s, **axes):
    study = random_study(
        seed,
        classes=classes,
        tests_per_class=tests_per_class,
        rate_hz=rate_hz,
        epoch_s=(first_s, 1),
    )
    assert_naive(*study, Grid(**SENSORS | axes))


def test_more_than_255_classes():
    study = random_study(classes=300, tests_per_class=1, averaged=1, signal=1)
    found = assert_naive(*study, Grid(sensors=["C3"], low_hz=[1], width_hz=[9], **INTERVALS))
    assert found.max() == 299


@pytest.mark.parametrize("axes", [BANDS | INTERVALS, SINES | INTERVALS])
def test_a_flat_channel_is_all_ties_at_any_offset(axes):
    trials, split = random_study()

    def flatten(volts):
        volts[:, 0] = np.random.default_rng(0).normal(size=(len(volts), 1))

    assert (predict(edited(trials, flatten), split, Grid(sensors=["C3"], **axes)) == -1).all()


@pytest.mark.parametrize("axes", [MANY_BANDS | INTERVALS, SINES | INTERVALS])
def test_identical_prototypes_tie(axes):
    trials, split = random_study(classes=8, signal=1)
    prototypes = split.folds[0].train

    def copy(volts):
        volts[prototypes[7]] = volts[prototypes[2]]

    found = assert_naive(edited(trials, copy), split, Grid(**SENSORS | axes))
    assert -1 in found
    assert not np.isin(found, [2, 7]).any()


@pytest.mark.parametrize("axes", [MANY_BANDS | INTERVALS, MANY_BANDS | WORDS])
@pytest.mark.parametrize("apart", [1e-4, 1e-6, 1e-8])
def test_prototypes_closer_than_float32_can_tell(axes, apart):
    trials, split = random_study(classes=6, averaged=1)
    trials = replace(trials, words=dict.fromkeys(split.classes, trials.words[split.classes[0]]))

    def crowd(volts):
        volts[1:3] = volts[0] + apart * volts[1:3]

    assert_naive(edited(trials, crowd), split, Grid(sensors=["C3"], **axes))


@pytest.mark.parametrize("trouble", ["artifact", "line noise", "common response", "tiny", "huge"])
def test_wide_dynamic_range(trouble):
    trials, split = random_study(classes=12, averaged=1, signal=0)
    seconds = np.arange(trials.volts.shape[2]) / trials.rate_hz

    def spoil(volts):
        if trouble == "artifact":
            volts[::5, :, 25:30] += 0.05
        elif trouble == "line noise":
            volts += 0.01 * np.sin(2 * np.pi * 45 * seconds + np.arange(len(volts))[:, None, None])
        elif trouble == "common response":
            volts += 0.1 * np.sin(2 * np.pi * 5 * seconds)
        else:
            volts *= 1e-30 if trouble == "tiny" else 1e30

    assert_naive(edited(trials, spoil), split, Grid(**SENSORS, **MANY_BANDS, **INTERVALS))


@pytest.mark.parametrize("axes", [BANDS | INTERVALS, BANDS | INTERVALS | CENSORED])
@pytest.mark.parametrize("first_s", [-0.2, -0.213])
def test_decimating_averages_equals_decimating_trials(axes, first_s):
    trials, split = random_study(rate_hz=1000, epoch_s=(first_s, 1))
    grid = Grid(**SENSORS | axes)
    expected = naive.predictions(trials, split, grid, factor=16)
    np.testing.assert_array_equal(predict(trials, split, grid), expected)
    np.testing.assert_array_equal(predict(prepare(trials, [16]), split, grid), expected)


def test_an_average_counts_as_its_trials():
    trials, split = random_study(tests_per_class=1)
    grid = Grid(**SENSORS, **BANDS, **INTERVALS)

    def merge(volts):
        volts[0::3] = (volts[0::3] + volts[1::3]) / 2

    merged = replace(edited(trials, merge), averaged=np.resize([2, 1, 1], len(trials)))
    fold = Fold(*(tuple(rows[::2] for rows in groups) for groups in vars(split.folds[0]).values()))
    found = predict(merged, replace(split, folds=(fold,)), grid)
    np.testing.assert_array_equal(found, predict(trials, split, grid))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sensors": ["C5"]}, "C5"),
        ({"end_s": [1.2]}, "outside the epoch"),
        ({"start_s": [-0.3]}, "outside the epoch"),
        ({"start_s": [100], "end_s": [800]}, "milliseconds"),
        ({"start_s": [0.5], "end_s": [0.501]}, "holds no sample"),
        ({"sensors": ["whitened"], "end_s": [0]}, "follows onset"),
        ({"sensors": ["whitened"], "max_sd": [2]}, "grid of its own"),
        ({"width_hz": [49]}, "Nyquist"),
        ({"start_s": [], "end_s": [], "lag_s": [0.9], "word_fraction": [2]}, "outside the epoch"),
    ],
)
def test_a_grid_that_does_not_fit_is_refused(change, message):
    with pytest.raises(BrainrecError, match=message):
        predict(*random_study(), Grid(**SENSORS | BANDS | INTERVALS | change))


def test_a_split_that_leaks_is_refused():
    trials, split = random_study()
    fold = split.folds[0]
    leaking = replace(split, folds=(Fold((fold.tests[0], *fold.train[1:]), fold.tests),))
    with pytest.raises(BrainrecError, match="different trials"):
        predict(trials, leaking, Grid(**SENSORS, **BANDS, **INTERVALS))


def test_a_finished_search_frees_its_waves_without_the_garbage_collector():
    (search,) = searches_of(*random_study(), Grid(**SENSORS, **BANDS, **INTERVALS))
    search.blocks()[0].predict()
    waves = weakref.ref(search.tests[0])
    del search
    assert waves() is None


def test_a_basis_chosen_for_an_unlike_sensor_changes_no_prediction(monkeypatch):
    monkeypatch.setattr(Basis, "suits", lambda *_: True)
    trials, split = random_study(classes=12, signal=0)

    def redden(volts):
        volts[:, 0] = volts[:, 0].cumsum(axis=-1).cumsum(axis=-1)

    assert_naive(edited(trials, redden), split, Grid(**SENSORS, **MANY_BANDS, **INTERVALS))

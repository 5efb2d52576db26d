import json
from dataclasses import replace

import numpy as np
import pytest

import brainrec as br
from brainrec.data.prepare import prepare
from brainrec.decoders.grid import whitened_grid
from brainrec.models.layout import portable_reading
from brainrec.models.model import model_bytes
from tests.studies import random_study

BAND = {"low_hz": [1], "width_hz": [9]}
WINDOW = {"start_s": [0.1], "end_s": [0.9]}
WORDS = {"lag_s": [0.1], "word_fraction": [1]}
GRIDS = {
    "sensor": br.Grid(sensors=["C3"], **BAND, **WINDOW),
    "pair, sharp": br.Grid(sensors=["C4-T6"], order=None, **BAND, **WINDOW),
    "censored": br.Grid(sensors=["C4-T6"], max_sd=[1.1], **BAND, **WINDOW),
    "sines": br.Grid(sensors=["C4"], sines=[3], **WINDOW),
    "words": br.Grid(sensors=["C4"], **BAND, **WORDS),
    "sines, words": br.Grid(sensors=["C4"], sines=[2], **WORDS),
    "whitened": br.Grid(sensors=["whitened"], **BAND, **WINDOW),
    "whitened, words": br.Grid(sensors=["whitened"], **BAND, **WORDS),
}
TRIALS, SPLIT = random_study(tests_per_class=6, signal=0.4)
TRAINING = set(np.concatenate(SPLIT.folds[0].train))


def analysed(grid, trials=TRIALS, split=SPLIT):
    return trials, split, br.analyze(trials, split, grid, permutations=0, jobs=1)


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("name", GRIDS)
def test_a_saved_model_predicts_what_the_search_did(name, prepared, tmp_path):
    trials, split, result = analysed(GRIDS[name], prepare(TRIALS, [2]) if prepared else TRIALS)
    br.save_model(br.fit_model(trials, split, result), tmp_path / "model.npz")
    model = br.load_model(tmp_path / "model.npz")
    assert model_bytes(model) == (tmp_path / "model.npz").read_bytes()
    for given in (TRIALS, trials):
        distances = model.distances(given, groups=split.tests)
        np.testing.assert_array_equal(distances.argmin(axis=1), result.predicted)
        assert set(np.flatnonzero(model.has_learnt(given))) == TRAINING


def test_test_trials_reach_the_model_only_when_asked():
    study = analysed(GRIDS["whitened"])
    volts = TRIALS.volts.copy()
    volts[np.concatenate(SPLIT.tests)] *= -3
    altered = br.fit_model(replace(TRIALS, volts=volts), *study[1:])
    assert model_bytes(altered) == model_bytes(br.fit_model(*study))
    assert br.fit_model(*study, all_trials=True).has_learnt(TRIALS).all()


def test_the_grid_that_held_out_best_gives_the_model():
    trials, split, result = analysed([GRIDS["sensor"], GRIDS["whitened"]])
    for rates, sensor in (((0.6, 0.9), "whitened"), ((0.9, 0.6), "C3")):
        by_grid = [
            replace(grid, held_out=replace(grid.held_out, rate=rate))
            for grid, rate in zip(result.by_grid, rates, strict=True)
        ]
        assert br.fit_model(trials, split, replace(result, by_grid=by_grid)).recipe.sensor == sensor


def recorded(rate_hz, epoch_s, channels):
    """The same smooth trials, however they are sampled."""
    seconds = np.arange(*(round(s * rate_hz) for s in epoch_s)) / rate_hz
    sines = np.sin(2 * np.pi * np.linspace(1, 20, 40)[:, None] * seconds + np.arange(40)[:, None])
    rng = np.random.default_rng(0)
    sizes = rng.normal(size=(len(TRIALS), 3, 40)) + rng.normal(size=(5, 3, 40))[np.arange(105) % 5]
    volts = 1e-6 * (sizes @ sines)[:, list(channels.values())] + 0.01
    return br.Trials(
        volts, TRIALS.labels, channels=list(channels), rate_hz=rate_hz, start_s=epoch_s[0]
    )


@pytest.mark.parametrize("rate_hz", [100, 128, 250, 80])
@pytest.mark.parametrize("name", ["pair, sharp", "whitened"])
def test_other_spellings_orders_epochs_and_rates_give_the_same_distances(name, rate_hz):
    own = recorded(100, (-0.2, 1), {"C3": 0, "C4": 1, "T6": 2})
    other = recorded(rate_hz, (-0.5, 1.5), {"EEG P8-REF": 2, "Oz": 0, "c4": 1, "C3.": 0})
    model = br.fit_model(*analysed(GRIDS[name], own))
    np.testing.assert_allclose(model.distances(other), model.distances(own), rtol=0.05)


@pytest.mark.parametrize(
    ("rate_hz", "epoch_s", "channels", "cause"),
    [
        (100, (-0.2, 1), {"C4": 1}, "uses 'T6'"),
        (100, (0, 1), {"C4": 1, "T6": 2}, "needs -0.2 to 1 s"),
        (16, (-0.25, 1), {"C4": 1, "T6": 2}, "16 Hz is too low"),
    ],
)
def test_trials_that_cannot_be_matched_are_refused(rate_hz, epoch_s, channels, cause):
    model = br.fit_model(*analysed(GRIDS["pair, sharp"]))
    with pytest.raises(br.BrainrecError, match=cause):
        model.distances(recorded(rate_hz, epoch_s, channels))


def test_files_that_are_no_models_are_refused(tmp_path):
    whole = model_bytes(br.fit_model(*analysed(GRIDS["whitened"])))
    flipped = bytearray(whole)
    flipped[whole.index(b"prototypes.npy") + 400] ^= 1
    for content in (b"", b"text", whole[:-500], flipped):
        (tmp_path / "bad.npz").write_bytes(content)
        with pytest.raises(br.BrainrecError, match=r"bad\.npz is not a brainrec model"):
            br.load_model(tmp_path / "bad.npz")
    np.savez(tmp_path / "pickled.npz", model=np.array({}))
    with pytest.raises(br.BrainrecError, match="not a brainrec model"):
        br.load_model(tmp_path / "pickled.npz")
    np.savez(tmp_path / "newer.npz", model=json.dumps({"format": 3, "brainrec": "9.0"}))
    with pytest.raises(br.BrainrecError, match=r"format 3, from brainrec 9\.0"):
        br.load_model(tmp_path / "newer.npz")
    with pytest.raises(br.BrainrecError, match=r"holds the models .*newer"):
        br.load_model(tmp_path)


def test_each_fold_has_its_patterns_even_where_a_sensor_won():
    trials, split = random_study(folds=2, signal=3)
    trials = replace(trials, subjects=np.repeat(["ann", "bo"], len(trials) // 2))
    study = analysed([GRIDS["sensor"], whitened_grid(100, trials.epoch_s)], trials, split)
    assert study[2].best.sensor == "C3"
    found = br.scalp_patterns(*study)
    assert [(each.subject, each.values.shape) for each in found] == [
        ("ann", (3, 3)),
        ("bo", (3, 3)),
    ]
    assert br.scalp_patterns(*analysed(GRIDS["sensor"])) == []


@pytest.mark.parametrize(
    ("rate_hz", "epoch_s", "expected"),
    [(1000, (-0.2, 3), (40, 0, 3)), (51, (0.1, 1), (25, 0.1, 1)), (100, (-1, 0), (40, -1, 0))],
)
def test_the_default_recipe_fits_the_recording(rate_hz, epoch_s, expected):
    recipe = whitened_grid(rate_hz, epoch_s).recipe(0)
    assert (recipe.width_hz, recipe.start_s, recipe.end_s) == expected


def test_reading_options_keep_nothing_of_the_old_recordings(tmp_path):
    (table := tmp_path / "labels.csv").write_text("code,label\n1,cat\n2,dog\n")
    options = {"labels": str(table), "events": "a.tsv", "reference": "average", "unit": None}
    assert portable_reading(options | {"epoch_s": (0, 1)}, ["C3", "C4"]) == {
        "labels": {"1": "cat", "2": "dog"},
        "reference": ["C3", "C4"],
    }
    for events in ("Status", "{stem}_events.tsv"):
        assert portable_reading({"events": events}, []) == {"events": events}


@pytest.mark.parametrize("name", ["sensor", "whitened"])
def test_a_model_knows_its_trials_under_another_reference(name):
    model = br.fit_model(*analysed(GRIDS[name]))
    again = replace(TRIALS, volts=TRIALS.volts - TRIALS.volts[:, 2:] / 2)
    assert set(np.flatnonzero(model.has_learnt(again))) == TRAINING


def test_a_model_knows_its_trials_by_its_one_channel():
    model = br.fit_model(*analysed(GRIDS["sensor"]))
    alone = replace(TRIALS, volts=TRIALS.volts[:, :1], channels=["C3"], kinds=())
    assert set(np.flatnonzero(model.has_learnt(alone))) == TRAINING


@pytest.mark.parametrize("name", ["sensor", "whitened"])
@pytest.mark.parametrize("fault", ["not finite", "short", "flattened"])
def test_a_model_with_a_spoilt_array_is_refused(name, fault, tmp_path):
    br.save_model(br.fit_model(*analysed(GRIDS[name])), path := tmp_path / "model.npz")
    with np.load(path) as file:
        stored = dict(file)
    used = ["prototypes", "compared", "whitened.gains", "noise.whiteners", "signatures.waves"]
    for key in set(used) & set(stored):
        array = stored[key]
        spoilt = {"not finite": array * np.nan, "short": array[:, :-1], "flattened": array.ravel()}
        np.savez(path, **stored | {key: spoilt[fault]})
        with pytest.raises(br.BrainrecError, match="damaged"):
            br.load_model(path)

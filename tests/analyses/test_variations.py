"""On simulated studies planted for it, each variation does what it is for, and no more."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

import brainrec as br

SEEDS = range(5)
SMALL = br.Simulation(classes=24, trials=10, channels=("C4", "T6"), rate_hz=50, epoch_s=(-0.2, 2))
BLINKS = replace(
    SMALL, channels=("Fp1",), place="Fp1", trials=24, signal=0.45, blink=40, blinks_per_minute=20
)
WORDS = replace(
    SMALL,
    content="words",
    lag_s=0.2,
    word_fraction=0.4,
    signal=0.8,
    word_response=0,
    end_response=0,
    epoch_s=(-0.2, 3),
    trials=20,
    classes=48,
)
# With parts of a subject's own added in, a sine could cancel by the luck of their phases.
SINES = replace(
    SMALL, content="sines", window_s=(0, 2), signal=1.5, shared_subjects=1, shared_conditions=1
)

BAND = {"low_hz": [1], "width_hz": [8]}
WINDOW = {"start_s": [0.1], "end_s": [1.3]}
PLAIN = br.Grid(sensors=["Fp1"], **BAND, **WINDOW)
CENSORED = replace(PLAIN, max_sd=[1, 1.5, 2])
TIMING = br.Grid(sensors=["C4-T6"], **BAND, lag_s=[0, 0.1, 0.2, 0.3, 0.4], word_fraction=[0.4])
SUPERPOSED = br.Grid(sensors=["C4-T6"], sines=range(1, 10), start_s=[0], end_s=[2])


def analyse(study, grid, seed, permutations=0):
    trials = br.simulate_trials(replace(study, seed=seed))
    split = br.within_subject(trials, seed=seed)
    return br.analyze(trials, split, grid, permutations=permutations, seed=seed, jobs=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_censoring_beats_the_plain_mean_under_blinks(seed):
    plain, censored = (analyse(BLINKS, grid, seed) for grid in (PLAIN, CENSORED))
    assert censored.held_out.rate > plain.held_out.rate + 0.15


def test_censoring_gains_nothing_without_blinks():
    study = replace(BLINKS, blink=0, signal=0.35)
    plain, censored = (
        np.mean([analyse(study, grid, seed).held_out.rate for seed in SEEDS])
        for grid in (PLAIN, CENSORED)
    )
    assert censored <= plain < 0.95


@pytest.mark.parametrize("lag_s", [0.1, 0.3])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_timing_model_finds_the_planted_lag(seed, lag_s):
    result = analyse(replace(WORDS, lag_s=lag_s), TIMING, seed)
    assert (result.best.lag_s, result.best.tied) == (lag_s, 1)


@pytest.mark.parametrize(
    ("planted", "status"),
    [({"signal": 0, "word_response": 2}, "failed"), ({"signal": 1, "word_response": 2}, "passed")],
    ids=["timing alone", "content too"],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_word_onset_control_tells_content_from_timing_alone(seed, planted, status):
    trials = br.simulate_trials(replace(WORDS, word_fraction=1, seed=seed, **planted))
    split, grid = br.within_subject(trials), replace(TIMING, word_fraction=[0.4, 1])
    options = {"permutations": 199, "jobs": 1}
    assert br.analyze(trials, split, grid, **options).permutation.p_value <= 0.01
    assert br.word_onset_control(trials, split, grid, **options).status == status


@pytest.mark.parametrize("sines_hz", [(3, 5, 8), (2, 6.5)])
@pytest.mark.parametrize("seed", SEEDS)
def test_superposition_finds_the_planted_frequencies(seed, sines_hz):
    study, count = replace(SINES, sines_hz=sines_hz), len(sines_hz)
    told_how_many = analyse(study, replace(SUPERPOSED, sines=[count]), seed)
    assert set(told_how_many.fits.best.sines_hz) == set(sines_hz)
    # A search may settle for fewer sines than were planted, if they recognise as well.
    searched = analyse(study, SUPERPOSED, seed)
    assert set(searched.fits.best.sines_hz[:count]) <= set(sines_hz)
    assert searched.held_out.rate > 0.8


@pytest.mark.parametrize(
    ("study", "grid"),
    [
        (BLINKS, CENSORED),
        (WORDS, replace(TIMING, word_fraction=[0.25, 0.5, 1])),
        (SINES, SUPERPOSED),
        (WORDS, replace(TIMING, max_sd=[1, 2], low_hz=(), width_hz=(), sines=[3, 6])),
    ],
    ids=["censoring", "word timing", "superposition", "all three"],
)
def test_with_no_signal_each_stays_calibrated(study, grid):
    null = replace(study, signal=0, classes=12, trials=6)
    results = [analyse(null, grid, seed, permutations=199) for seed in range(80)]
    significant = sum(result.permutation.p_value <= 0.05 for result in results)
    assert significant <= binom.ppf(0.99, len(results), 0.05)
    assert np.mean([result.held_out.rate for result in results]) == pytest.approx(1 / 12, abs=0.02)

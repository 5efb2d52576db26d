from dataclasses import replace

import numpy as np
import pytest

import brainrec as br
from tests.orders import labelled, shuffled

TIMES_S = np.arange(-10, 50) / 50
GRID = br.Grid(sensors=["Fz", "Cz"], low_hz=[1, 4], width_hz=[6, 15], start_s=[0], end_s=[0.8])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_noisier_class_is_scaled_like_the_other(rng):
    labels = shuffled(rng, 2, [90, 30])
    trials = labelled(labels)
    assert not br.cross_validated(trials).adjustments
    trials = replace(trials, volts=trials.volts * (1 + labels)[:, None, None])
    sizes = br.cross_validated(trials).applied_to(trials).volts.std(axis=2).ravel()
    assert sizes[labels == 1].mean() == pytest.approx(sizes[labels == 0].mean(), rel=0.03)


def test_scaling_carries_nothing_from_one_folds_trials_into_another(rng):
    labels = shuffled(rng, 2, [90, 30])
    trials = labelled(labels)
    trials = replace(trials, volts=trials.volts * (1 + labels)[:, None, None])
    split = br.cross_validated(trials)
    train, tests = (np.concatenate(side) for side in (split.folds[0].train, split.folds[0].tests))
    changed = trials.volts.copy()
    changed[tests] += np.hanning(10)
    one, other = (split.applied_to(each).volts for each in (trials, replace(trials, volts=changed)))
    assert split.adjustments
    assert np.array_equal(one[train], other[train])


def test_blinks_that_fall_at_random_are_no_difference_in_noise(rng):
    trials = labelled(shuffled(rng, 24, 12))
    blinks = 30 * (rng.random((288, 1, 1)) < 0.2) * np.hanning(10)
    assert not br.cross_validated(replace(trials, volts=trials.volts + blinks)).adjustments


def with_alpha(rng, size):
    """At Cz alone, in one class, and at any phase."""
    labels = shuffled(rng, 2, 50)
    volts = rng.normal(size=(100, 2, len(TIMES_S)))
    alpha = np.sin(2 * np.pi * (rng.normal(10, 0.5, (100, 1)) * TIMES_S + rng.random((100, 1))))
    volts[:, 1] += size * labels[:, None] * alpha
    return br.Trials(1e-5 * volts, labels, channels=["Fz", "Cz"], rate_hz=50, start_s=-0.2)


def test_the_search_does_not_recognise_a_class_by_its_alpha(rng):
    leads = []
    for _ in range(30):
        trials = with_alpha(rng, 3)
        split = br.within_subject(trials)
        both = (br.analyze(trials, s, GRID, permutations=0) for s in (split, split.unadjusted()))
        leads.append([result.held_out.rate - 0.5 for result in both])
    careful, careless = np.mean(leads, axis=0)
    assert abs(careful) < 0.04 < 0.08 < careless


def test_like_noise_is_left_as_it_is(rng):
    assert sum(bool(br.within_subject(with_alpha(rng, 0)).adjustments) for _ in range(30)) <= 1


@pytest.mark.parametrize("changed", ["the test trials", "what follows onset"])
def test_levelling_carries_nothing_into_prototypes_or_before_onset(rng, changed):
    trials = with_alpha(rng, 3)
    split = br.within_subject(trials)
    split = replace(split, adjustments=split.adjustments[-1:])
    assert split.adjustments[0].bands["Cz"][2]
    touched = np.zeros(trials.volts.shape, bool)
    if changed == "the test trials":
        touched[np.concatenate(split.tests)] = True
    else:
        touched[..., TIMES_S >= 0] = True
    volts = trials.volts + touched * rng.normal(0, 1e-5, touched.shape)
    one, other = (split.applied_to(each).volts for each in (trials, replace(trials, volts=volts)))
    assert np.array_equal(one[~touched], other[~touched])

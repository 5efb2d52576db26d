from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

import brainrec as br
from brainrec.analyses.analyze import analysis_of
from brainrec.analyses.engine import CONFIRMATION
from scripts.calibrate.__main__ import experiment
from scripts.calibrate.designs import DESIGNS, GRID
from tests.studies import random_study


def test_only_untouched_test_samples_are_counted_and_relabelled():
    trials, split = random_study(classes=8, tests_per_class=1, signal=9)
    analysis = analysis_of(trials, split, replace(GRID, sensors=["C3"]), permutations=99, seed=0)
    leaders = analysis.count(jobs=1).overall
    untouched = ~analysis.engine._sets[CONFIRMATION]
    leaders.predicted[CONFIRMATION] = np.where(untouched, split.test_labels, -1)
    found = analysis.engine.confirmation(analysis.searches, leaders)
    assert (found.correct, found.tests, found.p_value) == (4, 4, 1 / 24)
    assert (found.low, found.high) == pytest.approx(binomtest(4, 4).proportion_ci())


def test_a_frozen_recipe_is_confirmed_on_every_test_sample():
    new_study = experiment(DESIGNS[0], 0, 1.5)
    trials, later = new_study(0), new_study(1)
    chosen = br.analyze(trials, br.within_subject(trials), GRID, permutations=0, jobs=1)
    assert chosen.confirmation.tests < chosen.tests
    assert chosen.confirmation.p_value is None
    frozen = br.analyze(later, br.within_subject(later), chosen.best.recipe.grid(), jobs=1)
    assert frozen.confirmation.rate == frozen.best.rate == pytest.approx(frozen.held_out.rate)
    assert (frozen.confirmation.tests, frozen.confirmation.p_value) == (frozen.tests, 0.001)

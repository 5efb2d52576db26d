from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from brainrec.stats.association import association, mixing


def test_a_full_table_gives_about_pearsons_p():
    labels, context = np.random.default_rng(0).integers([[4], [3]], size=(2, 600))
    table = np.histogram2d(labels, context, bins=(4, 3))[0]
    p_value, _ = association(labels, context, np.zeros(600, int))
    assert p_value == pytest.approx(chi2_contingency(table).pvalue, abs=0.02)


@pytest.mark.parametrize(("classes", "contexts", "strata"), [(2, 2, 1), (24, 24, 1), (5, 8, 4)])
def test_shuffled_labels_are_seldom_associated_however_sparse_the_table(classes, contexts, strata):
    rng = np.random.default_rng(0)
    context, within = rng.integers(contexts, size=120), np.arange(120) % strata
    labels = np.arange(120) % classes
    p, z = np.transpose(
        [association(rng.permutation(labels), context, within) for _ in range(1500)]
    )
    assert 0.02 < np.mean(p < 0.05) < 0.07
    assert np.mean(p < 0.003) < 0.008
    assert z.std() == pytest.approx(1, abs=0.15)


def test_what_the_strata_already_tell_is_no_association():
    labels = np.random.default_rng(0).integers(2, size=200) + 2 * (np.arange(200) // 100)
    halves = np.arange(200) // 100
    assert association(labels, halves, np.zeros(200, int))[0] < 1e-9
    assert association(labels, halves, halves)[0] == 1


def test_mixing_is_the_share_of_unlike_pairs():
    labels = np.random.default_rng(0).integers(3, size=30)
    expected = np.mean([a != b for a, b in combinations(labels, 2)])
    assert mixing(labels, np.zeros(30, int)) == pytest.approx(expected)
    assert mixing(labels, labels) == 0

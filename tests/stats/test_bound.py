import math
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from brainrec.errors import SettingError
from brainrec.stats.permutation import largest_log_moments, log10_bound, relabellings


def every_relabelling(labels, strata, units):
    """Permute the labels of units within strata, with repeats."""
    label_of = dict(zip(zip(strata, units, strict=True), labels, strict=True))
    groups = [[key for key in label_of if key[0] == stratum] for stratum in set(strata)]
    rows = []
    for orders in product(*map(permutations, groups)):
        source = dict(zip(sum(groups, []), sum(orders, ()), strict=True))  # noqa: RUF017
        rows.append([label_of[source[key]] for key in zip(strata, units, strict=True)])
    return np.array(rows)


def largest_tails(relabelled, classes):
    """P(correct >= k) for each k, under the predictions that make it largest."""
    tests = relabelled.shape[1]
    predictions = np.array(list(product(range(classes), repeat=tests)))
    counts = (predictions[:, None] == relabelled[None]).sum(axis=2)
    return [(counts >= k).mean(axis=1).max() for k in range(tests + 1)]


samples = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from([0, 0, 5]), st.integers(0, 1)),
    min_size=1,
    max_size=6,
)


@pytest.mark.parametrize("scheme", ["free", "stratified", "classes", "together"])
@settings(max_examples=80)
@given(samples)
def test_no_predictions_at_all_can_beat_the_bound(scheme, samples):
    labels, strata, copies = map(np.array, zip(*samples, strict=True))
    strata = strata * (scheme != "free")
    together = 100 * strata + 10 * labels + copies if scheme == "together" else None
    units = {"classes": labels, "together": together}.get(scheme, np.arange(len(labels)))
    tails = largest_tails(every_relabelling(labels, strata, units), 3)
    for correct, tail in enumerate(tails):
        bound = log10_bound(correct, 1, labels, strata, scheme == "classes", together=together)
        assert tail <= 10**bound <= 1


@settings(max_examples=60)
@given(
    st.sampled_from([(7, 1, 1), (4, 2, 1), (2, 6, 1), (3, 1, 4), (2, 2, 3), (3, 3, 1)]),
    st.booleans(),
    st.integers(1, 6),
    st.integers(0, 10**6),
)
def test_never_below_the_enumerated_p_of_a_search(design, whole_classes, recipes, seed):
    classes, each, subjects = design
    labels = np.tile(np.repeat(np.arange(classes), each), subjects)
    strata = np.repeat(np.arange(subjects), classes * each)
    rng = np.random.default_rng(seed)
    null = relabellings(labels, strata, whole_classes=whole_classes, count=9999, rng=rng)
    assert null.exhaustive
    # Recipes that each fit some relabelling well come nearest to the bound. -1 is a tie.
    predicted = rng.choice(null.labels, recipes)
    predicted = np.where(rng.random(predicted.shape) < 0.1, rng.integers(-1, classes), predicted)
    best = (null.labels[:, None] == predicted).sum(axis=2).max(axis=1)
    for correct in range(len(labels) + 1):
        bound = log10_bound(correct, recipes, labels, strata, whole_classes)
        assert (best >= correct).mean() <= 10**bound


def test_one_sample_a_class_gives_r_over_k_factorial():
    bound = log10_bound(93, 10**7, np.arange(100), np.zeros(100, int), False)
    assert bound == pytest.approx(7 - math.log10(math.factorial(93)))
    assert bound < -137


@pytest.mark.parametrize(
    ("whole_classes", "ways"), [(False, math.factorial(24) // 6**8), (True, math.factorial(8))]
)
def test_exact_for_a_perfect_score(whole_classes, ways):
    bound = log10_bound(24, 1, np.arange(24) % 8, np.zeros(24, int), whole_classes)
    assert 10**bound == pytest.approx(1 / ways, rel=1e-6, abs=0)


def test_the_moments_are_those_of_the_worst_predictions():
    labels = np.array([0, 0, 1, 1, 2, 2])
    relabelled = np.array(list(permutations(labels)))
    counts = (relabelled == labels).sum(axis=1)
    moments = [np.mean([math.comb(count, j) for count in counts]) for j in range(7)]
    assert np.exp(largest_log_moments([[2, 2, 2]])) == pytest.approx(moments)


@pytest.mark.parametrize(("first", "second"), [(50, 50), (100, 20), (2000, 2000)])
def test_two_large_classes_against_the_hypergeometric(first, second):
    tests = first + second
    labels, said_first = np.repeat([0, 1], [first, second]), np.arange(tests + 1)
    for correct in (int(0.56 * tests), int(0.7 * tests), int(0.9 * tests)):
        # With h hits in the first class, the count is 2 h + second - said_first.
        hits = np.ceil((correct - second + said_first) / 2)
        exact = stats.hypergeom.sf(hits - 1, tests, first, said_first).max()
        assert exact <= 10 ** log10_bound(correct, 1, labels, np.zeros(tests, int), False)


def test_labels_and_strata_may_be_names():
    assert 10 ** log10_bound(6, 1, list("aabbcc"), ["s1"] * 6, False) == pytest.approx(1 / 90)


@pytest.mark.parametrize(
    "arguments", [(3, 1, [0, 1], [0, 0]), (1, 0, [0, 1], [0, 0]), (1, 1, [0, 1], [0])]
)
def test_impossible_counts_are_refused(arguments):
    with pytest.raises(SettingError):
        log10_bound(*arguments, False)

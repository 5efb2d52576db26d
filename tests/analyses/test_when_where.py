"""Time courses, searchlights and distances: against slow twins, and on planted effects."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brainrec as br
from brainrec.analyses import when_where
from brainrec.analyses.engine import NULL_STREAM
from brainrec.data.prepare import prepare
from brainrec.data.snapshots import Snapshots
from brainrec.errors import SettingError
from tests import naive_maps as naive

CAP = ["Fp1", "Fp2", "F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4", "O1", "O2"]
DRAWS = 3


def noise(labels, seed=0, *, channels=CAP[4:9], length=8, rate_hz=20, start_s=-0.1, **columns):
    rng = np.random.default_rng(seed)
    white = rng.normal(size=(len(labels), len(channels), length))
    volts = white + rng.normal(size=white.shape[:2])[..., None] + 0.7 * white[:, :1]
    return br.Trials(
        1e-5 * volts, labels, channels=channels, rate_hz=rate_hz, start_s=start_s, **columns
    )


def shuffled(counts, seed=0):
    return np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))


def planted(trials, window_s, sizes=(0, 3), channels=slice(2, 3)):
    """Each class has its own size of step on those channels."""
    times_s = trials.start_s + np.arange(trials.volts.shape[2]) / trials.rate_hz + 1e-9
    inside = (window_s[0] <= times_s) & (times_s < window_s[1])
    volts = trials.volts.copy()
    volts[:, channels] += 1e-5 * np.take(sizes, trials.labels.astype(int))[:, None, None] * inside
    return replace(trials, volts=volts)


def no_repeats(count, seed=0):
    return np.cumsum(np.random.default_rng(seed).integers(1, 3, count)) % 3


def design(name):
    labels, columns, split = shuffled([14, 9, 20]), {}, br.cross_validated
    if name == "no repeats":
        labels = no_repeats(90)
    elif name == "blocks":
        labels = shuffled([10, 10]).repeat(4)
    elif name == "subjects":
        labels, columns = np.arange(36) % 3, {"subjects": np.arange(36) // 3, "ordered": False}
    elif name == "hold-out":
        labels, split = shuffled([20, 20, 20]), br.within_subject
    elif name == "fast":
        columns = {"rate_hz": 300, "length": 20, "start_s": -0.0234}
    elif name == "from onset":
        columns = {"start_s": 0}
    trials = planted(noise(labels, **columns), (0.02, 0.2), (0, 1, 2))
    return trials, split(trials)


def relabel(labels, strata):
    rng = np.random.default_rng([0, NULL_STREAM])
    return br.Relabelling(strata=strata).draw(labels, DRAWS, rng).labels


def twin_waves(trials, split):
    volts, rows = split.applied_to(trials).volts, np.unique(split.used_trials)
    assert len(rows) == len(trials)
    return naive.snapshots(volts, trials.rate_hz, trials.start_s)


def assert_as_refitted(found, trials, split, points):
    """`points` has the channels and the pairs of times of each, in order."""
    waves = naive.limited(twin_waves(trials, split)[0])
    expected = np.array([naive.statistics(waves, split, *point, relabel) for point in points]).T
    np.testing.assert_allclose(found.statistics.ravel(), expected[0], atol=2e-3)
    np.testing.assert_allclose(found.null.reshape(DRAWS, -1), expected[1:], atol=2e-3)
    reached = (expected[1:].max(axis=1)[:, None] >= expected[0]).sum(axis=0)
    reached = reached.reshape(found.p_values.shape)
    np.testing.assert_allclose(found.p_values, (1 + np.maximum(reached, reached.T)) / (1 + DRAWS))
    if hasattr(found, "rates"):
        rates = [naive.rate(waves, split, *point) for point in points]
        np.testing.assert_allclose(found.rates.ravel(), rates)


@pytest.mark.parametrize(
    "name", ["unequal", "no repeats", "blocks", "subjects", "hold-out", "fast"]
)
def test_the_time_course_equals_a_refit(name):
    trials, split = design(name)
    course = br.time_course(trials, split, permutations=DRAWS)
    np.testing.assert_allclose(course.times_s, twin_waves(trials, split)[1], atol=1e-9)
    points = [(slice(None), [(t, t)]) for t in range(len(course.times_s))]
    assert_as_refitted(course, trials, split, points)


def test_generalisation_equals_a_refit_however_it_is_cut(monkeypatch):
    trials, split = design("unequal")
    monkeypatch.setattr(when_where, "VALUES_AT_ONCE", 400)
    found = br.time_course(trials, split, generalize=True, permutations=DRAWS, jobs=2)
    assert found.rates.shape == found.p_values.shape == (8, 8)
    assert_as_refitted(found, trials, split, [(slice(None), [at]) for at in np.ndindex(8, 8)])


def test_the_searchlight_equals_a_refit():
    trials, split = design("no repeats")
    found = br.searchlight(trials, split, window_s=(0.05, 0.2), permutations=DRAWS)
    assert found.channels == trials.channels
    assert dict(zip(found.channels, found.neighbours, strict=True))["C3"] == ("Cz", "P3")
    points = [
        ([trials.channels.index(name) for name in (centre, *others)], [(3, 3), (4, 4), (5, 5)])
        for centre, others in zip(found.channels, found.neighbours, strict=True)
    ]
    assert_as_refitted(found, trials, split, points)


@pytest.mark.parametrize("name", ["unequal", "subjects", "hold-out"])
def test_distances_equal_a_refit(name):
    trials, split = design(name)
    found = br.distances(trials, split, permutations=DRAWS)
    expected = naive.distances(twin_waves(trials, split)[0], split)
    np.testing.assert_allclose(found.by_time, expected, atol=1e-4)
    np.testing.assert_allclose(found.overall, expected[2:].mean(axis=0), atol=1e-4)
    assert_as_refitted(found, trials, split, [(slice(None), [(t, t)]) for t in range(8)])
    whole = [(slice(None), [(t, t) for t in range(2, 8)])]
    assert_as_refitted(found.overall_test, trials, split, whole)


def test_each_subject_has_a_classifier_of_its_own():
    people = [planted(noise(shuffled([15, 15], k), k), (0, 1), channels=[k]) for k in range(2)]
    both = replace(
        people[0],
        volts=np.concatenate([people[0].volts, 5 * people[1].volts]),
        labels=np.concatenate([each.labels for each in people]),
        subjects=np.repeat([0, 1], 30),
    )
    assert br.time_course(both).rates[2:].min() > 0.75
    variances = [1 / np.trace(each) for each in br.distances(both, permutations=0).precisions]
    assert 15 < variances[1] / variances[0] < 40


def graded(seed=0, classes=5):
    trials = planted(
        noise(shuffled([20] * classes, seed), seed), (0.1, 0.2), 2 * np.arange(classes)
    )
    return br.distances(trials, permutations=99)


def test_distances_are_rsatoolboxs_under_the_same_covariance():
    rsatoolbox = pytest.importorskip("rsatoolbox")
    trials = noise(shuffled([20] * 4))
    trials = replace(trials, volts=trials.volts - trials.volts[..., :2].mean(2, keepdims=True))
    split, folds = br.cross_validated(trials), np.zeros(80, int)
    for number, fold in enumerate(split.folds):
        folds[np.concatenate(fold.tests)] = number
    found = br.distances(trials, split, permutations=0)
    exported = found.to_rsatoolbox()
    assert exported.pattern_descriptors["class"] == list(found.classes)
    assert exported.rdm_descriptors["time"] == found.times_s.tolist()
    for t in range(8):
        described = {"class": trials.labels, "fold": folds}
        data = rsatoolbox.data.Dataset(trials.volts[..., t], obs_descriptors=described)
        theirs = rsatoolbox.rdm.calc_rdm(data, "crossnobis", "class", found.precisions[0], "fold")
        np.testing.assert_allclose(exported[t].get_matrices(), theirs.get_matrices(), atol=1e-5)
    np.testing.assert_allclose(found.to_rsatoolbox(overall=True).get_matrices()[0], found.overall)


def test_agreement_equals_every_relabelling_of_the_classes():
    found, features = graded(), {k: [k, k % 2 / 3] for k in range(5)}
    model = np.linalg.norm(np.array([*features.values()])[:, None] - [*features.values()], axis=2)
    every = np.array(
        [
            [naive.agreement(at, model.round(9), order) for at in (*found.by_time, found.overall)]
            for order in permutations(range(5))
        ]
    ).round(6)
    agreement = br.model_agreement(found, features)
    np.testing.assert_allclose([*agreement.correlations, agreement.overall], every[0], atol=1e-5)
    expected = (every[:, :-1].max(axis=1)[:, None] >= every[0, :-1]).mean(axis=0)
    np.testing.assert_allclose(agreement.p_values, expected)
    assert agreement.overall_p == pytest.approx(np.mean(every[:, -1] >= every[0, -1]))
    assert agreement.overall_p < 0.05

    order = [3, 1, 4, 0, 2]
    table = pd.DataFrame(model, columns=list("01234")).iloc[order, ::-1]
    as_matrix = br.model_agreement(found, model[np.ix_(order, order)], classes=order)
    assert as_matrix.overall == br.model_agreement(found, table).overall == agreement.overall


def test_classes_in_runs_of_their_own_are_relabelled_within_them():
    labels = np.r_[shuffled([12] * 4), 4 + shuffled([12] * 4, 1)]
    trials = planted(noise(labels, runs=labels // 4), (0, 1), [0] * 4 + [3] * 4)
    found = br.distances(trials, permutations=0)
    assert br.model_agreement(found, {k: k // 4 for k in range(8)}).overall_p == 1


@pytest.mark.parametrize(
    ("model", "classes", "message"),
    [
        (np.ones((5, 5)), None, "Give classes="),
        ({k: k for k in range(4)}, None, "'4'"),
        ({k: [1] * (k + 1) for k in range(5)}, None, "as many for each"),
        (np.ones((5, 2)), range(5), "square"),
        (np.triu(np.ones((5, 5)), 1), range(5), "not symmetric"),
        (np.eye(5), range(5), "similarities"),
        (1 - np.eye(5), range(5), "equally far"),
        (dict.fromkeys(range(5), np.nan), None, "missing"),
    ],
)
def test_a_faulty_model_is_refused(model, classes, message):
    with pytest.raises(SettingError, match=message):
        br.model_agreement(graded(), model, classes=classes)


@pytest.mark.parametrize(("rate_hz", "start_s"), [(100, -0.2), (500, -0.2), (100, 0)])
def test_a_planted_effect_is_found_when_it_was_planted(rate_hz, start_s):
    trials = noise(shuffled([40, 40]), length=rate_hz // 2, rate_hz=rate_hz, start_s=start_s)
    trials = planted(trials, (0.1, 0.2), (0, 30))
    course = br.time_course(trials)
    assert len(course.times_s) <= 64
    times_s = course.times_s[course.p_values <= 0.01]
    assert times_s.min() == pytest.approx(0.104, abs=0.005)
    assert times_s.max() == pytest.approx(0.195, abs=0.006)


@pytest.mark.parametrize("factor", [1, 4])
def test_a_step_at_onset_never_reaches_before_it(factor):
    quiet = noise(shuffled([40, 40]), length=160, rate_hz=400, start_s=-0.2)
    trials = prepare(planted(quiet, (0, 1), (0, 50), slice(None)), [factor])
    found = br.time_course(trials, generalize=True, permutations=199)
    before = found.times_s < 0
    assert found.significant[np.ix_(~before, ~before)].all()
    assert not (found.significant[:, before].any() or found.significant[before].any())
    rows, unplanted = np.arange(80), Snapshots(prepare(quiet, [factor]))
    np.testing.assert_array_equal(Snapshots(trials).of(rows)[before], unplanted.of(rows)[before])


def test_a_planted_effect_is_found_where_it_was_planted():
    trials = planted(noise(shuffled([40, 40]), channels=CAP), (0, 1), channels=[CAP.index("O1")])
    found = br.searchlight(trials)
    table = found.table().set_index("channel")
    assert set(table.index[table.p_value <= 0.01]) == {"O1", *table.neighbours["O1"].split()}
    assert 2 <= len(table.neighbours["O1"].split()) <= 4


@pytest.mark.parametrize("hazard", ["carry-over", "noisier class"])
def test_what_is_no_response_to_the_class_is_seldom_significant(hazard):
    found = []
    for seed in range(60):
        if hazard == "carry-over":
            trials = noise(labels := no_repeats(120, seed), seed)
            tails = np.random.default_rng([seed, 1]).normal(size=(3, 5, 8))
            volts = trials.volts + 2e-5 * tails[np.roll(labels, 1)]
        else:
            trials = noise(labels := shuffled([80, 20], seed), seed)
            volts = trials.volts * (1 + 2 * labels * (np.arange(8) == 5)[:, None]).T[:, None]
        found.append(br.time_course(replace(trials, volts=volts), permutations=99, jobs=1))
    assert sum(each.significant.any() for each in found) <= 7
    if hazard == "carry-over":
        assert np.mean([each.rates - each.chance for each in found]) == pytest.approx(0, abs=0.01)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-8, 3), st.floats(-0.1, 0.1))
def test_units_and_offsets_change_nothing(exponent, offset):
    trials, split = design("unequal")
    changed = replace(trials, volts=(trials.volts + offset) * 10**exponent)
    ours, theirs = (br.time_course(each, split, permutations=19) for each in (trials, changed))
    np.testing.assert_allclose(ours.statistics, theirs.statistics, atol=2e-3)


def test_a_group_finds_what_its_subjects_are_too_weak_for():
    people = [planted(noise(shuffled([25, 25], k), k), (0.1, 0.2), (0, 0.9)) for k in range(12)]
    courses = [br.time_course(each, permutations=199) for each in people]
    assert sum(each.significant[4:6].all() for each in courses) <= 3
    group = br.group_map(courses)
    assert np.flatnonzero(group.significant).tolist() == [4, 5]
    np.testing.assert_allclose(group.rates, np.mean([each.rates for each in courses], axis=0))
    sums, null = (sum(getattr(each, name) for each in courses) for name in ("statistics", "null"))
    np.testing.assert_allclose(group.p_values, (1 + (null.max(1)[:, None] >= sums).sum(0)) / 200)

    people[0] = people[0].marked_bad([True, False, False, False, False])
    lights = br.group_map([br.searchlight(each, window_s=(0.1, 0.2)) for each in people])
    assert lights.channels == people[1].channels[1:]
    assert lights.significant[lights.channels.index("Cz")]


def test_a_groups_distances_agree_with_the_model():
    members = [graded(seed) for seed in range(3)]
    group = br.group_map(members)
    np.testing.assert_allclose(group.overall, np.mean([m.overall for m in members], axis=0))
    assert group.overall_p == 0.01
    assert br.model_agreement(group, {k: k for k in range(5)}).overall > 0.9
    assert group.pairs().set_index(["first", "second"]).distance.idxmax() == ("0", "4")


def test_few_relabellings_are_all_listed():
    trials = noise(np.arange(10) % 2, subjects=np.arange(10) // 2, ordered=False)
    course = br.time_course(planted(trials, (0, 1), (0, 30)))
    assert course.permutation.exhaustive
    assert course.p_values.min() >= 1 / 16
    assert "out of reach" in course.permutation.remedy
    assert br.group_map([course, replace(course)]).permutation.permutations == 999


def test_without_permutations_there_are_only_rates():
    trials, split = design("from onset")
    course = br.time_course(trials, split, permutations=0)
    assert course.p_values is None
    assert list(course.table()) == ["time_s", "rate", "chance"]
    np.testing.assert_array_equal(course.rates, br.time_course(trials, split).rates)


def test_wrong_requests_are_refused():
    trials, split = design("unequal")
    course = br.time_course(trials, split, permutations=0)
    refusals = {
        "holds no sample": lambda: br.distances(trials, window_s=(300, 500)),
        "start, end": lambda: br.searchlight(trials, window_s=0.3),
        "where the channels lie": lambda: br.searchlight(replace(trials, channels=list("vwxyz"))),
        "other trials": lambda: br.time_course(noise(shuffled([20, 23], 1)), split),
        "differ in times_s": lambda: br.group_map([course, replace(course, times_s=np.arange(8))]),
        "twice": lambda: br.group_map([course, course]),
        "list of time courses": lambda: br.group_map([course, br.searchlight(trials)]),
        "4 classes": lambda: br.model_agreement(br.distances(trials), {}),
    }
    for message, ask in refusals.items():
        with pytest.raises(SettingError, match=message):
            ask()


def test_the_n400_is_found_when_it_is_known_to_be(shared):
    files = shared / "real/n400/sentence_n400_{subject}-ave.fif"
    trials = br.read_trials(files, epoch_s=(-0.2, 1), labels=["Control", "Violation"])
    course = br.time_course(trials, jobs=1)
    times_s = course.times_s[course.significant]
    assert times_s.min() > 0
    assert ((times_s >= 0.3) & (times_s <= 0.7)).any()


def test_faces_differ_from_houses_by_300_ms(shared):
    runs = [pd.read_csv(path).to_numpy() for path in sorted(shared.glob("real/muse/n170/*.csv"))]
    events = [(k, at) for k, run in enumerate(runs) for at in np.flatnonzero(run[:, -1])]
    events = [(k, at) for k, at in events if 26 <= at < len(runs[k]) - 205]
    trials = br.Trials(
        [1e-6 * runs[k][at - 26 : at + 205, 1:5].T for k, at in events],
        [runs[k][at, -1] for k, at in events],
        channels=["TP9", "AF7", "AF8", "TP10"],
        rate_hz=256,
        start_s=-26 / 256,
        runs=[k for k, _ in events],
        onsets_s=[at / 256 for _, at in events],
    )
    course = br.time_course(trials, jobs=1)
    assert 0.1 < course.times_s[course.significant].min() <= 0.3


@pytest.mark.parametrize("generalize", [False, True])
def test_a_group_joins_time_courses_of_different_rates(generalize):
    labels, options = shuffled([20, 20], 1), {"permutations": 199, "generalize": generalize}
    slow = br.time_course(noise(labels), **options)
    fast = br.time_course(noise(labels, 1, rate_hz=40, length=16), **options)
    alternate = (slice(None, None, 2),) * slow.rates.ndim
    group = br.group_map([fast, slow])
    np.testing.assert_allclose(group.times_s, slow.times_s)
    np.testing.assert_allclose(group.rates, (slow.rates + fast.rates[alternate]) / 2)
    sums = slow.null + fast.null[(..., *alternate)]
    np.testing.assert_allclose(group.null, sums / 2**0.5, atol=1e-5)

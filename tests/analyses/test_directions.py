import pytest

import brainrec as br

GRID = br.Grid(sensors=["C4-T6"], low_hz=[1], width_hz=[4, 8], start_s=[0.1], end_s=[0.7])
STUDY = br.Simulation(
    stimuli="pictures",
    classes=8,
    subjects=3,
    trials=6,
    channels=("C4", "T6"),
    rate_hz=50,
    epoch_s=(-0.2, 1),
    signal=0.5,
)


def test_each_direction_is_its_own_analysis_with_a_corrected_p():
    trials, options = br.simulate_trials(STUDY), {"pool": True, "tests_per_class": 3}
    found = br.both_directions(trials, GRID, "picture", "name", jobs=1, **options)
    assert [(one.prototypes, one.tests) for one in found] == [
        ("picture", "name"),
        ("name", "picture"),
    ]
    for one in found:
        split = br.across_conditions(trials, prototypes=one.prototypes, tests=one.tests, **options)
        assert one.result.tests == 24
        assert (one.result.counts == br.analyze(trials, split, GRID, jobs=1).counts).all()
    lower, higher = sorted(found, key=lambda one: one.result.permutation.p_value)
    assert lower.corrected_p == pytest.approx(2 * lower.result.permutation.p_value)
    assert higher.corrected_p == max(lower.corrected_p, higher.result.permutation.p_value)


def test_without_permutations_there_is_no_p():
    found = br.both_directions(br.simulate_trials(STUDY), GRID, "picture", "name", permutations=0)
    assert [one.corrected_p for one in found] == [None, None]

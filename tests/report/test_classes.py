"""Class averages and pooled answers, against the same numbers got the slow way."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeClassifier

import brainrec as br
from brainrec.analyses import averages as module
from brainrec.analyses.result_parts import Answers
from brainrec.report import panels
from brainrec.report.plot_classes import Classes

CHANNELS = ["C3", "Cz", "C4"]


def study(seed=0, classes=3, samples=60, rate_hz=100, at=2, **columns):
    """Ten rounds, with a wave for each class at one channel. The first fifth is before onset."""
    rng = np.random.default_rng(seed)
    labels = np.concatenate([rng.permutation(classes) for _ in range(10)])
    volts = rng.normal(size=(len(labels), 3, samples))
    volts[:, at] += 2 * rng.normal(size=(classes, samples))[labels]
    start_s = -samples / 5 / rate_hz
    return br.Trials(
        1e-6 * volts, labels, channels=CHANNELS, rate_hz=rate_hz, start_s=start_s, **columns
    )


def analyzed(trials):
    return br.analyze(trials, decoder=br.Whitened(rate_hz="native"), permutations=0, jobs=1)


def slow_average(trials, name, channel):
    waves = trials.volts[trials.labels == name, CHANNELS.index(channel)]
    return np.mean([wave - wave[: len(wave) // 5].mean() for wave in waves], axis=0)


def drawn(result, **options):
    ax = br.plot_averages(result, Figure().add_subplot(), **options)
    return ax.get_ylabel(), [line.get_ydata() for line in ax.lines[1:]]  # The first marks onset.


def test_the_averages_are_the_plain_means_where_the_signal_is():
    trials = study()
    result = analyzed(trials)
    label, waves = drawn(result)
    assert label == "C4 (µV)"
    np.testing.assert_allclose(
        waves, [1e6 * slow_average(trials, k, "C4") for k in "012"], atol=1e-5
    )
    (wave,) = drawn(result, classes=["1"], channel="Cz")[1]
    np.testing.assert_allclose(wave, 1e6 * slow_average(trials, "1", "Cz"), atol=1e-5)
    for options, message in (({"classes": ["3"]}, "no class '3'"), ({"channel": "Oz"}, "at 'Oz'")):
        with pytest.raises(br.BrainrecError, match=message):
            drawn(result, **options)


def test_long_epochs_and_many_classes_are_kept_small(monkeypatch):
    monkeypatch.setattr(module, "MOST_VALUES", 1000)
    trials = study(samples=600)
    averages = analyzed(trials).drawing.averages
    assert averages.channels == ("C4",) and averages.waves.shape == (1, 3, 300)
    expected = slow_average(trials, "0", "C4")
    np.testing.assert_allclose(
        averages.waves[0, 0], (expected[::2] + expected[1::2]) / 2, atol=1e-11
    )
    assert averages.times_s[0] == pytest.approx(-1.195)


def test_a_grand_average_matches_classes_by_name_and_times_by_value():
    first, second = study(0, classes=3), study(1, classes=2, samples=120, rate_hz=200)
    waves = drawn([analyzed(first), analyzed(second)])[1]
    both = (slow_average(first, "1", "C4") + slow_average(second, "1", "C4")[::2]) / 2
    np.testing.assert_allclose(
        waves[1:], 1e6 * np.array([both, slow_average(first, "2", "C4")]), atol=1e-5
    )


def test_meg_is_drawn_in_its_own_units():
    trials = study(kinds=["mag"] * 3)
    trials = replace(trials, volts=1e-7 * trials.volts)
    result = analyzed(trials)
    label, waves = drawn(result)
    assert label == "C4 (fT)" and "fT" in br.plot_trial(result, Figure().add_subplot()).get_ylabel()
    np.testing.assert_allclose(waves[0], 1e15 * slow_average(trials, "0", "C4"), atol=1e-3)


PAIRS = st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 2)), min_size=1, max_size=9)


@given(st.lists(st.tuples(st.permutations("abcde"), PAIRS), min_size=1, max_size=4))
def test_pooled_answers_count_every_pair_of_names(parts):
    expected = Counter(
        (names[true], names[answer] if answer >= 0 else None)
        for names, pairs in parts
        for true, answer in pairs
    )
    pooled = Answers.pooled([Answers.of(names[:3], *np.transpose(pairs)) for names, pairs in parts])
    names = [*pooled.class_names, None]
    assert {(names[true], names[answer]): n for true, answer, n in pooled.cells} == expected


def test_partitions_pool_the_answers_behind_their_rates():
    each = [study(seed) for seed in range(3)]
    trials = br.Trials(
        np.concatenate([one.volts for one in each]),
        np.concatenate([one.labels for one in each]),
        channels=CHANNELS,
        rate_hz=100,
        start_s=-0.12,
        subjects=np.repeat(list("abc"), 30),
    )
    grid = br.Grid(sensors=["Cz", "C4"], low_hz=1, width_hz=19, start_s=0, end_s=0.4)
    found = br.analyze_partitions(trials, grid, new_searches=0, permutations=0, jobs=1)
    true, answer, count = found.answers.cells.T
    assert count[true == answer].sum() == sum(one.correct for one in found.each)
    assert count.sum() == sum(one.test_samples for one in found.each)
    read = Counter(one.recipe.sensor for one in found.each)
    assert found.averages.weights == pytest.approx({name: read[name] / 6 for name in CHANNELS})
    one = br.Grid(sensors="C4", low_hz=1, width_hz=19, start_s=0, end_s=0.4)
    found = br.leave_one_subject_out(trials, one, new_searches=0, permutations=0, jobs=1)
    for own, left_out in zip(each, found.left_out, strict=True):
        expected = slow_average(own, "2", "C4")
        np.testing.assert_allclose(left_out.averages.waves[0, 2], expected, atol=1e-11)


def test_the_averages_caption_says_how_its_channel_was_chosen():
    def caption(decoder):
        result = br.analyze(study(), decoder=decoder, permutations=0)
        return panels._averages(Classes.of(result)).caption

    assert "At C4, where the decoder rests most" in caption(br.Whitened())
    assert "At C3, the first of 3 channels that the decoder reads" in caption(RidgeClassifier())

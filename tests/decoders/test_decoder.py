"""What holds for every decoder: it is blind to test labels, and the engine counts it rightly."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.stats import binom

import brainrec as br
from brainrec.data.prepare import decimation, prepare
from brainrec.splits.split import Exchange
from tests import naive
from tests.orders import rounds
from tests.studies import CHANNELS, random_study


@dataclass(frozen=True)
class Answering(br.Classifier):
    answer: object

    def scores(self, tests):
        return self.answer(tests)


@dataclass(frozen=True, kw_only=True)
class Scripted(br.Decoder):
    """Scores by `answer(tests)`, and shows its training groups to `learn`."""

    answer: object
    learn: object = len

    def fit(self, train, classes):
        self.learn(train)
        return Answering(self.answer)


@dataclass(frozen=True, kw_only=True)
class BestChannel(br.Decoder):
    """Least squares on unfiltered averages, with a recipe for each candidate channel."""

    candidates: tuple = CHANNELS

    @property
    def recipes(self):
        return len(self.candidates)

    def recipe(self, index):
        return br.Recipe(decoder=self.name, sensor=self.candidates[index])

    def select(self, index):
        return replace(self, candidates=(self.candidates[index],))

    def fit(self, train, classes):
        channel = self.candidates[0]
        means = train.mean(channel)
        return Answering(lambda tests: -np.square(tests.mean(channel)[:, None] - means).sum(axis=2))


def nearest_means(trials, fold, channel):
    waves = naive.prepared(trials, 1)[0][:, channel]
    means, tests = (np.array([waves[g].mean(0) for g in side]) for side in (fold.train, fold.tests))
    return naive.classify(means, tests, [range(waves.shape[1])] * len(means))


def numbered(labels):
    """Trials whose last sample is their position, so that a decoder can tell what it was given."""
    volts = 1e-6 * np.random.default_rng(0).normal(size=(len(labels), 1, 10))
    volts[..., :2], volts[:, 0, -1] = 0, 1e-8 * np.arange(len(labels))
    return br.Trials(volts, labels, channels=["Cz"], rate_hz=10, start_s=-0.2)


def positions(volts):
    return np.rint(1e8 * volts[:, 0, -1]).astype(int).tolist()


def test_a_decoder_gets_each_sides_trials_in_order_of_recording():
    trials, seen = numbered(rounds(np.random.default_rng(0), 4, 12)), {}
    split = br.within_subject(trials, tests_per_class="single")

    def answer(tests):
        seen.update(tests=positions(tests.trials()[0]), means=positions(tests.means()))
        return np.zeros((len(tests), 4))

    def learn(train):
        volts, labels = train.trials()
        seen.update(train=positions(volts), labels=[split.classes[k] for k in labels])

    br.predict(trials, split, Scripted(answer=answer, learn=learn))
    assert seen["train"] == sorted(split.train_trials)
    assert seen["labels"] == trials.labels[seen["train"]].tolist()
    assert seen["tests"] == seen["means"] == sorted(np.concatenate(split.tests))


@pytest.mark.parametrize("guess", [lambda k: k // 8, lambda k: k % 4], ids=["blocks", "rounds"])
def test_a_test_samples_place_in_the_list_does_not_betray_its_class(guess):
    trials = numbered(rounds(np.random.default_rng(1), 4, 16))
    decoder = Scripted(answer=lambda tests: np.eye(4)[guess(np.arange(len(tests)))])
    result = br.analyze(trials, br.within_subject(trials), decoder, permutations=199)
    assert result.tests == 32
    assert result.permutation.p_value > 0.05


@pytest.mark.parametrize("decoder", [BestChannel(), br.Whitened()], ids=lambda each: each.name)
def test_no_prediction_depends_on_a_test_label(decoder):
    trials, split = random_study()
    labels = trials.labels.copy()
    labels[np.concatenate(split.tests)] = split.classes[0]
    blind = replace(trials, labels=labels), replace(split, test_labels=split.test_labels[::-1])
    np.testing.assert_array_equal(br.predict(*blind, decoder), br.predict(trials, split, decoder))


@pytest.mark.parametrize("scores", [np.zeros((10, 4)), np.zeros(10), np.full((10, 5), np.nan)])
def test_scores_of_the_wrong_shape_or_with_nan_are_refused(scores):
    with pytest.raises(br.BrainrecError, match=r"Scripted gave scores.*\(10, 5\)"):
        br.predict(*random_study(), Scripted(answer=lambda tests: scores))


def test_a_tie_is_wrong():
    decoder = Scripted(answer=lambda tests: np.ones((len(tests), 5)))
    assert br.analyze(*random_study(), decoder).best.correct == 0


@pytest.mark.parametrize("jobs", [1, 3])
def test_several_recipes_are_searched_and_the_p_value_covers_the_choice(jobs):
    trials, split = random_study(classes=6, folds=2, signal=0.6)
    result = br.analyze(trials, split, BestChannel(), permutations=199, jobs=jobs)
    expected = [np.hstack([nearest_means(trials, f, k) for f in split.folds]) for k in range(3)]
    counts = (expected == split.test_labels).sum(axis=1)
    assert result.counts.tolist() == counts.tolist()
    assert result.best.sensor == CHANNELS[counts.argmax()]
    assert result.surface.correct.tolist() == counts.tolist()
    assert result.decoder_of(result.best).candidates == (result.best.sensor,)
    alone = [br.analyze(trials, split, BestChannel().select(k), permutations=199) for k in range(3)]
    nulls = [each.permutation.null for each in alone]
    np.testing.assert_array_equal(result.permutation.null, np.max(nulls, axis=0))
    distances = br.fit_model(trials, split, result).distances(trials, groups=split.folds[0].tests)
    np.testing.assert_array_equal(distances.argmin(axis=1), result.predicted[:12])


def k_fold(trials, folds, scheme):
    """Made by hand: every trial is tested once, and trains every other fold."""
    classes, labels = np.unique(trials.labels, return_inverse=True)
    rows = np.arange(len(trials))
    parts = np.array_split(rows, folds)
    made = []
    for part in parts:
        train = [np.setdiff1d(rows[labels == k], part) for k in range(len(classes))]
        made.append(br.Fold(tuple(train), tuple(part[:, None])))
    alike = np.zeros_like(rows)
    relabelling = br.Relabelling(scheme=scheme, strata=alike, exchange=Exchange(rows, rows, alike))
    return br.Split(
        kind="k_fold",
        classes=tuple(classes.tolist()),
        folds=tuple(made),
        test_labels=labels,
        relabelling=relabelling,
    )


def test_folds_that_train_on_each_others_tests_are_refused_unless_they_refit():
    trials, _ = random_study(classes=2, tests_per_class=11, averaged=1, signal=3)
    with pytest.raises(br.BrainrecError, match="another's test trials"):
        br.analyze(trials, k_fold(trials, 3, "samples"), BestChannel())
    result = br.analyze(trials, k_fold(trials, 3, "trials"), BestChannel(), permutations=19)
    assert (result.tests, result.permutation.p_value) == (24, 0.05)
    assert result.bound is None


def test_folds_that_refit_hold_their_level():
    decoder, p_values = BestChannel(candidates=("C3",)), []
    for seed in range(150):
        trials, _ = random_study(seed, classes=2, tests_per_class=11, averaged=1, signal=0)
        split = k_fold(trials, 2, "trials")
        result = br.analyze(trials, split, decoder, permutations=9, seed=seed, jobs=1)
        p_values.append(result.permutation.p_value)
    assert np.sum(np.array(p_values) <= 0.1) <= binom.ppf(0.99, 150, 0.1)
    assert 0.5 < np.mean(p_values) < 0.7


SLOW = br.Grid(sensors=["C3", "C4-T6"], low_hz=[0.5, 2], width_hz=[6], start_s=[0], end_s=[0.4, 1])
FAST = replace(SLOW, width_hz=[10, 30])
LISTS = {
    "two grids": [SLOW, FAST],
    "whitened first": [br.Whitened(), SLOW],
    "three kinds": [
        replace(SLOW, low_hz=(), width_hz=(), sines=[2, 5]),
        BestChannel(),
        replace(SLOW, max_sd=[1.1]),
    ],
}


@pytest.mark.parametrize("prepared", [False, True], ids=["arrays", "prepared"])
@pytest.mark.parametrize("decoders", LISTS.values(), ids=LISTS)
def test_each_decoder_of_a_list_gives_what_it_gives_alone_at_its_own_rate(decoders, prepared):
    trials, split = random_study(classes=8, tests_per_class=4, rate_hz=600, epoch_s=(-0.305, 1))
    factors = [decimation(600, decoder.highest_hz) for decoder in decoders]
    assert len(set(factors)) == len(decoders)
    given = prepare(trials, factors) if prepared else trials
    together = br.analyze(given, split, decoders, permutations=99)
    alone = [br.analyze(trials, split, decoder, permutations=99) for decoder in decoders]
    for found, own, factor in zip(together.by_grid, alone, factors, strict=True):
        assert replace(found, best=replace(found.best, index=own.best.index)) == own.by_grid[0]
        assert found.rate_hz == 600 / factor
    np.testing.assert_array_equal(together.counts, np.hstack([own.counts for own in alone]))
    nulls = [own.permutation.null for own in alone]
    np.testing.assert_array_equal(together.permutation.null, np.max(nulls, axis=0))

    def before_onset(trials, decoder):
        return br.before_onset_control(trials, split, decoder, permutations=99).probe

    probes = [before_onset(trials, decoder) for decoder in decoders]
    assert [before_onset(given, decoder) for decoder in decoders] == probes
    assert before_onset(given, decoders) == before_onset(trials, decoders)
    assert before_onset(given, decoders).best_rate == max(probe.best_rate for probe in probes)


@pytest.mark.parametrize(
    ("rate_hz", "epoch_s"), [(50, (-0.2, 1)), (100, (0, 1)), (173.5, (0.1, 1)), (1000, (-0.213, 1))]
)
def test_whitened_equals_the_whitened_grid(rate_hz, epoch_s):
    trials, split = random_study(classes=8, tests_per_class=4, rate_hz=rate_hz, epoch_s=epoch_s)
    grid = br.whitened_grid(trials.rate_hz, trials.epoch_s)
    ours, theirs = (br.analyze(trials, split, d, permutations=99) for d in (br.Whitened(), grid))
    np.testing.assert_array_equal(ours.predicted, theirs.predicted)
    np.testing.assert_array_equal(ours.permutation.null, theirs.permutation.null)
    np.testing.assert_allclose(ours.patterns[0].values, theirs.patterns[0].values)
    assert (ours.held_out, ours.rate_hz) == (theirs.held_out, theirs.rate_hz)
    assert ours.fits.best.mean_square == pytest.approx(theirs.fits.best.mean_square)

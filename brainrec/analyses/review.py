"""What a reviewer asks after the headline: the controls, how the rate holds up, and the recipe."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

from brainrec.analyses import controls, timing
from brainrec.analyses.analysis import searches_of, suited
from brainrec.analyses.analyze import analysis_of
from brainrec.analyses.controls import PERMUTATIONS, Repartition, thinned
from brainrec.analyses.cross_validation import CURVE_POINTS, CURVE_STREAM
from brainrec.analyses.engine import Score
from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import AveragingCurve, Control, FeatureReview, Stability
from brainrec.arrays import Floats
from brainrec.data.prepare import Rate
from brainrec.data.trials import Trials
from brainrec.decoders import DecoderLike, as_decoders
from brainrec.decoders.decoder import Decoder, Response
from brainrec.decoders.grid import AXES
from brainrec.errors import DesignError, SettingError, choices
from brainrec.splits.split import Split
from brainrec.stats.permutation import LEVEL
from brainrec.threads import one_blas_thread

ControlName = Literal["before_onset", "eyes", "sentence_length", "word_onsets"]

# These rates stand beside the headline's, so a grid of the paper's size is searched whole.
MOST_RECIPES = 25_000
OTHER_SPLITS, MOST_OTHER_SPLITS = 4, 1000
FEWEST_WITH_INSIDE = 3  # With fewer values on an axis, every one is an edge.


@dataclass(frozen=True, kw_only=True)
class ReviewSettings:
    """What `review` does: a config's ``review:`` section.

    Parameters
    ----------
    controls : sequence of str, default: all
        Any of "before_onset", "eyes", "sentence_length" and "word_onsets".
    averaging_curve : bool, default: True
        Whether to measure the rate against the number of trials averaged.
    other_splits : int, optional
        How many other seeds' splits show the rate's stability. The default is 4, or none under
        cross-validation, which tests the same trials with every seed.
    response_s : float, optional
        The earliest response after onset, in seconds, to say when the best window reaches it.
    """

    controls: Sequence[ControlName] = get_args(ControlName)
    averaging_curve: bool = True
    other_splits: int | None = None
    response_s: float | None = None

    def __post_init__(self) -> None:
        names = [self.controls] if isinstance(self.controls, str) else self.controls
        vars(self).update(controls=tuple(names))
        for name in set(names) - set(get_args(ControlName)):
            raise SettingError(
                f"There is no control {name!r}. {choices(name, get_args(ControlName))}"
            )
        splits, response_s = self.other_splits or 0, self.response_s
        if not (isinstance(splits, Integral) and 0 <= splits <= MOST_OTHER_SPLITS):
            raise SettingError(
                f"other_splits is {splits!r}. Give a whole number from 0 to {MOST_OTHER_SPLITS:,}."
            )
        if response_s is not None and not (isinstance(response_s, Real) and response_s > 0):
            raise SettingError(f"response_s is {response_s!r}. Give seconds after onset.")


@dataclass(frozen=True)
class Review:
    """The curve is None where test samples are single trials, and stability where seeds agree."""

    controls: tuple[Control, ...]
    averaging_curve: AveragingCurve | None
    stability: Stability | None
    notices: tuple[str, ...]
    features: FeatureReview | None = None

    def added_to(self, result: Result) -> Result:
        return replace(
            result,
            controls=self.controls,
            averaging_curve=self.averaging_curve or result.averaging_curve,
            stability=self.stability,
            features=self.features,
            notices=tuple(dict.fromkeys([*result.notices, *self.notices])),
        )


def review(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    result: Result,
    *,
    resplit: Callable[[int], Split] | None = None,
    repartition: Repartition | None = None,
    partitions: Sequence[Split] = (),
    settings: ReviewSettings | None = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Review:
    """Make every control and check that the data allow.

    Parameters
    ----------
    trials, split, decoder, seed, rate_hz, jobs
        As they were given to `analyze`.
    result : Result
        What it found.
    resplit : callable, optional
        Gives the split for another seed. Without it, the rate's stability is not measured.
    repartition : callable, optional
        Where ``result.partitions`` is the headline: gives the same partitions' result for other
        trials and decoders. The controls before onset and of the eyes then use it, not `split`.
    partitions : sequence of Split, optional
        Likewise, the splits of those partitions, or of some. The controls of length and word
        onsets are made on each. Their rates are averaged, and their p combined by Hommel's rule.
    settings : ReviewSettings, default: every check
    permutations : int, default: 1999
        For each control, and no more than the default.

    Returns
    -------
    Review
        Its ``controls``, ``averaging_curve``, ``stability`` and ``notices``. For `FromStimulus`,
        ``features`` has the response functions, the rate from timing alone, and what each
        feature adds.
    """
    check_result(result)
    settings, decoders = settings or ReviewSettings(), as_decoders(decoder, trials, rate_hz)
    split = suited(trials, split, decoders)
    before = partial(controls.before_onset_control, repartition=repartition)
    eyes = partial(controls.eye_control, result=result, repartition=repartition)
    length = partial(timing.length_control, partitions=partitions)
    words = partial(timing.word_onset_control, partitions=partitions)
    # Each control, and whether the data allow it.
    every: dict[ControlName, tuple[Callable[..., Control], bool]] = {
        "before_onset": (before, controls.has_before_onset(trials)),
        "eyes": (eyes, bool(controls.eye_sensors(trials))),
        "sentence_length": (length, not timing.why_no_length_control(trials, split)),
        "word_onsets": (words, not timing.why_no_word_control(trials, split)),
    }
    wanted = {name: every[name] for name in settings.controls}
    among = sum(possible for _, possible in wanted.values())
    permutations = min(permutations, PERMUTATIONS)
    made = tuple(
        control(
            trials, split, decoders, among=among, permutations=permutations, seed=seed, jobs=jobs
        )
        if permutations
        else Control.not_made(name, "permutations is 0.")
        for name, (control, _) in wanted.items()
    )
    curve = stable = None
    if settings.averaging_curve and min(map(len, split.tests)) > 1:
        curve = averaging_curve(trials, split, decoders, seed=seed, jobs=jobs)
    count = settings.other_splits
    if count is None:
        count = 0 if split.chain else OTHER_SPLITS
    seeds = range(seed + 1, seed + 1 + count)
    if resplit and (others := _other_splits(split, resplit, seeds)):
        splits = {seed: split} | others
        stable = stability(trials, splits.__getitem__, decoders, seeds=splits, jobs=jobs)
    notices = [*_window_notices(trials, result, settings.response_s), *_censoring(trials, result)]
    # Where nothing was found, the best recipe's place in the grid means nothing.
    if result.permutation is None or result.permutation.p_value <= LEVEL:
        notices += _edge_notices(result)
    options: dict[str, Any] = {"permutations": permutations, "seed": seed, "jobs": jobs}
    features = _feature_review(trials, split, decoders, result, **options)
    return Review(made, curve, stable, tuple(notices), features)


def _feature_review(
    trials: Trials,
    split: Split,
    decoders: Sequence[Decoder],
    result: Result,
    *,
    permutations: int,
    seed: int,
    jobs: int | None,
) -> FeatureReview | None:
    """None unless the one decoder reads features."""
    decoder = decoders[0]
    if len(decoders) > 1 or not (blind := decoder.timing_only(trials)):
        return None

    def score(other: Decoder, permutations: int = 0) -> Score:
        return analysis_of(trials, split, other, permutations=permutations, seed=seed).score(jobs)

    timed = score(blind, permutations)
    without = {name: score(one).held_out for name, one in decoder.without_each_feature().items()}
    (search,), responses = searches_of(trials, split, decoder), dict[str, list[Response]]()
    with one_blas_thread():
        for fold in split.final_folds:
            for response in search.classifier(fold, 0).responses():
                responses.setdefault(response.feature, []).append(response)
    return FeatureReview(
        responses=tuple(
            replace(own[0], volts=np.mean([each.volts for each in own], axis=0))
            for own in responses.values()
        ),
        timing_only=timed.held_out,
        timing_p=timed.test.p_value if timed.test else None,
        without=without,
        added={name: result.held_out.rate - rest.rate for name, rest in without.items()},
    )


def averaging_curve(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    *,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> AveragingCurve:
    """The held-out rate as fewer trials go into each test sample.

    The training trials stay, and the recipe is chosen afresh at each size.

    Parameters
    ----------
    trials, split, decoder, seed, rate_hz, jobs
        As in `analyze`.

    Returns
    -------
    AveragingCurve
        For up to six numbers of ``trials``, the ``rate`` and its 95% interval.
    """
    decoders = thinned(as_decoders(decoder, trials, rate_hz), MOST_RECIPES)
    if split.chain:
        raise SettingError("Cross-validation measures this itself: see result.averaging_curve.")
    rng = np.random.default_rng([seed, CURVE_STREAM])
    shuffled = [[rng.permutation(rows) for rows in fold.tests] for fold in split.folds]
    most = min(map(len, split.tests))
    sizes = np.unique(np.geomspace(1, most, CURVE_POINTS).round().astype(int)).tolist()
    rates = []
    for size in sizes:
        folds = [
            replace(fold, tests=tuple(np.sort(rows[:size]) for rows in tests))
            for fold, tests in zip(split.folds, shuffled, strict=True)
        ]
        smaller = replace(split, folds=tuple(folds))
        rates.append(
            analysis_of(trials, smaller, decoders, permutations=0, seed=seed).score(jobs).held_out
        )
    rate, low, high = zip(*((each.rate, each.low, each.high) for each in rates), strict=True)
    return AveragingCurve(tuple(sizes), rate, low, high, sum(each.recipes for each in decoders))


def stability(
    trials: Trials,
    resplit: Callable[[int], Split],
    decoder: DecoderLike,
    *,
    seeds: Iterable[int] = range(5),
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Stability:
    """The rates on the splits of several seeds. It gives no p, as the smallest would be none.

    Parameters
    ----------
    trials, decoder, rate_hz, jobs
        As in `analyze`.
    resplit : callable
        Gives the split for a seed.
    seeds : iterable of int, default: 0 to 4

    Returns
    -------
    Stability
        For each seed, the ``held_out_rates``, ``best_rates`` and best ``sensors``.
    """
    decoders, seeds = thinned(as_decoders(decoder, trials, rate_hz), MOST_RECIPES), tuple(seeds)
    if not seeds:
        raise SettingError("seeds is empty. Give at least one.")
    scores = [
        analysis_of(trials, resplit(seed), decoders, permutations=0, seed=seed).score(jobs)
        for seed in seeds
    ]
    return Stability(
        seeds=seeds,
        held_out_rates=tuple(score.held_out.rate for score in scores),
        best_rates=tuple(score.best.rate for score in scores),
        sensors=tuple(score.best.sensor for score in scores),
        recipes=sum(each.recipes for each in decoders),
    )


def _other_splits(split: Split, resplit: Callable[[int], Split], seeds: range) -> dict[int, Split]:
    """Without those that are refused, or that test the very same trials."""
    others = {}
    for seed in seeds:
        try:
            other = resplit(seed)
        except DesignError:
            continue
        if not np.array_equal(np.concatenate(other.tests), np.concatenate(split.tests)):
            others[seed] = other
    return others


def _edge_notices(result: Result) -> Iterator[str]:
    """Of the axes on which no recipe off the edge ties with the best."""
    surface = next((s for s in result.surfaces if s.best.index == result.best.index), None)
    if surface is None:
        return
    tied = surface.grid.columns(np.flatnonzero(surface.counts == result.best.correct))
    edges = []
    for name, axis in AXES.items():
        values, best = getattr(surface.grid, name), getattr(result.best, name)
        if len(values) < FEWEST_WITH_INSIDE or best == axis.least or (tied[name] != best).any():
            continue
        if name == "max_sd" and best >= _furthest_sd(result):
            continue
        if best in (min(values), max(values)):
            side = "highest" if best == max(values) else "lowest"
            edges.append(f"{name} = {best:g} is the {side} searched")
    if edges:
        yield (
            f"The best recipe lies on the grid's edge: {'; '.join(edges)}. A better one may lie"
            " beyond. The p-value stands; widening the grid now would need new data to test it."
        )


def _censoring(trials: Trials, result: Result) -> Iterator[str]:
    furthest = _furthest_sd(result)
    idle = sorted({sd for each in result.surfaces for sd in each.grid.max_sd if sd >= furthest})
    # Stored averages have unequal weights, under which a light one can lie further out.
    if idle and trials.averaged is None:
        yield (
            f"max_sd = {', '.join(f'{sd:g}' for sd in idle)} censors nothing: the averages have too"
            f" few trials for any point to lie more than {furthest:.3g} SDs from their mean."
        )


def _furthest_sd(result: Result) -> float:
    """Samuelson's inequality, for the largest average."""
    return math.sqrt(max(*result.split.trials_per_prototype, *result.split.trials_per_test) - 1)


def _window_notices(trials: Trials, result: Result, response_s: float | None) -> Iterator[str]:
    end_s = _window_end_s(trials, result)
    ends = f"The {'best ' if result.recipes > 1 else ''}window ends at {end_s:.3g} s"
    if response_s is not None and end_s > response_s:
        yield (
            f"{ends}, after the first responses at {response_s:g} s."
            " Movements that differ between classes may contribute."
        )
    if reached := int(np.count_nonzero(_gaps_s(trials) < end_s - 0.5 / trials.rate_hz)):
        yield (
            f"{ends}, after the next trial has begun in {reached:,} of"
            f" {len(trials):,} trials. What is recognised may include the next stimulus."
        )


def _window_end_s(trials: Trials, result: Result) -> float:
    best = result.best
    if best.lag_s is None:
        return trials.epoch_s[1] if best.end_s is None else best.end_s
    words = np.concatenate([trials.words[name] for name in result.class_names])
    return float((words @ [1, best.word_fraction]).max() + best.lag_s)


def _gaps_s(trials: Trials) -> Floats:
    """From each onset to the next in the same recording."""
    if trials.onsets_s is None:
        return np.empty(0)
    gaps_s = np.diff(trials.onsets_s)
    follows = gaps_s > 0
    for column in (trials.subjects, trials.conditions, trials.runs):
        if column is not None:
            follows &= column[1:] == column[:-1]
    return gaps_s[follows]

"""What a reviewer asks after the headline: controls, notices, and how the rate holds up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from brainrec.eeg.prepare import Rate
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.errors import DesignError
from brainrec.search.grid import Grids
from brainrec.stats.permutation import LEVEL
from brainrec.study.checks import controls, timing_controls
from brainrec.study.checks.controls_engine import PERMUTATIONS, Control
from brainrec.study.checks.notices import censoring_notices, edge_notices, window_notices
from brainrec.study.checks.robustness import AveragingCurve, Stability, averaging_curve, stability
from brainrec.study.config.values import Number, Section, Whole, as_list
from brainrec.study.result import Result

ControlName = Literal["before_onset", "eyes", "sentence_length", "word_onsets"]


class ReviewSettings(Section):
    """A config's `review:` section. `response_s` is the earliest response, from onset."""

    controls: Annotated[list[ControlName], BeforeValidator(as_list)] = Field(
        default=["before_onset", "eyes", "sentence_length", "word_onsets"]
    )
    averaging_curve: bool = True
    other_splits: Whole = Field(default=4, ge=0, le=1000)
    response_s: Number | None = Field(default=None, gt=0)


@dataclass(frozen=True)
class Review:
    """The curve is None where test samples are single trials, and stability where seeds agree."""

    controls: tuple[Control, ...]
    averaging_curve: AveragingCurve | None
    stability: Stability | None
    notices: tuple[str, ...]


def review(
    trials: Trials,
    split: Split,
    grid: Grids,
    result: Result,
    *,
    resplit: Callable[[int], Split] | None = None,
    settings: ReviewSettings | None = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Review:
    """Make every check that the data allow. `resplit` gives the split for another seed."""
    settings = settings or ReviewSettings()
    options: dict[str, Any] = {"rate_hz": rate_hz, "jobs": jobs}
    tested = options | {"seed": seed, "permutations": min(permutations, PERMUTATIONS)}
    made = tuple(_controls(trials, split, grid, result, settings.controls, tested))
    curve = stable = None
    if settings.averaging_curve and min(map(len, split.tests)) > 1:
        curve = averaging_curve(trials, split, grid, seed=seed, **options)
    splits = {seed: split}
    if resplit:
        splits |= _other_splits(split, resplit, range(seed + 1, seed + 1 + settings.other_splits))
    if len(splits) > 1:
        stable = stability(trials, splits.__getitem__, grid, seeds=splits, **options)
    notices = [
        *window_notices(trials, result, settings.response_s),
        *censoring_notices(trials, result),
    ]
    # Where nothing was found, the best recipe's place in the grid means nothing.
    if result.permutation is None or result.permutation.p_value <= LEVEL:
        notices += edge_notices(result)
    return Review(made, curve, stable, tuple(notices))


def _controls(
    trials: Trials,
    split: Split,
    grid: Grids,
    result: Result,
    names: list[ControlName],
    options: dict[str, Any],
) -> Iterator[Control]:
    calls: dict[ControlName, tuple[Callable[..., Control], bool]] = {
        "before_onset": (controls.before_onset_control, controls.has_before_onset(trials)),
        "eyes": (partial(controls.eye_control, result=result), bool(controls.eye_sensors(trials))),
        "sentence_length": (
            timing_controls.length_control,
            not timing_controls.why_no_length_control(trials, split),
        ),
        "word_onsets": (
            timing_controls.word_onset_control,
            not timing_controls.why_no_word_control(trials, split),
        ),
    }
    wanted = {name: calls[name] for name in names}
    among = sum(possible for _, possible in wanted.values())
    for name, (call, _) in wanted.items():
        if options["permutations"]:
            yield call(trials, split, grid, among=among, **options)
        else:
            yield Control.not_made(name, "permutations is 0.")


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

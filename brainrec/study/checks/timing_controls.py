"""Controls that tell a stimulus's content from its timing: its length, and its words' onsets."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.eeg.prepare import Rate
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.search.grid import WHITENED, Grid, Grids, as_grids
from brainrec.search.predict import Search
from brainrec.stats.permutation import LEVEL
from brainrec.study.checks.controls_engine import (
    PERMUTATIONS,
    Control,
    Engine,
    Probe,
    corrected,
    figures,
    out_of_reach,
)
from brainrec.study.checks.thinning import of_averages, thinned, with_window
from brainrec.study.checks.timing_model import Events, Parts, TimingModel
from brainrec.wording import p_text, percent

LENGTH, WORD_ONSETS = "sentence_length", "word_onsets"
LIKE_LENGTHS = 4  # classes that may take each other's labels
SAME_S = 0.01
WORD_RESPONSE_S = 1.0
MOST_COPIED = 25 * 10**6  # samples of single trials: 200 MB


@dataclass(frozen=True, eq=False)
class _Timing:
    """A rival explanation. Classes are relabelled only within their `groups`."""

    name: str
    cause: str
    remainder: str
    events: list[Events]
    groups: Ints


def length_control(
    trials: Trials,
    split: Split,
    grid: Grids,
    *,
    among: int = 1,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Control:
    """Ask whether stimuli of like length are told apart. `among` counts the controls made."""
    if reason := why_no_length_control(trials, split):
        return Control.not_made(LENGTH, reason)
    lengths_s = _lengths(trials, split)
    ranks = np.argsort(np.argsort(lengths_s, kind="stable"))
    timing = _Timing(
        LENGTH,
        cause="length",
        remainder="among stimuli of like length",
        # Even like lengths differ, by enough for a sharp response to the end to tell them apart.
        events=[_ends(lengths_s, trials)],
        groups=ranks * max(1, len(ranks) // LIKE_LENGTHS) // len(ranks),
    )
    return _control(timing, trials, split, grid, Engine(permutations, seed, rate_hz, jobs), among)


def word_onset_control(
    trials: Trials,
    split: Split,
    grid: Grids,
    *,
    among: int = 1,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Control:
    """Ask how much one response to every word explains, and whether anything is left."""
    if reason := why_no_word_control(trials, split):
        return Control.not_made(WORD_ONSETS, reason)
    words = [trials.words[name] for name in split.classes]
    ends = _ends(np.array([rows.sum(axis=1).max() for rows in words]), trials)
    timing = _Timing(
        WORD_ONSETS,
        cause="word timing",
        remainder="with the response to word onsets and the end taken out",
        events=[Events([rows[:, 0] for rows in words], WORD_RESPONSE_S), ends],
        groups=np.zeros(len(words), int),
    )
    return _control(timing, trials, split, grid, Engine(permutations, seed, rate_hz, jobs), among)


def why_no_length_control(trials: Trials, split: Split) -> str | None:
    lengths_s = _lengths(trials, split)
    if not np.isfinite(lengths_s).all():
        return (
            "the stimuli's durations are not known. If they differ, length may explain the result."
        )
    if np.ptp(lengths_s) < SAME_S:
        return "all stimuli last equally long, so length cannot explain the result."
    if lengths_s.min() >= trials.epoch_s[1]:
        return "no stimulus ends within the epoch, so length cannot explain the result."
    return None


def why_no_word_control(trials: Trials, split: Split) -> str | None:
    if not all(len(trials.words.get(name, ())) for name in split.classes):
        return "word timings are not given for every class."
    return None


def _lengths(trials: Trials, split: Split) -> Floats:
    if trials.durations_s is None:
        return np.full(len(split.classes), np.nan)
    groups = zip(*(fold.prototypes for fold in split.folds), strict=True)
    return np.array([np.median(trials.durations_s[np.concatenate(rows)]) for rows in groups])


def _ends(lengths_s: Floats, trials: Trials) -> Events:
    """This response runs to the epoch's end, so it also covers activity that stops there."""
    return Events(list(lengths_s[:, None]), max(trials.epoch_s[1] - lengths_s.min(), SAME_S))


def _control(
    timing: _Timing, trials: Trials, split: Split, grid: Grids, engine: Engine, among: int
) -> Control:
    grids = thinned([_in_fixed_windows(each, trials, split) for each in as_grids(grid)])
    search = Search(trials, split, grids, engine.rate_hz)
    whitened = any(WHITENED in each.sensors for each in grids)
    channels = np.union1d(search.waves.channels, search.waves.eeg if whitened else []).astype(int)
    censored = any(each.max_sd for each in grids)
    singly = whitened or censored, censored
    if any(singly) and len(trials) * len(channels) * search.axis.length > MOST_COPIED:
        grids, singly = of_averages(grids), (False, False)
    if not grids:
        return Control.not_made(timing.name, "too many trials to copy. Add a grid of sensors.")
    parts = Parts(search.waves, channels, TimingModel(timing.events, search.axis), singly=singly)
    engine = replace(engine, rate_hz=search.axis.rate_hz)
    within = _whole_classes(parts.split, timing.groups)
    beyond = engine.probe(parts.trials(timing_alone=False), within, grids)
    alone = engine.probe(parts.trials(timing_alone=True), parts.split, grids)
    return _verdict(timing, alone, beyond, among)


def _in_fixed_windows(grid: Grid, trials: Trials, split: Split) -> Grid:
    """Windows that follow each prototype's words would bring the timing back in."""
    if not grid.lag_s:
        return grid
    longest_s = max(trials.words[name].sum(axis=1).max() for name in split.classes)
    first_s, last_s = trials.epoch_s
    start_s, end_s = max(min(grid.lag_s), first_s), min(longest_s + max(grid.lag_s), last_s)
    return with_window(grid, start_s, end_s)


def _whole_classes(split: Split, groups: Ints) -> Split:
    """A class's test samples still share its timing, in all subjects, so they move together."""
    labels = split.test_labels
    present = np.zeros((len(split.classes), split.strata.max() + 1), int)
    present[labels, split.strata] = 1
    _, strata = np.unique(np.column_stack([groups, present]), axis=0, return_inverse=True)
    return replace(split, scheme="classes", strata=strata[labels], together=None)


def _verdict(timing: _Timing, alone: Probe, beyond: Probe, among: int) -> Control:
    cause, p = timing.cause, corrected(alone, among)
    if out_of_reach(beyond, 1):
        return Control.not_made(
            timing.name, f"there are too few classes to relabel, so {cause} may explain the result."
        )
    control = partial(Control, name=timing.name, probe=alone, beyond=beyond, p_corrected=p)
    rate = percent(beyond.held_out_rate, beyond.chance)
    left = f"{timing.remainder} (held-out {rate}, p = {p_text(beyond.p_value)})"
    seen = figures(alone, among)
    # Passing needs no correction: the headline stands only if every control passes.
    if beyond.p_value <= LEVEL:
        return control(
            status="passed",
            finding=f"Passed: classes were still told apart {left}. From {cause} alone: {seen}.",
        )
    if p <= LEVEL:
        return control(
            status="failed",
            finding=f"Failed: {cause} alone told classes apart ({seen}), and they were not told"
            f" apart {left}. So {cause} may explain the result.",
        )
    return control(
        status="undecided",
        finding=f"Undecided: classes were told apart neither by {cause} alone ({seen}) nor {left}.",
    )

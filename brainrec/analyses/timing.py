"""Controls that tell a stimulus's content from its timing: its length, and its words' onsets.

One response to every event is fitted to the class averages, which are then taken apart into what
that explains and the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import scipy.sparse

from brainrec.analyses.controls import PERMUTATIONS, Prober, thinned
from brainrec.analyses.result_parts import Control, Probe
from brainrec.arrays import Floats, Ints
from brainrec.data.prepare import Preparer, Rate, TimeAxis
from brainrec.data.trials import Trials
from brainrec.decoders import DecoderLike, as_decoders
from brainrec.decoders.decoder import Decoder
from brainrec.splits.across import across_subjects
from brainrec.splits.partitions import halves
from brainrec.splits.split import Fold, Split
from brainrec.splits.within import within_subject
from brainrec.stats.group import hommel
from brainrec.stats.permutation import LEVEL
from brainrec.wording import p_text, percent

LENGTH, WORD_ONSETS = "sentence_length", "word_onsets"
LIKE_LENGTHS = 4  # Classes that may take each other's labels.
NEW_CLASSES = "whole stimuli were held out. For features, see the rate from timing alone."
SAME_S = 0.01
WORD_RESPONSE_S = 1.0
KNOT_S, MOST_KNOTS = 0.01, 400
MOST_COPIED = 25 * 10**6  # Samples of single trials: 200 MB.


@dataclass(frozen=True, eq=False)
class Events:
    """One kind of event: its times in each class, and how long the response to it lasts."""

    times_s: Sequence[Floats]
    response_s: float


@dataclass(frozen=True, eq=False)
class _Rival:
    """An explanation by timing. Classes are relabelled only within their `groups`."""

    name: str
    cause: str
    remainder: str
    events: list[Events]
    groups: Ints


def length_control(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    *,
    among: int = 1,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    partitions: Sequence[Split] = (),
) -> Control:
    """Ask whether stimuli of like length are told apart.

    Parameters
    ----------
    trials, split, decoder, seed, rate_hz, jobs
        As in `analyze`. The trials need `durations_s`.
    among : int, default: 1
        How many controls are made. The p-value is multiplied by it.
    permutations : int, default: 1999
    partitions : sequence of Split, optional
        As in `review`.

    Returns
    -------
    Control
        It has failed if length alone tells the classes apart, and the rest does not.
    """
    decoders = as_decoders(decoder, trials, rate_hz)
    if reason := why_no_length_control(trials, split):
        return Control.not_made(LENGTH, reason)
    prober = Prober(among, permutations, seed, jobs)
    return _control(_length, trials, split, partitions, decoders, prober)


def _length(trials: Trials, split: Split) -> _Rival:
    lengths_s = _lengths(trials, split)
    ranks = np.argsort(np.argsort(lengths_s, kind="stable"))
    return _Rival(
        LENGTH,
        cause="length",
        remainder="among stimuli of like length",
        # Even like lengths differ, by enough for a sharp response to the end to tell them apart.
        events=[_ends(lengths_s, trials)],
        groups=ranks * max(1, len(ranks) // LIKE_LENGTHS) // len(ranks),
    )


def word_onset_control(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    *,
    among: int = 1,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    partitions: Sequence[Split] = (),
) -> Control:
    """Ask how much one response to every word explains, and whether anything is left.

    Parameters
    ----------
    trials, split, decoder, seed, rate_hz, jobs
        As in `analyze`. The trials need `words` for every class.
    among : int, default: 1
        How many controls are made. The p-value is multiplied by it.
    permutations : int, default: 1999
    partitions : sequence of Split, optional
        As in `review`.

    Returns
    -------
    Control
        It has failed if word timing alone tells the classes apart, and the rest does not.
    """
    decoders = as_decoders(decoder, trials, rate_hz)
    if reason := why_no_word_control(trials, split):
        return Control.not_made(WORD_ONSETS, reason)
    prober = Prober(among, permutations, seed, jobs)
    return _control(_word_timing, trials, split, partitions, decoders, prober)


def _word_timing(trials: Trials, split: Split) -> _Rival:
    onsets_s = [trials.words[name][:, 0] for name in split.classes]
    return _Rival(
        WORD_ONSETS,
        cause="word timing",
        remainder="with the response to word onsets and the end taken out",
        events=[Events(onsets_s, WORD_RESPONSE_S), _ends(_last_words_end(trials, split), trials)],
        groups=np.zeros(len(onsets_s), int),
    )


def why_no_length_control(trials: Trials, split: Split) -> str | None:
    if split.new_classes:
        return NEW_CLASSES
    if trials.offsets_s is not None:
        return "all stretches last equally long, so length cannot explain the result."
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
    if split.new_classes:
        return NEW_CLASSES
    if not all(len(trials.words.get(name, ())) for name in split.classes):
        return "word timings are not given for every class."
    return None


def _held_out(trials: Trials, split: Split, seed: int) -> Split:
    """Whole classes are relabelled here, which needs test trials that train nothing."""
    if not split.chain:
        return split
    confounded = bool(split.confounded)
    if split.relabelling.whole_classes:
        sides: dict[str, Any] = halves(trials)
        return across_subjects(trials, **sides, seed=seed, allow_confounded=confounded)
    return within_subject(trials, seed=seed, allow_confounded=confounded)


def _lengths(trials: Trials, split: Split) -> Floats:
    if trials.durations_s is None:
        return np.full(len(split.classes), np.nan)
    groups = zip(*(fold.train for fold in split.folds), strict=True)
    return np.array([np.median(trials.durations_s[np.concatenate(rows)]) for rows in groups])


def _ends(lengths_s: Floats, trials: Trials) -> Events:
    """This response runs to the epoch's end, so it also covers activity that stops there."""
    return Events(list(lengths_s[:, None]), max(trials.epoch_s[1] - lengths_s.min(), SAME_S))


def _last_words_end(trials: Trials, split: Split) -> Floats:
    """For each class, in seconds; 0 where its words are not known."""
    words = (trials.words.get(name, np.zeros((0, 2))) for name in split.classes)
    return np.array([rows.sum(axis=1).max(initial=0) for rows in words])


def _control(
    rival_of: Callable[[Trials, Split], _Rival],
    trials: Trials,
    split: Split,
    partitions: Sequence[Split],
    decoders: Sequence[Decoder],
    prober: Prober,
) -> Control:
    probes = []
    for each in partitions or [_held_out(trials, split, prober.seed)]:
        rival = rival_of(trials, each)
        if isinstance(found := _probes(rival, trials, each, decoders, prober), Control):
            return found
        probes.append(found)
    alone, beyond = map(_together, zip(*probes, strict=True)) if partitions else probes[0]
    return _verdict(rival, alone, beyond, prober)


def _together(probes: Sequence[Probe]) -> Probe:
    """Partitions reuse each other's trials, which Hommel's rule allows."""
    rates = ("best_rate", "held_out_rate", "chance")
    means: dict[str, Any] = {
        name: float(np.mean([getattr(probe, name) for probe in probes])) for name in rates
    }
    return replace(
        max(probes, key=lambda probe: probe.best_rate),
        **means,
        p_value=hommel([probe.p_value for probe in probes]),
        smallest_p=hommel([probe.smallest_p for probe in probes]),
        partitions=len(probes),
    )


def _probes(
    rival: _Rival, trials: Trials, split: Split, decoders: Sequence[Decoder], prober: Prober
) -> tuple[Probe, Probe] | Control:
    """Of timing alone and of what it leaves, or else the control that says why there are none."""
    if split.without_refit().relabelling.needs_refit:
        return Control.not_made(rival.name, "the folds train on each other's test trials.")
    trials = split.applied_to(trials)
    # Windows that follow each prototype's words would bring the timing back in.
    longest_s = float(_last_words_end(trials, split).max())
    decoders = thinned([each.without_word_timing(longest_s, trials.epoch_s) for each in decoders])
    preparer = max((each.preparer(trials) for each in decoders), key=lambda p: p.axis.rate_hz)
    channels = reduce(np.union1d, (each.channels(trials) for each in decoders))
    singly = np.any([each.needs_single_trials for each in decoders], axis=0).tolist()
    if any(singly) and len(trials) * len(channels) * preparer.axis.length > MOST_COPIED:
        decoders = [part for each in decoders if (part := each.for_averages())]
        singly = False, False
    if not decoders:
        return Control.not_made(rival.name, "too many trials to copy. Add a grid of sensors.")
    copy = _Copy(preparer, split, channels, TimingModel(rival.events, preparer.axis), *singly)
    beyond = prober(copy.trials(timing_alone=False), _within(copy.split, rival.groups), decoders)
    alone = prober(copy.trials(timing_alone=True), copy.split, decoders)
    return alone, beyond


def _within(split: Split, groups: Ints) -> Split:
    """A class's test samples still share its timing, in all subjects, so they move together."""
    labels, strata = split.test_labels, split.relabelling.strata
    present = np.zeros((len(split.classes), strata.max() + 1), int)
    present[labels, strata] = 1
    _, alike = np.unique(np.column_stack([groups, present]), axis=0, return_inverse=True)
    relabelling = replace(
        split.relabelling, scheme="classes", strata=alike[labels], together=None, subjects=None
    )
    return replace(split, relabelling=relabelling)


def _verdict(rival: _Rival, alone: Probe, beyond: Probe, prober: Prober) -> Control:
    cause, p = rival.cause, prober.corrected(alone)
    if beyond.smallest_p > LEVEL:
        return Control.not_made(
            rival.name, f"there are too few classes to relabel, so {cause} may explain the result."
        )
    control = partial(Control, name=rival.name, probe=alone, beyond=beyond, p_corrected=p)
    rate = percent(beyond.held_out_rate, beyond.chance)
    left = f"{rival.remainder} (held-out {rate}, p = {p_text(beyond.p_value)})"
    seen = prober.figures(alone)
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


class TimingModel:
    """Least squares for one response to each kind of event, beside a wave common to all."""

    def __init__(self, kinds: Sequence[Events], axis: TimeAxis) -> None:
        self.classes = len(kinds[0].times_s)
        self.design = scipy.sparse.hstack([_design(kind, axis) for kind in kinds], format="csr")
        summing = scipy.sparse.hstack([scipy.sparse.eye_array(axis.length)] * self.classes)
        total = summing @ self.design
        centred = self.design.T @ self.design - total.T @ total / self.classes
        self.inverse = np.linalg.pinv(centred.toarray(), rtol=1e-9, hermitian=True)

    def explained(self, prototypes: Floats) -> Floats:
        """The part of (channel, class, time) prototypes' differences that timing accounts for."""
        centred = prototypes - prototypes.mean(axis=1, keepdims=True)
        responses = self.inverse @ (self.design.T @ centred.reshape(len(centred), -1).T)
        fitted = (self.design @ responses).T.reshape(prototypes.shape)
        return fitted - fitted.mean(axis=1, keepdims=True)


def _design(events: Events, axis: TimeAxis) -> scipy.sparse.coo_array:
    """(class and time, knot). Responses are linear between knots: events fall between samples."""
    step_s = max(1 / axis.rate_hz, KNOT_S, events.response_s / MOST_KNOTS)
    knots = int(np.ceil(events.response_s / step_s)) + 1
    labels = np.repeat(np.arange(len(events.times_s)), [len(each) for each in events.times_s])
    steps = (axis.times_s - np.concatenate(events.times_s)[:, None]) / step_s
    event, sample = np.nonzero((steps >= 0) & (steps < knots - 1))
    knot, share = np.divmod(steps[event, sample], 1)
    rows = np.tile(labels[event] * axis.length + sample, 2)
    columns = np.concatenate([knot, knot + 1]).astype(int)
    return scipy.sparse.coo_array(
        (np.concatenate([1 - share, share]), (rows, columns)),
        shape=(len(events.times_s) * axis.length, knots),
    )


class _Copy:
    """A copy of a split's waves, whose training trials can keep their timing alone or lose it.

    The model is learnt from training trials, and test samples are never changed, so no test label
    has any part in a prediction. An average stands in for its trials, unless each is needed.
    """

    def __init__(
        self,
        preparer: Preparer,
        split: Split,
        channels: Ints,
        model: TimingModel,
        train_singly: bool,
        tests_singly: bool,
    ) -> None:
        self.preparer, self.channels, self.model, self.original = preparer, channels, model, split
        groups: list[Ints] = []

        def copied(rows: Ints, singly: bool) -> Ints:
            first = len(groups)
            groups.extend(rows[:, None] if singly else [rows])
            return np.arange(first, len(groups))

        folds = [
            Fold(
                tuple(copied(rows, train_singly) for rows in fold.train),
                tuple(copied(rows, tests_singly) for rows in fold.tests),
            )
            for fold in split.folds
        ]
        # Groups were listed class by class, and a decoder must not find that order in the copy.
        order = np.argsort([rows[0] for rows in groups], kind="stable")
        self.groups, moved = [groups[k] for k in order], np.argsort(order)
        folds = [fold.mapped(moved.take) for fold in folds]
        self.split = replace(
            split.without_refit(), folds=tuple(folds), ruined_channels=(), adjustments=()
        )

    def trials(self, *, timing_alone: bool) -> Trials:
        volts = self.preparer.means(self.groups, self.channels)
        for original, fold in zip(self.original.folds, self.split.folds, strict=True):
            averages = self.preparer.means(original.train, self.channels)
            unwanted = self.model.explained(averages)
            if timing_alone:
                unwanted = averages - averages.mean(axis=1, keepdims=True) - unwanted
            for label, rows in enumerate(fold.train):
                volts[:, rows] -= unwanted[:, label, None]
        return self.preparer.as_trials(volts, self.groups, self.channels)

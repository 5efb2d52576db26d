"""Controls: the decoder on input that should not tell the classes apart.

Here are the time before onset, and the eyes. `timing` has a stimulus's length and word onsets.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from brainrec.analyses.analyze import analysis_of
from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import Control, Partitions, Probe
from brainrec.data.channels import channel_near, channel_positions
from brainrec.data.prepare import Rate, before_onset
from brainrec.data.trials import Trials
from brainrec.decoders import DecoderLike, as_decoders
from brainrec.decoders.decoder import Decoder
from brainrec.errors import BrainrecError
from brainrec.splits.split import Split
from brainrec.stats.permutation import LEVEL
from brainrec.wording import p_text, percent

BEFORE_ONSET, EYES = "before_onset", "eyes"
PERMUTATIONS = 1999
MOST_RECIPES = 5000
FRONTAL = ("Fp1", "Fp2", "F7", "F8")
RIVAL_SHARE = 0.5  # Of the headline's held-out rate above chance.
SHORTEST_BEFORE_ONSET_S = 0.04
TOO_FEW = "there are too few relabellings for it ever to fail."

# `analyze_partitions` with the headline's options, as a function of the trials and the decoders.
Repartition = Callable[[Trials, Sequence[Decoder]], Partitions]


@dataclass(frozen=True)
class Prober:
    """Runs a decoder on a control's input. Its p is corrected for being one `among` so many."""

    among: int
    permutations: int
    seed: int
    jobs: int | None
    repartition: Repartition | None = None

    def __call__(self, trials: Trials, split: Split, decoders: Sequence[Decoder]) -> Probe:
        if self.repartition:
            return _of_partitions(self.repartition(trials, decoders), len(split.classes))
        # A search for each relabelling would dwarf the main one.
        split = split.without_refit()
        analysis = analysis_of(
            trials, split, decoders, permutations=self.permutations, seed=self.seed
        )
        best, held_out, chance, test = analysis.score(self.jobs)
        return Probe(
            sensor=best.sensor,
            recipes=analysis.recipes,
            best_rate=best.rate,
            held_out_rate=held_out.rate,
            chance=chance,
            p_value=test.p_value if test else 1.0,
            smallest_p=test.smallest_p if test else 1.0,
        )

    def corrected(self, probe: Probe) -> float:
        return min(1.0, self.among * probe.p_value)

    def cannot_fail(self, probe: Probe) -> bool:
        return self.among * probe.smallest_p > LEVEL

    def figures(self, probe: Probe) -> str:
        rate, chance = probe.held_out_rate, probe.chance
        return (
            f"held-out {percent(rate, chance)}, chance {percent(chance, rate)},"
            f" corrected p = {p_text(self.corrected(probe))}"
        )


def _of_partitions(found: Partitions, classes: int) -> Probe:
    # Without new searches, p rests on the orders of one subject's classes.
    smallest_p = min(found.p_value, math.exp(-math.lgamma(classes + 1)))
    return Probe(
        sensor=found.best.recipe.sensor,
        recipes=found.recipes,
        best_rate=found.mean_rate,
        held_out_rate=found.mean_held_out_rate,
        chance=found.chance,
        p_value=found.p_value,
        smallest_p=found.permutation.smallest_p if found.permutation else smallest_p,
        partitions=len(found.each),
    )


def thinned(decoders: Sequence[Decoder], most: int = MOST_RECIPES) -> list[Decoder]:
    """With about `most` recipes in all, so that a check's cost does not grow with the grid."""
    return [decoder.thinned(max(1, most // len(decoders))) for decoder in decoders]


def before_onset_control(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    *,
    among: int = 1,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    repartition: Repartition | None = None,
) -> Control:
    """Decode the stretch before onset, cut off before any filtering.

    Parameters
    ----------
    trials, split, decoder, seed, rate_hz, jobs
        As in `analyze`. The trials need 40 ms before onset.
    among : int, default: 1
        How many controls are made. The p-value is multiplied by it.
    permutations : int, default: 1999
    repartition : callable, optional
        As in `review`.

    Returns
    -------
    Control
        It has failed if the classes were told apart.
    """
    decoders = as_decoders(decoder, trials, rate_hz)
    before = before_onset(trials) if has_before_onset(trials) else None
    if trials.offsets_s is not None:
        return Control.not_made(BEFORE_ONSET, "a stretch has no onset, as the stimulus goes on.")
    if before is None:
        return Control.not_made(
            BEFORE_ONSET, "the epoch holds next to nothing before onset. Start epoch_s earlier."
        )
    prober = Prober(among, permutations, seed, jobs, repartition)
    try:
        probe = prober(
            before, split, thinned([d.on_whole_epoch(*before.epoch_s) for d in decoders])
        )
    except BrainrecError as error:
        return Control.not_made(BEFORE_ONSET, f"the decoder does not fit the stretch. {error}")
    if prober.cannot_fail(probe):
        return Control.not_made(BEFORE_ONSET, TOO_FEW)
    p, seen = prober.corrected(probe), prober.figures(probe)
    control = partial(Control, name=BEFORE_ONSET, probe=probe, p_corrected=p)
    if p > LEVEL:
        return control(
            status="passed", finding=f"Passed: classes were not told apart before onset ({seen})."
        )
    return control(
        status="failed",
        finding=f"Failed: classes were told apart before the stimulus began ({seen}). Look for"
        " late markers, a cue, a predictable order, or filtering before the epochs were cut.",
    )


def eye_control(
    trials: Trials,
    split: Split,
    decoder: DecoderLike,
    result: Result,
    *,
    among: int = 1,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
    repartition: Repartition | None = None,
) -> Control:
    """Decode the EOG channels alone, or else the sensors nearest to the eyes.

    Parameters
    ----------
    trials, split, decoder, seed, rate_hz, jobs
        As in `analyze`.
    result : Result
        The headline, to compare with.
    among : int, default: 1
        How many controls are made. The p-value is multiplied by it.
    permutations : int, default: 1999
    repartition : callable, optional
        As in `review`.

    Returns
    -------
    Control
        It has failed if they tell the classes apart, at a rate at least half as far above chance
        as the headline's.
    """
    check_result(result)
    trials = _with_eyes(trials)
    decoders, sensors = as_decoders(decoder, trials, rate_hz), eye_sensors(trials)
    if not sensors:
        return Control.not_made(
            EYES,
            "no EOG channel was read, nor any at Fp1, Fp2, F7 or F8, so the eyes may play a part.",
        )
    prober = Prober(among, permutations, seed, jobs, repartition)
    try:
        probe = prober(trials, split, thinned([each.on_sensors(sensors) for each in decoders]))
    except BrainrecError as error:
        return Control.not_made(EYES, f"the decoder does not fit the eye sensors. {error}")
    if prober.cannot_fail(probe):
        return Control.not_made(EYES, TOO_FEW)
    rate, chance, test = result.held_out.rate, result.chance, result.permutation
    p_value = test.p_value if test else 1
    if repartition and (whole := result.partitions):
        rate, chance, p_value = whole.mean_held_out_rate, whole.chance, whole.p_value
    p, headline = prober.corrected(probe), percent(rate)
    seen = f"{probe.sensor}: {prober.figures(probe)}"
    control = partial(Control, name=EYES, probe=probe, p_corrected=p)
    lead = probe.held_out_rate - probe.chance
    rivals = lead >= RIVAL_SHARE * (rate - chance)
    # Where neither search found anything, one rate rivals the other by luck.
    found = min(probe.p_value, p_value) <= LEVEL
    if p > LEVEL and rivals and lead > 0 and found:
        return control(
            status="undecided",
            finding=f"Undecided: the eye sensors alone ({seen}) rival the headline's {headline},"
            " though that could be luck. Eye movements are not ruled out.",
        )
    if p > LEVEL:
        return control(
            status="passed", finding=f"Passed: the eye sensors did not tell classes apart ({seen})."
        )
    if not rivals:
        return control(
            status="passed",
            finding=f"Passed: the eye sensors told classes apart ({seen}), but far less well than"
            f" the headline's {headline}.",
        )
    return control(
        status="failed",
        finding=f"Failed: the eye sensors alone ({seen}) rival the headline's {headline}, so eye"
        " movements may explain the result.",
    )


def has_before_onset(trials: Trials) -> bool:
    return trials.start_s <= -max(SHORTEST_BEFORE_ONSET_S, 2 / trials.rate_hz)


def _with_eyes(trials: Trials) -> Trials:
    """The EOG that `read_trials` kept aside, unless the trials have since been cut without it."""
    return trials.eog if trials.eog and len(trials.eog) == len(trials) else trials


def eye_sensors(trials: Trials) -> list[str]:
    """The EOG channels, or else the sensors nearest to the eyes, and the pair across them."""
    trials = _with_eyes(trials)
    kinds = dict(zip(trials.channels, trials.kinds, strict=True))
    if eog := [name for name, kind in kinds.items() if kind == "eog"]:
        return eog
    eeg = [name for name, kind in kinds.items() if kind == "eeg"]
    positions = channel_positions(eeg, trials.positions)
    near = {site: name for site in FRONTAL if (name := channel_near(site, positions))}
    across = [f"{near['F7']}-{near['F8']}"] if {"F7", "F8"} <= near.keys() else []
    return [*dict.fromkeys(near.values()), *across]

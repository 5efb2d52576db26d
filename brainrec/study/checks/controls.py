"""Controls on input that should not tell classes apart: the time before onset, and the eyes."""

from dataclasses import replace
from functools import partial

from brainrec.eeg.channels import channel_near, channel_positions
from brainrec.eeg.prepare import Rate, before_onset
from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.errors import SettingError
from brainrec.search.grid import Grids, as_grids
from brainrec.stats.permutation import LEVEL
from brainrec.study.checks.controls_engine import (
    PERMUTATIONS,
    Control,
    Engine,
    corrected,
    figures,
    out_of_reach,
)
from brainrec.study.checks.thinning import thinned, with_window
from brainrec.study.result import Result
from brainrec.wording import percent

BEFORE_ONSET, EYES = "before_onset", "eyes"
FRONTAL = ("Fp1", "Fp2", "F7", "F8")
RIVAL_SHARE = 0.5  # of the headline's held-out rate above chance
SHORTEST_S = 0.04
TOO_FEW = "there are too few relabellings for it ever to fail."


def before_onset_control(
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
    """Search the stretch before onset, cut off before any filtering. `among` counts controls."""
    before = before_onset(trials) if has_before_onset(trials) else None
    if before is None:
        return Control.not_made(
            BEFORE_ONSET, "the epoch holds next to nothing before onset. Start epoch_s earlier."
        )
    grids = thinned([with_window(each, *before.epoch_s) for each in as_grids(grid)])
    try:
        probe = Engine(permutations, seed, rate_hz, jobs).probe(before, split, grids)
    except SettingError as error:
        return Control.not_made(BEFORE_ONSET, f"the grid does not fit the stretch. {error}")
    if out_of_reach(probe, among):
        return Control.not_made(BEFORE_ONSET, TOO_FEW)
    p, seen = corrected(probe, among), figures(probe, among)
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
    grid: Grids,
    result: Result,
    *,
    among: int = 1,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    rate_hz: Rate = "auto",
    jobs: int | None = None,
) -> Control:
    """Search the eye sensors, and compare them with `result`, the headline."""
    trials = _with_eyes(trials)
    sensors = eye_sensors(trials)
    if not sensors:
        return Control.not_made(
            EYES,
            "no EOG channel was read, nor any at Fp1, Fp2, F7 or F8, so the eyes may play a part.",
        )
    grids = thinned([replace(each, sensors=sensors) for each in as_grids(grid)])
    probe = Engine(permutations, seed, rate_hz, jobs).probe(trials, split, grids)
    if out_of_reach(probe, among):
        return Control.not_made(EYES, TOO_FEW)
    p, headline = corrected(probe, among), result.held_out.rate
    seen = f"{probe.sensor}: {figures(probe, among)}"
    control = partial(Control, name=EYES, probe=probe, p_corrected=p)
    lead = probe.held_out_rate - probe.chance
    rivals = lead >= RIVAL_SHARE * (headline - result.chance)
    # Where neither search found anything, one rate rivals the other by luck.
    found = min(probe.p_value, result.permutation.p_value if result.permutation else 1) <= LEVEL
    if p > LEVEL and rivals and lead > 0 and found:
        return control(
            status="undecided",
            finding=f"Undecided: the eye sensors alone ({seen}) rival the headline's"
            f" {percent(headline)}, though that could be luck. Eye movements are not ruled out.",
        )
    if p > LEVEL:
        return control(
            status="passed", finding=f"Passed: the eye sensors did not tell classes apart ({seen})."
        )
    if not rivals:
        return control(
            status="passed",
            finding=f"Passed: the eye sensors told classes apart ({seen}), but far less well than"
            f" the headline's {percent(headline)}.",
        )
    return control(
        status="failed",
        finding=f"Failed: the eye sensors alone ({seen}) rival the headline's {percent(headline)},"
        " so eye movements may explain the result.",
    )


def has_before_onset(trials: Trials) -> bool:
    return trials.start_s <= -max(SHORTEST_S, 2 / trials.rate_hz)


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

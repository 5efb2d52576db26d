"""False positives and power for simulated stories, and for sentences that each came once.

python -m scripts.calibrate.speech [--studies N] [--jobs N] [DESIGN ...]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from scipy.signal import lfilter

import brainrec as br
from brainrec.arrays import Floats
from scripts.calibrate.__main__ import PERMUTATIONS, WITH_SIGNAL, significant

CHANNELS, RATE_HZ = ("Fz", "Cz", "Pz", "Oz"), 50
MIXING = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(4), range(4))))
PATTERN = np.array([0.7, 1, 0.8, 0.5])[:, None]
STORY_S = np.arange(50 * RATE_HZ) / RATE_HZ
SENTENCE_S = np.arange(2 * RATE_HZ) / RATE_HZ
SENTENCES, BETWEEN_BREAKS = 30, 5
LAG = 5  # Samples from a sound to the response.
HEADER = "| Design | Studies | Significant | Rate (chance) |\n|---|---|---|---|"

Study = tuple[br.Trials, br.Decoder]


def smooth(rng: Generator, memory: float, *shape: int) -> Floats:
    return np.asarray(lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=shape)))


def noise(rng: Generator, trials: int, samples: int) -> Floats:
    return MIXING @ smooth(rng, 0.7, trials, len(CHANNELS), samples)


def heard(envelopes: Floats) -> Floats:
    return PATTERN * np.roll(envelopes - envelopes.mean(), LAG, axis=-1) / envelopes.std()


ENVELOPE = np.abs(smooth(np.random.default_rng(1), 0.85, len(STORY_S)))


def hearings(rng: Generator, count: int, speech: float = 0) -> Floats:
    """Slow waves and fading noise are locked to the start, and so is the response to `speech`."""
    wave = np.sin(STORY_S / 4 + rng.uniform(0, 6))
    slow = [np.exp(-STORY_S / 0.5), np.exp(-STORY_S / 10), STORY_S / 50, wave]
    locked = 2 * rng.normal(size=(4, 4)) @ slow + speech * heard(ENVELOPE)
    return locked + (1 + np.exp(-STORY_S / 15)) * noise(rng, count, len(STORY_S))


def stretches(*people: Floats) -> br.Trials:
    count, each = sum(map(len, people)), len(people[0])
    whole = br.Trials(
        1e-5 * np.concatenate(people),
        ["story"] * count,
        channels=CHANNELS,
        rate_hz=RATE_HZ,
        start_s=0,
        subjects=np.arange(count) // each,
        runs=np.arange(count) % each,
    )
    return whole.stretches(seconds=4, skip_s=2)


def from_repeats(rng: Generator, speech: float = 0) -> Study:
    return stretches(hearings(rng, 10, speech)), br.Whitened()


def from_envelope(rng: Generator, speech: float = 0) -> Study:
    return stretches(hearings(rng, 10, speech)), br.FromStimulus(
        {"story": ENVELOPE}, rate_hz=RATE_HZ
    )


def from_trends(rng: Generator) -> Study:
    sound = np.abs(smooth(rng, 0.85, len(STORY_S)))
    features = [sound * (1 + np.exp(-STORY_S / 15)) + STORY_S / 15, np.exp(-STORY_S / 10)]
    return stretches(hearings(rng, 10)), br.FromStimulus({"story": features}, rate_hz=RATE_HZ)


def changing_noise(rng: Generator) -> Study:
    """The noise of two channels fades further, and a rhythm of wandering phase grows."""
    volts = hearings(rng, 4)
    volts[:, :2] += 3 * np.exp(-STORY_S / 15) * noise(rng, 4, len(STORY_S))[:, :2]
    phases = 2 * np.pi * 10 * STORY_S + rng.normal(0, 0.3, (4, 1, len(STORY_S))).cumsum(axis=2)
    return stretches(volts + rng.normal(size=(4, 1)) * STORY_S / 10 * np.sin(phases)), br.Whitened()


def with_tone(rng: Generator, people: int = 1) -> Study:
    """The tone runs from too faint to be found to far above the noise, at any phase."""
    size, hz, count = 10 ** rng.uniform(-1.5, 1), rng.uniform(2, 23), 4 // people
    phases = 2 * np.pi * (hz * STORY_S + rng.random((people, count, 1, 1)))
    each = [hearings(rng, count) + rng.normal(0, size, (4, 1)) * np.sin(own) for own in phases]
    return stretches(*each), br.Whitened(borrow=people > 1)


def borrowing(rng: Generator) -> Study:
    return stretches(*(hearings(rng, 2) for _ in range(3))), br.Whitened(borrow=True)


def sentences(rng: Generator, people: int = 1) -> Study:
    """All have one order, in which sentences grow longer, and the longest follow the breaks.

    The response to any onset is larger after a break and early on, and the noise fades.
    """
    places = np.arange(SENTENCES)
    rested, early = places % BETWEEN_BREAKS == 0, np.exp(-places / 10)
    lengths_s = np.where(rested, 2, np.sort(rng.uniform(0.8, 1.7, SENTENCES)))
    sounds = np.abs(smooth(rng, 0.85, SENTENCES, len(SENTENCE_S)))
    sounds *= lengths_s[:, None] > SENTENCE_S
    response = PATTERN * np.sin(2 * np.pi * 3 * SENTENCE_S) * np.exp(-SENTENCE_S / 0.4)
    evoked = (1 + 4 * rested + 2 * early)[:, None, None] * response
    fading = 1 + early[:, None, None]
    volts = [evoked + fading * noise(rng, SENTENCES, len(SENTENCE_S)) for _ in range(people)]
    trials = br.Trials(
        1e-5 * np.concatenate(volts),
        np.tile(places, people),
        channels=CHANNELS,
        rate_hz=RATE_HZ,
        start_s=0,
        onsets_s=np.tile(np.cumsum(3 + 10 * rested), people),
        subjects=np.arange(people).repeat(SENTENCES),
    )
    return trials, br.FromStimulus(dict(enumerate(sounds)), rate_hz=RATE_HZ, borrow=people > 1)


@dataclass(frozen=True)
class Design:
    title: str
    study: Callable[[Generator], Study]
    has_signal: bool = False


DESIGNS = {
    "repeats": Design("A story, from repeats", from_repeats),
    "envelope": Design("A story, from the envelope", from_envelope),
    "trends": Design("A story, from features with slow trends", from_trends),
    "changing": Design("A story, while the noise's spectrum and pattern change", changing_noise),
    "tone": Design("A story, with a steady tone", with_tone),
    "shared-tone": Design(
        "The same, heard once by four people who borrow", partial(with_tone, people=4)
    ),
    "borrowing": Design("A story, with three people who borrow", borrowing),
    "sentences": Design("Sentences that came once, and whose length goes with breaks", sentences),
    "one-list": Design(
        "The same list for three people, asked to borrow", partial(sentences, people=3)
    ),
    "power-repeats": Design(
        "A story with a response of 0.4, from repeats", partial(from_repeats, speech=0.4), True
    ),
    "power-envelope": Design(
        "The same, from the envelope", partial(from_envelope, speech=0.4), True
    ),
}


def outcome(name: str, seed: int) -> tuple[bool, float, float]:
    trials, decoder = DESIGNS[name].study(np.random.default_rng(seed))
    result = br.analyze(trials, decoder=decoder, permutations=PERMUTATIONS, seed=seed, jobs=1)
    return significant(result), result.held_out.rate, result.chance


def table_line(name: str, studies: int, jobs: int = 1) -> str:
    design = DESIGNS[name]
    studies = round(WITH_SIGNAL * studies) if design.has_signal else studies
    outcomes = Parallel(jobs)(delayed(outcome)(name, seed) for seed in range(studies))
    share, rate, chance = np.mean(outcomes, axis=0)
    return f"| {design.title} | {studies:,} | {share:.1%} | {rate:.1%} ({chance:.1%}) |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", help=f"any of {', '.join(DESIGNS)}; by default all")
    parser.add_argument("--studies", type=int, default=1000, help="null studies per design")
    parser.add_argument("--jobs", type=int, default=-1, help="studies to run at once")
    options = parser.parse_args()
    if unknown := set(options.designs) - set(DESIGNS):
        parser.error(f"unknown design {min(unknown)}. Choose from {', '.join(DESIGNS)}")
    if options.studies < 5:
        parser.error("--studies must be 5 or more")
    print(HEADER)
    for name in options.designs or DESIGNS:
        print(table_line(name, options.studies, options.jobs), flush=True)


if __name__ == "__main__":
    main()

"""The sentences, words or pictures of a simulated study, and which is presented when."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.simulate.settings import Simulation

# fmt: off
CAPITALS = {
    "Athens": "Greece", "Berlin": "Germany", "Bern": "Switzerland", "Brussels": "Belgium",
    "Budapest": "Hungary", "Copenhagen": "Denmark", "Dublin": "Ireland", "Helsinki": "Finland",
    "Lisbon": "Portugal", "London": "England", "Madrid": "Spain", "Oslo": "Norway",
    "Paris": "France", "Riga": "Latvia", "Rome": "Italy", "Sofia": "Bulgaria",
    "Stockholm": "Sweden", "Vienna": "Austria", "Warsaw": "Poland", "Zagreb": "Croatia",
}
FORMS = (
    "{city} is in {country}", "{city} is north of {country}", "{city} is not east of {country}",
    "The capital of {country} is {city}", "The capital of {country} is not {city}",
    "{city} is the largest city in {country}", "{city} is not the largest city in {country}",
)
NAMES = {
    "words": ("first", "second", "third", "yes", "no", "right", "left"),
    "pictures": ("circle", "square", "triangle", "line", "red", "blue", "green", "yellow"),
}
# fmt: on

JITTER = 0.05  # of the interval, either way; it keeps mains hum from locking to the onsets
BREAK_INTERVALS = 4
STORY_SENTENCE_S = 2.4


@dataclass(frozen=True, eq=False)
class Stimuli:
    """Each class's name and duration, and for sentences the words' (onset, duration) rows.

    `texts` are their words.
    """

    names: tuple[str, ...]
    durations_s: Floats
    words: dict[str, Floats]
    texts: dict[str, list[str]]


def make_stimuli(simulation: Simulation, rng: np.random.Generator) -> Stimuli:
    count = simulation.classes
    shortest_s, longest_s = simulation.sentence_range_s
    if simulation.stimuli in NAMES:
        names = (*NAMES[simulation.stimuli], *_made_up_words())[:count]
        return Stimuli(tuple(sorted(names)), np.full(count, round(shortest_s, 3)), {}, {})
    sentences = _sentences()
    names = tuple(sorted(sentences[i] for i in rng.choice(len(sentences), count, replace=False)))
    texts = list(names)
    if simulation.stimuli == "stories":
        names = tuple(f"story {k + 1:0{len(str(count))}}" for k in range(count))
        told = rng.choice(sentences, (count, round(longest_s / STORY_SENTENCE_S) + 1))
        texts = [" ".join(own) for own in told]
    lengths = [_spoken_lengths(text, rng) for text in texts]
    ranks = np.argsort(np.argsort([length.sum() for length in lengths]))
    durations_s = np.linspace(shortest_s, longest_s, count)[ranks].round(3)
    words = dict(zip(names, map(_timed, lengths, durations_s), strict=True))
    return Stimuli(names, durations_s, words, dict(zip(names, map(str.split, texts), strict=True)))


def _spoken_lengths(sentence: str, rng: np.random.Generator) -> Floats:
    letters = np.array([len(word) for word in sentence.split()])
    return (3 + letters) * rng.uniform(0.75, 1.25, len(letters))


def _timed(lengths: Floats, duration_s: float) -> Floats:
    durations_s = lengths * (duration_s / lengths.sum())
    return np.array([durations_s.cumsum() - durations_s, durations_s]).T.round(3)


@cache
def _sentences() -> tuple[str, ...]:
    parts = product(FORMS, CAPITALS, CAPITALS.values())
    return tuple(form.format(city=city, country=country) for form, city, country in parts)


@cache
def _made_up_words() -> tuple[str, ...]:
    syllables = ["".join(letters) for letters in product("bdfgkmptvz", "aeiou")]
    return tuple(first + second for second, first in product(syllables, repeat=2))


@dataclass(frozen=True, eq=False)
class Schedule:
    """One run: each trial's class, onset sample, and strength of the common response."""

    labels: Ints
    onsets: Ints
    freshness: Floats


def trial_counts(simulation: Simulation, rng: np.random.Generator) -> Ints:
    most = np.broadcast_to(simulation.trials, simulation.classes)
    if simulation.fewest_trials is None:
        return most
    return rng.integers(simulation.fewest_trials, most, endpoint=True)


def orders(
    simulation: Simulation, counts: Ints, listing: Ints, rng: np.random.Generator
) -> list[Ints]:
    """The classes of each run's trials. `listing` is an order that all subjects share."""
    runs = simulation.run_count
    if simulation.order == "nested":
        lists = np.array_split(listing, runs)
        return [rng.permutation(np.repeat(part, counts[part])) for part in lists]
    pieces = _pieces(simulation, counts, listing, rng)
    if len(pieces) < runs:
        return np.array_split(np.concatenate(pieces), runs)
    shares = np.array_split(np.arange(len(pieces)), runs)
    return [np.concatenate([pieces[i] for i in share]) for share in shares]


def _pieces(
    simulation: Simulation, counts: Ints, listing: Ints, rng: np.random.Generator
) -> list[Ints]:
    """The sequence, in the stretches that a change of run should not interrupt."""
    match simulation.order:
        case "shuffled":
            return [rng.permutation(np.repeat(listing, counts[listing]))]
        case "blocks":
            return [np.full(counts[label], label) for label in listing]
        case "streaks":
            streaks = [
                np.full(min(simulation.streak, count - done), label)
                for label, count in enumerate(counts)
                for done in range(0, count, simulation.streak)
            ]
            return [streaks[i] for i in rng.permutation(len(streaks))]
    rounds = [listing[counts[listing] > done] for done in range(counts.max())]
    return rounds if simulation.order == "fixed" else [rng.permutation(each) for each in rounds]


def schedule(simulation: Simulation, labels: Ints, rng: np.random.Generator) -> Schedule:
    """Onsets never depend on the classes, so the gaps between trials give nothing away."""
    count = len(labels)
    stretch, progress = np.divmod(np.arange(count) * min(simulation.breaks + 1, count), count)
    rested = np.diff(stretch, prepend=0)
    gaps = 1 + rng.uniform(-JITTER, JITTER, count) + BREAK_INTERVALS * rested
    lead_s = -min(simulation.epoch_s[0], simulation.signal_window_s[0])
    onsets_s = lead_s + simulation.mean_interval_s * gaps.cumsum()
    # No two runs are alike, which is what makes classes nested in runs a hazard.
    freshness = rng.uniform(0.6, 1.4) * (1 - simulation.fade) ** (progress / count)
    return Schedule(labels, np.ceil(onsets_s * simulation.rate_hz).astype(int), freshness)

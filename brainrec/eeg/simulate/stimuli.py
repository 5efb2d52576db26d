"""The sentences, words or pictures of a simulated study, and their timing."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.simulate.settings import Simulation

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


@dataclass(frozen=True, eq=False)
class Stimuli:
    """Each class's name and duration, and for sentences the words' (onset, duration) rows."""

    names: tuple[str, ...]
    durations_s: Floats
    words: dict[str, Floats]


def make_stimuli(simulation: Simulation, rng: np.random.Generator) -> Stimuli:
    count = simulation.classes
    shortest_s, longest_s = simulation.sentence_range_s
    if simulation.stimuli != "sentences":
        names = (*NAMES[simulation.stimuli], *_made_up_words())[:count]
        return Stimuli(tuple(sorted(names)), np.full(count, round(shortest_s, 3)), {})
    sentences = _sentences()
    names = tuple(sorted(sentences[i] for i in rng.choice(len(sentences), count, replace=False)))
    lengths = [_spoken_lengths(name, rng) for name in names]
    ranks = np.argsort(np.argsort([length.sum() for length in lengths]))
    durations_s = np.linspace(shortest_s, longest_s, count)[ranks].round(3)
    return Stimuli(
        names, durations_s, dict(zip(names, map(_timed, lengths, durations_s), strict=True))
    )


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

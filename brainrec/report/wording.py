"""Counts, recipes and users' labels as the report spells them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate

from brainrec.report.saved import Saved
from brainrec.search.grid import WHITENED
from brainrec.wording import from_log10

MISSING = "–"
# Axis: its name, its unit in the report, and the factor from the stored unit.
AXES = {
    "max_sd": ("Censoring limit α", "SD", 1),
    "low_hz": ("Low frequency L", "Hz", 1),
    "width_hz": ("Width W", "Hz", 1),
    "sines": ("Sine waves kept", "number", 1),
    "start_s": ("Window start s", "ms", 1000),
    "end_s": ("Window end e", "ms", 1000),
    "lag_s": ("Lag after word onset α", "ms", 1000),
    "word_fraction": ("Stretch compared β", "word durations", 1),
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def power_of_ten(exponent: float) -> str:
    whole = round(exponent)
    return f"{10.0**whole:g}" if abs(whole) < 3 else f"10{str(whole).translate(_SUPERSCRIPTS)}"


def from_log(log10_value: float, *, up: bool = False) -> str:
    """`from_log10`, with its power of ten typeset."""
    digits, _, exponent = from_log10(log10_value, up=up).partition("e")
    return f"{digits}\N{NBSP}×\N{NBSP}{power_of_ten(int(exponent))}" if exponent else digits


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def span(low: float, high: float) -> str:
    return " to ".join(f"{end:g}" for end in sorted({low, high})).replace("-", "−")


def joined(words: Sequence[str], most: int = 12) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def axis_label(axis: str) -> str:
    return "{} ({})".format(*AXES[axis])


def control_name(name: str) -> str:
    return name.replace("_", " ")


def sensor_text(recipe: Saved) -> str:
    return "all channels, whitened" if recipe["sensor"] == WHITENED else recipe["sensor"]


def spectral_text(recipe: Saved) -> str:
    if recipe.get("sines"):
        return counted(recipe["sines"], "sine wave")
    return f"{span(recipe['low_hz'], recipe['low_hz'] + recipe['width_hz'])} Hz"


def window_text(recipe: Saved) -> str:
    if recipe.get("word_fraction"):
        lag = f"{1000 * recipe['lag_s']:g} ms"
        return f"{recipe['word_fraction']:g} of each word's duration from {lag} after its onset"
    return f"{span(1000 * recipe['start_s'], 1000 * recipe['end_s'])} ms"


def recipe_text(recipe: Saved) -> str:
    censored = [f"censored at {recipe['max_sd']:g} SD"] if recipe.get("max_sd") else []
    return ", ".join([sensor_text(recipe), *censored, spectral_text(recipe), window_text(recipe)])


def printable(text: str) -> str:
    """With the characters that SVG and HTML cannot hold spelt out."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def letter_widths(text: str) -> list[float]:
    """Roughly, in ordinary letters. The viewer picks the font, so no measure would be exact."""

    def width(letter: str) -> float:
        if letter in "MWmw%@…" or unicodedata.east_asian_width(letter) in "WF":
            return 1.7
        return 1.2 if letter.isupper() else 1

    return list(map(width, text))


def shortened(text: str, room: int) -> str:
    """One line no wider than `room` letters. The middle goes, as like labels differ at the end."""
    line = " ".join(printable(text).split())
    widths = letter_widths(line)
    if sum(widths) <= room:
        return line
    head = sum(width <= room * 2 // 3 for width in accumulate(widths))
    tail = sum(width < room - room * 2 // 3 for width in accumulate(reversed(widths)))
    return f"{line[:head]}…{line[len(line) - tail :]}"

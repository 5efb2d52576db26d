"""Which stored labels are wanted, and the class that each stands for."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Any

from brainrec.eeg.read import tables
from brainrec.eeg.read.options import Labels, as_list
from brainrec.eeg.read.source import Event
from brainrec.errors import DataError, SettingError, choices, listed

WORD = "word/"
_CUT = re.compile(r"(-99|boundary|(BAD|EDGE) boundary|New Segment/.*)")
_BAD = re.compile(r"(?i:bad_.*|Bad Interval/.*)|BAD\b[^a-z]*|BAD\W+\S+")
_BAD_IF_LASTING = re.compile(r"BAD.*|(?i:bad(\W+\S+)?)")
_STORED = ("stored", "code", "trigger", "marker", "value", "event", "id", "number")
_CLASS = ("class", "sentence", "label", "name", "text", "word", "stimulus", "trial_type")


def clean(text: Any) -> str:
    """A label without surrounding space or BrainVision's `Stimulus/`; code 3.0 is 3."""
    bare = unicodedata.normalize("NFC", str(text)).replace("\xa0", " ")
    bare = bare.strip().removeprefix("Stimulus/").strip()
    number = unicodedata.normalize("NFKC", bare)
    if re.fullmatch(r"-?\d{1,15}\.0+|-?\d(\.\d+)?[Ee]\+0\d", number):
        return f"{float(number):.15g}"
    return number if number.isdecimal() else bare


def is_cut(event: Event) -> bool:
    """Whether samples are missing here, as EEGLAB, BrainVision and MNE mark it."""
    return bool(_CUT.fullmatch(event.text))


def is_bad_span(event: Event) -> bool:
    """`BAD_blink` is a bad span; "Badgers dig" and "Bad news travels fast" are sentences."""
    lasting = event.duration_s > 0 and _BAD_IF_LASTING.fullmatch(event.text)
    return bool(_BAD.fullmatch(event.text) or lasting) and not is_cut(event)


def is_label(event: Event) -> bool:
    return not (event.text.startswith(WORD) or is_cut(event) or is_bad_span(event))


def _spellings(text: str) -> set[str]:
    """The other ways to ask for a stored label: `S  1` is also `S1` and code 1."""
    spaced = " ".join(text.split())
    spellings = {spaced, spaced.removeprefix("Comment/")}
    if marker := re.fullmatch(r"(?:\w+/)?([A-Z]) ?(\d+)", spaced):
        letter, code = marker.groups()
        spellings |= {f"{letter} {code}", letter + code} | ({code} if letter == "S" else set())
    return spellings


@dataclass(frozen=True)
class Wanted:
    """Labels or patterns, each with its class; None keeps the label as the class's name."""

    classes: Mapping[str, str | None]
    table: Path | None = None

    def match(
        self, events: Iterable[Event], *, any_event: bool = False
    ) -> tuple[dict[str, str], list[str]]:
        """The class of each stored label that is wanted, and the names that match nothing.

        Patterns pass over words, cuts and bad spans, unless `any_event` is set.
        """
        stored = {event.text: event for event in events}
        by_spelling: dict[str, list[str]] = {}
        for text in stored:
            for spelling in _spellings(text):
                by_spelling.setdefault(spelling, []).append(text)
        named: dict[str, str] = {}
        by_pattern: dict[str, str] = {}
        absent = []
        for name, class_name in self.classes.items():
            spelt = [
                t for t in by_spelling.get(" ".join(name.split()), []) if t not in self.classes
            ]
            texts = [name] * (name in stored) + spelt
            named |= dict.fromkeys(texts, class_name or name)
            if not texts and re.search(r"[*[]", name):
                texts = [
                    t for t, e in stored.items() if (any_event or is_label(e)) and _fits(t, name)
                ]
                by_pattern = {text: class_name or text for text in texts} | by_pattern
            if not texts:
                absent.append(name)
        return by_pattern | named, absent


def _fits(text: str, pattern: str) -> bool:
    return any(fnmatchcase(spelling, pattern) for spelling in {text, *_spellings(text)})


def refuse_absent(absent: list[str], stored: list[str], where: str) -> SettingError:
    remedy = choices(absent[0], stored) if stored else "It has no events: give `events`."
    if any("\\x" in text for text in stored):
        remedy += " Some are not UTF-8: set annotation_encoding, to latin-1 for example."
    return SettingError(f"There is no label {listed(absent)} in {where}. {remedy}")


def label_table(labels: Labels | None) -> Path | None:
    is_table = isinstance(labels, str) and labels.lower().endswith(tables.SUFFIXES)
    return Path(str(labels)) if is_table or isinstance(labels, PathLike) else None


def wanted_labels(labels: Labels, *, encoding: str) -> Wanted:
    if path := label_table(labels):
        return Wanted(_read_label_table(path, encoding), path)
    if isinstance(labels, Mapping):
        classes: dict[str, str | None] = {clean(k): str(v).strip() for k, v in labels.items()}
    else:
        classes = dict.fromkeys(map(clean, as_list(labels)))
    if not classes:
        raise SettingError("labels is empty. List the wanted labels, or leave it out.")
    return Wanted(classes)


def _read_label_table(path: Path, encoding: str) -> dict[str, str | None]:
    known = {tables.heading_key(name) for name in _STORED + _CLASS}
    table = tables.read_table(
        path,
        encoding=encoding,
        is_heading=lambda cells: (
            sum(map(bool, cells)) > 1 and any(tables.heading_key(c) in known for c in cells)
        ),
        needs="a column of stored labels ('code') and one of their names ('class')",
    )
    stored, name = table.find(_STORED), table.find(_CLASS)
    used = [at for at, heading in enumerate(table.heading) if heading]
    if len(used) == 2 and (stored is None or name is None):
        stored, name = reversed(used) if stored == used[1] else used
    else:
        stored, name = table.require(_STORED), table.require(_CLASS)
    classes: dict[str, str | None] = {}
    for line, row in table.rows:
        label = clean(row[stored])
        if not label or not row[name]:
            raise DataError(f"{path}, line {line} lacks a label or its class. Give both.")
        if classes.setdefault(label, row[name]) != row[name]:
            raise DataError(
                f"{path}, line {line}: {label!r} is {row[name]!r} here and {classes[label]!r}"
                " above. Give each label one class."
            )
    return classes

"""Which stored labels are wanted, and the class that each stands for."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from brainrec.arrays import Floats
from brainrec.errors import DataError, SettingError
from brainrec.io import tables
from brainrec.io.source import Event, Labels, as_list

WORD = "word/"
# Exporters to BrainVision turn what they do not know into a comment.
_ANY_TYPE = r"(?is)(?:(?:comment|marker|annotation)/\s*)*"
_CUT = re.compile(_ANY_TYPE + r"(-99|((bad|edge)[ _])?boundary|new[ _]?segment)(/.*)?")
_BAD = re.compile(_ANY_TYPE + r"(bad_.*|bad ?interval(/.*)?)")
# MNE goes by these first letters alone, which words and sentences share.
_PERHAPS_CUT = re.compile(_ANY_TYPE + r"edge([\W_]\S*)?")
_PERHAPS_BAD = re.compile(_ANY_TYPE + r"bad.*")
# The limits within which an event is like the stimuli. They are set by reasoning, not by tuning:
# a mark between two stimuli is at most half their spacing from one, and an oddball is 1 in 5.
_LEAST_SPACING, _LEAST_SHARE, _DURATION_RATIO, _PULSE_S = 0.75, 0.2, 3, 0.02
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


@lru_cache(maxsize=2**14)
def reads_like_mark(text: str) -> bool:
    return any(mark.fullmatch(text) for mark in (_CUT, _PERHAPS_CUT, _PERHAPS_BAD))


def is_cut(event: Event) -> bool:
    """Whether samples are missing here, as EEGLAB, BrainVision and MNE mark it."""
    if not reads_like_mark(event.text):
        return False
    return bool(
        _CUT.fullmatch(event.text) or (_PERHAPS_CUT.fullmatch(event.text) and not event.stimulus)
    )


def is_bad_span(event: Event) -> bool:
    """`BAD_blink` is a bad span. So is all that MNE rejects by, unless it behaves as a stimulus."""
    if not reads_like_mark(event.text) or is_cut(event):
        return False
    return bool(
        _BAD.fullmatch(event.text) or (_PERHAPS_BAD.fullmatch(event.text) and not event.stimulus)
    )


def is_mark(event: Event) -> bool:
    return reads_like_mark(event.text) and (is_cut(event) or is_bad_span(event))


def is_label(event: Event) -> bool:
    return not (event.text.startswith(WORD) or is_mark(event))


def in_order(events: Sequence[Event]) -> list[Event]:
    """The events that have a text, cleaned, by onset, and with stimuli told from marks."""
    cleaned = {text: clean(text) for text in {event.text for event in events}}
    rows = [Event(e.onset_s, e.duration_s, cleaned[e.text], e.columns, e.stimulus) for e in events]
    rows = sorted((row for row in rows if row.text), key=by_onset)
    if not any(map(reads_like_mark, cleaned.values())):
        return rows
    stimuli = _stimuli_among_marks([row for row in rows if not math.isnan(row.onset_s)])
    return [row._replace(stimulus=True) if row.text in stimuli else row for row in rows]


def by_onset(event: Event) -> tuple[bool, float]:
    """A key for sorting, which puts events without an onset last."""
    return math.isnan(event.onset_s), event.onset_s


def _stimuli_among_marks(events: Sequence[Event]) -> set[str]:
    """The texts that last as long as other events, come about as often, and take their own turn."""
    doubtful: dict[str, list[Event]] = {}
    others = []
    for event in events:
        if reads_like_mark(event.text):
            doubtful.setdefault(event.text, []).append(event)
        elif not event.text.startswith(WORD):
            others.append(event)
    onsets_s = np.array([event.onset_s for event in others])
    durations_s = np.array([max(event.duration_s, _PULSE_S) for event in others])
    _, texts = np.unique([event.text for event in others], return_inverse=True)
    comments = np.array([event.text.startswith("Comment/") for event in others], dtype=bool)
    stimuli = set()
    for text, own in doubtful.items():
        ratios = durations_s / max(median(event.duration_s for event in own), _PULSE_S)
        alike = (ratios < _DURATION_RATIO) & (ratios > 1 / _DURATION_RATIO)
        alike &= comments == text.startswith("Comment/")
        if alike.sum() <= max(1, _LEAST_SHARE * len(others)):
            continue
        often = len(own) >= _LEAST_SHARE * np.median(np.unique_counts(texts[alike]).counts)
        if often and _takes_turns(np.array([event.onset_s for event in own]), onsets_s[alike]):
            stimuli.add(text)
    return stimuli


def _takes_turns(own_s: Floats, others_s: Floats) -> bool:
    """Whether these onsets keep as far from the others as the others do from one another."""
    padded_s = np.concatenate([[-np.inf], others_s, [np.inf]])
    after = np.searchsorted(padded_s, own_s)
    apart_s = np.minimum(own_s - padded_s[after - 1], padded_s[after] - own_s)
    spacing_s = np.quantile(np.diff(others_s), 0.1, method="lower")
    # Without these events, the others lie further apart than they did.
    spacing_s *= len(others_s) / (len(others_s) + len(own_s))
    return bool(np.quantile(apart_s, 0.25) >= _LEAST_SPACING * spacing_s)


def _spellings(text: str) -> set[str]:
    """The other ways to ask for a stored label: `S  1` is also `S1` and code 1."""
    spaced = " ".join(text.split())
    spellings = {spaced, spaced.removeprefix("Comment/")}
    if marker := re.fullmatch(r"(?:\w+/)?([A-Z]) ?(\d+)", spaced):
        letter, code = marker.groups()
        spellings |= {f"{letter} {code}", letter + code} | ({code} if letter == "S" else set())
    return spellings


def shortest_spelling(text: str) -> str:
    """One name for a label, however each recording spells it."""
    return min(sorted(_spellings(text)), key=len)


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
            texts = [name, *spelt] if name in stored else spelt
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

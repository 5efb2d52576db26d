"""Which events become trials and why others are dropped, settled before any sample is read."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.data.trials import LONGEST_EPOCH_S, AccountRow
from brainrec.errors import DataError, SettingError, choices, listed
from brainrec.io import tables
from brainrec.io.cutting import Montage, align
from brainrec.io.events import (
    DURATION,
    END,
    ONSET,
    SENTENCE,
    cell,
    has_onset,
    refuse_absent,
)
from brainrec.io.guess_labels import is_marker_name
from brainrec.io.labels import WORD, Wanted, clean, is_bad_span, is_cut, is_label, reads_like_mark
from brainrec.io.source import Event, ReadOptions, Source, as_list
from brainrec.io.survey import Survey

KEPT = "kept"
TOO_LARGE = "over reject_volts"
NO_ONSET, TWICE, CONTESTED = "without an onset", "logged twice", "two labels at one onset"
# No two stimuli follow each other this fast; a bouncing trigger or a second log does.
SAME_ONSET_S = 0.02
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

_ROUNDING_S = 0.005

Timings = list[tuple[float, float]]


@dataclass(frozen=True)
class Candidates:
    """A recording's wanted events, at the stimulus's onset. `drop_log` has KEPT or a reason.

    `logged_s` are their times before any onset marker or delay moved them.
    """

    events: list[Event]
    labels: list[str]
    logged_s: Floats
    stored_s: Floats
    drop_log: list[str]


@dataclass(frozen=True)
class Plan:
    """What will be read. Reading, and describing without reading, both start from it."""

    survey: Survey
    montage: Montage
    candidates: tuple[Candidates, ...]
    words: dict[str, Floats]
    options: ReadOptions

    @property
    def sample_range(self) -> tuple[int, int]:
        """The epoch's first sample and the one after its last, counted from onset."""
        epoch_s = self.options.epoch_s
        first, stop = (round(float(s) * self.montage.rate_hz) for s in epoch_s or (0, 0))
        if stop <= first:
            raise SettingError(f"epoch_s {epoch_s} holds no sample. Give a longer one.")
        return first, stop

    @property
    def notices(self) -> tuple[str, ...]:
        others = [
            f"{one.source.name} has none of the labels."
            for one, found in zip(self.survey.opened, self.candidates, strict=True)
            if not found.events
        ]
        unused = sorted(set(self.words) - set(self.survey.classes.values()))
        others += [f"Word timings of {listed(unused)} belong to no class."] if unused else []
        if doubt := self.survey.guess and self.survey.guess.doubt:
            others.append(f"Check the labels that were chosen: {doubt}.")
        return (*self.survey.notices, *self.montage.notices, *others, *_drop_notices(self.counts))

    @property
    def counts(self) -> tuple[AccountRow, ...]:
        """The drop log, counted by file, class and reason."""
        rows = []
        for one, found in zip(self.survey.opened, self.candidates, strict=True):
            counts = Counter(zip(found.labels, found.drop_log, strict=True))
            rows += [AccountRow(one.source.name, *key, n) for key, n in sorted(counts.items())]
        return tuple(rows)

    @property
    def kept(self) -> int:
        return sum(found.drop_log.count(KEPT) for found in self.candidates)

    def drop(self, trials: Ints, reasons: Sequence[str]) -> None:
        """Drop the trials at these positions among those kept so far."""
        kept = [
            (found, at)
            for found in self.candidates
            for at, reason in enumerate(found.drop_log)
            if reason == KEPT
        ]
        for trial, reason in zip(trials, reasons, strict=True):
            found, at = kept[trial]
            found.drop_log[at] = reason
        self.refuse_if_empty()

    @property
    def files(self) -> Ints:
        """For each trial kept so far, the position of its recording."""
        counts = [found.drop_log.count(KEPT) for found in self.candidates]
        return np.repeat(np.arange(len(counts)), counts)

    def refuse_if_empty(self) -> None:
        if not self.kept:
            raise DataError(
                f"{self.survey.where}: no trial is left. {' '.join(_drop_notices(self.counts))}"
                " Check the recording, epoch_s, the labels and any rejection."
            )


def _drop_notices(rows: Sequence[AccountRow]) -> list[str]:
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row.fate] += row.trials
    lost = ", ".join(f"{count} {reason}" for reason, count in counts.items() if reason != KEPT)
    return [f"Of {counts.total()} trials found, {counts[KEPT]} were kept: {lost}."] if lost else []


def make_plan(survey: Survey, options: ReadOptions) -> Plan:
    montage = align([one.source for one in survey.opened], options)
    survey.refuse_if_no_events()
    for one in survey.opened:
        if one.events.rivals:
            raise SettingError(
                f"{one.source.name} has codes in {one.events.origin} and in"
                f" {', '.join(one.events.rivals)}. Name the one that marks the trials in `events`."
            )
    candidates = tuple(
        find_candidates(
            one.source,
            one.events.rows,
            one.notes,
            survey.classes,
            rate_hz=montage.rate_hz,
            options=options,
        )
        for one in survey.opened
    )
    events = [event for found in candidates for event in found.events]
    _refuse_keeping_nothing(events, options.keep, survey.where)
    if events and options.item_column is not None:
        cell(events[0], options.item_column, survey.where)  # Refused before any sample is read.
    plan = Plan(survey, montage, candidates, _words(survey, candidates, options), options)
    plan.refuse_if_empty()
    return plan


def _words(
    survey: Survey, candidates: Sequence[Candidates], options: ReadOptions
) -> dict[str, Floats]:
    if options.words is not None:
        return read_word_table(Path(options.words), survey.classes, encoding=options.table_encoding)
    if not any(note.text.startswith(WORD) for one in survey.opened for note in one.notes):
        return {}
    labels, timings = [], []
    for one, found in zip(survey.opened, candidates, strict=True):
        # A word's marker is as early as its sentence's.
        trials = [
            event._replace(onset_s=event.onset_s - options.trigger_delay_s)
            for event in found.events
            if not math.isnan(event.onset_s)
        ]
        labels += [survey.classes[event.text] for event in trials]
        timings += annotated_words(one.notes, trials)
    return usual_words(labels, timings)


def find_candidates(
    source: Source,
    events: Sequence[Event],
    notes: Sequence[Event],
    classes: Mapping[str, str],
    *,
    rate_hz: float,
    options: ReadOptions,
) -> Candidates:
    """`notes` are searched for bad spans and cuts. The first drop reason that applies counts."""
    wanted = first_of_repeats([e for e in events if e.text in classes], options.repeats_within_s)
    labels = [classes[event.text] for event in wanted]
    logged_s = np.array([event.onset_s for event in wanted])
    twice = _logged_twice(logged_s, labels)
    onsets_s = logged_s
    if options.onset_marker is not None:
        onsets_s = _at_marker(source, events, logged_s, options)
    onsets_s = onsets_s + options.trigger_delay_s
    stored_s = source.clock.stored_s(onsets_s)
    tests = {
        NO_ONSET: np.isnan(logged_s),
        TWICE: twice,
        CONTESTED: _contested(logged_s, labels),
        "not matching keep": ~_matches_keep(source, wanted, options.keep),
        "without its onset marker": np.isnan(onsets_s),
    }
    if options.epoch_s is not None:
        marks = [n for n in notes if reads_like_mark(n.text) and n.text not in classes]
        marks = [mark for mark in marks if not math.isnan(mark.onset_s)]
        tests |= _timing_faults(source, onsets_s, marks, options.epoch_s, rate_hz, options)
    drop_log = np.select(list(tests.values()), list(tests), KEPT).tolist()
    moved = [e._replace(onset_s=s) for e, s in zip(wanted, onsets_s.tolist(), strict=True)]
    return Candidates(moved, labels, logged_s, stored_s, drop_log)


def first_of_repeats(events: list[Event], within_s: float) -> list[Event]:
    """Where every word carries its sentence's code, the first word's marks the trial."""
    return [
        event
        for before, event in zip([None, *events], events, strict=False)
        if not (before and before.text == event.text and event.onset_s - before.onset_s < within_s)
    ]


def _logged_twice(onsets_s: Floats, labels: Sequence[str]) -> Bools:
    latest: dict[str, float] = {}
    twice = np.zeros(len(labels), dtype=bool)
    for at, (onset_s, label) in enumerate(zip(onsets_s.tolist(), labels, strict=True)):
        twice[at] = onset_s - latest.get(label, -np.inf) < SAME_ONSET_S
        latest[label] = onset_s
    return twice


def _contested(onsets_s: Floats, labels: Sequence[str]) -> Bools:
    """The same samples must not stand for two classes."""
    moment = np.cumsum(~(np.diff(onsets_s, prepend=-np.inf) < SAME_ONSET_S))
    differs = np.array(labels[1:], dtype=str) != np.array(labels[:-1], dtype=str)
    return np.isin(moment, moment[1:][differs & (np.diff(moment) == 0)])


def _at_marker(
    source: Source, events: Sequence[Event], logged_s: Floats, options: ReadOptions
) -> Floats:
    """The n-th onset marker from each label on, if it comes before the next label."""
    texts, absent = Wanted({clean(options.onset_marker): None}).match(events, any_event=True)
    if absent and events:
        raise refuse_absent(absent, [events], source.name)
    markers_s = [e.onset_s for e in events if e.text in texts and not math.isnan(e.onset_s)]
    limits_s = np.append(logged_s[~np.isnan(logged_s)], np.inf)
    found = np.full(len(logged_s), np.nan)
    for at, onset_s in enumerate(limits_s[:-1]):
        nth = bisect_left(markers_s, onset_s - 1e-6) + options.onset_number - 1
        next_s = limits_s[np.searchsorted(limits_s, onset_s + SAME_ONSET_S)]
        if nth < len(markers_s) and markers_s[nth] < next_s - 1e-6:
            found[at] = markers_s[nth]
    return found


def _value_key(value: Any) -> str:
    text = clean(value).casefold()
    return _TRUTHS.get(text, text)


def _matches_keep(source: Source, events: Sequence[Event], keep: Mapping[str, Any]) -> Bools:
    matches = np.ones(len(events), dtype=bool)
    for column, values in keep.items():
        allowed = {_value_key(value) for value in as_list(values)}
        cells = [cell(event, column, source.name) for event in events]
        matches &= np.array([_value_key(text) in allowed for text in cells], dtype=bool)
    return matches


def _refuse_keeping_nothing(events: Sequence[Event], keep: Mapping[str, Any], where: str) -> None:
    for column, values in keep.items():
        cells = sorted({cell(event, column, where) for event in events})
        for value in as_list(values):
            if _value_key(value) not in map(_value_key, cells):
                raise SettingError(
                    f"No trial of {where} has {column} = {value!r}. {choices(str(value), cells)}"
                )


def _timing_faults(
    source: Source,
    onsets_s: Floats,
    notes: Sequence[Event],
    epoch_s: Sequence[float],
    rate_hz: float,
    options: ReadOptions,
) -> dict[str, Bools]:
    """Everything is compared in samples, so that a trial that only touches a cut is kept."""
    clock = source.clock
    stored_s = clock.stored_s(onsets_s)
    starts, stops = (np.round(stored_s * rate_hz) + round(s * rate_hz) for s in epoch_s)
    if source.stored_epoch_s:
        _check_within(source, epoch_s, rate_hz, options.trigger_delay_s)
    marked_s = clock.stored_s(np.array([note.onset_s for note in notes if is_cut(note)]))
    # EEGLAB puts a boundary half a sample before the first sample that follows it.
    cuts = np.ceil(np.append(marked_s, clock.pauses_s) * rate_hz - 0.25)
    spans_s = np.array([(n.onset_s, n.onset_s + n.duration_s) for n in notes if is_bad_span(n)])
    bad_from, bad_to = np.round(clock.stored_s(spans_s.reshape(-1, 2)) * rate_hz).T
    in_pause = np.abs(clock.recorded_s(np.nan_to_num(stored_s)) - onsets_s) > 1.5 / rate_hz
    onsets = np.round(stored_s * rate_hz)
    if source.stored_epoch_s:
        # An epoch need not hold its own onset, which then lies among its neighbour's samples.
        onsets = starts
    parted = _overlap(np.minimum(starts, onsets), np.maximum(stops, onsets), cuts, cuts)
    return {
        "before the start": starts < 0,
        "past the end": stops > source.samples(rate_hz),
        "across a gap or cut": in_pause | parted,
        "in a bad span": _overlap(starts, stops, bad_from, np.maximum(bad_to, bad_from + 1)),
    }


def _overlap(starts: Floats, stops: Floats, span_starts: Floats, span_stops: Floats) -> Bools:
    begun = np.searchsorted(np.sort(span_starts), stops, side="left")
    return begun > np.searchsorted(np.sort(span_stops), starts, side="right")


def _check_within(source: Source, epoch_s: Sequence[float], rate_hz: float, delay_s: float) -> None:
    assert source.stored_epoch_s
    first, last = (round(s * rate_hz) for s in source.stored_epoch_s)
    start, stop = (round(s * rate_hz) + round(delay_s * rate_hz) for s in epoch_s)
    if start < first or stop > last:
        stored = ", ".join(f"{s - delay_s:.4g}" for s in source.stored_epoch_s)
        raise SettingError(
            f"epoch_s {list(epoch_s)} reaches outside what {source.name} stores. Keep it within"
            f" [{stored}]."
        )


def annotated_words(events: Sequence[Event], trials: Sequence[Event]) -> list[Timings]:
    """For each trial, the `word/...` events from its onset until it ends or another begins."""
    events = [event for event in events if not math.isnan(event.onset_s)]
    words = [event for event in events if event.text.startswith(WORD) and event.duration_s > 0]
    if not words:
        return [[] for _ in trials]
    onsets_s = [word.onset_s + _ROUNDING_S for word in words]
    trials_s = [*(trial.onset_s for trial in trials), np.inf]
    others_s = [*_sentence_onsets(events, len(words)), np.inf]
    timings = []
    for trial, next_s in zip(trials, trials_s[1:], strict=True):
        first = bisect_left(onsets_s, trial.onset_s)
        end_s = trial.onset_s + trial.duration_s
        if not trial.duration_s and first < len(words):
            end_s = others_s[bisect_left(others_s, onsets_s[first])]
        own = words[first : bisect_left(onsets_s, min(end_s, next_s))]
        timings.append([(word.onset_s - trial.onset_s, word.duration_s) for word in own])
    return timings


def _sentence_onsets(events: Sequence[Event], words: int) -> list[float]:
    """Where any sentence may begin, wanted or not: at a label that is no marker of each word."""
    counts = Counter(event.text for event in events if is_label(event))
    texts = {text for text, n in counts.items() if n < 0.75 * words and not is_marker_name(text)}
    return [event.onset_s for event in events if event.text in texts]


def usual_words(labels: Sequence[str], timings: Sequence[Timings]) -> dict[str, Floats]:
    """The median timing of each class, over its trials with the usual number of words."""
    by_class: dict[str, list[Timings]] = {}
    for label, words in zip(labels, timings, strict=True):
        if words:
            by_class.setdefault(label, []).append(words)
    usual = {}
    for label, trials in by_class.items():
        [(length, _)] = Counter(map(len, trials)).most_common(1)
        usual[label] = np.median([words for words in trials if len(words) == length], axis=0)
    return usual


def read_word_table(path: Path, classes: Mapping[str, str], *, encoding: str) -> dict[str, Floats]:
    """A row per word, under its class or stored label, timed from the sentence's onset."""
    table = tables.read_table(
        path,
        encoding=encoding,
        is_heading=has_onset,
        needs="the columns 'sentence', 'onset' and 'duration'",
    )
    sentence, onsets_s = table.require(SENTENCE), np.array(table.seconds(table.require(ONSET)))
    if table.find(DURATION) is None and (end := table.find(END)) is not None:
        durations_s = table.seconds(end) - onsets_s
    else:
        durations_s = np.array(table.seconds(table.require(DURATION)))
    names = set(classes.values())
    words: dict[str, Timings] = {}
    for (line, cells), onset_s, duration_s in zip(table.rows, onsets_s, durations_s, strict=True):
        if not (cells[sentence] and 0 <= onset_s < onset_s + duration_s < LONGEST_EPOCH_S):
            raise DataError(
                f"{path}, line {line}: a word of {cells[sentence]!r} starts at {onset_s:g} and"
                f" lasts {duration_s:g}. Give every word its sentence, and seconds from that"
                " sentence's onset (for milliseconds, use 'onset_ms' and 'duration_ms')."
            )
        label = clean(cells[sentence])
        name = label if label in names else classes.get(label, label)
        words.setdefault(name, []).append((onset_s, duration_s))
    if missing := sorted(names - set(words)):
        raise DataError(f"{path} has no words for {listed(missing)}. It has {listed(words)}.")
    return {name: np.array(sorted(set(timings))) for name, timings in words.items()}

"""Which of a recording's wanted events become trials, and why the others do not."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrec.arrays import Bools, Floats
from brainrec.eeg.read.events import cell, refuse_absent
from brainrec.eeg.read.labels import Wanted, clean, is_bad_span, is_cut
from brainrec.eeg.read.options import ReadOptions, as_list
from brainrec.eeg.read.source import Event, Source
from brainrec.errors import SettingError, choices

KEPT = "kept"
TOO_LARGE = "over reject_volts"
# No two stimuli follow each other this fast; a bouncing trigger or a second log does.
_SAME_ONSET_S = 0.02
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Candidates:
    """A recording's wanted events, at the stimulus's onset, and what became of each."""

    events: list[Event]
    labels: list[str]
    stored_s: Floats
    fates: list[str]


def find_candidates(
    source: Source,
    events: Sequence[Event],
    notes: Sequence[Event],
    classes: Mapping[str, str],
    *,
    rate_hz: float,
    options: ReadOptions,
) -> Candidates:
    """`notes` are searched for bad spans and cuts. A trial meets the first fate that applies."""
    wanted = _first_of_repeats([e for e in events if e.text in classes], options.repeats_within_s)
    labels = [classes[event.text] for event in wanted]
    logged_s = np.array([event.onset_s for event in wanted])
    twice = _logged_twice(logged_s, labels)
    onsets_s = logged_s
    if options.onset_marker is not None:
        onsets_s = _at_marker(source, events, logged_s, options)
    onsets_s = onsets_s + options.trigger_delay_s
    stored_s = source.clock.stored_s(onsets_s)
    tests = {
        "without an onset": np.isnan(logged_s),
        "logged twice": twice,
        "two labels at one onset": _contested(logged_s, labels),
        "not matching keep": ~_matches_keep(source, wanted, options.keep),
        "without its onset marker": np.isnan(onsets_s),
    }
    if options.epoch_s is not None:
        unwanted = [n for n in notes if n.text not in classes and not np.isnan(n.onset_s)]
        tests |= _losses(source, onsets_s, unwanted, options.epoch_s, rate_hz, options)
    fates = np.select(list(tests.values()), list(tests), KEPT).tolist()
    moved = [e._replace(onset_s=s) for e, s in zip(wanted, onsets_s.tolist(), strict=True)]
    return Candidates(moved, labels, stored_s, fates)


def _first_of_repeats(events: list[Event], within_s: float) -> list[Event]:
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
        twice[at] = onset_s - latest.get(label, -np.inf) < _SAME_ONSET_S
        latest[label] = onset_s
    return twice


def _contested(onsets_s: Floats, labels: Sequence[str]) -> Bools:
    """The same samples must not stand for two classes."""
    moment = np.cumsum(~(np.diff(onsets_s, prepend=-np.inf) < _SAME_ONSET_S))
    differs = np.array(labels[1:], dtype=str) != np.array(labels[:-1], dtype=str)
    return np.isin(moment, moment[1:][differs & (np.diff(moment) == 0)])


def _at_marker(
    source: Source, events: Sequence[Event], logged_s: Floats, options: ReadOptions
) -> Floats:
    """The n-th onset marker from each label on, if it comes before the next label."""
    texts, absent = Wanted({clean(options.onset_marker): None}).match(events, any_event=True)
    if absent and events:
        raise refuse_absent(absent, [events], source.name)
    markers_s = [e.onset_s for e in events if e.text in texts and not np.isnan(e.onset_s)]
    limits_s = np.append(logged_s[~np.isnan(logged_s)], np.inf)
    found = np.full(len(logged_s), np.nan)
    for at, onset_s in enumerate(limits_s[:-1]):
        nth = bisect_left(markers_s, onset_s - 1e-6) + options.onset_number - 1
        next_s = limits_s[np.searchsorted(limits_s, onset_s + _SAME_ONSET_S)]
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


def refuse_keeping_nothing(events: Sequence[Event], keep: Mapping[str, Any], where: str) -> None:
    for column, values in keep.items():
        cells = sorted({cell(event, column, where) for event in events})
        for value in as_list(values):
            if _value_key(value) not in map(_value_key, cells):
                raise SettingError(
                    f"No trial of {where} has {column} = {value!r}. {choices(str(value), cells)}"
                )


def _losses(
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

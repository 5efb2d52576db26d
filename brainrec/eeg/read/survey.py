"""Everything that headers and events say about a study, before any trial is cut."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from brainrec.eeg.read import bids
from brainrec.eeg.read.events import (
    Events,
    events_table,
    find_events,
    quotable_labels,
    refuse_absent,
)
from brainrec.eeg.read.family import Family, choose_family
from brainrec.eeg.read.labels import by_onset, in_order, is_label, wanted_labels
from brainrec.eeg.read.opening import open_recording
from brainrec.eeg.read.options import File, ReadOptions
from brainrec.eeg.read.recordings import Recording
from brainrec.eeg.read.source import Event, Source
from brainrec.errors import DataError, SettingError, listed


@dataclass(frozen=True)
class Opened:
    recording: Recording
    source: Source
    events: Events

    @property
    def notes(self) -> list[Event]:
        """Everything that may mark a bad span, a cut or a word."""
        own = [] if self.events.origin == "annotations" else in_order(self.source.annotations)
        # A technician's few notes are no second list of the stimuli, however alike they are.
        if 5 * len(own) < len(self.events.rows):
            own = [note._replace(stimulus=False) for note in own]
        notes = [*own, *self.events.rows]
        known = {(note.onset_s, note.text) for note in notes}
        notes += [mark for mark in self.events.marks if (mark.onset_s, mark.text) not in known]
        return sorted(notes, key=by_onset)

    @property
    def label_counts(self) -> Counter[str]:
        return Counter(event.text for event in self.events.rows if is_label(event))


@dataclass(frozen=True)
class Survey:
    """`classes` maps stored labels to class names. `family` is set if they were chosen unasked."""

    opened: tuple[Opened, ...]
    classes: dict[str, str]
    family: Family | None
    notices: tuple[str, ...]

    @property
    def where(self) -> str:
        others = len(self.opened) - 1
        return self.opened[0].source.name + (f" and {others} more" if others else "")

    @cached_property
    def quotable(self) -> set[str]:
        """The stored texts that are safe to quote. The others may be notes about a patient."""
        return quotable_labels([one.events.rows for one in self.opened])

    def refuse_if_no_events(self) -> None:
        if not self.classes:
            raise DataError(
                f"{self.where} has no events: no annotations, trigger codes or BIDS table. Name a"
                " table or a trigger channel in `events`."
            )


def events_for_each(recordings: Sequence[Recording], options: ReadOptions) -> list[File | None]:
    given = options.events
    if given is None or isinstance(given, str | PathLike):
        return [recording.events or given for recording in recordings]
    if len(given) != len(recordings):
        raise SettingError(
            f"events lists {len(given)} tables for {len(recordings)} recordings. List one for"
            " each, or use a pattern such as {stem}_events.tsv."
        )
    return list(given)


def survey(
    recordings: Sequence[Recording], options: ReadOptions, *, partial: bool = False
) -> Survey:
    """With `partial` these recordings are part of a study, and may lack some of its labels."""
    wanted = None
    if options.labels is not None:
        wanted = wanted_labels(options.labels, encoding=options.table_encoding)
    opened = []
    for recording, given in zip(recordings, events_for_each(recordings, options), strict=True):
        source = open_recording(recording, options)
        events = find_events(recording, source, given, wanted=wanted, options=options)
        opened.append(Opened(recording, _as_trigger(source, events), events))
    _refuse_shared_rows(opened)
    notices = tuple(notice for one in opened for notice in one.source.notices + one.events.notices)
    runs = [one.events.rows for one in opened]
    if wanted is None:
        family = choose_family(runs)
        notices += family.notices
        classes = {label: label for label in family.labels}
        return Survey(tuple(opened), classes, family, notices)
    classes, absent = wanted.match(event for one in opened for event in one.events.rows)
    found = Survey(tuple(opened), classes, None, notices)
    # A table may list stimuli that were not shown; but text among its codes is a slip.
    slip = all(map(str.isdecimal, classes)) and not all(map(str.isdecimal, absent))
    if absent and not (classes and (partial or (wanted.table and not slip))):
        raise refuse_absent(absent, runs, f"{found.where} ({opened[0].events.origin})")
    if absent:
        notices += (f"{found.where} has no trial labelled {listed(absent)}.",)
    return replace(found, notices=notices)


def _as_trigger(source: Source, events: Events) -> Source:
    """The channel that gave the labels holds the answer, whatever it is called."""
    channels = (
        replace(channel, kind="stim") if events.origin == f"channel {channel.name}" else channel
        for channel in source.channels
    )
    return replace(source, channels=tuple(channels))


def _refuse_shared_rows(opened: Sequence[Opened]) -> None:
    """One list of onsets cannot be right for two recordings, unless BIDS says that it is."""
    seen: dict[tuple[Path, tuple[float, ...]], str] = {}
    for one in opened:
        table = one.events.table
        if table and not (bids.entities(table) or table == events_table(one.recording, None)):
            key = table, tuple(event.onset_s for event in one.events.rows[:1])
            if (other := seen.setdefault(key, one.source.name)) != one.source.name:
                raise SettingError(
                    f"{table} would give {other} and {one.source.name} the same events. Add a"
                    " 'file' column to it, or give each its table, as in {stem}_events.tsv."
                )

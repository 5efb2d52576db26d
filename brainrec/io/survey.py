"""Opening a study's recordings: all that headers and events say, before any trial is cut."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.arrays import Floats
from brainrec.data.channels import channel_positions, electrodes, standard_name
from brainrec.errors import DataError, SettingError, listed
from brainrec.io import bids, edf
from brainrec.io.events import (
    Events,
    events_table,
    find_events,
    quotable_labels,
    refuse_absent,
)
from brainrec.io.guess_labels import StimulusLabels, guess_labels
from brainrec.io.labels import Wanted, by_onset, clean, in_order, is_label, wanted_labels
from brainrec.io.recordings import ARRAY_SUFFIXES, Recording, header_of, is_fieldtrip
from brainrec.io.source import FROM_ARRAYS, Event, File, ReadOptions, Source, volts_per

# Where this share of the channels are known electrodes, the rest are something else.
_LEAST_KNOWN_SHARE = 0.6


@dataclass(frozen=True)
class Opened:
    recording: Recording
    source: Source
    events: Events

    @cached_property
    def notes(self) -> list[Event]:
        """Everything that may mark a bad span, a cut or a word."""
        own = [] if self.events.origin == "annotations" else in_order(self.source.annotations)
        # A technician's few notes are no second list of the stimuli, however alike they are.
        if 5 * len(own) < len(self.events.rows):
            own = [note._replace(stimulus=False) for note in own]
        if not own and not self.events.marks:
            return self.events.rows
        notes = [*own, *self.events.rows]
        known = {(note.onset_s, note.text) for note in notes}
        notes += [mark for mark in self.events.marks if (mark.onset_s, mark.text) not in known]
        return sorted(notes, key=by_onset)

    @property
    def label_counts(self) -> Counter[str]:
        return Counter(event.text for event in self.events.rows if is_label(event))


@dataclass(frozen=True)
class Survey:
    """`classes` maps stored labels to class names. `guess` is set if none were asked for."""

    opened: tuple[Opened, ...]
    classes: dict[str, str]
    guess: StimulusLabels | None
    notices: tuple[str, ...]

    @property
    def where(self) -> str:
        others = len(self.opened) - 1
        return self.opened[0].source.name + (f" and {others} more" if others else "")

    @cached_property
    def quotable(self) -> set[str]:
        """The stored texts that are safe to quote. The others may be notes about a patient."""
        return quotable_labels([one.events.rows for one in self.opened])

    def unwanted_stimuli(self, onset_marker: str | None) -> set[str]:
        """The labels that were not asked for, but are shuffled among those that were."""
        counts = sum((one.label_counts for one in self.opened), Counter[str]())
        others = counts.keys() - self.classes.keys()
        if onset_marker is not None:
            events = (event for one in self.opened for event in one.events.rows)
            others -= Wanted({clean(onset_marker): None}).match(events)[0].keys()
        if self.guess or not others:
            return set()
        guess = self._stimulus_labels
        wanted = sum(counts[text] for text in self.classes)
        among = sum(counts[text] for text in guess.labels if text in self.classes)
        # Responses taken for stimuli would hide blocks, and trials may be cut at the responses.
        return set() if guess.doubt or 2 * among < wanted else others.intersection(guess.labels)

    @cached_property
    def _stimulus_labels(self) -> StimulusLabels:
        return guess_labels([one.events.rows for one in self.opened])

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
        guess = guess_labels(runs)
        notices += guess.notices
        classes = {label: label for label in guess.labels}
        return Survey(tuple(opened), classes, guess, notices)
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


def open_recording(recording: Recording, options: ReadOptions) -> Source:
    try:
        source = open_source(recording.path, recording.held, options)
        return _with_positions(_with_kinds_settled(source))
    except OSError as error:
        raise DataError(
            f"{recording.path} cannot be read: {error.strerror}. Check the path and permissions."
        ) from None


def open_source(path: Path, held: Any, options: ReadOptions) -> Source:
    """The file at `path`, or else the MNE object `held`, as it and its sidecars describe it."""
    if held is not None:
        from brainrec.io.through_mne import open_object

        return open_object(held, str(path))
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES and not is_fieldtrip(path):
        raise DataError(f"{path} is not in a format of recordings. {FROM_ARRAYS}")
    rows = bids.channel_rows(path, encoding=options.table_encoding)
    if suffix in edf.SUFFIXES:
        source = edf.open_edf(path, annotation_encoding=options.annotation_encoding)
    else:
        from brainrec.io.vendors import open_file

        source = open_file(header_of(path) or path, bids.bad_channels(rows))
    source = bids.with_channel_rows(source, path, rows)
    return bids.with_electrodes(source, path, encoding=options.table_encoding)


def _with_kinds_settled(source: Source) -> Source:
    """Most formats call every channel EEG, so one that is no known electrode must look the part."""
    channels = source.channels
    eeg = [channel for channel in channels if channel.kind == "eeg"]
    placed = electrodes([c.name for c in eeg])
    unplaced = [
        at for at, c in enumerate(channels) if c.kind in ("eeg", "misc") and c.name not in placed
    ]
    vouched = {c.name for c in eeg if c.kind_stated or c.position}
    unstated = [
        at for at in unplaced if channels[at].kind == "eeg" and channels[at].name not in vouched
    ]
    keys = {standard_name(name) for name in placed}
    kinds = {at: "syst" for at in unstated if _describes_another(channels[at].name, keys)}
    markers, constant = _markers_and_constants(source, [at for at in unplaced if at not in kinds])
    kinds |= dict.fromkeys(markers, "stim")
    strangers = [at for at in unstated if at not in kinds]
    lively = len(eeg) - sum(channels[at].kind == "eeg" for at in {*kinds, *constant})
    mostly_placed = len(placed | {c.name for c in eeg if c.position}) > _LEAST_KNOWN_SHARE * lively
    voltages = any(volts_per(channel.unit) for channel in eeg)
    for at in strangers:
        if mostly_placed or (voltages and not volts_per(channels[at].unit)):
            kinds[at] = "misc"
    settled = (replace(c, kind=kinds[at]) if at in kinds else c for at, c in enumerate(channels))
    return replace(source, channels=tuple(settled))


def _describes_another(name: str, electrode_keys: set[str]) -> bool:
    """As `HSI_TP9` and `Fp1 imp` do, beside TP9 and Fp1. `C3_A2` is a bipolar pair."""
    words = re.findall(r"[^\W_]+", name)
    about = any(standard_name(word) in electrode_keys for word in words)
    return about and electrodes(words) != set(words)


def _markers_and_constants(source: Source, picks: Sequence[int]) -> tuple[set[int], set[int]]:
    """A channel that moves in rare steps, where others do not, is a marker whatever its name."""
    picks = [at for at in picks if not source.channels[at].fault]
    if not picks:
        return set(), set()
    moving = {at: np.count_nonzero(np.diff(row)) / len(row) for at, row in glimpse(source).items()}
    if max(moving.values()) < 0.5:
        return set(), set()
    flat = [at for at in picks if not moving[at]]
    markers = {at for at in picks if 0 < moving[at] < 0.2} | _ever_moving(source, flat)
    return markers, set(flat) - markers


def _with_positions(source: Source) -> Source:
    """Settled on the whole cap, as a few of its names may fit another."""
    eeg = [channel for channel in source.channels if channel.kind == "eeg"]
    recorded = {channel.name: channel.position for channel in eeg if channel.position}
    places = channel_positions([channel.name for channel in eeg], recorded)
    channels = (replace(c, position=places.get(c.name)) for c in source.channels)
    return replace(source, channels=tuple(channels))


def _ever_moving(source: Source, picks: Sequence[int]) -> set[int]:
    """Tells a sparse marker from a dead electrode."""
    moving = set()
    for group in source.by_rate(picks).values():
        for _, values in source.chunks(group):
            moving |= {
                at for at, spread in zip(group, np.ptp(values, axis=1), strict=True) if spread
            }
    return moving


def glimpse(source: Source) -> dict[int, Floats]:
    """A stretch from the middle of each readable channel, by the channel's position."""
    samples: dict[int, Floats] = {}
    readable = [at for at, channel in enumerate(source.channels) if not channel.fault]
    for rate_hz, picks in source.by_rate(readable).items():
        total = source.samples(rate_hz)
        length = min(math.ceil(source.chunk_s * rate_hz), total)
        start = (total - length) // 2
        samples |= zip(picks, source.read(picks, start, start + length), strict=True)
    return dict(sorted(samples.items()))

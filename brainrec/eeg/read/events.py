"""A recording's events: from a table, its annotations or a trigger channel."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from brainrec.eeg.channels import find_channel
from brainrec.eeg.read import bids, tables
from brainrec.eeg.read.family import is_marker_name
from brainrec.eeg.read.labels import Wanted, clean, is_label
from brainrec.eeg.read.options import File, ReadOptions
from brainrec.eeg.read.recordings import PLACEHOLDERS, SUFFIXES, Recording
from brainrec.eeg.read.source import Event, Source
from brainrec.eeg.read.triggers import trigger_events
from brainrec.errors import DataError, SettingError, choices, listed

_FEW_NOTES = 20
_LABEL = ("trial_type", "label", "class", "sentence", "stimulus", "condition", "description")
_CODE = ("value", "code", "trigger", "marker", "type", "event", "stim_file", "word")
_OWNER = {"file": ("file", "filename", "recording"), "run": ("run",), "subject": ("subject",)}


@dataclass(frozen=True)
class Events:
    """Events in order of onset. Table rows with no onset come last, as NaN.

    `rivals` are other trigger channels that could as well be the source of the trials.
    """

    origin: str
    rows: list[Event]
    table: Path | None = None
    rivals: tuple[str, ...] = ()


def in_seconds_or_ms(*names: str) -> list[str]:
    return [name + unit for name in names for unit in ("", "_s", "_sec", "_seconds", "_ms")]


ONSET = in_seconds_or_ms("onset", "onset_time", "start", "start_time", "time")
DURATION = in_seconds_or_ms("duration")


def has_onset(cells: list[str]) -> bool:
    keys = set(map(tables.heading_key, cells))
    return sum(map(bool, cells)) > 1 and any(tables.heading_key(name) in keys for name in ONSET)


def in_order(events: Sequence[Event]) -> list[Event]:
    """The events that have a text, cleaned, by onset."""
    cleaned = {text: clean(text) for text in {event.text for event in events}}
    rows = [Event(e.onset_s, e.duration_s, cleaned[e.text], e.columns) for e in events]
    return sorted(
        (row for row in rows if row.text), key=lambda row: (math.isnan(row.onset_s), row.onset_s)
    )


def events_table(recording: Recording, given: File | None) -> Path | None:
    """The table that holds this recording's events, if they come from one."""
    if given is None:
        return bids.sidecar(recording.path, "events")
    name = str(given)
    if isinstance(given, str) and not name.lower().endswith(tables.SUFFIXES):
        return None
    for key in (*PLACEHOLDERS, "stem"):
        value = recording.stated_run if key == "run" else getattr(recording, key)
        name = name.replace(f"{{{key}}}", value or f"{{{key}}}")
    path = Path(name).expanduser()
    beside = recording.path.parent / path
    return beside if beside.is_file() and not path.is_file() else path


def find_events(
    recording: Recording,
    source: Source,
    given: File | None,
    *,
    wanted: Wanted | None,
    options: ReadOptions,
) -> Events:
    if table := events_table(recording, given):
        if source.stored_epoch_s:
            raise SettingError(f"{source.name} is already cut into epochs. Leave `events` out.")
        return _from_table(table, recording, source, wanted, options)
    if given not in (None, "annotations"):
        return _from_channel(source, _named_channel(source, str(given)), options)
    notes = Events("annotations", _relabelled(source, in_order(source.annotations), options))
    if given or (_holds_trials(notes, wanted) and (wanted or _stimuli(notes) > _FEW_NOTES)):
        return notes
    triggers = _from_any_channel(source, wanted, options)
    if triggers is None:
        return notes
    # A technician's few notes do not hide the triggers.
    outnumber = _holds_trials(triggers, wanted) and _stimuli(triggers) > 5 * _stimuli(notes)
    named = wanted and _holds_trials(triggers, wanted)
    return triggers if named or outnumber or not any(map(is_label, notes.rows)) else notes


def _stimuli(events: Events) -> int:
    counts = Counter(row.text for row in events.rows if is_label(row))
    return sum(count for text, count in counts.items() if not is_marker_name(text))


def _holds_trials(events: Events, wanted: Wanted | None) -> bool:
    if wanted:
        return bool(wanted.match(events.rows)[0])
    counts = Counter(row.text for row in events.rows if is_label(row))
    return sum(count > 1 and not is_marker_name(text) for text, count in counts.items()) > 1


def _relabelled(source: Source, rows: list[Event], options: ReadOptions) -> list[Event]:
    """Epochs may take their labels from a column of their metadata."""
    if options.label_column is None:
        return rows
    return [row._replace(text=clean(cell(row, options.label_column, source.name))) for row in rows]


def cell(event: Event, column: str, where: str) -> str:
    for heading, value in event.columns.items():
        if tables.heading_key(heading) == tables.heading_key(column):
            return value
    remedy = choices(column, event.columns) if event.columns else "Name a table in `events`."
    raise SettingError(f"The events of {where} have no column {column!r}. {remedy}")


def _named_channel(source: Source, name: str) -> int:
    names = [channel.name for channel in source.channels]
    if (pick := find_channel(name, names)) is None:
        raise SettingError(
            f"events is {name!r}, which is neither a .tsv or .csv table nor a channel of"
            f" {source.name}. {choices(name, ['annotations', *reversed(names)])}"
        )
    return pick


def _from_channel(source: Source, pick: int, options: ReadOptions) -> Events:
    rows = trigger_events(source, pick, mask=options.trigger_mask)
    return Events(f"channel {source.channels[pick].name}", rows)


def _from_any_channel(source: Source, wanted: Wanted | None, options: ReadOptions) -> Events | None:
    picks = [at for at, channel in enumerate(source.channels) if channel.kind == "stim"]
    # In FIF files these sum up the single lines.
    picks = [at for at in picks if source.channels[at].name in ("STI 014", "STI101")] or picks
    found = []
    for pick in [] if source.stored_epoch_s else picks:
        try:
            found.append(_from_channel(source, pick, options))
        except DataError:
            continue  # Not a channel of codes. Naming it in `events` gives the reason.
    useful = [events for events in found if _holds_trials(events, wanted)]
    if rivals := [events.origin for events in useful if events.rows != useful[0].rows]:
        return replace(useful[0], rivals=tuple(rivals))
    return next((events for events in useful or found if events.rows), None)


def _from_table(
    path: Path, recording: Recording, source: Source, wanted: Wanted | None, options: ReadOptions
) -> Events:
    table = tables.read_table(
        path,
        encoding=options.table_encoding,
        is_heading=has_onset,
        needs="an 'onset' column, in seconds, and a column of labels",
        may_be_empty=bool(bids.entities(path)),
    )
    if not table.rows:
        return Events(path.name, [], path)
    table = _own_rows(table, recording)
    onsets_s, lasting = table.seconds(table.require(ONSET)), table.find(DURATION)
    durations_s = [0.0] * len(onsets_s) if lasting is None else table.seconds(lasting)
    _check_scale(path, source, onsets_s)
    column = _label_column(table, wanted, options.label_column)
    rows = [
        Event(
            onset_s,
            duration_s if duration_s > 0 else 0.0,
            cells[column],
            dict(zip(table.heading, cells, strict=True)),
        )
        for onset_s, duration_s, (_, cells) in zip(onsets_s, durations_s, table.rows, strict=True)
        if cells[column] != "n/a"
    ]
    if not bids.entities(path) and not any(row.text for row in rows):
        raise DataError(f"{path}: the column {table.heading[column]!r} is empty. Set label_column.")
    return Events(f"{path.name}, column {table.heading[column]}", in_order(rows), path)


def _own_rows(table: tables.Table, recording: Recording) -> tables.Table:
    """One table may serve several recordings, if a column says whose each row is."""
    if bids.entities(table.path):
        return table
    own: dict[str, list[str | None]] = {
        "file": [recording.path.name, recording.stem],
        "run": [recording.stated_run],
        "subject": [recording.subject],
    }
    rows = table.rows
    for key, headings in _OWNER.items():
        column, names = table.find(headings), {name.lstrip("0") for name in own[key] if name}
        if column is None or not names:
            continue
        owners = sorted({cells[column] for _, cells in rows})
        matching = [row for row in rows if row[1][column].lstrip("0") in names]
        # A column of files may just as well name the stimuli.
        are_owners = key != "file" or all(name.lower().endswith(SUFFIXES) for name in owners)
        if not matching and len(owners) > 1 and are_owners:
            raise DataError(
                f"{table.path} has no row for {recording.path}: its {key} is {own[key][0]!r}, and"
                f" the column has {listed(owners)}. Make them agree."
            )
        rows = matching or rows
    return tables.Table(table.path, table.heading, rows)


def _check_scale(path: Path, source: Source, onsets_s: list[float]) -> None:
    end_s = source.clock.starts_s[-1] + source.clock.stretch_s
    late = [onset_s for onset_s in onsets_s if onset_s > end_s]
    if len(late) > len(onsets_s) / 2:
        raise DataError(
            f"{path} has onsets up to {max(late):g}, but {source.name} lasts {end_s:g} s. Give"
            " seconds from its first sample, or head a column of milliseconds 'onset_ms'."
        )


def _label_column(table: tables.Table, wanted: Wanted | None, named: str | None) -> int:
    """The column asked for; else the first usual one that holds the wanted labels."""
    if named is not None:
        return table.require([named])
    usual = [at for name in _LABEL + _CODE if (at := table.find([name])) is not None]
    times = table.find(ONSET), table.find(DURATION)
    others = [at for at, heading in enumerate(table.heading) if heading and at not in times]
    # The only other column holds the labels, unless it has numbers, such as scores or latencies.
    wordy = len(others) == 1 and any(cells[others[0]][:1].isalpha() for _, cells in table.rows)
    candidates = usual or (others if wordy else [])
    for at in candidates:
        rows = [Event(0.0, 0.0, clean(cells[at])) for _, cells in table.rows if cells[at] != "n/a"]
        if _holds_trials(Events("", rows), wanted):
            return at
    return candidates[0] if candidates else table.require(_LABEL, "Set label_column. ")

"""A recording's events: from a table, its annotations or a trigger channel."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from brainrec.data.channels import find_channel
from brainrec.errors import DataError, SettingError, choices, listed
from brainrec.io import bids, tables
from brainrec.io.guess_labels import guess_labels, is_marker_name, quotable
from brainrec.io.labels import Wanted, clean, in_order, is_label, is_mark, reads_like_mark
from brainrec.io.recordings import PLACEHOLDERS, SUFFIXES, Recording
from brainrec.io.source import Event, File, ReadOptions, Source
from brainrec.io.triggers import is_status, trigger_events

# So few annotations, or this many times fewer than the triggers, may be a technician's notes.
_FEW_NOTES, _TRIGGERS_PER_NOTE = 20, 5
# The usual headings of a column of labels, in order of preference.
_LABEL = ("trial_type", "label", "class", "sentence", "stimulus", "condition", "description")
_CODE = ("value", "code", "trigger", "marker", "type", "event", "stim_file", "word")
MISSING = ("", "n/a")
# Columns that say what a row is, and columns that pass a verdict on it.
_TYPE = re.compile("trialtype|(event|marker)?(type|code)|value|event|marker|annotation|description")
_VERDICT = re.compile(".*(status|quality|art[ie]fact|reject|exclu).*")
_OWNER = {"file": ("file", "filename", "recording"), "run": ("run",), "subject": ("subject",)}


@dataclass(frozen=True)
class Events:
    """Events in order of onset. Table rows with no onset come last, as NaN.

    `rivals` are other trigger channels that could as well be the source of the trials. `marks`
    are bad spans and cuts that lie elsewhere than in `rows` and the recording's annotations.
    """

    origin: str
    rows: list[Event]
    table: Path | None = None
    rivals: tuple[str, ...] = ()
    marks: tuple[Event, ...] = ()
    notices: tuple[str, ...] = ()


def in_seconds_or_ms(*names: str) -> list[str]:
    return [name + unit for name in names for unit in ("", "_s", "_sec", "_seconds", "_ms")]


ONSET = in_seconds_or_ms("onset", "onset_time", "start", "start_time", "time")
DURATION = in_seconds_or_ms("duration")
SENTENCE = ("sentence", "class", "label", "trial_type", "stimulus", "code")
END = in_seconds_or_ms("offset", "end", "end_time", "stop")


def has_onset(cells: list[str]) -> bool:
    keys = set(map(tables.heading_key, cells))
    return sum(map(bool, cells)) > 1 and any(tables.heading_key(name) in keys for name in ONSET)


def quotable_labels(runs: Sequence[Sequence[Event]]) -> set[str]:
    """The texts that a message may quote. It is stored with the results, so notes are not."""
    counts = Counter(event.text for run in runs for event in run if is_label(event))
    guess = guess_labels(runs)
    sure = [] if guess.doubt else [text for text in guess.labels if counts[text] > 2]
    return {*sure, *guess.left_out, *quotable({text: counts[text] for text in guess.labels})}


def refuse_absent(absent: list[str], runs: Sequence[Sequence[Event]], where: str) -> SettingError:
    stored = {event.text for run in runs for event in run if is_label(event)}
    shown = quotable_labels(runs)
    remedy = [choices(absent[0], sorted(shown))] if shown else []
    if not stored:
        remedy.append("It has no events: give `events`.")
    if rare := stored - shown:
        remedy.append(f"`brainrec inspect` shows its other texts ({len(rare)}).")
    if any("\\x" in text for text in stored):
        remedy.append("Some are not UTF-8: set annotation_encoding, to latin-1 for example.")
    return SettingError(f"There is no label {listed(absent)} in {where}. {' '.join(remedy)}")


def events_table(recording: Recording, given: File | None) -> Path | None:
    """The table that holds this recording's events, if they come from one."""
    if given is None:
        return bids.sidecar(recording.path, "events")
    name = str(given)
    if isinstance(given, str) and not name.lower().endswith(tables.SUFFIXES):
        return None
    for key in PLACEHOLDERS:
        value = recording.stated_run if key == "run" else getattr(recording, key)
        name = name.replace(f"{{{key}}}", value or f"{{{key}}}")
    stems = recording.file_stem, recording.stem
    paths = [Path(name.replace("{stem}", stem)).expanduser() for stem in stems]
    places = [place for path in paths for place in (path, recording.path.parent / path)]
    return next(filter(Path.is_file, places), paths[0])


def find_events(
    recording: Recording,
    source: Source,
    given: File | None,
    *,
    wanted: Wanted | None,
    options: ReadOptions,
) -> Events:
    """The events that may be trials. Bad spans and cuts count wherever else they are stored."""
    table, sidecar = events_table(recording, given), events_table(recording, None)
    if source.stored_epoch_s:
        if table and given:
            raise SettingError(f"{source.name} is already cut into epochs. Leave `events` out.")
        table = sidecar = None
    marks: list[Event] = []
    found = _from_table(table, recording, source, wanted, options) if table else None
    if found and not given and not any(map(is_label, found.rows)):
        marks += [*found.rows, *found.marks]
        found = None
    if sidecar and sidecar != table:
        marks += _sidecar_marks(sidecar, options)
    found = found or _from_recording(source, given, wanted, options)
    for pick, channel in enumerate(source.channels):
        if is_status(channel) and found.origin != f"channel {channel.name}":
            with suppress(DataError):  # Not a channel of codes.
                marks += filter(is_mark, trigger_events(source, pick, mask=options.trigger_mask))
    marks += marks_in_columns(source.annotations)
    return replace(found, marks=(*found.marks, *marks))


def marks_in_columns(rows: Sequence[Event]) -> list[Event]:
    """The bad spans and cuts that any column of these rows names."""
    marks: list[Event] = []
    for heading in dict.fromkeys(heading for row in rows for heading in row.columns):
        texts = {row.columns.get(heading, "") for row in rows}
        if not any(reads_like_mark(clean(text)) for text in texts if not text[:1].isdigit()):
            continue
        key = tables.heading_key(heading)
        cells = [Event(e.onset_s, e.duration_s, e.columns.get(heading, "")) for e in rows]
        cells = in_order([cell for cell in cells if cell.text not in MISSING])
        if _VERDICT.fullmatch(key):
            cells = [cell._replace(stimulus=False) for cell in cells]
        elif not _TYPE.fullmatch(key):
            # Elsewhere -99 is a missing number, and "boundary" or bad_dog.png may be a stimulus.
            doubtful = [c for c in cells if is_mark(c) and not c.stimulus and c.text != "-99"]
            cells = [cell for cell in cells if cell.text.startswith("BAD_")]
            cells += doubtful if len(doubtful) < len(rows) / 2 else []
        marks += filter(is_mark, cells)
    return marks


def _from_recording(
    source: Source, given: File | None, wanted: Wanted | None, options: ReadOptions
) -> Events:
    if given not in (None, "annotations"):
        return _from_channel(source, _named_channel(source, str(given)), options)
    notes = _from_annotations(source, options.label_column)
    if given or (
        _holds_trials(notes.rows, wanted) and (wanted or _stimulus_count(notes) > _FEW_NOTES)
    ):
        return notes
    triggers = _from_any_channel(source, wanted, options)
    if triggers is None:
        return notes
    if not any(map(is_label, notes.rows)):
        return triggers
    outnumber = _stimulus_count(triggers) > _TRIGGERS_PER_NOTE * _stimulus_count(notes)
    return triggers if _holds_trials(triggers.rows, wanted) and (wanted or outnumber) else notes


def _stimulus_count(events: Events) -> int:
    counts = Counter(row.text for row in events.rows if is_label(row))
    return sum(count for text, count in counts.items() if not is_marker_name(text))


def _holds_trials(rows: Sequence[Event], wanted: Wanted | None) -> bool:
    if wanted:
        return bool(wanted.match(rows)[0])
    counts = Counter(row.text for row in rows if is_label(row))
    repeated = [text for text, count in counts.items() if count > 1]
    if sum(not is_marker_name(text) for text in repeated) > 1:
        return True
    # "go" and "stop" are classes if they behave so.
    return len(repeated) > 1 and not guess_labels([rows]).doubt


def _from_annotations(source: Source, column: str | None) -> Events:
    """Epochs and EEGLAB's events may take their labels from another column."""
    rows = in_order(source.annotations)
    if column is None:
        return Events("annotations", rows)
    marks = tuple(filter(is_mark, rows))
    rows = [row._replace(text=cell(row, column, source.name)) for row in rows if not is_mark(row)]
    labelled = [row for row in rows if row.text.strip() not in MISSING]
    notice = f"{source.name}: {len(rows) - len(labelled)} events with no {column} were left out."
    notices = (notice,) if len(labelled) < len(rows) else ()
    return Events("annotations", in_order(labelled), marks=marks, notices=notices)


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
    if source.stored_epoch_s:
        return None
    picks = [at for at, channel in enumerate(source.channels) if channel.kind == "stim"]
    # In FIF files these sum up the single lines.
    picks = [at for at in picks if source.channels[at].name in ("STI 014", "STI101")] or picks
    found = []
    for pick in picks:
        with suppress(DataError):  # Not a channel of codes. Naming it in `events` gives the reason.
            found.append(_from_channel(source, pick, options))
    useful = [events for events in found if _holds_trials(events.rows, wanted)]
    if rivals := [events.origin for events in useful if events.rows != useful[0].rows]:
        return replace(useful[0], rivals=tuple(rivals))
    return next((events for events in useful or found if any(map(is_label, events.rows))), None)


def _read_events_table(path: Path, options: ReadOptions, *, may_be_empty: bool) -> tables.Table:
    return tables.read_table(
        path,
        encoding=options.table_encoding,
        is_heading=has_onset,
        needs="an 'onset' column, in seconds, and a column of labels",
        may_be_empty=may_be_empty,
    )


def _timed_rows(table: tables.Table) -> list[Event]:
    """Every row with its times and cells, and as yet no text."""
    if not table.rows:
        return []
    onsets_s, lasting = table.seconds(table.require(ONSET)), table.find(DURATION)
    durations_s = [0.0] * len(onsets_s) if lasting is None else table.seconds(lasting)
    return [
        Event(
            onset_s,
            duration_s if duration_s > 0 else 0.0,
            "",
            dict(zip(table.heading, cells, strict=True)),
        )
        for onset_s, duration_s, (_, cells) in zip(onsets_s, durations_s, table.rows, strict=True)
    ]


def _sidecar_marks(path: Path, options: ReadOptions) -> list[Event]:
    try:
        return marks_in_columns(_timed_rows(_read_events_table(path, options, may_be_empty=True)))
    except DataError:
        return []  # Naming other events is the way round a table that cannot be read.


def _from_table(
    path: Path, recording: Recording, source: Source, wanted: Wanted | None, options: ReadOptions
) -> Events:
    is_sidecar = bool(bids.entities(path)) or path == events_table(recording, None)
    table = _own_rows(_read_events_table(path, options, may_be_empty=is_sidecar), recording)
    rows = _timed_rows(table)
    timing = table.find(ONSET), table.find(DURATION)
    cells = (cell for _, row in table.rows for at, cell in enumerate(row) if at not in timing)
    if is_sidecar and all(cell in MISSING for cell in cells):
        return Events(path.name, [], path)
    _check_scale(path, source, [row.onset_s for row in rows])
    column = _label_column(table, rows, wanted, options.label_column)
    heading = table.heading[column]
    rows = [row._replace(text=own[column]) for row, (_, own) in zip(rows, table.rows, strict=True)]
    labelled = in_order([row for row in rows if row.text != "n/a"])
    if not (is_sidecar or labelled):
        raise DataError(f"{path}: the column {heading!r} is empty. Set label_column.")
    marks = tuple(marks_in_columns(rows))
    return Events(
        f"{path.name}, column {heading}", _without_codes_of(marks, labelled), path, marks=marks
    )


def _without_codes_of(marks: Sequence[Event], rows: list[Event]) -> list[Event]:
    """A code that only rows of bad spans or cuts have, as MNE-BIDS writes them, is no label."""
    if not marks:
        return rows
    marked = {(mark.onset_s, mark.text) for mark in marks}

    def is_marks_row(row: Event) -> bool:
        types = (v for k, v in row.columns.items() if _TYPE.fullmatch(tables.heading_key(k)))
        return any((row.onset_s, clean(text)) in marked for text in types)

    labels = {row.text for row in rows if is_mark(row) or not is_marks_row(row)}
    return [row for row in rows if row.text in labels]


def _own_rows(table: tables.Table, recording: Recording) -> tables.Table:
    """One table may serve several recordings, if a column says whose each row is."""
    if bids.entities(table.path):
        return table
    own: dict[str, list[str | None]] = {
        "file": [recording.path.name, recording.file_stem, recording.stem],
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


def _label_column(
    table: tables.Table, rows: Sequence[Event], wanted: Wanted | None, named: str | None
) -> int:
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
        events = [
            Event(row.onset_s, row.duration_s, cells[at])
            for row, (_, cells) in zip(rows, table.rows, strict=True)
            if cells[at] not in MISSING
        ]
        if _holds_trials(in_order(events), wanted):
            return at
    return candidates[0] if candidates else table.require(_LABEL, "Set label_column. ")

"""A config guessed from the files alone: their subjects, labels, epoch, channels and split."""

import glob
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from textwrap import wrap
from typing import Any, NamedTuple

import numpy as np

from brainrec.data.channels import standard_name
from brainrec.data.quality import INTRACRANIAL, brain_channels
from brainrec.errors import BrainrecError, listed
from brainrec.io.guess_labels import guess_labels
from brainrec.io.labels import wanted_labels
from brainrec.io.plan import Plan, make_plan
from brainrec.io.recordings import Recording, find_recordings, is_recording
from brainrec.io.source import ReadOptions, volts_per
from brainrec.io.survey import Survey, survey

BASELINE_S = 0.2
# The response outlasts the stimulus.
AFTER_STIMULUS_S = 0.3
# No epoch is shorter than a word's, which holds the P300, the N400 and the P600.
WORD_S, SENTENCE_S, LONGEST_S = 1.0, 2.5, 4.0
_EVENT_TABLES = ("{stem}_events", "{stem}-events", "{stem}", "events")

_SUBJECT = re.compile(
    r"(?<![a-z\d])(sub(ject|j)?|participant|part?ic|pp|pt|vp|[sp])[-_ ]?\d+", re.I
)
_RUN = re.compile(r"(?<![a-z])(run|block|part|session|sess?|day|[rb])[-_ ]?\d+", re.I)


@dataclass(frozen=True)
class Starter:
    """`config` runs as it is, but not unseen if there is a `doubt`. `choices` explain it."""

    config: dict[str, Any]
    choices: tuple[str, ...]
    doubt: str | None = None

    @property
    def comments(self) -> str:
        """YAML comments that say what was chosen and what was left out."""
        notes = [*self.choices, *([f"Check before running: {self.doubt}"] if self.doubt else [])]
        printable = ("".join(c if c.isprintable() else " " for c in note) for note in notes)
        lines = (line for note in printable for line in wrap(note, 98, break_long_words=False))
        return "".join(f"# {line}\n" for line in lines)


class _Choice(NamedTuple):
    settings: dict[str, Any]
    reasons: Sequence[str] = ()
    doubt: str | None = None


def starter_config(*data: Path) -> Starter:
    """For recordings, folders or patterns."""
    return starter_for(data, survey_unasked(find_recordings(recording_paths(data))))


def recording_paths(data: Sequence[Path]) -> list[Path]:
    """Absolute, and without the markers, samples and tables that a shell's `*` brings along."""
    # Without `..`, but with links kept: DataLad's lead to files named by their checksums.
    paths = [Path(os.path.normpath(path.expanduser().absolute())) for path in data]
    return [p for p in paths if not p.is_file() or is_recording(p)] or paths


def common_folder(paths: Sequence[Path]) -> Path:
    shared = Path(os.path.commonpath(paths))
    return next(folder for folder in (shared, *shared.parents) if folder.is_dir())


def survey_unasked(recordings: Sequence[Recording]) -> Survey:
    """The recordings' own events; if they have none, those of a table that lies beside them."""
    found = survey(recordings, ReadOptions())
    if len(found.classes) > 1 or any(one.source.stored_epoch_s for one in found.opened):
        return found
    stems = [r.file_stem for r in recordings], [r.stem for r in recordings]
    for form, suffix, own_stems in product(_EVENT_TABLES, (".tsv", ".csv"), stems):
        names = (form.format(stem=stem) + suffix for stem in own_stems)
        tables = [r.path.with_name(name) for r, name in zip(recordings, names, strict=True)]
        if all(table.is_file() for table in tables):
            pairs = zip(recordings, tables, strict=True)
            return survey([replace(r, events=str(table)) for r, table in pairs], ReadOptions())
    return found


def starter_for(data: Sequence[Path], found: Survey) -> Starter:
    found.refuse_if_no_events()
    recordings, files = _files(data, found)
    labels = _labels(found)
    wanted = wanted_labels(labels.settings["labels"], encoding=ReadOptions.table_encoding)
    found = replace(found, classes={text: name or text for text, name in wanted.classes.items()})
    chosen = [files, labels, _epoch(found), _channels(found), _unit(found)]
    settings = {key: value for choice in chosen for key, value in choice.settings.items()}
    options = ReadOptions(**{key: value for key, value in settings.items() if key != "files"})
    split = _split(recordings, found)
    owners = [None if split.settings else recording.subject for recording in recordings]
    montages = [plan.montage for plan in _plans(found, owners, options)]
    sizes = [int(brain_channels(montage.kinds).sum()) for montage in montages]
    sensors = (
        f"Decoder: the default, with the paper's search beside it, on {_span(sizes)} channels at"
        f" {_span([montage.rate_hz for montage in montages])} Hz."
    )
    notices = dict.fromkeys(notice for montage in montages for notice in montage.notices)
    reasons = [reason for choice in (*chosen, split) for reason in choice.reasons]
    doubts = [choice.doubt for choice in (*chosen, split) if choice.doubt]
    return Starter(
        {"data": settings, **split.settings},
        (*reasons, sensors, *notices),
        " ".join(doubts) or None,
    )


def _plans(found: Survey, owners: Sequence[str | None], options: ReadOptions) -> list[Plan]:
    """One for each subject who is analysed alone. The run lists those that fail."""
    plans, refusals = [], []
    for owner in dict.fromkeys(owners):
        own = tuple(one for one, whose in zip(found.opened, owners, strict=True) if whose == owner)
        try:
            plans.append(make_plan(replace(found, opened=own), options))
        except BrainrecError as error:
            refusals.append(error)
    if not plans:
        raise refusals[0]
    return plans


def _span(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _files(data: Sequence[Path], found: Survey) -> tuple[list[Recording], _Choice]:
    paths = recording_paths(data)
    recordings, folder = [one.recording for one in found.opened], common_folder(paths)
    recordings, evidence = identify(folder, recordings, [one.source.person for one in found.opened])
    settings = {"files": files_setting(paths, recordings)}
    subjects = list(dict.fromkeys(r.subject for r in recordings if r.subject))
    whose = f"those of {len(subjects)} subjects" if len(subjects) > 1 else "one subject's runs"
    named = f" ({listed(subjects)})" if subjects else ""
    reason = f"Files: {len(recordings)} recordings, taken as {whose}{named}, from {evidence}."
    reasons = [reason] if len(recordings) > 1 else []
    taken = {path.name for path in paths}
    if others := [path.name for path in data if path.name not in taken and path.is_file()]:
        reasons.append(f"Passed over, as no recordings: {listed(others)}.")
    return recordings, _Choice(settings, reasons)


def _labels(found: Survey) -> _Choice:
    assert found.guess
    names = _names_beside(found)
    guess = guess_labels([o.events.rows for o in found.opened], names) if names else found.guess
    counts = sum((one.label_counts for one in found.opened), Counter[str]())
    labels = list(guess.labels)
    reasons = [
        f"Labels: {listed(names.get(label, label) for label in labels)}, with"
        f" {_span([counts[label] for label in labels])} trials each, from"
        f" {found.opened[0].events.origin}.",
        *guess.notices,
    ]
    doubt = guess.doubt and f"It is not clear which labels are classes: {guess.doubt}."
    setting = {label: names.get(label, label) for label in labels} if names else labels
    return _Choice({"labels": setting}, reasons, doubt)


def _names_beside(found: Survey) -> dict[str, str]:
    """The class names in a labels.tsv or labels.csv beside the recordings, if it fits them."""
    events = [event for one in found.opened for event in one.events.rows]
    for suffix in (".tsv", ".csv"):
        table = found.opened[0].recording.path.with_name("labels" + suffix)
        try:
            return wanted_labels(table, encoding=ReadOptions.table_encoding).match(events)[0]
        except BrainrecError:
            continue
    return {}


def _epoch(found: Survey) -> _Choice:
    if stored := [one.source.stored_epoch_s for one in found.opened if one.source.stored_epoch_s]:
        epoch_s = [round(max(s for s, _ in stored), 6), round(min(e for _, e in stored), 6)]
        return _Choice(
            {"epoch_s": epoch_s}, [f"Epoch: {epoch_s[0]:g} to {epoch_s[1]:g} s, as stored."]
        )
    runs = [[e for e in one.events.rows if e.text in found.classes] for one in found.opened]
    durations_s = [event.duration_s for run in runs for event in run]
    steps_s = np.concatenate([np.diff([event.onset_s for event in run]) for run in runs])
    steps_s = steps_s[steps_s > 0.05]
    next_s = float(np.quantile(steps_s, 0.05)) if len(steps_s) else math.inf
    if (lasting_s := float(np.quantile(durations_s, 0.9))) > 0.05:
        end_s, why = max(lasting_s + AFTER_STIMULUS_S, WORD_S), "to cover the stimuli"
        # An overlap is not worth the last trial of a recording that stops soon after it.
        left_s = min(
            (
                one.source.clock.starts_s[-1] + one.source.clock.stretch_s - event.onset_s
                for one, run in zip(found.opened, runs, strict=True)
                for event in run
                if not math.isnan(event.onset_s)
            ),
            default=math.inf,
        )
        end_s = min(end_s, max(left_s, next_s - BASELINE_S, WORD_S))
    elif any(len(name.split()) > 2 for name in found.classes.values()):
        end_s, why = SENTENCE_S, "as usual for sentences"
        if next_s - BASELINE_S < end_s:
            end_s, why = max(next_s - BASELINE_S, WORD_S), "as the trials follow each other closely"
    else:
        end_s, why = WORD_S, "as usual for words and pictures"
    if end_s > LONGEST_S:
        end_s, why = LONGEST_S, "the longest that is chosen unasked"
    if end_s > next_s:
        why += ". It overlaps the next trial, so as to reach the late responses"
    end_s = math.floor(end_s * 20 + 1e-6) / 20
    reason = f"Epoch: {-BASELINE_S:g} to {end_s:g} s, {why}."
    return _Choice({"epoch_s": [-BASELINE_S, end_s]}, [reason])


def _channels(found: Survey) -> _Choice:
    """Channels are listed only to get round a repeated name."""
    repeated: set[str] = set()
    for one in found.opened:
        keys = Counter(standard_name(c.name) for c in one.source.channels if c.kind == "eeg")
        repeated |= {key for key, count in keys.items() if count > 1}
    eeg = [c.name for c in found.opened[0].source.channels if c.kind == "eeg" and not c.bad]
    others = [name for name in eeg if standard_name(name) not in repeated]
    if not (repeated and others):
        return _Choice({})
    doubt = f"The channel name {listed(sorted(repeated))} is repeated, so it is left out."
    return _Choice({"channels": others}, doubt=doubt)


def _unit(found: Survey) -> _Choice:
    channels = [channel for one in found.opened for channel in one.source.channels]
    in_volts = [channel for channel in channels if channel.kind in ("eeg", *INTRACRANIAL)]
    if not (blank := dict.fromkeys(c.name for c in in_volts if not volts_per(c.unit))):
        return _Choice({})
    doubt = f"The unit of {listed(blank)} is missing, and `unit: uV` is a guess."
    return _Choice({"unit": "uV"}, doubt=doubt)


def _split(recordings: Sequence[Recording], found: Survey) -> _Choice:
    """With one trial or average of a class per subject, only other subjects can give prototypes."""
    counts = Counter(
        (recording.subject, event.text)
        for recording, one in zip(recordings, found.opened, strict=True)
        for event in one.events.rows
        if event.text in found.classes
    )
    if sum(count > 1 for count in counts.values()) > 1 or len(found.classes) < 2:
        return _Choice({})
    subjects = list(dict.fromkeys(r.subject for r in recordings))
    if len(subjects) < 2:
        doubt = (
            "The classes have one trial each: add other runs or subjects, or predict them from"
            " their sounds or words (decoder: from_stimulus)."
        )
        return _Choice({}, doubt=doubt)
    reason = "Split: subjects are held out in turn, as each has only one trial of a class."
    return _Choice({"split": {"by": "subjects"}}, [reason])


def identify(
    folder: Path, recordings: Sequence[Recording], persons: Sequence[str | None]
) -> tuple[list[Recording], str]:
    """The recordings with their subjects, and the evidence. Files are never pooled without any."""
    if len(recordings) == 1 or all(recording.subject for recording in recordings):
        return list(recordings), "their names"
    names = [r.path.relative_to(folder).with_name(r.stem).as_posix() for r in recordings]
    named = [_SUBJECT.search(name) for name in names]
    # An anonymiser writes one word, or zeros, into everybody's header.
    coded = all(person and re.search("[1-9]", person) for person in persons)
    subjects: Sequence[str | None]
    if all(named):
        subjects, evidence = [match[0] for match in named if match], "their names"
    elif all(persons) and (len(set(persons)) > 1 or coded):
        # A patient's code must not reach results that are made to be shared.
        numbers = {person: n for n, person in enumerate(dict.fromkeys(persons), start=1)}
        subjects = [f"subject-{numbers[person]:02}" for person in persons]
        evidence = "their headers"
    elif all(map(_RUN.search, names)):
        owners = [re.sub(r"^[\W_]+|[\W_]+$", "", _RUN.sub("", name)) for name in names]
        subjects, evidence = owners if len(set(owners)) > 1 else [None] * len(names), "their names"
    else:
        subjects, evidence = names, "the lack of any sign that two are one person's"
    rests = [
        re.sub(r"[\W\d_]+", " ", _RUN.sub("", _SUBJECT.sub("", name))).split() for name in names
    ]
    common = set.intersection(*map(set, rests))
    conditions = ["_".join(word for word in rest if word not in common) for rest in rests]
    varies = all(conditions) and len(set(zip(subjects, conditions, strict=True))) > len(
        set(subjects)
    )
    return [
        replace(recording, subject=subject, condition=condition if varies else None)
        for recording, subject, condition in zip(recordings, subjects, conditions, strict=True)
    ], evidence


def files_setting(data: Sequence[Path], recordings: Sequence[Recording]) -> Any:
    """The shortest value of `files` that finds just these recordings, with these subjects."""
    wanted = list(map(_entry, recordings))
    only = [] if data[1:] else [str(data[0]), _pattern(data[0], recordings[0])]
    settings: list[Any] = only or [list(map(str, data))]
    for setting in settings:
        try:
            found = find_recordings(setting)
        except BrainrecError:
            continue
        if list(map(_entry, found)) == wanted:
            return setting
    return wanted


def _entry(recording: Recording) -> dict[str, str]:
    keys = ("path", "subject", "condition", "events")
    return {key: str(value) for key in keys if (value := getattr(recording, key))}


def _pattern(folder: Path, first: Recording) -> str:
    if not first.path.is_relative_to(folder):
        return str(folder)
    name = glob.escape(first.path.relative_to(folder).as_posix())
    name = _RUN.sub(lambda run: run[0].rstrip("0123456789") + "{run}", name)
    for key in ("subject", "condition"):
        if value := getattr(first, key):
            name = re.sub(rf"(?<![{{a-zA-Z]){re.escape(value)}", f"{{{key}}}", name)
    return str(Path(glob.escape(str(folder))) / name)

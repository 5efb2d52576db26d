"""Whose recordings a folder holds, as far as their names and headers show."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from brainrec.eeg.read import Recording, find_recordings
from brainrec.errors import BrainrecError

_SUBJECT = re.compile(
    r"(?<![a-z\d])(sub(ject|j)?|participant|part?ic|pp|pt|vp|[sp])[-_ ]?\d+", re.I
)
_RUN = re.compile(r"(?<![a-z])(run|block|part|session|sess?|day|[rb])[-_ ]?\d+", re.I)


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

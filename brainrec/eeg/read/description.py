"""What a study holds, from headers and events alone."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brainrec.eeg.read.events import events_table
from brainrec.eeg.read.fates import KEPT
from brainrec.eeg.read.labels import label_table
from brainrec.eeg.read.opening import open_recording
from brainrec.eeg.read.options import ReadOptions
from brainrec.eeg.read.reading import plan_analysis
from brainrec.eeg.read.recordings import find_recordings
from brainrec.eeg.read.survey import events_for_each


@dataclass(frozen=True, kw_only=True)
class Description:
    """What `read_prepared` will give, before decimation and rejection by amplitude."""

    channels: tuple[str, ...]
    kinds: tuple[str, ...]
    positions: dict[str, tuple[float, float, float]]
    rate_hz: float
    label_counts: dict[str, int]
    subjects: tuple[str, ...]
    conditions: tuple[str, ...]
    has_words: bool
    averaged: bool
    notices: tuple[str, ...]

    @property
    def trials(self) -> int:
        return sum(self.label_counts.values())


def describe(recordings: Any, *, partial: bool = False, **read_options: Any) -> Description:
    """Takes the options of `read_prepared`, and refuses what it would. `epoch_s` is optional.

    `partial` says that these are some of a study's recordings, which may lack some labels.
    """
    plan = plan_analysis(recordings, ReadOptions.of(**read_options), partial=partial)
    counts: Counter[str] = Counter()
    for row in plan.account:
        counts[row.label] += row.trials * (row.fate == KEPT)
    found = [one.recording for one in plan.survey.opened]
    return Description(
        channels=plan.montage.channels,
        kinds=plan.montage.kinds,
        positions=plan.montage.positions,
        rate_hz=plan.montage.rate_hz,
        label_counts=dict(sorted((+counts).items())),
        subjects=tuple(dict.fromkeys(r.subject for r in found if r.subject)),
        conditions=tuple(dict.fromkeys(r.condition for r in found if r.condition)),
        has_words=bool(plan.words),
        averaged=any(one.source.averaged for one in plan.survey.opened),
        notices=plan.notices,
    )


def input_files(recordings: Any, **read_options: Any) -> list[Path]:
    """Every file that reading opens: recordings, their companions and tables."""
    options, found = ReadOptions.of(**read_options), find_recordings(recordings)
    files: list[Path | None] = []
    for recording, given in zip(found, events_for_each(found, options), strict=True):
        files += open_recording(recording, options).files
        files += [events_table(recording, given), events_table(recording, None)]
    files += [label_table(options.labels), Path(options.words) if options.words else None]
    return list(dict.fromkeys(file.absolute() for file in files if file))

"""What is in a set of recordings, and what is suspect about it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainrec.data.channels import standard_name
from brainrec.data.identity import Signatures, find_originals, join
from brainrec.data.quality import BRAIN_KINDS
from brainrec.data.trials import Trials
from brainrec.errors import BrainrecError, listed
from brainrec.io.guess_config import Starter, recording_paths, starter_for, survey_unasked
from brainrec.io.labels import WORD, is_bad_span, is_cut
from brainrec.io.recordings import Recording, find_recordings
from brainrec.io.source import Channel, ReadOptions, volts_per
from brainrec.io.survey import Opened, Survey, glimpse, open_recording
from brainrec.pipeline.config.paths import relative_to
from brainrec.pipeline.config.syntax import dump_yaml
from brainrec.splits.design import describe_order

# The standard deviation of scalp EEG lies well within these.
_PLAUSIBLE_VOLTS = (5e-8, 5e-3)
# A second export is known by the first trials of each recording, as far as a signature reaches.
_TRIALS_COMPARED, _EPOCH_S = 100, (-0.2, 1.0)


@dataclass(frozen=True, kw_only=True)
class FileSummary:
    name: str
    format: str
    duration_s: float
    channels: tuple[Channel, ...]
    events_from: str
    label_counts: dict[str, int]
    first_labels: tuple[str, ...]
    suspect: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """`refusals` are of unreadable files. Without a `starter`, `obstacle` says why not."""

    files: tuple[FileSummary, ...]
    refusals: tuple[BrainrecError, ...]
    order: tuple[str, ...]
    starter: Starter | None
    obstacle: str | None


def inspect_data(*data: Path) -> Inspection:
    readable: list[Recording] = []
    refusals = []
    for recording in find_recordings(recording_paths(data)):
        try:
            open_recording(recording, ReadOptions())
            readable.append(recording)
        except BrainrecError as error:
            refusals.append(error)
    if not readable:
        return Inspection(files=(), refusals=tuple(refusals), order=(), starter=None, obstacle=None)
    found = survey_unasked(readable)
    try:
        starter, obstacle = starter_for(data, found), None
    except BrainrecError as error:
        starter, obstacle = None, str(error)
    repeats = _second_exports(found)
    return Inspection(
        files=tuple(_summary(one, repeats.get(one.source.name, ())) for one in found.opened),
        refusals=tuple(refusals),
        order=_order(found),
        starter=starter,
        obstacle=obstacle,
    )


def starter_text(starter: Starter, folder: Path) -> str:
    """The config as it is saved in `folder`, from which its paths lead to the recordings."""
    return starter.comments + dump_yaml(relative_to(starter.config, folder))


def _summary(one: Opened, repeats: Sequence[str]) -> FileSummary:
    counts = one.label_counts
    return FileSummary(
        name=one.source.name,
        format=one.source.format,
        duration_s=one.source.clock.stored_duration_s,
        channels=one.source.channels,
        events_from=one.events.origin,
        label_counts=dict(sorted(counts.items())),
        first_labels=tuple(event.text for event in one.events.rows if event.text in counts)[:12],
        suspect=(*one.source.notices, *_suspect_channels(one), *_suspect_times(one), *repeats),
    )


def _suspect_channels(one: Opened) -> Iterator[str]:
    channels = one.source.channels
    keys = Counter(standard_name(channel.name) for channel in channels)
    eeg = [channel for channel in channels if channel.kind == "eeg"]
    samples = [(channels[at], values) for at, values in glimpse(one.source).items()]
    finite = [(c, values) for c, values in samples if c.kind == "eeg" and np.isfinite(values).all()]
    spread = {
        c.name: values.std() * (volts_per(c.unit) or np.nan)
        for c, values in finite
        if np.ptp(values)
    }
    low, high = _PLAUSIBLE_VOLTS
    findings = {
        "Repeated channel names": [c.name for c in channels if keys[standard_name(c.name)] > 1],
        "No unit of voltage": [c.name for c in eeg if not volts_per(c.unit)],
        "No valid range in the header": [c.name for c in channels if c.fault],
        "Marked bad": [c.name for c in channels if c.bad],
        "Non-finite samples": [c.name for c, values in samples if not np.isfinite(values).all()],
        "Flat in the middle of the recording": [c.name for c, v in finite if not np.ptp(v)],
        "Too large or small for EEG; check the unit": [
            n for n, sd in spread.items() if sd < low or sd > high
        ],
    }
    yield from (
        f"{what}: {listed(dict.fromkeys(names))}." for what, names in findings.items() if names
    )
    if len({channel.rate_hz for channel in eeg}) > 1:
        yield "The EEG channels differ in rate."


def _suspect_times(one: Opened) -> Iterator[str]:
    notes = one.notes
    counts = {
        "Pauses or cuts": len(one.source.clock.pauses_s) + sum(map(is_cut, notes)),
        "Bad spans": sum(map(is_bad_span, notes)),
        "Events without an onset": sum(bool(np.isnan(event.onset_s)) for event in notes),
        "Words without a duration": sum(
            e.text.startswith(WORD) and not e.duration_s for e in notes
        ),
    }
    yield from (f"{what}: {count}." for what, count in counts.items() if count)


def _second_exports(found: Survey) -> dict[str, list[str]]:
    """For each recording that repeats trials of earlier ones, the findings."""
    if len(found.opened) < 2:
        return {}
    sampled = {one.source.name: _first_trials(one, found) for one in found.opened}
    signatures = {name: each for name, each in sampled.items() if each is not None}
    if len(signatures) < 2:
        return {}
    names, sizes = list(signatures), [len(each) for each in signatures.values()]
    owners = np.repeat(np.arange(len(names)), sizes)
    firsts = owners[find_originals(join(list(signatures.values())), owners)]
    findings: dict[str, list[str]] = {}
    for (later, earlier), count in Counter(zip(owners, firsts, strict=True)).items():
        if earlier < later:
            findings.setdefault(names[later], []).append(
                f"{count} of its first {sizes[later]} trials hold the same samples as trials of"
                f" {names[earlier]}, or a processed version of them. Leave one file out."
            )
    return findings


def _first_trials(one: Opened, found: Survey) -> Signatures | None:
    source = one.source
    brain = [at for at, c in enumerate(source.channels) if c.kind in BRAIN_KINDS and not c.fault]
    # A repeated name is reported on its own.
    distinct = {standard_name(source.channels[at].name): at for at in brain}
    if not distinct:
        return None
    rate_hz, picks = max(source.by_rate(list(distinct.values())).items(), key=lambda g: len(g[1]))
    start_s, end_s = source.stored_epoch_s or _EPOCH_S
    first, length = round(start_s * rate_hz), round((end_s - start_s) * rate_hz)
    onsets_s = np.array([e.onset_s for e in one.events.rows if e.text in found.classes])
    starts = np.round(source.clock.stored_s(onsets_s) * rate_hz) + first
    starts = starts[(starts >= 0) & (starts + length <= source.samples(rate_hz))].astype(int)
    if not (len(starts) and length):
        return None
    volts = np.array([source.read(picks, at, at + length) for at in starts[:_TRIALS_COMPARED]])
    trials = Trials(
        np.nan_to_num(volts, posinf=0, neginf=0),
        [""] * len(volts),
        channels=[source.channels[at].name for at in picks],
        kinds=[source.channels[at].kind for at in picks],
        rate_hz=rate_hz,
        start_s=first / rate_hz,
    )
    return Signatures.of(trials)


def _order(found: Survey) -> tuple[str, ...]:
    """The order of presentation in each file, as the split will judge it."""
    numbers = {label: number for number, label in enumerate(found.classes)}
    verdicts: Counter[str] = Counter()
    for one in found.opened:
        labels = np.array([numbers[e.text] for e in one.events.rows if e.text in numbers])
        if one.source.averaged or len(set(labels)) < 2:
            continue
        verdicts[describe_order(labels)] += 1
    several = len(found.opened) > 1
    return tuple(
        f"{verdict} in {count} of {len(found.opened)} files" if several else verdict
        for verdict, count in verdicts.most_common()
    )

"""From recordings to trials."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.disk import DiskArray
from brainrec.eeg.read.cutting import cut_trials
from brainrec.eeg.read.fates import KEPT, TOO_LARGE
from brainrec.eeg.read.options import File, Labels, ReadOptions
from brainrec.eeg.read.plan import Plan, make_plan
from brainrec.eeg.read.recordings import find_recordings
from brainrec.eeg.read.survey import survey
from brainrec.eeg.trials import SAMPLES, Trials, first_non_finite
from brainrec.errors import DataError, SettingError, listed

# Prepared trials beyond this are kept on disk.
MOST_BYTES_IN_MEMORY = 200 * 2**20
# A marker that lasts a sample or a pulse says nothing of how long the stimulus was.
_SHORTEST_STIMULUS_S = 0.05
# Every so many samples are enough to recognise a copied recording.
_DIGEST_STEP = 101


def read_trials(
    files: Any,
    *,
    epoch_s: Sequence[float],
    labels: Labels | None = None,
    events: File | Sequence[File] | None = None,
    channels: Sequence[str] | None = None,
    unit: str | None = None,
    **more: Any,
) -> Trials:
    """The samples as stored, in volts, from `epoch_s[0]` up to `epoch_s[1]` around each onset.

    `files` is a path, folder, pattern or MNE object, or a list of them. `labels` lists the wanted
    labels or patterns, maps them to class names, or is a table that does; left out, one family is
    chosen. `events` names a trigger channel or a table. `channels` also sets their order; left
    out, it means the good EEG channels. `unit` is for channels that state none. `more` takes the
    other fields of `ReadOptions`. See `.account` and `.notices` for what was left out.
    """
    options = ReadOptions.of(
        epoch_s=epoch_s, labels=labels, events=events, channels=channels, unit=unit, **more
    )
    plan = make_plan(survey(find_recordings(files), options), options, eyes=False)
    return _read(plan, options, None)


def read_prepared(
    recordings: Any,
    *,
    highest_hz: float,
    rate_hz: float | Literal["auto", "native"] = "auto",
    **read_options: Any,
) -> Trials:
    """Like `read_trials`, but baselined and decimated as it reads, and ready to be analysed.

    So EOG channels come along, for the control, and doubtful labels or copied runs are refused.
    One subject may lack some of the labels; `describe` checks them against the whole study.
    """
    from brainrec.eeg.prepare import decimation, prepare

    options = ReadOptions.of(**read_options)
    plan = plan_analysis(recordings, options, partial=True)
    factor = decimation(plan.montage.rate_hz, highest_hz, rate_hz)
    return _read(plan, options, lambda chunk: prepare(chunk, factor))


def plan_analysis(recordings: Any, options: ReadOptions, *, partial: bool = False) -> Plan:
    found = survey(find_recordings(recordings), options, partial=partial)
    if found.classes and found.family and found.family.doubt:
        raise SettingError(
            f"It is not clear which labels of {found.where} are the classes: {found.family.doubt}."
            f" List them in `labels`, from {listed([*found.classes, *found.family.left_out], 30)}."
        )
    return make_plan(found, options, eyes=True)


def read_outline(recordings: Any, **read_options: Any) -> Trials:
    """The trials of `read_prepared` from the events alone: one flat channel, and none rejected."""
    options = ReadOptions.of(**read_options)
    plan = plan_analysis(recordings, options, partial=True)
    rate_hz = plan.montage.rate_hz
    first, stop = _sample_range(options, rate_hz)
    flat = np.broadcast_to(0.0, (plan.kept, 1, stop - first))
    return Trials(flat, channels=["flat"], rate_hz=rate_hz, start_s=first / rate_hz, **_facts(plan))


def _sample_range(options: ReadOptions, rate_hz: float) -> tuple[int, int]:
    first, stop = (round(float(s) * rate_hz) for s in options.epoch_s or (0, 0))
    if stop <= first:
        raise SettingError(f"epoch_s {options.epoch_s} holds no sample. Give a longer one.")
    return first, stop


class _Pile:
    """Chunks of trials, gathered in memory or on disk."""

    def __init__(self, trials: int, like: Floats, *, on_disk: bool) -> None:
        self.count = 0
        shape = (trials, *like.shape[1:])
        try:
            self.store: Any = DiskArray(*shape[1:]) if on_disk else np.empty(shape)
        except MemoryError:
            raise DataError(
                f"The trials need {trials * like[0].nbytes / 1e9:,.0f} GB of memory. Read fewer"
                " channels or a shorter epoch, or use read_prepared, which decimates as it reads."
            ) from None

    def add(self, volts: Floats) -> None:
        if isinstance(self.store, DiskArray):
            self.store.append(volts)
        else:
            self.store[self.count : self.count + len(volts)] = volts
        self.count += len(volts)

    def whole(self) -> Floats:
        return self.store if len(self.store) == self.count else self.store[: self.count]


def _read(plan: Plan, options: ReadOptions, prepare: Callable[[Trials], Trials] | None) -> Trials:
    piles: dict[str, _Pile] = {}
    digests = [0] * len(plan.candidates)
    for at, chunk in _chunks(plan, options):
        if np.ptp(glimpse := chunk.volts[:, :, ::_DIGEST_STEP]):
            digests[at] = zlib.crc32(glimpse.tobytes(), digests[at])
        last = prepare(chunk) if prepare else chunk
        arrays = {name: a for name in SAMPLES if (a := getattr(last, name)) is not None}
        if not piles:
            size = plan.kept * sum(volts[0].nbytes for volts in arrays.values())
            on_disk = prepare is not None and size > MOST_BYTES_IN_MEMORY
            piles = {name: _Pile(plan.kept, a, on_disk=on_disk) for name, a in arrays.items()}
        for name, volts in arrays.items():
            piles[name].add(volts)
    plan.refuse_if_empty()
    notices = (*plan.notices, *_copies(plan, digests, refuse=prepare is not None))
    samples: dict[str, Any] = {name: pile.whole() for name, pile in piles.items()}
    return replace(last, **samples, **_facts(plan), notices=notices)


def _chunks(plan: Plan, options: ReadOptions) -> Iterator[tuple[int, Trials]]:
    """Each recording's trials, a few at a time. Those rejected here have their fate changed."""
    montage, rate_hz = plan.montage, plan.montage.rate_hz
    first, stop = _sample_range(options, rate_hz)
    eeg = [kind == "eeg" for kind in montage.kinds]
    for at, (one, found) in enumerate(zip(plan.survey.opened, plan.candidates, strict=True)):
        kept = np.flatnonzero(np.array(found.fates, dtype=str) == KEPT)
        for rows, volts in cut_trials(
            one.source,
            montage.picks[at],
            found.stored_s[kept],
            first=first,
            length=stop - first,
            rate_hz=rate_hz,
        ):
            _refuse_non_finite(plan, at, kept[rows].tolist(), volts)
            if options.reject_volts is not None:
                large = (np.ptp(volts, axis=2)[:, eeg] > options.reject_volts).any(axis=1)
                for trial in kept[rows][large]:
                    found.fates[trial] = TOO_LARGE
                volts = volts[~large]
            if len(volts):
                yield (
                    at,
                    Trials(
                        volts,
                        [""] * len(volts),
                        channels=montage.channels,
                        kinds=montage.kinds,
                        positions=montage.positions,
                        rate_hz=rate_hz,
                        start_s=first / rate_hz,
                    ),
                )


def _refuse_non_finite(plan: Plan, at: int, trials: list[int], volts: Floats) -> None:
    if place := first_non_finite(volts):
        row, channel = place
        event = plan.candidates[at].events[trials[row]]
        raise DataError(
            f"{plan.survey.opened[at].source.name}: channel {plan.montage.channels[channel]} has"
            f" non-finite samples (NaN or infinity) in trial {trials[row] + 1} ({event.text!r} at"
            f" {event.onset_s:g} s). Mark that stretch or channel bad, or list other `channels`."
        )


def _facts(plan: Plan) -> dict[str, Any]:
    """Everything about the kept trials but their samples."""
    rows = [
        (one, event, label)
        for one, found in zip(plan.survey.opened, plan.candidates, strict=True)
        for event, label, fate in zip(found.events, found.labels, found.fates, strict=True)
        if fate == KEPT
    ]
    sources = [one.source for one in plan.survey.opened]
    ends_s = {label: float(words.sum(axis=1).max()) for label, words in plan.words.items()}
    durations_s = [
        event.duration_s if event.duration_s > _SHORTEST_STIMULUS_S else ends_s.get(label)
        for _, event, label in rows
    ]
    averages = any(source.averaged for source in sources)
    continuous = not any(source.stored_epoch_s for source in sources)

    def column(name: str) -> list[str] | None:
        values = [getattr(one.recording, name) for one, _, _ in rows]
        return [value or "unnamed" for value in values] if any(values) else None

    return {
        "labels": [label for _, _, label in rows],
        "subjects": column("subject"),
        "conditions": column("condition"),
        "runs": column("run"),
        "onsets_s": [event.onset_s for _, event, _ in rows] if continuous else None,
        "durations_s": durations_s if all(durations_s) else None,
        "averaged": [int(event.columns.get("nave", 1)) for _, event, _ in rows]
        if averages
        else None,
        "ordered": not averages,
        "words": {
            name: w for name, w in plan.words.items() if name in plan.survey.classes.values()
        },
        "account": plan.account,
    }


def _copies(plan: Plan, digests: list[int], *, refuse: bool) -> Iterator[str]:
    """Recordings with the same samples as an earlier one; `refuse` those of the same subject."""
    opened = plan.survey.opened
    for copy, digest in zip(opened, digests, strict=True):
        if digest and (original := opened[digests.index(digest)]) is not copy:
            finding = (
                f"{copy.source.name} holds the same samples as {original.source.name}, so trials"
                " would be tested against themselves. Leave one of them out."
            )
            if refuse and copy.recording.subject == original.recording.subject:
                raise DataError(finding)
            yield finding

"""What was shown: each trial's item, and its place among all the stimuli, lost ones too."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from brainrec.arrays import Floats, Ints, Texts
from brainrec.data.identity import COPY
from brainrec.data.presented import Presented, stimuli_apart
from brainrec.errors import DataError
from brainrec.io.events import MISSING, cell
from brainrec.io.guess_labels import quotable
from brainrec.io.labels import clean, shortest_spelling
from brainrec.io.plan import (
    CONTESTED,
    KEPT,
    NO_ONSET,
    SAME_ONSET_S,
    TWICE,
    Candidates,
    Plan,
    first_of_repeats,
)
from brainrec.io.source import Event, Source


def items_of(plan: Plan, events: Sequence[tuple[Source, Event]]) -> list[str] | None:
    """Each trial's cell of `item_column`, or else its stored label, if a class has several."""
    if (column := plan.options.item_column) is not None:
        cells = [clean(cell(event, column, source.name)) for source, event in events]
        if missing := sum(text in MISSING for text in cells):
            raise DataError(
                f"{plan.survey.where}: {missing} of {len(cells)} trials have no {column}, so they"
                " could be any item. Fill in that column, or leave them out with `keep`."
            )
        return cells
    classes = plan.survey.classes
    items = {text: shortest_spelling(text) for text in classes}
    if len({(classes[text], item) for text, item in items.items()}) == len(set(classes.values())):
        return None
    # A pattern may also match a note about a person, so rare texts are numbered.
    safe = set(quotable(Counter(items[event.text] for _, event in events)))
    names = {
        item: item if item in safe else f"rare label {number}"
        for number, item in enumerate(sorted(set(items.values())), start=1)
    }
    return [names[items[event.text]] for _, event in events]


def onsets_of(plan: Plan) -> Floats | None:
    """The kept trials' onsets, unless some are stored epochs whose times are not known."""
    onsets_s = []
    for one, found in zip(plan.survey.opened, plan.candidates, strict=True):
        own_s = np.array([event.onset_s for event in found.events])
        kept = np.array(found.drop_log, dtype=str) == KEPT
        recorded_s = _recorded_s(one.source, found.logged_s[kept])
        if recorded_s is None:
            return None
        onsets_s.append(own_s[kept] + (recorded_s - found.logged_s[kept]))
    return np.concatenate(onsets_s)


def presented_in(plan: Plan) -> Presented:
    """All the stimuli, recording after recording, and which of them the kept trials are."""
    unwanted = plan.survey.unwanted_stimuli(plan.options.onset_marker)
    labels: list[str] = []
    positions: list[int] = []
    for one, found in zip(plan.survey.opened, plan.candidates, strict=True):
        others = [e for e in one.events.rows if e.text in unwanted and not math.isnan(e.onset_s)]
        others = first_of_repeats(others, plan.options.repeats_within_s)
        logged_s, names, reasons = _logged(found, others)
        lost = _lost_before(one.source, logged_s)
        for name, reason, unknown in zip(names.tolist(), reasons, lost, strict=True):
            labels += [""] * unknown
            if reason == KEPT:
                positions.append(len(labels))
            if reason != COPY:
                labels.append(name)
    return Presented(np.array(labels, dtype=str), np.array(positions, dtype=int))


def _logged(found: Candidates, others: Sequence[Event]) -> tuple[Floats, Texts, Texts]:
    """The onset, label and drop reason of each stimulus in a recording's events, in order."""
    rows = [
        (onset_s, "" if reason == CONTESTED else label, reason)
        for onset_s, label, reason in zip(found.logged_s, found.labels, found.drop_log, strict=True)
        if reason not in (NO_ONSET, TWICE)
    ]
    rows += [(event.onset_s, event.text, "") for event in others]
    stimuli: list[tuple[float, str, str]] = []
    for row in sorted(rows, key=lambda row: row[0]):
        # Events at one onset are one stimulus, and a wanted label is its name.
        if not stimuli or row[0] - stimuli[-1][0] >= SAME_ONSET_S:
            stimuli.append(row)
        elif row[2] and not stimuli[-1][2]:
            stimuli[-1] = row
        elif row[2] not in ("", CONTESTED):
            stimuli.append(row)
    onsets_s, labels, reasons = ([row[at] for row in stimuli] for at in range(3))
    return np.array(onsets_s, float), np.array(labels, str), np.array(reasons, str)


def _lost_before(source: Source, logged_s: Floats) -> Ints:
    """How many stimuli without an event came between each of these and the one before it."""
    if len(logged_s) < 2:
        return np.zeros(len(logged_s), int)
    steps = np.ones(len(logged_s) - 1, int)
    if source.dropped_before is not None:
        steps += np.diff(source.dropped_before[_epochs_at(source, logged_s)]).clip(0)
    recorded_s = _recorded_s(source, logged_s)
    if recorded_s is not None:
        steps = stimuli_apart(np.diff(recorded_s), steps)
    return np.append(0, steps - 1)


def _recorded_s(source: Source, logged_s: Floats) -> Floats | None:
    """When these events happened. Stored epochs lie end to end, and may not know."""
    if not source.stored_epoch_s:
        return logged_s
    onsets_s = source.epoch_onsets_s
    return None if onsets_s is None else onsets_s[_epochs_at(source, logged_s)]


def _epochs_at(source: Source, logged_s: Floats) -> Ints:
    assert source.stored_epoch_s
    first_s, end_s = source.stored_epoch_s
    return np.rint((logged_s + first_s) / (end_s - first_s)).astype(int)

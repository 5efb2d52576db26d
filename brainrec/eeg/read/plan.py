"""Which trials will be cut from which recording, settled and checked before the long work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.eeg.read.fates import KEPT, Candidates, find_candidates, refuse_keeping_nothing
from brainrec.eeg.read.labels import WORD
from brainrec.eeg.read.montage import Montage, align
from brainrec.eeg.read.options import ReadOptions
from brainrec.eeg.read.survey import Survey
from brainrec.eeg.read.words import annotated_words, read_word_table, usual_words
from brainrec.eeg.trials import AccountRow
from brainrec.errors import DataError, SettingError, listed


@dataclass(frozen=True)
class Plan:
    survey: Survey
    montage: Montage
    candidates: tuple[Candidates, ...]
    words: dict[str, Floats]

    @property
    def notices(self) -> tuple[str, ...]:
        others = [
            f"{one.source.name} has none of the labels."
            for one, found in zip(self.survey.opened, self.candidates, strict=True)
            if not found.events
        ]
        unused = sorted(set(self.words) - set(self.survey.classes.values()))
        others += [f"Word timings of {listed(unused)} belong to no class."] if unused else []
        if doubt := self.survey.family and self.survey.family.doubt:
            others.append(f"Check the labels that were chosen: {doubt}.")
        return (*self.survey.notices, *self.montage.notices, *others, *_losses(self.account))

    @property
    def account(self) -> tuple[AccountRow, ...]:
        return tuple(
            AccountRow(one.source.name, label, fate, count)
            for one, found in zip(self.survey.opened, self.candidates, strict=True)
            for (label, fate), count in sorted(
                Counter(zip(found.labels, found.fates, strict=True)).items()
            )
        )

    @property
    def kept(self) -> int:
        return sum(found.fates.count(KEPT) for found in self.candidates)

    def lose(self, trials: Ints, fates: Sequence[str]) -> None:
        """Give other fates to the trials at these positions among those kept so far."""
        kept = [
            (found, at)
            for found in self.candidates
            for at, fate in enumerate(found.fates)
            if fate == KEPT
        ]
        for trial, fate in zip(trials, fates, strict=True):
            found, at = kept[trial]
            found.fates[at] = fate

    @property
    def files(self) -> Ints:
        """For each trial kept so far, the position of its recording."""
        counts = [found.fates.count(KEPT) for found in self.candidates]
        return np.repeat(np.arange(len(counts)), counts)

    def refuse_if_empty(self) -> None:
        if not self.kept:
            raise DataError(
                f"{self.survey.where}: no trial is left. {' '.join(_losses(self.account))} Check"
                " the recording, epoch_s, the labels and any rejection."
            )


def _losses(account: Sequence[AccountRow]) -> list[str]:
    fates: Counter[str] = Counter()
    for row in account:
        fates[row.fate] += row.trials
    lost = ", ".join(f"{count} {fate}" for fate, count in fates.items() if fate != KEPT)
    return [f"Of {fates.total()} trials found, {fates[KEPT]} were kept: {lost}."] if lost else []


def make_plan(survey: Survey, options: ReadOptions) -> Plan:
    montage = align([one.source for one in survey.opened], options)
    survey.refuse_if_no_events()
    for one in survey.opened:
        if one.events.rivals:
            raise SettingError(
                f"{one.source.name} has codes in {one.events.origin} and in"
                f" {', '.join(one.events.rivals)}. Name the one that marks the trials in `events`."
            )
    candidates = tuple(
        find_candidates(
            one.source,
            one.events.rows,
            one.notes,
            survey.classes,
            rate_hz=montage.rate_hz,
            options=options,
        )
        for one in survey.opened
    )
    events = [event for found in candidates for event in found.events]
    refuse_keeping_nothing(events, options.keep, survey.where)
    plan = Plan(survey, montage, candidates, _words(survey, candidates, options))
    plan.refuse_if_empty()
    return plan


def _words(
    survey: Survey, candidates: Sequence[Candidates], options: ReadOptions
) -> dict[str, Floats]:
    if options.words is not None:
        return read_word_table(Path(options.words), survey.classes, encoding=options.table_encoding)
    if not any(note.text.startswith(WORD) for one in survey.opened for note in one.notes):
        return {}
    labels, timings = [], []
    for one, found in zip(survey.opened, candidates, strict=True):
        # A word's marker is as early as its sentence's.
        trials = [
            event._replace(onset_s=event.onset_s - options.trigger_delay_s)
            for event in found.events
            if not np.isnan(event.onset_s)
        ]
        labels += [survey.classes[event.text] for event in trials]
        timings += annotated_words(one.notes, trials)
    return usual_words(labels, timings)

"""When each class's words begin, and how long they last."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from brainrec.arrays import Floats
from brainrec.eeg.read import tables
from brainrec.eeg.read.events import DURATION, ONSET, has_onset, in_seconds_or_ms
from brainrec.eeg.read.family import is_marker_name
from brainrec.eeg.read.labels import WORD, clean, is_label
from brainrec.eeg.read.source import Event
from brainrec.eeg.trials import LONGEST_EPOCH_S
from brainrec.errors import DataError, listed

_SENTENCE = ("sentence", "class", "label", "trial_type", "stimulus", "code")
_END = in_seconds_or_ms("offset", "end", "end_time", "stop")
_ROUNDING_S = 0.005

Timings = list[tuple[float, float]]


def annotated_words(events: Sequence[Event], trials: Sequence[Event]) -> list[Timings]:
    """For each trial, the `word/...` events from its onset until it ends or another begins."""
    events = [event for event in events if not np.isnan(event.onset_s)]
    words = [event for event in events if event.text.startswith(WORD) and event.duration_s > 0]
    if not words:
        return [[] for _ in trials]
    onsets_s = [word.onset_s + _ROUNDING_S for word in words]
    trials_s = [*(trial.onset_s for trial in trials), np.inf]
    others_s = [*_sentence_onsets(events, len(words)), np.inf]
    timings = []
    for trial, next_s in zip(trials, trials_s[1:], strict=True):
        first = bisect_left(onsets_s, trial.onset_s)
        end_s = trial.onset_s + trial.duration_s
        if not trial.duration_s and first < len(words):
            end_s = others_s[bisect_left(others_s, onsets_s[first])]
        own = words[first : bisect_left(onsets_s, min(end_s, next_s))]
        timings.append([(word.onset_s - trial.onset_s, word.duration_s) for word in own])
    return timings


def _sentence_onsets(events: Sequence[Event], words: int) -> list[float]:
    """Where any sentence may begin, wanted or not: at a label that is no marker of each word."""
    counts = Counter(event.text for event in events if is_label(event))
    texts = {text for text, n in counts.items() if n < 0.75 * words and not is_marker_name(text)}
    return [event.onset_s for event in events if event.text in texts]


def usual_words(labels: Sequence[str], timings: Sequence[Timings]) -> dict[str, Floats]:
    """The median timing of each class, over its trials with the usual number of words."""
    by_class: dict[str, list[Timings]] = {}
    for label, words in zip(labels, timings, strict=True):
        if words:
            by_class.setdefault(label, []).append(words)
    usual = {}
    for label, trials in by_class.items():
        [(length, _)] = Counter(map(len, trials)).most_common(1)
        usual[label] = np.median([words for words in trials if len(words) == length], axis=0)
    return usual


def read_word_table(path: Path, classes: Mapping[str, str], *, encoding: str) -> dict[str, Floats]:
    """A row per word, under its class or stored label, timed from the sentence's onset."""
    table = tables.read_table(
        path,
        encoding=encoding,
        is_heading=has_onset,
        needs="the columns 'sentence', 'onset' and 'duration'",
    )
    sentence, onsets_s = table.require(_SENTENCE), np.array(table.seconds(table.require(ONSET)))
    if table.find(DURATION) is None and (end := table.find(_END)) is not None:
        durations_s = table.seconds(end) - onsets_s
    else:
        durations_s = np.array(table.seconds(table.require(DURATION)))
    names = set(classes.values())
    words: dict[str, Timings] = {}
    for (line, cells), onset_s, duration_s in zip(table.rows, onsets_s, durations_s, strict=True):
        if not (cells[sentence] and 0 <= onset_s < onset_s + duration_s < LONGEST_EPOCH_S):
            raise DataError(
                f"{path}, line {line}: a word of {cells[sentence]!r} starts at {onset_s:g} and"
                f" lasts {duration_s:g}. Give every word its sentence, and seconds from that"
                " sentence's onset (for milliseconds, use 'onset_ms' and 'duration_ms')."
            )
        label = clean(cells[sentence])
        name = label if label in names else classes.get(label, label)
        words.setdefault(name, []).append((onset_s, duration_s))
    if missing := sorted(names - set(words)):
        raise DataError(f"{path} has no words for {listed(missing)}. It has {listed(words)}.")
    return {name: np.array(sorted(set(timings))) for name, timings in words.items()}

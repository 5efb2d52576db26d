"""Choosing labels unasked: one family with like counts, without rest, fixation or responses.

With such markers among the classes, nearly any study is significant.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from brainrec.eeg.read.labels import is_label
from brainrec.eeg.read.source import Event
from brainrec.errors import listed

_MARKER_WORDS = (
    "rest(ing)?|baseline|fix(ation|cross)?|resp(onse)?|button|key(press)?|press|feedback|iti|isi"
    "|blank|pause|break|beep|cue|blink|impedances?|calibration|sync|start(s|ed)?|stop(ped)?|ends?"
    "|begin|onset|offset|recording|trial|block|instructions?|practice|question|probe|answer|rt"
)
_MARKER = re.compile(
    rf"(({_MARKER_WORDS})\d*\b ?(\d+\b ?)?)+"
    r"|(fixation|resp|response|keypress|feedback)( \w+){1,2}|(rest|fix|button) \w+"
    r"|eyes (open|closed)"
)
_MARKER_TYPE = re.compile(r"(Response|SyncStatus|Noise)/.*|R *\d+", re.IGNORECASE)

Runs = list[list[Event]]


@dataclass(frozen=True)
class Family:
    """The labels chosen, the others with the reason for each, and any doubt about the choice."""

    labels: tuple[str, ...]
    left_out: dict[str, str]
    doubt: str | None = None


def left_out(what: str, reasons: dict[str, str]) -> list[str]:
    """A sentence for each reason why something was left out."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"{what} left out ({why}): {listed(names)}." for why, names in by_reason.items()]


def is_marker_name(text: str) -> bool:
    if len(text) > 60 or text.endswith((".", "?", "!")):
        return False
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)).casefold().strip()
    return bool(_MARKER.fullmatch(words) or _MARKER_TYPE.fullmatch(text))


def choose_family(recordings: Sequence[Sequence[Event]]) -> Family:
    runs = [[e for e in events if is_label(e) and not np.isnan(e.onset_s)] for events in recordings]
    left_out: dict[str, str] = {}
    doubts = []
    for reason, rule in _RULES:
        found, doubt = rule(runs) if len(_counts(runs)) > 1 else ([], None)
        if len(found) < len(_counts(runs)):
            left_out |= dict.fromkeys(sorted(found), reason)
            runs = [[event for event in run if event.text not in left_out] for run in runs]
        doubts.append(doubt)
    counts = _counts(runs)
    doubt = next(filter(None, [*doubts, _unlike_counts(counts)]), None)
    return Family(tuple(sorted(counts)), left_out, doubt)


def _counts(runs: Runs) -> Counter[str]:
    return Counter(event.text for run in runs for event in run)


Finding = tuple[list[str], str | None]


def _named_markers(runs: Runs) -> Finding:
    counts = _counts(runs)
    found = [text for text in counts if is_marker_name(text)]
    # PhysioNet's motor recordings call rest T0.
    found += ["T0"] * (set(counts) == {"T0", "T1", "T2"})
    return found, "every label looks like a marker" if len(found) == len(counts) else None


def _companions(runs: Runs) -> Finding:
    """Labels about as frequent as all the clearly rarer ones together, and evenly among them."""
    counts = _counts(runs)
    ties_fixed = [sorted(run, key=lambda e: (e.onset_s, -counts[e.text])) for run in runs]
    repeats = Counter(a.text for run in ties_fixed for a, b in pairwise(run) if a.text == b.text)
    found = []
    for text, count in counts.most_common(10):
        rarer = [n for n in counts.values() if max(1, count / 1000) < n < 0.7 * count]
        alternates = repeats[text] < 0.1 * count and 0.8 * sum(rarer) <= count <= 1.25 * sum(rarer)
        apart = all(n < 0.7 * count or n > 0.9 * count for n in counts.values())
        peers = sum(n > 0.9 * count for n in counts.values())
        swamps = count >= 1.5 * sum(rarer) and peers == 1
        if len(rarer) > 1 and apart and ((alternates and peers <= len(rarer)) or swamps):
            found.append(text)
    return found, None


def _rare(runs: Runs) -> Finding:
    counts = _counts(runs)
    usual = median(counts[event.text] for run in runs for event in run)
    repeated = sum(count > 1 for count in counts.values()) > 1
    rare = [text for text, n in counts.items() if n < usual / 5 or (n == 1 < usual and repeated)]
    if len(counts) - len(rare) < 2:
        rare = [text for text in rare if counts[text] <= len(runs)]
    return rare, None


def _attached(runs: Runs) -> Finding:
    """Labels that always lie right beside another event, as the others do not."""
    gaps: dict[str, list[float]] = {}
    for run in runs:
        steps = np.diff([-np.inf, *(event.onset_s for event in run), np.inf])
        for event, gap in zip(run, np.minimum(steps[:-1], steps[1:]).tolist(), strict=True):
            gaps.setdefault(event.text, []).append(gap)
    usual = median(median(own) for own in gaps.values())
    return [text for text, own in gaps.items() if len(own) > 3 and max(own) < usual / 4], None


def _other_forms(runs: Runs) -> Finding:
    """Codes among words, or labels of another type such as `Comment/...`."""
    forms: dict[tuple[bool, int], list[str]] = {}
    for text in _counts(runs):
        is_code = bool(re.fullmatch(r"S? *-?\d+", text))
        forms.setdefault(
            (is_code, 0 if " " in text.partition("/")[0] else text.count("/")), []
        ).append(text)
    largest, *others = sorted(forms.values(), key=len, reverse=True)
    found = [text for texts in others for text in texts]
    if found and len(largest) < 3 * len(found):
        doubt = f"labels like {largest[0]!r} and like {found[0]!r} are of different families"
        return found if len(largest) > 1 else [], doubt
    return found, None


def _alternating(runs: Runs) -> Finding:
    """Two families that take turns, as stimuli and responses do."""
    texts = list(_counts(runs))
    steps = [(a, b) for run in runs for a, b in pairwise(run)]
    if not 2 < len(texts) <= min(len(steps) / 2, 2000):
        return [], None
    at = {text: position for position, text in enumerate(texts)}
    before, after = np.array([(at[a.text], at[b.text]) for a, b in steps]).T
    links = np.zeros((len(texts), len(texts)))
    np.add.at(links, (before, after), 1)
    links += links.T
    weights = np.sqrt(np.maximum(links.sum(axis=0), 1))
    side = np.linalg.eigh(links / np.outer(weights, weights))[1][:, 0] > 0
    turns = side[before] != side[after]
    # Hoeffding's bound over all ways to part the labels: under 1 in 1,000 for a shuffled list.
    by_chance = 0.5 + np.sqrt((len(texts) * np.log(2) + np.log(1000)) / (2 * len(steps)))
    if turns.mean() < max(0.8, min(by_chance, 1.0 if len(steps) > 3 * len(texts) + 10 else 2)):
        return [], None
    waits = np.array([b.onset_s - a.onset_s for a, b in steps])
    if np.median(waits[turns & side[after]]) < np.median(waits[turns & ~side[after]]):
        side = ~side
    leading, following = ([t for t in texts if side[at[t]] == own] for own in (True, False))
    if len(leading) == 1:
        return leading, None
    clear = len(following) == 1 or len(leading) >= 3 * len(following)
    doubt = f"labels like {leading[0]!r} take turns with labels like {following[0]!r}"
    return following, None if clear else doubt


def _unlike_counts(counts: Counter[str]) -> str | None:
    if len(counts) < 2:
        return "there are fewer than two labels that could be classes"
    for (text, count), (other, fewer) in pairwise(counts.most_common()):
        if count >= 1.8 * fewer and count - fewer > 3:
            return f"the counts are unlike: {count} of {text!r} and {fewer} of {other!r}"
    return None


_RULES: tuple[tuple[str, Callable[[Runs], Finding]], ...] = (
    ("a rest, fixation, response or other marker", _named_markers),
    ("comes with every trial", _companions),
    ("too rare", _rare),
    ("always right beside another event", _attached),
    ("of another family", _other_forms),
    ("takes turns with the stimuli", _alternating),
)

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

from brainrec.arrays import Bools, Ints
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

_MOST_LABELS_IN_TURNS = 2000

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
    """Apply the first rule that finds something, and start again, until none does."""
    runs = [[e for e in events if is_label(e) and not np.isnan(e.onset_s)] for events in recordings]
    counts = _counts(runs)
    runs = [sorted(run, key=lambda e: (e.onset_s, -counts[e.text])) for run in runs]
    reasons: dict[str, str] = {}
    doubts = []
    rules = list(_RULES)
    while rules and len(counts) > 1:
        reason, rule = rules.pop(0)
        found, doubt = rule(runs)
        doubts.append(doubt)
        if 0 < len(found) < len(counts):
            reasons |= dict.fromkeys(sorted(found), reason)
            runs = [[event for event in run if event.text not in reasons] for run in runs]
            counts, rules = _counts(runs), list(_RULES)
    doubts += [_unlike_counts(counts) or _unlike_waits(runs)]
    return Family(tuple(sorted(counts)), reasons, next(filter(None, doubts), None))


def _counts(runs: Runs) -> Counter[str]:
    return Counter(event.text for run in runs for event in run)


Finding = tuple[list[str], str | None]


def _named_markers(runs: Runs) -> Finding:
    counts = _counts(runs)
    found = [text for text in counts if is_marker_name(text)]
    # PhysioNet's motor recordings call rest T0.
    found += ["T0"] * (set(counts) == {"T0", "T1", "T2"})
    return found, "every label looks like a marker" if len(found) == len(counts) else None


def _companion(runs: Runs) -> Finding:
    """The commonest label, if it never follows itself or outnumbers all others together."""
    counts = _counts(runs)
    [(text, count)] = counts.most_common(1)
    others = [n for other, n in counts.items() if other != text and n > max(1, count / 1000)]
    if len(others) < 2:
        return [], None
    repeats = sum(a.text == b.text == text for run in runs for a, b in pairwise(run))
    regular = repeats < 0.15 * count and count >= max(1.4 * median(others), counts.total() / 5, 6)
    return [text] * (regular or count >= 1.5 * sum(others)), None


def _rare(runs: Runs) -> Finding:
    counts = _counts(runs)
    usual = median(counts[event.text] for run in runs for event in run)
    rare = [text for text, n in counts.items() if n < usual / 5 or (n == 1 and usual > 2)]
    if len(counts) - len(rare) < 2:
        rare = [text for text in rare if counts[text] <= len(runs)]
    repeated = [text for text in rare if counts[text] > len(runs)]
    many = sum(counts[text] for text in repeated) > counts.total() / 5
    return rare, f"rarer labels such as {repeated[0]!r} may be the stimuli" if many else None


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
        doubt = (
            f"labels like {largest[0]!r} and like {found[0]!r} are of different families"
            ' (if all are classes, `labels: "*"` takes every label)'
        )
        return found if len(largest) > 1 else [], doubt
    return found, None


def _alternating(runs: Runs) -> Finding:
    """Two families that take turns, as stimuli and responses do. Stimuli follow the longer wait."""
    counts = _counts(runs)
    steps = [
        (a, b) for run in runs for a, b in pairwise(run) if counts[a.text] > 1 < counts[b.text]
    ]
    texts = list(dict.fromkeys(event.text for step in steps for event in step))
    if not 2 < len(texts) <= min((len(steps) - 10) / 3, _MOST_LABELS_IN_TURNS) or _predictable(
        runs
    ):
        return [], None
    at = {text: position for position, text in enumerate(texts)}
    before, after = np.array([(at[a.text], at[b.text]) for a, b in steps]).T
    side = _two_sides(before, after, len(texts))
    turns = side[before] != side[after]
    # Hoeffding's bound over all ways to part the labels: under 1 in 1,000 for a shuffled list.
    by_chance = 0.5 + np.sqrt((len(texts) * np.log(2) + np.log(1000)) / (2 * len(steps)))
    if turns.mean() < np.clip(by_chance, 0.8, 1):
        return [], None
    waits = np.array([b.onset_s - a.onset_s for a, b in steps])
    waits_s = [np.median(waits[turns & (side[after] == own)]) for own in (True, False)]
    leads = waits_s[0] >= waits_s[1]
    leading, following = ([t for t in texts if side[at[t]] == own] for own in (leads, not leads))
    if len(leading) == 1:
        return leading, None
    clear = len(following) == 1 or len(leading) >= 3 * len(following)
    doubt = f"labels like {leading[0]!r} take turns with labels like {following[0]!r}"
    return following, None if clear else doubt


def _predictable(runs: Runs) -> bool:
    """Blocks or a fixed order, which the split refuses under their true name."""
    steps = Counter((a.text, b.text) for run in runs for a, b in pairwise(run))
    usual = {text: count for (text, _), count in reversed(steps.most_common())}
    return sum(usual.values()) > 0.85 * steps.total()


def _two_sides(before: Ints, after: Ints, labels: int) -> Bools:
    """The parting that most steps cross, near enough: by the lowest eigenvector of their graph."""
    links = np.zeros((labels, labels))
    np.add.at(links, (before, after), 1)
    links += links.T
    weights = np.sqrt(links.sum(axis=0))
    return np.linalg.eigh(links / np.outer(weights, weights))[1][:, 0] > 0


def _unlike_counts(counts: Counter[str]) -> str | None:
    if len(counts) < 2:
        return "there are fewer than two labels that could be classes"
    for (text, count), (other, fewer) in pairwise(counts.most_common()):
        if count >= 1.8 * fewer and count - fewer > 3:
            return f"the counts are unlike: {count} of {text!r} and {fewer} of {other!r}"
    return None


def _unlike_waits(runs: Runs) -> str | None:
    """In one shuffled family, the wait before an event says nothing of its label."""
    waits: dict[str, list[float]] = {}
    for before, event in (pair for run in runs for pair in pairwise(run)):
        waits.setdefault(event.text, []).append(event.onset_s - before.onset_s - before.duration_s)
    # Responses and other markers are not sentences.
    waits = {text: own for text, own in waits.items() if len(own) > 7 and len(text.split()) < 3}
    if len(waits) < 3 or _predictable(runs):
        return None
    soonest, *_, latest = sorted(waits, key=lambda text: median(waits[text]))
    short, long = np.quantile(waits[soonest], 0.85), np.quantile(waits[latest], 0.15)
    if long > 1.5 * short + 0.05:
        return f"{soonest!r} always comes sooner after the event before it than {latest!r} does"
    return None


_RULES: tuple[tuple[str, Callable[[Runs], Finding]], ...] = (
    ("a rest, fixation, response or other marker", _named_markers),
    ("takes turns with the stimuli", _alternating),
    ("comes with every trial", _companion),
    ("too rare", _rare),
    ("always right beside another event", _attached),
    ("of another family", _other_forms),
)

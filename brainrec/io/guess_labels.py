"""Guessing the stimulus labels: those shuffled among each other, without markers and notes.

With rest, fixation or responses among the classes, nearly any study is significant. A label is
judged by when it comes. Its name can only say which of two unlike labels is the marker.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from statistics import median

import numpy as np

from brainrec.arrays import Bools, Floats, Ints
from brainrec.errors import listed
from brainrec.io.labels import is_label
from brainrec.io.source import Event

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

_CODE = re.compile(r"S? *-?\d+")
_SHORT_CODE = re.compile(r"(\w+/)?[A-Z]? *-?\d{1,3}")

# The rules' thresholds were set on the simulated designs in tests/io/test_guess_labels.py.
_MOST_LABELS_IN_TURNS = 2000
_LEAST_IN_TURNS = 0.8  # Share of the steps.
_TURNS_BY_CHANCE = 1e-3
# With fewer events than this, a label's timing says little, and it may be somebody's note.
_OFTEN = 8
_MARKER_REASON = "a rest, fixation, response or other marker"
_IN_TURNS, _COMPANION = "takes turns with the stimuli", "comes with every trial"

Runs = list[list[Event]]
# The labels that a rule leaves out, and its doubt.
Verdict = tuple[list[str], str | None]
Rule = Callable[[Runs], Verdict]


@dataclass(frozen=True)
class StimulusLabels:
    """The labels chosen, the others with the reason for each, and any doubt about the choice.

    `notes` are left out too. They may be about a person, so they are counted and never quoted.
    """

    labels: tuple[str, ...]
    left_out: dict[str, str]
    doubt: str | None = None
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def notices(self) -> tuple[str, ...]:
        counted = (
            f"Notes left out ({why}): {count}. `brainrec inspect` shows them."
            for why, count in Counter(self.notes.values()).items()
        )
        return (*left_out("Labels", self.left_out), *counted)


def quotable(counts: Mapping[str, int]) -> list[str]:
    """The texts that a program wrote, as far as can be told: frequent ones, and short codes."""
    return [text for text, n in counts.items() if n >= _OFTEN or _SHORT_CODE.fullmatch(text)]


def _quoted(text: str, counts: Counter[str]) -> str:
    return repr(text) if quotable({text: counts[text]}) else "a rare label"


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


def guess_labels(
    recordings: Sequence[Sequence[Event]], names: Mapping[str, str] | None = None
) -> StimulusLabels:
    """Apply the first rule that finds something, and start again, until none does.

    `names` says what stored codes stand for, where a table does.
    """
    runs = [
        [e for e in events if is_label(e) and not math.isnan(e.onset_s)] for events in recordings
    ]
    counts = every = _counts(runs)
    runs = [sorted(run, key=lambda e: (e.onset_s, -counts[e.text])) for run in runs]
    suspects = {text for text in counts if is_marker_name((names or {}).get(text, text))}
    named: Rule = partial(_named_markers, suspects)
    all_rules = ((_MARKER_REASON, named), *_RULES)
    reasons: dict[str, str] = {}
    doubts = []
    rules = list(all_rules)
    while rules and len(counts) > 1:
        reason, rule = rules.pop(0)
        found, doubt = rule(runs)
        doubts.append(doubt)
        if 0 < len(found) < len(counts):
            reasons |= dict.fromkeys(sorted(found), reason)
            runs = [[event for event in run if event.text not in reasons] for run in runs]
            counts, rules = _counts(runs), list(all_rules)
    few = (
        "there are fewer than two labels that could be classes (`stretches` cuts one long stimulus"
        " into classes)"
    )
    doubts.append(few if len(counts) < 2 else _unlike_waits(runs))
    # A note may be repeated too, but it does not come with the trials.
    shown = {
        text: reasons[text]
        for text in sorted(reasons.keys() & quotable(every))
        if reasons[text] in (_MARKER_REASON, _IN_TURNS, _COMPANION) or _SHORT_CODE.fullmatch(text)
    }
    notes = {text: reason for text, reason in reasons.items() if text not in shown}
    return StimulusLabels(tuple(sorted(counts)), shown, next(filter(None, doubts), None), notes)


def _counts(runs: Runs) -> Counter[str]:
    return Counter(event.text for run in runs for event in run)


class _Habits:
    """When each label comes: how long after the last event and before the next, and in what place.

    `waits_s[text]` is (event, 2), with NaN at the ends of a run.
    """

    def __init__(self, runs: Runs) -> None:
        self.runs, self.counts = runs, _counts(runs)
        waits: dict[str, list[tuple[float, float]]] = {text: [] for text in self.counts}
        for run in runs:
            steps = np.diff([np.nan, *(event.onset_s for event in run), np.nan]).tolist()
            for event, around in zip(run, pairwise(steps), strict=True):
                waits[event.text].append(around)
        self.waits_s = {text: np.array(own) for text, own in waits.items()}
        self.repeats = Counter(a.text for run in runs for a, b in pairwise(run) if a.text == b.text)

    def stands_apart(self, text: str, peers: Sequence[str]) -> bool:
        """Whether `text` is timed as none of `peers` is, or has a place where they are shuffled."""
        return self._timed_apart(text, peers) or self.keeps_its_place(text)

    def shuns_itself(self, text: str, peers: Sequence[str]) -> bool:
        """Whether it hardly follows itself, as responses do not, where a peer as rare does."""
        count = self.counts[text]
        by_chance = count * (count - 1) / self.counts.total()
        others = any(self.repeats[peer] for peer in peers if self.counts[peer] <= 2 * count)
        return others and by_chance >= _OFTEN and self.repeats[text] < by_chance / _OFTEN

    def _timed_apart(self, text: str, peers: Sequence[str]) -> bool:
        often = [self.waits_s[peer] for peer in peers if self.counts[peer] >= _OFTEN]
        pooled = np.concatenate([self.waits_s[peer] for peer in peers])
        before, after = self.waits_s[text].T
        # A short wait after it is no sign: a response may follow just this class.
        return all(
            _longer(before, theirs[:, 0])
            or _longer(theirs[:, 0], before)
            or _longer(after, theirs[:, 1])
            for theirs in (pooled, *often)
        )

    def keeps_its_place(self, text: str) -> bool:
        """Every so many events, after so many of itself, or at one end of every run."""
        between: list[int] = []
        in_a_row: list[int] = []
        at_ends = 0
        for run in self.runs:
            is_it = np.array([event.text == text for event in run], dtype=bool)
            between += np.diff(np.flatnonzero(is_it)).tolist()
            in_a_row += np.diff(np.flatnonzero(~is_it)).tolist()
            at_ends += int(is_it[:1].sum() + is_it[-1:].sum())
        fixed = _is_steady(between) or _is_steady(in_a_row) or at_ends == self.counts[text]
        return fixed and not _predictable(self.runs)


def _longer(long_s: Floats, short_s: Floats) -> bool:
    """Whether the middle half of one set of waits lies well above that of the other."""
    long_s, short_s = (waits[~np.isnan(waits)] for waits in (long_s, short_s))
    if not (len(long_s) and len(short_s)):
        return False
    return bool(np.quantile(long_s, 0.25) > 1.25 * np.quantile(short_s, 0.75) + 0.02)


def _is_steady(steps: Sequence[int]) -> bool:
    """Whether nearly all steps are of one length, other than from one event to the next."""
    if len(steps) < 4:
        return False
    [(step, count)] = Counter(steps).most_common(1)
    return step > 1 and count >= 0.85 * len(steps)


def _named_markers(suspects: set[str], runs: Runs) -> Verdict:
    """Labels with a marker's name that also behave unlike the rest. "Stop" may be a stimulus."""
    counts = _counts(runs)
    named, peers = [t for t in counts if t in suspects], [t for t in counts if t not in suspects]
    if not (named and peers):
        return [], None
    if any("nave" in run[0].columns for run in runs if run):
        # Averages have neither times nor an order, so only a stated type tells.
        return [text for text in named if _MARKER_TYPE.fullmatch(text) and "/" in text], None
    habits, usual = _Habits(runs), median(counts[peer] for peer in peers)
    if len(peers) == 1 and habits.keeps_its_place(peers[0]):
        return [], None  # The marker is the one without a marker's name.
    return [
        text
        for text in named
        if counts[text] < min(_OFTEN, usual / 2)
        or habits.stands_apart(text, peers)
        or habits.shuns_itself(text, peers)
    ], None


def _companion(runs: Runs) -> Verdict:
    """The commonest label, unless it is shuffled among the others as an oddball's standard is."""
    counts = _counts(runs)
    [(text, count)] = counts.most_common(1)
    others = {other: n for other, n in counts.items() if other != text and n > max(1, count / 1000)}
    if len(others) < 2 or count < max(1.4 * median(others.values()), counts.total() / 5, 6):
        return [], None
    habits = _Habits(runs)
    never_twice = habits.repeats[text] < 0.15 * count and count > counts.total() / 3
    # Labels that are drawn at random, but never twice in a row, differ in count by chance.
    mean = counts.total() / len(counts)
    drawn = not habits.repeats and count < min(mean + 4 * math.sqrt(mean), (counts.total() - 1) / 2)
    is_companion = (never_twice and not drawn) or habits.stands_apart(text, list(others))
    return [text] if is_companion else [], None


def _ticking(runs: Runs) -> Verdict:
    """The commonest label, if it keeps time whatever else happens, as a scanner's pulse does."""
    counts = _counts(runs)
    [(text, count)] = counts.most_common(1)
    if len(counts) < 3 or count < max(20 * len(runs), 0.6 * counts.total()):
        return [], None
    steps_s = np.concatenate([np.diff([e.onset_s for e in run if e.text == text]) for run in runs])
    keeps_time = np.ptp(np.quantile(steps_s, (0.02, 0.98))) < 0.02
    return [text] if keeps_time else [], None


def _inserted(runs: Runs) -> Verdict:
    """A label with no time of its own: the event before it lasts as long as it does without it."""
    close, counts = _close_to_others(runs), _counts(runs)
    steps = [
        (a.text, b.onset_s - a.onset_s)
        for run in runs
        for a, b in pairwise(run)
        if b.text not in close and b.onset_s > a.onset_s
    ]
    plain = [(text, step_s) for text, step_s in steps if text not in close]
    if not close or len(plain) < _OFTEN:
        return [], None
    # Stimuli differ in length, so each label has its own usual step, where that can be seen.
    lasts_s = dict.fromkeys(counts, median(step_s for _, step_s in plain))
    seen = _grouped(steps)
    lasts_s |= {text: median(own) for text, own in seen.items() if len(own) > counts[text] / 4}
    jitter = median(abs(step_s / lasts_s[text] - 1) for text, step_s in plain)
    stretches = _grouped(
        (b.text, (c.onset_s - a.onset_s) / lasts_s[a.text] - 1)
        for run in runs
        for a, b, c in zip(run, run[1:], run[2:], strict=False)
        if b.text in close
    )
    misfits = {text: median(map(abs, own)) for text, own in stretches.items()}
    # One at a time: a target may look inserted too, until its response is gone.
    least = min(misfits, key=misfits.__getitem__)
    return [least] if misfits[least] < jitter + 0.1 else [], None


def _close_to_others(runs: Runs) -> set[str]:
    """The labels that nearly always lie within half of a usual step from another event."""
    inner = {t: w[~np.isnan(w).any(axis=1)] for t, w in _Habits(runs).waits_s.items()}
    often = {text: waits_s for text, waits_s in inner.items() if len(waits_s) > 4}
    if not often:
        return set()
    half_s = 0.52 * np.quantile(np.concatenate(list(inner.values())), 0.75)
    return {text for text, own in often.items() if np.quantile(own.min(axis=1), 0.9) < half_s}


def _grouped(pairs: Iterable[tuple[str, float]]) -> dict[str, list[float]]:
    groups: dict[str, list[float]] = {}
    for text, value in pairs:
        groups.setdefault(text, []).append(value)
    return groups


def _rare(runs: Runs) -> Verdict:
    """Far rarer than the rest, and not shuffled among them as an oddball's targets are."""
    habits = _Habits(runs)
    counts = habits.counts
    usual = median(counts[event.text] for run in runs for event in run)
    rare = {text for text, n in counts.items() if n < usual / 5 or (n == 1 and usual > 2)}
    common = [text for text in counts if text not in rare]
    least = max(_OFTEN, 2 * len(runs))
    found = [
        t for t in counts if t in rare and (counts[t] < least or habits.stands_apart(t, common))
    ]
    repeated = [text for text in found if counts[text] > len(runs)]
    if len(counts) - len(found) < 2 and repeated:
        found.remove(second := max(repeated, key=counts.__getitem__))
        return found, f"{_quoted(second, counts)} may be a note, and not a class"
    many = sum(counts[text] for text in repeated) > counts.total() / 5
    return found, "the rarer labels may be the stimuli" if many else None


def _attached(runs: Runs) -> Verdict:
    """Labels that always lie right beside another event, as the others do not."""
    waits_s = _Habits(runs).waits_s
    gaps = {t: np.nan_to_num(own, nan=np.inf).min(axis=1).tolist() for t, own in waits_s.items()}
    usual = median(median(own) for own in gaps.values())
    return [text for text, own in gaps.items() if len(own) > 3 and max(own) < usual / 4], None


def _other_forms(runs: Runs) -> Verdict:
    """Codes among words, or labels of another type such as `Comment/...`, that keep apart."""
    forms: dict[tuple[bool, int], list[str]] = {}
    for text in (counts := _counts(runs)):
        levels = 0 if " " in text.partition("/")[0] else text.count("/")
        forms.setdefault((bool(_CODE.fullmatch(text)), levels), []).append(text)
    largest, *others = sorted(forms.values(), key=len, reverse=True)
    if not others:
        return [], None
    habits = _Habits(runs)
    found = [
        text
        for texts in others
        for text in texts
        if counts[text] <= min(len(runs), 2) or habits.stands_apart(text, largest)
    ]
    if found and len(largest) < 3 * len(found):
        doubt = (
            f"labels like {_quoted(largest[0], counts)} and like {_quoted(found[0], counts)} are of"
            ' different families (if all are classes, `labels: "*"` takes every label)'
        )
        return found if len(largest) > 1 else [], doubt
    return found, None


def _alternating(runs: Runs) -> Verdict:
    """Two families that take turns, as stimuli and responses do. Stimuli follow the longer wait."""
    counts = _counts(runs)
    steps = [
        (a, b) for run in runs for a, b in pairwise(run) if counts[a.text] > 1 < counts[b.text]
    ]
    texts = list(dict.fromkeys(event.text for step in steps for event in step))
    most = min((len(steps) - 10) / 3, _MOST_LABELS_IN_TURNS)
    if not 2 < len(texts) <= most or _predictable(runs):
        return [], None
    at = {text: position for position, text in enumerate(texts)}
    before, after = np.array([(at[a.text], at[b.text]) for a, b in steps]).T
    side = _two_sides(before, after, len(texts))
    turns = side[before] != side[after]
    if turns.mean() < _LEAST_IN_TURNS or _by_chance(turns, side):
        return [], None
    waits = np.array([b.onset_s - a.onset_s for a, b in steps])
    waits_s = [np.median(waits[turns & (side[after] == own)]) for own in (True, False)]
    leads = waits_s[0] >= waits_s[1]
    leading, following = ([t for t in texts if side[at[t]] == own] for own in (leads, not leads))
    if len(leading) == 1:
        return leading, None
    clear = len(following) == 1 or len(leading) >= 3 * len(following)
    one, other = (_quoted(texts[0], counts) for texts in (leading, following))
    doubt = f"labels like {one} take turns with labels like {other}"
    return following, None if clear else doubt


def _by_chance(turns: Bools, side: Bools) -> bool:
    """Whether one family of labels could cross some parting as often, by Chernoff's bound.

    The family is taken never to repeat a label, as in shuffled rounds, which makes it cross more.
    """
    labels, one_side, share = len(side), int(side.sum()), float(turns.mean())
    expected = max(0.5, 2 * one_side * (labels - one_side) / (labels * (labels - 1)))
    outcomes = (share, expected), (1 - share, 1 - expected)
    divergence = sum(seen * math.log(seen / usual) for seen, usual in outcomes if seen)
    return labels * math.log(2) - len(turns) * divergence > math.log(_TURNS_BY_CHANCE)


def _predictable(runs: Runs) -> bool:
    """Blocks or a fixed order, which the split refuses under their true name."""
    steps = Counter((a.text, b.text) for run in runs for a, b in pairwise(run))
    usual = {text: (after, count) for (text, after), count in reversed(steps.most_common())}
    # In an oddball every label is followed by the standard, which is no order.
    successors = [after for after, count in usual.values() if count > 1]
    distinct = len(set(successors)) >= 0.8 * len(successors)
    return distinct and sum(count for _, count in usual.values()) > 0.85 * steps.total()


def _two_sides(before: Ints, after: Ints, labels: int) -> Bools:
    """The parting that most steps cross, near enough: by the lowest eigenvector of their graph."""
    links = np.zeros((labels, labels))
    np.add.at(links, (before, after), 1)
    links += links.T
    weights = np.sqrt(links.sum(axis=0))
    return np.linalg.eigh(links / np.outer(weights, weights))[1][:, 0] > 0


def _unlike_waits(runs: Runs) -> str | None:
    """In one shuffled family, the wait before an event says nothing of its label."""
    waits = _grouped(
        (b.text, b.onset_s - a.onset_s - a.duration_s) for run in runs for a, b in pairwise(run)
    )
    # Responses and other markers are not sentences.
    waits = {t: own for t, own in waits.items() if len(own) >= _OFTEN and len(t.split()) < 3}
    if len(waits) < 2 or (len(waits) > 2 and _predictable(runs)):
        return None
    soonest, *_, latest = sorted(waits, key=lambda text: median(waits[text]))
    short, long = np.quantile(waits[soonest], 0.85), np.quantile(waits[latest], 0.15)
    if long > 1.5 * short + 0.05:
        return f"{soonest!r} always comes sooner after the event before it than {latest!r} does"
    return None


_RULES: tuple[tuple[str, Rule], ...] = (
    (_IN_TURNS, _alternating),
    ("ticks like a clock", _ticking),
    ("falls between the trials", _inserted),
    (_COMPANION, _companion),
    ("too rare", _rare),
    ("always right beside another event", _attached),
    ("of another family", _other_forms),
)

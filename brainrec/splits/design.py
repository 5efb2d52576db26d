"""The one account of which trials could have had each other's labels.

A trial has contexts besides its class: its run, its time, the wait before it, and the stimuli
around it. Each leaves its mark on the EEG. If a context also tells something about the class, a
decoder can "recognise" the class by that mark. So trials are exchanged only within strata that are
alike in every such context. The order is no secret, and choosing the strata by it keeps a test
valid.

Some trials got their label together: a block, a place in a list that was repeated, an item. They
are one unit, which is held out and relabelled whole.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from brainrec.arrays import (
    Bools,
    Floats,
    Ints,
    connected,
    crossed,
    first_of_each,
    positions_by,
    renumber,
)
from brainrec.data.trials import Trials
from brainrec.splits.order import (
    UNKNOWN,
    Order,
    favours_repeats,
    in_fixed_order,
    one_class_a_run,
    rounds_of,
)
from brainrec.splits.study import Study
from brainrec.stats.association import association, mixing
from brainrec.stats.margins import repeat_tendency
from brainrec.stats.permutation import LEVEL
from brainrec.wording import joined

# The less a guard costs, the less evidence it needs. It is cheap while the smallest class keeps so
# many units in a stratum, and dear once a stratum has fewer units than that in all. These were set
# on the designs of scripts/calibrate.
CHEAP_CELL, CHEAP_LEVEL = 6, 0.1
CHEAP_LEVEL_ACROSS = 0.01  # There a guard changes the trials, and so is always named.
FIRM_LEVEL = 0.003
DEAR_STRATUM, DEAR_LEVEL = 16, 0.0001
DEAR_LEVEL_ACROSS = 0.00001  # There a dear guard means a refusal, and about ten are tried.
# A design is refused if the guards leave less than this share of the mixing of the classes.
LEAST_MIXING, LEAST_MIXING_BY_NEIGHBOURS = 0.15, 0.04
LEAST_MIXING_ACROSS = 0.4  # There the contexts' effects have to be estimated in each session.
REFUSAL_LEVEL = 0.01
# Neighbours that are too dear to guard matter once they explain this share of the classes.
LEAST_LINGERING = 0.02
# With so many units of a class, the paper's splits guard the stimulus before from this share on.
CHEAP_BEFORE, LEAST_FAINT_LINGERING = 20, 0.005

SESSION_PARTS = (2, 3, 4, 6, 8, 16, 32, 64, 128)
RUN_PARTS = (2, 4)
RUN_OPENINGS = (1 / 4, 1 / 8, 1 / 16)
FEWEST_IN_A_PART = 4
RESPONSE_S = 1.0  # A response may last this long, or as long as the epoch after onset.
MOST_LAGS = 12
REPEAT_LAGS = 3
# A response fades over a train of stimuli, ever more slowly. These counts start a new context.
TRAIN_STEPS = (1, 2, 3, 4, 5, 6, 7, 9, 12, 16)
LIKE_WAITS, WAIT_PARTS = 1.05, (2, 4, 8)  # Waits within this factor are not told apart.

RUN, TIME, BEFORE, AFTER = "the run", "the time", "the stimuli before", "the stimuli after"
AROUND, WAIT = "the stimuli nearby", "the wait before"
OWN_WAITS = (
    "each class came after a wait of its own length, or at its own place after a pause, so class"
    " cannot be told from expectation or from recovery"
)
BLOCKS = (
    "the classes came in one block each, so class cannot be told from time in the recording"
    " (drift, fatigue, changing electrodes)"
)
FIXED_ORDER = (
    "the classes came in one fixed order, the same in every round, so class cannot be told from"
    " position or from the stimulus before"
)
SAME_ORDER = (
    "the classes came in much the same order in every session, so class cannot be told from time"
    " in the recording or from the stimulus before"
)
ONE_LIST = "One list was presented repeatedly. The trials at one place in it were kept together."
THESE_STIMULI = (
    "The classes group several stimuli, and the same stimuli are on both sides of the split. So the"
    " verdict is about these stimuli, and not about others of their classes."
)


@dataclass(frozen=True, eq=False)
class Context:
    """`values` has an entry for each trial. They may cut a `scale` from 0 to 1 into `parts`.

    Or they are the stimulus that came `lag` places earlier.
    """

    name: str
    values: Ints
    scale: Floats | None = None
    parts: int = 0
    lag: int = 0

    @classmethod
    def cut(cls, name: str, scale: Floats, parts: int) -> "Context":
        return cls(name, (scale * parts).astype(int), scale, parts)

    def at(self, rows: Ints) -> "Context":
        scale = None if self.scale is None else self.scale[rows]
        return replace(self, values=self.values[rows], scale=scale)


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """What may be exchanged. The arrays have an entry for each of the study's trials.

    `strata` is -1 for a trial that can be exchanged with none, as its context is not known.
    `cohorts` joins the subjects who shared a list or items, and so are split and relabelled alike.
    `guards` are the contexts that demonstrably tell about the class. The strata may be alike in
    others too, where that cost little, and `uneven` says that there was fair evidence for one.
    `neighbours` is (trial, lag): the stimuli that reach into each epoch. `lingering` says that they
    tell about the class, though strata for them all would be too small. `may_linger` says that they
    may, and that the one before could be guarded. `scattered` says that a unit's trials lie far
    apart. `confound` says why no split is valid.
    """

    units: Ints
    strata: Ints
    cohorts: Ints
    neighbours: Ints
    guards: tuple[Context, ...] = ()
    uneven: bool = False
    lingering: bool = False
    may_linger: bool = False
    items: bool = False
    scattered: bool = False
    confound: str | None = None
    notices: tuple[str, ...] = ()

    @property
    def guarded(self) -> str | None:
        """The guards, in words."""
        names = [guard.name for guard in self.guards] + ([AROUND] if self.lingering else [])
        return joined(list(dict.fromkeys(names))) or None

    def alike_before(self) -> "Design":
        """With strata that are also alike in the stimulus before."""
        before = self.neighbours[:, 0]
        lost = (self.strata < 0) | (before == UNKNOWN)
        strata = np.where(lost, -1, crossed(self.strata, before))
        return replace(self, strata=strata, guards=(*self.guards, Context(BEFORE, before)))


def examine(
    study: Study, used: Bools, *, items: bool = True, neighbours: bool = True, across: bool = False
) -> Design:
    """The design of the marked trials. Without `items` or `neighbours`, those are not looked at.

    `across` asks what all the sessions have in common, where one session trains for another.
    """
    if study.trials.offsets_s is not None:
        # Stretches lose whatever is slow, which takes the place of every rule about order.
        each, nobody = np.arange(len(used)), np.zeros((len(used), 0), int)
        return Design(units=each, strata=study.subjects, cohorts=study.subjects, neighbours=nobody)
    order = study.order and study.order.in_blocks()
    blocks = order.slots if order else _runs_as_blocks(study)
    units, cohorts, notices = blocks, study.subjects, []
    if order and (places := _shared_places(order, used, across)) is not None:
        units = places
        notices += [] if across else [ONE_LIST]
    grouped = _groups_items(study, used)
    items = items and grouped and not across and _enough(study, used, _with_items(study, units))
    whole = _with_items(study, units) if items else units
    if whole is not blocks:
        cohorts = _cohorts(study, whole)
    design = Design(
        units=whole,
        strata=cohorts,
        cohorts=cohorts,
        neighbours=np.zeros((len(used), 0), int),
        items=items,
        scattered=whole is not blocks,
        notices=(*notices, THESE_STIMULI) if grouped and not items else tuple(notices),
    )
    # Every repetition of a list has the same luck, so the evidence is in its first.
    rows = np.flatnonzero(used)
    firsts = rows[np.sort(first_of_each(units[rows]))]
    if not across and (confound := _plain_confound(study, blocks, rows, units)):
        plain = replace(design, units=np.arange(len(used)), cohorts=study.subjects, items=False)
        return replace(plain, strata=study.subjects, scattered=False, confound=confound, notices=())
    lags = _lags_in_reach(study, order) if order and neighbours else []
    # Each trial has the contexts of its unit's first.
    leader = np.arange(len(used))
    by_unit = np.zeros(units.max() + 1, int)
    by_unit[units[firsts]] = firsts
    leader[rows] = by_unit[units[rows]]
    contexts = [context.at(leader) for context in _contexts(study, order, firsts, lags, across)]
    start = np.zeros_like(cohorts) if across else cohorts
    strata = start
    guards: tuple[Context, ...] = ()
    uneven = False
    for family in _families(contexts) if across else [contexts]:
        own, found, least_p = _stratified(study, firsts, start, family, across=across, items=items)
        uneven |= least_p < LEVEL
        if found and (cause := _nothing_left(study, firsts, start, own, found[0], across)):
            return replace(design, confound=cause)
        strata, guards = np.where(strata < 0, -1, own), (*guards, *found)
    if order and lags:
        design = replace(design, neighbours=np.column_stack([order.neighbours(k) for k in lags]))
        if not (across or items):
            share, p = _lingering(study, firsts, strata, design.neighbours)
            lingering = share > LEAST_LINGERING and p < FIRM_LEVEL
            cheap = len(firsts) >= CHEAP_BEFORE * len(study.classes)
            slight = cheap and share > LEAST_FAINT_LINGERING and p < CHEAP_LEVEL
            design = replace(design, lingering=lingering, may_linger=slight)
    strata = _one_stratum_each(design.units, strata) if items else strata
    return replace(design, strata=strata, guards=guards, uneven=uneven)


def describe_order(labels: Ints) -> str:
    """What one recording's sequence of classes shows, in a few words."""
    # As a trigger channel, the flat samples are not taken for a dead electrode.
    flat = np.zeros((len(labels), 1, 1))
    study = Study.of(Trials(flat, labels, channels=["flat"], kinds=["stim"], rate_hz=1, start_s=0))
    design = examine(study, np.ones(len(labels), dtype=bool))
    if design.confound:
        return f"confounded ({design.confound})"
    if design.units.max() + 1 < len(labels):
        return "one list, repeated" if design.scattered else "like trials come in blocks"
    if rounds_of(labels) is not None:
        return "shuffled rounds"
    return f"the class depends on {design.guarded}" if design.guards else "no pattern found"


def lists_of_classes(study: Study, used: Bools, design: Design) -> Ints:
    """Each class's list: a set of classes that every session kept apart from the others."""
    labels, classes = study.labels[used], len(study.classes)
    lists = np.zeros(classes, int)
    times = [guard.values for guard in design.guards if guard.name == TIME]
    for places in (study.runs, *times):
        if not one_class_a_run(labels, places[used]):
            nodes = classes + places.max() + 1
            lists = crossed(lists, connected(labels, classes + places[used], nodes)[:classes])
    return lists


def comparable(study: Study, design: Design, used: Bools) -> Bools:
    """Mark the classes that somewhere share a stratum with another class."""
    rows = np.flatnonzero(used & (design.strata >= 0))
    labels, strata = study.labels[rows], design.strata[rows]
    classes = np.bincount(strata[first_of_each(crossed(strata, labels))])
    return np.isin(np.arange(len(study.classes)), labels[classes[strata] > 1])


def _families(contexts: list[Context]) -> list[list[Context]]:
    """Across sessions the contexts' effects are added up, so only like ones go together."""
    gradual = [[context for context in contexts if context.name == name] for name in (TIME, WAIT)]
    return [*gradual, *([context] for context in contexts if context.name not in (TIME, WAIT))]


def _stratified(
    study: Study, rows: Ints, start: Ints, contexts: list[Context], *, across: bool, items: bool
) -> tuple[Ints, tuple[Context, ...], float]:
    """Divide the strata by the most telling context, for as long as one tells about the class.

    Also returns the guards, and the least p-value of any context that divided them.
    """
    strata, least_p = start, 1.0
    guards: list[Context] = []
    smallest = float(np.unique(study.labels[rows], return_counts=True)[1].min())
    sessions = len(np.unique(study.sessions[rows])) if across else 1
    smallest /= sessions
    dear_below = max(DEAR_STRATUM, FEWEST_IN_A_PART * sessions)
    dear_level = DEAR_LEVEL_ACROSS if across else DEAR_LEVEL
    while True:
        telling = []
        for context in contexts:
            known = rows[(strata[rows] >= 0) & (context.values[rows] != UNKNOWN)]
            p, z = association(study.labels[known], context.values[known], strata[known])
            if p >= CHEAP_LEVEL:
                continue
            divided = crossed(strata[known], context.values[known])
            count = divided.max() + 1
            firm = FIRM_LEVEL if len(rows) / count >= dear_below else dear_level
            if strata is start and not mixing(study.labels[known], divided):
                firm = LEVEL  # It gives every class away, and so could make a result by itself.
            cheap = not items and smallest / count >= CHEAP_CELL
            if cheap and across:
                firm = max(firm, CHEAP_LEVEL_ACROSS)
            if p < firm or (cheap and not across):
                telling.append((p, -z, context, p < firm, smallest / count))
        if not telling:
            return strata, tuple(guards), least_p
        p, _, context, is_firm, cell = min(telling, key=lambda each: each[:2])
        least_p = min(least_p, p)
        if context.lag < 0:
            # The same pairs show that the stimulus as far before tells, and it leaves more mark.
            context = next((other for other in contexts if other.lag == -context.lag), context)
        contexts = [other for other in contexts if other is not context]
        if context.scale is not None and cell >= 2 * CHEAP_CELL:
            # A gradual change goes on within each part, so cut as finely as stays cheap.
            finer = context.parts * int(cell // CHEAP_CELL)
            context = Context.cut(context.name, context.scale, finer)
        lost = (strata < 0) | (is_firm & (context.values == UNKNOWN))
        strata = np.where(lost, -1, crossed(strata, context.values))
        guards += [context] if is_firm else []


def _nothing_left(
    study: Study, rows: Ints, start: Ints, strata: Ints, strongest: Context, across: bool
) -> str | None:
    """The confound, if the classes are hardly mixed any more within the strata."""
    # A recording's first trials have no neighbours, and are mixed in any order.
    known = rows[(strata[rows] >= 0) & (strongest.values[rows] >= 0)]
    labels, start, strata = study.labels[known], start[known], strata[known]
    by_neighbour = strongest.name in (BEFORE, AFTER)
    least = LEAST_MIXING_BY_NEIGHBOURS if by_neighbour else LEAST_MIXING
    if across:
        start, strata = study.sessions[known], crossed(study.sessions[known], strata)
        least = LEAST_MIXING_ACROSS
    if mixing(labels, strata) > least * mixing(labels, start):
        return None
    if across:
        return SAME_ORDER
    if strongest.name == WAIT:
        return OWN_WAITS
    repeats = np.mean(np.diff(study.labels[rows]) == 0) > 0.5
    return FIXED_ORDER if by_neighbour and not repeats else BLOCKS


def _lingering(study: Study, rows: Ints, strata: Ints, neighbours: Ints) -> tuple[float, float]:
    """The share of the classes that the neighbours explain, beyond the strata, and its p-value."""
    rows, classes = rows[strata[rows] >= 0], len(study.classes)
    labels = study.labels[rows]
    tendency = repeat_tendency(labels, strata[rows], neighbours[rows], classes)
    if not tendency.any():
        return 0.0, 1.0
    explained = tendency[np.arange(len(rows)), labels].mean() / mixing(labels, strata[rows])
    # Each pair of neighbours is counted from both of its ends.
    p_value = chdtrc(neighbours.shape[1], explained * len(rows) * (classes - 1) / 2)
    return float(explained), float(p_value)


def _contexts(
    study: Study, order: Order | None, rows: Ints, lags: list[int], across: bool
) -> Iterator[Context]:
    several_runs = len(np.unique(study.runs[rows])) > len(np.unique(study.sessions[rows]))
    runs_mix = not one_class_a_run(study.labels[rows], study.runs[rows])
    if runs_mix and not across:
        yield Context(RUN, study.runs)
    if order is None:
        return
    length = len(rows) / len(np.unique(study.sessions[rows]))
    for parts in SESSION_PARTS:
        if length / parts >= (1 if across else FEWEST_IN_A_PART):
            yield Context.cut(TIME, order.progress(order.sessions), parts)
    through_run = order.progress(order.recordings)
    for parts in RUN_PARTS if several_runs and runs_mix else ():
        yield Context(TIME, (through_run * parts).astype(int))
    for opening in RUN_OPENINGS:
        yield Context(TIME, (through_run < opening).astype(int))
    yield Context(TIME, (order.since_pause() == 0).astype(int))
    if order.period_s:
        yield Context(WAIT, np.digitize(order.since_pause(), TRAIN_STEPS))
        waits = np.log(order.waits_s[order.slots] / order.period_s) / np.log(LIKE_WAITS)
        waits = np.rint(np.nan_to_num(waits))
        shorter = np.searchsorted(np.sort(waits), waits) / len(waits)
        for parts in WAIT_PARTS if np.ptp(waits) else ():
            yield Context.cut(WAIT, shorter, parts)
    if lags:
        before = order.neighbours(1)
        streaks = crossed(before, np.digitize(order.streaks(), TRAIN_STEPS))
        yield Context(BEFORE, np.where(before < 0, before, streaks))
    # Like trials that come together share their drift, however far apart their epochs are.
    for lag in range(1, REPEAT_LAGS + 1):
        if favours_repeats(study.labels[rows], order.neighbours(lag)[rows], FIRM_LEVEL):
            lags = [*lags, lag, -lag]
    for lag in dict.fromkeys(lags):
        yield Context(BEFORE if lag > 0 else AFTER, order.neighbours(lag), lag=lag)


def _lags_in_reach(study: Study, order: Order) -> list[int]:
    """The stimulus before, and any other whose response reaches into the epoch."""
    if order.period_s is None:
        return [1]
    start_s, end_s = study.trials.epoch_s
    earlier = math.ceil((max(RESPONSE_S, end_s) - start_s) / order.period_s - 1e-6) - 1
    later = math.ceil(end_s / order.period_s - 1e-6) - 1
    earlier, later = min(max(earlier, 1), MOST_LAGS), min(max(later, 0), MOST_LAGS)
    return [*range(1, earlier + 1), *range(-later, 0)]


def _plain_confound(study: Study, blocks: Ints, rows: Ints, units: Ints) -> str | None:
    """A fault that leaves too few units to be seen in their contexts."""
    subjects = [rows[own] for own in positions_by(study.subjects[rows])]
    for own in subjects:
        labels = study.labels[own]
        sequence = labels[first_of_each(blocks[own])]
        if study.order and in_fixed_order(sequence, REFUSAL_LEVEL / len(subjects)):
            return f"{study.where(own[0])} {FIXED_ORDER}".lstrip()
        repeated = np.bincount(labels) > 1
        divisible = np.bincount(labels[first_of_each(units[own])], minlength=len(repeated)) > 1
        if repeated.sum() > 1 and divisible.sum() < max(2, repeated.sum() / 2):
            in_blocks = np.bincount(sequence).max() < np.bincount(labels).max()
            return f"{study.where(own[0])} {BLOCKS if in_blocks else FIXED_ORDER}".lstrip()
    return None


def _runs_as_blocks(study: Study) -> Ints:
    """Without an order, only runs that each hold one class show which trials came together."""
    if one_class_a_run(study.labels, study.runs):
        return study.runs
    return np.arange(len(study.labels))


def _shared_places(order: Order, used: Bools, across: bool) -> Ints | None:
    """Each trial's place in a list, if many places came more than once."""
    places = renumber(order.places())
    shown = np.bincount(places[used][first_of_each(order.slots[used])], minlength=len(places))
    return places if np.mean(shown[places[used]] > 1) >= (0.3 if across else 0.5) else None


def _cohorts(study: Study, units: Ints) -> Ints:
    """The luck of a list, or of an item, is the same for all who were given it."""
    subjects = len(study.subject_names)
    return connected(study.subjects, subjects + units, subjects + len(units))[study.subjects]


def _groups_items(study: Study, used: Bools) -> bool:
    """Whether some class has several items, and some item was shown more than once."""
    if study.trials.items is None:
        return False
    counts = np.bincount(_items(study)[used])
    return bool(np.count_nonzero(counts) > len(np.unique(study.labels[used])) and counts.max() > 1)


def _items(study: Study) -> Ints:
    assert study.trials.items is not None
    return crossed(study.labels, np.unique(study.trials.items, return_inverse=True)[1])


def _enough(study: Study, used: Bools, units: Ints) -> bool:
    """Whether half of each class's units have enough orders for p to reach 0.05."""
    labels = study.labels[used][first_of_each(units[used])]
    halves = np.unique(labels, return_counts=True)[1] // 2
    if np.count_nonzero(halves) < max(2, len(halves) * 3 / 4):
        return False
    half, classes = int(halves[halves > 0].min()), int(np.count_nonzero(halves))
    return (
        math.lgamma(half * classes + 1) - classes * math.lgamma(half + 1) >= -math.log(LEVEL) - 1e-9
    )


def _with_items(study: Study, units: Ints) -> Ints:
    """Units that also keep each item whole."""
    items = _items(study)
    return renumber(connected(units, units.max() + 1 + items, units.max() + items.max() + 2)[units])


def _one_stratum_each(units: Ints, strata: Ints) -> Ints:
    """An item comes in many contexts. It is exchanged by its trials in that of one, at random."""
    order = np.random.default_rng(0).permutation(len(units))
    order = order[np.argsort(strata[order] < 0, kind="stable")]
    chosen = strata[order[first_of_each(units[order])]]
    return np.where(strata == chosen[units], strata, -1)

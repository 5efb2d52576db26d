"""The rows of the calibration table. A new design or variation is one more entry of a list here."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import brainrec as br
from brainrec.arrays import Ints
from brainrec.decoders import DecoderLike
from brainrec.splits.split import Split
from scripts.calibrate.world import Hazards, Session

Order = Callable[[Generator], Ints]
Plan = Callable[[Generator], list[Session]]
Splitter = Callable[..., Split]

GRID = br.Grid(
    sensors=["C3", "C4", "Cz", "Pz"],
    low_hz=[0.5, 2],
    width_hz=[4, 8],
    start_s=[0, 0.2],
    end_s=[0.5, 0.8],
)
RIDGE = make_pipeline(
    FunctionTransformer(lambda volts: volts.reshape(len(volts), -1)),
    StandardScaler(),
    RidgeClassifier(),
)


@dataclass(frozen=True)
class Row:
    """A design. `signal` is the size of the weak signal, or 0 to measure false positives only.

    `careless` is the split without brainrec's precaution, to show that the null is a hard one.
    `odd_even` says that an odd/even split is valid here, and so a yardstick for power.
    """

    name: str
    title: str
    plan: Plan
    signal: float = 0
    split: Splitter = br.within_subject
    decoder: DecoderLike = GRID
    careless: Splitter | None = None
    odd_even: bool = False
    hazards: Hazards = field(default_factory=Hazards)


def rounds(classes: int, repeats: int) -> Order:
    return lambda rng: np.concatenate([rng.permutation(classes) for _ in range(repeats)])


def shuffled(classes: int, repeats: int | list[int]) -> Order:
    return lambda rng: rng.permutation(np.repeat(np.arange(classes), repeats))


def uneven(rng: Generator) -> Ints:
    return shuffled(24, rng.integers(2, 13, 24).tolist())(rng)


def repeating(classes: int, trials: int, share: float) -> Order:
    """Each stimulus is the one before with this probability, and else any other."""
    return lambda rng: (
        np.cumsum(rng.integers(1, classes, trials) * (rng.random(trials) >= share)) % classes
    )


def oddballs(rng: Generator) -> Ints:
    return np.concatenate([[0] * wait + [1] for wait in rng.integers(2, 7, 50)])


def in_fives(order: Order) -> Order:
    return lambda rng: np.repeat(order(rng), 5)


def with_losses(order: Order) -> Order:
    def lose(rng: Generator) -> Ints:
        labels = order(rng)
        return labels[rng.random(len(labels)) > 0.05]

    return lose


def in_turn(*orders: Order) -> Order:
    return lambda rng: np.concatenate([order(rng) for order in orders])


def second_list(order: Order, classes: int) -> Order:
    return lambda rng: classes + order(rng)


def repeated(order: Order, times: int) -> Order:
    return lambda rng: np.tile(order(rng), times)


def sessions(
    order: Order, *, runs: int = 3, subjects: int = 1, conditions: int = 1, one_list: bool = False
) -> Plan:
    def plan(rng: Generator) -> list[Session]:
        first, planned = order(rng), []
        for subject, condition in np.ndindex(subjects, conditions):
            labels = first if one_list else order(rng)
            breaks = np.arange(len(labels)) * runs // len(labels)
            planned.append(Session(labels, breaks, subject, condition))
        return planned

    return plan


def blind(split: Splitter = br.within_subject) -> Splitter:
    """The split made without a look at the order or the runs."""
    return lambda trials, seed: split(replace(trials, ordered=False, runs=None), seed=seed)


CONDITIONS = partial(br.across_conditions, prototypes=[0], tests=[1])
SUBJECTS = partial(br.across_subjects, prototypes=range(3), tests=range(3, 9))
ROUNDS = sessions(rounds(24, 6))
LIST_A, LIST_B = rounds(12, 3), second_list(rounds(12, 3), 12)
NESTED = sessions(in_turn(LIST_A, LIST_A, LIST_B, LIST_B), runs=2)
ALTERNATING = sessions(in_turn(LIST_A, LIST_B, LIST_A, LIST_B), runs=4)
CHANGING_MIX = sessions(in_turn(shuffled(2, [40, 10]), shuffled(2, [10, 40])), runs=2)
MILD_MIX = sessions(in_turn(shuffled(2, [32, 18]), shuffled(2, [18, 32])), runs=2)


def across(kind: str, classes: int, signal: float) -> Row:
    order = rounds(classes, 24 // classes)
    plan, split = sessions(order, subjects=9), SUBJECTS
    if kind == "conditions":
        plan, split = sessions(order, subjects=3 if classes < 5 else 1, conditions=2), CONDITIONS
    title = f"Across {kind} with unrelated waveforms, {classes} classes"
    careless = partial(split, relabel="samples")
    name, hazards = f"{kind}-{classes}", Hazards(unrelated=True)
    return Row(name, title, plan, signal, split, careless=careless, hazards=hazards)


def hazard(name: str, title: str, plan: Plan, signal: float = 0, **hazards: Any) -> Row:
    """A within-subject design in which order matters."""
    return Row(name, title, plan, signal, careless=blind(), hazards=Hazards(**hazards))


def variation(name: str, title: str, signal: float = 0, **axes: list[float] | list[str]) -> Row:
    """Another kind of recipe, on fully shuffled trials, where a valid test is near 5%."""
    plan = sessions(shuffled(8, 12))
    return Row(name, title, plan, signal, decoder=replace(GRID, **axes))


DESIGNS = [
    Row("rounds", "Shuffled rounds, 24 classes × 6", ROUNDS, 0.5, odd_even=True),
    Row("rounds-4", "Shuffled rounds, 4 × 30", sessions(rounds(4, 30)), 0.35, odd_even=True),
    Row("shuffled", "Fully shuffled, 24 × 6", sessions(shuffled(24, 6)), 0.6),
    Row("uneven", "Fully shuffled, 2 to 12 trials a class", sessions(uneven), 0.7),
    Row("five-to-one", "Two classes, 100 and 20 trials", sessions(shuffled(2, [100, 20])), 0.7),
    hazard("fives", "Runs of five like trials, 6 × 30", sessions(in_fives(shuffled(6, 6))), 0.7),
    hazard(
        "fives-2",
        "The same, 2 × 100, with 5% of trials lost",
        sessions(with_losses(in_fives(shuffled(2, 20)))),
    ),
    hazard("nested", "Classes nested in runs, 2 lists of 12 × 6", NESTED, 0.5),
    hazard(
        "hidden-lists", "Lists in turn (A, B, A, B), runs not given", ALTERNATING, with_runs=False
    ),
    hazard("mix", "Two classes at 4 to 1, then at 1 to 4", CHANGING_MIX),
    hazard("mild-mix", "Two classes at 32 to 18, then at 18 to 32", MILD_MIX),
    hazard(
        "one-list",
        "One list of 4 × 6 in each of 6 runs",
        sessions(repeated(shuffled(4, 6), 6), runs=6),
    ),
    Row("overlap", "Epochs that overlap by half, 24 × 6", ROUNDS, hazards=Hazards(overlap=True)),
    hazard("pairs", "Shuffled pairs, lingering", sessions(rounds(2, 80)), lingering=(1,)),
    hazard(
        "no-repeats",
        "Five classes, no repeats, 15% lost, lingering",
        sessions(repeating(5, 200, 0)),
        lingering=(1,),
        lost=0.15,
        period_s=1.5,
    ),
    hazard(
        "repeats",
        "Three classes, 60% repeats, lingering",
        sessions(repeating(3, 180, 0.6)),
        lingering=(1,),
    ),
    hazard(
        "rapid",
        "A stream at 3 Hz, rounds of 6, lingering",
        sessions(rounds(6, 40)),
        lingering=(-2, -1, 1, 2),
        period_s=1 / 3,
    ),
    hazard("oddball", "Spaced oddballs, fading over standards", sessions(oddballs), fading=True),
    hazard(
        "noisier", "A rare class that is noisier", sessions(shuffled(2, [90, 30])), noisier=True
    ),
    hazard("items", "Two arbitrary categories of 12 items", sessions(shuffled(2, 100)), items=12),
    Row(
        "subjects",
        "Four subjects, 8 × 6 each",
        sessions(rounds(8, 6), subjects=4),
        0.5,
        odd_even=True,
    ),
    hazard(
        "subjects-one-list",
        "Eight subjects with one list, 2 × 12",
        sessions(shuffled(2, 12), runs=1, subjects=8, one_list=True),
    ),
    Row(
        "by-run",
        "Split by run, 8 × 12 in 4 runs",
        sessions(shuffled(8, 12), runs=4),
        split=br.by_run,
    ),
    across("conditions", 2, 0),
    across("conditions", 4, 0),
    across("conditions", 12, 1.0),
    across("subjects", 2, 0.75),
    across("subjects", 4, 0.5),
    across("subjects", 12, 0.5),
    Row(
        "across-one-list",
        "Across subjects with one list, 2 × 24",
        sessions(shuffled(2, 24), runs=1, subjects=9, one_list=True),
        split=SUBJECTS,
        careless=blind(SUBJECTS),
    ),
    hazard(
        "blocks",
        "One block per class, 24 × 6",
        sessions(lambda rng: np.repeat(rng.permutation(24), 6)),
    ),
    hazard("fixed-order", "One fixed order, 24 × 6", sessions(repeated(rounds(24, 1), 6), runs=6)),
]
VARIATIONS = [
    variation("whitened", "Whitened channels, 8 × 12", sensors=["whitened"]),
    variation("censoring", "Censoring, 8 × 12", max_sd=[1, 2]),
    variation("superposition", "Superposition, 8 × 12", sines=[1, 3, 5], low_hz=[], width_hz=[]),
    variation(
        "word-timing",
        "Word timing, 8 × 12",
        lag_s=[0.1, 0.2],
        word_fraction=[0.5, 1.25],
        start_s=[],
        end_s=[],
    ),
    Row("ridge", "A ridge pipeline, 8 × 12", sessions(shuffled(8, 12)), 0.4, decoder=RIDGE),
]


def by_default(row: Row) -> Row:
    """The design with the whitened decoder, cross-validated unless it names its sides."""
    splits: dict[Splitter, Splitter] = {
        br.within_subject: br.cross_validated,
        br.by_run: partial(br.cross_validated, by="runs"),
    }
    split = splits.get(row.split, row.split)
    careless = row.careless and (blind(split) if row.split in splits else row.careless)
    # Several subjects borrow from each other, which the rate on fresh trials would not.
    row = replace(row, signal=0) if row.name == "subjects" else row
    return replace(row, split=split, decoder=br.Whitened(), careless=careless, odd_even=False)


TABLES = {"default": [by_default(row) for row in DESIGNS], "search": DESIGNS + VARIATIONS}

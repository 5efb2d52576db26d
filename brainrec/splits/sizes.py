"""How many classes, test samples and trials a split uses."""

from collections.abc import Sequence
from math import ceil
from numbers import Integral
from typing import Literal, TypeAlias

import numpy as np

from brainrec.arrays import Bools, Ints
from brainrec.errors import DesignError, SettingError, listed

TestsPerClass: TypeAlias = int | Literal["auto", "single"]

WANTED_TESTS = 30


def are_few(some: int, classes: int) -> bool:
    """Whether so many classes can be left out without changing what the study is about."""
    return some <= classes // 4


def check_tests_per_class(asked: TestsPerClass) -> None:
    whole = isinstance(asked, Integral) and not isinstance(asked, bool)
    if not (asked in ("auto", "single") or (whole and int(asked) >= 1)):
        raise SettingError(
            f"tests_per_class is {asked!r}. Give a whole number from 1 up, 'auto', or 'single'"
            " for test samples of one trial each."
        )


def usable_classes(
    room: Ints, names: Sequence[str], asked: TestsPerClass, *, needs: str, where: str = ""
) -> Bools:
    """Mark the classes to keep, given each one's `room` for test trials.

    A few are left out if they have too little room, or if that doubles every test sample.
    `needs` tells the user what makes room for one test sample.
    """
    if len(room) < 2:
        raise DesignError(
            f"There is only the class {listed(names)}. Recognition needs two or more: check the"
            " labels."
        )
    least = 1 if isinstance(asked, str) else asked
    short = room < least
    if not are_few(int(short.sum()), len(room)):
        fewer = "" if isinstance(asked, str) or not room.all() else " lower tests_per_class,"
        raise DesignError(
            f"Too few trials{where} of {listed(np.asarray(names)[short])}: a class needs {needs}"
            f" for each of its test samples ({least} here). Record more trials,{fewer} or leave"
            " those classes out with labels."
        )
    smallest = room[~short].min()
    floors = [
        floor
        for floor in np.unique(room[room >= 2 * smallest])
        if are_few(int(np.sum(room < floor)), len(room))
    ]
    return room >= max(floors, key=lambda floor: floor * np.sum(room >= floor), default=smallest)


def count_and_size(room: int, classes: int, asked: TestsPerClass, subjects: int) -> tuple[int, int]:
    """A subject's test samples per class, and how much of each class's `room` goes into one."""
    if asked == "single":
        return room, 1
    if asked != "auto":
        return int(asked), room // int(asked)
    size = max(room // ceil(WANTED_TESTS / (classes * subjects)), 1)
    return room // size, size

"""Refusals. Each message names the cause and the remedy, and the file where there is one."""

from collections.abc import Iterable
from difflib import get_close_matches
from types import UnionType


class BrainrecError(Exception):
    """Base of every refusal."""


class DataError(BrainrecError):
    """A recording, table or array cannot be used as it is."""


class SettingError(BrainrecError):
    """A setting, in a config or a call, is wrong or does not fit the data."""


class DesignError(BrainrecError):
    """The experiment's design cannot support the analysis asked for."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Quote the first few names for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def choices(wanted: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, and the others."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    near = get_close_matches(wanted.casefold(), by_folded, n=1)
    hint = f"Did you mean {by_folded[near[0]]!r}? " if near else ""
    return f"{hint}Choose from {listed(names, 30)}."


def check_type(name: str, given: object, wanted: type | UnionType, remedy: str) -> None:
    """Refuse an argument of another type, before it fails somewhere that says nothing."""
    if not isinstance(given, wanted):
        raise SettingError(f"{name} cannot be of type {type(given).__name__}. {remedy}")

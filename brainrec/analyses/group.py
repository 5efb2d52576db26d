"""What several results say together: Holm's correction, groups, and subjects that are copies."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brainrec.analyses.maps import MAPS, Agreement, Distances, Searchlight, TimeCourse, group_map
from brainrec.analyses.result import Result
from brainrec.analyses.similarity import model_agreement
from brainrec.data.identity import Signatures, find_originals, join
from brainrec.errors import DesignError, SettingError
from brainrec.stats.group import Group, GroupPermutation, group_permutation, holm, summarise_group


@dataclass(frozen=True, kw_only=True)
class GroupResult(Group):
    """The subjects of one analysis. `analyses`, `missing` and `confounded` hold names.

    `permutation` has the p to report. It is None in results of format 1.
    """

    name: str
    analyses: tuple[str, ...]
    missing: tuple[str, ...]
    confounded: tuple[str, ...]
    permutation: GroupPermutation | None = None
    time_course: TimeCourse | None = field(default=None, compare=False)
    generalization: TimeCourse | None = field(default=None, compare=False)
    searchlight: Searchlight | None = field(default=None, compare=False)
    distances: Distances | None = field(default=None, compare=False)
    agreement: Agreement | None = field(default=None, compare=False)


def holm_corrected(results: Sequence[Result]) -> list[Result]:
    """With each `p_holm` corrected for the number of results.

    The permutation tests are one family. In a second, a result's partitions stand for it.
    """
    own = _holm({r: r.permutation.p_value for r in results if r.permutation})
    overall = _holm({r: test.p_value for r in results if (test := r.partitions or r.permutation)})
    return [
        replace(
            result,
            permutation=result.permutation and replace(result.permutation, p_holm=own[result]),
            partitions=result.partitions and replace(result.partitions, p_holm=overall[result]),
        )
        for result in results
    ]


def group_results(results: Sequence[Result], missing: Mapping[str, str]) -> tuple[GroupResult, ...]:
    """A group for each analysis that tested two subjects or more.

    `missing` has the group of each analysis that could not be made, by its name.
    """
    groups = _by_group(result for result in results if result.permutation)
    return tuple(_group(name, members, missing) for name, members in groups.items())


def copied_subjects(results: Sequence[Result]) -> dict[str, DesignError]:
    """Why a result must go, by its name, for each that repeats trials of another in its group."""
    errors: dict[str, DesignError] = {}
    for members in _by_group(results).values():
        errors |= _copies({each.name: each.signatures for each in members if each.signatures})
    return errors


def _holm(p_values: Mapping[Result, float]) -> dict[Result, float]:
    return dict(zip(p_values, holm(list(p_values.values())).tolist(), strict=True))


def _by_group(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        if result.subject:
            groups.setdefault(result.group, []).append(result)
    return {name: members for name, members in groups.items() if len(members) > 1}


def _group(name: str, members: Sequence[Result], missing: Mapping[str, str]) -> GroupResult:
    tests = [each.permutation for each in members if each.permutation]
    group = summarise_group(
        [each.held_out.rate for each in members],
        [each.chance for each in members],
        [test.p_value for test in tests],
    )
    return GroupResult(
        name=name,
        analyses=tuple(each.name for each in members),
        missing=tuple(analysis for analysis in missing if missing[analysis] == name),
        confounded=tuple(each.name for each in members if each.confounded),
        permutation=group_permutation(tests, seed=members[0].seed),
        **vars(group),
        **_group_maps(members),
    )


def _group_maps(members: Sequence[Result]) -> dict[str, Any]:
    """Each map that all the subjects have, at like times and of the same classes."""
    maps: dict[str, Any] = {}
    seed, agreement = members[0].seed, members[0].agreement
    for name in MAPS:
        with suppress(SettingError):
            maps[name] = group_map([getattr(each, name) for each in members], seed=seed)
    if agreement and "distances" in maps:
        distances, test = maps["distances"], agreement.permutation
        options = {"permutations": test.permutations if test else 0, "seed": seed}
        maps["agreement"] = model_agreement(
            distances, agreement.model, classes=distances.classes, **options
        )
    return maps


def _copies(signatures: Mapping[str, Signatures]) -> dict[str, DesignError]:
    names, sets = list(signatures), list(signatures.values())
    owners = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
    firsts = owners[find_originals(join(sets), owners)]
    shared = Counter(zip(owners[firsts < owners], firsts[firsts < owners], strict=True))
    return {
        names[later]: DesignError(
            f"{count:,} trials of {names[later]!r} hold the same samples as trials of"
            f" {names[earlier]!r}, or a processed version of them, so the two are not independent"
            " subjects. Check whose recordings they are, and leave out the copy."
        )
        for (later, earlier), count in shared.items()
    }

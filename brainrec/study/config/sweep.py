"""Overriding keys by their dotted names, once or as a sweep over several values."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from brainrec.errors import SettingError, choices
from brainrec.study.config.check import checked, count_problems
from brainrec.study.config.paths import map_paths, paths_in
from brainrec.study.config.schema import Config
from brainrec.study.config.syntax import Document, parse_yaml
from brainrec.study.saving.short_paths import ShortPaths, short_names

MAX_SWEEP = 1000


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, each value in YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise SettingError(f"--set {assignment} has no KEY=VALUE. Write it like seed=1.")
        if key in overrides:
            raise SettingError(f"--set {key} is given twice. For a sweep, write {key}=[A,B].")
        overrides[key] = parse_yaml(text, f"--set {key}").content
    return overrides


def overridden(document: Document, overrides: Mapping[str, Any]) -> Document:
    """Set the keys. A list given to a key that cannot hold it becomes a sweep over its items."""
    if not isinstance(document.content, dict):
        return document
    for key, value in overrides.items():
        if isinstance(sweep := document.content.get("sweep"), dict):
            others = {swept: values for swept, values in sweep.items() if swept != key}
            document = replace(document, content=document.content | {"sweep": others})
        document = _set(document, key, value)
    for key, value in overrides.items():
        if isinstance(value, list) and value and _is_sweep(document, key, value):
            document = _set(document, key, value[0])
            sweep = (document.content.get("sweep") or {}) | {key: value}
            document = replace(document, content=document.content | {"sweep": sweep})
    return document


def sweep_points(config: Config, document: Document) -> Iterator[tuple[dict[str, Any], Config]]:
    """The config at each combination of its sweep's values; without a sweep, the config itself."""
    if not config.sweep:
        yield {}, config
        return
    if (points := math.prod(map(len, config.sweep.values()))) > MAX_SWEEP:
        raise SettingError(f"The sweep has {points:,} combinations; the limit is {MAX_SWEEP:,}.")
    short = ShortPaths(short_names(paths_in({"sweep": config.sweep})))
    for values in product(*config.sweep.values()):
        point, varied = dict(zip(config.sweep, values, strict=True)), document
        for key, value in point.items():
            varied = _set(varied, key, value, origin="sweep")
        # The values name the analyses, and results hold no absolute path.
        yield {k: map_paths(v, short, k) for k, v in point.items()}, checked(varied)


def shown(value: Any) -> str:
    """A swept value, much as it was typed."""
    return json.dumps(value, ensure_ascii=False, default=str).replace('"', "")


def _is_sweep(document: Document, key: str, values: list[Any]) -> bool:
    """Whether the schema has less against the list's first item than against the list."""
    return count_problems(_set(document, key, values[0])) < count_problems(document)


def _set(document: Document, key: str, value: Any, origin: str = "--set") -> Document:
    content, places = _with(document.content, key.split("."), value, f"{origin} {key}")
    origins = dict.fromkeys(places, f"{origin} {key}")
    return replace(document, content=content, origins={**document.origins, **origins})


def _with(content: Any, steps: list[str], value: Any, origin: str) -> tuple[Any, list[Any]]:
    """A changed copy, as aliases may share the original, and the places that changed."""
    if not steps:
        return value, [()]
    content = {} if content is None else content
    targets: Sequence[tuple[Any, list[str]]]
    changed: Any
    if isinstance(content, dict):
        targets, changed = [(steps[0], steps[1:])], content | {steps[0]: content.get(steps[0])}
    elif isinstance(content, list):
        targets, changed = _items(content, steps, origin), list(content)
    else:
        raise SettingError(f"{origin}: {content!r} is one value, with no key {steps[0]!r} in it.")
    places = []
    for target, rest in targets:
        created = changed[target] is None
        changed[target], inner = _with(changed[target], rest, value, origin)
        places += [(target, *place) for place in inner] + [(target,)] * created
    return changed, places


def _items(items: list[Any], steps: list[str], origin: str) -> list[tuple[int, list[str]]]:
    """An analysis by its name, an item by its position from 0, or else every grid of a list."""
    names = [str(item["name"]) for item in items if isinstance(item, dict) and "name" in item]
    if steps[0] in names and len(names) == len(items):
        return [(names.index(steps[0]), steps[1:])]
    if steps[0].isdecimal() and int(steps[0]) < len(items):
        return [(int(steps[0]), steps[1:])]
    if not names and not steps[0].isdecimal() and all(isinstance(item, dict) for item in items):
        return [(position, steps) for position in range(len(items))]
    known = names or [str(position) for position in range(len(items))]
    raise SettingError(f"{origin}: the list has no {steps[0]!r}. {choices(steps[0], known)}")

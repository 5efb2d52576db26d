"""From a document to configs: overrides and sweeps by dotted keys, and the check of each.

One message says what is wrong, and where it was typed.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from brainrec.errors import SettingError, choices
from brainrec.pipeline.config.paths import ShortPaths, map_paths, paths_in, short_names
from brainrec.pipeline.config.schema import Config
from brainrec.pipeline.config.syntax import Document, Place, parse_yaml

MOST_PROBLEMS = 5
MAX_SWEEP = 1000


def checked(document: Document) -> Config:
    if not isinstance(document.content, dict):
        raise SettingError(
            f"{document.source} is not a config, which is lines such as 'data:'."
            " `brainrec inspect DATA` writes one to start from."
        )
    try:
        return Config.model_validate(document.content)
    except ValidationError as error:
        problems = error.errors(include_url=False)
        raise SettingError(_message(document, problems)) from None


def _count_problems(document: Document) -> int:
    try:
        Config.model_validate(document.content)
    except ValidationError as error:
        return error.error_count()
    return 0


def sections(model: type[BaseModel] = Config, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every section of the schema, with the keys that lead to it."""
    yield place, model
    for key, field in model.model_fields.items():
        for inner in _models(field.annotation):
            yield from sections(inner, (*place, key))


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def _message(document: Document, problems: list[ErrorDetails]) -> str:
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    by_place: dict[Place, ErrorDetails] = {}
    for problem in unknown or problems:
        by_place.setdefault(_typed_place(document.content, problem["loc"]), problem)
    lines = [
        f"{document.where(place)}: {_explained(place, problem)}"
        for place, problem in list(by_place.items())[:MOST_PROBLEMS]
    ]
    return "\n".join(lines)


def _typed_place(content: Any, location: Place) -> Place:
    """Pydantic's location, less the steps that it adds for unions and for lists of one."""
    place: list[str | int] = []
    for step in location:
        in_list = isinstance(content, list) and isinstance(step, int) and step < len(content)
        if in_list or (isinstance(content, dict) and step in content):
            place.append(step)
            content = content[step]
    return tuple(place)


def _explained(place: Place, problem: ErrorDetails) -> str:
    path = ".".join(map(str, place))
    prefix = f"{path}: " if path else ""
    given = problem["input"]
    match problem["type"]:
        case "extra_forbidden":
            return _unknown_key(place)
        case "missing" if isinstance(problem["loc"][-1], str):
            return f"{prefix}{problem['loc'][-1]!r} is missing. Add it."
        case "value_error":
            return f"{prefix}{str(problem['ctx']['error']).rstrip('.')}."
        case "literal_error" if isinstance(given, str):
            known = problem["ctx"]["expected"].split("'")[1::2]
            return f"{prefix}{given[:60]!r} is unknown. {choices(given, known)}"
        case "union_tag_invalid":
            kind, known = problem["ctx"]["tag"], problem["ctx"]["expected_tags"].split("'")[1::2]
            return f"{prefix}{kind[:60]!r} is unknown. {choices(kind, known)}"
        case "model_type" | "dict_type" | "model_attributes_type":
            return f"{prefix}this must be a section of indented 'key: value' lines."
    shown = "empty" if given is None else repr(given)[:60]
    return f"{prefix}{problem['msg']}, but is {shown}."


def _unknown_key(place: Place) -> str:
    key, within = str(place[-1]), tuple(step for step in place[:-1] if isinstance(step, str))
    schema = dict(sections())
    known = schema[within].model_fields if within in schema else ()
    homes = [home for home, model in schema.items() if key in model.model_fields]
    remedy = choices(key, known)
    if homes:
        home = min(homes, key=len)
        remedy = f"It belongs under '{home[-1]}:'." if home else "It belongs at the top level."
        remedy += " Check its indentation."
    elif key.endswith("_ms"):
        remedy = f"Times are in seconds, not milliseconds. {remedy}"
    elif ":" in key:
        remedy = "Put a space after the colon."
    section = f" in {'.'.join(map(str, place[:-1]))}" if within else ""
    return f"there is no key {key[:60]!r}{section}. {remedy}"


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
    return _count_problems(_set(document, key, values[0])) < _count_problems(document)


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
    places: list[Place] = []
    for target, rest in targets:
        if changed[target] is None:
            places.append((target,))
        changed[target], inner = _with(changed[target], rest, value, origin)
        places += [(target, *place) for place in inner]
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

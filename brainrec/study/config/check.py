"""Check a document against the schema, and say in one message what is wrong and where."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from brainrec.errors import SettingError, choices
from brainrec.study.config.schema import Config
from brainrec.study.config.syntax import Document, Place

MOST_PROBLEMS = 5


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


def count_problems(document: Document) -> int:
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
        case "model_type" | "dict_type":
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

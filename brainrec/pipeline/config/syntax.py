"""YAML as people mean it, and the kinds of value that a config holds.

Every scalar but null stays text, and the schema says what it is: `010` is a label or ten, `no` a
word or false, `1e-3` a number. Lines are kept for messages.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    TypeAdapter,
    create_model,
)

from brainrec.errors import SettingError

MAX_BYTES = 4_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
MAX_STEPS = 10_000
_WITH_UNIT = re.compile(r"[-+]?[\d.]+\s*(ms|msec|s|sec|hz)", re.IGNORECASE)
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels."

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    """Settings before they are checked, and where each was typed: a line, or another origin."""

    content: Any
    source: str
    lines: Mapping[Place, int] = field(default_factory=dict)
    origins: Mapping[Place, str] = field(default_factory=dict)

    def where(self, place: Place) -> str:
        """The source, with the line of this key or else of the nearest section around it."""
        for length in range(len(place), 0, -1):
            if origin := self.origins.get(place[:length]):
                return origin
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.source}, line {self.lines[place]}" if place else self.source


def load_yaml(path: Path) -> Document:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise SettingError(
            f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a config."
            " Name files with a pattern, and numbers with {from: , to: , step: }."
        )
    return parse_yaml(text, str(path))


def parse_yaml(text: bytes | str, source: str) -> Document:
    builder = _Builder(text, source)
    try:
        return Document(builder.document(), source, builder.lines)
    except yaml.MarkedYAMLError as error:
        raise SettingError(_syntax_message(error, source)) from None
    except (yaml.reader.ReaderError, UnicodeError):
        raise SettingError(
            f"{source} is not UTF-8 text, or holds control characters. Save it as plain UTF-8."
        ) from None


def dump_yaml(content: Mapping[str, Any]) -> str:
    return yaml.dump(dict(content), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Dumper(yaml.SafeDumper):
    """A line for each key, and lists of plain values in brackets, as people write them."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        flat = not any(isinstance(item, dict) for item in sequence)
        return super().represent_sequence(tag, sequence, flow_style=flat)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _syntax_message(error: yaml.MarkedYAMLError, source: str) -> str:
    marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
    if "nesting depth" in str(error.problem):  # the scanner looks ahead, and has its own limit
        return f"{source}, line {marks[0]}: {_TOO_DEEP}"
    context = f" ({error.context} from line {marks[-1]})" if error.context else ""
    return (
        f"{source}, line {marks[0]}: this is not valid YAML: {error.problem}{context}."
        " Use plain spaces, not tabs or no-break spaces, to indent and after each colon. Remove any"
        " ``` lines. Put text that starts with * or { or holds a colon in 'single quotes'."
    )


class _Builder:
    """Builds from the parser's events, so that limits apply before anything large exists."""

    def __init__(self, text: bytes | str, source: str) -> None:
        self.events = yaml.parse(text, Loader=yaml.CBaseLoader)
        self.source = source
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = 0
        self.deepest = 0

    def document(self) -> Any:
        content = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                if content is not None:
                    raise self.refusal(event, "a second document starts here. Remove the '---'.")
                content = self.node(event, ())
        return content

    def node(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, place)
        values, deepest, self.deepest = self.values, self.deepest, 0
        self.count(event, 1, len(place))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.refusal(event, f"tags such as {event.tag!r} are not used. Quote the text.")
        value: Any
        if isinstance(event, yaml.MappingStartEvent):
            value = self.mapping(place)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(place)
        else:
            value = None if event.implicit[0] and event.value in ("", "~", "null") else event.value
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - values, self.deepest - len(place)
        self.deepest = max(self.deepest, deepest)
        return value

    def alias(self, event: Any, place: Place) -> Any:
        if event.anchor not in self.anchors:
            raise self.refusal(
                event, f"*{event.anchor} refers to no finished &{event.anchor}. Quote it if text."
            )
        value, values, depth = self.anchors[event.anchor]
        self.count(event, values, len(place) + depth)
        return value

    def sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            self.lines[*place, len(items)] = _line(event)
            items.append(self.node(event, (*place, len(items))))
        return items

    def mapping(self, place: Place) -> dict[str, Any]:
        items: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self.refusal(event, "a key must be plain text. Quote it.")
            key = event.value
            if key in items:
                first = self.lines[*place, key]
                raise self.refusal(event, f"{key!r} is already set on line {first}. Remove one.")
            self.lines[*place, key] = _line(event)
            items[key] = self.node(next(self.events), (*place, key))
        return self.merged(items, event)

    def merged(self, items: dict[str, Any], event: Any) -> dict[str, Any]:
        """YAML's `<<: *other`, in which own keys win, and then earlier mappings."""
        others = items.pop("<<", [])
        for other in others if isinstance(others, list) else [others]:
            if not isinstance(other, dict):
                raise self.refusal(event, "'<<' takes a section, such as *name.")
            items = other | items
        return items

    def count(self, event: Any, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.refusal(event, _TOO_DEEP)
        if self.values > MAX_VALUES:
            raise self.refusal(
                event,
                f"more than the limit of {MAX_VALUES:,} values, counting each use of an alias.",
            )

    def refusal(self, event: Any, message: str) -> SettingError:
        return SettingError(f"{self.source}, line {_line(event)}: {message}")


def _line(event: Any) -> int:
    return event.start_mark.line + 1


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def number(value: Any) -> Decimal:
    """Exact, so that steps of 0.1 reach 0.3."""
    if value is None:
        raise ValueError("the value is empty. Give a number, or remove the key")
    try:
        exact = Decimal(str(value))
    except InvalidOperation:
        unit = _WITH_UNIT.fullmatch(str(value))
        hint = "Give seconds or hertz without the unit" if unit else "Write it like 2 or 0.25"
        raise ValueError(f"{str(value)[:40]!r} is not a number. {hint}") from None
    if not exact.is_finite() or abs(exact.adjusted()) > 30:
        raise ValueError(f"{value} is too large or too small to be meant. Give an ordinary number")
    return exact


def whole(value: Any) -> int:
    exact = number(value)
    if exact != exact.to_integral_value():
        raise ValueError(f"{value} is not a whole number")
    return int(exact)


def as_list(value: Any) -> Any:
    """One value stands for a list of it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _axis(value: Any) -> list[Decimal]:
    items = as_list(value)
    values: list[Decimal] = []
    for item in items:
        values += _steps(item) if isinstance(item, dict) else [number(item)]
        if len(values) > MAX_STEPS:
            raise ValueError(f"more than the limit of {MAX_STEPS:,} values. Use coarser steps")
    return values


def _steps(span: dict[str, Any]) -> list[Decimal]:
    if set(span) != {"from", "to", "step"}:
        raise ValueError(f"a range has the keys from, to and step, not {', '.join(map(str, span))}")
    first, last, step = (number(span[key]) for key in ("from", "to", "step"))
    if step <= 0 or last < first:
        raise ValueError("a range needs a step above 0, and 'to' no lower than 'from'")
    count = min(int((last - first) / step), MAX_STEPS) + 1
    return [first + step * n for n in range(count)]


def section_of(settings_type: Any, **read_as: Any) -> Any:
    """A section with a dataclass's keys and defaults. `read_as` has types that read YAML's text."""
    keys: dict[str, Any] = {
        each.name: (read_as.get(each.name, each.type), each.default)
        for each in fields(settings_type)
    }
    return create_model(settings_type.__name__, __base__=Section, **keys)


def read_into(settings_type: Any, **read_as: Any) -> Any:
    """The type of a key that is checked as a section, and then holds the dataclass itself."""
    return Annotated[
        section_of(settings_type, **read_as),
        BeforeValidator(lambda given: asdict(given) if type(given) is settings_type else given),
        AfterValidator(lambda section: settings_type(**dict(section))),
        PlainSerializer(asdict),
    ]


def word_or_count(*words: str, least: int) -> BeforeValidator:
    def read(value: Any) -> Any:
        if value not in words and not (str(value).isdecimal() and int(value) >= least):
            known = ", ".join(map(repr, words))
            raise ValueError(f"{str(value)[:40]!r} is not {known} or a whole number from {least}")
        return value if value in words else int(value)

    return BeforeValidator(read)


def on_or_off(value: Any) -> Any:
    """`refine: true` takes the defaults."""
    if isinstance(value, str | bool):
        return {} if TypeAdapter(bool).validate_python(value) else None
    return value


def false_if_off(section: Any, serialize: Callable[[Any], Any]) -> Any:
    """A saved config must say so, where leaving the key out means on."""
    return False if section is None else serialize(section)


def _order(value: Any) -> int | None:
    return None if value is None or str(value).lower() in ("sharp", "none") else whole(value)


Whole: TypeAlias = Annotated[int, BeforeValidator(whole)]
Number: TypeAlias = Annotated[float, BeforeValidator(number)]
Names: TypeAlias = Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]
Axis: TypeAlias = Annotated[list[float], BeforeValidator(_axis), Field(min_length=1)]
TestsPerClass: TypeAlias = Annotated[
    Literal["auto", "single"] | int, word_or_count("auto", "single", least=1)
]
FilterOrder: TypeAlias = Annotated[int | None, BeforeValidator(_order)]

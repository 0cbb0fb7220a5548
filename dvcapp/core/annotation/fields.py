"""Typed fields: their definitions, and the rules for parsing, checking and merging their values."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from dvcapp.core.annotation.records import Fields, FieldValue, normalize_whitespace

CHOICE_SEPARATOR = "; "  # between several choices, where they are shown or typed as one text

_MAX_SHORT_VALUE_CHARS = 20
_CHOICE_SEPARATORS = re.compile(r"[;,|\n]")
_YES_NO_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "1"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,(\d{1,2}|\d{4,})")  # "1,234" could be a thousand


class FieldType(StrEnum):
    """What a field holds. The values are stored, and are typed in schema files."""

    CHOICE = "choice"  # one choice's name, as a str
    CHOICES = "choices"  # the names of several, as a tuple
    YES_NO = "yes/no"  # a bool
    NUMBER = "number"  # an int or a float
    TEXT = "text"  # a str


@dataclass(frozen=True)
class Choice:
    """One of the values that a choice field offers."""

    name: str
    key: str = ""  # the key that picks it, such as "1" or "Shift+G"
    description: str = ""  # what it means, for annotators and for the model


@dataclass(frozen=True)
class Field:
    """A value that the events of a track have besides their caption."""

    name: str
    type: FieldType = FieldType.TEXT
    choices: tuple[Choice, ...] = ()
    key: str = ""  # toggles a yes/no field, and puts the cursor in any other
    required: bool = False
    prompt: str = ""  # what the model is asked when it drafts this field
    language: str = ""  # of a text field; by default its track's
    drafted: bool = True  # with False, only people fill it in

    @property
    def has_choices(self) -> bool:
        return self.type in (FieldType.CHOICE, FieldType.CHOICES)

    @property
    def choice_names(self) -> tuple[str, ...]:
        return tuple(choice.name for choice in self.choices)

    def parse(self, value: object) -> FieldValue | None:
        """Return a typed or imported value as this field stores it, or None if it is empty.

        A name that is not among the choices is kept, so that nothing is lost; `problem` reports
        it. Raises `ValueError`, with a clause that gives the cause, if the value has another type.
        """
        if value is None or (isinstance(value, str) and not value.strip()):
            return None
        if self.type is FieldType.CHOICES:
            return self._parse_choices(value)
        if isinstance(value, list | tuple):
            if len(value) > 1:
                raise ValueError(f'"{self.name}" takes one value, and has {len(value)}')
            return self.parse(value[0]) if value else None
        if self.type is FieldType.CHOICE:
            return self._choice_named(str(value))
        if self.type is FieldType.TEXT:
            return str(value)
        if self.type is FieldType.YES_NO:
            parsed: FieldValue | None = _YES_NO_WORDS.get(str(value).strip().casefold())
        else:
            parsed = parse_number(value)
        if parsed is None:
            expected = "yes or no" if self.type is FieldType.YES_NO else "a number"
            raise ValueError(f'"{self.name}" must be {expected}, and is "{value}"')
        return parsed

    def problem(self, value: FieldValue) -> str | None:
        """Return a clause that says why a stored value does not fit this field, if it does not."""
        actual_type = type_of(value)
        expected_type = FieldType.TEXT if self.type is FieldType.CHOICE else self.type
        if actual_type is not expected_type:
            return f'"{self.name}" has the type {self.type}, and holds "{format_value(value)}"'
        if self.has_choices:
            unknown = [name for name in chosen_names(value) if name not in self.choice_names]
            if unknown:
                return f'"{unknown[0]}" is not among the choices of "{self.name}"'
        return None

    def toggled(self, value: FieldValue | None, choice: str = "") -> FieldValue | None:
        """Return the value after the key of a choice, or of a yes/no field, has been pressed."""
        if self.type is FieldType.YES_NO:
            return value is not True
        if self.type is not FieldType.CHOICES:
            return choice
        names = () if value is None else chosen_names(value)
        if choice in names:
            return tuple(name for name in names if name != choice) or None
        return self._in_order([*names, choice])

    def merged(self, first: FieldValue, second: FieldValue) -> FieldValue:
        """Return the value of an event that is merged from two which both have one.

        Texts are joined and several choices are united. Otherwise the first event's value stays.
        """
        if self.type is FieldType.CHOICES:
            return self._in_order([*chosen_names(first), *chosen_names(second)])
        if self.type is FieldType.TEXT and first != second:
            return f"{format_value(first)} {format_value(second)}"
        return first

    def _parse_choices(self, value: object) -> tuple[str, ...] | None:
        if isinstance(value, list | tuple):
            names = [str(item) for item in value if item is not None]
        elif self._choice_named(str(value)) in self.choice_names:  # it may hold a separator
            names = [str(value)]
        else:
            names = _CHOICE_SEPARATORS.split(str(value))
        distinct = dict.fromkeys(self._choice_named(name) for name in names if name.strip())
        return tuple(distinct) or None

    def _choice_named(self, text: str) -> str:
        """Return the name of the choice that a text spells in any case, or else the text."""
        name = normalize_label(text)
        if name in self.choice_names:
            return name
        folded = name.casefold()
        return next((each for each in self.choice_names if each.casefold() == folded), name)

    def _in_order(self, names: Iterable[str]) -> tuple[str, ...]:
        positions = {name: position for position, name in enumerate(self.choice_names)}
        distinct = dict.fromkeys(names)
        return tuple(sorted(distinct, key=lambda name: positions.get(name, len(positions))))


def type_of(value: FieldValue) -> FieldType:
    """Return the type of field that holds such a value. Any string counts as text."""
    if isinstance(value, bool):
        return FieldType.YES_NO
    if isinstance(value, tuple):
        return FieldType.CHOICES
    return FieldType.TEXT if isinstance(value, str) else FieldType.NUMBER


def chosen_names(value: FieldValue) -> tuple[str, ...]:
    """Return the names in the value of a field with one choice or with several."""
    return value if isinstance(value, tuple) else (format_value(value),)


def format_value(value: FieldValue) -> str:
    """Return a value as it is shown to people."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return CHOICE_SEPARATOR.join(value)
    return str(value)


def normalize_label(text: str) -> str:
    """Return the name of a track, a field or a choice with single spaces and composed accents."""
    return unicodedata.normalize("NFC", normalize_whitespace(text))


def describe_content(text: str, track: str, values: Fields) -> str:
    """Return a caption on one line with its track and fields: "[arm] It grips. (success: no)"."""
    listed = ", ".join(f"{name}: {format_value(value)}" for name, value in values.items())
    parts = (f"[{track}]" if track else "", text, f"({listed})" if listed else "")
    return " ".join(part for part in parts if part)


def caption_with_values(text: str, values: Fields) -> str:
    """Return a caption for a narrow place, with its short values first: "grasp · It grips."."""
    if not values:
        return text
    shown = [
        f"{name}: {format_value(value)}" if isinstance(value, int | float) else format_value(value)
        for name, value in values.items()
    ]
    short = [each for each in shown if len(each) <= _MAX_SHORT_VALUE_CHARS]
    long = [each for each in shown if len(each) > _MAX_SHORT_VALUE_CHARS]
    return normalize_whitespace(" · ".join(filter(None, [*short, text, *long])))


def fields_key(values: Fields) -> str:
    """Return a text that is the same for equal values, to compare, sort or hash them.

    Stored ids hash it, so it must keep its form. Without values it is empty.
    """
    if not values:
        return ""
    canonical: dict[str, object] = dict(values)
    for name, value in values.items():
        if isinstance(value, tuple):
            canonical[name] = sorted(value)
        elif isinstance(value, float) and value.is_integer():
            canonical[name] = int(value)
    return json.dumps(canonical, sort_keys=True)


def parse_number(value: object) -> int | float | None:
    """Return the finite number that a value is or spells, with a decimal point or comma."""
    text = str(value).strip()
    if "_" in text:  # Python would read "1_2" as 12
        return None
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    return None

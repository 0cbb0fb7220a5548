"""Checking a schema, and converting it from and to the plain values of a TOML or JSON file."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from typing import Any

from dvcapp.core import limits
from dvcapp.core.annotation.fields import Choice, Field, FieldType, normalize_label
from dvcapp.core.annotation.records import DEFAULT_TRACK
from dvcapp.core.annotation.schema import Alias, Schema, Track

_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*")
_KEY = re.compile(r"((Shift|Alt|Ctrl)\+)*(\S|F\d{1,2})", re.IGNORECASE)
_SPELLINGS = {"color": "colour", "track": "tracks", "field": "fields", "options": "choices"}
_TYPE_SPELLINGS = {
    **{field_type.value: field_type for field_type in FieldType},
    **dict.fromkeys(("one choice", "select"), FieldType.CHOICE),
    **dict.fromkeys(("several choices", "multiple choice", "multiselect"), FieldType.CHOICES),
    **dict.fromkeys(("yes no", "yesno", "bool", "boolean"), FieldType.YES_NO),
    **dict.fromkeys(("int", "integer", "float"), FieldType.NUMBER),
    "string": FieldType.TEXT,
}
_SCHEMA_KEYS = "language", "guidelines", "tracks", "aliases", "removed"
_TRACK_KEYS = (
    *("name", "default", "colour", "forbid_overlap", "whole_video", "captioned"),
    *("prompt", "language", "fields"),
)


class SchemaError(ValueError):
    """A schema breaks a rule. The message is a clause that says where and which."""


def schema_to_data(schema: Schema) -> dict[str, Any]:
    """Return a schema as plain values, without those that are defaults."""
    data = _changed_values(schema)
    data["tracks"] = [_track_to_data(track) for track in schema.tracks]
    if schema.aliases:
        data["aliases"] = [[alias.stored, *alias.path] for alias in schema.aliases]
    return data


def schema_from_data(data: object) -> Schema:
    """Return the schema that plain values describe. Raises `SchemaError` if it is not valid."""
    table = _Table(data, "the schema", _SCHEMA_KEYS)
    tracks = [_track_from_data(each) for each in table.items("tracks")]
    if all(track.name != DEFAULT_TRACK for track in tracks):
        tracks.insert(0, Track(DEFAULT_TRACK))
    aliases = [_names(each, min_count=2) for each in table.items("aliases")]
    schema = Schema(
        tracks=tuple(tracks),
        guidelines=table.text("guidelines"),
        language=table.text("language"),
        aliases=tuple(Alias(path=names[1:], stored=names[0]) for names in aliases),
        removed=tuple(_names(each, min_count=1) for each in table.items("removed")),
    )
    check_schema(schema)
    return schema


def check_schema(schema: Schema) -> None:
    """Raise `SchemaError` if a name or a key is repeated, or a value is invalid or too large."""
    _check_count("the schema", len(schema.tracks), "tracks", limits.MAX_TRACKS)
    _check_count(
        "the text of the guidelines",
        len(schema.guidelines),
        "characters",
        limits.MAX_GUIDELINES_CHARS,
    )
    if sum(track.name == DEFAULT_TRACK for track in schema.tracks) != 1:
        raise SchemaError("exactly one track must be the default")
    names = [track.name or track.title for track in schema.tracks if track.name or track.title]
    _check_names("the schema", "track", names)
    _check_language("the schema", schema.language)
    for track in schema.tracks:
        _check_track(track)


def _check_track(track: Track) -> None:
    place = f'the track "{track.label}"'
    if track.colour and not _COLOUR.fullmatch(track.colour):
        raise SchemaError(f'the colour of {place} must look like "#3366cc"')
    _check_language(place, track.language)
    _check_count(place, len(track.fields), "fields", limits.MAX_FIELDS_PER_TRACK)
    _check_names(place, "field", [field.name for field in track.fields])
    keys = []
    for field in track.fields:
        field_place = f'the field "{field.name}"'
        if field.choices and not field.has_choices:
            raise SchemaError(f"{field_place} has choices, but its type is {field.type}")
        _check_count(field_place, len(field.choices), "choices", limits.MAX_CHOICES_PER_FIELD)
        _check_names(field_place, "choice", field.choice_names)
        _check_language(field_place, field.language)
        keys += [field.key, *(choice.key for choice in field.choices)]
    for key, count in Counter(key.upper() for key in keys if key).items():
        if not _KEY.fullmatch(key):
            raise SchemaError(f'{place} has the key "{key}", which is not like "4" or "Shift+G"')
        if count > 1:
            raise SchemaError(f'{place} uses the key "{key}" more than once')


def _check_names(place: str, noun: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if not name.strip():
            raise SchemaError(f"{place} has a {noun} without a name")
        _check_count(f"the name of a {noun}", len(name), "characters", limits.MAX_NAME_CHARS)
        if count > 1:
            raise SchemaError(f'{place} has the {noun} "{name}" more than once')


def _check_count(place: str, count: int, noun: str, limit: int) -> None:
    if count > limit:
        raise SchemaError(f"{place} has {count:,} {noun}, and the limit is {limit:,}")


def _check_language(place: str, language: str) -> None:
    if language and not _LANGUAGE_TAG.fullmatch(language):
        raise SchemaError(f'the language of {place} is "{language}", and not a tag such as "de"')


def _changed_values(record: Schema | Track | Field | Choice) -> dict[str, Any]:
    return {
        each.name: getattr(record, each.name)
        for each in fields(record)
        if each.default is MISSING or getattr(record, each.name) != each.default
    }


def _track_to_data(track: Track) -> dict[str, Any]:
    data = _changed_values(track)
    if track.name == DEFAULT_TRACK:
        del data["name"]
        title = data.pop("title", "")
        data = ({"name": title} if title else {}) | {"default": True} | data
    if track.fields:
        data["fields"] = [_field_to_data(field) for field in track.fields]
    return data


def _field_to_data(field: Field) -> dict[str, Any]:
    data = {"name": field.name} | _changed_values(field) | {"type": field.type.value}
    if field.choices:
        data["choices"] = [
            _changed_values(choice) if choice.key or choice.description else choice.name
            for choice in field.choices
        ]
    return data


def _track_from_data(data: object) -> Track:
    table = _Table(data, "a track", _TRACK_KEYS)
    is_default = table.flag("default")
    if not is_default and not table.name:
        raise SchemaError("a track has neither a name nor `default = true`")
    return Track(
        name=DEFAULT_TRACK if is_default else table.name,
        title=table.name if is_default else "",
        colour=table.text("colour"),
        forbid_overlap=table.flag("forbid_overlap"),
        whole_video=table.flag("whole_video"),
        captioned=table.flag("captioned", default=True),
        prompt=table.text("prompt"),
        language=table.text("language"),
        fields=tuple(_field_from_data(each) for each in table.items("fields")),
    )


def _field_from_data(data: object) -> Field:
    table = _Table(data, "a field", [each.name for each in fields(Field)])
    choices = tuple(_choice_from_data(each) for each in table.items("choices"))
    type_name = table.text("type") or (FieldType.CHOICE if choices else FieldType.TEXT)
    field_type = _TYPE_SPELLINGS.get(re.sub(r"[-_ ]+", " ", type_name.strip().lower()))
    if field_type is None:
        known = ", ".join(FieldType)
        raise SchemaError(f'{table.place} has the type "{type_name}", which is none of: {known}')
    return Field(
        name=table.name,
        type=field_type,
        choices=choices,
        key=table.text("key"),
        required=table.flag("required"),
        drafted=table.flag("drafted", default=True),
        prompt=table.text("prompt"),
        language=table.text("language"),
    )


def _choice_from_data(data: object) -> Choice:
    table = _Table(data, "a choice", [each.name for each in fields(Choice)])
    return Choice(table.name, key=table.text("key"), description=table.text("description"))


def _names(data: object, min_count: int) -> tuple[str, ...]:
    is_path = isinstance(data, list | tuple) and all(isinstance(name, str) for name in data)
    if not is_path or not isinstance(data, list | tuple) or len(data) < min_count:
        raise SchemaError("its list of renamed or removed names is damaged")
    return tuple(data)


class _Table:
    """One table of a schema file. A bare name stands for a table that has only that name."""

    def __init__(self, data: object, place: str, known_keys: Iterable[str]) -> None:
        known = list(known_keys)
        if isinstance(data, str | int | float) and "name" in known:
            data = {"name": data}
        if not isinstance(data, Mapping):
            raise SchemaError(f"{place} must be a table of keys and values")
        self.place = place
        self._values = {}
        for key, value in data.items():
            normalized = re.sub(r"[- ]", "_", str(key).lower())
            self._values[_SPELLINGS.get(normalized, normalized)] = value
        self.name = normalize_label(self.text("name"))
        if self.name:
            self.place = f'the {place.removeprefix("a ")} "{self.name}"'
        unknown = [key for key in self._values if key not in known]
        if unknown:
            similar = difflib.get_close_matches(unknown[0], known, n=1)
            hint = f'perhaps "{similar[0]}"' if similar else f"it takes {', '.join(known)}"
            raise SchemaError(f'{self.place} has the unknown key "{unknown[0]}" ({hint})')

    def text(self, key: str) -> str:
        value = self._values.get(key, "")
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise SchemaError(f'"{key}" of {self.place} must be text in quotes')
        return str(value)

    def flag(self, key: str, *, default: bool = False) -> bool:
        try:
            value = Field(key, FieldType.YES_NO).parse(self._values.get(key))
        except ValueError:
            raise SchemaError(f'"{key}" of {self.place} must be true or false') from None
        return default if value is None else bool(value)

    def items(self, key: str) -> list[object]:
        value = self._values.get(key, [])
        if isinstance(value, Mapping):  # [tracks] was typed for [[tracks]]
            return [value]
        if not isinstance(value, list | tuple):
            raise SchemaError(f'"{key}" of {self.place} must be a list in square brackets')
        return list(value)

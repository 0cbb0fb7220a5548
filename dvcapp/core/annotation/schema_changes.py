"""Renaming, removing and merging the parts of a schema. None of this changes a stored edit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

from dvcapp.core import limits
from dvcapp.core.annotation.fields import (
    Choice,
    Field,
    FieldType,
    chosen_names,
    normalize_label,
    type_of,
)
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    LONGER_EVENTS_TRACK,
    Caption,
    Draft,
    Event,
    FieldValue,
)
from dvcapp.core.annotation.schema import Alias, Schema, SchemaPath, Track
from dvcapp.core.annotation.schema_data import SchemaError

PART_NOUNS = {1: "track", 2: "field", 3: "choice"}  # by the length of a path

# Imported texts count as choices if they are few, short and repeated.
_MAX_INFERRED_CHOICES = 30
_MAX_INFERRED_CHOICE_CHARS = 40
_MIN_USES_PER_CHOICE = 1.5

_Part = TypeVar("_Part", bound=Track | Field | Choice)


def with_renamed(schema: Schema, path: SchemaPath, new_name: str) -> Schema:
    """Return the schema with a track, a field or a choice renamed. Events show the new name.

    A choice may get another one's name, which combines the two for good. Raises `SchemaError` if
    the new name is empty, or is that of another track or field.
    """
    new_name = normalize_label(new_name)
    noun = PART_NOUNS[len(path)]
    if not new_name:
        raise SchemaError(f"a {noun} needs a name")
    if path == (DEFAULT_TRACK,):
        return with_part(schema, path, replace(schema.track(DEFAULT_TRACK), title=new_name))
    new_path = (*path[:-1], new_name)
    if new_path == path:
        return schema
    is_taken = new_path in set(schema.paths())
    if is_taken and noun != "choice":
        raise SchemaError(f'it already has a {noun} "{new_name}"')
    if is_taken:
        schema = _with_stored_name_kept(schema, new_path)
    part = find_part(schema, path)
    if part is not None:
        schema = with_part(schema, path, None if is_taken else replace(part, name=new_name))
    return _with_path_moved(schema, path, new_path)


def with_removed(schema: Schema, path: SchemaPath) -> Schema:
    """Return the schema without a track, a field or a choice. Events keep their values."""
    if path == (DEFAULT_TRACK,):
        raise SchemaError("the default track cannot be removed")
    return replace(with_part(schema, path, None), removed=(*schema.removed, path))


def find_part(schema: Schema, path: SchemaPath) -> Track | Field | Choice | None:
    if not schema.has_track(path[0]):
        return None
    track = schema.track(path[0])
    if len(path) == 1:
        return track
    field = track.field(path[1])
    if field is None or len(path) == 2:
        return field
    return next((choice for choice in field.choices if choice.name == path[2]), None)


def succeeding(old: Schema, new: Schema) -> Schema:
    """Return `new` as a project that has `old` must store it, so that every event keeps its values.

    `new` is a changed copy of `old`, or else comes from a file or a template and has no aliases.
    """
    if not new.aliases:
        new = replace(new, aliases=old.aliases)
    title = new.track(DEFAULT_TRACK).title
    if title and old.has_track(title) and new.current_name((), title) == title:
        new = _with_track_made_default(new, title)
    paths = dict.fromkeys(new.paths())
    for path in paths:
        owner = (*path[:-1], new.current_name(path[:-1], new.stored_name(path)))
        if owner == path:
            continue
        if owner in paths:  # its name is the former name of another part
            new = _with_alias(new, path, _free_stored_name(new, path))
        else:  # a part has got its former name back
            new = _with_path_moved(new, owner, path)
    known = [
        *new.removed,
        *(translate_path(path, old, new) for path in (*old.removed, *old.paths())),
    ]
    kept = {*paths, (LONGER_EVENTS_TRACK,)}  # drafting adds that track whenever it is needed
    return replace(new, removed=tuple(path for path in dict.fromkeys(known) if path not in kept))


def merge_schemas(own: Schema, other: Schema) -> tuple[Schema, list[str]]:
    """Return `own` with the parts that only `other` has, and a sentence about each conflict.

    Parts are matched by their stored names, so a package that was sent out before a renaming
    still fits. Where the two differ, `own` wins, and what it has removed stays removed.
    """
    merged = replace(
        own, guidelines=own.guidelines or other.guidelines, language=own.language or other.language
    )
    if own.track(DEFAULT_TRACK) == Track(DEFAULT_TRACK):
        default = other.track(DEFAULT_TRACK)
        title = "" if own.has_track(default.title) else default.title
        merged = with_part(merged, (DEFAULT_TRACK,), replace(default, title=title, fields=()))
    conflicts = []
    for other_path in (*other.paths(), *other.removed):
        merged, path = _with_stored_names_of(merged, other, other_path)
        part, own_part = find_part(other, other_path), find_part(merged, path)
        if isinstance(part, Field) and isinstance(own_part, Field) and part.type != own_part.type:
            conflicts.append(
                f'The field "{own_part.name}" has the type {part.type} there and {own_part.type} '
                "here. Its values are kept, and `dvcapp check` lists those that do not fit."
            )
        if own_part is not None or path in merged.removed:
            continue
        if part is None:
            merged = replace(merged, removed=(*merged.removed, path))
        else:
            merged = _with_new_part(merged, path, part)
    return merged, conflicts


def with_parts_used_by(schema: Schema, records: Iterable[Caption | Draft | Event]) -> Schema:
    """Return the schema with the tracks and fields that records have, unless they were removed.

    A new field's type is inferred from its values. An existing field gets no new choices. Raises
    `SchemaError` if there are too many.
    """
    has_captions: dict[str, bool] = {}
    values: dict[tuple[str, str], list[FieldValue]] = defaultdict(list)
    for record in records:
        has_captions[record.track] = has_captions.get(record.track, False) or bool(record.text)
        for name, value in record.fields.items():
            values[record.track, name].append(value)
    if len(has_captions) > limits.MAX_TRACKS:
        raise SchemaError(f"it has over {limits.MAX_TRACKS:,} tracks, which is the limit")
    tracks_with_fields = Counter(track for track, _ in values)
    if max(tracks_with_fields.values(), default=0) > limits.MAX_FIELDS_PER_TRACK:
        raise SchemaError(
            f"a track has over {limits.MAX_FIELDS_PER_TRACK:,} fields, which is the limit"
        )
    for name, is_captioned in has_captions.items():
        if not schema.has_track(name) and (name,) not in schema.removed:
            track = Track(name, captioned=is_captioned or name not in tracks_with_fields)
            schema = _with_new_part(schema, (name,), track)
    for path, found in values.items():
        if find_part(schema, path) is None and path not in schema.removed:
            schema = with_part(schema, path, _infer_field(path[1], found))
    return schema


def describe_additions(old: Schema, new: Schema) -> str:
    """Return a list such as 'the track "a", the field "b" (number)' of what only `new` has."""
    additions = []
    for track in new.tracks:
        if not old.has_track(track.name):
            additions.append(f'the track "{track.label}"')
        for field in track.fields:
            old_field = old.track(track.name).field(field.name)
            if old_field is None:
                additions.append(f'the field "{field.name}" ({field.type})')
                continue
            names = [name for name in field.choice_names if name not in old_field.choice_names]
            additions += [f'the choice "{name}"' for name in names]
    return ", ".join(dict.fromkeys(additions))


def _infer_field(name: str, values: Sequence[FieldValue]) -> Field:
    field_type, *other_types = set(map(type_of, values))
    if other_types:
        return Field(name, FieldType.TEXT)
    if field_type in (FieldType.YES_NO, FieldType.NUMBER):
        return Field(name, field_type)
    names = sorted({each for value in values for each in chosen_names(value)})
    usable = [
        each
        for each in names
        if each == normalize_label(each) and 0 < len(each) <= limits.MAX_NAME_CHARS
    ]
    choices = tuple(Choice(each) for each in usable[: limits.MAX_CHOICES_PER_FIELD])
    if field_type is FieldType.CHOICES:
        return Field(name, field_type, choices)
    are_repeated = len(names) <= min(_MAX_INFERRED_CHOICES, len(values) / _MIN_USES_PER_CHOICE)
    if are_repeated and usable == names and max(map(len, names)) <= _MAX_INFERRED_CHOICE_CHARS:
        return Field(name, FieldType.CHOICE, choices)
    return Field(name, FieldType.TEXT)


def with_part(schema: Schema, path: SchemaPath, part: Track | Field | Choice | None) -> Schema:
    """Put a part at a path or, with None, take it away. Without its parent, nothing changes."""
    if len(path) == 1:
        assert part is None or isinstance(part, Track)
        return replace(schema, tracks=_with_item(schema.tracks, path[0], part))
    parent = find_part(schema, path[:-1])
    if isinstance(parent, Track):
        assert part is None or isinstance(part, Field)
        parent = replace(parent, fields=_with_item(parent.fields, path[-1], part))
    elif isinstance(parent, Field) and parent.has_choices:
        assert part is None or isinstance(part, Choice)
        parent = replace(parent, choices=_with_item(parent.choices, path[-1], part))
    else:
        return schema
    return with_part(schema, path[:-1], parent)


def _with_item(items: tuple[_Part, ...], name: str, item: _Part | None) -> tuple[_Part, ...]:
    index = next((n for n, each in enumerate(items) if each.name == name), len(items))
    middle = () if item is None else (item,)
    return *items[:index], *middle, *items[index + 1 :]


def _with_new_part(schema: Schema, path: SchemaPath, part: Track | Field | Choice) -> Schema:
    """Add a part without its children, and without its key if the track already uses that."""
    if isinstance(part, Track):
        return with_part(schema, path, replace(part, name=path[-1], fields=()))
    fields = schema.track(path[0]).fields
    keyed: list[Field | Choice] = [*fields, *(each for field in fields for each in field.choices)]
    key = "" if any(each.key.upper() == part.key.upper() for each in keyed) else part.key
    if isinstance(part, Field):
        part = replace(part, choices=())
    return with_part(schema, path, replace(part, name=path[-1], key=key))


def _with_alias(schema: Schema, path: SchemaPath, stored: str) -> Schema:
    return replace(schema, aliases=(*schema.aliases, Alias(path, stored)))


def _with_stored_name_kept(schema: Schema, path: SchemaPath) -> Schema:
    """Give a part an alias for its own name, so that it is still written so once it has others."""
    is_claimed = any(
        alias.path[:-1] == path[:-1] and alias.stored == path[-1] for alias in schema.aliases
    )
    return schema if is_claimed else _with_alias(schema, path, path[-1])


def _with_path_moved(schema: Schema, old: SchemaPath, new: SchemaPath) -> Schema:
    """Make all that is stored under one path, or below it, read as being under another."""

    def moved(path: SchemaPath) -> SchemaPath:
        return (*new, *path[len(old) :]) if path[: len(old)] == old else path

    schema = _with_stored_name_kept(schema, old)
    # The aliases that `new` already has come first, so it is written as before.
    aliases = sorted(schema.aliases, key=lambda alias: alias.path != new)
    return replace(
        schema,
        aliases=tuple(Alias(moved(alias.path), alias.stored) for alias in aliases),
        removed=tuple(moved(path) for path in schema.removed if path not in (old, new)),
    )


def _with_track_made_default(schema: Schema, name: str) -> Schema:
    schema = _with_stored_name_kept(schema, (DEFAULT_TRACK,))
    return _with_path_moved(schema, (name,), (DEFAULT_TRACK,))


def _free_stored_name(schema: Schema, path: SchemaPath) -> str:
    used = {alias.stored for alias in schema.aliases} | {each[-1] for each in schema.paths()}
    candidates = (f"{path[-1]}~{number}" for number in count(2))
    return next(candidate for candidate in candidates if candidate not in used)


def translate_path(path: SchemaPath, source: Schema, target: Schema) -> SchemaPath:
    """Return the path under which `target` reads what `source` writes for a path."""
    translated: SchemaPath = ()
    for length in range(1, len(path) + 1):
        translated += (target.current_name(translated, source.stored_name(path[:length])),)
    return translated


def _with_stored_names_of(
    own: Schema, other: Schema, other_path: SchemaPath
) -> tuple[Schema, SchemaPath]:
    """Let `own` read all that `other` stores for a part, and return that part's path in `own`."""
    path = translate_path(other_path, other, own)
    parent = path[:-1]

    def is_known(stored: str) -> bool:
        candidate = (*parent, stored)
        is_alias = any(each.path[:-1] == parent and each.stored == stored for each in own.aliases)
        return is_alias or candidate in own.removed or find_part(own, candidate) is not None

    stored_names = [alias.stored for alias in other.aliases if alias.path == other_path]
    if not is_known(other.stored_name(other_path)):
        name = other_path[-1] if parent else own.track_named(other_path[-1])
        path = (*parent, name)
        if name != other_path[-1] and not stored_names:
            stored_names = [other_path[-1]]
    for stored in stored_names:
        if not is_known(stored):
            if find_part(own, path) is not None:
                own = _with_stored_name_kept(own, path)
            own = _with_alias(own, path, stored)
    return own, path

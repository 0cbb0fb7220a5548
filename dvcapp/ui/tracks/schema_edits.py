"""A schema while it is being changed in its dialog."""

from dataclasses import replace
from itertools import count
from typing import TypeVar

from dvcapp.core.annotation.fields import Choice, Field, FieldType, normalize_label
from dvcapp.core.annotation.records import DEFAULT_TRACK
from dvcapp.core.annotation.schema import Schema, SchemaPath, Track
from dvcapp.core.annotation.schema_changes import (
    PART_NOUNS,
    find_part,
    succeeding,
    with_part,
    with_removed,
    with_renamed,
)
from dvcapp.core.annotation.schema_data import check_schema

Part = Track | Field | Choice
PartT = TypeVar("PartT", Track, Field, Choice)


class SchemaEdits:
    """Changes a copy of a project's schema, so that no event can lose a value.

    A part that has been added since the start is in no event, so renaming or removing it leaves
    no trace in the schema.
    """

    def __init__(self, original: Schema) -> None:
        self._original = original
        self.schema = original
        self._stored_paths = {*original.paths(), *original.removed}

    def result(self) -> Schema:
        """Return the schema to save. Raises `SchemaError` if it breaks a rule."""
        schema = self.schema
        # Choices stay in `schema` while their field has another type, in case it is changed back.
        for track in schema.tracks:
            for field in track.fields:
                if field.choices and not field.has_choices:
                    schema = with_part(schema, (track.name, field.name), replace(field, choices=()))
        check_schema(schema)
        return schema

    def part(self, path: SchemaPath) -> Part:
        part = find_part(self.schema, path)
        assert part is not None
        return part

    def replace_all(self, schema: Schema) -> None:
        """Start again from a template or a file."""
        self.schema = succeeding(self._original, schema)
        self._stored_paths = {*self.schema.paths(), *self.schema.removed}

    def change(self, path: SchemaPath, part: Part) -> None:
        """Change anything of a part but its name."""
        self.schema = with_part(self.schema, path, part)

    def add(self, parent: SchemaPath) -> SchemaPath:
        """Add a track, or a field to a track, or a choice to a field, and return its path."""
        noun = PART_NOUNS[len(parent) + 1]
        taken = {*self.schema.paths(), *self._stored_paths}
        paths = ((*parent, f"{noun} {number}") for number in count(1))
        path = next(each for each in paths if each not in taken)
        part: Part = Track(path[-1])
        if noun == "field":
            part = Field(path[-1], FieldType.CHOICE)
        elif noun == "choice":
            part = Choice(path[-1], key=self._free_digit(parent[0]))
        self.change(path, part)
        return path

    def would_combine(self, path: SchemaPath, name: str) -> bool:
        """Return whether this renaming makes two choices one, which cannot be undone."""
        new_path = (*path[:-1], normalize_label(name))
        is_choice = PART_NOUNS[len(path)] == "choice"
        is_taken = new_path != path and find_part(self.schema, new_path) is not None
        return is_choice and is_taken and path in self._stored_paths

    def rename(self, path: SchemaPath, name: str) -> SchemaPath:
        """Rename a part, and return its new path. Raises `SchemaError` if the name will not do."""
        renamed = with_renamed(self.schema, path, name)
        if path == (DEFAULT_TRACK,):
            self.schema = renamed
            return path
        new_path = (*path[:-1], normalize_label(name))
        if path not in self._stored_paths:
            renamed = replace(renamed, aliases=self.schema.aliases, removed=self.schema.removed)
        self.schema = renamed
        self._stored_paths = {
            (*new_path, *each[len(path) :]) if each[: len(path)] == path else each
            for each in self._stored_paths
        }
        return new_path

    def remove(self, path: SchemaPath) -> None:
        """Raises `SchemaError` for the default track."""
        if path in self._stored_paths:
            self.schema = with_removed(self.schema, path)
        else:
            self.schema = with_part(self.schema, path, None)

    def move(self, path: SchemaPath, offset: int) -> None:
        """Move a part up (-1) or down (1) among the others of its parent."""
        if len(path) == 1:
            self.schema = replace(self.schema, tracks=_moved(self.schema.tracks, path[0], offset))
            return
        parent = self.part(path[:-1])
        if isinstance(parent, Track):
            parent = replace(parent, fields=_moved(parent.fields, path[-1], offset))
        elif isinstance(parent, Field):
            parent = replace(parent, choices=_moved(parent.choices, path[-1], offset))
        self.change(path[:-1], parent)

    def _free_digit(self, track: str) -> str:
        fields = self.schema.track(track).fields
        taken = {field.key for field in fields}
        taken |= {choice.key for field in fields for choice in field.choices}
        return next((digit for digit in "1234567890" if digit not in taken), "")


def _moved(parts: tuple[PartT, ...], name: str, offset: int) -> tuple[PartT, ...]:
    moved = list(parts)
    index = [part.name for part in parts].index(name)
    moved.insert(max(0, index + offset), moved.pop(index))
    return tuple(moved)

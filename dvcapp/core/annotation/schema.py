"""A project's schema: its tracks, their fields, its guidelines and its language.

`schema_changes` renames, removes and merges their parts, and `schema_data` checks a schema and
converts it from and to the plain values of a file.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from dvcapp.core.annotation.fields import Field
from dvcapp.core.annotation.records import DEFAULT_TRACK, Fields, FieldValue

DEFAULT_TRACK_LABEL = "captions"
# The colours of tracks that have none of their own, in turn. They are Okabe and Ito's.
TRACK_COLOURS = "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00", "#f0e442"

# Identifies a part of a schema by name: (track,), (track, field) or (track, field, choice).
SchemaPath = tuple[str, ...]


@dataclass(frozen=True)
class Track:
    """A named series of events, with its own lane, rules and fields."""

    name: str  # what its events have as their `track`
    title: str = ""  # what people call the default track, whose name is empty
    colour: str = ""  # as "#rrggbb"; see `Schema.colour_of`
    forbid_overlap: bool = False
    whole_video: bool = False  # it has one event in each video, which spans all of it
    captioned: bool = True  # whether its events need a caption, and not only fields
    prompt: str = ""  # what the model is asked when it drafts a caption for this track
    language: str = ""  # by default the schema's
    fields: tuple[Field, ...] = ()

    @property
    def label(self) -> str:
        """The name that people see and type."""
        return self.name or self.title or DEFAULT_TRACK_LABEL

    def field(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)

    def missing_fields(self, values: Fields) -> list[Field]:
        """Return the required fields that an event with these values lacks."""
        return [field for field in self.fields if field.required and field.name not in values]


@dataclass(frozen=True)
class Alias:
    """The name under which events store a track, a field or a choice that has been renamed."""

    path: SchemaPath  # by today's names
    stored: str


@dataclass(frozen=True)
class Schema:
    """What a project's annotators label. The default is dense captions and nothing else.

    Events keep a track, a field or a choice that the schema no longer has.
    """

    tracks: tuple[Track, ...] = (Track(DEFAULT_TRACK),)  # the default track is always among them
    guidelines: str = ""  # in Markdown
    language: str = ""  # of the captions, as a tag such as "de" or "pt-BR"; "" leaves it unsaid
    # Edits are never rewritten, so a renaming adds an alias, which the store applies.
    aliases: tuple[Alias, ...] = ()
    removed: tuple[SchemaPath, ...] = ()  # merging an older package does not bring these back

    @property
    def is_plain(self) -> bool:
        """Whether there is only the default track, without fields."""
        return len(self.tracks) == 1 and not self.tracks[0].fields

    def has_track(self, name: str) -> bool:
        return name in self._tracks_by_name

    def track(self, name: str) -> Track:
        """Return the track of this name or, if the schema has none, one without rules or fields."""
        return self._tracks_by_name.get(name) or Track(name)

    def track_named(self, label: str) -> str:
        """Return the `name` of the track that a person or a file calls `label`, in any case."""
        if self.has_track(label):
            return label
        for track in self.tracks:
            if (track.name or track.title).casefold() == label.casefold():
                return track.name
        return label

    def colour_of(self, track: str) -> str:
        """Return a track's own colour, or else the one for its position, as "#rrggbb"."""
        names = list(self._tracks_by_name)
        position = names.index(track) if track in names else len(names)
        return self.track(track).colour or TRACK_COLOURS[position % len(TRACK_COLOURS)]

    def language_of(self, track: str = DEFAULT_TRACK, field: str | None = None) -> str:
        """Return the language of a track's captions, or of one of its text fields."""
        definition = None if field is None else self.track(track).field(field)
        if definition is not None and definition.language:
            return definition.language
        return self.track(track).language or self.language

    def paths(self) -> Iterator[SchemaPath]:
        """Yield the path of every track, field and choice, parents first."""
        for track in self.tracks:
            yield (track.name,)
            for field in track.fields:
                yield track.name, field.name
                for choice in field.choices:
                    yield track.name, field.name, choice.name

    def current_name(self, parent: SchemaPath, stored: str) -> str:
        """Return today's name of the part of `parent` that events store as `stored`."""
        return self._current_names.get((*parent, stored), stored)

    def stored_name(self, path: SchemaPath) -> str:
        """Return the name under which a part is written to the project."""
        return self._stored_names.get(path, path[-1])

    def from_stored(self, track: str, values: Fields) -> tuple[str, Fields]:
        """Return a stored track and its field values under today's names."""
        if not self.aliases:
            return track, values
        track = self.current_name((), track)
        renamed = {}
        for stored, value in values.items():
            name = self.current_name((track,), stored)
            choices = {each: self.current_name((track, name), each) for each in _strings(value)}
            renamed[name] = _with_strings_replaced(value, choices)
        return track, renamed

    def to_stored(self, track: str, values: Fields) -> tuple[str, Fields]:
        """Return a track and its field values under the names that the project stores."""
        if not self.aliases:
            return track, values
        stored = {}
        for name, value in values.items():
            choices = {each: self.stored_name((track, name, each)) for each in _strings(value)}
            stored[self.stored_name((track, name))] = _with_strings_replaced(value, choices)
        return self.stored_name((track,)), stored

    @cached_property
    def _tracks_by_name(self) -> dict[str, Track]:
        return {track.name: track for track in self.tracks}

    @cached_property
    def _current_names(self) -> dict[SchemaPath, str]:
        return {(*alias.path[:-1], alias.stored): alias.path[-1] for alias in self.aliases}

    @cached_property
    def _stored_names(self) -> dict[SchemaPath, str]:
        return {alias.path: alias.stored for alias in reversed(self.aliases)}  # the first one wins


DEFAULT_SCHEMA = Schema()


def _strings(value: FieldValue) -> tuple[str, ...]:
    if isinstance(value, tuple):
        return value
    return (value,) if isinstance(value, str) else ()


def _with_strings_replaced(value: FieldValue, replacements: dict[str, str]) -> FieldValue:
    if isinstance(value, tuple):
        return tuple(dict.fromkeys(replacements[name] for name in value))
    return replacements[value] if isinstance(value, str) else value

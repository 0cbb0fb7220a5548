"""Selecting events by their track and by the values of their fields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dvcapp.core.annotation.fields import Field, chosen_names, normalize_label, type_of
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    DRAFTED_TRACKS,
    Caption,
    CaptionedVideo,
    Draft,
    Event,
    FieldValue,
)
from dvcapp.core.annotation.schema import DEFAULT_TRACK_LABEL, Schema
from dvcapp.core.errors import UserError


@dataclass(frozen=True)
class EventFilter:
    """Conditions that an event must all meet. The default lets every event through."""

    tracks: tuple[str, ...] = ()  # it is on any of these
    # Pairs of a field's name and a value as people type it. "" asks for the field to be empty.
    values: tuple[tuple[str, str], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.tracks or self.values)

    def matches(self, event: Event | Caption | Draft) -> bool:
        if self.tracks and event.track not in self.tracks:
            return False
        return all(_has_value(event.fields.get(name), wanted) for name, wanted in self.values)


def parse_event_filter(
    schema: Schema, tracks: Iterable[str] = (), conditions: Iterable[str] = ()
) -> EventFilter:
    """Return the filter for typed track names, and for conditions of the form FIELD=VALUE.

    Raises `UserError` if the schema has never had one of the tracks or fields.
    """
    paths = (*schema.paths(), *schema.removed)
    field_names = list(dict.fromkeys(path[1] for path in paths if len(path) == 2))
    values = []
    for condition in conditions:
        name, equals, value = (part.strip() for part in condition.partition("="))
        if not equals:
            cause = "it is not a field and a value"
            raise UserError(f'"{condition}"', cause, "Write it like camera=pan.")
        if name not in field_names:
            folded = normalize_label(name).casefold()
            name = next((each for each in field_names if each.casefold() == folded), name)
        if name not in field_names:
            remedy = f"Choose one of: {', '.join(field_names)}" if field_names else "Add it first."
            raise UserError(f'"{name}"', "the project has no such field", remedy)
        values.append((name, value))
    names = tuple(require_track(schema, label) for label in tracks)
    empty_names = {name for name, value in values if not value}
    if empty_names and not names:  # a field is not "empty" on a track that does not have it
        names = tuple({path[0] for path in paths if len(path) == 2 and path[1] in empty_names})
    return EventFilter(names, tuple(values))


def filter_in_search(schema: Schema, search: str) -> EventFilter:
    """Return the filter that a search such as "track=arm, action=grasp" spells, or an empty one."""
    if "=" not in search:
        return EventFilter()
    tracks, conditions = [], []
    for term in filter(str.strip, search.split(",")):
        name, _, value = term.partition("=")
        if name.strip().casefold() == "track":
            tracks.append(value)
        else:
            conditions.append(term)
    try:
        return parse_event_filter(schema, tracks, conditions)
    except UserError:  # it is ordinary text
        return EventFilter()


def require_track(schema: Schema, label: str) -> str:
    """Return the name of the track that a user typed. Raises `UserError` if there is none."""
    name = typed_track(schema, label)
    if not schema.has_track(name) and (name,) not in schema.removed:
        labels = ", ".join(track.label for track in schema.tracks)
        raise UserError(f'"{label}"', "the project has no such track", f"Choose one of: {labels}")
    return name


def typed_track(schema: Schema, label: str) -> str:
    """Return the `name` for a track that a user typed, who may call the default one "captions"."""
    name = schema.track_named(normalize_label(label))
    return DEFAULT_TRACK if name == DEFAULT_TRACK_LABEL and not schema.has_track(name) else name


def main_captions(videos: Sequence[CaptionedVideo]) -> list[CaptionedVideo]:
    """Return the videos with only the captions that a captioner is trained on or scored by.

    Those are on the default track or are longer events. If there are none, as in most ELAN files,
    the other tracks are used. Events that have only fields never are.
    """
    captions = [caption for video in videos for caption in video.captions]
    has_main_captions = any(each.text and each.track in DRAFTED_TRACKS for each in captions)

    def is_wanted(caption: Caption) -> bool:
        if caption.fields and not caption.text:
            return False
        return caption.track in DRAFTED_TRACKS or not has_main_captions

    return [replace(video, captions=tuple(filter(is_wanted, video.captions))) for video in videos]


def _has_value(value: FieldValue | None, wanted: str) -> bool:
    if value is None or not wanted:
        return value is None and not wanted
    if isinstance(value, str | tuple):
        return wanted.casefold() in (name.casefold() for name in chosen_names(value))
    try:
        return Field("", type_of(value)).parse(wanted) == value
    except ValueError:
        return False

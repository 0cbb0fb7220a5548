"""The annotator's actions on tracks and fields."""

from dataclasses import replace

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.events import undecided_fields
from dvcapp.core.annotation.fields import Field, FieldType, chosen_names, format_value
from dvcapp.core.annotation.records import Event, FieldValue
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.ui.playback.player import Player
from dvcapp.ui.project.document import Document


class TrackController:
    """Changes the current track, moves events between tracks, and sets their fields."""

    def __init__(self, document: Document, player: Player) -> None:
        self._document = document
        self._player = player

    @property
    def can_set_fields(self) -> bool:
        """Whether an event is selected, or setting a field would add the whole video's."""
        document = self._document
        if document.selected is not None:
            return True
        return document.track.whole_video and document.duration_us > 0

    def go_to_track(self, name: str) -> None:
        """Make a track current, and select its event at the playhead, which stays where it is."""
        self._document.select_track(name, self._player.time_us)

    def step_track(self, offset: int) -> None:
        """Go to the next track (1) or the previous one (-1), wrapping round."""
        self.go_to_track(self._track_at(offset))

    def move_selected(self, offset: int) -> None:
        """Move the selected events to the next track (1) or the previous one (-1)."""
        document = self._document
        if not document.save_typing():
            return
        track = document.schema.track(self._track_at(offset))
        revisions = [edits.move_to_track(event, track.name) for event in document.selected_events]
        if track.whole_video:
            revisions = [replace(each, span=Span(0, document.duration_us)) for each in revisions]
        document.edit_events(f"Move to {track.label}", revisions)

    def press_key(self, field: Field, choice: str) -> None:
        """Do what the key of a choice, or of a yes/no field, does."""
        event = self._document.selected
        value = None if event is None else event.fields.get(field.name)
        if isinstance(self._document.suggested_fields.get(field.name), tuple):
            value = self._document.suggested_fields[field.name]
        self.set_field(field, field.toggled(value, choice))

    def set_field(self, field: Field, value: FieldValue | None) -> None:
        """Set a field of every selected event or, with None, clear it."""
        document = self._document
        if not self.can_set_fields or not document.save_typing():
            return
        label = f"Clear {field.name}"
        if value is not None:
            label = f"Set {field.name} to {format_value(value)}"
        if document.selected is None:
            if value is not None:
                added = edits.add(Span(0, document.duration_us), document.track.name)
                document.edit_events(label, [replace(added, fields={field.name: value})])
            return

        current = document.selected
        shown = {**document.suggested_fields, **current.fields}.get(field.name)

        def new_value(event: Event) -> FieldValue | None:
            if field.type is not FieldType.CHOICES or event.id == current.id:
                return value
            return _with_same_change(field, event.fields.get(field.name), shown, value)

        def differs(event: Event) -> bool:
            is_on_track = event.track == document.track.name
            is_declined = new_value(event) is None and field.name in suggested[event.id]
            return is_on_track and (is_declined or event.fields.get(field.name) != new_value(event))

        suggested = {
            each.id: document.suggested_fields_of(each) for each in document.selected_events
        }
        events = list(filter(differs, document.selected_events))
        if len(events) > 1:
            label += f" ({pluralize(len(events), 'event')})"
        if events:
            revisions = []
            for event in events:
                values = {field.name: new_value(event)}
                revisions += edits.set_or_decline(event, values, suggested[event.id])
            document.edit_events(label, revisions, select=False)
        else:
            document.events_changed.emit()  # put back the button that was clicked

    def decline_drafted_values(self) -> None:
        """Empty each field of the selected events that shows an undecided value of the model's."""
        document = self._document
        if not document.save_typing():
            return
        revisions = []
        for event in document.selected_events:
            suggested = document.suggested_fields_of(event)
            cleared = dict.fromkeys([*suggested, *undecided_fields(event)])
            if cleared:
                revisions += edits.set_or_decline(event, cleared, suggested)
        if revisions:
            document.edit_events("Decline the drafted values", revisions, select=False)
        else:
            document.announced.emit("This event has no drafted value to decline")

    def _track_at(self, offset: int) -> str:
        names = [track.name for track in self._document.tracks]
        return names[(names.index(self._document.track.name) + offset) % len(names)]


def _with_same_change(
    field: Field, value: FieldValue | None, before: FieldValue | None, after: FieldValue | None
) -> FieldValue | None:
    """Add and remove the choices that differ between `before` and `after`, and keep the others."""
    had, has = _names_in(before), _names_in(after)
    for name in sorted(had ^ has):
        if (name in has) != (name in _names_in(value)):
            value = field.toggled(value, name)
    return value


def _names_in(value: FieldValue | None) -> set[str]:
    return set() if value is None else set(chosen_names(value))

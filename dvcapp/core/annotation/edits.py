"""The edits that a person can make to an event.

Each function returns the revisions that record its edit. None of them writes to a project.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dvcapp.core.annotation.fields import Field, type_of
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    Draft,
    Event,
    EventStatus,
    Fields,
    FieldValue,
    Revision,
    RevisionKind,
    new_id,
    normalize_whitespace,
)
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema, Track
from dvcapp.core.time import Span

MIN_LENGTH_US = 10_000  # of an event


def accept(event: Event) -> Revision:
    """Keep the event as it is. This also restores a rejected event."""
    return Revision(
        event_id=event.id,
        span=event.span,
        text=event.text,
        draft_id=event.draft.id if event.draft else None,
        fate=RevisionKind.KEPT,
        flag=event.flag,
        origins=event.origins,
        track=event.track,
        fields=event.fields,
    )


def reject(event: Event) -> Revision:
    """Mark the event as rejected. It stays in the project, and can be restored."""
    return replace(accept(event), fate=RevisionKind.REJECTED)


def reword(event: Event, text: str) -> Revision:
    """Change the caption, and accept the event."""
    return replace(accept(event), text=normalize_whitespace(text))


def reword_without_accepting(event: Event, text: str) -> Revision:
    """Change the caption but not the review state, as a project-wide replacement does."""
    return replace(_keep_review_state(event), text=normalize_whitespace(text))


def retime(event: Event, span: Span) -> Revision:
    """Change the span. That does not approve the words, so a draft stays undecided."""
    return replace(_without_approving(event), span=span)


def set_fields(event: Event, values: Mapping[str, FieldValue | None]) -> Revision:
    """Set some fields, and clear those whose value is None.

    The values come from `Field.parse` or `Field.toggled`. This does not approve a draft's caption.
    """
    changed = {**event.fields, **values}
    fields = {name: value for name, value in changed.items() if value is not None}
    return replace(_keep_review_state(event), fields=fields)


def set_or_decline(
    event: Event, values: Mapping[str, FieldValue | None], suggested: Fields
) -> list[Revision]:
    """Do as `set_fields`, and decline the suggested value of each field that is cleared.

    Such a value is taken by one revision and cleared by the next, which records the refusal.
    """
    declined = {
        name: suggested[name] for name in values if values[name] is None and name in suggested
    }
    revision = set_fields(event, values)
    return [set_fields(event, declined), revision] if declined else [revision]


def move_to_track(event: Event, track: str) -> Revision:
    """Move the event to another track, with its review state and all of its field values."""
    return replace(_keep_review_state(event), track=track)


def flag(event: Event, note: str | None) -> Revision:
    """Flag the event with a note, or with None clear its flag. This does not accept a draft."""
    if note is not None:
        note = normalize_whitespace(note)
    return replace(_keep_review_state(event), flag=note)


def apply_suggestion(event: Event, suggestion: Draft) -> Revision:
    """Replace the caption with a suggested one, which becomes the event's draft."""
    return replace(accept(event), text=suggestion.text, draft_id=suggestion.id)


def add(span: Span, track: str = DEFAULT_TRACK) -> Revision:
    """Create an event with an empty caption."""
    return Revision(event_id=new_id(), span=span, text="", draft_id=None, track=track)


def split(event: Event, at_us: int) -> list[Revision]:
    """Split an event into two with the same caption and fields. A draft's halves stay undecided.

    The revisions concern, in order, the later half, the earlier half and the replaced original.
    """
    original = _without_approving(event)

    def half(span: Span) -> list[Revision]:
        revision = replace(original, event_id=new_id(), span=span, origins=(event.id,))
        return _with_import(revision, event.imported)

    return [
        *half(Span(at_us, event.span.end_us)),
        *half(Span(event.span.start_us, at_us)),
        _mark_replaced(event),
    ]


def merge(first: Event, second: Event, schema: Schema = DEFAULT_SCHEMA) -> list[Revision]:
    """Merge two events into one that covers both, and has the captions and notes of both.

    It is on the first one's track, and is undecided if either was. See `Field.merged` for fields.
    The revisions concern, in order, the merged event and the two replaced originals.
    """
    draft_ids = [event.draft.id for event in (first, second) if event.draft]
    notes = [event.flag for event in (first, second) if event.flag is not None]
    start_us = min(first.span.start_us, second.span.start_us)
    end_us = max(first.span.end_us, second.span.end_us)
    is_undecided = _is_unapproved(first) or _is_unapproved(second)
    merged = Revision(
        event_id=new_id(),
        span=Span(start_us, end_us),
        text=_join_distinct([first.text, second.text]),
        draft_id=draft_ids[0] if draft_ids else None,
        fate=RevisionKind.OPEN if is_undecided else RevisionKind.KEPT,
        flag=_join_distinct(notes) if notes else None,
        origins=(first.id, second.id),
        track=first.track,
        fields=_merged_fields(first.fields, second.fields, schema.track(first.track)),
    )
    imported = first.imported or second.imported
    return [*_with_import(merged, imported), _mark_replaced(first), _mark_replaced(second)]


def _merged_fields(first: Fields, second: Fields, track: Track) -> Fields:
    merged = dict(first)
    for name, value in second.items():
        if name in first:
            field = track.field(name) or Field(name, type_of(value))
            merged[name] = field.merged(first[name], value)
        else:
            merged[name] = value
    return merged


def _with_import(revision: Revision, imported: Revision | None) -> list[Revision]:
    """Let a new event inherit an import, so that it counts as edited and not as written."""
    if imported is None:
        return [revision]
    inherited = replace(
        revision,
        span=imported.span,
        text=imported.text,
        fate=RevisionKind.IMPORTED,
        track=imported.track,
        fields=imported.fields,
    )
    return [inherited, revision]


def _keep_review_state(event: Event) -> Revision:
    """Return a revision that changes nothing: a draft stays a draft, and a rejection stays."""
    if event.status is EventStatus.DRAFT:
        return replace(accept(event), fate=RevisionKind.OPEN)
    if event.status is EventStatus.REJECTED:
        return reject(event)
    return accept(event)


def _is_unapproved(event: Event) -> bool:
    return event.status in (EventStatus.DRAFT, EventStatus.REJECTED)


def _without_approving(event: Event) -> Revision:
    """Return a revision that keeps the event, and leaves undecided what nobody has approved."""
    if _is_unapproved(event):
        return replace(accept(event), fate=RevisionKind.OPEN)
    return accept(event)


def _mark_replaced(event: Event) -> Revision:
    return replace(accept(event), fate=RevisionKind.REPLACED)


def _join_distinct(texts: Iterable[str]) -> str:
    return normalize_whitespace(" ".join(dict.fromkeys(texts)))

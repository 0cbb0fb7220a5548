"""The things a person can do to an event, each as the revisions that it leaves."""

from dataclasses import replace

from dvcapp.core.annotation.records import (
    Draft,
    Event,
    EventStatus,
    Revision,
    RevisionKind,
    new_id,
    normalize_whitespace,
)
from dvcapp.core.time import Span

MIN_LENGTH_US = 10_000
_FATES = {EventStatus.DRAFT: RevisionKind.OPEN, EventStatus.REJECTED: RevisionKind.REJECTED}


def accept(event: Event) -> Revision:
    """Keep the event as it stands. This also restores a rejected one."""
    draft_id = event.draft.id if event.draft else None
    return Revision(
        event.id, event.span, event.text, draft_id, RevisionKind.KEPT, event.flag, event.origins
    )


def reject(event: Event) -> Revision:
    return replace(accept(event), fate=RevisionKind.REJECTED)


def reword(event: Event, text: str) -> Revision:
    return replace(accept(event), text=normalize_whitespace(text))


def reword_without_accepting(event: Event, text: str) -> Revision:
    """Change the words without vouching for the event, as a project-wide replace does."""
    return replace(_unchanged(event), text=normalize_whitespace(text))


def retime(event: Event, span: Span) -> Revision:
    return replace(accept(event), span=span)


def flag(event: Event, note: str | None) -> Revision:
    """Set the flag, or with None clear it. Being unsure of a draft does not accept it."""
    return replace(_unchanged(event), flag=note and normalize_whitespace(note))


def apply_suggestion(event: Event, suggestion: Draft) -> Revision:
    return replace(accept(event), text=suggestion.text, draft_id=suggestion.id)


def add(span: Span) -> Revision:
    return Revision(new_id(), span, "", None)


def split(event: Event, at_us: int) -> list[Revision]:
    """Return the later half, the earlier half, and the end of the whole."""
    whole = accept(event)
    halves = Span(at_us, event.span.end_us), Span(event.span.start_us, at_us)
    return [
        *(replace(whole, event_id=new_id(), span=half, origins=(event.id,)) for half in halves),
        replace(whole, fate=RevisionKind.REPLACED),
    ]


def merge(first: Event, second: Event) -> list[Revision]:
    """Return one event that covers both and says what both said, and the ends of the two."""
    parts = first, second
    notes = [part.flag for part in parts if part.flag is not None]
    merged = Revision(
        new_id(),
        Span(min(p.span.start_us for p in parts), max(p.span.end_us for p in parts)),
        normalize_whitespace(" ".join(dict.fromkeys(part.text for part in parts))),
        next((part.draft.id for part in parts if part.draft), None),
        flag=normalize_whitespace(" ".join(dict.fromkeys(notes))) if notes else None,
        origins=(first.id, second.id),
    )
    return [merged, *(replace(accept(part), fate=RevisionKind.REPLACED) for part in parts)]


def _unchanged(event: Event) -> Revision:
    return replace(accept(event), fate=_FATES.get(event.status, RevisionKind.KEPT))

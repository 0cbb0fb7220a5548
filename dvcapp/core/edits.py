"""The things a person can do to an event, each as the revision that it leaves."""

from dataclasses import replace

from dvcapp.core.records import Event, Revision, new_id
from dvcapp.core.time import Span

MIN_LENGTH_US = 10_000


def accept(event: Event) -> Revision:
    """Keep the event as it stands. This also restores a rejected one."""
    return Revision(event.id, event.span, event.text, event.draft.id if event.draft else None)


def reject(event: Event) -> Revision:
    return replace(accept(event), removed=True)


def reword(event: Event, text: str) -> Revision:
    return replace(accept(event), text=tidy(text))


def retime(event: Event, span: Span) -> Revision:
    return replace(accept(event), span=span)


def add(span: Span) -> Revision:
    return Revision(new_id(), span, "", None)


def tidy(text: str) -> str:
    """A caption is one line, with single spaces."""
    return " ".join(text.split())

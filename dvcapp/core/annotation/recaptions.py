"""New captions for undecided events whose span is no longer the one that they were drafted for.

After a split or a retime, the model captions the new span in a run of suggestions. Such a caption
takes the place of the old one without an edit, so one undo still reverts the split.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dvcapp.core.annotation.records import (
    DRAFTED_TRACKS,
    Draft,
    Event,
    EventStatus,
    Run,
)
from dvcapp.core.time import Span

RECAPTION_KEY = "recaption"  # in a run's provenance
# After a smaller change the new caption is only suggested. Someone who nudges a boundary has
# usually read the caption already, and it must not change just before they accept it.
_MAX_REPLACED_IOU = 0.8


def recaptions_by_span(runs: Sequence[Run]) -> dict[Span, Draft]:
    """Return the newest caption that was drafted for each changed span."""
    return {
        draft.span: draft
        for run in runs
        if run.suggests and RECAPTION_KEY in run.provenance
        for draft in run.drafts
        if draft.text
    }


def can_be_recaptioned(event: Event) -> bool:
    """Return whether an event is an undecided draft of the project's own prompt."""
    return (
        event.status is EventStatus.DRAFT
        and event.draft is not None
        and bool(event.text)
        and event.track in DRAFTED_TRACKS
    )


def with_recaption(event: Event, recaptions: Mapping[Span, Draft]) -> Event:
    """Give an event the caption drafted for its span, unless a person has changed its words.

    The fields that still have their drafted values get the new ones too.
    """
    old = event.draft
    if old is None or not can_be_recaptioned(event) or event.text != old.text:
        return event
    new = recaptions.get(event.span)
    if new is None or event.span.iou(old.span) >= _MAX_REPLACED_IOU:
        return event
    fields = {
        name: new.fields.get(name, value) if value == old.fields.get(name) else value
        for name, value in event.fields.items()
    }
    return replace(event, text=new.text, draft=new, fields=fields)


def spans_to_recaption(events: Sequence[Event], runs: Sequence[Run]) -> list[Span]:
    """Return the spans of the undecided events for which no caption has been drafted yet."""
    drafted = recaptions_by_span(runs)
    spans = (
        event.span
        for event in events
        if event.draft is not None and event.span != event.draft.span and can_be_recaptioned(event)
    )
    return [span for span in dict.fromkeys(spans) if span not in drafted]

"""Keeping edits within the rules of their track: no overlaps, or one event for the whole video.

An edit may leave a rule as broken as it found it, so imported events can be mended step by step.
"""

from collections.abc import Iterable, Sequence

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.records import Event, Revision, RevisionKind
from dvcapp.core.annotation.schema import Schema
from dvcapp.core.time import Span

_MAX_TOUCH_US = 1_000  # times are shown and typed to the millisecond
_GONE = RevisionKind.REJECTED, RevisionKind.REPLACED


def free_room(start_us: int, end_us: int, others: Iterable[Event], duration_us: int) -> Span:
    """Return how far a span can grow each way. Events that overlap it already do not limit it."""
    room_start_us, room_end_us = 0, duration_us
    for other in without_rejected(list(others)):
        if other.span.end_us <= start_us + _MAX_TOUCH_US:
            room_start_us = max(room_start_us, other.span.end_us)
        elif other.span.start_us >= end_us - _MAX_TOUCH_US:
            room_end_us = min(room_end_us, other.span.start_us)
    return Span(room_start_us, room_end_us)


def first_free_part(span: Span, others: Sequence[Event]) -> Span:
    """Return the first stretch of a span that no event covers. It may have no length.

    `others` must be in start order.
    """
    start_us = span.start_us
    for other in without_rejected(others):
        if other.span.start_us > start_us + _MAX_TOUCH_US:
            return Span(start_us, min(span.end_us, other.span.start_us))
        start_us = max(start_us, other.span.end_us)
    return Span(start_us, span.end_us)


def broken_rule(
    schema: Schema, events: Sequence[Event], revisions: Sequence[Revision]
) -> str | None:
    """Return a clause that says which rule these revisions of a video's events would break."""
    final = {revision.event_id: revision for revision in revisions}
    for track in schema.tracks:
        if not track.forbid_overlap and not track.whole_video:
            continue
        before = [event for event in without_rejected(events) if event.track == track.name]
        revised = [event for event in before if event.id in final]
        after = [each for each in final.values() if each.track == track.name]
        after = [each for each in after if each.fate not in _GONE]
        if track.whole_video:
            if _breaks_whole_video(len(before), revised, after):
                return f'"{track.label}" has one event, which spans the whole video'
        elif _adds_overlap(before, revised, after):
            return f'the events of "{track.label}" must not overlap'
    return None


def _breaks_whole_video(count: int, revised: Sequence[Event], after: Sequence[Revision]) -> bool:
    if count - len(revised) + len(after) > max(count, 1):
        return True
    lengths_us = {event.id: event.span.length_us for event in revised}
    return any(each.span.length_us < lengths_us.get(each.event_id, 0) for each in after)


def _adds_overlap(
    before: Sequence[Event], revised: Sequence[Event], after: Sequence[Revision]
) -> bool:
    old_spans = {event.id: event.span for event in revised}
    changed = [each for each in after if each.span != old_spans.get(each.event_id)]
    if not changed:
        return False
    spans = {event.id: event.span for event in before if event.id not in old_spans}
    spans |= {each.event_id: each.span for each in after}
    earlier_spans = {event.id: event.span for event in before}
    for revision in changed:
        sources = [
            old_spans[key] for key in (revision.event_id, *revision.origins) if key in old_spans
        ]
        for other_id, other_span in spans.items():
            if other_id == revision.event_id or not _overlap(revision.span, other_span):
                continue
            earlier = earlier_spans.get(other_id)
            if earlier is None or not any(_overlap(source, earlier) for source in sources):
                return True
    return False


def _overlap(first: Span, second: Span) -> bool:
    return first.overlap_us(second) > _MAX_TOUCH_US

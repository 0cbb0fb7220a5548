"""Recognising imported events and drafts by their content.

Event and run ids are hashes of that content. Importing the same file into two copies of a project
therefore gives the same records, and merging the copies does not double them.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from dataclasses import replace

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.fields import fields_key
from dvcapp.core.annotation.records import (
    Caption,
    Draft,
    Event,
    EventStatus,
    Revision,
    RevisionKind,
    Video,
    new_id,
    normalize_whitespace,
    stable_id,
)
from dvcapp.core.time import Span, to_ms

# The start and end in milliseconds, the text and, if there are any, the track and the fields. Event
# ids hash it, so it must stay a plain tuple.
EventKey = tuple[int | str, ...]
DraftKey = tuple[Span | str, ...]  # the same with a `Span`, which run ids hash

_PLAIN_KEY_LENGTH = 3  # of an `EventKey` without a track and fields


def new_event_id(video: Video, caption: Caption, occurrence: int, used_ids: set[str]) -> str:
    """Return an id that depends on the caption, and add it to the used ones."""
    key = event_key(caption)
    keys = [key]
    if caption.text and not caption.fields:  # the first release imported tiers without tracks
        keys.insert(0, key[:_PLAIN_KEY_LENGTH])
    ids = (stable_id(video.name, each, occurrence) for each in keys)
    event_id = next((each for each in ids if each not in used_ids), None) or new_id()
    used_ids.add(event_id)
    return event_id


def _extras(item: Caption | Draft | Event | Revision) -> tuple[str, ...]:
    """Return the track and the fields for a key, or nothing on the default track without fields."""
    return (item.track, fields_key(item.fields)) if item.track or item.fields else ()


def draft_key(item: Caption | Draft) -> DraftKey:
    return item.span.rounded, normalize_whitespace(item.text), *_extras(item)


def event_key(item: Caption | Event | Revision) -> EventKey:
    times_ms = to_ms(item.span.start_us), to_ms(item.span.end_us)
    return *times_ms, normalize_whitespace(item.text), *_extras(item)


class PartialMatcher:
    """Matches captions with known events that differ only in having a track and fields, or none.

    A file may be imported again with its tiers or more of its columns, or come back in a format
    that lacks them. Neither must double its events.
    """

    def __init__(
        self,
        versions: Collection[tuple[str, EventKey]],
        labels: Sequence[Event],
        keys_in_files: Container[EventKey],
    ) -> None:
        self._labels = {event.id: event for event in labels}
        self._ids: dict[tuple[EventKey, bool], list[str]] = defaultdict(list)
        self.matched_ids: set[str] = set()
        exact_ids = {event_id for event_id, key in versions if key in keys_in_files}
        for event_id, key in sorted(versions):
            if event_id not in exact_ids:
                self._ids[key[:_PLAIN_KEY_LENGTH], len(key) > _PLAIN_KEY_LENGTH].append(event_id)

    def match(self, caption: Caption) -> list[Revision] | None:
        """Return the revisions that complete a caption's known event, or None if it has none."""
        is_plain = not _extras(caption)
        candidates = self._ids.get((event_key(caption)[:_PLAIN_KEY_LENGTH], is_plain), [])
        while candidates and candidates[-1] in self.matched_ids:
            candidates.pop()
        if not candidates:
            return None
        event_id = candidates.pop()
        event = self._labels.get(event_id)
        if not is_plain and event is not None and _extras(event):
            return None  # it has since been given another track or other fields
        self.matched_ids.add(event_id)
        if is_plain or event is None:
            return []
        completed = replace(edits.accept(event), track=caption.track, fields=caption.fields)
        if event.status is EventStatus.IMPORTED:
            # With origins, an import replaces the earlier one, so the event still counts as such.
            origins = event.origins or (event.id,)
            return [
                replace(
                    completed, text=event.verbatim_text, fate=RevisionKind.IMPORTED, origins=origins
                )
            ]
        return [completed]

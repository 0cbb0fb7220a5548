"""Derive the current events of a video from its runs and an annotator's revisions."""

from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dvcapp.core.annotation.recaptions import recaptions_by_span, with_recaption
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    DRAFTED_TRACKS,
    LONGER_EVENTS_TRACK,
    Draft,
    Event,
    EventStatus,
    Fields,
    FieldValue,
    Revision,
    RevisionKind,
    Run,
    normalize_whitespace,
)
from dvcapp.core.time import Span

_MIN_SUGGESTION_IOU = 0.8  # a suggestion still applies after its event is retimed a little


def latest_run(runs: Sequence[Run]) -> Run | None:
    """Return the newest finished run or, if none has finished, the newest that has drafts.

    Runs of suggestions and trials do not count.
    """
    newest_first = [run for run in reversed(runs) if not run.suggests]
    for run in newest_first:
        if run.finished:
            return run
    return next((run for run in newest_first if run.drafts), None)


def current_events(runs: Sequence[Run], revisions: Sequence[Revision]) -> list[Event]:
    """Return one annotator's events, and the drafts that they have yet to review, by start.

    Both arguments are ordered from oldest to newest. A new draft that repeats a reviewed one is
    left out, so running the same model again does not bring back finished work.
    """
    drafts_by_id = {draft.id: draft for run in runs for draft in run.drafts}
    events = revised_events(revisions, drafts_by_id)
    recaptions = recaptions_by_span(runs)
    if recaptions:
        events = [with_recaption(event, recaptions) for event in events]
    if drafts_by_id:
        reviewed = _reviewed_drafts(revisions, drafts_by_id)
        events += [
            event_from_draft(draft)
            for draft in _current_drafts(runs)
            if repeat_key(draft) not in reviewed
        ]
    return sorted(events, key=_start_order)


def events_after(
    events: Sequence[Event],
    drafts_by_id: Mapping[str, Draft],
    revisions: Sequence[Revision],
    added: Sequence[Revision],
    recaptions: Mapping[Span, Draft] | None = None,
) -> list[Event]:
    """Return what `current_events` gives once `added` follow `revisions`, which gave `events`.

    Events that are not concerned stay the same objects, so this is much faster in a long video.
    """
    # A draft disappears once it, or a draft that it repeats, has a revision.
    repeats = [
        event
        for key in _reviewed_drafts(added, drafts_by_id)
        for event in _events_at(events, key[0])
        if repeat_key(event) == key
    ]
    stale_ids = {revision.event_id for revision in added} | {event.id for event in repeats}
    earlier = [revision for revision in revisions if revision.event_id in stale_ids]
    stale = {event.id: event for event in (*repeats, *revised_events(earlier, drafts_by_id))}

    updated = list(events)
    for event in stale.values():
        del updated[bisect_left(updated, _start_order(event), key=_start_order)]
    for event in revised_events([*earlier, *added], drafts_by_id):
        insort(updated, with_recaption(event, recaptions or {}), key=_start_order)
    return updated


def suggestions_for(event: Event, runs: Sequence[Run]) -> list[Draft]:
    """Return the alternative captions for about the event's span, the latest request's first."""
    suggestions_by_text = {
        draft.text: draft
        for run in reversed(runs)
        if run.suggests and not run.is_trial
        for draft in run.drafts
        if draft.span.iou(event.span) >= _MIN_SUGGESTION_IOU
        and draft.text not in ("", event.text)
        and _has_same_prompt(draft, event)
    }
    return list(suggestions_by_text.values())


def _has_same_prompt(draft: Draft, event: Event) -> bool:
    return draft.track == event.track or {draft.track, event.track} <= set(DRAFTED_TRACKS)


def drafted_fields(event: Event, runs: Sequence[Run]) -> Fields:
    """Return the latest values that a model has suggested for the fields that an event lacks.

    They come from runs of suggestions, and are in no event until `edits.set_fields` takes them.
    """
    values: dict[str, FieldValue] = {}
    for run in runs:
        if not run.suggests or run.is_trial:
            continue
        for draft in run.drafts:
            if draft.track == event.track and draft.span.iou(event.span) >= _MIN_SUGGESTION_IOU:
                values |= draft.fields
    return {name: value for name, value in values.items() if name not in event.fields}


def suggested_fields(event: Event, runs: Sequence[Run], revisions: Sequence[Revision]) -> Fields:
    """Return those of `drafted_fields` that the author of these revisions has not declined.

    A value is declined if the event has had it and has lost it. See `edits.set_or_decline`.
    """
    values = drafted_fields(event, runs)
    if not values:
        return values
    earlier = [revision.fields for revision in revisions if revision.event_id == event.id]
    if event.draft is not None:
        earlier.append(event.draft.fields)
    return {
        name: value
        for name, value in values.items()
        if all(fields.get(name) != value for fields in earlier)
    }


def undecided_fields(event: Event) -> Fields:
    """Return the values of an undecided event that are still those that the model gave."""
    if event.draft is None or event.status is not EventStatus.DRAFT:
        return {}
    drafted = event.draft.fields
    return {name: value for name, value in event.fields.items() if drafted.get(name) == value}


def repeat_key(item: Draft | Event) -> tuple[Span, str, str]:
    """Return what a draft has in common with one that repeats it."""
    # Projects of format 1 have their longer events on the default track.
    track = DEFAULT_TRACK if item.track == LONGER_EVENTS_TRACK else item.track
    return item.span, item.text, track


def _start_order(event: Event) -> tuple[int, int, str]:
    return event.span.start_us, event.span.end_us, event.id


def _events_at(events: Sequence[Event], span: Span) -> Sequence[Event]:
    """Return the events that have exactly this span, from a list in start order."""
    start = bisect_left(events, (span.start_us, span.end_us, ""), key=_start_order)
    stop = bisect_left(events, (span.start_us, span.end_us + 1, ""), key=_start_order)
    return events[start:stop]


def revised_events(revisions: Sequence[Revision], drafts_by_id: Mapping[str, Draft]) -> list[Event]:
    """Return the events that these revisions define, in no particular order."""
    latest, imported = _replay(revisions)
    events = []
    for event_id, revision in latest.items():
        if revision.fate is RevisionKind.REPLACED:
            continue
        draft = drafts_by_id.get(revision.draft_id) if revision.draft_id else None
        events.append(_event_from_revision(revision, draft, imported.get(event_id)))
    return events


def _replay(revisions: Sequence[Revision]) -> tuple[dict[str, Revision], dict[str, Revision]]:
    """Return the latest revision of each event, and the import of each that has one, by id."""
    latest: dict[str, Revision] = {}
    imported: dict[str, Revision] = {}
    for revision in revisions:
        event_id = revision.event_id
        if revision.fate is RevisionKind.IMPORTED and revision.origins:
            # This import was inherited in an edit, so the later one wins, as with any edit.
            imported[event_id] = latest[event_id] = revision
        elif revision.fate is RevisionKind.IMPORTED:
            # A copy of the project may import the same file later, and then be merged in. That
            # second import must not undo the edits that were made since the first.
            imported.setdefault(event_id, revision)
            latest.setdefault(event_id, revision)
        elif revision.fate is RevisionKind.NOTED:
            if event_id in latest:
                latest[event_id] = replace(latest[event_id], flag=revision.flag)
        else:
            latest[event_id] = revision
    return latest, imported


def _reviewed_drafts(
    revisions: Sequence[Revision], drafts_by_id: Mapping[str, Draft]
) -> set[tuple[Span, str, str]]:
    """Return the `repeat_key` of each draft that has a revision."""
    # An event that began as a draft keeps that draft's id as its own, even after a suggestion has
    # replaced its `draft_id`. So either id may name a reviewed draft.
    return {
        repeat_key(drafts_by_id[draft_id])
        for revision in revisions
        for draft_id in (revision.event_id, revision.draft_id)
        if draft_id is not None and draft_id in drafts_by_id
    }


def _current_drafts(runs: Sequence[Run]) -> list[Draft]:
    """Return the drafts that no later run has replaced.

    A finished run replaces all earlier drafts. An unfinished run replaces only those up to the
    point that it has reached.
    """
    drafts: list[Draft] = []
    for run in runs:
        if run.suggests:
            continue
        if run.finished:
            drafts = list(run.drafts)
        elif run.drafts:
            reached = run.drafts[-1].span
            not_yet_reached = [draft for draft in drafts if draft.span > reached]
            drafts = [*run.drafts, *not_yet_reached]
    return drafts


def event_from_draft(draft: Draft) -> Event:
    return Event(
        id=draft.id,
        span=draft.span,
        text=draft.text,
        status=EventStatus.DRAFT,
        draft=draft,
        track=draft.track,
        fields=draft.fields,
    )


def _is_unchanged(revision: Revision, original: Draft | Revision) -> bool:
    """Return whether a revision keeps a draft or an import as it was.

    Filling in a field that the model left empty does not change its draft.
    """
    if revision.span != original.span or revision.track != original.track:
        return False
    if normalize_whitespace(revision.text) != normalize_whitespace(original.text):
        return False
    if isinstance(original, Draft):
        return original.fields.items() <= revision.fields.items()
    return original.fields == revision.fields


def _event_from_revision(
    revision: Revision, draft: Draft | None, imported: Revision | None
) -> Event:
    text = normalize_whitespace(revision.text)
    original = draft if draft is not None else imported
    if revision.fate is RevisionKind.REJECTED:
        status = EventStatus.REJECTED
    elif revision.fate is RevisionKind.OPEN:
        status = EventStatus.DRAFT
    elif original is None:
        status = EventStatus.WRITTEN
    elif revision.fate is RevisionKind.IMPORTED or _is_unchanged(revision, original):
        status = EventStatus.IMPORTED if draft is None else EventStatus.ACCEPTED
    else:
        status = EventStatus.EDITED
    return Event(
        id=revision.event_id,
        span=revision.span,
        text=text,
        status=status,
        draft=draft,
        flag=revision.flag,
        origins=revision.origins,
        imported=imported,
        track=revision.track,
        fields=revision.fields,
    )

"""What a video's runs and revisions add up to."""

from collections.abc import Sequence
from dataclasses import replace

from dvcapp.core.annotation.records import (
    Draft,
    Event,
    EventStatus,
    Revision,
    RevisionKind,
    Run,
    normalize_whitespace,
)

_SAME_SPAN_IOU = 0.8


def latest_run(runs: Sequence[Run]) -> Run | None:
    """Return the newest finished run or, failing that, the newest that drafted anything."""
    whole = [run for run in runs if not run.suggests]
    candidates = [run for run in whole if run.finished] or [run for run in whole if run.drafts]
    return candidates[-1] if candidates else None


def current_events(runs: Sequence[Run], revisions: Sequence[Revision]) -> list[Event]:
    """Return one annotator's events and the drafts still awaiting them, in start order.

    Both arguments go from oldest to newest. A new draft that repeats one already worked on
    is left out, so running the same model again does not bring back finished work.
    """
    drafts = {draft.id: draft for run in runs for draft in run.drafts}
    latest: dict[str, Revision] = {}
    imported: dict[str, Revision] = {}
    for revision in revisions:
        key = revision.event_id
        if revision.fate is RevisionKind.IMPORTED:
            # A copy of the project may import the same file later; what was done to it stands.
            imported.setdefault(key, revision)
            latest.setdefault(key, revision)
        elif revision.fate is not RevisionKind.NOTED:
            latest[key] = revision
        elif key in latest:
            latest[key] = replace(latest[key], flag=revision.flag)
    events = [
        _event(revision, drafts.get(revision.draft_id or ""), imported.get(key))
        for key, revision in latest.items()
        if revision.fate is not RevisionKind.REPLACED
    ]
    if drafts:
        # An event that began as a draft has that draft's id, even after it takes a suggestion.
        sources = (drafts.get(key or "") for r in revisions for key in (r.event_id, r.draft_id))
        touched = {(draft.span, draft.text) for draft in sources if draft}
        events += [
            Event(draft.id, draft.span, draft.text, EventStatus.DRAFT, draft)
            for draft in _offered(runs)
            if (draft.span, draft.text) not in touched
        ]
    return sorted(events, key=lambda event: (event.span.start_us, event.span.end_us, event.id))


def suggestions_for(event: Event, runs: Sequence[Run]) -> list[Draft]:
    """Return the other captions on offer for about this span, the latest request's first."""
    found = {
        draft.text: draft
        for run in reversed(runs)
        if run.suggests and not run.is_trial
        for draft in run.drafts
        if draft.span.iou(event.span) >= _SAME_SPAN_IOU and draft.text != event.text
    }
    return list(found.values())


def _offered(runs: Sequence[Run]) -> list[Draft]:
    """A finished run replaces the drafts on offer; an unfinished one, those it has got past."""
    offered: list[Draft] = []
    for run in runs:
        if run.suggests:
            continue
        if run.finished:
            offered = list(run.drafts)
        elif run.drafts:
            reached = run.drafts[-1].span
            offered = [*run.drafts, *(draft for draft in offered if draft.span > reached)]
    return offered


def _event(revision: Revision, draft: Draft | None, imported: Revision | None) -> Event:
    span, text, source = revision.span, normalize_whitespace(revision.text), draft or imported
    if revision.fate is RevisionKind.REJECTED:
        status = EventStatus.REJECTED
    elif revision.fate is RevisionKind.OPEN:
        status = EventStatus.DRAFT
    elif source is None:
        status = EventStatus.WRITTEN
    elif revision.fate is RevisionKind.IMPORTED or (span, text) == (
        source.span,
        normalize_whitespace(source.text),
    ):
        status = EventStatus.ACCEPTED if draft else EventStatus.IMPORTED
    else:
        status = EventStatus.EDITED
    flag, origins = revision.flag, revision.origins
    return Event(revision.event_id, span, text, status, draft, flag, origins, imported)

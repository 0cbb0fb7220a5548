"""What a video's runs and revisions add up to."""

from collections.abc import Iterable, Sequence

from dvcapp.core.records import Draft, Event, Revision, Run, Status


def latest_run(runs: Sequence[Run]) -> Run | None:
    """Return the newest finished run or, failing that, the newest that drafted anything."""
    candidates = [run for run in runs if run.finished] or [run for run in runs if run.drafts]
    return candidates[-1] if candidates else None


def current_events(runs: Sequence[Run], revisions: Iterable[Revision]) -> list[Event]:
    """Return one annotator's events and the drafts still awaiting them, in start order.

    Both arguments go from oldest to newest. A new draft that repeats one already decided on
    is left out, so running the same model again does not bring back finished work.
    """
    drafts = {draft.id: draft for run in runs for draft in run.drafts}
    latest = {revision.event_id: revision for revision in revisions}
    events = [_event(r, drafts.get(r.draft_id or "")) for r in latest.values()]
    decided = {(event.draft.span, event.draft.text) for event in events if event.draft}
    events += [
        Event(draft.id, draft.span, draft.text, Status.DRAFT, draft)
        for draft in _offered(runs)
        if (draft.span, draft.text) not in decided
    ]
    return sorted(events, key=lambda event: (event.span, event.id))


def _offered(runs: Sequence[Run]) -> list[Draft]:
    """A finished run replaces the drafts on offer; an unfinished one, those it has got past."""
    offered: list[Draft] = []
    for run in runs:
        if run.finished:
            offered = list(run.drafts)
        elif run.drafts:
            reached = run.drafts[-1].span
            offered = [*run.drafts, *(draft for draft in offered if draft.span > reached)]
    return offered


def _event(revision: Revision, draft: Draft | None) -> Event:
    if revision.removed:
        status = Status.REJECTED
    elif draft is None:
        status = Status.WRITTEN
    elif (revision.span, revision.text) == (draft.span, draft.text):
        status = Status.ACCEPTED
    else:
        status = Status.EDITED
    return Event(revision.event_id, revision.span, revision.text, status, draft)

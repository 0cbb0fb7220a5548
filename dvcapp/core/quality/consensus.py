"""The revisions that record a lead's choice for a case under the `CONSENSUS` name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dvcapp.core.annotation.records import Draft, Event, Revision, RevisionKind, new_id, stable_id
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.adjudication import AdjudicationChoice, AdjudicationItem, CandidateEvent

# Cases of one video, each with a choice or, as after a vote, with the events to keep.
Choices = Sequence[tuple[AdjudicationItem, AdjudicationChoice | list[CandidateEvent]]]


def adjudicate(
    annotations: VideoAnnotations, choices: Choices, *, are_new: bool = False
) -> list[Revision]:
    """Return the consensus revisions that settle some of a video's cases.

    For each case, the chosen events come first. Its other revisions replace the case's drafts, and
    the result of any earlier choice. A caller who knows that there is none can pass `are_new`,
    which saves searching a long video for it.
    """
    case_ids = {event.id: case.id for case, _ in choices for event in case.events}  # by event id
    is_unrelated = case_ids.keys().isdisjoint
    history = () if are_new else annotations.revisions.get(CONSENSUS, ())
    earlier = [revision for revision in history if not is_unrelated(revision.origins)]
    used_ids = {revision.event_id for revision in earlier}
    imported_ids = {each.event_id for each in earlier if each.fate is RevisionKind.IMPORTED}
    earlier_results = _by_case(annotations.events_of(CONSENSUS) if earlier else (), case_ids)

    revisions = []
    for case, choice in choices:
        superseded: dict[str, Event | Draft] = {old.id: old for old in earlier_results[case.id]}
        superseded |= {draft.id: draft for draft in case.drafts}
        candidates = choice if isinstance(choice, list) else case.outcome(choice)
        kind = RevisionKind.KEPT
        if not candidates:
            # A rejected event records the decision to keep nothing, and it can be restored.
            candidates = [CandidateEvent.from_event(case.events[0])]
            kind = RevisionKind.REJECTED
        for index, candidate in enumerate(candidates):
            event_id = stable_id(case.id, index)
            # An event's import never changes, so a second choice that involves one is a new event.
            if event_id in imported_ids or (event_id in used_ids and candidate.imported):
                event_id = new_id()
            superseded.pop(event_id, None)
            revisions += _chosen_revisions(case, candidate, event_id, kind)
        revisions += [
            Revision(old.id, old.span, old.text, draft_id=None, fate=RevisionKind.REPLACED)
            for old in superseded.values()
        ]
    return revisions


def _by_case(events: Sequence[Event], case_ids: Mapping[str, str]) -> dict[str, list[Event]]:
    """Return the consensus events that came from any event of each case, by the case's id."""
    results = defaultdict(list)
    for event in events:
        for origin in event.origins:
            if origin in case_ids:
                results[case_ids[origin]].append(event)
    return results


def _chosen_revisions(
    case: AdjudicationItem, candidate: CandidateEvent, event_id: str, kind: RevisionKind
) -> list[Revision]:
    """Return a chosen event's revision, after its import if it has one, which gives its status."""
    origins = (case.id, *sorted(case.event_ids))  # the case's id here marks it as settled
    chosen = Revision(
        event_id,
        candidate.span,
        candidate.text,
        candidate.draft_id,
        fate=kind,
        origins=origins,
        track=candidate.track,
        fields=candidate.fields,
    )
    original = candidate.imported
    if original is None:
        return [chosen]
    imported = replace(
        chosen,
        span=original.span,
        text=original.text,
        fate=RevisionKind.IMPORTED,
        track=original.track,
        fields=original.fields,
    )
    if replace(imported, fate=RevisionKind.KEPT) == chosen:
        return [imported]
    return [imported, chosen]

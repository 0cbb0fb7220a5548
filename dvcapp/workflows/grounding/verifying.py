"""Choose the captions of a video to verify, and turn the results into issues for the checks."""

from collections.abc import Iterable
from typing import NamedTuple

from dvcapp.core.annotation.records import Event, EventStatus, Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.validation import ValidationIssue
from dvcapp.core.support import CaptionKey, CaptionSupport, SupportByCaption

_UNREVIEWED = EventStatus.DRAFT, EventStatus.IMPORTED


class EventToVerify(NamedTuple):
    """An event with the annotator who has kept it, which is None for an undecided draft."""

    event: Event
    annotator: str | None

    @property
    def key(self) -> CaptionKey:
        return self.event.span, self.event.text


def kept_captions(annotations: VideoAnnotations, annotator: str | None) -> list[EventToVerify]:
    """Return an annotator's captions or, by default, those that an export would include."""
    return [
        EventToVerify(event, name)
        for name in ([annotator] if annotator else annotations.label_authors)
        for event in annotations.labels(name)
        if event.text
    ]


def draft_captions(annotations: VideoAnnotations, annotator: str | None) -> list[EventToVerify]:
    """Return the drafts that an annotator has not reviewed or, by default, that nobody has."""
    drafts = annotations.undecided_drafts(annotator)
    return [EventToVerify(event, None) for event in drafts if event.text]


def has_frames(event: Event, video: Video) -> bool:
    """Return whether an event can be verified: it is not reversed, and starts inside the video."""
    span = event.span
    is_past_end = 0 < video.duration_us <= span.start_us
    return span.length_us >= 0 and span.end_us >= 0 and not is_past_end


def captions_to_verify(
    events: Iterable[Event], video: Video, known: SupportByCaption
) -> tuple[CaptionKey, ...]:
    """Return the distinct captions that have frames, and no result among those `known`."""
    keys = (
        (event.span, event.text)
        for event in events
        if event.text and event.status is not EventStatus.REJECTED and has_frames(event, video)
    )
    return tuple(key for key in dict.fromkeys(keys) if key not in known)


def most_doubtful(events: Iterable[Event], supports: SupportByCaption) -> CaptionSupport | None:
    """Return the least supported of the doubtful captions that no annotator has decided on."""
    unreviewed = (event for event in events if event.status in _UNREVIEWED)
    results = (supports.get((event.span, event.text)) for event in unreviewed)
    doubtful = (result for result in results if result is not None and result.doubt)
    return min(doubtful, key=lambda result: result.support, default=None)


def support_issues(
    annotations: VideoAnnotations, supports: SupportByCaption
) -> list[ValidationIssue]:
    """Return an issue for each verified caption, kept or undecided, that is doubtful."""
    if not supports:
        return []
    issues = []
    for caption in (*kept_captions(annotations, None), *draft_captions(annotations, None)):
        result = supports.get(caption.key)
        if result is None or result.doubt is None:
            continue
        kind, detail = "unsupported", result.doubt
        if result.better_span is not None:
            kind, detail = "misplaced", f"it fits {result.better_span} better"
        issue = ValidationIssue(kind, annotations.video, detail, caption.event, caption.annotator)
        issues.append(issue)
    return issues

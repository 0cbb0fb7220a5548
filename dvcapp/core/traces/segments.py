"""The segments on which models are compared, each with its reference captions."""

from collections import defaultdict
from dataclasses import dataclass

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.records import Event, Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.time import Span


@dataclass(frozen=True)
class Segment:
    """A span of a video, with the captions that annotators gave it."""

    video: Video
    span: Span
    references: tuple[str, ...] = ()
    from_drafts: bool = False  # a reference began as a model's draft, so it favours that model


def comparison_segments(annotations: VideoAnnotations) -> list[Segment]:
    """Return the segments of a video's labels or, if it has none, of its latest drafts.

    They are in start order. Spans that are empty, reversed or past the video's end are left out.
    """
    segments = _labelled_segments(annotations)
    if not segments:
        segments = _drafted_segments(annotations)
    usable = [segment for segment in segments if _has_frames(segment)]
    return sorted(usable, key=lambda segment: segment.span)


def _labelled_segments(annotations: VideoAnnotations) -> list[Segment]:
    events_by_span: dict[Span, list[Event]] = defaultdict(list)
    for annotator in annotations.label_authors:
        for event in annotations.labels(annotator):
            if event.is_caption_label:
                events_by_span[event.span.rounded].append(event)
    return [
        Segment(
            video=annotations.video,
            span=events[0].span,
            references=tuple(event.text for event in events),
            from_drafts=any(event.draft is not None for event in events),
        )
        for events in events_by_span.values()
    ]


def _drafted_segments(annotations: VideoAnnotations) -> list[Segment]:
    run = latest_run(annotations.runs)
    if run is None:
        return []
    distinct_spans = {draft.span for draft in run.drafts}
    return [Segment(annotations.video, span) for span in distinct_spans]


def _has_frames(segment: Segment) -> bool:
    duration_us = segment.video.duration_us  # 0 when unknown
    if duration_us and segment.span.start_us >= duration_us:
        return False
    return segment.span.length_us > 0

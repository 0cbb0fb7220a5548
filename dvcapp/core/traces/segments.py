"""The spans on which models are compared, each with what people said of it."""

from collections import defaultdict
from dataclasses import dataclass

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.records import Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.time import Span


@dataclass(frozen=True)
class Segment:
    video: Video
    span: Span
    references: tuple[str, ...] = ()
    from_drafts: bool = False  # a reference began as a model's draft


def comparison_segments(work: VideoAnnotations) -> list[Segment]:
    """Return the spans of a video's labels or, if it has none, of its latest drafts."""
    labels = defaultdict(list)
    for event in (event for name in work.label_authors for event in work.labels(name)):
        labels[event.span.rounded].append(event)
    found = [
        Segment(work.video, own[0].span, tuple(e.text for e in own), any(e.draft for e in own))
        for own in labels.values()
    ]
    if not found and (run := latest_run(work.runs)):
        found = [Segment(work.video, span) for span in {draft.span for draft in run.drafts}]
    end_us = work.video.duration_us or float("inf")
    usable = (each for each in found if each.span.start_us < min(each.span.end_us, end_us))
    return sorted(usable, key=lambda segment: segment.span)

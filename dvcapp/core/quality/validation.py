"""What should be looked at before a dataset is published."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dvcapp.core import splits
from dvcapp.core.annotation.edits import MIN_LENGTH_US
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Event, EventStatus, Video
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.adjudication import open_cases
from dvcapp.core.time import Span, format_timestamp, to_ms

_OVERRUN_MS = 10  # published files have this much, from rounding
_REPEAT_IOU = 0.9
_DANGLING = re.compile(r"^(a|an|the|and|or|of|while|its|their)$|,$")


@dataclass(frozen=True)
class ValidationIssue:
    kind: str
    video: Video
    detail: str
    event: Event | None = None
    annotator: str | None = None

    @property
    def table_row(self) -> tuple[str, ...]:
        """Its kind, video, annotator, time, description and caption."""
        time, text = (str(self.event.span), self.event.text) if self.event else ("", "")
        return self.kind, self.video.name, self.annotator or "", time, self.detail, text


def validate_span(span: Span) -> tuple[str, str] | None:
    """Return the kind of problem and its description, if the span is none to caption."""
    if span.length_us < 0:
        return "reversed", "it ends before it starts"
    if span.length_us <= MIN_LENGTH_US:
        return "empty", f"it lasts {to_ms(span.length_us)} ms"
    return None


def validate_dataset(
    works: Sequence[VideoAnnotations], terms: ProjectSettings
) -> list[ValidationIssue]:
    return [
        *find_split_leaks(w.video for w in works),
        *(p for work in works for p in validate_video(work, terms)),
    ]


def validate_video(work: VideoAnnotations, terms: ProjectSettings) -> list[ValidationIssue]:
    """Check the events that an export would take, and list what still waits for a decision."""
    video = work.video
    found = [
        ValidationIssue("unreviewed", video, "nobody has decided on it", e)
        for e in work.undecided_drafts(list(work.events_by_annotator))
    ]
    if CONSENSUS in work.events_by_annotator:
        found += [
            ValidationIssue("unsettled", video, f"the case at {c.span} is open")
            for c in open_cases(work)
        ]
    for name in work.label_authors:
        kept = [
            e
            for e in work.events_by_annotator[name]
            if e.status not in (EventStatus.DRAFT, EventStatus.REJECTED)
        ]
        for number, event in enumerate(kept):
            faults = *_faults(event, video, terms), *_clashes(event, kept[:number], terms)
            found += [ValidationIssue(kind, video, detail, event, name) for kind, detail in faults]
    return sorted(found, key=lambda problem: problem.event.span if problem.event else Span(0, 0))


def _faults(event: Event, video: Video, terms: ProjectSettings) -> Iterator[tuple[str, str]]:
    text, draft = event.text, event.draft
    if fault := validate_span(event.span):
        yield fault
    elif not text:
        yield "empty", "it has no caption"
    elif event.flag is not None:
        yield "flagged", event.flag or "it has no note"
    latest_us = max(event.span.start_us, event.span.end_us)
    if video.duration_us and to_ms(latest_us) - to_ms(video.duration_us) > _OVERRUN_MS:
        yield "out-of-range", f"the video ends at {format_timestamp(video.duration_us)}"
    if draft is not None and draft.trace.cut_off and draft.text == text:
        yield "cut-off", "the model ran into its length limit"
    elif ending := _DANGLING.search(text.rpartition(" ")[2]):
        yield "cut-off", f'it ends with "{ending[0]}"'
    if (
        text
        and terms.style == "sentence"
        and (text[0].islower() or text.rstrip("\"'”’)")[-1:] not in ".!?")
    ):
        yield "style", "it needs a capital first and a full stop last"
    if text and terms.style == "plain" and (text[0].isupper() or text.endswith(".")):
        yield "style", "it should start in lower case, and have no full stop"


def _clashes(
    event: Event, earlier: Sequence[Event], terms: ProjectSettings
) -> Iterator[tuple[str, str]]:
    near = [e for e in earlier if e.span.end_us > event.span.start_us or e.span == event.span]
    for other in near:
        alike = other.span == event.span or other.span.iou(event.span) >= _REPEAT_IOU
        if alike and other.text.casefold() == event.text.casefold():
            yield "duplicate", f"it repeats the event at {other.span}"
            return
    if terms.forbid_overlap and (
        other_span := next((e.span for e in near if e.span.overlap_us(event.span)), None)
    ):
        yield "overlap", f"it overlaps the event at {other_span}"


def find_split_leaks(videos: Iterable[Video]) -> Iterator[ValidationIssue]:
    """A video is the same by its id, with or without ActivityNet's "v_", or by its content."""
    alike = defaultdict(list)
    for video in videos:
        if video.splits:
            for key in {
                video.name,
                f"v_{video.name}",
                (video.fingerprint,) if video.fingerprint else video.name,
            }:
                alike[key].append(video)
    told = set[str]()
    for group in sorted(alike.values(), key=lambda group: -len(group)):
        ids = {video.id for video in group}
        if (
            len(splits.distinct_splits(s for video in group for s in video.splits)) > 1
            and not ids <= told
        ):
            told |= ids
            places = (
                f"{' and '.join(v.splits)}" + f' as "{v.name}"' * (len(group) > 1) for v in group
            )
            yield ValidationIssue("two-splits", group[0], f"it is in {', and in '.join(places)}")

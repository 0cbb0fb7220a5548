"""The checks that a dataset should pass before it is published."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.edits import MIN_LENGTH_US
from dvcapp.core.annotation.fields import describe_content, fields_key
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import LONGER_EVENTS_TRACK, Event, EventStatus, Video
from dvcapp.core.annotation.schema import Track
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.adjudication import AdjudicationItem, open_cases
from dvcapp.core.quality.schema_checks import check_event, check_whole_video_tracks
from dvcapp.core.splits import distinct_splits
from dvcapp.core.time import Span, format_timestamp, to_ms

_Finding = tuple[str, str]  # the kind and the detail of a `ValidationIssue`

_ALLOWED_OVERRUN_MS = 10  # published annotations end this far past their videos, from rounding
_DUPLICATE_IOU = 0.9
_UNFINISHED_LAST_WORD = re.compile(r"^(a|an|the|and|or|of|while|its|their)$|,$")
_CLOSING_MARKS = "\"'”’)"  # these may follow a sentence's full stop


@dataclass(frozen=True)
class ValidationIssue:
    """One problem that a check found in a video, or in one of its events."""

    kind: str  # such as "overlap" or "two-splits"
    video: Video
    detail: str
    event: Event | None = None
    annotator: str | None = None

    @property
    def table_row(self) -> tuple[str, ...]:
        """The kind, video, annotator, span, detail and caption, each as text."""
        span = str(self.event.span) if self.event else ""
        event = self.event
        caption = describe_content(event.text, event.track, event.fields) if event else ""
        return self.kind, self.video.name, self.annotator or "", span, self.detail, caption


def validate_dataset(
    videos: Sequence[VideoAnnotations], settings: ProjectSettings
) -> list[ValidationIssue]:
    """Return the leaks between splits, followed by the issues of each video."""
    issues = list(find_split_leaks(annotations.video for annotations in videos))
    for annotations in videos:
        issues += validate_video(annotations, settings)
    return issues


def validate_video(
    annotations: VideoAnnotations, settings: ProjectSettings
) -> list[ValidationIssue]:
    """Check the events that an export would include, and list what still awaits a decision."""
    video = annotations.video
    issues = [
        ValidationIssue("unreviewed", video, "nobody has decided on it", event)
        for event in annotations.undecided_drafts()
    ]
    issues += [
        ValidationIssue("unsettled", video, f"the case at {case.span} is open")
        for case in _cases_to_settle(annotations)
    ]
    for annotator in annotations.label_authors:
        kept = [
            event
            for event in annotations.events_by_annotator[annotator]
            if event.status not in (EventStatus.DRAFT, EventStatus.REJECTED)
        ]
        is_finished = annotations.is_finished_by(annotator)
        for kind, detail in check_whole_video_tracks(
            kept, settings.schema, is_finished=is_finished
        ):
            issues.append(ValidationIssue(kind, video, detail, annotator=annotator))
        earlier_by_track: dict[str, _EarlierEvents] = defaultdict(_EarlierEvents)
        for event in kept:
            track = settings.schema.track(event.track)
            forbid_overlap = track.forbid_overlap or (
                settings.forbid_overlap and track.name != LONGER_EVENTS_TRACK
            )
            findings = (
                _check_content(event, track),
                _check_range(event.span, video),
                _check_ending(event),
                _check_style(event.text, settings.style),
                earlier_by_track[track.name].check_and_add(event, forbid_overlap=forbid_overlap),
                *check_event(event, video, settings.schema),
            )
            for finding in findings:
                if finding is not None:
                    kind, detail = finding
                    issues.append(ValidationIssue(kind, video, detail, event, annotator))
    return sorted(issues, key=lambda issue: issue.event.span if issue.event else Span(0, 0))


def validate_span(span: Span) -> tuple[str, str] | None:
    """Return the kind and the detail of the issue if a span is reversed or too short to caption."""
    if span.length_us < 0:
        return "reversed", "it ends before it starts"
    if span.length_us <= MIN_LENGTH_US:
        return "empty", f"it lasts {to_ms(span.length_us)} ms"
    return None


def find_split_leaks(videos: Iterable[Video]) -> Iterator[ValidationIssue]:
    """Yield an issue for each video that is in more than one split.

    Two entries are the same video if they have the same content, or if their names differ only by
    ActivityNet's prefix "v_".
    """
    copies_by_identity = defaultdict(list)
    for video in videos:
        if not video.splits:
            continue
        copies_by_identity["name", video.name].append(video)
        copies_by_identity["name", f"v_{video.name}"].append(video)
        if video.fingerprint:
            copies_by_identity["content", video.fingerprint].append(video)
    reported_ids: set[str] = set()
    for copies in sorted(copies_by_identity.values(), key=len, reverse=True):
        ids = {video.id for video in copies}
        splits = distinct_splits(split for video in copies for split in video.splits)
        if len(splits) > 1 and not ids <= reported_ids:
            reported_ids |= ids
            yield ValidationIssue("two-splits", copies[0], _describe_leak(copies))


def _cases_to_settle(annotations: VideoAnnotations) -> list[AdjudicationItem]:
    """Return the open cases that an export would leave out, or would hold in several versions."""
    if CONSENSUS in annotations.events_by_annotator:
        return open_cases(annotations)
    if len(annotations.independent_annotators) < 2:
        return []
    return [case for case in open_cases(annotations) if not case.is_unanimous]


def _describe_leak(copies: Sequence[Video]) -> str:
    places = []
    for video in copies:
        place = " and ".join(video.splits)
        if len(copies) > 1:
            place += f' as "{video.name}"'
        places.append(place)
    return f"it is in {', and in '.join(places)}"


def _check_content(event: Event, track: Track) -> _Finding | None:
    """Report an unusable span, or else a missing caption, or else a flag."""
    span_finding = validate_span(event.span)
    if span_finding is not None:
        return span_finding
    if not event.text and track.captioned:
        return "empty", "it has no caption"
    if not event.text and not event.fields:
        return "empty", "it has no caption and no field"
    if event.flag is not None:
        return "flagged", event.flag or "it has no note"
    return None


def _check_range(span: Span, video: Video) -> _Finding | None:
    if not video.duration_us:  # it is unknown
        return None
    overrun_ms = to_ms(max(span.start_us, span.end_us)) - to_ms(video.duration_us)
    if overrun_ms > _ALLOWED_OVERRUN_MS:
        return "out-of-range", f"the video ends at {format_timestamp(video.duration_us)}"
    return None


def _check_ending(event: Event) -> _Finding | None:
    """Report a caption that seems to stop in the middle of a sentence."""
    draft = event.draft
    if draft is not None and draft.trace.cut_off and draft.text == event.text:
        return "cut-off", "the model ran into its length limit"
    _, _, last_word = event.text.rpartition(" ")
    ending = _UNFINISHED_LAST_WORD.search(last_word)
    if ending is not None:
        return "cut-off", f'it ends with "{ending.group()}"'
    return None


def _check_style(text: str, style: str) -> _Finding | None:
    if not text:
        return None
    if style == "sentence":
        last_character = text.rstrip(_CLOSING_MARKS)[-1:]
        if text[0].islower() or last_character not in ".!?":
            return "style", "it needs a capital first and a full stop last"
    if style == "plain" and (text[0].isupper() or text.endswith(".")):
        return "style", "it should start in lower case, and have no full stop"
    return None


class _EarlierEvents:
    """Takes events in start order, and remembers the spans that later events could still meet."""

    def __init__(self) -> None:
        self._spans: deque[Span] = deque()
        self._spans_by_text: dict[str, list[Span]] = {}

    def check_and_add(self, event: Event, *, forbid_overlap: bool) -> _Finding | None:
        """Report a duplicate of an earlier event, or else an overlap that the project forbids."""
        content = event.text.casefold() + fields_key(event.fields)
        repeated = self._first_repeated(event.span, content)
        overlapped = self._first_overlapped(event.span)
        if repeated is not None:
            return "duplicate", f"it repeats the event at {repeated}"
        if forbid_overlap and overlapped is not None:
            return "overlap", f"it overlaps the event at {overlapped}"
        return None

    def _first_repeated(self, span: Span, text: str) -> Span | None:
        earlier = self._spans_by_text.get(text, ())
        nearby = [other for other in earlier if other.end_us > span.start_us or other == span]
        self._spans_by_text[text] = nearby if span in nearby else [*nearby, span]
        return next(
            (other for other in nearby if other == span or other.iou(span) >= _DUPLICATE_IOU), None
        )

    def _first_overlapped(self, span: Span) -> Span | None:
        if span.length_us <= 0:
            return None
        while self._spans and self._spans[0].end_us <= span.start_us:
            self._spans.popleft()
        first = self._spans[0] if self._spans else None
        self._spans.append(span)
        return first

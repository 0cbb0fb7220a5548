"""What should be looked at before a dataset is published."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dvcapp.core import splits
from dvcapp.core.annotation.edits import MIN_LENGTH_US
from dvcapp.core.annotation.project_settings import Terms
from dvcapp.core.annotation.records import Event, Status, Video
from dvcapp.core.annotation.video_annotations import CONSENSUS, Work
from dvcapp.core.quality.adjudication import open_cases
from dvcapp.core.time import Span, clock_text, to_ms

_OVERRUN_MS = 10  # published files have this much, from rounding
_REPEAT_IOU = 0.9
_DANGLING = re.compile(r"^(a|an|the|and|or|of|while|its|their)$|,$")


@dataclass(frozen=True)
class Problem:
    kind: str
    video: Video
    detail: str
    event: Event | None = None
    annotator: str | None = None

    @property
    def cells(self) -> tuple[str, ...]:
        """Its kind, video, annotator, time, description and caption."""
        time, text = (str(self.event.span), self.event.text) if self.event else ("", "")
        return self.kind, self.video.name, self.annotator or "", time, self.detail, text


def span_fault(span: Span) -> tuple[str, str] | None:
    """Return the kind of problem and its description, if the span is none to caption."""
    if span.length_us < 0:
        return "reversed", "it ends before it starts"
    if span.length_us <= MIN_LENGTH_US:
        return "empty", f"it lasts {to_ms(span.length_us)} ms"
    return None


def problems_of(works: Sequence[Work], terms: Terms) -> list[Problem]:
    return [
        *leaks(w.video for w in works),
        *(p for work in works for p in problems_in(work, terms)),
    ]


def problems_in(work: Work, terms: Terms) -> list[Problem]:
    """Check the events that an export would take, and list what still waits for a decision."""
    video = work.video
    found = [
        Problem("unreviewed", video, "nobody has decided on it", e)
        for e in work.undecided(list(work.lanes))
    ]
    if CONSENSUS in work.lanes:
        found += [
            Problem("unsettled", video, f"the case at {c.span} is open") for c in open_cases(work)
        ]
    for name in work.standing_for:
        kept = [e for e in work.lanes[name] if e.status not in (Status.DRAFT, Status.REJECTED)]
        for number, event in enumerate(kept):
            faults = *_faults(event, video, terms), *_clashes(event, kept[:number], terms)
            found += [Problem(kind, video, detail, event, name) for kind, detail in faults]
    return sorted(found, key=lambda problem: problem.event.span if problem.event else Span(0, 0))


def _faults(event: Event, video: Video, terms: Terms) -> Iterator[tuple[str, str]]:
    text, draft = event.text, event.draft
    if fault := span_fault(event.span):
        yield fault
    elif not text:
        yield "empty", "it has no caption"
    elif event.flag is not None:
        yield "flagged", event.flag or "it has no note"
    latest_us = max(event.span.start_us, event.span.end_us)
    if video.duration_us and to_ms(latest_us) - to_ms(video.duration_us) > _OVERRUN_MS:
        yield "out-of-range", f"the video ends at {clock_text(video.duration_us)}"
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


def _clashes(event: Event, earlier: Sequence[Event], terms: Terms) -> Iterator[tuple[str, str]]:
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


def leaks(videos: Iterable[Video]) -> Iterator[Problem]:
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
        if len(splits.distinct(s for video in group for s in video.splits)) > 1 and not ids <= told:
            told |= ids
            places = (
                f"{' and '.join(v.splits)}" + f' as "{v.name}"' * (len(group) > 1) for v in group
            )
            yield Problem("two-splits", group[0], f"it is in {', and in '.join(places)}")

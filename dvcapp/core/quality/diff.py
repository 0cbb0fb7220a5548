"""The differences between two versions of a dataset."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dvcapp.core.annotation.fields import describe_content
from dvcapp.core.annotation.records import Caption, CaptionedVideo, normalize_whitespace
from dvcapp.core.quality.matching import match_pairs, overlapping_pairs
from dvcapp.core.splits import canonical_split
from dvcapp.core.time import Span

TimedText = tuple[Span, str]
_Pair = tuple[TimedText, TimedText]  # an event before and after a change


@dataclass(frozen=True)
class Difference:
    """One change to a video or an event. The field names are the keys of `dvcapp diff --json`."""

    kind: str  # such as "video added", "split changed" or "retimed and reworded"
    video: str
    before: str = ""
    after: str = ""


@dataclass
class _VideoContents:
    """The parts of a video that are compared."""

    splits: str = ""
    events_by_track: defaultdict[str, Counter[TimedText]] = field(
        default_factory=lambda: defaultdict(Counter)
    )


def diff_datasets(old: Sequence[CaptionedVideo], new: Sequence[CaptionedVideo]) -> list[Difference]:
    """Return what changed from one version to the next, in the order of the videos' names.

    The order of captions, their spacing, and time below a millisecond are ignored.
    """
    old_videos = _contents_by_name(old)
    new_videos = _contents_by_name(new)
    differences = []
    for name in sorted(old_videos.keys() | new_videos.keys()):
        before = old_videos.get(name, _VideoContents())
        after = new_videos.get(name, _VideoContents())
        if name not in old_videos:
            differences.append(Difference("video added", name))
        elif name not in new_videos:
            differences.append(Difference("video removed", name))
        elif before.splits != after.splits:
            differences.append(Difference("split changed", name, before.splits, after.splits))
        for track in sorted({*before.events_by_track, *after.events_by_track}):
            old_events, new_events = before.events_by_track[track], after.events_by_track[track]
            only_old = sorted((old_events - new_events).elements())
            only_new = sorted((new_events - old_events).elements())
            differences += _diff_events(name, only_old, only_new)
    return differences


def _contents_by_name(videos: Sequence[CaptionedVideo]) -> dict[str, _VideoContents]:
    """Index the videos by name. If a name occurs several times, its events are pooled."""
    contents_by_name: dict[str, _VideoContents] = {}
    for video in videos:
        contents = contents_by_name.setdefault(video.name, _VideoContents())
        contents.splits = "+".join(canonical_split(split) for split in video.splits)
        for caption in video.captions:
            contents.events_by_track[caption.track][caption.span.rounded, _text_of(caption)] += 1
    return contents_by_name


def _text_of(caption: Caption) -> str:
    """Return the caption with its track and fields, so that a changed field counts as rewording."""
    fields = dict(sorted(caption.fields.items()))
    return normalize_whitespace(describe_content(caption.text, caption.track, fields))


def _diff_events(
    video_name: str, only_old: list[TimedText], only_new: list[TimedText]
) -> Iterator[Difference]:
    """Yield the changed events, then the removed ones, and then the added ones.

    An old and a new event are the same event if they have the same caption, or about the same span.
    """
    pairs = _pairs_by_text(only_old, only_new)
    pairs += _pairs_by_time(*_unpaired(only_old, only_new, pairs))
    removed, added = _unpaired(only_old, only_new, pairs)
    for old, new in sorted(pairs):
        yield Difference(_kind_of_change(old, new), video_name, _describe(old), _describe(new))
    for old in removed:
        yield Difference("removed", video_name, before=_describe(old))
    for new in added:
        yield Difference("added", video_name, after=_describe(new))


def _unpaired(
    old_events: list[TimedText], new_events: list[TimedText], pairs: Sequence[_Pair]
) -> tuple[list[TimedText], list[TimedText]]:
    old_left = Counter(old_events) - Counter(old for old, _ in pairs)
    new_left = Counter(new_events) - Counter(new for _, new in pairs)
    return list(old_left.elements()), list(new_left.elements())


def _pairs_by_text(old_events: list[TimedText], new_events: list[TimedText]) -> list[_Pair]:
    """Return the pairs with the same caption."""
    new_spans_by_text = _spans_by_text(new_events)
    return [
        ((old_span, text), (new_span, text))
        for text, old_spans in _spans_by_text(old_events).items()
        for old_span, new_span in _nearest_spans(old_spans, new_spans_by_text[text])
    ]


def _spans_by_text(events: list[TimedText]) -> defaultdict[str, list[Span]]:
    spans = defaultdict(list)
    for span, text in events:
        spans[text].append(span)
    return spans


def _nearest_spans(old_spans: list[Span], new_spans: list[Span]) -> Iterator[tuple[Span, Span]]:
    """Give each old span in turn the free new one with the best tIoU, or else the first."""
    overlapping = defaultdict(list)
    for old_index, new_index in sorted(overlapping_pairs(old_spans, new_spans)):
        overlapping[old_index].append(new_index)
    taken: set[int] = set()
    first_free = 0
    for old_index, old in enumerate(old_spans[: len(new_spans)]):
        while first_free in taken:
            first_free += 1
        ious = {
            index: old.iou(new_spans[index])
            for index in overlapping[old_index]
            if index not in taken
        }
        best = max(ious, key=ious.__getitem__, default=first_free)
        taken.add(best)
        yield old, new_spans[best]


def _pairs_by_time(old_events: list[TimedText], new_events: list[TimedText]) -> list[_Pair]:
    """Return the pairs whose spans match."""
    matches = match_pairs([span for span, _ in old_events], [span for span, _ in new_events])
    return [(old_events[old_index], new_events[new_index]) for old_index, new_index in matches]


def _kind_of_change(old: TimedText, new: TimedText) -> str:
    old_span, old_text = old
    new_span, new_text = new
    changes = []
    if old_span != new_span:
        changes.append("retimed")
    if old_text != new_text:
        changes.append("reworded")
    return " and ".join(changes)


def _describe(event: TimedText) -> str:
    span, text = event
    return f"{span} {text}"

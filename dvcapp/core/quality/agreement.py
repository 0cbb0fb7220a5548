"""How far two annotators agree, on boundaries and on wording."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality import matching
from dvcapp.core.time import Span, to_seconds

AGREEMENT_THRESHOLDS = 0.3, 0.5, 0.7, 0.9
EventListPair = tuple[list[Event], list[Event]]


@dataclass(frozen=True)
class Agreement:
    """What is given twice is for each of `names` in turn. A mean of nothing is None."""

    names: tuple[str, str]
    videos: int  # that both have worked on
    same_count: int  # videos
    untouched: int  # drafts that both accepted unchanged, which nothing below counts
    events: tuple[int, ...]
    best_iou: tuple[float | None, ...]
    reaching: tuple[dict[float, float | None], ...]
    matched: int
    unmatched: tuple[int, ...]
    boundary_gap: float | None  # seconds
    same_words: float | None
    word_f1: float | None


def pairwise_agreement(works: Iterable[VideoAnnotations]) -> list[Agreement]:
    """Return one for each two people who have worked on the same video."""
    shared = defaultdict(list)
    for work in works:
        for first, second in combinations(work.independent_annotators, 2):
            shared[first, second].append((work.labels(first), work.labels(second)))
    return [_agreement(names, shared[names]) for names in sorted(shared)]


def _agreement(names: tuple[str, str], videos: Sequence[EventListPair]) -> Agreement:
    own = [_without_untouched(lanes) for lanes in videos]
    best = [
        [
            max((_iou(e.span, o.span) for o in lanes[1 - side]), default=0)
            for lanes in own
            for e in lanes[side]
        ]
        for side in (0, 1)
    ]
    partners = [
        (first[a], second[b])
        for first, second in own
        for a, b in matching.match_pairs([e.span for e in first], [e.span for e in second])
    ]
    gaps_us = [
        abs(a.span.start_us - b.span.start_us) + abs(a.span.end_us - b.span.end_us)
        for a, b in partners
    ]
    return Agreement(
        names,
        videos=len(videos),
        same_count=sum(len(first) == len(second) for first, second in videos),
        untouched=sum(len(first) for first, _ in videos) - len(best[0]),
        events=tuple(map(len, best)),
        best_iou=tuple(map(_mean, best)),
        reaching=tuple(
            {t: _mean([iou >= t for iou in side]) for t in AGREEMENT_THRESHOLDS} for side in best
        ),
        matched=len(partners),
        unmatched=tuple(len(side) - len(partners) for side in best),
        boundary_gap=_mean([to_seconds(gap_us) / 2 for gap_us in gaps_us]),
        same_words=_mean([_words(a.text) == _words(b.text) for a, b in partners]),
        word_f1=_mean([word_f1(a.text, b.text) for a, b in partners]),
    )


def _without_untouched(lanes: EventListPair) -> EventListPair:
    """Two people who accept the same draft have not agreed independently."""
    first, second = (
        {e.draft.id for e in lane if e.draft and e.status is EventStatus.ACCEPTED} for lane in lanes
    )
    both = first & second
    first_left, second_left = (
        [
            e
            for e in lane
            if not (e.draft and e.draft.id in both and e.status is EventStatus.ACCEPTED)
        ]
        for lane in lanes
    )
    return first_left, second_left


def _iou(first: Span, second: Span) -> float:
    """In floating seconds, so that ties at a threshold fall as in a script run on the files."""
    (a, b), (c, d) = first.seconds, second.seconds
    return (shared := max(0, min(b, d) - max(a, c))) and shared / (max(b, d) - min(a, c))


def word_f1(first: str, second: str) -> float:
    one, other = Counter(_words(first)), Counter(_words(second))
    total = one.total() + other.total()
    return 2 * (one & other).total() / total if total else 1.0


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.casefold())


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def explain_agreement(found: Agreement) -> list[tuple[str, str, str]]:
    """Return each measure's name, its value and a sentence on what it means."""

    def each(values: Iterable[float | None], shape: str) -> str:
        return " and ".join("–" if value is None else format(value, shape) for value in values)

    first, second = found.names
    least = matching.MIN_MATCH_IOU
    return [
        (
            "Shared videos",
            f"{found.videos:,}",
            f"Those that both {first} and {second} have worked on.",
        ),
        (
            "Same number of events",
            f"{found.same_count:,} ({found.same_count / found.videos:.1%})",
            "Shared videos in which both have equally many.",
        ),
        (
            "Untouched drafts",
            f"{found.untouched:,}",
            (
                "Both accepted them unchanged. That is no independent agreement, so nothing "
                "below counts them."
            ),
        ),
        ("Events", each(found.events, ","), f"The others, of {first} and of {second}."),
        (
            "Boundaries: best tIoU",
            each(found.best_iou, ".3f"),
            (
                "The mean overlap of an event with its nearest among the other person's; 1 "
                "is the same span."
            ),
        ),
        *(
            (
                f"Boundaries: tIoU ≥ {t}",
                each((side[t] for side in found.reaching), ".1%"),
                (
                    "The share of events whose nearest overlaps this much. One event may "
                    "serve several."
                ),
            )
            for t in AGREEMENT_THRESHOLDS
        ),
        ("Matched", f"{found.matched:,}", f"One-to-one pairs with a tIoU of at least {least}."),
        ("Unmatched", each(found.unmatched, ","), "Events that are in no such pair."),
        (
            "Boundaries: gap in seconds",
            each([found.boundary_gap], ".2f"),
            "The mean distance between the starts, and between the ends, of a pair.",
        ),
        (
            "Wording: the same",
            each([found.same_words], ".1%"),
            "Pairs with the same words, apart from case and punctuation.",
        ),
        (
            "Wording: word F1",
            each([found.word_f1], ".3f"),
            "The mean share of words that a pair has in common; 1 is all.",
        ),
    ]

"""Inter-annotator agreement on the boundaries of events and on the wording of captions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from dvcapp.core.annotation.intervals import events_on_track
from dvcapp.core.annotation.records import DEFAULT_TRACK, Event, EventStatus
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Track
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.field_agreement import (
    FieldAgreement,
    explain_field_agreement,
    measure_fields,
)
from dvcapp.core.quality.matching import MIN_MATCH_IOU, match_pairs, overlapping_pairs
from dvcapp.core.text import split_words
from dvcapp.core.time import Span, to_seconds

AGREEMENT_THRESHOLDS = 0.3, 0.5, 0.7, 0.9
EventListPair = tuple[list[Event], list[Event]]  # two annotators' labels for one video


@dataclass(frozen=True)
class Agreement:
    """The agreement of two annotators on one track, over the videos that both have worked on.

    Each tuple has a value for each of `names`. A mean is None if there was nothing to average.
    The field names are the keys of `dvcapp agreement --json`.
    """

    names: tuple[str, str]
    videos: int
    same_count: int  # the videos in which both have the same number of events
    untouched: int  # the drafts that both accepted unchanged, which the fields below leave out
    events: tuple[int, ...]
    best_iou: tuple[float | None, ...]  # the mean of each event's best tIoU with the other's events
    reaching: tuple[dict[float, float | None], ...]  # the share of best tIoUs at each threshold
    matched: int  # one-to-one pairs of events, on which the three means below are measured
    unmatched: tuple[int, ...]
    boundary_gap: float | None  # in seconds
    same_words: float | None  # the share of pairs whose captions have the same words
    word_f1: float | None
    track: str = DEFAULT_TRACK
    fields: tuple[FieldAgreement, ...] = ()


def pairwise_agreement(videos: Iterable[VideoAnnotations]) -> list[Agreement]:
    """Return the agreement of every two annotators who have worked on the same video, by track."""
    labels_by_pair = defaultdict(list)
    schema = DEFAULT_SCHEMA
    for annotations in videos:
        schema = annotations.schema
        for first, second in combinations(annotations.independent_annotators, 2):
            labels = annotations.labels(first), annotations.labels(second)
            labels_by_pair[first, second].append(labels)
    agreements = []
    for names, pairs in sorted(labels_by_pair.items()):
        tracks = {event.track for first, second in pairs for event in (*first, *second)}
        for track in sorted(tracks or {DEFAULT_TRACK}):
            on_track = [
                (events_on_track(first, track), events_on_track(second, track))
                for first, second in pairs
            ]
            agreements.append(_measure_agreement(names, on_track, schema.track(track)))
    return agreements


def word_f1(first: str, second: str) -> float:
    """Return the F1 score of two captions as bags of words. Two empty captions score 1."""
    first_counts = Counter(split_words(first))
    second_counts = Counter(split_words(second))
    total = first_counts.total() + second_counts.total()
    if total == 0:
        return 1.0
    return 2 * (first_counts & second_counts).total() / total


def explain_agreement(agreement: Agreement) -> list[tuple[str, str, str]]:
    """Return a table row for each measure: its name, its value and what it means."""
    first, second = agreement.names
    threshold_rows = [
        (
            f"Boundaries: tIoU ≥ {threshold}",
            _format_values([shares[threshold] for shares in agreement.reaching], ".1%"),
            "The share of events whose best tIoU is at least this. Several events may have the "
            "same best match.",
        )
        for threshold in AGREEMENT_THRESHOLDS
    ]
    track_row = "Track", agreement.track, "The measures below concern only this track's events."
    return [
        *([track_row] if agreement.track else []),
        (
            "Shared videos",
            f"{agreement.videos:,}",
            f"The videos that both {first} and {second} have worked on.",
        ),
        (
            "Same number of events",
            f"{agreement.same_count:,} ({agreement.same_count / agreement.videos:.1%})",
            "The shared videos in which both annotators have the same number of events.",
        ),
        (
            "Untouched drafts",
            f"{agreement.untouched:,}",
            "The drafts that both accepted unchanged. That is not independent agreement, so the "
            "measures below leave them out.",
        ),
        (
            "Events",
            _format_values(agreement.events, ","),
            f"The remaining events of {first} and of {second}.",
        ),
        (
            "Boundaries: best tIoU",
            _format_values(agreement.best_iou, ".3f"),
            "The mean temporal IoU of an event with its best match among the other annotator's "
            "events. Identical spans score 1.",
        ),
        *threshold_rows,
        (
            "Matched",
            f"{agreement.matched:,}",
            f"The one-to-one pairs of events with a tIoU of at least {MIN_MATCH_IOU}.",
        ),
        (
            "Unmatched",
            _format_values(agreement.unmatched, ","),
            "The events that are not in a matched pair.",
        ),
        (
            "Boundaries: gap in seconds",
            _format_values([agreement.boundary_gap], ".2f"),
            "The mean distance between the starts of a matched pair, and between its ends.",
        ),
        (
            "Wording: the same",
            _format_values([agreement.same_words], ".1%"),
            "The share of matched pairs with the same words, ignoring case and punctuation.",
        ),
        (
            "Wording: word F1",
            _format_values([agreement.word_f1], ".3f"),
            "The mean share of words that a matched pair has in common. The same words score 1.",
        ),
        *map(explain_field_agreement, agreement.fields),
    ]


def _matched_events(first: Sequence[Event], second: Sequence[Event]) -> list[tuple[Event, Event]]:
    matches = match_pairs([event.span for event in first], [event.span for event in second])
    return [(first[first_index], second[second_index]) for first_index, second_index in matches]


def _measure_agreement(
    names: tuple[str, str], videos: Sequence[EventListPair], track: Track
) -> Agreement:
    untouched = 0
    first_ious: list[float] = []
    second_ious: list[float] = []
    pairs: list[tuple[Event, Event]] = []
    for all_first, all_second in videos:
        first, second = _without_untouched_drafts(all_first, all_second)
        untouched += len(all_first) - len(first)
        best_of_first, best_of_second = _best_ious(first, second)
        first_ious += best_of_first
        second_ious += best_of_second
        pairs += _matched_events(first, second)
    captioned = [(one, other) for one, other in pairs if one.text or other.text]
    # People fill in the fields of drafts that they accept, so here those drafts count too.
    all_pairs = [pair for labels in videos if track.fields for pair in _matched_events(*labels)]
    return Agreement(
        names=names,
        videos=len(videos),
        same_count=sum(len(first) == len(second) for first, second in videos),
        untouched=untouched,
        events=(len(first_ious), len(second_ious)),
        best_iou=(_mean(first_ious), _mean(second_ious)),
        reaching=(_shares_by_threshold(first_ious), _shares_by_threshold(second_ious)),
        matched=len(pairs),
        unmatched=(len(first_ious) - len(pairs), len(second_ious) - len(pairs)),
        boundary_gap=_mean([_boundary_gap_s(one.span, other.span) for one, other in pairs]),
        same_words=_mean([_have_same_words(one, other) for one, other in captioned]),
        word_f1=_mean([word_f1(one.text, other.text) for one, other in captioned]),
        track=track.name,
        fields=tuple(measure_fields(track, all_pairs)),
    )


def _without_untouched_drafts(first: list[Event], second: list[Event]) -> EventListPair:
    """Remove the drafts that both annotators accepted, since that is not independent agreement."""
    untouched_ids = set(map(_accepted_draft_id, first)) & set(map(_accepted_draft_id, second))
    untouched_ids.discard(None)
    return (
        [event for event in first if _accepted_draft_id(event) not in untouched_ids],
        [event for event in second if _accepted_draft_id(event) not in untouched_ids],
    )


def _accepted_draft_id(event: Event) -> str | None:
    if event.draft is not None and event.status is EventStatus.ACCEPTED:
        return event.draft.id
    return None


def _best_ious(first: Sequence[Event], second: Sequence[Event]) -> tuple[list[float], list[float]]:
    """Return each event's highest tIoU with any event of the other list, for both lists."""
    first_spans, first_positions = _distinct_spans(first)
    second_spans, second_positions = _distinct_spans(second)
    first_best = [0.0] * len(first_spans)
    second_best = [0.0] * len(second_spans)
    for first_index, second_index in overlapping_pairs(first_spans, second_spans):
        iou = _exported_iou(first_spans[first_index], second_spans[second_index])
        first_best[first_index] = max(first_best[first_index], iou)
        second_best[second_index] = max(second_best[second_index], iou)
    return (
        [first_best[position] for position in first_positions],
        [second_best[position] for position in second_positions],
    )


def _distinct_spans(events: Sequence[Event]) -> tuple[list[Span], list[int]]:
    """Return the events' exported spans without repeats, and the position of each event's."""
    positions: dict[Span, int] = {}
    of_events = [positions.setdefault(event.span.rounded, len(positions)) for event in events]
    return list(positions), of_events


def _exported_iou(first: Span, second: Span) -> float:
    """Return the tIoU, computed in floating-point seconds as they are exported.

    A tie at a threshold then falls the same way as in a script that reads the exported files.
    """
    first_start, first_end = first.seconds
    second_start, second_end = second.seconds
    intersection = min(first_end, second_end) - max(first_start, second_start)
    if intersection <= 0:
        return 0.0
    return intersection / (max(first_end, second_end) - min(first_start, second_start))


def _shares_by_threshold(ious: Sequence[float]) -> dict[float, float | None]:
    return {
        threshold: _mean([iou >= threshold for iou in ious]) for threshold in AGREEMENT_THRESHOLDS
    }


def _boundary_gap_s(first: Span, second: Span) -> float:
    """Return the mean of the distance between the starts and the distance between the ends."""
    total_us = abs(first.start_us - second.start_us) + abs(first.end_us - second.end_us)
    return to_seconds(total_us) / 2


def _have_same_words(first: Event, second: Event) -> bool:
    return split_words(first.text) == split_words(second.text)


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _format_values(values: Iterable[float | None], format_spec: str) -> str:
    return " and ".join("–" if value is None else format(value, format_spec) for value in values)

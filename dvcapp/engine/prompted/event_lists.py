"""Read the list of events that a model has written, and check its times against the video."""

import json
import re

from dvcapp.core.time import SECOND_US, Span, to_us

MIN_EVENT_US = SECOND_US // 2
_MAX_OVERSHOOT_US = 2 * SECOND_US  # a model sees no frame at the very start or end, so it guesses
_MIN_COVERED_SHARE = 0.25  # less means another unit, such as fractions of the video

_FLAT_OBJECT = re.compile(r"\{[^{}]*\}")
_TIME = r"(?:\d{1,2}:){0,2}\d{1,6}(?:\.\d{1,9})?"
_TIME_VALUE = re.compile(rf"<?({_TIME}) ?(?:s|secs?|seconds?)?>?")
_TIME_RANGE = re.compile(rf"(?<![\d.:])({_TIME}) ?(?:s|secs?|seconds?)?>? ?(?:-|–|to) ?<?({_TIME})")
_KEY_PAIRS = ("start", "end"), ("start_time", "end_time"), ("start_seconds", "end_seconds")


def checked_events(answer: str, window: Span) -> list[Span]:
    """Return the events in a model's answer about `window`, in order and without overlaps.

    Events that are reversed, very short or outside the window are left out. The result is empty if
    most are like that or the rest cover little, because the model has then misread the times.
    """
    listed = _listed_spans(answer)
    usable = [span for span in listed if _is_plausible(span, window)]
    if 2 * len(usable) <= len(listed):
        return []
    events: list[Span] = []
    reached_us = window.start_us
    for span in sorted(usable):
        event = Span(max(span.start_us, reached_us), min(span.end_us, window.end_us))
        if event.length_us >= MIN_EVENT_US:
            events.append(event)
            reached_us = event.end_us
    if sum(event.length_us for event in events) < _MIN_COVERED_SHARE * window.length_us:
        return []
    return events


def _is_plausible(span: Span, window: Span) -> bool:
    return (
        span.length_us >= MIN_EVENT_US
        and span.start_us >= window.start_us - _MAX_OVERSHOOT_US
        and span.end_us <= window.end_us + _MAX_OVERSHOOT_US
    )


def _listed_spans(answer: str) -> list[Span]:
    """Return the spans of the JSON objects in an answer or, without any, of its time ranges.

    Not every server enforces a schema, so the JSON may be in a code block or amid prose.
    """
    pairs = []
    for text in _FLAT_OBJECT.findall(answer):
        try:
            event = json.loads(text)
        except (ValueError, RecursionError):
            continue
        pairs += [
            (event[start], event[end]) for start, end in _KEY_PAIRS if {start, end} <= {*event}
        ]
    if not pairs:
        pairs = _TIME_RANGE.findall(answer)
    return [_to_span(start, end) for start, end in pairs]


def _to_span(start: object, end: object) -> Span:
    """Return the span between two times in seconds or as M:SS. It is empty if either is not."""
    start_us, end_us = _time_us(start), _time_us(end)
    if start_us is None or end_us is None:
        return Span(0, 0)
    return Span(start_us, end_us)


def _time_us(value: object) -> int | None:
    text = f"{value:.3f}" if isinstance(value, float) else str(value).strip()
    match = _TIME_VALUE.fullmatch(text)
    if match is None:
        return None
    seconds = 0.0
    for part in match[1].split(":"):
        seconds = 60 * seconds + float(part)
    return to_us(seconds)

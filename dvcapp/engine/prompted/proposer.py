"""Let the captioning model propose a video's events. Any `AnsweringCaptioner` can do that."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import SECOND_US, Span
from dvcapp.engine.captioners.base import Question
from dvcapp.engine.prompted.event_lists import MIN_EVENT_US, checked_events
from dvcapp.engine.proposers.change_points import ChangePointProposer
from dvcapp.media.cuts import nearest_cut
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo

_MAX_WINDOW_US = 60 * SECOND_US
_MAX_FRAMES = 20  # per window; a shorter one gets a frame a second
_MIN_FRAMES = 4
_MAX_SNAP_DISTANCE_US = SECOND_US  # from a boundary to the shot cut that it moves to

_PROMPT = (
    "These frames show a video from {start:.1f} to {end:.1f} seconds, and each follows its time. "
    "Divide that stretch into its events, in order and without overlaps. {granularity} Reply with "
    'JSON alone, in the form {{"events": [{{"start": SECONDS, "end": SECONDS}}]}}, '
    "with all times from {start:.1f} to {end:.1f}."
)
_GRANULARITIES = {
    -2: "Give as few events as you can: a new one starts only with a wholly new activity.",
    -1: "Give few, long events: a new one starts only when the activity or the place changes.",
    0: "A new event starts when the action or the scene changes.",
    1: "Give many, short events: a new one starts with each step of an action.",
    2: "Give as many events as you can tell apart: a new one starts with each movement.",
}


def _object_schema(properties: dict[str, object]) -> dict[str, object]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


_EVENT_SCHEMA = _object_schema({"start": {"type": "number"}, "end": {"type": "number"}})
_ANSWER_SCHEMA = _object_schema({"events": {"type": "array", "items": _EVENT_SCHEMA}})

# Returns a model's answer to each question about a video.
AnswerFunction = Callable[[Sequence[Question], MediaInfo, ProgressReporter], Sequence[str]]


class PromptedProposer:
    """Asks the model for the events of up to a minute at a time, and checks the times it gives.

    The change-point proposer runs first. Its boundaries are where a long video is divided, so that
    no event is cut in two, and its events stand in wherever the model's answer is unusable.
    """

    def __init__(self, answer: AnswerFunction, change_points: ChangePointProposer) -> None:
        self._answer = answer
        self._change_points = change_points

    def provenance(self, granularity: int) -> object:
        return {
            "prompt": _PROMPT.replace("{granularity}", _granularity_text(granularity)),
            "change_points": self._change_points.provenance(granularity),
        }

    def propose(
        self, media: MediaInfo, granularity: int, reporter: ProgressReporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        local_events, boundary_scores = self._change_points.propose(media, granularity, reporter)
        windows = divide_into_windows(local_events, media.duration_us)
        questions = [_question(window, granularity) for window in windows]
        answers = self._answer(questions, media, reporter)

        events: list[Span] = []
        failed_windows = []
        with FrameReader(media) as reader:
            for done, (window, answer) in enumerate(zip(windows, answers, strict=True)):
                reporter.progress("Checking the model's events", done, len(windows))
                proposed = checked_events(answer, window)
                if proposed:
                    events += _snap_to_cuts(proposed, window, reader)
                else:
                    events += _parts_within(local_events, window)
                    failed_windows.append(window)
        if failed_windows:
            where = str(failed_windows[0])
            if len(failed_windows) > 1:
                where += f" and {len(failed_windows) - 1} more of {len(windows)} stretches"
            reporter.notice(
                f"{media.path.name}: the model gave no usable times for {where}, so the events "
                "there come from change points in the video."
            )
        return events, boundary_scores


def divide_into_windows(events: Sequence[Span], duration_us: int) -> list[Span]:
    """Divide a video into windows that end, where they can, at the end of one of the events."""
    ends_us = sorted({event.end_us for event in events})
    edges_us = [0]
    while duration_us - edges_us[-1] > _MAX_WINDOW_US:
        # Aiming at equal parts of the rest leaves no short window at the end.
        rest_us = duration_us - edges_us[-1]
        ideal_us = edges_us[-1] + rest_us // math.ceil(rest_us / _MAX_WINDOW_US)
        in_reach_us = [end_us for end_us in ends_us if 0 < end_us - edges_us[-1] <= _MAX_WINDOW_US]
        edges_us.append(_nearest(in_reach_us, ideal_us) if in_reach_us else ideal_us)
    return [Span(start_us, end_us) for start_us, end_us in pairwise([*edges_us, duration_us])]


def _nearest(times_us: Sequence[int], target_us: int) -> int:
    return min(times_us, key=lambda time_us: abs(time_us - target_us))


def _granularity_text(granularity: int) -> str:
    return _GRANULARITIES[max(min(_GRANULARITIES), min(granularity, max(_GRANULARITIES)))]


def _question(window: Span, granularity: int) -> Question:
    start, end = window.seconds
    instruction = _PROMPT.format(start=start, end=end, granularity=_granularity_text(granularity))
    frame_count = max(_MIN_FRAMES, min(window.length_us // SECOND_US, _MAX_FRAMES))
    return Question(window, frame_count, instruction, _ANSWER_SCHEMA)


def _parts_within(events: Sequence[Span], window: Span) -> list[Span]:
    return [
        Span(max(event.start_us, window.start_us), min(event.end_us, window.end_us))
        for event in events
        if event.overlap_us(window) > 0
    ]


def _snap_to_cuts(events: Sequence[Span], window: Span, reader: FrameReader) -> list[Span]:
    """Move each boundary to a shot cut or an end of the window, if one is near.

    The model sees only a frame every few seconds, so it cannot know their exact times.
    """
    boundaries_us = sorted({time_us for e in events for time_us in (e.start_us, e.end_us)})
    snapped_us = {}
    for time_us in boundaries_us:
        if time_us - window.start_us < MIN_EVENT_US:
            snapped_us[time_us] = window.start_us
        elif window.end_us - time_us < MIN_EVENT_US:
            snapped_us[time_us] = window.end_us
        else:
            cut_us = nearest_cut(reader, time_us, _MAX_SNAP_DISTANCE_US)
            if cut_us is None or not window.contains(cut_us):
                cut_us = time_us
            snapped_us[time_us] = cut_us
    snapped = [Span(snapped_us[event.start_us], snapped_us[event.end_us]) for event in events]
    # Both ends of a short event can move to the same cut. The model's own times are then kept.
    is_intact = all(event.length_us >= MIN_EVENT_US for event in snapped)
    is_ordered = all(earlier.end_us <= later.start_us for earlier, later in pairwise(snapped))
    return snapped if is_intact and is_ordered else list(events)

"""QVHighlights' JSON Lines: a query on each line, with the windows of a video that it describes.

Each window becomes an event. The video keeps its whole id, such as "abc_60.0_210.0", because the
windows count from the start of that excerpt.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.core.time import to_ms
from dvcapp.formats import video_map
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import REVIEW_PROPERTIES, Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.training.examples import GROUNDING_OMISSIONS, grounding_videos
from dvcapp.formats.values import as_dict, as_list


def detect(context: ParseContext) -> bool:
    """Also claim the test split, so that the reader can say that it has no windows."""
    if not context.looks_like_json:
        return False
    first = as_dict(jsonl.first_value(context))
    if "relevant_windows" in first:
        return True
    return {"qid", "query", "vid"} <= first.keys() and not first.keys() & {"start", "timestamp"}


def read(context: ParseContext) -> None:
    for line, value in jsonl.values_with_lines(context):
        with context.skip_on_error(line):
            row = as_dict(value)
            windows = as_list(row.get("relevant_windows"))
            if not windows:
                raise ValueError('it has no "relevant_windows"')
            video = context.video(row.get("vid"))
            video_map.read_metadata(context, video, row, line)
            events = [(window, row.get("query")) for window in windows]
            video_map.read_events(context, video, events, line)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> Iterator[str]:
    """Write each sentence of a video as one query. There are no saliency scores to write."""
    videos = grounding_videos(videos, context)
    video_map.warn_of_unknown_durations(videos, context)
    queries = (query for video in videos for query in _queries(video))
    return (jsonl.dump_line({"qid": qid, **query}) for qid, query in enumerate(queries, start=1))


def _queries(video: CaptionedVideo) -> Iterator[dict[str, object]]:
    windows_by_sentence = defaultdict(list)
    for caption in video.captions:
        windows_by_sentence[caption.text].append(caption.span.seconds)
    duration = to_ms(video.extent_us) / 1000
    for sentence, windows in windows_by_sentence.items():
        yield {
            "query": sentence,
            "duration": duration,
            "vid": video.name,
            "relevant_windows": windows,
        }


FORMAT = Format(
    title="QVHighlights",
    suffixes=(".jsonl",),
    detect=detect,
    priority=55,
    read=read,
    write=write,
    omits=(*REVIEW_PROPERTIES, "splits", "categories", *GROUNDING_OMISSIONS),
)

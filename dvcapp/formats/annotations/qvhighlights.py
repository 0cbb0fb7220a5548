"""QVHighlights' JSON Lines: a query on each line, with the windows of a video that it describes.

Each window becomes an event. The video keeps its whole id, such as "abc_60.0_210.0", because the
windows count from the start of that excerpt.
"""

from dvcapp.formats import video_map
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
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


FORMAT = Format(title="QVHighlights", suffixes=(".jsonl",), detect=detect, priority=55, read=read)

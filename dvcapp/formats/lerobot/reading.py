"""Read a LeRobot dataset's episodes as videos, and their subtasks as events."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from dvcapp.core.annotation.records import Caption
from dvcapp.core.time import Span, to_us
from dvcapp.formats.context import ParseContext
from dvcapp.formats.lerobot import tables
from dvcapp.formats.lerobot.layout import INFO_PATH, DatasetLayout, is_dataset


def read_dataset(context: ParseContext) -> None:
    """Read the dataset whose `info.json` the context holds."""
    root = context.path.absolute().parent.parent
    if not is_dataset(root):
        cause = f"it is not the {INFO_PATH} of a LeRobot dataset"
        raise context.error(cause, "Choose the dataset's folder.")
    layout = DatasetLayout.load(root)
    camera = layout.choose_camera(context.options.camera)
    if context.options.camera is None and len(layout.cameras) > 1:
        context.warn(
            f'Its episodes are shown from the camera "{camera}". '
            f"Choose with --camera among: {', '.join(layout.cameras)}."
        )
    read_rows = lru_cache(maxsize=1)(partial(tables.read_language_rows, layout))
    missing_count = 0
    for episode in tables.read_episodes(layout, camera):
        video = context.video(episode.excerpt.name)
        video.duration_us = episode.excerpt.span.length_us
        video.path = episode.video_path
        category = "; ".join(episode.tasks)
        split = layout.split_of(episode.index)
        context.set_metadata(video, 1, duration=None, split=split, category=category)
        rows = read_rows(episode.data_file).get(episode.index, ())
        with context.skip_on_error(1, f"the subtasks of {video.name}"):
            video.captions += list(_subtasks(rows, video.duration_us))
        if not episode.video_file.is_file():
            missing_count += 1
    if missing_count:
        context.warn(f"Episodes whose video file is missing: {missing_count:,}.")


def _subtasks(rows: Sequence[tables.LanguageRow], duration_us: int) -> Iterator[Caption]:
    """Yield the subtasks, each of which lasts until the next one or the episode's end."""
    subtasks = [(_start_us(row), row.get("content")) for row in rows if tables.is_subtask(row)]
    boundaries_us = sorted({start_us for start_us, _ in subtasks})
    ends_us = dict(zip(boundaries_us, [*boundaries_us[1:], duration_us], strict=False))
    for start_us, text in sorted(subtasks, key=lambda subtask: subtask[0]):
        if text:
            yield Caption(Span(start_us, ends_us[start_us]), str(text))


def _start_us(row: tables.LanguageRow) -> int:
    timestamp = row.get("timestamp")
    if not isinstance(timestamp, int | float) or not 0 <= timestamp < math.inf:
        raise ValueError(f"{timestamp} is not a time")
    return to_us(timestamp)

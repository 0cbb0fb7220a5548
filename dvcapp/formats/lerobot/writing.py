"""Copy a LeRobot dataset, and write the reviewed subtasks into the copy's frame tables."""

import json
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    Caption,
    CaptionedVideo,
    EventStatus,
    normalize_whitespace,
)
from dvcapp.core.excerpts import Excerpt, excerpt_of
from dvcapp.core.time import SECOND_US, to_seconds
from dvcapp.formats import fields
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import DeferredFile, NamedFiles, WriteContext
from dvcapp.formats.lerobot import tables
from dvcapp.formats.lerobot.layout import INFO_PATH, DatasetLayout, find_root

_EVENTS_COLUMN = "language_events"
_ALL_EVENTS_PATH = "meta/dvcapp_events.jsonl"  # holds what LeRobot has no place for
_LANGUAGE_FEATURE = {"dtype": "language", "shape": [1], "names": None}
_COPIED_FOLDERS = ("meta", "data", "videos", "images")
_COPIED_FILE_PREFIXES = ("README", "LICENSE", "LICENCE", ".gitattributes")
_SUBTASK_TRACKS = ("subtask", "subtasks")
_TEXT_FIELDS = [(name, pa.string()) for name in ("role", "content", "style")]
_LAST_FIELDS = [("camera", pa.string()), ("tool_calls", pa.list_(pa.string()))]
_PERSISTENT_TYPE = pa.list_(pa.struct([*_TEXT_FIELDS, ("timestamp", pa.float32()), *_LAST_FIELDS]))
_EVENTS_TYPE = pa.list_(pa.struct([*_TEXT_FIELDS, *_LAST_FIELDS]))
_COUNT_WARNINGS = {
    "not_episodes": "Videos left out because they are not episodes of the dataset: {:,}.",
    "unreviewed": "Episodes without selected events, which keep the subtasks that they had: {:,}.",
    "gaps": "Subtasks that now last longer, since LeRobot ends each only at the next: {:,}.",
    "overlaps": "Subtasks that now end sooner, since LeRobot ends each at the next: {:,}.",
    "same_frame": "Subtasks left out because a shorter one starts on the same frame: {:,}.",
    "outside": "Subtasks left out because they hold no frame of their episode: {:,}.",
    "extras": f"Events whose track or fields only {_ALL_EVENTS_PATH} holds: {{:,}}.",
}


def write_copy(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    layout = DatasetLayout.load(_source_root(videos, context))
    counts: Counter[str] = Counter()
    episodes = [each for camera in layout.cameras for each in tables.read_episodes(layout, camera)]
    videos_by_index = _match_episodes(videos, episodes, context, counts)
    counts["unreviewed"] = len({episode.index for episode in episodes} - videos_by_index.keys())
    track = _subtask_track(videos)
    frame_us = SECOND_US / layout.info["fps"]
    subtasks = {
        index: _subtasks_in_order(video, track, frame_us, counts)
        for index, video in videos_by_index.items()
    }
    for key, template in _COUNT_WARNINGS.items():
        if counts[key]:
            context.warn(template.format(counts[key]))
    context.report_rows(sum(map(len, subtasks.values())), "subtask")

    def relative(path: Path) -> str:
        return path.relative_to(layout.root).as_posix()

    # A video that an episode names must be there, wherever the dataset's template puts it.
    copied = {*_files_to_copy(layout.root), *(episode.video_file for episode in episodes)}
    files: dict[str, str | DeferredFile] = {}
    for path in sorted(copied):
        if not path.is_file():
            raise context.error(f"the dataset lacks {path}", "Download the whole dataset first.")
        files[relative(path)] = partial(_copy_file, path)
    for path in sorted({episode.data_file for episode in episodes}):
        files[relative(path)] = partial(_write_frames, layout, path, subtasks)
    files.pop(tables.LEGACY_SUBTASKS_PATH, None)
    files[INFO_PATH] = _info_with_language(layout)
    files[_ALL_EVENTS_PATH] = _all_events(videos_by_index)
    return files


def _source_root(videos: Sequence[CaptionedVideo], context: WriteContext) -> Path:
    """Return the folder of the one dataset that the videos are episodes of."""
    paths = [video.path for video in videos if video.path and excerpt_of(video.path)]
    if not paths:
        cause = "none of the selected events is in an episode of a LeRobot dataset"
        remedy = "Open or import a dataset's folder, and review its subtasks. This writes a copy."
        raise context.error(cause, remedy)
    roots = {find_root(path) for path in {path.parent: path for path in paths}.values()}
    found = sorted(root for root in roots if root is not None)
    if None in roots:
        cause = "the dataset that the episodes came from is no longer there"
        raise context.error(cause, "Find it with `dvcapp relink`.")
    if len(found) > 1:
        cause = f"the episodes are of several datasets, such as {found[0]} and {found[1]}"
        raise context.error(cause, "Give each a split with `dvcapp split`, and export by --split.")
    return found[0]


def _match_episodes(
    videos: Sequence[CaptionedVideo],
    episodes: Sequence[tables.Episode],
    context: WriteContext,
    counts: Counter[str],
) -> dict[int, CaptionedVideo]:
    indices: dict[Excerpt, int] = {episode.excerpt: episode.index for episode in episodes}
    videos_by_index = {}
    for video in videos:
        excerpt = excerpt_of(video.path) if video.path else None
        if excerpt is None:
            counts["not_episodes"] += 1
        elif excerpt in indices:
            videos_by_index[indices[excerpt]] = video
        else:
            cause = f'the dataset has changed, and no longer has "{video.name}" at the same times'
            raise context.error(cause, "Restore the dataset that was reviewed.")
    return videos_by_index


def _subtask_track(videos: Sequence[CaptionedVideo]) -> str:
    """Return the track that is named after subtasks, or else the default track."""
    tracks = {caption.track for video in videos for caption in video.captions}
    named = (track for track in sorted(tracks) if track.casefold() in _SUBTASK_TRACKS)
    return next(named, DEFAULT_TRACK)


def _kept_captions(video: CaptionedVideo) -> list[Caption]:
    return [each for each in video.captions if each.status is not EventStatus.REJECTED]


def _subtasks_in_order(
    video: CaptionedVideo, track: str, frame_us: float, counts: Counter[str]
) -> list[Caption]:
    """Return an episode's subtasks, one for each frame on which any starts."""
    by_frame: dict[int, Caption] = {}
    last_frame = round(video.duration_us / frame_us) - 1
    for caption in sorted(_kept_captions(video), key=lambda each: each.span.length_us):
        is_subtask = caption.track == track and bool(caption.text.strip())
        if not is_subtask or caption.fields:
            counts["extras"] += 1
        if not is_subtask:
            continue
        frame = min(round(caption.span.start_us / frame_us), last_frame)
        if caption.span.length_us <= 0 or caption.span.start_us >= video.duration_us:
            counts["outside"] += 1
        elif by_frame.setdefault(frame, caption) is not caption:
            counts["same_frame"] += 1
    frames = sorted(by_frame)
    for frame, next_frame in pairwise([*frames, last_frame + 1]):
        end_frame = min(round(by_frame[frame].span.end_us / frame_us), last_frame + 1)
        if end_frame != next_frame:
            counts["gaps" if end_frame < next_frame else "overlaps"] += 1
    return [by_frame[frame] for frame in frames]


def _files_to_copy(root: Path) -> list[Path]:
    """Return the dataset's own files, and not the project or anything else that lies among them."""
    files = [path for path in root.iterdir() if path.name.startswith(_COPIED_FILE_PREFIXES)]
    for folder in _COPIED_FOLDERS:
        files += (root / folder).rglob("[!.]*")
    return [path for path in files if path.is_file() and ".dvcproj" not in path.name]


def _copy_file(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)


def _write_frames(
    layout: DatasetLayout, source: Path, subtasks: Mapping[int, Sequence[Caption]], target: Path
) -> None:
    """Write a data file with the language columns, and a row group for each episode."""
    old_rows = tables.read_language_rows(layout, source)
    with tables.reading_table(source):
        table = pq.ParquetFile(source).read(_kept_columns(source))
        indices = table["episode_index"].to_numpy()
        timestamps = table["timestamp"].to_numpy()
    # The metadata describes the old columns. LeRobot takes the types from info.json.
    table = table.replace_schema_metadata()
    if _EVENTS_COLUMN not in table.column_names:
        no_events = pa.repeat(pa.scalar([], _EVENTS_TYPE), len(table))
        table = table.append_column(_EVENTS_COLUMN, no_events)
    position = table.column_names.index(_EVENTS_COLUMN)
    column = pa.field(tables.PERSISTENT_COLUMN, _PERSISTENT_TYPE)
    with pq.ParquetWriter(target, table.schema.insert(position, column)) as writer:
        for start, stop in tables.equal_runs(indices):
            index = int(indices[start])
            rows = _merged_rows(
                old_rows.get(index, ()), subtasks.get(index), timestamps[start:stop]
            )
            repeated = pa.repeat(pa.scalar(rows, _PERSISTENT_TYPE), stop - start)
            writer.write_table(table[start:stop].add_column(position, column, repeated))


def _kept_columns(source: Path) -> list[str]:
    replaced = (tables.PERSISTENT_COLUMN, tables.LEGACY_COLUMN)
    return [name for name in pq.read_schema(source).names if name not in replaced]


def _merged_rows(
    old_rows: Sequence[tables.LanguageRow],
    subtasks: Sequence[Caption] | None,
    timestamps: "np.ndarray[Any, Any]",
) -> list[tables.LanguageRow]:
    """Return an episode's language with its subtasks replaced, unless they are None."""
    rows = [
        {**row, "tool_calls": _as_json_texts(row.get("tool_calls"))}
        for row in old_rows
        if not tables.is_subtask(row) or (subtasks is None and row.get("content"))
    ]
    for caption in subtasks or ():
        nearest = np.abs(timestamps - to_seconds(caption.span.start_us)).argmin()
        text = normalize_whitespace(caption.text)
        rows.append(tables.subtask_row(text, float(timestamps[nearest])))
    return sorted(rows, key=lambda row: (row.get("timestamp") or 0, row.get("style") or ""))


def _as_json_texts(calls: Sequence[object] | None) -> list[str] | None:
    if calls is None:
        return None
    return [call if isinstance(call, str) else json.dumps(call) for call in calls]


def _info_with_language(layout: DatasetLayout) -> str:
    features = {key: each for key, each in layout.features.items() if key != tables.LEGACY_COLUMN}
    for column in (tables.PERSISTENT_COLUMN, _EVENTS_COLUMN):
        features.setdefault(column, _LANGUAGE_FEATURE)
    return f"{json.dumps({**layout.info, 'features': features}, indent=4)}\n"


def _all_events(videos_by_index: Mapping[int, CaptionedVideo]) -> str:
    records = (
        {"episode_index": index, **fields.caption_record(video, caption)}
        for index, video in sorted(videos_by_index.items())
        for caption in _kept_captions(video)
    )
    return jsonl.dump_lines(
        {key: value for key, value in record.items() if value is not None} for record in records
    )

"""A clip and a text file for each event, for trainers of video generation.

diffusion-pipe reads the pairs, LTX-Video's trainer reads `dataset.json`, and finetrainers and
`datasets` read `metadata.jsonl`. With several splits, each has a folder of its own.
"""

from collections.abc import Sequence
from functools import partial

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import DeferredFile, Format, NamedFiles, WriteContext
from dvcapp.formats.training import examples, readme
from dvcapp.formats.training.metadata import EventMetadata

_DESCRIPTION = """\
Each `NAME.mp4` is one event, and `NAME.txt` is its caption. Point diffusion-pipe or finetrainers at
the folder that holds them, and LTX-Video's trainer at the `dataset.json` in it. `metadata.jsonl`
makes that folder a `videofolder` for `datasets`.
"""

_Row = tuple[str, CaptionedVideo, Caption]  # with the name of the clip


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    videos_by_split = examples.named_videos_by_split(videos, context)
    metadata = EventMetadata(videos)
    files: dict[str, str | DeferredFile] = {}
    data_files = {}
    row_count = 0
    for split, members in videos_by_split.items():
        folder = f"{split}/" if len(videos_by_split) > 1 else ""
        rows: list[_Row] = []
        for key, video, caption, clip in examples.captioned_clips(members, context):
            if clip is not None:
                files[f"{folder}{key}.mp4"] = clip
                files[f"{folder}{key}.txt"] = caption.text
                rows.append((f"{key}.mp4", video, caption))
        if rows:
            ltx_records = partial(map, _ltx_record, rows)
            videofolder_records = partial(map, partial(_videofolder_record, metadata), rows)
            files[f"{folder}dataset.json"] = examples.json_array_file(ltx_records)
            files[f"{folder}metadata.jsonl"] = jsonl.lines_file(videofolder_records)
            data_files[split] = [f"{folder}*.mp4", f"{folder}metadata.jsonl"]
            row_count += len(rows)
    examples.require_rows(row_count, "clip", context)
    files["README.md"] = readme.card(_DESCRIPTION, data_files)
    return files


def _ltx_record(row: _Row) -> dict[str, object]:
    file_name, _, caption = row
    return {"caption": caption.text, "media_path": file_name}


def _videofolder_record(metadata: EventMetadata, row: _Row) -> dict[str, object]:
    file_name, video, caption = row
    return {"file_name": file_name, **metadata.record(video, caption)}


FORMAT = Format(
    title="Clips with captions, for video generation",
    layout="folder",
    write=write,
    supports_clips=True,
    supports_tracks=True,
    supports_fields=True,
)

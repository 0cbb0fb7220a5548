"""WebDataset shards: tar files in which each event has a clip, a caption and a JSON record."""

import io
import json
import tarfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.text import encode_text
from dvcapp.formats.base import DeferredFile, Format, NamedFiles, WriteContext
from dvcapp.formats.training import examples, readme
from dvcapp.formats.training.metadata import EventMetadata

_DESCRIPTION = """\
Each sample of a `.tar` shard is one event. `txt` is its caption, `json` says where it is in its
video, and `mp4` is its clip, unless the export was made without clips. Samples are in the order of
their videos, so shuffle them for training.
"""

_Sample = tuple[str, CaptionedVideo, Caption, DeferredFile | None]


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    videos_by_split = examples.named_videos_by_split(videos, context)
    metadata = EventMetadata(videos)
    shard_size = context.options.shard_size
    files: dict[str, str | DeferredFile] = {}
    data_files = {}
    sample_count = 0
    for split, members in videos_by_split.items():
        folder = f"{split}/" if len(videos_by_split) > 1 else ""
        samples = list(examples.captioned_clips(members, context))
        for number, first in enumerate(range(0, len(samples), shard_size)):
            shard = partial(_write_shard, samples[first : first + shard_size], metadata)
            files[f"{folder}shard-{number:06}.tar"] = shard
            data_files[split] = [f"{folder}*.tar"]
        sample_count += len(samples)
    examples.require_rows(sample_count, "sample", context)
    files["README.md"] = readme.card(_DESCRIPTION, data_files)
    return files


def _write_shard(samples: Sequence[_Sample], metadata: EventMetadata, path: Path) -> None:
    clip_path = path.with_suffix(".mp4")
    with tarfile.open(path, "w", encoding="utf-8") as shard:
        for key, video, caption, clip in samples:
            if clip is not None:
                clip(clip_path)
                with clip_path.open("rb") as file:
                    shard.addfile(_header(f"{key}.mp4", clip_path.stat().st_size), file)
                clip_path.unlink()
            record = json.dumps(metadata.record(video, caption), ensure_ascii=False)
            for suffix, text in (("txt", caption.text), ("json", record)):
                data = encode_text(text)
                shard.addfile(_header(f"{key}.{suffix}", len(data)), io.BytesIO(data))


def _header(name: str, size: int) -> tarfile.TarInfo:
    """Return a header without a date or an owner, so that the same work gives the same bytes."""
    header = tarfile.TarInfo(name)
    header.size = size
    return header


FORMAT = Format(
    title="WebDataset shards",
    layout="folder",
    write=write,
    supports_clips=True,
    supports_tracks=True,
    supports_fields=True,
)

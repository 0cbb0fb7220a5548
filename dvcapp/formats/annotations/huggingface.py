"""A folder that Hugging Face's `datasets` loads: a dataset card, and JSON Lines for each split.

With clips, each split's rows are in `metadata.jsonl` beside one MP4 file for each event.
"""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from dvcapp.core.annotation.records import Caption, CaptionedVideo, stable_id
from dvcapp.core.splits import canonical_split
from dvcapp.formats import fields
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import DeferredFile, Format, NamedFiles, WriteContext
from dvcapp.system.files import folded_file_name, safe_file_name

_CARD_TEXT = """# Dense video captions

Exported by dvcapp. Each row is one event: `start` and `end` are seconds in the video `video_id`.
`status` says whether a person accepted a model's draft, edited it, wrote the caption or imported
it; `draft` means that nobody has reviewed it. `manifest.json` has the counts, models and hashes.
"""
_FIELDS_TEXT = "`fields` holds an event's other values as JSON text, which `json.loads` reads.\n"
_MAX_SPLIT_BYTES = 100  # it names a folder
_HASH_CHARS = 6
_UNASSIGNED = "unassigned"
_SPLIT_NAMES = {"val": "validation", "all": "all_"}  # `datasets` reserves "all"


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    videos_by_split = group_by_split([video for video in videos if video.captions], context)
    defaults = _default_values(videos)
    card = _dataset_card(videos_by_split) + (_FIELDS_TEXT if "fields" in defaults else "")
    files: dict[str, str | DeferredFile] = {"README.md": card}
    for split, members in videos_by_split.items():
        if context.include_clips:
            files |= _files_with_clips(split, members, defaults, context)
        else:
            rows = partial(_rows, members, defaults, context)
            files[f"{split}/events.jsonl"] = jsonl.lines_file(rows)
    return files


def group_by_split(
    videos: Sequence[CaptionedVideo], context: WriteContext
) -> dict[str, list[CaptionedVideo]]:
    """Return the videos by a name for their split that `datasets` and file systems accept."""
    if not videos:
        raise context.error("there are no events to put in it", "Review some, or export drafts.")
    videos_by_split = defaultdict(list)  # "" stands for no split
    for video in videos:
        if len(video.splits) > 1:
            cause = f'"{video.name}" is in {" and ".join(video.splits)}'
            raise context.error(cause, "Give it one split with `dvcapp split`.")
        split = canonical_split(video.splits[0]) if video.splits else ""
        videos_by_split[split].append(video)
    if list(videos_by_split) == [""]:
        return {"train": list(videos)}
    folders = _folder_names(videos_by_split, context)
    if "" in videos_by_split:
        count = len(videos_by_split[""])
        context.warn(f'Videos without a split, which went into "{folders[""]}": {count:,}.')
    return {folders[split]: members for split, members in videos_by_split.items()}


def _folder_names(splits: Iterable[str], context: WriteContext) -> dict[str, str]:
    """Give each split a folder of its own. A name that is changed into another's gets a hash."""
    folders = {split: _usable_name(split) for split in splits}
    counts = Counter(folded_file_name(folder) for folder in folders.values())
    used: set[str] = set()
    for split, folder in sorted(folders.items()):
        key = folded_file_name(folder)
        if counts[key] == 1:
            continue
        if folder == _SPLIT_NAMES.get(split, split) and key not in used:
            used.add(key)
            continue
        folders[split] = f"{folder}_{stable_id(split)[:_HASH_CHARS]}"
        if split:
            context.warn(f'The split "{split}" is called "{folders[split]}", to keep it apart.')
    return folders


def _usable_name(split: str) -> str:
    """Return a name that `datasets` accepts: only letters of any alphabet, digits and "_"."""
    name = re.sub(r"\W", "_", unicodedata.normalize("NFC", split or _UNASSIGNED))
    name = name.encode()[:_MAX_SPLIT_BYTES].decode(errors="ignore")
    return _SPLIT_NAMES.get(name, name)


def _dataset_card(splits: Iterable[str]) -> str:
    data_files = "".join(f'  - split: "{split}"\n    path: "{split}/*"\n' for split in splits)
    return f"---\nconfigs:\n- config_name: default\n  data_files:\n{data_files}---\n\n{_CARD_TEXT}"


def _files_with_clips(
    split: str, videos: Sequence[CaptionedVideo], defaults: dict[str, str], context: WriteContext
) -> dict[str, str | DeferredFile]:
    files: dict[str, str | DeferredFile] = {}
    rows = []
    for video in videos:
        stem = (
            f"{safe_file_name(video.name).replace('%', '_')}_{stable_id(video.name)[:_HASH_CHARS]}"
        )
        for index, caption in enumerate(video.captions):
            clip = context.clip(video, caption.span)
            if clip is not None:
                file_name = f"{stem}_{index}.mp4"
                files[f"{split}/{file_name}"] = clip
                rows.append({"file_name": file_name, **_row(video, caption, defaults, context)})
    files[f"{split}/metadata.jsonl"] = jsonl.dump_lines(rows)
    return files


def _default_values(videos: Sequence[CaptionedVideo]) -> dict[str, str]:
    """Return the empty value of each column that all rows need because some have it."""
    captions = [caption for video in videos for caption in video.captions]
    defaults = {}
    if any(caption.track for caption in captions):
        defaults["track"] = ""
    if any(caption.fields for caption in captions):
        defaults["fields"] = "{}"
    return defaults


def _rows(
    videos: Sequence[CaptionedVideo], defaults: dict[str, str], context: WriteContext
) -> Iterator[dict[str, object]]:
    return (_row(video, each, defaults, context) for video in videos for each in video.captions)


def _row(
    video: CaptionedVideo, caption: Caption, defaults: dict[str, str], context: WriteContext
) -> dict[str, object]:
    """Return a record without nulls, since a column of nulls would get another type per split."""
    record = fields.caption_record(video, caption)
    del record["flag"]
    if caption.fields:  # as text, since `datasets` needs one type for a column in every split
        record["fields"] = json.dumps(record["fields"], ensure_ascii=False)
    for key, default in defaults.items():
        record[key] = record.pop(key, default)
    record |= fields.extra_columns(video, caption, context.options.include)
    for key in ("video_duration", "draft_start", "draft_end"):
        if key in record and record[key] is None:
            record[key] = 0.0
    return {key: "" if value is None else value for key, value in record.items()}


FORMAT = Format(
    title="Hugging Face dataset folder",
    aliases=("hf",),
    layout="folder",
    read=jsonl.read,
    write=write,
    supports_clips=True,
    supports_tracks=True,
    supports_fields=True,
    omits=("flags",),
)

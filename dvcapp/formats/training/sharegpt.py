"""Conversations as JSON Lines, in the shape that LLaMA-Factory and ms-swift both read."""

import json
from collections.abc import Collection, Sequence
from functools import partial

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import DeferredFile, Format, NamedFiles, WriteContext
from dvcapp.formats.training import readme
from dvcapp.formats.training.conversations import Conversation, ConversationBuilder

_DESCRIPTION = """\
Each line of a `.jsonl` file is one conversation about a video. Paths are relative to this folder.

- LLaMA-Factory: set `dataset_dir` to this folder, and `dataset` to a name in `dataset_info.json`.
- ms-swift: pass a `.jsonl` file to `--dataset`, and set `ROOT_IMAGE_DIR` to this folder.
"""
_TAGS = {
    "role_tag": "role",
    "content_tag": "content",
    "user_tag": "user",
    "assistant_tag": "assistant",
}


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    builder = ConversationBuilder(context)
    rows_by_split = builder.conversations_by_split(videos)
    files: dict[str, str | DeferredFile] = dict(builder.files)
    for split, rows in rows_by_split.items():
        files[f"{split}.jsonl"] = jsonl.lines_file(partial(map, _record, rows))
    return {**files, **describe_files(rows_by_split, _DESCRIPTION, ranking=False)}


def describe_files(splits: Collection[str], description: str, *, ranking: bool) -> dict[str, str]:
    """Return the README, and the registry through which LLaMA-Factory finds each split's file."""
    columns = ["messages", "videos"]
    if ranking:
        columns += ["chosen", "rejected"]
    registry = {
        f"dvcapp_{split}": {
            "file_name": f"{split}.jsonl",
            "formatting": "sharegpt",
            "ranking": ranking,
            "columns": {column: column for column in columns},
            "tags": _TAGS,
        }
        for split in splits
    }
    data_files = {split: [f"{split}.jsonl"] for split in splits}
    return {
        "dataset_info.json": f"{json.dumps(registry, indent=2)}\n",
        "README.md": readme.card(description, data_files),
    }


def user_message(conversation: Conversation) -> dict[str, str]:
    return {"role": "user", "content": f"<video>{conversation.question}"}


def assistant_message(text: str) -> dict[str, str]:
    return {"role": "assistant", "content": text}


def _record(conversation: Conversation) -> dict[str, object]:
    return {
        "messages": [user_message(conversation), assistant_message(conversation.answer)],
        "videos": [conversation.video_path],
    }


FORMAT = Format(
    title="Conversations for LLaMA-Factory and ms-swift",
    aliases=("llama-factory", "ms-swift"),
    layout="folder",
    write=write,
    supports_clips=True,
    supports_tracks=True,
    supports_fields=True,
)

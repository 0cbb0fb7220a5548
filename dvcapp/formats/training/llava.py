"""Conversations as one JSON array for each split, which LLaVA-Video and Qwen-VL train on."""

from collections.abc import Sequence
from functools import partial

from dvcapp.core.annotation.records import CaptionedVideo
from dvcapp.formats.base import DeferredFile, Format, NamedFiles, WriteContext
from dvcapp.formats.training import examples, readme
from dvcapp.formats.training.conversations import Conversation, ConversationBuilder

_DESCRIPTION = """\
Each split's `.json` file is an array of conversations about videos. Give the trainer this folder as
the root of the videos' paths.

Here `<{placeholder}>` stands for the video. Qwen-VL needs `<video>` and LLaVA-Video needs
`<image>`, which `dvcapp export --placeholder` chooses.
"""


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    builder = ConversationBuilder(context)
    rows_by_split = builder.conversations_by_split(videos)
    placeholder = context.options.placeholder
    files: dict[str, str | DeferredFile] = dict(builder.files)
    data_files = {}
    for split, rows in rows_by_split.items():
        # The export has a manifest.json of its own.
        name = "manifest_.json" if split == "manifest" else f"{split}.json"
        data_files[split] = [name]
        records = partial(map, partial(_record, placeholder=placeholder), rows)
        files[name] = examples.json_array_file(records)
    files["README.md"] = readme.card(_DESCRIPTION.format(placeholder=placeholder), data_files)
    return files


def _record(conversation: Conversation, placeholder: str) -> dict[str, object]:
    return {
        "id": conversation.id,
        "video": conversation.video_path,
        "conversations": [
            {"from": "human", "value": f"<{placeholder}>\n{conversation.question}"},
            {"from": "gpt", "value": conversation.answer},
        ],
    }


FORMAT = Format(
    title="Conversations for LLaVA-Video and Qwen-VL",
    aliases=("qwen-vl",),
    layout="folder",
    write=write,
    supports_clips=True,
    supports_tracks=True,
    supports_fields=True,
)

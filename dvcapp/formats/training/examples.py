"""The events that a model can learn from, each with clean text and a name for its files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dvcapp.core.annotation.records import Caption, CaptionedVideo, normalize_whitespace, stable_id
from dvcapp.core.text import encode_text
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.annotations.huggingface import group_by_split
from dvcapp.formats.base import DeferredFile, WriteContext

GROUNDING_OMISSIONS = ("events without a length or a caption", "line breaks and stray spaces")

_MAX_STEM_BYTES = 80  # with its endings, a name fits the 100 bytes of a plain tar header
_HASH_CHARS = 6
# `datasets` puts a file into a split if its name has one of these words, in lower case.
_SPLIT_WORD = re.compile(
    r"(?<![^\W\d_])"
    r"(train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
    r"(?![^\W\d_])"
)


class NamedVideo(NamedTuple):
    """A video, with the name that its files start with."""

    video: CaptionedVideo
    stem: str

    def keyed_captions(self) -> Iterator[tuple[str, Caption]]:
        """Yield each event with a key that no other event of the export has."""
        for index, caption in enumerate(self.video.captions):
            yield f"{self.stem}_{index:03}", caption


def usable_videos(videos: Sequence[CaptionedVideo], context: WriteContext) -> list[CaptionedVideo]:
    """Return the videos that have events to learn from, with each caption on one line."""
    usable = []
    left_out = 0
    for video in videos:
        captions = tuple(_on_one_line(each) for each in video.captions if each.span.length_us > 0)
        left_out += len(video.captions) - len(captions)
        if captions:
            usable.append(replace(video, captions=captions))
    if left_out:
        context.warn(f"Events left out because they do not end after they start: {left_out:,}.")
    return usable


def grounding_videos(
    videos: Sequence[CaptionedVideo], context: WriteContext
) -> list[CaptionedVideo]:
    """Return the usable videos with only the sentences that can be looked for in them."""
    schema = context.settings.schema
    found = []
    left_out = 0
    for video in usable_videos(videos, context):
        captions = tuple(
            caption
            for caption in video.captions
            if caption.text and not schema.track(caption.track).whole_video
        )
        left_out += len(video.captions) - len(captions)
        if captions:
            found.append(replace(video, captions=captions))
    if left_out:
        context.warn(
            f"Events left out because they have no caption or are summaries: {left_out:,}."
        )
    return found


def named_videos_by_split(
    videos: Sequence[CaptionedVideo], context: WriteContext
) -> dict[str, list[NamedVideo]]:
    """Return the usable videos by split. Without any splits, they are all in "train"."""
    videos = usable_videos(videos, context)
    stems = _file_stems([video.name for video in videos])
    return {
        split: [NamedVideo(video, stems[video.name]) for video in members]
        for split, members in group_by_split(videos, context).items()
    }


def captioned_clips(
    videos: Iterable[NamedVideo], context: WriteContext
) -> Iterator[tuple[str, CaptionedVideo, Caption, DeferredFile | None]]:
    """Yield each captioned event's key, video, caption and, if the export has clips, its clip."""
    for named in videos:
        for key, caption in named.keyed_captions():
            if not caption.text:
                continue
            clip = context.clip(named.video, caption.span) if context.include_clips else None
            if clip is not None or not context.include_clips:
                yield key, named.video, caption, clip


def require_rows(count: int, noun: str, context: WriteContext) -> None:
    """Report how many rows the export has. Raises `UserError` if it has none."""
    if count == 0:
        raise context.error(f"the events give no {noun}", "Review some, or export drafts.")
    context.report_rows(count, noun)


def json_array_file(records: Callable[[], Iterable[object]]) -> DeferredFile:
    """Return a file like `jsonl.lines_file`, but whose lines are the items of one array."""

    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.write(b"[")
            for index, record in enumerate(records()):
                file.write(b",\n" if index else b"\n")
                file.write(encode_text(jsonl.dump_line(record).rstrip("\n")))
            file.write(b"\n]\n")

    return write


def _on_one_line(caption: Caption) -> Caption:
    text = normalize_whitespace(caption.text)
    return caption if text == caption.text else replace(caption, text=text)


def _file_stems(names: Sequence[str]) -> dict[str, str]:
    """Return a distinct stem for each video's name. Names that would coincide get a hash."""
    stems = {name: _plain_stem(name) for name in names}
    counts = Counter(stem.casefold() for stem in stems.values())
    return {
        name: f"{stem}-{stable_id(name)[:_HASH_CHARS]}" if counts[stem.casefold()] > 1 else stem
        for name, stem in stems.items()
    }


def _plain_stem(name: str) -> str:
    """Return only letters, digits, "_" and "-". A dot would end a WebDataset key."""
    stem = re.sub(r"[^\w-]", "_", unicodedata.normalize("NFC", name))
    stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    if stem.startswith(("_", "-")):  # readers skip "__x" as hidden, and "-x" passes for an option
        stem = f"v{stem}"
    return _SPLIT_WORD.sub(lambda match: match[0].capitalize(), stem)

"""Preference pairs for DPO, in LLaMA-Factory's shape: a correction is chosen over its draft."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from dvcapp.core.annotation.records import Caption, CaptionedVideo, normalize_whitespace
from dvcapp.formats.annotations import jsonl
from dvcapp.formats.base import DeferredFile, Format, NamedFiles, WriteContext
from dvcapp.formats.training import examples, sharegpt
from dvcapp.formats.training.conversations import Conversation, ConversationBuilder

_DESCRIPTION = """\
Each line of a `.jsonl` file is a pair of captions for one event. `rejected` is a model's draft, and
`chosen` is what a person replaced it with. Paths are relative to this folder.

In LLaMA-Factory, set `stage: dpo`, `dataset_dir` to this folder, and `dataset` to a name in
`dataset_info.json`.
"""
# Below these, the draft was written about other footage, and is no answer to the same question.
_MIN_IOU_AFTER_RETIMING = 0.3
_MIN_IOU_AFTER_SPLIT_OR_MERGE = 0.9
_COUNT_WARNINGS = {
    "same_words": "Drafts left out because only their times, case or punctuation changed: {:,}.",
    "other_span": "Drafts left out because their event was split, merged or moved away: {:,}.",
}


class _Pair(NamedTuple):
    chosen: Conversation
    rejected: str


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> NamedFiles:
    builder = ConversationBuilder(context)
    counts: Counter[str] = Counter()
    pairs_by_split = {}
    for split, members in examples.named_videos_by_split(videos, context).items():
        if pairs := [pair for named in members for pair in _pairs(named, builder, counts)]:
            pairs_by_split[split] = pairs
    for key, template in _COUNT_WARNINGS.items():
        if counts[key]:
            context.warn(template.format(counts[key]))
    if not pairs_by_split:
        cause = "no draft has had its words corrected, so there are no pairs"
        raise context.error(cause, "Correct some drafts, or choose another format.")
    context.report_rows(sum(map(len, pairs_by_split.values())), "pair")
    builder.warn_of_changes()

    files: dict[str, str | DeferredFile] = dict(builder.files)
    for split, pairs in pairs_by_split.items():
        files[f"{split}.jsonl"] = jsonl.lines_file(partial(map, _record, pairs))
    return {**files, **sharegpt.describe_files(pairs_by_split, _DESCRIPTION, ranking=True)}


def _pairs(
    named: examples.NamedVideo, builder: ConversationBuilder, counts: Counter[str]
) -> Iterator[_Pair]:
    for key, caption in named.keyed_captions():
        source = caption.source
        if source is None or not caption.text or not source.text.strip():
            continue
        draft_text = normalize_whitespace(source.text)
        if (draft_text, source.span) == (caption.text, caption.span):
            continue
        if _has_same_words(draft_text, caption.text):
            counts["same_words"] += 1
        elif source.span.iou(caption.span) < _min_iou(caption):
            counts["other_span"] += 1
        elif chosen := builder.caption(named, key, caption):
            yield _Pair(chosen, rejected=builder.as_text(draft_text))


def _min_iou(caption: Caption) -> float:
    if caption.source is not None and caption.source.is_split_or_merged:
        return _MIN_IOU_AFTER_SPLIT_OR_MERGE
    return _MIN_IOU_AFTER_RETIMING


def _has_same_words(first: str, second: str) -> bool:
    """Return whether two texts differ only in case, punctuation and the spaces around it."""
    return _letters(first) == _letters(second)


def _letters(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    # The categories are those of punctuation, separators and invisible characters.
    return "".join(char for char in folded if unicodedata.category(char)[0] not in "PZC")


def _record(pair: _Pair) -> dict[str, object]:
    return {
        "messages": [sharegpt.user_message(pair.chosen)],
        "chosen": sharegpt.assistant_message(pair.chosen.answer),
        "rejected": sharegpt.assistant_message(pair.rejected),
        "videos": [pair.chosen.video_path],
    }


FORMAT = Format(
    title="Preference pairs for LLaMA-Factory",
    aliases=("dpo",),
    layout="folder",
    write=write,
    supports_clips=True,
)

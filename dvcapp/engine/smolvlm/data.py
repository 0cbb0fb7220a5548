"""Prepare captioned events as training examples for the adapter."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.smolvlm.adapter import EncoderStates
from dvcapp.engine.smolvlm.backbone import Backbone, SpanInputs
from dvcapp.engine.smolvlm.decoder import KVCache
from dvcapp.engine.smolvlm.prefill import PrefilledBatch
from dvcapp.formats.clips import Clip
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo
from dvcapp.scoring.clips import cider_per_clip, tokenise_clip_caption

_ABOUT_SPEECH = re.compile(
    r"\b(talk|speak|discuss|explain|narrat|describ|say|tell|commentat|review|voice)", re.IGNORECASE
)


class CaptionedInputs(NamedTuple):
    """The model's inputs for one event, with the captions that people gave it."""

    inputs: SpanInputs
    captions: Sequence[str]


@dataclass(frozen=True)
class AdapterExample:
    """One training event, with everything below the first PAM block computed in advance."""

    encoder_states: EncoderStates
    kv_cache: KVCache  # of the layers from the first block upwards
    hidden: list[Tensor]  # for each caption, the first block's input, [tokens, width]
    targets: list[Tensor]  # for each caption, its token ids, [tokens]


def choose_captions(clips: Sequence[Clip], count: int, min_words: int) -> list[list[str]]:
    """Return the `count` captions of each clip that agree best with its others, as sentences.

    Captions about speech rank last, because the model hears nothing and would learn to invent a
    narrator. Those under `min_words` rank next to last, because they teach it to be bland.
    """
    chosen = []
    for clip, agreements in zip(clips, _leave_one_out_cider(clips), strict=True):
        ranks = {}
        for caption, agreement in zip(clip.captions, agreements, strict=True):
            is_visual = _ABOUT_SPEECH.search(caption) is None
            is_long_enough = len(tokenise_clip_caption(caption)) >= min_words
            ranks[_as_sentence(caption)] = (is_visual, is_long_enough, agreement)
        best_first = sorted(ranks, key=lambda sentence: ranks[sentence], reverse=True)
        chosen.append(best_first[:count])
    return chosen


def _leave_one_out_cider(clips: Sequence[Clip]) -> list[list[float]]:
    """Score each caption against its clip's other captions, or against itself if it has none."""
    captions = []
    references = []
    for clip in clips:
        for index, caption in enumerate(clip.captions):
            others = clip.captions[:index] + clip.captions[index + 1 :]
            captions.append(caption)
            references.append(others or clip.captions)
    scores = iter(cider_per_clip(captions, references))
    return [[next(scores) for _ in clip.captions] for clip in clips]


def _as_sentence(caption: str) -> str:
    text = " ".join(caption.split()).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def extract_captioned_inputs(
    backbone: Backbone,
    settings: AdapterConfig,
    media: MediaInfo,
    events: Sequence[tuple[Span, Sequence[str]]],
    prompt_context: PromptContext,
    reporter: ProgressReporter,
) -> Iterator[CaptionedInputs]:
    """Yield the model's inputs for each of one video's events, given as a span and its captions."""
    with FrameReader(media) as reader:
        for span, captions in events:
            [inputs] = backbone.extract_inputs(reader, [span], settings, prompt_context, reporter)
            yield CaptionedInputs(inputs, captions)


def prepare_examples(
    backbone: Backbone,
    settings: AdapterConfig,
    events: Sequence[CaptionedInputs],
    reporter: ProgressReporter,
) -> list[AdapterExample]:
    """Run the events and their captions once through the layers that training cannot change."""
    nested = NestedReporter(reporter)
    examples: list[AdapterExample] = []

    def prepare_batch(batch_events: Sequence[CaptionedInputs]) -> list[AdapterExample]:
        nested.start_item("Preparing training examples", len(examples), len(events))
        return _prepare_batch(backbone, settings, batch_events, nested)

    batcher = AdaptiveBatcher("events", backbone.device, cpu_batch_size=8, gpu_batch_size=32)
    for example in batcher.run(prepare_batch, events, reporter):
        examples.append(example)  # one at a time, since the progress report counts them
    return examples


@torch.no_grad()
def _prepare_batch(
    backbone: Backbone,
    settings: AdapterConfig,
    events: Sequence[CaptionedInputs],
    reporter: ProgressReporter,
) -> list[AdapterExample]:
    batch = PrefilledBatch(backbone, [event.inputs for event in events], settings, reporter)
    # All the captions of an event are packed end to end into one row, after its prompt.
    target_ids = []
    caption_lengths = []
    input_rows = []
    for event in events:
        captions = [backbone.tokenize(f" {caption}") for caption in event.captions]
        input_ids: list[int] = []
        for token_ids in captions:
            input_ids += [backbone.start_id, *token_ids[:-1]]
        target_ids.append(captions)
        caption_lengths.append([len(token_ids) for token_ids in captions])
        input_rows.append(input_ids)

    decoder = backbone.decoder
    first_block_layer = min(settings.layers)
    positions, mask = batch.kv_cache.positions_and_mask(caption_lengths)
    hidden, _ = decoder.forward_layers(
        decoder.embed(input_rows), positions, mask, batch.kv_cache.layers, range(first_block_layer)
    )

    examples = []
    for index, event in enumerate(events):
        unpadded = hidden[index, : len(input_rows[index])]
        example = AdapterExample(
            encoder_states=backbone.encoder_states(event.inputs),
            kv_cache=batch.kv_cache.select(index, first_block_layer),
            hidden=list(unpadded.split(caption_lengths[index])),
            targets=[torch.tensor(ids, device=backbone.device) for ids in target_ids[index]],
        )
        examples.append(example)
    return examples

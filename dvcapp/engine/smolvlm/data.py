"""Turning captioned events into what the upper decoder layers receive."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.smolvlm.adapter import EncoderStates
from dvcapp.engine.smolvlm.backbone import Backbone, SpanInputs
from dvcapp.engine.smolvlm.captioner import PrefilledBatch
from dvcapp.engine.smolvlm.decoder import KVCache
from dvcapp.formats.annotations.clips import Clip
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo
from dvcapp.scoring.clips import cider_per_clip, tokenise_clip_caption

_ABOUT_SPEECH = re.compile(
    r"\b(talk|speak|discuss|explain|narrat|describ|say|tell|commentat|review|voice)", re.IGNORECASE
)


CaptionedInputs = tuple[SpanInputs, Sequence[str]]


@dataclass(frozen=True)
class AdapterExample:
    """One event, with everything below the first PAM block already computed."""

    encoder_states: EncoderStates
    kv_cache: KVCache  # of the upper layers only
    hidden: list[Tensor]  # per caption, [tokens, width]
    targets: list[Tensor]  # per caption, [tokens]


def choose_captions(clips: Sequence[Clip], count: int, min_words: int) -> list[list[str]]:
    """Return each clip's `count` captions that agree best with its others, as sentences.

    Those about speech go last, since the model hears nothing and would learn to invent a
    narrator. Those under `min_words` go next to last, since they teach it to be bland.
    """
    pairs = [(clip, n) for clip in clips for n in range(len(clip.captions))]
    agreements = iter(
        cider_per_clip(
            [clip.captions[n] for clip, n in pairs],
            [clip.captions[:n] + clip.captions[n + 1 :] or clip.captions for clip, n in pairs],
        )
    )
    chosen = []
    for clip in clips:
        ranks = {
            _sentence(t): (
                not _ABOUT_SPEECH.search(t),
                len(tokenise_clip_caption(t)) >= min_words,
                next(agreements),
            )
            for t in clip.captions
        }
        chosen.append(sorted(ranks, key=ranks.__getitem__, reverse=True)[:count])
    return chosen


def _sentence(text: str) -> str:
    text = " ".join(text.split()).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def extract_captioned_inputs(
    backbone: Backbone,
    settings: AdapterConfig,
    media: MediaInfo,
    events: Sequence[tuple[Span, Sequence[str]]],
    hints: PromptContext,
    reporter: ProgressReporter,
) -> Iterator[CaptionedInputs]:
    with FrameReader(media) as reader:
        for span, captions in events:
            yield backbone.extract_inputs(reader, [span], settings, hints, reporter)[0], captions


def prepare_examples(
    backbone: Backbone,
    settings: AdapterConfig,
    events: Sequence[CaptionedInputs],
    reporter: ProgressReporter,
) -> list[AdapterExample]:
    """Run events and their captions through the layers that training cannot change."""
    first, counted, examples = (
        min(settings.layers),
        NestedReporter(reporter),
        list[AdapterExample](),
    )

    @torch.no_grad()
    def work(some: Sequence[CaptionedInputs]) -> Iterator[AdapterExample]:
        counted.start_item("Reading captions", len(examples), len(events))
        batch = PrefilledBatch(backbone, [scene for scene, _ in some], settings.prompt, counted)
        ids = [[backbone.tokenize(f" {text}") for text in captions] for _, captions in some]
        lengths = [[*map(len, own)] for own in ids]
        rows = [[n for each in own for n in (backbone.start_id, *each[:-1])] for own in ids]
        places, past = batch.kv_cache.positions_and_mask(lengths), batch.kv_cache.layers
        hidden, _ = backbone.decoder.forward_layers(
            backbone.decoder.embed(rows), *places, past, range(first)
        )
        for n, (scene, _) in enumerate(some):
            yield AdapterExample(
                backbone.encoder_states(scene),
                batch.kv_cache.select(n, first),
                list(hidden[n, : len(rows[n])].split(lengths[n])),
                [torch.tensor(each, device=backbone.device) for each in ids[n]],
            )

    for example in AdaptiveBatcher("events", backbone.device, 8, 32).run(work, events, reporter):
        examples.append(example)
    return examples

"""Turning captioned events into what the upper decoder layers receive."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dvcapp.core.annotation.prompt_context import Hints
from dvcapp.core.progress import Counted, Reporter
from dvcapp.core.time import Span
from dvcapp.engine.batching import Batcher
from dvcapp.engine.checkpoint import Settings
from dvcapp.engine.smolvlm.adapter import Evidence
from dvcapp.engine.smolvlm.backbone import Backbone, Scene
from dvcapp.engine.smolvlm.captioner import Batch
from dvcapp.engine.smolvlm.decoder import Prompt
from dvcapp.formats.annotations.clips import Clip
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media
from dvcapp.scoring.clips import cider_each, words

_ABOUT_SPEECH = re.compile(
    r"\b(talk|speak|discuss|explain|narrat|describ|say|tell|commentat|review|voice)", re.IGNORECASE
)


Captioned = tuple[Scene, Sequence[str]]


@dataclass(frozen=True)
class Example:
    """One event, with everything below the first PAM block already computed."""

    evidence: Evidence
    prompt: Prompt  # of the upper layers only
    hidden: list[Tensor]  # per caption, [tokens, width]
    targets: list[Tensor]  # per caption, [tokens]


def choose_captions(clips: Sequence[Clip], count: int, min_words: int) -> list[list[str]]:
    """Return each clip's `count` captions that agree best with its others, as sentences.

    Those about speech go last, since the model hears nothing and would learn to invent a
    narrator. Those under `min_words` go next to last, since they teach it to be bland.
    """
    pairs = [(clip, n) for clip in clips for n in range(len(clip.captions))]
    agreements = iter(
        cider_each(
            [clip.captions[n] for clip, n in pairs],
            [clip.captions[:n] + clip.captions[n + 1 :] or clip.captions for clip, n in pairs],
        )
    )
    chosen = []
    for clip in clips:
        ranks = {
            _sentence(t): (
                not _ABOUT_SPEECH.search(t),
                len(words(t)) >= min_words,
                next(agreements),
            )
            for t in clip.captions
        }
        chosen.append(sorted(ranks, key=ranks.__getitem__, reverse=True)[:count])
    return chosen


def _sentence(text: str) -> str:
    text = " ".join(text.split()).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def scenes_of(
    backbone: Backbone,
    settings: Settings,
    media: Media,
    events: Sequence[tuple[Span, Sequence[str]]],
    hints: Hints,
    reporter: Reporter,
) -> Iterator[Captioned]:
    with FrameReader(media) as reader:
        for span, captions in events:
            yield backbone.scenes(reader, [span], settings, hints, reporter)[0], captions


def prepare(
    backbone: Backbone, settings: Settings, events: Sequence[Captioned], reporter: Reporter
) -> list[Example]:
    """Run events and their captions through the layers that training cannot change."""
    first, counted, examples = min(settings.layers), Counted(reporter), list[Example]()

    @torch.no_grad()
    def work(some: Sequence[Captioned]) -> Iterator[Example]:
        counted.move("Reading captions", len(examples), len(events))
        batch = Batch(backbone, [scene for scene, _ in some], settings.prompt, counted)
        ids = [[backbone.ids(f" {text}") for text in captions] for _, captions in some]
        lengths = [[*map(len, own)] for own in ids]
        rows = [[n for each in own for n in (backbone.start_id, *each[:-1])] for own in ids]
        places, past = batch.prompt.followed_by(lengths), batch.prompt.past
        hidden, _ = backbone.network.run(backbone.network.embed(rows), *places, past, range(first))
        for n, (scene, _) in enumerate(some):
            yield Example(
                backbone.evidence(scene),
                batch.prompt.part(n, first),
                list(hidden[n, : len(rows[n])].split(lengths[n])),
                [torch.tensor(each, device=backbone.device) for each in ids[n]],
            )

    for example in Batcher("events", backbone.device, 8, 32).run(work, events, reporter):
        examples.append(example)
    return examples

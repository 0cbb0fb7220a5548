"""Turning captioned clips into what the upper decoder layers receive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dvcapp.core.protocols import Silent
from dvcapp.core.time import Span
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.nn.adapter import Evidence
from dvcapp.engine.nn.smolvlm import KeysValues
from dvcapp.formats.clips import Clip
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_each, words

_ABOUT_SPEECH = re.compile(
    r"\b(talk|speak|discuss|explain|narrat|describ|say|tell|commentat|review|voice)", re.IGNORECASE
)


@dataclass(frozen=True)
class Example:
    """One clip, with everything below the first PAM block already computed."""

    evidence: Evidence
    prompt: KeysValues  # of the upper layers only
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


@torch.no_grad()
def prepare(backbone: Backbone, clip: Clip, captions: Sequence[str]) -> Example:
    """Encode a clip, and run its captions through the layers that training cannot change."""
    media = probe(clip.path)
    span = Span(0, clip.duration_us or media.duration_us)
    with FrameReader(media) as reader:
        frames = backbone.key_frames.extract(reader, span)
    evidence = backbone.evidence(frames, backbone.timeline.extract(media, Silent()), span)
    prompt = backbone.read_prompt(evidence)
    ids = [
        torch.tensor([backbone.start_id, *backbone.ids(f" {text}")], device=backbone.device)
        for text in captions
    ]
    lengths = [len(sequence) - 1 for sequence in ids]
    first = min(backbone.settings.layers)
    hidden, _ = backbone.network.run(
        backbone.network.embed(torch.cat([sequence[:-1] for sequence in ids])[None]),
        *side_by_side([lengths], prompt),
        prompt,
        range(first),
    )
    upper = {number: pair for number, pair in prompt.items() if number >= first}
    return Example(evidence, upper, list(hidden[0].split(lengths)), [s[1:] for s in ids])


def side_by_side(lengths: Sequence[Sequence[int]], prompt: KeysValues) -> tuple[Tensor, Tensor]:
    """Return positions and a mask that let one row hold several captions of the same clip.

    Each caption sees the prompt and its own past only, so the prompt is stored once per clip.
    """
    keys = next(iter(prompt.values()))[0]
    seen, longest = keys.shape[2], max(map(sum, lengths))
    steps = torch.zeros(len(lengths), longest, dtype=torch.long)
    owners = torch.full_like(steps, -1)
    for row, sizes in enumerate(lengths):
        steps[row, : sum(sizes)] = torch.cat([torch.arange(size) for size in sizes])
        owners[row, : sum(sizes)] = torch.repeat_interleave(torch.tensor(sizes))
    own_past = (owners[:, :, None] == owners[:, None]) & (steps[:, :, None] >= steps[:, None])
    mask = torch.cat([own_past.new_ones(len(lengths), longest, seen), own_past], dim=2)
    return (seen + steps).to(keys.device), mask[:, None].to(keys.device)

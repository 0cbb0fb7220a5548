"""The frozen side of the default model, shared by drafting and training."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from dvcapp.core.annotation.prompt_context import Hints
from dvcapp.core.features import Features, rows_during, second_spans
from dvcapp.core.models.model_info import WHISPER_WIDTH
from dvcapp.core.progress import Reporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import FRAMES
from dvcapp.core.traces.trials import SENSES
from dvcapp.engine.checkpoint import Settings
from dvcapp.engine.extractors.provider import Bank
from dvcapp.engine.pretrained import find
from dvcapp.engine.smolvlm.adapter import Adapter, Evidence, Timed
from dvcapp.engine.smolvlm.decoder import Prompt, SmolVlm
from dvcapp.engine.smolvlm.key_frames import KeyFrames
from dvcapp.engine.speech import transcribe
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media

# SmolVLM2's chat format, with one unsplit picture per key frame.
_OPENING = "<|im_start|>User:"
_BEFORE_FRAME, _AFTER_FRAME = "<fake_token_around_image><global-img>", "<fake_token_around_image>"
_CLOSING = "<end_of_utterance>\nAssistant:"
_MOST_SPEECH = 300  # letters


@dataclass(frozen=True)
class Scene:
    """One span, seen and heard."""

    span: Span
    features: Mapping[str, Features]  # by source, as in `Evidence`
    told: str = ""  # what stands between the key frames and the question

    def muted(self, senses: Sequence[str]) -> "Scene":
        sources = {SENSES[sense] for sense in senses} | ({FRAMES} if "picture" in senses else set())
        features = {
            source: replace(each, rows=0 * each.rows) if source in sources else each
            for source, each in self.features.items()
        }
        return replace(self, features=features)


class Backbone:
    """The pretrained models, loaded, and the inputs that they make for the PAM blocks."""

    def __init__(self, base: str, side: int, bank: Bank, reporter: Reporter) -> None:
        source = find(base, bank.machine.library, reporter)
        self.bank, self.device = bank, bank.device
        self.timeline = bank.dinov2(reporter)
        reporter.progress("Loading the model")
        with source.opened(self.device) as (weights, config):
            self.network = SmolVlm(weights, config)
        self.key_frames = KeyFrames(source, side, self.device)
        self.tokenizer = source.tokenizer()
        source.check(reporter)
        self.weight_hashes = {m.public_name: m.sha256 for m in (source, self.timeline.source)}
        # The prompt's last token predicts the caption's first, so it passes through the blocks.
        self.start_id = self.ids(_CLOSING)[-1]
        self._opening = lru_cache(1)(lambda: self.network.read(self._embedded(_OPENING)))

    def ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def new_adapter(self, settings: Settings, dropout: float = 0.0) -> Adapter:
        """Return untrained blocks that fit this backbone."""
        rows = {"visual": self.timeline.width} | (
            {"audio": WHISPER_WIDTH} if settings.hears else {}
        )
        sizes = self.network.width, rows, settings.width, settings.heads
        return Adapter(settings.layers, *sizes, dropout).to(self.device)

    def scenes(
        self,
        reader: FrameReader,
        spans: Sequence[Span],
        settings: Settings,
        hints: Hints,
        reporter: Reporter,
    ) -> list[Scene]:
        media = reader.media
        frames = self.key_frames.extract(reader, spans, settings.frames, reporter)
        seconds = [
            rows_during(second_spans(media.duration_us), s, settings.max_rows) for s in spans
        ]
        sound = self._sound(media, reporter) if settings.hears else None
        speech = None
        if hints.speech and media.has_sound:
            whisper = self.bank.whisper(reporter, hints.speech)
            [speech] = deque(transcribe(whisper, media, reporter), maxlen=1)
        scenes = []
        for span, seen, numbers in zip(spans, frames, seconds, strict=True):
            features = {FRAMES: seen, "visual": self.timeline.at(media, numbers, reporter)}
            features |= {"audio": sound.at(numbers)} if sound else {}
            scenes.append(
                Scene(span, features, _told(hints, speech.during(span) if speech else ""))
            )
        return scenes

    def evidence(self, scene: Scene) -> Evidence:
        """Return a batch of one."""

        def timed(features: Features) -> Timed:
            offsets_us = features.spans_us.mean(axis=1) - scene.span.start_us
            rows, times = (
                torch.tensor(values[None], dtype=torch.float32, device=self.device)
                for values in (features.rows, offsets_us / max(scene.span.length_us, 1))
            )
            return Timed(rows, times.clamp(0, 1), torch.ones_like(times, dtype=torch.bool))

        return {source: timed(features) for source, features in scene.features.items()}

    @torch.no_grad()
    def read_prompt(self, scene: Scene, question: str) -> Prompt:
        """Run the decoder over one span's key frames and the question, up to `start_id`."""
        parts = []
        for frame in torch.from_numpy(scene.features[FRAMES].rows).to(self.device):
            parts += [self._embedded(_BEFORE_FRAME), frame, self._embedded(_AFTER_FRAME)]
        parts.append(self._embedded(scene.told + question + _CLOSING)[:-1])
        return self.network.read(torch.cat(parts), self._opening())

    def _embedded(self, text: str) -> Tensor:
        return self.network.embed([self.ids(text)])[0]

    def _sound(self, media: Media, reporter: Reporter) -> Features:
        if media.has_sound:
            return self.bank.extractor("whisper", reporter).extract(media, reporter)
        spans_us = second_spans(media.duration_us)
        return Features(np.zeros((len(spans_us), WHISPER_WIDTH), np.float32), spans_us)


def _told(hints: Hints, speech: str) -> str:
    parts = (
        hints.topic and f"This video is about {hints.topic.rstrip('.')}. ",
        hints.glossary and f"Use these terms if they fit: {', '.join(hints.glossary)}. ",
        speech and f'Someone says: "{speech[:_MOST_SPEECH]}" ',
    )
    return "".join(str(part) for part in parts if part).replace("<", " ")  # so, no special tokens

"""The frozen side of the default model, shared by drafting and training."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.features import Features, row_indices_during, second_spans
from dvcapp.core.models.model_info import WHISPER_WIDTH
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.trials import MODALITIES
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.pretrained import find_model
from dvcapp.engine.smolvlm.adapter import EncoderStates, PamAdapter, TimedFeatures
from dvcapp.engine.smolvlm.decoder import KVCache, SmolVLMDecoder
from dvcapp.engine.smolvlm.key_frames import KeyFrameEncoder
from dvcapp.engine.speech import transcribe
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo

# SmolVLM2's chat format, with one unsplit picture per key frame.
_OPENING = "<|im_start|>User:"
_BEFORE_FRAME, _AFTER_FRAME = "<fake_token_around_image><global-img>", "<fake_token_around_image>"
_CLOSING = "<end_of_utterance>\nAssistant:"
_MOST_SPEECH = 300  # letters


@dataclass(frozen=True)
class SpanInputs:
    """One span, seen and heard."""

    span: Span
    features: Mapping[str, Features]  # by source, as in `EncoderStates`
    context_text: str = ""  # what stands between the key frames and the question

    def without_modalities(self, senses: Sequence[str]) -> "SpanInputs":
        sources = {MODALITIES[sense] for sense in senses} | (
            {KEY_FRAME_SOURCE} if "picture" in senses else set()
        )
        features = {
            source: replace(each, rows=0 * each.rows) if source in sources else each
            for source, each in self.features.items()
        }
        return replace(self, features=features)


class Backbone:
    """The pretrained models, loaded, and the inputs that they make for the PAM blocks."""

    def __init__(
        self, base: str, side: int, bank: FeatureProvider, reporter: ProgressReporter
    ) -> None:
        source = find_model(base, bank.runtime.pretrained_dir, reporter)
        self.feature_provider, self.device = bank, bank.device
        self.dinov2 = bank.dinov2(reporter)
        reporter.progress("Loading the model")
        with source.open_weights(self.device) as (weights, config):
            self.decoder = SmolVLMDecoder(weights, config)
        self.key_frame_encoder = KeyFrameEncoder(source, side, self.device)
        self.tokenizer = source.load_tokenizer()
        source.verify_checksum(reporter)
        self.weight_hashes = {m.public_name: m.sha256 for m in (source, self.dinov2.source)}
        # The prompt's last token predicts the caption's first, so it passes through the blocks.
        self.start_id = self.tokenize(_CLOSING)[-1]
        self._opening = lru_cache(1)(lambda: self.decoder.prefill(self._embedded(_OPENING)))

    def tokenize(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def new_adapter(self, settings: AdapterConfig, dropout: float = 0.0) -> PamAdapter:
        """Return untrained blocks that fit this backbone."""
        rows = {"visual": self.dinov2.width} | ({"audio": WHISPER_WIDTH} if settings.hears else {})
        sizes = self.decoder.hidden_size, rows, settings.width, settings.heads
        return PamAdapter(settings.layers, *sizes, dropout).to(self.device)

    def extract_inputs(
        self,
        reader: FrameReader,
        spans: Sequence[Span],
        settings: AdapterConfig,
        hints: PromptContext,
        reporter: ProgressReporter,
    ) -> list[SpanInputs]:
        media = reader.media
        frames = self.key_frame_encoder.extract(reader, spans, settings.frames, reporter)
        seconds = [
            row_indices_during(second_spans(media.duration_us), s, settings.max_rows) for s in spans
        ]
        sound = self._sound(media, reporter) if settings.hears else None
        speech = None
        if hints.speech and media.has_audio:
            whisper = self.feature_provider.whisper(reporter, hints.speech)
            [speech] = deque(transcribe(whisper, media, reporter), maxlen=1)
        scenes = []
        for span, seen, numbers in zip(spans, frames, seconds, strict=True):
            features = {
                KEY_FRAME_SOURCE: seen,
                "visual": self.dinov2.extract_seconds(media, numbers, reporter),
            }
            features |= {"audio": sound.take(numbers)} if sound else {}
            scenes.append(
                SpanInputs(span, features, _told(hints, speech.text_during(span) if speech else ""))
            )
        return scenes

    def encoder_states(self, scene: SpanInputs) -> EncoderStates:
        """Return a batch of one."""

        def timed(features: Features) -> TimedFeatures:
            offsets_us = features.spans_us.mean(axis=1) - scene.span.start_us
            rows, times = (
                torch.tensor(values[None], dtype=torch.float32, device=self.device)
                for values in (features.rows, offsets_us / max(scene.span.length_us, 1))
            )
            return TimedFeatures(rows, times.clamp(0, 1), torch.ones_like(times, dtype=torch.bool))

        return {source: timed(features) for source, features in scene.features.items()}

    @torch.no_grad()
    def prefill(self, scene: SpanInputs, question: str) -> KVCache:
        """Run the decoder over one span's key frames and the question, up to `start_id`."""
        parts = []
        for frame in torch.from_numpy(scene.features[KEY_FRAME_SOURCE].rows).to(self.device):
            parts += [self._embedded(_BEFORE_FRAME), frame, self._embedded(_AFTER_FRAME)]
        parts.append(self._embedded(scene.context_text + question + _CLOSING)[:-1])
        return self.decoder.prefill(torch.cat(parts), self._opening())

    def _embedded(self, text: str) -> Tensor:
        return self.decoder.embed([self.tokenize(text)])[0]

    def _sound(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        if media.has_audio:
            return self.feature_provider.extractor("whisper", reporter).extract(media, reporter)
        spans_us = second_spans(media.duration_us)
        return Features(np.zeros((len(spans_us), WHISPER_WIDTH), np.float32), spans_us)


def _told(hints: PromptContext, speech: str) -> str:
    parts = (
        hints.topic and f"This video is about {hints.topic.rstrip('.')}. ",
        hints.glossary and f"Use these terms if they fit: {', '.join(hints.glossary)}. ",
        speech and f'Someone says: "{speech[:_MOST_SPEECH]}" ',
    )
    return "".join(str(part) for part in parts if part).replace("<", " ")  # so, no special tokens

"""The backbone is the frozen part of the default model, which drafting and training share."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dvcapp.core.annotation.instruction import break_special_tokens, context_text
from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.features import Features, row_indices_during, second_spans
from dvcapp.core.models.model_info import WHISPER_WIDTH
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.speech import Transcript
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.trials import InferenceOptions
from dvcapp.engine.captioners.frame_changes import change_rows
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.nn.quantized import fallback_notice
from dvcapp.engine.pretrained import find_model
from dvcapp.engine.smolvlm.adapter import EncoderStates, PamAdapter, TimedFeatures
from dvcapp.engine.smolvlm.decoder import KVCache, SmolVLMDecoder
from dvcapp.engine.smolvlm.key_frames import KeyFrameEncoder
from dvcapp.engine.speech import transcribe
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo

# SmolVLM2's chat template, with one unsplit image for each key frame.
_PROMPT_START = "<|im_start|>User:"
_BEFORE_IMAGE = "<fake_token_around_image><global-img>"
_AFTER_IMAGE = "<fake_token_around_image>"
END_OF_UTTERANCE = "<end_of_utterance>"
PROMPT_END = f"{END_OF_UTTERANCE}\nAssistant:"

_MAX_SPEECH_CHARACTERS = 300


@dataclass(frozen=True)
class SpanInputs:
    """Everything that the model is given about one span."""

    span: Span
    features: Mapping[str, Features]  # by source, with the same keys as `EncoderStates`
    context_text: str = ""  # goes into the prompt, between the key frames and the instruction
    prompt: str = ""  # the project's own instruction, which replaces the model's

    @property
    def key_frames(self) -> NDArray[np.floating]:
        return self.features[KEY_FRAME_SOURCE].rows

    def changed_by(self, options: InferenceOptions) -> "SpanInputs":
        """Return these inputs with their features muted, masked and shuffled as a trial asks."""
        features = {
            source: replace(each, rows=change_rows(each.rows, each.spans_us, source, options))
            for source, each in self.features.items()
        }
        return replace(self, features=features)


class Backbone:
    """The loaded pretrained models: SmolVLM2's vision encoder and decoder, and DINOv2.

    It turns spans into the decoder's prompts, and into the features that the PAM blocks attend to.
    """

    def __init__(
        self,
        base_model: str,
        image_side: int,
        feature_provider: FeatureProvider,
        reporter: ProgressReporter,
    ) -> None:
        model = find_model(base_model, feature_provider.runtime.pretrained_dir, reporter)
        self.feature_provider = feature_provider
        self.device = feature_provider.device
        self.dinov2 = feature_provider.dinov2(reporter)
        reporter.progress("Loading the model")
        notice = fallback_notice(self.device)
        if notice is not None:
            reporter.notice(notice)
        with model.open_weights(self.device) as (load_weight, config):
            self.decoder = SmolVLMDecoder(load_weight, config)
        self.key_frame_encoder = KeyFrameEncoder(model, image_side, self.device)
        self.tokenizer = model.load_tokenizer()
        model.verify_checksum(reporter)
        self.weight_hashes = {
            model.public_name: model.sha256,
            self.dinov2.source.public_name: self.dinov2.source.sha256,
        }
        # The prompt's last token predicts the caption's first, so it has to pass through the PAM
        # blocks. It is left out of the prefill, and decoding starts with it.
        self.start_id = self.tokenize(PROMPT_END)[-1]

    def tokenize(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def new_adapter(self, settings: AdapterConfig, dropout: float = 0.0) -> PamAdapter:
        """Return an untrained adapter that fits this backbone."""
        feature_widths = {"visual": self.dinov2.width}
        if settings.hears:
            feature_widths["audio"] = WHISPER_WIDTH
        adapter = PamAdapter(
            settings.layers,
            decoder_width=self.decoder.hidden_size,
            feature_widths=feature_widths,
            width=settings.width,
            num_heads=settings.heads,
            dropout=dropout,
        )
        return adapter.to(self.device)

    def extract_inputs(
        self,
        reader: FrameReader,
        spans: Sequence[Span],
        settings: AdapterConfig,
        prompt_context: PromptContext,
        reporter: ProgressReporter,
    ) -> list[SpanInputs]:
        """Return each span's key frames, per-second features and context text."""
        media = reader.media
        frame_count = prompt_context.frames_per_event or settings.frames
        key_frames = self.key_frame_encoder.extract(reader, spans, frame_count, reporter)
        added_tokens = self.tokenizer.get_added_tokens_decoder().values()
        prompt = break_special_tokens(prompt_context.prompt, map(str, added_tokens))
        audio = self._audio_features(media, reporter) if settings.hears else None
        transcript = self._transcript(media, prompt_context, reporter)
        seconds_us = second_spans(media.duration_us)
        inputs = []
        for span, span_key_frames in zip(spans, key_frames, strict=True):
            seconds = row_indices_during(seconds_us, span, settings.max_rows)
            features = {
                KEY_FRAME_SOURCE: span_key_frames,
                "visual": self.dinov2.extract_seconds(media, seconds, reporter),
            }
            if audio is not None:
                features["audio"] = audio.take(seconds)
            speech = transcript.text_during(span)[:_MAX_SPEECH_CHARACTERS]
            inputs.append(SpanInputs(span, features, context_text(prompt_context, speech), prompt))
        return inputs

    def encoder_states(self, inputs: SpanInputs) -> EncoderStates:
        """Return one span's features as tensors on the device, in a batch of one."""
        states = {}
        for source, features in inputs.features.items():
            offsets_us = features.spans_us.mean(axis=1) - inputs.span.start_us
            times = self._batch_of_one(offsets_us / max(inputs.span.length_us, 1))
            states[source] = TimedFeatures(
                rows=self._batch_of_one(features.rows),
                times=times.clamp(0, 1),
                mask=torch.ones_like(times, dtype=torch.bool),
            )
        return states

    @torch.no_grad()
    def prefill(self, key_frames: NDArray[np.floating], token_ids: Sequence[int] = ()) -> KVCache:
        """Run the decoder over the start of a prompt: the key frames, and then these tokens.

        Each key frame is its image tokens, so `key_frames` is [frames, tokens, width].
        """
        embeddings = []
        for image_tokens in torch.from_numpy(key_frames).to(self.device):
            embeddings += [self._embed(_BEFORE_IMAGE), image_tokens, self._embed(_AFTER_IMAGE)]
        if token_ids:
            embeddings.append(self.decoder.embed([token_ids])[0])
        return self.decoder.prefill(torch.cat(embeddings), prefix=self._prompt_start_cache)

    @cached_property
    def _prompt_start_cache(self) -> KVCache:
        """The cache of the first few tokens, which every prompt shares."""
        return self.decoder.prefill(self._embed(_PROMPT_START))

    def _embed(self, text: str) -> Tensor:
        return self.decoder.embed([self.tokenize(text)])[0]

    def _batch_of_one(self, values: NDArray[np.floating]) -> Tensor:
        return torch.tensor(values[None], dtype=torch.float32, device=self.device)

    def _audio_features(self, media: MediaInfo, reporter: ProgressReporter) -> Features:
        """Return Whisper's per-second features, or zeros for a video without sound."""
        if media.has_audio:
            return self.feature_provider.extractor("whisper", reporter).extract(media, reporter)
        spans_us = second_spans(media.duration_us)
        return Features(np.zeros((len(spans_us), WHISPER_WIDTH), np.float32), spans_us)

    def _transcript(
        self, media: MediaInfo, prompt_context: PromptContext, reporter: ProgressReporter
    ) -> Transcript:
        """Return the whole transcript if the prompt should quote speech, or else an empty one."""
        if not prompt_context.speech or not media.has_audio:
            return Transcript()
        whisper = self.feature_provider.whisper(reporter, prompt_context.speech)
        growing_transcripts = transcribe(whisper, media, reporter)
        return deque(growing_transcripts, maxlen=1).pop()

"""The default captioner: frozen SmolVLM2, steered by trained cross-attention and PAM blocks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import PurePath

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE, AttentionMap
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.captioners.drafts import (
    diverse_drafts,
    draft_from_beam,
    teacher_forced_beam,
    with_trace_detail,
)
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.nn.beam_search import Beam, beam_search
from dvcapp.engine.nn.pam import PamOutput, stack_alphas
from dvcapp.engine.pretrained import is_local_folder
from dvcapp.engine.smolvlm.adapter import BoundAdapter, EncoderStates, PamAdapter, collate
from dvcapp.engine.smolvlm.backbone import Backbone, SpanInputs
from dvcapp.engine.smolvlm.decoder import KVCache
from dvcapp.engine.smolvlm.generation import BeamDecoder
from dvcapp.engine.smolvlm.logits_processor import SentenceLogitsProcessor
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo


class PrefilledBatch:
    """Some scenes, read by the frozen decoder and ready for any blocks and sentences."""

    def __init__(
        self,
        backbone: Backbone,
        scenes: Sequence[SpanInputs],
        question: str,
        reporter: ProgressReporter,
    ) -> None:
        self.inputs, self.reporter = scenes, reporter
        prompts = []
        for scene in scenes:
            reporter.progress("Reading")
            prompts.append(backbone.prefill(scene, question))
        self.kv_cache = KVCache.collate(prompts)
        self.encoder_states: EncoderStates = collate(
            [backbone.encoder_states(scene) for scene in scenes]
        )


class SmolVLMCaptioner:
    def __init__(self, backbone: Backbone, settings: AdapterConfig, adapter: PamAdapter) -> None:
        self.backbone = backbone
        self.settings = settings
        self.adapter = adapter.eval()
        base = PurePath(settings.base).name if is_local_folder(settings.base) else settings.base
        self.provenance: dict[str, object] = {
            "pretrained_sha256": backbone.weight_hashes,
            "settings": asdict(settings) | {"base": base},
            "precision": backbone.key_frame_encoder.precision,
        }
        self.batcher = AdaptiveBatcher("events", backbone.device, 8, 64)
        self._rules = SentenceLogitsProcessor(
            backbone.tokenizer,
            backbone.decoder.vocab_size,
            backbone.device,
            capital=settings.capital,
        )

    def caption(
        self,
        media: MediaInfo,
        spans: Sequence[Span],
        hints: PromptContext,
        reporter: ProgressReporter,
    ) -> Iterator[Draft]:
        return self._passes(media, Trial(tuple(spans)), hints, reporter, whole=False)

    def trace(
        self, media: MediaInfo, trial: Trial, hints: PromptContext, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        return self._passes(media, trial, hints, reporter, whole=True)

    def suggest(
        self,
        media: MediaInfo,
        span: Span,
        known: Sequence[str],
        hints: PromptContext,
        reporter: ProgressReporter,
    ) -> Iterator[Draft]:
        with FrameReader(media) as reader:
            batch = self._batch(reader, [span], InferenceOptions(), hints, reporter)

        def write(costs: Mapping[int, float]) -> list[Draft]:
            stepper = self._stepper(batch, self._reading(batch, InferenceOptions()))
            [beams] = self._search(batch, stepper, InferenceOptions(), costs)
            return [self._draft(batch.inputs[0], beam) for beam in filter(self._is_whole, beams)]

        yield from diverse_drafts(known, lambda word: self.backbone.tokenize(f" {word}")[0], write)

    @torch.no_grad()
    def generate(self, batch: PrefilledBatch, trial: Trial, *, whole: bool = False) -> list[Draft]:
        """Find or force each sentence, and pass over it once for what the search does not keep."""
        network, reading = self.backbone.decoder, self._reading(batch, trial.options)
        if trial.text is None:
            stepper = self._stepper(batch, reading)
            found = self._search(batch, stepper, trial.options, {})
            beams = [next(filter(self._is_whole, each), each[0]) for each in found]
            sentences = [beam.token_ids for beam in beams]
            states = [stepper.adapter_inputs(beam.batch_index, beam.token_ids) for beam in beams]
            hidden, first = pad_sequence(states, batch_first=True), reading.first_layer
        else:
            pieces = [f" {trial.tokens[0]}", *trial.tokens[1:]] if trial.tokens else []
            ids = [*map(self._rules.token_texts.index, pieces)] or self.backbone.tokenize(
                f" {trial.text}"
            )
            beams, sentences = [], [tuple(ids)] * len(batch.inputs)
            hidden, first = network.embed([(self.backbone.start_id, *ids[:-1])] * len(sentences)), 0
        modulations: list[PamOutput] = []
        hidden, _ = network.forward_layers(
            hidden,
            *batch.kv_cache.positions_and_mask([[len(ids)] for ids in sentences]),
            batch.kv_cache.layers,
            range(first, network.num_layers),
            reading.layer_hook(modulations),
        )
        alphas, looks, drafts = (
            stack_alphas(modulations, hidden),
            self._looks(batch, modulations),
            [],
        )
        for n, (scene, written) in enumerate(zip(batch.inputs, sentences, strict=True)):
            scores = network.logits(hidden[n, : len(written)]).log_softmax(dim=-1)
            if beams and self._is_whole(beams[n]):
                beam = beams[n]
            else:
                if beams:
                    written = self._rules.truncate(written, scores[:, self._rules.stop_id].tolist())
                beam = teacher_forced_beam(
                    written, scores[: len(written)], alphas[n, : len(written)]
                )
            draft = self._draft(scene, beam, forced=not beams)
            drafts.append(
                with_trace_detail(
                    draft, written, scores, self._word, looks[n], full_attention=whole
                )
            )
        return drafts

    def _passes(
        self,
        media: MediaInfo,
        trial: Trial,
        hints: PromptContext,
        reporter: ProgressReporter,
        *,
        whole: bool,
    ) -> Iterator[Draft]:
        with FrameReader(media) as reader:

            def work(spans: Sequence[Span]) -> list[Draft]:
                batch = self._batch(reader, spans, trial.options, hints, reporter)
                return self.generate(batch, trial, whole=whole)

            yield from self.batcher.run(work, sorted(trial.spans), reporter, first_batch_size=1)

    def _batch(
        self,
        reader: FrameReader,
        spans: Sequence[Span],
        how: InferenceOptions,
        hints: PromptContext,
        reporter: ProgressReporter,
    ) -> PrefilledBatch:
        hints = PromptContext(hints.topic, hints.glossary) if "sound" in how.mute else hints
        scenes = self.backbone.extract_inputs(reader, spans, self.settings, hints, reporter)
        muted = [scene.without_modalities(how.mute) for scene in scenes]
        return PrefilledBatch(self.backbone, muted, self.settings.prompt, reporter)

    def _stepper(self, batch: PrefilledBatch, reading: BoundAdapter) -> BeamDecoder:
        return BeamDecoder(self.backbone.decoder, batch.kv_cache, reading, self.backbone.start_id)

    @torch.no_grad()
    def _reading(self, batch: PrefilledBatch, how: InferenceOptions) -> BoundAdapter:
        return BoundAdapter(self.adapter, batch.encoder_states, self.settings.strength, how.off)

    def _is_whole(self, beam: Beam) -> bool:
        return beam.token_ids[-1] == self._rules.stop_id

    def _draft(self, scene: SpanInputs, beam: Beam, *, forced: bool = False) -> Draft:
        first, *rest = self._spelt(
            beam.token_ids if forced or self.settings.full_stop else beam.token_ids[:-1]
        )
        return draft_from_beam(
            scene.span,
            beam,
            (first.lstrip(), *rest),
            [name for _, name, _ in self.adapter.ordered_blocks()],
            cut_off=False,
            key_frames_us=tuple(scene.features[KEY_FRAME_SOURCE].spans_us[:, 0].tolist()),
        )

    def _word(self, token: int) -> str:
        return self._rules.token_texts[token].strip()

    def _spelt(self, ids: Sequence[int]) -> list[str]:
        """A letter of several tokens goes to the last of them."""
        decode, pieces, first = self.backbone.tokenizer.decode, [], 0
        for stop in range(1, len(ids) + 1):
            text = decode(list(ids[first:stop]), skip_special_tokens=False)
            waits = text.endswith("\ufffd") and stop < len(ids)
            pieces.append("" if waits else text)
            first = first if waits else stop
        return pieces

    def _looks(
        self, batch: PrefilledBatch, modulations: Sequence[PamOutput]
    ) -> list[list[AttentionMap]]:
        """Return each scene's attention, by block and source, without the batch's padding."""
        looks: list[list[AttentionMap]] = [[] for _ in batch.inputs]
        for (_, name, block), pam in zip(self.adapter.ordered_blocks(), modulations, strict=True):
            assert pam.attention_weights is not None
            padded = [batch.encoder_states[source].rows.shape[1:-1] for source in block.sources]
            parts = (
                pam.attention_weights()
                .transpose(1, 2)
                .cpu()
                .split([*map(math.prod, padded)], dim=3)
            )
            for source, shape, part in zip(block.sources, padded, parts, strict=True):
                patches = [math.isqrt(shape[1])] * 2 if source == KEY_FRAME_SOURCE else []
                for own, scene, weights in zip(looks, batch.inputs, part, strict=True):
                    spans_us = scene.features[source].spans_us
                    weights = weights.unflatten(2, (shape[0], *patches))[:, :, : len(spans_us)]
                    own.append(AttentionMap(name, source, spans_us, weights.numpy()))
        return looks

    @torch.no_grad()
    def _search(
        self,
        batch: PrefilledBatch,
        stepper: BeamDecoder,
        how: InferenceOptions,
        costs: Mapping[int, float],
    ) -> list[list[Beam]]:
        settings = self.settings

        def adjust(live: Sequence[Beam], scores: Tensor) -> None:
            batch.reporter.progress("Writing")
            scores[:, list(costs)] -= scores.new_tensor(list(costs.values()))
            allowed = torch.stack([self._rules.allowed_tokens(beam.token_ids) for beam in live])
            scores.masked_fill_(~allowed, -math.inf)

        return beam_search(
            stepper,
            adjust,
            len(batch.inputs),
            num_beams=how.beams or settings.beams,
            stop_id=self._rules.stop_id,
            max_tokens=settings.max_tokens,
            length_penalty=settings.length_exponent,
        )

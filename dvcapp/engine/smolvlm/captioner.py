"""The default captioner: a frozen SmolVLM2, steered by the trained PAM adapter."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import PurePath

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE, AttentionMap, LayerVectors
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.captioners.base import EngineCaptionContext
from dvcapp.engine.captioners.drafts import (
    diverse_drafts,
    draft_from_beam,
    layer_vectors,
    teacher_forced_beam,
    with_trace_detail,
)
from dvcapp.engine.captioners.frame_changes import changes_picture
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.nn.beam_search import Beam, beam_search
from dvcapp.engine.nn.interventions import intervene
from dvcapp.engine.nn.pam import PamOutput, stack_alphas
from dvcapp.engine.pretrained import is_local_folder
from dvcapp.engine.smolvlm.adapter import BoundAdapter, PamAdapter
from dvcapp.engine.smolvlm.backbone import Backbone, SpanInputs
from dvcapp.engine.smolvlm.fields import SmolVLMFieldModel
from dvcapp.engine.smolvlm.generation import BeamCache, BeamDecoder
from dvcapp.engine.smolvlm.logits_processor import SentenceLogitsProcessor
from dvcapp.engine.smolvlm.prefill import PrefilledBatch, with_chosen_prompt
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo

_REPLACEMENT_CHARACTER = "\ufffd"  # what a tokenizer decodes an incomplete UTF-8 sequence to


@dataclass(frozen=True)
class _ScoredCaption:
    """What a teacher-forced pass gives for one span's caption."""

    log_probabilities: Tensor  # [tokens, vocabulary]
    alphas: Tensor  # [tokens, blocks]
    attention_maps: list[AttentionMap]
    vectors: list[LayerVectors]  # empty unless the trial asks for them

    def as_beam(self, token_ids: Sequence[int]) -> Beam:
        """Return the beam for tokens that are the caption's own in all but perhaps the last."""
        count = len(token_ids)
        return teacher_forced_beam(token_ids, self.log_probabilities[:count], self.alphas[:count])


class SmolVLMCaptioner:
    """The `Captioner` behind the built-in models, and behind those fine-tuned from them."""

    def __init__(self, backbone: Backbone, settings: AdapterConfig, adapter: PamAdapter) -> None:
        self.backbone = backbone
        self.settings = settings
        self.adapter = adapter.eval()
        # A project may be shared, so it records the name of a user's folder and not its path.
        base = PurePath(settings.base).name if is_local_folder(settings.base) else settings.base
        self.provenance: dict[str, object] = {
            "pretrained_sha256": backbone.weight_hashes,
            "settings": asdict(settings) | {"base": base},
            "precision": backbone.key_frame_encoder.precision,
        }
        self.batcher = AdaptiveBatcher(
            "events", backbone.device, cpu_batch_size=8, gpu_batch_size=64
        )
        self.draft_fields = SmolVLMFieldModel(backbone, settings.frames).draft_fields
        self._sentence_rules = SentenceLogitsProcessor(
            backbone.tokenizer,
            backbone.decoder.vocab_size,
            backbone.device,
            capital=settings.capital,
        )

    def caption(self, spans: Sequence[Span], context: EngineCaptionContext) -> Iterator[Draft]:
        return self._run_in_batches(Trial(tuple(spans)), context, full_attention=False)

    def trace(self, trial: Trial, context: EngineCaptionContext) -> Iterator[Draft]:
        return self._run_in_batches(trial, context, full_attention=True)

    def suggest(
        self, span: Span, known_captions: Sequence[str], context: EngineCaptionContext
    ) -> Iterator[Draft]:
        options = InferenceOptions()
        with FrameReader(context.media) as reader:
            batch = self._prefill(reader, [span], options, context.prompt_context, context.reporter)

        def first_token_of(word: str) -> int:
            return self.backbone.tokenize(f" {word}")[0]

        def search(token_penalties: Mapping[int, float]) -> list[Draft]:
            caches = [self._new_beam_cache(batch)]
            [beams] = self._search(caches, options, token_penalties, context.reporter)
            return [self._draft(batch.inputs[0], beam) for beam in beams if self._has_ended(beam)]

        yield from diverse_drafts(known_captions, first_token_of, search)

    @torch.no_grad()
    def generate(
        self, batch: PrefilledBatch, trial: Trial, *, full_attention: bool = False
    ) -> list[Draft]:
        """Return a draft for each span of the batch. The trial's own spans are ignored.

        The caption is found by beam search, unless the trial has a text to force.
        """
        layers = {name: block.attention_layer for _, name, block in self.adapter.ordered_blocks()}
        with intervene(layers, trial.options):
            if trial.text is not None:
                return self._force(batch, trial, full_attention=full_attention)
            return self._decode([batch], trial, full_attention=full_attention)

    def prefill_batches(
        self,
        media: MediaInfo,
        spans: Sequence[Span],
        prompt_context: PromptContext,
        reporter: ProgressReporter,
    ) -> list[PrefilledBatch]:
        """Prefill a video's spans, in the batches in which `caption` would decode them."""
        with FrameReader(media) as reader:

            def prefill(batch: Sequence[Span]) -> list[PrefilledBatch]:
                return [self._prefill(reader, batch, InferenceOptions(), prompt_context, reporter)]

            return list(self.batcher.run(prefill, sorted(spans), reporter, first_batch_size=1))

    @torch.inference_mode()  # unlike `no_grad`, it makes each of the many small operations cheaper
    def generate_together(self, batches: Sequence[PrefilledBatch]) -> list[Draft]:
        """Return a draft for each span of several batches, which share their decoding steps."""
        return self._decode(batches, Trial(()), full_attention=False)

    def _run_in_batches(
        self, trial: Trial, context: EngineCaptionContext, *, full_attention: bool
    ) -> Iterator[Draft]:
        prompt_context = context.prompt_context
        reporter = context.reporter
        with FrameReader(context.media) as reader:

            def draft_batch(spans: Sequence[Span]) -> list[Draft]:
                batch = self._prefill(reader, spans, trial.options, prompt_context, reporter)
                return self.generate(batch, trial, full_attention=full_attention)

            spans = sorted(trial.spans)
            yield from self.batcher.run(draft_batch, spans, reporter, first_batch_size=1)

    def _prefill(
        self,
        reader: FrameReader,
        spans: Sequence[Span],
        options: InferenceOptions,
        prompt_context: PromptContext,
        reporter: ProgressReporter,
    ) -> PrefilledBatch:
        inputs = self.backbone.extract_inputs(
            reader, spans, self.settings, prompt_context, reporter
        )
        if changes_picture(options):
            inputs = [with_chosen_prompt(self.backbone, each, self.settings) for each in inputs]
        inputs = [span_inputs.changed_by(options) for span_inputs in inputs]
        return PrefilledBatch(self.backbone, inputs, self.settings, reporter)

    @torch.no_grad()
    def _bind_adapter(self, batch: PrefilledBatch) -> BoundAdapter:
        return BoundAdapter(self.adapter, batch.encoder_states, self.settings.strength)

    def _new_beam_cache(self, batch: PrefilledBatch) -> BeamCache:
        backbone = self.backbone
        adapter = self._bind_adapter(batch)
        return BeamCache(backbone.decoder, batch.kv_cache, adapter, backbone.start_id)

    def _decode(
        self, batches: Sequence[PrefilledBatch], trial: Trial, *, full_attention: bool
    ) -> list[Draft]:
        """Search for the caption of each span of all the batches."""
        caches = [self._new_beam_cache(batch) for batch in batches]
        ranked_beams = self._search(caches, trial.options, {}, batches[0].reporter)
        best_beams = map(self._best_beam, ranked_beams)
        drafts = []
        for batch, cache in zip(batches, caches, strict=True):
            beams = list(islice(best_beams, cache.span_count))
            drafts += self._trace_beams(batch, cache, beams, trial, full_attention=full_attention)
        return drafts

    def _trace_beams(
        self,
        batch: PrefilledBatch,
        cache: BeamCache,
        best_beams: Sequence[Beam],
        trial: Trial,
        *,
        full_attention: bool,
    ) -> list[Draft]:
        """Pass over each span's caption for its attention and runners-up, and make its draft."""
        adapter = cache.adapter
        hidden = [cache.adapter_inputs(n, beam.token_ids) for n, beam in enumerate(best_beams)]
        scored_captions = self._teacher_force(batch, adapter, hidden, adapter.first_layer, trial)

        drafts = []
        for inputs, beam, scored in zip(batch.inputs, best_beams, scored_captions, strict=True):
            if not self._has_ended(beam):
                stop_scores = scored.log_probabilities[:, self._sentence_rules.stop_id].tolist()
                beam = scored.as_beam(self._sentence_rules.truncate(beam.token_ids, stop_scores))
            draft = self._draft(inputs, beam)
            drafts.append(self._add_detail(draft, beam, scored, full_attention=full_attention))
        return drafts

    def _force(self, batch: PrefilledBatch, trial: Trial, *, full_attention: bool) -> list[Draft]:
        """Trace the trial's caption for every span of the batch."""
        adapter = self._bind_adapter(batch)
        token_ids = self._forced_token_ids(trial)
        [embeddings] = self.backbone.decoder.embed([(self.backbone.start_id, *token_ids[:-1])])
        hidden = [embeddings] * len(batch.inputs)
        scored_captions = self._teacher_force(batch, adapter, hidden, first_layer=0, trial=trial)

        drafts = []
        for inputs, scored in zip(batch.inputs, scored_captions, strict=True):
            beam = scored.as_beam(token_ids)
            draft = self._draft(inputs, beam, is_forced=True)
            drafts.append(self._add_detail(draft, beam, scored, full_attention=full_attention))
        return drafts

    def _forced_token_ids(self, trial: Trial) -> list[int]:
        """Return the ids of the trial's text, split as this model wrote it if that is known."""
        if not trial.tokens:
            return self.backbone.tokenize(f" {trial.text}")
        # A trace stores its first token without the leading space.
        token_texts = [f" {trial.tokens[0]}", *trial.tokens[1:]]
        return [self._sentence_rules.token_texts.index(text) for text in token_texts]

    @torch.no_grad()
    def _search(
        self,
        caches: Sequence[BeamCache],
        options: InferenceOptions,
        token_penalties: Mapping[int, float],
        reporter: ProgressReporter,
    ) -> list[list[Beam]]:
        """Return each span's beams, best first."""

        def process_logits(beams: Sequence[Beam], scores: Tensor) -> None:
            reporter.progress("Writing captions")  # lets the user cancel between tokens
            scores[:, list(token_penalties)] -= scores.new_tensor(list(token_penalties.values()))
            allowed = [self._sentence_rules.allowed_tokens(beam.token_ids) for beam in beams]
            scores.masked_fill_(~torch.stack(allowed), -math.inf)

        beam_decoder = BeamDecoder(self.backbone.decoder, caches)
        return beam_search(
            beam_decoder,
            process_logits,
            beam_decoder.span_count,
            num_beams=options.beams or self.settings.beams,
            stop_id=self._sentence_rules.stop_id,
            max_tokens=self.settings.max_tokens,
            length_penalty=self.settings.length_exponent,
        )

    def _has_ended(self, beam: Beam) -> bool:
        return beam.token_ids[-1] == self._sentence_rules.stop_id

    def _best_beam(self, ranked_beams: Sequence[Beam]) -> Beam:
        """Return the best beam that reached a full stop, or the best of all if none did."""
        ended_beams = [beam for beam in ranked_beams if self._has_ended(beam)]
        return ended_beams[0] if ended_beams else ranked_beams[0]

    def _teacher_force(
        self,
        batch: PrefilledBatch,
        adapter: BoundAdapter,
        layer_inputs: list[Tensor],
        first_layer: int,
        trial: Trial,
    ) -> Iterator[_ScoredCaption]:
        """Run whole captions through the decoder in one pass, from `first_layer` upwards.

        `layer_inputs` holds that layer's input for each span, [tokens, width]. The results come one
        at a time, because each has a row as long as the vocabulary for every token.
        """
        decoder = self.backbone.decoder
        lengths = [len(states) for states in layer_inputs]
        positions, mask = batch.kv_cache.positions_and_mask([[length] for length in lengths])
        pam_outputs: list[PamOutput] = []
        hidden, _ = decoder.forward_layers(
            pad_sequence(layer_inputs, batch_first=True),
            positions,
            mask,
            batch.kv_cache.layers,
            range(first_layer, decoder.num_layers),
            adapter.layer_hook(pam_outputs),
        )
        alphas = stack_alphas(pam_outputs, hidden)
        attention_maps = _attention_maps(self.adapter, batch, pam_outputs)
        layer_names = [name for _, name, _ in self.adapter.ordered_blocks()]
        pam_by_layer = dict(zip(layer_names, pam_outputs, strict=True))
        for index, length in enumerate(lengths):
            log_probabilities = decoder.logits(hidden[index, :length]).log_softmax(dim=-1)
            vectors = layer_vectors(pam_by_layer, index) if trial.vectors else []
            yield _ScoredCaption(
                log_probabilities, alphas[index, :length], attention_maps[index], vectors
            )

    def _draft(self, inputs: SpanInputs, beam: Beam, *, is_forced: bool = False) -> Draft:
        token_ids = beam.token_ids
        if not self.settings.full_stop and not is_forced:
            token_ids = token_ids[:-1]
        tokens = self._decode_each_token(token_ids)
        tokens[0] = tokens[0].lstrip()
        layer_names = [name for _, name, _ in self.adapter.ordered_blocks()]
        key_frames_us = tuple(inputs.features[KEY_FRAME_SOURCE].spans_us[:, 0].tolist())
        return draft_from_beam(
            inputs.span, beam, tokens, layer_names, cut_off=False, key_frames_us=key_frames_us
        )

    def _add_detail(
        self, draft: Draft, beam: Beam, scored: _ScoredCaption, *, full_attention: bool
    ) -> Draft:
        def token_text(token_id: int) -> str:
            return self._sentence_rules.token_texts[token_id].strip()

        return with_trace_detail(
            draft,
            beam.token_ids,
            scored.log_probabilities,
            token_text,
            scored.attention_maps,
            full_attention=full_attention,
            vectors=scored.vectors,
        )

    def _decode_each_token(self, token_ids: Sequence[int]) -> list[str]:
        """Return each token's text. A character that spans several tokens goes to the last."""
        texts = []
        pending_ids: list[int] = []
        for count, token_id in enumerate(token_ids, start=1):
            pending_ids.append(token_id)
            text = self.backbone.tokenizer.decode(pending_ids, skip_special_tokens=False)
            if text.endswith(_REPLACEMENT_CHARACTER) and count < len(token_ids):
                texts.append("")
            else:
                texts.append(text)
                pending_ids = []
        return texts


def _attention_maps(
    adapter: PamAdapter, batch: PrefilledBatch, pam_outputs: Sequence[PamOutput]
) -> list[list[AttentionMap]]:
    """Return each span's attention maps, one per block and source, without padded keys."""
    maps_by_span: list[list[AttentionMap]] = [[] for _ in batch.inputs]
    for (_, name, block), pam in zip(adapter.ordered_blocks(), pam_outputs, strict=True):
        assert pam.attention_weights is not None
        weights = pam.attention_weights().transpose(1, 2).cpu()  # [batch, tokens, heads, keys]
        key_shapes = [_key_shape(batch, source) for source in block.sources]
        weights_by_source = weights.split([math.prod(shape) for shape in key_shapes], dim=3)
        for source, shape, source_weights in zip(
            block.sources, key_shapes, weights_by_source, strict=True
        ):
            for index, inputs in enumerate(batch.inputs):
                spans_us = inputs.features[source].spans_us
                span_weights = source_weights[index].unflatten(2, shape)[:, :, : len(spans_us)]
                attention_map = AttentionMap(name, source, spans_us, span_weights.numpy())
                maps_by_span[index].append(attention_map)
    return maps_by_span


def _key_shape(batch: PrefilledBatch, source: str) -> tuple[int, ...]:
    """Return the layout of a source's keys: (rows,), or for key frames (frames, down, across)."""
    padded_rows = batch.encoder_states[source].rows
    if source != KEY_FRAME_SOURCE:
        return (padded_rows.shape[1],)
    _, frame_count, token_count, _ = padded_rows.shape
    side = math.isqrt(token_count)
    return (frame_count, side, side)

"""Prepare the built-in models' training examples, with the base model as their teacher.

Each event is trained on its human captions and on the main clause of the base model's own
sentence. `grounding` explains how the base model's choices of words enter the targets.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.nn.beam_search import Beam, beam_search
from dvcapp.engine.smolvlm import grounding
from dvcapp.engine.smolvlm.adapter import BoundAdapter
from dvcapp.engine.smolvlm.backbone import Backbone, PrefilledBatch
from dvcapp.engine.smolvlm.data import AdapterExample, CaptionedInputs, examples_from_batch
from dvcapp.engine.smolvlm.generation import BeamDecoder
from dvcapp.engine.smolvlm.logits_processor import SentenceLogitsProcessor

_MAX_TEACHER_TOKENS = 16  # a main clause is rarely longer


class Teacher:
    """The base model without PAM blocks, which writes sentences and judges those of people."""

    def __init__(self, backbone: Backbone, settings: AdapterConfig) -> None:
        self._backbone = backbone
        self._settings = settings
        self._no_blocks = backbone.new_adapter(replace(settings, layers=()))
        self._sentence_rules = SentenceLogitsProcessor(
            backbone.tokenizer, backbone.decoder.vocab_size, backbone.device
        )
        token_texts = self._sentence_rules.token_texts
        self._is_content = grounding.content_token_mask(token_texts).to(backbone.device)
        self._is_opening = torch.zeros_like(self._is_content)
        for word in grounding.OPENING_WORDS:
            self._is_opening[backbone.tokenize(f" {word}")[0]] = True

    def prepare_examples(
        self, events: Sequence[CaptionedInputs], reporter: ProgressReporter
    ) -> list[AdapterExample]:
        """Return an example for each event, with the base model's sentence and choices."""
        nested = NestedReporter(reporter)
        examples: list[AdapterExample] = []

        def prepare_batch(batch_events: Sequence[CaptionedInputs]) -> list[AdapterExample]:
            nested.start_item("Preparing training examples", len(examples), len(events))
            return self._prepare_batch(batch_events, nested)

        device = self._backbone.device
        batcher = AdaptiveBatcher("events", device, cpu_batch_size=24, gpu_batch_size=32)
        for example in batcher.run(prepare_batch, events, reporter):
            examples.append(example)  # one at a time, since the progress report counts them
        return examples

    @torch.no_grad()
    def _prepare_batch(
        self, events: Sequence[CaptionedInputs], reporter: ProgressReporter
    ) -> list[AdapterExample]:
        inputs = [event.inputs for event in events]
        batch = PrefilledBatch(self._backbone, inputs, self._settings.prompt, reporter)
        captions_by_span = []
        for event, clause in zip(events, self._main_clauses(batch), strict=True):
            own_captions = [] if clause is None else [clause]
            captions_by_span.append([*event.captions, *own_captions])
        examples = examples_from_batch(self._backbone, self._settings, batch, captions_by_span)
        return [self._with_base_choices(example) for example in examples]

    def _main_clauses(self, batch: PrefilledBatch) -> list[str | None]:
        """Decode each span greedily, from one of the opening words, and cut off the tail."""
        backbone = self._backbone
        rules = self._sentence_rules

        def process_logits(beams: Sequence[Beam], scores: Tensor) -> None:
            if beams[0].token_ids:
                allowed = torch.stack([rules.allowed_tokens(beam.token_ids) for beam in beams])
            else:
                allowed = self._is_opening
            scores.masked_fill_(~allowed, -math.inf)

        adapter = BoundAdapter(self._no_blocks, batch.encoder_states, strength=0)
        beams_by_span = beam_search(
            BeamDecoder(backbone.decoder, batch.kv_cache, adapter, backbone.start_id),
            process_logits,
            len(batch.inputs),
            num_beams=1,
            stop_id=rules.stop_id,
            max_tokens=_MAX_TEACHER_TOKENS,
        )
        return [
            grounding.main_clause(
                backbone.tokenizer.decode(beam.token_ids).strip(),
                is_complete=beam.token_ids[-1] == rules.stop_id,
            )
            for [beam] in beams_by_span
        ]

    def _with_base_choices(self, example: AdapterExample) -> AdapterExample:
        decoder = self._backbone.decoder
        lengths = [len(targets) for targets in example.targets]
        positions, mask = example.kv_cache.positions_and_mask([lengths])
        upper_layers = range(min(example.kv_cache.layers), decoder.num_layers)
        hidden, _ = decoder.forward_layers(
            torch.cat(example.hidden)[None], positions, mask, example.kv_cache.layers, upper_layers
        )
        logits_by_caption = decoder.logits(hidden[0]).split(lengths)
        token_texts = self._sentence_rules.token_texts
        choices = [
            grounding.base_choices(logits, targets, token_texts, self._is_content)
            for logits, targets in zip(logits_by_caption, example.targets, strict=True)
        ]
        return replace(example, base_choices=choices)
